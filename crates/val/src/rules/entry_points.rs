//! Entry points, their workgroup sizes, and the memory model that the client API wants.

use super::execution_modes;
use super::prelude::*;

pub(super) fn module(context: &Context<'_>) {
    let called: FxHashSet<u32> = context
        .calls
        .graph
        .edges()
        .map(|(_, callee)| callee)
        .collect();
    let size_constant = size_constant(context);
    let mut by_name = FxHashMap::default();
    for entry in &context.calls.entry_points {
        if let Some(first) = by_name.insert((entry.model, &entry.name), entry.inst) {
            let error = error!(
                "entry-point",
                "there are two {} entry points called {:?}", entry.model, entry.name
            );
            context
                .at(entry.inst)
                .fail(error.related(context.inst(first), "the other"));
        }
        if context.check(entry.inst, |cx| function(cx, entry, &called)) {
            context.check(entry.inst, |cx| execution_modes::together(cx, entry));
            context.check(entry.inst, |cx| workgroup_size(cx, entry, size_constant));
            context.check(entry.inst, |cx| capabilities(cx, entry));
        }
    }
    execution_modes::each(context);
    one_kind_of_mesh(context);
    default_fast_math(context);
}

fn one_kind_of_mesh(context: &Context<'_>) {
    let entries = &context.calls.entry_points;
    let first_of =
        |wanted: [ExecutionModel; 2]| entries.iter().find(|entry| wanted.contains(&entry.model));
    if let Some(ext) = first_of([ExecutionModel::MeshEXT, ExecutionModel::TaskEXT])
        && let Some(nv) = first_of([ExecutionModel::MeshNV, ExecutionModel::TaskNV])
    {
        let error = error!(
            "entry-point" / "MeshEXT-07102",
            "one module cannot have both {} and {}", ext.model, nv.model
        );
        context
            .at(ext.inst)
            .fail(error.related(context.inst(nv.inst), "the other"));
    }
}

/// What the client API asks of `OpMemoryModel`.
pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    if cx.op != Op::MemoryModel {
        return cx.no_rule();
    }
    let view::MemoryModel {
        addressing_model: addressing,
        memory_model: memory,
    } = cx.view();
    let physical = is!(addressing, AddressingModel: Physical32 | Physical64);
    if cx.is_opencl() {
        ensure!(
            physical,
            "memory-model",
            "OpenCL needs Physical32 or Physical64 addressing, not {addressing}"
        );
        ensure!(
            memory == MemoryModel::OpenCL,
            "memory-model",
            "OpenCL needs its own memory model, not {memory}"
        );
    }
    ensure!(
        !(cx.is_vulkan() && physical),
        "memory-model" / "None-04635",
        "Vulkan does not allow {addressing} addressing"
    );
    Ok(())
}

fn function(cx: &Cx<'_>, entry: &EntryPoint, called: &FxHashSet<u32>) -> Result<()> {
    let id = entry.function;
    let Some(index) = cx.calls.index(id) else {
        bail!("entry-point", "the entry point {id} is not a function")
    };
    let returned = cx.type_of(id);
    ensure!(
        returned.is(VOID),
        "entry-point" / "None-04633",
        "an entry point returns void, but {id} returns {returned}"
    );
    let bare = entry.model == ExecutionModel::Kernel
        || cx
            .parameters(cx.calls.functions[index as usize])
            .next()
            .is_none();
    ensure!(
        bare,
        "entry-point" / "None-04633",
        "a {} entry point has no parameters, but {id} has",
        entry.model
    );
    ensure!(
        !called.contains(&index),
        "entry-point",
        "{id} is an entry point, so no function may call it"
    );
    ensure!(
        !cx.decorations.has(id, Decoration::LinkageAttributes),
        "linkage",
        "the entry point {id} cannot have linkage"
    );
    Ok(())
}

/// Capabilities that Vulkan keeps to some stages.
fn capabilities(cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
    let model = entry.model;
    let barred = cx.is_vulkan()
        && cx.has(Capability::TileShadingQCOM)
        && !is!(model, ExecutionModel: Fragment | GLCompute);
    ensure!(
        !barred,
        "execution-model" / "TileShadingQCOM-10686",
        "a {model} entry point cannot have TileShadingQCOM"
    );
    let barred =
        cx.has(Capability::SplitBarrierEXT) && !is!(model, ExecutionModel: GLCompute | Kernel);
    ensure!(
        !barred,
        "execution-model" / "SplitBarrierEXT-13552",
        "a {model} entry point cannot have SplitBarrierEXT"
    );
    Ok(())
}

