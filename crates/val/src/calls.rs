//! The call graph, and which entry points reach a function.
//!
//! Listing them all for each function would be quadratic. So a question names a group of entry
//! points, one search from the whole group finds a witness for every function, and the answer is
//! kept.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirula_binary::{Id, IdMap, view};
use spirula_ir::reflect::{self, EntryPoint};
use spirula_ir::{Graph, InstId, Module};
use spirula_spec::Op;

/// For each function, the index of an entry point that reaches it.
type Witnesses = Vec<Option<u32>>;

/// Functions go by their index in `functions`.
pub(crate) struct Calls {
    pub entry_points: Vec<EntryPoint>,
    pub functions: Vec<InstId>,
    /// An edge for each call.
    pub graph: Graph,
    indices: IdMap<u32>,
    /// For each execution model that some entry point has.
    by_model: Vec<Witnesses>,
    /// For each group that a rule has asked about, by its name.
    by_group: RefCell<FxHashMap<&'static str, Witnesses>>,
}

impl Calls {
    pub fn new(module: &Module) -> Self {
        let functions: Vec<InstId> = module.functions().collect();
        let mut indices = IdMap::default();
        let ids = functions
            .iter()
            .filter_map(|&function| module.inst(function).result());
        for (id, index) in ids.zip(0..) {
            indices.insert(id, index);
        }
        let edge = |call: InstId| {
            let caller = module.inst(module.function_of(call)?).result()?;
            let callee = module.inst(call).view::<view::FunctionCall>()?.function;
            Some((*indices.get(caller)?, *indices.get(callee)?))
        };
        let edges: Vec<(u32, u32)> = module
            .all_insts()
            .filter(|&inst| module.op(inst) == Op::FunctionCall)
            .filter_map(edge)
            .collect();
        let mut calls = Self {
            entry_points: reflect::entry_points(module),
            graph: Graph::new(functions.len(), edges.into_iter()),
            functions,
            indices,
            by_model: Vec::new(),
            by_group: RefCell::default(),
        };
        let models: BTreeSet<_> = calls.entry_points.iter().map(|entry| entry.model).collect();
        calls.by_model = models
            .into_iter()
            .map(|model| calls.search(&|entry| entry.model == model))
            .collect();
        calls
    }

    /// At most one function, which calls none and which no entry point reaches.
    pub fn isolated(function: Option<InstId>) -> Self {
        Self {
            entry_points: Vec::new(),
            functions: function.into_iter().collect(),
            graph: Graph::new(1, std::iter::empty()),
            indices: IdMap::default(),
            by_model: Vec::new(),
            by_group: RefCell::default(),
        }
    }

    /// The index of the function with this id.
    pub fn index(&self, function: Id) -> Option<u32> {
        self.indices.get(function).copied()
    }

    /// Finds a witness in the group for each function that has one. Each function is visited once.
    fn search(&self, in_group: &dyn Fn(&EntryPoint) -> bool) -> Witnesses {
        let mut witnesses = vec![None; self.functions.len()];
        for (entry, index) in self.entry_points.iter().zip(0..) {
            if !in_group(entry) {
                continue;
            }
            let mut pending: Vec<u32> = self.index(entry.function).into_iter().collect();
            while let Some(function) = pending.pop() {
                if witnesses[function as usize].is_none() {
                    witnesses[function as usize] = Some(index);
                    pending.extend(self.graph.successors(function));
                }
            }
        }
        witnesses
    }

    /// One entry point of each execution model that reaches `function`.
    pub fn entries(&self, function: u32) -> impl Iterator<Item = &EntryPoint> {
        self.by_model.iter().filter_map(move |witnesses| {
            Some(&self.entry_points[witnesses[function as usize]? as usize])
        })
    }

    /// An entry point that reaches `function` and passes `in_group`. The search is remembered under
    /// the name `group`, so one name must always come with the same test.
    pub fn entry_in(
        &self,
        function: u32,
        group: &'static str,
        in_group: &dyn Fn(&EntryPoint) -> bool,
    ) -> Option<&EntryPoint> {
        let mut groups = self.by_group.borrow_mut();
        let witnesses = groups.entry(group).or_insert_with(|| self.search(in_group));
        Some(&self.entry_points[witnesses[function as usize]? as usize])
    }
}
