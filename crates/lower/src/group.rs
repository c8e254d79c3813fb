//! The instructions of a whole group, which may be a subgroup or a workgroup.
//!
//! For a subgroup each is just its non-uniform equivalent. For a workgroup, the subgroups each work
//! alone, and pass what they find to one another through a scratch region, between two barriers.

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, Backing, Barrier, Input, Scope, Space, Span, Value, lane};
use spirula_spec::{GroupOperation, MemorySemantics, Op};

use crate::Lowering;
use crate::subgroup::{combine, combining_operation};

/// The scratch region is an array of cells of this size, each of which holds any scalar.
const CELL_BYTES: u32 = 8;

/// Workgroup memory of the lowering's own, which holds nothing from one instruction to the next.
#[derive(Default)]
pub(crate) struct ScratchRegions {
    /// For what a whole workgroup does together.
    workgroup: Option<u32>,
    /// For what subgroups do apart, each in its own share.
    subgroups: Option<u32>,
}

/// The non-uniform instruction that does what a group instruction does.
fn non_uniform_equivalent(op: Op) -> Option<Op> {
    Some(match op {
        Op::GroupAll => Op::GroupNonUniformAll,
        Op::GroupAny => Op::GroupNonUniformAny,
        Op::GroupBroadcast => Op::GroupNonUniformBroadcast,
        Op::GroupIAdd | Op::GroupIAddNonUniformAMD => Op::GroupNonUniformIAdd,
        Op::GroupFAdd | Op::GroupFAddNonUniformAMD => Op::GroupNonUniformFAdd,
        Op::GroupFMin | Op::GroupFMinNonUniformAMD => Op::GroupNonUniformFMin,
        Op::GroupUMin | Op::GroupUMinNonUniformAMD => Op::GroupNonUniformUMin,
        Op::GroupSMin | Op::GroupSMinNonUniformAMD => Op::GroupNonUniformSMin,
        Op::GroupFMax | Op::GroupFMaxNonUniformAMD => Op::GroupNonUniformFMax,
        Op::GroupUMax | Op::GroupUMaxNonUniformAMD => Op::GroupNonUniformUMax,
        Op::GroupSMax | Op::GroupSMaxNonUniformAMD => Op::GroupNonUniformSMax,
        Op::GroupIMulKHR => Op::GroupNonUniformIMul,
        Op::GroupFMulKHR => Op::GroupNonUniformFMul,
        Op::GroupBitwiseAndKHR => Op::GroupNonUniformBitwiseAnd,
        Op::GroupBitwiseOrKHR => Op::GroupNonUniformBitwiseOr,
        Op::GroupBitwiseXorKHR => Op::GroupNonUniformBitwiseXor,
        Op::GroupLogicalAndKHR => Op::GroupNonUniformLogicalAnd,
        Op::GroupLogicalOrKHR => Op::GroupNonUniformLogicalOr,
        Op::GroupLogicalXorKHR => Op::GroupNonUniformLogicalXor,
        _ => return None,
    })
}

