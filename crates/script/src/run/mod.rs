//! Runs a script's statements.
//!
//! A statement that dispatches, draws, clears or copies is recorded as the device's commands, which
//! are executed at once. A failed expectation or a finding lets the script go on, and any other
//! error ends it. A statement in a loop reports each thing only once.

mod buffers;
mod dump;
mod graphics;
mod host;
mod pipelines;
mod shader;

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::Result;
use spirula_data::file;
use spirula_device::command::{self, Executor};
use spirula_device::{Bindings, Dispatch, Seen};
use spirula_spec::TargetEnv;

pub(crate) use self::buffers::Buffer;
use self::buffers::Buffers;
use self::graphics::ClearColors;
pub use self::host::Host;
use self::host::{Report, Reports, ShaderRunner};
use self::pipelines::{ComputePipeline, DrawPipeline, Pipelines, StageConfig};
use crate::element::Element;
use crate::program::{
    Action, BufferId, Descriptor, DescriptorSlot, DrawCall, Expectation, GraphicsSetup, PipelineId,
    Setting, Stage, Statement,
};
use crate::{Mismatch, Script, expect};

type Command = command::Command<Rc<ComputePipeline>, Rc<DrawPipeline>>;

/// How to run a [`Script`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// What to compile and validate for, where a shader does not say.
    pub target_env: Option<TargetEnv>,
    /// What each pipeline starts from.
    pub pipeline: spirula_device::Options,
    /// The threads and the callbacks of each dispatch and draw. Its `print` is also given each line
    /// of a `DUMP`.
    pub dispatch: Dispatch<'a>,
}

impl Script {
    /// Runs the script. It has passed if `host` is told of no error.
    pub fn run(&self, options: &Options<'_>, host: &mut dyn Host) {
        if let Some(warning) = self.program.warning.clone() {
            host.report(file::name(warning, &self.path), None);
        }
        match Buffers::new(&self.program.buffers) {
            Ok(buffers) => Runner::new(self, options, host, buffers).run(),
            Err(error) => host.report(error.at(self.locate(&(0..0))), None),
        }
    }
}

/// What the statements so far have made of one of the script's pipelines.
#[derive(Clone, Default)]
struct PipelineState {
    /// By [`Stage`].
    stages: [StageConfig; 3],
    descriptors: BTreeMap<DescriptorSlot, Descriptor>,
    /// The descriptors as the device takes them, kept while they hold.
    bindings: Option<CachedBindings>,
    push_constants: Option<BufferId>,
    allows_misfits: bool,
    graphics: GraphicsSetup,
    clear_colors: ClearColors,
}

#[derive(Clone)]
struct CachedBindings {
    bindings: Bindings,
    /// The [generation](Buffers::generation) of the buffers that they refer to.
    generation: u64,
}

impl PipelineState {
    /// A dispatch with what is bound, and no workgroups.
    fn bound(&mut self, buffers: &Buffers) -> Result<Dispatch<'static>> {
        let generation = buffers.generation();
        let cached = match self.bindings.take() {
            Some(cached) if cached.generation == generation => cached,
            _ => CachedBindings {
                bindings: buffers.bindings(&self.descriptors)?,
                generation,
            },
        };
        let mut dispatch = Dispatch::default();
        dispatch.bindings = self.bindings.insert(cached).bindings.clone();
        dispatch.allows_misfits = self.allows_misfits;
        if let Some(buffer) = self.push_constants {
            dispatch.push_constants = buffers.get(buffer).memory.to_vec();
        }
        Ok(dispatch)
    }
}

/// A `Repeat` that has not ended.
struct Loop {
    /// The index of the first statement of its body.
    body: usize,
    turns_left: u64,
}

struct Runner<'r> {
    script: &'r Script,
    options: &'r Options<'r>,
    host: &'r mut dyn Host,
    executor: Executor<'r>,
    buffers: Buffers,
    pipelines: Pipelines<'r>,
    states: FxHashMap<PipelineId, PipelineState>,
    /// The index of the statement that is running.
    current: usize,
    /// The findings that each stage of each statement has reported.
    findings: Seen<(usize, Stage)>,
    /// The expectations that have failed.
    failed: FxHashSet<usize>,
}

impl<'r> Runner<'r> {
    fn new(
        script: &'r Script,
        options: &'r Options<'r>,
        host: &'r mut dyn Host,
        buffers: Buffers,
    ) -> Self {
        Self {
            script,
            options,
            host,
            executor: Executor::new(&options.dispatch),
            buffers,
            pipelines: Pipelines::new(script, options),
            states: FxHashMap::default(),
            current: 0,
            findings: Seen::new(),
            failed: FxHashSet::default(),
        }
    }

    fn run(mut self) {
        let mut loops = Vec::new();
        while let Some(statement) = self.script.program.statements.get(self.current) {
            let mut next = self.current + 1;
            match statement.action {
                Action::Repeat(count) => loops.push(Loop {
                    body: next,
                    turns_left: count - 1,
                }),
                Action::EndRepeat => match loops.last_mut() {
                    Some(innermost) if innermost.turns_left > 0 => {
                        innermost.turns_left -= 1;
                        next = innermost.body;
                    }
                    _ => drop(loops.pop()),
                },
                _ => match self.perform(statement) {
                    Ok(reports) => self.report(statement, reports),
                    Err(errors) => return self.report(statement, errors),
                },
            }
            self.current = next;
        }
    }

