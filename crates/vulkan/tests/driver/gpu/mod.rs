//! A device with its features and extensions on, and short ways to make and run things on it.

mod buffer;
mod image;
mod pipeline;

use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::ext::debug_utils;
use ash::vk;

pub use self::buffer::Buffer;
pub use self::image::{BlitBox, GENERAL, Image, aspects, extent, image_2d, image_3d, offset};
pub use self::pipeline::{Binding, Program, layout_binding};
use crate::case::Case;
use crate::features::{self, Features};

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

static DEVICE_EXISTS: AtomicBool = AtomicBool::new(false);
static LAYER_HAS_OBJECTED: AtomicBool = AtomicBool::new(false);

pub fn has_layer() -> bool {
    let Ok(entry) = (unsafe { ash::Entry::load() }) else {
        return false;
    };
    let layers = unsafe { entry.enumerate_instance_layer_properties() }.unwrap_or_default();
    layers
        .iter()
        .any(|layer| layer.layer_name_as_c_str() == Ok(LAYER))
}

unsafe extern "C" {
    /// Ends the process without running its exit handlers.
    fn _exit(status: i32) -> !;
}

unsafe extern "system" fn on_layer_error(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    let message = (*data).message_as_c_str().unwrap_or_default();
    eprintln!("{}", message.to_string_lossy());
    if features::withheld().is_none() {
        LAYER_HAS_OBJECTED.store(true, Ordering::Relaxed);
    } else if DEVICE_EXISTS.load(Ordering::Relaxed) {
        // An earlier error only says that another feature depends on the withheld one.
        // The layer holds a lock here that its own exit handler would wait for.
        _exit(features::OBJECTION_STATUS);
    }
    vk::FALSE
}

/// Makes an object, and has the device destroy it at the end.
macro_rules! make {
    ($gpu:expr, $create:ident, $destroy:ident, $info:expr) => {{
        let handle = $gpu.$create(&$info, None).unwrap();
        $gpu.at_end(move |device| device.$destroy(handle, None));
        handle
    }};
}
pub(crate) use make;

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub limits: vk::PhysicalDeviceLimits,
    device: ash::Device,
    pub queue: vk::Queue,
    /// Whether buffers get device addresses. They do only in the cases that name that feature, so
    /// that these helpers do not use it on a case's behalf.
    has_addresses: bool,
    messenger: Option<vk::DebugUtilsMessengerEXT>,
    cleanups: Mutex<Vec<Cleanup>>,
}

impl Deref for Gpu {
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
            for cleanup in self.cleanups.lock().unwrap().drain(..).rev() {
                cleanup(&self.device);
            }
            self.destroy_device(None);
            if let Some(messenger) = self.messenger {
                let utils = debug_utils::Instance::new(&self.entry, &self.instance);
                utils.destroy_debug_utils_messenger(messenger, None);
            }
            self.instance.destroy_instance(None);
        }
        let has_objected = LAYER_HAS_OBJECTED.load(Ordering::Relaxed);
        assert!(!has_objected, "the validation layer has found an error");
    }
}

unsafe fn create_instance(entry: &ash::Entry, layers: &[*const c_char]) -> ash::Instance {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let extensions = [debug_utils::NAME.as_ptr()];
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_extension_names(&extensions)
        .enabled_layer_names(layers);
    entry.create_instance(&info, None).unwrap()
}

unsafe fn listen_to_layer(
    entry: &ash::Entry,
    instance: &ash::Instance,
) -> vk::DebugUtilsMessengerEXT {
    use vk::DebugUtilsMessageTypeFlagsEXT as MessageType;
    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(MessageType::GENERAL | MessageType::VALIDATION)
        .pfn_user_callback(Some(on_layer_error));
    let utils = debug_utils::Instance::new(entry, instance);
    utils.create_debug_utils_messenger(&info, None).unwrap()
}

unsafe fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    case: &Case,
) -> ash::Device {
    let mut features = Features::of(instance, physical);
    features.restrict_to(case);
    let mut offered = instance
        .enumerate_device_extension_properties(physical)
        .unwrap();
    // The layer takes each of these extensions as leave to use the feature, so it goes too.
    let stand_in = match features::withheld().as_deref() {
        Some("draw_indirect_count") => ash::khr::draw_indirect_count::NAME,
        Some("sampler_mirror_clamp_to_edge") => ash::khr::sampler_mirror_clamp_to_edge::NAME,
        Some("scalar_block_layout") => ash::ext::scalar_block_layout::NAME,
        Some("shader_draw_parameters") => ash::khr::shader_draw_parameters::NAME,
        Some("shader_maximal_reconvergence") => ash::khr::shader_maximal_reconvergence::NAME,
        Some("shader_terminate_invocation") => ash::khr::shader_terminate_invocation::NAME,
        _ => c"",
    };
    offered.retain(|extension| extension.extension_name_as_c_str() != Ok(stand_in));
    let extensions: Vec<_> = offered
        .iter()
        .map(|extension| extension.extension_name.as_ptr())
        .collect();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0, 1.0, 0.0, 0.0])];
    let mut info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions);
    info.p_next = features.chain();
    instance.create_device(physical, &info, None).unwrap()
}

