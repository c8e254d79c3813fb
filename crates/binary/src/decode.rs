//! Splits instructions into operands as the grammar says, and rejects those that it does not allow.
//!
//! The width of a literal and the operands of an extended instruction depend on earlier instructions, so a decoder
//! sees a module's instructions in order. It checks their form and nothing of their meaning.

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

/// One operand of a decoded instruction. The halves of a pair, and an enumerant's parameters, are operands too.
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
    /// Its words in the instruction that it was decoded from.
    #[inline]
    pub fn words(self, inst: Inst<'_>) -> &[u32] {
        &inst.words()[usize::from(self.start)..][..usize::from(self.len)]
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
    numbers: IdMap<Number>,
    types: IdMap<TypeId>,
    sets: IdMap<ExtSet>,
    operands: Vec<Operand>,
}

impl Decoder {
    /// Checks `inst` against the grammar and returns its operands, the result type and result among them.
    pub fn decode(&mut self, inst: Inst<'_>) -> Result<&[Operand]> {
        let Some(info) = inst.info() else {
            return Err(malformed(inst, "is not in the grammar".to_owned()));
        };
        self.operands.clear();
        let mut at = 1;
        self.list(inst, &mut at, info.operands)?;
        if at < inst.words().len() {
            return Err(malformed(
                inst,
                format!(
                    "has {} words, but its operands end after {at}",
                    inst.words().len()
                ),
            ));
        }
        self.remember(inst)?;
        Ok(&self.operands)
    }

    /// As [`Decoder::decode`], but notes just the kind of each word in `kinds`, which is quicker.
    pub fn classify(&mut self, inst: Inst<'_>, kinds: &mut [OperandKind]) -> Result<()> {
        if self
            .classify_ids(inst, &mut kinds[..inst.words().len()])
            .is_some()
        {
            return self.remember(inst);
        }
        for operand in self.decode(inst)? {
            match operand.len {
                1 => kinds[usize::from(operand.start)] = operand.kind,
                len => kinds[usize::from(operand.start)..][..usize::from(len)].fill(operand.kind),
            }
        }
        Ok(())
    }

