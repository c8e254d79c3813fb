//! The assembler: one pass over the tokens, with a stack of the operands that the grammar still
//! expects.
//!
//! It checks only what it needs in order to choose the words, so it can write invalid modules.
//! `!WORD` and `OpUnknown` get past the grammar too.

mod errors;
mod ids;
mod lexer;
mod map;
mod operand;
mod suggest;
mod token_map;

use rustc_hash::FxHashMap;
use spirula_binary::{
    Diagnostic, HEADER_WORDS, Header, Id, IdMap, Inst, MAX_INSTRUCTION_WORDS, Number, NumberKind,
    Result, TypeId, first_word, view,
};
use spirula_spec::{
    ExtSet, FPEncoding, InstructionInfo, Op, OperandInfo, OperandKind, Quantifier, TargetEnv,
    Version,
};

use crate::number;
use ids::IdNumbering;
use lexer::{Lexer, Token};
use map::InstructionSpan;
pub use map::SourceMap;
use token_map::TokenMap;

/// The choices of [`assemble`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AssembleOptions {
    /// Decides the module's version. Without it a leading `; Version: 1.3` comment does, or else it
    /// is the newest.
    pub target_env: Option<TargetEnv>,
    /// Whether `%12` becomes id 12. Otherwise all ids are numbered in the order of their first
    /// mention.
    pub preserve_numeric_ids: bool,
}

