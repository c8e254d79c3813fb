//! Splits instructions into operands as the grammar says, and rejects those that it does not allow.
//!
//! The width of a literal and the operands of an extended instruction depend on earlier
//! instructions, so a decoder sees a module's instructions in order. It checks their form and
//! nothing of their meaning.

use std::fmt::Display;
use std::ops::Range;

use spirula_spec::{Category, ExtSet, Op, OperandInfo, OperandKind, Quantifier};

use crate::{Diagnostic, Id, IdMap, Inst, Result, Text, TypeId, view};

/// How the bits of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    /// An integer with no sign.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// A float: IEEE 754, unless its type names another encoding.
    Float(Option<spirula_spec::FPEncoding>),
}

/// The type of a literal whose width depends on its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// How it is read.
    pub kind: NumberKind,
    /// Its width.
    pub bits: u32,
}

/// One operand of a decoded instruction. The halves of a pair, and an enumerant's parameters, are
/// operands too.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// What it is. The literals of `OpSwitch` are `LiteralContextDependentNumber`.
    pub kind: OperandKind,
    /// Its name in the specification.
    pub name: &'static str,
    /// The index of its first word in the instruction.
    pub start: u16,
    /// How many words it has.
    pub len: u16,
}

impl Operand {
    /// The indices of its words in the instruction.
    #[inline]
    fn range(self) -> Range<usize> {
        let start = usize::from(self.start);
        start..start + usize::from(self.len)
    }

    /// Its words in the instruction that it was decoded from.
    #[inline]
    pub fn words(self, inst: Inst<'_>) -> &[u32] {
        &inst.words()[self.range()]
    }

    /// Its first word, which for an id or an enumerant is all of it.
    #[inline]
    pub fn word(self, inst: Inst<'_>) -> u32 {
        inst.words()[usize::from(self.start)]
    }
}

/// Decodes the instructions of one module.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    /// The integer and float types that were declared so far.
    number_types: IdMap<Number>,
    /// The type of each value, in case it is the selector of a switch.
    value_types: IdMap<TypeId>,
    ext_sets: IdMap<ExtSet>,
    /// The operands of the instruction that was decoded last.
    operands: Vec<Operand>,
}

impl Decoder {
    /// Checks `inst` against the grammar and returns its operands, the result type and result among
    /// them.
    pub fn decode(&mut self, inst: Inst<'_>) -> Result<&[Operand]> {
        let Some(info) = inst.info() else {
            return Err(malformed(inst, "is not in the grammar"));
        };
        self.operands.clear();
        let mut reader = OperandReader {
            decoder: self,
            inst,
            at: 1,
        };
        reader.operands(info.operands)?;
        let end = reader.at;
        let count = inst.words().len();
        if end < count {
            let why = format!("has {count} words, but its operands end after {end}");
            return Err(malformed(inst, why));
        }
        self.remember(inst)?;
        Ok(&self.operands)
    }

    /// As [`Decoder::decode`], but notes just the kind of each word in `kinds`, which is quicker.
    pub fn classify(&mut self, inst: Inst<'_>, kinds: &mut [OperandKind]) -> Result<()> {
        let kinds = &mut kinds[..inst.words().len()];
        if self.classify_simple(inst, kinds).is_some() {
            return self.remember(inst);
        }
        for operand in self.decode(inst)? {
            kinds[operand.range()].fill(operand.kind);
        }
        Ok(())
    }

    /// The fast path of [`Decoder::classify`]. It gives up, with `None`, on an instruction that is
    /// malformed, or that has a pair, a typed literal or an enumerant with parameters.
    #[inline]
    fn classify_simple(&self, inst: Inst<'_>, kinds: &mut [OperandKind]) -> Option<()> {
        let words = inst.words();
        let mut expected = inst.info()?.operands;
        let mut at = 1;
        while let Some(&word) = words.get(at) {
            let (info, rest) = expected.split_first()?;
            if info.quantifier != Quantifier::Any {
                expected = rest;
            }
            match info.kind {
                kind if word != 0 && kind.is_id() => {}
                OperandKind::LiteralInteger => {}
                OperandKind::LiteralExtInstInteger => {
                    let set = self.ext_set(Id::new(words[at - 1])?)?;
                    expected = set.instruction(word)?.operands;
                }
                OperandKind::LiteralString => {
                    let end = at + Text::read(&words[at..])?.words().len();
                    kinds[at..end].fill(info.kind);
                    at = end - 1;
                }
                kind if kind.category() == Category::BitEnum && word == 0 => {}
                kind if kind.category() == Category::ValueEnum
                    && kind.enumerant(word)?.parameters.is_empty() => {}
                _ => return None,
            }
            kinds[at] = info.kind;
            at += 1;
        }
        let is_complete = expected
            .iter()
            .all(|info| info.quantifier != Quantifier::One);
        is_complete.then_some(())
    }

