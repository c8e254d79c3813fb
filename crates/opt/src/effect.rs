//! What an instruction does besides giving a result, which decides whether it may be dropped, shared or moved.
//!
//! The answer comes from the grammar's classes and a few exceptions. What is not known here is [`Effect::Any`].

use spirula_binary::view;
use spirula_ir::{Decorated, InstId, Type};
use spirula_spec::{Class, Decoration, ExtSet, GlslOp, ImageOperands, Op, OperandKind};

use crate::context::Context;
use crate::memory::Sharing;

/// From the least to the most constrained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// The result depends on the operands alone, and no operand makes it misbehave: it may run anywhere.
    None,
    /// The result depends on the operands alone, but it must not run where it did not.
    Guarded,
    /// It reads memory that may change.
    Reads,
    /// It must stay in its block, since it depends on which other invocations run it, or on where it stands.
    Pinned,
    /// It describes the source.
    Debug,
    /// It must run as often as it did, and in order.
    Any,
}

impl Context<'_> {
    pub fn effect(&self, inst: InstId) -> Effect {
        let op = self.op(inst);
        match op {
            Op::Load if self.sharing(inst) == Sharing::Volatile => Effect::Any,
            Op::Load => Effect::Reads,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended_effect(inst),
            Op::Undef
            | Op::Nop
            | Op::CooperativeMatrixLengthKHR
            | Op::CooperativeMatrixLengthNV => Effect::None,
            Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => Effect::Guarded,
            Op::VectorExtractDynamic | Op::VectorInsertDynamic | Op::ExtractSubArrayQCOM => {
                Effect::Guarded
            }
            Op::ConvertFToS | Op::ConvertFToU | Op::BitcastExtractEXT => {
                self.value_effect(inst).max(Effect::Guarded)
            }
            Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::ShiftLeftLogical
                if self.must_not_wrap(inst) =>
            {
                self.value_effect(inst).max(Effect::Guarded)
            }
            Op::ArrayLength | Op::UntypedArrayLengthKHR | Op::ImageTexelPointer => Effect::Guarded,
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => Effect::Guarded,
            Op::Phi | Op::Variable | Op::UntypedVariableKHR | Op::SampledImage => Effect::Pinned,
            Op::CooperativeMatrixMulAddKHR
            | Op::CooperativeMatrixMulAddNV
            | Op::CompositeExtractCoopMatQCOM => Effect::Pinned,
            _ if is_access_chain(op) => Effect::Guarded,
            _ => match op.class() {
                Some(Class::Arithmetic | Class::Bit | Class::RelationalAndLogical)
                | Some(Class::Composite | Class::Conversion) => self.value_effect(inst),
                Some(Class::Derivative | Class::NonUniform) => Effect::Pinned,
                Some(Class::Image) => self.image_effect(inst),
                _ => Effect::Any,
            },
        }
    }

    /// Whether an overflow is undefined behaviour.
    fn must_not_wrap(&self, inst: InstId) -> bool {
        let promises = |one: Decorated<'_>| {
            matches!(
                one.decoration,
                Decoration::NoSignedWrap | Decoration::NoUnsignedWrap
            )
        };
        !self.annotations(self.id(inst)).is_empty() && self.decorations(self.id(inst)).any(promises)
    }

    /// Arithmetic on anything but ordinary data, such as a cooperative matrix, may involve other invocations.
    fn value_effect(&self, inst: InstId) -> Effect {
        match self.inst(inst).result_type().map(|ty| self.type_op(ty)) {
            Some(Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix) => {
                Effect::None
            }
            Some(Op::TypeArray | Op::TypeStruct | Op::TypeVoid) => Effect::None,
            Some(Op::TypePointer | Op::TypeUntypedPointerKHR) => Effect::Guarded,
            Some(_) => Effect::Pinned,
            None => Effect::Any,
        }
    }

    fn image_effect(&self, inst: InstId) -> Effect {
        let words = self.inst(inst).words().iter().zip(self.kinds(inst)).skip(1);
        let mut masks = words.filter(|(_, kind)| **kind == OperandKind::ImageOperands);
        let volatile =
            masks.any(|(&mask, _)| ImageOperands(mask).contains(ImageOperands::VolatileTexel));
        match self.op(inst) {
            _ if volatile || self.inst(inst).result().is_none() => Effect::Any,
            Op::ImageRead | Op::ImageSparseRead
                if self.qualifiers.strongest == Sharing::Volatile =>
            {
                Effect::Any
            }
            Op::Image | Op::ImageFetch | Op::ImageSparseTexelsResident => Effect::Guarded,
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => Effect::Guarded,
            _ => Effect::Pinned,
        }
    }

    fn extended_effect(&self, inst: InstId) -> Effect {
        let Some(ext) = self.ext_inst(self.inst(inst)) else {
            return Effect::Any;
        };
        let is_pointer = |id| {
            self.type_of(id)
                .is_some_and(|ty| matches!(self.ty(ty), Type::Pointer { .. }))
        };
        match (ext.set, GlslOp(ext.opcode)) {
            (set, _) if set.is_debug_info() => Effect::Debug,
            (
                ExtSet::Glsl,
                GlslOp::InterpolateAtCentroid
                | GlslOp::InterpolateAtSample
                | GlslOp::InterpolateAtOffset,
            ) => Effect::Pinned,
            (ExtSet::Glsl | ExtSet::OpenCl | ExtSet::AmdTrinaryMinMax, _)
                if !view::List::new(ext.operands).any(is_pointer) =>
            {
                self.value_effect(inst).max(if self.must_not_wrap(inst) {
                    Effect::Guarded
                } else {
                    Effect::None
                })
            }
            _ => Effect::Any,
        }
    }
}

/// Whether `op` makes a pointer into the object that another points into.
fn is_access_chain(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain
    ) || matches!(
        op,
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
    ) || matches!(
        op,
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR
    )
}
