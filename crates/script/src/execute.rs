//! Runs a command list on the device.
//!
//! A failed expectation or a finding lets the script go on, and any other error ends it. A command that runs many times
//! reports only the first time that it has something to say.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Result};
use spirula_data::{Scalar, file};
use spirula_device::{Dispatch, Draw, Drawn, GraphicsPipeline, Outcome, Pipeline};
use spirula_ir::{Module, ScalarKind, SpecValues, reflect};
use spirula_source::Shader;
use spirula_spec::TargetEnv;

use crate::command::{
    Action, BufferId, Command, Descriptor, Drawing, Setting, Slot, Stage, StageSetting, Target,
};
use crate::draw::{ClearValues, DEFAULT_CLEAR};
use crate::memory::Memory;
use crate::{Mismatch, Script, dump, expect};

/// How to run a [`Script`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// What to compile and validate for, where a shader does not say.
    pub target_env: Option<TargetEnv>,
    /// What each pipeline starts from.
    pub pipeline: spirula_device::Options,
    /// What each dispatch and draw starts from. Its `print` is also given each line of a `DUMP`.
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
        dispatch: &Dispatch<'_>,
    ) -> Result<Outcome> {
        pipeline.dispatch(dispatch)
    }

    /// The same for a draw. `shaders` are the vertex shader and the fragment shader, if there is one.
    fn draw(
        &mut self,
        _shaders: &[&Shader],
        pipeline: &GraphicsPipeline,
        draw: &Draw<'_>,
    ) -> Result<Drawn> {
        pipeline.draw(draw)
    }

    /// Sees the failure of an expectation about an image before it is reported, and may add to it.
    fn mismatch(&mut self, failure: Diagnostic, _mismatch: Mismatch<'_>) -> Diagnostic {
        failure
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
        if let Some(warning) = self.program.warning.clone() {
            host.report(file::name(warning, &self.path), None);
        }
        let memory = match Memory::new(&self.program.buffers) {
            Ok(memory) => memory,
            Err(error) => return host.report(error.at(self.locate(&(0..0))), None),
        };
        let (states, shaders, pipelines, graphics, reported) = Default::default();
        let mut run = Run {
            script: self,
            options,
            host,
            memory,
            states,
            shaders,
            pipelines,
            graphics,
            reported,
        };
        let mut next = 0;
        let mut loops = Vec::new();
        while let Some(command) = self.program.commands.get(next) {
            next += 1;
            match (&command.action, loops.last_mut()) {
                (&Action::Repeat(count), _) => loops.push((next, count)),
                (Action::EndRepeat, Some((top, left @ 2..))) => (next, *left) = (*top, *left - 1),
                (Action::EndRepeat, _) => drop(loops.pop()),
                _ => match run.perform(command, next) {
                    Ok(remarks) if !remarks.0.is_empty() && run.reported.insert(next) => {
                        run.tell(command, remarks)
                    }
                    Ok(_) => {}
                    Err(remarks) => return run.tell(command, remarks),
                },
            }
        }
    }
}

/// What a command has to say, each with the shader that it is about.
#[derive(Default)]
struct Remarks(Vec<(Diagnostic, Option<Rc<Shader>>)>);

impl Remarks {
    fn about(shader: &Rc<Shader>, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self(
            diagnostics
                .into_iter()
                .map(|diagnostic| (diagnostic, Some(shader.clone())))
                .collect(),
        )
    }
}

impl From<Diagnostic> for Remarks {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![(diagnostic, None)])
    }
}

#[derive(Clone)]
struct Loaded {
    shader: Rc<Shader>,
    module: Arc<Module>,
}

/// The settings that one stage of a device's pipeline is made from.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Recipe {
    shader: Option<usize>,
    entry: Option<String>,
    spec: SpecValues,
    subgroup_size: Option<u32>,
}

