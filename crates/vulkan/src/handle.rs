//! The table from handles to objects, and the names that the program gives them.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};

use ash::vk;
use rustc_hash::FxHashMap;

use crate::error::{Result, lock, misuse};
use crate::{command, descriptor, device, image, memory, pass, pipeline, query, queue, sync};

/// What the loader expects in the first word of a dispatchable object, before it puts its own table there.
const LOADER_MAGIC: usize = 0x01CD_C0DE;

static OBJECTS: LazyLock<RwLock<FxHashMap<u64, Arc<dyn Named>>>> = LazyLock::new(Default::default);

/// What a handle stands for. It lives on after its destruction while a command or another object refers to it.
#[repr(C)]
pub struct Object<T> {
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

    /// `the buffer `NAME``, or else `a buffer`.
    pub fn called(&self, kind: &str) -> String {
        self.name().map_or_else(
            || format!("a {kind}"),
            |name| format!("the {kind} `{name}`"),
        )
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
    OBJECTS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .get(&handle)
        .cloned()
}

/// Names any object. The loader and layers have objects of their own, which are passed over.
pub fn rename(handle: u64, name: Option<String>) {
    find(handle).inspect(|object| object.rename(name.filter(|name| !name.is_empty())));
}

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
        let raw = match Self::IS_DISPATCHABLE {
            true => Arc::as_ptr(&object).expose_provenance() as u64,
            false => NEXT.fetch_add(2, Ordering::Relaxed),
        };
        OBJECTS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(raw, object);
        Self::from_raw(raw)
    }

    fn get(self) -> Result<Ref<Self::Target>> {
        let found = find(self.as_raw())
            .and_then(|object| (object as Arc<dyn Any + Send + Sync>).downcast().ok());
        let why = if self.is_null() {
            "is null"
        } else {
            "has been destroyed, or was never made"
        };
        found.ok_or_else(|| misuse(format!("a Vk{} {why}", Self::NAME)))
    }

    /// As [`get`](Self::get), where a null handle is allowed.
    fn optional(self) -> Result<Option<Ref<Self::Target>>> {
        (!self.is_null()).then(|| self.get()).transpose()
    }

    fn destroy(self) -> Result {
        // The object is dropped after the table is unlocked, since it may destroy others.
        let _object = self.optional()?;
        OBJECTS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&self.as_raw());
        Ok(())
    }
}

/// The objects of several handles.
pub fn all<H: Handle>(handles: &[H]) -> Result<Vec<Ref<H::Target>>> {
    handles.iter().map(|handle| handle.get()).collect()
}

/// The command buffers or descriptor sets that were allocated from a pool, and that end with it.
pub struct Pool<H: Handle>(Mutex<FxHashMap<u64, H>>);

impl<H: Handle> Default for Pool<H> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<H: Handle> Pool<H> {
    pub fn allocate(&self, inner: H::Target) -> H {
        let handle = H::new(inner);
        lock(&self.0).insert(handle.as_raw(), handle);
        handle
    }

    pub fn members(&self) -> Vec<H> {
        lock(&self.0).values().copied().collect()
    }

    pub fn free(&self, handles: &[H]) -> Result {
        handles.iter().try_for_each(|handle| {
            lock(&self.0).remove(&handle.as_raw());
            handle.destroy()
        })
    }
}

impl<H: Handle> Drop for Pool<H> {
    fn drop(&mut self) {
        _ = self.free(&self.members());
    }
}

macro_rules! handles {
    ($dispatchable:literal: $($handle:ident => $target:ty,)*) => {$(
        impl Handle for vk::$handle {
            type Target = $target;
            const NAME: &str = stringify!($handle);
            const IS_DISPATCHABLE: bool = $dispatchable;
        }
    )*};
}

handles! { true:
    Instance => device::Instance,
    PhysicalDevice => (),
    Device => device::Device,
    Queue => queue::Queue,
    CommandBuffer => command::CommandBuffer,
}

handles! { false:
    DeviceMemory => spirula_device::Buffer,
    Buffer => memory::Buffer,
    BufferView => image::BufferView,
    Image => image::Image,
    ImageView => image::ImageView,
    Sampler => spirula_image::Sampler,
    RenderPass => pass::RenderPass,
    Framebuffer => pass::Framebuffer,
    DescriptorSetLayout => descriptor::SetLayout,
    DescriptorPool => Pool<vk::DescriptorSet>,
    DescriptorSet => descriptor::Set,
    DescriptorUpdateTemplate => descriptor::Template,
    PipelineLayout => descriptor::PipelineLayout,
    ShaderModule => pipeline::Shader,
    PipelineCache => pipeline::Cache,
    Pipeline => pipeline::Pipeline,
    CommandPool => Pool<vk::CommandBuffer>,
    Fence => sync::Signal,
    Event => sync::Signal,
    Semaphore => sync::Semaphore,
    QueryPool => query::QueryPool,
}
