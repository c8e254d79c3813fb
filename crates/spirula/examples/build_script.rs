//! What a `build.rs` does to validate and optimise a package's shaders. It needs only the
//! `toolchain` feature:
//!
//! ```toml
//! [build-dependencies]
//! spirula = { version = "0.1", default-features = false, features = ["toolchain"] }
//! ```

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use spirula::ValidateOptions;
use spirula::opt::Optimizer;

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo gives a build script `OUT_DIR`. As an example, this writes to a folder that is removed
    // afterwards.
    let scratch = tempfile::tempdir()?;
    let out = env::var_os("OUT_DIR").map_or(scratch.path().to_owned(), Into::into);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/shaders/scale.spvasm");
    println!("cargo::rerun-if-changed={}", source.display());

    // For a compiler's output this is `spirula::from_bytes(&fs::read(&source)?)?`.
    let words = spirula::assemble(&fs::read_to_string(&source)?, &Default::default())?;
    let vulkan = ValidateOptions::new(spirula::target_env("vulkan1.1")?);
    spirula::validate(&words, &vulkan)?;

    let mut optimizer = Optimizer::performance();
    optimizer.preserve_bindings = true;
    let optimized = spirula::optimize(&words, &optimizer)?;
    fs::write(out.join("scale.spv"), spirula::to_bytes(&optimized))?;

    assert!(optimized.len() < words.len());
    let written = spirula::from_bytes(&fs::read(out.join("scale.spv"))?)?;
    Ok(spirula::validate(&written, &vulkan)?)
}
