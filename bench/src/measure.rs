//! One contestant on one kernel or scene, in a process of its own so that its memory and its start-up are its alone.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use spirula_bench::peer::{Peer, Session};
use spirula_bench::{Job, Ours, Runner};
use spirula_device::{Bindings, Buffer, Dispatch, Engine, Options, Pipeline, VectorLevel};

use crate::kernel::Kernel;
use crate::vulkan::Vulkan;

/// Something that runs a kernel.
pub trait Device {
    fn buffer(&mut self, binding: usize) -> &mut [u8];
    fn compile(&mut self, module: &[u8]) -> Result<()>;
    fn dispatch(&mut self, groups: [u32; 3]) -> Result<()>;
}

/// `ENGINE[/BITS]` for spirula, or `NAME=MANIFEST` for a Vulkan driver.
#[derive(Clone)]
pub struct Contestant(pub String);

#[derive(Clone, Copy)]
pub struct Figures {
    /// From the module's bytes to the end of the first dispatch.
    pub first_ms: f64,
    pub best_ms: f64,
    /// The least processor time of a dispatch, over all threads.
    pub processor_ms: f64,
    /// Peak resident memory beyond the buffers; NaN where the system does not say.
    pub extra_mb: f64,
}

impl Figures {
    pub fn best(self, other: Self) -> Self {
        Self {
            first_ms: self.first_ms.min(other.first_ms),
            best_ms: self.best_ms.min(other.best_ms),
            processor_ms: self.processor_ms.min(other.processor_ms),
            extra_mb: self.extra_mb.max(other.extra_mb),
        }
    }
}

impl Contestant {
    pub fn name(&self) -> &str {
        self.0.split('=').next().unwrap_or_default()
    }

    pub fn manifest(&self) -> Option<&str> {
        Some(self.0.split_once('=')?.1)
    }

    /// Measures in a new process, which leaves the result buffer in `folder`. `subject` says what it runs.
    pub fn spawn(
        &self,
        subject: &[&OsStr],
        folder: &Path,
        threads: usize,
        repeat: u32,
    ) -> Result<Figures> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg("--child")
            .arg(folder)
            .args(subject)
            .args(["--on", &self.0]);
        command.args([
            "--threads",
            &threads.to_string(),
            "--repeat",
            &repeat.to_string(),
        ]);
        if let Some(manifest) = self.manifest() {
            command
                .env("VK_DRIVER_FILES", manifest)
                .env("MESA_SHADER_CACHE_DISABLE", "true");
            if threads > 0 {
                // lavapipe reads the first, and SwiftShader the second from its working folder.
                command.env("LP_NUM_THREADS", threads.to_string());
            }
            std::fs::write(
                folder.join("SwiftShader.ini"),
                format!("[Processor]\nThreadCount={threads}\n"),
            )?;
        }
        let output = command.current_dir(folder).output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        match String::from_utf8(output.stdout)?
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?[..]
        {
            [first_ms, best_ms, processor_ms, extra_mb] => Ok(Figures {
                first_ms,
                best_ms,
                processor_ms,
                extra_mb,
            }),
            _ => bail!("the measuring process printed no figures"),
        }
    }

    /// Writes what the kernel is compiled to, at each stage.
    pub fn emit(&self, kernel: &Kernel, folder: &Path) -> Result<()> {
        let file = |extension| folder.join(&kernel.name).with_extension(extension);
        let mut device = Spirula::new(&self.0, &[], 0)?;
        kernel.compile(&file("spv"))?;
        device.compile(&std::fs::read(file("spv"))?)?;
        let program = device
            .pipeline
            .context("nothing is compiled")?
            .code()
            .program()
            .clone();
        std::fs::write(file("lanes"), program.to_string())?;
        let source = spirula_jit::Source::new(program, device.options.vector_level)?;
        std::fs::write(file("ll"), source.ir())?;
        Ok(std::fs::write(file("s"), source.assembly()?)?)
    }

    /// What that process does.
    pub fn measure(
        &self,
        kernel: &Kernel,
        folder: &Path,
        threads: usize,
        repeat: u32,
    ) -> Result<()> {
        let sizes = Vec::from_iter(kernel.inputs.iter().map(|input| input.bytes));
        let mut device: Box<dyn Device> = match self.manifest() {
            Some(_) => Box::new(Vulkan::new(&sizes)?),
            None => Box::new(Spirula::new(&self.0, &sizes, threads)?),
        };
        let module = std::fs::read(folder.join("module"))?;
        let mut first_ms = 0.0;
        let mut best_ms = f64::INFINITY;
        let mut processor_ms = f64::INFINITY;
        for run in 0..repeat {
            (0..sizes.len()).for_each(|binding| kernel.fill(binding, device.buffer(binding)));
            let before = Instant::now();
            if run == 0 {
                device.compile(&module)?;
            }
            let start = Instant::now();
            let processor = cpu_time::ProcessTime::now();
            device.dispatch(kernel.groups)?;
            best_ms = best_ms.min(start.elapsed().as_secs_f64() * 1e3);
            processor_ms = processor_ms.min(processor.elapsed().as_secs_f64() * 1e3);
            first_ms = if run == 0 {
                before.elapsed().as_secs_f64() * 1e3
            } else {
                first_ms
            };
        }
        let extra_mb =
            (peak_bytes().unwrap_or(f64::NAN) - sizes.iter().sum::<usize>() as f64) / 1e6;
        println!("{first_ms} {best_ms} {processor_ms} {extra_mb}");
        Ok(std::fs::write(
            folder.join("result"),
            device.buffer(kernel.result),
        )?)
    }

    /// The same for a scene, whose picture is its first buffer.
    pub fn draw(&self, mut job: Job, folder: &Path, threads: usize, repeat: u32) -> Result<()> {
        job.draws
            .iter_mut()
            .for_each(|draw| draw.dispatch.threads = threads);
        let bytes = (0..job.buffers.len())
            .map(|buffer| job.size(buffer))
            .sum::<usize>();
        let peer = self
            .manifest()
            .map(|manifest| Peer::open(manifest.as_ref()))
            .transpose()?;
        let mut runner: Box<dyn Runner> = match &peer {
            Some(peer) => Box::new(Session::new(peer, job)?),
            None => Box::new(Ours::new(
                job,
                Spirula::new(&self.0, &[], threads)?.options,
            )?),
        };
        // The copies that uploading took are gone, and do not count. Linux forgets its peak when told so.
        _ = std::fs::write("/proc/self/clear_refs", "5");
        let before = Instant::now();
        let mut first_ms = None;
        let mut best_ms = f64::INFINITY;
        let mut processor_ms = f64::INFINITY;
        runner.compile()?;
        for _ in 0..repeat {
            let start = Instant::now();
            let processor = cpu_time::ProcessTime::now();
            runner.run()?;
            best_ms = best_ms.min(start.elapsed().as_secs_f64() * 1e3);
            processor_ms = processor_ms.min(processor.elapsed().as_secs_f64() * 1e3);
            first_ms.get_or_insert(before.elapsed().as_secs_f64() * 1e3);
        }
        let extra_mb = (peak_bytes().unwrap_or(f64::NAN) - bytes as f64) / 1e6;
        println!(
            "{} {best_ms} {processor_ms} {extra_mb}",
            first_ms.unwrap_or_default()
        );
        Ok(std::fs::write(folder.join("result"), runner.read(0)?)?)
    }
}

