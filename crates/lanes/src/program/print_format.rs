//! What a program keeps of each call that prints.

use std::sync::Arc;

use spirula_ir::Scalar;

/// A call of `debugPrintfEXT`, or of a kernel's `printf`.
#[derive(Clone, Debug)]
pub struct PrintFormat {
    /// The format string. It is empty in a kernel, whose first argument is the string's address.
    pub text: String,
    /// The arguments. The statement has one operand for each of their components.
    pub arguments: Vec<PrintArgument>,
    /// In a kernel, the constant memory in which strings may be.
    pub strings: Option<Arc<[ConstantBytes]>>,
}

impl PrintFormat {
    /// How many operands the statement has.
    pub fn operand_count(&self) -> usize {
        let counts = self
            .arguments
            .iter()
            .map(|argument| argument.components as usize);
        counts.sum()
    }
}

/// The type of one argument of a call that prints.
#[derive(Clone, Copy, Debug)]
pub struct PrintArgument {
    /// The type of each component.
    pub scalar: Scalar,
    /// How many components there are: 1 unless it is a vector.
    pub components: u32,
}

/// One of a kernel's variables in constant memory.
#[derive(Clone, Debug)]
pub struct ConstantBytes {
    /// The address of its first byte.
    pub address: u64,
    /// What it holds.
    pub bytes: Vec<u8>,
}
