//! Puts back the order that a module's layout demands, once imports have given way to definitions.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{InstId, Module, Place, Section};

use super::Linker;
use super::symbols::Resolution;

/// Which globals must be declared before which.
struct Dependencies<'m> {
    module: &'m Module,
    globals: FxHashSet<InstId>,
    /// The definitions that have taken the place of imports. Only these may now come after a user.
    replacements: FxHashSet<Id>,
    /// The `OpTypeForwardPointer` of each pointer type that has one.
    forward_declarations: FxHashMap<Id, InstId>,
}

impl<'m> Dependencies<'m> {
    fn new(module: &'m Module, resolution: &Resolution) -> Self {
        let mut forward_declarations = FxHashMap::default();
        for inst in module.section(Section::Globals) {
            if let Some(forward) = module.inst(inst).view::<view::TypeForwardPointer>() {
                forward_declarations.insert(forward.pointer_type.id(), inst);
            }
        }
        Self {
            module,
            globals: module.section(Section::Globals).collect(),
            replacements: resolution
                .replacements
                .iter()
                .map(|replacement| replacement.new)
                .collect(),
            forward_declarations,
        }
    }

    /// The globals that must come before `user`.
    fn of(&self, user: InstId) -> impl Iterator<Item = InstId> {
        self.module.used_ids(user).filter_map(move |(_, id)| {
            let def = self
                .module
                .def(id)
                .filter(|def| self.globals.contains(def))?;
            if def < user || self.replacements.contains(&id) {
                return Some(def);
            }
            // The user referred ahead in its own input, as a pointer's forward declaration allows.
            self.forward_declarations
                .get(&id)
                .copied()
                .filter(|&declaration| declaration < user)
        })
    }
}

/// A step of a depth-first search.
enum Visit {
    Enter(InstId),
    Leave(InstId),
}

enum Progress {
    /// It is on the search's path.
    Entered,
    Placed,
}

impl Linker<'_> {
    /// Sorts the globals topologically. That moves each variable that an earlier global now refers
    /// to, and whatever that needs, in front of its user.
    pub(super) fn order_globals(&mut self, resolution: &Resolution) -> Result<()> {
        let dependencies = Dependencies::new(&self.module, resolution);
        let mut progress = FxHashMap::default();
        let mut order = Vec::new();
        let mut stack: Vec<Visit> = self
            .module
            .section(Section::Globals)
            .map(Visit::Enter)
            .collect();
        stack.reverse();
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Leave(inst) => {
                    progress.insert(inst, Progress::Placed);
                    order.push(inst);
                }
                Visit::Enter(inst) => match progress.get(&inst) {
                    None => {
                        progress.insert(inst, Progress::Entered);
                        stack.push(Visit::Leave(inst));
                        stack.extend(dependencies.of(inst).map(Visit::Enter));
                    }
                    Some(Progress::Entered) => return Err(self.cycle_error(inst)),
                    Some(Progress::Placed) => {}
                },
            }
        }
        for inst in order {
            self.module.move_to(inst, Place::Section(Section::Globals));
        }
        Ok(())
    }

    fn cycle_error(&self, inst: InstId) -> Diagnostic {
        let message =
            "the initialisers of variables refer to each other, which one module cannot hold";
        Diagnostic::error("initializer-cycle", message).at(self.location(inst, "this needs itself"))
    }

    /// Moves the functions that are only declared in front of those that are defined.
    pub(super) fn order_functions(&mut self) {
        let module = &mut self.module;
        let (declared, defined): (Vec<_>, Vec<_>) = module
            .functions()
            .partition(|&function| module.blocks(function).next().is_none());
        if let Some(&first_defined) = defined.first() {
            for function in declared {
                module.move_to(function, Place::Before(first_defined));
            }
        }
    }
}
