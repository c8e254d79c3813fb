//! Directed graphs over dense numbers, in compressed sparse row form. Nothing here recurses.

/// A directed graph whose nodes are numbered from 0.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The successors of node `n` are `targets[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// The graph of `len` nodes with these edges. Each node's successors keep their order.
    pub fn new(len: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        // This is a counting sort. The counts are stored two places up, so that after the prefix
        // sum `starts[n + 1]` is where node `n` begins. Placing its edges then advances that entry
        // to where node `n + 1` begins.
        let mut starts = vec![0; len + 2];
        for (from, _) in edges.clone() {
            starts[from as usize + 2] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut targets = vec![0; starts[len + 1] as usize];
        for (from, to) in edges {
            let next = &mut starts[from as usize + 1];
            targets[*next as usize] = to;
            *next += 1;
        }
        starts.pop();
        Self { starts, targets }
    }

    /// How many nodes it has.
    pub fn node_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Where a node's edges lead.
    pub fn successors(&self, node: u32) -> &[u32] {
        let start = self.starts[node as usize] as usize;
        let end = self.starts[node as usize + 1] as usize;
        &self.targets[start..end]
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

    /// Searches depth first from `root`. `enter` gets each node with the one that led to it, and
    /// `leave` gets it when all below it are done.
    pub fn search(&self, root: u32, mut enter: impl FnMut(u32, u32), mut leave: impl FnMut(u32)) {
        if root as usize >= self.node_count() {
            return;
        }
        let mut seen = vec![false; self.node_count()];
        seen[root as usize] = true;
        enter(root, root);
        // Each node from the root to the current one, with the successors that it has yet to try.
        let mut path = Vec::with_capacity(self.node_count());
        path.push((root, self.successors(root).iter()));
        while let Some((node, successors)) = path.last_mut() {
            match successors.next() {
                Some(&next) if seen[next as usize] => {}
                Some(&next) => {
                    seen[next as usize] = true;
                    enter(next, *node);
                    path.push((next, self.successors(next).iter()));
                }
                None => {
                    leave(*node);
                    path.pop();
                }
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
