//! Compute pipelines and dispatches.

use std::sync::Arc;

use ash::vk;
use spirula_device::{Engine, Options};

use crate::bind;
use crate::command::{Run, record};
use crate::device::Device;
use crate::error::{Result, lock, misuse};
use crate::ffi::Given;
use crate::handle::Handle;
use crate::pipeline::{Code, Kind, Pipeline, Stage};
use crate::replay::{Gathered, Replay};
use crate::settings::SETTINGS;

#[derive(Clone)]
pub struct Compiled {
    pipeline: Arc<spirula_device::Pipeline>,
    uses_addresses: bool,
}

pub type Compute = Code<Compiled>;

fn compile(stage: &Stage, options: &Options) -> Result<Compiled> {
    let pipeline = Arc::new(stage.compile(options)?);
    Ok(Compiled {
        uses_addresses: pipeline.uses_addresses(),
        pipeline,
    })
}

pub fn create(
    device: &Device,
    cache: vk::PipelineCache,
    info: &Given<vk::ComputePipelineCreateInfo>,
) -> Result<Pipeline> {
    let stage = Stage::new(info.stage())?;
    let cache = cache.optional()?;
    let code = Code::new(&device.options, |options| {
        let Some(cache) = cache else {
            return compile(&stage, options);
        };
        let cached = lock(&cache.0).get(&stage.variant).cloned();
        let compiled = cached.map_or_else(|| compile(&stage, options), Ok)?;
        lock(&cache.0).insert(stage.variant.clone(), compiled.clone());
        Ok(compiled)
    })?;
    Ok(Pipeline::new(vec![stage], Kind::Compute(Box::new(code))))
}

pub fn record_dispatch(commands: vk::CommandBuffer, base: [u32; 3], groups: [u32; 3]) -> Result {
    record(commands, move |run| dispatch(run, base, groups))
}

pub fn record_indirect(commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64) -> Result {
    let buffer = buffer.get()?;
    record(commands, move |run| {
        dispatch(run, [0; 3], buffer.words(offset)?)
    })
}

fn dispatch(run: &mut Run<'_>, base: [u32; 3], groups: [u32; 3]) -> Result {
    run.state.count_action();
    let bound = &run.state.compute;
    let object = run.state.compute.pipeline()?;
    let (Kind::Compute(code), [stage]) = (&object.kind, &object.stages[..]) else {
        return Err(misuse("a graphics pipeline is bound for a dispatch"));
    };
    let Compiled {
        pipeline,
        uses_addresses,
    } = code.get(&object, |options| compile(stage, options))?;
    bound.check(pipeline.resources())?;
    let mut dispatch = bound.dispatch(run.device);
    (dispatch.base, dispatch.groups) = (base, groups);
    let folder = SETTINGS
        .save
        .as_ref()
        .filter(|_| pipeline.options().engine == Engine::Check);
    let replay = folder.map(|folder| {
        let gathered = Gathered::new(pipeline, &dispatch);
        (folder, Replay::new(&gathered, *uses_addresses), gathered)
    });
    let found = pipeline.dispatch(&dispatch);
    let found = object.fresh(stage, found.map_err(|error| stage.complete(error))?);
    if found.is_empty() {
        return Ok(());
    }
    let [x, y, z] = groups;
    let mut notes = vec![run.place(&format!("a dispatch of {x} x {y} x {z} workgroups"))];
    notes.extend(bind::notes(&dispatch.bindings, pipeline.resources()));
    if let Some((folder, replay, gathered)) = replay.filter(|_| !found.findings.is_empty()) {
        notes.push(match replay.save(folder, &object, pipeline, &gathered) {
            Ok(path) => format!("the dispatch is saved as `{}`", path.display()),
            Err(why) => format!("the dispatch could not be saved: {why}"),
        });
    }
    object.report(stage, found, &notes);
    Ok(())
}