    /// The operands of the instruction that was decoded last, for use beside the other methods.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// The type of the context-dependent literals in `inst`: a constant's own, or that of a
    /// switch's selector.
    pub fn number(&self, inst: Inst<'_>) -> Option<Number> {
        let ty = match inst.view::<view::Switch>() {
            Some(switch) => *self.value_types.get(switch.selector)?,
            None => inst.result_type()?,
        };
        self.number_types.get(ty.id()).copied()
    }

    /// The extended set that `id` imports.
    pub fn ext_set(&self, id: Id) -> Option<ExtSet> {
        self.ext_sets.get(id).copied()
    }

    /// Takes note of what later instructions need to know of one that is well formed. Decoding does
    /// so too.
    #[inline]
    pub fn remember(&mut self, inst: Inst<'_>) -> Result<()> {
        if let Some(ty) = inst.result_type()
            && let Some(result) = inst.result()
        {
            self.value_types.insert(result, ty);
        } else if matches!(inst.op(), Op::TypeInt | Op::TypeFloat | Op::ExtInstImport) {
            self.remember_declaration(inst)?;
        }
        Ok(())
    }

    fn remember_declaration(&mut self, inst: Inst<'_>) -> Result<()> {
        if let Some(int) = inst.view::<view::TypeInt>() {
            let kind = if int.signedness == 0 {
                NumberKind::Unsigned
            } else {
                NumberKind::Signed
            };
            let number = Number {
                kind,
                bits: int.width,
            };
            self.number_types.insert(int.result.id(), number);
        } else if let Some(float) = inst.view::<view::TypeFloat>() {
            let kind = NumberKind::Float(float.floating_point_encoding);
            let number = Number {
                kind,
                bits: float.width,
            };
            self.number_types.insert(float.result.id(), number);
        } else if let Some(import) = inst.view::<view::ExtInstImport>() {
            let name = import.name.to_str();
            let Some(set) = ExtSet::from_import(&name) else {
                let why = format!("names the unknown extended instruction set {name:?}");
                return Err(malformed(inst, why));
            };
            self.ext_sets.insert(import.result, set);
        }
        Ok(())
    }
}

/// Reads the operands of one instruction, from left to right, into the decoder's list.
struct OperandReader<'a> {
    decoder: &'a mut Decoder,
    inst: Inst<'a>,
    /// The index of the next word.
    at: usize,
}

