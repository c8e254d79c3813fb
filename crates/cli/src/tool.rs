//! Acting as one of SPIRV-Tools, when the program is called by that tool's name through a link or a
//! copy.

use std::ffi::OsString;
use std::path::Path;

const TOOLS: &[&str] = &["as", "dis", "val", "opt", "link", "cfg"];

/// Turns `spirv-as ARGS` into `spirula as ARGS`, and leaves any other command line alone.
pub fn expand(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let called = arguments
        .first()
        .and_then(|program| Path::new(program).file_stem()?.to_str());
    let called = called.unwrap_or_default().to_ascii_lowercase();
    if let Some(tool) = called
        .strip_prefix("spirv-")
        .filter(|tool| TOOLS.contains(tool))
    {
        arguments.splice(..1, ["spirula".into(), tool.into()]);
    }
    arguments
}
