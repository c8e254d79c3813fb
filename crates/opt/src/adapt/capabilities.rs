//! Removes the capabilities that a module declares and does not need, and the extensions that only
//! they came with.
//!
//! The grammar says what most instructions and operands need, but not all. So only the capabilities
//! listed here are ever removed: those whose every use the grammar names, and those with a test for
//! their other uses.

use rustc_hash::FxHashSet;
use spirula_binary::{Result, view};
use spirula_ir::{Section, Type};
use spirula_spec::{Availability, Capability, Class, Enumerant, ImageFormat, Op, StorageClass};

use crate::context::{Context, with_implied};

macro_rules! capabilities {
    ($($name:ident)*) => { &[$(Capability::$name),*] };
}

/// The capabilities whose every use the grammar names.
const KNOWN_BY_GRAMMAR: &[Capability] = capabilities! {
    ClipDistance CullDistance ComputeDerivativeGroupLinearKHR ComputeDerivativeGroupQuadsKHR
    DemoteToHelperInvocation DerivativeControl DeviceGroup DrawParameters
    FragmentShaderPixelInterlockEXT FragmentShaderSampleInterlockEXT
    FragmentShaderShadingRateInterlockEXT Groups GroupNonUniform GroupNonUniformArithmetic
    GroupNonUniformBallot GroupNonUniformClustered GroupNonUniformPartitionedEXT GroupNonUniformQuad
    GroupNonUniformRotateKHR GroupNonUniformShuffle GroupNonUniformShuffleRelative
    GroupNonUniformVote ImageGatherExtended ImageQuery InputAttachment InterpolationFunction MinLod
    MultiView PhysicalStorageBufferAddresses QuadControlKHR RayQueryKHR SampleRateShading
    ShaderClockKHR SparseResidency StorageImageExtendedFormats SubgroupBallotKHR SubgroupVoteKHR
};

/// This extension also brings a set of instructions, which the grammar does not tie to it.
const NEVER_REMOVED_EXTENSION: &str = "SPV_AMD_shader_ballot";

/// The `Sampled` operand of the type of an image that is known to be used with a sampler.
const SAMPLED_IMAGE: u32 = 1;

pub(crate) fn trim_capabilities(cx: &mut Context<'_>) -> Result<()> {
    let usage = Usage::new(cx);
    let (mut kept, trimmed): (Vec<_>, Vec<_>) = cx
        .capabilities()
        .partition(|&capability| usage.needs(cx, capability));
    // What a trimmed capability declared implicitly may still be needed.
    let mut added = Vec::new();
    for implied in with_implied(trimmed.clone()) {
        if usage.needs(cx, implied) && !with_implied(kept.clone()).contains(&implied) {
            kept.push(implied);
            added.push(implied);
        }
    }
    cx.remove_capabilities(&trimmed);
    for capability in added {
        cx.append(Section::Capabilities, Op::Capability, capability)?;
    }

    let mut needed_extensions = usage.extensions;
    needed_extensions.insert(NEVER_REMOVED_EXTENSION);
    needed_extensions.extend(with_implied(kept).into_iter().flat_map(extensions_of));
    for extension in trimmed.into_iter().flat_map(extensions_of) {
        if !needed_extensions.contains(extension) {
            cx.remove_extension(extension);
        }
    }
    cx.reread_globals();
    Ok(())
}

/// The extensions that bring a capability.
fn extensions_of(capability: Capability) -> &'static [&'static str] {
    capability
        .info()
        .map_or(&[], |info| info.availability.extensions)
}

/// The opcodes that a module has, and what the grammar names for those and for their operands.
#[derive(Default)]
struct Usage {
    ops: FxHashSet<Op>,
    capabilities: FxHashSet<Capability>,
    extensions: FxHashSet<&'static str>,
}

