//! The flags that give a dispatch its size and its data, and the buffers that they make.
//!
//! No copy of a buffer is kept. Its [`Data`] writes it, from its file if it has one, and writes it again for a repeat.

use std::path::Path;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result, Severity};
use spirula_data::{Data, View};
use spirula_device::{Binding, Buffer, Dispatch, Draw, Pipeline};
use spirula_ir::Layout;
use spirula_ir::reflect::{Count, Resource, ResourceKind};

use super::images::{ImageArgs, Images};
use super::kernel::KernelArgs;
use super::slot::{Called, Place, Slots};
use super::{Prepared, fit, invent};
use crate::input::Input;
use crate::locate::in_file;
use crate::report::Reporter;
use crate::shader::assignment;

#[derive(clap::Args)]
#[command(next_help_heading = "Data", after_help = DATA_HELP)]
#[group(args = ["groups", "buffer", "push", "image", "sampler", "global", "local", "global_offset", "arg"])]
pub struct DataArgs {
    /// The workgroups along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = groups)]
    groups: [u32; 3],

    /// Give a buffer its contents
    #[arg(long, value_name = "SLOT=DATA", value_parser = assignment)]
    buffer: Vec<(String, String)>,

    /// The push constants
    #[arg(long, value_name = "DATA", allow_hyphen_values = true)]
    push: Option<String>,

    #[command(flatten)]
    pub kernel: KernelArgs,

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
    let counts: Option<Vec<u32>> = text
        .split(',')
        .map(|count| count.trim().parse().ok())
        .collect();
    let counts = counts
        .filter(|counts| counts.len() <= 3)
        .ok_or("expected one to three counts, such as 64 or 16,16")?;
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)))
}

/// One `--buffer` or `--arg`.
pub(super) struct Given {
    pub place: Place,
    pub layout: Option<Arc<Layout>>,
    pub data: Data,
}

/// The memory of a dispatch.
pub struct Bound {
    /// In the order of their flags, and then the images'.
    pub buffers: Vec<Buffer>,
    given: Vec<Given>,
    images: Images,
    slots: Slots,
    groups: [u32; 3],
    push_constants: Vec<u8>,
    /// In a kernel, the address of each buffer.
    addresses: Option<Vec<u64>>,
    /// The bindings of a kernel's images and samplers.
    opaque: Vec<Binding>,
}

