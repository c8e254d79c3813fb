//! The validator answers for any module that can be read, and each of its errors is at one of the
//! instructions.

#![no_main]

use spirula_ir::Module;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    spirula_fuzz::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::from_bytes(bytes) else {
        return;
    };
    let options = spirula_fuzz::options(module.header().generator);
    for error in spirula_val::validate(&module, &options) {
        for location in &error.locations {
            let inst = location.word.and_then(|word| module.inst_at(word));
            assert!(inst.is_some(), "{error} has no place");
        }
    }
});