impl Usage {
    fn new(cx: &Context<'_>) -> Self {
        let mut usage = Self::default();
        for inst in cx.insts().filter(|&inst| cx.op(inst) != Op::Capability) {
            usage.ops.insert(cx.op(inst));
            let extended_info = cx.ext_inst(cx.inst(inst)).and_then(|ext| ext.info());
            for info in cx.op(inst).info().into_iter().chain(extended_info) {
                usage.add(&info.availability);
            }
            for (&word, kind) in cx.inst(inst).words().iter().zip(cx.kinds(inst)).skip(1) {
                for enumerant in kind.enumerants_in(word).flatten() {
                    usage.add(&enumerant.availability);
                }
            }
        }
        usage
    }

    fn add(&mut self, availability: &Availability) {
        self.capabilities.extend(availability.capabilities);
        self.extensions.extend(availability.extensions);
    }

    fn needs(&self, cx: &Context<'_>, capability: Capability) -> bool {
        self.capabilities.contains(&capability) || self.needs_beyond_grammar(cx, capability)
    }

    /// Whether the module may need a capability for a reason that the grammar lacks.
    fn needs_beyond_grammar(&self, cx: &Context<'_>, capability: Capability) -> bool {
        let types = || {
            cx.section(Section::Globals)
                .filter_map(|inst| cx.result(inst))
                .map(|id| cx.ty(id.as_type()))
        };
        let has_int =
            |width| types().any(|ty| matches!(ty, Type::Int { bits, .. } if bits == width));
        let has_float =
            |width| types().any(|ty| matches!(ty, Type::Float { bits, .. } if bits == width));
        let has_pointer =
            |wanted| types().any(|ty| matches!(ty, Type::Pointer { class, .. } if class == wanted));
        let has_16_bits = || has_int(16) || has_float(16);
        // A storage capability may be all that allows a narrow type to be declared.
        let has_16_bits_for_storage = || {
            (has_int(16) && !cx.has_capability(Capability::Int16))
                || (has_float(16) && !cx.has_capability(Capability::Float16))
        };
        let has_storage_image = |test: fn(&view::TypeImage) -> bool| {
            cx.views::<view::TypeImage>(Section::Globals)
                .any(|image| image.sampled != SAMPLED_IMAGE && test(&image))
        };
        let has_formatless_image =
            || has_storage_image(|image| image.image_format == ImageFormat::Unknown);
        let has_op = |op| self.ops.contains(&op);

        match capability {
            Capability::Float16 => has_float(16),
            Capability::Float64 => has_float(64),
            Capability::Int8
            | Capability::StorageBuffer8BitAccess
            | Capability::UniformAndStorageBuffer8BitAccess => has_int(8),
            Capability::Int16 => has_int(16),
            Capability::Int64 => has_int(64),
            Capability::Int64Atomics => {
                has_int(64) && self.ops.iter().any(|op| op.class() == Some(Class::Atomic))
            }
            Capability::StorageBuffer16BitAccess
            | Capability::UniformAndStorageBuffer16BitAccess => has_16_bits(),
            Capability::StoragePushConstant8 => {
                has_int(8)
                    && (has_pointer(StorageClass::PushConstant)
                        || !cx.has_capability(Capability::Int8))
            }
            Capability::StoragePushConstant16 => {
                has_16_bits_for_storage()
                    || (has_16_bits() && has_pointer(StorageClass::PushConstant))
            }
            Capability::StorageInputOutput16 => {
                let has_interface =
                    has_pointer(StorageClass::Input) || has_pointer(StorageClass::Output);
                has_16_bits_for_storage() || (has_16_bits() && has_interface)
            }
            Capability::StorageImageReadWithoutFormat => {
                has_formatless_image() && (has_op(Op::ImageRead) || has_op(Op::ImageSparseRead))
            }
            Capability::StorageImageWriteWithoutFormat => {
                has_formatless_image() && has_op(Op::ImageWrite)
            }
            Capability::StorageImageMultisample => has_storage_image(|image| image.ms == 1),
            Capability::ImageMSArray => {
                has_storage_image(|image| image.ms == 1 && image.arrayed == 1)
            }
            Capability::Linkage => cx.entry_points().next().is_none(),
            _ => !KNOWN_BY_GRAMMAR.contains(&capability),
        }
    }
}
