//! The images and samplers at a shader's descriptors.

use spirula_binary::{Diagnostic, Result};
use spirula_data::{ImageType, Scalar, ScalarKind, Texture, parse_sampler};
use spirula_image::Sampler;
use spirula_ir::reflect::{Resource, ResourceKind};
use spirula_spec::{Dim, ExecutionModel, Op};

use super::ports::DEFAULT_PICTURE_SIZE;
use super::{Binder, invent};
use crate::bound::{Allocation, Role, Source};
use crate::slot::{Descriptor, Named, Namespace, Variable, example_slot, find_port, invalid_slot};
use crate::spelling::with_hint;
use crate::{Hint, HostImage, ImageContents, Mode, SamplerSettings, Setting, Slotted};

impl<'s, 'a> Binder<'s, 'a> {
    /// Adds the image at a descriptor, or an output of a fragment shader.
    pub(super) fn add_image(
        &mut self,
        Slotted { slot, value }: Slotted<ImageContents<'a>>,
        picture_size: Option<[u32; 2]>,
    ) -> Result<()> {
        match value {
            ImageContents::Text(text) => self
                .add_text_image(&slot, text, picture_size)
                .map_err(|error| self.in_text(error, Setting::Image, &slot)),
            ImageContents::Host(image) => self.add_host_image(&slot, image),
        }
    }

    fn add_text_image(
        &mut self,
        slot: &str,
        text: &str,
        picture_size: Option<[u32; 2]>,
    ) -> Result<()> {
        // Beside a fragment shader, an image that states no size is as large as the picture.
        let is_fragment = self.session.model() == ExecutionModel::Fragment;
        let size = is_fragment.then(|| picture_size.unwrap_or(DEFAULT_PICTURE_SIZE));
        if let Some(size) = size
            && let Some(port) = find_port(&self.slots.outputs, slot)
        {
            return self.add_text_output(port, text, size);
        }
        let (variable, ty) = self.image_variable(slot)?;
        let extent = size.map(|[width, height]| [width, height, 1]);
        let texture = Texture::parse(text, ty, extent, self.next_image_seed())?;
        self.add_descriptor_texture(variable.resource, variable.descriptor, texture)
    }

    fn add_host_image(&mut self, slot: &str, image: HostImage<'a>) -> Result<()> {
        image.check(&format!("`{slot}`"))?;
        let role = match find_port(&self.slots.outputs, slot) {
            Some(port) => Role::Output(port.location),
            None => Role::Image(self.image_variable(slot)?.0.descriptor),
        };
        if self.has(&role) {
            return Err(given_twice(slot));
        }
        self.allocations.push(Allocation {
            image: Some(image.image),
            ..Allocation::new(role, Source::Host(image.texels))
        });
        Ok(())
    }

    /// The variable that a slot names, if that is an image, and its type.
    fn image_variable(&self, slot: &str) -> Result<(Variable<'s>, ImageType)> {
        let variable = self.slots.opaque(slot, Namespace::Images)?;
        let Some(ty) = image_type(variable.resource) else {
            let error = invalid_slot(format!("{} is a sampler", Named(variable.resource)));
            return Err(error.help(format!("`{}` sets it", self.spell(Setting::Sampler))));
        };
        Ok((variable, ty))
    }

    /// What `random` is seeded with in the next image: its position among the images.
    pub(super) fn next_image_seed(&self) -> u64 {
        let allocations = self.allocations.iter();
        let images = allocations.filter(|allocation| allocation.image.is_some());
        images.count() as u64
    }

    fn add_descriptor_texture(
        &mut self,
        resource: &Resource,
        descriptor: Descriptor,
        texture: Texture,
    ) -> Result<()> {
        let is_combined = resource.kind == ResourceKind::Opaque(Op::TypeSampledImage);
        let sampler = is_combined.then_some(texture.sampler);
        self.add_texture(Role::Image(descriptor), texture, sampler)
    }

    pub(super) fn add_texture(
        &mut self,
        role: Role,
        texture: Texture,
        sampler: Option<Sampler>,
    ) -> Result<()> {
        if self.has(&role) {
            return Err(invalid_slot("the slot is given twice"));
        }
        self.allocations.push(Allocation {
            image: Some(texture.image),
            sampler,
            ..Allocation::new(role, Source::Texture(Box::new(texture)))
        });
        Ok(())
    }

