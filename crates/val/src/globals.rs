//! Variables of either kind, and which module-scope ones the code of each entry point uses.

use std::mem;

use rustc_hash::FxHashSet;
use spirula_binary::{Id, IdMap, TypeId, view};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::{InstId, Section, Type};
use spirula_spec::{ExecutionModel, Op, StorageClass};

use crate::context::Context;

/// The most calls and uses of global variables, summed over the entry points that reach them.
const MAX_REACH: usize = 1 << 22;

/// An `OpVariable` or an `OpUntypedVariableKHR`.
#[derive(Clone, Copy)]
pub(crate) struct VariableInfo {
    pub id: Id,
    pub inst: InstId,
    pub class: StorageClass,
    /// What it holds. An untyped variable need not say.
    pub ty: Option<TypeId>,
    /// That type without its levels of arrays.
    pub inner: Option<TypeId>,
    pub initialised: bool,
}

impl Context<'_> {
    /// The variable that `id` is.
    pub fn variable(&self, id: Id) -> Option<VariableInfo> {
        let inst = self.def(id)?;
        let describe = |class, ty: Option<TypeId>, initializer: Option<Id>| VariableInfo {
            id,
            inst,
            class,
            ty,
            inner: ty.map(|ty| self.innermost(ty)),
            initialised: initializer.is_some(),
        };
        if let Some(typed) = self.inst(inst).view::<view::Variable>() {
            let ty = self.pointee(typed.result_type);
            return Some(describe(typed.storage_class, ty, typed.initializer));
        }
        let untyped: view::UntypedVariableKHR = self.inst(inst).view()?;
        Some(describe(
            untyped.storage_class,
            untyped.data_type,
            untyped.initializer,
        ))
    }

    /// The module-scope variables.
    pub fn globals(&self) -> impl Iterator<Item = VariableInfo> {
        self.section(Section::Globals)
            .filter(|&inst| is!(self.op(inst), Op: Variable | UntypedVariableKHR))
            .filter_map(|inst| self.variable(self.inst(inst).result()?))
    }

    /// The variables that an entry point lists, each once.
    pub fn interface(&self, entry: &EntryPoint) -> Vec<VariableInfo> {
        let mut seen = FxHashSet::default();
        entry
            .interface
            .iter()
            .filter(|&&id| seen.insert(id))
            .filter_map(|&id| self.variable(id))
            .collect()
    }

    /// The element type of an array of either kind.
    pub fn array_element(&self, ty: TypeId) -> Option<TypeId> {
        match self.ty(ty) {
            Type::Array { element, .. } => Some(element),
            _ => None,
        }
    }

    /// `ty` without its levels of arrays.
    pub fn innermost(&self, ty: TypeId) -> TypeId {
        let inner = self.array_element(ty).unwrap_or(ty);
        if self.array_element(inner).is_none() {
            return inner;
        }
        // Arrays may nest without limit, so one pass answers for all that do.
        let all = self.innermost.get_or_init(|| {
            let mut all = IdMap::default();
            let arrays = self
                .section(Section::Globals)
                .filter(|&inst| is!(self.op(inst), Op: TypeArray | TypeRuntimeArray));
            for array in arrays.filter_map(|inst| self.inst(inst).result()) {
                if let Some(element) = self.array_element(array.as_type()) {
                    all.insert(array, all.get(element.id()).map_or(element, |&inner| inner));
                }
            }
            all
        });
        all.get(ty.id()).map_or(ty, |&inner| inner)
    }

    /// For each entry point, the module-scope variables that its functions refer to.
    pub fn used_globals(&self) -> &[Vec<VariableInfo>] {
        self.used_globals.get_or_init(|| self.find_used_globals())
    }

    /// Walks the call graph from each entry point. Instead of a set that each walk would have to
    /// clear, every function and variable remembers the last entry point that came to it.
    fn find_used_globals(&self) -> Vec<Vec<VariableInfo>> {
        let globals: Vec<VariableInfo> = self.globals().collect();
        let globals_by_function = self.globals_by_function(&globals);
        let mut global_visitors = vec![None; globals.len()];
        let mut function_visitors = vec![None; globals_by_function.len()];
        let mut work = 0;
        let mut used_by_entry = Vec::new();
        for (index, entry) in self.calls.entry_points.iter().enumerate() {
            let is_first_visit =
                |visitor: &mut Option<usize>| visitor.replace(index) != Some(index);
            let mut used = Vec::new();
            let mut pending: Vec<u32> = self.calls.index(entry.function).into_iter().collect();
            while let Some(function) = pending.pop()
                && work <= MAX_REACH
            {
                if !is_first_visit(&mut function_visitors[function as usize]) {
                    continue;
                }
                let own_globals = &globals_by_function[function as usize];
                for &global in own_globals {
                    if is_first_visit(&mut global_visitors[global]) {
                        used.push(globals[global]);
                    }
                }
                let callees = self.calls.graph.successors(function);
                pending.extend(callees);
                work += own_globals.len() + callees.len();
            }
            used_by_entry.push(used);
        }
        if work > MAX_REACH {
            self.report(error!(
                "limit",
                "the entry points together reach over {MAX_REACH} calls and variables"
            ));
        }
        used_by_entry
    }

    /// For each function, the indices in `globals` of those that its own code refers to, each once.
    fn globals_by_function(&self, globals: &[VariableInfo]) -> Vec<Vec<usize>> {
        let mut indices = IdMap::default();
        for (index, global) in globals.iter().enumerate() {
            indices.insert(global.id, index);
        }
        // The uses of one function are together, so its last user shows whether a use is new.
        let mut last_users = vec![u32::MAX; globals.len()];
        let mut by_function = vec![Vec::new(); self.calls.functions.len()];
        for &(function, id) in self.global_uses.get().into_iter().flatten() {
            if let Some(&index) = indices.get(id)
                && mem::replace(&mut last_users[index], function) != function
            {
                by_function[function as usize].push(index);
            }
        }
        by_function
    }
}

/// The execution models that have workgroups.
pub(crate) const WORKGROUP_MODELS: &[ExecutionModel] =
    list!(ExecutionModel: GLCompute MeshEXT TaskEXT MeshNV TaskNV);
