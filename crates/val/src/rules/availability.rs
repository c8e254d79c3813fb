//! The capabilities, extensions and versions that instructions and enumerants need, as the grammar states them, and the
//! capabilities that each client API takes.

use super::prelude::*;

/// Capabilities that no version of Vulkan has, unless an extension brings them.
const NOT_IN_VULKAN: &[Capability] = list!(Capability:
    Addresses Linkage Kernel Vector16 Float16Buffer ImageBasic ImageReadWrite ImageMipmap Pipes Groups DeviceEnqueue
    LiteralSampler AtomicStorage ImageRect SampledRect GenericPointer SubgroupDispatch NamedBarrier PipeStorage
    UniformDecoration
);

/// OpenCL's capabilities, by the version that brought them, and whether they depend on `ImageBasic`.
const IN_OPENCL: &[(Version, bool, &[Capability])] = &[
    (
        Version::new(1, 2),
        false,
        list!(Capability: Addresses Linkage Kernel Vector16 Float16Buffer ImageBasic),
    ),
    (
        Version::new(1, 2),
        false,
        list!(Capability: Int8 Int16 Int64 Float16 Float64),
    ),
    (
        Version::new(1, 2),
        true,
        list!(Capability: LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer),
    ),
    (
        Version::new(2, 0),
        false,
        list!(Capability: DeviceEnqueue GenericPointer Groups Pipes),
    ),
    (Version::new(2, 0), true, list!(Capability: ImageReadWrite)),
    (
        Version::new(2, 2),
        false,
        list!(Capability: SubgroupDispatch PipeStorage),
    ),
];

/// Extensions that build on a later SPIR-V than 1.0, with its minor version.
const EXTENSION_VERSIONS: &[(&str, u8)] = &[
    ("SPV_KHR_vulkan_memory_model", 3),
    ("SPV_QCOM_cooperative_matrix_conversion", 3),
    ("SPV_EXT_mesh_shader", 4),
    ("SPV_KHR_opacity_micromap", 4),
    ("SPV_EXT_shader_invocation_reorder", 4),
    ("SPV_KHR_workgroup_memory_explicit_layout", 4),
    ("SPV_NV_shader_invocation_reorder", 4),
    ("SPV_NV_cluster_acceleration_structure", 4),
    ("SPV_NV_linear_swept_spheres", 4),
    ("SPV_QCOM_image_processing", 4),
    ("SPV_QCOM_image_processing2", 4),
];

const STORAGE_16: &[Capability] = list!(Capability:
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16 StorageInputOutput16
);

