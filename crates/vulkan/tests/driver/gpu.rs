//! A device with every feature and extension on, and short ways to make and run things on it.

use std::ffi::{CStr, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, slice};

use ash::vk::{self, DescriptorType as Kind};
use bytemuck::Pod;

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
/// The GLSL extensions that every shader may use.
const EXTENSIONS: &str = "EXT_shader_explicit_arithmetic_types EXT_shader_16bit_storage EXT_shader_8bit_storage \
    EXT_scalar_block_layout EXT_nonuniform_qualifier EXT_buffer_reference EXT_samplerless_texture_functions \
    EXT_shader_image_load_formatted KHR_shader_subgroup_arithmetic KHR_shader_subgroup_ballot KHR_shader_subgroup_quad";

static LAYER_HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub fn has_layer() -> bool {
    let layers = unsafe {
        ash::Entry::load()
            .ok()
            .and_then(|entry| entry.enumerate_instance_layer_properties().ok())
    };
    layers
        .unwrap_or_default()
        .iter()
        .any(|layer| layer.layer_name_as_c_str() == Ok(LAYER))
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    eprintln!(
        "{}",
        (*data)
            .message_as_c_str()
            .unwrap_or_default()
            .to_string_lossy()
    );
    LAYER_HAS_FAILED.store(true, Ordering::Relaxed);
    vk::FALSE
}

/// Makes an object, and has the device destroy it at the end.
#[macro_export]
macro_rules! make {
    ($gpu:expr, $create:ident, $destroy:ident, $info:expr) => {{
        let handle = $gpu.$create(&$info, None).unwrap();
        $gpu.at_end(move |device| device.$destroy(handle, None));
        handle
    }};
}

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Gpu {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    device: ash::Device,
    pub queue: vk::Queue,
    pub limits: vk::PhysicalDeviceLimits,
    /// How `Debug` shows the features.
    pub features: String,
    messenger: Option<vk::DebugUtilsMessengerEXT>,
    cleanups: Mutex<Vec<Cleanup>>,
    pub entry: ash::Entry,
}

impl std::ops::Deref for Gpu {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        unsafe {
            _ = self.device_wait_idle();
            self.cleanups
                .lock()
                .unwrap()
                .drain(..)
                .rev()
                .for_each(|cleanup| cleanup(&self.device));
            self.destroy_device(None);
            let utils = ash::ext::debug_utils::Instance::new(&self.entry, &self.instance);
            self.messenger
                .inspect(|&messenger| utils.destroy_debug_utils_messenger(messenger, None));
            self.instance.destroy_instance(None);
        }
        assert!(
            !LAYER_HAS_FAILED.load(Ordering::Relaxed),
            "the validation layer has found an error"
        );
    }
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub memory: vk::DeviceMemory,
    start: *mut u8,
    pub size: u64,
}

impl Buffer {
    pub unsafe fn get<'a, T: Pod>(self) -> &'a mut [T] {
        slice::from_raw_parts_mut(self.start.cast(), self.size as usize / size_of::<T>())
    }

    pub fn info(self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo {
            buffer: self.handle,
            offset: 0,
            range: vk::WHOLE_SIZE,
        }
    }

    pub fn storage(self) -> Binding {
        Binding::buffers(Kind::STORAGE_BUFFER, &[self.info()])
    }
}

/// A binding's descriptors.
#[derive(Clone, Default)]
pub struct Binding {
    pub kind: Kind,
    pub buffers: Vec<vk::DescriptorBufferInfo>,
    pub images: Vec<vk::DescriptorImageInfo>,
    pub texels: Vec<vk::BufferView>,
}

impl Binding {
    pub fn buffers(kind: Kind, buffers: &[vk::DescriptorBufferInfo]) -> Self {
        Self {
            kind,
            buffers: buffers.to_vec(),
            ..Self::default()
        }
    }

