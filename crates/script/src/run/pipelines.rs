//! Makes the device's pipelines from a script's settings, each once.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Result};
use spirula_data::Scalar;
use spirula_device::{GraphicsPipeline, Pipeline};
use spirula_ir::{Module, ScalarKind, SpecValues, reflect};
use spirula_source::Shader;

use super::Options;
use super::host::{Host, Reports};
use crate::program::{ShaderId, Stage, StageSetting};
use crate::{Script, invalid_script};

/// The settings that one stage of a device's pipeline is made from.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct StageConfig {
    shader: Option<ShaderId>,
    entry: Option<String>,
    spec: SpecValues,
    subgroup_size: Option<u32>,
}

pub(super) struct ComputePipeline {
    pub shader: Rc<Shader>,
    pub pipeline: Pipeline,
}

pub(super) struct DrawPipeline {
    pub vertex: Rc<Shader>,
    pub fragment: Option<Rc<Shader>>,
    pub pipeline: GraphicsPipeline,
}

/// A shader that has been compiled and validated, and the module that runs in its place.
#[derive(Clone)]
struct LoadedShader {
    shader: Rc<Shader>,
    module: Arc<Module>,
}

#[derive(PartialEq, Eq, Hash)]
struct ShaderKey {
    shader: ShaderId,
    /// The entry point, if the shader's compiler needs to know it.
    entry: Option<String>,
}

pub(super) struct Pipelines<'r> {
    script: &'r Script,
    options: &'r Options<'r>,
    shaders: FxHashMap<ShaderKey, LoadedShader>,
    compute: FxHashMap<StageConfig, Rc<ComputePipeline>>,
    /// By the vertex and the fragment stage.
    graphics: FxHashMap<[StageConfig; 2], Rc<DrawPipeline>>,
}

impl<'r> Pipelines<'r> {
    pub fn new(script: &'r Script, options: &'r Options<'r>) -> Self {
        Self {
            script,
            options,
            shaders: FxHashMap::default(),
            compute: FxHashMap::default(),
            graphics: FxHashMap::default(),
        }
    }

    /// Applies a setting to a stage.
    pub fn configure(
        &mut self,
        stage: Stage,
        config: &mut StageConfig,
        setting: &StageSetting,
        host: &mut dyn Host,
    ) -> Result<(), Reports> {
        match *setting {
            StageSetting::Shader(shader) => {
                config.shader = Some(shader);
                // A shader that never runs must still be valid.
                self.load(stage, config, host)?;
            }
            StageSetting::Entry(ref name) => config.entry = Some(name.clone()),
            StageSetting::Specialize {
                id,
                scalar,
                bits,
                must_exist,
            } => {
                if must_exist {
                    check_spec_constant(&self.load(stage, config, host)?.module, id, scalar)?;
                }
                config.spec.insert(id, bits);
            }
            StageSetting::SubgroupSize(size) => config.subgroup_size = Some(size),
        }
        Ok(())
    }

    pub fn compute(
        &mut self,
        config: &StageConfig,
        host: &mut dyn Host,
    ) -> Result<Rc<ComputePipeline>, Reports> {
        if let Some(known) = self.compute.get(config) {
            return Ok(known.clone());
        }
        let (shader, pipeline) = self.compile(Stage::Compute, config, host)?;
        let made = Rc::new(ComputePipeline { shader, pipeline });
        self.compute.insert(config.clone(), made.clone());
        Ok(made)
    }

    pub fn graphics(
        &mut self,
        vertex: &StageConfig,
        fragment: &StageConfig,
        host: &mut dyn Host,
    ) -> Result<Rc<DrawPipeline>, Reports> {
        let key = [vertex.clone(), fragment.clone()];
        if let Some(known) = self.graphics.get(&key) {
            return Ok(known.clone());
        }
        let (vertex, vertex_pipeline) = self.compile(Stage::Vertex, vertex, host)?;
        let compiled_fragment = match fragment.shader {
            Some(_) => Some(self.compile(Stage::Fragment, fragment, host)?),
            None => None,
        };
        let (fragment, fragment_pipeline) = compiled_fragment.unzip();
        let made = Rc::new(DrawPipeline {
            vertex,
            fragment,
            pipeline: GraphicsPipeline::new(vertex_pipeline, fragment_pipeline)?,
        });
        self.graphics.insert(key, made.clone());
        Ok(made)
    }

    fn load(
        &mut self,
        stage: Stage,
        config: &StageConfig,
        host: &mut dyn Host,
    ) -> Result<LoadedShader, Reports> {
        let Some(id) = config.shader else {
            let stage = stage.name();
            let message = format!("this needs a {stage} shader, and none has been given");
            return Err(invalid_script(message).into());
        };
        let key = ShaderKey {
            shader: id,
            entry: config.entry.clone().filter(|_| self.script.needs_entry(id)),
        };
        if let Some(known) = self.shaders.get(&key) {
            return Ok(known.clone());
        }
        let env = self.options.target_env;
        let shader = Rc::new(self.script.load_shader(id, env, key.entry.as_deref())?);
        let module = shader
            .validate()
            .map_err(|errors| Reports::about(&shader, errors))?;
        let module = host
            .transform(module)
            .map_err(|error| Reports::about(&shader, [error]))?;
        let loaded = LoadedShader {
            shader,
            module: Arc::new(module),
        };
        self.shaders.insert(key, loaded.clone());
        Ok(loaded)
    }

    /// A stage's shader, and the pipeline that is made from it.
    fn compile(
        &mut self,
        stage: Stage,
        config: &StageConfig,
        host: &mut dyn Host,
    ) -> Result<(Rc<Shader>, Pipeline), Reports> {
        let LoadedShader { shader, module } = self.load(stage, config, host)?;
        // A compute stage may be a kernel too, so its entry point is not picked by its model.
        let model = (stage != Stage::Compute).then(|| stage.model());
        let name = config.entry.as_deref();
        let entry = match model {
            Some(model) => reflect::stage_entry_point(&module, name, model),
            None => reflect::entry_point(&module, name),
        };
        if let Err(error) = entry {
            // The script is at fault for a wrong name, not the command line.
            return Err(Diagnostic::error(error.code.clone(), &error.message).into());
        }

        let mut options = self.options.pipeline.clone();
        options.entry.clone_from(&config.entry);
        options.stage = model;
        options.spec.clone_from(&config.spec);
        options
            .checks
            .policy
            .robustness
            .extend(&self.script.program.robustness);
        if let Some(size) = config.subgroup_size {
            options.subgroup_size = size;
            options.checks.sweep_sizes = false;
        }
        match Pipeline::new(module, &options) {
            Ok(pipeline) => Ok((shader, pipeline)),
            Err(error) => Err(Reports::about(&shader, [error])),
        }
    }
}

/// Fails unless `module` has a specialisation constant `id` of the size of `scalar`, or with no
/// `scalar` a boolean one.
fn check_spec_constant(module: &Module, id: u32, scalar: Option<Scalar>) -> Result<()> {
    let constants = reflect::spec_constants(module);
    let Some(constant) = constants.iter().find(|constant| constant.spec_id == id) else {
        return Err(invalid_script(format!(
            "the module has no specialisation constant {id}"
        )));
    };
    let ty = constant.ty;
    let declared_bits = (ty.kind != ScalarKind::Bool).then(|| ty.width.bits());
    if declared_bits != scalar.map(Scalar::bits) {
        let given = scalar.map_or("bool".to_owned(), |scalar| scalar.to_string());
        return Err(invalid_script(format!(
            "specialisation constant {id} has the type {ty}, not {given}"
        )));
    }
    Ok(())
}
