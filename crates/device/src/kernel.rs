//! What a dispatch of a kernel needs beyond one of a shader.

use spirula_binary::{Diagnostic, Result};

use crate::{Dispatch, HostMemory, Pipeline};

impl Pipeline {
    /// Fresh memory for each of a kernel's variables in global memory, if the dispatch is within a kernel's limits.
    pub(crate) fn kernel_variables(&self, dispatch: &Dispatch<'_>) -> Result<Vec<HostMemory>> {
        let Some(kernel) = self.program().kernel() else {
            return Ok(Vec::new());
        };
        for ((groups, base), size) in dispatch
            .groups
            .into_iter()
            .zip(dispatch.base)
            .zip(self.workgroup_size())
        {
            let items = (u64::from(groups) + u64::from(base)) * u64::from(size);
            if items > u32::MAX.into() {
                let message =
                    format!("{items} work-items along one axis are over the limit of 2^32 - 1");
                return Err(Diagnostic::error("limit", message));
            }
        }
        for bound in dispatch.bindings.descriptors(self.resources()) {
            let buffer = bound
                .descriptor
                .memory()
                .filter(|_| bound.descriptor.view.is_none());
            let size = buffer.map_or(0, |buffer| buffer.len());
            let limit = kernel.buffer_limit;
            if size > limit {
                let message =
                    format!("a buffer of {size} bytes is over this kernel's limit of {limit}");
                return Err(Diagnostic::error("limit", message)
                    .note("its buffers share 32-bit addresses evenly"));
            }
        }
        let fresh = |variable: &spirula_lanes::GlobalVariable| {
            let first = &variable.initial_bytes;
            let buffer = HostMemory::new(
                self.resources()[variable.resource]
                    .layout
                    .as_ref()
                    .map_or(0, |it| it.size.into()),
            )?;
            buffer.view().overwrite(first);
            Ok(buffer)
        };
        kernel.variables.iter().map(fresh).collect()
    }
}
