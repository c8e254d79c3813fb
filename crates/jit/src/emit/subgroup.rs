//! Operations across a subgroup, as shuffles within the gang, which holds one subgroup or several.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Span, Stmt, SubgroupOp};

use super::Emitter;
use crate::text::{BOOL, Val, WORD};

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
        let (size, lanes) = (self.facts.program.subgroup_size() as usize, self.lanes());
        let (value, active) = (self.vector(stmt.args[0]), self.active());
        let result = match op {
            SubgroupOp::Ballot(word) => {
                let votes = self.t.both(active, Some(value)).expect("there is a condition");
                self.each_subgroup(|this, first| {
                    let votes = this.t.slice(&votes, first + 32 * usize::from(word), size.min(32));
                    let bits = this.t.mask_bits(&votes);
                    this.t.cast("zext", &bits, WORD)
                })
            }
            SubgroupOp::First => self.each_subgroup(|this, first| {
                let Some(active) = &active else { return this.t.extract(&value, first as u64) };
                let own = this.t.slice(active, first, size);
                let bits = this.t.mask_bits(&own);
                let lowest = this.t.function("cttz", &[&bits, &BOOL.scalar().int(0)]);
                let lowest = this.t.resize("zext", &lowest, WORD);
                let lowest = this.t.binary("and", &lowest, size as u64 - 1);
                let lane = this.t.binary("add", &lowest, first as u64);
                this.t.extract(&value, &lane)
            }),
            SubgroupOp::Shuffle => {
                let (source, value) =
                    (self.get(stmt.args[1]), active.map_or(value.clone(), |active| self.t.select(&active, &value, 0)));
                let (exists, within) =
                    (self.t.compare("ult", &source, size as u64), self.t.binary("and", &source, size as u64 - 1));
                let pick = |this: &mut Self, lane: usize| {
                    let source = this.t.extract(&within, lane as u64);
                    let source = this.t.binary("or", &source, (lane - lane % size) as u64);
                    this.t.extract(&value, &source)
                };
                let moved = match source.ty.lanes {
                    None => self.each_subgroup(pick),
                    Some(_) => (0..lanes).fold(value.ty.int(0), |moved, lane| {
                        let picked = pick(self, lane);
                        self.t.insert(&moved, &picked, lane)
                    }),
                };
                self.t.select(&exists, &moved, 0)
            }
            SubgroupOp::Combine(operation, span) => {
                self.across(operation, span, size, self.facts.program.width(stmt.args[0]), &value, active.as_ref())
            }
        };
        self.set(stmt.results[0], &result);
    }

    /// A scalar for each subgroup, from the number of its first lane, in all its lanes.
    fn each_subgroup(&mut self, mut scalar: impl FnMut(&mut Self, usize) -> Val) -> Val {
        let size = self.facts.program.subgroup_size() as usize;
        let mut scalars = Vec::from_iter((0..self.lanes()).step_by(size).map(|first| scalar(self, first)));
        if scalars.len() == 1 {
            return scalars.swap_remove(0);
        }
        let vectors = Vec::from_iter(scalars.iter().map(|scalar| self.t.splat(scalar, Some(size))));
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
        let (lanes, size) = (self.lanes(), if let Span::Cluster(size) = span { size as usize } else { size });
        let neutral = value.ty.int(identity(operation, width));
        let mut totals = mask.map_or(value.clone(), |mask| self.t.select(mask, value, &neutral));
        let earlier =
            |distance: usize| (0..lanes).map(move |lane| if lane % size >= distance { lane - distance } else { lanes });
        if matches!(operation, Operation::FAdd | Operation::FMul) {
            totals = self.in_order(operation, size, width, &totals);
        } else {
            for distance in (0..size.ilog2()).map(|step| 1 << step) {
                let others = match span {
                    Span::Cluster(_) => self.t.shuffle(&totals, &totals, (0..lanes).map(|lane| lane ^ distance)),
                    _ => self.t.shuffle(&totals, &neutral, earlier(distance)),
                };
                totals = self.combine(operation, width, &others, &totals);
            }
        }
        match span {
            Span::Cluster(_) => self.t.shuffle(&totals, &totals, (0..lanes).map(|lane| lane | (size - 1))),
            Span::Inclusive => totals,
            Span::Exclusive(first) if first == identity(operation, width) => {
                self.t.shuffle(&totals, &neutral, earlier(1))
            }
            Span::Exclusive(first) => {
                let (before, all) = (self.t.shuffle(&totals, &neutral, earlier(1)), BOOL.vector(lanes).int(1));
                let follows =
                    self.across(Operation::Or, Span::Exclusive(0), size, Width::Bool, mask.unwrap_or(&all), None);
                self.t.select(&follows, &before, first)
            }
        }
    }

    /// The running totals of an operation that rounds, and so must take the lanes one at a time.
    fn in_order(&mut self, operation: Operation, size: usize, width: Width, values: &Val) -> Val {
        let (mut totals, mut total) = (values.clone(), None);
        for lane in 0..self.lanes() {
            let own = self.t.extract(values, lane as u64);
            let new = total
                .filter(|_| lane % size != 0)
                .map_or(own.clone(), |total| self.combine(operation, width, &total, &own));
            totals = self.t.insert(&totals, &new, lane);
            total = Some(new);
        }
        totals
    }
}
