//! The flags that give a run its size and its data.

use std::path::Path;

use spirula_binary::Result;
use spirula_session::{Contents, Inputs, Mode, Slotted};

use super::axes;
use super::images::ImageArgs;
use super::kernel::KernelArgs;
use crate::input::Input;
use crate::shader::{Assignment, assignment};

#[derive(clap::Args)]
#[command(next_help_heading = "Data", after_help = DATA_HELP)]
#[group(args = ["groups", "buffer", "push", "image", "sampler", "global", "local", "global_offset", "arg"])]
pub struct DataArgs {
    /// The workgroups along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = groups)]
    groups: [u32; 3],

    /// Give a buffer its contents
    #[arg(long, value_name = "SLOT=DATA", value_parser = assignment)]
    buffer: Vec<Assignment>,

    /// The push constants
    #[arg(long, value_name = "DATA", allow_hyphen_values = true)]
    push: Option<String>,

    #[command(flatten)]
    kernel: KernelArgs,

    #[command(flatten)]
    images: ImageArgs,
}

const DATA_HELP: &str = "\
SLOT is SET:BINDING or the variable's name, with [i] for an element of a descriptor array.
DATA is one of these:
  f32:1,2.5,3            a list; the types are u8 to u64, i8 to i64 and f16 to f64
  u32[1024]:0            that many of one value, or of `iota` or `random`
  '{\"n\": 3}'             JSON, laid out by the shader's own types
  @FILE                  a .npy or .json file, or raw bytes
  &NAME                  the device address of another buffer, also inside a list or as a JSON string";

fn groups(text: &str) -> Result<[u32; 3], &'static str> {
    let counts = axes(text).ok_or("expected one to three counts, such as 64 or 16,16")?;
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)))
}

impl DataArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        let inputs = self.inputs(Mode::Lenient);
        inputs.has_shader_inputs() || !inputs.kernel.is_empty()
    }

    /// What the flags say, for a session to bind.
    pub fn inputs(&self, mode: Mode) -> Inputs<'_> {
        let mut inputs = Inputs::new(mode);
        inputs.groups = self.groups;
        for Assignment { key, value } in &self.buffer {
            inputs
                .buffers
                .push(Slotted::new(key, Contents::Text(value)));
        }
        inputs.push_constants = self.push.as_deref().map(Contents::Text);
        inputs.kernel = self.kernel.inputs();
        inputs.standard_input = Some(|| Ok(Input::read(Path::new("-"))?.bytes));
        self.images.add_to(&mut inputs);
        inputs
    }
}
