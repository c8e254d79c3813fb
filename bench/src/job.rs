//! A dispatch or some draws with all their data, and how spirula runs them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use spirula_device::command::{self, ClearValue, Command, ImageView, Transfer};
use spirula_device::{GraphicsPipeline, HostMemory, Options, Pipeline};
use spirula_image::{Aspect, Color, Image, View};
use spirula_ir::Module;
use spirula_source::Shader;

use crate::description::{Attachment, Draw};

fn transfer(transfer: Transfer) -> Result<()> {
    command::run(&[Command::Transfer(transfer)], &Default::default())?;
    Ok(())
}

/// The words of a GLSL shader, whose stage its name gives.
pub fn compile(name: &str, text: &str) -> Result<Vec<u32>> {
    let mut options = spirula_source::Options::default();
    options.target_env = Some("vulkan1.1".parse().map_err(|why: String| anyhow!(why))?);
    Ok(Shader::load(text.as_bytes(), Path::new(name), &options)?
        .binary
        .into_words())
}

/// What to run. Every descriptor is in set 0, and every image starts its buffer.
#[derive(Clone)]
pub struct Job {
    /// A compute shader, or a vertex and a fragment shader.
    pub shaders: Vec<Vec<u32>>,
    /// The first contents of each buffer and image. An attachment has none.
    pub buffers: Vec<Vec<u8>>,
    /// They all have the attachments and the descriptors of the first. A compute shader has only its `dispatch`.
    pub draws: Vec<Draw>,
    /// What each run first clears the attachments to, by [`Aspect`].
    pub clear: [Color; 3],
}

impl Job {
    /// Each attachment, and the aspect that it is for.
    pub fn attachments(&self) -> impl Iterator<Item = (Attachment, Aspect)> + use<> {
        let draw = &self.draws[0];
        let colors: Vec<_> = draw
            .colors
            .iter()
            .flatten()
            .map(|&(attachment, _)| (attachment, Aspect::Color))
            .collect();
        colors
            .into_iter()
            .chain(draw.depth.zip(Some(Aspect::Depth)))
            .chain(draw.stencil.zip(Some(Aspect::Stencil)))
    }

    /// The image in a buffer, if it holds one.
    pub fn image(&self, buffer: usize) -> Option<Image> {
        let bound = self.draws[0]
            .bindings
            .iter()
            .filter_map(|binding| Some((binding.buffer, binding.view?)));
        let attached = self
            .attachments()
            .map(|(attachment, _)| (attachment.buffer, attachment.view));
        let (_, view) = bound.chain(attached).find(|&(index, _)| index == buffer)?;
        Some(view.image)
    }

    /// The bytes that a buffer takes.
    pub fn size(&self, buffer: usize) -> usize {
        self.buffers[buffer]
            .len()
            .max(self.image(buffer).map_or(0, |image| image.bytes() as usize))
    }
}

/// Something that holds a job's data.
pub trait Runner {
    /// Makes the pipelines.
    fn compile(&mut self) -> Result<()>;

    /// Clears the attachments, and runs the job to its end.
    fn run(&mut self) -> Result<()>;

    /// A buffer's bytes. A colour attachment with several samples is resolved.
    fn read(&mut self, buffer: usize) -> Result<Vec<u8>>;
}

/// A job on one of spirula's engines.
pub struct Ours {
    /// Its draws may be changed between runs.
    pub job: Job,
    options: Options,
    buffers: Vec<HostMemory>,
    compute: Option<Pipeline>,
    graphics: Option<GraphicsPipeline>,
}

impl Ours {
    /// Takes over the job's data.
    pub fn new(mut job: Job, options: Options) -> Result<Self> {
        let mut buffers = Vec::new();
        for index in 0..job.buffers.len() {
            let buffer = HostMemory::new(job.size(index) as u64)?;
            let bytes = std::mem::take(&mut job.buffers[index]);
            buffer.view().overwrite(&bytes);
            buffers.push(buffer);
        }
        Ok(Self {
            job,
            options,
            buffers,
            compute: None,
            graphics: None,
        })
    }
}

impl Runner for Ours {
    fn compile(&mut self) -> Result<()> {
        let stage =
            |words: &Vec<u32>| Pipeline::new(Arc::new(Module::from_words(words)?), &self.options);
        match &self.job.shaders[..] {
            [vertex, fragment] => {
                self.graphics = Some(GraphicsPipeline::new(
                    stage(vertex)?,
                    Some(stage(fragment)?),
                )?)
            }
            shaders => self.compute = Some(stage(&shaders[0])?),
        }
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        for (attachment, aspect) in self.job.attachments() {
            let view = View {
                aspect,
                ..attachment.view
            };
            let memory = self.buffers[attachment.buffer].clone();
            transfer(Transfer::ClearImage {
                image: ImageView { memory, view },
                value: ClearValue::Color(self.job.clear[aspect as usize]),
            })?;
        }
        for draw in &self.job.draws {
            let draw = &draw.on(&self.buffers)?;
            let findings = if let Some(pipeline) = &self.compute {
                pipeline.dispatch(&draw.dispatch)?.diagnostics()
            } else {
                let drawn = self
                    .graphics
                    .as_ref()
                    .context("nothing is compiled")?
                    .draw(draw)?;
                [drawn.vertex.diagnostics(), drawn.fragment.diagnostics()].concat()
            };
            findings.into_iter().next().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn read(&mut self, buffer: usize) -> Result<Vec<u8>> {
        let Some(image) = self.job.image(buffer).filter(|image| image.samples > 1) else {
            return Ok(self.buffers[buffer].to_vec());
        };
        let single = Image {
            samples: 1,
            ..image
        };
        let resolved = HostMemory::new(single.bytes())?;
        let source = ImageView {
            memory: self.buffers[buffer].clone(),
            view: image.view(),
        };
        let destination = ImageView {
            memory: resolved.clone(),
            view: single.view(),
        };
        transfer(Transfer::resolve(source, destination))?;
        Ok(resolved.to_vec())
    }
}
