//! What an OpenCL kernel is launched with: its sizes and its arguments.

pub(crate) mod notation;

use std::fmt;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Scalar, sole_scalar};
use spirula_device::KernelOptions;
use spirula_image::Sampler;
use spirula_ir::Layout;
use spirula_ir::kernel::{Argument, ArgumentKind};

use crate::{HostImage, HostSlice};

/// The most work-items in a work-group whose size is left to spirula.
const USUAL_WORK_ITEMS: u32 = 256;
/// How many elements an example gives to a pointer.
const EXAMPLE_ELEMENTS: u64 = 64;

/// The sizes and the arguments of a launch. Each size has one to three numbers, and the most that
/// any has is what `get_work_dim` gives.
#[derive(Default)]
pub struct KernelInputs<'a> {
    /// The work-items along each axis. By default there is one work-group.
    pub global_size: Option<Vec<u32>>,
    /// Those of a work-group. By default they are what the kernel requires, or else up to 256.
    pub local_size: Option<Vec<u32>>,
    /// The global id of the first work-item.
    pub global_offset: Option<Vec<u32>>,
    /// One for each parameter, in order.
    pub arguments: Vec<ArgumentInput<'a>>,
}

/// What one parameter of a kernel is given.
pub enum ArgumentInput<'a> {
    /// Data as for a buffer, or `local:BYTES`, `image:FORMAT:SIZE[=DATA]` or `sampler:SETTINGS`.
    Text(&'a str),
    /// A number, a vector or a struct.
    Value(HostSlice<'a>),
    /// Global or constant memory.
    Buffer(HostSlice<'a>),
    /// This many bytes of local memory.
    Local(u32),
    /// An image.
    Image(HostImage<'a>),
    /// A sampler.
    Sampler(Sampler),
}

impl fmt::Display for ArgumentInput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "`{text}`"),
            Self::Value(slice) => write!(f, "a value of `{}`", slice.element.name),
            Self::Buffer(slice) => write!(f, "a buffer of `{}`", slice.element.name),
            Self::Local(_) => f.write_str("local memory"),
            Self::Image(_) => f.write_str("an image"),
            Self::Sampler(_) => f.write_str("a sampler"),
        }
    }
}

impl KernelInputs<'_> {
    /// Whether it has no size and no argument.
    pub fn is_empty(&self) -> bool {
        self.sizes().next().is_none() && self.arguments.is_empty()
    }

    fn sizes(&self) -> impl Iterator<Item = &Vec<u32>> {
        let sizes = [&self.global_size, &self.local_size, &self.global_offset];
        sizes.into_iter().flatten()
    }

    /// The part of a launch that the kernel's code is specialised to.
    pub fn options(&self) -> Result<KernelOptions> {
        if let Some(size) = self.sizes().find(|size| !(1..=3).contains(&size.len())) {
            let message = format!("a kernel has one to three axes, not {}", size.len());
            return Err(Diagnostic::usage("invalid-workgroup-size", message));
        }
        let mut options = KernelOptions::default();
        options.usual_size = three_axes(&self.global_size, 1).map(usual_local_size);
        options.local_size = three_axes(&self.local_size, 1);
        options.global_offset = three_axes(&self.global_offset, 0).unwrap_or_default();
        options.dimensions = self.sizes().map(Vec::len).max().unwrap_or(1) as u32;
        for (index, argument) in (0..).zip(&self.arguments) {
            let local_bytes = match argument {
                &ArgumentInput::Local(bytes) => Some(bytes),
                ArgumentInput::Text(text) => notation::parse_local(text),
                _ => None,
            };
            if let Some(bytes) = local_bytes {
                options.local_bytes.insert(index, bytes);
            }
        }
        Ok(options)
    }

    /// The work-groups along each axis, given the size of one.
    pub(crate) fn groups(&self, local_size: [u32; 3]) -> Result<[u32; 3]> {
        let global_size = three_axes(&self.global_size, 1).unwrap_or(local_size);
        let mut groups = [0; 3];
        for (axis, count) in groups.iter_mut().enumerate() {
            let global = global_size[axis];
            let local = local_size[axis];
            if !global.is_multiple_of(local) {
                let message = format!(
                    "a global size of {global} is not a multiple of the work-group's {local}"
                );
                let help = "round it up, and let the kernel test its id; \
                            work-groups of uneven size are not run";
                return Err(Diagnostic::usage("invalid-workgroup-size", message).help(help));
            }
            *count = global / local;
        }
        Ok(groups)
    }
}

