//! Source lines, scopes and source text, from `OpLine` and `OpSource` or from any of the
//! debug-information sets.
//!
//! The sets differ in their operands' order and in whether a number is a literal or a constant, so
//! operands are fetched by their names in the grammar.

use std::borrow::Cow;
use std::iter::{once, successors};

use spirula_binary::{Id, Inst, Text, view};
use spirula_spec::{ExtSet, InstructionInfo, ShaderDebugInfoOp as Debug};

use crate::{InstId, Module, Section};

/// The longest chain of scopes or inlined calls that is followed; an invalid module may have a
/// cycle.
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
        let listed = self.info()?.operands;
        let index = match listed.iter().position(|operand| operand.name == name)? {
            0 => 0,
            index => index + self.unlisted_operands(),
        };
        (index < self.operands.len()).then_some(index)
    }

    /// How many operands that the grammar does not list follow the first.
    ///
    /// `NonSemantic.Shader.DebugInfo.200` adds a column to `DebugInlinedAt`, and a checksum with
    /// its kind to `DebugSource`. Both are recognised by a constant as the second operand, where
    /// the grammar has none.
    fn unlisted_operands(self) -> usize {
        let count = match (self.set, Debug(self.opcode)) {
            (ExtSet::ShaderDebugInfo, Debug::DebugInlinedAt) => 1,
            (ExtSet::ShaderDebugInfo, Debug::DebugSource) => 2,
            _ => return 0,
        };
        let second = self.operands.get(1).copied().and_then(Id::new);
        let is_constant = second.is_some_and(|id| self.module.constant_bits(id).is_some());
        if is_constant { count } else { 0 }
    }

    /// The id operand with this name.
    pub fn id(self, name: &str) -> Option<Id> {
        Id::new(self.operands[self.position(name)?])
    }

    /// The number with this name, whether it is a literal or a constant.
    pub fn number(self, name: &str) -> Option<u32> {
        let word = self.operands[self.position(name)?];
        let listed = self.info()?.operands;
        if listed
            .iter()
            .any(|operand| operand.name == name && operand.kind.is_id_use())
        {
            let bits = self.module.constant_bits(Id::new(word)?)?;
            Some(bits as u32)
        } else {
            Some(word)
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
        match self.follow("Source") {
            Some(source) => source.id("File"),
            // Some sets and compilers name the string directly.
            None => self.id("Source"),
        }
    }

    /// The name of the function that a scope is, or is in.
    fn function_name(self) -> Option<Cow<'m, str>> {
        let mut scopes = successors(Some(self), |scope| scope.follow("Parent")).take(MAX_CHAIN);
        scopes
            .find(|scope| scope.name() == "DebugFunction")?
            .string("Name")
    }

    /// The place that a `DebugLine` names.
    fn line(self) -> Option<SourceLine> {
        let line = self.number("Line Start")?;
        let ends_on_same_line = self.number("Line End") == Some(line);
        let end_column = self.number("Column End").filter(|_| ends_on_same_line);
        Some(SourceLine {
            file: self.file()?,
            line,
            column: self.number("Column Start").unwrap_or(0),
            end_column: end_column.unwrap_or(0),
        })
    }

    /// The caller's frame that a `DebugInlinedAt` describes.
    fn caller(self) -> Frame<'m> {
        let scope = self.follow("Scope");
        let place = scope.and_then(Self::file).zip(self.number("Line"));
        Frame {
            function: scope.and_then(Self::function_name),
            line: place.map(|(file, line)| SourceLine {
                file,
                line,
                column: 0,
                end_column: 0,
            }),
        }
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
        if !inst.op().is_ext_inst() {
            return None;
        }
        let &[set, opcode, ref operands @ ..] = inst.arguments() else {
            return None;
        };
        Some(ExtInst {
            set: self.ext_set(Id::new(set)?)?,
            opcode,
            operands,
            module: self,
        })
    }

    /// The source line that an instruction came from.
    pub fn source_line(&self, inst: InstId) -> Option<SourceLine> {
        let marker = self.inst(self.position(inst).line?);
        let place = match marker.view::<view::Line>() {
            Some(view::Line { file, line, column }) => SourceLine {
                file,
                line,
                column,
                end_column: 0,
            },
            None => self.ext_inst(marker)?.line()?,
        };
        (place.line != 0).then_some(place)
    }

    /// The `DebugScope` that is in force at an instruction.
    fn scope_marker(&self, inst: InstId) -> Option<ExtInst<'_>> {
        self.ext_inst(self.inst(self.position(inst).scope?))
    }

    /// The lexical scope that an instruction is in: a `DebugFunction`, a `DebugLexicalBlock` or
    /// their kin.
    pub fn source_scope(&self, inst: InstId) -> Option<ExtInst<'_>> {
        self.scope_marker(inst)?.follow("Scope")
    }

    /// The source function that an instruction is in, and then each that it was inlined into.
    pub fn frames(&self, inst: InstId) -> Vec<Frame<'_>> {
        let debug_name = self.source_scope(inst).and_then(ExtInst::function_name);
        let op_name = || self.name(self.result(self.function_of(inst)?)?);
        let innermost = Frame {
            function: debug_name.or_else(op_name),
            line: self.source_line(inst),
        };
        let first_call = self
            .scope_marker(inst)
            .and_then(|marker| marker.follow("Inlined At"));
        let calls = successors(first_call, |call| call.follow("Inlined")).take(MAX_CHAIN);
        once(innermost).chain(calls.map(ExtInst::caller)).collect()
    }

    /// The text that the module carries for a file, given the `OpString` with its name.
    pub fn source_text(&self, file: Id) -> Option<String> {
        let pieces = self
            .core_source_pieces(file)
            .or_else(|| self.debug_source_pieces(file))?;
        // A piece may end inside a character, so they are joined as bytes.
        let mut bytes = Vec::new();
        for piece in pieces {
            bytes.extend_from_slice(&piece.to_bytes());
        }
        // llvm-spirv puts a checksum where the text belongs.
        if bytes.is_empty() || bytes.starts_with(b"//__CSK_") {
            return None;
        }
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The texts of a file's `OpSource`, and of each `OpSourceContinued` after it.
    fn core_source_pieces(&self, file: Id) -> Option<Vec<Text<'_>>> {
        self.section(Section::Sources).find_map(|inst| {
            let source = self.inst(inst).view::<view::Source>()?;
            if self.string(source.file?) != self.string(file) {
                return None;
            }
            let continuations = self
                .following(inst)
                .map_while(|next| next.view::<view::SourceContinued>())
                .map(|next| next.continued_source);
            Some(once(source.source?).chain(continuations).collect())
        })
    }

    /// The texts of a file's `DebugSource`, and of each `DebugSourceContinued` after it.
    fn debug_source_pieces(&self, file: Id) -> Option<Vec<Text<'_>>> {
        let text_of =
            |ext: ExtInst<'_>| Some(self.def_view::<view::String>(ext.id("Text")?)?.string);
        self.section(Section::Globals).find_map(|inst| {
            let source = self.ext_inst(self.inst(inst))?;
            if source.name() != "DebugSource"
                || self.string(source.id("File")?) != self.string(file)
            {
                return None;
            }
            let continuations = self
                .following(inst)
                .map_while(|next| self.ext_inst(next))
                .take_while(|next| next.name() == "DebugSourceContinued")
                .map_while(text_of);
            Some(once(text_of(source)?).chain(continuations).collect())
        })
    }

    /// The instructions after `inst` that have the same parent.
    fn following(&self, inst: InstId) -> impl Iterator<Item = Inst<'_>> {
        successors(self.next(inst), |&inst| self.next(inst)).map(|inst| self.inst(inst))
    }
}
