//! An entry point as a whole: whether its stage and modes can be run, how large its workgroup is,
//! and whether its memory is within the limits.

use spirula_binary::{Diagnostic, Result};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::{Constants, Module};
use spirula_lanes::{Backing, Program, Region, limits};
use spirula_spec::{ExecutionMode, ExecutionModel};

use crate::{Lowering, Options, graphics};

/// The modes of compute shaders and kernels that are followed, most of them by doing what spirula
/// does anyway.
const HONOURED_MODES: &[ExecutionMode] = &[
    ExecutionMode::LocalSize,
    ExecutionMode::LocalSizeId,
    ExecutionMode::LocalSizeHint,
    ExecutionMode::LocalSizeHintId,
    ExecutionMode::VecTypeHint,
    ExecutionMode::ContractionOff,
    ExecutionMode::SubgroupSize,
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::RoundingModeRTZ,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::FPFastMathDefault,
    ExecutionMode::SubgroupUniformControlFlowKHR,
    ExecutionMode::MaximallyReconvergesKHR,
];

impl Lowering<'_> {
    /// Lowers the entry point's variables, and then its function.
    pub(crate) fn entry_point(&mut self, entry: &EntryPoint) -> Result<()> {
        if self.is_kernel() {
            return self.kernel_entry_point(entry);
        }
        let mut block_region = None;
        for variable in entry.variables(self.module) {
            self.enter_definition(variable.result)?;
            let pointer = self.global(&variable, &mut block_region)?;
            self.values.insert(variable.result, pointer.into());
        }
        self.enter(entry.inst);
        self.inline(entry.function, Vec::new(), None)?;
        Ok(())
    }
}

/// The workgroup's size, if the entry point is one that can be lowered as the stage `model`.
pub(crate) fn workgroup_size(
    module: &Module,
    entry: &EntryPoint,
    constants: &Constants,
    model: ExecutionModel,
    options: &Options,
) -> Result<[u32; 3]> {
    let inst = module.inst(entry.inst);
    let stage_size = graphics::workgroup_size(model);
    if let Some(what) = unsupported_part(module, entry, stage_size.is_some()) {
        let error = Diagnostic::unsupported(format!("{what} is not supported"));
        return Err(error.at(inst.location()));
    }
    let stated = stage_size.or(entry.workgroup_size(module, constants));
    let size = if entry.model == ExecutionModel::Kernel {
        options.kernel.size(&entry.name, stated)?
    } else {
        stated.unwrap_or([1; 3])
    };
    let [x, y, z] = size;
    let invocations = x.saturating_mul(y).saturating_mul(z);
    let limit = limits::INVOCATIONS;
    if invocations == 0 {
        let message = format!("a workgroup of {x} x {y} x {z} has no invocations");
        return Err(inst.error("invalid-workgroup-size", message));
    }
    if invocations > limit {
        let message =
            format!("a workgroup of {x} x {y} x {z} is over the limit of {limit} invocations");
        return Err(inst.error("limit", message));
    }
    Ok(size)
}

/// The name of the first thing that an entry point declares and spirula cannot run.
fn unsupported_part(module: &Module, entry: &EntryPoint, is_graphics: bool) -> Option<String> {
    let model = entry.model;
    let is_kernel = model == ExecutionModel::Kernel;
    if is_kernel != module.pointer_width().is_some() {
        return Some(format!(
            "the {model} execution model with this addressing and memory model"
        ));
    }
    if model != ExecutionModel::GLCompute && !is_kernel && !is_graphics {
        return Some(format!("the {model} execution model"));
    }
    let mut modes = entry.modes.iter().map(|(mode, _)| mode);
    let mode =
        modes.find(|mode| !HONOURED_MODES.contains(mode) && !graphics::MODES.contains(mode))?;
    Some(format!("the execution mode {mode}"))
}

/// Refuses a finished program that needs too much private or workgroup memory.
///
/// The documented limits are on the shader's own variables. A variable that becomes a table no
/// longer counts, but keeps its shadow. So the sum of all regions has a limit too, on which the
/// engines rely.
pub(crate) fn check_memory(program: &Program) -> Result<()> {
    let is_declared = |region: &&Region| region.variable.is_some();
    let invocations = program.invocations();
    check_regions(program.regions().iter().filter(is_declared), invocations, 1)?;
    check_regions(
        program.regions().iter(),
        invocations,
        limits::MEMORY_OVERHEAD_FACTOR,
    )
    .map_err(|error| error.note("this counts the memory in which spirula notes what is defined"))
}

/// Holds some regions to `factor` times each limit.
fn check_regions<'p>(
    regions: impl Iterator<Item = &'p Region>,
    invocations: u32,
    factor: u64,
) -> Result<()> {
    let mut private = 0;
    let mut workgroup = 0;
    for region in regions {
        match region.backing {
            Backing::Private(bytes) => private += u64::from(bytes),
            Backing::Workgroup(bytes) => workgroup += u64::from(bytes),
            _ => {}
        }
    }
    let check = |what: &str, used: u64, limit: u64| {
        let limit = limit * factor;
        if used > limit {
            let message = format!("{used} bytes of {what} are over the limit of {limit}");
            return Err(Diagnostic::error("limit", message));
        }
        Ok(())
    };
    check(
        "workgroup memory",
        workgroup,
        limits::WORKGROUP_BYTES.into(),
    )?;
    check("private memory", private, limits::PRIVATE_BYTES.into())?;
    // This product cannot overflow, now that `private` is within its limit.
    let all_private = private * u64::from(invocations);
    check(
        "private memory in a workgroup",
        all_private,
        limits::PRIVATE_BYTES_IN_WORKGROUP,
    )
}
