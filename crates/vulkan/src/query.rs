//! Query pools, and reading their results from the host.

use ash::vk;
use spirula_device::command::{Queries, QueryPool, ResultLayout};

use crate::device::DeviceState;
use crate::error::{Result, unsupported};
use crate::sync;

pub fn create_pool(info: &vk::QueryPoolCreateInfo) -> Result<QueryPool> {
    match info.query_type {
        vk::QueryType::OCCLUSION | vk::QueryType::TIMESTAMP => Ok(QueryPool::new(info.query_count)),
        other => Err(unsupported(format!("the query type {other:?}"))),
    }
}

pub fn result_layout(stride: u64, flags: vk::QueryResultFlags) -> ResultLayout {
    ResultLayout {
        stride,
        is_64_bit: flags.contains(vk::QueryResultFlags::TYPE_64),
        with_availability: flags.contains(vk::QueryResultFlags::WITH_AVAILABILITY),
        with_partial: flags.contains(vk::QueryResultFlags::PARTIAL),
    }
}

/// Answers `vkGetQueryPoolResults`. `write` is given offsets and bytes within `capacity`.
pub fn read_results(
    device: &DeviceState,
    queries: &Queries,
    stride: u64,
    flags: vk::QueryResultFlags,
    capacity: usize,
    write: impl FnMut(u64, &[u8]),
) -> Result {
    if flags.contains(vk::QueryResultFlags::WAIT) {
        sync::wait(device, sync::FOREVER, || queries.are_available())?;
    }
    let are_available = queries.read(result_layout(stride, flags), capacity as u64, write)?;
    if are_available {
        Ok(())
    } else {
        Err(vk::Result::NOT_READY.into())
    }
}
