//! The linker: several modules become one, in which each import is the function or variable that
//! another exports.
//!
//! The inputs are joined into one module with all their ids apart, and everything after that is an
//! edit of it. The checks of symbols and entry points come before the first edit, while each
//! instruction can still be traced to its input.

mod bind;
mod entry_points;
mod equal;
mod join;
mod order;
mod symbols;

use rustc_hash::FxHashMap;
use spirula_binary::{Binary, Diagnostic, Id, Location, Result};
use spirula_ir::{InstId, Module};

use equal::EquivalenceClasses;
use join::Origins;

/// The choices of [`link`]. Each is the flag of `spirv-link` with the same name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LinkOptions {
    /// Exports stay exported, so that the result can be linked again.
    pub create_library: bool,
    /// An import that nothing exports stays an import.
    pub allow_partial_linkage: bool,
    /// A function may be imported with pointers to other types than its definition has. Calls to it
    /// then cast them.
    pub allow_pointer_mismatch: bool,
    /// The inputs may have different SPIR-V versions, and the result gets the highest.
    pub use_highest_version: bool,
}

/// Links modules, each given with the name that errors call it by. Fails with every independent
/// error; a location's `file` is one of those names, and its `word` is in that input.
pub fn link(
    inputs: &[(&str, &Binary<'_>)],
    options: &LinkOptions,
) -> Result<Module, Vec<Diagnostic>> {
    let (module, origins) = join::join(inputs, options)?;
    let mut linker = Linker {
        module,
        origins,
        options,
        errors: Vec::new(),
    };
    if let Err(error) = linker.run() {
        linker.errors.push(error);
    }
    if linker.errors.is_empty() {
        Ok(linker.module)
    } else {
        Err(linker.errors)
    }
}

struct Linker<'a> {
    module: Module,
    origins: Origins<'a>,
    options: &'a LinkOptions,
    /// The errors after which checking can go on.
    errors: Vec<Diagnostic>,
}

impl Linker<'_> {
    fn run(&mut self) -> Result<()> {
        let mut classes = EquivalenceClasses::new(&self.module)?;
        self.check_entry_points();
        let resolution = self.resolve_symbols(&classes);
        if !self.errors.is_empty() {
            return Ok(());
        }
        // A constant that loses its `WorkgroupSize` decoration may then be equal to others.
        if self.keep_workgroup_sizes()? {
            classes = EquivalenceClasses::new(&self.module)?;
        }
        classes.merge(&mut self.module)?;
        bind::bind_symbols(&mut self.module, &resolution)?;
        self.order_globals(&resolution)?;
        self.order_functions();
        self.complete_interfaces()?;
        compact_ids(&mut self.module)
    }

    /// Where an instruction stood in its input.
    fn location(&self, inst: InstId, label: &str) -> Location {
        self.origins
            .locate(self.module.inst(inst).at())
            .label(label)
    }

    /// The index of the input that an instruction came from.
    fn input_of(&self, inst: InstId) -> usize {
        self.origins.input_of(self.module.inst(inst).at())
    }
}

/// Numbers the ids from 1, in the order in which they first appear.
fn compact_ids(module: &mut Module) -> Result<()> {
    let mut new_ids = FxHashMap::default();
    module.renumber(|old| {
        let next = Id::new(new_ids.len() as u32 + 1).unwrap_or(old);
        *new_ids.entry(old).or_insert(next)
    })
}

/// Makes every use of `old` a use of `new`, and removes its definition with its names and
/// decorations.
fn substitute(module: &mut Module, old: Id, new: Id) {
    module.replace_uses(old, new);
    if let Some(def) = module.def(old) {
        module.remove(def);
    }
}

fn remove_all(module: &mut Module, insts: Vec<InstId>) {
    for inst in insts {
        module.remove(inst);
    }
}