/// A script's pipeline.
#[derive(Clone, Default)]
struct State {
    /// By [`Stage`].
    recipes: [Recipe; 3],
    bindings: BTreeMap<Slot, Descriptor>,
    push_constants: Option<BufferId>,
    target: Target,
    clear: Option<ClearValues>,
}

struct Run<'r> {
    script: &'r Script,
    options: &'r Options<'r>,
    host: &'r mut dyn Host,
    memory: Memory,
    states: FxHashMap<usize, State>,
    /// By the shader's index, and the entry point if its compiler needs one.
    shaders: FxHashMap<(usize, Option<String>), Loaded>,
    pipelines: FxHashMap<Recipe, Pipeline>,
    graphics: FxHashMap<[Recipe; 3], GraphicsPipeline>,
    /// The commands that have had their say.
    reported: FxHashSet<usize>,
}

impl<'r> Run<'r> {
    fn tell(&mut self, command: &Command, Remarks(remarks): Remarks) {
        let place = self.script.locate(&command.span);
        for (mut diagnostic, shader) in remarks {
            let file = self.script.path.display();
            let line = place.line.unwrap_or(1);
            diagnostic = match command.action {
                _ if diagnostic.locations.is_empty() => diagnostic.at(place.clone()),
                Action::Dispatch { .. } => {
                    diagnostic.note(format!("in the dispatch at {file}:{line}"))
                }
                Action::Draw { .. } => diagnostic.note(format!("in the draw at {file}:{line}")),
                _ => diagnostic,
            };
            self.host.report(diagnostic, shader.as_deref());
        }
    }

    /// Gives what the script can go on after as `Ok`. `number` is the command's key among those reported.
    fn perform(&mut self, command: &Command, number: usize) -> Result<Remarks, Remarks> {
        match command.action {
            Action::Write {
                buffer,
                offset,
                size,
                ref data,
            } => {
                self.memory
                    .write(buffer, offset, size, data, self.script.folder())?;
            }
            Action::Copy { from, to } => self.memory.copy(from, to)?,
            Action::Set {
                pipeline,
                ref setting,
            } => {
                let mut state = self.states.remove(&pipeline).unwrap_or_default();
                self.set(&mut state, setting)?;
                self.states.insert(pipeline, state);
            }
            Action::Dispatch {
                pipeline,
                groups,
                base,
            } => return self.dispatch(pipeline, groups, base),
            Action::Clear { pipeline } => {
                let state = self.states.entry(pipeline).or_default();
                self.memory
                    .clear(&state.target, &state.clear.unwrap_or(DEFAULT_CLEAR))?;
            }
            Action::Draw {
                pipeline,
                ref drawing,
            } => return self.draw(pipeline, drawing),
            Action::Expect {
                buffer,
                ref element,
                ref check,
            } => {
                let buffer = self.memory.named(buffer);
                let others = &|id| self.memory.named(id);
                let Err(mut failure) = expect::judge(buffer, element, check, others) else {
                    return Ok(Remarks::default());
                };
                if let Some(image) = buffer.image.filter(|_| !self.reported.contains(&number)) {
                    let line = self.script.locate(&command.span).line.unwrap_or(1);
                    failure = self.host.mismatch(
                        failure,
                        Mismatch {
                            buffer,
                            image,
                            check,
                            others,
                            line,
                        },
                    );
                }
                return Ok(failure.into());
            }
            Action::Dump { buffer, vector } => {
                self.options
                    .dispatch
                    .print
                    .inspect(|print| dump::dump(print, self.memory.named(buffer), vector));
            }
            Action::Repeat(_) | Action::EndRepeat => {}
        }
        Ok(Remarks::default())
    }

