//! Subgroup operations and barriers, which the active invocations of a subgroup run together.

use spirula_binary::Inst;
use spirula_ir::{Constant, InstId};
use spirula_spec::{GroupOperation, Op};

use super::operations::{bits, part, scalar_of, vector};
use super::{Interpreter, Invocation};

/// How many 32-bit words a ballot has.
const BALLOT_WORDS: usize = 4;

impl Interpreter<'_> {
    /// Runs one instruction for the `active` lanes of a subgroup, which are in ascending order.
    pub(super) fn step_together(&self, subgroup: &mut [Invocation], active: &[usize], at: InstId) {
        let inst = self.module.inst(at);
        for &lane in active {
            if let Some(result) = inst.result() {
                let value = self.subgroup_result(inst, subgroup, active, lane);
                subgroup[lane].values.insert(result, value);
            }
            subgroup[lane].next = self.module.next(at);
        }
    }

    /// The result of a subgroup operation for `own_lane`.
    fn subgroup_result(
        &self,
        inst: Inst<'_>,
        subgroup: &[Invocation],
        active: &[usize],
        own_lane: usize,
    ) -> Constant {
        let value = |lane: usize, word: u32| self.value(&subgroup[lane], word);
        let scalar = |lane: usize, word: u32| bits(&value(lane, word));
        let boolean = |holds: bool| Constant::Bits(holds.into());
        let mut lanes = active.iter().copied();
        let operands_after_scope = &inst.arguments()[1..];
        match (inst.op(), operands_after_scope) {
            (Op::GroupNonUniformElect, _) => boolean(own_lane == active[0]),
            (Op::GroupNonUniformAll, &[predicate]) => {
                boolean(lanes.all(|lane| scalar(lane, predicate) != 0))
            }
            (Op::GroupNonUniformAny, &[predicate]) => {
                boolean(lanes.any(|lane| scalar(lane, predicate) != 0))
            }
            (Op::GroupNonUniformAllEqual, &[operand]) => {
                boolean(lanes.all(|lane| scalar(lane, operand) == scalar(own_lane, operand)))
            }
            (Op::GroupNonUniformBallot, &[predicate]) => {
                let mut words = [0; BALLOT_WORDS];
                for lane in lanes {
                    words[lane / 32] |= scalar(lane, predicate) << (lane % 32);
                }
                vector(words)
            }
            (Op::GroupNonUniformBallotFindMSB, &[ballot]) => {
                let ballot = value(own_lane, ballot);
                let is_set = |&bit: &u32| (bits(part(&ballot, bit / 32)) >> (bit % 32)) & 1 != 0;
                let highest = (0..32 * BALLOT_WORDS as u32).rfind(is_set);
                Constant::Bits(highest.expect("a bit is set").into())
            }
            (Op::GroupNonUniformBroadcastFirst, &[operand]) => value(active[0], operand),
            (Op::GroupNonUniformShuffle, &[operand, source]) => {
                let source = scalar(own_lane, source) as usize;
                assert!(active.contains(&source), "a shuffle reads an inactive lane");
                value(source, operand)
            }
            (_, &[operation, operand]) => {
                let takes_part = |&lane: &usize| match GroupOperation(operation) {
                    GroupOperation::InclusiveScan => lane <= own_lane,
                    GroupOperation::ExclusiveScan => lane < own_lane,
                    _ => true,
                };
                let terms = lanes.filter(takes_part).map(|lane| value(lane, operand));
                terms.fold(self.identity(inst), |total, term| {
                    self.combine(inst, total, term)
                })
            }
            (op, _) => panic!("{op} is not interpreted"),
        }
    }

    /// What a reduction or a scan gives for no terms.
    fn identity(&self, inst: Inst<'_>) -> Constant {
        let width = scalar_of(self.module, inst.result_type()).width;
        let identity = match inst.op() {
            Op::GroupNonUniformIMul => 1,
            Op::GroupNonUniformUMin | Op::GroupNonUniformBitwiseAnd => width.mask(),
            Op::GroupNonUniformSMax => width.sign_bit(),
            Op::GroupNonUniformSMin => width.sign_bit() - 1,
            _ => 0,
        };
        self.result_from_components(inst, |_| identity)
    }
}
