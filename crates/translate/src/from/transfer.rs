//! The intrinsics `llvm.memcpy`, `llvm.memmove` and `llvm.memset`.
//!
//! SPIR-V can only copy between ranges that do not overlap. A short move or fill of a constant
//! length becomes an access to one array, and any other becomes a loop.

use super::memory::MemoryOperands;
use super::prelude::*;

/// The most elements that are set or moved as one value. More take a loop.
const MOST_AT_ONCE: u64 = 64;

/// Multiplying by this repeats a byte across a word.
const REPEAT_BYTE: u64 = 0x0101_0101;

/// The memory that an intrinsic writes.
struct Transfer {
    target: Val,
    /// The widest integer that the length and the alignment allow, and how many there are.
    unit: Ty,
    count: Val,
    /// An array of all the units, if there are few enough.
    array: Option<Ty>,
    /// The memory operands for accessing all at once, and for accessing one unit.
    whole_access: MemoryOperands,
    unit_access: MemoryOperands,
}

impl Translator<'_> {
    /// Translates the intrinsic `name`. The `source` of `memset` is its byte.
    pub fn transfer(
        &self,
        inst: &Inst<'_>,
        name: &str,
        [target, source, length, is_volatile]: [Val; 4],
    ) {
        let pointer_count = if name == "memset" { 1 } else { 2 };
        let pointers = inst.operands.iter().take(pointer_count);
        let align = pointers
            .map(|pointer| pointer.align)
            .min()
            .filter(|&align| align != 0);
        let (unit, count) = match length.bits {
            Some(bytes) if bytes % 4 == 0 && align >= Some(4) => {
                (I32, self.int(length.ty, bytes / 4))
            }
            _ => (I8, length),
        };
        if length.bits == Some(0) {
            return;
        }
        let unit_access = MemoryOperands {
            is_volatile: is_volatile.bits != Some(0),
            ..MemoryOperands::default()
        };
        let transfer = Transfer {
            target,
            unit,
            count,
            array: count
                .bits
                .filter(|&count| count <= MOST_AT_ONCE)
                .map(|count| self.types.intern(Type::Array(unit, count))),
            whole_access: MemoryOperands {
                align,
                ..unit_access
            },
            unit_access,
        };
        if name == "memset" {
            self.fill(&transfer, source);
        } else if name == "memcpy" || are_disjoint(self.space(target), self.space(source)) {
            self.effect(
                Op::CopyMemorySized,
                (target, source, length, transfer.whole_access),
            );
        } else {
            self.move_overlapping(&transfer, source);
        }
    }

    fn fill(&self, transfer: &Transfer, byte: Val) {
        let &Transfer {
            target,
            unit,
            count,
            ..
        } = transfer;
        if let Some((array, byte)) = transfer.array.zip(byte.bits) {
            let element = self.int(unit, byte * REPEAT_BYTE);
            let value = if byte == 0 {
                self.null(array)
            } else {
                self.composite(array, &vec![element; count.bits.unwrap_or(0) as usize])
            };
            let target = self.point_to(target, array);
            self.effect(Op::Store, (target, value, transfer.whole_access));
            return;
        }
        let value = if unit == I8 {
            byte
        } else {
            self.with(Op::IMul, self.resize(byte, unit), REPEAT_BYTE)
        };
        let target = self.point_to(target, unit);
        self.repeat(count, |index| {
            let address = self.element(target, index);
            self.effect(Op::Store, (address, value, transfer.unit_access));
        });
    }

    fn move_overlapping(&self, transfer: &Transfer, source: Val) {
        let &Transfer {
            target,
            unit,
            count,
            ..
        } = transfer;
        if let Some(array) = transfer.array {
            let source = self.point_to(source, array);
            let value = self.op(Op::Load, array, (source, transfer.whole_access));
            let target = self.point_to(target, array);
            self.effect(Op::Store, (target, value, transfer.whole_access));
            return;
        }
        // The loop runs in the direction that reads each unit before overwriting it.
        let space = if self.space(target) == self.space(source) {
            self.space(target)
        } else {
            GENERIC
        };
        let pointer = self.types.pointer(space, unit);
        let target = self.cast(target, pointer);
        let source = self.cast(source, pointer);
        let is_forward = self.compare_ints(Op::ULessThan, target, source);
        let last = self.with(Op::ISub, count, 1);
        self.repeat(count, |step| {
            let index = self.select(is_forward, step, self.binary(Op::ISub, last, step));
            let from = self.element(source, index);
            let value = self.op(Op::Load, unit, (from, transfer.unit_access));
            let to = self.element(target, index);
            self.effect(Op::Store, (to, value, transfer.unit_access));
        });
    }
}

/// Whether two address spaces share no memory. The generic one holds all but the constant one.
fn are_disjoint(first: u32, second: u32) -> bool {
    let spaces = [first, second];
    first != second && (!spaces.contains(&GENERIC) || spaces.contains(&CONSTANT))
}
