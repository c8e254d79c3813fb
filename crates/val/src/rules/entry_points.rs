//! Entry points, their execution modes, and the memory model that the client API wants.

use super::prelude::*;

use spirula_spec::ExecutionMode as E;
type M = ExecutionModel;

const TESSELLATION: &[M] = &[M::TessellationControl, M::TessellationEvaluation];
const MESH: &[M] = &[M::MeshEXT, M::MeshNV];
const DEPTHS: &[E] = &[E::DepthGreater, E::DepthLess, E::DepthUnchanged];
const ORIGINS: &[E] = &[E::OriginUpperLeft, E::OriginLowerLeft];
const SPACINGS: &[E] = &[
    E::SpacingEqual,
    E::SpacingFractionalEven,
    E::SpacingFractionalOdd,
];
const ORDERS: &[E] = &[E::VertexOrderCw, E::VertexOrderCcw];
const FRONTS: &[E] = &[
    E::StencilRefUnchangedFrontAMD,
    E::StencilRefLessFrontAMD,
    E::StencilRefGreaterFrontAMD,
];
const BACKS: &[E] = &[
    E::StencilRefUnchangedBackAMD,
    E::StencilRefLessBackAMD,
    E::StencilRefGreaterBackAMD,
];
const INTERLOCKS: &[E] = &[
    E::PixelInterlockOrderedEXT,
    E::PixelInterlockUnorderedEXT,
    E::SampleInterlockOrderedEXT,
    E::SampleInterlockUnorderedEXT,
    E::ShadingRateInterlockOrderedEXT,
    E::ShadingRateInterlockUnorderedEXT,
];
const GEOMETRY_INPUTS: &[E] = &[
    E::InputPoints,
    E::InputLines,
    E::InputLinesAdjacency,
    E::Triangles,
    E::InputTrianglesAdjacency,
];

/// Sets of modes, of which an entry point of some models states one at most; or exactly one, if the flag is set.
const CHOICES: &[(&[M], &[E], bool)] = &[
    (&[M::Fragment], ORIGINS, true),
    (&[M::Fragment], DEPTHS, false),
    (&[M::Fragment], INTERLOCKS, false),
    (&[M::Fragment], FRONTS, false),
    (&[M::Fragment], BACKS, false),
    (TESSELLATION, SPACINGS, false),
    (TESSELLATION, ORDERS, false),
    (TESSELLATION, &[E::Triangles, E::Quads, E::Isolines], false),
    (&[M::Geometry], GEOMETRY_INPUTS, true),
    (
        &[M::Geometry],
        &[E::OutputPoints, E::OutputLineStrip, E::OutputTriangleStrip],
        true,
    ),
    (
        &[M::MeshEXT],
        &[E::OutputPoints, E::OutputLinesEXT, E::OutputTrianglesEXT],
        true,
    ),
    (&[M::MeshEXT], &[E::OutputVertices], true),
    (&[M::MeshEXT], &[E::OutputPrimitivesEXT], true),
];

/// The execution models that may have a mode; none if all may.
fn models_of(mode: E) -> &'static [M] {
    match mode {
        _ if [ORIGINS, DEPTHS, INTERLOCKS, FRONTS, BACKS]
            .iter()
            .any(|set| set.contains(&mode)) =>
        {
            &[M::Fragment]
        }
        E::PixelCenterInteger
        | E::EarlyFragmentTests
        | E::DepthReplacing
        | E::RequireFullQuadsKHR => &[M::Fragment],
        E::NonCoherentColorAttachmentReadEXT | E::NonCoherentDepthAttachmentReadEXT => {
            &[M::Fragment]
        }
        E::NonCoherentStencilAttachmentReadEXT | E::NonCoherentTileAttachmentReadQCOM => {
            &[M::Fragment]
        }
        E::EarlyAndLateFragmentTestsAMD | E::PostDepthCoverage | E::StencilRefReplacingEXT => {
            &[M::Fragment]
        }
        _ if SPACINGS.contains(&mode) || ORDERS.contains(&mode) => TESSELLATION,
        E::PointMode | E::Quads | E::Isolines => TESSELLATION,
        E::Triangles => &[
            M::Geometry,
            M::TessellationControl,
            M::TessellationEvaluation,
        ],
        _ if GEOMETRY_INPUTS.contains(&mode) => &[M::Geometry],
        E::Invocations | E::OutputLineStrip | E::OutputTriangleStrip => &[M::Geometry],
        E::OutputPoints => &[M::Geometry, M::MeshEXT, M::MeshNV],
        E::OutputVertices => &[
            M::Geometry,
            M::TessellationControl,
            M::TessellationEvaluation,
            M::MeshEXT,
            M::MeshNV,
        ],
        E::OutputLinesEXT | E::OutputTrianglesEXT | E::OutputPrimitivesEXT => MESH,
        E::LocalSize | E::LocalSizeId => &[
            M::GLCompute,
            M::Kernel,
            M::MeshEXT,
            M::TaskEXT,
            M::MeshNV,
            M::TaskNV,
        ],
        E::LocalSizeHint | E::LocalSizeHintId | E::VecTypeHint | E::ContractionOff => &[M::Kernel],
        E::QuadDerivativesKHR => &[M::Fragment, M::GLCompute],
        E::TileShadingRateQCOM => &[M::GLCompute],
        _ => &[],
    }
}

