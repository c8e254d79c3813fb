//! Removes the capabilities that a module declares and does not need, and the extensions that only they came with.
//!
//! The grammar says what most instructions and operands need, but not all. So only the capabilities listed here are
//! ever removed: those that the grammar tells the whole story of, and those with a test for the rest of it.

use rustc_hash::FxHashSet;
use spirula_binary::{Result, view};
use spirula_ir::{Place, Section, Type};
use spirula_spec::{Availability, Capability, Class, Enumerant, ImageFormat, Op, StorageClass};

use crate::context::{Context, with_implied};

macro_rules! capabilities {
    ($($name:ident)*) => { &[$(Capability::$name),*] };
}

const BY_GRAMMAR: &[Capability] = capabilities! {
    ClipDistance CullDistance ComputeDerivativeGroupLinearKHR ComputeDerivativeGroupQuadsKHR DemoteToHelperInvocation
    DerivativeControl DeviceGroup DrawParameters FragmentShaderPixelInterlockEXT FragmentShaderSampleInterlockEXT
    FragmentShaderShadingRateInterlockEXT Groups GroupNonUniform GroupNonUniformArithmetic GroupNonUniformBallot
    GroupNonUniformClustered GroupNonUniformPartitionedEXT GroupNonUniformQuad GroupNonUniformRotateKHR
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformVote ImageGatherExtended ImageQuery
    InputAttachment InterpolationFunction MinLod MultiView PhysicalStorageBufferAddresses QuadControlKHR RayQueryKHR
    SampleRateShading ShaderClockKHR SparseResidency StorageImageExtendedFormats SubgroupBallotKHR SubgroupVoteKHR
};

/// Whether the module needs a capability for a reason that the grammar lacks; `None` if that cannot be told.
fn is_needed_beyond_grammar(
    cx: &Context<'_>,
    capability: Capability,
    ops: &FxHashSet<Op>,
) -> Option<bool> {
    use Capability as C;
    let types = || {
        cx.section(Section::Globals)
            .filter_map(|inst| cx.inst(inst).result())
            .map(|id| cx.ty(id.as_type()))
    };
    let int = |width| types().any(|ty| matches!(ty, Type::Int { bits, .. } if bits == width));
    let float = |width| types().any(|ty| matches!(ty, Type::Float { bits, .. } if bits == width));
    let points_to = |classes: &[StorageClass]| {
        types().any(|ty| matches!(ty, Type::Pointer { class, .. } if classes.contains(&class)))
    };
    let image = |test: fn(view::TypeImage) -> bool| cx.views(Section::Globals).any(test);
    let has_no_format =
        || image(|image| image.image_format == ImageFormat::Unknown && image.sampled != 1);
    Some(match capability {
        C::Float16 => float(16),
        C::Float64 => float(64),
        C::Int8 | C::StorageBuffer8BitAccess | C::UniformAndStorageBuffer8BitAccess => int(8),
        C::Int16 => int(16),
        C::Int64 => int(64),
        C::Int64Atomics => int(64) && ops.iter().any(|op| op.class() == Some(Class::Atomic)),
        C::StorageBuffer16BitAccess | C::UniformAndStorageBuffer16BitAccess => int(16) || float(16),
        C::StoragePushConstant8 => {
            int(8) && (points_to(&[StorageClass::PushConstant]) || !cx.has(C::Int8))
        }
        C::StoragePushConstant16 | C::StorageInputOutput16 => {
            let is_push = capability == C::StoragePushConstant16;
            let classes = if is_push {
                &[StorageClass::PushConstant][..]
            } else {
                &[StorageClass::Input, StorageClass::Output]
            };
            // Any of these is enough to declare the type.
            let declares = (int(16) && !cx.has(C::Int16)) || (float(16) && !cx.has(C::Float16));
            declares || ((int(16) || float(16)) && points_to(classes))
        }
        C::StorageImageReadWithoutFormat => {
            has_no_format() && (ops.contains(&Op::ImageRead) || ops.contains(&Op::ImageSparseRead))
        }
        C::StorageImageWriteWithoutFormat => has_no_format() && ops.contains(&Op::ImageWrite),
        C::StorageImageMultisample => image(|image| image.ms == 1 && image.sampled != 1),
        C::ImageMSArray => image(|image| image.ms == 1 && image.arrayed == 1 && image.sampled != 1),
        C::Linkage => cx.section(Section::EntryPoints).next().is_none(),
        _ if BY_GRAMMAR.contains(&capability) => false,
        _ => return None,
    })
}