impl Gpu {
    pub unsafe fn new(case: &Case) -> Self {
        let uses_layer = !case.misuses_api && has_layer();
        let entry = if uses_layer {
            ash::Entry::load().unwrap()
        } else {
            ash::Entry::from_static_fn(ash::StaticFn {
                get_instance_proc_addr: spirula_vulkan::get_instance_proc_addr,
            })
        };
        let layer = uses_layer.then_some(LAYER.as_ptr());
        let instance = create_instance(&entry, layer.as_slice());
        let messenger = uses_layer.then(|| listen_to_layer(&entry, &instance));
        let [physical] = instance.enumerate_physical_devices().unwrap()[..] else {
            panic!("there is one device")
        };
        let device = create_device(&instance, physical, case);
        DEVICE_EXISTS.store(true, Ordering::Relaxed);
        Self {
            limits: instance.get_physical_device_properties(physical).limits,
            queue: device.get_device_queue(0, 0),
            has_addresses: case.features().any(|name| name == "buffer_device_address"),
            entry,
            instance,
            physical,
            device,
            messenger,
            cleanups: Mutex::default(),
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

    pub unsafe fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        self.instance
            .get_physical_device_format_properties(self.physical, format)
    }

    pub fn debug_utils(&self) -> debug_utils::Device {
        debug_utils::Device::new(&self.instance, self)
    }

    pub unsafe fn name(&self, object: impl vk::Handle, name: &CStr) {
        let info = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(object)
            .object_name(name);
        self.debug_utils()
            .set_debug_utils_object_name(&info)
            .unwrap();
    }

    pub unsafe fn query_pool(&self, query_type: vk::QueryType, count: u32) -> vk::QueryPool {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(query_type)
            .query_count(count);
        make!(self, create_query_pool, destroy_query_pool, info)
    }

    /// Begins a command buffer from a pool of its own. With `inherited` it is a secondary one.
    pub unsafe fn begin(
        &self,
        inherited: Option<vk::CommandBufferInheritanceInfo<'_>>,
    ) -> vk::CommandBuffer {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = make!(self, create_command_pool, destroy_command_pool, info);
        let level = match inherited {
            Some(_) => vk::CommandBufferLevel::SECONDARY,
            None => vk::CommandBufferLevel::PRIMARY,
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
        let info = vk::CommandBufferBeginInfo::default()
            .flags(flags)
            .inheritance_info(&inherited);
        self.begin_command_buffer(commands, &info).unwrap();
        commands
    }

    /// A primary command buffer with what `record` puts in it.
    pub unsafe fn record(&self, record: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        let commands = self.begin(None);
        record(commands);
        self.end_command_buffer(commands).unwrap();
        commands
    }

    pub unsafe fn submit_to(
        &self,
        queue: vk::Queue,
        commands: vk::CommandBuffer,
    ) -> Result<(), vk::Result> {
        let commands = [commands];
        let batch = vk::SubmitInfo::default().command_buffers(&commands);
        self.queue_submit(queue, &[batch], vk::Fence::null())
    }

    /// Runs a command buffer to its end.
    pub unsafe fn submit(&self, commands: vk::CommandBuffer) {
        self.submit_to(self.queue, commands).unwrap();
        self.queue_wait_idle(self.queue).unwrap();
    }

    /// Runs what `record` records, and makes its results visible to the host.
    pub unsafe fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.submit(self.record(|commands| {
            record(commands);
            self.barrier(commands);
        }));
    }

    /// Orders everything before it with everything after, on the host too.
    pub unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        let before = vk::PipelineStageFlags::ALL_COMMANDS;
        let after = before | vk::PipelineStageFlags::HOST;
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(access)
            .dst_access_mask(access);
        let flags = vk::DependencyFlags::empty();
        self.cmd_pipeline_barrier(commands, before, after, flags, &[barrier], &[], &[]);
    }
}
