//! Booleans in memory.
//!
//! SPIR-V's booleans have no size. So memory, arrays and structs hold an `i1` as a byte, and a
//! vector of them as the bits of one integer, as LLVM lays them out.

use super::{Writer, container};
use crate::from::prelude::*;

impl Writer<'_> {
    /// The type that holds a `ty` in memory.
    pub fn held_type(&self, ty: Ty) -> Ty {
        match self.types.components(ty) {
            (BOOL, count @ ..=16) => self.types.int(container(count)),
            _ => ty,
        }
    }

    /// A value as memory holds it.
    pub fn held(&self, value: Val) -> Val {
        match self.held_type(value.ty) {
            ty if ty == value.ty => value,
            ty if value.ty == BOOL => self.resize(value, ty),
            ty => self.pack(value, ty),
        }
    }

    /// The result of an instruction that takes a `ty` out of memory, an array or a struct.
    pub fn fetch(&self, op: Op, ty: Ty, operands: impl Encode) -> Val {
        match self.op(op, self.held_type(ty), operands) {
            value if value.ty == ty => value,
            value if ty == BOOL => self.resize(value, ty),
            value => self.unpack(value, ty),
        }
    }

    /// A vector of booleans as the bits of an integer.
    pub fn pack(&self, vector: Val, ty: Ty) -> Val {
        let mut packed = self.null(ty);
        for at in 0..self.types.count(vector.ty).min(16) {
            let is_set = self.extract(vector, at);
            let bit = self.select(is_set, self.int(ty, 1 << at), self.null(ty));
            packed = self.binary(Op::BitwiseOr, packed, bit);
        }
        packed
    }

    /// The bits of an integer as a vector of booleans.
    pub fn unpack(&self, bits: Val, ty: Ty) -> Val {
        let components: Vec<_> = (0..self.types.count(ty).min(16))
            .map(|at| self.truth(self.with(Op::BitwiseAnd, bits, 1 << at)))
            .collect();
        self.composite(ty, &components)
    }
}
