//! Runs a command list on the device.
//!
//! A failed expectation or a finding lets the script go on, and any other error ends it. A command that runs many times
//! reports only the first time that it has something to say.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Result};
use spirula_device::{Binding, Buffer, Dispatch, Pipeline};
use spirula_ir::{Module, ScalarKind, SpecValues, reflect};
use spirula_source::{Scalar, Shader};
use spirula_spec::TargetEnv;

use crate::command::{Action, BufferId, Command, Setting, Slot, View};
use crate::expect::{self, Named};
use crate::{Script, dump, memory};

/// How to run a [`Script`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// What to compile and validate for, where a shader does not say.
    pub target_env: Option<TargetEnv>,
    /// What each pipeline starts from.
    pub pipeline: spirula_device::Options,
    /// What each dispatch starts from. Its `print` is also given each line of a `DUMP`.
    pub dispatch: Dispatch<'a>,
}

/// Whoever runs a script. It hears what goes wrong, and may take over the steps that involve a shader.
pub trait Host {
    /// Takes an error or a warning. With a `shader`, the words that it points to are in that.
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>);

    /// Turns a valid module into the one that runs.
    fn transform(&mut self, module: Module) -> Result<Module> {
        Ok(module)
    }

    /// Runs one dispatch of a pipeline that was made from `shader`, and returns the findings. An error ends the script.
    fn dispatch(
        &mut self,
        _shader: &Shader,
        pipeline: &Pipeline,
        buffers: &mut [Buffer],
        dispatch: &Dispatch<'_>,
    ) -> Result<Vec<Diagnostic>> {
        pipeline.dispatch(buffers, dispatch)
    }
}

/// Keeps what is reported.
impl Host for Vec<Diagnostic> {
    fn report(&mut self, diagnostic: Diagnostic, _: Option<&Shader>) {
        self.push(diagnostic);
    }
}

impl Script {
    /// Runs the script. It has passed if `host` is told of no error.
    pub fn run(&self, options: &Options<'_>, host: &mut dyn Host) {
        let buffers = self.program.buffers.iter().map(|_| Buffer::default()).collect();
        let (states, shaders, pipelines, reported) = Default::default();
        let mut run = Run { script: self, options, host, buffers, states, shaders, pipelines, reported };
        let (mut next, mut loops) = (0, Vec::new());
        while let Some(command) = self.program.commands.get(next) {
            next += 1;
            match (&command.action, loops.last_mut()) {
                (&Action::Repeat(count), _) => loops.push((next, count)),
                (Action::EndRepeat, Some((top, left @ 2..))) => (next, *left) = (*top, *left - 1),
                (Action::EndRepeat, _) => drop(loops.pop()),
                _ => match run.perform(command) {
                    Ok(None) => {}
                    Ok(Some(remarks)) if run.reported.insert(next) => run.tell(command, remarks),
                    Ok(Some(_)) => {}
                    Err(remarks) => return run.tell(command, remarks),
                },
            }
        }
    }
}

/// What a command has to say, and the shader that it is about.
struct Remarks(Vec<Diagnostic>, Option<Rc<Shader>>);

impl From<Diagnostic> for Remarks {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic], None)
    }
}

#[derive(Clone)]
struct Loaded {
    shader: Rc<Shader>,
    module: Arc<Module>,
}

impl Loaded {
    fn blame(&self, error: Diagnostic) -> Remarks {
        Remarks(vec![error], Some(self.shader.clone()))
    }
}

/// The settings that a device's pipeline is made from.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Stage {
    shader: Option<usize>,
    entry: Option<String>,
    spec: SpecValues,
    subgroup_size: Option<u32>,
}

/// A script's pipeline.
#[derive(Clone, Default)]
struct State {
    stage: Stage,
    bindings: BTreeMap<Slot, View>,
    push_constants: Option<BufferId>,
}

struct Run<'r> {
    script: &'r Script,
    options: &'r Options<'r>,
    host: &'r mut dyn Host,
    buffers: Vec<Buffer>,
    states: FxHashMap<usize, State>,
    /// By the shader's index, and the entry point if its compiler needs one.
    shaders: FxHashMap<(usize, Option<String>), Loaded>,
    pipelines: FxHashMap<Stage, Rc<Pipeline>>,
    /// The commands that have had their say.
    reported: FxHashSet<usize>,
}

