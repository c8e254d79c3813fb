//! Imports of extended sets, and what the signatures of their instructions cannot say.

use spirula_ir::ExtInst;

use super::groups::must_be_size;
use super::prelude::*;

/// The word of an `OpExtInst` where the operands of the instruction that it names begin.
pub(super) const FIRST_EXT_OPERAND: usize = 5;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    if cx.op == Op::ExtInstImport {
        return import(cx, cx.view());
    } else if !cx.op.is_ext_inst() {
        return cx.no_rule();
    }
    let Some(ext) = cx.ext_inst(cx.inst) else {
        return Ok(());
    };
    match ext.set {
        ExtSet::Glsl => glsl(cx, GlslOp(ext.opcode)),
        ExtSet::OpenCl => opencl(cx, ext),
        ExtSet::ClspvReflection => reflection(cx, ext),
        ExtSet::DebugPrintf | ExtSet::DebugBreak => cx.result_type().must_be(VOID).map(drop),
        _ => Ok(()),
    }
}

/// The version that ends the name of the import `id`.
pub(super) fn version_of(context: &Context<'_>, id: Id) -> Option<u32> {
    let name = context
        .def_view::<view::ExtInstImport<'_>>(id)?
        .name
        .to_str();
    let digits = name.get(context.ext_set(id)?.name().len() + 1..)?;
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn import(cx: &Cx<'_>, inst: view::ExtInstImport<'_>) -> Result<()> {
    let Some(set) = cx.ext_set(inst.result) else {
        return Ok(());
    };
    let name = inst.name.to_str();
    let allowed =
        !set.is_non_semantic() || cx.since(V1_6) || cx.has_extension("SPV_KHR_non_semantic_info");
    ensure!(
        allowed,
        "extended-set",
        "{name:?} needs SPIR-V 1.6 or the extension SPV_KHR_non_semantic_info"
    );
    // Later versions of the debug information only add to it, so they can be read without being
    // known.
    let known = match set {
        ExtSet::ShaderDebugInfo => 100..=u32::MAX,
        ExtSet::ClspvReflection => 1..=7,
        ExtSet::GraphDebugInfo | ExtSet::ArmExperimentalMl => 1..=1,
        _ => return Ok(()),
    };
    let fits = version_of(cx, inst.result).is_some_and(|version| known.contains(&version));
    ensure!(
        fits,
        "extended-set",
        "{name:?} does not end in a version that the set has; its first is {}",
        known.start()
    );
    Ok(())
}

fn glsl(cx: &Cx<'_>, op: GlslOp) -> Result<()> {
    let operand = |index: usize| cx.ids().nth(index + 1).map(|id| cx.type_of(id));
    match (op, operand(0), operand(1)) {
        (GlslOp::Frexp, Some(value), Some(exponent)) => exponents(cx, exponent.pointee(), value),
        (GlslOp::FrexpStruct, Some(value), _) => exponents(cx, cx.result_type().member(1), value),
        (
            GlslOp::InterpolateAtCentroid
            | GlslOp::InterpolateAtSample
            | GlslOp::InterpolateAtOffset,
            Some(given),
            _,
        ) => {
            cx.needs(&[Capability::InterpolationFunction], cx.op_name())?;
            if !cx.has_extension("SPV_AMD_gpu_shader_half_float") {
                cx.result_type().must_be(FLOATS.bits(32))?;
            }
            // HLSL front ends give the loaded value, which legalisation replaces by its pointer.
            let loaded = cx
                .ids()
                .nth(1)
                .and_then(|id| cx.def_view::<view::Load<'_>>(id));
            let pointer = loaded
                .filter(|_| cx.options.before_hlsl_legalization)
                .map_or(given, |load| cx.type_of(load.pointer));
            pointer
                .must_be(Pattern::Pointer(&[StorageClass::Input], &ANY))?
                .pointee()
                .must_equal(cx.result_type())?;
            cx.only_in(&[ExecutionModel::Fragment], cx.op_name())
        }
        _ => Ok(()),
    }
}

fn exponents(cx: &Cx<'_>, exponent: Typed<'_>, value: Typed<'_>) -> Result<()> {
    if exponent.ty.is_some() {
        let widths = if cx.has_extension("SPV_AMD_gpu_shader_int16") {
            16 | 32
        } else {
            32
        };
        exponent.must_be(INTS.bits(widths))?;
        exponent.must_match(Aspect::Count, value)?;
    }
    Ok(())
}

fn opencl(cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
    let result = cx.result_type();
    if let Some(size) = ext.id("offset").or_else(|| ext.id("num elements")) {
        must_be_size(cx, size)?;
    }
    if let Some(count) = ext.number("n").filter(|_| ext.name().starts_with("vload")) {
        let fits = result.count().is_none_or(|own| own == u64::from(count));
        ensure!(
            fits,
            "result-type",
            "in {}, `n` is {count}, but the result type is {result}",
            cx.op_name()
        );
    }
    // The set's id comes before the operands.
    let Some(first) = cx.ids().nth(1).map(|id| cx.type_of(id)) else {
        return Ok(());
    };
    let last = cx.ids().last().map_or(first, |id| cx.type_of(id));
    match OpenClOp(ext.opcode) {
        OpenClOp::frexp | OpenClOp::lgamma_r | OpenClOp::remquo => {
            exponents(cx, last.pointee(), result)
        }
        OpenClOp::s_upsample | OpenClOp::u_upsample if result.bits() != first.bits() * 2 => {
            Err(result.mismatch(format_args!("twice as wide as {first}")))
        }
        OpenClOp::printf if !cx.has_extension("SPV_EXT_relaxed_printf_string_address_space") => {
            first
                .must_be(Pattern::Pointer(&[StorageClass::UniformConstant], &ANY))
                .map(drop)
        }
        _ => Ok(()),
    }
}

/// clspv's reflection, whose operands' names say what they are.
fn reflection(cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
    /// The first opcode of each version after the first.
    const ADDED: &[u32] = &[25, 26, 34, 36, 41, 42];
    cx.result_type().must_be(VOID)?;
    let set = cx.ids().next();
    let Some(version) = set.and_then(|set| version_of(cx, set)) else {
        return Ok(());
    };
    let is_kernel = ClspvReflectionOp(ext.opcode) == ClspvReflectionOp::Kernel;
    // Version 5 gave `Kernel` its optional operands.
    let needed = if is_kernel && ext.operands.len() > 2 {
        5
    } else {
        1 + ADDED.partition_point(|&first| first <= ext.opcode)
    };
    ensure!(
        version as usize >= needed,
        "extended-set",
        "this {} needs version {needed} of its set",
        cx.op_name()
    );
    for NamedId { name, id, .. } in cx.named_ids().skip(2) {
        let sibling = |wanted: ClspvReflectionOp| {
            cx.def_view::<view::ExtInst<'_>>(id)
                .is_some_and(|other| Some(other.set) == set && other.instruction == wanted.0)
        };
        let (fits, wanted) = match name {
            "Kernel" if is_kernel => (cx.op_of(id) == Op::Function, "a function"),
            "Kernel" | "Decl" => (
                sibling(ClspvReflectionOp::Kernel),
                "a Kernel of the same import",
            ),
            "ArgInfo" => (
                sibling(ClspvReflectionOp::ArgumentInfo),
                "an ArgumentInfo of the same import",
            ),
            "Name" | "Type Name" | "Attributes" | "Data" | "FormatString" => {
                (cx.op_of(id) == Op::String, "an OpString")
            }
            "Variable" => (cx.variable(id).is_some(), "a variable"),
            _ => (is_number(cx, id), "an unsigned 32-bit OpConstant"),
        };
        ensure!(
            fits,
            "extended-operand",
            "in {}, `{name}` ({id}) must be {wanted}",
            cx.op_name()
        );
    }
    if is_kernel
        && !cx.is_incremental
        && let Some(function) = ext.id("Kernel")
        && let Some(name) = ext.string("Name")
    {
        let entries = cx
            .calls
            .entry_points
            .iter()
            .filter(|entry| entry.function == function);
        let fits = entries.clone().any(|entry| entry.name == name)
            && entries
                .clone()
                .all(|entry| entry.model == ExecutionModel::GLCompute);
        ensure!(
            fits,
            "extended-operand",
            "{function} must be a GLCompute entry point called {name:?}"
        );
    }
    Ok(())
}

/// Whether `id` is how a non-semantic set gives a number.
pub(super) fn is_number(cx: &Cx<'_>, id: Id) -> bool {
    let is_uint32 = |ty: TypeId| {
        matches!(
            cx.ty(ty),
            Type::Int {
                bits: 32,
                signed: false
            }
        )
    };
    cx.op_of(id) == Op::Constant && cx.module.type_of(id).is_some_and(is_uint32)
}
