//! Directed graphs over dense numbers, and their dominators. Nothing here recurses.

const NONE: u32 = u32::MAX;

/// A directed graph whose nodes are numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// The graph of `len` nodes with these edges. Each node's successors keep their order.
    pub fn new(len: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; len + 2];
        edges
            .clone()
            .for_each(|(from, _)| starts[from as usize + 2] += 1);
        (1..starts.len()).for_each(|n| starts[n] += starts[n - 1]);
        let mut targets = vec![0; starts[len + 1] as usize];
        edges.for_each(|(from, to)| {
            let next = &mut starts[from as usize + 1];
            targets[*next as usize] = to;
            *next += 1;
        });
        starts.pop();
        Self { starts, targets }
    }

    /// How many nodes it has.
    pub fn node_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Where a node's edges lead.
    pub fn successors(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Every edge.
    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.node_count() as u32)
            .flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }

    /// The graph with every edge turned around.
    pub fn reversed(&self) -> Self {
        Self::new(self.node_count(), self.edges().map(|(from, to)| (to, from)))
    }

    /// Searches depth first from `root`. `enter` gets each node with the one that led to it, and `leave` gets it when
    /// all below it are done.
    pub fn search(&self, root: u32, mut enter: impl FnMut(u32, u32), mut leave: impl FnMut(u32)) {
        let mut seen = vec![false; self.node_count()];
        let Some(first) = seen.get_mut(root as usize) else {
            return;
        };
        *first = true;
        enter(root, root);
        // Each node on the path, with the index of its next edge.
        let mut stack = Vec::with_capacity(self.node_count());
        stack.push((root, self.starts[root as usize]));
        while let Some((node, edge)) = stack.last_mut() {
            if *edge == self.starts[*node as usize + 1] {
                leave(*node);
                stack.pop();
                continue;
            }
            let next = self.targets[*edge as usize];
            *edge += 1;
            if !std::mem::replace(&mut seen[next as usize], true) {
                enter(next, *node);
                stack.push((next, self.starts[next as usize]));
            }
        }
    }

    /// The nodes that `root` reaches, each before its successors except along back edges.
    pub fn reverse_post_order(&self, root: u32) -> Vec<u32> {
        let mut order = Vec::with_capacity(self.node_count());
        self.search(root, |_, _| {}, |node| order.push(node));
        order.reverse();
        order
    }
}

/// The dominator tree of the nodes that a root reaches, by the semi-NCA algorithm.
#[derive(Clone, Debug)]
pub struct Dominators {
    parents: Vec<u32>,
    tree: Graph,
    /// When a walk of the tree enters and leaves each node.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// The dominators of `graph` from `root`.
    pub fn new(graph: &Graph, root: u32) -> Self {
        let len = graph.node_count();
        let parents = immediate_dominators(graph, root);
        let tree = Graph::new(
            len,
            (0..len as u32)
                .map(|node| (parents[node as usize], node))
                .filter(|edge| edge.0 != NONE),
        );
        let clock = std::cell::Cell::new(0);
        let mut entered = vec![NONE; len];
        let mut left = vec![0; len];
        let tick = || clock.replace(clock.get() + 1);
        tree.search(
            root,
            |node, _| entered[node as usize] = tick(),
            |node| left[node as usize] = tick(),
        );
        Self {
            parents,
            tree,
            spans: entered.into_iter().zip(left).collect(),
        }
    }

    /// Whether the root reaches `node`.
    pub fn is_reachable(&self, node: u32) -> bool {
        self.spans[node as usize].0 != NONE
    }

    /// The closest other node that dominates `node`.
    pub fn parent(&self, node: u32) -> Option<u32> {
        Some(self.parents[node as usize]).filter(|&parent| parent != NONE)
    }

    /// The tree, with an edge from each node to those that it dominates immediately.
    pub fn tree(&self) -> &Graph {
        &self.tree
    }

    /// Whether both are reachable, and every path to `node` passes `above`. A node dominates itself.
    pub fn dominates(&self, above: u32, node: u32) -> bool {
        let outer = self.spans[above as usize];
        let inner = self.spans[node as usize];
        inner.0 != NONE && outer.0 <= inner.0 && inner.1 <= outer.1
    }

    /// The graph with an edge from each node to each node of its dominance frontier.
    pub fn frontiers(&self, predecessors: &Graph) -> Graph {
        let mut edges = Vec::new();
        let mut last = vec![NONE; self.parents.len()];
        for (join, from) in predecessors
            .edges()
            .filter(|edge| self.is_reachable(edge.1))
        {
            let mut node = from;
            while node != self.parents[join as usize]
                && std::mem::replace(&mut last[node as usize], join) != join
            {
                edges.push((node, join));
                node = self.parents[node as usize];
            }
        }
        Graph::new(self.parents.len(), edges.into_iter())
    }
}

/// Each node's immediate dominator; `NONE` for the root and for what it does not reach.
fn immediate_dominators(graph: &Graph, root: u32) -> Vec<u32> {
    /// A node, by its number in a depth-first search. `least` is the least semidominator on the way up to `ancestor`.
    #[derive(Clone, Copy)]
    struct Found {
        node: u32,
        idom: u32,
        semi: u32,
        ancestor: u32,
        least: u32,
    }

    let len = graph.node_count();
    let mut numbers = vec![NONE; len];
    let mut found = Vec::with_capacity(len);
    let enter = |node: u32, from: u32| {
        let own = found.len() as u32;
        numbers[node as usize] = own;
        let parent = numbers[from as usize];
        found.push(Found {
            node,
            idom: parent,
            semi: own,
            ancestor: parent,
            least: own,
        });
    };
    graph.search(root, enter, |_| {});

    let predecessors = graph.reversed();
    let mut path = Vec::new();
    for own in (1..found.len()).rev() {
        for &from in predecessors.successors(found[own].node) {
            let Some(from) = Some(numbers[from as usize]).filter(|&from| from != NONE) else {
                continue;
            };
            let mut top = from;
            while found[top as usize].ancestor as usize > own {
                path.push(top);
                top = found[top as usize].ancestor;
            }
            while let Some(below) = path.pop() {
                let above = found[found[below as usize].ancestor as usize];
                let below = &mut found[below as usize];
                (below.least, below.ancestor) = (below.least.min(above.least), above.ancestor);
            }
            found[own].semi = found[own].semi.min(found[from as usize].least);
        }
        found[own].least = found[own].semi;
    }
    let mut parents = numbers;
    parents.fill(NONE);
    for own in 1..found.len() {
        while found[own].idom > found[own].semi {
            found[own].idom = found[found[own].idom as usize].idom;
        }
        parents[found[own].node as usize] = found[found[own].idom as usize].node;
    }
    parents
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dominators_and_frontiers_agree_with_their_definitions() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let len = rng.u32(1..14);
            let edges = Vec::from_iter(
                (0..rng.u32(0..len * 3)).map(|_| (rng.u32(0..len), rng.u32(0..len))),
            );
            let graph = Graph::new(len as usize, edges.iter().copied());
            let dominators = Dominators::new(&graph, 0);
            let reached = graph.reverse_post_order(0);
            let frontiers = dominators.frontiers(&graph.reversed());
            for above in 0..len {
                let cut = Graph::new(
                    len as usize,
                    edges.iter().copied().filter(|edge| edge.1 != above),
                );
                let still = if above == 0 {
                    Vec::new()
                } else {
                    cut.reverse_post_order(0)
                };
                for node in 0..len {
                    let dominated = reached.contains(&node) && !still.contains(&node);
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
