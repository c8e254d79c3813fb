//! What several test programs need.

use std::io::Write;

use spirula_device::{Engine, VectorLevel};

/// The VM and the JIT, at each vector level that this processor has.
pub fn unchecked_engines() -> impl Iterator<Item = (Engine, VectorLevel)> {
    let engines = [Engine::Vm]
        .into_iter()
        .chain(has_llvm().then_some(Engine::Jit));
    engines.flat_map(|engine| VectorLevel::available().map(move |level| (engine, level)))
}

/// Whether the JIT can be tested. If not, this says so once, past the test harness's capture.
fn has_llvm() -> bool {
    static SAID: std::sync::Once = std::sync::Once::new();
    let Err(error) = spirula_llvm::version() else {
        return true;
    };
    assert!(
        std::env::var_os("SPIRULA_REQUIRE_TOOLS").is_none(),
        "{error}"
    );
    SAID.call_once(|| _ = writeln!(std::io::stderr(), "skipped the JIT: {error}"));
    false
}
