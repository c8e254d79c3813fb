//! An order for the blocks of a function that declares no structure.

use spirula_ir::Cfg;

/// The reachable blocks, so that each cycle's are together and every branch goes forward unless it goes to the first of
/// those. A cycle may also be entered at others. `None` if that takes more than `budget` steps, which it lessens.
///
/// The strongly connected components go in topological order; and so, inside each, do those that are left without its
/// first block. A search of the reversed graph in reverse post-order finds them in just that order.
pub(super) fn nested_order(cfg: &Cfg, budget: &mut usize) -> Option<Vec<u32>> {
    let blocks = cfg.reverse_post_order();
    let mut order = Vec::with_capacity(blocks.len());
    let mut ranks = vec![0; cfg.blocks().len()];
    // The blocks of one list have the same number here, and no other block has it.
    let mut lists = vec![0; ranks.len()];
    for (rank, &block) in blocks.iter().enumerate() {
        (ranks[block as usize], lists[block as usize]) = (rank, 1);
    }
    let mut open = vec![(1, Vec::from(blocks).into_iter())];
    let mut last_list = 1;
    while let Some((list, members)) = open.last_mut() {
        let (list, Some(first)) = (*list, members.find(|&block| lists[block as usize] == *list))
        else {
            open.pop();
            continue;
        };
        order.push(first);
        (lists[first as usize], last_list) = (0, last_list + 1);
        let mut component = vec![first];
        let mut next = 0;
        while let Some(&block) = component.get(next) {
            *budget = budget.checked_sub(cfg.backward().successors(block).len())?;
            for &from in cfg.backward().successors(block) {
                if lists[from as usize] == list {
                    lists[from as usize] = last_list;
                    component.push(from);
                }
            }
            next += 1;
        }
        component.sort_unstable_by_key(|&block| ranks[block as usize]);
        open.push((last_list, component.into_iter()));
    }
    Some(order)
}