    pub(super) fn add_sampler(
        &mut self,
        Slotted { slot, value }: Slotted<SamplerSettings<'a>>,
    ) -> Result<()> {
        match value {
            SamplerSettings::Text(text) => self.add_text_sampler(&slot, text),
            SamplerSettings::Value(sampler) => self.add_sampler_value(&slot, sampler),
        }
    }

    fn add_text_sampler(&mut self, slot: &str, settings: &str) -> Result<()> {
        let in_text = |error| self.in_text(error, Setting::Sampler, slot);
        let variable = self.slots.opaque(slot, Namespace::Samplers);
        let variable = variable.map_err(in_text)?;
        if variable.resource.image.is_some() {
            let hint = Hint::SamplerWithImage { slot, settings };
            let error = not_a_sampler(variable.resource);
            return Err(with_hint(error, self.session.spelling, hint));
        }
        let sampler = parse_sampler(settings).map_err(in_text)?;
        self.samplers.push((variable.descriptor, sampler));
        Ok(())
    }

    fn add_sampler_value(&mut self, slot: &str, sampler: Sampler) -> Result<()> {
        let Variable {
            resource,
            descriptor,
            ..
        } = self.slots.opaque(slot, Namespace::Samplers)?;
        if !Namespace::Samplers.contains(resource) {
            return Err(not_a_sampler(resource));
        }
        let is_set = self.samplers.iter().any(|(set, _)| *set == descriptor);
        if is_set && self.mode == Mode::Exact {
            return Err(given_twice(slot));
        }
        self.samplers.push((descriptor, sampler));
        Ok(())
    }

    /// Supplies what the mode implies for the images and samplers that were left out.
    pub(super) fn complete_images_and_samplers(&mut self) -> Result<()> {
        if self.mode == Mode::Exact {
            return Ok(());
        }
        let mut samplers = Vec::new();
        for resource in self.session.pipeline().resources() {
            if !matches!(resource.kind, ResourceKind::Opaque(_)) {
                continue;
            }
            match image_type(resource) {
                Some(ty) => self.complete_image(resource, ty)?,
                None => {
                    let default = parse_sampler("")?;
                    samplers.extend(descriptors(resource).map(|descriptor| (descriptor, default)));
                }
            }
        }
        // The defaults go first, since the last sampler for a descriptor counts.
        samplers.append(&mut self.samplers);
        self.samplers = samplers;
        Ok(())
    }

    /// Makes sure that a variable has at least one image.
    fn complete_image(&mut self, resource: &Resource, ty: ImageType) -> Result<()> {
        let is_its_image = |allocation: &Allocation<'_>| match allocation.role {
            Role::Image(descriptor) => descriptor.belongs_to(resource),
            _ => false,
        };
        if self.allocations.iter().any(is_its_image) {
            return Ok(());
        }
        let size = match ty.dim {
            Dim::_1D | Dim::Buffer => "256",
            Dim::_3D => "16x16x16",
            _ => "64x64",
        };
        if self.mode != Mode::Invent {
            let message = format!("no image is given for {}", Named(resource));
            let error = Diagnostic::usage("missing-data", message);
            let slot = &example_slot(resource, resource.name.as_deref());
            let hint = Hint::ZeroImage { slot, size };
            return Err(with_hint(error, self.session.spelling, hint));
        }
        let zeros = Texture::parse(size, ty, None, 0)?;
        for descriptor in descriptors(resource) {
            let noise = Texture::noise(zeros.image, ty, self.next_image_seed());
            self.add_descriptor_texture(resource, descriptor, noise)?;
        }
        Ok(())
    }
}

/// What the shader declares of an image.
fn image_type(resource: &Resource) -> Option<ImageType> {
    let image = resource.image?;
    let scalar = image.scalar.map(Scalar::from);
    Some(ImageType {
        dim: image.dim,
        arrayed: image.arrayed,
        multisampled: image.multisampled,
        format: image.format,
        kind: scalar.map_or(ScalarKind::Float, Scalar::kind),
    })
}

/// The descriptors of a variable that are supplied when none is given.
fn descriptors(resource: &Resource) -> impl Iterator<Item = Descriptor> {
    let count = invent::descriptors(resource, invent::MAX_IMAGES);
    (0..count).map(|element| Descriptor::of(resource, element))
}

fn not_a_sampler(resource: &Resource) -> Diagnostic {
    invalid_slot(format!("{} is an image, not a sampler", Named(resource)))
}

fn given_twice(slot: &str) -> Diagnostic {
    invalid_slot(format!("`{slot}` is bound twice"))
}