impl DataArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        self.kernel.is_given() || self.is_for_shader()
    }

    /// These flags but for those that name a slot.
    pub fn without_slots(&self) -> Self {
        let groups = self.groups;
        let push = self.push.clone();
        let kernel = self.kernel.clone();
        Self {
            groups,
            push,
            kernel,
            buffer: Vec::new(),
            images: ImageArgs::default(),
        }
    }

    fn is_for_shader(&self) -> bool {
        self.groups != [1; 3]
            || !self.buffer.is_empty()
            || self.push.is_some()
            || self.images.is_given()
    }

    /// Makes and fills the buffers, if they are all that `prepared` needs.
    pub fn bind(&self, prepared: &Prepared, reporter: &mut Reporter) -> Result<Bound> {
        self.make(prepared, reporter, false)
    }

    /// As [`DataArgs::bind`], with seeded data for whatever the flags leave out.
    pub fn bind_or_invent(&self, prepared: &Prepared, reporter: &mut Reporter) -> Result<Bound> {
        self.make(prepared, reporter, true)
    }

    fn make(&self, prepared: &Prepared, reporter: &mut Reporter, invents: bool) -> Result<Bound> {
        let slots = Slots::new(prepared);
        let resources = prepared.pipeline.resources();
        if let Some(launch) =
            self.kernel
                .read(&prepared.pipeline, self.is_for_shader(), invents, reporter)?
        {
            let groups = launch.groups;
            let given = launch.given;
            let addresses = Some(launch.addresses);
            let buffers = given
                .iter()
                .map(|it| Buffer::new(it.data.size()))
                .collect::<Result<_>>()?;
            let images = Images::none(prepared, given.len());
            let mut bound = Bound {
                buffers,
                given,
                images,
                slots,
                groups,
                push_constants: Vec::new(),
                addresses,
                opaque: launch.opaque,
            };
            return bound.fill(|it| !it.data.is_zero()).map(|()| bound);
        }
        let block = resources
            .iter()
            .find(|resource| resource.kind == ResourceKind::PushConstants);
        let layout = block.and_then(|block| block.layout.as_deref());
        let mut push = self
            .push
            .as_ref()
            .map(|text| parse(text, layout, u64::MAX, "--push"))
            .transpose()?;
        let mut given = self.read(&slots, push.as_ref())?;
        if invents {
            self.invent(&prepared.pipeline, &mut given)?;
            if push.is_none() {
                push = layout
                    .map(|layout| invent::contents(&[layout], 0, u64::MAX))
                    .transpose()?;
            }
        }

        let mut remarks = survey(resources, &given, push.as_ref());
        remarks.sort_by_key(|remark| remark.severity);
        let last_error = remarks.pop_if(|remark| remark.severity == Severity::Error);
        remarks.iter().for_each(|remark| reporter.emit(remark));
        last_error.map_or(Ok(()), Err)?;

        let mut buffers = given
            .iter()
            .map(|it| Buffer::new(it.data.size()))
            .collect::<Result<_>>()?;
        let images = self.images.bind(prepared, &mut buffers, invents)?;
        let groups = self.groups;
        let push_constants = Vec::new();
        let mut bound = Bound {
            buffers,
            given,
            images,
            slots,
            groups,
            push_constants,
            addresses: None,
            opaque: Vec::new(),
        };
        bound.fill(|it| !it.data.is_zero())?;
        if let Some(push) = push {
            let mut bytes = Buffer::new(push.size())?;
            push.fill(bytes.bytes_mut(), &|name| {
                address(&bound.slots, &bound.given, name)
            })?;
            bound.push_constants = bytes.bytes().to_vec();
        }
        Ok(bound)
    }

    /// Adds a buffer for each descriptor of a variable that has none. An array of no fixed length gets a few.
    fn invent(&self, pipeline: &Pipeline, given: &mut Vec<Given>) -> Result<()> {
        let counts = self.groups.into_iter().chain(pipeline.workgroup_size());
        let invocations = counts.fold(1, |all: u64, count| all.saturating_mul(count.into()));
        for resource in pipeline.resources() {
            let is_new = |_: &u32| !given.iter().any(|it| it.place.belongs_to(resource));
            let Some(binding) = resource
                .binding
                .filter(is_new)
                .filter(|_| resource.layout.is_some())
            else {
                continue;
            };
            let views = pipeline
                .resources()
                .iter()
                .filter(|it| (it.set, it.binding) == (resource.set, resource.binding));
            let layouts = Vec::from_iter(views.filter_map(|it| it.layout.as_deref()));
            let count = match resource.count {
                Count::Single => 1,
                Count::Fixed(count) => count.min(invent::MAX_DESCRIPTORS),
                Count::Runtime => invent::MAX_DESCRIPTORS,
            };
            for element in 0..count {
                let data = invent::contents(&layouts, invocations, given.len() as u64)?;
                given.push(Given {
                    place: Place::Descriptor([resource.set, binding, element]),
                    layout: resource.layout.clone(),
                    data,
                });
            }
        }
        Ok(())
    }

    /// Reads each `--buffer`. One with a name of its own takes its type from the first pointer to it, so it waits
    /// until that has been read.
    fn read(&self, slots: &Slots, push: Option<&Data>) -> Result<Vec<Given>> {
        let found = self
            .buffer
            .iter()
            .map(|(slot, _)| slots.find(slot))
            .collect::<Result<Vec<_>>>()?;
        if let Some(second) =
            (0..found.len()).find(|&n| found[..n].iter().any(|other| other.0 == found[n].0))
        {
            let message = format!("the buffer `{}` is given twice", self.buffer[second].0);
            return Err(Diagnostic::usage("invalid-slot", message));
        }
        let targets = |data: &Data| {
            let pointee = |ty| {
                slots
                    .reflection
                    .pointees
                    .iter()
                    .find(|it| Some(it.0) == ty)
                    .map(|it| it.1.clone())
            };
            let target = |name: &String| {
                found
                    .iter()
                    .position(|it| matches!(&it.0, Place::Free(own) if own == name))
            };
            Vec::from_iter(
                data.addresses()
                    .iter()
                    .filter_map(|it| Some((target(&it.buffer)?, pointee(it.ty)))),
            )
        };
        let bound = found
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.0, Place::Descriptor(_)));
        let mut waiting = Vec::from_iter(bound.map(|(index, it)| (index, it.1.clone())));
        waiting.extend(push.into_iter().flat_map(targets));
        let mut given = Vec::from_iter(found.iter().map(|_| None));
        let mut next = 0;
        while let Some((index, layout)) = waiting.get(next).cloned() {
            next += 1;
            if given[index].is_none() {
                let (slot, text) = &self.buffer[index];
                let data = parse(
                    text,
                    layout.as_deref(),
                    index as u64,
                    &format!("--buffer {slot}"),
                )?;
                waiting.extend(targets(&data));
                given[index] = Some(Given {
                    place: found[index].0.clone(),
                    layout,
                    data,
                });
            }
        }
        given
            .into_iter()
            .zip(&self.buffer)
            .map(|(given, (slot, _))| given.ok_or_else(|| slots.unknown(slot)))
            .collect()
    }
}

