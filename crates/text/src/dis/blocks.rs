//! The order and the depth in which a function's blocks read best.
//!
//! One depth-first walk gives both. It trusts nothing: a branch to nowhere is ignored, and blocks
//! that the walk does not reach come last, at depth zero.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Decoder, Inst};
use spirula_spec::{Op, OperandKind};

/// Blocks that lie deeper are shown at this depth, so that the text stays in proportion to the
/// module.
const MAX_DEPTH: usize = 256;

/// A branch's targets lie this many steps deeper than their header, and a continue target half as
/// many.
const BODY_STEPS: usize = 2;

pub(super) struct Block {
    /// Its instructions, as indices into the function's body.
    pub range: Range<usize>,
    /// How many steps its label is indented; `None` if the walk does not reach it.
    pub depth: Option<usize>,
    /// The blocks that it names, in the order in which they are to be shown.
    successors: Vec<Successor>,
    /// Its place in the post-order of the walk.
    post_order: Option<usize>,
}

/// A branch target, a merge block or a continue target.
#[derive(Clone, Copy)]
struct Successor {
    label: u32,
    /// How many steps deeper it lies than the block that names it.
    steps: usize,
}

impl Successor {
    fn new(label: u32, steps: usize) -> Self {
        Self { label, steps }
    }
}

/// Splits `body`, which starts with a label, into blocks, and gives each its depth.
pub(super) fn split(body: &[Inst<'_>], decoder: &mut Decoder) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut index_of_label = FxHashMap::default();
    let mut start = 0;
    for insts in body.chunk_by(|_, next| next.op() != Op::Label) {
        if let Some(label) = insts[0].result() {
            index_of_label.insert(label.get(), blocks.len());
        }
        blocks.push(Block {
            range: start..start + insts.len(),
            depth: None,
            successors: successors(insts, decoder),
            post_order: None,
        });
        start += insts.len();
    }
    walk(&mut blocks, &index_of_label);
    blocks
}

/// Sorts blocks into structured order, which is the walk's reverse post-order.
pub(super) fn reorder(blocks: &mut [Block]) {
    blocks.sort_by_key(|block| std::cmp::Reverse(block.post_order));
}

/// Sets the depth and the place in post-order of each block that the first one reaches.
fn walk(blocks: &mut [Block], index_of_label: &FxHashMap<u32, usize>) {
    enum Visit {
        Enter(usize),
        Leave(usize),
    }

    let mut entered = vec![false; blocks.len()];
    let mut left_count = 0;
    let mut stack = vec![Visit::Enter(0)];
    while let Some(visit) = stack.pop() {
        match visit {
            Visit::Leave(index) => {
                blocks[index].post_order = Some(left_count);
                left_count += 1;
            }
            Visit::Enter(index) if entered[index] => {}
            Visit::Enter(index) => {
                entered[index] = true;
                stack.push(Visit::Leave(index));
                let depth = *blocks[index].depth.get_or_insert(0);
                let successors = std::mem::take(&mut blocks[index].successors);
                let targets = successors.iter().filter_map(|successor| {
                    let target = *index_of_label.get(&successor.label)?;
                    Some((target, (depth + successor.steps).min(MAX_DEPTH)))
                });
                // Going backward, a merge block or a continue target gets its depth before any
                // branch to it can set one.
                for (target, depth) in targets.clone().rev() {
                    blocks[target].depth.get_or_insert(depth);
                }
                stack.extend(targets.map(|(target, _)| Visit::Enter(target)));
            }
        }
    }
}

/// The targets of a block's branch, then its continue target, then its merge block.
fn successors(block: &[Inst<'_>], decoder: &mut Decoder) -> Vec<Successor> {
    let mut targets = Vec::new();
    let mut continue_target = None;
    let mut merge_block = None;
    for &inst in block {
        // Every instruction is decoded, since any of them may be the selector that sets the width
        // of a switch's cases.
        let operands = decoder.decode(inst).unwrap_or_default();
        match (inst.op(), inst.arguments()) {
            (Op::LoopMerge, &[merge, next, ..]) => {
                continue_target = Some(Successor::new(next, BODY_STEPS / 2));
                merge_block = Some(Successor::new(merge, 0));
            }
            (Op::SelectionMerge, &[merge, ..]) => {
                continue_target = None;
                merge_block = Some(Successor::new(merge, 0));
            }
            (Op::Branch, &[target]) => {
                let steps = if continue_target.is_some() {
                    BODY_STEPS
                } else {
                    0
                };
                targets = vec![Successor::new(target, steps)];
            }
            (Op::BranchConditional | Op::Switch, _) => {
                let after_selector = operands.iter().skip(1);
                targets = after_selector
                    .filter(|operand| operand.kind == OperandKind::IdRef)
                    .map(|label| Successor::new(label.word(inst), BODY_STEPS))
                    .collect();
            }
            _ => {}
        }
    }
    targets.extend(continue_target);
    targets.extend(merge_block);
    targets
}
