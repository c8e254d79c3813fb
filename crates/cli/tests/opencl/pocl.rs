//! Runs a kernel's source on PoCL, through the OpenCL loader.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use crate::{Argument, Case};

type Handle = *mut c_void;

const PLATFORM_NAME: u32 = 0x902;
const ANY_DEVICE: u64 = 0xffff_ffff;
const COPIED_FROM_HOST: u64 = 1 | 1 << 5;
const RGBA_FLOAT: [u32; 2] = [0x10b5, 0x10de];

pub struct Pocl {
    library: libloading::Library,
    device: usize,
}

/// Calls a function of OpenCL's, with the type of each argument and of the result.
macro_rules! cl {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "system" fn($($ty),*) -> $result>(stringify!($name).as_bytes()).unwrap()($($argument),*)
    };
}

impl Pocl {
    pub fn find() -> Option<Self> {
        let mut platforms: [Handle; 8] = [null_mut(); 8];
        let mut device: Handle = null_mut();
        // SAFETY: the signatures are those of OpenCL's headers, and each buffer has the size that is stated with it.
        unsafe {
            let library = libloading::Library::new("libOpenCL.so.1").ok()?;
            cl!(library, clGetPlatformIDs(8 => u32, platforms.as_mut_ptr() => *mut Handle, null_mut() => *mut u32) -> i32);
            let platform = platforms.into_iter().filter(|platform| !platform.is_null()).find(|&platform| {
                let mut name = [0u8; 128];
                cl!(library, clGetPlatformInfo(platform => Handle, PLATFORM_NAME => u32, name.len() => usize,
                    name.as_mut_ptr() => *mut u8, null_mut() => *mut usize) -> i32);
                name.starts_with(b"Portable Computing Language")
            })?;
            cl!(library, clGetDeviceIDs(platform => Handle, ANY_DEVICE => u64, 1 => u32,
                &raw mut device => *mut Handle, null_mut() => *mut u32) -> i32);
            (!device.is_null()).then_some(Self {
                library,
                device: device as usize,
            })
        }
    }

    /// What each buffer and image holds after the kernel has run.
    pub fn run(&self, case: &Case) -> Vec<Vec<u8>> {
        let library = &self.library;
        let device = self.device as Handle;
        let no_error = null_mut::<i32>();
        let [source, name] =
            [&case.source, &case.name].map(|text| CString::new(text.as_str()).unwrap());
        let source = source.as_ptr();
        let mut memories = Vec::new();
        // SAFETY: as above. A call that fails gives a null handle, which the next call refuses.
        unsafe {
            let context = cl!(library, clCreateContext(null() => *const isize, 1 => u32, &raw const device => *const Handle,
                null_mut() => Handle, null_mut() => Handle, no_error => *mut i32) -> Handle);
            let queue = cl!(library, clCreateCommandQueue(context => Handle, device => Handle, 0 => u64,
                no_error => *mut i32) -> Handle);
            let program = cl!(library, clCreateProgramWithSource(context => Handle, 1 => u32,
                &raw const source => *const *const c_char, null() => *const usize, no_error => *mut i32) -> Handle);
            let status = cl!(library, clBuildProgram(program => Handle, 1 => u32, &raw const device => *const Handle,
                c"-cl-std=CL3.0 -w".as_ptr() => *const c_char, null_mut() => Handle, null_mut() => Handle) -> i32);
            assert_eq!(status, 0, "PoCL cannot build the kernel");
            let kernel = cl!(library, clCreateKernel(program => Handle, name.as_ptr() => *const c_char,
                no_error => *mut i32) -> Handle);
            for (argument, index) in case.arguments.iter().zip(0..) {
                let set = |size: usize, value: *const c_void| {
                    let status = cl!(library, clSetKernelArg(kernel => Handle, index => u32, size => usize,
                        value => *const c_void) -> i32);
                    assert_eq!(status, 0, "PoCL refuses argument {index}");
                };
                match argument {
                    Argument::Local(bytes) => set(*bytes, null()),
                    Argument::Scalar(_, bytes) => set(bytes.len(), bytes.as_ptr().cast()),
                    Argument::Memory { bytes, extent, .. } => {
                        let memory = match *extent {
                            None => {
                                cl!(library, clCreateBuffer(context => Handle, COPIED_FROM_HOST => u64,
                                bytes.len() => usize, bytes.as_ptr() => *const u8, no_error => *mut i32) -> Handle)
                            }
                            Some([width, height]) => {
                                cl!(library, clCreateImage2D(context => Handle,
                                COPIED_FROM_HOST => u64, &RGBA_FLOAT => &[u32; 2], width => usize, height => usize,
                                0 => usize, bytes.as_ptr() => *const u8, no_error => *mut i32) -> Handle)
                            }
                        };
                        set(size_of::<Handle>(), (&raw const memory).cast());
                        memories.push((memory, *extent, vec![0; bytes.len()]));
                    }
                }
            }
            let status = cl!(library, clEnqueueNDRangeKernel(queue => Handle, kernel => Handle,
                case.global.len() as u32 => u32, null() => *const usize, case.global.as_ptr() => *const usize,
                case.local.as_ptr() => *const usize, 0 => u32, null_mut() => Handle, null_mut() => Handle) -> i32);
            assert_eq!(status, 0, "PoCL cannot run the kernel");
            for (memory, extent, bytes) in &mut memories {
                let status = match *extent {
                    None => {
                        cl!(library, clEnqueueReadBuffer(queue => Handle, *memory => Handle, 1 => u32, 0 => usize,
                        bytes.len() => usize, bytes.as_mut_ptr() => *mut u8, 0 => u32, null_mut() => Handle,
                        null_mut() => Handle) -> i32)
                    }
                    Some([width, height]) => {
                        cl!(library, clEnqueueReadImage(queue => Handle, *memory => Handle, 1 => u32,
                        &[0; 3] => &[usize; 3], &[width, height, 1] => &[usize; 3], 0 => usize, 0 => usize,
                        bytes.as_mut_ptr() => *mut u8, 0 => u32, null_mut() => Handle, null_mut() => Handle) -> i32)
                    }
                };
                assert_eq!(status, 0, "PoCL cannot read a result");
            }
        }
        memories.into_iter().map(|memory| memory.2).collect()
    }
}
