//! Execution modes: which models may have each, how it is stated, and which exclude each other.

use super::prelude::*;

const TESSELLATION: &[ExecutionModel] = &[
    ExecutionModel::TessellationControl,
    ExecutionModel::TessellationEvaluation,
];
const MESH: &[ExecutionModel] = &[ExecutionModel::MeshEXT, ExecutionModel::MeshNV];
const DEPTHS: &[ExecutionMode] = &[
    ExecutionMode::DepthGreater,
    ExecutionMode::DepthLess,
    ExecutionMode::DepthUnchanged,
];
const ORIGINS: &[ExecutionMode] = &[
    ExecutionMode::OriginUpperLeft,
    ExecutionMode::OriginLowerLeft,
];
const SPACINGS: &[ExecutionMode] = &[
    ExecutionMode::SpacingEqual,
    ExecutionMode::SpacingFractionalEven,
    ExecutionMode::SpacingFractionalOdd,
];
const ORDERS: &[ExecutionMode] = &[ExecutionMode::VertexOrderCw, ExecutionMode::VertexOrderCcw];
const FRONTS: &[ExecutionMode] = &[
    ExecutionMode::StencilRefUnchangedFrontAMD,
    ExecutionMode::StencilRefLessFrontAMD,
    ExecutionMode::StencilRefGreaterFrontAMD,
];
const BACKS: &[ExecutionMode] = &[
    ExecutionMode::StencilRefUnchangedBackAMD,
    ExecutionMode::StencilRefLessBackAMD,
    ExecutionMode::StencilRefGreaterBackAMD,
];
const INTERLOCKS: &[ExecutionMode] = &[
    ExecutionMode::PixelInterlockOrderedEXT,
    ExecutionMode::PixelInterlockUnorderedEXT,
    ExecutionMode::SampleInterlockOrderedEXT,
    ExecutionMode::SampleInterlockUnorderedEXT,
    ExecutionMode::ShadingRateInterlockOrderedEXT,
    ExecutionMode::ShadingRateInterlockUnorderedEXT,
];
const GEOMETRY_INPUTS: &[ExecutionMode] = &[
    ExecutionMode::InputPoints,
    ExecutionMode::InputLines,
    ExecutionMode::InputLinesAdjacency,
    ExecutionMode::Triangles,
    ExecutionMode::InputTrianglesAdjacency,
];

/// Modes that exclude each other in the entry points of some models.
struct Choice {
    models: &'static [ExecutionModel],
    modes: &'static [ExecutionMode],
    is_required: bool,
}

const fn at_most_one(models: &'static [ExecutionModel], modes: &'static [ExecutionMode]) -> Choice {
    Choice {
        models,
        modes,
        is_required: false,
    }
}

const fn exactly_one(models: &'static [ExecutionModel], modes: &'static [ExecutionMode]) -> Choice {
    Choice {
        models,
        modes,
        is_required: true,
    }
}

const CHOICES: &[Choice] = &[
    exactly_one(&[ExecutionModel::Fragment], ORIGINS),
    at_most_one(&[ExecutionModel::Fragment], DEPTHS),
    at_most_one(&[ExecutionModel::Fragment], INTERLOCKS),
    at_most_one(&[ExecutionModel::Fragment], FRONTS),
    at_most_one(&[ExecutionModel::Fragment], BACKS),
    at_most_one(TESSELLATION, SPACINGS),
    at_most_one(TESSELLATION, ORDERS),
    at_most_one(
        TESSELLATION,
        &[
            ExecutionMode::Triangles,
            ExecutionMode::Quads,
            ExecutionMode::Isolines,
        ],
    ),
    exactly_one(&[ExecutionModel::Geometry], GEOMETRY_INPUTS),
    exactly_one(
        &[ExecutionModel::Geometry],
        &[
            ExecutionMode::OutputPoints,
            ExecutionMode::OutputLineStrip,
            ExecutionMode::OutputTriangleStrip,
        ],
    ),
    exactly_one(
        &[ExecutionModel::MeshEXT],
        &[
            ExecutionMode::OutputPoints,
            ExecutionMode::OutputLinesEXT,
            ExecutionMode::OutputTrianglesEXT,
        ],
    ),
    exactly_one(&[ExecutionModel::MeshEXT], &[ExecutionMode::OutputVertices]),
    exactly_one(
        &[ExecutionModel::MeshEXT],
        &[ExecutionMode::OutputPrimitivesEXT],
    ),
];

