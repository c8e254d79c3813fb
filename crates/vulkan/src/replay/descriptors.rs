//! The descriptors of a saved command, as AmberScript's `SAMPLER` and `BIND`.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use spirula_device::{BoundDescriptor, Descriptor};
use spirula_image::{Sampler, View};
use spirula_ir::reflect::{Resource, ResourceKind};
use spirula_spec::{Dim, Op};

use super::ShaderRun;
use super::buffers::{BufferIndex, SavedBuffers, debug_name};
use super::script::{Float, keyword};

/// What a descriptor is bound as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    UniformBuffer,
    StorageBuffer,
    UniformTexelBuffer,
    StorageTexelBuffer,
    SampledImage,
    StorageImage,
    CombinedImageSampler,
    Sampler,
}

impl Role {
    fn of(resource: &Resource) -> Self {
        match (resource.image, resource.kind) {
            (Some(image), _) if image.dim == Dim::Buffer && image.storage => {
                Self::StorageTexelBuffer
            }
            (Some(image), _) if image.dim == Dim::Buffer => Self::UniformTexelBuffer,
            (Some(_), ResourceKind::Opaque(Op::TypeSampledImage)) => Self::CombinedImageSampler,
            (Some(image), _) if image.storage => Self::StorageImage,
            (Some(_), _) => Self::SampledImage,
            (None, ResourceKind::Opaque(_)) => Self::Sampler,
            (None, ResourceKind::UniformBuffer) => Self::UniformBuffer,
            (None, _) => Self::StorageBuffer,
        }
    }

    /// The role that serves two variables which share a binding, such as an image and a sampler.
    fn merge(self, other: Self) -> Self {
        if self != other && (self.is_image() || other.is_image()) {
            Self::CombinedImageSampler
        } else {
            self
        }
    }

    fn keyword(self) -> &'static str {
        match self {
            Self::UniformBuffer => "uniform",
            Self::StorageBuffer => "storage",
            Self::UniformTexelBuffer => "uniform_texel_buffer",
            Self::StorageTexelBuffer => "storage_texel_buffer",
            Self::SampledImage => "sampled_image",
            Self::StorageImage => "storage_image",
            Self::CombinedImageSampler => "combined_image_sampler",
            Self::Sampler => "sampler",
        }
    }

    fn is_image(self) -> bool {
        matches!(
            self,
            Self::SampledImage | Self::StorageImage | Self::CombinedImageSampler
        )
    }

    fn has_sampler(self) -> bool {
        matches!(self, Self::CombinedImageSampler | Self::Sampler)
    }

    fn is_writable(self) -> bool {
        matches!(
            self,
            Self::StorageBuffer | Self::StorageTexelBuffer | Self::StorageImage
        )
    }
}

pub struct SavedDescriptor {
    bound: BoundDescriptor,
    role: Role,
    buffer: BufferIndex,
}

/// Each descriptor that a command's shaders refer to, once. Its memory is added to `buffers`.
pub fn gather(run: ShaderRun<'_>, buffers: &mut SavedBuffers) -> Vec<SavedDescriptor> {
    let mut roles = BTreeMap::new();
    for resource in run.resources() {
        if let Some(binding) = resource.binding {
            let role = Role::of(resource);
            let known = roles.entry((resource.set, binding)).or_insert(role);
            *known = known.merge(role);
        }
    }
    let resources: Vec<Resource> = run.resources().cloned().collect();
    let save = |bound: BoundDescriptor| {
        let role = *roles.get(&(bound.set, bound.binding))?;
        let descriptor = &bound.descriptor;
        let buffer = buffers.find_or_push(&descriptor.buffer, &debug_name(descriptor));
        let saved = buffers.get_mut(buffer);
        saved.add_use(descriptor.offset..descriptor.offset.saturating_add(size(descriptor)));
        saved.is_writable |= role.is_writable();
        if role.is_image() {
            saved.image = saved.image.or(real_view(descriptor).map(|view| view.image));
        }
        Some(SavedDescriptor {
            bound,
            role,
            buffer,
        })
    };
    let descriptors = run.bound().bindings.descriptors(&resources);
    descriptors.into_iter().filter_map(save).collect()
}

