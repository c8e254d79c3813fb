//! The values of constants, and the operations that fold them.
//!
//! The table is filled in declaration order, so nothing recurses through the module, and a specialisation constant that
//! sizes an array is known before the array is.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::view::{self, List};
use spirula_binary::{Id, Inst, TypeId};
use spirula_spec::{Decoration, Op};

use crate::scalar::{self, Width};
use crate::{MAX_TYPE_DEPTH, Module, Section, Type};

/// The most parts that a null or replicated composite is spelled out to.
const MAX_PARTS: u32 = 1 << 20;

/// Values for specialisation constants: bits by `SpecId`. A boolean is true unless its bits are zero.
pub type SpecValues = BTreeMap<u32, u64>;

/// The value of a constant, without its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A scalar's bits, zero-extended.
    Bits(u64),
    /// A composite's parts.
    Composite(Arc<[Constant]>),
    /// Zero throughout, for a type that is not a scalar.
    Null,
    /// `OpUndef`.
    Undefined,
}

impl Constant {
    /// A scalar's bits.
    #[inline]
    pub fn bits(&self) -> Option<u64> {
        match *self {
            Self::Bits(bits) => Some(bits),
            Self::Null => Some(0),
            _ => None,
        }
    }

    /// One part of a composite.
    pub fn part(&self, index: u32) -> Option<&Self> {
        match self {
            Self::Composite(parts) => parts.get(index as usize),
            Self::Null | Self::Undefined => Some(self),
            Self::Bits(_) => None,
        }
    }
}

/// The values of a module's constants.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    /// Each value with how deeply it nests.
    values: FxHashMap<Id, (Constant, usize)>,
    /// The invocations that share a cooperative matrix, if that is known.
    pub(crate) subgroup_size: Option<u32>,
}

impl Module {
    /// The bits of `id`, if it is a scalar constant that specialisation cannot change.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        self.def_inst(id)
            .filter(|inst| !inst.op().is_spec_constant())
            .and_then(|inst| self.literal_bits(inst))
    }

    /// The bits that the declaration of a scalar constant states.
    pub fn literal_bits(&self, inst: Inst<'_>) -> Option<u64> {
        let bits = match (inst.op(), inst.arguments()) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => 0,
            (Op::Constant | Op::SpecConstant, &[low]) => low.into(),
            (Op::Constant | Op::SpecConstant, &[low, high]) => {
                u64::from(high) << 32 | u64::from(low)
            }
            _ => return None,
        };
        Some(self.scalar(inst.result_type()?)?.width.truncate(bits))
    }
}

impl Constants {
    /// The constants that specialisation cannot change.
    pub fn fixed(module: &Module) -> Self {
        Self::new(module, None, None)
    }

    /// All constants, with `values` for the specialisation constants that it names and defaults for the others.
    pub fn specialised(module: &Module, values: &SpecValues) -> Self {
        Self::new(module, Some(values), None)
    }

    /// The same for a run in subgroups of a size, which decides each invocation's share of a cooperative matrix.
    #[doc(hidden)]
    pub fn for_subgroups(module: &Module, values: &SpecValues, size: u32) -> Self {
        Self::new(module, Some(values), Some(size))
    }

    /// The components of a cooperative matrix that one invocation has, in a subgroup of a size.
    pub(crate) fn share(&self, module: &Module, ty: Id, size: u32) -> Option<u32> {
        let matrix = module.def_view::<view::TypeCooperativeMatrixKHR>(ty)?;
        self.bits(matrix.rows)?
            .checked_mul(self.bits(matrix.columns)?)?
            .div_ceil(size.max(1).into())
            .try_into()
            .ok()
    }

    fn new(module: &Module, values: Option<&SpecValues>, subgroup_size: Option<u32>) -> Self {
        let mut constants = Self {
            subgroup_size,
            ..Self::default()
        };
        module
            .section(Section::Globals)
            .for_each(|inst| constants.enter(module, module.inst(inst), values));
        constants
    }

    /// Takes in a constant that was declared after the table was made, unless specialisation can change it.
    pub fn add(&mut self, module: &Module, id: Id) {
        module
            .def_inst(id)
            .filter(|_| self.values.get(&id).is_none())
            .inspect(|&inst| self.enter(module, inst, None));
    }

    fn enter(&mut self, module: &Module, inst: Inst<'_>, values: Option<&SpecValues>) {
        let op = inst.op();
        let wanted =
            (op.is_constant() || op == Op::Undef) && (values.is_some() || !op.is_spec_constant());
        let Some(id) = inst.result().filter(|_| wanted) else {
            return;
        };
        let below = inst
            .arguments()
            .iter()
            .filter_map(|&word| self.values.get(&Id::new(word)?));
        let nests = op.name().contains("Composite") || op == Op::SpecConstantOp;
        let deepest = if nests {
            below.map(|entry| entry.1).max().unwrap_or(0)
        } else {
            0
        };
        let depth = deepest + usize::from(nests && op != Op::SpecConstantOp);
        if let Some(value) = self
            .declared(module, inst, values)
            .filter(|_| depth <= MAX_TYPE_DEPTH)
        {
            self.values.entry(id).or_insert((value, depth));
        }
    }

