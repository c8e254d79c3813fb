//! Float controls: flushing denormals to zero, rounding toward zero, and fast-math flags that
//! promise no NaN or infinity.
//!
//! The engines have one floating-point mode, so each control is code around the instructions that
//! it applies to. Fast-math flags change no result; a checked program treats a broken promise as an
//! undefined value.

use spirula_binary::{Id, Inst, Result, TypeId, view};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_ir::{Constants, Module, ScalarKind, Section, Shape};
use spirula_lanes::build::{Builder, Widths};
use spirula_lanes::{Value, lane};
use spirula_spec::{
    Capability, Class, Decoration, ExecutionMode, ExtSet, FPFastMathMode, GlslOp, Op,
};

use crate::common::is_infinite;
use crate::{Leaves, Lowered, Lowering, glsl};

/// The core instructions that compute floats, beside those of arithmetic and derivatives.
const OTHER_COMPUTATIONS: &[Op] = &[
    Op::FConvert,
    Op::GroupNonUniformFAdd,
    Op::GroupNonUniformFMul,
    Op::GroupNonUniformFMin,
    Op::GroupNonUniformFMax,
];

/// A fast-math flag that rules out some values.
struct Promise {
    flag: FPFastMathMode,
    is_broken_by: fn(&mut Builder, Value) -> Value,
    why_undefined: &'static str,
}

const PROMISES: [Promise; 2] = [
    Promise {
        flag: FPFastMathMode::NotNaN,
        is_broken_by: |builder, x| lane!(builder, Unordered(x, x)),
        why_undefined: "an operand or the result is a NaN, and its fast-math mode says that none is",
    },
    Promise {
        flag: FPFastMathMode::NotInf,
        is_broken_by: is_infinite,
        why_undefined: "an operand or the result is infinite, and its fast-math mode says that none is",
    },
];

/// What an entry point asks of floats.
pub(crate) struct FloatControls {
    pub flush_to_zero: Widths,
    pub toward_zero: Widths,
    /// The fast-math flags of each type, for instructions that have none of their own.
    fast_math_defaults: Vec<(TypeId, FPFastMathMode)>,
    /// Whether the module may have bfloat16s.
    pub has_bfloats: bool,
}

impl FloatControls {
    pub fn new(module: &Module, entry: &EntryPoint, constants: &Constants) -> Self {
        let operands_of = |wanted| {
            let modes = entry.modes.iter().filter(move |(mode, _)| *mode == wanted);
            modes.map(|(_, operands)| &operands[..])
        };
        let widths_of = |mode| {
            operands_of(mode)
                .filter_map(|operands| Width::from_bits(*operands.first()?))
                .collect()
        };
        let read_default = |operands: &[u32]| {
            let &[ty, flags] = operands.first_chunk()?;
            let flags = constants.bits(Id::new(flags)?)?;
            Some((Id::new(ty)?.as_type(), FPFastMathMode(flags as u32)))
        };
        let mut capabilities = module.capabilities();
        Self {
            flush_to_zero: widths_of(ExecutionMode::DenormFlushToZero),
            toward_zero: widths_of(ExecutionMode::RoundingModeRTZ),
            fast_math_defaults: operands_of(ExecutionMode::FPFastMathDefault)
                .filter_map(read_default)
                .collect(),
            has_bfloats: capabilities.any(|capability| capability == Capability::BFloat16TypeKHR),
        }
    }

    /// Whether some results differ from those of the engines' own mode.
    fn changes_results(&self) -> bool {
        !self.flush_to_zero.is_empty() || !self.toward_zero.is_empty()
    }

    fn default_flags(&self, float: TypeId) -> FPFastMathMode {
        let defaults = self
            .fast_math_defaults
            .iter()
            .filter(|(ty, _)| *ty == float);
        defaults.fold(FPFastMathMode(0), |all, &(_, flags)| all | flags)
    }
}

