//! The order and the depth in which a function's blocks read best.
//!
//! One depth-first walk gives both. It trusts nothing: a branch to nowhere is ignored, and blocks that the walk does
//! not reach come last, at depth zero.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Decoder, Inst};
use spirula_spec::{Op, OperandKind};

/// Blocks that lie deeper are shown at this depth, so that the text stays in proportion to the module.
const MAX_DEPTH: usize = 256;

pub(super) struct Block {
    /// Its instructions, as indices into the function's body.
    pub range: Range<usize>,
    /// How many steps its label is indented.
    pub depth: Option<usize>,
    /// The labels that it names, each with how much deeper that block lies, in the order in which they are to be shown.
    exits: Vec<(u32, usize)>,
}

/// Splits `body`, which starts with a label, into blocks: in structured order if `reorder`, else as they stand.
pub(super) fn arrange(body: &[Inst<'_>], decoder: &mut Decoder, reorder: bool) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut by_label = FxHashMap::default();
    let mut start = 0;
    for insts in body.chunk_by(|_, next| next.op() != Op::Label) {
        by_label.extend(insts[0].result().map(|label| (label.get(), blocks.len())));
        blocks.push(Block {
            range: start..start + insts.len(),
            depth: None,
            exits: exits(insts, decoder),
        });
        start += insts.len();
    }

    // Each block's place in the post-order; 0 where it is not reached.
    let mut finished = vec![0; blocks.len()];
    let mut entered = vec![false; blocks.len()];
    let mut count = 0;
    let mut stack = vec![(0, false)];
    while let Some((index, leaving)) = stack.pop() {
        if leaving {
            count += 1;
            finished[index] = count;
        } else if !std::mem::replace(&mut entered[index], true) {
            stack.push((index, true));
            let depth = *blocks[index].depth.get_or_insert(0);
            let exits = std::mem::take(&mut blocks[index].exits);
            let targets = exits
                .iter()
                .filter_map(|&(label, deeper)| Some((*by_label.get(&label)?, deeper)));
            // A merge block or a continue target keeps its own depth when it is also branched to.
            for (target, deeper) in targets.clone().rev() {
                blocks[target]
                    .depth
                    .get_or_insert((depth + deeper).min(MAX_DEPTH));
            }
            stack.extend(targets.map(|(target, _)| (target, false)));
        }
    }
    if reorder {
        let mut ranked: Vec<_> = finished.into_iter().zip(blocks).collect();
        ranked.sort_by_key(|&(finished, _)| std::cmp::Reverse(finished));
        blocks = ranked.into_iter().map(|(_, block)| block).collect();
    }
    blocks
}

fn exits(block: &[Inst<'_>], decoder: &mut Decoder) -> Vec<(u32, usize)> {
    let mut branches = Vec::new();
    let mut merges = Vec::new();
    for &inst in block {
        // Every instruction is decoded, since any of them may be the selector that sets the width of a switch's cases.
        let operands = decoder.decode(inst).unwrap_or_default();
        match (inst.op(), inst.arguments()) {
            (Op::LoopMerge, &[merge, next, ..]) => merges = vec![(next, 1), (merge, 0)],
            (Op::SelectionMerge, &[merge, ..]) => merges = vec![(merge, 0)],
            (Op::Branch, &[target]) => {
                branches = vec![(target, if merges.len() == 2 { 2 } else { 0 })]
            }
            (Op::BranchConditional | Op::Switch, _) => {
                let labels = operands
                    .iter()
                    .skip(1)
                    .filter(|operand| operand.kind == OperandKind::IdRef);
                branches = labels.map(|label| (label.word(inst), 2)).collect();
            }
            _ => {}
        }
    }
    branches.append(&mut merges);
    branches
}
