//! What an instruction does besides giving a result, which decides whether it may be removed,
//! reused or moved.
//!
//! The answer comes from the grammar's classes and a few exceptions. An instruction that is not
//! known here is taken to have side effects, so a new opcode is left alone.

use spirula_binary::view;
use spirula_ir::InstId;
use spirula_spec::{Class, Decoration, ExtSet, GlslOp, ImageOperands, Op, OperandKind};

use crate::context::Context;
use crate::memory::Qualifier;

/// How freely an instruction may be treated, from the least constrained to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// The result depends on the operands alone, and no operand makes it misbehave, so it may also
    /// run on paths where it did not.
    Speculatable,
    /// The result depends on the operands alone, but some of those cause undefined behaviour, as a
    /// divisor of 0 does. It must not run where it did not.
    Pure,
    /// It reads memory that may change.
    Reads,
    /// It must stay in its block, since it depends on which other invocations run it, as a
    /// derivative does, or on where it stands, as a phi does.
    Pinned,
    /// It describes the source.
    Debug,
    /// It must run as often as it did, and in the same order.
    SideEffects,
}

impl Context<'_> {
    pub fn effect(&self, inst: InstId) -> Effect {
        let op = self.op(inst);
        match op {
            Op::Load if self.qualifier(inst) == Qualifier::Volatile => Effect::SideEffects,
            Op::Load => Effect::Reads,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended_effect(inst),
            Op::Undef
            | Op::Nop
            | Op::CooperativeMatrixLengthKHR
            | Op::CooperativeMatrixLengthNV => Effect::Speculatable,
            Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => Effect::Pure,
            Op::VectorExtractDynamic | Op::VectorInsertDynamic | Op::ExtractSubArrayQCOM => {
                Effect::Pure
            }
            Op::ConvertFToS | Op::ConvertFToU | Op::BitcastExtractEXT => {
                self.arithmetic_effect(inst).max(Effect::Pure)
            }
            Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::ShiftLeftLogical
                if self.must_not_wrap(inst) =>
            {
                self.arithmetic_effect(inst).max(Effect::Pure)
            }
            Op::ArrayLength | Op::UntypedArrayLengthKHR | Op::ImageTexelPointer => Effect::Pure,
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => Effect::Pure,
            Op::Phi | Op::Variable | Op::UntypedVariableKHR | Op::SampledImage => Effect::Pinned,
            Op::CooperativeMatrixMulAddKHR
            | Op::CooperativeMatrixMulAddNV
            | Op::CompositeExtractCoopMatQCOM => Effect::Pinned,
            _ if is_access_chain(op) => Effect::Pure,
            _ => match op.class() {
                Some(
                    Class::Arithmetic
                    | Class::Bit
                    | Class::RelationalAndLogical
                    | Class::Composite
                    | Class::Conversion,
                ) => self.arithmetic_effect(inst),
                Some(Class::Derivative | Class::NonUniform) => Effect::Pinned,
                Some(Class::Image) => self.image_effect(inst),
                _ => Effect::SideEffects,
            },
        }
    }

    /// Whether an instruction is pinned or has side effects, and so may depend on which invocations
    /// run it together.
    pub fn may_be_convergent(&self, inst: InstId) -> bool {
        matches!(self.effect(inst), Effect::Pinned | Effect::SideEffects)
    }

    /// Whether an overflow is undefined behaviour.
    fn must_not_wrap(&self, inst: InstId) -> bool {
        let result = self.id(inst);
        !self.annotations(result).is_empty()
            && self
                .decorations(result)
                .any(|stated| is_no_wrap(stated.decoration))
    }

    /// Arithmetic on anything but ordinary data, such as a cooperative matrix, may involve other
    /// invocations.
    fn arithmetic_effect(&self, inst: InstId) -> Effect {
        let Some(ty) = self.inst(inst).result_type() else {
            return Effect::SideEffects;
        };
        match self.type_op(ty) {
            Op::TypeVoid
            | Op::TypeBool
            | Op::TypeInt
            | Op::TypeFloat
            | Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeStruct => Effect::Speculatable,
            Op::TypePointer | Op::TypeUntypedPointerKHR => Effect::Pure,
            _ => Effect::Pinned,
        }
    }

    fn image_effect(&self, inst: InstId) -> Effect {
        let operands = ImageOperands(self.operand_mask(inst, OperandKind::ImageOperands));
        if operands.contains(ImageOperands::VolatileTexel) || self.result(inst).is_none() {
            return Effect::SideEffects;
        }
        match self.op(inst) {
            Op::ImageRead | Op::ImageSparseRead
                if self.qualifiers.strongest == Qualifier::Volatile =>
            {
                Effect::SideEffects
            }
            Op::Image
            | Op::ImageFetch
            | Op::ImageSparseTexelsResident
            | Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => Effect::Pure,
            _ => Effect::Pinned,
        }
    }

    /// The union of an instruction's masks of one kind, such as its memory operands.
    pub fn operand_mask(&self, inst: InstId, wanted: OperandKind) -> u32 {
        let operands = self.inst(inst).words().iter().zip(self.kinds(inst)).skip(1);
        operands
            .filter(|&(_, &kind)| kind == wanted)
            .fold(0, |union, (mask, _)| union | mask)
    }

    fn extended_effect(&self, inst: InstId) -> Effect {
        let Some(ext) = self.ext_inst(self.inst(inst)) else {
            return Effect::SideEffects;
        };
        if ext.set.is_debug_info() {
            return Effect::Debug;
        }
        if ext.set == ExtSet::Glsl && is_interpolation(GlslOp(ext.opcode)) {
            return Effect::Pinned;
        }
        let is_mathematics = matches!(
            ext.set,
            ExtSet::Glsl | ExtSet::OpenCl | ExtSet::AmdTrinaryMinMax
        );
        let is_pointer = |id| self.type_of(id).is_some_and(|ty| self.is_pointer(ty));
        if !is_mathematics || view::List::new(ext.operands).any(is_pointer) {
            Effect::SideEffects
        } else if self.must_not_wrap(inst) {
            self.arithmetic_effect(inst).max(Effect::Pure)
        } else {
            self.arithmetic_effect(inst)
        }
    }
}

/// Whether a decoration promises that integer arithmetic does not overflow.
pub(crate) fn is_no_wrap(decoration: Decoration) -> bool {
    matches!(
        decoration,
        Decoration::NoSignedWrap | Decoration::NoUnsignedWrap
    )
}

/// Whether `op` interpolates a fragment shader's input, to which it takes a pointer.
pub(crate) fn is_interpolation(op: GlslOp) -> bool {
    matches!(
        op,
        GlslOp::InterpolateAtCentroid | GlslOp::InterpolateAtSample | GlslOp::InterpolateAtOffset
    )
}

/// Whether `op` makes a pointer into the object that another points into.
fn is_access_chain(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
            | Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR
    )
}
