//! Any bytes are read or refused. What is read is written back word for word, and can be
//! disassembled.

#![no_main]

use spirula_binary::Binary;
use spirula_ir::Module;
use spirula_text::{DisassembleOptions, disassemble};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    spirula_fuzz::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(binary) = Binary::from_bytes(bytes) else {
        return;
    };
    // The generator word picks the options, so that an input is still an ordinary module.
    let flag = |bit: u32| binary.header().generator >> bit & 1 != 0;
    let mut options = DisassembleOptions::default();
    options.comments = flag(0);
    options.nested_indent = flag(1);
    options.reorder_blocks = flag(2);
    options.allow_unknown = flag(3);
    let text = disassemble(&binary, &options);
    if let Ok(module) = Module::read(&binary) {
        assert_eq!(module.to_words(), binary.words());
        text.expect("a module that can be read can be shown");
    }
});