/// The execution models that may have a mode; none if all may.
fn models_of(mode: ExecutionMode) -> &'static [ExecutionModel] {
    match mode {
        _ if [ORIGINS, DEPTHS, INTERLOCKS, FRONTS, BACKS]
            .iter()
            .any(|set| set.contains(&mode)) =>
        {
            &[ExecutionModel::Fragment]
        }
        ExecutionMode::PixelCenterInteger
        | ExecutionMode::EarlyFragmentTests
        | ExecutionMode::DepthReplacing
        | ExecutionMode::RequireFullQuadsKHR => &[ExecutionModel::Fragment],
        ExecutionMode::NonCoherentColorAttachmentReadEXT
        | ExecutionMode::NonCoherentDepthAttachmentReadEXT => &[ExecutionModel::Fragment],
        ExecutionMode::NonCoherentStencilAttachmentReadEXT
        | ExecutionMode::NonCoherentTileAttachmentReadQCOM => &[ExecutionModel::Fragment],
        ExecutionMode::EarlyAndLateFragmentTestsAMD
        | ExecutionMode::PostDepthCoverage
        | ExecutionMode::StencilRefReplacingEXT => &[ExecutionModel::Fragment],
        _ if SPACINGS.contains(&mode) || ORDERS.contains(&mode) => TESSELLATION,
        ExecutionMode::PointMode | ExecutionMode::Quads | ExecutionMode::Isolines => TESSELLATION,
        ExecutionMode::Triangles => &[
            ExecutionModel::Geometry,
            ExecutionModel::TessellationControl,
            ExecutionModel::TessellationEvaluation,
        ],
        _ if GEOMETRY_INPUTS.contains(&mode) => &[ExecutionModel::Geometry],
        ExecutionMode::Invocations
        | ExecutionMode::OutputLineStrip
        | ExecutionMode::OutputTriangleStrip => &[ExecutionModel::Geometry],
        ExecutionMode::OutputPoints => &[
            ExecutionModel::Geometry,
            ExecutionModel::MeshEXT,
            ExecutionModel::MeshNV,
        ],
        ExecutionMode::OutputVertices => &[
            ExecutionModel::Geometry,
            ExecutionModel::TessellationControl,
            ExecutionModel::TessellationEvaluation,
            ExecutionModel::MeshEXT,
            ExecutionModel::MeshNV,
        ],
        ExecutionMode::OutputLinesEXT
        | ExecutionMode::OutputTrianglesEXT
        | ExecutionMode::OutputPrimitivesEXT => MESH,
        ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => &[
            ExecutionModel::GLCompute,
            ExecutionModel::Kernel,
            ExecutionModel::MeshEXT,
            ExecutionModel::TaskEXT,
            ExecutionModel::MeshNV,
            ExecutionModel::TaskNV,
        ],
        ExecutionMode::LocalSizeHint
        | ExecutionMode::LocalSizeHintId
        | ExecutionMode::VecTypeHint
        | ExecutionMode::ContractionOff => &[ExecutionModel::Kernel],
        ExecutionMode::QuadDerivativesKHR => &[ExecutionModel::Fragment, ExecutionModel::GLCompute],
        ExecutionMode::TileShadingRateQCOM => &[ExecutionModel::GLCompute],
        _ => &[],
    }
}

/// The modes that may be stated once for each width or type.
fn is_per_type(mode: ExecutionMode) -> bool {
    is!(mode, ExecutionMode: DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE | RoundingModeRTZ)
        || is!(mode, ExecutionMode: RoundingModeRTPINTEL | RoundingModeRTNINTEL | FPFastMathDefault)
        || is!(mode, ExecutionMode: FloatingPointModeALTINTEL | FloatingPointModeIEEEINTEL)
}

/// Checks each `OpExecutionMode` and `OpExecutionModeId` by itself.
pub(super) fn each(context: &Context<'_>) {
    let mut models_by_function = FxHashMap::<Id, Vec<ExecutionModel>>::default();
    let plain = context
        .calls
        .entry_points
        .iter()
        .map(|entry| (entry.function, entry.model));
    let conditional = context
        .views::<view::ConditionalEntryPointINTEL<'_>>(Section::EntryPoints)
        .map(|entry| (entry.entry_point, entry.execution_model));
    for (function, model) in plain.chain(conditional) {
        let models = models_by_function.entry(function).or_default();
        if !models.contains(&model) {
            models.push(model);
        }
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
            let mode = ExecutionMode(mode);
            let Some(models) = models_by_function.get(&function) else {
                bail!("execution-mode", "{function} is not an entry point")
            };
            let width_or_type = parameters.first().filter(|_| is_per_type(mode));
            if let Some(first) = stated.insert((function, mode, width_or_type), inst) {
                let error = error!("execution-mode", "{function} has {mode} twice");
                return Err(error.related(cx.inst(first), "first here"));
            }
            one_mode(cx, mode, parameters, models)
        });
    }
}