pub(crate) fn trim_capabilities(cx: &mut Context<'_>) -> Result<()> {
    let (mut ops, mut mentioned, mut extensions): (
        FxHashSet<Op>,
        FxHashSet<Capability>,
        FxHashSet<&str>,
    ) = Default::default();
    for inst in cx.insts().filter(|&inst| cx.op(inst) != Op::Capability) {
        let mut note = |needs: &Availability| {
            mentioned.extend(needs.capabilities.iter().copied());
            extensions.extend(needs.extensions.iter().copied());
        };
        ops.insert(cx.op(inst));
        let extended = cx.ext_inst(cx.inst(inst)).and_then(|ext| ext.info());
        cx.op(inst)
            .info()
            .into_iter()
            .chain(extended)
            .for_each(|info| note(&info.availability));
        for (&word, kind) in cx.inst(inst).words().iter().zip(cx.kinds(inst)).skip(1) {
            kind.enumerants_in(word)
                .flatten()
                .for_each(|item| note(&item.availability));
        }
    }
    let needs = |it: Capability| {
        mentioned.contains(&it) || is_needed_beyond_grammar(cx, it, &ops) != Some(false)
    };
    let extensions_of = |it: &Capability| {
        it.info()
            .map_or(&[][..], |info| info.availability.extensions)
    };
    let (mut kept, trimmed): (Vec<_>, Vec<_>) = cx.capabilities().partition(|&it| needs(it));
    // What a trimmed one declared implicitly may still be needed.
    let mut added = Vec::new();
    for implied in with_implied(trimmed.clone())
        .into_iter()
        .filter(|&it| needs(it))
    {
        if !with_implied(kept.clone()).contains(&implied) {
            kept.push(implied);
            added.push(implied);
        }
    }
    extensions.extend(with_implied(kept).iter().flat_map(extensions_of).copied());
    let is_trimmed = |&inst: &_| {
        cx.view::<view::Capability>(inst)
            .is_some_and(|it| trimmed.contains(&it.capability))
    };
    cx.section(Section::Capabilities)
        .filter(is_trimmed)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    for capability in added {
        cx.insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            &capability,
        )?;
    }
    // This extension also brings a set of instructions, which the grammar does not tie to it.
    let is_free = |name: &&&str| !extensions.contains(*name) && **name != "SPV_AMD_shader_ballot";
    trimmed
        .iter()
        .flat_map(extensions_of)
        .filter(is_free)
        .for_each(|name| cx.remove_extension(name));
    cx.reread_globals();
    Ok(())
}

impl Context<'_> {
    pub fn add_capability(&mut self, capability: Capability) -> Result<()> {
        if !self.has(capability) {
            self.insert(
                Place::Section(Section::Capabilities),
                Op::Capability,
                &capability,
            )?;
            self.reread_globals();
        }
        Ok(())
    }

    fn extension(&self, name: &str) -> Option<spirula_ir::InstId> {
        let declares = |&inst: &_| {
            self.view::<view::Extension>(inst)
                .is_some_and(|it| it.name.to_str() == name)
        };
        self.section(Section::Extensions).find(declares)
    }

    pub fn add_extension(&mut self, name: &str) -> Result<()> {
        match self.extension(name) {
            Some(_) => Ok(()),
            None => self
                .insert(Place::Section(Section::Extensions), Op::Extension, &name)
                .map(drop),
        }
    }

    pub fn remove_extension(&mut self, name: &str) {
        while let Some(inst) = self.extension(name) {
            self.remove(inst);
        }
    }
}
