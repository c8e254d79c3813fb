//! Runs a compute pipeline.

use std::sync::atomic::{AtomicBool, Ordering};

use spirula_binary::{Diagnostic, Result};
use spirula_runtime::{Launch, Memory};

use crate::bind::Snapshot;
use crate::{Bindings, Outcome, Pipeline, limits, sweep, work};

/// One run of a pipeline.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The workgroups along each axis.
    pub groups: [u32; 3],
    /// The id of the first workgroup.
    pub base: [u32; 3],
    /// The descriptors, and the buffers that have addresses.
    pub bindings: Bindings,
    /// Whether to run with images, attachments and attributes of other types than the shader
    /// declares. Vulkan allows that where a shader does not access them, or their values are not
    /// used.
    pub allows_misfits: bool,
    /// The push constants.
    pub push_constants: Vec<u8>,
    /// The most threads to use; 0 for one on each core.
    pub threads: usize,
    /// Given each message of `debugPrintfEXT`.
    pub print: Option<&'a (dyn Fn(&str) + Sync)>,
    /// Told often, from any thread, how many more workgroups have ended.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
    /// Once this is set, the dispatch soon stops and fails, even in an endless loop.
    pub cancel: Option<&'a AtomicBool>,
}

impl Dispatch<'_> {
    /// This many workgroups, with nothing bound yet.
    pub fn new(groups: [u32; 3]) -> Self {
        Self {
            groups,
            ..Self::default()
        }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Diagnostic::usage("cancelled", "the dispatch was cancelled"));
        }
        Ok(())
    }
}

impl Pipeline {
    /// Runs the shader to its end, and returns what the engine found wrong with it.
    pub fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let variant = self.specialised(&dispatch.bindings)?;
        if self.options.checks.sweep_sizes || self.options.checks.sweep_schedules {
            return sweep::run(&variant, dispatch);
        }
        variant.launch(dispatch, |launch| {
            if variant.keeps_order() {
                variant.run_in_order(launch, dispatch, &mut ())
            } else {
                work::run(&variant, launch, dispatch)
            }
        })
    }

    /// Takes the descriptors as they are now, and leaves it to `run` to run the [code](Self::code).
    /// The pipeline must be the one that is [specialised](Self::specialised) to the bindings.
    pub fn launch<R>(
        &self,
        dispatch: &Dispatch<'_>,
        run: impl FnOnce(&Launch<'_>) -> R,
    ) -> Result<R> {
        let total = dispatch
            .groups
            .iter()
            .try_fold(1u64, |total, &count| total.checked_mul(count.into()));
        if total.is_none_or(|total| total > limits::WORKGROUPS) {
            let [x, y, z] = dispatch.groups;
            return Err(Diagnostic::error(
                "limit",
                format!("{x} x {y} x {z} workgroups are over the limit of 2^48"),
            ));
        }
        if self.program().is_graphics() {
            return Err(Diagnostic::usage(
                "wrong-stage",
                format!("a {} shader is drawn with, not dispatched", self.model()),
            ));
        }
        let variables = self.kernel_variables(dispatch)?;
        let snapshot = Snapshot::for_dispatch(self.program(), dispatch, variables)?;
        let mut launch = snapshot.launch(dispatch.groups, |_| Memory::default());
        launch.base = dispatch.base;
        let result = run(&launch);
        dispatch.check_cancelled()?;
        Ok(result)
    }
}