/// A float, or zero with its sign if it is a denormal.
pub(crate) fn flushed(builder: &mut Builder, x: Value) -> Value {
    let width = builder.width(x);
    let exponent_bits = width.round(f64::INFINITY);
    let is_tiny = lane!(builder, Eq(And(x, exponent_bits), 0));
    lane!(builder, Select(is_tiny, And(x, { width.sign_bit() }), x))
}

impl<'m> Lowering<'m> {
    /// The type and the width of a float, or of those in a vector or a matrix.
    fn float_component(&mut self, ty: TypeId) -> Option<(TypeId, Width)> {
        let mut layout = self.layouts.of(ty).ok()?;
        while let Shape::Sequence { element, .. } = &layout.shape {
            layout = element.clone();
        }
        let Shape::Scalar(scalar) = layout.shape else {
            return None;
        };
        (scalar.kind == ScalarKind::Float).then_some((layout.ty, scalar.width))
    }

    /// Refuses the specialisation constants that a control applies to, since constants are worked
    /// out before the lowering, and in the default mode.
    pub(crate) fn refuse_controlled_constants(&mut self) -> Result<()> {
        if !self.float_controls.changes_results() {
            return Ok(());
        }
        let FloatControls {
            flush_to_zero,
            toward_zero,
            ..
        } = self.float_controls;
        for inst in self.module.section(Section::Globals) {
            if let Some(constant) = self.module.inst(inst).view::<view::SpecConstantOp>()
                && constant.opcode == Op::FConvert
                && let Some((_, width)) = self.float_component(constant.result_type)
                && (flush_to_zero.has(width) || toward_zero.has(width))
            {
                self.enter(inst);
                return Err(
                    self.unsupported("a constant's OpFConvert that flushes or rounds toward zero")
                );
            }
        }
        Ok(())
    }

    /// What `lower` gives for the current instruction, with the controls applied.
    pub(crate) fn under_float_controls(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<Lowered>,
    ) -> Result<Lowered> {
        let inst = self.current();
        let changes_results = self.float_controls.changes_results();
        let ty = match inst.result_type() {
            Some(ty) if changes_results || self.options.checked => ty,
            _ => return lower(self),
        };
        let op = inst.op();
        let computes = self.computes_floats(inst);
        if changes_results {
            self.refuse_uncontrollable(op, ty)?;
            if computes && !self.rounds_by_itself(inst) {
                self.builder.toward_zero = self.float_controls.toward_zero;
            }
        }
        let result = lower(self);
        self.builder.toward_zero = Widths::default();

        let compares = op.class() == Some(Class::RelationalAndLogical) && op != Op::Select;
        let mut leaves = match result? {
            Lowered::Leaves(leaves) if (computes || compares) && !leaves.is_empty() => {
                leaves.to_vec()
            }
            other => return Ok(other),
        };
        if !self.float_controls.flush_to_zero.is_empty() {
            self.flush_denormals(ty, &mut leaves)?;
        }
        if self.options.checked {
            self.check_fast_math(ty, &mut leaves)?;
        }
        Ok(leaves.into())
    }

    /// Whether an instruction makes new values, and does not just move those that it is given.
    fn computes_floats(&self, inst: Inst<'m>) -> bool {
        let op = inst.op();
        match self.module.ext_inst(inst) {
            Some(ext) => matches!(
                ext.set,
                ExtSet::Glsl | ExtSet::OpenCl | ExtSet::AmdTrinaryMinMax
            ),
            None => {
                matches!(op.class(), Some(Class::Arithmetic | Class::Derivative))
                    || OTHER_COMPUTATIONS.contains(&op)
            }
        }
    }

