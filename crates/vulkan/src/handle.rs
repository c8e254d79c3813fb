//! The table from handles to objects, and the names that the program gives them.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock, RwLockWriteGuard};

use ash::vk;
use rustc_hash::FxHashMap;
use spirula_device::command;

use crate::error::{Result, lock, misuse};
use crate::{descriptor, device, image, memory, pass, pipeline, queue, record, sync};

/// What the loader expects in the first word of a dispatchable object, before it puts its own table
/// there.
const LOADER_MAGIC: usize = 0x01CD_C0DE;

type Objects = FxHashMap<u64, Arc<dyn Named>>;

static OBJECTS: LazyLock<RwLock<Objects>> = LazyLock::new(Default::default);

/// What a handle stands for. After it is destroyed, it lives on while a command or another object
/// refers to it.
#[repr(C)]
pub struct Object<T> {
    /// The loader writes here, so it must come first.
    loader: AtomicUsize,
    name: Mutex<Option<String>>,
    inner: T,
}

pub type Ref<T> = Arc<Object<T>>;

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> Object<T> {
    /// Its debug name.
    pub fn name(&self) -> Option<String> {
        lock(&self.name).clone()
    }

    /// Names it for a message, as "the buffer `vertices`", or without a name as "a buffer".
    pub fn called(&self, noun: &str) -> String {
        match self.name() {
            Some(name) => format!("the {noun} `{name}`"),
            None => format!("a {noun}"),
        }
    }
}

trait Named: Any + Send + Sync {
    fn rename(&self, name: Option<String>);
}

impl<T: Any + Send + Sync> Named for Object<T> {
    fn rename(&self, name: Option<String>) {
        *lock(&self.name) = name;
    }
}

fn find(handle: u64) -> Option<Arc<dyn Named>> {
    let objects = OBJECTS.read().unwrap_or_else(PoisonError::into_inner);
    objects.get(&handle).cloned()
}

fn objects_mut() -> RwLockWriteGuard<'static, Objects> {
    OBJECTS.write().unwrap_or_else(PoisonError::into_inner)
}

/// Names any object. The loader and layers have objects of their own, which are passed over.
pub fn rename(handle: u64, name: Option<String>) {
    if let Some(object) = find(handle) {
        object.rename(name.filter(|name| !name.is_empty()));
    }
}

/// A type of Vulkan handle, and the type of object that it stands for.
pub trait Handle: vk::Handle + Copy {
    type Target: Any + Send + Sync;
    const NAME: &str;
    /// Whether the loader writes through it, so that it must be its object's address.
    const IS_DISPATCHABLE: bool;

    fn new(inner: Self::Target) -> Self {
        // Odd numbers are no object's address, and are never given out twice.
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let object = Arc::new(Object {
            loader: LOADER_MAGIC.into(),
            name: Mutex::default(),
            inner,
        });
        let raw = if Self::IS_DISPATCHABLE {
            Arc::as_ptr(&object).expose_provenance() as u64
        } else {
            NEXT.fetch_add(2, Ordering::Relaxed)
        };
        objects_mut().insert(raw, object);
        Self::from_raw(raw)
    }

    fn get(self) -> Result<Ref<Self::Target>> {
        let object = find(self.as_raw()).map(|object| object as Arc<dyn Any + Send + Sync>);
        match object.map(Arc::downcast) {
            Some(Ok(object)) => Ok(object),
            _ if self.is_null() => Err(misuse(format!("a Vk{} is null", Self::NAME))),
            _ => Err(misuse(format!(
                "a Vk{} has been destroyed, or was never made",
                Self::NAME
            ))),
        }
    }

    /// As [`get`](Self::get), where a null handle is allowed.
    fn optional(self) -> Result<Option<Ref<Self::Target>>> {
        (!self.is_null()).then(|| self.get()).transpose()
    }

    fn destroy(self) -> Result {
        // The object is dropped after the table is unlocked, since it may destroy others.
        let _object = self.optional()?;
        objects_mut().remove(&self.as_raw());
        Ok(())
    }
}

/// The objects of several handles.
pub fn all<H: Handle>(handles: &[H]) -> Result<Vec<Ref<H::Target>>> {
    handles.iter().map(|handle| handle.get()).collect()
}

/// The command buffers or descriptor sets that were allocated from a pool, and that end with it.
pub struct Pool<H: Handle> {
    members: Mutex<FxHashMap<u64, H>>,
}

impl<H: Handle> Default for Pool<H> {
    fn default() -> Self {
        Self {
            members: Mutex::default(),
        }
    }
}

impl<H: Handle> Pool<H> {
    pub fn allocate(&self, inner: H::Target) -> H {
        let handle = H::new(inner);
        lock(&self.members).insert(handle.as_raw(), handle);
        handle
    }

    pub fn members(&self) -> Vec<H> {
        lock(&self.members).values().copied().collect()
    }

    pub fn free(&self, handles: &[H]) -> Result {
        for handle in handles {
            lock(&self.members).remove(&handle.as_raw());
            handle.destroy()?;
        }
        Ok(())
    }

    pub fn free_all(&self) -> Result {
        self.free(&self.members())
    }
}

impl<H: Handle> Drop for Pool<H> {
    fn drop(&mut self) {
        _ = self.free_all();
    }
}

macro_rules! handles {
    (dispatchable = $dispatchable:literal; $($handle:ident => $target:ty,)*) => {$(
        impl Handle for vk::$handle {
            type Target = $target;
            const NAME: &str = stringify!($handle);
            const IS_DISPATCHABLE: bool = $dispatchable;
        }
    )*};
}

handles! {
    dispatchable = true;
    Instance => device::Instance,
    PhysicalDevice => (),
    Device => device::Device,
    Queue => queue::Queue,
    CommandBuffer => record::CommandBuffer,
}

handles! {
    dispatchable = false;
    DeviceMemory => memory::DeviceMemory,
    Buffer => memory::Buffer,
    BufferView => image::BufferView,
    Image => image::Image,
    ImageView => image::ImageView,
    Sampler => spirula_image::Sampler,
    RenderPass => Arc<command::RenderPass>,
    Framebuffer => pass::Framebuffer,
    DescriptorSetLayout => descriptor::SetLayout,
    DescriptorPool => Pool<vk::DescriptorSet>,
    DescriptorSet => descriptor::Set,
    DescriptorUpdateTemplate => descriptor::Template,
    PipelineLayout => descriptor::PipelineLayout,
    ShaderModule => pipeline::ShaderModule,
    PipelineCache => pipeline::PipelineCache,
    Pipeline => pipeline::Pipeline,
    CommandPool => Pool<vk::CommandBuffer>,
    Fence => sync::Fence,
    Event => command::Event,
    Semaphore => sync::Semaphore,
    QueryPool => command::QueryPool,
}
