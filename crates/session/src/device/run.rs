//! The ways to run a session's work: plainly, or under a profiler, an observer or the debugger.
//!
//! Each takes a [`Bound`] of the same entry point. It may have been bound by another session of
//! that entry point, which is how two versions of a module are run on the same data.

use std::collections::BTreeMap;

use spirula_binary::Result;
use spirula_check::{Counts, Outcome, Profiler};
use spirula_debug::Target;
use spirula_device::{Dispatch, Options, Order, Pipeline, Trace};
use spirula_ir::{Constants, InstId};
use spirula_runtime::{Flow, Launch, Observer};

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
        let control = Control::default();
        match &self.stages {
            Stages::Compute(pipeline) => {
                pipeline.specialised(&bound.dispatch(&control)?.bindings)?;
            }
            Stages::Graphics(pipeline) => {
                let mut draw = bound.draw(&control)?;
                draw.vertices = 0..0;
                pipeline.draw(&draw)?;
            }
        }
        Ok(())
    }

    /// Dispatches or draws once. The findings have no source lines yet.
    pub fn run(&self, bound: &mut Bound<'_>, control: &Control<'_>) -> Result<Outcome> {
        match &self.stages {
            Stages::Compute(pipeline) => pipeline.dispatch(&bound.dispatch(control)?),
            Stages::Graphics(pipeline) => {
                let drawn = pipeline.draw(&bound.draw(control)?)?;
                let mut outcome = drawn.vertex;
                outcome.merge(drawn.fragment);
                Ok(outcome)
            }
        }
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
        let mut outcome = Outcome::default();
        self.hand_over(bound, control, &mut |pipeline, launch| {
            let mut profiler = Profiler::new(pipeline.program());
            outcome.merge(pipeline.observe_launch(launch, &mut profiler));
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
        match &self.stages {
            Stages::Compute(pipeline) => {
                let dispatch = bound.dispatch(control)?;
                let variant = pipeline.specialised(&dispatch.bindings)?;
                variant.launch(&dispatch, |launch| {
                    _ = run(&variant, launch);
                })
            }
            Stages::Graphics(pipeline) => {
                let draw = bound.draw(control)?;
                pipeline.draw_with(&draw, &mut |stage, launch| {
                    if stage.model() == self.model() {
                        return run(stage, launch);
                    }
                    flow_after(&stage.observe_launch(launch, &mut ()))
                })
            }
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
