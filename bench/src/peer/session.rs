//! One job's memory, descriptors and commands on a driver.

use anyhow::{Context, Result};
use ash::vk::{self, DescriptorType};
use spirula_image::{Aspect, Numeric};
use spirula_ir::Module;
use spirula_ir::reflect::{Reflection, Resource};
use spirula_spec::{Dim, Op};

use super::{Objects, Peer, vk_format};
use crate::description::{Attachment, Binding, Draw};
use crate::{Job, Runner};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
/// Each kind of resource, as reflection names it.
const KINDS: [(&str, DescriptorType); 7] = [
    ("storage buffer", DescriptorType::STORAGE_BUFFER),
    ("uniform buffer", DescriptorType::UNIFORM_BUFFER),
    ("storage texel buffer", DescriptorType::STORAGE_TEXEL_BUFFER),
    ("uniform texel buffer", DescriptorType::UNIFORM_TEXEL_BUFFER),
    (
        "combined image sampler",
        DescriptorType::COMBINED_IMAGE_SAMPLER,
    ),
    ("storage image", DescriptorType::STORAGE_IMAGE),
    ("sampled image", DescriptorType::SAMPLED_IMAGE),
];

/// A job on a driver.
pub struct Session<'p> {
    job: Job,
    objects: Objects<'p>,
    /// By the job's buffers. Each is either a buffer with its mapped bytes, or an image.
    buffers: Vec<Option<(vk::Buffer, *mut [u8])>>,
    images: Vec<Option<vk::Image>>,
    attached: Vec<vk::ImageView>,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    pipelines: Vec<vk::Pipeline>,
}

impl<'p> Session<'p> {
    /// Takes over the job's data.
    pub fn new(peer: &'p Peer, job: Job) -> Result<Self> {
        let count = job.buffers.len();
        let mut this = Self {
            job,
            objects: Objects::new(peer),
            buffers: vec![None; count],
            images: vec![None; count],
            attached: vec![vk::ImageView::null(); count],
            layout: vk::PipelineLayout::null(),
            set: vk::DescriptorSet::null(),
            pipelines: Vec::new(),
        };
        for (Attachment { buffer, view, .. }, aspect) in this.job.attachments() {
            let usage = match aspect {
                Aspect::Color => vk::ImageUsageFlags::COLOR_ATTACHMENT,
                _ => vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
            };
            let image = this.image(buffer, vk::ImageViewType::TYPE_2D, usage)?;
            this.attached[buffer] =
                this.objects
                    .view(image, &view, vk::ImageViewType::TYPE_2D, true)?;
        }
        this.bind()?;
        for index in 0..count {
            if this.images[index].is_none() {
                this.buffer(index)?;
            }
        }
        Ok(this)
    }

    fn buffer(&mut self, index: usize) -> Result<vk::Buffer> {
        if self.buffers[index].is_none() {
            let bytes = std::mem::take(&mut self.job.buffers[index]);
            let (_, mapped) = *self.buffers[index].insert(self.objects.buffer(bytes.len())?);
            // SAFETY: the bytes are mapped, and nothing else uses them.
            unsafe { (*mapped).copy_from_slice(&bytes) };
        }
        Ok(self.handle(index))
    }

    fn handle(&self, index: usize) -> vk::Buffer {
        self.buffers[index].map_or(vk::Buffer::null(), |(handle, _)| handle)
    }

    fn image(
        &mut self,
        index: usize,
        ty: vk::ImageViewType,
        usage: vk::ImageUsageFlags,
    ) -> Result<vk::Image> {
        if let Some(handle) = self.images[index] {
            return Ok(handle);
        }
        let image = self.job.image(index).context("no image")?;
        let bytes = std::mem::take(&mut self.job.buffers[index]);
        let handle = *self.images[index].insert(self.objects.image(&image, ty, usage)?);
        if !bytes.is_empty() {
            self.objects.upload(handle, &image, &bytes)?;
        }
        Ok(handle)
    }

