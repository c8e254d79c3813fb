//! One contestant on one kernel or scene, in a process of its own so that its memory and its start-up are its alone.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use spirula_bench::peer::{Peer, Session};
use spirula_bench::{Job, Ours, Runner};
use spirula_device::{Engine, Options, VectorLevel};

use crate::figures::{Figures, Stopwatch};
use crate::kernel::Kernel;
use crate::spirula::{self, Spirula};
use crate::vulkan::Vulkan;

/// Something that runs a kernel.
pub trait Device {
    /// Copies `bytes` into a buffer, from `offset` on.
    fn write(&mut self, binding: usize, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, binding: usize) -> Vec<u8>;
    fn compile(&mut self, module: &[u8]) -> Result<()>;
    fn dispatch(&mut self, groups: [u32; 3]) -> Result<()>;
}

/// `ENGINE[/BITS]` for spirula, or `NAME=MANIFEST` for a Vulkan driver.
#[derive(Clone)]
pub struct Contestant(pub String);

impl Contestant {
    pub fn name(&self) -> &str {
        self.0.split('=').next().unwrap_or_default()
    }

    pub fn manifest(&self) -> Option<&str> {
        let (_, manifest) = self.0.split_once('=')?;
        Some(manifest)
    }

    /// The options of a contestant that is one of spirula's engines.
    fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        let (engine, bits) = self.0.split_once('/').unwrap_or((&self.0, ""));
        options.engine = match engine {
            "check" => Engine::Check,
            "vm" => Engine::Vm,
            "jit" => Engine::Jit,
            "fast" => Engine::Fast,
            _ => bail!("there is no engine `{engine}`"),
        };
        if !bits.is_empty() {
            options.vector_level = VectorLevel::available()
                .find(|level| level.bits().to_string() == bits)
                .with_context(|| format!("this processor has no vectors of {bits} bits"))?;
        }
        Ok(options)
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
            fs::write(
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
        String::from_utf8(output.stdout)?.parse()
    }

    /// Writes what the kernel is compiled to, at each stage.
    pub fn emit(&self, kernel: &Kernel, folder: &Path) -> Result<()> {
        spirula::emit(kernel, &self.options()?, folder)
    }

    /// Times a kernel in this process, prints the figures, and leaves the result in `folder`.
    pub fn measure(
        &self,
        kernel: &Kernel,
        folder: &Path,
        threads: usize,
        repeat: u32,
    ) -> Result<()> {
        let sizes: Vec<usize> = kernel.inputs.iter().map(|input| input.bytes).collect();
        let mut device: Box<dyn Device> = match self.manifest() {
            Some(_) => Box::new(Vulkan::new(&sizes)?),
            None => Box::new(Spirula::new(self.options()?, &sizes, threads)?),
        };
        let module = fs::read(folder.join("module"))?;
        let mut stopwatch = Stopwatch::new();
        for run in 0..repeat {
            kernel.fill(&mut *device)?;
            if run == 0 {
                stopwatch.compile(|| device.compile(&module))?;
            }
            stopwatch.run(|| device.dispatch(kernel.groups))?;
        }
        println!("{}", stopwatch.figures(sizes.iter().sum()));
        Ok(fs::write(
            folder.join("result"),
            device.read(kernel.result),
        )?)
    }

    /// The same for a scene, whose picture is its first buffer.
    pub fn draw(&self, mut job: Job, folder: &Path, threads: usize, repeat: u32) -> Result<()> {
        for draw in &mut job.draws {
            draw.dispatch.threads = threads;
        }
        let data_bytes = (0..job.buffers.len()).map(|buffer| job.size(buffer)).sum();
        let peer = self
            .manifest()
            .map(|manifest| Peer::open(manifest.as_ref()))
            .transpose()?;
        let mut runner: Box<dyn Runner> = match &peer {
            Some(peer) => Box::new(Session::new(peer, job)?),
            None => Box::new(Ours::new(job, self.options()?)?),
        };
        // The copies that uploading took are gone, and do not count. This resets Linux's peak.
        _ = fs::write("/proc/self/clear_refs", "5");
        let mut stopwatch = Stopwatch::new();
        stopwatch.compile(|| runner.compile())?;
        for _ in 0..repeat {
            stopwatch.run(|| runner.run())?;
        }
        println!("{}", stopwatch.figures(data_bytes));
        Ok(fs::write(folder.join("result"), runner.read(0)?)?)
    }
}
