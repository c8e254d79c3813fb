//! The capabilities, extensions and versions that instructions and enumerants need, as the grammar
//! states them, and the capabilities that each client API takes.

use super::prelude::*;

/// Capabilities that no version of Vulkan has, unless an extension brings them.
const NOT_IN_VULKAN: &[Capability] = list!(Capability:
    Addresses Linkage Kernel Vector16 Float16Buffer ImageBasic ImageReadWrite ImageMipmap Pipes Groups DeviceEnqueue
    LiteralSampler AtomicStorage ImageRect SampledRect GenericPointer SubgroupDispatch NamedBarrier PipeStorage
    UniformDecoration
);

/// Some capabilities that OpenCL has.
struct OpenClCapabilities {
    /// The version of OpenCL that brought them.
    since: Version,
    /// Whether only a module with `ImageBasic` may have them.
    need_images: bool,
    capabilities: &'static [Capability],
}

const IN_OPENCL: &[OpenClCapabilities] = &[
    OpenClCapabilities {
        since: Version::new(1, 2),
        need_images: false,
        capabilities: list!(Capability: Addresses Linkage Kernel Vector16 Float16Buffer ImageBasic),
    },
    OpenClCapabilities {
        since: Version::new(1, 2),
        need_images: false,
        capabilities: list!(Capability: Int8 Int16 Int64 Float16 Float64),
    },
    OpenClCapabilities {
        since: Version::new(1, 2),
        need_images: true,
        capabilities: list!(Capability: LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer),
    },
    OpenClCapabilities {
        since: Version::new(2, 0),
        need_images: false,
        capabilities: list!(Capability: DeviceEnqueue GenericPointer Groups Pipes),
    },
    OpenClCapabilities {
        since: Version::new(2, 0),
        need_images: true,
        capabilities: list!(Capability: ImageReadWrite),
    },
    OpenClCapabilities {
        since: Version::new(2, 2),
        need_images: false,
        capabilities: list!(Capability: SubgroupDispatch PipeStorage),
    },
];

/// Extensions that build on a later SPIR-V than 1.0, with that version.
const EXTENSION_VERSIONS: &[(&str, Version)] = &[
    ("SPV_KHR_vulkan_memory_model", V1_3),
    ("SPV_QCOM_cooperative_matrix_conversion", V1_3),
    ("SPV_EXT_mesh_shader", V1_4),
    ("SPV_KHR_opacity_micromap", V1_4),
    ("SPV_EXT_shader_invocation_reorder", V1_4),
    ("SPV_KHR_workgroup_memory_explicit_layout", V1_4),
    ("SPV_NV_shader_invocation_reorder", V1_4),
    ("SPV_NV_cluster_acceleration_structure", V1_4),
    ("SPV_NV_linear_swept_spheres", V1_4),
    ("SPV_QCOM_image_processing", V1_4),
    ("SPV_QCOM_image_processing2", V1_4),
];

const STORAGE_16: &[Capability] = list!(Capability:
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16 StorageInputOutput16
);

/// Checks each opcode and enumerant at its first use, and reports each thing that the module lacks
/// only once, however many uses need it.
pub(super) struct Availabilities {
    opcodes: PerOp<Seen>,
    checked_enumerants: FxHashSet<(OperandKind, u32)>,
    /// The needs that have had their error, as the message words them.
    reported_needs: FxHashSet<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Seen {
    #[default]
    Never,
    WithoutEnumerants,
    /// Each instruction with this opcode may bring new enumerants.
    WithEnumerants,
}

fn is_enumeration(kind: OperandKind) -> bool {
    is!(kind.category(), Category: ValueEnum | BitEnum)
}

impl Availabilities {
    pub fn new() -> Self {
        Self {
            opcodes: PerOp::new(),
            checked_enumerants: FxHashSet::default(),
            reported_needs: FxHashSet::default(),
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let seen = self.opcodes.of(cx.op);
        if *seen == Seen::WithoutEnumerants {
            return Ok(());
        }
        if *seen == Seen::Never
            && let Some(info) = cx.inst.info()
        {
            let has_enumerants = info
                .operands
                .iter()
                .any(|operand| is_enumeration(operand.kind));
            *seen = if has_enumerants || cx.op.is_ext_inst() {
                Seen::WithEnumerants
            } else {
                Seen::WithoutEnumerants
            };
            self.opcode(cx, info)?;
        }
        self.enumerants(cx)
    }

    fn enumerants(&mut self, cx: &Cx<'_>) -> Result<()> {
        // The language is `OpSource`'s only enumerant, and the text that follows may be long.
        let end = if cx.op == Op::Source { 2 } else { usize::MAX };
        let words = cx.inst.words().iter().zip(cx.kinds(cx.id));
        for (&word, &kind) in words.take(end).skip(1) {
            if is_enumeration(kind) && self.checked_enumerants.insert((kind, word)) {
                for enumerant in kind.enumerants_in(word).flatten() {
                    self.enumerant(cx, kind, enumerant)?;
                }
            }
        }
        Ok(())
    }

    /// Fails with "`what` needs `need`", unless something else has already asked for that.
    fn lacks(&mut self, rule: &'static str, what: &str, need: String) -> Result<()> {
        let error = Violation::new(rule, format_args!("{what} needs {need}"));
        if self.reported_needs.insert(need) {
            Err(error)
        } else {
            Ok(())
        }
    }

    /// The module must have one of `any`, if that lists some.
    fn capabilities(&mut self, cx: &Cx<'_>, what: &str, any: &[Capability]) -> Result<()> {
        if any.is_empty() || cx.has_any(any) {
            return Ok(());
        }
        cx.lacks.borrow_mut().capabilities.push(any.to_vec());
        self.lacks(
            "capability",
            what,
            format!("the capability {}", either(any)),
        )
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
        // An instruction that a capability enables needs no version of its own, since declaring the
        // capability has been checked. `OpTerminateInvocation` is newer than its capability.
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
        let core = needs.version.map(|first| format!("SPIR-V {first}"));
        let rule = if needs.extensions.is_empty() {
            "version"
        } else {
            "extension"
        };
        self.lacks(rule, what, either(core.into_iter().chain(extensions)))
    }
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::Capability => capability(cx, cx.view::<view::Capability>().capability),
        Op::Extension => {
            let name = cx.view::<view::Extension>().name.to_str();
            let Some(&(_, version)) = EXTENSION_VERSIONS.iter().find(|&&(known, _)| known == name)
            else {
                return Ok(());
            };
            ensure!(
                cx.since(version),
                "version",
                "{name} needs SPIR-V {version}, but the module is {}",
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
    let is_supported = match env.api {
        _ if extensions.iter().any(|name| cx.has_extension(name)) => true,
        Api::Vulkan => !NOT_IN_VULKAN.contains(&capability),
        Api::OpenClEmbedded if capability == Capability::Int64 => false,
        Api::OpenCl | Api::OpenClEmbedded => IN_OPENCL.iter().any(|row| {
            row.since <= env.api_version
                && (!row.need_images || cx.has(Capability::ImageBasic))
                && row.capabilities.contains(&capability)
        }),
        _ => true,
    };
    ensure!(
        is_supported,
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
