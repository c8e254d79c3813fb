//! The flags that launch a kernel: its sizes and its arguments.

use spirula_session::{ArgumentInput, KernelInputs};

use super::axes;

#[derive(clap::Args)]
#[command(next_help_heading = "Kernels")]
pub struct KernelArgs {
    /// The work-items along each axis [default: one work-group]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global: Option<Sizes>,

    /// The work-items along each axis of a work-group [default: what the kernel requires, or else
    /// up to 256]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    local: Option<Sizes>,

    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global_offset: Option<Sizes>,

    /// The next argument; or `local:BYTES`, `image:FORMAT:SIZE[=DATA]` or `sampler:SETTINGS`. Its
    /// SLOT is its name, or its index from 0
    #[arg(long, value_name = "DATA", allow_hyphen_values = true)]
    arg: Vec<String>,
}

/// One to three numbers. To clap, a plain `Vec` would mean a flag that is given several times.
type Sizes = Vec<u32>;

fn sizes(text: &str) -> Result<Sizes, &'static str> {
    axes(text).ok_or("expected one to three numbers, such as 1024 or 64,64")
}

impl KernelArgs {
    pub fn inputs(&self) -> KernelInputs<'_> {
        let arguments = self.arg.iter().map(|text| ArgumentInput::Text(text));
        KernelInputs {
            global_size: self.global.clone(),
            local_size: self.local.clone(),
            global_offset: self.global_offset.clone(),
            arguments: arguments.collect(),
        }
    }
}
