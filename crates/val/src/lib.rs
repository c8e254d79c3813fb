//! The validator: does a module keep the rules of SPIR-V and of a client API?
//!
//! ```
//! use spirula_ir::Module;
//! use spirula_spec::Version;
//! use spirula_val::{Options, validate};
//!
//! let errors = validate(&Module::new(Version::LATEST), &Options::default());
//! assert!(errors.iter().any(|error| error.code == "memory-model"));
//! ```
//!
//! It works in four layers, which `rules::check` runs in this order:
//!
//! 1. Each instruction's place in the module, its ids, and the type declarations.
//! 2. Each instruction's signature, and then the rules of each family (a file in `rules`).
//! 3. The control flow of each function.
//! 4. The rules about the whole module, such as interfaces and block layouts.
//!
//! One fault gives one error. An instruction that refers to a broken id or type, or to a value of
//! the wrong type, is passed over, and so is the last layer if the first found anything broken.
//!
//! A rule is a function that takes a `Cx`, the instruction under validation, and returns the first
//! requirement that it breaks: through `ensure!`, or through a test of a `Typed`, which words its
//! own message. A new rule about an opcode is an arm in its family's `instruction` function.

#[macro_use]
mod report;
mod access_chain;
mod calls;
mod context;
mod decoration_index;
mod features;
mod globals;
mod instruction;
mod options;
mod per_op;
mod rules;
mod typed;

pub use options::{DescriptorLayout, Limits, Options};
pub use report::MAX_ERRORS;
#[doc(hidden)]
pub use rules::incremental::{check_instruction, check_operands};
use spirula_binary::Diagnostic;
use spirula_ir::Module;
use spirula_spec::{Availability, Capability};

/// Every error in a module, in the order of the instructions that they are about; none if it is
/// valid.
///
/// Messages name ids by number. Locations are words of the module as it was read or, after an edit,
/// as it would be written.
pub fn validate(module: &Module, options: &Options) -> Vec<Diagnostic> {
    // The rules rely on instructions being numbered in the file's order, which an edit upsets.
    if module.revision() != 0 {
        return match Module::from_words(&module.to_words()) {
            Ok(reread) => validate(&reread, options),
            Err(error) => vec![error],
        };
    }
    if let Err(error) = decoration_index::DecorationIndex::check_size(module) {
        return vec![error];
    }
    let context = context::Context::new(module, options);
    rules::check(&context);
    context.into_errors()
}

/// What a module lacks, for a builder to add.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Lacks {
    /// Lists of capabilities, of each of which the module needs one.
    pub capabilities: Vec<Vec<Capability>>,
    /// What it uses that needs a later version or an extension.
    pub features: Vec<&'static Availability>,
}

/// As [`validate`], and also gives the capabilities and features whose absence caused errors.
/// Declaring those may reveal further needs.
#[doc(hidden)]
pub fn validate_with_lacks(module: &Module, options: &Options) -> (Vec<Diagnostic>, Lacks) {
    let context = context::Context::new(module, options);
    rules::check(&context);
    let lacks = context.lacks.take();
    (context.into_errors(), lacks)
}