    /// Hands reports to the host, each with the statement's place.
    fn report(&mut self, statement: &Statement, reports: Reports) {
        for Report { diagnostic, shader } in reports {
            let place = self.script.locate(&statement.span);
            let file = self.script.path.display();
            let line = place.line.unwrap_or(1);
            let diagnostic = match statement.action {
                _ if diagnostic.locations.is_empty() => diagnostic.at(place),
                Action::Dispatch { .. } => {
                    diagnostic.note(format!("in the dispatch at {file}:{line}"))
                }
                Action::Draw { .. } => diagnostic.note(format!("in the draw at {file}:{line}")),
                _ => diagnostic,
            };
            self.host.report(diagnostic, shader.as_deref());
        }
    }

    /// Returns as `Ok` what the script can go on after, and as `Err` what ends it.
    fn perform(&mut self, statement: &Statement) -> Result<Reports, Reports> {
        let commands = match &statement.action {
            Action::Write(write) => {
                self.buffers.write(write, self.script.folder())?;
                Vec::new()
            }
            Action::Set { pipeline, setting } => {
                self.set(*pipeline, setting)?;
                Vec::new()
            }
            &Action::Copy { from, to } => vec![Command::Transfer(self.buffers.copy(from, to)?)],
            &Action::Dispatch {
                pipeline,
                groups,
                base,
            } => vec![self.dispatch(pipeline, groups, base)?],
            Action::Clear { pipeline } => {
                let state = self.states.entry(*pipeline).or_default();
                graphics::clear(&self.buffers, &state.graphics, &state.clear_colors)?
            }
            Action::Draw { pipeline, call } => self.draw(*pipeline, call)?,
            Action::Expect {
                buffer,
                element,
                expectation,
            } => {
                return Ok(self.expect(statement, *buffer, element, expectation));
            }
            &Action::Dump { buffer, format } => {
                if let Some(print) = self.options.dispatch.print {
                    dump::dump(print, self.buffers.get(buffer), format);
                }
                Vec::new()
            }
            Action::Repeat(_) | Action::EndRepeat => Vec::new(),
        };
        let mut runner = ShaderRunner {
            host: self.host,
            statement: self.current,
            findings: &mut self.findings,
            reports: Reports::default(),
        };
        self.executor.execute(&commands, &mut runner)?;
        Ok(runner.reports)
    }

    fn set(&mut self, pipeline: PipelineId, setting: &Setting) -> Result<(), Reports> {
        let mut state = self.states.remove(&pipeline).unwrap_or_default();
        match setting {
            Setting::Inherit(parent) => {
                state = self.states.get(parent).cloned().unwrap_or_default();
                state.clear_colors = ClearColors::default();
            }
            Setting::Stage(stage, setting) => {
                let config = &mut state.stages[*stage as usize];
                self.pipelines
                    .configure(*stage, config, setting, self.host)?;
            }
            Setting::Bind(slot, descriptor) => {
                state.descriptors.insert(*slot, *descriptor);
                state.bindings = None;
            }
            Setting::PushConstants(buffer) => state.push_constants = Some(*buffer),
            Setting::AllowMisfits => state.allows_misfits = true,
            Setting::Graphics(setup) => state.graphics.clone_from(setup),
            Setting::ClearValue(aspect, color) => state.clear_colors.set(*aspect, *color),
        }
        self.states.insert(pipeline, state);
        Ok(())
    }

    fn dispatch(
        &mut self,
        pipeline: PipelineId,
        groups: [u32; 3],
        base: [u32; 3],
    ) -> Result<Command, Reports> {
        let state = self.states.entry(pipeline).or_default();
        let config = &state.stages[Stage::Compute as usize];
        let pipeline = self.pipelines.compute(config, self.host)?;
        let mut dispatch = state.bound(&self.buffers)?;
        dispatch.groups = groups;
        dispatch.base = base;
        Ok(Command::dispatch(pipeline, dispatch))
    }

    fn draw(&mut self, pipeline: PipelineId, call: &DrawCall) -> Result<Vec<Command>, Reports> {
        let state = self.states.entry(pipeline).or_default();
        let vertex = &state.stages[Stage::Vertex as usize];
        let fragment = &state.stages[Stage::Fragment as usize];
        let pipeline = self.pipelines.graphics(vertex, fragment, self.host)?;
        let mut draw = graphics::draw(&self.buffers, &state.graphics, call)?;
        draw.dispatch = state.bound(&self.buffers)?;
        let mut commands = Vec::from(Command::render(pipeline, draw));
        commands.extend(graphics::resolve(&self.buffers, &state.graphics)?);
        Ok(commands)
    }

    fn expect(
        &mut self,
        statement: &Statement,
        buffer: BufferId,
        element: &Element,
        expectation: &Expectation,
    ) -> Reports {
        if self.failed.contains(&self.current) {
            return Reports::default();
        }
        let buffers = self.buffers.all();
        let buffer = self.buffers.get(buffer);
        let Err(mut failure) = expect::judge(buffer, element, expectation, buffers) else {
            return Reports::default();
        };
        self.failed.insert(self.current);
        if let Some(image) = buffer.image {
            let mismatch = Mismatch {
                buffer,
                image,
                expectation,
                buffers,
                line: self.script.locate(&statement.span).line.unwrap_or(1),
            };
            failure = self.host.mismatch(failure, mismatch);
        }
        failure.into()
    }
}
