//! Any text is assembled or refused. If the result can be disassembled, that text can be assembled
//! again.

#![no_main]

use spirula_binary::Binary;
use spirula_text::{AssembleOptions, DisassembleOptions, assemble, assemble_mapped, disassemble};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut options = AssembleOptions::default();
    options.preserve_numeric_ids = text.len() % 2 == 0;
    let Ok((words, map)) = assemble_mapped(text, &options) else {
        return;
    };
    let Ok(binary) = Binary::from_words(words) else {
        return;
    };
    if let Some(inst) = binary.instructions().flatten().last() {
        map.locate(text, inst.at())
            .expect("each instruction has a place in the text");
    }
    // A raw word, as in `!0x10000`, can say what no text without one can.
    if !text.contains(&b'!')
        && let Ok(shown) = disassemble(&binary, &DisassembleOptions::default())
    {
        assemble(&shown, &AssembleOptions::default())
            .expect("the disassembler writes what the assembler reads");
    }
});
