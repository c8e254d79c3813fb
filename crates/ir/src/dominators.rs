//! Dominator trees and dominance frontiers.
//!
//! The tree is built by the semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding Dominators
//! in Practice"), and the frontiers as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm". Nothing here recurses.

use crate::Graph;

/// Stands for a missing node or number.
const NONE: u32 = u32::MAX;

/// The dominator tree of the nodes that a root reaches.
#[derive(Clone, Debug)]
pub struct Dominators {
    /// Each node's immediate dominator.
    parents: Vec<u32>,
    tree: Graph,
    intervals: Vec<Interval>,
}

/// When a walk of the tree enters and leaves a node. A node dominates those whose intervals lie
/// within its own.
#[derive(Clone, Copy, Debug)]
struct Interval {
    /// `NONE` for a node that is not in the tree.
    entered: u32,
    left: u32,
}

impl Dominators {
    /// The dominators of `graph` from `root`.
    pub fn new(graph: &Graph, root: u32) -> Self {
        let len = graph.node_count();
        let parents = immediate_dominators(graph, root);
        let tree_edges = parents
            .iter()
            .copied()
            .zip(0..)
            .filter(|&(parent, _)| parent != NONE);
        let tree = Graph::new(len, tree_edges);

        let clock = std::cell::Cell::new(0);
        let tick = || clock.replace(clock.get() + 1);
        let mut entered = vec![NONE; len];
        let mut left = vec![0; len];
        tree.search(
            root,
            |node, _| entered[node as usize] = tick(),
            |node| left[node as usize] = tick(),
        );
        let intervals = std::iter::zip(entered, left)
            .map(|(entered, left)| Interval { entered, left })
            .collect();
        Self {
            parents,
            tree,
            intervals,
        }
    }

    /// Whether the root reaches `node`.
    pub fn is_reachable(&self, node: u32) -> bool {
        self.intervals[node as usize].entered != NONE
    }

    /// The closest other node that dominates `node`.
    pub fn parent(&self, node: u32) -> Option<u32> {
        Some(self.parents[node as usize]).filter(|&parent| parent != NONE)
    }

    /// The tree, with an edge from each node to those that it dominates immediately.
    pub fn tree(&self) -> &Graph {
        &self.tree
    }

    /// Whether both are reachable, and every path to `node` passes `above`. A node dominates
    /// itself.
    pub fn dominates(&self, above: u32, node: u32) -> bool {
        let outer = self.intervals[above as usize];
        let inner = self.intervals[node as usize];
        inner.entered != NONE && outer.entered <= inner.entered && inner.left <= outer.left
    }

    /// The graph with an edge from each node to each node of its dominance frontier.
    pub fn frontiers(&self, predecessors: &Graph) -> Graph {
        let mut edges = Vec::new();
        // The join that was last added to each node's frontier. A later climb for it can stop
        // there.
        let mut last_join = vec![NONE; self.parents.len()];
        for (join, predecessor) in predecessors.edges() {
            if !self.is_reachable(predecessor) {
                continue;
            }
            let mut runner = predecessor;
            while runner != self.parents[join as usize] && last_join[runner as usize] != join {
                last_join[runner as usize] = join;
                edges.push((runner, join));
                runner = self.parents[runner as usize];
            }
        }
        Graph::new(self.parents.len(), edges.into_iter())
    }
}

/// A reachable node. Vertices are listed in depth-first preorder, and refer to each other by their
/// index in that list.
#[derive(Clone, Copy)]
struct Vertex {
    node: u32,
    /// Its parent in the search at first, and in the end its immediate dominator.
    dominator: u32,
    semidominator: u32,
    /// An ancestor in the search, which path compression moves upward.
    ancestor: u32,
    /// The least semidominator on the way up to `ancestor`.
    label: u32,
}

/// Each node's immediate dominator; `NONE` for the root and for what it does not reach.
fn immediate_dominators(graph: &Graph, root: u32) -> Vec<u32> {
    let len = graph.node_count();
    let mut preorder = vec![NONE; len];
    let mut vertices = Vec::with_capacity(len);
    let enter = |node: u32, from: u32| {
        let index = vertices.len() as u32;
        preorder[node as usize] = index;
        let parent = preorder[from as usize];
        vertices.push(Vertex {
            node,
            dominator: parent,
            semidominator: index,
            ancestor: parent,
            label: index,
        });
    };
    graph.search(root, enter, |_| {});
    find_semidominators(&mut vertices, &graph.reversed(), &preorder);

    // The immediate dominator is the nearest common ancestor of the parent and the semidominator.
    let mut parents = vec![NONE; len];
    for index in 1..vertices.len() {
        let Vertex {
            node,
            mut dominator,
            semidominator,
            ..
        } = vertices[index];
        while dominator > semidominator {
            dominator = vertices[dominator as usize].dominator;
        }
        vertices[index].dominator = dominator;
        parents[node as usize] = vertices[dominator as usize].node;
    }
    parents
}

/// `preorder` gives each node's index in `vertices`.
fn find_semidominators(vertices: &mut [Vertex], predecessors: &Graph, preorder: &[u32]) {
    let mut path = Vec::new();
    for current in (1..vertices.len()).rev() {
        let mut semidominator = vertices[current].semidominator;
        for &node in predecessors.successors(vertices[current].node) {
            let predecessor = preorder[node as usize];
            if predecessor == NONE {
                continue;
            }
            // Climb through the vertices that are done, and compress that path from the top down.
            let mut top = predecessor as usize;
            while vertices[top].ancestor as usize > current {
                path.push(top);
                top = vertices[top].ancestor as usize;
            }
            while let Some(below) = path.pop() {
                let above = vertices[vertices[below].ancestor as usize];
                vertices[below].label = vertices[below].label.min(above.label);
                vertices[below].ancestor = above.ancestor;
            }
            semidominator = semidominator.min(vertices[predecessor as usize].label);
        }
        vertices[current].semidominator = semidominator;
        vertices[current].label = semidominator;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dominators_and_frontiers_agree_with_their_definitions() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let len = rng.u32(1..14);
            let edge_count = rng.u32(0..len * 3);
            let edges: Vec<_> = (0..edge_count)
                .map(|_| (rng.u32(0..len), rng.u32(0..len)))
                .collect();
            let graph = Graph::new(len as usize, edges.iter().copied());
            let dominators = Dominators::new(&graph, 0);
            let reached = graph.reverse_post_order(0);
            let frontiers = dominators.frontiers(&graph.reversed());
            for above in 0..len {
                let other_edges = edges.iter().copied().filter(|&(_, to)| to != above);
                let cut = Graph::new(len as usize, other_edges);
                let reached_otherwise = if above == 0 {
                    Vec::new()
                } else {
                    cut.reverse_post_order(0)
                };
                for node in 0..len {
                    let dominated = reached.contains(&node) && !reached_otherwise.contains(&node);
                    assert_eq!(dominators.dominates(above, node), dominated, "{edges:?}");
                    let borders = edges
                        .iter()
                        .any(|&(from, to)| to == node && dominators.dominates(above, from));
                    let in_frontier = borders && (above == node || !dominated);
                    assert_eq!(
                        frontiers.successors(above).contains(&node),
                        in_frontier,
                        "{edges:?}"
                    );
                }
            }
        }
    }
}
