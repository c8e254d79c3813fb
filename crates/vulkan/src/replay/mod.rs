//! Saves a dispatch or a draw as an AmberScript, in a folder with its modules and the data that it
//! started from. `spirula test` and `spirula debug` then run it without the program.
//!
//! Whether a command is worth saving is only known once it has run and changed its data. So
//! [`Replay::capture`] first copies what the command may write, and [`Replay::save`] reads the rest
//! afterwards, while the queue still waits.

mod buffers;
mod descriptors;
mod draw;
mod script;

use std::path::{Path, PathBuf};
use std::{fs, io};

use spirula_device::{Dispatch, Draw, GraphicsPipeline};
use spirula_ir::reflect::Resource;

use self::buffers::SavedBuffers;
use self::descriptors::SavedDescriptor;
use self::draw::SavedDraw;
use crate::handle::Object;
use crate::pipeline::Pipeline;

/// A command that runs shaders, with their code. Any indirect parameters have been read.
#[derive(Clone, Copy)]
pub enum ShaderRun<'r> {
    Dispatch(&'r spirula_device::Pipeline, &'r Dispatch<'r>),
    Draw(&'r GraphicsPipeline, &'r Draw<'r>),
}

impl<'r> ShaderRun<'r> {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Dispatch(..) => "dispatch",
            Self::Draw(..) => "draw",
        }
    }

    /// The code of each stage, in order.
    pub fn shaders(self) -> impl Iterator<Item = &'r spirula_device::Pipeline> {
        let stages = match self {
            Self::Dispatch(code, _) => [Some(code), None],
            Self::Draw(code, _) => [Some(code.vertex()), code.fragment()],
        };
        stages.into_iter().flatten()
    }

    /// What its shaders refer to.
    pub fn resources(self) -> impl Iterator<Item = &'r Resource> {
        self.shaders().flat_map(spirula_device::Pipeline::resources)
    }

    /// Has its descriptors and push constants.
    pub fn bound(self) -> &'r Dispatch<'r> {
        match self {
            Self::Dispatch(_, dispatch) => dispatch,
            Self::Draw(_, draw) => &draw.dispatch,
        }
    }
}

/// All that is needed to run a command again.
pub struct Replay<'r> {
    /// The folder that its own folder goes in.
    parent: &'r Path,
    pipeline: &'r Object<Pipeline>,
    run: ShaderRun<'r>,
    buffers: SavedBuffers,
    descriptors: Vec<SavedDescriptor>,
    draw: Option<SavedDraw<'r>>,
}

impl<'r> Replay<'r> {
    /// This must come before the command runs.
    pub fn capture(parent: &'r Path, pipeline: &'r Object<Pipeline>, run: ShaderRun<'r>) -> Self {
        let bindings = &run.bound().bindings;
        let mut buffers = SavedBuffers::default();
        // A script's buffers get their addresses by their order, so these must come first.
        if run.shaders().any(spirula_device::Pipeline::uses_addresses) {
            buffers.add_addressable(bindings.addressable());
        }
        let descriptors = descriptors::gather(run, &mut buffers);
        let draw = match run {
            ShaderRun::Dispatch(..) => None,
            ShaderRun::Draw(_, draw) => Some(SavedDraw::new(draw, &mut buffers)),
        };
        buffers.copy_writable();
        Self {
            parent,
            pipeline,
            run,
            buffers,
            descriptors,
            draw,
        }
    }

    /// Returns the script's path. It is written last, so a folder that has one is complete.
    pub fn save(&self) -> io::Result<PathBuf> {
        let stages = &self.pipeline.stages;
        if stages
            .iter()
            .any(|stage| stage.key.entry.contains(['"', '\n']))
        {
            return Err(io::Error::other(
                "AmberScript cannot spell the entry point's name",
            ));
        }
        let name = match self.pipeline.name() {
            Some(name) => identifier(&name),
            None => format!("pipeline-{}", self.pipeline.number),
        };
        let folder = create_numbered_folder(self.parent, &name)?;
        for stage in stages {
            let module = spirula_binary::to_bytes(stage.shader.binary.words());
            let file = format!("{}.spv", script::shader_name(stage.model));
            fs::write(folder.join(file), module)?;
        }
        self.buffers.write_files(&folder)?;

        let partial = folder.join(".partial");
        let path = folder.join(format!("{}.amber", self.run.noun()));
        fs::write(&partial, self.to_string())?;
        fs::rename(partial, &path)?;
        Ok(path)
    }
}

/// A debug name as one word, which any file system and any script takes.
fn identifier(name: &str) -> String {
    const MAX_LENGTH: usize = 48;
    let letters = name.chars().take(MAX_LENGTH);
    letters
        .map(|letter| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '_'
            }
        })
        .collect()
}

/// Creates `NAME-1`, or the next that is free, so that nothing saved before is replaced.
fn create_numbered_folder(parent: &Path, name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let mut number = 1_u64;
    loop {
        let path = parent.join(format!("{name}-{number}"));
        match fs::create_dir(&path) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
        }
    }
}
