//! Orders the blocks of a function that declares no structure, as a kernel's functions do.
//!
//! The result is a weak topological order, in Bourdoncle's sense. The strongly connected components
//! go in topological order. Inside each, its first block goes first, and the components that are
//! left without that block are ordered in the same way. As in Kosaraju's algorithm, searching the
//! reversed graph in reverse post-order finds the components in just that order.

use spirula_ir::Cfg;

/// The blocks of one strongly connected component, or of the whole function.
struct Component {
    number: usize,
    /// In reverse post-order. Those that have since gone to an inner component are skipped.
    blocks: std::vec::IntoIter<u32>,
}

/// The reachable blocks, so that those of each cycle are together, and every branch goes forward
/// unless it goes to the first block of a cycle. A cycle may also be entered at its other blocks.
///
/// Deep nests take quadratic time, so the steps are taken out of `budget`, and the result is `None`
/// if that runs out.
pub(super) fn nested_order(cfg: &Cfg, budget: &mut usize) -> Option<Vec<u32>> {
    const ORDERED: usize = 0;
    const WHOLE_FUNCTION: usize = 1;

    let reachable = cfg.reverse_post_order();
    let mut ranks = vec![0; cfg.blocks().len()];
    // For each block, the number of the innermost component so far that holds it.
    let mut component_of = vec![ORDERED; ranks.len()];
    for (rank, &block) in reachable.iter().enumerate() {
        ranks[block as usize] = rank;
        component_of[block as usize] = WHOLE_FUNCTION;
    }

    let mut order = Vec::with_capacity(reachable.len());
    let mut last_number = WHOLE_FUNCTION;
    let mut nest = vec![Component {
        number: WHOLE_FUNCTION,
        blocks: Vec::from(reachable).into_iter(),
    }];
    while let Some(outer) = nest.last_mut() {
        let outer_number = outer.number;
        let is_left = |&block: &u32| component_of[block as usize] == outer_number;
        let Some(first) = outer.blocks.find(is_left) else {
            nest.pop();
            continue;
        };
        order.push(first);
        component_of[first as usize] = ORDERED;

        // What is left of the outer component and can reach `first` is in a cycle with it.
        last_number += 1;
        let mut members = vec![first];
        let mut searched = 0;
        while let Some(&block) = members.get(searched) {
            let predecessors = cfg.backward().successors(block);
            *budget = budget.checked_sub(predecessors.len())?;
            for &predecessor in predecessors {
                if component_of[predecessor as usize] == outer_number {
                    component_of[predecessor as usize] = last_number;
                    members.push(predecessor);
                }
            }
            searched += 1;
        }
        members.sort_unstable_by_key(|&block| ranks[block as usize]);
        nest.push(Component {
            number: last_number,
            blocks: members.into_iter(),
        });
    }
    Some(order)
}
