//! Operations across a subgroup, as shuffles within the gang, which holds one subgroup or several.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::analysis::Pattern;
use spirula_lanes::{Span, Stmt, SubgroupOp, Value};

use super::Emitter;
use super::access::gather;
use crate::text::{BOOL, Element, Val, WORD};

/// The bits that leave any other operand of an operation as it is.
pub(super) fn identity(operation: Operation, width: Width) -> u64 {
    match operation {
        Operation::Mul => 1,
        Operation::FMul => width.round(1.0),
        Operation::FMin | Operation::FMax => width.round(f64::NAN),
        Operation::FAdd | Operation::SMax => width.sign_bit(),
        Operation::SMin => width.sign_bit() - 1,
        Operation::And | Operation::UMin => width.mask(),
        _ => 0,
    }
}

impl Emitter<'_> {
    pub(super) fn subgroup(&mut self, stmt: &Stmt, op: SubgroupOp) {
        let size = self.facts.program.subgroup_size() as usize;
        let value = self.vector(stmt.args[0]);
        let active = self.active();
        let result = match op {
            SubgroupOp::Ballot(word) => {
                let votes = self
                    .t
                    .both(active, Some(value))
                    .expect("there is a condition");
                self.each_subgroup(|this, first| {
                    let votes = this
                        .t
                        .slice(&votes, first + 32 * usize::from(word), size.min(32));
                    let bits = this.t.mask_bits(&votes);
                    this.t.cast("zext", &bits, WORD)
                })
            }
            SubgroupOp::First => self.each_subgroup(|this, first| {
                let Some(active) = &active else {
                    return this.t.extract(&value, first as u64);
                };
                let own = this.t.slice(active, first, size);
                let bits = this.t.mask_bits(&own);
                let lowest = this.t.function("cttz", &[&bits, &BOOL.scalar().int(0)]);
                let lowest = this.t.resize("zext", &lowest, WORD);
                let lowest = this.t.binary("and", &lowest, size as u64 - 1);
                let lane = this.t.binary("add", &lowest, first as u64);
                this.t.extract(&value, &lane)
            }),
            SubgroupOp::Shuffle => {
                let value =
                    active.map_or(value.clone(), |active| self.t.select(&active, &value, 0));
                self.shuffle(&value, stmt.args[1])
            }
            SubgroupOp::Combine(operation, span) => self.across(
                operation,
                span,
                size,
                self.facts.program.width(stmt.args[0]),
                &value,
                active.as_ref(),
            ),
        };
        self.set(stmt.results[0], &result);
    }

    fn shuffle(&mut self, value: &Val, source: Value) -> Val {
        let size = self.facts.program.subgroup_size() as usize;
        let lanes = self.lanes();
        // Booleans move as words, which can be gathered, and whose shuffles with zeros LLVM gets right.
        if value.ty.element == BOOL {
            let words = self.t.cast("sext", value, WORD);
            let moved = self.shuffle(&words, source);
            return self.t.compare("slt", &moved, 0);
        }
        if let Some(sources) = self.facts.strides.of(source).and_then(Pattern::constants) {
            let from = |(lane, &source): (usize, &u32)| {
                if source < size as u32 {
                    lane - lane % size + source as usize
                } else {
                    lanes
                }
            };
            return self.t.shuffle(
                value,
                &value.ty.int(0),
                (0..lanes).zip(sources.iter().cycle()).map(from),
            );
        }
        let source = self.get(source);
        let exists = self.t.compare("ult", &source, size as u64);
        let within = self.t.binary("and", &source, size as u64 - 1);
        let moved = if source.ty.lanes.is_none() {
            self.each_subgroup(|this, first| {
                let lane = this.t.binary("or", &within, first as u64);
                this.t.extract(value, &lane)
            })
        } else {
            let firsts = Val::ints(WORD, (0..lanes).map(|lane| (lane - lane % size) as i64));
            let spilled = self.t.buffer(value.ty, 0);
            let lane = self.t.binary("or", &within, &firsts);
            self.t.store(&spilled, value);
            let pointers = self.lane_address(&spilled, value.ty.element, &lane);
            gather(
                &mut self.t,
                &pointers,
                &BOOL.vector(lanes).int(1),
                value.ty.element,
                true,
            )
        };
        self.t.select(&exists, &moved, 0)
    }

    /// A scalar for each subgroup, from the number of its first lane, in all its lanes.
    fn each_subgroup(&mut self, mut scalar: impl FnMut(&mut Self, usize) -> Val) -> Val {
        let size = self.facts.program.subgroup_size() as usize;
        let mut scalars = Vec::from_iter(
            (0..self.lanes())
                .step_by(size)
                .map(|first| scalar(self, first)),
        );
        if scalars.len() == 1 {
            return scalars.swap_remove(0);
        }
        let vectors = Vec::from_iter(
            scalars
                .iter()
                .map(|scalar| self.t.splat(scalar, Some(size))),
        );
        self.t.concatenate(&vectors)
    }

    /// Combines the lanes in `mask`, in groups of `size` unless the span has its own.
    pub(super) fn across(
        &mut self,
        operation: Operation,
        span: Span,
        size: usize,
        width: Width,
        value: &Val,
        mask: Option<&Val>,
    ) -> Val {
        let lanes = self.lanes();
        let size = if let Span::Cluster(size) = span {
            size as usize
        } else {
            size
        };
        if width == Width::Bool {
            let bytes = self.t.cast("sext", value, Element::Int(8));
            let span = if span == Span::Exclusive(1) {
                Span::Exclusive(0xff)
            } else {
                span
            };
            let totals = self.across(operation, span, size, Width::W8, &bytes, mask);
            return self.t.compare("slt", &totals, 0);
        }
        let neutral = value.ty.int(identity(operation, width));
        let mut totals = mask.map_or(value.clone(), |mask| self.t.select(mask, value, &neutral));
        let earlier = |distance: usize| {
            (0..lanes).map(move |lane| {
                if lane % size >= distance {
                    lane - distance
                } else {
                    lanes
                }
            })
        };
        if matches!(operation, Operation::FAdd | Operation::FMul) {
            totals = self.in_order(operation, size, width, &totals);
        } else {
            for distance in (0..size.ilog2()).map(|step| 1 << step) {
                let others = match span {
                    Span::Cluster(_) => {
                        self.t
                            .shuffle(&totals, &totals, (0..lanes).map(|lane| lane ^ distance))
                    }
                    _ => self.t.shuffle(&totals, &neutral, earlier(distance)),
                };
                totals = self.combine(operation, width, &others, &totals);
            }
        }
        match span {
            Span::Cluster(_) => {
                self.t
                    .shuffle(&totals, &totals, (0..lanes).map(|lane| lane | (size - 1)))
            }
            Span::Inclusive => totals,
            Span::Exclusive(first) if first == identity(operation, width) => {
                self.t.shuffle(&totals, &neutral, earlier(1))
            }
            Span::Exclusive(first) => {
                let before = self.t.shuffle(&totals, &neutral, earlier(1));
                let all = BOOL.vector(lanes).int(1);
                let follows = self.across(
                    Operation::Or,
                    Span::Exclusive(0),
                    size,
                    Width::Bool,
                    mask.unwrap_or(&all),
                    None,
                );
                self.t.select(&follows, &before, first)
            }
        }
    }

    /// The running totals of an operation that rounds, and so must take the lanes one at a time.
    fn in_order(&mut self, operation: Operation, size: usize, width: Width, values: &Val) -> Val {
        let mut totals = values.clone();
        let mut total = None;
        for lane in 0..self.lanes() {
            let own = self.t.extract(values, lane as u64);
            let new = total
                .filter(|_| lane % size != 0)
                .map_or(own.clone(), |total| {
                    self.combine(operation, width, &total, &own)
                });
            totals = self.t.insert(&totals, &new, lane);
            total = Some(new);
        }
        totals
    }
}