/// The bytes that a descriptor refers to.
fn size(descriptor: &Descriptor) -> u64 {
    let rest = descriptor.buffer.len().saturating_sub(descriptor.offset);
    let image_bytes = descriptor.view.map(|view| view.image.bytes());
    image_bytes.or(descriptor.size).unwrap_or(rest)
}

/// A descriptor's view, unless it is a null descriptor, whose view has no width.
fn real_view(descriptor: &Descriptor) -> Option<View> {
    descriptor.view.filter(|view| view.image.extent[0] > 0)
}

impl SavedDescriptor {
    fn sampler_name(&self) -> String {
        let BoundDescriptor {
            set,
            binding,
            element,
            ..
        } = self.bound;
        format!("sampler_{set}_{binding}_{element}")
    }

    /// Declares its sampler, if it has one.
    pub fn write_sampler(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if !self.role.has_sampler() {
            return Ok(());
        }
        let Sampler {
            modes,
            lod_bias,
            min_lod,
            max_lod,
            border,
        } = self.bound.descriptor.sampler.unwrap_or_default();
        let [magnified, minified, between_levels] =
            [modes.mag_filter, modes.min_filter, modes.mip_filter].map(keyword);
        let [u, v, w] = modes.address.map(keyword);
        let border = match border {
            [.., 0.0] => "float_transparent_black",
            [0.0, ..] => "float_opaque_black",
            _ => "float_opaque_white",
        };
        let [lod_bias, min_lod, max_lod] = [lod_bias, min_lod, max_lod].map(Float);
        let compare = keyword(modes.compare);
        let coordinates = if modes.unnormalized {
            "UNNORMALIZED_COORDS"
        } else {
            "NORMALIZED_COORDS"
        };
        write!(out, "SAMPLER {}", self.sampler_name())?;
        writeln!(
            out,
            " MAG_FILTER {magnified} MIN_FILTER {minified} MIPMAP_MODE {between_levels} \\"
        )?;
        writeln!(
            out,
            "  ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} ADDRESS_MODE_W {w} BORDER_COLOR {border} \\"
        )?;
        write!(
            out,
            "  MIN_LOD {min_lod} MAX_LOD {max_lod} LOD_BIAS {lod_bias}"
        )?;
        writeln!(out, " COMPARE_OP {compare} {coordinates}")
    }

    pub fn write_bind(&self, out: &mut Formatter<'_>, buffers: &SavedBuffers) -> fmt::Result {
        let BoundDescriptor {
            set,
            binding,
            element,
            ref descriptor,
        } = self.bound;
        let buffer = &buffers.all()[self.buffer];
        write!(out, "  BIND")?;
        if self.role != Role::Sampler {
            write!(out, " BUFFER {} AS {}", buffer.name, self.role.keyword())?;
        }
        if self.role.has_sampler() {
            write!(out, " SAMPLER {}", self.sampler_name())?;
        }
        write!(out, " DESCRIPTOR_SET {set} BINDING {binding}")?;
        if element != 0 {
            write!(out, " ELEMENT {element}")?;
        }
        if self.role.is_image() {
            write_view(out, descriptor)?;
        } else if self.role != Role::Sampler {
            let offset = buffer.saved_offset(descriptor.offset);
            write!(
                out,
                " DESCRIPTOR_OFFSET {offset} DESCRIPTOR_RANGE {}",
                size(descriptor)
            )?;
            if let Some(view) = descriptor.view {
                write!(out, " FORMAT {}", view.image.format)?;
            }
        }
        writeln!(out)
    }
}

fn write_view(out: &mut Formatter<'_>, descriptor: &Descriptor) -> fmt::Result {
    let Some(view) = real_view(descriptor) else {
        let format = descriptor.view.map(|view| view.image.format);
        return write!(out, " NULL {}", format.unwrap_or_default());
    };
    write!(
        out,
        " BASE_MIP_LEVEL {} MIP_LEVELS {}",
        view.base_level, view.levels
    )?;
    write!(
        out,
        " BASE_LAYER {} ARRAY_LAYERS {}",
        view.base_layer, view.layers
    )?;
    write!(
        out,
        " FORMAT {} ASPECT {}",
        view.image.format,
        keyword(view.aspect)
    )?;
    write!(out, " SWIZZLE {}", view.swizzle.map(keyword).join(" "))
}