    /// Makes the descriptors that the shaders declare.
    fn bind(&mut self) -> Result<()> {
        let modules = self
            .job
            .shaders
            .iter()
            .map(|words| Module::from_words(words))
            .collect::<Result<Vec<_>, _>>()?;
        let declared: Vec<_> = modules
            .iter()
            .flat_map(|module| Reflection::new(module, &Default::default()).resources)
            .collect();
        let compares = modules.iter().any(|module| {
            let insts = module
                .functions()
                .flat_map(|function| module.subtree(function));
            insts
                .map(|inst| module.op(inst))
                .any(|op: Op| op.name().contains("Dref"))
        });
        let describe = |&binding: &Binding| {
            let resource = declared
                .iter()
                .find(|resource| resource.binding == Some(binding.binding))?;
            let &(_, ty) = KINDS
                .iter()
                .find(|&&(name, _)| name == resource.kind_name())?;
            Some((binding, resource, ty))
        };
        let described: Vec<_> = self.job.draws[0]
            .bindings
            .iter()
            .filter_map(describe)
            .collect();
        let slot = vk::DescriptorSetLayoutBinding::default()
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::ALL);
        let slots: Vec<_> = described
            .iter()
            .map(|&(binding, _, ty)| slot.binding(binding.binding).descriptor_type(ty))
            .collect();
        let sizes = KINDS.map(|(_, ty)| vk::DescriptorPoolSize {
            ty,
            descriptor_count: slots.len() as u32 + 1,
        });
        let device = &self.objects.peer.device;
        let objects = &mut self.objects;
        // SAFETY: each call gets handles that earlier calls made.
        unsafe {
            let set = device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots),
                None,
            )?;
            let sets = [objects.own(set, ash::Device::destroy_descriptor_set_layout)];
            let layout = device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )?;
            self.layout = objects.own(layout, ash::Device::destroy_pipeline_layout);
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default()
                    .max_sets(1)
                    .pool_sizes(&sizes),
                None,
            )?;
            let info = vk::DescriptorSetAllocateInfo::default().set_layouts(&sets);
            self.set = device.allocate_descriptor_sets(
                &info.descriptor_pool(objects.own(pool, ash::Device::destroy_descriptor_pool)),
            )?[0];
        }
        described
            .into_iter()
            .try_for_each(|(binding, resource, kind)| {
                self.describe(binding, resource, kind, compares)
            })
    }

    fn describe(
        &mut self,
        binding: Binding,
        resource: &Resource,
        kind: DescriptorType,
        compares: bool,
    ) -> Result<()> {
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.set)
            .dst_binding(binding.binding)
            .descriptor_type(kind);
        let device = &self.objects.peer.device;
        let buffers = &mut [Default::default()];
        let texels = &mut [Default::default()];
        let images = &mut [Default::default()];
        let write = match resource.image.zip(binding.view) {
            None => {
                buffers[0] = vk::DescriptorBufferInfo::default()
                    .buffer(self.buffer(binding.buffer)?)
                    .range(vk::WHOLE_SIZE);
                write.buffer_info(buffers)
            }
            Some((declared, view)) if declared.dim == Dim::Buffer => {
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(self.buffer(binding.buffer)?)
                    .range(vk::WHOLE_SIZE);
                // SAFETY: the buffer is this device's.
                let made = unsafe {
                    device.create_buffer_view(&info.format(vk_format(view.image.format)), None)?
                };
                texels[0] = self.objects.own(made, ash::Device::destroy_buffer_view);
                write.texel_buffer_view(texels)
            }
            Some((declared, view)) => {
                let ty = match (declared.dim, declared.arrayed) {
                    (Dim::Cube, true) => vk::ImageViewType::CUBE_ARRAY,
                    (dim, arrayed) => {
                        vk::ImageViewType::from_raw(dim.0 as i32 + 4 * i32::from(arrayed))
                    }
                };
                let usage = if declared.storage {
                    vk::ImageUsageFlags::STORAGE
                } else {
                    vk::ImageUsageFlags::SAMPLED
                };
                let image = self.image(binding.buffer, ty, usage)?;
                let is_integer = view.texel().numeric().is_integer();
                let sampler = binding
                    .sampler
                    .map(|sampler| self.objects.sampler(&sampler, compares, is_integer))
                    .transpose()?;
                let image_view = self.objects.view(image, &view, ty, false)?;
                images[0] = vk::DescriptorImageInfo {
                    sampler: sampler.unwrap_or_default(),
                    image_view,
                    image_layout: GENERAL,
                };
                write.image_info(images)
            }
        };
        // SAFETY: the set has this slot.
        unsafe { device.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    fn cleared(&self, attachment: Option<Attachment>) -> vk::RenderingAttachmentInfo<'static> {
        let Some(Attachment { buffer, view, .. }) = attachment else {
            return Default::default();
        };
        let [color, [depth, ..], [stencil, ..]] = self.job.clear;
        let value = match (view.image.format.first_aspect(), view.texel().numeric()) {
            (Aspect::Color, Numeric::Uint | Numeric::Sint) => vk::ClearValue {
                color: vk::ClearColorValue {
                    int32: color.map(|channel| channel as i32),
                },
            },
            (Aspect::Color, _) => vk::ClearValue {
                color: vk::ClearColorValue {
                    float32: color.map(|channel| channel as f32),
                },
            },
            _ => vk::ClearValue {
                depth_stencil: vk::ClearDepthStencilValue {
                    depth: depth as f32,
                    stencil: stencil as u32,
                },
            },
        };
        let info = vk::RenderingAttachmentInfo::default()
            .image_view(self.attached[buffer])
            .image_layout(GENERAL);
        info.load_op(vk::AttachmentLoadOp::CLEAR).clear_value(value)
    }

    /// # Safety
    ///
    /// `commands` must be rendering, with the draw's pipeline bound.
    unsafe fn draw(&self, device: &ash::Device, commands: vk::CommandBuffer, draw: &Draw) {
        let count = draw.vertices.len() as u32;
        let instances = draw.instances.len() as u32;
        let first = draw.vertices.start;
        // SAFETY: the buffers are this device's.
        unsafe {
            for (binding, attribute) in (0..).zip(&draw.attributes) {
                device.cmd_bind_vertex_buffers(
                    commands,
                    binding,
                    &[self.handle(attribute.buffer)],
                    &[attribute.offset],
                );
            }
            let Some(indices) = draw.indices else {
                return device.cmd_draw(commands, count, instances, first, draw.instances.start);
            };
            let ty = if indices.bytes == 2 {
                vk::IndexType::UINT16
            } else {
                vk::IndexType::UINT32
            };
            device.cmd_bind_index_buffer(commands, self.handle(indices.buffer), indices.offset, ty);
            device.cmd_draw_indexed(
                commands,
                count,
                instances,
                first,
                indices.vertex_offset,
                draw.instances.start,
            );
        }
    }
}