/// Turns assembly into a module's words. Strings and comments may hold any bytes; the rest is
/// ASCII.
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
    /// The module so far.
    words: Vec<u32>,
    map: Option<&'t mut SourceMap>,
    ids: IdNumbering<'t>,

    /// The opcodes that were looked up so far, and that the version is known to have.
    opcode_cache: TokenMap<'t>,
    enumerant_cache: FxHashMap<(OperandKind, &'t [u8]), u32>,
    extended_cache: FxHashMap<(ExtSet, &'t [u8]), &'static InstructionInfo>,

    /// Every type that was declared; for an integer or a float, how its literals are read.
    types: IdMap<Option<Number>>,
    /// The type of each value, in case it is the selector of a switch.
    value_types: IdMap<TypeId>,
    ext_sets: IdMap<ExtSet>,

    /// The index in `words` at which the current instruction starts.
    start: usize,
    opcode_name: &'static str,
    /// The operands that the grammar still lists for the current instruction.
    listed: &'static [OperandInfo],
    /// A stack of the operands that come before those, such as an enumerant's parameters.
    pending: Vec<OperandInfo>,
}

impl<'t> Assembler<'t> {
    fn new(text: &'t [u8], options: &AssembleOptions, map: Option<&'t mut SourceMap>) -> Self {
        let lexer = Lexer::new(text);
        let version = match options.target_env {
            Some(env) => env.spirv,
            None => version_in_comments(&text[..lexer.at]).unwrap_or(Version::LATEST),
        };
        let ids = if options.preserve_numeric_ids {
            IdNumbering::preserving(lexer.clone())
        } else {
            IdNumbering::default()
        };
        // A listing has more than six bytes for each word, so this seldom has to grow.
        let mut words = Vec::with_capacity(HEADER_WORDS + text.len() / 6);
        words.resize(HEADER_WORDS, 0);
        Self {
            text,
            lexer,
            version,
            words,
            map,
            ids,
            opcode_cache: TokenMap::default(),
            enumerant_cache: FxHashMap::default(),
            extended_cache: FxHashMap::default(),
            types: IdMap::default(),
            value_types: IdMap::default(),
            ext_sets: IdMap::default(),
            start: 0,
            opcode_name: "",
            listed: &[],
            pending: Vec::new(),
        }
    }

    fn run(mut self) -> Result<Vec<u32>> {
        if self.text.is_empty() {
            return Err(self.error(0..0, "the assembly text is empty"));
        }
        while !self.lexer.at_end() {
            let first_byte = self.lexer.at;
            self.start = self.words.len();
            self.instruction()?;
            if let Some(map) = &mut self.map {
                map.instructions.push(InstructionSpan {
                    first_word: self.start as u32,
                    bytes: first_byte..self.lexer.taken_end,
                });
            }
        }
        let Some(bound) = self.ids.bound() else {
            let message = format!("the id %{} leaves no room for a bound", u32::MAX);
            return Err(Diagnostic::error("limit", message));
        };
        let header = Header::new(self.version, bound);
        self.words[..HEADER_WORDS].copy_from_slice(&header.words());
        Ok(self.words)
    }

    fn instruction(&mut self) -> Result<()> {
        if self.lexer.at_raw_word() {
            return self.raw_operands();
        }
        let result = self.lexer.take_result();
        if result.is_none() && !self.lexer.at_opcode() {
            return Err(self.stray_token(self.lexer.peek()));
        }
        let opcode = self.lexer.take();
        if opcode.text == b"OpUnknown" && result.is_none() {
            return self.unknown_instruction();
        }
        let info = self.opcode(opcode)?;
        self.opcode_name = info.name;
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
        self.words[self.start] = first_word(Op(info.opcode as u16), count);
        self.remember().map_err(|message| self.error(span, message))
    }

    fn opcode(&mut self, token: Token<'t>) -> Result<&'static InstructionInfo> {
        let key = token.in_text(self.text);
        if let Some(opcode) = self.opcode_cache.get(key)
            && let Some(info) = Op(opcode as u16).info()
        {
            return Ok(info);
        }
        let Some(info) = Op::from_name(token.name()).and_then(Op::info) else {
            return Err(self.unknown_name(token, "an opcode", Op::all().map(Op::name)));
        };
        // An extension may bring an instruction to any version, and a capability may come from an
        // extension.
        let needs = &info.availability;
        if let Some(since) = needs.version
            && since > self.version
            && needs.extensions.is_empty()
            && needs.capabilities.is_empty()
        {
            let message = format!(
                "{} needs SPIR-V {since}, but the target is {}",
                info.name, self.version
            );
            let error = self.error(token.span(), message);
            return Err(error.help(format!("pass `--target-env spv{since}`")));
        }
        self.opcode_cache.insert(key, info.opcode);
        Ok(info)
    }

    /// Reads an instruction's operands. Its `result` stands before the opcode in the text, and is
    /// put where the grammar lists it.
    fn operands(
        &mut self,
        info: &'static InstructionInfo,
        mut result: Option<Token<'t>>,
    ) -> Result<()> {
        self.pending.clear();
        self.listed = info.operands;
        self.leading_ids(&mut result)?;

        // After a `!WORD` the grammar no longer applies, except that the result still follows the
        // result type.
        let mut is_raw = false;
        while let Some(operand) = self.next_expected() {
            if operand.kind == OperandKind::IdResult {
                if let Some(result) = result.take() {
                    self.id(result, "Result")?;
                }
            } else if is_raw {
                break;
            } else if operand.kind.is_id_use()
                && let Some(token) = self.lexer.take_use()
            {
                self.expect_again_if_repeated(operand);
                self.id(token, operand.name)?;
            } else if self.lexer.at_boundary() {
                if operand.quantifier == Quantifier::One {
                    let end = self.lexer.taken_end;
                    let message =
                        format!("{} lacks its operand `{}`", self.opcode_name, operand.name);
                    return Err(self.error(end..end, message));
                }
            } else if self.lexer.at_raw_word() {
                is_raw = true;
                self.raw_operand()?;
            } else {
                self.expect_again_if_repeated(operand);
                self.operand(operand)?;
            }
        }
        if is_raw { self.raw_operands() } else { Ok(()) }
    }

    /// The fast path: most instructions start with ids that each stand once, and many have nothing
    /// else.
    #[inline]
    fn leading_ids(&mut self, result: &mut Option<Token<'t>>) -> Result<()> {
        while let [operand, rest @ ..] = self.listed
            && operand.quantifier == Quantifier::One
        {
            let token = match operand.kind {
                OperandKind::IdResult => result.take(),
                kind if kind.is_id_use() => self.lexer.take_use(),
                _ => None,
            };
            let Some(token) = token else { break };
            self.id(token, operand.name)?;
            self.listed = rest;
        }
        Ok(())
    }

    fn next_expected(&mut self) -> Option<OperandInfo> {
        self.pending
            .pop()
            .or_else(|| self.listed.split_off_first().copied())
    }

    fn expect_again_if_repeated(&mut self, operand: OperandInfo) {
        if operand.quantifier == Quantifier::Any {
            self.pending.push(operand);
        }
    }

    /// Makes `operands` the next to be expected.
    #[inline]
    fn expect(&mut self, operands: &[OperandInfo]) {
        self.pending.extend(operands.iter().rev());
    }

    /// Reads what follows `OpUnknown`: `(opcode, word count)`, and then a token for each further
    /// word.
    fn unknown_instruction(&mut self) -> Result<()> {
        const U16: Number = Number {
            bits: 16,
            ..number::U32
        };

        self.opcode_name = "OpUnknown";
        let [open, opcode, comma, count_token, close] = std::array::from_fn(|_| self.lexer.take());
        for (token, punctuation) in [(open, "("), (comma, ","), (close, ")")] {
            if token.name() != punctuation {
                let error = self.unexpected(token, &format!("`{punctuation}`"));
                return Err(error.help("write `OpUnknown(opcode, word count)`"));
            }
        }
        let op = Op(self.number(opcode, U16)? as u16);
        let count = self.number(count_token, U16)? as usize;
        if count == 0 {
            let message = "the word count includes the opcode, so it cannot be 0";
            return Err(self.error(count_token.span(), message));
        }
        self.words.push(first_word(op, count));
        for given in 1..count {
            if self.lexer.at_boundary() {
                let message = format!("OpUnknown claims {count} words, but has {given}");
                return Err(self.error(count_token.span(), message));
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
            self.value_types.insert(result, ty);
        } else if let Some(import) = inst.view::<view::ExtInstImport>() {
            let name = import.name.to_str();
            // A name given as raw words is not the assembler's to judge.
            let quoted = self.text[..self.lexer.taken_end].ends_with(b"\"");
            match ExtSet::from_import(&name) {
                Some(set) if self.ext_sets.insert(result, set).is_some() => {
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
fn version_in_comments(comments: &[u8]) -> Option<Version> {
    comments.split(|&byte| byte == b'\n').find_map(|line| {
        let rest = line.trim_ascii().strip_prefix(b"; Version: 1.")?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let [minor] = rest[..digits] else {
            return None;
        };
        let version = Version::new(1, minor - b'0');
        (version <= Version::LATEST).then_some(version)
    })
}
