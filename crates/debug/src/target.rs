//! The dispatch that is being debugged, and what can be told of it without running it: where each
//! instruction came from, and which invocations there are.

use spirula_binary::Id;
use spirula_check::{Symbolizer, demangle};
use spirula_ir::{Constants, InstId, Module, reflect};
use spirula_lanes::{Event, Program, SiteId, StmtKind};
use spirula_raster::StageInvocation;
use spirula_runtime::Launch;
use spirula_spec::ExecutionModel;
use spirula_vm::Code;

use crate::{Error, Invocation, InvocationIndex, Result};

/// The numbers that a user knows an invocation by: its global id; in a vertex shader, its vertex
/// and its instance; and in a fragment shader, its pixel's column and row, and its sample.
pub type InvocationId = [u64; 3];

/// A line of the file that an `OpString` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LineId {
    pub file: Id,
    pub number: u32,
}

/// A dispatch to debug.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub(crate) module: &'a Module,
    pub(crate) constants: &'a Constants,
    pub(crate) code: &'a Code,
    pub(crate) launch: &'a Launch<'a>,
}

impl<'a> Target<'a> {
    /// `code` must run by subgroup, and have been lowered from `module` and `constants` as checked,
    /// with `Trace::Values`.
    pub fn new(
        module: &'a Module,
        constants: &'a Constants,
        code: &'a Code,
        launch: &'a Launch<'a>,
    ) -> Self {
        Self {
            module,
            constants,
            code,
            launch,
        }
    }

    /// The shader's module.
    pub fn module(self) -> &'a Module {
        self.module
    }

    /// The shader's stage.
    pub fn model(self) -> ExecutionModel {
        self.program().model()
    }

    pub(crate) fn program(self) -> &'a Program {
        self.code.program()
    }

    pub(crate) fn is_kernel(self) -> bool {
        self.program().kernel().is_some()
    }

    pub(crate) fn symbols(self) -> Symbolizer<'a> {
        Symbolizer::new(self.module, self.program(), self.launch)
    }

    // The code. All calls are inlined in a lane program, so a *site* is an instruction together
    // with the chain of calls that led to it.

    pub(crate) fn inst(self, site: SiteId) -> InstId {
        self.program().site(site).inst
    }

    pub(crate) fn caller(self, site: SiteId) -> Option<SiteId> {
        self.program().site(site).caller
    }

    /// A site, and then each call that led to it.
    pub(crate) fn call_stack(self, site: SiteId) -> impl Iterator<Item = SiteId> {
        std::iter::successors(Some(site), move |&site| self.caller(site))
    }

    /// Where an invocation at `earlier` was in the call that `site` is in, if it was in that call:
    /// at `earlier` itself, or at the call that led there.
    pub(crate) fn in_same_call(self, earlier: SiteId, site: SiteId) -> Option<SiteId> {
        self.call_stack(earlier)
            .find(|&frame| self.caller(frame) == self.caller(site))
    }

    pub(crate) fn line(self, site: SiteId) -> Option<LineId> {
        let source = self.module.source_line(self.inst(site))?;
        // naga puts what has no line at the very start of the file.
        let is_file_start = source.line == 1 && source.column == 1;
        (!is_file_start).then_some(LineId {
            file: source.file,
            number: source.line,
        })
    }

    /// The sites of the instructions that can run, in the program's order, with repeats.
    pub(crate) fn reachable_sites(self) -> impl Iterator<Item = SiteId> {
        let code = self.program().code().iter();
        code.filter(|stmt| stmt.kind == StmtKind::Event(Event::Instruction))
            .map(|stmt| stmt.site)
    }

    pub(crate) fn entry_point_has_lines(self) -> bool {
        let mut sites = self.program().code().iter().map(|stmt| stmt.site);
        sites.any(|site| self.caller(site).is_none() && self.line(site).is_some())
    }

    /// The name of an `OpFunction`, or else that of its entry point.
    pub(crate) fn function_name(self, function: InstId) -> Option<String> {
        let id = self.module.inst(function).result()?;
        if let Some(name) = self.module.name(id) {
            return Some(demangle(&name).to_owned());
        }
        let mut entry_points = reflect::entry_points(self.module).into_iter();
        Some(entry_points.find(|entry| entry.function == id)?.name)
    }

    // The invocations.

    pub(crate) fn invocation(self, index: InvocationIndex) -> Invocation {
        self.symbols().invocation(index)
    }

    pub(crate) fn subgroup_of(self, invocation: InvocationIndex) -> usize {
        (invocation.local / self.program().subgroup_size()) as usize
    }

    pub(crate) fn invocations_of(self, workgroup: u64) -> impl Iterator<Item = InvocationIndex> {
        (0..self.program().invocations()).map(move |local| InvocationIndex { workgroup, local })
    }

    pub(crate) fn all_invocations(self) -> impl Iterator<Item = InvocationIndex> {
        (0..self.launch.workgroups()).flat_map(move |workgroup| self.invocations_of(workgroup))
    }

    /// An invocation's id. A helper invocation has none, nor has a lane beyond the last vertex.
    pub(crate) fn id_of(self, index: InvocationIndex) -> Option<InvocationId> {
        let invocation = self.invocation(index);
        match invocation.shades {
            None => Some(invocation.global_id),
            Some(StageInvocation::Vertex { index, instance }) => {
                Some([index, instance, 0].map(u64::from))
            }
            Some(StageInvocation::Fragment { pixel, sample, .. }) => {
                Some([pixel[0], pixel[1], sample.unwrap_or(0)].map(u64::from))
            }
            Some(StageInvocation::Helper { .. } | StageInvocation::Spare) => None,
        }
    }

    /// The invocation of a compute dispatch that has a global id.
    pub(crate) fn with_global_id(self, id: InvocationId) -> Result<InvocationIndex> {
        let size = self.program().workgroup_size().map(u64::from);
        let groups = self.launch.groups.map(u64::from);
        let extent = std::array::from_fn(|axis| size[axis] * groups[axis]);
        if (0..3).any(|axis| id[axis] >= extent[axis]) {
            return Err(Error::OutsideDispatch { id, extent });
        }
        // Both indices count along x first.
        let mut workgroup = 0;
        let mut local = 0;
        for axis in (0..3).rev() {
            workgroup = workgroup * groups[axis] + id[axis] / size[axis];
            local = local * size[axis] + id[axis] % size[axis];
        }
        Ok(InvocationIndex {
            workgroup,
            local: local as u32,
        })
    }

    /// The first pixel of the block that a workgroup of fragments shades.
    pub(crate) fn block_of(self, workgroup: u64) -> Option<[u32; 2]> {
        match self.launch.stage_invocation(workgroup, 0)? {
            StageInvocation::Fragment { pixel, .. } | StageInvocation::Helper { pixel, .. } => {
                Some(pixel)
            }
            StageInvocation::Vertex { .. } | StageInvocation::Spare => None,
        }
    }
}
