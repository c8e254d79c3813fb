//! The calls that reset, write and copy queries.

use ash::vk;
use spirula_device::command::{Queries, QueryCommand};

use super::barrier::stages;
use super::{Command, Recorder};
use crate::error::Result;
use crate::handle::Handle;
use crate::query::result_layout;

fn one_query(pool: vk::QueryPool, index: u32) -> Result<Queries> {
    Ok(pool.get()?.range(index, 1)?)
}

impl Recorder {
    pub fn reset_queries(&mut self, queries: Queries) -> Result {
        self.push(Command::Query(QueryCommand::Reset(queries)))
    }

    pub fn begin_query(&mut self, pool: vk::QueryPool, index: u32) -> Result {
        let query = one_query(pool, index)?;
        self.push(Command::Query(QueryCommand::BeginOcclusion(query)))
    }

    pub fn end_query(&mut self, pool: vk::QueryPool, index: u32) -> Result {
        let query = one_query(pool, index)?;
        self.push(Command::Query(QueryCommand::EndOcclusion(query)))
    }

    pub fn write_timestamp(
        &mut self,
        stage_bits: impl Into<u64>,
        pool: vk::QueryPool,
        index: u32,
    ) -> Result {
        self.push(Command::Query(QueryCommand::WriteTimestamp {
            query: one_query(pool, index)?,
            stage: stages(stage_bits),
        }))
    }

    pub fn copy_query_results(
        &mut self,
        queries: Queries,
        buffer: vk::Buffer,
        offset: u64,
        stride: u64,
        flags: vk::QueryResultFlags,
    ) -> Result {
        let destination = self.buffer_range(&*buffer.get()?, offset, vk::WHOLE_SIZE)?;
        self.push(Command::Query(QueryCommand::CopyResults {
            queries,
            destination,
            layout: result_layout(stride, flags),
            waits: flags.contains(vk::QueryResultFlags::WAIT),
        }))
    }
}
