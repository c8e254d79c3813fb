//! The variables that the host supplies: descriptors and push constants.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_spec::{Decoration, Dim, ImageFormat, Op, StorageClass};

use crate::{Constants, Layout, Layouts, MAX_TYPE_DEPTH, Module, Scalar, Shape, Type};

/// What a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceKind {
    /// A storage buffer.
    StorageBuffer,
    /// A uniform buffer.
    UniformBuffer,
    /// The push constants.
    PushConstants,
    /// An image, a sampler or another opaque object, by its type's opcode.
    Opaque(Op),
}

/// How many descriptors a [`Resource`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// One, and it is not an array.
    Single,
    /// An array of this many, counting all the elements of an array of arrays.
    Fixed(u32),
    /// An array whose length the host chooses.
    Runtime,
}

/// A variable that the host supplies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resource {
    /// The variable.
    pub variable: Id,
    /// Its name, or else its type's.
    pub name: Option<String>,
    /// What it is.
    pub kind: ResourceKind,
    /// Its descriptor set, which is 0 if it states none.
    pub set: u32,
    /// Its binding.
    pub binding: Option<u32>,
    /// How many descriptors it has.
    pub count: Count,
    /// The type of one descriptor.
    pub ty: TypeId,
    /// The layout of one buffer.
    pub layout: Option<Arc<Layout>>,
    /// The type of an image, with a sampler or without.
    pub image: Option<Image>,
    /// Whether its declaration lets the shader read it.
    pub readable: bool,
    /// Whether its declaration lets the shader write it.
    pub writable: bool,
}

/// The type of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its dimensions.
    pub dim: Dim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether each texel has several samples.
    pub multisampled: bool,
    /// Whether it is read and written without a sampler.
    pub storage: bool,
    /// Its format, which may be `Unknown`.
    pub format: ImageFormat,
    /// What reading it gives.
    pub scalar: Option<Scalar>,
}

impl Resource {
    /// A block also goes by its type's name, and by its member's if it has only one. This is the
    /// type under that name.
    pub fn aliased_layout(&self, wanted: &str) -> Option<&Arc<Layout>> {
        let layout = self.layout.as_ref()?;
        let Shape::Struct { name, members } = &layout.shape else {
            return None;
        };
        match &members[..] {
            [only] if only.name.as_deref() == Some(wanted) && only.offset == 0 => {
                Some(&only.layout)
            }
            _ => (name.as_deref() == Some(wanted)).then_some(layout),
        }
    }

    /// Describes `variable`, if the host supplies it.
    pub fn new(
        module: &Module,
        constants: &Constants,
        layouts: &mut Layouts<'_>,
        variable: &view::Variable,
    ) -> Result<Option<Self>> {
        let Some(mut resource) = Self::without_layout(module, constants, variable) else {
            return Ok(None);
        };
        if resource.is_buffer() {
            resource.layout = Some(layouts.of(resource.ty)?);
        }
        Ok(Some(resource))
    }

    /// As [`Resource::new`], but leaves the layout out, so it cannot fail.
    pub(super) fn without_layout(
        module: &Module,
        constants: &Constants,
        variable: &view::Variable,
    ) -> Option<Self> {
        let id = variable.result;
        let pointee = module.pointee(variable.result_type)?;
        let (ty, count) = match variable.storage_class {
            StorageClass::PushConstant => (pointee, Count::Single),
            _ => descriptors_in(module, constants, pointee),
        };
        let kind = resource_kind(module, variable.storage_class, ty)?;
        let image = describe_image(module, ty);
        let is_storage =
            kind == ResourceKind::StorageBuffer || image.is_some_and(|image| image.storage);
        // Compilers put these on the variable or on each member.
        let has = |decoration| {
            module.has_decoration(id, decoration) || all_members_have(module, ty, decoration)
        };
        let name = module.name(id).or_else(|| module.name(ty.id()));
        Some(Self {
            variable: id,
            name: name.map(String::from),
            kind,
            set: module
                .decoration_value(id, Decoration::DescriptorSet)
                .unwrap_or(0),
            binding: module.decoration_value(id, Decoration::Binding),
            count,
            ty,
            layout: None,
            image,
            readable: !has(Decoration::NonReadable),
            writable: is_storage && !has(Decoration::NonWritable),
        })
    }

