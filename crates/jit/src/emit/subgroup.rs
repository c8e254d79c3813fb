//! Operations across a subgroup, as shuffles within the gang, which holds one subgroup or several.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::analysis::Pattern;
use spirula_lanes::operands::Shuffle;
use spirula_lanes::{Span, Stmt, SubgroupOp, Value};

use super::Emitter;
use crate::ir::{BOOL, Element, IrValue, Temporary, WORD};

/// A reduction or a scan.
#[derive(Clone, Copy)]
pub(super) struct Scan {
    pub operation: Operation,
    pub width: Width,
    pub span: Span,
    /// The lanes that are combined with each other: a subgroup's, a cluster's or a gang's.
    pub size: usize,
}

/// The bits that leave any other operand of an operation as it is.
pub(super) fn identity(operation: Operation, width: Width) -> u64 {
    match operation {
        Operation::Mul => 1,
        Operation::FMul => width.round(1.0),
        Operation::FMin | Operation::FMax => width.round(f64::NAN),
        // For a sum that is -0, since +0 would turn a -0 into +0.
        Operation::FAdd | Operation::SMax => width.sign_bit(),
        Operation::SMin => width.sign_bit() - 1,
        Operation::And | Operation::UMin => width.mask(),
        _ => 0,
    }
}

impl Emitter<'_> {
    fn subgroup_size(&self) -> usize {
        self.facts.program.subgroup_size() as usize
    }

    pub(super) fn subgroup(&mut self, stmt: &Stmt, op: SubgroupOp) {
        let value = self.vector(stmt.args[0]);
        let active = self.active();
        let result = match op {
            SubgroupOp::Ballot(word) => {
                let votes = self.ir.within(&value, active.as_ref());
                self.ballot(&votes, word.into())
            }
            SubgroupOp::First => self.first_active(&value, active.as_ref()),
            SubgroupOp::Shuffle => {
                let offered = match &active {
                    Some(active) => self.ir.select(active, &value, 0),
                    None => value,
                };
                self.shuffle(&offered, Shuffle::of(stmt).source_lane)
            }
            SubgroupOp::Combine(operation, span) => {
                let scan = Scan {
                    operation,
                    width: self.facts.program.width(stmt.args[0]),
                    span,
                    size: match span {
                        Span::Cluster(size) => size as usize,
                        _ => self.subgroup_size(),
                    },
                };
                self.scan(scan, &value, active.as_ref())
            }
        };
        self.set(stmt.results[0], &result);
    }

    /// Gives each subgroup's lanes the scalar that `scalar` makes from the number of its first
    /// lane.
    fn per_subgroup(&mut self, mut scalar: impl FnMut(&mut Self, usize) -> IrValue) -> IrValue {
        let size = self.subgroup_size();
        if size == self.lanes() {
            return scalar(self, 0);
        }
        let mut subgroups = Vec::new();
        for first in (0..self.lanes()).step_by(size) {
            let value = scalar(self, first);
            subgroups.push(self.ir.splat(&value, Some(size)));
        }
        self.ir.concatenate(&subgroups)
    }

    /// One word of each subgroup's votes.
    fn ballot(&mut self, votes: &IrValue, word: usize) -> IrValue {
        let len = self.subgroup_size().min(32);
        self.per_subgroup(|this, first| {
            let own_votes = this.ir.slice(votes, first + 32 * word, len);
            let bits = this.ir.mask_bits(&own_votes);
            this.ir.zext(&bits, WORD)
        })
    }

    /// The value of each subgroup's lowest active lane.
    fn first_active(&mut self, value: &IrValue, active: Option<&IrValue>) -> IrValue {
        let size = self.subgroup_size();
        self.per_subgroup(|this, first| {
            let Some(active) = active else {
                return this.ir.extract(value, first as u64);
            };
            let own_lanes = this.ir.slice(active, first, size);
            let bits = this.ir.mask_bits(&own_lanes);
            let lowest = this.ir.total_intrinsic("cttz", &bits);
            let lowest = this.ir.resize("zext", &lowest, WORD);
            // With no active lane the count is the size, which would be outside the subgroup.
            let lowest = this.ir.and(&lowest, size as u64 - 1);
            let lane = this.ir.add(&lowest, first as u64);
            this.ir.extract(value, &lane)
        })
    }

    /// Gives each lane the value of the lane of its subgroup that it names, or zero if there is
    /// none.
    fn shuffle(&mut self, value: &IrValue, source: Value) -> IrValue {
        // Booleans move as words, which can be gathered, and whose shuffles with zeros LLVM gets
        // right.
        if value.ty.element == BOOL {
            let words = self.ir.sext(value, WORD);
            let moved = self.shuffle(&words, source);
            return self.ir.compare("slt", &moved, 0);
        }
        let size = self.subgroup_size();
        let lanes = self.lanes();
        let subgroup_start = |lane: usize| lane - lane % size;
        if let Some(sources) = self.facts.strides.of(source).and_then(Pattern::constants) {
            let first_zero = lanes;
            let chosen = (0..lanes).map(|lane| match sources[lane % sources.len()] as usize {
                source if source < size => subgroup_start(lane) + source,
                _ => first_zero,
            });
            return self.ir.shuffle(value, &value.ty.int(0), chosen);
        }

        let source = self.get(source);
        let exists = self.ir.compare("ult", &source, size as u64);
        let source = self.ir.and(&source, size as u64 - 1);
        let moved = if source.is_scalar() {
            self.per_subgroup(|this, first| {
                let lane = this.ir.or(&source, first as u64);
                this.ir.extract(value, &lane)
            })
        } else {
            // LLVM has no shuffle by a variable, so the lanes go through memory.
            let starts = IrValue::ints(WORD, (0..lanes).map(|lane| subgroup_start(lane) as i64));
            let source_lanes = self.ir.or(&source, &starts);
            let spill = self.ir.temporary(value.ty, Temporary::Spill(0));
            self.ir.store(&spill, value);
            let pointers = self
                .ir
                .element_address(&spill, value.ty.element, &source_lanes);
            self.ir.gather_all(&pointers, value.ty.element)
        };
        self.ir.select(&exists, &moved, 0)
    }

    /// Combines the lanes in `mask`, or else all.
    pub(super) fn scan(&mut self, scan: Scan, value: &IrValue, mask: Option<&IrValue>) -> IrValue {
        if scan.width == Width::Bool {
            return self.scan_booleans(scan, value, mask);
        }
        let neutral_bits = identity(scan.operation, scan.width);
        let neutral = value.ty.int(neutral_bits);
        let values = match mask {
            Some(mask) => self.ir.select(mask, value, &neutral),
            None => value.clone(),
        };
        let totals = match scan.operation {
            Operation::FAdd | Operation::FMul => self.totals_in_order(scan, &values),
            _ => self.totals_by_doubling(scan, values, &neutral),
        };
        match scan.span {
            Span::Inclusive => totals,
            Span::Cluster(_) => {
                let last_lanes = (0..self.lanes()).map(|lane| lane | (scan.size - 1));
                self.ir.shuffle(&totals, &totals, last_lanes)
            }
            Span::Exclusive(first_result) => {
                let before = self.shift_up(&totals, &neutral, 1, scan.size);
                if first_result == neutral_bits {
                    return before;
                }
                // The first active lane's result is SPIR-V's identity, such as +0 for a sum.
                let any_before = Scan {
                    operation: Operation::Or,
                    width: Width::Bool,
                    span: Span::Exclusive(0),
                    size: scan.size,
                };
                let all = BOOL.vector(self.lanes()).int(1);
                let is_not_first = self.scan(any_before, mask.unwrap_or(&all), None);
                self.ir.select(&is_not_first, &before, first_result)
            }
        }
    }

    /// Booleans are combined as bytes that are all ones or all zeros.
    fn scan_booleans(&mut self, scan: Scan, value: &IrValue, mask: Option<&IrValue>) -> IrValue {
        let bytes = self.ir.sext(value, Element::Int(8));
        let of_bytes = Scan {
            width: Width::W8,
            span: match scan.span {
                Span::Exclusive(1) => Span::Exclusive(0xff),
                span => span,
            },
            ..scan
        };
        let totals = self.scan(of_bytes, &bytes, mask);
        self.ir.compare("slt", &totals, 0)
    }

    /// Moves values up by `distance` lanes within each group of `size`, with `fill` coming in.
    fn shift_up(
        &mut self,
        values: &IrValue,
        fill: &IrValue,
        distance: usize,
        size: usize,
    ) -> IrValue {
        let first_of_fill = self.lanes();
        let sources = (0..self.lanes()).map(|lane| {
            if lane % size >= distance {
                lane - distance
            } else {
                first_of_fill
            }
        });
        self.ir.shuffle(values, fill, sources)
    }

    /// A butterfly reduction for a cluster, and otherwise Hillis and Steele's inclusive scan.
    fn totals_by_doubling(
        &mut self,
        scan: Scan,
        mut totals: IrValue,
        neutral: &IrValue,
    ) -> IrValue {
        for distance in (0..scan.size.ilog2()).map(|step| 1 << step) {
            let others = match scan.span {
                Span::Cluster(_) => {
                    let partners = (0..self.lanes()).map(|lane| lane ^ distance);
                    self.ir.shuffle(&totals, &totals, partners)
                }
                _ => self.shift_up(&totals, neutral, distance, scan.size),
            };
            totals = self.combine(scan.operation, scan.width, &others, &totals);
        }
        totals
    }

    /// The running totals of an operation that rounds, and so must take the lanes one at a time.
    fn totals_in_order(&mut self, scan: Scan, values: &IrValue) -> IrValue {
        let mut totals = values.clone();
        for first in (0..self.lanes()).step_by(scan.size) {
            let mut total = self.ir.extract(values, first as u64);
            for lane in first + 1..first + scan.size {
                let own = self.ir.extract(values, lane as u64);
                total = self.combine(scan.operation, scan.width, &total, &own);
                totals = self.ir.insert(&totals, &total, lane);
            }
        }
        totals
    }
}
