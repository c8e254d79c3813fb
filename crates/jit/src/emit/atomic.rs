//! Atomics, for one lane after another. Lanes that add to one address, or otherwise combine, do so once for them all.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, AtomicOp, Space, Span, Stmt};

use super::subgroup::identity;
use super::{Emitter, element};
use crate::text::{BOOL, Element, LONG, Odds, Val, WORD};

/// The operations that `atomicrmw` has.
const NATIVE: &[(Operation, &str)] = &[
    (Operation::Add, "add"),
    (Operation::Sub, "sub"),
    (Operation::And, "and"),
    (Operation::Or, "or"),
    (Operation::Xor, "xor"),
    (Operation::SMin, "min"),
    (Operation::SMax, "max"),
    (Operation::UMin, "umin"),
    (Operation::UMax, "umax"),
];

/// The lanes in each iteration of an unrolled loop. No gang has fewer.
const UNROLLED: u64 = 4;

#[derive(Clone, Copy)]
struct Atomic {
    op: AtomicOp,
    width: Width,
    /// Whether other threads have the memory.
    shared: bool,
}

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, stmt: &Stmt, access: Access, op: AtomicOp) {
        let width = self.facts.program.access_width(stmt);
        let lanes = self.lanes();
        let atomic = Atomic {
            op,
            width,
            shared: access.space != Space::Workgroup,
        };
        let extent = self.extent(
            access.space,
            stmt.args[Access::ALLOCATION],
            op != AtomicOp::Load,
        );
        let index = self.get(stmt.args[Access::INDEX]);
        let active = self.active();
        let guard = self.guard(stmt);
        let mask = self.t.both(active, guard);
        let (pointers, valid) = self.addresses(&extent, access, element(width), &index, mask);
        let valid = self.t.splat(&valid, Some(lanes));
        let ty = element(width).vector(lanes);
        let old = match op {
            AtomicOp::Apply(operation)
                if pointers.ty.lanes.is_none() && NATIVE.iter().any(|row| row.0 == operation) =>
            {
                let among = if operation == Operation::Sub {
                    Operation::Add
                } else {
                    operation
                };
                let data = self.vector(stmt.args[Access::DATA]);
                let spans = [
                    Span::Cluster(lanes as u32),
                    Span::Exclusive(identity(among, width)),
                ];
                let [total, before] =
                    spans.map(|span| self.across(among, span, lanes, width, &data, Some(&valid)));
                let total = self.t.extract(&total, 0);
                let any = self.t.any(&valid);
                let nothing = |_: &mut Self| vec![total.ty.int(0)];
                let old = self.either(
                    &any,
                    Odds::Unknown,
                    |this| vec![this.one_atomic(atomic, &pointers, std::slice::from_ref(&total))],
                    nothing,
                );
                let old = self.t.splat(&old[0], Some(lanes));
                self.combine(operation, width, &old, &before)
            }
            _ => {
                let data =
                    Vec::from_iter(stmt.args[Access::DATA..].iter().map(|&arg| self.get(arg)));
                let bytes = self.t.binary("mul", &index, u64::from(access.scale));
                let results = self.t.buffer(ty, 0);
                let is_used = stmt.results.iter().any(|result| self.used[result.index()]);
                let start = self.t.offset(&extent.start, u64::from(access.offset));
                self.for_each_lane(
                    &valid,
                    !atomic.shared,
                    &[&[start, bytes][..], &data].concat(),
                    |this, lane, operands| {
                        let pointer = this.t.offset(&operands[0], &operands[1]);
                        let old = this.one_atomic(atomic, &pointer, &operands[2..]);
                        if is_used {
                            let slot = this.lane_address(&results, ty.element, lane);
                            this.t.store(&slot, &old);
                        }
                    },
                );
                self.t.load(ty, &results)
            }
        };
        if let Some(&result) = stmt.results.first() {
            let old = self.t.select(&valid, &old, 0);
            self.set(result, &old);
        }
    }

    pub(super) fn lane_address(&mut self, vector: &Val, element: Element, lane: &Val) -> Val {
        let bytes = self.t.binary("mul", lane, u64::from(element.bits() / 8));
        self.t.offset(vector, &bytes)
    }

    /// A loop over the lanes of a mask, from the lowest. `body` is given the lane and its part of each of `values`.
    /// With `unrolled` a full mask has a loop of its own, which is worth it for a short body.
    fn for_each_lane(
        &mut self,
        mask: &Val,
        unrolled: bool,
        values: &[Val],
        body: impl Fn(&mut Self, &Val, &[Val]),
    ) {
        let spill = |(value, n): (&Val, usize)| {
            value
                .ty
                .lanes
                .map(|_| self.t.buffer(value.ty, n))
                .inspect(|it| self.t.store(it, value))
        };
        let spilled = Vec::from_iter(values.iter().zip(1..).map(spill));
        let bits = self.t.mask_bits(mask);
        let turn = |this: &mut Self, lane: &Val| {
            let part = |(value, spilled): (&Val, &Option<Val>)| {
                let Some(spilled) = spilled else {
                    return value.clone();
                };
                let pointer = this.lane_address(spilled, value.ty.element, lane);
                // Volatile, or LLVM would take each lane out of the vector register, which is slower.
                let ty = value.ty.element.scalar();
                this.t
                    .instruction(ty, format_args!("load volatile {ty}, {pointer}, align 1"))
            };
            let parts = Vec::from_iter(values.iter().zip(&spilled).map(part));
            body(this, lane, &parts);
        };
        let [left, next] = [bits.ty, LONG.scalar()].map(|ty| self.t.scratch(ty));
        let [each, some, after] = [(); 3].map(|()| self.t.new_block());
        self.t.store(&left, &bits);
        if unrolled {
            self.t.store(&next, &LONG.scalar().int(0));
            let all = self.t.all(mask);
            self.t.branch(&all, each, some, Odds::Unknown);
            self.t.start(each);
            let first = self.t.load(LONG.scalar(), &next);
            for n in 0..UNROLLED {
                let lane = self.t.binary("add", &first, n);
                turn(self, &lane);
            }
            let following = self.t.binary("add", &first, UNROLLED);
            self.t.store(&next, &following);
            let more = self.t.compare("ult", &following, mask.lanes() as u64);
            self.t.branch(&more, each, after, Odds::Unknown);
        } else {
            self.t.jump(some);
        }
        self.t.start(some);
        let bits = self.t.load(bits.ty, &left);
        let any = self.t.compare("ne", &bits, 0);
        self.t.unless(&any, after, Odds::Unknown);
        let lane = self.t.function("cttz", &[&bits, &BOOL.scalar().int(0)]);
        let below = self.t.binary("sub", &bits, 1);
        let lane = self.t.resize("zext", &lane, LONG);
        let rest = self.t.binary("and", &bits, &below);
        self.t.store(&left, &rest);
        turn(self, &lane);
        self.t.jump(some);
        self.t.start(after);
    }

    /// What an atomic leaves in memory.
    fn changed(
        &mut self,
        Atomic { op, width, .. }: Atomic,
        old: &Val,
        data: &[Val],
    ) -> Option<Val> {
        Some(match op {
            AtomicOp::Load => return None,
            AtomicOp::Store | AtomicOp::Exchange => data[0].clone(),
            AtomicOp::Apply(operation) => self.combine(operation, width, old, &data[0]),
            AtomicOp::CompareExchange(_) => {
                let expected = self.t.compare("eq", old, &data[1]);
                self.t.select(&expected, &data[0], old)
            }
        })
    }

    /// Returns the value that was in memory. One that is not aligned, as Vulkan requires, is changed but not atomically.
    fn one_atomic(&mut self, atomic: Atomic, pointer: &Val, data: &[Val]) -> Val {
        let plainly = |this: &mut Self| {
            let old = this.t.load(element(atomic.width).scalar(), pointer);
            this.changed(atomic, &old, data)
                .inspect(|new| this.t.store(pointer, new));
            vec![old]
        };
        if !atomic.shared {
            return plainly(self).swap_remove(0);
        }
        let address = self.t.cast("ptrtoint", pointer, WORD);
        let excess = self
            .t
            .binary("and", &address, u64::from(atomic.width.bytes() - 1));
        let aligned = self.t.compare("eq", &excess, 0);
        self.either(
            &aligned,
            Odds::Likely,
            |this| vec![this.processor_atomic(atomic, pointer, data)],
            plainly,
        )
        .swap_remove(0)
    }

    fn processor_atomic(&mut self, atomic: Atomic, pointer: &Val, data: &[Val]) -> Val {
        let ty = element(atomic.width).scalar();
        let align = atomic.width.bytes();
        let native = match atomic.op {
            AtomicOp::Store | AtomicOp::Exchange => Some("xchg"),
            AtomicOp::Apply(operation) => NATIVE
                .iter()
                .find(|row| row.0 == operation)
                .map(|row| row.1),
            _ => None,
        };
        if let Some(name) = native {
            return self.t.instruction(
                ty,
                format_args!(
                    "atomicrmw {name} {pointer}, {} seq_cst, align {align}",
                    data[0]
                ),
            );
        }
        let top = self.t.new_block();
        let after = self.t.new_block();
        self.t.enter(top);
        let old = self.t.instruction(
            ty,
            format_args!("load atomic {ty}, {pointer} seq_cst, align {align}"),
        );
        if let Some(new) = self.changed(atomic, &old, data) {
            let done = self.t.compare_exchange(pointer, &old, &new);
            self.t.branch(&done, after, top, Odds::Likely);
            self.t.start(after);
        }
        old
    }
}