impl Run<'_> {
    fn tell(&mut self, command: &Command, Remarks(diagnostics, shader): Remarks) {
        let place = self.script.locate(&command.span);
        for mut diagnostic in diagnostics {
            if diagnostic.locations.is_empty() {
                diagnostic = diagnostic.at(place.clone());
            } else if let Action::Dispatch { .. } = command.action {
                let (file, line) = (self.script.path.display(), place.line.unwrap_or(1));
                diagnostic = diagnostic.note(format!("in the dispatch at {file}:{line}"));
            }
            self.host.report(diagnostic, shader.as_deref());
        }
    }

    fn named(&self, buffer: BufferId) -> Named<'_> {
        Named { name: &self.script.program.buffers[buffer], bytes: self.buffers[buffer].bytes() }
    }

    /// Gives what the script can go on after as `Ok`.
    fn perform(&mut self, command: &Command) -> Result<Option<Remarks>, Remarks> {
        match command.action {
            Action::Write { buffer, offset, size, ref data } => {
                memory::write(&mut self.buffers[buffer], offset, size, data, self.script.folder())?;
            }
            Action::Copy { from, to } => self.buffers[to] = Buffer::from_bytes(self.buffers[from].bytes())?,
            Action::Set { pipeline, ref setting } => {
                let mut state = self.states.remove(&pipeline).unwrap_or_default();
                self.set(&mut state, setting)?;
                self.states.insert(pipeline, state);
            }
            Action::Dispatch { pipeline, groups } => return self.dispatch(pipeline, groups),
            Action::Expect { buffer, ref element, ref check } => {
                return Ok(expect::judge(self.named(buffer), element, check, |id| self.named(id))
                    .err()
                    .map(Into::into));
            }
            Action::Dump { buffer, vector } => {
                self.options.dispatch.print.inspect(|print| dump::dump(print, self.named(buffer), vector));
            }
            Action::Repeat(_) | Action::EndRepeat => {}
        }
        Ok(None)
    }

    fn set(&mut self, state: &mut State, setting: &Setting) -> Result<(), Remarks> {
        match *setting {
            Setting::Inherit(parent) => *state = self.states.get(&parent).cloned().unwrap_or_default(),
            Setting::Shader(index) => {
                state.stage.shader = Some(index);
                // A shader that never runs must still be valid.
                self.load(&state.stage)?;
            }
            Setting::Entry(ref name) => state.stage.entry = Some(name.clone()),
            Setting::Specialize { id, scalar, bits, strict } => {
                if strict {
                    must_declare(&self.load(&state.stage)?.module, id, scalar)?;
                }
                state.stage.spec.insert(id, bits);
            }
            Setting::SubgroupSize(size) => state.stage.subgroup_size = Some(size),
            Setting::Bind(slot, view) => drop(state.bindings.insert(slot, view)),
            Setting::PushConstants(buffer) => state.push_constants = Some(buffer),
        }
        Ok(())
    }

    fn load(&mut self, stage: &Stage) -> Result<Loaded, Remarks> {
        let missing = || Diagnostic::error("invalid-script", "this needs a shader, and none has been given");
        let index = stage.shader.ok_or_else(missing)?;
        let key = (index, stage.entry.clone().filter(|_| self.script.needs_entry(index)));
        if let Some(loaded) = self.shaders.get(&key) {
            return Ok(loaded.clone());
        }
        let shader = Rc::new(self.script.load_shader(index, self.options.target_env, key.1.as_deref())?);
        let module = shader.validate().and_then(|module| self.host.transform(module).map_err(|error| vec![error]));
        let module = Arc::new(module.map_err(|errors| Remarks(errors, Some(shader.clone())))?);
        Ok(self.shaders.entry(key).or_insert(Loaded { shader, module }).clone())
    }

    fn pipeline(&mut self, stage: Stage, loaded: &Loaded) -> Result<Rc<Pipeline>> {
        if let Some(pipeline) = self.pipelines.get(&stage) {
            return Ok(pipeline.clone());
        }
        // The script is at fault for a wrong name, not the command line.
        reflect::entry_point(&loaded.module, stage.entry.as_deref())
            .map_err(|error| Diagnostic::error(error.code.clone(), &error.message))?;
        let mut options = self.options.pipeline.clone();
        (options.entry, options.spec) = (stage.entry.clone(), stage.spec.clone());
        options.subgroup_size = stage.subgroup_size.unwrap_or(options.subgroup_size);
        options.checks.sweep_sizes &= stage.subgroup_size.is_none();
        let pipeline = Rc::new(Pipeline::new(loaded.module.clone(), &options)?);
        Ok(self.pipelines.entry(stage).or_insert(pipeline).clone())
    }

    fn dispatch(&mut self, pipeline: usize, groups: [u32; 3]) -> Result<Option<Remarks>, Remarks> {
        let State { stage, bindings, push_constants } = self.states.get(&pipeline).cloned().unwrap_or_default();
        let loaded = self.load(&stage)?;
        let pipeline = self.pipeline(stage, &loaded).map_err(|error| loaded.blame(error))?;
        let mut dispatch = self.options.dispatch.clone();
        dispatch.groups = groups;
        dispatch.push_constants = push_constants.map(|id| self.buffers[id].bytes().to_vec()).unwrap_or_default();
        dispatch.bindings = Vec::from_iter(bindings.into_iter().map(|([set, binding, element], view)| {
            let mut binding = Binding::new(set, binding, view.buffer);
            (binding.element, binding.offset, binding.size) = (element, view.offset, view.size);
            binding
        }));
        let findings = self.host.dispatch(&loaded.shader, &pipeline, &mut self.buffers, &dispatch);
        let findings = findings.map_err(|error| loaded.blame(error))?;
        Ok((!findings.is_empty()).then_some(Remarks(findings, Some(loaded.shader))))
    }
}

/// Fails unless `module` has a specialisation constant `id` of the size of `scalar`, or with no `scalar` a boolean one.
fn must_declare(module: &Module, id: u32, scalar: Option<Scalar>) -> Result<()> {
    let found = reflect::spec_constants(module).into_iter().find(|constant| constant.spec_id == id);
    let why = match found.map(|constant| constant.ty) {
        None => format!("the module has no specialisation constant {id}"),
        Some(ty) if (ty.kind != ScalarKind::Bool).then(|| ty.width.bits()) == scalar.map(Scalar::bits) => return Ok(()),
        Some(ty) => {
            let given = scalar.map_or("bool".to_owned(), |scalar| scalar.to_string());
            format!("specialisation constant {id} has the type {ty}, not {given}")
        }
    };
    Err(Diagnostic::error("invalid-script", why))
}
