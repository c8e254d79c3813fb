//! Source lines, scopes and source text, from `OpLine` and `OpSource` or from any of the debug-information sets.
//!
//! The sets differ in their operands' order and in whether a number is a literal or a constant, so operands are
//! fetched by their names in the grammar.

use std::borrow::Cow;

use spirula_binary::{Id, Inst, view};
use spirula_spec::{ExtSet, InstructionInfo, ShaderDebugInfoOp as Debug};

use crate::{InstId, Module, Section};

/// The longest chain of scopes or inlined calls that is followed; an invalid module may have a cycle.
const MAX_CHAIN: usize = 1024;

/// An instruction of an extended set.
#[derive(Clone, Copy, Debug)]
pub struct ExtInst<'m> {
    /// The set.
    pub set: ExtSet,
    /// Its number in the set.
    pub opcode: u32,
    /// The words after that number.
    pub operands: &'m [u32],
    module: &'m Module,
}

impl<'m> ExtInst<'m> {
    /// What the set's grammar says of it.
    pub fn info(self) -> Option<&'static InstructionInfo> {
        self.set.instruction(self.opcode)
    }

    /// Its name; empty if the grammar lacks it.
    pub fn name(self) -> &'static str {
        self.info().map_or("", |info| info.name)
    }

    /// Where the operand with this name is in `operands`, if it is there.
    pub fn position(self, name: &str) -> Option<usize> {
        let listed = self
            .info()?
            .operands
            .iter()
            .position(|operand| operand.name == name)?;
        Some(listed + if listed == 0 { 0 } else { self.unlisted() })
            .filter(|&at| at < self.operands.len())
    }

    /// How many operands follow the first that the grammar does not list. `NonSemantic.Shader.DebugInfo.200` puts a
    /// column there in a call and a checksum in a source, and each starts with a number where the grammar has none.
    fn unlisted(self) -> usize {
        let count = match (self.set, Debug(self.opcode)) {
            (ExtSet::ShaderDebugInfo, Debug::DebugInlinedAt) => 1,
            (ExtSet::ShaderDebugInfo, Debug::DebugSource) => 2,
            _ => return 0,
        };
        self.operands
            .get(1)
            .and_then(|&word| self.module.constant_bits(Id::new(word)?))
            .map_or(0, |_| count)
    }

    /// The id operand with this name.
    pub fn id(self, name: &str) -> Option<Id> {
        Id::new(self.operands[self.position(name)?])
    }

    /// The number with this name, whether it is a literal or a constant.
    pub fn number(self, name: &str) -> Option<u32> {
        let at = self.position(name)?;
        match self
            .info()?
            .operands
            .iter()
            .any(|operand| operand.name == name && operand.kind.is_id_use())
        {
            true => self
                .module
                .constant_bits(Id::new(self.operands[at])?)
                .map(|bits| bits as u32),
            false => Some(self.operands[at]),
        }
    }

    /// The text of the `OpString` operand with this name.
    pub fn string(self, name: &str) -> Option<Cow<'m, str>> {
        self.module.string(self.id(name)?)
    }

    /// The extended instruction that the operand with this name refers to.
    pub fn follow(self, name: &str) -> Option<Self> {
        self.module.ext_inst(self.module.def_inst(self.id(name)?)?)
    }

    /// The `OpString` with the name of the file that a scope or a line is in.
    fn file(self) -> Option<Id> {
        self.follow("Source")
            .map_or_else(|| self.id("Source"), |source| source.id("File"))
    }
}

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourceLine {
    /// The `OpString` with the file's name.
    pub file: Id,
    /// The line, from 1.
    pub line: u32,
    /// The column as the compiler gave it; 0 if it gave none.
    pub column: u32,
    /// The column at which the range ends on the same line; 0 if that is not known.
    pub end_column: u32,
}

/// One function in an instruction's chain of inlined calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame<'m> {
    /// The function's name in the source.
    pub function: Option<Cow<'m, str>>,
    /// The place in that function.
    pub line: Option<SourceLine>,
}

impl Module {
    /// `inst` as an instruction of an extended set.
    pub fn ext_inst<'m>(&'m self, inst: Inst<'m>) -> Option<ExtInst<'m>> {
        let [_, _, _, set, opcode, operands @ ..] =
            Some(inst).filter(|inst| inst.op().is_ext_inst())?.words()
        else {
            return None;
        };
        Some(ExtInst {
            set: self.ext_set(Id::new(*set)?)?,
            opcode: *opcode,
            operands,
            module: self,
        })
    }

