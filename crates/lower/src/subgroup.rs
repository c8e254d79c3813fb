//! Subgroup operations, in terms of four: ballot, first, shuffle and combine.

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{GroupOperation, Op};

use super::Lowering;
use super::glsl::{highest_bit, lowest_bit};
use spirula_lanes::{Scope, Span, StmtKind, SubgroupOp, Value, lane};

/// The identity of an operation at a width.
type Identity = fn(Width) -> u64;

pub(super) const COMBINATIONS: &[(Op, Operation, Identity)] = &[
    (Op::GroupNonUniformIAdd, Operation::Add, |_| 0),
    (Op::GroupNonUniformFAdd, Operation::FAdd, |_| 0),
    (Op::GroupNonUniformIMul, Operation::Mul, |_| 1),
    (Op::GroupNonUniformFMul, Operation::FMul, |width| {
        width.round(1.0)
    }),
    (Op::GroupNonUniformSMin, Operation::SMin, |width| {
        width.sign_bit() - 1
    }),
    (Op::GroupNonUniformUMin, Operation::UMin, Width::mask),
    (Op::GroupNonUniformFMin, Operation::FMin, |width| {
        width.round(f64::INFINITY)
    }),
    (Op::GroupNonUniformSMax, Operation::SMax, Width::sign_bit),
    (Op::GroupNonUniformUMax, Operation::UMax, |_| 0),
    (Op::GroupNonUniformFMax, Operation::FMax, |width| {
        width.round(f64::NEG_INFINITY)
    }),
    (Op::GroupNonUniformBitwiseAnd, Operation::And, Width::mask),
    (Op::GroupNonUniformBitwiseOr, Operation::Or, |_| 0),
    (Op::GroupNonUniformBitwiseXor, Operation::Xor, |_| 0),
    (Op::GroupNonUniformLogicalAnd, Operation::And, Width::mask),
    (Op::GroupNonUniformLogicalOr, Operation::Or, |_| 0),
    (Op::GroupNonUniformLogicalXor, Operation::Xor, |_| 0),
];

/// The instructions that have no scope operand, each beside the one that it otherwise is.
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

