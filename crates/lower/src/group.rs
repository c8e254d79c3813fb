//! The operations of a whole group, which may be a workgroup; and vendors' older subgroup operations.
//!
//! A workgroup's subgroups each work alone, and pass what they find to the others through a scratch region.

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{AmdShaderBallotOp, AmdTrinaryMinMaxOp, GroupOperation, MemorySemantics, Op};

use super::Lowering;
use super::arithmetic::repack;
use super::subgroup::COMBINATIONS;
use spirula_lanes::{
    Access, Backing, Barrier, Input, Scope, Space, Span, StmtKind, SubgroupOp, Value, lane,
};

/// Each non-uniform instruction, after those that do the same.
const EQUIVALENTS: &[(&[Op], Op)] = &[
    (&[Op::GroupAll], Op::GroupNonUniformAll),
    (&[Op::GroupAny], Op::GroupNonUniformAny),
    (&[Op::GroupBroadcast], Op::GroupNonUniformBroadcast),
    (
        &[Op::GroupIAdd, Op::GroupIAddNonUniformAMD],
        Op::GroupNonUniformIAdd,
    ),
    (
        &[Op::GroupFAdd, Op::GroupFAddNonUniformAMD],
        Op::GroupNonUniformFAdd,
    ),
    (
        &[Op::GroupFMin, Op::GroupFMinNonUniformAMD],
        Op::GroupNonUniformFMin,
    ),
    (
        &[Op::GroupUMin, Op::GroupUMinNonUniformAMD],
        Op::GroupNonUniformUMin,
    ),
    (
        &[Op::GroupSMin, Op::GroupSMinNonUniformAMD],
        Op::GroupNonUniformSMin,
    ),
    (
        &[Op::GroupFMax, Op::GroupFMaxNonUniformAMD],
        Op::GroupNonUniformFMax,
    ),
    (
        &[Op::GroupUMax, Op::GroupUMaxNonUniformAMD],
        Op::GroupNonUniformUMax,
    ),
    (
        &[Op::GroupSMax, Op::GroupSMaxNonUniformAMD],
        Op::GroupNonUniformSMax,
    ),
    (&[Op::GroupIMulKHR], Op::GroupNonUniformIMul),
    (&[Op::GroupFMulKHR], Op::GroupNonUniformFMul),
    (&[Op::GroupBitwiseAndKHR], Op::GroupNonUniformBitwiseAnd),
    (&[Op::GroupBitwiseOrKHR], Op::GroupNonUniformBitwiseOr),
    (&[Op::GroupBitwiseXorKHR], Op::GroupNonUniformBitwiseXor),
    (&[Op::GroupLogicalAndKHR], Op::GroupNonUniformLogicalAnd),
    (&[Op::GroupLogicalOrKHR], Op::GroupNonUniformLogicalOr),
    (&[Op::GroupLogicalXorKHR], Op::GroupNonUniformLogicalXor),
];

/// The scratch region as an array of the widest scalars.
const SLOTS: u32 = 8;

