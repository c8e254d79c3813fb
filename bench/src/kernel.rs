//! A kernel's source, and the dispatch that its header comments describe.
//!
//! ```text
//! // groups: 64,64,1
//! // buffer 0: f32 1048576 uniform 0 1     (or `u32 COUNT below N`, or `zero`)
//! // result: 0 outliers 0.01               (the share of values that rounding may send down another path)
//! ```

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::measure::Device;

#[derive(Clone, Copy)]
enum Contents {
    Zero,
    Below(u64),
    Uniform(f32, f32),
}

impl Contents {
    fn word(self, rng: &mut fastrand::Rng) -> [u8; 4] {
        match self {
            Self::Zero => [0; 4],
            Self::Below(end) => (rng.u64(..end) as u32).to_le_bytes(),
            Self::Uniform(low, high) => (low + (high - low) * rng.f32()).to_le_bytes(),
        }
    }
}

pub struct Input {
    pub bytes: usize,
    is_float: bool,
    contents: Contents,
}

pub struct Kernel {
    pub name: String,
    pub source: PathBuf,
    pub groups: [u32; 3],
    /// The storage buffers of set 0, by binding.
    pub inputs: Vec<Input>,
    pub result: usize,
    outliers: f64,
}

impl Kernel {
    pub fn read(source: &Path) -> Result<Self> {
        let name = source
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let mut kernel = Self {
            name,
            source: source.into(),
            groups: [1; 3],
            inputs: Vec::new(),
            result: 0,
            outliers: 0.0,
        };
        for line in std::fs::read_to_string(source)?.lines() {
            let words: Vec<&str> = line.split([' ', ',']).collect();
            kernel
                .read_header_line(&words)
                .with_context(|| format!("{}: {line}", source.display()))?;
        }
        ensure!(
            kernel.result < kernel.inputs.len(),
            "{}: the result is not a buffer",
            source.display()
        );
        Ok(kernel)
    }

    /// Takes in a line of the header comments. Any other line is passed over.
    fn read_header_line(&mut self, words: &[&str]) -> Result<()> {
        match *words {
            ["//", "groups:", x, y, z] => self.groups = [x.parse()?, y.parse()?, z.parse()?],
            ["//", "result:", binding] => self.result = binding.parse()?,
            ["//", "result:", binding, "outliers", share] => {
                self.result = binding.parse()?;
                self.outliers = share.parse()?;
            }
            [
                "//",
                "buffer",
                _,
                ty @ ("f32" | "u32"),
                count,
                ref rule @ ..,
            ] => {
                let contents = match *rule {
                    ["zero"] => Contents::Zero,
                    ["below", end] => Contents::Below(end.parse()?),
                    ["uniform", low, high] => Contents::Uniform(low.parse()?, high.parse()?),
                    _ => bail!("the contents are not understood"),
                };
                self.inputs.push(Input {
                    bytes: count.parse::<usize>()? * 4,
                    is_float: ty == "f32",
                    contents,
                });
            }
            _ => {}
        }
        Ok(())
    }

    pub fn compile(&self, module: &Path) -> Result<()> {
        let mut command = Command::new("glslangValidator");
        command
            .args(["--quiet", "-V", "--target-env", "vulkan1.1", "-o"])
            .args([module, &self.source]);
        ensure!(
            command
                .status()
                .context("cannot run glslangValidator")?
                .success(),
            "{} does not compile",
            self.name
        );
        Ok(())
    }

    /// Gives each buffer its first contents, which are the same each time. They are made a piece at
    /// a time, so that no copy of a buffer counts toward the peak of memory.
    pub fn fill(&self, device: &mut dyn Device) -> Result<()> {
        const PIECE_BYTES: usize = 1 << 16;
        for (binding, input) in self.inputs.iter().enumerate() {
            let mut rng = fastrand::Rng::with_seed(binding as u64);
            for offset in (0..input.bytes).step_by(PIECE_BYTES) {
                let words = PIECE_BYTES.min(input.bytes - offset) / 4;
                let piece: Vec<[u8; 4]> =
                    (0..words).map(|_| input.contents.word(&mut rng)).collect();
                device.write(binding, offset, piece.as_flattened())?;
            }
        }
        Ok(())
    }

    /// Whether two results are the same, floats to three digits.
    pub fn agrees(&self, got: &[u8], wanted: &[u8]) -> bool {
        let is_float = self.inputs[self.result].is_float;
        let is_close = |got: [u8; 4], wanted: [u8; 4]| {
            let got = f32::from_le_bytes(got);
            let wanted = f32::from_le_bytes(wanted);
            wanted.is_finite() && (got - wanted).abs() <= 1e-3 * wanted.abs().max(1.0)
        };
        let (got_words, _) = got.as_chunks();
        let (wanted_words, _) = wanted.as_chunks();
        let wrong = std::iter::zip(got_words, wanted_words)
            .filter(|&(&got, &wanted)| got != wanted && !(is_float && is_close(got, wanted)))
            .count();
        got.len() == wanted.len() && wrong as f64 <= self.outliers * got_words.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::{Contents, Input, Kernel};

    #[test]
    fn only_infinity_agrees_with_infinity() {
        let kernel = Kernel {
            name: "any".into(),
            source: "any.comp".into(),
            groups: [1; 3],
            inputs: vec![Input {
                bytes: 4,
                is_float: true,
                contents: Contents::Zero,
            }],
            result: 0,
            outliers: 0.0,
        };
        let agrees =
            |got: f32, wanted: f32| kernel.agrees(&got.to_le_bytes(), &wanted.to_le_bytes());
        assert!(agrees(1.0001, 1.0));
        assert!(agrees(f32::INFINITY, f32::INFINITY));
        assert!(!agrees(1.0, f32::INFINITY));
        assert!(!agrees(f32::NEG_INFINITY, f32::INFINITY));
    }
}
