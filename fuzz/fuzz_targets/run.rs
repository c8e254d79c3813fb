//! What the validator accepts is run or refused by name. What the checker finds no fault in ends on the VM too.

#![no_main]

use std::sync::Arc;

use spirula_device::{Bindings, Buffer, Dispatch, Engine, Options, Pipeline};
use spirula_ir::Module;

const BUFFERS: usize = 8;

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
    let mut options = Options::default();
    (options.subgroup_size, options.checks.max_steps) =
        (4 << (module.header().generator % 6), 2000);
    for engine in [Engine::Check, Engine::Vm] {
        options.engine = engine;
        let Ok(pipeline) = Pipeline::new(module.clone(), &options) else {
            return;
        };
        let contents = Vec::from_iter(bytes.iter().copied().cycle().take(1024));
        let buffers = Vec::from_iter(
            (0..BUFFERS).map(|_| Buffer::from_bytes(&contents).expect("1 KiB is there")),
        );
        let mut dispatch = Dispatch::new([2, 1, 1]);
        dispatch.bindings = Bindings::of_buffers(&buffers).unwrap();
        (dispatch.push_constants, dispatch.threads) = (contents[..256].to_vec(), 1);
        if !pipeline
            .dispatch(&dispatch)
            .is_ok_and(|findings| findings.is_empty())
        {
            return;
        }
    }
});
