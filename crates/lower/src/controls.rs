//! Float controls: flushing denormals, rounding toward zero, and promises that no NaN or infinity comes up.
//!
//! The engines have one floating-point mode, so each of these is code around the instructions that it applies to.

use spirula_binary::{Id, Inst, Result, TypeId, view};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_ir::{Constants, Module, ScalarKind, Section, Shape};
use spirula_spec::{
    Capability, Class, Decoration, ExecutionMode, ExtSet, FPFastMathMode, GlslOp, Op,
};

use super::{Lowered, Lowering, glsl};
use spirula_lanes::build::{Builder, Widths};
use spirula_lanes::{Value, lane};

/// The instructions outside [`Class::Arithmetic`] that round, or else must flush their results.
const OTHERS: &[Op] = &[
    Op::FConvert,
    Op::GroupNonUniformFAdd,
    Op::GroupNonUniformFMul,
    Op::GroupNonUniformFMin,
    Op::GroupNonUniformFMax,
];

/// What an entry point asks of floats.
#[derive(Default)]
pub(super) struct Controls {
    pub flushed: Widths,
    pub toward_zero: Widths,
    /// Each type's promises where an instruction makes none of its own.
    defaults: Vec<(TypeId, FPFastMathMode)>,
    /// Whether the module may have bfloat16s.
    pub has_bfloats: bool,
}

impl Controls {
    pub fn new(module: &Module, entry: &EntryPoint, constants: &Constants) -> Self {
        let stated = |mode| {
            entry
                .modes
                .iter()
                .filter(move |it| it.0 == mode)
                .map(|it| &it.1[..])
        };
        let widths = |mode| {
            stated(mode)
                .filter_map(|bits| Width::from_bits(*bits.first()?))
                .collect()
        };
        let default = |words: &[u32]| {
            let [ty, flags] = [0, 1].map(|n| Id::new(*words.get(n)?));
            Some((
                ty?.as_type(),
                FPFastMathMode(constants.bits(flags?)? as u32),
            ))
        };
        Self {
            flushed: widths(ExecutionMode::DenormFlushToZero),
            toward_zero: widths(ExecutionMode::RoundingModeRTZ),
            defaults: stated(ExecutionMode::FPFastMathDefault)
                .filter_map(default)
                .collect(),
            has_bfloats: module
                .capabilities()
                .any(|it| it == Capability::BFloat16TypeKHR),
        }
    }

    fn governs(&self, width: Width) -> bool {
        self.flushed.has(width) || self.toward_zero.has(width)
    }
}

/// A float, or zero with its sign if it is a denormal.
pub(super) fn flushed(builder: &mut Builder, x: Value) -> Value {
    let width = builder.width(x);
    lane!(
        builder,
        Select(
            Eq(And(x, { width.round(f64::INFINITY) }), 0),
            And(x, { width.sign_bit() }),
            x
        )
    )
}

impl<'m> Lowering<'m> {
    /// The width of a float, or of those in a vector or a matrix.
    fn float_width(&mut self, ty: TypeId) -> Option<(TypeId, Width)> {
        let mut layout = self.layouts.of(ty).ok()?;
        while let Shape::Sequence { element, .. } = &layout.shape {
            layout = element.clone();
        }
        let Shape::Scalar(scalar) = layout.shape else {
            return None;
        };
        (scalar.kind == ScalarKind::Float).then_some((layout.ty, scalar.width))
    }

    /// Refuses the constants that would have been worked out in another mode.
    pub(super) fn check_constants(&mut self) -> Result<()> {
        if self.controls.flushed == Widths::default()
            && self.controls.toward_zero == Widths::default()
        {
            return Ok(());
        }
        for inst in self.module.section(Section::Globals) {
            let narrowing = self
                .module
                .inst(inst)
                .view::<view::SpecConstantOp>()
                .filter(|it| it.opcode == Op::FConvert);
            if narrowing
                .and_then(|it| self.float_width(it.result_type))
                .is_some_and(|it| self.controls.governs(it.1))
            {
                self.enter(inst);
                return Err(
                    self.unsupported("a constant's OpFConvert that flushes or rounds toward zero")
                );
            }
        }
        Ok(())
    }