/// What has been checked and found missing, so that each lack is reported at its first use alone.
pub(super) struct Missing {
    opcodes: PerOp<Seen>,
    enumerants: FxHashSet<(OperandKind, u32)>,
    needs: FxHashSet<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Seen {
    #[default]
    Not,
    Plain,
    WithEnumerants,
}

impl Missing {
    pub fn new() -> Self {
        Self {
            opcodes: PerOp::new(),
            enumerants: FxHashSet::default(),
            needs: FxHashSet::default(),
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let seen = self.opcodes.of(cx.op);
        if *seen != Seen::Plain {
            if *seen == Seen::Not
                && let Some(info) = cx.inst.info()
            {
                let is_named =
                    |it: &OperandInfo| is!(it.kind.category(), Category: ValueEnum | BitEnum);
                *seen = if info.operands.iter().any(is_named) || cx.op.is_ext_inst() {
                    Seen::WithEnumerants
                } else {
                    Seen::Plain
                };
                self.opcode(cx, info)?;
            }
            // No enumerant follows the text of `OpSource`, which may be long.
            let end = if cx.op == Op::Source { 2 } else { usize::MAX };
            for (&word, &kind) in cx
                .inst
                .words()
                .iter()
                .zip(cx.kinds(cx.id))
                .take(end)
                .skip(1)
            {
                if is!(kind.category(), Category: ValueEnum | BitEnum)
                    && self.enumerants.insert((kind, word))
                {
                    kind.enumerants_in(word)
                        .flatten()
                        .try_for_each(|item| self.enumerant(cx, kind, item))?;
                }
            }
        }
        Ok(())
    }

    fn lacks(&mut self, rule: &'static str, what: &str, need: String) -> Result<()> {
        let error = Diagnostic::error(rule, format!("{what} needs {need}"));
        if self.needs.insert(need) {
            Err(error)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn capabilities(&mut self, cx: &Cx<'_>, what: &str, any: &[Capability]) -> Result<()> {
        match any.is_empty() || cx.has_any(any) {
            true => Ok(()),
            false => {
                cx.lacks.borrow_mut().capabilities.push(any.to_vec());
                self.lacks(
                    "capability",
                    what,
                    format!("the capability {}", either(any)),
                )
            }
        }
    }

    #[inline]
    fn opcode(&mut self, cx: &Cx<'_>, info: &'static InstructionInfo) -> Result<()> {
        let needs = &info.availability;
        let is_reserved = is!(cx.op, Op: ImageSparseSampleProjImplicitLod | ImageSparseSampleProjExplicitLod)
            || is!(cx.op, Op: ImageSparseSampleProjDrefImplicitLod | ImageSparseSampleProjDrefExplicitLod);
        ensure!(
            !is_reserved,
            "version",
            "{} is reserved, and may not be used",
            cx.op
        );
        if needs.capabilities == [Capability::Groups] && cx.has_extension("SPV_AMD_shader_ballot") {
            return Ok(());
        }
        self.capabilities(cx, info.name, needs.capabilities)?;
        // A capability vouches for the version, since it has needs of its own, unless it is older than the instruction.
        let is_vouched = !needs.capabilities.is_empty() && cx.op != Op::TerminateInvocation;
        self.version(cx, info.name, needs, is_vouched)
    }

    fn enumerant(
        &mut self,
        cx: &Cx<'_>,
        kind: OperandKind,
        item: &'static EnumerantInfo,
    ) -> Result<()> {
        let capabilities = match kind {
            // Those of a capability are the ones that it implies.
            OperandKind::Capability => &[],
            // Compilers declare all of `gl_PerVertex`, whatever the shader uses.
            OperandKind::BuiltIn if is!(BuiltIn(item.value), BuiltIn: PointSize | ClipDistance | CullDistance) => {
                &[]
            }
            OperandKind::Decoration
                if Decoration(item.value) == Decoration::FPRoundingMode && cx.is_vulkan() =>
            {
                STORAGE_16
            }
            OperandKind::GroupOperation
                if item.value <= 2 && cx.has_extension("SPV_AMD_shader_ballot") =>
            {
                &[]
            }
            _ => item.availability.capabilities,
        };
        self.capabilities(cx, item.name, capabilities)?;
        self.version(cx, item.name, &item.availability, false)
    }

    #[inline]
    fn version(
        &mut self,
        cx: &Cx<'_>,
        what: &str,
        needs: &'static Availability,
        is_vouched: bool,
    ) -> Result<()> {
        let version = cx.version();
        if let Some(last) = needs.last_version.filter(|&last| last < version) {
            return self.lacks(
                "version",
                what,
                format!("SPIR-V {last} or earlier, but the module is {version}"),
            );
        }
        let is_core = needs
            .version
            .map_or(needs.extensions.is_empty(), |first| first <= version);
        if is_core || is_vouched || needs.extensions.iter().any(|name| cx.has_extension(name)) {
            return Ok(());
        }
        cx.lacks.borrow_mut().features.push(needs);
        let extensions = needs
            .extensions
            .iter()
            .map(|name| format!("the extension {name}"));
        let ways = either(
            needs
                .version
                .map(|first| format!("SPIR-V {first}"))
                .into_iter()
                .chain(extensions),
        );
        self.lacks(
            if needs.extensions.is_empty() {
                "version"
            } else {
                "extension"
            },
            what,
            ways,
        )
    }
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Capability => capability(cx, cx.view::<view::Capability>().capability),
        Op::Extension => {
            let name = cx.view::<view::Extension>().name.to_str();
            let Some(&(_, minor)) = EXTENSION_VERSIONS.iter().find(|row| row.0 == name) else {
                return Ok(());
            };
            ensure!(
                cx.since(minor),
                "version",
                "{name} needs SPIR-V 1.{minor}, but the module is {}",
                cx.version()
            );
            Ok(())
        }
        _ => cx.no_rule(),
    }
}

fn capability(cx: &Cx<'_>, capability: Capability) -> Result<()> {
    let env = cx.options.env;
    let extensions = capability
        .info()
        .map_or(&[][..], |info| info.availability.extensions);
    let is_taken = match env.api {
        _ if extensions.iter().any(|name| cx.has_extension(name)) => true,
        Api::Vulkan => !NOT_IN_VULKAN.contains(&capability),
        Api::OpenClEmbedded if capability == Capability::Int64 => false,
        Api::OpenCl | Api::OpenClEmbedded => IN_OPENCL.iter().any(|&(since, for_images, row)| {
            since <= env.api_version
                && (!for_images || cx.has(Capability::ImageBasic))
                && row.contains(&capability)
        }),
        _ => true,
    };
    ensure!(
        is_taken,
        "capability",
        "{env} does not have the capability {capability}"
    );
    match capability {
        Capability::VulkanMemoryModel => {
            ensure!(
                cx.memory == MemoryModel::Vulkan,
                "memory-model",
                "{capability} needs the Vulkan memory model"
            );
            Ok(())
        }
        Capability::CooperativeMatrixKHR if cx.has(Capability::Shader) => cx.needs(
            &[Capability::VulkanMemoryModel],
            "in a shader, CooperativeMatrixKHR",
        ),
        _ => Ok(()),
    }
}
