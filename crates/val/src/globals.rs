//! Variables of either kind, and which module-scope ones the code of each entry point uses.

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
pub(crate) struct Declared {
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
    pub fn declared(&self, id: Id) -> Option<Declared> {
        let inst = self.def(id)?;
        let (class, ty, initializer) = match self.inst(inst).view::<view::Variable>() {
            Some(it) => (
                it.storage_class,
                self.pointee(it.result_type),
                it.initializer,
            ),
            None => {
                let it: view::UntypedVariableKHR = self.inst(inst).view()?;
                (it.storage_class, it.data_type, it.initializer)
            }
        };
        let inner = ty.map(|ty| self.innermost(ty));
        Some(Declared {
            id,
            inst,
            class,
            ty,
            inner,
            initialised: initializer.is_some(),
        })
    }

    /// The module-scope variables.
    pub fn globals(&self) -> impl Iterator<Item = Declared> {
        let is_variable = |&inst: &InstId| is!(self.op(inst), Op: Variable | UntypedVariableKHR);
        self.section(Section::Globals)
            .filter(is_variable)
            .filter_map(|inst| self.declared(self.inst(inst).result()?))
    }

    /// The variables that an entry point lists, each once.
    pub fn listed(&self, entry: &EntryPoint) -> Vec<Declared> {
        let mut seen = FxHashSet::default();
        entry
            .interface
            .iter()
            .filter(|&&id| seen.insert(id))
            .filter_map(|&id| self.declared(id))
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
    pub fn used_globals(&self) -> &[Vec<Declared>] {
        self.used_globals.get_or_init(|| {
            let globals = self.globals().collect::<Vec<_>>();
            let mut indices = IdMap::default();
            for (index, global) in globals.iter().enumerate() {
                indices.insert(global.id, index as u32);
            }
            // A stamp says who last took a variable or a function, so that none has to clear a set.
            let mut stamps = vec![usize::MAX; globals.len()];
            let mut by_function = vec![Vec::new(); self.calls.functions.len()];
            for &(function, id) in self.global_uses.get().into_iter().flatten() {
                if let Some(&index) = indices.get(id)
                    && std::mem::replace(&mut stamps[index as usize], function as usize)
                        != function as usize
                {
                    by_function[function as usize].push(index as usize);
                }
            }
            stamps.fill(usize::MAX);
            let mut visited = vec![usize::MAX; by_function.len()];
            let mut work = 0;
            let of_entry = |(stamp, entry): (usize, &EntryPoint)| {
                let mut used = Vec::new();
                let mut pending = Vec::from_iter(self.calls.index(entry.function));
                while let Some(function) = pending.pop().filter(|_| work <= MAX_REACH) {
                    if std::mem::replace(&mut visited[function as usize], stamp) != stamp {
                        let fresh = |&&index: &&usize| {
                            std::mem::replace(&mut stamps[index], stamp) != stamp
                        };
                        used.extend(
                            by_function[function as usize]
                                .iter()
                                .filter(fresh)
                                .map(|&index| globals[index]),
                        );
                        pending.extend(self.calls.graph.successors(function));
                        work += by_function[function as usize].len()
                            + self.calls.graph.successors(function).len();
                    }
                }
                used
            };
            let used = self
                .calls
                .entry_points
                .iter()
                .enumerate()
                .map(of_entry)
                .collect();
            if work > MAX_REACH {
                self.report(error!(
                    "limit",
                    "the entry points together reach over {MAX_REACH} calls and variables"
                ));
            }
            used
        })
    }
}

/// The execution models that have workgroups.
pub(crate) const WORKGROUP_MODELS: &[ExecutionModel] = {
    use ExecutionModel as M;
    &[M::GLCompute, M::MeshEXT, M::TaskEXT, M::MeshNV, M::TaskNV]
};
