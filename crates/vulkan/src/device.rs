//! Instances and logical devices.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk;
use spirula_binary::Diagnostic;
use spirula_device::{Options, Robustness};

use crate::error::{Error, Result, misuse};
use crate::features;
use crate::ffi::{Given, Text};
use crate::handle::Handle;
use crate::memory::Addresses;
use crate::properties::QUEUES;
use crate::queue::Queue;
use crate::settings::SETTINGS;

pub struct Instance {
    pub physical_device: vk::PhysicalDevice,
}

impl Instance {
    pub fn new(info: &Given<vk::InstanceCreateInfo>) -> Result<Self> {
        if let Some(error) = &SETTINGS.error {
            return Err(Error::Failure(
                vk::Result::ERROR_INITIALIZATION_FAILED,
                error.clone(),
            ));
        }
        have(info.extensions(), features::INSTANCE_EXTENSIONS)?;
        Ok(Self {
            physical_device: Handle::new(()),
        })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        _ = self.physical_device.destroy();
        spirula_device::stop_idle_helpers();
    }
}

fn have(wanted: &[Text], extensions: &[(&CStr, u32)]) -> Result {
    let is_known = |name: &Text| {
        extensions
            .iter()
            .any(|known| name.get().as_deref() == known.0.to_str().ok())
    };
    if wanted.iter().all(is_known) {
        Ok(())
    } else {
        Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT.into())
    }
}

fn robustness(
    info: &Given<vk::DeviceCreateInfo>,
    core: Option<&vk::PhysicalDeviceFeatures>,
) -> Vec<Robustness> {
    let second = info.next::<vk::PhysicalDeviceRobustness2FeaturesEXT>();
    let images = info
        .next::<vk::PhysicalDeviceImageRobustnessFeatures>()
        .map(|it| it.robust_image_access);
    let matrices = info.next::<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>();
    let rows = [
        (Robustness::Buffers, core.map(|it| it.robust_buffer_access)),
        (
            Robustness::Images,
            images.max(second.map(|it| it.robust_image_access2)),
        ),
        (
            Robustness::Matrices,
            matrices.map(|it| it.cooperative_matrix_robust_buffer_access),
        ),
        (
            Robustness::NullDescriptors,
            second.map(|it| it.null_descriptor),
        ),
    ];
    rows.into_iter()
        .filter(|row| row.1 > Some(vk::FALSE))
        .map(|row| row.0)
        .collect()
}

/// What a device's queues share with it.
#[derive(Default)]
pub struct Shared {
    /// Whether a command has failed. Nothing runs after that.
    pub is_lost: AtomicBool,
    pub addresses: Mutex<Addresses>,
}

impl Shared {
    pub fn check(&self) -> Result {
        if self.is_lost.load(Ordering::Acquire) {
            Err(vk::Result::ERROR_DEVICE_LOST.into())
        } else {
            Ok(())
        }
    }
}

pub struct Device {
    pub shared: Arc<Shared>,
    /// What each of its pipelines starts from.
    pub options: Options,
    queues: Vec<vk::Queue>,
}

impl Device {
    pub fn new(info: &Given<vk::DeviceCreateInfo>) -> Result<Self> {
        have(info.extensions(), features::DEVICE_EXTENSIONS)?;
        let core = info
            .next::<vk::PhysicalDeviceFeatures2>()
            .map(|it| &it.features)
            .or(info.features().first());
        if let Some(name) = features::first_lacking(info, core) {
            let warning = Diagnostic::warning(
                "unsupported",
                format!("the device does not have the feature `{name}`"),
            );
            return Err(Error::Failure(
                vk::Result::ERROR_FEATURE_NOT_PRESENT,
                warning,
            ));
        }
        let mut options = SETTINGS.options.clone();
        options.checks.policy.robustness = robustness(info, core);
        let shared = Arc::<Shared>::default();
        let count = info
            .queues()
            .iter()
            .map(|family| family.queue_count)
            .max()
            .unwrap_or(0)
            .min(QUEUES);
        let queues = (0..count)
            .map(|_| Handle::new(Queue::new(shared.clone())))
            .collect();
        Ok(Self {
            shared,
            options,
            queues,
        })
    }

    pub fn queue(&self, family: u32, index: u32) -> Result<vk::Queue> {
        let queue = self.queues.get(index as usize).filter(|_| family == 0);
        queue.copied().ok_or_else(|| {
            misuse(format!(
                "the device has no queue {index} of family {family}"
            ))
        })
    }

    pub fn wait_idle(&self) -> Result {
        self.queues
            .iter()
            .try_for_each(|queue| queue.get()?.wait_idle())
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // Whatever still waits on a queue gives up.
        crate::sync::change(|| self.shared.is_lost.store(true, Ordering::Release));
        self.queues.iter().for_each(|queue| _ = queue.destroy());
    }
}
