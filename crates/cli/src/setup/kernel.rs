//! The flags that launch a kernel: its sizes and its arguments.

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Data, Scalar, ScalarKind, sole_scalar};
use spirula_device::{Binding, Buffer, KernelOptions, Pipeline};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::{Layout, Sequence, Shape};

use super::data::{Given, parse};
use super::slot::Place;
use super::{invent, opaque};
use crate::report::Reporter;

/// The most work-items in a work-group whose size is left to spirula.
const USUAL_ITEMS: u32 = 256;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Kernels")]
pub struct KernelArgs {
    /// The work-items along each axis [default: one work-group]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global: Option<Sizes>,

    /// The work-items along each axis of a work-group [default: what the kernel requires, or else up to 256]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    local: Option<Sizes>,

    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global_offset: Option<Sizes>,

    /// The next argument; or `local:BYTES`, `image:FORMAT:SIZE[=DATA]` or `sampler:SETTINGS`. Its SLOT is its name, or
    /// its index from 0
    #[arg(long, value_name = "DATA", allow_hyphen_values = true)]
    arg: Vec<String>,
}

/// One to three numbers.
#[derive(Clone)]
struct Sizes(Vec<u32>);

impl Sizes {
    fn or(&self, missing: u32) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.0.get(axis).copied().unwrap_or(missing))
    }
}

fn sizes(text: &str) -> Result<Sizes, &'static str> {
    let numbers: Option<Vec<u32>> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect();
    numbers
        .filter(|it| it.len() <= 3)
        .map(Sizes)
        .ok_or("expected one to three numbers, such as 1024 or 64,64")
}

/// What the flags give a dispatch.
pub(super) struct Launch {
    pub groups: [u32; 3],
    /// The arguments that are not local memory, and the address of each.
    pub given: Vec<Given>,
    pub addresses: Vec<u64>,
    /// The bindings of those that are images or samplers.
    pub opaque: Vec<Binding>,
}

impl Launch {
    /// Adds an argument if it is an image or a sampler, and says whether it was. With no text it gets its example.
    fn add_opaque(&mut self, argument: &Argument, text: Option<&str>) -> Result<bool> {
        let example = example(argument);
        let mut binding = Binding::new(0, argument.index, self.given.len());
        let text = text.unwrap_or(example.trim_start_matches("--arg "));
        let data = match argument.kind {
            ArgumentKind::Image(ty) => {
                opaque::image(text, ty, argument.index.into()).map(|(view, data)| {
                    binding.view = Some(view);
                    data
                })
            }
            ArgumentKind::Sampler => opaque::sampler(text).map(|sampler| {
                binding.sampler = Some(sampler);
                Data::from_bytes(Vec::new())
            }),
            _ => return Ok(false),
        };
        let data = data.map_err(|error| {
            error.help(format!(
                "{}, and takes something like `{example}`",
                describe(argument)
            ))
        })?;
        self.given.push(Given {
            place: Place::Descriptor([0, argument.index, 0]),
            layout: None,
            data,
        });
        self.addresses.push(0);
        self.opaque.push(binding);
        Ok(true)
    }
}

fn local_bytes(text: &str) -> Option<Option<u32>> {
    text.trim()
        .strip_prefix("local:")
        .map(|bytes| bytes.trim().parse().ok())
}

/// What an argument holds: a value, or the elements behind a pointer.
fn element(argument: &Argument) -> &Layout {
    argument
        .layout
        .part(0)
        .filter(|_| argument.kind != ArgumentKind::Value)
        .map_or(&argument.layout, |it| it.1)
}

