//! Timestamp and occlusion queries.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use spirula_binary::Result;
use spirula_runtime::HostMemory;

use super::{Stages, misuse};

/// The results of some queries. Its clones are the same pool.
#[derive(Clone, Debug)]
pub struct QueryPool {
    /// A result is `None` until it is available.
    results: Arc<Mutex<Vec<Option<u64>>>>,
}

impl QueryPool {
    /// A pool of `count` queries, none of which is available.
    pub fn new(count: u32) -> Self {
        let results = vec![None; count as usize];
        Self {
            results: Arc::new(Mutex::new(results)),
        }
    }

    /// `count` of its queries from the `first`, if it has them all.
    pub fn range(&self, first: u32, count: u32) -> Result<Queries> {
        let range = first as usize..first as usize + count as usize;
        let size = self.lock().len();
        if range.end > size {
            return Err(misuse(format!(
                "the queries {range:?} are outside a pool of {size}"
            )));
        }
        Ok(Queries {
            pool: self.clone(),
            range,
        })
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Option<u64>>> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A run of queries that lies within its pool.
#[derive(Clone, Debug)]
pub struct Queries {
    pool: QueryPool,
    range: Range<usize>,
}

/// How the results of queries are laid out in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResultLayout {
    /// The bytes from one query's numbers to the next one's.
    pub stride: u64,
    /// Whether each number has 64 bits rather than 32.
    pub is_64_bit: bool,
    /// Whether each result is followed by 1 if it is available, and by 0 if not.
    pub with_availability: bool,
    /// Whether a result that is not available is written as 0, rather than left alone.
    pub with_partial: bool,
}

impl Queries {
    /// Makes them unavailable.
    pub fn reset(&self) {
        self.pool.lock()[self.range.clone()].fill(None);
    }

    /// Whether all of them have results.
    pub fn are_available(&self) -> bool {
        let results = self.pool.lock();
        results[self.range.clone()].iter().all(Option::is_some)
    }

    /// Gives `write` the offset and the bytes of each number, and returns whether every result was
    /// available. It fails if a number would lie beyond `capacity` bytes. The bytes between the
    /// numbers belong to the application, which is why they are handed over one at a time.
    pub fn read(
        &self,
        layout: ResultLayout,
        capacity: u64,
        mut write: impl FnMut(u64, &[u8]),
    ) -> Result<bool> {
        let mut write_number = |query: u64, position: u64, number: u64| {
            let wide = number.to_ne_bytes();
            let narrow = (number as u32).to_ne_bytes();
            let bytes: &[u8] = if layout.is_64_bit { &wide } else { &narrow };
            let size = bytes.len() as u64;
            let first = query.saturating_mul(layout.stride);
            let offset = first.saturating_add(position * size);
            if offset.saturating_add(size) > capacity {
                return Err(misuse("the queries' results do not fit"));
            }
            write(offset, bytes);
            Ok(())
        };
        let results = &self.pool.lock()[self.range.clone()];
        for (query, &result) in (0..).zip(results) {
            if result.is_some() || layout.with_partial {
                write_number(query, 0, result.unwrap_or(0))?;
            }
            if layout.with_availability {
                write_number(query, 1, result.is_some().into())?;
            }
        }
        Ok(results.iter().all(Option::is_some))
    }

    /// Gives the first query its result. Under multiview a query takes one place in the pool for
    /// each of the `views`, and the others get zero.
    pub(super) fn finish(&self, views: u32, result: u64) -> Result<()> {
        let places = self.pool.range(self.range.start as u32, views)?;
        let results = &mut self.pool.lock()[places.range];
        results.fill(Some(0));
        results[0] = Some(result);
        Ok(())
    }
}

/// A command that works on queries.
#[derive(Clone, Debug)]
pub enum QueryCommand {
    /// Makes queries unavailable.
    Reset(Queries),
    /// Starts to count the samples that pass the fragment tests. One count is active at a time.
    BeginOcclusion(Queries),
    /// Makes the count the query's result.
    EndOcclusion(Queries),
    /// Makes the time, in nanoseconds, the query's result.
    WriteTimestamp {
        /// The query.
        query: Queries,
        /// The stage that earlier commands must have reached.
        stage: Stages,
    },
    /// Writes results to a buffer.
    CopyResults {
        /// The queries.
        queries: Queries,
        /// The buffer, from the first result to its end.
        destination: HostMemory,
        /// How the results are laid out.
        layout: ResultLayout,
        /// Whether to wait until all of them are available.
        waits: bool,
    },
}

/// The nanoseconds since the process first asked.
pub(super) fn timestamp() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}
