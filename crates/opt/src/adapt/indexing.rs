//! Replaces a run-time index into an array of descriptors by a switch, for devices that have no
//! such indexing.
//!
//! Each instruction that at last uses the descriptor, to sample or to load say, is repeated in a
//! case for each element, with the access chains and handles that lead to it. An index out of range
//! gives zero.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Type};
use spirula_spec::Op;

use crate::context::Context;
use crate::flow::{PhiInput, PhiInputs, Renaming, Structure};
use crate::word;

/// The most elements that get a case each.
const MAX_CASES: u32 = 4096;

/// An access chain that picks a descriptor at run time, and all that comes from it.
struct DynamicAccess {
    chain: InstId,
    index: Id,
    element_count: u32,
    /// The chain, and the pointers and handles that are derived from it, each after its operands.
    derived: Vec<InstId>,
    /// The other instructions that use those.
    consumers: Vec<InstId>,
}

pub(crate) fn switch_on_descriptor_index(cx: &mut Context<'_>) -> Result<()> {
    for variable in cx.global_variables() {
        let Some(ty) = cx.descriptor_type(variable).filter(|&ty| cx.is_array(ty)) else {
            continue;
        };
        let Some(element_count) = cx.part_count(ty) else {
            continue;
        };
        let users = cx.users(cx.id(variable)).map(|used| used.inst);
        let chains: Vec<InstId> = users
            .filter(|&user| cx.op(user) == Op::AccessChain)
            .collect();
        for chain in chains {
            let Some(index) = cx.operands(chain).nth(1) else {
                continue;
            };
            if cx.is_constant(index) {
                continue;
            }
            let Some(access) = DynamicAccess::trace(cx, chain, index, element_count) else {
                let message = format!(
                    "cannot switch on this index, since it has over {MAX_CASES} elements, \
                     or the descriptor goes through a phi or is returned"
                );
                return Err(cx.inst(chain).error("descriptor", message));
            };
            access.replace(cx)?;
            cx.check_size()?;
        }
    }
    Ok(())
}

fn gives_pointer_or_handle(cx: &Context<'_>, inst: InstId) -> bool {
    matches!(
        cx.inst(inst).result_type().map(|ty| cx.ty(ty)),
        Some(
            Type::Pointer { .. }
                | Type::Opaque(
                    Op::TypeImage
                        | Op::TypeSampler
                        | Op::TypeSampledImage
                        | Op::TypeAccelerationStructureKHR
                )
        )
    )
}

impl DynamicAccess {
    /// Follows `chain` to its consumers, unless they cannot be put in a switch.
    fn trace(cx: &Context<'_>, chain: InstId, index: Id, element_count: u32) -> Option<Self> {
        if element_count > MAX_CASES {
            return None;
        }
        let mut derived = vec![chain];
        let mut consumers = Vec::new();
        let mut seen = FxHashSet::default();
        let mut visited = 0;
        while let Some(&inst) = derived.get(visited) {
            visited += 1;
            for used in cx.semantic_users(cx.id(inst)) {
                let user = used.inst;
                if cx.op(user) == Op::Phi || cx.op(user).is_terminator() {
                    return None;
                }
                if !seen.insert(user) {
                    continue;
                }
                if gives_pointer_or_handle(cx, user) {
                    derived.push(user);
                } else {
                    consumers.push(user);
                }
            }
        }
        Some(Self {
            chain,
            index,
            element_count,
            derived,
            consumers,
        })
    }

    fn replace(&self, cx: &mut Context<'_>) -> Result<()> {
        for &consumer in &self.consumers {
            move_out_of_loop_header(cx, consumer)?;
            self.replace_by_switch(cx, consumer)?;
        }
        for &inst in self.derived.iter().rev() {
            // Only debug instructions still use it.
            let users: Vec<InstId> = cx.users(cx.id(inst)).map(|used| used.inst).collect();
            cx.remove_all(users);
            cx.remove(inst);
        }
        Ok(())
    }

    /// The derived instructions that a consumer needs, in order, and last the consumer itself.
    fn code_for(&self, cx: &Context<'_>, consumer: InstId) -> Vec<InstId> {
        let mut code = vec![consumer];
        for &inst in self.derived.iter().rev() {
            let uses_it = |&user: &InstId| cx.operands(user).any(|id| id == cx.id(inst));
            if code.iter().any(uses_it) {
                code.push(inst);
            }
        }
        code.reverse();
        code
    }

    fn replace_by_switch(&self, cx: &mut Context<'_>, consumer: InstId) -> Result<()> {
        let Some(header) = cx.block_of(consumer) else {
            return Ok(());
        };
        let Some(index_type) = cx.type_of(self.index) else {
            return Ok(());
        };
        // The literals of a switch are as wide as its selector.
        let high_word = matches!(cx.ty(index_type), Type::Int { bits: 33.., .. }).then_some(0u32);
        let result = cx.typed_result(consumer).filter(|&(ty, _)| !cx.is_void(ty));
        let code = self.code_for(cx, consumer);
        let merge = cx.split_block(header, consumer)?;
        let merge_label = cx.id(merge);

        let mut cases = Vec::new();
        let mut inputs = PhiInputs::new();
        for element in 0..self.element_count {
            let case = cx.add_block(Place::Before(merge))?;
            let renaming = self.copy_for_element(cx, &code, element, case)?;
            cx.add_branch(case, consumer, merge_label)?;
            cases.push((element, high_word, cx.id(case)));
            if let Some((_, value)) = result {
                inputs.push(PhiInput {
                    value: renaming.apply(value),
                    from: cx.id(case),
                });
            }
        }
        let branch = cx.terminator_of(header);
        cx.add_selection_merge(branch, consumer, merge_label)?;
        cx.rewrite(branch, Op::Switch, (self.index, merge_label, cases))?;

        let Some((ty, _)) = result else {
            cx.remove(consumer);
            return Ok(());
        };
        inputs.push(PhiInput {
            value: cx.make_constant(Op::ConstantNull, ty, ())?,
            from: cx.id(header),
        });
        let phi = cx.add_phi(merge, ty, &inputs)?;
        cx.substitute(consumer, phi)
    }

    /// Copies `code` to the end of `block`, with `element` as the index.
    fn copy_for_element(
        &self,
        cx: &mut Context<'_>,
        code: &[InstId],
        element: u32,
        block: InstId,
    ) -> Result<Renaming> {
        let mut renaming = Renaming::default();
        for &inst in code {
            let fresh = cx.new_id()?;
            if let Some(result) = cx.result(inst) {
                renaming.insert(result, fresh);
            }
            let copy = cx.copy_inst(Place::End(block), inst, &renaming)?;
            if inst == self.chain {
                let index = cx.uint(element)?;
                cx.set_operand(copy, word::CHAIN_FIRST_INDEX, index);
            }
        }
        Ok(renaming)
    }
}

/// A block cannot head both a loop and the new switch.
fn move_out_of_loop_header(cx: &mut Context<'_>, inst: InstId) -> Result<()> {
    if let Some(block) = cx.block_of(inst)
        && cx.is_loop_header(block)
        && let Some(function) = cx.function_of(inst)
    {
        let structure = Structure::new(cx, function);
        cx.isolate_loop_header(&structure, block)?;
    }
    Ok(())
}