pub(super) fn parse(text: &str, layout: Option<&Layout>, seed: u64, flag: &str) -> Result<Data> {
    if text == "@-" {
        return Ok(Data::from_bytes(Input::read(Path::new("-"))?.bytes));
    }
    Data::parse(text, layout, seed).map_err(|mut error| {
        if error.locations.is_empty() {
            error.message = format!("in `{flag}`, {}", error.message);
        }
        in_file(error, flag)
    })
}

/// What is missing, and what does not fit.
fn survey(resources: &[Resource], given: &[Given], push: Option<&Data>) -> Vec<Diagnostic> {
    let mut remarks = Vec::new();
    let slot = |it: &Resource| (it.kind == ResourceKind::PushConstants, it.set, it.binding);
    let mut resources = Vec::from_iter(
        resources
            .iter()
            .filter(|it| !matches!(it.kind, ResourceKind::Opaque(_))),
    );
    resources.sort_by_key(|resource| slot(resource));
    for views in resources.chunk_by(|a, b| slot(a) == slot(b)) {
        let data = match views[0].kind {
            ResourceKind::PushConstants => Vec::from_iter(push),
            _ => Vec::from_iter(
                given
                    .iter()
                    .filter(|it| it.place.belongs_to(views[0]))
                    .map(|it| &it.data),
            ),
        };
        remarks.extend(data.iter().filter_map(|data| fit::judge(data, views)));
        match views[0].count {
            _ if data.is_empty() => remarks.push(fit::missing(views[0])),
            Count::Fixed(count) if data.len() < count as usize => {
                let message = format!(
                    "{} has {count} buffers, but is given {}",
                    Called(views[0]),
                    data.len()
                );
                remarks.push(
                    Diagnostic::warning("missing-data", message).note("the others are empty"),
                );
            }
            _ => {}
        }
    }
    remarks
}

/// The index of the buffer at `slot`, and the shader's type for it under that name.
fn find(slots: &Slots, given: &[Given], slot: &str) -> Result<(usize, Option<Arc<Layout>>)> {
    let (place, layout) = slots.find(slot)?;
    match (given.iter().position(|it| it.place == place), place) {
        (Some(index), _) => Ok((index, layout.or_else(|| given[index].layout.clone()))),
        (None, Place::Free(_)) => Err(slots
            .unknown(slot)
            .help(format!("`--buffer {slot}=DATA` makes one for `&{slot}`"))),
        (None, _) => Err(Diagnostic::usage(
            "missing-data",
            format!("no `--buffer` is given for `{slot}`"),
        )),
    }
}

fn address(slots: &Slots, given: &[Given], name: &str) -> Result<u64> {
    Ok(Buffer::address(find(slots, given, name)?.0))
}

/// One buffer of a [`Bound`], as a slot names it.
pub struct Selected {
    index: usize,
    layout: Option<Arc<Layout>>,
}

