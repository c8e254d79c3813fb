//! The lowering's errors, each of which is located at the instruction that is being lowered.

use std::fmt::Display;

use spirula_binary::{Diagnostic, Id, Result};
use spirula_lanes::limits;

use crate::Lowering;

impl Lowering<'_> {
    /// The instruction is invalid. `why` completes a sentence that starts with its opcode.
    pub(crate) fn invalid(&self, why: &str) -> Diagnostic {
        let inst = self.current();
        inst.error("invalid-instruction", format!("{} {why}", inst.op()))
    }

    /// The error for whatever the validator would have explained better.
    pub(crate) fn ill_formed(&self) -> Diagnostic {
        self.invalid("has operands that do not fit it")
    }

    pub(crate) fn over_limit(&self, message: String) -> Diagnostic {
        self.current().error("limit", message)
    }

    pub(crate) fn unsupported(&self, what: impl Display) -> Diagnostic {
        Diagnostic::unsupported(format!("{what} is not supported")).at(self.current().location())
    }

    /// How a message names an id: by its name in quotes, or else by its number.
    pub(crate) fn quoted_name(&self, id: Id) -> String {
        match self.module.name(id) {
            Some(name) => format!("`{name}`"),
            None => id.to_string(),
        }
    }

    /// Counts some work against [`limits::INLINED_SIZE`]. Inlining can make a small module
    /// exponentially large, so every step whose cost is not constant is counted.
    pub(crate) fn charge(&mut self, size: usize) -> Result<()> {
        self.inlined_size = self.inlined_size.saturating_add(size);
        let statements = self.builder.program().code().len();
        let limit = limits::INLINED_SIZE;
        if self.inlined_size.saturating_add(statements) > limit {
            return Err(
                self.over_limit(format!("inlined, the shader is over the limit of {limit}"))
            );
        }
        Ok(())
    }
}