fn describe(argument: &Argument) -> String {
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
pub(super) fn listing(arguments: &[Argument]) -> String {
    if arguments.is_empty() {
        "it has none".into()
    } else {
        Vec::from_iter(arguments.iter().map(describe)).join("; ")
    }
}

/// A flag that would do for an argument.
fn example(argument: &Argument) -> String {
    let layout = element(argument);
    let count = if argument.kind == ArgumentKind::Value {
        1
    } else {
        64
    };
    let scalar = sole_scalar(layout).unwrap_or(Scalar::U8);
    let bytes = u64::from(layout.size.max(1)) * count;
    match (argument.kind, bytes / scalar.size() as u64) {
        (ArgumentKind::Local, _) => format!("--arg local:{bytes}"),
        (ArgumentKind::Image(ty), _) => format!("--arg {}", opaque::example(ty)),
        (ArgumentKind::Sampler, _) => "--arg sampler:nearest,clamp_to_edge".into(),
        (_, 1) => format!("--arg {scalar}:0"),
        (_, count) => format!("--arg '{scalar}[{count}]:0'"),
    }
}

impl KernelArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        self.global.is_some()
            || self.local.is_some()
            || self.global_offset.is_some()
            || !self.arg.is_empty()
    }

    /// What a pipeline is made with.
    pub fn options(&self) -> KernelOptions {
        let mut options = KernelOptions::default();
        let mut room = USUAL_ITEMS;
        let divisor = |size: u32| {
            let divisor = (1..=room.min(size))
                .rfind(|&it| size.is_multiple_of(it))
                .unwrap_or(1);
            room /= divisor;
            divisor
        };
        options.usual_size = self.global.as_ref().map(|global| global.or(1).map(divisor));
        options.local_size = self.local.as_ref().map(|local| local.or(1));
        options.global_offset = self
            .global_offset
            .as_ref()
            .map_or([0; 3], |offset| offset.or(0));
        let all = [&self.global, &self.local, &self.global_offset]
            .into_iter()
            .flatten();
        options.dimensions = all.map(|sizes| sizes.0.len() as u32).max().unwrap_or(1);
        options.local_bytes = (0..)
            .zip(&self.arg)
            .filter_map(|(n, text)| Some((n, local_bytes(text)??)))
            .collect();
        options
    }

    /// Reads the arguments, if `pipeline` is a kernel. `for_shader` says that a shader's flags have been used. With
    /// `invents`, those that the flags leave out get seeded data.
    pub(super) fn read(
        &self,
        pipeline: &Pipeline,
        for_shader: bool,
        invents: bool,
        reporter: &mut Reporter,
    ) -> Result<Option<Launch>> {
        let misuse = |what: &str, flags: &str| {
            Err(Diagnostic::usage(
                "usage",
                format!("a {what} takes {flags}"),
            ))
        };
        let kernel = match pipeline.program().kernel() {
            Some(_) if for_shader => {
                return misuse(
                    "kernel",
                    "`--global` and `--arg`, not `--groups`, `--buffer` or `--push`",
                );
            }
            None if self.is_given() => {
                return misuse(
                    "shader",
                    "`--groups` and `--buffer`, not `--global`, `--local` or `--arg`",
                );
            }
            Some(kernel) => kernel,
            None => return Ok(None),
        };
        let wanted = kernel.arguments.len();
        let count = self.arg.len();
        if count > wanted || (count < wanted && !invents) {
            let message = format!(
                "the kernel has {wanted} argument{}, but is given {count}",
                ["s", ""][usize::from(wanted == 1)]
            );
            let error = Diagnostic::usage("missing-data", message).note(listing(&kernel.arguments));
            let rest = Vec::from_iter(kernel.arguments.iter().skip(count).map(example)).join(" ");
            return Err(if rest.is_empty() {
                error
            } else {
                error.help(format!("`{rest}` gives the rest zeros"))
            });
        }
        let mut launch = Launch {
            groups: self.groups(pipeline.workgroup_size())?,
            given: Vec::new(),
            addresses: Vec::new(),
            opaque: Vec::new(),
        };
        let items = launch
            .groups
            .iter()
            .fold(pipeline.program().invocations().into(), |all: u64, &n| {
                all.saturating_mul(n.into())
            });
        for argument in &kernel.arguments {
            let text = self.arg.get(argument.index as usize);
            if launch.add_opaque(argument, text.map(|text| text.trim()))? {
                continue;
            }
            let data = match (
                text,
                text.and_then(|text| local_bytes(text)),
                argument.kind == ArgumentKind::Local,
            ) {
                (_, Some(Some(_)), true) => continue,
                (Some(text), None, false) => read_argument(argument, text)?,
                (None, _, false) => {
                    invent::contents(&[&argument.layout], items, argument.index.into())?
                }
                _ => {
                    return Err(wrong(
                        argument,
                        "invalid-data",
                        format!(
                            "{}, but is given `{}`",
                            describe(argument),
                            text.map_or("", |it| it)
                        ),
                    ));
                }
            };
            other_type(argument, &data).inspect(|warning| reporter.emit(warning));
            // The kernel's integers have no sign, and its bytes may stand for anything, so the data's own type says more.
            let is_plain = |it: Scalar| {
                it.kind() != ScalarKind::Float
                    && !matches!(element(argument).shape, Shape::Struct { .. })
            };
            let is_retyped = sole_scalar(&argument.layout)
                .zip(data.scalar())
                .is_some_and(|(it, own)| it != own && is_plain(it));
            let layout =
                (!is_retyped && element(argument).size > 0).then(|| argument.layout.clone());
            let region = pipeline
                .program()
                .regions()
                .iter()
                .position(|it| it.variable == Some(argument.id));
            launch
                .addresses
                .push(kernel.address(region.unwrap_or(0) as u32));
            launch.given.push(Given {
                place: Place::Descriptor([0, argument.index, 0]),
                layout,
                data,
            });
        }
        Ok(Some(launch))
    }

    fn groups(&self, local: [u32; 3]) -> Result<[u32; 3]> {
        let global = self.global.as_ref().map_or(local, |global| global.or(1));
        if let Some(axis) = (0..3).find(|&axis| !global[axis].is_multiple_of(local[axis])) {
            let message = format!(
                "a global size of {} is not a multiple of the work-group's {}",
                global[axis], local[axis]
            );
            let help = "round it up, and let the kernel test its id; work-groups of uneven size are not run";
            return Err(Diagnostic::usage("invalid-workgroup-size", message).help(help));
        }
        Ok([0, 1, 2].map(|axis| global[axis] / local[axis]))
    }
}