    /// Whether the builder must leave an instruction's rounding alone. The elementary functions
    /// need their own steps rounded to the nearest, and a conversion may name its mode.
    fn rounds_by_itself(&self, inst: Inst<'m>) -> bool {
        match self.module.ext_inst(inst) {
            Some(ext) => ext.set != ExtSet::Glsl || glsl::is_elementary(GlslOp(ext.opcode)),
            None => matches!(
                inst.op(),
                Op::FConvert | Op::FRem | Op::FMod | Op::CooperativeMatrixMulAddKHR
            ),
        }
    }

    /// Refuses the instructions that no code around them can bring under a control.
    fn refuse_uncontrollable(&mut self, op: Op, ty: TypeId) -> Result<()> {
        let Some((_, width)) = self.float_component(ty) else {
            return Ok(());
        };
        let flushes = self.float_controls.flush_to_zero.has(width);
        let truncates = self.float_controls.toward_zero.has(width);
        let what = match op {
            Op::AtomicFAddEXT if flushes || truncates => "that flushes or rounds toward zero",
            Op::AtomicFMinEXT | Op::AtomicFMaxEXT if flushes => {
                "that flushes or rounds toward zero"
            }
            Op::FmaKHR if truncates && width == Width::W64 => "of 64 bits that rounds toward zero",
            _ => return Ok(()),
        };
        Err(self.unsupported(format!("{op} {what}")))
    }

    fn flush_denormals(&mut self, ty: TypeId, leaves: &mut [Value]) -> Result<()> {
        let widths = self.float_controls.flush_to_zero;
        let mut leaves = leaves.iter_mut();
        self.layouts.of(ty)?.each_leaf(0, &mut |_, layout| {
            if let Some(leaf) = leaves.next()
                && let Shape::Scalar(scalar) = layout.shape
                && scalar.kind == ScalarKind::Float
                && widths.has(scalar.width)
            {
                *leaf = flushed(&mut self.builder, *leaf);
            }
        });
        Ok(())
    }

    /// Makes the current instruction's result undefined where it or an operand is a NaN or
    /// infinite, and the fast-math flags promise otherwise.
    fn check_fast_math(&mut self, result_type: TypeId, result: &mut [Value]) -> Result<()> {
        let module = self.module;
        let id = self.current().result();
        let own_flags = id.and_then(|id| module.decoration_value(id, Decoration::FPFastMathMode));
        if own_flags.is_none() && self.float_controls.fast_math_defaults.is_empty() {
            return Ok(());
        }
        let mut default_flags = FPFastMathMode(0);
        let mut floats: Vec<Leaves> = Vec::new();
        for (_, id) in module.used_ids(self.current_id()) {
            if let Some((float, _)) = module.type_of(id).and_then(|ty| self.float_component(ty)) {
                default_flags = default_flags | self.float_controls.default_flags(float);
                floats.push(self.leaves(id)?);
            }
        }
        if let Some((float, _)) = self.float_component(result_type) {
            default_flags = default_flags | self.float_controls.default_flags(float);
            floats.push(result[..].into());
        }
        let flags = own_flags.map_or(default_flags, FPFastMathMode);
        for promise in &PROMISES {
            if flags.intersects(promise.flag | FPFastMathMode::Fast) {
                self.check_promise(promise, &floats, result);
            }
        }
        Ok(())
    }

    fn check_promise(&mut self, promise: &Promise, floats: &[Leaves], result: &mut [Value]) {
        let count = result.len();
        for (n, leaf) in result.iter_mut().enumerate() {
            *leaf = self.undefined_if(*leaf, promise.why_undefined, |builder| {
                let mut is_broken = builder.boolean(false);
                for leaves in floats {
                    // A component depends on the same component of a value that has as many, and
                    // on all the components of any other.
                    let sources = if leaves.len() == count {
                        &leaves[n..=n]
                    } else {
                        leaves
                    };
                    for &source in sources {
                        let breaks = (promise.is_broken_by)(builder, source);
                        is_broken = lane!(builder, Or(is_broken, breaks));
                    }
                }
                is_broken
            });
        }
    }
}