    pub fn images(kind: Kind, views: &[vk::ImageView], sampler: vk::Sampler) -> Self {
        let info = |&image_view| vk::DescriptorImageInfo {
            sampler,
            image_view,
            image_layout: vk::ImageLayout::GENERAL,
        };
        Self {
            kind,
            images: views.iter().map(info).collect(),
            ..Self::default()
        }
    }

    pub fn texels(kind: Kind, views: &[vk::BufferView]) -> Self {
        Self {
            kind,
            texels: views.to_vec(),
            ..Self::default()
        }
    }

    pub fn count(&self) -> u32 {
        (self.buffers.len() + self.images.len() + self.texels.len()) as u32
    }

    pub fn write(&self, set: vk::DescriptorSet, binding: u32) -> vk::WriteDescriptorSet<'_> {
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding)
            .descriptor_type(self.kind);
        write
            .buffer_info(&self.buffers)
            .image_info(&self.images)
            .texel_buffer_view(&self.texels)
            .descriptor_count(self.count())
    }
}

pub fn slot<'a>(binding: u32, kind: Kind, count: u32) -> vk::DescriptorSetLayoutBinding<'a> {
    let stages = if kind == Kind::INPUT_ATTACHMENT {
        vk::ShaderStageFlags::FRAGMENT
    } else {
        vk::ShaderStageFlags::ALL
    };
    vk::DescriptorSetLayoutBinding::default()
        .binding(binding)
        .descriptor_type(kind)
        .descriptor_count(count)
        .stage_flags(stages)
}

/// A pipeline, and what to bind with it.
#[derive(Clone, Copy, Default)]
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
}

fn is_wished(wishes: &str, feature: &str) -> vk::Bool32 {
    wishes.split_whitespace().any(|it| it == feature).into()
}

fn keep_wished(group: &mut dyn std::any::Any, wishes: &str) {
    macro_rules! keep {
        ($($name:ident: $($feature:ident)*;)*) => {$(
            if let Some(group) = group.downcast_mut::<vk::$name<'static>>() {
                $(group.$feature = is_wished(wishes, stringify!($feature));)*
            }
        )*};
    }
    keep! {
        PhysicalDeviceImageRobustnessFeatures: robust_image_access;
        PhysicalDeviceRobustness2FeaturesEXT: robust_buffer_access2 robust_image_access2 null_descriptor;
        PhysicalDeviceCooperativeMatrixFeaturesKHR: cooperative_matrix_robust_buffer_access;
    }
}

