//! What several test programs need.
#![allow(dead_code, reason = "each program uses only some of it")]

use std::io::Write;
use std::sync::{Arc, OnceLock};

use spirula_device::{Bindings, Dispatch, Engine, HostMemory, Options, VectorLevel};
use spirula_ir::Module;

/// The VM and the JIT, at each vector level that this processor has.
pub fn unchecked_engines() -> impl Iterator<Item = (Engine, VectorLevel)> {
    let engines = [Engine::Vm]
        .into_iter()
        .chain(has_llvm().then_some(Engine::Jit));
    engines.flat_map(|engine| VectorLevel::available().map(move |level| (engine, level)))
}

/// Whether the JIT can be tested. If not, this says so once, past the test harness's capture.
pub fn has_llvm() -> bool {
    static HAS_LLVM: OnceLock<bool> = OnceLock::new();
    *HAS_LLVM.get_or_init(|| {
        let Err(error) = spirula_llvm::version() else {
            return true;
        };
        let is_required = std::env::var_os("SPIRULA_REQUIRE_TOOLS").is_some();
        assert!(!is_required, "{error}");
        _ = writeln!(std::io::stderr(), "skipped the JIT: {error}");
        false
    })
}

/// The module that some assembly gives.
pub fn assemble(text: &str) -> Arc<Module> {
    let words = spirula_text::assemble(text, &Default::default());
    let words = words.unwrap_or_else(|error| panic!("{error}\n{text}"));
    Arc::new(Module::from_words(&words).unwrap())
}

pub fn options(engine: Engine, level: VectorLevel) -> Options {
    let mut options = Options::default();
    options.engine = engine;
    options.vector_level = level;
    options
}

/// A dispatch of a row of workgroups, with buffer `n` at binding `n`.
pub fn dispatch<'a>(workgroups: u32, buffers: &[HostMemory]) -> Dispatch<'a> {
    let mut dispatch = Dispatch::new([workgroups, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(buffers).unwrap();
    dispatch
}

/// The 32-bit words in a buffer.
pub fn words(buffer: &HostMemory) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(&buffer.to_vec())
}
