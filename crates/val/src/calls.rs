//! The call graph, and which entry points reach a function.
//!
//! Listing them all for each function would be quadratic. So a question names a group of entry points, one search from
//! the whole group finds a witness for every function, and the answer is kept.

use std::cell::RefCell;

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
    by_model: Vec<Witnesses>,
    by_group: RefCell<FxHashMap<&'static str, Witnesses>>,
}

impl Calls {
    pub fn new(module: &Module) -> Self {
        let functions = module.functions().collect::<Vec<_>>();
        let mut indices = IdMap::default();
        for (id, index) in functions
            .iter()
            .filter_map(|&function| module.inst(function).result())
            .zip(0..)
        {
            indices.insert(id, index);
        }
        let mut edges = Vec::new();
        for call in module
            .all_insts()
            .filter(|&inst| module.op(inst) == Op::FunctionCall)
        {
            let caller = module
                .function_of(call)
                .and_then(|function| module.inst(function).result());
            let callee = module
                .inst(call)
                .view::<view::FunctionCall>()
                .map(|call| call.function);
            let index = |function: Option<Id>| indices.get(function?).copied();
            edges.extend(index(caller).zip(index(callee)));
        }
        let graph = Graph::new(functions.len(), edges.into_iter());
        let entry_points = reflect::entry_points(module);
        let by_model = Vec::new();
        let by_group = RefCell::default();
        let mut calls = Self {
            entry_points,
            functions,
            graph,
            indices,
            by_model,
            by_group,
        };
        let mut models = Vec::from_iter(calls.entry_points.iter().map(|entry| entry.model));
        models.sort();
        models.dedup();
        calls.by_model = models
            .into_iter()
            .map(|model| calls.search(&|entry| entry.model == model))
            .collect();
        calls
    }

    /// At most one function, which calls none and which no entry point reaches.
    pub fn alone(function: Option<InstId>) -> Self {
        let (entry_points, indices, by_model, by_group) = Default::default();
        let functions = Vec::from_iter(function);
        let graph = Graph::new(1, std::iter::empty());
        Self {
            entry_points,
            functions,
            graph,
            indices,
            by_model,
            by_group,
        }
    }

    /// The index of the function with this id.
    pub fn index(&self, function: Id) -> Option<u32> {
        self.indices.get(function).copied()
    }

    fn search(&self, in_group: &dyn Fn(&EntryPoint) -> bool) -> Witnesses {
        let mut witnesses = vec![None; self.functions.len()];
        for (entry, index) in self
            .entry_points
            .iter()
            .zip(0..)
            .filter(|(entry, _)| in_group(entry))
        {
            let mut pending = Vec::from_iter(self.index(entry.function));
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

    /// An entry point that reaches `function` and is `in_group`, which must be the same test whenever `group` is.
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
