//! Appends instructions to the current block, with the casts that SPIR-V's stricter types need.

use spirula_spec::{OpenClOp, StorageClass};

use super::{Computed, Writer, container};
use crate::from::prelude::*;

impl Writer<'_> {
    /// An instruction with no result.
    pub fn effect(&self, op: Op, operands: impl Encode) {
        self.push(Section::Code, op, operands);
    }

    /// An instruction with a result. In an initialiser it becomes an `OpSpecConstantOp`.
    pub fn op(&self, op: Op, ty: Ty, operands: impl Encode) -> Val {
        if self.in_initialiser.get() {
            return self.constant(Op::SpecConstantOp, ty, (op, operands));
        }
        let type_id = self.ty(ty);
        let value = self.fresh(ty);
        self.effect(op, (type_id, value, operands));
        self.last.set(Computed { op, id: value.id });
        value
    }

    /// An instruction of `OpenCL.std`.
    pub fn ext(&self, op: OpenClOp, ty: Ty, operands: impl Encode) -> Val {
        self.op(Op::ExtInst, ty, (self.import("OpenCL.std"), op.0, operands))
    }

    pub fn binary(&self, op: Op, left: Val, right: Val) -> Val {
        self.op(op, left.ty, (left, right))
    }

    /// An operation with a constant on its right.
    pub fn with(&self, op: Op, left: Val, bits: u64) -> Val {
        self.binary(op, left, self.int(left.ty, bits))
    }

    pub fn compare(&self, op: Op, left: Val, right: Val) -> Val {
        self.op(op, self.types.like(left.ty, BOOL), (left, right))
    }

    /// A comparison with a constant.
    pub fn is(&self, left: Val, op: Op, bits: u64) -> Val {
        self.compare(op, left, self.int(left.ty, bits))
    }

    pub fn select(&self, condition: Val, yes: Val, no: Val) -> Val {
        self.op(Op::Select, yes.ty, (self.splat(condition, yes.ty), yes, no))
    }

    pub fn extract(&self, whole: Val, index: u32) -> Val {
        match self.types.part(whole.ty, index.into()).unwrap_or(I32) {
            ty if self.types.is_bool(whole.ty) => self.op(Op::CompositeExtract, ty, (whole, index)),
            ty => self.fetch(Op::CompositeExtract, ty, (whole, index)),
        }
    }

    /// Starts a block.
    pub fn label(&self, id: u32) {
        self.effect(Op::Label, id);
        self.block.set(id);
    }

    /// A new variable of the current function.
    pub fn variable(&self, ty: Ty) -> Val {
        let pointer = self.types.pointer(PRIVATE, ty);
        let type_id = self.ty(pointer);
        let value = self.fresh(pointer);
        self.push(
            Section::Locals,
            Op::Variable,
            (type_id, value, StorageClass::Function),
        );
        self.variables.borrow_mut().insert(value.id);
        value
    }

    pub fn pointee(&self, pointer: Val) -> Ty {
        self.types
            .target(pointer.ty)
            .map_or(I8, |(_, pointee)| pointee)
    }

    pub fn space(&self, pointer: Val) -> u32 {
        self.types
            .target(pointer.ty)
            .map_or(PRIVATE, |(space, _)| space)
    }

    /// The same address, as that of a `pointee`.
    pub fn point_to(&self, pointer: Val, pointee: Ty) -> Val {
        self.cast(pointer, self.types.pointer(self.space(pointer), pointee))
    }

    pub fn load(&self, pointer: Val, ty: Ty) -> Val {
        self.fetch(Op::Load, ty, self.point_to(pointer, ty))
    }

    pub fn store(&self, pointer: Val, value: Val) {
        self.effect(
            Op::Store,
            (self.point_to(pointer, value.ty), self.held(value)),
        );
    }

    /// The same bits as another type, or the same address in or out of the generic space.
    pub fn cast(&self, value: Val, ty: Ty) -> Val {
        let is_number = |ty| self.types.bits(ty) != 0;
        match (self.types.target(value.ty), self.types.target(ty)) {
            _ if value.ty == ty || self.ty(value.ty) == self.ty(ty) => Val { ty, ..value },
            (Some((from, _)), Some((to, _))) if from == to => self.op(Op::Bitcast, ty, value),
            (Some((from, _)), Some((to, pointee))) if from != CONSTANT && to != CONSTANT => {
                match (from, to) {
                    (_, GENERIC) => {
                        self.op(Op::PtrCastToGeneric, ty, self.point_to(value, pointee))
                    }
                    (GENERIC, _) => {
                        self.op(Op::GenericCastToPtr, ty, self.point_to(value, pointee))
                    }
                    _ => self.cast(self.cast(value, self.types.pointer(GENERIC, pointee)), ty),
                }
            }
            _ if is_number(value.ty) && is_number(ty) => self.op(Op::Bitcast, ty, value),
            _ => self.refuse(format!(
                "a cast from `{}` to `{}`",
                self.types.text(value.ty),
                self.types.text(ty)
            )),
        }
    }

    /// A float's bits as an integer of the same width.
    pub fn bits_of(&self, value: Val) -> Val {
        self.cast(value, self.types.as_int(value.ty))
    }

    /// The address `index` elements past `pointer`.
    pub fn element(&self, pointer: Val, index: Val) -> Val {
        self.op(Op::InBoundsPtrAccessChain, pointer.ty, (pointer, index))
    }

    /// Whether `ty` has integers that are narrower than those that hold them.
    pub fn is_odd(&self, ty: Ty) -> bool {
        let bits = self.types.bits(ty);
        bits > 1 && container(bits) != bits
    }

    /// Clears the bits that an integer of an odd width does not have.
    pub fn trimmed(&self, value: Val) -> Val {
        if self.is_odd(value.ty) {
            self.with(Op::BitwiseAnd, value, u64::MAX)
        } else {
            value
        }
    }

    /// Fills the spare bits of an integer of an odd width with its sign.
    pub fn signed(&self, value: Val) -> Val {
        if !self.is_odd(value.ty) {
            return value;
        }
        let bits = self.types.bits(value.ty);
        let wide = self.types.like(value.ty, self.types.int(container(bits)));
        let spare = self.int(wide, (container(bits) - bits).into());
        let at_top = self.binary(Op::ShiftLeftLogical, value, spare);
        self.binary(Op::ShiftRightArithmetic, at_top, spare)
    }

    /// An integer or a boolean at another width, truncated or zero-extended.
    pub fn resize(&self, value: Val, ty: Ty) -> Val {
        self.resize_with(value, ty, Sign::Unsigned)
    }

    /// An integer or a boolean at another width, truncated or extended as `sign` says.
    pub fn resize_with(&self, value: Val, ty: Ty, sign: Sign) -> Val {
        let from = self.types.bits(value.ty);
        let to = self.types.bits(ty);
        if from == to {
            return value;
        }
        if let (Some(bits), Sign::Unsigned) = (value.bits, sign) {
            return self.int(ty, bits);
        }
        if from == 1 {
            let one = if sign == Sign::Signed { u64::MAX } else { 1 };
            return self.select(value, self.int(ty, one), self.null(ty));
        }
        if to == 1 {
            return self.is(self.with(Op::BitwiseAnd, value, 1), Op::INotEqual, 0);
        }
        let (op, value) = match sign {
            Sign::Signed => (Op::SConvert, self.signed(value)),
            Sign::Unsigned => (Op::UConvert, value),
        };
        let resized = if container(from) == container(to) {
            Val {
                ty,
                bits: None,
                ..value
            }
        } else {
            self.op(op, ty, value)
        };
        self.trimmed(resized)
    }

    /// A boolean as it is, or whether an integer is not zero.
    pub fn truth(&self, value: Val) -> Val {
        if self.types.is_bool(value.ty) {
            value
        } else {
            self.is(value, Op::INotEqual, 0)
        }
    }

    /// Writes a loop that runs `body` for each number below `count`.
    pub fn repeat(&self, count: Val, body: impl FnOnce(Val)) {
        let [header, inside, after] = [(); 3].map(|()| self.id());
        let before = self.block.get();
        let type_id = self.ty(count.ty);
        let next = self.fresh(count.ty);
        self.effect(Op::Branch, header);
        self.label(header);
        let zero = self.null(count.ty);
        let index = self.op(Op::Phi, count.ty, (zero, before, next, inside));
        let goes_on = self.compare(Op::ULessThan, index, count);
        self.effect(Op::BranchConditional, (goes_on, inside, after));
        self.label(inside);
        body(index);
        self.effect(Op::IAdd, (type_id, next, index, self.int(count.ty, 1)));
        self.effect(Op::Branch, header);
        self.label(after);
    }
}