/// The modes of one entry point together.
pub(super) fn together(cx: &Cx<'_>, entry: &EntryPoint) -> Result<()> {
    let model = entry.model;
    let has = |mode: ExecutionMode| entry.mode(mode).is_some();
    for &Choice {
        models,
        modes,
        is_required,
    } in CHOICES
    {
        if !models.contains(&model) || !cx.has(Capability::Shader) {
            continue;
        }
        let count = modes.iter().filter(|&&mode| has(mode)).count();
        ensure!(
            count <= 1,
            "execution-mode",
            "a {model} entry point can have only one of {}",
            either(modes)
        );
        ensure!(
            count == 1 || !is_required,
            "execution-mode",
            "a {model} entry point needs the mode {}",
            either(modes)
        );
    }
    for rival in [
        ExecutionMode::SignedZeroInfNanPreserve,
        ExecutionMode::ContractionOff,
    ] {
        ensure!(
            !(has(ExecutionMode::FPFastMathDefault) && has(rival)),
            "fast-math",
            "FPFastMathDefault excludes {rival}"
        );
    }
    let sized_twice = cx.is_vulkan()
        && has(ExecutionMode::TileShadingRateQCOM)
        && (has(ExecutionMode::LocalSize) || has(ExecutionMode::LocalSizeId));
    ensure!(
        !sized_twice,
        "execution-mode" / "TileShadingRateQCOM-10692",
        "TileShadingRateQCOM excludes a local size"
    );
    Ok(())
}

/// One mode, of a function that is an entry point of each of `models`.
fn one_mode(
    cx: &Cx<'_>,
    mode: ExecutionMode,
    parameters: &[u32],
    models: &[ExecutionModel],
) -> Result<()> {
    let takes_ids = mode.info().is_some_and(|info| {
        info.parameters
            .iter()
            .any(|parameter| parameter.kind.is_id_use())
    });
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
            ExecutionMode::NonCoherentTileAttachmentReadQCOM => error.vuid("Execution-10687"),
            ExecutionMode::TileShadingRateQCOM => error.vuid("Execution-10688"),
            _ => error,
        });
    }
    let ids: Vec<Id> = cx.ids().skip(1).collect();
    match (mode, &ids[..]) {
        (ExecutionMode::FPFastMathDefault, &[ty, flags]) => {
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
            return super::annotations::fast_math(flags);
        }
        (ExecutionMode::OpacityMicromapIdKHR, &[enabled]) => cx
            .type_of(enabled)
            .must_be(BOOL)
            .and(cx.must_be_constant(enabled))?,
        (ExecutionMode::SharesInputWithAMDX, _) => {}
        _ => ids.iter().try_for_each(|&id| cx.must_be_constant(id))?,
    }
    let empty_mesh = models.contains(&ExecutionModel::MeshEXT) && parameters == [0];
    match mode {
        ExecutionMode::TileShadingRateQCOM
            if !parameters[..2].iter().all(|rate| rate.is_power_of_two()) =>
        {
            bail!(
                "execution-mode",
                "the x and y of {mode} must be powers of two"
            )
        }
        _ if !cx.is_vulkan() => {}
        ExecutionMode::OriginLowerLeft => bail!(
            "execution-mode" / "OriginLowerLeft-04653",
            "Vulkan does not allow {mode}"
        ),
        ExecutionMode::PixelCenterInteger => bail!(
            "execution-mode" / "PixelCenterInteger-04654",
            "Vulkan does not allow {mode}"
        ),
        ExecutionMode::OutputVertices if empty_mesh => {
            bail!("execution-mode" / "MeshEXT-07330", "{mode} must be above 0")
        }
        ExecutionMode::OutputPrimitivesEXT if empty_mesh => {
            bail!("execution-mode" / "MeshEXT-07331", "{mode} must be above 0")
        }
        ExecutionMode::LocalSizeId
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