    /// The source line that an instruction came from.
    pub fn source_line(&self, inst: InstId) -> Option<SourceLine> {
        let marker = self.inst(self.position(inst).line?);
        let line = match marker.view::<view::Line>() {
            Some(view::Line { file, line, column }) => SourceLine {
                file,
                line,
                column,
                end_column: 0,
            },
            None => {
                let range = self.ext_inst(marker)?;
                let line = range.number("Line Start")?;
                let column = range.number("Column Start").unwrap_or(0);
                let end = range
                    .number("Column End")
                    .filter(|_| range.number("Line End") == Some(line));
                SourceLine {
                    file: range.file()?,
                    line,
                    column,
                    end_column: end.unwrap_or(0),
                }
            }
        };
        (line.line != 0).then_some(line)
    }

    /// The lexical scope that an instruction is in: a `DebugFunction`, a `DebugLexicalBlock` or their kin.
    pub fn source_scope(&self, inst: InstId) -> Option<ExtInst<'_>> {
        self.ext_inst(self.inst(self.position(inst).scope?))?
            .follow("Scope")
    }

    /// The source function that an instruction is in, and then each that it was inlined into.
    pub fn frames(&self, inst: InstId) -> Vec<Frame<'_>> {
        fn function_name(scope: Option<ExtInst<'_>>) -> Option<Cow<'_, str>> {
            let mut scopes =
                std::iter::successors(scope, |scope| scope.follow("Parent")).take(MAX_CHAIN);
            scopes
                .find(|scope| scope.name() == "DebugFunction")?
                .string("Name")
        }
        let own_name = || self.name(self.inst(self.function_of(inst)?).result()?);
        let own = Frame {
            function: function_name(self.source_scope(inst)).or_else(own_name),
            line: self.source_line(inst),
        };
        let first_call = self
            .position(inst)
            .scope
            .and_then(|scope| self.ext_inst(self.inst(scope))?.follow("Inlined At"));
        let callers = std::iter::successors(first_call, |call| call.follow("Inlined"))
            .take(MAX_CHAIN)
            .map(|call| {
                let place = call
                    .follow("Scope")
                    .and_then(ExtInst::file)
                    .zip(call.number("Line"));
                let line = place.map(|(file, line)| SourceLine {
                    file,
                    line,
                    column: 0,
                    end_column: 0,
                });
                Frame {
                    function: function_name(call.follow("Scope")),
                    line,
                }
            });
        std::iter::once(own).chain(callers).collect()
    }

    /// The text that the module carries for a file, given the `OpString` with its name.
    pub fn source_text(&self, file: Id) -> Option<String> {
        let same =
            |other: Option<Id>| other.is_some_and(|other| self.string(other) == self.string(file));
        let following = |inst| {
            std::iter::successors(self.next(inst), |&inst| self.next(inst))
                .map(|inst| self.inst(inst))
        };
        let core = self.section(Section::Sources).find_map(|inst| {
            let first = self
                .inst(inst)
                .view::<view::Source>()
                .filter(|source| same(source.file))?
                .source?;
            let rest = following(inst)
                .map_while(|inst| Some(inst.view::<view::SourceContinued>()?.continued_source));
            Some(Vec::from_iter([first].into_iter().chain(rest)))
        });
        let pieces = core.or_else(|| {
            let named = |inst, name| {
                self.ext_inst(inst)
                    .filter(|ext: &ExtInst<'_>| ext.name() == name)
            };
            let text =
                |ext: ExtInst<'_>| Some(self.def_view::<view::String>(ext.id("Text")?)?.string);
            self.section(Section::Globals).find_map(|inst| {
                let first = text(
                    named(self.inst(inst), "DebugSource")
                        .filter(|source| same(source.id("File")))?,
                )?;
                let rest =
                    following(inst).map_while(|inst| text(named(inst, "DebugSourceContinued")?));
                Some(Vec::from_iter([first].into_iter().chain(rest)))
            })
        })?;
        // A piece may end inside a character, so they are joined as bytes.
        let bytes = Vec::from_iter(pieces.iter().map(|piece| piece.to_bytes())).concat();
        // llvm-spirv puts a checksum where the text belongs.
        Some(String::from_utf8_lossy(&bytes).into_owned())
            .filter(|text| !text.is_empty() && !text.starts_with("//__CSK_"))
    }
}
