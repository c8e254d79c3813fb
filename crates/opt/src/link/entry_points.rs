//! Keeps each entry point what it was: its own name, its own workgroup size, and an interface that
//! lists all it uses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{Constants, InstId, Module, Place, Section, reflect};
use spirula_spec::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Version};

use super::{Linker, remove_all};

const MODELS_WITH_WORKGROUPS: [ExecutionModel; 6] = [
    ExecutionModel::GLCompute,
    ExecutionModel::Kernel,
    ExecutionModel::TaskNV,
    ExecutionModel::MeshNV,
    ExecutionModel::TaskEXT,
    ExecutionModel::MeshEXT,
];

/// A constant that is decorated as the built-in `WorkgroupSize`.
struct SizeConstant {
    id: Id,
    declaration: InstId,
    decoration: InstId,
}

impl SizeConstant {
    fn of(module: &Module, declaration: InstId) -> Option<Self> {
        if !module.op(declaration).is_constant() {
            return None;
        }
        let id = module.result(declaration)?;
        let stated = module.decorations(id).find(|stated| {
            stated.decoration == Decoration::BuiltIn
                && stated.parameters == [BuiltIn::WorkgroupSize.0]
        })?;
        Some(Self {
            id,
            declaration,
            decoration: stated.inst,
        })
    }
}

impl Linker<'_> {
    pub(super) fn check_entry_points(&mut self) {
        let mut known = FxHashMap::default();
        for entry in reflect::entry_points(&self.module) {
            if let Some(other) = known.insert((entry.model, entry.name.clone()), entry.inst) {
                let message = format!(
                    "there are two {} entry points called {:?}",
                    entry.model, entry.name
                );
                let error = Diagnostic::error("duplicate-entry-point", message)
                    .at(self.location(entry.inst, "defined here"))
                    .at(self.location(other, "and here"));
                self.errors.push(error);
            }
        }
    }

    /// A `WorkgroupSize` constant sizes every entry point of its module. Where it would now reach
    /// another input's, it becomes an execution mode of its own input's. Returns whether any did.
    pub(super) fn keep_workgroup_sizes(&mut self) -> Result<bool> {
        let sizes: Vec<SizeConstant> = self
            .module
            .section(Section::Globals)
            .filter_map(|inst| SizeConstant::of(&self.module, inst))
            .collect();
        let mut entries = reflect::entry_points(&self.module);
        entries.retain(|entry| MODELS_WITH_WORKGROUPS.contains(&entry.model));
        let inputs_with_sizes = sizes.iter().map(|size| self.input_of(size.declaration));
        let inputs_with_entries = entries.iter().map(|entry| self.input_of(entry.inst));
        let inputs: FxHashSet<usize> = inputs_with_sizes.chain(inputs_with_entries).collect();
        if sizes.is_empty() || inputs.len() == 1 {
            return Ok(false);
        }

        let constants = Constants::fixed(&self.module);
        for size in sizes {
            // Several entry points may share a function, and so its execution modes.
            let mut sized_functions = FxHashSet::default();
            for entry in &entries {
                if self.input_of(entry.inst) == self.input_of(size.declaration)
                    && sized_functions.insert(entry.function)
                {
                    self.set_workgroup_size(entry.function, &size, &constants)?;
                }
            }
            self.module.remove(size.decoration);
        }
        Ok(true)
    }

    /// Gives a function the execution mode that says what `size` does.
    fn set_workgroup_size(
        &mut self,
        function: Id,
        size: &SizeConstant,
        constants: &Constants,
    ) -> Result<()> {
        let extent = |axis| Some(constants.get(size.id)?.part(axis)?.bits()? as u32);
        if let Some(extents) = (0..3).map(extent).collect() {
            return replace_size_mode(
                &mut self.module,
                function,
                ExecutionMode::LocalSize,
                extents,
            );
        }
        let declaration = self.module.inst(size.declaration);
        if let Some(composite) = declaration.view::<view::SpecConstantComposite>()
            && self.module.version() >= Version::new(1, 2)
        {
            let extents = composite.constituents.words().to_vec();
            return replace_size_mode(
                &mut self.module,
                function,
                ExecutionMode::LocalSizeId,
                extents,
            );
        }
        let message =
            "a specialisable WorkgroupSize would also size the entry points of another module";
        let help =
            "from SPIR-V 1.2 the linker turns a composite of three constants into LocalSizeId";
        Err(Diagnostic::error("workgroup-size", message)
            .at(self.location(size.declaration, "declared here"))
            .help(help))
    }

    /// Adds to each interface the variables that its entry point now uses through another input's
    /// functions.
    pub(super) fn complete_interfaces(&mut self) -> Result<()> {
        let module = &mut self.module;
        let lists_all_classes = module.version() >= Version::new(1, 4);
        for entry in reflect::entry_points(module) {
            let mut interface = entry.interface.to_vec();
            for variable in entry.variables(module) {
                let is_input_or_output = matches!(
                    variable.storage_class,
                    StorageClass::Input | StorageClass::Output
                );
                if lists_all_classes || is_input_or_output {
                    interface.push(variable.result);
                }
            }
            let mut seen = FxHashSet::default();
            interface.retain(|&id| seen.insert(id));

            let operands = module.inst(entry.inst).arguments();
            let before_interface = operands[..operands.len() - entry.interface.len()].to_vec();
            module.replace(entry.inst, Op::EntryPoint, &(before_interface, interface))?;
        }
        Ok(())
    }
}

/// Gives a function `mode`, which is `LocalSize` or `LocalSizeId`, in place of either.
fn replace_size_mode(
    module: &mut Module,
    function: Id,
    mode: ExecutionMode,
    extents: Vec<u32>,
) -> Result<()> {
    let is_size_of_function = |&inst: &InstId| match *module.inst(inst).arguments() {
        [target, old_mode, ..] => {
            target == function.get()
                && matches!(
                    ExecutionMode(old_mode),
                    ExecutionMode::LocalSize | ExecutionMode::LocalSizeId
                )
        }
        _ => false,
    };
    let old_modes = module
        .section(Section::ExecutionModes)
        .filter(is_size_of_function)
        .collect();
    remove_all(module, old_modes);
    let op = if mode == ExecutionMode::LocalSizeId {
        Op::ExecutionModeId
    } else {
        Op::ExecutionMode
    };
    let place = Place::Section(Section::ExecutionModes);
    module.insert(place, op, &(function, mode, extents))?;
    Ok(())
}
