//! Dispatches that run on one thread and in a known order: under the checker, another observer, or
//! a schedule.

use spirula_binary::Result;
use spirula_check::{Checker, Outcome, Policy};
use spirula_lower::Trace;
use spirula_runtime::{Launch, Observer, Scheduler};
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
        let this = self.specialised(&dispatch.bindings)?;
        this.launch(dispatch, |launch| {
            this.run_in_order(launch, dispatch, observer)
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
        self.options.engine == Engine::Check || self.options.schedule != Default::default()
    }

    pub(crate) fn run_in_order(
        &self,
        launch: &Launch<'_>,
        dispatch: &Dispatch<'_>,
        observer: &mut (impl Observer + ?Sized),
    ) -> Outcome {
        let schedule = self.options.schedule;
        let mut scheduler = Scheduler::new(Worker::new(&self.code, launch));
        let order = schedule
            .subgroups
            .unwrap_or_default()
            .of(scheduler.batches() as u64);
        scheduler.set_batch_order(order.map(|batch| batch as usize).collect());
        // Fragments that overlap must keep the order of their primitives.
        let order = if self.program().is_graphics() {
            Default::default()
        } else {
            schedule.workgroups
        };
        let workgroups = order.of_workgroups(launch.workgroups(), self.code.may_wait());
        let mut shares = workgroups.map(|index| {
            dispatch.progress.inspect(|progress| progress(1));
            index..index + 1
        });
        if self.options.engine != Engine::Check {
            scheduler.run_dispatch(&mut shares, &mut (&mut (), observer));
            return Outcome::default();
        }
        let mut checker = Checker::new(
            self.module(),
            self.program(),
            launch,
            &self.options.checks.policy,
        );
        scheduler.run_dispatch(&mut shares, &mut (&mut checker, observer));
        checker.finish()
    }
}