/// The modes that may be stated once for each width or type.
fn is_per_type(mode: E) -> bool {
    is!(mode, E: DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE | RoundingModeRTZ)
        || is!(mode, E: RoundingModeRTPINTEL | RoundingModeRTNINTEL | FPFastMathDefault)
        || is!(mode, E: FloatingPointModeALTINTEL | FloatingPointModeIEEEINTEL)
}

pub(super) fn module(context: &Context<'_>) {
    let entries = &context.calls.entry_points;
    let mut models = FxHashMap::<Id, Vec<M>>::default();
    let mut names = FxHashMap::default();
    let called = FxHashSet::from_iter(context.calls.graph.edges().map(|(_, callee)| callee));
    let sizes = Sizes::new(context);
    for entry in entries {
        let known = models.entry(entry.function).or_default();
        known.extend(Some(entry.model).filter(|model| !known.contains(model)));
        if let Some(first) = names.insert((entry.model, &entry.name), entry.inst) {
            let error = error!(
                "entry-point",
                "there are two {} entry points called {:?}", entry.model, entry.name
            );
            context.check(entry.inst, |_| {
                Err(error.related(context.inst(first), "the other"))
            });
        }
        if context.check(entry.inst, |cx| function(cx, entry, &called)) {
            context.check(entry.inst, |cx| mode_set(cx, entry));
            context.check(entry.inst, |cx| sizes.check(cx, entry));
            context.check(entry.inst, |cx| capabilities(cx, entry));
        }
    }
    for it in context.views::<view::ConditionalEntryPointINTEL<'_>>(Section::EntryPoints) {
        models
            .entry(it.entry_point)
            .or_default()
            .push(it.execution_model);
    }
    let mut stated = FxHashMap::default();
    for inst in context.section(Section::ExecutionModes) {
        context.check(inst, |cx| {
            let &[_, mode, ref parameters @ ..] = context.inst(inst).arguments() else {
                return Ok(());
            };
            let Some(function) = cx.ids().next() else {
                return Ok(());
            };
            let mode = E(mode);
            let Some(models) = models.get(&function) else {
                bail!("execution-mode", "{function} is not an entry point")
            };
            if let Some(first) = stated.insert(
                (
                    function,
                    mode,
                    parameters.first().filter(|_| is_per_type(mode)),
                ),
                inst,
            ) {
                return Err(error!("execution-mode", "{function} has {mode} twice"))
                    .related(cx.inst(first), "first here");
            }
            one_mode(cx, mode, parameters, models)
        });
    }
    let first_of = |wanted: [M; 2]| entries.iter().find(|entry| wanted.contains(&entry.model));
    if let Some(ext) = first_of([M::MeshEXT, M::TaskEXT])
        && let Some(nv) = first_of([M::MeshNV, M::TaskNV])
    {
        let error = error!(
            "entry-point" / "MeshEXT-07102",
            "one module cannot have both {} and {}", ext.model, nv.model
        );
        context.check(ext.inst, |_| {
            Err(error.related(context.inst(nv.inst), "the other"))
        });
    }
    default_fast_math(context);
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
    let bare = entry.model == M::Kernel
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
        !cx.marks.has(id, Decoration::LinkageAttributes),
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
        && !is!(model, M: Fragment | GLCompute);
    ensure!(
        !barred,
        "execution-model" / "TileShadingQCOM-10686",
        "a {model} entry point cannot have TileShadingQCOM"
    );
    let barred = cx.has(Capability::SplitBarrierEXT) && !is!(model, M: GLCompute | Kernel);
    ensure!(
        !barred,
        "execution-model" / "SplitBarrierEXT-13552",
        "a {model} entry point cannot have SplitBarrierEXT"
    );
    Ok(())
}

