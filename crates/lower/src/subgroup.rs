//! The non-uniform group instructions, in terms of the lane program's four subgroup operations:
//! ballot, first, shuffle and combine.
//!
//! A *mask* here is SPIR-V's ballot value: four 32-bit words, with one bit for each lane.

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::operands::Shuffle;
use spirula_lanes::{Scope, Span, StmtKind, SubgroupOp, Value, lane};
use spirula_spec::{GroupOperation, Op};

use crate::Lowering;
use crate::composite::select_by_index;
use crate::integer::{count_ones, highest_bit, lowest_bit};

/// The first lane of each word of a mask.
const WORD_STARTS: [u32; 4] = [0, 32, 64, 96];

/// Each instruction that has no scope operand, and the instruction that it otherwise is.
const WITHOUT_SCOPE: &[(Op, Op)] = &[
    (Op::SubgroupBallotKHR, Op::GroupNonUniformBallot),
    (
        Op::SubgroupFirstInvocationKHR,
        Op::GroupNonUniformBroadcastFirst,
    ),
    (Op::SubgroupReadInvocationKHR, Op::GroupNonUniformBroadcast),
    (Op::SubgroupAllKHR, Op::GroupNonUniformAll),
    (Op::SubgroupAnyKHR, Op::GroupNonUniformAny),
    (Op::SubgroupAllEqualKHR, Op::GroupNonUniformAllEqual),
    (Op::GroupNonUniformQuadAllKHR, Op::GroupNonUniformQuadAllKHR),
    (Op::GroupNonUniformQuadAnyKHR, Op::GroupNonUniformQuadAnyKHR),
];

/// The operation of an instruction that is a reduction or a scan.
pub(crate) fn combining_operation(op: Op) -> Option<Operation> {
    Some(match op {
        Op::GroupNonUniformIAdd => Operation::Add,
        Op::GroupNonUniformFAdd => Operation::FAdd,
        Op::GroupNonUniformIMul => Operation::Mul,
        Op::GroupNonUniformFMul => Operation::FMul,
        Op::GroupNonUniformSMin => Operation::SMin,
        Op::GroupNonUniformUMin => Operation::UMin,
        Op::GroupNonUniformFMin => Operation::FMin,
        Op::GroupNonUniformSMax => Operation::SMax,
        Op::GroupNonUniformUMax => Operation::UMax,
        Op::GroupNonUniformFMax => Operation::FMax,
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => Operation::And,
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => Operation::Or,
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => Operation::Xor,
        _ => return None,
    })
}

/// The identity of a combining operation, which an exclusive scan gives to its first lane.
fn identity(operation: Operation, width: Width) -> u64 {
    match operation {
        Operation::Mul => 1,
        Operation::FMul => width.round(1.0),
        Operation::SMin => width.sign_bit() - 1,
        Operation::SMax => width.sign_bit(),
        Operation::UMin | Operation::And => width.mask(),
        Operation::FMin => width.round(f64::INFINITY),
        Operation::FMax => width.round(f64::NEG_INFINITY),
        _ => 0,
    }
}

/// `value` in the lowest active lane.
pub(crate) fn first(builder: &mut Builder, value: Value) -> Value {
    builder.value(
        StmtKind::Subgroup(SubgroupOp::First),
        builder.width(value),
        &[value],
    )
}

/// `value` in another lane, or zero if that is not active.
pub(crate) fn shuffle(builder: &mut Builder, value: Value, source_lane: Value) -> Value {
    let operands = Shuffle { value, source_lane }.values();
    builder.value(
        StmtKind::Subgroup(SubgroupOp::Shuffle),
        builder.width(value),
        &operands,
    )
}

/// A reduction or a scan of `value`.
pub(crate) fn combine(
    builder: &mut Builder,
    operation: Operation,
    span: Span,
    value: Value,
) -> Value {
    let kind = StmtKind::Subgroup(SubgroupOp::Combine(operation, span));
    builder.value(kind, builder.width(value), &[value])
}

