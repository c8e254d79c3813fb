//! What the validator accepts is run, or refused by name. What the checker finds no fault in also
//! ends on the VM. Under fuzzing, the lane program is verified after each of its passes.

#![no_main]

use std::sync::Arc;

use spirula_device::{Bindings, Dispatch, Engine, HostMemory, Options, Pipeline};
use spirula_ir::Module;

const BUFFERS: usize = 8;
const BUFFER_BYTES: usize = 1024;
const PUSH_CONSTANT_BYTES: usize = 256;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    spirula_fuzz::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::from_bytes(bytes) else {
        return;
    };
    if !spirula_val::validate(&module, &spirula_val::Options::default()).is_empty() {
        return;
    }
    let module = Arc::new(module);
    let contents: Vec<u8> = bytes.iter().copied().cycle().take(BUFFER_BYTES).collect();
    // Only the checker has a step limit, so it goes first.
    if runs_clean(&module, Engine::Check, &contents) {
        runs_clean(&module, Engine::Vm, &contents);
    }
});

/// Whether a dispatch on buffers that hold `contents` ends with no finding.
fn runs_clean(module: &Arc<Module>, engine: Engine, contents: &[u8]) -> bool {
    let mut options = Options::default();
    options.engine = engine;
    options.subgroup_size = 4 << (module.header().generator % 6);
    options.checks.max_steps = 2000;
    let Ok(pipeline) = Pipeline::new(module.clone(), &options) else {
        return false;
    };
    let buffers = [(); BUFFERS].map(|()| HostMemory::from_bytes(contents).expect("it is small"));
    let mut dispatch = Dispatch::new([2, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(&buffers).expect("they are few");
    dispatch.push_constants = contents[..PUSH_CONSTANT_BYTES].to_vec();
    dispatch.threads = 1;
    pipeline
        .dispatch(&dispatch)
        .is_ok_and(|outcome| outcome.is_empty())
}