    /// What `lower` gives for the current instruction, under the controls.
    pub(super) fn controlled(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<Lowered>,
    ) -> Result<Lowered> {
        let inst = self.current();
        let flushes = self.controls.flushed;
        let toward_zero = self.controls.toward_zero;
        let is_plain = flushes == Widths::default() && toward_zero == Widths::default();
        let Some(ty) = inst
            .result_type()
            .filter(|_| !is_plain || self.options.checked)
        else {
            return lower(self);
        };
        let op = inst.op();
        let ext = self.module.ext_inst(inst);
        let computes = matches!(op.class(), Some(Class::Arithmetic | Class::Derivative))
            || OTHERS.contains(&op)
            || ext.is_some_and(|ext| {
                matches!(
                    ext.set,
                    ExtSet::Glsl | ExtSet::OpenCl | ExtSet::AmdTrinaryMinMax
                )
            });
        if !is_plain {
            let width = self.float_width(ty).map_or(Width::Bool, |it| it.1);
            let is_atomic = matches!(
                op,
                Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT
            );
            if is_atomic
                && (flushes.has(width) || (op == Op::AtomicFAddEXT && toward_zero.has(width)))
            {
                return Err(self.unsupported(format!("{op} that flushes or rounds toward zero")));
            }
            if op == Op::FmaKHR && width == Width::W64 && toward_zero.has(width) {
                return Err(self.unsupported(format!("{op} of 64 bits that rounds toward zero")));
            }
            // The elementary functions need their own steps rounded to the nearest, and a conversion may name a mode.
            let has_own_way = ext.map_or(
                matches!(
                    op,
                    Op::FConvert | Op::FRem | Op::FMod | Op::CooperativeMatrixMulAddKHR
                ),
                |ext| ext.set != ExtSet::Glsl || glsl::is_elementary(GlslOp(ext.opcode)),
            );
            self.builder.toward_zero = if computes && !has_own_way {
                toward_zero
            } else {
                Widths::default()
            };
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
        if flushes != Widths::default() {
            let mut leaves = leaves.iter_mut();
            self.layouts.of(ty)?.each_leaf(
                0,
                &mut |_, layout| match (&layout.shape, leaves.next()) {
                    (Shape::Scalar(it), Some(leaf))
                        if it.kind == ScalarKind::Float && flushes.has(it.width) =>
                    {
                        *leaf = flushed(&mut self.builder, *leaf);
                    }
                    _ => {}
                },
            );
        }
        if self.options.checked {
            self.keep_promises(inst, ty, &mut leaves)?;
        }
        Ok(leaves.into())
    }

    /// Makes a result undefined where it or an operand is a NaN or infinite, and the module promised otherwise.
    fn keep_promises(&mut self, inst: Inst<'m>, ty: TypeId, result: &mut [Value]) -> Result<()> {
        let own = inst
            .result()
            .and_then(|id| self.module.decoration_value(id, Decoration::FPFastMathMode));
        if own.is_none() && self.controls.defaults.is_empty() {
            return Ok(());
        }
        let mut floats = Vec::new();
        let mut promises = FPFastMathMode(own.unwrap_or(0));
        let operands = self
            .module
            .used_ids(self.builder.program().site(self.builder.site).inst);
        let operands = operands.filter_map(|(_, id)| Some((Some(id), self.module.type_of(id)?)));
        for (id, ty) in Vec::from_iter(operands.chain([(None, ty)])) {
            let Some((float, _)) = self.float_width(ty) else {
                continue;
            };
            let defaults = self
                .controls
                .defaults
                .iter()
                .filter(|it| it.0 == float && own.is_none());
            promises = defaults.fold(promises, |all, it| all | it.1);
            floats.push(id.map_or_else(|| Ok(result[..].into()), |id| self.leaves(id))?);
        }
        for (promise, why) in [
            (
                FPFastMathMode::NotNaN,
                "an operand or the result is a NaN, and its fast-math mode says that none is",
            ),
            (
                FPFastMathMode::NotInf,
                "an operand or the result is infinite, and its fast-math mode says that none is",
            ),
        ] {
            let count = result.len();
            for (n, leaf) in result
                .iter_mut()
                .enumerate()
                .filter(|_| promises.intersects(promise | FPFastMathMode::Fast))
            {
                // A component comes from the same of each operand that has as many, and from all of any other's.
                let sources = floats.iter().flat_map(|it| {
                    if it.len() == count {
                        &it[n..=n]
                    } else {
                        &it[..]
                    }
                });
                *leaf = self.undefined_if(*leaf, why, |builder| {
                    sources.fold(builder.boolean(false), |broken, &x| match promise {
                        FPFastMathMode::NotNaN => lane!(builder, Or(broken, Unordered(x, x))),
                        _ => lane!(builder, Or(broken, FEq(FAbs(x), { f64::INFINITY }))),
                    })
                });
            }
        }
        Ok(())
    }
}