/// Whether a lane's `value` is not that of the lowest active lane.
pub(crate) fn differs_from_first(builder: &mut Builder, value: Value) -> Value {
    let first = first(builder, value);
    lane!(builder, Ne(value, first))
}

impl Lowering<'_> {
    /// The current instruction, which must be a non-uniform one for a subgroup.
    pub(crate) fn subgroup(&mut self) -> Result<Vec<Value>> {
        let op = self.current().op();
        let words = self.current().arguments();
        if let Some(&(_, equivalent)) = WITHOUT_SCOPE.iter().find(|(unscoped, _)| *unscoped == op) {
            return self.subgroup_operation(equivalent, words);
        }
        if !op.name().starts_with("OpGroupNonUniform") || op.name().contains("Partition") {
            return Err(self.unsupported(op));
        }
        if self.scope(self.argument(0)?)? != Scope::Subgroup {
            return Err(self.unsupported(format!("{op} at a scope other than Subgroup")));
        }
        self.subgroup_operation(op, &words[1..])
    }

    /// A non-uniform instruction whose operands after its scope are `words`.
    pub(crate) fn subgroup_operation(&mut self, op: Op, words: &[u32]) -> Result<Vec<Value>> {
        if let Some(operation) = combining_operation(op)
            && let &[kind, value, ref cluster_size @ ..] = words
        {
            return self.reduce_or_scan(
                operation,
                GroupOperation(kind),
                value,
                cluster_size.first().copied(),
            );
        }
        if op == Op::GroupNonUniformBallotBitCount
            && let &[kind, mask] = words
        {
            return Ok(vec![self.count_bits(GroupOperation(kind), mask)?]);
        }
        let to = self.result_width()?;
        let operands = self.operands(words)?;
        let lane = self.subgroup_lane();
        let result = match (op, &operands[..]) {
            (Op::GroupNonUniformElect, []) => {
                let first_lane = first(&mut self.builder, lane);
                lane!(self.builder, Eq(lane, first_lane))
            }
            (Op::GroupNonUniformAny, [x]) => self.any(x[0]),
            (Op::GroupNonUniformAll, [x]) => self.all(x[0]),
            (Op::GroupNonUniformAllEqual, [x]) => {
                let scalar = self.scalar_of(self.id(words[0])?)?;
                self.all_equal(x, scalar.kind)
            }
            (Op::GroupNonUniformQuadAllKHR, [x]) if to == self.builder.width(x[0]) => {
                combine(&mut self.builder, Operation::And, Span::Cluster(4), x[0])
            }
            (Op::GroupNonUniformQuadAnyKHR, [x]) if to == self.builder.width(x[0]) => {
                combine(&mut self.builder, Operation::Or, Span::Cluster(4), x[0])
            }
            (Op::GroupNonUniformInverseBallot, [mask]) => self.bit_of_mask(mask, lane),
            (Op::GroupNonUniformBallotBitExtract, [mask, index]) => {
                self.bit_of_mask(mask, index[0])
            }
            (Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB, [mask]) => {
                self.find_bit(op, mask, to)
            }
            (Op::GroupNonUniformBallot, [x]) => return Ok(self.ballot(x[0])),
            (Op::GroupNonUniformBroadcastFirst, [x]) => {
                return Ok(self.build_each([x], |builder, [x]| first(builder, x)));
            }
            (_, [x, operand, cluster_size @ ..]) => {
                let cluster_size = cluster_size.first().map(|size| size[0]);
                let source = self.source_lane(op, operand[0], cluster_size)?;
                return Ok(self.map([x], |this, [x]| this.read_lane(x, source)));
            }
            _ => return Err(self.ill_formed()),
        };
        Ok(vec![result])
    }

    /// The lane that a shuffle, a broadcast or a rotation reads from.
    fn source_lane(
        &mut self,
        op: Op,
        operand: Value,
        cluster_size: Option<Value>,
    ) -> Result<Value> {
        let size = self.options.subgroup_size;
        let lane = self.subgroup_lane();
        let builder = &mut self.builder;
        // Only a rotation wraps around. Any other operand that is too large for every subgroup must
        // stay so when it is cut to 32 bits, or added to the lane.
        let n = match op {
            Op::GroupNonUniformRotateKHR => operand,
            _ => lane!(builder, UMin(operand, 255)),
        };
        let n = builder.resize(n, Width::W32);
        Ok(match op {
            Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => n,
            Op::GroupNonUniformShuffleXor => lane!(builder, Xor(lane, n)),
            Op::GroupNonUniformShuffleUp => lane!(builder, Sub(lane, n)),
            Op::GroupNonUniformShuffleDown => lane!(builder, Add(lane, n)),
            Op::GroupNonUniformQuadBroadcast => {
                let is_in_quad = lane!(builder, ULt(n, 4));
                let quad_start = lane!(builder, And(lane, { !3u32 }));
                lane!(builder, Select(is_in_quad, Or(quad_start, n), size))
            }
            Op::GroupNonUniformQuadSwap => lane!(builder, Xor(lane, Add(n, 1))),
            Op::GroupNonUniformRotateKHR => {
                let cluster_size = match cluster_size {
                    Some(stated) => builder.resize(stated, Width::W32),
                    None => builder.word(size),
                };
                let last = lane!(builder, Sub(cluster_size, 1));
                let within_cluster = lane!(builder, And(Add(lane, n), last));
                lane!(builder, Or(within_cluster, And(lane, Not(last))))
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    /// `value` in another lane, which is undefined if that is not active.
    fn read_lane(&mut self, value: Value, source: Value) -> Value {
        let moved = shuffle(&mut self.builder, value, source);
        self.undefined_if(
            moved,
            "the invocation that it reads from is not active",
            |builder| {
                let always = builder.boolean(true);
                let is_active = shuffle(builder, always, source);
                lane!(builder, Not(is_active))
            },
        )
    }

    /// The mask of the active lanes whose condition is true.
    pub(crate) fn ballot(&mut self, condition: Value) -> Vec<Value> {
        let builder = &mut self.builder;
        builder.ill_formed |= builder.width(condition) != Width::Bool;
        let word = |start: u32| {
            if start >= self.options.subgroup_size {
                return builder.word(0);
            }
            let kind = StmtKind::Subgroup(SubgroupOp::Ballot((start / 32) as u8));
            builder.value(kind, Width::W32, &[condition])
        };
        WORD_STARTS.map(word).into()
    }

    fn any(&mut self, condition: Value) -> Value {
        let words = self.ballot(condition);
        let bits = words
            .iter()
            .fold(words[0], |bits, &word| lane!(self.builder, Or(bits, word)));
        lane!(self.builder, Ne(bits, 0))
    }

    fn all(&mut self, condition: Value) -> Value {
        let fails = lane!(self.builder, Not(condition));
        let any_fails = self.any(fails);
        lane!(self.builder, Not(any_fails))
    }

    fn all_equal(&mut self, components: &[Value], kind: ScalarKind) -> Value {
        let builder = &mut self.builder;
        let equal = if kind == ScalarKind::Float {
            Operation::FEq
        } else {
            Operation::Eq
        };
        let mut is_same = builder.boolean(true);
        for &component in components {
            let first = first(builder, component);
            let matches = builder.apply(equal, &[component, first]);
            is_same = lane!(builder, And(is_same, matches));
        }
        self.all(is_same)
    }

    /// The mask of the lanes from `start` up to, but without, `end`.
    pub(crate) fn lane_mask(&mut self, start: Value, end: Value) -> Vec<Value> {
        let builder = &mut self.builder;
        let word = |word_start: u32| {
            if word_start >= self.options.subgroup_size {
                return builder.word(0);
            }
            let [below_start, below_end] = [start, end].map(|lane| {
                let count = lane!(builder, Sub(UMax(lane, word_start), word_start));
                lane!(
                    builder,
                    Select(ULt(count, 32), Sub(Shl(1, count), 1), { u32::MAX })
                )
            });
            lane!(builder, And(below_end, Not(below_start)))
        };
        WORD_STARTS.map(word).into()
    }

    /// A mask without its bits from the lane `end` up.
    pub(crate) fn bits_below(&mut self, mask: &[Value], end: Value) -> Vec<Value> {
        let zero = self.builder.word(0);
        let below = self.lane_mask(zero, end);
        self.apply_each(Operation::And, mask, &below)
    }

    fn bit_of_mask(&mut self, mask: &[Value], index: Value) -> Value {
        let size = self.options.subgroup_size;
        let builder = &mut self.builder;
        let lane = builder.resize(index, Width::W32);
        let word_index = lane!(builder, Shr(lane, 5));
        let used_words = &mask[..mask.len().min(size.div_ceil(32) as usize)];
        let word = select_by_index(builder, word_index, used_words, mask[0]);
        // A shift counts modulo 32.
        let bit = lane!(builder, Ne(And(Shr(word, lane), 1), 0));
        self.undefined_if(bit, "the index is outside the subgroup", |builder| {
            lane!(builder, ULe(size, index))
        })
    }

    /// The lowest or the highest lane of a mask.
    fn find_bit(&mut self, op: Op, mask: &[Value], to: Width) -> Value {
        let wants_lowest = op == Op::GroupNonUniformBallotFindLSB;
        let size = self.builder.word(self.options.subgroup_size);
        let none = self.builder.word(u32::MAX);
        let mut words: Vec<_> = self
            .bits_below(mask, size)
            .into_iter()
            .zip(WORD_STARTS)
            .collect();
        // The last word that has a bit wins.
        if wants_lowest {
            words.reverse();
        }
        let find_in_word = if wants_lowest {
            lowest_bit
        } else {
            highest_bit
        };
        let builder = &mut self.builder;
        let mut found = none;
        for (word, start) in words {
            let index = find_in_word(builder, word);
            found = lane!(builder, Select(Eq(word, 0), found, Add(index, start)));
        }
        let result = builder.compute(Operation::SResize, to, &[found]);
        self.undefined_if(result, "no bit of the mask is set", |builder| {
            lane!(builder, Eq(found, none))
        })
    }

    fn count_bits(&mut self, kind: GroupOperation, mask: u32) -> Result<Value> {
        let to = self.result_width()?;
        let operands = self.operands(&[mask])?;
        let lane = self.subgroup_lane();
        let end = match kind {
            GroupOperation::Reduce => self.builder.word(self.options.subgroup_size),
            GroupOperation::InclusiveScan => lane!(self.builder, Add(lane, 1)),
            GroupOperation::ExclusiveScan => lane,
            _ => return Err(self.ill_formed()),
        };
        let words = self.bits_below(&operands[0], end);
        let count = count_ones(&mut self.builder, &words);
        Ok(self.builder.resize(count, to))
    }

    fn reduce_or_scan(
        &mut self,
        operation: Operation,
        kind: GroupOperation,
        value: u32,
        cluster_size: Option<u32>,
    ) -> Result<Vec<Value>> {
        let width = self.result_width()?;
        let leaves = self.leaves(self.id(value)?)?;
        let size = self.options.subgroup_size;
        let span = match (kind, cluster_size) {
            (GroupOperation::Reduce, _) => Span::Cluster(size),
            (GroupOperation::InclusiveScan, _) => Span::Inclusive,
            (GroupOperation::ExclusiveScan, _) => Span::Exclusive(identity(operation, width)),
            (GroupOperation::ClusteredReduce, Some(word)) => {
                let cluster_size = self.number(self.id(word)?)?;
                if !cluster_size.is_power_of_two() {
                    return Err(self.invalid("has a cluster size that is not a power of two"));
                }
                Span::Cluster(cluster_size.min(size))
            }
            _ => return Err(self.unsupported(format!("the group operation {kind}"))),
        };
        if operation.evaluate(width, width, [0; 3]).is_none() {
            return Err(self.ill_formed());
        }
        Ok(self.build_each([&leaves], |builder, [x]| {
            combine(builder, operation, span, x)
        }))
    }
}