impl Lowering<'_> {
    /// Any instruction of the group and non-uniform classes.
    pub(crate) fn group(&mut self) -> Result<Vec<Value>> {
        let op = self.current().op();
        let words = self.current().arguments();
        let Some(equivalent) = non_uniform_equivalent(op) else {
            return match op {
                Op::GroupAsyncCopy | Op::GroupWaitEvents => self.asynchronous_copy(op),
                Op::SubgroupShuffleINTEL => {
                    self.subgroup_operation(Op::GroupNonUniformShuffle, words)
                }
                Op::SubgroupShuffleXorINTEL => {
                    self.subgroup_operation(Op::GroupNonUniformShuffleXor, words)
                }
                Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL => self.intel_shuffle(op),
                _ => self.subgroup(),
            };
        };
        match self.scope(self.argument(0)?)? {
            Scope::Subgroup => self.subgroup_operation(equivalent, &words[1..]),
            // AMD's may be reached by only some invocations, which cannot meet at a barrier.
            Scope::Workgroup if !op.name().ends_with("AMD") => {
                self.workgroup_operation(equivalent, &words[1..])
            }
            _ => Err(self.unsupported(format!("{op} at this scope"))),
        }
    }

    /// The allocation of the scratch region for a scope, which grows to at least this size.
    pub(crate) fn scratch(&mut self, scope: Scope, bytes: u32) -> Value {
        let known = match scope {
            Scope::Workgroup => &mut self.scratch_regions.workgroup,
            _ => &mut self.scratch_regions.subgroups,
        };
        let region = *known.get_or_insert_with(|| self.builder.new_region(Backing::Workgroup(0)));
        if let Backing::Workgroup(size) = &mut self.builder.region_mut(region).backing {
            *size = bytes.max(*size);
        }
        self.builder.word(region)
    }

    /// A barrier for the scratch region. It orders none of the module's own memory.
    pub(crate) fn scratch_barrier(&mut self, scope: Scope) {
        self.barrier(Barrier {
            execution: scope,
            memory: scope,
            semantics: MemorySemantics(0),
        });
    }

    fn workgroup_operation(&mut self, op: Op, words: &[u32]) -> Result<Vec<Value>> {
        match (op, words) {
            (Op::GroupNonUniformBroadcast, _) => self.workgroup_broadcast(words),
            (Op::GroupNonUniformAll, &[value]) => {
                self.workgroup_combine(Op::GroupNonUniformLogicalAnd, GroupOperation::Reduce, value)
            }
            (Op::GroupNonUniformAny, &[value]) => {
                self.workgroup_combine(Op::GroupNonUniformLogicalOr, GroupOperation::Reduce, value)
            }
            (_, &[kind, value]) => self.workgroup_combine(op, GroupOperation(kind), value),
            _ => Err(self.ill_formed()),
        }
    }

    /// A workgroup's reduction or scan.
    fn workgroup_combine(
        &mut self,
        op: Op,
        kind: GroupOperation,
        value: u32,
    ) -> Result<Vec<Value>> {
        let operation = combining_operation(op).ok_or_else(|| self.ill_formed())?;
        let within_subgroup = self.subgroup_operation(op, &[kind.0, value])?;
        let leaves = self.leaves(self.id(value)?)?;
        let subgroup = self.input(Input::Subgroup);
        Ok(self.map([&within_subgroup, &leaves], |this, [own, x]| {
            if kind == GroupOperation::Reduce {
                let all = this.builder.word(this.subgroup_count());
                return this.combine_subgroups(operation, x, all);
            }
            let earlier = this.combine_subgroups(operation, x, subgroup);
            let is_first = lane!(this.builder, Eq(subgroup, 0));
            let with_earlier = this.builder.apply(operation, &[earlier, own]);
            this.builder.select(is_first, own, with_earlier)
        }))
    }

    /// Combines `x` across the subgroups before the one with the number `end`, and at least across
    /// the first.
    fn combine_subgroups(&mut self, operation: Operation, x: Value, end: Value) -> Value {
        let width = self.builder.width(x);
        let subgroup = self.input(Input::Subgroup);
        let whole_subgroup = Span::Cluster(self.options.subgroup_size);
        let own_total = combine(&mut self.builder, operation, whole_subgroup, x);
        let allocation = self.scratch(Scope::Workgroup, self.subgroup_count() * CELL_BYTES);
        let guard = self.builder.boolean(true);
        let access = Access {
            scale: CELL_BYTES,
            ..Access::plain(Space::Workgroup)
        };
        let cell = |index| Address {
            allocation,
            index,
            guard,
        };
        self.builder.store(access, cell(subgroup), own_total);
        self.scratch_barrier(Scope::Workgroup);

        let builder = &mut self.builder;
        let zero = builder.word(0);
        let one = builder.word(1);
        let done = builder.new_label();
        let first_total = builder.load(access, cell(zero), width);
        let parameters = builder.start_loop(&[one, first_total]);
        let index = parameters[0];
        let total = parameters[1];
        let is_done = lane!(builder, ULe(end, index));
        builder.jump_if(is_done, done, &[total]);
        let next_total = builder.load(access, cell(index), width);
        let next = [
            lane!(builder, Add(index, 1)),
            builder.apply(operation, &[total, next_total]),
        ];
        builder.repeat(&next);
        let result = builder.place(done, &[width])[0];
        self.scratch_barrier(Scope::Workgroup);
        result
    }

    fn workgroup_broadcast(&mut self, words: &[u32]) -> Result<Vec<Value>> {
        let [value, source_id] = &self.operands(words)?[..] else {
            return Err(self.ill_formed());
        };
        let own_id = self.axes(Input::Local);
        let builder = &mut self.builder;
        let size = builder.program().workgroup_size();
        let zero = builder.word(0);
        let mut is_source = builder.boolean(true);
        let mut source_exists = builder.boolean(true);
        for axis in 0..3 {
            let wanted = builder.resize(source_id.get(axis).copied().unwrap_or(zero), Width::W64);
            let own = builder.resize(own_id[axis], Width::W64);
            is_source = lane!(builder, And(is_source, Eq(own, wanted)));
            source_exists = lane!(builder, And(source_exists, ULt(wanted, { size[axis] })));
        }

        let allocation = self.scratch(Scope::Workgroup, value.len() as u32 * CELL_BYTES);
        let cell = |n: usize| Access::plain(Space::Workgroup).at(n as u32 * CELL_BYTES);
        let only_where = |guard| Address {
            allocation,
            index: zero,
            guard,
        };
        for (n, &leaf) in value.iter().enumerate() {
            self.builder.store(cell(n), only_where(is_source), leaf);
        }
        self.scratch_barrier(Scope::Workgroup);
        let mut results = Vec::new();
        for (n, &leaf) in value.iter().enumerate() {
            let width = self.builder.width(leaf);
            let result = self.builder.load(cell(n), only_where(source_exists), width);
            results.push(
                self.undefined_if(result, "the id is outside the workgroup", |builder| {
                    lane!(builder, Not(source_exists))
                }),
            );
        }
        self.scratch_barrier(Scope::Workgroup);
        Ok(results)
    }
}