    /// Does so for the commonest instructions: those that are well formed, and have no operand that brings others with it.
    #[inline]
    fn classify_ids(&self, inst: Inst<'_>, kinds: &mut [OperandKind]) -> Option<()> {
        let words = inst.words();
        let mut expected = inst.info()?.operands;
        let mut at = 1;
        while let Some(&word) = words.get(at) {
            let (info, rest) = expected.split_first()?;
            expected = if info.quantifier == Quantifier::Any {
                expected
            } else {
                rest
            };
            match info.kind {
                kind if word != 0 && (kind.is_id_use() || kind == OperandKind::IdResult) => {}
                OperandKind::LiteralInteger => {}
                OperandKind::LiteralExtInstInteger => {
                    expected = self
                        .ext_set(Id::new(words[at - 1])?)?
                        .instruction(word)?
                        .operands;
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
        expected
            .iter()
            .all(|info| info.quantifier != Quantifier::One)
            .then_some(())
    }

    /// The operands of the instruction that was decoded last, for use beside the other methods.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// The type of the context-dependent literals in `inst`: a constant's own, or that of a switch's selector.
    pub fn number(&self, inst: Inst<'_>) -> Option<Number> {
        let ty = match inst.view::<view::Switch>() {
            Some(switch) => *self.types.get(switch.selector)?,
            None => inst.result_type()?,
        };
        self.numbers.get(ty.id()).copied()
    }

    /// The extended set that `id` imports.
    pub fn ext_set(&self, id: Id) -> Option<ExtSet> {
        self.sets.get(id).copied()
    }

    /// Takes note of what later instructions need to know of one that is well formed. Decoding does so too.
    #[inline]
    pub fn remember(&mut self, inst: Inst<'_>) -> Result<()> {
        match *inst.words() {
            [_, ty, result, ..] if inst.op().has_result_type() => {
                if let Some((ty, result)) = Id::new(ty).zip(Id::new(result)) {
                    self.types.insert(result, ty.as_type());
                }
                Ok(())
            }
            _ if matches!(inst.op(), Op::TypeInt | Op::TypeFloat | Op::ExtInstImport) => {
                self.remember_declared(inst)
            }
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn remember_declared(&mut self, inst: Inst<'_>) -> Result<()> {
        if let Some(int) = inst.view::<view::TypeInt>() {
            let kind = if int.signedness == 0 {
                NumberKind::Unsigned
            } else {
                NumberKind::Signed
            };
            self.numbers.insert(
                int.result.id(),
                Number {
                    kind,
                    bits: int.width,
                },
            );
        } else if let Some(float) = inst.view::<view::TypeFloat>() {
            let kind = NumberKind::Float(float.floating_point_encoding);
            self.numbers.insert(
                float.result.id(),
                Number {
                    kind,
                    bits: float.width,
                },
            );
        } else if let Some(import) = inst.view::<view::ExtInstImport>() {
            let name = import.name.to_str();
            let unknown = || {
                malformed(
                    inst,
                    format!("names the unknown extended instruction set {name:?}"),
                )
            };
            self.sets.insert(
                import.result,
                ExtSet::from_import(&name).ok_or_else(unknown)?,
            );
        }
        Ok(())
    }

    #[inline]
    fn list(
        &mut self,
        inst: Inst<'_>,
        at: &mut usize,
        expected: &'static [OperandInfo],
    ) -> Result<()> {
        let end = inst.words().len();
        for info in expected {
            match info.quantifier {
                Quantifier::Optional if *at == end => {}
                Quantifier::One | Quantifier::Optional => {
                    self.operand(inst, at, info.kind, info.name)?
                }
                Quantifier::Any => {
                    while *at < end {
                        self.operand(inst, at, info.kind, info.name)?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn operand(
        &mut self,
        inst: Inst<'_>,
        at: &mut usize,
        kind: OperandKind,
        name: &'static str,
    ) -> Result<()> {
        match inst.words().get(*at) {
            Some(&word) if word != 0 && (kind.is_id_use() || kind == OperandKind::IdResult) => {
                self.push(at, kind, name, 1);
                Ok(())
            }
            _ => self.other_operand(inst, at, kind, name),
        }
    }

    #[inline(always)]
    fn push(&mut self, at: &mut usize, kind: OperandKind, name: &'static str, len: usize) {
        self.operands.push(Operand {
            kind,
            name,
            start: *at as u16,
            len: len as u16,
        });
        *at += len;
    }

    fn other_operand(
        &mut self,
        inst: Inst<'_>,
        at: &mut usize,
        kind: OperandKind,
        name: &'static str,
    ) -> Result<()> {
        let rest = &inst.words()[*at..];
        let fail = |why: String| Err(malformed(inst, why));
        let Some(&word) = rest.first() else {
            return fail(format!("ends before its operand `{name}`"));
        };
        match (kind, kind.category()) {
            (_, Category::Id) => return fail(format!("has 0 for the id `{name}`")),
            (OperandKind::LiteralString, _) => match Text::read(rest) {
                Some(text) => self.push(at, kind, name, text.words().len()),
                None => return fail(format!("ends inside the string `{name}`")),
            },
            (OperandKind::LiteralContextDependentNumber, _) => {
                let is_switch = inst.op() == Op::Switch;
                let fits =
                    |number: &Number| !(is_switch && matches!(number.kind, NumberKind::Float(_)));
                match self
                    .number(inst)
                    .filter(fits)
                    .map(|number| number.bits.div_ceil(32) as usize)
                {
                    Some(len) if (1..=rest.len()).contains(&len) => self.push(at, kind, name, len),
                    Some(len) => {
                        return fail(format!("needs {len} words for the literal `{name}`"));
                    }
                    None if is_switch => {
                        return fail(
                            "has a selector that is not an integer defined earlier".into(),
                        );
                    }
                    None => {
                        return fail(
                            "has a literal, but its type is not a number type declared earlier"
                                .into(),
                        );
                    }
                }
            }
            (OperandKind::PairLiteralIntegerIdRef, _) => {
                self.other_operand(inst, at, OperandKind::LiteralContextDependentNumber, name)?;
                self.operand(inst, at, OperandKind::IdRef, name)?;
            }
            (_, Category::Composite) => {
                kind.info()
                    .bases
                    .iter()
                    .try_for_each(|&base| self.operand(inst, at, base, name))?;
            }
            (OperandKind::LiteralExtInstInteger, _) => {
                self.push(at, kind, name, 1);
                self.extended(inst, at, word)?;
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let info = u16::try_from(word)
                    .ok()
                    .map(Op)
                    .filter(|&op| is_spec_constant_op(op))
                    .and_then(Op::info);
                let Some(info) = info else {
                    return fail(format!("cannot compute opcode {word}"));
                };
                self.push(at, kind, name, 1);
                self.list(inst, at, &info.operands[2..])?;
            }
            (_, Category::Literal) => self.push(at, kind, name, 1),
            (_, Category::ValueEnum | Category::BitEnum) => {
                self.push(at, kind, name, 1);
                for item in kind.enumerants_in(word) {
                    match item {
                        Ok(item) => self.list(inst, at, item.parameters)?,
                        Err(value) => {
                            return fail(format!("has {value}, which is no {}", kind.name()));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn extended(&mut self, inst: Inst<'_>, at: &mut usize, opcode: u32) -> Result<()> {
        let set_word = inst.words()[*at - 2];
        let Some(set) = Id::new(set_word).and_then(|id| self.ext_set(id)) else {
            return Err(malformed(
                inst,
                format!("names %{set_word} as its set, which is no earlier OpExtInstImport"),
            ));
        };
        match set.instruction(opcode) {
            Some(info) => self.list(inst, at, info.operands)?,
            None if set.is_non_semantic() => {}
            None => {
                return Err(malformed(
                    inst,
                    format!("has {opcode}, which is no instruction of {}", set.name()),
                ));
            }
        }
        // A later version of a non-semantic set may add operands, which are all ids and which the caller goes on to read.
        if *at < inst.words().len() && !set.is_non_semantic() {
            return Err(malformed(
                inst,
                format!(
                    "has more operands than its instruction of {} takes",
                    set.name()
                ),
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
fn malformed(inst: Inst<'_>, why: String) -> Diagnostic {
    inst.error("malformed-binary", format!("{} {why}", inst.op()))
}
