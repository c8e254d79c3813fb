//! What the SPIR-V grammar says, as static tables: opcodes, named operands, enumerations, extended instruction sets,
//! generator names, and the target environments.
//!
//! Opcodes and enumerants are newtypes with a constant for each name ([`Op::IAdd`], [`StorageClass::Uniform`]), so they
//! can be matched like enums while a value that the grammar lacks can still be held and printed.

#[macro_use]
mod macros;
mod env;
#[rustfmt::skip]
mod generated;
mod grammar;
mod rows;

pub use env::{Api, TargetEnv, Version};
pub use generated::*;
pub use grammar::{
    Availability, Category, Enumerant, EnumerantInfo, InstructionInfo, KindInfo, Op, OperandInfo,
    Quantifier, generator_name,
};

/// The first word of every module.
pub const MAGIC: u32 = 0x0723_0203;
