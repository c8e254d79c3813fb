//! Runs the contestants in turns on one kernel or scene, and checks that their results agree.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use spirula_data::Picture;

use crate::figures::Figures;
use crate::kernel::Kernel;
use crate::measure::Contestant;
use crate::scene;

/// The share of pixels in which two pictures may differ. Edges, and rays that graze one, may fall
/// either way.
const PIXEL_TOLERANCE: f64 = 0.005;

/// What is timed.
pub enum Subject {
    Kernel(Kernel),
    Scene(String),
}

impl Subject {
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel(kernel) => &kernel.name,
            Self::Scene(name) => name,
        }
    }

    /// Times one contestant in this process, which was started for that.
    pub fn measure(
        &self,
        contestant: &Contestant,
        folder: &Path,
        threads: usize,
        repeat: u32,
    ) -> Result<()> {
        match self {
            Self::Kernel(kernel) => contestant.measure(kernel, folder, threads, repeat),
            Self::Scene(name) => contestant.draw(scene::job(name)?, folder, threads, repeat),
        }
    }

    /// The arguments that name it to a measuring process.
    fn arguments(&self) -> Vec<&OsStr> {
        match self {
            Self::Kernel(kernel) => vec![kernel.source.as_ref()],
            Self::Scene(name) => vec!["--scenes".as_ref(), name.as_ref()],
        }
    }

    fn check_result(&self, result: &[u8], wanted: &[u8]) -> Result<()> {
        match self {
            Self::Kernel(kernel) => {
                ensure!(kernel.agrees(result, wanted), "it gives another result")
            }
            Self::Scene(_) => {
                ensure!(
                    result.len() == wanted.len(),
                    "it gives a picture of {} bytes, not {}",
                    result.len(),
                    wanted.len()
                );
                let share = scene::disagreement(result, wanted);
                ensure!(
                    share <= PIXEL_TOLERANCE,
                    "it gives another picture, in {:.1}% of its pixels",
                    100.0 * share
                );
            }
        }
        Ok(())
    }
}

/// Who takes part, and how they are run.
pub struct Contest<'a> {
    /// The others' results must agree with the first's.
    pub contestants: &'a [Contestant],
    pub threads: usize,
    /// Processes for each contestant.
    pub rounds: u32,
    /// Dispatches or frames in each process.
    pub repeat: u32,
    /// The folder to save each scene's pictures in.
    pub pictures: Option<&'a Path>,
}

impl Contest<'_> {
    /// Each contestant's best figures.
    pub fn run(&self, subject: &Subject) -> Result<Vec<Figures>> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path();
        if let Subject::Kernel(kernel) = subject {
            kernel.compile(&folder.join("module"))?;
        }
        let mut best = Vec::<Figures>::new();
        let mut first_result = None;
        for _ in 0..self.rounds {
            for (index, contestant) in self.contestants.iter().enumerate() {
                let context = || format!("{} on {}", subject.name(), contestant.name());
                let figures = contestant
                    .spawn(&subject.arguments(), folder, self.threads, self.repeat)
                    .with_context(context)?;
                let result = fs::read(folder.join("result"))?;
                self.save_picture(subject, contestant, &result)?;
                let wanted = first_result.get_or_insert_with(|| result.clone());
                subject
                    .check_result(&result, wanted)
                    .with_context(context)?;
                match best.get_mut(index) {
                    Some(best) => *best = best.best(figures),
                    None => best.push(figures),
                }
            }
        }
        Ok(best)
    }

    fn save_picture(&self, scene: &Subject, contestant: &Contestant, pixels: &[u8]) -> Result<()> {
        let Some(folder) = self.pictures else {
            return Ok(());
        };
        let name = format!(
            "{}-{}.png",
            scene.name(),
            contestant.name().replace('/', "-")
        );
        let picture = Picture {
            image: scene::picture(),
            bytes: pixels.to_vec(),
        };
        fs::create_dir_all(folder)?;
        Ok(fs::write(folder.join(name), picture.to_png())?)
    }
}

#[cfg(test)]
mod tests {
    use super::Subject;

    #[test]
    fn a_part_of_a_picture_does_not_agree_with_the_whole() {
        let scene = Subject::Scene("any".into());
        let picture = [7; 8];
        assert!(scene.check_result(&picture, &picture).is_ok());
        let error = scene.check_result(&picture[..4], &picture).unwrap_err();
        assert_eq!(error.to_string(), "it gives a picture of 4 bytes, not 8");
    }
}
