//! The C interface, and all of the driver's unsafe code.
//!
//! It rests on one promise: the program keeps the specification's rules for pointers. Each pointer
//! that a call does not ignore is null, or points to as many values of its type as its count says,
//! until the call returns.
#![allow(unsafe_code)]

mod calls;
mod fields;
mod given;
pub mod newer;
mod recording;
mod table;

use std::ffi::{CStr, c_char};

use ash::vk;

pub use given::{Given, Packed, Text, clear_value};

/// The newest version of the interface between the loader and a driver.
const INTERFACE_VERSION: u32 = 7;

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
        _ => find_call(name)?,
    };
    // SAFETY: it is a function, and the caller gives it its real type.
    unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(address) }
}

/// The function for a name. An extension's call is the same as the one that the core took in.
fn find_call(name: &str) -> Option<*const ()> {
    let find = |name| calls::find(name).or_else(|| recording::find(name));
    let core_name = name.strip_suffix("KHR").or(name.strip_suffix("EXT"));
    find(name).or_else(|| find(core_name?))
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
    let text = unsafe { CStr::from_ptr(name) }.to_bytes();
    if !text.starts_with(b"vkGetPhysicalDevice") {
        return None;
    }
    // SAFETY: as above.
    unsafe { get_instance_proc_addr(instance, name) }
}

#[unsafe(export_name = "vk_icdNegotiateLoaderICDInterfaceVersion")]
extern "system" fn negotiate(version: &mut u32) -> vk::Result {
    stay_loaded();
    *version = INTERFACE_VERSION.min(*version);
    vk::Result::SUCCESS
}

/// Keeps the library in the process. The loader unloads a driver with its last instance, but this
/// one's threads may still be ending.
#[cfg(unix)]
fn stay_loaded() {
    // SAFETY: zeros are a `Dl_info`, and the library that it then names is this one.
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