impl Lowering<'_> {
    pub(super) fn group(&mut self) -> Result<Vec<Value>> {
        let op = self.current().op();
        let words = self.current().arguments();
        let equivalent = match (op, EQUIVALENTS.iter().find(|row| row.0.contains(&op))) {
            (_, Some(row)) => row.1,
            (Op::GroupAsyncCopy | Op::GroupWaitEvents, _) => return self.asynchronous_copy(op),
            (Op::SubgroupShuffleINTEL, _) => {
                return self.subgroup_operation(Op::GroupNonUniformShuffle, words);
            }
            (Op::SubgroupShuffleXorINTEL, _) => {
                return self.subgroup_operation(Op::GroupNonUniformShuffleXor, words);
            }
            (Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL, _) => {
                return self.shuffle_of_two(op);
            }
            _ => return self.subgroup(),
        };
        match self.scope(self.argument(0)?)? {
            Scope::Subgroup => self.subgroup_operation(equivalent, &words[1..]),
            Scope::Workgroup if !op.name().ends_with("AMD") => {
                self.workgroup_operation(equivalent, &words[1..])
            }
            _ => Err(self.unsupported(format!("{op} at this scope"))),
        }
    }

    /// Workgroup memory of at least this size, which holds nothing from one instruction to the next. One region is
    /// for the whole workgroup, and one is shared out among its subgroups.
    pub(super) fn scratch(&mut self, scope: Scope, bytes: u32) -> Value {
        let known = &mut self.scratch[usize::from(scope == Scope::Workgroup)];
        let region = *known.get_or_insert_with(|| self.builder.new_region(Backing::Workgroup(0)));
        if let Backing::Workgroup(size) = &mut self.builder.region_mut(region).backing {
            *size = bytes.max(*size);
        }
        self.builder.word(region)
    }

    /// A barrier that orders none of the module's own memory.
    pub(super) fn meet(&mut self, execution: Scope) {
        self.barrier(Barrier {
            execution,
            memory: execution,
            semantics: MemorySemantics(0),
        });
    }

    fn workgroup_operation(&mut self, op: Op, words: &[u32]) -> Result<Vec<Value>> {
        let (op, kind, value) = match (op, words) {
            (Op::GroupNonUniformBroadcast, _) => return self.workgroup_broadcast(words),
            (Op::GroupNonUniformAll, &[value]) => {
                (Op::GroupNonUniformLogicalAnd, GroupOperation::Reduce, value)
            }
            (Op::GroupNonUniformAny, &[value]) => {
                (Op::GroupNonUniformLogicalOr, GroupOperation::Reduce, value)
            }
            (_, &[kind, value]) => (op, GroupOperation(kind), value),
            _ => return Err(self.ill_formed()),
        };
        let operation = COMBINATIONS
            .iter()
            .find(|row| row.0 == op)
            .ok_or_else(|| self.ill_formed())?
            .1;
        let own = self.subgroup_operation(op, &[kind.0, value])?;
        let leaves = self.leaves(self.id(value)?)?;
        Ok(self.map([&own, &leaves], |this, [own, x]| {
            this.across_subgroups(operation, kind, own, x)
        }))
    }

    /// The workgroup's reduction or scan of `x`, given the subgroup's `own`.
    fn across_subgroups(
        &mut self,
        operation: Operation,
        kind: GroupOperation,
        own: Value,
        x: Value,
    ) -> Value {
        let size = self.options.subgroup_size;
        let width = self.builder.width(x);
        let count = self.builder.program().invocations().div_ceil(size);
        let subgroup = self.input(Input::Subgroup);
        let total = self.across(SubgroupOp::Combine(operation, Span::Cluster(size)), &[x]);
        let region = self.scratch(Scope::Workgroup, count * SLOTS);
        let always = self.builder.boolean(true);
        let access = Access {
            scale: SLOTS,
            ..Access::plain(Space::Workgroup)
        };
        self.builder
            .effect(StmtKind::Store(access), &[region, subgroup, always, total]);
        self.meet(Scope::Workgroup);
        let builder = &mut self.builder;
        let end = if kind == GroupOperation::Reduce {
            builder.word(count)
        } else {
            subgroup
        };
        let zero = builder.word(0);
        let done = builder.new_label();
        let first = [
            builder.word(1),
            builder.value(StmtKind::Load(access), width, &[region, zero, always]),
        ];
        let state = builder.start_loop(&first);
        let finished = lane!(builder, ULe(end, { state[0] }));
        builder.jump_if(finished, done, &state[1..]);
        let part = builder.value(StmtKind::Load(access), width, &[region, state[0], always]);
        let next = [
            lane!(builder, Add({ state[0] }, 1)),
            builder.apply(operation, &[state[1], part]),
        ];
        builder.repeat(&next);
        let before = builder.place(done, &[width])[0];
        self.meet(Scope::Workgroup);
        match kind {
            GroupOperation::Reduce => before,
            _ => lane!(
                self.builder,
                Select(Eq(subgroup, 0), own, {
                    self.builder.apply(operation, &[before, own])
                })
            ),
        }
    }

    fn workgroup_broadcast(&mut self, words: &[u32]) -> Result<Vec<Value>> {
        let [value, id] = &self.operands(words)?[..] else {
            return Err(self.ill_formed());
        };
        let always = self.builder.boolean(true);
        let zero = self.builder.word(0);
        let size = self.builder.program().workgroup_size();
        let mut is_source = always;
        let mut exists = always;
        for (axis, own) in self.axes(Input::Local).into_iter().enumerate() {
            let wanted = self
                .builder
                .resize(id.get(axis).copied().unwrap_or(zero), Width::W64);
            is_source = lane!(
                self.builder,
                And(
                    is_source,
                    Eq({ self.builder.resize(own, Width::W64) }, wanted)
                )
            );
            exists = lane!(self.builder, And(exists, ULt(wanted, { size[axis] })));
        }
        let region = self.scratch(Scope::Workgroup, value.len() as u32 * SLOTS);
        let slots = || {
            (0..)
                .map(|n| Access::plain(Space::Workgroup).at(n * SLOTS))
                .zip(value.iter().copied())
        };
        slots().for_each(|(slot, leaf)| {
            self.builder
                .effect(StmtKind::Store(slot), &[region, zero, is_source, leaf])
        });
        self.meet(Scope::Workgroup);
        let results = Vec::from_iter(slots().map(|(slot, leaf)| {
            let result = self.builder.value(
                StmtKind::Load(slot),
                self.builder.width(leaf),
                &[region, zero, exists],
            );
            self.undefined_if(result, "the id is outside the workgroup", |builder| {
                lane!(builder, Not(exists))
            })
        }));
        self.meet(Scope::Workgroup);
        Ok(results)
    }

    /// Intel's shuffle from two operands that lie end to end.
    fn shuffle_of_two(&mut self, op: Op) -> Result<Vec<Value>> {
        let [first, second, delta] = &self.operands(self.current().arguments())?[..] else {
            return Err(self.ill_formed());
        };
        let lane = self.subgroup_lane();
        let size = self.options.subgroup_size;
        let delta = delta[0];
        let index = match op {
            Op::SubgroupShuffleDownINTEL => lane!(self.builder, Add(lane, delta)),
            _ => lane!(self.builder, Sub(Add(lane, size), delta)),
        };
        let source = lane!(self.builder, And(index, { size - 1 }));
        Ok(self.map([first, second], |this, both| {
            let [first, second] = both.map(|x| this.across(SubgroupOp::Shuffle, &[x, source]));
            let moved = lane!(this.builder, Select(ULt(index, size), first, second));
            this.undefined_if(moved, "the index is outside both operands", |builder| {
                lane!(builder, ULe({ 2 * size }, index))
            })
        }))
    }

    /// SPV_AMD_shader_ballot. Its swizzles read zero from an inactive invocation.
    pub(super) fn amd_ballot(
        &mut self,
        op: AmdShaderBallotOp,
        words: &[u32],
    ) -> Result<Vec<Value>> {
        let operands = self.operands(words)?;
        let lane = self.subgroup_lane();
        let (data, source) = match (op, &operands[..]) {
            (AmdShaderBallotOp::SwizzleInvocationsAMD, [data, offsets]) => {
                let pick = |it, (n, &offset): (u32, _)| {
                    lane!(self.builder, Select(Eq(And(lane, 3), n), offset, it))
                };
                let offset = (0..).zip(offsets.iter()).fold(offsets[0], pick);
                (
                    data,
                    lane!(self.builder, Or(And(lane, { !3u32 }), And(offset, 3))),
                )
            }
            (AmdShaderBallotOp::SwizzleInvocationsMaskedAMD, [data, masks]) if masks.len() == 3 => {
                let moved = lane!(
                    self.builder,
                    Xor(Or(And(lane, { masks[0] }), { masks[1] }), { masks[2] })
                );
                (
                    data,
                    lane!(self.builder, Or(And(lane, { !31u32 }), And(moved, 31))),
                )
            }
            (AmdShaderBallotOp::WriteInvocationAMD, [input, written, index]) => {
                let index = index[0];
                let size = self.options.subgroup_size;
                return Ok(self.map([input, written], |this, [input, written]| {
                    let result = lane!(this.builder, Select(Eq(lane, index), written, input));
                    let result =
                        this.undefined_if(result, "the index is outside the subgroup", |builder| {
                            lane!(builder, ULe(size, index))
                        });
                    this.undefined_if(
                        result,
                        "the subgroup does not agree on the index and the value to write",
                        |builder| {
                            let [own_index, own_value] = [index, written].map(|it| {
                                lane!(
                                    builder,
                                    Ne(it, {
                                        builder.value(
                                            StmtKind::Subgroup(SubgroupOp::First),
                                            builder.width(it),
                                            &[it],
                                        )
                                    })
                                )
                            });
                            lane!(builder, Or(own_index, own_value))
                        },
                    )
                }));
            }
            (AmdShaderBallotOp::MbcntAMD, [mask]) => {
                let mut words = repack(&mut self.builder, mask, Width::W32);
                let zero = self.builder.word(0);
                words.resize(4, zero);
                let below = self.bits_below(&words, lane);
                let count = below.into_iter().fold(zero, |count, word| {
                    lane!(self.builder, Add(count, CountOnes(word)))
                });
                let width = self.result_shape()?.0;
                return Ok(vec![self.builder.resize(count, width)]);
            }
            _ => return Err(self.ill_formed()),
        };
        Ok(self.map([data], |this, [x]| {
            this.across(SubgroupOp::Shuffle, &[x, source])
        }))
    }

    /// SPV_AMD_shader_trinary_minmax, whose opcodes go by three types in each of three functions.
    pub(super) fn amd_trinary(
        &mut self,
        op: AmdTrinaryMinMaxOp,
        words: &[u32],
    ) -> Result<Vec<Value>> {
        use Operation::*;
        let [x, y, z] = &self.operands(words)?[..] else {
            return Err(self.ill_formed());
        };
        let index @ 0..9 = op.0.wrapping_sub(1) as usize else {
            return Err(self.ill_formed());
        };
        let (min, max) = [(FMin, FMax), (UMin, UMax), (SMin, SMax)][index % 3];
        Ok(self.map([x, y, z], |Self { builder, .. }, [x, y, z]| {
            let lesser = builder.apply(min, &[x, y]);
            let greater = builder.apply(max, &[x, y]);
            let capped = builder.apply(min, &[greater, z]);
            let (operation, args) = [
                (min, [lesser, z]),
                (max, [greater, z]),
                (max, [lesser, capped]),
            ][index / 3];
            builder.apply(operation, &args)
        }))
    }
}
