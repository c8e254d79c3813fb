//! SPIR-V binaries: zero-copy instruction views with typed ids, the decoder that checks them
//! against the grammar, and the writer. Also [`Diagnostic`], the one way in which every part of
//! spirula says what is wrong.
//!
//! ```
//! use spirula_binary::{Binary, Header, Id, Writer, view};
//! use spirula_spec::{Op, Version};
//!
//! let mut writer = Writer::new(Header::new(Version::LATEST, 2));
//! writer.push(Op::Name, &(Id::new(1).unwrap(), "main"))?;
//! let binary = Binary::from_words(writer.finish())?;
//! for inst in binary.instructions() {
//!     assert_eq!(inst?.view::<view::Name>().unwrap().name.to_str(), "main");
//! }
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

mod decode;
mod diagnostic;
mod id;
mod id_map;
mod inst;
mod module;
pub mod view;
mod write;

pub use decode::{Decoder, Number, NumberKind, Operand, is_spec_constant_op};
pub use diagnostic::{Diagnostic, Fault, Location, Note, NoteKind, Report, Result, Severity};
pub use id::{Id, TypeId};
pub use id_map::IdMap;
pub use inst::{Inst, Text};
pub use module::{Binary, HEADER_WORDS, Header, Instructions, MAX_BYTES, to_bytes};
pub use write::{Encode, MAX_INSTRUCTION_WORDS, Writer, encode, encode_string, first_word};