fn peak_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            * 1024.0,
    )
}

struct Spirula {
    options: Options,
    threads: usize,
    buffers: Vec<Buffer>,
    pipeline: Option<Pipeline>,
}

impl Spirula {
    fn new(name: &str, sizes: &[usize], threads: usize) -> Result<Self> {
        let mut options = Options::default();
        let (engine, bits) = name.split_once('/').unwrap_or((name, ""));
        options.engine = match engine {
            "check" => Engine::Check,
            "vm" => Engine::Vm,
            "jit" => Engine::Jit,
            "fast" => Engine::Fast,
            _ => bail!("there is no engine `{engine}`"),
        };
        if !bits.is_empty() {
            let level = VectorLevel::available().find(|level| level.bits().to_string() == bits);
            options.vector_level =
                level.with_context(|| format!("this processor has no vectors of {bits} bits"))?;
        }
        let buffers = sizes
            .iter()
            .map(|&size| Buffer::new(size as u64))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            options,
            threads,
            buffers,
            pipeline: None,
        })
    }
}

impl Device for Spirula {
    fn buffer(&mut self, binding: usize) -> &mut [u8] {
        self.buffers[binding].bytes_mut()
    }

    fn compile(&mut self, module: &[u8]) -> Result<()> {
        self.pipeline = Some(Pipeline::new(
            Arc::new(spirula_ir::Module::from_bytes(module)?),
            &self.options,
        )?);
        Ok(())
    }

    fn dispatch(&mut self, groups: [u32; 3]) -> Result<()> {
        let mut dispatch = Dispatch::new(groups);
        dispatch.bindings = Bindings::of_buffers(&self.buffers)?;
        dispatch.threads = self.threads;
        let findings = self
            .pipeline
            .as_ref()
            .context("nothing is compiled")?
            .dispatch(&dispatch)?;
        findings
            .diagnostics()
            .into_iter()
            .next()
            .map_or(Ok(()), |finding| Err(finding.into()))
    }
}