/// A workgroup's size along each axis, where specialisation does not decide it.
type Size = [Option<u64>; 3];

/// The size that a `WorkgroupSize` constant gives, if the module has one.
fn size_constant(context: &Context<'_>) -> Option<Size> {
    let &(id, _) = context.decorations.all.iter().find(|(_, applied)| {
        applied.decoration == Decoration::BuiltIn
            && applied.parameters == [BuiltIn::WorkgroupSize.0]
    })?;
    let constant = context.def_view::<view::ConstantComposite<'_>>(id);
    let axes = constant.map(|constant| constant.constituents.words());
    Some(size_from_ids(context, axes.unwrap_or_default()))
}

fn size_from_ids(context: &Context<'_>, ids: &[u32]) -> Size {
    [0, 1, 2].map(|axis| context.constant_bits(Id::new(*ids.get(axis)?)?))
}

fn workgroup_size(cx: &Cx<'_>, entry: &EntryPoint, constant: Option<Size>) -> Result<()> {
    let literal = entry
        .mode(ExecutionMode::LocalSize)
        .map(|size| [0, 1, 2].map(|axis| size.get(axis).copied().map(u64::from)));
    let by_ids = entry
        .mode(ExecutionMode::LocalSizeId)
        .map(|ids| size_from_ids(cx, ids));
    let mut stated = [constant, literal, by_ids].into_iter().flatten().peekable();
    let needs_size = cx.is_vulkan()
        && crate::globals::WORKGROUP_MODELS.contains(&entry.model)
        && entry.mode(ExecutionMode::TileShadingRateQCOM).is_none();
    ensure!(
        !needs_size || stated.peek().is_some(),
        "workgroup-size" / "None-10685",
        "a {} entry point needs LocalSize, LocalSizeId or a WorkgroupSize constant",
        entry.model
    );
    for (index, size) in stated.enumerate() {
        ensure!(
            !size.contains(&Some(0)),
            "workgroup-size",
            "the workgroup size cannot be 0 along any axis"
        );
        // The first overrides the others.
        if index == 0
            && let [Some(x), Some(y), Some(z)] = size
        {
            derivative_groups(entry, [x, y, z])?;
        }
    }
    Ok(())
}

/// A workgroup that takes derivatives is made of whole groups of four.
fn derivative_groups(entry: &EntryPoint, [x, y, z]: [u64; 3]) -> Result<()> {
    if entry.mode(ExecutionMode::DerivativeGroupQuadsKHR).is_some() {
        ensure!(
            x % 2 == 0 && y % 2 == 0,
            "workgroup-size" / "DerivativeGroupQuadsKHR-10151",
            "{x}x{y}x{z} cannot be cut into 2x2 quads"
        );
    }
    if entry
        .mode(ExecutionMode::DerivativeGroupLinearKHR)
        .is_some()
    {
        ensure!(
            (x % 4) * (y % 4) * (z % 4) % 4 == 0,
            "workgroup-size" / "DerivativeGroupLinearKHR-10152",
            "{x}x{y}x{z} is not a multiple of 4"
        );
    }
    Ok(())
}

/// `FPFastMathDefault` replaces the older ways to control contraction.
fn default_fast_math(context: &Context<'_>) {
    if !context.has(Capability::FloatControls2) {
        return;
    }
    for &(target, applied) in &context.decorations.all {
        let fast = applied.decoration == Decoration::FPFastMathMode
            && FPFastMathMode(applied.parameters[0]).contains(FPFastMathMode::Fast);
        if let Some(inst) = context
            .def(target)
            .filter(|_| fast || applied.decoration == Decoration::NoContraction)
        {
            let fault = "computes with NoContraction or Fast, which FPFastMathDefault excludes";
            // A constant is reached through its users.
            let users = context
                .uses(target)
                .map(|used| used.inst)
                .filter(|_| context.parent(inst).is_none());
            for inst in users.chain([inst]) {
                context.check(inst, |cx| {
                    cx.never_from(fault, |entry| {
                        entry.mode(ExecutionMode::FPFastMathDefault).is_some()
                    })
                });
            }
        }
    }
}
