//! Timestamp and occlusion queries.

use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use ash::vk::{self, QueryResultFlags as Flags};

use crate::command::record;
use crate::device::Shared;
use crate::error::{Result, lock, misuse, unsupported};
use crate::handle::Handle;
use crate::sync;

/// Each query's result, once it is available.
pub struct QueryPool(Mutex<Vec<Option<u64>>>);

/// Which results to write, and how.
#[derive(Clone, Copy)]
pub struct Request {
    pub first: u32,
    pub count: u32,
    pub stride: u64,
    pub flags: Flags,
}

impl QueryPool {
    pub fn new(info: &vk::QueryPoolCreateInfo) -> Result<Self> {
        match info.query_type {
            vk::QueryType::OCCLUSION | vk::QueryType::TIMESTAMP => {
                Ok(Self(vec![None; info.query_count as usize].into()))
            }
            other => Err(unsupported(format!("the query type {other:?}"))),
        }
    }

    fn range(&self, first: u32, count: u32) -> Result<Range<usize>> {
        let range = first as usize..first as usize + count as usize;
        let all = lock(&self.0).len();
        if range.end <= all {
            Ok(range)
        } else {
            Err(misuse(format!(
                "the queries {range:?} are outside a pool of {all}"
            )))
        }
    }

    pub fn reset(&self, first: u32, count: u32) -> Result {
        self.range(first, count)
            .map(|range| lock(&self.0)[range].fill(None))
    }

    /// Under multiview a query takes one place for each view. The first has the result, and the others zero.
    fn finish(&self, query: u32, views: u32, value: u64) -> Result {
        let range = self.range(query, views)?;
        sync::change(|| {
            let results = &mut lock(&self.0)[range];
            results.fill(Some(0));
            results[0] = Some(value);
        });
        Ok(())
    }

    /// Gives `write` each number that is known, with its place in `room` bytes. Those between are not the driver's.
    pub fn read(
        &self,
        device: &Shared,
        Request {
            first,
            count,
            stride,
            flags,
        }: Request,
        room: usize,
        mut write: impl FnMut(usize, &[u8]) -> Result,
    ) -> Result {
        let range = self.range(first, count)?;
        if flags.contains(Flags::WAIT) {
            sync::wait(device, sync::FOREVER, || {
                lock(&self.0)[range.clone()].iter().all(Option::is_some)
            })?;
        }
        let results = &lock(&self.0)[range];
        for (n, result) in (0u64..).zip(results) {
            let value = result.or(flags.contains(Flags::PARTIAL).then_some(0));
            let availability = flags
                .contains(Flags::WITH_AVAILABILITY)
                .then_some(result.is_some().into());
            for (place, value) in [value, availability].into_iter().enumerate() {
                let Some(value) = value else { continue };
                let long = value.to_ne_bytes();
                let short = (value as u32).to_ne_bytes();
                let bytes = if flags.contains(Flags::TYPE_64) {
                    &long[..]
                } else {
                    &short[..]
                };
                let end = n
                    .saturating_mul(stride)
                    .saturating_add(((place + 1) * bytes.len()) as u64);
                if end > room as u64 {
                    return Err(misuse("the queries' results do not fit"));
                }
                write(end as usize - bytes.len(), bytes)?;
            }
        }
        if results.iter().all(Option::is_some) {
            Ok(())
        } else {
            Err(vk::Result::NOT_READY.into())
        }
    }
}

pub fn record_reset(
    commands: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) -> Result {
    let pool = pool.get()?;
    record(commands, move |_| pool.reset(first, count))
}

pub fn record_timestamp(commands: vk::CommandBuffer, pool: vk::QueryPool, query: u32) -> Result {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let pool = pool.get()?;
    record(commands, move |run| {
        pool.finish(query, run.views(), EPOCH.elapsed().as_nanos() as u64)
    })
}

/// Only one occlusion query is active at a time.
pub fn record_begin(commands: vk::CommandBuffer) -> Result {
    record(commands, |run| {
        run.samples_passed = Some(0);
        Ok(())
    })
}

pub fn record_end(commands: vk::CommandBuffer, pool: vk::QueryPool, query: u32) -> Result {
    let pool = pool.get()?;
    record(commands, move |run| {
        pool.finish(query, run.views(), run.samples_passed.take().unwrap_or(0))
    })
}

pub fn record_copy(
    commands: vk::CommandBuffer,
    pool: vk::QueryPool,
    request: Request,
    to: vk::Buffer,
    at: u64,
) -> Result {
    let pool = pool.get()?;
    let to = to.get()?;
    record(commands, move |run| {
        let write = |offset, bytes: &[u8]| to.write(at + offset as u64, bytes);
        match pool.read(
            run.device,
            request,
            to.storage.size.saturating_sub(at) as usize,
            write,
        ) {
            Err(crate::error::Error::Status(vk::Result::NOT_READY)) => Ok(()),
            other => other,
        }
    })
}
