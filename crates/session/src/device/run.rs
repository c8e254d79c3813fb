//! The ways to run a session's work: plainly, or under a profiler, an observer or the debugger.
//!
//! Each takes a [`Bound`] of the same entry point. It may have been bound by another session of
//! that entry point, which is how two versions of a module are run on the same data.

use std::collections::BTreeMap;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_check::{Counts, Outcome, Profiler};
use spirula_debug::Target;
use spirula_device::command::{self, Executor, Host, Place};
use spirula_device::{Dispatch, Draw, GraphicsPipeline, Options, Order, Pipeline, Trace};
use spirula_ir::{Constants, InstId};
use spirula_runtime::{Flow, Launch, Observer, Workgroup};
use spirula_spec::ExecutionModel;

use super::Stages;
use crate::{Bound, Session};

/// How often each instruction ran.
pub type Profile = BTreeMap<InstId, Counts>;

/// How a run may use the machine, and what it tells the door while it goes on.
#[derive(Clone, Copy, Default)]
pub struct Control<'c> {
    /// The most threads to use, or 0 for one on each core.
    pub threads: usize,
    /// Given each message of `debugPrintfEXT`, and what a kernel's `printf` writes.
    pub print: Option<&'c (dyn Fn(&str) + Sync)>,
    /// Told often, from any thread, how many more workgroups have ended.
    pub progress: Option<&'c (dyn Fn(u64) + Sync)>,
}

impl<'c> Control<'c> {
    /// A dispatch with these settings, and nothing bound yet.
    pub fn dispatch(&self) -> Dispatch<'c> {
        let mut dispatch = Dispatch::default();
        dispatch.threads = self.threads;
        dispatch.print = self.print;
        dispatch.progress = self.progress;
        dispatch
    }
}

impl Session {
    /// Compiles the shader for the formats and the samplers that are bound. The first run would do
    /// that by itself; this lets a door time the two apart.
    pub fn prepare(&self, bound: &Bound<'_>) -> Result<()> {
        match &self.stages {
            Stages::Compute(pipeline) => {
                pipeline.specialised(&bound.dispatch()?.bindings)?;
            }
            Stages::Graphics(pipeline) => {
                let mut nothing = bound.draw()?;
                nothing.vertices = 0..0;
                pipeline.draw(&nothing)?;
            }
        }
        Ok(())
    }

    /// Dispatches or draws once. The findings have no source lines yet.
    pub fn run(&self, bound: &mut Bound<'_>, control: &Control<'_>) -> Result<Outcome> {
        let commands = bound.commands(&self.stages)?;
        // A built-in vertex shader is not checked, so all findings are in the user's module.
        let mut all = Outcome::default();
        for outcome in command::run(&commands, &control.dispatch())? {
            all.merge(outcome);
        }
        Ok(all)
    }

    /// Runs once on one thread, with no sweep, while `observer` watches the user's shader. It sees
    /// accesses and barriers only under [`Engine::Check`](crate::Engine::Check).
    pub fn observe(
        &self,
        bound: &mut Bound<'_>,
        control: &Control<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        self.hand_over(bound, control, &mut |pipeline, launch| {
            outcome.merge(pipeline.observe_launch(launch, observer));
            flow_after(&outcome)
        })?;
        Ok(outcome)
    }

    /// Runs once, and counts what each instruction did. The session's options must have
    /// [`Trace::Instructions`].
    pub fn profile(
        &self,
        bound: &mut Bound<'_>,
        control: &Control<'_>,
        profile: &mut Profile,
    ) -> Result<Outcome> {
        let is_dispatch = matches!(self.stages, Stages::Compute(_));
        let mut progress = ProgressObserver {
            advance: control.progress.filter(|_| is_dispatch),
        };
        let mut outcome = Outcome::default();
        self.hand_over(bound, control, &mut |pipeline, launch| {
            let mut profiler = Profiler::new(pipeline.program());
            outcome.merge(pipeline.observe_launch(launch, &mut (&mut profiler, &mut progress)));
            for (inst, counts) in profiler.finish() {
                *profile.entry(inst).or_default() += counts;
            }
            flow_after(&outcome)
        })?;
        Ok(outcome)
    }

