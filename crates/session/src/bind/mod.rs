//! Turns [`Inputs`] into a [`Bound`].
//!
//! A [`Binder`] first describes every allocation: it looks up each slot, reads each text by the
//! slot's type, and supplies what the [`Mode`] implies. Memory is only taken once all of that has
//! succeeded, and all addresses are known.

mod arguments;
mod buffers;
mod images;
mod invent;
mod ports;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Bytes, Data};
use spirula_image::Sampler;
use spirula_ir::Layout;
use spirula_report::locate::in_file;
use spirula_spec::ExecutionModel;

use crate::bound::{Allocation, Role, Source, Workload};
use crate::slot::{Descriptor, Slots};
use crate::{Bound, Errors, Inputs, Mode, Session, Setting};

/// The allocations of a run, as far as they have been described.
struct Binder<'s, 'a> {
    session: &'s Session,
    slots: &'s Slots,
    mode: Mode,
    standard_input: Option<fn() -> Result<Vec<u8>>>,
    warn: &'s mut dyn FnMut(Diagnostic),
    allocations: Vec<Allocation<'a>>,
    samplers: Vec<(Descriptor, Sampler)>,
    push_constants: Option<Source<'a>>,
}

pub(crate) fn bind<'a>(
    session: &Session,
    inputs: Inputs<'a>,
    warn: &mut dyn FnMut(Diagnostic),
) -> Result<Bound<'a>, Errors> {
    check_stage(session, &inputs)?;
    let mut binder = Binder {
        session,
        slots: session.slots(),
        mode: inputs.mode,
        standard_input: inputs.standard_input,
        warn,
        allocations: Vec::new(),
        samplers: Vec::new(),
        push_constants: None,
    };
    let workload = match session.model() {
        ExecutionModel::Kernel => binder.add_arguments(inputs.kernel)?,
        _ => binder.add_shader_inputs(inputs)?,
    };

    let mut bound = Bound {
        slots: session.slots().clone(),
        spelling: session.spelling,
        workload,
        allocations: binder.allocations,
        memory: Vec::new(),
        samplers: binder.samplers,
        push_constants: Vec::new(),
    };
    bound.allocate()?;
    if let Some(source) = &binder.push_constants {
        bound.push_constants = bound.filled_memory(source)?.to_vec();
    }
    Ok(bound)
}

/// Refuses inputs that are for another kind of entry point.
fn check_stage(session: &Session, inputs: &Inputs<'_>) -> Result<()> {
    let model = session.model();
    let spell = |setting| session.spelling.setting(setting);
    let refuse = |message: String| Err(Diagnostic::usage("usage", message));

    let is_kernel = model == ExecutionModel::Kernel;
    if is_kernel && inputs.has_shader_inputs() {
        return refuse(format!(
            "a kernel takes `{}` and `{}`, not `{}`, `{}` or `{}`",
            spell(Setting::GlobalSize),
            spell(Setting::Argument),
            spell(Setting::Groups),
            spell(Setting::Buffer),
            spell(Setting::PushConstants),
        ));
    }
    if !is_kernel && !inputs.kernel.is_empty() {
        return refuse(format!(
            "a shader takes `{}` and `{}`, not `{}`, `{}` or `{}`",
            spell(Setting::Groups),
            spell(Setting::Buffer),
            spell(Setting::GlobalSize),
            spell(Setting::LocalSize),
            spell(Setting::Argument),
        ));
    }

    let only_for = |stage: ExecutionModel, setting, is_given: bool| {
        if !is_given || stage == model {
            return Ok(());
        }
        let setting = spell(setting);
        refuse(format!(
            "`{setting}` is for a {stage} entry point, and this is {model}"
        ))
    };
    let has_size = inputs.picture_size.is_some();
    let has_attributes = !inputs.attributes.is_empty();
    let has_vertices = inputs.vertices.is_some();
    only_for(ExecutionModel::Fragment, Setting::PictureSize, has_size)?;
    only_for(ExecutionModel::Vertex, Setting::Attribute, has_attributes)?;
    only_for(ExecutionModel::Vertex, Setting::Vertices, has_vertices)?;

    let is_drawn = matches!(model, ExecutionModel::Vertex | ExecutionModel::Fragment);
    let checks = &session.options().checks;
    let sweeps = checks.sweep_sizes || checks.sweep_schedules;
    if is_drawn && (sweeps || inputs.groups != [1; 3]) {
        return refuse(format!(
            "`{}` and `{}` are for compute shaders, and this is a {model} one",
            spell(Setting::Groups),
            spell(Setting::Sweep),
        ));
    }
    Ok(())
}

impl<'a> Binder<'_, 'a> {
    /// Buffers come first and in the order given, since their positions decide their addresses.
    fn add_shader_inputs(&mut self, inputs: Inputs<'a>) -> Result<Workload, Errors> {
        for (number, slice) in inputs.numbered_buffers.into_iter().enumerate() {
            let source = slice.map_or_else(Source::empty, Source::Host);
            self.allocations
                .push(Allocation::new(Role::NumberedBuffer(number), source));
        }
        self.add_buffers(inputs.buffers, inputs.push_constants, inputs.groups)?;

        for image in inputs.images {
            self.add_image(image, inputs.picture_size)?;
        }
        for attribute in inputs.attributes {
            self.add_attribute(&attribute.slot, attribute.value)
                .map_err(|error| self.in_text(error, Setting::Attribute, &attribute.slot))?;
        }
        let workload = match self.session.model() {
            ExecutionModel::Fragment => self.complete_outputs(inputs.picture_size)?,
            ExecutionModel::Vertex => self.complete_inputs(inputs.vertices)?,
            _ => Workload::Groups(inputs.groups),
        };
        for sampler in inputs.samplers {
            self.add_sampler(sampler)?;
        }
        self.complete_images_and_samplers()?;
        Ok(workload)
    }

    fn has(&self, role: &Role) -> bool {
        let mut allocations = self.allocations.iter();
        allocations.any(|allocation| allocation.role == *role)
    }

    fn spell(&self, setting: Setting) -> &'static str {
        self.session.spelling.setting(setting)
    }

    /// Reads the text of a buffer. `origin` says where the user wrote it, such as `--buffer sums`.
    fn parse_data(
        &self,
        text: &str,
        layout: Option<&Layout>,
        seed: u64,
        origin: &str,
    ) -> Result<Data> {
        if text == "@-"
            && let Some(read) = self.standard_input
        {
            return read().map(Data::from_bytes);
        }
        Data::parse(text, layout, seed).map_err(|mut error| {
            if error.locations.is_empty() {
                error.message = format!("in `{origin}`, {}", error.message);
            }
            in_file(error, origin)
        })
    }

    /// Says in whose text an error arose.
    fn in_text(&self, mut error: Diagnostic, setting: Setting, slot: &str) -> Diagnostic {
        error.message = format!("in `{} {slot}`, {}", self.spell(setting), error.message);
        error
    }
}
