//! Atomics, for one lane after another, from the lowest.
//!
//! Lanes that all add to one address, or otherwise combine there, make one atomic for the whole
//! gang. Only one thread has a workgroup's memory, so only buffers need the processor's own
//! atomics.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, AtomicOp, Space, Span, Stmt};

use super::bounds::{Addresses, Direction};
use super::subgroup::{Scan, identity};
use super::{Emitter, element};
use crate::ir::{IrValue, LONG, Odds, Temporary, WORD};

/// The lanes in each iteration of an unrolled loop. No gang has fewer.
const UNROLLED_LANES: u64 = 4;

#[derive(Clone, Copy)]
struct Atomic {
    op: AtomicOp,
    width: Width,
    /// Whether other threads have the memory.
    is_shared: bool,
}

/// How a loop over lanes treats a full mask.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FullMask {
    LikeAnyOther,
    /// It has an unrolled loop of its own, which is worth the code for a short body.
    Unrolled,
}

/// The name of an operation in `atomicrmw`, if that has it.
fn rmw_name(operation: Operation) -> Option<&'static str> {
    Some(match operation {
        Operation::Add => "add",
        Operation::Sub => "sub",
        Operation::And => "and",
        Operation::Or => "or",
        Operation::Xor => "xor",
        Operation::SMin => "min",
        Operation::SMax => "max",
        Operation::UMin => "umin",
        Operation::UMax => "umax",
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, stmt: &Stmt, access: Access, op: AtomicOp) {
        let width = self.facts.program.access_width(stmt);
        let atomic = Atomic {
            op,
            width,
            is_shared: access.space != Space::Workgroup,
        };
        let direction = match op {
            AtomicOp::Load => Direction::Read,
            _ => Direction::Write,
        };
        let address = stmt.address();
        let extent = self.extent(access.space, address.allocation, direction);
        let index = self.get(address.index);
        let guard = self.guard(stmt);
        let mask = self.guarded_lanes(guard.as_ref());
        let Addresses { pointers, valid } =
            self.addresses(&extent, access, element(width), &index, mask.as_ref());
        let valid = self.ir.splat(&valid, Some(self.facts.gangs.lanes));

        let old = match (op, stmt.data()) {
            (AtomicOp::Apply(operation), Some(data))
                if pointers.is_scalar() && rmw_name(operation).is_some() =>
            {
                let data = self.vector(data);
                self.combined_atomic(atomic, operation, &pointers, &data, &valid)
            }
            _ => {
                // A lane's pointer is made from these two, which are cheaper to spill than it is.
                let start = self.ir.offset(&extent.start, u64::from(access.offset));
                let bytes = self.ir.mul(&index, u64::from(access.scale));
                self.atomic_by_lane(atomic, stmt, [start, bytes], &valid)
            }
        };
        if let Some(&result) = stmt.results.first() {
            let old = self.ir.select(&valid, &old, 0);
            self.set(result, &old);
        }
    }

    /// Makes one atomic with the total of the lanes' data, and works out what each lane would have
    /// found if they had gone in turn.
    fn combined_atomic(
        &mut self,
        atomic: Atomic,
        operation: Operation,
        pointer: &IrValue,
        data: &IrValue,
        valid: &IrValue,
    ) -> IrValue {
        let lanes = self.lanes();
        let width = atomic.width;
        // Subtracting each is subtracting their sum.
        let among_lanes = match operation {
            Operation::Sub => Operation::Add,
            _ => operation,
        };
        let scan = |span: Span| Scan {
            operation: among_lanes,
            width,
            span,
            size: lanes,
        };
        let totals = self.scan(scan(Span::Cluster(lanes as u32)), data, Some(valid));
        let exclusive = Span::Exclusive(identity(among_lanes, width));
        let of_earlier_lanes = self.scan(scan(exclusive), data, Some(valid));
        let total = self.ir.extract(&totals, 0);
        let has_lanes = self.ir.any(valid);
        let old = self.if_else(
            &has_lanes,
            Odds::Unknown,
            |this| vec![this.scalar_atomic(atomic, pointer, std::slice::from_ref(&total))],
            |_| vec![total.ty.int(0)],
        );
        let old = self.ir.splat(&old[0], Some(lanes));
        self.combine(operation, width, &old, &of_earlier_lanes)
    }

    /// Makes an atomic for each valid lane, at the sum of a pointer and a number of bytes. Returns
    /// what they found, if anything uses that.
    fn atomic_by_lane(
        &mut self,
        atomic: Atomic,
        stmt: &Stmt,
        address: [IrValue; 2],
        valid: &IrValue,
    ) -> IrValue {
        let mut operands = address.to_vec();
        operands.extend(stmt.args[Access::DATA..].iter().map(|&arg| self.get(arg)));
        let ty = element(atomic.width).vector(self.lanes());
        let results = self.ir.temporary(ty, Temporary::Spill(0));
        let is_used = stmt.results.iter().any(|&result| self.is_used(result));
        let full_mask = if atomic.is_shared {
            FullMask::LikeAnyOther
        } else {
            FullMask::Unrolled
        };
        self.for_each_lane(valid, full_mask, &operands, |this, lane, operands| {
            let (address, data) = operands.split_at(2);
            let pointer = this.ir.offset(&address[0], &address[1]);
            let old = this.scalar_atomic(atomic, &pointer, data);
            if is_used {
                let place = this.ir.element_address(&results, ty.element, lane);
                this.ir.store(&place, &old);
            }
        });
        self.ir.load(ty, &results)
    }

    /// Emits a loop over the lanes of a mask, from the lowest. `body` is given the lane's number
    /// and its scalar of each of `values`.
    fn for_each_lane(
        &mut self,
        mask: &IrValue,
        full_mask: FullMask,
        values: &[IrValue],
        body: impl Fn(&mut Self, &IrValue, &[IrValue]),
    ) {
        let mut spills = Vec::new();
        for (number, value) in (1..).zip(values) {
            let spill =
                (!value.is_scalar()).then(|| self.ir.temporary(value.ty, Temporary::Spill(number)));
            if let Some(spill) = &spill {
                self.ir.store(spill, value);
            }
            spills.push(spill);
        }
        let iteration = |this: &mut Self, lane: &IrValue| {
            let mut scalars = values.to_vec();
            for (scalar, spill) in scalars.iter_mut().zip(&spills) {
                if let Some(spill) = spill {
                    let element = scalar.ty.element;
                    let pointer = this.ir.element_address(spill, element, lane);
                    // LLVM would otherwise take each lane out of a register, which is slower.
                    *scalar = this.ir.load_volatile(element.scalar(), &pointer);
                }
            }
            body(this, lane, &scalars);
        };
        let over_set_bits = |this: &mut Self| {
            this.loop_over_set_bits(mask, iteration);
            Vec::new()
        };
        if full_mask == FullMask::LikeAnyOther {
            over_set_bits(self);
            return;
        }
        let over_all = |this: &mut Self| {
            this.loop_over_all_lanes(iteration);
            Vec::new()
        };
        let is_full = self.ir.all(mask);
        self.if_else(&is_full, Odds::Unknown, over_all, over_set_bits);
    }

    fn loop_over_all_lanes(&mut self, iteration: impl Fn(&mut Self, &IrValue)) {
        let counter = self.ir.variable(LONG.scalar());
        let top = self.ir.new_block();
        let after = self.ir.new_block();
        self.ir.store(&counter, &LONG.scalar().int(0));
        self.ir.fall_into(top);
        let first = self.ir.load(LONG.scalar(), &counter);
        for step in 0..UNROLLED_LANES {
            let lane = self.ir.add(&first, step);
            iteration(self, &lane);
        }
        let next = self.ir.add(&first, UNROLLED_LANES);
        self.ir.store(&counter, &next);
        let has_next = self.ir.compare("ult", &next, self.facts.gangs.lanes as u64);
        self.ir.branch(&has_next, top, after, Odds::Unknown);
        self.ir.start(after);
    }

    fn loop_over_set_bits(&mut self, mask: &IrValue, iteration: impl Fn(&mut Self, &IrValue)) {
        let bits = self.ir.mask_bits(mask);
        let remaining = self.ir.variable(bits.ty);
        let top = self.ir.new_block();
        let after = self.ir.new_block();
        self.ir.store(&remaining, &bits);
        self.ir.fall_into(top);
        let bits = self.ir.load(bits.ty, &remaining);
        let has_lanes = self.ir.compare("ne", &bits, 0);
        self.ir.continue_if(&has_lanes, after, Odds::Unknown);
        let lane = self.ir.total_intrinsic("cttz", &bits);
        let lane = self.ir.resize("zext", &lane, LONG);
        let decremented = self.ir.sub(&bits, 1);
        let without_lowest = self.ir.and(&bits, &decremented);
        self.ir.store(&remaining, &without_lowest);
        iteration(self, &lane);
        self.ir.jump(top);
        self.ir.start(after);
    }

    /// What an atomic writes, if anything. `operands` are its data and perhaps its comparator.
    fn new_value(
        &mut self,
        atomic: Atomic,
        old: &IrValue,
        operands: &[IrValue],
    ) -> Option<IrValue> {
        let data = operands.first()?;
        Some(match atomic.op {
            AtomicOp::Load => return None,
            AtomicOp::Store | AtomicOp::Exchange => data.clone(),
            AtomicOp::Apply(operation) => self.combine(operation, atomic.width, old, data),
            AtomicOp::CompareExchange(_) => {
                let is_expected = self.ir.compare("eq", old, &operands[1]);
                self.ir.select(&is_expected, data, old)
            }
        })
    }

    /// Makes one atomic, and returns the value that was in memory. A scalar that is not aligned, as
    /// Vulkan requires, is changed but not atomically.
    fn scalar_atomic(
        &mut self,
        atomic: Atomic,
        pointer: &IrValue,
        operands: &[IrValue],
    ) -> IrValue {
        if !atomic.is_shared {
            return self.plain_update(atomic, pointer, operands);
        }
        let address = self.ir.cast("ptrtoint", pointer, WORD);
        let misalignment = self.ir.and(&address, u64::from(atomic.width.bytes() - 1));
        let is_aligned = self.ir.compare("eq", &misalignment, 0);
        let mut old = self.if_else(
            &is_aligned,
            Odds::Likely,
            |this| vec![this.processor_atomic(atomic, pointer, operands)],
            |this| vec![this.plain_update(atomic, pointer, operands)],
        );
        old.swap_remove(0)
    }

    fn plain_update(&mut self, atomic: Atomic, pointer: &IrValue, operands: &[IrValue]) -> IrValue {
        let old = self.ir.load(element(atomic.width).scalar(), pointer);
        if let Some(new) = self.new_value(atomic, &old, operands) {
            self.ir.store(pointer, &new);
        }
        old
    }

    /// One `atomicrmw` if there is one for the operation, and otherwise a compare-and-swap loop.
    fn processor_atomic(
        &mut self,
        atomic: Atomic,
        pointer: &IrValue,
        operands: &[IrValue],
    ) -> IrValue {
        let ty = element(atomic.width).scalar();
        let align = atomic.width.bytes();
        let name = match atomic.op {
            AtomicOp::Store | AtomicOp::Exchange => Some("xchg"),
            AtomicOp::Apply(operation) => rmw_name(operation),
            AtomicOp::Load | AtomicOp::CompareExchange(_) => None,
        };
        if let Some(name) = name {
            let data = &operands[0];
            let rmw = format_args!("atomicrmw {name} {pointer}, {data} seq_cst, align {align}");
            return self.ir.instruction(ty, rmw);
        }
        let top = self.ir.new_block();
        self.ir.fall_into(top);
        let load = format_args!("load atomic {ty}, {pointer} seq_cst, align {align}");
        let old = self.ir.instruction(ty, load);
        if let Some(new) = self.new_value(atomic, &old, operands) {
            let is_done = self.ir.compare_exchange(pointer, &old, &new);
            self.ir.continue_if(&is_done, top, Odds::Likely);
        }
        old
    }
}
