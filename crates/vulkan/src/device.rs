//! Instances and logical devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;
use spirula_binary::Diagnostic;
use spirula_device::{Options, Robustness};

use crate::error::{Error, Result, misuse};
use crate::features::{self, Extension};
use crate::ffi::{Given, Text};
use crate::handle::Handle;
use crate::memory::Addresses;
use crate::properties::QUEUES;
use crate::queue::Queue;
use crate::settings::SETTINGS;
use crate::sync;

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
        check_extensions(info.extensions(), features::INSTANCE_EXTENSIONS)?;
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

fn check_extensions(wanted: &[Text], offered: &[Extension]) -> Result {
    for name in wanted {
        let name = name.get().unwrap_or_default();
        if !offered
            .iter()
            .any(|extension| extension.name.to_bytes() == name.as_bytes())
        {
            return Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT.into());
        }
    }
    Ok(())
}

/// The accesses out of bounds that the features of a device define.
fn robustness(
    info: &Given<vk::DeviceCreateInfo>,
    core: Option<&vk::PhysicalDeviceFeatures>,
) -> Vec<Robustness> {
    let second = info.next::<vk::PhysicalDeviceRobustness2FeaturesEXT>();
    let images = info.next::<vk::PhysicalDeviceImageRobustnessFeatures>();
    let matrices = info.next::<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>();
    let mut enabled = Vec::new();
    if core.is_some_and(|features| features.robust_buffer_access != vk::FALSE) {
        enabled.push(Robustness::Buffers);
    }
    if images.is_some_and(|features| features.robust_image_access != vk::FALSE)
        || second.is_some_and(|features| features.robust_image_access2 != vk::FALSE)
    {
        enabled.push(Robustness::Images);
    }
    if matrices
        .is_some_and(|features| features.cooperative_matrix_robust_buffer_access != vk::FALSE)
    {
        enabled.push(Robustness::Matrices);
    }
    if second.is_some_and(|features| features.null_descriptor != vk::FALSE) {
        enabled.push(Robustness::NullDescriptors);
    }
    enabled
}

/// What a device shares with its queues and command buffers.
#[derive(Default)]
pub struct DeviceState {
    is_lost: AtomicBool,
    pub addresses: Addresses,
}

impl DeviceState {
    /// Fails if the device is lost.
    pub fn check(&self) -> Result {
        if self.is_lost.load(Ordering::Acquire) {
            return Err(vk::Result::ERROR_DEVICE_LOST.into());
        }
        Ok(())
    }

    /// After this nothing more runs, and every wait fails.
    pub fn lose(&self) {
        self.is_lost.store(true, Ordering::Release);
        sync::wake_waiters();
    }
}

pub struct Device {
    pub state: Arc<DeviceState>,
    /// What each of its pipelines starts from.
    pub options: Options,
    queues: Vec<vk::Queue>,
}

impl Device {
    pub fn new(info: &Given<vk::DeviceCreateInfo>) -> Result<Self> {
        check_extensions(info.extensions(), features::DEVICE_EXTENSIONS)?;
        let core = match info.next::<vk::PhysicalDeviceFeatures2>() {
            Some(chained) => Some(&chained.features),
            None => info.features().first(),
        };
        if let Some(name) = features::first_lacking(info, core) {
            // It is only a warning, since a program may go on to ask for less.
            let message = format!("the device does not have the feature `{name}`");
            let warning = Diagnostic::warning("unsupported", message);
            return Err(Error::Failure(
                vk::Result::ERROR_FEATURE_NOT_PRESENT,
                warning,
            ));
        }
        let mut options = SETTINGS.options.clone();
        options.checks.policy.robustness = robustness(info, core);

        let state = Arc::new(DeviceState::default());
        let wanted_queues = info.queues().iter().map(|family| family.queue_count).max();
        let queues = (0..wanted_queues.unwrap_or(0).min(QUEUES))
            .map(|_| Handle::new(Queue::new(state.clone())))
            .collect();
        Ok(Self {
            state,
            options,
            queues,
        })
    }

    pub fn queue(&self, family: u32, index: u32) -> Result<vk::Queue> {
        match self.queues.get(index as usize) {
            Some(&queue) if family == 0 => Ok(queue),
            _ => Err(misuse(format!(
                "the device has no queue {index} of family {family}"
            ))),
        }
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
        self.state.lose();
        for queue in &self.queues {
            _ = queue.destroy();
        }
    }
}
