//! The instructions that reach memory, and the function's stack variables.
//!
//! An access assumes no alignment unless it says so, since a shader's offsets cannot be trusted.

use std::fmt::Write;

use super::compute::Operand;
use super::{BOOL, Element, IrValue, IrWriter, LONG, Type, WORD};

/// What a piece of stack memory is for. Each purpose and type has one, which every statement uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Temporary {
    /// Zeros that are never written, which a lane reads in place of an invalid address.
    Zeros,
    /// A place that is never read, which a lane writes in place of an invalid address.
    Sink,
    /// A vector that a statement indexes by lane. One that needs several numbers them.
    Spill(usize),
}

impl IrWriter {
    /// A pointer plus a signed number of bytes.
    pub fn offset(&mut self, pointer: &IrValue, bytes: impl Operand) -> IrValue {
        let bytes = bytes.into_value(self, LONG.scalar());
        let ty = Type {
            element: Element::Pointer,
            lanes: pointer.ty.lanes.or(bytes.ty.lanes),
        };
        self.instruction(ty, format_args!("getelementptr i8, {pointer}, {bytes}"))
    }

    /// The address of the element with this index, in an array of them.
    pub fn element_address(
        &mut self,
        array: &IrValue,
        element: Element,
        index: &IrValue,
    ) -> IrValue {
        let bytes = self.mul(index, element.bytes());
        self.offset(array, &bytes)
    }

    pub fn load(&mut self, ty: Type, pointer: &IrValue) -> IrValue {
        self.instruction(ty, format_args!("load {ty}, {pointer}, align 1"))
    }

    /// A load that LLVM will leave as it is.
    pub fn load_volatile(&mut self, ty: Type, pointer: &IrValue) -> IrValue {
        self.instruction(ty, format_args!("load volatile {ty}, {pointer}, align 1"))
    }

    /// An aligned load from memory that does not change while the function runs.
    pub fn load_invariant(&mut self, ty: Type, pointer: &IrValue) -> IrValue {
        let align = ty.element.bytes();
        self.instruction(
            ty,
            format_args!("load {ty}, {pointer}, align {align}, !invariant.load !0"),
        )
    }

    pub fn store(&mut self, pointer: &IrValue, value: &IrValue) {
        self.line(format_args!("store {value}, {pointer}, align 1"));
    }

    /// Writes the lanes in `mask`, and leaves the others' bytes alone.
    pub fn store_masked(&mut self, pointer: &IrValue, mask: &IrValue, values: &IrValue) {
        let name = format!("masked.store.{}.p0", values.ty.suffix());
        self.call_intrinsic(None, &name, &[values, pointer, &unaligned(), mask]);
    }

    /// Writes the lanes in `mask`, and the others back as they were, so no other thread may have
    /// the memory. The load is volatile so that LLVM does not make a masked store of it, which is
    /// slow on some processors and cannot be forwarded to the next load.
    pub fn store_blended(&mut self, pointer: &IrValue, mask: &IrValue, values: &IrValue) {
        let old = self.load_volatile(values.ty, pointer);
        let new = self.select(mask, values, &old);
        self.store(pointer, &new);
    }

    /// Reads for the lanes in `valid`, and gives the others zero.
    pub fn gather(&mut self, pointers: &IrValue, valid: &IrValue, element: Element) -> IrValue {
        if self.has_mask_registers {
            return self.gather_masked(pointers, valid, element);
        }
        // Without mask registers LLVM would branch for each lane.
        let pointers = self.redirect(pointers, valid, Temporary::Zeros);
        self.gather_all(&pointers, element)
    }

    /// Reads for every lane.
    pub fn gather_all(&mut self, pointers: &IrValue, element: Element) -> IrValue {
        self.gather_masked(pointers, &pointers.ty.with(BOOL).int(1), element)
    }

    fn gather_masked(&mut self, pointers: &IrValue, mask: &IrValue, element: Element) -> IrValue {
        let ty = pointers.ty.with(element);
        let name = format!("masked.gather.{}.{}", ty.suffix(), pointers.ty.suffix());
        let args = [pointers, &unaligned(), mask, &ty.int(0)];
        self.call_intrinsic(Some(ty), &name, &args)
            .expect("it has a result")
    }

    /// Writes for the lanes in `valid`, from the lowest.
    pub fn scatter(&mut self, pointers: &IrValue, valid: &IrValue, values: &IrValue) {
        let mut pointers = pointers.clone();
        let mut mask = valid.clone();
        if !self.has_mask_registers {
            pointers = self.redirect(&pointers, valid, Temporary::Sink);
            mask = valid.ty.int(1);
        }
        let name = format!(
            "masked.scatter.{}.{}",
            values.ty.suffix(),
            pointers.ty.suffix()
        );
        self.call_intrinsic(None, &name, &[values, &pointers, &unaligned(), &mask]);
    }

    /// The pointers where they are `valid`, and elsewhere the address of a harmless temporary.
    pub fn redirect(&mut self, pointers: &IrValue, valid: &IrValue, to: Temporary) -> IrValue {
        let harmless = self.temporary(LONG.scalar(), to);
        self.select(valid, pointers, &harmless)
    }

    /// Atomically replaces `old` with `new`, and gives whether `old` was there.
    pub fn compare_exchange(&mut self, pointer: &IrValue, old: &IrValue, new: &IrValue) -> IrValue {
        let ty = old.ty;
        let align = ty.bytes();
        let pair = self.instruction(
            ty,
            format_args!("cmpxchg {pointer}, {old}, {new} seq_cst seq_cst, align {align}"),
        );
        self.instruction(
            BOOL.scalar(),
            format_args!("extractvalue {{ {ty}, i1 }} {}, 1", pair.name),
        )
    }

    /// The address of a new variable, which must be written before it is read.
    pub fn variable(&mut self, ty: Type) -> IrValue {
        let pointer = self.new_value(Element::Pointer.scalar());
        let align = ty.bytes().min(64);
        _ = writeln!(
            self.prologue,
            "  {} = alloca {ty}, align {align}",
            pointer.name
        );
        pointer
    }

    /// The address of a new variable, which starts as zero.
    pub fn zeroed_variable(&mut self, ty: Type) -> IrValue {
        let pointer = self.variable(ty);
        _ = writeln!(self.prologue, "  store {}, {pointer}", ty.int(0));
        pointer
    }

    /// The address of the function's temporary for a purpose and a type. Unlike a variable it is
    /// indexed, and so stays on the stack.
    pub fn temporary(&mut self, ty: Type, purpose: Temporary) -> IrValue {
        if let Some(known) = self.temporaries.get(&(ty, purpose)) {
            return known.clone();
        }
        let pointer = self.zeroed_variable(ty);
        self.temporaries.insert((ty, purpose), pointer.clone());
        pointer
    }

    /// The bytes of the function's temporaries.
    pub fn temporary_bytes(&self) -> usize {
        self.temporaries.keys().map(|(ty, _)| ty.bytes()).sum()
    }
}

/// The alignment operand of a masked intrinsic.
fn unaligned() -> IrValue {
    WORD.scalar().int(1)
}