    fn set(&mut self, state: &mut State, setting: &Setting) -> Result<(), Remarks> {
        match *setting {
            Setting::Inherit(parent) => {
                *state = State {
                    clear: None,
                    ..self.states.get(&parent).cloned().unwrap_or_default()
                };
            }
            Setting::Stage(stage, ref setting) => {
                self.set_stage(stage, &mut state.recipes[stage as usize], setting)?
            }
            Setting::Bind(slot, descriptor) => drop(state.bindings.insert(slot, descriptor)),
            Setting::PushConstants(buffer) => state.push_constants = Some(buffer),
            Setting::Target(ref target) => state.target.clone_from(target),
            Setting::Clear(aspect, value) => {
                state.clear.get_or_insert(DEFAULT_CLEAR)[aspect as usize] = value
            }
        }
        Ok(())
    }

    fn set_stage(
        &mut self,
        stage: Stage,
        recipe: &mut Recipe,
        setting: &StageSetting,
    ) -> Result<(), Remarks> {
        match *setting {
            StageSetting::Shader(index) => {
                recipe.shader = Some(index);
                // A shader that never runs must still be valid.
                self.load(stage, recipe)?;
            }
            StageSetting::Entry(ref name) => recipe.entry = Some(name.clone()),
            StageSetting::Specialize {
                id,
                scalar,
                bits,
                strict,
            } => {
                if strict {
                    must_declare(&self.load(stage, recipe)?.module, id, scalar)?;
                }
                recipe.spec.insert(id, bits);
            }
            StageSetting::SubgroupSize(size) => recipe.subgroup_size = Some(size),
        }
        Ok(())
    }

    fn load(&mut self, stage: Stage, recipe: &Recipe) -> Result<Loaded, Remarks> {
        let index = recipe.shader.ok_or_else(|| {
            Diagnostic::error(
                "invalid-script",
                format!(
                    "this needs a {} shader, and none has been given",
                    stage.name()
                ),
            )
        })?;
        let key = (
            index,
            recipe
                .entry
                .clone()
                .filter(|_| self.script.needs_entry(index)),
        );
        if let Some(loaded) = self.shaders.get(&key) {
            return Ok(loaded.clone());
        }
        let shader = Rc::new(self.script.load_shader(
            index,
            self.options.target_env,
            key.1.as_deref(),
        )?);
        let module = shader
            .validate()
            .and_then(|module| self.host.transform(module).map_err(|error| vec![error]));
        let module = Arc::new(module.map_err(|errors| Remarks::about(&shader, errors))?);
        Ok(self
            .shaders
            .entry(key)
            .or_insert(Loaded { shader, module })
            .clone())
    }

    fn make(&self, stage: Stage, recipe: &Recipe, loaded: &Loaded) -> Result<Pipeline, Remarks> {
        let name = recipe.entry.as_deref();
        let model = Some(stage.model()).filter(|_| stage != Stage::Compute);
        let entry = match model {
            Some(model) => reflect::stage_entry_point(&loaded.module, name, model),
            None => reflect::entry_point(&loaded.module, name),
        };
        // The script is at fault for a wrong name, not the command line.
        entry.map_err(|error| Diagnostic::error(error.code.clone(), &error.message))?;
        let mut options = self.options.pipeline.clone();
        (options.entry, options.stage, options.spec) =
            (recipe.entry.clone(), model, recipe.spec.clone());
        options.subgroup_size = recipe.subgroup_size.unwrap_or(options.subgroup_size);
        options
            .checks
            .policy
            .robustness
            .extend(&self.script.program.robustness);
        options.checks.sweep_sizes &= recipe.subgroup_size.is_none();
        Pipeline::new(loaded.module.clone(), &options)
            .map_err(|error| Remarks::about(&loaded.shader, [error]))
    }