impl Runner for Session<'_> {
    fn compile(&mut self) -> Result<()> {
        let device = &self.objects.peer.device;
        let objects = &mut self.objects;
        let mut stages = Vec::new();
        let kinds = match self.job.shaders.len() {
            1 => &[vk::ShaderStageFlags::COMPUTE][..],
            _ => &[vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT],
        };
        for (words, &kind) in self.job.shaders.iter().zip(kinds) {
            // SAFETY: the module is glslang's.
            let module = unsafe {
                device.create_shader_module(
                    &vk::ShaderModuleCreateInfo::default().code(words),
                    None,
                )?
            };
            let module = objects.own(module, ash::Device::destroy_shader_module);
            stages.push(
                vk::PipelineShaderStageCreateInfo::default()
                    .stage(kind)
                    .module(module)
                    .name(c"main"),
            );
        }
        if let [stage] = stages[..] {
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            // SAFETY: the handles are this device's.
            let made = unsafe {
                device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            };
            self.pipelines = vec![objects.own(
                made.map_err(|(_, error)| error)?[0],
                ash::Device::destroy_pipeline,
            )];
            return Ok(());
        }
        self.pipelines = self
            .job
            .draws
            .iter()
            .map(|draw| objects.graphics(&stages, self.layout, draw))
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let first = &self.job.draws[0];
        let is_compute = self.job.shaders.len() == 1;
        let point = if is_compute {
            vk::PipelineBindPoint::COMPUTE
        } else {
            vk::PipelineBindPoint::GRAPHICS
        };
        let colors: Vec<_> = first
            .colors
            .iter()
            .map(|color| self.cleared(color.map(|(attachment, _)| attachment)))
            .collect();
        let depth = self.cleared(first.depth);
        let stencil = self.cleared(first.stencil);
        let [width, height, _] = self
            .job
            .attachments()
            .next()
            .map_or([0; 3], |(attachment, _)| attachment.view.extent());
        let rendering = vk::RenderingInfo::default()
            .render_area(vk::Extent2D { width, height }.into())
            .layer_count(1);
        let rendering = rendering
            .color_attachments(&colors)
            .depth_attachment(&depth)
            .stencil_attachment(&stencil);
        // SAFETY: the handles are this device's, and each pipeline was made for these attachments.
        self.objects.submit(|device, commands| unsafe {
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            if is_compute {
                let [x, y, z] = first.dispatch.groups;
                device.cmd_bind_pipeline(commands, point, self.pipelines[0]);
                return device.cmd_dispatch(commands, x, y, z);
            }
            device.cmd_begin_rendering(commands, &rendering);
            for (draw, &pipeline) in self.job.draws.iter().zip(&self.pipelines) {
                device.cmd_bind_pipeline(commands, point, pipeline);
                self.draw(device, commands, draw);
            }
            device.cmd_end_rendering(commands);
        })
    }

    fn read(&mut self, buffer: usize) -> Result<Vec<u8>> {
        match (
            self.buffers[buffer],
            self.images[buffer].zip(self.job.image(buffer)),
        ) {
            // SAFETY: the bytes are mapped, and the queue is idle.
            (Some((_, mapped)), _) => Ok(unsafe { (*mapped).to_vec() }),
            (None, image) => image
                .context("no image")
                .and_then(|(handle, image)| self.objects.download(handle, &image)),
        }
    }
}
