//! Dispatches that run on one thread and in a known order: under the checker, another observer, or
//! a schedule.

use spirula_binary::Result;
use spirula_check::{Checker, Outcome, Policy};
use spirula_lower::Trace;
use spirula_runtime::{Launch, Observer, Order, Schedule, Scheduler};
use spirula_vm::{Code, Worker};

use crate::{Dispatch, Engine, Options, Pipeline};

/// What to look for in a dispatch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checks {
    /// The findings to leave out, or to make errors.
    pub policy: Policy,
    /// How many instructions an invocation may run under [`Engine::Check`]; 10 million by default.
    pub max_steps: u64,
    /// What [`Engine::Check`] tells an observer beside accesses, barriers and faults.
    pub trace: Trace,
    /// Whether each dispatch also runs at every other subgroup size, and must give the same
    /// results.
    pub sweep_sizes: bool,
    /// The same for other orders of subgroups and workgroups.
    pub sweep_schedules: bool,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            max_steps: spirula_lower::Options::default().max_steps,
            trace: Trace::default(),
            sweep_sizes: false,
            sweep_schedules: false,
        }
    }
}

impl Pipeline {
    /// As [`dispatch`](Self::dispatch), on one thread and with no sweep, while `observer` watches.
    /// Only [`Engine::Check`] shows it more than the starts and ends of things.
    pub fn observe(&self, dispatch: &Dispatch<'_>, observer: &mut dyn Observer) -> Result<Outcome> {
        let variant = self.specialised(&dispatch.bindings)?;
        variant.launch(dispatch, |launch| {
            variant.run_in_order(launch, dispatch, observer)
        })
    }

    /// The same for a dispatch that [`draw_with`](crate::GraphicsPipeline::draw_with) has handed
    /// over.
    pub fn observe_launch(&self, launch: &Launch<'_>, observer: &mut dyn Observer) -> Outcome {
        self.run_in_order(launch, &Dispatch::default(), observer)
    }

    /// What it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The program as the VM runs it.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// Whether a dispatch must run by [`run_in_order`](Self::run_in_order).
    pub(crate) fn keeps_order(&self) -> bool {
        self.options.engine == Engine::Check || self.options.schedule != Schedule::default()
    }

    /// Runs a launch on the VM and on this thread, in the order of the pipeline's schedule.
    pub(crate) fn run_in_order(
        &self,
        launch: &Launch<'_>,
        dispatch: &Dispatch<'_>,
        observer: &mut (impl Observer + ?Sized),
    ) -> Outcome {
        let schedule = self.options.schedule;
        let mut scheduler = Scheduler::new(Worker::new(&self.code, launch));
        let subgroup_order = schedule.subgroups.unwrap_or_default();
        let batches = subgroup_order.of(scheduler.batches() as u64);
        scheduler.set_batch_order(batches.map(|batch| batch as usize).collect());

        // Fragments that overlap must keep the order of their primitives.
        let workgroup_order = if self.program().is_graphics() {
            Order::Ascending
        } else {
            schedule.workgroups
        };
        let workgroups = workgroup_order.of_workgroups(launch.workgroups(), self.code.may_wait());
        let mut shares = workgroups.map(|index| {
            if let Some(progress) = dispatch.progress {
                progress(1);
            }
            index..index + 1
        });

        if self.options.engine != Engine::Check {
            scheduler.run_dispatch(&mut shares, &mut (&mut (), observer));
            return Outcome::default();
        }
        let policy = &self.options.checks.policy;
        let mut checker = Checker::new(self.module(), self.program(), launch, policy);
        scheduler.run_dispatch(&mut shares, &mut (&mut checker, observer));
        checker.finish()
    }
}
