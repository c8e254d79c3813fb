//! What libLLVM does for the translator: it reads, upgrades and verifies a module, and writes it as text or bitcode.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use spirula_binary::{Diagnostic, Location, Result};

use super::isolate::isolated;
use crate::Library;
use crate::api::Ref;
use crate::compile::RETURN_STATUS;

/// Syntax, and the first version of LLVM that reads it.
const NEWER: &[(&str, u32)] = &[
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

/// Later versions forbid this, though earlier ones of clang call one kernel from another.
const KERNEL_CALL: &str = "calling convention does not permit calls";

#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Bitcode,
}

/// Whether `bytes` start as bitcode does, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

/// The module in `input`, verified and in `form`.
pub fn rewrite(mut input: Vec<u8>, form: Form) -> Result<Vec<u8>> {
    let library = Library::get()?;
    let length = input.len();
    input.push(0);
    isolated(|is_alone| library.rewrite(&input, form, is_alone))
        .map_err(|said| complaint(library, &input[..length], &said))
}

impl Library {
    /// What LLVM's verifier has against a module.
    ///
    /// # Safety
    ///
    /// `module` is one of this library's.
    unsafe fn fault(&self, module: Ref) -> Option<String> {
        let mut message = null_mut();
        // SAFETY: the caller promised, and the message is the caller's to free.
        let said = unsafe {
            (self.api.LLVMVerifyModule)(module, RETURN_STATUS, &raw mut message);
            self.take_message(message)
        };
        said.lines()
            .any(|line| !line.starts_with(' ') && line != KERNEL_CALL)
            .then_some(said)
    }

    /// `input` ends with a zero that is no part of it, so that LLVM needs no copy.
    fn rewrite(&self, input: &[u8], form: Form, is_alone: bool) -> Result<Vec<u8>, String> {
        let api = &self.api;
        let mut module = null_mut();
        let mut message = null_mut();
        let [.., 0] = input else {
            return Err("the input has no end".into());
        };
        // SAFETY: the signatures are those of LLVM's headers, and each reference comes from an earlier call that
        // succeeded. The parser takes the buffer, and the context owns the module.
        unsafe {
            if is_alone {
                // The parser would otherwise drop debug information that it finds fault with.
                let words = [
                    c"spirula".as_ptr(),
                    c"-disable-auto-upgrade-debug-info".as_ptr(),
                ];
                (api.LLVMParseCommandLineOptions)(
                    words.len() as c_int,
                    words.as_ptr(),
                    c"".as_ptr(),
                );
            }
            let context = (api.LLVMContextCreate)();
            if let Some(set) =
                self.symbol::<unsafe extern "C" fn(Ref, c_int)>("LLVMContextSetOpaquePointers")
            {
                set(context, 1);
            }
            let name: *const c_char = c"input".as_ptr();
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRange)(
                input.as_ptr().cast(),
                input.len() - 1,
                name,
                1,
            );
            let fault = match (api.LLVMParseIRInContext)(
                context,
                buffer,
                &raw mut module,
                &raw mut message,
            ) {
                0 => self.fault(module).and_then(|fault| match form {
                    // What one version finds wrong with another's debug information, the translator can still read.
                    Form::Text => {
                        let bare = (api.LLVMCloneModule)(module);
                        (api.LLVMStripModuleDebugInfo)(bare);
                        self.fault(bare)
                    }
                    Form::Bitcode => Some(fault),
                }),
                _ => Some(self.take_message(message)),
            };
            let output = match (fault, form) {
                (Some(said), _) => Err(said),
                (None, Form::Text) => Ok(self
                    .take_message((api.LLVMPrintModuleToString)(module))
                    .into_bytes()),
                (None, Form::Bitcode) => {
                    let buffer = (api.LLVMWriteBitcodeToMemoryBuffer)(module);
                    let start = (api.LLVMGetBufferStart)(buffer);
                    let size = (api.LLVMGetBufferSize)(buffer);
                    let bytes = std::slice::from_raw_parts(start.cast(), size).to_vec();
                    (api.LLVMDisposeMemoryBuffer)(buffer);
                    Ok(bytes)
                }
            };
            if !is_alone {
                (api.LLVMContextDispose)(context);
            }
            output
        }
    }
}

/// The number that follows `marker` in `text`.
fn number_after(text: &str, marker: &str) -> Option<u32> {
    text.split_once(marker)?
        .1
        .split(|it: char| !it.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// What LLVM said of `input`, with its place; or that a newer LLVM is needed.
fn complaint(library: &Library, input: &[u8], said: &str) -> Diagnostic {
    let text = if is_bitcode(input) {
        "".into()
    } else {
        String::from_utf8_lossy(input)
    };
    let mut lines = said.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or("LLVM could not read it");
    let (place, message) = first.split_once("error: ").unwrap_or(("", first));
    let mut numbers = place.split(':').filter_map(|part| part.parse::<u32>().ok());
    let location = numbers.next().zip(numbers.next()).map(|(line, column)| {
        let start: usize = text
            .split_inclusive('\n')
            .take(line.saturating_sub(1) as usize)
            .map(str::len)
            .sum();
        let at = start + column.saturating_sub(1) as usize;
        Location::span(text.as_bytes(), at..at + 1)
    });
    let line = location
        .as_ref()
        .and_then(|it| it.source_line.as_deref())
        .unwrap_or("");
    let by_syntax = NEWER
        .iter()
        .copied()
        .filter(|row| line.contains(row.0))
        .map(|row| row.1);
    let by_producer = [
        number_after(said, "Producer: 'LLVM"),
        number_after(&text, "clang version "),
    ];
    let needed = by_syntax
        .chain(by_producer.into_iter().flatten())
        .max()
        .filter(|&it| it > library.version());
    let error = match needed {
        Some(needed) => {
            let version = library.version();
            let path = library.path().display();
            let summary =
                format!("the module is too new for LLVM {version}, the libLLVM that was found");
            Diagnostic::usage("llvm-too-old", summary).note(format!("`{path}` says: {message}")).help(format!(
                "set SPIRULA_LLVM to a libLLVM of version {needed} or later, or to the folder that holds it"
            ))
        }
        None if location.is_some() => Diagnostic::error("invalid-llvm", message),
        None => lines
            .take(4)
            .fold(Diagnostic::error("invalid-llvm", message), Diagnostic::note),
    };
    location.into_iter().fold(error, Diagnostic::at)
}
