//! Shaders, descriptor sets and compute pipelines.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use ash::vk::{self, DescriptorType, ShaderStageFlags};
use bytemuck::Pod;

use super::{GENERAL, Gpu, make};

/// The GLSL extensions that every shader may use.
const PREAMBLE: &str = "#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_shader_image_load_formatted : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
";

/// Compiles GLSL, or finds what an earlier run made of it. `stage` is glslang's name for it.
fn compile(stage: &str, glsl: &str) -> Vec<u32> {
    let text = format!("{PREAMBLE}{glsl}\n");
    let mut hasher = DefaultHasher::new();
    (stage, &text).hash(&mut hasher);
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let cached = cache.join(format!("driver-{:x}.spv", hasher.finish()));
    if !cached.exists() {
        let folder = tempfile::tempdir_in(cache).unwrap();
        let name = format!("case.{stage}");
        fs::write(folder.path().join(&name), text).unwrap();
        let output = Command::new("glslangValidator")
            .current_dir(&folder)
            .args(["-g", "--target-env", "vulkan1.2", "-o", "out", &name])
            .output()
            .unwrap();
        let messages = [output.stdout, output.stderr].concat();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&messages)
        );
        fs::rename(folder.path().join("out"), &cached).unwrap();
    }
    ash::util::read_spv(&mut fs::File::open(cached).unwrap()).unwrap()
}

/// The descriptors of one binding.
#[derive(Clone, Default)]
pub struct Binding {
    pub ty: DescriptorType,
    pub buffers: Vec<vk::DescriptorBufferInfo>,
    pub images: Vec<vk::DescriptorImageInfo>,
    pub texels: Vec<vk::BufferView>,
}

impl Binding {
    pub fn buffers(ty: DescriptorType, buffers: &[vk::DescriptorBufferInfo]) -> Self {
        Self {
            ty,
            buffers: buffers.to_vec(),
            ..Self::default()
        }
    }

    pub fn images(ty: DescriptorType, views: &[vk::ImageView]) -> Self {
        let info = |&view| {
            vk::DescriptorImageInfo::default()
                .image_view(view)
                .image_layout(GENERAL)
        };
        Self {
            ty,
            images: views.iter().map(info).collect(),
            ..Self::default()
        }
    }

    /// Images that are each combined with one sampler.
    pub fn combined(views: &[vk::ImageView], sampler: vk::Sampler) -> Self {
        let mut binding = Self::images(DescriptorType::COMBINED_IMAGE_SAMPLER, views);
        for image in &mut binding.images {
            image.sampler = sampler;
        }
        binding
    }

    pub fn sampler(sampler: vk::Sampler) -> Self {
        Self {
            ty: DescriptorType::SAMPLER,
            ..Self::combined(&[vk::ImageView::null()], sampler)
        }
    }

    pub fn texels(ty: DescriptorType, views: &[vk::BufferView]) -> Self {
        Self {
            ty,
            texels: views.to_vec(),
            ..Self::default()
        }
    }

    pub fn count(&self) -> u32 {
        (self.buffers.len() + self.images.len() + self.texels.len()) as u32
    }

    pub fn write(&self, set: vk::DescriptorSet, binding: u32) -> vk::WriteDescriptorSet<'_> {
        vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding)
            .descriptor_type(self.ty)
            .buffer_info(&self.buffers)
            .image_info(&self.images)
            .texel_buffer_view(&self.texels)
            .descriptor_count(self.count())
    }
}

/// A binding of a set's layout, for every stage that can have it.
pub fn layout_binding<'a>(
    binding: u32,
    ty: DescriptorType,
    count: u32,
) -> vk::DescriptorSetLayoutBinding<'a> {
    let stages = match ty {
        DescriptorType::INPUT_ATTACHMENT => ShaderStageFlags::FRAGMENT,
        _ => ShaderStageFlags::ALL,
    };
    vk::DescriptorSetLayoutBinding::default()
        .binding(binding)
        .descriptor_type(ty)
        .descriptor_count(count)
        .stage_flags(stages)
}

/// A pipeline, and the one set to bind with it.
#[derive(Clone, Copy)]
pub struct Program {
    pub pipeline: vk::Pipeline,
    pub point: vk::PipelineBindPoint,
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
}

impl Program {
    pub unsafe fn bind(self, gpu: &Gpu, commands: vk::CommandBuffer) {
        gpu.cmd_bind_pipeline(commands, self.point, self.pipeline);
        gpu.cmd_bind_descriptor_sets(commands, self.point, self.layout, 0, &[self.set], &[]);
    }

    pub unsafe fn push_constants(self, gpu: &Gpu, commands: vk::CommandBuffer, bytes: &[u8]) {
        gpu.cmd_push_constants(commands, self.layout, ShaderStageFlags::ALL, 0, bytes);
    }
}

/// The type of the array that [`Gpu::compute`] gives a shader for its results.
pub trait Output: Pod {
    const GLSL_NAME: &str;
}

impl Output for u32 {
    const GLSL_NAME: &str = "uint";
}

impl Output for f32 {
    const GLSL_NAME: &str = "float";
}