fn wrong(argument: &Argument, code: &'static str, message: String) -> Diagnostic {
    Diagnostic::usage(code, message)
        .help(format!("it takes something like `{}`", example(argument)))
}

fn read_argument(argument: &Argument, text: &str) -> Result<Data> {
    let text = text.trim();
    let layout = &*argument.layout;
    // A module does not say which integers have a sign, so a list with a negative number is taken to.
    let signed = match element(argument).shape {
        Shape::Scalar(it)
            if it.kind == spirula_ir::ScalarKind::Unsigned
                && text.starts_with(['[', '-'])
                && text.contains('-') =>
        {
            Some(format!(
                "i{}:{}",
                it.width.bits(),
                text.trim_matches(['[', ']'])
            ))
        }
        _ => None,
    };
    let data = parse(
        signed.as_deref().unwrap_or(text),
        Some(layout),
        argument.index.into(),
        "--arg",
    );
    let data = data.map_err(|error| error.note(describe(argument)))?;
    if argument.kind != ArgumentKind::Value || data.size() == u64::from(layout.size) {
        return Ok(data);
    }
    // The padding at a value's end need not be given.
    let mut end = 0;
    layout.each_scalar(0, &mut |offset, width| {
        end = end.max(offset + width.bytes())
    });
    if !(end.into()..layout.size.into()).contains(&data.size()) || !data.addresses().is_empty() {
        let message = format!(
            "{}, of {} bytes, but is given {}",
            describe(argument),
            layout.size,
            data.size()
        );
        return Err(wrong(argument, "wrong-size", message));
    }
    let mut padded = Buffer::new(layout.size.into())?;
    data.fill(&mut padded.bytes_mut()[..data.size() as usize], &|_| Ok(0))?;
    Ok(Data::from_bytes(padded.bytes().to_vec()))
}

/// Integers of any width may be packed into others, and bytes and zeros suit every type.
fn other_type(argument: &Argument, data: &Data) -> Option<Diagnostic> {
    let is_numbers = matches!(
        element(argument).shape,
        Shape::Scalar(_)
            | Shape::Sequence {
                kind: Sequence::Vector,
                ..
            }
    );
    let given = data.scalar()?;
    let declared = sole_scalar(&argument.layout).filter(|_| is_numbers)?;
    let has_float = [given, declared]
        .iter()
        .any(|scalar| scalar.kind() == ScalarKind::Float);
    let is_bytes =
        given == Scalar::U8 || (declared == Scalar::U8 && argument.kind != ArgumentKind::Value);
    (given != declared && has_float && !is_bytes && !data.is_zero()).then(|| {
        Diagnostic::warning(
            "wrong-type",
            format!("{}, but is given the bits of {given}", describe(argument)),
        )
        .help(format!(
            "nothing is converted, so give it {declared} values"
        ))
    })
}