/// The modes of one entry point together.
fn mode_set(cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
    let model = entry.model;
    let has = |mode: E| entry.mode(mode).is_some();
    for (_, modes, required) in CHOICES
        .iter()
        .filter(|row| row.0.contains(&model) && cx.has(Capability::Shader))
    {
        let count = modes.iter().filter(|&&mode| has(mode)).count();
        ensure!(
            count <= 1,
            "execution-mode",
            "a {model} entry point can have only one of {}",
            either(*modes)
        );
        ensure!(
            count == 1 || !required,
            "execution-mode",
            "a {model} entry point needs the mode {}",
            either(*modes)
        );
    }
    for rival in [E::SignedZeroInfNanPreserve, E::ContractionOff] {
        ensure!(
            !(has(E::FPFastMathDefault) && has(rival)),
            "fast-math",
            "FPFastMathDefault excludes {rival}"
        );
    }
    let sized_twice =
        cx.is_vulkan() && has(E::TileShadingRateQCOM) && (has(E::LocalSize) || has(E::LocalSizeId));
    ensure!(
        !sized_twice,
        "execution-mode" / "TileShadingRateQCOM-10692",
        "TileShadingRateQCOM excludes a local size"
    );
    Ok(())
}

fn one_mode(cx: &Cx<'_>, mode: E, parameters: &[u32], models: &[M]) -> Result<()> {
    let takes_ids = mode
        .info()
        .is_some_and(|info| info.parameters.iter().any(|it| it.kind.is_id_use()));
    let form = if takes_ids {
        Op::ExecutionModeId
    } else {
        Op::ExecutionMode
    };
    ensure!(
        cx.op == form,
        "execution-mode",
        "{mode} must be stated by {form}"
    );
    let allowed = models_of(mode);
    if let Some(model) = models
        .iter()
        .find(|model| !allowed.is_empty() && !allowed.contains(model))
    {
        let error = error!(
            "execution-mode",
            "{mode} is only for the execution model {}, not {model}",
            either(allowed)
        );
        return Err(match mode {
            E::NonCoherentTileAttachmentReadQCOM => error.vuid("Execution-10687"),
            E::TileShadingRateQCOM => error.vuid("Execution-10688"),
            _ => error,
        });
    }
    let ids = cx.ids().skip(1).collect::<Vec<_>>();
    match (mode, &ids[..]) {
        (E::FPFastMathDefault, &[ty, flags]) => {
            cx.the_type(ty.as_type()).must_be(FLOAT)?;
            let Some(flags) = cx.constant_u32(flags).map(FPFastMathMode) else {
                bail!(
                    "fast-math",
                    "the default flags must be a 32-bit integer constant that cannot be specialised"
                )
            };
            let known = FPFastMathMode::KIND
                .enumerants_in(flags.0)
                .all(|bit| bit.is_ok());
            ensure!(
                known && !flags.contains(FPFastMathMode::Fast),
                "fast-math",
                "{flags} cannot be the default flags"
            );
            return super::decorations::fast_math(flags);
        }
        (E::OpacityMicromapIdKHR, &[enabled]) => cx
            .type_of(enabled)
            .must_be(BOOL)
            .and(cx.must_be_constant(enabled))?,
        (E::SharesInputWithAMDX, _) => {}
        _ => ids.iter().try_for_each(|&id| cx.must_be_constant(id))?,
    }
    let empty_mesh = models.contains(&M::MeshEXT) && parameters == [0];
    match mode {
        E::TileShadingRateQCOM if !parameters[..2].iter().all(|rate| rate.is_power_of_two()) => {
            bail!(
                "execution-mode",
                "the x and y of {mode} must be powers of two"
            )
        }
        _ if !cx.is_vulkan() => {}
        E::OriginLowerLeft => bail!(
            "execution-mode" / "OriginLowerLeft-04653",
            "Vulkan does not allow {mode}"
        ),
        E::PixelCenterInteger => bail!(
            "execution-mode" / "PixelCenterInteger-04654",
            "Vulkan does not allow {mode}"
        ),
        E::OutputVertices if empty_mesh => {
            bail!("execution-mode" / "MeshEXT-07330", "{mode} must be above 0")
        }
        E::OutputPrimitivesEXT if empty_mesh => {
            bail!("execution-mode" / "MeshEXT-07331", "{mode} must be above 0")
        }
        E::LocalSizeId
            if cx.options.env.api_version < Version::new(1, 3)
                && !cx.options.allow_local_size_id =>
        {
            return Err(error!("execution-mode", "LocalSizeId needs Vulkan 1.3")
                .help("--allow-localsizeid stands for a device with the maintenance4 feature"));
        }
        _ => {}
    }
    Ok(())
}