impl Gpu {
    pub unsafe fn stage_of<'a>(
        &self,
        stage: ShaderStageFlags,
        words: &[u32],
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        let module = make!(self, create_shader_module, destroy_shader_module, info);
        vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module)
            .name(c"main")
    }

    pub unsafe fn glsl_stage<'a>(
        &self,
        stage: ShaderStageFlags,
        glsl: &str,
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        let extension = match stage {
            ShaderStageFlags::VERTEX => "vert",
            ShaderStageFlags::FRAGMENT => "frag",
            _ => "comp",
        };
        self.stage_of(stage, &compile(extension, glsl))
    }

    /// A compute stage.
    pub unsafe fn stage<'a>(&self, glsl: &str) -> vk::PipelineShaderStageCreateInfo<'a> {
        self.glsl_stage(ShaderStageFlags::COMPUTE, glsl)
    }

    pub unsafe fn set_layout(
        &self,
        info: vk::DescriptorSetLayoutCreateInfo<'_>,
    ) -> vk::DescriptorSetLayout {
        make!(
            self,
            create_descriptor_set_layout,
            destroy_descriptor_set_layout,
            info
        )
    }

    /// A layout with these sets, and all the push constants that there can be.
    pub unsafe fn layout(&self, sets: &[vk::DescriptorSetLayout]) -> vk::PipelineLayout {
        let ranges = [vk::PushConstantRange {
            stage_flags: ShaderStageFlags::ALL,
            offset: 0,
            size: self.limits.max_push_constants_size,
        }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(sets)
            .push_constant_ranges(&ranges);
        make!(self, create_pipeline_layout, destroy_pipeline_layout, info)
    }

    /// A pool with room for one set of these bindings.
    pub unsafe fn pool(
        &self,
        bindings: &[vk::DescriptorSetLayoutBinding<'_>],
    ) -> vk::DescriptorPool {
        let mut sizes = Vec::new();
        for binding in bindings {
            sizes.push(vk::DescriptorPoolSize {
                ty: binding.descriptor_type,
                descriptor_count: binding.descriptor_count,
            });
        }
        let info = vk::DescriptorPoolCreateInfo::default()
            .flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND)
            .max_sets(1)
            .pool_sizes(&sizes);
        make!(self, create_descriptor_pool, destroy_descriptor_pool, info)
    }

    /// A set that has not been written yet, and its layout.
    pub unsafe fn empty_set(
        &self,
        bindings: &[vk::DescriptorSetLayoutBinding<'_>],
    ) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let layouts =
            [self.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings))];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pool(bindings))
            .set_layouts(&layouts);
        (layouts[0], self.allocate_descriptor_sets(&info).unwrap()[0])
    }

    /// A set with these bindings, numbered from 0, and its layout.
    pub unsafe fn set(&self, bindings: &[Binding]) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let numbered = (0..).zip(bindings);
        let layout: Vec<_> = numbered
            .clone()
            .map(|(number, binding)| layout_binding(number, binding.ty, binding.count()))
            .collect();
        let (layout, set) = self.empty_set(&layout);
        let writes: Vec<_> = numbered
            .map(|(number, binding)| binding.write(set, number))
            .collect();
        self.update_descriptor_sets(&writes, &[]);
        (layout, set)
    }

    pub unsafe fn pipeline(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
        layout: vk::PipelineLayout,
    ) -> vk::Pipeline {
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
            .stage(stage)
            .layout(layout);
        let pipelines = self.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        let pipeline = pipelines.unwrap()[0];
        self.at_end(move |device| device.destroy_pipeline(pipeline, None));
        pipeline
    }

    pub unsafe fn program(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
        bindings: &[Binding],
    ) -> Program {
        let (set_layout, set) = self.set(bindings);
        let layout = self.layout(&[set_layout]);
        Program {
            pipeline: self.pipeline(stage, layout),
            point: vk::PipelineBindPoint::COMPUTE,
            layout,
            set,
        }
    }

    /// Dispatches once. The push constants are the bytes 0, 1, 2 and so on.
    pub unsafe fn dispatch(&self, program: Program, [x, y, z]: [u32; 3]) {
        let bytes: Vec<u8> = (0..self.limits.max_push_constants_size)
            .map(|index| index as u8)
            .collect();
        self.run(|commands| {
            program.bind(self, commands);
            program.push_constants(self, commands, &bytes);
            self.cmd_dispatch(commands, x, y, z);
        });
    }

    /// Runs one workgroup, and returns the `count` elements of its array `o`. That is declared for
    /// it at binding 0, and `bindings` follow.
    pub unsafe fn compute<T: Output>(
        &self,
        glsl: &str,
        bindings: &[Binding],
        count: usize,
    ) -> Vec<T> {
        let output = self.zeros((count * size_of::<T>()) as u64);
        let declaration = format!(
            "layout(binding = 0) buffer Out {{ {} o[]; }};",
            T::GLSL_NAME
        );
        // The directives must stay before any declaration.
        let lines = glsl.lines().map(str::trim);
        let (directives, code): (Vec<&str>, Vec<&str>) =
            lines.partition(|line| line.starts_with('#'));
        let stage = self.stage(&[directives, vec![&declaration], code].concat().join("\n"));
        let bindings = [&[output.storage()], bindings].concat();
        self.dispatch(self.program(stage, &bindings), [1; 3]);
        output.get().to_vec()
    }
}