    pub(super) fn is_buffer(&self) -> bool {
        !matches!(self.kind, ResourceKind::Opaque(_))
    }

    /// Vulkan's name for its kind of descriptor, in lower case: `storage buffer`,
    /// `combined image sampler`.
    pub fn kind_name(&self) -> &'static str {
        let op = match self.kind {
            ResourceKind::StorageBuffer => return "storage buffer",
            ResourceKind::UniformBuffer => return "uniform buffer",
            ResourceKind::PushConstants => return "push constants",
            ResourceKind::Opaque(op) => op,
        };
        match (op, self.image) {
            (_, Some(image)) if image.dim == Dim::Buffer && image.storage => "storage texel buffer",
            (_, Some(image)) if image.dim == Dim::Buffer => "uniform texel buffer",
            (_, Some(image)) if image.dim == Dim::SubpassData => "input attachment",
            (Op::TypeSampledImage, _) => "combined image sampler",
            (_, Some(image)) if image.storage => "storage image",
            (_, Some(_)) => "sampled image",
            (Op::TypeSampler, None) => "sampler",
            (Op::TypeAccelerationStructureKHR, None) => "acceleration structure",
            (Op::TypeTensorARM, None) => "tensor",
            (_, None) => op.name(),
        }
    }
}

/// The type of one descriptor of a variable that holds a `ty`, and how many there are.
///
/// An array of structs is an array of descriptors, with `Block` or without. An array of numbers is
/// one buffer.
fn descriptors_in(module: &Module, constants: &Constants, ty: TypeId) -> (TypeId, Count) {
    let mut innermost = ty;
    let mut total = Some(1_u32);
    // In an invalid module an array may hold itself.
    for _ in 0..=MAX_TYPE_DEPTH {
        let Type::Array { element, .. } = module.ty(innermost) else {
            break;
        };
        let length = constants.part_count(module, innermost);
        total = total
            .zip(length)
            .map(|(total, length)| total.saturating_mul(length));
        innermost = element;
    }
    let is_descriptor = matches!(module.ty(innermost), Type::Struct(_) | Type::Opaque(_));
    if innermost != ty && is_descriptor {
        (innermost, total.map_or(Count::Runtime, Count::Fixed))
    } else {
        (ty, Count::Single)
    }
}

fn resource_kind(module: &Module, class: StorageClass, ty: TypeId) -> Option<ResourceKind> {
    let is_buffer_block = || module.has_decoration(ty.id(), Decoration::BufferBlock);
    match (class, module.ty(ty)) {
        (StorageClass::UniformConstant, Type::Opaque(op)) => Some(ResourceKind::Opaque(op)),
        (StorageClass::StorageBuffer, _) => Some(ResourceKind::StorageBuffer),
        (StorageClass::Uniform, _) if is_buffer_block() => Some(ResourceKind::StorageBuffer),
        (StorageClass::Uniform, _) => Some(ResourceKind::UniformBuffer),
        (StorageClass::PushConstant, _) => Some(ResourceKind::PushConstants),
        _ => None,
    }
}

/// Describes an image type, or the image of a sampled image type.
fn describe_image(module: &Module, ty: TypeId) -> Option<Image> {
    const USED_WITHOUT_SAMPLER: u32 = 2;
    let sampled = module.def_view::<view::TypeSampledImage>(ty.id());
    let image_type = sampled.map_or(ty, |sampled| sampled.image_type);
    let image = module.def_view::<view::TypeImage>(image_type.id())?;
    Some(Image {
        dim: image.dim,
        arrayed: image.arrayed != 0,
        multisampled: image.ms != 0,
        storage: image.sampled == USED_WITHOUT_SAMPLER && image.dim != Dim::SubpassData,
        format: image.image_format,
        scalar: module.scalar(image.sampled_type),
    })
}

/// Whether `ty` is a struct that has members, each of them with `decoration`.
fn all_members_have(module: &Module, ty: TypeId, decoration: Decoration) -> bool {
    let Type::Struct(members) = module.ty(ty) else {
        return false;
    };
    let decorated_members: FxHashSet<u32> = module
        .decorations(ty.id())
        .filter(|decorated| decorated.decoration == decoration)
        .filter_map(|decorated| decorated.member)
        .collect();
    !decorated_members.is_empty() && decorated_members.len() == members.words().len()
}
