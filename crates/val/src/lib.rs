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
//! It works in layers. The first checks each instruction's place, its ids and the types; the second its signature and
//! then each family's rules; the third the control flow of each function; the last the whole module. What refers to a
//! broken id or type, or to a value of the wrong type, is passed over, and so is the last layer if the first found
//! anything broken. So one fault gives one error.

#[macro_use]
mod report;
mod calls;
mod chain;
mod context;
mod features;
mod globals;
mod marks;
mod options;
mod per_op;
mod rules;
mod typed;

pub use options::{DescriptorLayout, Limits, Options};
pub use report::MAX_ERRORS;
#[doc(hidden)]
pub use rules::alone::{check_instruction, check_operands};
use spirula_binary::Diagnostic;
use spirula_ir::Module;
use spirula_spec::{Availability, Capability};

/// Every error in a module, in the order of the instructions that they are about; none if it is valid.
///
/// Messages name ids by number. Locations are words of the module as it was read or, after an edit, as it would be
/// written.
pub fn validate(module: &Module, options: &Options) -> Vec<Diagnostic> {
    // The rules rely on the instructions' being numbered in the file's order.
    if module.revision() != 0 {
        return Module::from_words(&module.to_words())
            .map_or_else(|error| vec![error], |it| validate(&it, options));
    }
    if let Err(error) = marks::Marks::check_size(module) {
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

/// As [`validate`], with what would mend some of the errors. Mending them may bring further lacks to light.
#[doc(hidden)]
pub fn validate_with_lacks(module: &Module, options: &Options) -> (Vec<Diagnostic>, Lacks) {
    let context = context::Context::new(module, options);
    rules::check(&context);
    let lacks = context.lacks.take();
    (context.into_errors(), lacks)
}