    /// Leaves it to `debug` to run the user's shader, until that breaks. It is called once for a
    /// dispatch, and for a draw once for each batch. The options must have gone through
    /// [`enable_debugging`].
    pub fn debug(
        &self,
        bound: &mut Bound<'_>,
        control: &Control<'_>,
        debug: &mut dyn FnMut(Target<'_>) -> Flow,
    ) -> Result<()> {
        self.hand_over(bound, control, &mut |pipeline, launch| {
            debug_target(pipeline, launch, &mut *debug)
        })
    }

    /// Leaves it to `run` to run each launch of the user's shader, until that breaks.
    fn hand_over(
        &self,
        bound: &mut Bound<'_>,
        control: &Control<'_>,
        run: &mut dyn FnMut(&Pipeline, &Launch<'_>) -> Flow,
    ) -> Result<()> {
        let commands = bound.commands(&self.stages)?;
        let mut host = HandOver {
            users_stage: self.model(),
            run,
        };
        Executor::new(&control.dispatch()).execute(&commands, &mut host)
    }
}

/// The host of an executor that binds the user's shader, and has a closure run it.
struct HandOver<'r> {
    users_stage: ExecutionModel,
    run: &'r mut dyn FnMut(&Pipeline, &Launch<'_>) -> Flow,
}

impl Host<Arc<Pipeline>, Arc<GraphicsPipeline>> for HandOver<'_> {
    type Error = Diagnostic;

    fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        dispatch: &Dispatch<'_>,
        _: &Place,
    ) -> Result<()> {
        let variant = pipeline.specialised(&dispatch.bindings)?;
        variant.launch(dispatch, |launch| _ = (self.run)(&variant, launch))
    }

    fn draw(
        &mut self,
        pipeline: &Arc<GraphicsPipeline>,
        draw: &Draw<'_>,
        _: &Place,
    ) -> Result<u64> {
        pipeline.draw_with(draw, &mut |stage, launch| {
            if stage.model() == self.users_stage {
                (self.run)(stage, launch)
            } else {
                flow_after(&stage.observe_launch(launch, &mut ()))
            }
        })?;
        // A session makes no queries, so nothing asks how many samples passed.
        Ok(0)
    }
}

/// Tells of each workgroup's end. The device does not, for a launch that it has handed over.
struct ProgressObserver<'c> {
    advance: Option<&'c (dyn Fn(u64) + Sync)>,
}

impl Observer for ProgressObserver<'_> {
    fn workgroup_end(&mut self, _: Workgroup) {
        if let Some(advance) = self.advance {
            advance(1);
        }
    }
}

/// A draw goes on to its next launch unless a finding has stopped this one.
fn flow_after(outcome: &Outcome) -> Flow {
    match outcome.stopped_by() {
        Some(_) => Flow::Break(()),
        None => Flow::Continue(()),
    }
}

/// Makes pipelines keep every value and run one subgroup at a time, as the debugger needs.
pub fn enable_debugging(options: &mut Options) {
    options.checks.trace = Trace::Values;
    options.schedule.subgroups = Some(Order::Ascending);
}

/// Gives `debug` what the debugger needs to run one launch of a pipeline.
pub fn debug_target<R>(
    pipeline: &Pipeline,
    launch: &Launch<'_>,
    debug: impl FnOnce(Target<'_>) -> R,
) -> R {
    let module = pipeline.module();
    let options = pipeline.options();
    let constants = Constants::for_subgroups(module, &options.spec, options.subgroup_size);
    debug(Target::new(module, &constants, pipeline.code(), launch))
}