impl Gpu {
    /// A feature that defines accesses out of bounds is on only if `wishes` name it, and the layer is off if they mention misuse.
    pub unsafe fn new(wishes: &str) -> Self {
        let has_layer = has_layer() && !wishes.contains("misuse");
        let direct = ash::StaticFn {
            get_instance_proc_addr: spirula_vulkan::get_instance_proc_addr,
        };
        let entry = if has_layer {
            ash::Entry::load().unwrap()
        } else {
            ash::Entry::from_static_fn(direct)
        };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let layers = [LAYER.as_ptr()];
        let extensions = [ash::ext::debug_utils::NAME.as_ptr()];
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        let instance = entry
            .create_instance(&info.enabled_layer_names(&layers[..has_layer.into()]), None)
            .unwrap();
        let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(
                vk::DebugUtilsMessageTypeFlagsEXT::GENERAL
                    | vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION,
            )
            .pfn_user_callback(Some(complain));
        let utils = ash::ext::debug_utils::Instance::new(&entry, &instance);
        let messenger =
            has_layer.then(|| utils.create_debug_utils_messenger(&listener, None).unwrap());
        let [physical] = instance.enumerate_physical_devices().unwrap()[..] else {
            panic!("there is one device")
        };

        let mut all = vk::PhysicalDeviceFeatures2::default();
        let mut features = String::new();
        macro_rules! ask {
            ($($name:ident)*) => {$(
                let group = Box::leak(Box::new(vk::$name::default()));
                instance.get_physical_device_features2(physical, &mut vk::PhysicalDeviceFeatures2::default().push_next(group));
                features += &format!("{group:?}");
                keep_wished(group, wishes);
                all = all.push_next(group);
            )*};
        }
        ask! {
            PhysicalDeviceVulkan11Features PhysicalDeviceVulkan12Features PhysicalDeviceDynamicRenderingFeatures
            PhysicalDeviceMaintenance4Features PhysicalDeviceSynchronization2Features
            PhysicalDeviceShaderIntegerDotProductFeatures PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR
            PhysicalDeviceShaderSubgroupRotateFeaturesKHR PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR
            PhysicalDeviceShaderTerminateInvocationFeatures PhysicalDeviceShaderDemoteToHelperInvocationFeatures
            PhysicalDeviceSubgroupSizeControlFeatures PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures
            PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR PhysicalDeviceImageRobustnessFeatures
            PhysicalDeviceRobustness2FeaturesEXT PhysicalDeviceShaderAtomicFloatFeaturesEXT
            PhysicalDeviceCooperativeMatrixFeaturesKHR PhysicalDeviceShaderFloatControls2FeaturesKHR
        }
        // The features of bfloat16, replicated composites and FMA, which are newer than `ash`.
        for (number, count) in [(1_000_141_000, 3), (1_000_564_000, 1), (1_000_579_000, 3)] {
            #[repr(C)]
            struct Newer(i32, *mut c_void, [vk::Bool32; 3]);
            let group = Box::into_raw(Box::new(Newer(number, std::ptr::null_mut(), [0; 3])));
            let mut query = vk::PhysicalDeviceFeatures2 {
                p_next: group.cast(),
                ..Default::default()
            };
            instance.get_physical_device_features2(physical, &mut query);
            assert_eq!((*group).2.iter().sum::<u32>(), count);
            (*group).1 = std::mem::replace(&mut all.p_next, group.cast());
        }
        all.features = instance.get_physical_device_features(physical);
        features += &format!("{:?}", all.features);
        all.features.robust_buffer_access = is_wished(wishes, "robust_buffer_access");
        let offered = instance
            .enumerate_device_extension_properties(physical)
            .unwrap();
        let extensions = Vec::from_iter(offered.iter().map(|it| it.extension_name.as_ptr()));
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0, 1.0, 0.0, 0.0])];
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        info.p_next = (&raw const all).cast();
        let device = instance.create_device(physical, &info, None).unwrap();
        let queue = device.get_device_queue(0, 0);
        let limits = instance.get_physical_device_properties(physical).limits;
        Self {
            instance,
            physical,
            device,
            queue,
            limits,
            features,
            messenger,
            cleanups: Mutex::default(),
            entry,
        }
    }

    pub fn at_end(&self, cleanup: impl FnOnce(&ash::Device) + Send + 'static) {
        self.cleanups.lock().unwrap().push(Box::new(cleanup));
    }

    pub unsafe fn properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut group = T::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut group);
        self.instance
            .get_physical_device_properties2(self.physical, &mut all);
        group
    }

    pub unsafe fn memory(&self, size: u64) -> vk::DeviceMemory {
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .push_next(&mut flags);
        make!(self, allocate_memory, free_memory, info)
    }

    /// A buffer for every use, with no memory yet.
    pub unsafe fn unbound(&self, size: u64) -> vk::Buffer {
        let usage =
            vk::BufferUsageFlags::from_raw(0x1ff) | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        make!(
            self,
            create_buffer,
            destroy_buffer,
            vk::BufferCreateInfo::default().size(size).usage(usage)
        )
    }

    /// A new buffer is zeros on this device.
    pub unsafe fn zeros(&self, size: u64) -> Buffer {
        let handle = self.unbound(size);
        let memory = self.memory(self.get_buffer_memory_requirements(handle).size);
        self.bind_buffer_memory(handle, memory, 0).unwrap();
        Buffer {
            handle,
            memory,
            start: self
                .map_memory(memory, 0, size, Default::default())
                .unwrap()
                .cast(),
            size,
        }
    }

    pub unsafe fn buffer<T: Pod>(&self, data: &[T]) -> Buffer {
        let buffer = self.zeros(size_of_val(data) as u64);
        buffer.get().copy_from_slice(data);
        buffer
    }

    pub unsafe fn texel_buffer(
        &self,
        buffer: Buffer,
        format: vk::Format,
        offset: u64,
    ) -> vk::BufferView {
        // A view's format must have each use that its buffer has.
        let can = self
            .instance
            .get_physical_device_format_properties(self.physical, format)
            .buffer_features;
        let usage = if can.contains(vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER) {
            0xc
        } else {
            0x4
        };
        let info = vk::BufferCreateInfo::default()
            .size(buffer.size)
            .usage(vk::BufferUsageFlags::from_raw(usage));
        let alias = make!(self, create_buffer, destroy_buffer, info);
        self.bind_buffer_memory(alias, buffer.memory, 0).unwrap();
        let info = vk::BufferViewCreateInfo::default()
            .buffer(alias)
            .format(format)
            .offset(offset);
        make!(
            self,
            create_buffer_view,
            destroy_buffer_view,
            info.range(vk::WHOLE_SIZE)
        )
    }

    /// `stage` is glslang's name for it. What has been compiled is kept from one run to the next.
    pub unsafe fn shader(&self, stage: &str, glsl: &str) -> vk::ShaderModule {
        let enabled = String::from_iter(
            EXTENSIONS
                .split_whitespace()
                .map(|it| format!("#extension GL_{it} : require\n")),
        );
        let text = format!("#version 460\n{enabled}{glsl}\n");
        let mut hasher = DefaultHasher::new();
        (stage, &text).hash(&mut hasher);
        let kept = format!(
            "{}/driver-{:x}.spv",
            env!("CARGO_TARGET_TMPDIR"),
            hasher.finish()
        );
        if !fs::exists(&kept).unwrap() {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let name = format!("case.{stage}");
            fs::write(folder.path().join(&name), text).unwrap();
            let mut glslang = Command::new("glslangValidator");
            let output = glslang
                .current_dir(&folder)
                .args(["-g", "--target-env", "vulkan1.2", "-o", "out", &name])
                .output();
            let output = output.unwrap();
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            );
            fs::rename(folder.path().join("out"), &kept).unwrap();
        }
        let words = ash::util::read_spv(&mut fs::File::open(kept).unwrap()).unwrap();
        make!(
            self,
            create_shader_module,
            destroy_shader_module,
            vk::ShaderModuleCreateInfo::default().code(&words)
        )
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

    pub unsafe fn layout(&self, sets: &[vk::DescriptorSetLayout]) -> vk::PipelineLayout {
        let size = self.limits.max_push_constants_size;
        let ranges = [vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::ALL,
            offset: 0,
            size,
        }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(sets)
            .push_constant_ranges(&ranges);
        make!(self, create_pipeline_layout, destroy_pipeline_layout, info)
    }

    /// A pool with room for a set of these bindings.
    pub unsafe fn pool(&self, slots: &[vk::DescriptorSetLayoutBinding<'_>]) -> vk::DescriptorPool {
        let size = |it: &vk::DescriptorSetLayoutBinding<'_>| vk::DescriptorPoolSize {
            ty: it.descriptor_type,
            descriptor_count: it.descriptor_count,
        };
        let sizes = Vec::from_iter(slots.iter().map(size));
        let flags = vk::DescriptorPoolCreateFlags::from_raw(3);
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes)
            .flags(flags);
        make!(self, create_descriptor_pool, destroy_descriptor_pool, info)
    }

    pub unsafe fn set(&self, bindings: &[Binding]) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let slots = Vec::from_iter(
            (0..)
                .zip(bindings)
                .map(|(n, it)| slot(n, it.kind, it.count())),
        );
        let layouts =
            [self.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots))];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pool(&slots))
            .set_layouts(&layouts);
        let set = self.allocate_descriptor_sets(&info).unwrap()[0];
        self.update_descriptor_sets(
            &Vec::from_iter((0..).zip(bindings).map(|(n, it)| it.write(set, n))),
            &[],
        );
        (layouts[0], set)
    }

    pub unsafe fn stage<'a>(&self, glsl: &str) -> vk::PipelineShaderStageCreateInfo<'a> {
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .name(c"main");
        stage.module(self.shader("comp", glsl))
    }

    pub unsafe fn pipeline(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
        layout: vk::PipelineLayout,
    ) -> vk::Pipeline {
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout);
        let pipeline = self
            .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            .unwrap()[0];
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

    /// Dispatches once. The push constants are the bytes from 0 up.
    pub unsafe fn dispatch(&self, program: Program, [x, y, z]: [u32; 3]) {
        let bytes = Vec::from_iter((0..self.limits.max_push_constants_size).map(|n| n as u8));
        self.run(|commands| {
            program.bind(self, commands);
            self.cmd_push_constants(
                commands,
                program.layout,
                vk::ShaderStageFlags::ALL,
                0,
                &bytes,
            );
            self.cmd_dispatch(commands, x, y, z);
        });
    }

    /// Runs one workgroup, and returns the first `count` of its array `o`. That is at binding 0, and `bindings` follow.
    pub unsafe fn compute<T: Pod>(&self, glsl: &str, bindings: &[Binding], count: usize) -> Vec<T> {
        let out = self.zeros(4 * count as u64);
        let ty = if std::any::type_name::<T>() == "f32" {
            "float"
        } else {
            "uint"
        };
        let declared = format!("layout(binding = 0) buffer Out {{ {ty} o[]; }};");
        let (directives, code): (Vec<&str>, Vec<&str>) = glsl
            .lines()
            .map(str::trim)
            .partition(|line| line.starts_with('#'));
        let stage = self.stage(&[directives, vec![&declared], code].concat().join("\n"));
        self.dispatch(
            self.program(stage, &[&[out.storage()], bindings].concat()),
            [1; 3],
        );
        out.get().to_vec()
    }

    /// A primary command buffer, or with `inherited` a secondary one, from a pool of its own.
    pub unsafe fn record(
        &self,
        inherited: Option<vk::CommandBufferInheritanceInfo<'_>>,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = make!(self, create_command_pool, destroy_command_pool, info);
        let level = if inherited.is_some() {
            vk::CommandBufferLevel::SECONDARY
        } else {
            vk::CommandBufferLevel::PRIMARY
        };
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(level)
            .command_buffer_count(1);
        let commands = self.allocate_command_buffers(&info).unwrap()[0];
        let inherited = inherited.unwrap_or_default();
        let mut flags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
        if inherited.render_pass != vk::RenderPass::null() {
            flags |= vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
        }
        self.begin_command_buffer(
            commands,
            &vk::CommandBufferBeginInfo::default()
                .flags(flags)
                .inheritance_info(&inherited),
        )
        .unwrap();
        record(commands);
        self.end_command_buffer(commands).unwrap();
        commands
    }

    pub unsafe fn submit(&self, commands: vk::CommandBuffer) {
        let commands = [commands];
        self.queue_submit(
            self.queue,
            &[vk::SubmitInfo::default().command_buffers(&commands)],
            vk::Fence::null(),
        )
        .unwrap();
        self.queue_wait_idle(self.queue).unwrap();
    }

    pub unsafe fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.submit(self.record(None, |commands| {
            record(commands);
            self.barrier(commands);
        }));
    }

    /// Orders everything before it with everything after, on the host too.
    pub unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(access)
            .dst_access_mask(access);
        self.cmd_pipeline_barrier(
            commands,
            all,
            all | vk::PipelineStageFlags::HOST,
            Default::default(),
            &[barrier],
            &[],
            &[],
        );
    }
}
