//! What the SPIR-V grammar says, as static tables: opcodes, named operands, enumerations, extended
//! instruction sets, generator names, and the target environments.
//!
//! Opcodes and enumerants are newtypes with a constant for each name ([`Op::IAdd`],
//! [`StorageClass::Uniform`]), so they can be matched like enums while a value that the grammar
//! lacks can still be held and printed.

#[macro_use]
mod macros;
mod constructors;
mod env;
mod ext_set;
#[rustfmt::skip]
mod generated;
mod grammar;
mod op;
mod operand_kind;

pub use env::{Api, TargetEnv, Version};
pub use generated::*;
pub use grammar::{
    Availability, Category, EnumerantInfo, InstructionInfo, KindInfo, OperandInfo, Quantifier,
};
pub use op::Op;
pub use operand_kind::Enumerant;

/// The first word of every module.
pub const MAGIC: u32 = 0x0723_0203;

/// The vendor and tool registered for the high half of a module's generator word.
pub fn generator_name(tool: u16) -> Option<&'static str> {
    let (_, name) = GENERATORS.iter().find(|(number, _)| *number == tool)?;
    Some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_generator_is_named_by_its_vendor_and_tool() {
        assert_eq!(
            super::generator_name(8),
            Some("Khronos Glslang Reference Front End")
        );
    }
}