/// The constant that is the `WorkgroupSize` built-in, if there is one, and its axes where they are fixed.
struct Sizes(Option<[Option<u64>; 3]>);

impl Sizes {
    fn new(context: &Context<'_>) -> Self {
        let is_size = |mark: &spirula_ir::Decorated<'_>| {
            mark.decoration == Decoration::BuiltIn && mark.parameters == [BuiltIn::WorkgroupSize.0]
        };
        Self(
            context
                .marks
                .all
                .iter()
                .find(|(_, mark)| is_size(mark))
                .map(|&(id, _)| {
                    let parts = context
                        .def_view::<view::ConstantComposite<'_>>(id)
                        .map(|it| it.constituents.words());
                    Self::axes(context, parts.unwrap_or_default())
                }),
        )
    }

    fn axes(context: &Context<'_>, ids: &[u32]) -> [Option<u64>; 3] {
        [0, 1, 2].map(|axis| context.constant_bits(Id::new(*ids.get(axis)?)?))
    }

    fn check(&self, cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
        let literal = entry
            .mode(E::LocalSize)
            .map(|size| [0, 1, 2].map(|axis| size.get(axis).map(|&n| n.into())));
        let stated = [
            self.0,
            literal,
            entry.mode(E::LocalSizeId).map(|ids| Self::axes(cx, ids)),
        ];
        let needs_one = cx.is_vulkan() && crate::globals::WORKGROUP_MODELS.contains(&entry.model);
        ensure!(
            !needs_one
                || stated.iter().any(Option::is_some)
                || entry.mode(E::TileShadingRateQCOM).is_some(),
            "workgroup-size" / "None-10685",
            "a {} entry point needs LocalSize, LocalSizeId or a WorkgroupSize constant",
            entry.model
        );
        for (index, axes) in stated.into_iter().flatten().enumerate() {
            ensure!(
                !axes.contains(&Some(0)),
                "workgroup-size",
                "the workgroup size cannot be 0 along any axis"
            );
            // The first overrides the others.
            let ([Some(x), Some(y), Some(z)], true) = (axes, index == 0) else {
                continue;
            };
            let quads =
                entry.mode(E::DerivativeGroupQuadsKHR).is_none() || (x % 2 == 0 && y % 2 == 0);
            ensure!(
                quads,
                "workgroup-size" / "DerivativeGroupQuadsKHR-10151",
                "{x}x{y}x{z} cannot be cut into 2x2 quads"
            );
            let linear = entry.mode(E::DerivativeGroupLinearKHR).is_none()
                || (x % 4) * (y % 4) * (z % 4) % 4 == 0;
            ensure!(
                linear,
                "workgroup-size" / "DerivativeGroupLinearKHR-10152",
                "{x}x{y}x{z} is not a multiple of 4"
            );
        }
        Ok(())
    }
}

/// `FPFastMathDefault` replaces the older ways to control contraction.
fn default_fast_math(context: &Context<'_>) {
    if !context.has(Capability::FloatControls2) {
        return;
    }
    for &(target, mark) in &context.marks.all {
        let fast = mark.decoration == Decoration::FPFastMathMode
            && FPFastMathMode(mark.parameters[0]).contains(FPFastMathMode::Fast);
        if let Some(inst) = context
            .def(target)
            .filter(|_| fast || mark.decoration == Decoration::NoContraction)
        {
            let fault = "computes with NoContraction or Fast, which FPFastMathDefault excludes";
            // A constant is reached through its users.
            let users = context
                .uses(target)
                .map(|used| used.inst)
                .filter(|_| context.parent(inst).is_none());
            for inst in users.chain([inst]) {
                context.check(inst, |cx| {
                    cx.never_from(fault, |entry| entry.mode(E::FPFastMathDefault).is_some())
                });
            }
        }
    }
}
