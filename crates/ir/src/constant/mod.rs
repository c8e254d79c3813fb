//! The values of a module's constants.
//!
//! The table is filled in declaration order, so nothing recurses through the module, and a
//! specialisation constant that sizes an array is known before the array is.

mod fold;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::view::{self, List};
use spirula_binary::{Id, Inst, TypeId};
use spirula_spec::{Decoration, Op};

use crate::scalar::Width;
use crate::{MAX_TYPE_DEPTH, Module, Section, Type};

/// Values for specialisation constants: bits by `SpecId`. A boolean is true unless its bits are
/// zero.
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
    /// The composite of `parts`, if each of them is known.
    fn composite(parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        parts.collect::<Option<_>>().map(Self::Composite)
    }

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
    entries: FxHashMap<Id, Entry>,
    /// The invocations that share a cooperative matrix, if that is known.
    pub(crate) subgroup_size: Option<u32>,
}

#[derive(Clone, Debug)]
struct Entry {
    value: Constant,
    /// How deeply the value nests. It is limited, since comparing or dropping a value recurses.
    depth: usize,
}

impl Module {
    /// The bits of `id`, if it is a scalar constant that specialisation cannot change.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        let inst = self.def_inst(id)?;
        if inst.op().is_spec_constant() {
            return None;
        }
        self.literal_bits(inst)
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

    /// All constants, with `values` for the specialisation constants that it names and defaults for
    /// the others.
    pub fn specialised(module: &Module, values: &SpecValues) -> Self {
        Self::new(module, Some(values), None)
    }

    /// As [`Constants::specialised`], for a run in subgroups of `size`, which decides each
    /// invocation's share of a cooperative matrix.
    #[doc(hidden)]
    pub fn for_subgroups(module: &Module, values: &SpecValues, size: u32) -> Self {
        Self::new(module, Some(values), Some(size))
    }

    /// How many components of the cooperative matrix type `ty` each invocation of a subgroup holds.
    pub(crate) fn components_per_invocation(
        &self,
        module: &Module,
        ty: Id,
        subgroup_size: u32,
    ) -> Option<u32> {
        let matrix = module.def_view::<view::TypeCooperativeMatrixKHR>(ty)?;
        let components = self
            .bits(matrix.rows)?
            .checked_mul(self.bits(matrix.columns)?)?;
        components
            .div_ceil(subgroup_size.max(1).into())
            .try_into()
            .ok()
    }

    /// With no `values`, the specialisation constants and all that depends on them are left out.
    fn new(module: &Module, values: Option<&SpecValues>, subgroup_size: Option<u32>) -> Self {
        let mut constants = Self {
            subgroup_size,
            ..Self::default()
        };
        for inst in module.section(Section::Globals) {
            constants.add_declaration(module, module.inst(inst), values);
        }
        constants
    }

    /// Takes in a constant that was declared after the table was made, unless specialisation can
    /// change it.
    pub fn add(&mut self, module: &Module, id: Id) {
        if !self.entries.contains_key(&id)
            && let Some(inst) = module.def_inst(id)
        {
            self.add_declaration(module, inst, None);
        }
    }

    fn add_declaration(&mut self, module: &Module, inst: Inst<'_>, values: Option<&SpecValues>) {
        let op = inst.op();
        let is_constant = op.is_constant() || op == Op::Undef;
        if !is_constant || (op.is_spec_constant() && values.is_none()) {
            return;
        }
        let depth = self.depth_of(inst);
        if depth <= MAX_TYPE_DEPTH
            && let Some(id) = inst.result()
            && let Some(value) = self.declared_value(module, inst, values)
        {
            self.entries.entry(id).or_insert(Entry { value, depth });
        }
    }

    /// A bound on how deeply the constant that `inst` declares nests.
    fn depth_of(&self, inst: Inst<'_>) -> usize {
        let deepest_operand = || {
            let ids = inst.arguments().iter().copied().filter_map(Id::new);
            let depths = ids.filter_map(|id| Some(self.entries.get(&id)?.depth));
            depths.max().unwrap_or(0)
        };
        match inst.op() {
            Op::ConstantComposite
            | Op::SpecConstantComposite
            | Op::ConstantCompositeReplicateEXT
            | Op::SpecConstantCompositeReplicateEXT => deepest_operand() + 1,
            Op::SpecConstantOp => deepest_operand(),
            _ => 0,
        }
    }

    /// The value of `id`, if it is a constant that could be worked out.
    pub fn get(&self, id: Id) -> Option<&Constant> {
        self.entries.get(&id).map(|entry| &entry.value)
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

    fn declared_value(
        &self,
        module: &Module,
        inst: Inst<'_>,
        values: Option<&SpecValues>,
    ) -> Option<Constant> {
        let ty = inst.result_type()?;
        let given_bits = || {
            let spec_id = module.decoration_value(inst.result()?, Decoration::SpecId)?;
            values?.get(&spec_id).copied()
        };
        let fold = |op, arguments| {
            self.evaluate(
                module,
                op,
                ty,
                arguments,
                &|id| self.get(id).cloned(),
                &mut |_| {},
            )
        };
        if let Some(default) = module.literal_bits(inst) {
            let given = if inst.op().is_spec_constant() {
                given_bits()
            } else {
                None
            };
            return Some(Constant::Bits(match (given, module.scalar(ty)?.width) {
                (Some(bits), Width::Bool) => u64::from(bits != 0),
                (Some(bits), width) => width.truncate(bits),
                (None, _) => default,
            }));
        }
        match inst.op() {
            // A bfloat16 is known only once the module is specialised to run. Nothing folds it.
            Op::Constant | Op::SpecConstant if values.is_some() && module.is_bfloat16(ty) => {
                let default = u64::from(*inst.arguments().first()?);
                let bits = given_bits().unwrap_or(default);
                Some(Constant::Bits(Width::W16.truncate(bits)))
            }
            Op::ConstantNull => Some(Constant::Null),
            Op::Undef => Some(Constant::Undefined),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                Constant::composite(List::new(inst.arguments()).map(|id| self.get(id).cloned()))
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                fold(Op::CompositeConstructReplicateEXT, inst.arguments())
            }
            _ => {
                let operation = inst.view::<view::SpecConstantOp>()?;
                fold(operation.opcode, operation.operands)
            }
        }
    }
}