    /// The value of `id`, if it is a constant that could be worked out.
    pub fn get(&self, id: Id) -> Option<&Constant> {
        self.values.get(&id).map(|entry| &entry.0)
    }

    /// The bits of a scalar constant.
    pub fn bits(&self, id: Id) -> Option<u64> {
        self.get(id)?.bits()
    }

    /// How many parts a composite type has.
    pub fn part_count(&self, module: &Module, ty: TypeId) -> Option<u32> {
        match module.ty(ty) {
            Type::Vector { count, .. } | Type::Matrix { count, .. } => Some(count),
            Type::Array { length, .. } => self.bits(length?)?.try_into().ok(),
            Type::Struct(members) => Some(members.words().len() as u32),
            _ => None,
        }
    }

    fn declared(
        &self,
        module: &Module,
        inst: Inst<'_>,
        values: Option<&SpecValues>,
    ) -> Option<Constant> {
        let ty = inst.result_type()?;
        if let Some(default) = module.literal_bits(inst) {
            let spec_id = module.decoration_value(inst.result()?, Decoration::SpecId);
            let given = spec_id
                .filter(|_| inst.op().is_spec_constant())
                .and_then(|id| values?.get(&id));
            return Some(Constant::Bits(match (given, module.scalar(ty)?.width) {
                (Some(&bits), Width::Bool) => u64::from(bits != 0),
                (Some(&bits), width) => width.truncate(bits),
                (None, _) => default,
            }));
        }
        let (op, arguments) = match inst.op() {
            // A bfloat16 is known only once the module is specialised to run. Nothing folds it.
            Op::Constant | Op::SpecConstant if values.is_some() && module.is_bfloat16(ty) => {
                let given = module
                    .decoration_value(inst.result()?, Decoration::SpecId)
                    .and_then(|id| values?.get(&id));
                let bits = given
                    .copied()
                    .unwrap_or((*inst.arguments().first()?).into());
                return Some(Constant::Bits(Width::W16.truncate(bits)));
            }
            Op::ConstantNull => return Some(Constant::Null),
            Op::Undef => return Some(Constant::Undefined),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let parts = List::new(inst.arguments()).map(|id| self.get(id).cloned());
                return parts.collect::<Option<_>>().map(Constant::Composite);
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                (Op::CompositeConstructReplicateEXT, inst.arguments())
            }
            _ => inst
                .view::<view::SpecConstantOp>()
                .map(|inner| (inner.opcode, inner.operands))?,
        };
        self.evaluate(
            module,
            op,
            ty,
            arguments,
            &|id| self.get(id).cloned(),
            &mut |_| {},
        )
    }

    /// Folds a core instruction with the result type `ty` and `arguments` after its result, if `value_of` knows its
    /// operands. Where the specification leaves the result undefined it is the one that [`scalar`] documents, and
    /// `undefined` is told.
    pub fn evaluate(
        &self,
        module: &Module,
        op: Op,
        ty: TypeId,
        arguments: &[u32],
        value_of: &dyn Fn(Id) -> Option<Constant>,
        undefined: &mut dyn FnMut(scalar::Undefined),
    ) -> Option<Constant> {
        let id = |index: usize| Id::new(*arguments.get(index)?);
        let value = |index: usize| value_of(id(index)?);
        let shape = |index: usize| Some(module.components(module.type_of(id(index)?)?));
        let (component, count) = module.components(ty);
        let each = |part: &mut dyn FnMut(u32) -> Option<Constant>| match component == ty {
            true => part(0),
            false => (0..count.min(MAX_PARTS))
                .map(part)
                .collect::<Option<_>>()
                .map(Constant::Composite),
        };
        let at = |value: &Constant, index: u32| {
            if component == ty {
                Some(value.clone())
            } else {
                value.part(index).cloned()
            }
        };
        match op {
            Op::CopyObject => value(0),
            Op::CompositeExtract => {
                let whole = value(0)?;
                let part = arguments[1..]
                    .iter()
                    .try_fold(&whole, |value, &index| value.part(index))?;
                Some(
                    part.bits()
                        .filter(|_| module.scalar(ty).is_some())
                        .map_or_else(|| part.clone(), Constant::Bits),
                )
            }
            Op::CompositeInsert => {
                let path = arguments
                    .get(2..)
                    .filter(|path| path.len() <= MAX_TYPE_DEPTH)?;
                let same_type = module.type_of(id(1)?)? == ty
                    && path
                        .iter()
                        .try_fold(ty, |ty, &index| module.part_type(ty, index))
                        == module.type_of(id(0)?);
                self.insert(
                    module,
                    ty,
                    &value(1).filter(|_| same_type)?,
                    path,
                    value(0)?,
                )
            }
            Op::CooperativeMatrixLengthKHR => Some(Constant::Bits(
                self.share(module, id(0)?, self.subgroup_size?)?.into(),
            )),
            Op::CompositeConstructReplicateEXT => {
                // A cooperative matrix's constant has one part, which stands for all.
                if self.subgroup_size.is_some()
                    && module.op_of(ty.id()) == Op::TypeCooperativeMatrixKHR
                {
                    return Some(Constant::Composite([value(0)?].into()));
                }
                let count = self
                    .part_count(module, ty)
                    .filter(|&count| count <= MAX_PARTS)?;
                Some(Constant::Composite(
                    std::iter::repeat_n(value(0)?, count as usize).collect(),
                ))
            }
            Op::VectorShuffle => {
                let first = value(0)?;
                let second = value(1)?;
                let split = shape(0)?.1;
                each(&mut |n| match *arguments.get(2 + n as usize)? {
                    u32::MAX => Some(Constant::Undefined),
                    index if index < split => first.part(index).cloned(),
                    index => second.part(index - split).cloned(),
                })
            }
            Op::Select => match (value(0)?, value(1)?, value(2)?) {
                (Constant::Bits(condition), yes, no) => Some(if condition != 0 { yes } else { no }),
                (condition, yes, no) => each(&mut |n| {
                    at(
                        if at(&condition, n)?.bits()? != 0 {
                            &yes
                        } else {
                            &no
                        },
                        n,
                    )
                }),
            },
            Op::Bitcast => {
                let source = value(0)?;
                let (from, from_count) = shape(0)?;
                let from = module.scalar(from)?.width;
                let to = module.scalar(component)?.width;
                let byte = |n: u32| {
                    let part = if from_count == 1 {
                        &source
                    } else {
                        source.part(n / from.bytes())?
                    };
                    Some(part.bits()? >> (n % from.bytes() * 8) & 0xff)
                };
                each(&mut |n| {
                    let mut bytes = (n * to.bytes()..(n + 1) * to.bytes()).rev();
                    bytes
                        .try_fold(0, |bits, n| Some(bits << 8 | byte(n)?))
                        .map(Constant::Bits)
                })
            }
            Op::FConvert if self.subgroup_size.is_some() && module.is_bfloat16(shape(0)?.0) => {
                let source = value(0)?;
                let to = module.scalar(component)?.width;
                each(&mut |n| {
                    Some(Constant::Bits(
                        to.round(Width::W32.to_f64(at(&source, n)?.bits()? << 16)),
                    ))
                })
            }
            Op::FConvert if self.subgroup_size.is_some() && module.is_bfloat16(component) => {
                let source = value(0)?;
                let from = module.scalar(shape(0)?.0)?.width;
                each(&mut |n| {
                    Some(Constant::Bits(nearest_bfloat16(
                        from.to_f64(at(&source, n)?.bits()?),
                    )))
                })
            }
            _ => {
                let (operation, order) = scalar::of_opcode(op)?;
                let from = module.scalar(shape(0)?.0)?.width;
                let to = module.scalar(component)?.width;
                let values: Vec<Constant> = order
                    .iter()
                    .map(|&index| value(index))
                    .collect::<Option<_>>()?;
                each(&mut |n| {
                    let mut bits = [0; 3];
                    for (bits, value) in bits.iter_mut().zip(&values) {
                        *bits = at(value, n)?.bits()?;
                    }
                    operation
                        .undefined(from, to, bits)
                        .into_iter()
                        .for_each(&mut *undefined);
                    operation.evaluate(from, to, bits).map(Constant::Bits)
                })
            }
        }
    }

    fn insert(
        &self,
        module: &Module,
        ty: TypeId,
        whole: &Constant,
        path: &[u32],
        part: Constant,
    ) -> Option<Constant> {
        let Some((&index, rest)) = path.split_first() else {
            return Some(part);
        };
        let count = self
            .part_count(module, ty)
            .filter(|&count| index < count && count <= MAX_PARTS)?;
        let new = self.insert(
            module,
            module.part_type(ty, index)?,
            whole.part(index)?,
            rest,
            part,
        )?;
        let parts = (0..count).map(|n| {
            if n == index {
                Some(new.clone())
            } else {
                whole.part(n).cloned()
            }
        });
        parts.collect::<Option<_>>().map(Constant::Composite)
    }
}

fn nearest_bfloat16(value: f64) -> u64 {
    // Rounding inward to 32 bits, with a last bit that is set if anything was lost, leaves one rounding that counts.
    let near = value as f32;
    let inward = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    let bits = u64::from(inward | u32::from(f64::from(near) != value));
    if value.is_nan() {
        bits >> 16
    } else {
        (bits + 0x7fff + (bits >> 16 & 1)) >> 16
    }
}
