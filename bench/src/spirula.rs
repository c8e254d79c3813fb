//! Runs a kernel on one of spirula's engines.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use spirula_device::{Bindings, Dispatch, HostMemory, Options, Pipeline};
use spirula_ir::Module;

use crate::kernel::Kernel;
use crate::measure::Device;

pub struct Spirula {
    options: Options,
    threads: usize,
    buffers: Vec<HostMemory>,
    pipeline: Option<Pipeline>,
}

impl Spirula {
    pub fn new(options: Options, sizes: &[usize], threads: usize) -> Result<Self> {
        let buffers = sizes
            .iter()
            .map(|&size| HostMemory::new(size as u64))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            options,
            threads,
            buffers,
            pipeline: None,
        })
    }
}

impl Device for Spirula {
    fn write(&mut self, binding: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.buffers[binding]
            .write(offset as u64, bytes)
            .context("the data is larger than its buffer")
    }

    fn read(&mut self, binding: usize) -> Vec<u8> {
        self.buffers[binding].to_vec()
    }

    fn compile(&mut self, module: &[u8]) -> Result<()> {
        let module = Arc::new(Module::from_bytes(module)?);
        self.pipeline = Some(Pipeline::new(module, &self.options)?);
        Ok(())
    }

    fn dispatch(&mut self, groups: [u32; 3]) -> Result<()> {
        let pipeline = self.pipeline.as_ref().context("nothing is compiled")?;
        let mut dispatch = Dispatch::new(groups);
        dispatch.bindings = Bindings::of_buffers(&self.buffers)?;
        dispatch.threads = self.threads;
        match pipeline
            .dispatch(&dispatch)?
            .diagnostics()
            .into_iter()
            .next()
        {
            Some(problem) => Err(problem.into()),
            None => Ok(()),
        }
    }
}

/// Writes a kernel's module, lane program, LLVM IR and assembly into `folder`.
pub fn emit(kernel: &Kernel, options: &Options, folder: &Path) -> Result<()> {
    let file = |extension| folder.join(&kernel.name).with_extension(extension);
    kernel.compile(&file("spv"))?;
    let module = Arc::new(Module::from_bytes(&fs::read(file("spv"))?)?);
    let program = Pipeline::new(module, options)?.code().program().clone();
    fs::write(file("lanes"), program.to_string())?;
    let source = spirula_jit::Source::new(program, options.vector_level)?;
    fs::write(file("ll"), source.ir())?;
    Ok(fs::write(file("s"), source.assembly()?)?)
}
