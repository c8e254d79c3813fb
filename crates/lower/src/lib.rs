//! SPIR-V's meaning, written once, as lane code.
//!
//! [`lower`] walks an entry point's instructions in structured order, and builds a
//! [`Program`] that every engine runs. Calls are inlined. A composite becomes its scalars, which
//! are called its *leaves*. A pointer stays a description of an address until something needs it as
//! a value. Variables start in memory, and the lane passes turn most of them into values.
//!
//! Each module here adds methods to one `Lowering` for one family of instructions, and
//! `instruction.rs` chooses among them.
//!
//! The module should be valid. One that is not gets an error here, or runs with some result, but
//! causes no panic.

mod access;
mod arithmetic;
mod atomic;
mod bfloat;
mod branch;
mod built_in;
mod chain;
mod common;
mod composite;
mod conversion;
mod cooperative;
mod elementary;
mod entry;
mod errors;
mod float_controls;
mod flow;
mod glsl;
mod graphics;
mod group;
mod host_data;
mod image;
mod instruction;
mod integer;
mod kernel;
mod matrix;
mod memory;
mod options;
mod pointer;
mod subgroup;
mod undefined;
mod values;
mod variables;
mod vendor;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, IdMap, Result};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_ir::{Constants, Layouts, Module};
use spirula_lanes::build::{Builder, Header, Temporary};
use spirula_lanes::passes::{self, Variables};
use spirula_lanes::{HostData, Program, Site, Value, VerifyError, limits};
use spirula_spec::MemoryModel;

use self::float_controls::FloatControls;
pub use self::kernel::KernelOptions;
pub use self::options::{Options, Trace};
use self::values::{Leaves, Lowered};

/// Lowers an entry point, with the given values for the module's constants.
pub fn lower(
    module: &Module,
    entry: &EntryPoint,
    constants: &Constants,
    options: &Options,
) -> Result<Program> {
    let wanted_size = kernel::required_subgroup_size(entry).unwrap_or(options.subgroup_size);
    if !limits::is_subgroup_size(wanted_size) {
        let message = format!("{wanted_size} is not a power of two from 4 to 128");
        return Err(Diagnostic::usage("subgroup-size", message));
    }
    let model = graphics::model(entry, options);
    let options = &Options {
        subgroup_size: graphics::subgroup_size(module, model).unwrap_or(wanted_size),
        ..options.clone()
    };
    let memory_model = module.memory_model().map(|declared| declared.memory_model);
    let header = Header {
        model,
        workgroup_size: entry::workgroup_size(module, entry, constants, model, options)?,
        subgroup_size: options.subgroup_size,
        checked: options.checked,
        vulkan_memory_model: memory_model == Some(MemoryModel::Vulkan),
    };

    let mut lowering = Lowering::new(module, entry, constants, options, header);
    lowering.literal_samplers();
    lowering.refuse_controlled_constants()?;
    if lowering.builder.program().is_graphics() {
        lowering.graphics(entry)?;
    } else {
        lowering.entry_point(entry)?;
    }

    let mut program = lowering.builder.finish();
    let variables = if options.traces(Trace::Values) {
        Variables::KeepInMemory
    } else {
        Variables::Promote
    };
    if let Err(error) = passes::optimise(&mut program, variables) {
        return Err(malformed(module, &program, &error));
    }
    graphics::drop_unread_varyings(&mut program);
    entry::check_memory(&program).map_err(|error| error.at(module.inst(entry.inst).location()))?;
    Ok(program)
}

/// The error for lane code that the verifier rejects, at the instruction that it came from.
fn malformed(module: &Module, program: &Program, error: &VerifyError) -> Diagnostic {
    let inst = module.inst(program.site(error.site.unwrap_or_default()).inst);
    let message = format!("{} gives malformed lane code: {error}", inst.op());
    inst.error("invalid-instruction", message)
}

/// The state of one call of [`lower`].
struct Lowering<'m> {
    module: &'m Module,
    constants: &'m Constants,
    layouts: Layouts<'m>,
    options: &'m Options,
    builder: Builder,
    /// What each id stands for. Nothing recurses, so each inlined copy of a function can overwrite
    /// the values of the last.
    values: IdMap<Lowered>,
    /// The region of each private variable, which all inlined copies of its function share.
    variables: IdMap<u32>,
    /// The functions that are being inlined, from the entry point inward.
    call_stack: Vec<flow::Frame>,
    /// In a checked program, the iteration count of each loop around this place.
    iteration_counters: Vec<Temporary>,
    /// In a checked program, how many instructions the invocation has run.
    step_counter: Option<Temporary>,
    /// What has been used of [`limits::INLINED_SIZE`], beside the statements themselves.
    inlined_size: usize,
    float_controls: FloatControls,
    address_tables: kernel::AddressTables,
    scratch_regions: group::ScratchRegions,
    /// The region of each kind of host data that is used.
    host_regions: FxHashMap<HostData, u32>,
    /// The image and the sampler in each value that is known to hold them.
    handles: FxHashMap<Value, [image::Handle; 2]>,
    outputs: Vec<graphics::InterfaceVariable>,
    fragment: Option<graphics::Fragment>,
}

impl<'m> Lowering<'m> {
    fn new(
        module: &'m Module,
        entry: &EntryPoint,
        constants: &'m Constants,
        options: &'m Options,
        header: Header,
    ) -> Self {
        let mut builder = Builder::new(header);
        builder.add_site(Site {
            inst: entry.inst,
            caller: None,
        });
        // The count is only tested at the ends of loops, so it needs room above the limit.
        let counter_width = if options.max_steps < 1 << 31 {
            Width::W32
        } else {
            Width::W64
        };
        Self {
            module,
            constants,
            layouts: Layouts::new(module, constants),
            options,
            step_counter: options.checked.then(|| builder.temporary(counter_width)),
            builder,
            values: IdMap::default(),
            variables: IdMap::default(),
            call_stack: Vec::new(),
            iteration_counters: Vec::new(),
            inlined_size: 0,
            float_controls: FloatControls::new(module, entry, constants),
            address_tables: kernel::AddressTables::default(),
            scratch_regions: group::ScratchRegions::default(),
            host_regions: FxHashMap::default(),
            handles: FxHashMap::default(),
            outputs: Vec::new(),
            fragment: None,
        }
    }
}
