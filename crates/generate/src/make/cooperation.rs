//! What invocations do together: passing values through workgroup memory, and subgroup operations.

use spirula_ir::ScalarKind;
use spirula_spec::{GroupOperation, MemorySemantics, Op, Scope, StorageClass};

use super::Maker;
use super::types::{BOOL, U32};
use super::values::is_integer;

const ARITHMETIC: &[Op] = &[
    Op::GroupNonUniformIAdd,
    Op::GroupNonUniformIMul,
    Op::GroupNonUniformUMin,
    Op::GroupNonUniformSMax,
    Op::GroupNonUniformBitwiseAnd,
    Op::GroupNonUniformBitwiseXor,
];

impl Maker<'_> {
    /// Reads other invocations' elements of workgroup memory, between two barriers.
    pub(super) fn exchange(&mut self) {
        let resources = self.resources();
        let Some((variable, ty)) = resources.shared else {
            return;
        };
        let own = self.chain(
            variable,
            StorageClass::Workgroup,
            ty,
            &[resources.indices[1]],
        );
        let value = self.value(ty, 1);
        self.push(Op::Store, (own, value));
        self.barrier();
        let step = self.rng.u64(1..8);
        let next = self.with_constant(Op::IAdd, resources.indices[1], step);
        let index = if self.one_in(2) {
            self.with_constant(Op::UMod, next, resources.size.into())
        } else {
            self.index(resources.size)
        };
        let other = self.chain(variable, StorageClass::Workgroup, ty, &[index]);
        let value = self.load(other);
        self.barrier();
        self.observe(value);
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::AcquireRelease | MemorySemantics::WorkgroupMemory;
        let operands =
            [Scope::Workgroup.0, Scope::Workgroup.0, semantics.0].map(|word| self.uint(word));
        self.push(Op::ControlBarrier, operands);
    }

    pub(super) fn subgroup_operation(&mut self) {
        let scope = self.uint(Scope::Subgroup.0);
        let bool = self.numeric(BOOL, 1);
        let uint = self.numeric(U32, 1);
        let mask = self.numeric(U32, 4);
        let choice = self.rng.u8(..9);
        let count = self.pick(&[1, 1, 1, 2]);
        let scalar = self.any_scalar(|kind| is_integer(kind) || matches!(choice, 3 | 4));
        let (ty, value) = if choice < 3 {
            (bool, self.value(bool, 1))
        } else {
            (
                self.numeric(scalar, count),
                self.numeric_value(scalar, count, 1),
            )
        };
        let result = match choice {
            0 => self.emit(Op::GroupNonUniformElect, bool, scope),
            1 => {
                let op = self.pick(&[
                    Op::GroupNonUniformAll,
                    Op::GroupNonUniformAny,
                    Op::GroupNonUniformAllEqual,
                ]);
                self.emit(op, bool, (scope, value))
            }
            2 => self.emit(Op::GroupNonUniformBallot, mask, (scope, value)),
            3 => self.emit(Op::GroupNonUniformBroadcastFirst, ty, (scope, value)),
            4 => {
                let yes = self.splat(BOOL, 1, 1);
                let active = self.emit(Op::GroupNonUniformBallot, mask, (scope, yes));
                let last = self.emit(Op::GroupNonUniformBallotFindMSB, uint, (scope, active));
                self.emit(Op::GroupNonUniformShuffle, ty, (scope, value, last))
            }
            _ => {
                let op = match self.pick(ARITHMETIC) {
                    Op::GroupNonUniformUMin if scalar.kind == ScalarKind::Signed => {
                        Op::GroupNonUniformSMin
                    }
                    op => op,
                };
                let how = self.pick(&[
                    GroupOperation::Reduce,
                    GroupOperation::InclusiveScan,
                    GroupOperation::ExclusiveScan,
                ]);
                self.emit(op, ty, (scope, how, value))
            }
        };
        self.observe(result);
    }
}
