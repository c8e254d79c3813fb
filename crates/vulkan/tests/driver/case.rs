//! A small Vulkan program, and how to run it in a process of its own. The driver reads its settings
//! once, and reports each finding once, so cases cannot share a process.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::process::{Command, ExitStatus};
use std::{env, fmt, fs};

use serde_json::{Value, json};

use crate::gpu::Gpu;

/// Names the case that this process is to run.
const CASE_VARIABLE: &str = "SPIRULA_TEST_CASE";

pub struct Case {
    pub name: &'static str,
    program: unsafe fn(&Gpu),
    features: &'static str,
    limits: &'static str,
    /// Whether it breaks the API's rules on purpose, so that the validation layer must be off.
    pub misuses_api: bool,
}

impl Case {
    pub const fn new(name: &'static str, program: unsafe fn(&Gpu)) -> Self {
        Self {
            name,
            program,
            features: "",
            limits: "",
            misuses_api: false,
        }
    }

    /// Says which features it uses, by `ash`'s names. That is tested: see `features`.
    pub const fn with_features(self, features: &'static str) -> Self {
        Self { features, ..self }
    }

    /// Says which limits it goes up to, by `ash`'s names.
    pub const fn with_limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }

    pub const fn misusing_api(self) -> Self {
        Self {
            misuses_api: true,
            ..self
        }
    }

    pub fn features(&self) -> impl Iterator<Item = &'static str> {
        self.features.split_whitespace()
    }

    pub fn limits(&self) -> impl Iterator<Item = &'static str> {
        self.limits.split_whitespace()
    }

    pub unsafe fn run_here(&self) {
        (self.program)(&Gpu::new(self));
    }
}

/// The name of the case that this process was started for, if any.
pub fn selected() -> Option<String> {
    env::var(CASE_VARIABLE).ok()
}

/// How a case's process ended.
pub struct Run {
    pub status: ExitStatus,
    pub stderr: String,
    /// What the driver reported, but for its note that there is no libLLVM.
    pub diagnostics: Vec<Value>,
}

impl Run {
    /// Runs the case `name` with these environment variables.
    pub fn new(name: &str, variables: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let program = env::current_exe().unwrap();
        let library = program.with_file_name(format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}"));
        let driver = json!({
            "file_format_version": "1.0.0",
            "ICD": {"library_path": library, "api_version": "1.2.0"},
        });
        let manifest = folder.path().join("icd.json");
        let findings = folder.path().join("findings");
        fs::write(&manifest, driver.to_string()).unwrap();
        fs::write(&findings, "").unwrap();

        let output = Command::new(program)
            .env(CASE_VARIABLE, name)
            .env("SPIRULA_FINDINGS", &findings)
            .env("VK_DRIVER_FILES", &manifest)
            .env("VK_ICD_FILENAMES", &manifest)
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let lines = fs::read_to_string(findings).unwrap();
        let diagnostics = lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        Self {
            status: output.status,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            diagnostics: diagnostics
                .filter(|found: &Value| found["code"] != "no-llvm")
                .collect(),
        }
    }

    /// The same, for a program that must itself end well.
    pub fn succeeding(name: &str, variables: &[(&str, &str)]) -> Self {
        let run = Self::new(name, variables);
        assert!(run.status.success(), "{run}");
        run
    }

    pub fn messages(&self) -> Vec<&str> {
        self.each("message")
    }

    pub fn severities(&self) -> Vec<&str> {
        self.each("severity")
    }

    fn each(&self, field: &str) -> Vec<&str> {
        self.diagnostics
            .iter()
            .map(|found| found[field].as_str().unwrap())
            .collect()
    }

    /// The notes of the first diagnostic.
    pub fn notes(&self) -> Vec<&str> {
        let notes = self.diagnostics[0]["notes"].as_array().unwrap();
        notes.iter().map(|note| note.as_str().unwrap()).collect()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.status)?;
        for diagnostic in &self.diagnostics {
            writeln!(out, "{diagnostic}")?;
        }
        write!(out, "{}", self.stderr)
    }
}
