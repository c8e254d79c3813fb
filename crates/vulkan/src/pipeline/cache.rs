//! Pipeline caches.
//!
//! Compute pipelines with the same shader and constants share their code through a cache. Code is
//! made quickly, so none of it is saved, and a cache's data is only a header.

use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;
use spirula_device::{Options, Pipeline};

use super::shader::{Stage, StageKey};
use crate::error::{Result, lock};
use crate::handle::Handle;
use crate::properties;

#[derive(Default)]
pub struct PipelineCache {
    entries: Mutex<FxHashMap<StageKey, Arc<Pipeline>>>,
}

impl PipelineCache {
    /// What `vkGetPipelineCacheData` gives.
    pub fn data() -> Vec<u8> {
        let header = [
            size_of::<vk::PipelineCacheHeaderVersionOne>() as u32,
            vk::PipelineCacheHeaderVersion::ONE.as_raw().cast_unsigned(),
            properties::VENDOR,
            properties::DEVICE,
        ];
        [
            header.map(u32::to_le_bytes).as_flattened(),
            &properties::UUID,
        ]
        .concat()
    }

    pub fn merge(&self, others: &[vk::PipelineCache]) -> Result {
        for other in others {
            let entries = lock(&other.get()?.entries).clone();
            lock(&self.entries).extend(entries);
        }
        Ok(())
    }

    /// The code of a stage. If it has to be compiled, the cache is not locked meanwhile.
    pub(super) fn compile(&self, stage: &Stage, options: &Options) -> Result<Arc<Pipeline>> {
        if let Some(known) = lock(&self.entries).get(&stage.key) {
            return Ok(known.clone());
        }
        let compiled = Arc::new(stage.compile(options)?);
        lock(&self.entries).insert(stage.key.clone(), compiled.clone());
        Ok(compiled)
    }
}
