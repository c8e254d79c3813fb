//! The C interface, and all of the driver's unsafe code.
//!
//! It rests on one promise: the program keeps the specification's rules for pointers. Each that a command does not ignore
//! is null or points to as many values of its type as its count says, until the command returns.
#![allow(unsafe_code)]

mod commands;
mod fields;
mod given;
pub mod newer;

use std::ffi::{CStr, c_char};

use ash::vk;
use spirula_device::Buffer;

pub use given::{Given, Packed, Text, words};

/// The newest version of the interface between the loader and a driver.
const INTERFACE_VERSION: u32 = 7;

/// `size` bytes of device memory from `offset`, if it has them all.
pub fn view(memory: &Buffer, offset: u64, size: u64) -> Option<Buffer> {
    memory.part(offset..offset.checked_add(size)?)
}

/// The driver's `vkGetInstanceProcAddr`, through which all of it is reached.
///
/// # Safety
///
/// `name` is a C string, and whatever it returns is called as the Vulkan specification says.
#[unsafe(export_name = "vk_icdGetInstanceProcAddr")]
pub unsafe extern "system" fn get_instance_proc_addr(
    _: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller says so.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    let address = match name {
        "vkGetInstanceProcAddr" | "vk_icdGetInstanceProcAddr" => {
            get_instance_proc_addr as *const ()
        }
        "vkGetDeviceProcAddr" => get_device_proc_addr as *const (),
        "vk_icdGetPhysicalDeviceProcAddr" => get_physical_device_proc_addr as *const (),
        "vk_icdNegotiateLoaderICDInterfaceVersion" => negotiate as *const (),
        // An extension's command is the one that the core took in.
        _ => [
            name,
            name.trim_end_matches("KHR"),
            name.trim_end_matches("EXT"),
        ]
        .into_iter()
        .find_map(commands::find)?,
    };
    // SAFETY: it is a function, and the caller gives it its real type.
    unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(address) }
}

unsafe extern "system" fn get_device_proc_addr(
    _: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string.
    unsafe { get_instance_proc_addr(vk::Instance::null(), name) }
}

#[unsafe(export_name = "vk_icdGetPhysicalDeviceProcAddr")]
unsafe extern "system" fn get_physical_device_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string.
    unsafe {
        get_instance_proc_addr(instance, name).filter(|_| {
            CStr::from_ptr(name)
                .to_bytes()
                .starts_with(b"vkGetPhysicalDevice")
        })
    }
}

#[unsafe(export_name = "vk_icdNegotiateLoaderICDInterfaceVersion")]
extern "system" fn negotiate(version: &mut u32) -> vk::Result {
    stay_loaded();
    *version = INTERFACE_VERSION.min(*version);
    vk::Result::SUCCESS
}

/// The loader unloads a driver with its last instance, but threads of this one may still be ending or compiling.
#[cfg(unix)]
fn stay_loaded() {
    // SAFETY: zeros are a `Dl_info`, and the library that it then names is this one, which is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const _, &raw mut found) != 0 {
            libc::dlopen(
                found.dli_fname,
                libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
            );
        }
    }
}

#[cfg(windows)]
fn stay_loaded() {
    const PIN_BY_ADDRESS: u32 = 1 | 4;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const u16, module: &mut usize) -> i32;
    }
    // SAFETY: the address is in this library.
    unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, stay_loaded as *const u16, &mut 0) };
}
