//! What invocations do together: passing values through workgroup memory, and subgroup operations.

use spirula_binary::Id;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{GroupOperation, MemorySemantics, Op, Scope, StorageClass};

use super::Generator;
use super::types::{BOOL, U32, is_integer};

/// The reductions and scans. They are on integers, so the order in which an engine combines the
/// terms does not matter.
const ARITHMETIC: &[Op] = &[
    Op::GroupNonUniformIAdd,
    Op::GroupNonUniformIMul,
    Op::GroupNonUniformUMin,
    Op::GroupNonUniformSMax,
    Op::GroupNonUniformBitwiseAnd,
    Op::GroupNonUniformBitwiseXor,
];

const VOTES: &[Op] = &[
    Op::GroupNonUniformAll,
    Op::GroupNonUniformAny,
    Op::GroupNonUniformAllEqual,
];

#[derive(Clone, Copy, PartialEq)]
enum SubgroupOperation {
    Elect,
    Vote,
    Ballot,
    Broadcast,
    Shuffle,
    Arithmetic,
}

impl Generator<'_> {
    /// Writes the invocation's own element of workgroup memory, and reads another's between two
    /// barriers.
    pub(super) fn exchange_through_workgroup_memory(&mut self) {
        let resources = self.resources();
        let Some(shared) = resources.workgroup_array else {
            return;
        };
        let class = StorageClass::Workgroup;
        let own = self.access_chain(
            shared.variable,
            class,
            shared.element,
            &[resources.local_index],
        );
        let written = self.value(shared.element, 1);
        self.push(Op::Store, (own, written));
        self.barrier();

        let distance = self.rng.u64(1..8);
        let neighbour = self.with_constant(Op::IAdd, resources.local_index, distance);
        let index = if self.one_in(2) {
            self.with_constant(Op::UMod, neighbour, resources.workgroup_invocations.into())
        } else {
            self.index_below(resources.workgroup_invocations)
        };
        let other = self.access_chain(shared.variable, class, shared.element, &[index]);
        let read = self.load(other);
        self.barrier();
        self.observe(read);
    }

    fn barrier(&mut self) {
        let scope = self.uint(Scope::Workgroup.0);
        let semantics = MemorySemantics::AcquireRelease | MemorySemantics::WorkgroupMemory;
        let semantics = self.uint(semantics.0);
        self.push(Op::ControlBarrier, (scope, scope, semantics));
    }

    pub(super) fn subgroup_operation(&mut self) {
        let scope = self.uint(Scope::Subgroup.0);
        let bool_type = self.bool_type();
        let ballot_type = self.numeric_type(U32, 4);
        let operation = match self.rng.u8(..9) {
            0 => SubgroupOperation::Elect,
            1 => SubgroupOperation::Vote,
            2 => SubgroupOperation::Ballot,
            3 => SubgroupOperation::Broadcast,
            4 => SubgroupOperation::Shuffle,
            _ => SubgroupOperation::Arithmetic,
        };
        let only_moves = matches!(
            operation,
            SubgroupOperation::Broadcast | SubgroupOperation::Shuffle
        );
        let count = self.pick(&[1, 1, 1, 2]);
        let scalar = self.any_scalar(|kind| only_moves || is_integer(kind));
        let ty = if only_moves || operation == SubgroupOperation::Arithmetic {
            self.numeric_type(scalar, count)
        } else {
            bool_type
        };
        let value = self.value(ty, 1);

        let result = match operation {
            SubgroupOperation::Elect => self.emit(Op::GroupNonUniformElect, bool_type, scope),
            SubgroupOperation::Vote => {
                let op = self.pick(VOTES);
                self.emit(op, bool_type, (scope, value))
            }
            SubgroupOperation::Ballot => {
                self.emit(Op::GroupNonUniformBallot, ballot_type, (scope, value))
            }
            SubgroupOperation::Broadcast => {
                self.emit(Op::GroupNonUniformBroadcastFirst, ty, (scope, value))
            }
            SubgroupOperation::Shuffle => {
                // A shuffle is defined only from an active invocation, such as the last one.
                let always = self.splat(BOOL, 1, 1);
                let active = self.emit(Op::GroupNonUniformBallot, ballot_type, (scope, always));
                let uint = self.uint_type();
                let last = self.emit(Op::GroupNonUniformBallotFindMSB, uint, (scope, active));
                self.emit(Op::GroupNonUniformShuffle, ty, (scope, value, last))
            }
            SubgroupOperation::Arithmetic => self.reduce_or_scan(scope, scalar, value),
        };
        self.observe(result);
    }

    fn reduce_or_scan(&mut self, scope: Id, scalar: Scalar, value: Id) -> Id {
        let op = match self.pick(ARITHMETIC) {
            Op::GroupNonUniformUMin if scalar.kind == ScalarKind::Signed => Op::GroupNonUniformSMin,
            op => op,
        };
        let operation = self.pick(&[
            GroupOperation::Reduce,
            GroupOperation::InclusiveScan,
            GroupOperation::ExclusiveScan,
        ]);
        self.emit(op, self.type_of(value), (scope, operation, value))
    }
}
