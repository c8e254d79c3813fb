//! Images and draws on every engine, against the host's conversions and against plain models.

mod draws;
mod formats;
mod sampling;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;

use spirula_device::{Engine, Options, Pipeline, VectorLevel};
use spirula_image::{Aspect, Choice, Format, Image, View};
use spirula_ir::Module;
use spirula_spec::ExecutionModel;

/// An engine, and the widest vectors that it may use.
type Target = (Engine, VectorLevel);

fn pipeline(text: &str, stage: ExecutionModel, (engine, vector_level): Target) -> Pipeline {
    let words = spirula_text::assemble(text, &Default::default()).unwrap();
    let mut options = Options::default();
    options.stage = Some(stage);
    options.engine = engine;
    options.vector_level = vector_level;
    Pipeline::new(Arc::new(Module::from_words(&words).unwrap()), &options).unwrap()
}

fn targets() -> Vec<Target> {
    let checker = (Engine::Check, VectorLevel::host());
    support::unchecked_engines().chain([checker]).collect()
}

/// A view of each aspect of each format, in an image of this extent.
fn every_view(extent: [u32; 3]) -> Vec<View> {
    let mut views = Vec::new();
    for format in Format::all() {
        for &aspect in Aspect::ALL {
            if format.aspect(aspect).is_some() {
                let whole = Image::new(format, extent).view();
                views.push(View { aspect, ..whole });
            }
        }
    }
    views
}

fn any<T: Choice>(rng: &mut fastrand::Rng) -> T {
    T::ALL[rng.usize(..T::ALL.len())]
}
