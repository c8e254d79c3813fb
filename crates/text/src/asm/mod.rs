//! The assembler: one pass over the tokens, with a stack of the operands that the grammar still expects.
//!
//! It checks only what it needs in order to choose the words, so it can write invalid modules. `!WORD` and `OpUnknown`
//! get past the grammar too.

mod ids;
mod lexer;
mod map;
mod operand;
mod suggest;
mod words;

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{
    Diagnostic, HEADER_WORDS, Header, Id, IdMap, Inst, Location, MAX_INSTRUCTION_WORDS, Number,
    NumberKind, Result, TypeId, view,
};
use spirula_spec::{
    ExtSet, FPEncoding, InstructionInfo, Op, OperandInfo, OperandKind, Quantifier, TargetEnv,
    Version,
};

use crate::number;
use ids::Ids;
use lexer::{Lexer, Token};
pub use map::SourceMap;
use suggest::nearest;
use words::Words;

/// The choices of [`assemble`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AssembleOptions {
    /// Decides the module's version. Without it a leading `; Version: 1.3` comment does, or else it is the newest.
    pub target_env: Option<TargetEnv>,
    /// Whether `%12` becomes id 12. Otherwise all ids are numbered in the order of their first mention.
    pub preserve_numeric_ids: bool,
}

/// Turns assembly into a module's words. Strings and comments may hold any bytes; the rest is ASCII.
pub fn assemble(text: impl AsRef<[u8]>, options: &AssembleOptions) -> Result<Vec<u32>> {
    Assembler::new(text.as_ref(), options, None).run()
}

/// As [`assemble`], and also says where in the text each instruction stands.
pub fn assemble_mapped(
    text: impl AsRef<[u8]>,
    options: &AssembleOptions,
) -> Result<(Vec<u32>, SourceMap)> {
    let mut map = SourceMap::default();
    let words = Assembler::new(text.as_ref(), options, Some(&mut map)).run()?;
    Ok((words, map))
}

