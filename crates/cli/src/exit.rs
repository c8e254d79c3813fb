//! Ends the program without waiting for a compilation that is still going on in the background.
#![allow(unsafe_code)]

use std::io::Write;
use std::process::ExitCode;

unsafe extern "C" {
    safe fn _exit(status: std::ffi::c_int) -> !;
}

pub fn leave(status: u8) -> ExitCode {
    if spirula_device::is_compiling() {
        _ = std::io::stdout().flush();
        _exit(status.into());
    }
    status.into()
}
