//! Intel's and AMD's own instructions that have no equivalent in the core.

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Value, lane};
use spirula_spec::{AmdShaderBallotOp, AmdTrinaryMinMaxOp, Op};

use crate::Lowering;
use crate::composite::select_by_index;
use crate::integer::{count_ones, repack};
use crate::subgroup::{differs_from_first, shuffle};

impl Lowering<'_> {
    /// A shuffle up or down, from two operands that are taken as lying end to end.
    pub(crate) fn intel_shuffle(&mut self, op: Op) -> Result<Vec<Value>> {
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
            let [first, second] = both.map(|x| shuffle(&mut this.builder, x, source));
            let moved = lane!(this.builder, Select(ULt(index, size), first, second));
            this.undefined_if(moved, "the index is outside both operands", |builder| {
                lane!(builder, ULe({ 2 * size }, index))
            })
        }))
    }

    /// SPV_AMD_shader_ballot. Its swizzles read zero from an invocation that is not active.
    pub(crate) fn amd_ballot(
        &mut self,
        op: AmdShaderBallotOp,
        words: &[u32],
    ) -> Result<Vec<Value>> {
        let operands = self.operands(words)?;
        let lane = self.subgroup_lane();
        let builder = &mut self.builder;
        Ok(match (op, &operands[..]) {
            (AmdShaderBallotOp::SwizzleInvocationsAMD, [data, offsets]) => {
                let within_quad = lane!(builder, And(lane, 3));
                let offset = select_by_index(builder, within_quad, offsets, offsets[0]);
                let source = lane!(builder, Or(And(lane, { !3u32 }), And(offset, 3)));
                self.build_each([data], |builder, [x]| shuffle(builder, x, source))
            }
            (AmdShaderBallotOp::SwizzleInvocationsMaskedAMD, [data, masks]) => {
                let [and, or, xor] = masks[..] else {
                    return Err(self.ill_formed());
                };
                let moved = lane!(builder, Xor(Or(And(lane, and), or), xor));
                let source = lane!(builder, Or(And(lane, { !31u32 }), And(moved, 31)));
                self.build_each([data], |builder, [x]| shuffle(builder, x, source))
            }
            (AmdShaderBallotOp::WriteInvocationAMD, [input, written, index]) => self
                .map([input, written], |this, [input, written]| {
                    this.write_invocation(input, written, index[0])
                }),
            (AmdShaderBallotOp::MbcntAMD, [mask]) => {
                let mut words = repack(builder, mask, Width::W32);
                words.resize(4, builder.word(0));
                let below = self.bits_below(&words, lane);
                let count = count_ones(&mut self.builder, &below);
                let width = self.result_width()?;
                vec![self.builder.resize(count, width)]
            }
            _ => return Err(self.ill_formed()),
        })
    }

    /// `written` in the lane `index`, and `input` in the others.
    fn write_invocation(&mut self, input: Value, written: Value, index: Value) -> Value {
        let size = self.options.subgroup_size;
        let lane = self.subgroup_lane();
        let result = lane!(self.builder, Select(Eq(lane, index), written, input));
        let result = self.undefined_if(result, "the index is outside the subgroup", |builder| {
            lane!(builder, ULe(size, index))
        });
        let why = "the subgroup does not agree on the index and the value to write";
        self.undefined_if(result, why, |builder| {
            let index_differs = differs_from_first(builder, index);
            let value_differs = differs_from_first(builder, written);
            lane!(builder, Or(index_differs, value_differs))
        })
    }

    /// SPV_AMD_shader_trinary_minmax.
    pub(crate) fn amd_trinary(
        &mut self,
        op: AmdTrinaryMinMaxOp,
        words: &[u32],
    ) -> Result<Vec<Value>> {
        use AmdTrinaryMinMaxOp as Amd;
        let [x, y, z] = &self.operands(words)?[..] else {
            return Err(self.ill_formed());
        };
        let [min, max] = match op {
            Amd::FMin3AMD | Amd::FMax3AMD | Amd::FMid3AMD => [Operation::FMin, Operation::FMax],
            Amd::UMin3AMD | Amd::UMax3AMD | Amd::UMid3AMD => [Operation::UMin, Operation::UMax],
            Amd::SMin3AMD | Amd::SMax3AMD | Amd::SMid3AMD => [Operation::SMin, Operation::SMax],
            _ => return Err(self.ill_formed()),
        };
        Ok(self.build_each([x, y, z], |builder, [x, y, z]| {
            let lesser = builder.apply(min, &[x, y]);
            let greater = builder.apply(max, &[x, y]);
            match op {
                Amd::FMin3AMD | Amd::UMin3AMD | Amd::SMin3AMD => builder.apply(min, &[lesser, z]),
                Amd::FMax3AMD | Amd::UMax3AMD | Amd::SMax3AMD => builder.apply(max, &[greater, z]),
                _ => {
                    let capped = builder.apply(min, &[greater, z]);
                    builder.apply(max, &[lesser, capped])
                }
            }
        }))
    }
}
