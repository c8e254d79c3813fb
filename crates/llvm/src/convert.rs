//! What libLLVM does for the translator: it reads, upgrades and verifies a module, and writes it as
//! text or bitcode.
#![allow(unsafe_code)]

use std::sync::Arc;

use spirula_binary::{Diagnostic, Location, Result};

use crate::job::{Caller, Job, Reply};
use crate::library::{Library, Ref};

/// Pieces of syntax, each with the first version of LLVM that reads it.
const NEWER_SYNTAX: &[(&str, u32)] = &[
    ("target(\"", 16),
    (" memory(", 16),
    (" nofpclass(", 17),
    (" nneg ", 18),
    (" disjoint ", 18),
    (" splat (", 18),
    (" dead_on_unwind", 18),
    (" writable", 18),
    ("#dbg_", 19),
    (" range(", 19),
    (" initializes(", 19),
    ("trunc nuw ", 19),
    ("trunc nsw ", 19),
    ("inbounds nuw ", 19),
    ("getelementptr nuw ", 19),
    ("getelementptr nusw ", 19),
    (" samesign ", 20),
    (" captures(", 21),
    (" dead_on_return", 21),
    ("errnomem:", 21),
    (" ptrtoaddr ", 22),
    (" nocreateundeforpoison", 22),
    (" f0x", 23),
];

/// What later verifiers say of one kernel calling another, which earlier versions of clang emit.
const KERNEL_CALL: &str = "calling convention does not permit calls";

/// The most lines after LLVM's first that become notes.
const NOTES: usize = 4;

/// A way to write a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The text of a `.ll` file.
    Text,
    /// The bytes of a `.bc` file.
    Bitcode,
}

/// Whether `bytes` start as bitcode does, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

/// The module in `input`, verified and in `form`.
pub fn rewrite(input: Vec<u8>, form: Form) -> Result<Vec<u8>> {
    let job = Arc::new(Job::Convert { input, form });
    let answer = job
        .run(Caller::Waiting)
        .map_err(crate::Error::into_diagnostic)?;
    let said = match answer.reply {
        Reply::Done(output) => return Ok(output),
        Reply::Rejected(said) => said,
        Reply::Crashed(printed) => format!("LLVM stopped while it read the module\n{printed}"),
    };
    let text = match &*job {
        Job::Convert { input, .. } if !is_bitcode(input) => String::from_utf8_lossy(input),
        _ => "".into(),
    };
    Err(diagnose(&text, &said, answer.version))
}

impl Library {
    pub(crate) fn convert(&self, input: &[u8], form: Form) -> Result<Vec<u8>, String> {
        let api = &self.api;
        let module = self.parse_as_written(input)?;
        // SAFETY: the module and its clone belong to a context that outlives them, and what LLVM
        // returns is the caller's to free.
        unsafe {
            let verdict = self.verify_kernels(module.raw);
            if form == Form::Bitcode {
                verdict?;
                return Ok(self.take_buffer((api.LLVMWriteBitcodeToMemoryBuffer)(module.raw)));
            }
            if verdict.is_err() {
                // One version may find fault with another's debug information, which the translator
                // can still read. So only a fault that remains without that counts.
                let stripped = (api.LLVMCloneModule)(module.raw);
                (api.LLVMStripModuleDebugInfo)(stripped);
                self.verify_kernels(stripped)?;
            }
            let text = self.take_message((api.LLVMPrintModuleToString)(module.raw));
            Ok(text.into_bytes())
        }
    }

    /// Runs LLVM's verifier, but lets one kernel call another.
    ///
    /// # Safety
    ///
    /// `module` is one of this library's.
    unsafe fn verify_kernels(&self, module: Ref) -> Result<(), String> {
        // The instructions that a complaint is about follow it, indented.
        let is_complaint = |line: &str| !line.starts_with(' ') && line != KERNEL_CALL;
        // SAFETY: the caller promised.
        match unsafe { self.verify(module) } {
            Err(said) if said.lines().any(is_complaint) => Err(said),
            _ => Ok(()),
        }
    }
}

/// An error for what LLVM of a `version` said of the module in `text`, which is empty for bitcode.
fn diagnose(text: &str, said: &str, version: u32) -> Diagnostic {
    let mut lines = said.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or("LLVM could not read it");
    let (place, message) = first.split_once("error: ").unwrap_or(("", first));
    let location = locate(text, place);
    let error = match version_needed(text, said, location.as_ref()) {
        Some(needed) if needed > version => too_old(version, needed, message),
        _ if location.is_some() => Diagnostic::error("invalid-llvm", message),
        _ => lines
            .take(NOTES)
            .fold(Diagnostic::error("invalid-llvm", message), Diagnostic::note),
    };
    location.into_iter().fold(error, Diagnostic::at)
}

/// The location in `text` of a `place` such as `input:12:5: `.
fn locate(text: &str, place: &str) -> Option<Location> {
    let mut numbers = place
        .split(':')
        .filter_map(|part| part.parse::<usize>().ok());
    let line = numbers.next()?;
    let column = numbers.next()?;
    let lines_before = text.split_inclusive('\n').take(line.saturating_sub(1));
    let offset = lines_before.map(str::len).sum::<usize>() + column.saturating_sub(1);
    Some(Location::span(text.as_bytes(), offset..offset + 1))
}

/// The version of LLVM that the module seems to need, by its producer or by the refused line.
fn version_needed(text: &str, said: &str, location: Option<&Location>) -> Option<u32> {
    let line = location.and_then(|location| location.source_line.as_deref());
    let by_syntax = NEWER_SYNTAX
        .iter()
        .filter(|(syntax, _)| line.is_some_and(|line| line.contains(syntax)))
        .map(|&(_, version)| version);
    by_syntax
        .chain(number_after(said, "Producer: 'LLVM"))
        .chain(number_after(text, "clang version "))
        .max()
}

/// The number that follows `marker` in `text`.
fn number_after(text: &str, marker: &str) -> Option<u32> {
    let (_, rest) = text.split_once(marker)?;
    let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse().ok()
}

fn too_old(version: u32, needed: u32, message: &str) -> Diagnostic {
    let path = crate::find().unwrap_or("libLLVM".as_ref()).display();
    let summary = format!("the module is too new for LLVM {version}, the libLLVM that was found");
    Diagnostic::usage("llvm-too-old", summary)
        .note(format!("`{path}` says: {message}"))
        .help(format!(
            "set SPIRULA_LLVM to a libLLVM of version {needed} or later, or to the folder that \
             holds it"
        ))
}
