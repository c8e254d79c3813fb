//! The library as its users call it. The examples show the usual cases, and these tests the rest.

mod dispatch;
mod draw;
mod launch;
mod toolchain;

use spirula::{Result, Shader};

fn assemble(text: &str) -> Vec<u32> {
    spirula::assemble(text, &Default::default()).unwrap()
}

/// A shader that replaces each of four numbers by 8 times itself, plus a specialisation constant.
fn scale() -> Vec<u32> {
    assemble(include_str!("../../examples/shaders/scale.spvasm"))
}

/// What a variant of [`scale`] makes of 1, 2, 3 and 4.
fn scaled(words: &[u32]) -> [u32; 4] {
    let mut numbers = [1, 2, 3, 4];
    Shader::from_words(words)
        .unwrap()
        .dispatch([1, 1, 1])
        .bind("0:0", &mut numbers)
        .run()
        .unwrap();
    numbers
}

/// The first error's code, or `ok`.
fn code<T>(result: Result<T>) -> String {
    result.map_or_else(
        |error| error.diagnostics()[0].code.to_string(),
        |_| "ok".to_owned(),
    )
}
