//! What is measured of one contestant, and how.

use std::str::FromStr;
use std::time::Instant;
use std::{fmt, fs};

use anyhow::{Result, bail};
use cpu_time::ProcessTime;

#[derive(Clone, Copy)]
pub struct Figures {
    /// From the module's bytes to the end of the first dispatch.
    pub first_ms: f64,
    pub best_ms: f64,
    /// The least processor time of a dispatch, over all threads.
    pub processor_ms: f64,
    /// Peak resident memory beyond the buffers, with that of any process that compiles for it. NaN
    /// where the system does not say.
    pub extra_mb: f64,
}

impl Figures {
    /// The shorter of each time, and the larger peak.
    pub fn best(self, other: Self) -> Self {
        Self {
            first_ms: self.first_ms.min(other.first_ms),
            best_ms: self.best_ms.min(other.best_ms),
            processor_ms: self.processor_ms.min(other.processor_ms),
            extra_mb: self.extra_mb.max(other.extra_mb),
        }
    }
}

/// The line that a measuring process prints.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.first_ms, self.best_ms, self.processor_ms, self.extra_mb
        )
    }
}

impl FromStr for Figures {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let numbers: Vec<f64> = line
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let [first_ms, best_ms, processor_ms, extra_mb] = numbers[..] else {
            bail!("the measuring process printed no figures");
        };
        Ok(Self {
            first_ms,
            best_ms,
            processor_ms,
            extra_mb,
        })
    }
}

/// Times one compilation, and the runs that follow it.
pub struct Stopwatch {
    compile_ms: f64,
    first_run_ms: Option<f64>,
    best_ms: f64,
    processor_ms: f64,
    /// The most that child processes have held. They are asked after each run, since they may end
    /// before the last.
    children_bytes: f64,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self {
            compile_ms: 0.0,
            first_run_ms: None,
            best_ms: f64::INFINITY,
            processor_ms: f64::INFINITY,
            children_bytes: 0.0,
        }
    }

    pub fn compile(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        work()?;
        self.compile_ms = start.elapsed().as_secs_f64() * 1e3;
        Ok(())
    }

    pub fn run(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        let processor = ProcessTime::now();
        work()?;
        let elapsed_ms = start.elapsed().as_secs_f64() * 1e3;
        self.processor_ms = self
            .processor_ms
            .min(processor.elapsed().as_secs_f64() * 1e3);
        self.best_ms = self.best_ms.min(elapsed_ms);
        self.first_run_ms.get_or_insert(elapsed_ms);
        self.children_bytes = self.children_bytes.max(children_peak_bytes());
        Ok(())
    }

    /// `data_bytes` is the size of the buffers and images, which does not count as memory.
    pub fn figures(&self, data_bytes: usize) -> Figures {
        let peak = peak_bytes("self").unwrap_or(f64::NAN) + self.children_bytes;
        Figures {
            first_ms: self.compile_ms + self.first_run_ms.unwrap_or_default(),
            best_ms: self.best_ms,
            processor_ms: self.processor_ms,
            extra_mb: (peak - data_bytes as f64) / 1e6,
        }
    }
}

/// A field of a process's status on Linux, without its unit.
fn status_field(process: &str, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}

fn peak_bytes(process: &str) -> Option<f64> {
    Some(status_field(process, "VmHWM:")? as f64 * 1024.0)
}

/// The sum of the peaks of this process's living children.
fn children_peak_bytes() -> f64 {
    let own_id = u64::from(std::process::id());
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|process| status_field(process, "PPid:") == Some(own_id))
        .filter_map(|child| peak_bytes(&child))
        .sum()
}
