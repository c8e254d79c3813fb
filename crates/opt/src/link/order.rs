//! Puts back the order that a module's layout demands, once imports have given way to definitions.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::Op;

use super::Linker;
use super::symbols::Resolution;

impl Linker<'_> {
    /// Moves each variable that an earlier global now refers to, and whatever that needs, in front of its user.
    pub(super) fn order_globals(&mut self, resolution: &Resolution) -> Result<()> {
        let module = &self.module;
        let bound = FxHashSet::from_iter(resolution.bindings.iter().map(|binding| binding.1));
        let forward = module.section(Section::Globals).filter_map(|inst| {
            Some((
                module
                    .inst(inst)
                    .view::<view::TypeForwardPointer>()?
                    .pointer_type
                    .id(),
                inst,
            ))
        });
        let forward = FxHashMap::from_iter(forward);
        let globals = FxHashSet::from_iter(module.section(Section::Globals));
        let need =
            |user: InstId, id: Id| match module.def(id).filter(|def| globals.contains(def))? {
                def if def < user || bound.contains(&id) => Some(def),
                _ => forward
                    .get(&id)
                    .copied()
                    .filter(|&declaration| declaration < user),
            };

        // Whether each global that the walk has come to is in `order` yet.
        let mut placed = FxHashMap::default();
        let mut order = Vec::new();
        for root in module.section(Section::Globals) {
            let mut stack = vec![(root, false)];
            while let Some((inst, is_leaving)) = stack.pop() {
                match (is_leaving, placed.get(&inst)) {
                    (true, _) => {
                        placed.insert(inst, true);
                        order.push(inst);
                    }
                    (_, None) => {
                        placed.insert(inst, false);
                        stack.push((inst, true));
                        stack.extend(
                            module
                                .used_ids(inst)
                                .filter_map(|(_, id)| Some((need(inst, id)?, false))),
                        );
                    }
                    (_, Some(true)) => {}
                    (_, Some(false)) => {
                        let message = "the initialisers of variables refer to each other, which one module cannot hold";
                        return Err(Diagnostic::error("initializer-cycle", message)
                            .at(self.place(inst, "this needs itself")));
                    }
                }
            }
        }
        order
            .into_iter()
            .for_each(|inst| self.module.move_to(inst, Place::Section(Section::Globals)));
        Ok(())
    }

    /// Moves the functions that are only declared in front of those that are defined.
    pub(super) fn order_functions(&mut self) {
        let module = &mut self.module;
        let (declared, defined): (Vec<_>, Vec<_>) = module.functions().partition(|&function| {
            module
                .children(function)
                .all(|inst| module.op(inst) != Op::Label)
        });
        if let Some(&first) = defined.first() {
            declared
                .into_iter()
                .for_each(|function| module.move_to(function, Place::Before(first)));
        }
    }
}
