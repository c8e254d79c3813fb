//! SPIR-V assembly, in the dialect of `spirv-as` and `spirv-dis`.
//!
//! [`assemble`] and [`disassemble`] convert whole modules, a [`Printer`] shows single instructions
//! in messages, and [`parse_number`] and [`format_number`] convert one literal. The grammar drives
//! all of them; none checks what a module means.
//!
//! ```
//! use spirula_binary::Binary;
//! use spirula_text::{AssembleOptions, DisassembleOptions, assemble, disassemble};
//!
//! let words = assemble("%t = OpTypeFloat 32\n%c = OpConstant %t 1.5", &AssembleOptions::default())?;
//! let text = disassemble(&Binary::from_words(words)?, &DisassembleOptions::default())?;
//! assert!(text.ends_with("%float_1_5 = OpConstant %float 1.5\n"));
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

mod asm;
mod dis;
mod number;
mod quote;

pub use asm::{AssembleOptions, SourceMap, assemble, assemble_mapped};
pub use dis::{DisassembleOptions, Printer, disassemble, disassemble_to};
pub use number::{format_number, parse_number};