impl OperandReader<'_> {
    fn is_at_end(&self) -> bool {
        self.at == self.inst.words().len()
    }

    fn fail<T>(&self, why: impl Display) -> Result<T> {
        Err(malformed(self.inst, why))
    }

    /// Takes the next `len` words as one operand.
    #[inline(always)]
    fn accept(&mut self, kind: OperandKind, name: &'static str, len: usize) {
        self.decoder.operands.push(Operand {
            kind,
            name,
            start: self.at as u16,
            len: len as u16,
        });
        self.at += len;
    }

    #[inline]
    fn operands(&mut self, expected: &[OperandInfo]) -> Result<()> {
        for info in expected {
            match info.quantifier {
                Quantifier::Optional if self.is_at_end() => {}
                Quantifier::One | Quantifier::Optional => self.operand(info.kind, info.name)?,
                Quantifier::Any => {
                    while !self.is_at_end() {
                        self.operand(info.kind, info.name)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Most operands are ids, so that case is handled in line.
    #[inline(always)]
    fn operand(&mut self, kind: OperandKind, name: &'static str) -> Result<()> {
        match self.inst.words().get(self.at) {
            Some(&word) if word != 0 && kind.is_id() => {
                self.accept(kind, name, 1);
                Ok(())
            }
            _ => self.other_operand(kind, name),
        }
    }

    /// Reads anything but a valid id, and then the operands that it brings with it.
    fn other_operand(&mut self, kind: OperandKind, name: &'static str) -> Result<()> {
        let rest = &self.inst.words()[self.at..];
        let Some(&word) = rest.first() else {
            return self.fail(format!("ends before its operand `{name}`"));
        };
        match (kind, kind.category()) {
            (_, Category::Id) => return self.fail(format!("has 0 for the id `{name}`")),
            (OperandKind::LiteralString, _) => match Text::read(rest) {
                Some(text) => self.accept(kind, name, text.words().len()),
                None => return self.fail(format!("ends inside the string `{name}`")),
            },
            (OperandKind::LiteralContextDependentNumber, _) => {
                let len = self.literal_type()?.bits.div_ceil(32) as usize;
                if !(1..=rest.len()).contains(&len) {
                    return self.fail(format!("needs {len} words for the literal `{name}`"));
                }
                self.accept(kind, name, len);
            }
            // This is a case of a switch, whose literal is as wide as the selector.
            (OperandKind::PairLiteralIntegerIdRef, _) => {
                self.other_operand(OperandKind::LiteralContextDependentNumber, name)?;
                self.operand(OperandKind::IdRef, name)?;
            }
            (_, Category::Composite) => {
                for &half in kind.info().bases {
                    self.operand(half, name)?;
                }
            }
            (OperandKind::LiteralExtInstInteger, _) => {
                self.accept(kind, name, 1);
                self.extended_operands(word)?;
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let op = u16::try_from(word).ok().map(Op);
                let Some(info) = op.filter(|&op| is_spec_constant_op(op)).and_then(Op::info) else {
                    return self.fail(format!("cannot compute opcode {word}"));
                };
                self.accept(kind, name, 1);
                // The operation's result type and result are the instruction's own.
                self.operands(&info.operands[2..])?;
            }
            (_, Category::Literal) => self.accept(kind, name, 1),
            (_, Category::ValueEnum | Category::BitEnum) => {
                self.accept(kind, name, 1);
                for enumerant in kind.enumerants_in(word) {
                    match enumerant {
                        Ok(enumerant) => self.operands(enumerant.parameters)?,
                        Err(value) => {
                            return self.fail(format!("has {value}, which is no {}", kind.name()));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The type of a constant's value, or of a switch's cases.
    fn literal_type(&self) -> Result<Number> {
        let number = self.decoder.number(self.inst);
        if self.inst.op() == Op::Switch {
            match number {
                Some(number) if !matches!(number.kind, NumberKind::Float(_)) => Ok(number),
                _ => self.fail("has a selector that is not an integer defined earlier"),
            }
        } else {
            match number {
                Some(number) => Ok(number),
                None => {
                    self.fail("has a literal, but its type is not a number type declared earlier")
                }
            }
        }
    }

    /// Reads the operands of an extended instruction, whose set and `opcode` have just been read.
    fn extended_operands(&mut self, opcode: u32) -> Result<()> {
        let set_word = self.inst.words()[self.at - 2];
        let Some(set) = Id::new(set_word).and_then(|id| self.decoder.ext_set(id)) else {
            return self.fail(format!(
                "names %{set_word} as its set, which is no earlier OpExtInstImport"
            ));
        };
        match set.instruction(opcode) {
            Some(info) => self.operands(info.operands)?,
            None if set.is_non_semantic() => {}
            None => {
                return self.fail(format!(
                    "has {opcode}, which is no instruction of {}",
                    set.name()
                ));
            }
        }
        // A later version of a non-semantic set may add operands, which are all ids and which the
        // caller goes on to read.
        if !self.is_at_end() && !set.is_non_semantic() {
            return self.fail(format!(
                "has more operands than its instruction of {} takes",
                set.name()
            ));
        }
        Ok(())
    }
}

/// Whether `OpSpecConstantOp` may name `op`, under any capability.
pub fn is_spec_constant_op(op: Op) -> bool {
    macro_rules! one_of {
        ($($name:ident)*) => { matches!(op, $(Op::$name)|*) };
    }
    one_of!(
        SConvert UConvert FConvert SNegate Not IAdd ISub IMul UDiv SDiv UMod SRem SMod ShiftRightLogical
        ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd VectorShuffle CompositeExtract
        CompositeInsert LogicalOr LogicalAnd LogicalNot LogicalEqual LogicalNotEqual Select IEqual INotEqual ULessThan
        SLessThan UGreaterThan SGreaterThan ULessThanEqual SLessThanEqual UGreaterThanEqual SGreaterThanEqual
        QuantizeToF16 ConvertFToS ConvertSToF ConvertFToU ConvertUToF ConvertPtrToU ConvertUToPtr GenericCastToPtr
        PtrCastToGeneric Bitcast FNegate FAdd FSub FMul FDiv FRem FMod AccessChain InBoundsAccessChain PtrAccessChain
        InBoundsPtrAccessChain UntypedAccessChainKHR UntypedInBoundsAccessChainKHR UntypedPtrAccessChainKHR
        UntypedInBoundsPtrAccessChainKHR CooperativeMatrixLengthNV CooperativeMatrixLengthKHR
    )
}

#[cold]
fn malformed(inst: Inst<'_>, why: impl Display) -> Diagnostic {
    inst.error("malformed-binary", format!("{} {why}", inst.op()))
}
