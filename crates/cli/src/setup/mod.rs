//! From the command line to a dispatch and back: the pipeline, the buffers that it starts with, and its results.
//!
//! Each step has flags of its own, so that a command takes the ones that it needs.

mod data;
mod fit;
mod images;
mod invent;
mod kernel;
mod opaque;
mod results;
mod slot;
mod work;

use std::sync::Arc;

use spirula_binary::{Fault, Result};
use spirula_device::{Options, Pipeline};
use spirula_ir::{SpecValues, reflect};
use spirula_source::Shader;

pub use data::{Bound, DataArgs};
pub use results::ResultArgs;
pub use work::{Profile, Work};

use crate::report::Reporter;
use crate::shader;

/// A shader that is ready for its data.
pub struct Prepared {
    pub pipeline: Work,
    /// The specialisation constants that the pipeline was made with.
    pub spec: SpecValues,
}

impl Prepared {
    /// Validates, specialises and lowers an entry point of `shader`.
    pub fn new(
        shader: &Shader,
        entry: Option<&str>,
        mut options: Options,
        reporter: &mut Reporter,
    ) -> Result<Self> {
        let module = shader::validated(shader, reporter)?;
        reflect::entry_point(&module, entry).map_err(|error| match error.fault {
            Fault::Usage => error.help("choose one with `--entry NAME`"),
            _ => error,
        })?;
        (options.entry, options.spec) = (entry.map(String::from), shader.spec_values(&module)?);
        let pipeline = Pipeline::new(Arc::new(module), &options)
            .map_err(|error| shader::located(shader, error))?;
        Ok(Self {
            pipeline: Work::new(pipeline)?,
            spec: options.spec,
        })
    }
}