/// A size, with `missing` along the axes that it leaves out.
fn three_axes(size: &Option<Vec<u32>>, missing: u32) -> Option<[u32; 3]> {
    let size = size.as_ref()?;
    Some([0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(missing)))
}

/// Along each axis in turn, the greatest divisor of the global size that there is still room for.
fn usual_local_size(global_size: [u32; 3]) -> [u32; 3] {
    let mut room = USUAL_WORK_ITEMS;
    global_size.map(|size| {
        let divisor = (1..=room.min(size))
            .rfind(|&divisor| size.is_multiple_of(divisor))
            .unwrap_or(1);
        room /= divisor;
        divisor
    })
}

/// Something that would do for an argument. It displays as the text of that argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentExample {
    /// A value that is all zeros.
    Value {
        /// The type of its parts.
        scalar: Scalar,
        /// How many it has.
        count: u64,
    },
    /// A buffer of zeros.
    Buffer {
        /// Their type.
        scalar: Scalar,
        /// How many.
        count: u64,
    },
    /// This many bytes of local memory.
    Local(u64),
    /// A small image of floats.
    Image {
        /// How many numbers its size has, counting that of an array's layers.
        axes: usize,
    },
    /// A sampler.
    Sampler,
}

impl ArgumentExample {
    pub(crate) fn of(argument: &Argument) -> Self {
        let element = element(argument);
        let scalar = sole_scalar(element).unwrap_or(Scalar::U8);
        let element_bytes = u64::from(element.size.max(1));
        let scalars_in = |bytes: u64| bytes / scalar.size() as u64;
        match argument.kind {
            ArgumentKind::Value => Self::Value {
                scalar,
                count: scalars_in(element_bytes),
            },
            ArgumentKind::Local => Self::Local(element_bytes * EXAMPLE_ELEMENTS),
            ArgumentKind::Image(ty) => Self::Image {
                axes: notation::size_numbers(ty),
            },
            ArgumentKind::Sampler => Self::Sampler,
            _ => Self::Buffer {
                scalar,
                count: scalars_in(element_bytes * EXAMPLE_ELEMENTS),
            },
        }
    }
}

impl fmt::Display for ArgumentExample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Value { scalar, count: 1 } => write!(f, "{scalar}:0"),
            Self::Value { scalar, count } | Self::Buffer { scalar, count } => {
                write!(f, "{scalar}[{count}]:0")
            }
            Self::Local(bytes) => write!(f, "local:{bytes}"),
            Self::Image { axes } => {
                write!(f, "image:r32g32b32a32_sfloat:{}", vec!["8"; axes].join("x"))
            }
            Self::Sampler => f.write_str("sampler:nearest,clamp_to_edge"),
        }
    }
}

/// The type of a value, or of each element behind a pointer.
pub(crate) fn element(argument: &Argument) -> &Layout {
    match argument.layout.part(0) {
        Some((_, element)) if argument.kind != ArgumentKind::Value => element,
        _ => &argument.layout,
    }
}

/// A clause such as ``argument 0 (`values`) points to global `f32` ``.
pub(crate) fn describe(argument: &Argument) -> String {
    let space = match argument.kind {
        ArgumentKind::Global => "global",
        ArgumentKind::Constant => "constant",
        ArgumentKind::Local => "local",
        ArgumentKind::Image(_) => return format!("{argument} is an image"),
        ArgumentKind::Sampler => return format!("{argument} is a sampler"),
        _ => return format!("{argument} is a `{:#}`", argument.layout),
    };
    format!("{argument} points to {space} `{:#}`", element(argument))
}

/// A note with all of a kernel's arguments.
pub(crate) fn describe_all(arguments: &[Argument]) -> String {
    if arguments.is_empty() {
        return "it has none".to_owned();
    }
    let clauses: Vec<String> = arguments.iter().map(describe).collect();
    clauses.join("; ")
}