    /// What a pipeline's shaders are given.
    fn bound(&self, state: &State) -> Result<Dispatch<'r>> {
        let mut dispatch = self.options.dispatch.clone();
        dispatch.push_constants = state
            .push_constants
            .map(|id| self.memory.named(id).bytes.to_vec())
            .unwrap_or_default();
        dispatch.bindings = Default::default();
        for (&[set, binding, element], &descriptor) in &state.bindings {
            dispatch
                .bindings
                .bind(set, binding, element, self.memory.binding(descriptor)?)?;
        }
        dispatch.bindings.set_addressable(&self.memory.buffers);
        Ok(dispatch)
    }

    fn dispatch(
        &mut self,
        pipeline: usize,
        groups: [u32; 3],
        base: [u32; 3],
    ) -> Result<Remarks, Remarks> {
        let state = self.states.get(&pipeline).cloned().unwrap_or_default();
        let recipe = &state.recipes[Stage::Compute as usize];
        let loaded = self.load(Stage::Compute, recipe)?;
        if !self.pipelines.contains_key(recipe) {
            self.pipelines
                .insert(recipe.clone(), self.make(Stage::Compute, recipe, &loaded)?);
        }
        let mut dispatch = self.bound(&state)?;
        (dispatch.groups, dispatch.base) = (groups, base);
        match self
            .host
            .dispatch(&loaded.shader, &self.pipelines[recipe], &dispatch)
        {
            Ok(outcome) => Ok(Remarks::about(&loaded.shader, outcome.diagnostics())),
            Err(error) => Err(Remarks::about(&loaded.shader, [error])),
        }
    }

    fn draw(&mut self, pipeline: usize, drawing: &Drawing) -> Result<Remarks, Remarks> {
        let state = self.states.get(&pipeline).cloned().unwrap_or_default();
        let [_, first, second] = &state.recipes;
        let vertex = self.load(Stage::Vertex, first)?;
        let fragment = second
            .shader
            .map(|_| self.load(Stage::Fragment, second))
            .transpose()?;
        if !self.graphics.contains_key(&state.recipes) {
            let vertex = self.make(Stage::Vertex, first, &vertex)?;
            let fragment = fragment
                .as_ref()
                .map(|loaded| self.make(Stage::Fragment, second, loaded))
                .transpose()?;
            self.graphics.insert(
                state.recipes.clone(),
                GraphicsPipeline::new(vertex, fragment)?,
            );
        }
        let pipeline = &self.graphics[&state.recipes];
        let mut draw = self.memory.describe(&state.target, drawing)?;
        draw.dispatch = self.bound(&state)?;
        let shaders = Vec::from_iter(
            [&vertex]
                .into_iter()
                .chain(&fragment)
                .map(|loaded| &*loaded.shader),
        );
        let last = &fragment.as_ref().unwrap_or(&vertex).shader;
        let drawn = self.host.draw(&shaders, pipeline, &draw).map_err(|error| {
            let is_first = pipeline
                .vertex()
                .specialised(&draw.dispatch.bindings)
                .is_err();
            Remarks::about(if is_first { &vertex.shader } else { last }, [error])
        })?;
        self.memory.resolve(&state.target)?;
        let mut remarks = Remarks::about(&vertex.shader, drawn.vertex.diagnostics());
        remarks
            .0
            .extend(Remarks::about(last, drawn.fragment.diagnostics()).0);
        Ok(remarks)
    }
}

/// Fails unless `module` has a specialisation constant `id` of the size of `scalar`, or with no `scalar` a boolean one.
fn must_declare(module: &Module, id: u32, scalar: Option<Scalar>) -> Result<()> {
    let found = reflect::spec_constants(module)
        .into_iter()
        .find(|constant| constant.spec_id == id);
    let why = match found.map(|constant| constant.ty) {
        None => format!("the module has no specialisation constant {id}"),
        Some(ty)
            if (ty.kind != ScalarKind::Bool).then(|| ty.width.bits())
                == scalar.map(Scalar::bits) =>
        {
            return Ok(());
        }
        Some(ty) => {
            let given = scalar.map_or("bool".to_owned(), |scalar| scalar.to_string());
            format!("specialisation constant {id} has the type {ty}, not {given}")
        }
    };
    Err(Diagnostic::error("invalid-script", why))
}
