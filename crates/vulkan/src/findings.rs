//! Tells the user of findings and errors, each once, on standard error or in the file that the
//! settings name.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use spirula_binary::{Diagnostic, Fault, Severity};
use spirula_device::{Outcome, Seen};
use spirula_report::render;

use crate::error::lock;
use crate::settings::SETTINGS;

/// The shaders among which a finding is a repeat. A program that makes the same pipeline for each
/// frame hears of its fault once, and one that names its pipelines hears of each.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ShaderIdentity {
    digest: u64,
    pipeline_name: Option<String>,
}

/// Removes the findings that this process has told already, for the shader with this digest in the
/// pipelines with this name.
pub fn retain_new(outcome: &mut Outcome, digest: u64, pipeline_name: Option<String>) {
    static SEEN: Mutex<Seen<ShaderIdentity>> = Mutex::new(Seen::new());
    let shader = ShaderIdentity {
        digest,
        pipeline_name,
    };
    lock(&SEEN).retain_new(shader, outcome);
}

/// Writes a diagnostic, unless the very same has been written, as when a program makes one wrong
/// call in each frame.
pub fn emit(diagnostic: &Diagnostic) {
    static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let json = render::json(diagnostic) + "\n";
    if !lock(&WRITTEN).insert(json.clone()) {
        return;
    }
    let file = SETTINGS.findings.as_ref();
    let is_in_file = file.is_some_and(|path| append(path, &json).is_ok());
    if !is_in_file {
        let text = if SETTINGS.is_json {
            json
        } else {
            render::human(diagnostic) + "\n\n"
        };
        _ = anstream::stderr().write_all(text.as_bytes());
    }
    if diagnostic.severity == Severity::Error {
        record_failure(diagnostic.fault);
    }
}

/// Leaves the exit status for an error where `spirula vulkan` looks when the program has ended.
fn record_failure(fault: Fault) {
    let status = match fault {
        Fault::Usage => "2",
        Fault::Unsupported => "3",
        _ => "1",
    };
    if let Some(path) = &SETTINGS.status {
        _ = append(path, status);
    }
}

/// Appends in one write, so that the lines of several processes do not mix.
fn append(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(text.as_bytes())
}

/// Shows a message of `debugPrintfEXT`.
pub fn print(message: &str) {
    let message = render::tame(message.trim_end_matches('\n'));
    _ = writeln!(io::stderr(), "{message}");
}