impl Lowering<'_> {
    pub(super) fn subgroup(&mut self) -> Result<Vec<Value>> {
        let op = self.current().op();
        let arguments = self.current().arguments();
        let (op, words) = match WITHOUT_SCOPE.iter().find(|row| row.0 == op) {
            Some(row) => (row.1, arguments),
            None if !op.name().starts_with("OpGroupNonUniform")
                || op.name().contains("Partition") =>
            {
                return Err(self.unsupported(op));
            }
            None if self.scope(self.argument(0)?)? == Scope::Subgroup => (op, &arguments[1..]),
            None => return Err(self.unsupported(format!("{op} at a scope other than Subgroup"))),
        };
        self.subgroup_operation(op, words)
    }

    /// A non-uniform instruction, whose operands after its scope are `words`.
    pub(super) fn subgroup_operation(&mut self, op: Op, words: &[u32]) -> Result<Vec<Value>> {
        if let Some(&(_, operation, identity)) = COMBINATIONS.iter().find(|it| it.0 == op)
            && let [kind, value, rest @ ..] = words
        {
            return self.combine(
                operation,
                identity,
                GroupOperation(*kind),
                *value,
                rest.first().copied(),
            );
        }
        if let Op::GroupNonUniformBallotBitCount = op
            && let [kind, mask] = words
        {
            return self.count_bits(GroupOperation(*kind), *mask);
        }
        let (to, _) = self.result_shape()?;
        let operands = self.operands(words)?;
        let lane = self.subgroup_lane();
        Ok(match (op, &operands[..]) {
            (Op::GroupNonUniformElect, []) => {
                vec![lane!(
                    self.builder,
                    Eq(lane, { self.across(SubgroupOp::First, &[lane]) })
                )]
            }
            (Op::GroupNonUniformAny, [x]) => vec![self.any(x[0])],
            (Op::GroupNonUniformAll, [x]) => vec![self.all(x[0])],
            (Op::GroupNonUniformAllEqual, [x]) => {
                let float = self.scalar_of(self.id(words[0])?)?.kind == ScalarKind::Float;
                let equal = if float { Operation::FEq } else { Operation::Eq };
                let always = self.builder.boolean(true);
                let same = x.iter().fold(always, |same, &x| {
                    let first = self.across(SubgroupOp::First, &[x]);
                    lane!(
                        self.builder,
                        And(same, { self.builder.apply(equal, &[x, first]) })
                    )
                });
                vec![self.all(same)]
            }
            (Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR, [x])
                if to == self.builder.width(x[0]) =>
            {
                let operation = if op == Op::GroupNonUniformQuadAllKHR {
                    Operation::And
                } else {
                    Operation::Or
                };
                vec![self.across(SubgroupOp::Combine(operation, Span::Cluster(4)), &x[..1])]
            }
            (Op::GroupNonUniformBroadcastFirst, [x]) => {
                self.map([x], |this, x| this.across(SubgroupOp::First, &x))
            }
            (Op::GroupNonUniformBallot, [x]) => self.ballot(x[0]),
            (Op::GroupNonUniformInverseBallot, [mask]) => vec![self.bit(mask, lane)],
            (Op::GroupNonUniformBallotBitExtract, [mask, index]) => vec![self.bit(mask, index[0])],
            (Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB, [mask]) => {
                vec![self.find_bit(mask, op == Op::GroupNonUniformBallotFindLSB, to)]
            }
            (_, [x, operand, rest @ ..]) => {
                let cluster = rest
                    .first()
                    .map(|size| self.builder.resize(size[0], Width::W32));
                let source = self.source_lane(op, lane, operand[0], cluster)?;
                self.map([x], |this, [x]| {
                    let moved = this.across(SubgroupOp::Shuffle, &[x, source]);
                    this.undefined_if(
                        moved,
                        "the invocation that it reads from is not active",
                        |builder| {
                            let always = builder.boolean(true);
                            lane!(
                                builder,
                                Not({
                                    builder.value(
                                        StmtKind::Subgroup(SubgroupOp::Shuffle),
                                        Width::Bool,
                                        &[always, source],
                                    )
                                })
                            )
                        },
                    )
                })
            }
            _ => return Err(self.ill_formed()),
        })
    }

    /// The lane that a shuffle reads from.
    fn source_lane(
        &mut self,
        op: Op,
        lane: Value,
        operand: Value,
        cluster: Option<Value>,
    ) -> Result<Value> {
        let size = self.options.subgroup_size;
        let builder = &mut self.builder;
        // Only a rotation wraps around; otherwise an operand too large for any subgroup must stay so.
        let n = if op == Op::GroupNonUniformRotateKHR {
            operand
        } else {
            lane!(builder, UMin(operand, 255))
        };
        let n = builder.resize(n, Width::W32);
        Ok(match op {
            Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => n,
            Op::GroupNonUniformShuffleXor => lane!(builder, Xor(lane, n)),
            Op::GroupNonUniformShuffleUp => lane!(builder, Sub(lane, n)),
            Op::GroupNonUniformShuffleDown => lane!(builder, Add(lane, n)),
            Op::GroupNonUniformQuadBroadcast => {
                lane!(
                    builder,
                    Select(ULt(n, 4), Or(And(lane, { !3u32 }), n), size)
                )
            }
            Op::GroupNonUniformQuadSwap => lane!(builder, Xor(lane, Add(n, 1))),
            Op::GroupNonUniformRotateKHR => {
                let last = lane!(
                    builder,
                    Sub({ cluster.unwrap_or_else(|| builder.word(size)) }, 1)
                );
                lane!(builder, Or(And(Add(lane, n), last), And(lane, Not(last))))
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    pub(super) fn across(&mut self, op: SubgroupOp, args: &[Value]) -> Value {
        self.builder
            .value(StmtKind::Subgroup(op), self.builder.width(args[0]), args)
    }

    pub(super) fn ballot(&mut self, condition: Value) -> Vec<Value> {
        self.builder.ill_formed |= self.builder.width(condition) != Width::Bool;
        let word = |n: u8| match u32::from(n) * 32 < self.options.subgroup_size {
            true => self.builder.value(
                StmtKind::Subgroup(SubgroupOp::Ballot(n)),
                Width::W32,
                &[condition],
            ),
            false => self.builder.word(0),
        };
        (0..4).map(word).collect()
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
        lane!(self.builder, Not({ self.any(fails) }))
    }

    /// The four words of the mask of the lanes from `start` up to `end`.
    pub(super) fn lane_mask(&mut self, start: Value, end: Value) -> Vec<Value> {
        let size = self.options.subgroup_size;
        let builder = &mut self.builder;
        let word = |first: u32| {
            let [start, end] = [start, end].map(|lane| {
                let count = lane!(builder, Sub(UMax(lane, first), first));
                let one = builder.word(1);
                lane!(
                    builder,
                    Select(ULt(count, 32), Sub(Shl(one, count), 1), { u32::MAX })
                )
            });
            if first < size {
                lane!(builder, And(end, Not(start)))
            } else {
                builder.word(0)
            }
        };
        [0, 32, 64, 96].map(word).into()
    }

    /// The bits of a mask that are below a lane.
    pub(super) fn bits_below(&mut self, mask: &[Value], end: Value) -> Vec<Value> {
        let zero = self.builder.word(0);
        let below = self.lane_mask(zero, end);
        self.map([mask, &below], |this, [word, below]| {
            lane!(this.builder, And(word, below))
        })
    }

    fn bit(&mut self, mask: &[Value], index: Value) -> Value {
        let size = self.options.subgroup_size;
        let builder = &mut self.builder;
        let lane = builder.resize(index, Width::W32);
        let words = mask.iter().zip(0..size.div_ceil(32));
        let word = words.fold(mask[0], |chosen, (&word, n)| {
            lane!(builder, Select(Eq(Shr(lane, 5), n), word, chosen))
        });
        let bit = lane!(builder, Ne(And(Shr(word, lane), 1), 0));
        self.undefined_if(bit, "the index is outside the subgroup", |builder| {
            lane!(builder, ULe(size, index))
        })
    }

    fn find_bit(&mut self, mask: &[Value], lowest: bool, to: Width) -> Value {
        let size = self.builder.word(self.options.subgroup_size);
        let none = self.builder.word(u32::MAX);
        let mut words =
            Vec::from_iter(self.bits_below(mask, size).into_iter().zip([0, 32, 64, 96]));
        if lowest {
            words.reverse();
        }
        let found = words.into_iter().fold(none, |found, (word, first)| {
            let index = if lowest {
                lowest_bit(&mut self.builder, word)
            } else {
                highest_bit(&mut self.builder, word)
            };
            lane!(self.builder, Select(Eq(word, 0), found, Add(index, first)))
        });
        let result = self.builder.compute(Operation::SResize, to, &[found]);
        self.undefined_if(result, "no bit of the mask is set", |builder| {
            lane!(builder, Eq(found, none))
        })
    }

    fn count_bits(&mut self, kind: GroupOperation, mask: u32) -> Result<Vec<Value>> {
        let (to, _) = self.result_shape()?;
        let mask = self.operands(&[mask])?;
        let lane = self.subgroup_lane();
        let end = match kind {
            GroupOperation::Reduce => self.builder.word(self.options.subgroup_size),
            GroupOperation::InclusiveScan => lane!(self.builder, Add(lane, 1)),
            GroupOperation::ExclusiveScan => lane,
            _ => return Err(self.ill_formed()),
        };
        let zero = self.builder.word(0);
        let words = self.bits_below(&mask[0], end);
        let count = words.into_iter().fold(zero, |count, word| {
            lane!(self.builder, Add(count, CountOnes(word)))
        });
        Ok(vec![self.builder.resize(count, to)])
    }

    fn combine(
        &mut self,
        operation: Operation,
        identity: Identity,
        kind: GroupOperation,
        value: u32,
        cluster: Option<u32>,
    ) -> Result<Vec<Value>> {
        let (width, _) = self.result_shape()?;
        let leaves = self.leaves(self.id(value)?)?;
        let size = self.options.subgroup_size;
        let span = match (kind, cluster) {
            (GroupOperation::Reduce, _) => Span::Cluster(size),
            (GroupOperation::InclusiveScan, _) => Span::Inclusive,
            (GroupOperation::ExclusiveScan, _) => Span::Exclusive(identity(width)),
            (GroupOperation::ClusteredReduce, Some(cluster)) => {
                match self.number(self.id(cluster)?)? {
                    cluster if cluster.is_power_of_two() => Span::Cluster(cluster.min(size)),
                    _ => return Err(self.invalid("has a cluster size that is not a power of two")),
                }
            }
            _ => return Err(self.unsupported(format!("the group operation {kind}"))),
        };
        if operation.evaluate(width, width, [0; 3]).is_none() {
            return Err(self.ill_formed());
        }
        Ok(leaves
            .iter()
            .map(|&x| self.across(SubgroupOp::Combine(operation, span), &[x]))
            .collect())
    }
}
