//! What a dispatch of a kernel needs beyond one of a shader.

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::GlobalVariable;

use crate::{Dispatch, HostMemory, Pipeline};

impl Pipeline {
    /// Fresh memory for each of a kernel's variables in global memory, if the dispatch is within a
    /// kernel's limits.
    pub(crate) fn kernel_variables(&self, dispatch: &Dispatch<'_>) -> Result<Vec<HostMemory>> {
        let Some(kernel) = self.program().kernel() else {
            return Ok(Vec::new());
        };
        self.check_work_items(dispatch)?;
        self.check_buffer_sizes(dispatch, kernel.buffer_limit)?;
        let variables = kernel.variables.iter();
        variables.map(|variable| self.allocate(variable)).collect()
    }

    fn check_work_items(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        for (axis, size) in self.workgroup_size().into_iter().enumerate() {
            let groups = u64::from(dispatch.base[axis]) + u64::from(dispatch.groups[axis]);
            let items = groups * u64::from(size);
            if items > u32::MAX.into() {
                let message =
                    format!("{items} work-items along one axis are over the limit of 2^32 - 1");
                return Err(Diagnostic::error("limit", message));
            }
        }
        Ok(())
    }

    fn check_buffer_sizes(&self, dispatch: &Dispatch<'_>, limit: u64) -> Result<()> {
        for bound in dispatch.bindings.descriptors(self.resources()) {
            let size = bound.descriptor.memory().map_or(0, |memory| memory.len());
            let is_buffer = bound.descriptor.view.is_none();
            if is_buffer && size > limit {
                let message =
                    format!("a buffer of {size} bytes is over this kernel's limit of {limit}");
                return Err(Diagnostic::error("limit", message)
                    .note("its buffers share 32-bit addresses evenly"));
            }
        }
        Ok(())
    }

    fn allocate(&self, variable: &GlobalVariable) -> Result<HostMemory> {
        let layout = self.resources()[variable.resource].layout.as_ref();
        let size = layout.map_or(0, |layout| layout.size.into());
        HostMemory::with_contents(size, |bytes| {
            let initial = &variable.initial_bytes;
            bytes[..initial.len()].copy_from_slice(initial);
            Ok(())
        })
    }
}
