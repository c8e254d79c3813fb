//! `to-llvm` and `from-llvm`. These tests need only a libLLVM; `SPIRULA_LLVM` chooses which.

mod bad_input;
mod read_back;
mod repaired;
mod seeded;
mod written;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

/// A folder to run the program in.
struct Folder(tempfile::TempDir);

impl Folder {
    /// `None` if there is no libLLVM, which this says past the test harness's capture.
    fn with_llvm() -> Option<Self> {
        let Err(error) = spirula_llvm::find() else {
            return Some(Self(tempfile::tempdir().unwrap()));
        };
        assert!(
            std::env::var_os("SPIRULA_REQUIRE_TOOLS").is_none(),
            "{error}"
        );
        _ = writeln!(
            std::io::stderr(),
            "skipped a test of the translator: {error}"
        );
        None
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spirula"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    /// The exit status and standard error.
    fn attempt(&self, line: &str) -> (Option<i32>, String) {
        let output = self.command(line).output().unwrap();
        (
            output.status.code(),
            String::from_utf8_lossy(&output.stderr).into(),
        )
    }

    /// The standard output of a command that succeeds.
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(
            output.status.success(),
            "{line}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }
}
