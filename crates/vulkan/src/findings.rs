//! Tells the user of findings and errors, each once.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use spirula_binary::{Diagnostic, Fault, Severity};
use spirula_report::render;

use crate::error::lock;
use crate::settings::SETTINGS;

/// One write, so that the lines of several processes do not mix.
fn append(path: &Path, text: &str) -> std::io::Result<()> {
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(text.as_bytes())
}

/// Writes a diagnostic, unless the very same has been written.
pub fn emit(diagnostic: &Diagnostic) {
    static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = render::json(diagnostic) + "\n";
    if !lock(&WRITTEN).insert(line.clone()) {
        return;
    }
    if SETTINGS
        .findings
        .as_ref()
        .is_none_or(|path| append(path, &line).is_err())
    {
        let text = if SETTINGS.is_json {
            line
        } else {
            render::human(diagnostic) + "\n\n"
        };
        _ = anstream::stderr().write_all(text.as_bytes());
    }
    if let Some(path) = SETTINGS
        .status
        .as_ref()
        .filter(|_| diagnostic.severity == Severity::Error)
    {
        _ = append(
            path,
            match diagnostic.fault {
                Fault::Usage => "2",
                Fault::Unsupported => "3",
                _ => "1",
            },
        );
    }
}

/// Whether a finding is the first of its kind at its instructions, in the shader with this digest and the pipelines with
/// this name.
pub fn is_new(finding: &Diagnostic, digest: u64, pipeline: Option<String>) -> bool {
    type Key = (u64, Option<String>, String, Severity, BTreeSet<Option<u32>>);
    static SEEN: Mutex<BTreeSet<Key>> = Mutex::new(BTreeSet::new());
    let words = finding.locations.iter().map(|at| at.word).collect();
    lock(&SEEN).insert((
        digest,
        pipeline,
        finding.code.to_string(),
        finding.severity,
        words,
    ))
}

/// Shows a message of `debugPrintfEXT`.
pub fn print(message: &str) {
    _ = writeln!(
        std::io::stderr(),
        "{}",
        render::tame(message.trim_end_matches('\n'))
    );
}
