//! Images and draws on every engine, against the host's conversions and against plain models.

mod draws;
mod formats;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;

use spirula_device::{Engine, Options, Pipeline, VectorLevel};
use spirula_ir::Module;
use spirula_spec::ExecutionModel;

fn pipeline(
    text: &str,
    stage: ExecutionModel,
    (engine, vector_level): (Engine, VectorLevel),
) -> Pipeline {
    let words = spirula_text::assemble(text, &Default::default()).unwrap();
    let mut options = Options::default();
    (options.stage, options.engine, options.vector_level) = (Some(stage), engine, vector_level);
    Pipeline::new(Arc::new(Module::from_words(&words).unwrap()), &options).unwrap()
}

fn engines() -> Vec<(Engine, VectorLevel)> {
    support::unchecked_engines()
        .chain([(Engine::Check, VectorLevel::host())])
        .collect()
}