struct Assembler<'t> {
    text: &'t [u8],
    lexer: Lexer<'t>,
    version: Version,
    words: Vec<u32>,
    map: Option<&'t mut SourceMap>,
    ids: Ids<'t>,
    /// The names that were looked up so far. The version is known to have these opcodes.
    opcodes: Words<'t>,
    enumerants: FxHashMap<(OperandKind, &'t [u8]), u32>,
    extended: FxHashMap<(ExtSet, &'t [u8]), &'static InstructionInfo>,
    /// Every type; a scalar one with how its literals are read.
    types: IdMap<Option<Number>>,
    /// The type of each value, in case it selects a case.
    values: IdMap<TypeId>,
    sets: IdMap<ExtSet>,
    /// The instruction being assembled: its first word's index, its name, and the operands that its row still lists.
    start: usize,
    name: &'static str,
    listed: &'static [OperandInfo],
    /// What its operands have brought with them, which comes before the rest of those, the next last.
    expected: Vec<OperandInfo>,
}

impl<'t> Assembler<'t> {
    fn new(text: &'t [u8], options: &AssembleOptions, map: Option<&'t mut SourceMap>) -> Self {
        let lexer = Lexer::new(text);
        let stated = || stated_version(&text[..lexer.at]);
        // Room that is never used costs nothing, and growing would copy.
        let mut words = Vec::with_capacity(HEADER_WORDS + text.len() / 6);
        words.resize(HEADER_WORDS, 0);
        Self {
            text,
            version: options
                .target_env
                .map(|env| env.spirv)
                .or_else(stated)
                .unwrap_or(Version::LATEST),
            ids: if options.preserve_numeric_ids {
                Ids::preserving(lexer.clone())
            } else {
                Ids::default()
            },
            lexer,
            words,
            map,
            opcodes: Words::default(),
            enumerants: FxHashMap::default(),
            extended: FxHashMap::default(),
            types: IdMap::default(),
            values: IdMap::default(),
            sets: IdMap::default(),
            start: 0,
            name: "",
            listed: &[],
            expected: Vec::new(),
        }
    }

    fn run(mut self) -> Result<Vec<u32>> {
        if self.text.is_empty() {
            return Err(self.error(0..0, "the assembly text is empty".into()));
        }
        while !self.lexer.at_end() {
            let first = self.lexer.at;
            self.start = self.words.len();
            self.instruction()?;
            if let Some(map) = &mut self.map {
                map.instructions
                    .push((self.start as u32, first..self.lexer.taken_end));
            }
        }
        let no_bound = || {
            Diagnostic::error(
                "limit",
                format!("the id %{} leaves no room for a bound", u32::MAX),
            )
        };
        let header = Header::new(self.version, self.ids.bound().ok_or_else(no_bound)?);
        self.words[..HEADER_WORDS].copy_from_slice(&header.words());
        Ok(self.words)
    }

    fn instruction(&mut self) -> Result<()> {
        if self.lexer.at_raw_word() {
            return self.raw_operands();
        }
        let result = self.lexer.take_result();
        if result.is_none() && !self.lexer.at_opcode() {
            return Err(self.stray(self.lexer.peek()));
        }
        let opcode = self.lexer.take();
        if opcode.text == b"OpUnknown" && result.is_none() {
            return self.unknown_instruction();
        }
        let info = self.opcode(opcode)?;
        self.name = info.name;
        match (result, info.has_result) {
            (None, true) => {
                let error = self.error(opcode.span(), format!("{} needs a result id", info.name));
                return Err(error.help(format!("write `%name = {}`", info.name)));
            }
            (Some(result), false) => {
                return Err(self.error(result.span(), format!("{} has no result", info.name)));
            }
            _ => {}
        }
        self.words.push(0);
        self.operands(info, result)?;

        let span = result.unwrap_or(opcode).start..self.lexer.taken_end;
        let count = self.words.len() - self.start;
        if count > MAX_INSTRUCTION_WORDS {
            let message = format!(
                "{} has {count} words, over the limit of {MAX_INSTRUCTION_WORDS}",
                info.name
            );
            return Err(self.error(span, message));
        }
        self.words[self.start] = (count as u32) << 16 | info.opcode;
        self.remember().map_err(|message| self.error(span, message))
    }

    fn opcode(&mut self, token: Token<'t>) -> Result<&'static InstructionInfo> {
        let text = &self.text[token.start..];
        let len = token.text.len();
        if let Some(info) = self
            .opcodes
            .get(text, len)
            .and_then(|opcode| Op(opcode as u16).info())
        {
            return Ok(info);
        }
        let Some(info) = Op::from_name(token.name()).and_then(Op::info) else {
            return Err(self.unknown_name(token, "an opcode", Op::all().map(Op::name)));
        };
        // An extension may bring an instruction to any version, and a capability may come from an extension.
        let needs = &info.availability;
        if let Some(since) = needs.version.filter(|&since| since > self.version)
            && needs.extensions.is_empty()
            && needs.capabilities.is_empty()
        {
            let message = format!(
                "{} needs SPIR-V {since}, but the target is {}",
                info.name, self.version
            );
            return Err(self
                .error(token.span(), message)
                .help(format!("pass `--target-env spv{since}`")));
        }
        self.opcodes.insert(text, len, info.opcode);
        Ok(info)
    }

    fn operands(
        &mut self,
        info: &'static InstructionInfo,
        mut result: Option<Token<'t>>,
    ) -> Result<()> {
        self.expected.clear();
        self.listed = info.operands;
        // Most instructions start with ids that each stand once, and need none of what follows.
        while let Some(operand) = self
            .listed
            .first()
            .filter(|operand| operand.quantifier == Quantifier::One)
        {
            let token = match operand.kind {
                OperandKind::IdResult => result.take(),
                kind if kind.is_id_use() => self.lexer.take_use(),
                _ => None,
            };
            let Some(token) = token else { break };
            self.id(token, operand.name)?;
            self.listed = &self.listed[1..];
        }
        let mut raw = false;
        while let Some(operand) = self
            .expected
            .pop()
            .or_else(|| self.listed.split_off_first().copied())
        {
            if operand.kind == OperandKind::IdResult {
                result
                    .take()
                    .map_or(Ok(()), |result| self.id(result, "Result"))?;
            } else if raw {
                return self.raw_operands();
            } else if let Some(token) = operand
                .kind
                .is_id_use()
                .then(|| self.lexer.take_use())
                .flatten()
            {
                self.expected
                    .extend((operand.quantifier == Quantifier::Any).then_some(operand));
                self.id(token, operand.name)?;
            } else if self.lexer.at_boundary() {
                if operand.quantifier == Quantifier::One {
                    let end = self.lexer.taken_end;
                    return Err(self.error(
                        end..end,
                        format!("{} lacks its operand `{}`", self.name, operand.name),
                    ));
                }
            } else if self.lexer.at_raw_word() {
                // The grammar no longer applies, except that the result still follows the result type.
                raw = true;
                self.raw_operand()?;
            } else {
                if operand.quantifier == Quantifier::Any {
                    self.expected.push(operand);
                }
                self.operand(operand)?;
            }
        }
        if raw { self.raw_operands() } else { Ok(()) }
    }

    /// Makes `operands` the next to be expected.
    #[inline]
    fn expect(&mut self, operands: &[OperandInfo]) {
        for &operand in operands.iter().rev() {
            self.expected.push(operand);
        }
    }

    /// Reads what follows `OpUnknown`: `(opcode, word count)`, and then a token for each further word.
    fn unknown_instruction(&mut self) -> Result<()> {
        self.name = "OpUnknown";
        let [open, opcode, comma, count, close] = [(); 5].map(|()| self.lexer.take());
        if let Some((token, mark)) = [(open, "("), (comma, ","), (close, ")")]
            .iter()
            .find(|it| it.0.name() != it.1)
        {
            return Err(self
                .unexpected(*token, &format!("`{mark}`"))
                .help("write `OpUnknown(opcode, word count)`"));
        }
        let half = Number {
            bits: 16,
            ..number::U32
        };
        let opcode = self.number(opcode, half)? as u32;
        let words = self.number(count, half)? as u32;
        if words == 0 {
            return Err(self.error(
                count.span(),
                "the word count includes the opcode, so it cannot be 0".into(),
            ));
        }
        self.words.push(words << 16 | opcode);
        for given in 1..words {
            if self.lexer.at_boundary() {
                return Err(self.error(
                    count.span(),
                    format!("OpUnknown claims {words} words, but has {given}"),
                ));
            }
            self.raw_operand()?;
        }
        Ok(())
    }

    /// Notes what later literals and extended instructions depend on.
    fn remember(&mut self) -> Result<(), String> {
        let inst = Inst::new(&self.words[self.start..], 0);
        let Some(result) = inst.result() else {
            return Ok(());
        };
        if let Some(ty) = inst.result_type() {
            self.values.insert(result, ty);
        } else if let Some(import) = inst.view::<view::ExtInstImport>() {
            let name = import.name.to_str();
            // A name given as raw words is not the assembler's to judge.
            let quoted = self.text[..self.lexer.taken_end].ends_with(b"\"");
            match ExtSet::from_import(&name) {
                Some(set) if self.sets.insert(result, set).is_some() => {
                    return Err("this id is imported twice".into());
                }
                None if quoted => {
                    return Err(format!("{name:?} is not a known extended instruction set"));
                }
                _ => {}
            }
        } else if inst.op().is_type() && self.types.insert(result, scalar_type(inst)?).is_some() {
            return Err("this id is already a type".into());
        }
        Ok(())
    }

    #[cold]
    fn error(&self, span: Range<usize>, message: String) -> Diagnostic {
        Diagnostic::error("invalid-assembly", message).at(Location::span(self.text, span))
    }

    #[cold]
    fn unexpected(&self, token: Token<'_>, wanted: &str) -> Diagnostic {
        let end = self.lexer.taken_end.min(self.text.trim_ascii_end().len());
        match token.text {
            [] => self.error(end..end, format!("expected {wanted}, but the text ends")),
            _ => self.error(
                token.span(),
                format!("expected {wanted}, found `{}`", token.excerpt()),
            ),
        }
    }

    /// The error for a token that neither starts an instruction nor belongs to the one before.
    #[cold]
    fn stray(&self, token: Token<'_>) -> Diagnostic {
        let error = self.unexpected(token, "an instruction");
        let same_line = !self.text[self.lexer.taken_end..token.start].contains(&b'\n');
        if token.text.starts_with(b"%") && (token.text.contains(&b'=') || !same_line) {
            error.help("a result is written `%name = OpName`, with spaces around the `=`")
        } else if same_line && !self.name.is_empty() {
            error.note(format!("{} takes no more operands", self.name))
        } else {
            error
        }
    }

    /// The error for a token that is none of `names`, with the nearest of them.
    #[cold]
    fn unknown_name<'n>(
        &self,
        token: Token<'_>,
        wanted: &str,
        mut names: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        let error = self.unexpected(token, wanted);
        match nearest(&token.excerpt(), &mut names) {
            Some(name) => error.help(format!("did you mean `{name}`?")),
            None => error,
        }
    }

    /// The id in word `index` of the instruction being assembled.
    fn id_at(&self, index: usize) -> Option<Id> {
        Id::new(*self.words.get(self.start + index)?)
    }
}

/// How the literals of the type that `inst` declares are read, if it has any.
fn scalar_type(inst: Inst<'_>) -> Result<Option<Number>, String> {
    let (kind, bits) = match (inst.op(), inst.arguments()) {
        (Op::TypeInt, &[bits, 0]) => (NumberKind::Unsigned, bits),
        (Op::TypeInt, &[bits, _]) => (NumberKind::Signed, bits),
        (Op::TypeFloat, &[bits]) => (NumberKind::Float(None), bits),
        (Op::TypeFloat, &[bits, encoding]) => {
            let encoding = FPEncoding(encoding);
            let kind = NumberKind::Float(Some(encoding));
            if !number::has_literals(Number { kind, bits }) {
                return Err(format!("the encoding {encoding} does not have {bits} bits"));
            }
            (kind, bits)
        }
        (op @ (Op::TypeInt | Op::TypeFloat), _) => {
            return Err(format!("{op} has the wrong number of operands"));
        }
        _ => return Ok(None),
    };
    Ok(Some(Number { kind, bits }))
}

/// The version in the disassembler's header, among the `comments` before the first instruction.
fn stated_version(comments: &[u8]) -> Option<Version> {
    comments.split(|&byte| byte == b'\n').find_map(|line| {
        match line.trim_ascii().strip_prefix(b"; Version: 1.")? {
            [minor @ b'0'..=b'9', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit) => {
                Some(Version::new(1, minor - b'0')).filter(|&version| version <= Version::LATEST)
            }
            _ => None,
        }
    })
}