impl Bound {
    /// `base`, with the size, the bindings and the push constants that the flags gave.
    pub fn dispatch<'a>(&self, mut base: Dispatch<'a>) -> Dispatch<'a> {
        let bindings = self.given.iter().enumerate().filter_map(|(buffer, given)| {
            let Place::Descriptor([set, binding, element]) = given.place else {
                return None;
            };
            if let Some(&opaque) = self.opaque.iter().find(|it| it.buffer == buffer) {
                return Some(opaque);
            }
            let mut binding = Binding::new(set, binding, buffer);
            binding.element = element;
            Some(binding)
        });
        (base.groups, base.bindings, base.push_constants) = (
            self.groups,
            bindings.chain(self.images.bindings()).collect(),
            self.push_constants.clone(),
        );
        base
    }

    /// The draw of a vertex or a fragment shader, with what `dispatch` binds.
    pub fn draw<'a>(&self, dispatch: &Dispatch<'a>) -> Draw<'a> {
        let mut draw = self.images.draw();
        draw.dispatch = dispatch.clone();
        draw
    }

    /// Gives each buffer that `pipeline` may have written its first contents again.
    pub fn restore(&mut self, pipeline: &Pipeline) -> Result<()> {
        let written = pipeline
            .resources()
            .iter()
            .enumerate()
            .filter(|&(index, _)| pipeline.may_write(index));
        let all = pipeline.uses_addresses();
        self.images.restore(&mut self.buffers)?;
        self.fill(|given| {
            all || written
                .clone()
                .any(|(_, resource)| given.place.belongs_to(resource))
        })
    }

    fn fill(&mut self, wanted: impl Fn(&Given) -> bool) -> Result<()> {
        let address = |name: &str| match &self.addresses {
            Some(addresses) => Ok(addresses[find(&self.slots, &self.given, name)?.0]),
            None => address(&self.slots, &self.given, name),
        };
        let mut chosen = self
            .given
            .iter()
            .zip(&mut self.buffers)
            .filter(|(given, _)| wanted(given));
        chosen.try_for_each(|(given, buffer)| given.data.fill(buffer.bytes_mut(), &address))
    }

    /// What messages call one of the buffers, and the shader's type for it.
    pub fn describe(&self, index: usize) -> (String, Option<&Layout>) {
        if let Some((_, name)) = self.images.describe(index) {
            return (name, None);
        }
        let Given { place, layout, .. } = &self.given[index];
        let name = match (
            place,
            self.slots
                .reflection
                .resources
                .iter()
                .find(|it| place.belongs_to(it)),
        ) {
            (Place::Descriptor([_, index, _]), _) if self.addresses.is_some() => {
                format!("argument {index}")
            }
            (Place::Free(name), _) => format!("`{name}`"),
            (Place::Descriptor([set, binding, _]), None) => {
                format!("the buffer at {set}:{binding}")
            }
            (_, Some(resource)) if resource.count == Count::Single => Called(resource).to_string(),
            (Place::Descriptor([.., element]), Some(resource)) => {
                format!("element {element} of {}", Called(resource))
            }
        };
        (name, layout.as_deref())
    }

    /// The buffer or the image that `slot` names.
    pub fn select(&self, slot: &str) -> Result<Selected> {
        if let Some(index) = self.images.find(slot) {
            return Ok(Selected {
                index,
                layout: None,
            });
        }
        let (index, layout) =
            find(&self.slots, &self.given, slot).map_err(|error| self.images.mention(error))?;
        Ok(Selected { index, layout })
    }

    /// A buffer's bytes, and how to read them: by the shader's type, or else by its data's.
    pub fn contents<'b>(&'b self, selected: &'b Selected) -> (&'b [u8], View<'b>) {
        if let Some((image, _)) = self.images.describe(selected.index) {
            return (self.buffers[selected.index].bytes(), View::Image(image));
        }
        let bytes = self.buffers[selected.index].bytes();
        let data = &self.given[selected.index].data;
        (
            bytes,
            View::of(selected.layout.as_deref(), bytes.len(), data.scalar()),
        )
    }
}
