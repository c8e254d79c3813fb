//! Keeps each entry point what it was: its own name, its own workgroup size, and an interface that lists all it uses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{Constants, InstId, Place, Section, reflect};
use spirula_spec::{
    BuiltIn, Decoration, ExecutionMode, ExecutionModel as Model, Op, StorageClass, Version,
};

use super::Linker;

const HAVE_WORKGROUPS: &[Model] = &[
    Model::GLCompute,
    Model::Kernel,
    Model::TaskNV,
    Model::MeshNV,
    Model::TaskEXT,
    Model::MeshEXT,
];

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
                    .at(self.place(entry.inst, "defined here"));
                self.errors.push(error.at(self.place(other, "and here")));
            }
        }
    }

    /// A `WorkgroupSize` constant sizes every entry point of its module. Where it would now reach another input's, it
    /// becomes an execution mode of its own input's. Returns whether any did.
    pub(super) fn keep_workgroup_sizes(&mut self) -> Result<bool> {
        let module = &self.module;
        let sizes = module
            .section(Section::Globals)
            .filter(|&inst| module.op(inst).is_constant())
            .filter_map(|inst| {
                let id = module.inst(inst).result()?;
                let mut stated = module
                    .decorations(id)
                    .filter(|it| it.decoration == Decoration::BuiltIn);
                Some((
                    id,
                    inst,
                    stated
                        .find(|it| it.parameters == [BuiltIn::WorkgroupSize.0])?
                        .inst,
                ))
            });
        let sizes: Vec<(Id, InstId, InstId)> = sizes.collect();
        let mut entries = reflect::entry_points(module);
        entries.retain(|entry| HAVE_WORKGROUPS.contains(&entry.model));
        let involved = sizes
            .iter()
            .map(|size| size.1)
            .chain(entries.iter().map(|entry| entry.inst));
        if sizes.is_empty()
            || FxHashSet::from_iter(involved.map(|inst| self.input_of(inst))).len() == 1
        {
            return Ok(false);
        }
        let constants = Constants::fixed(module);
        for (id, constant, decoration) in sizes {
            let own = entries
                .iter()
                .filter(|entry| self.input_of(entry.inst) == self.input_of(constant));
            let mut seen = FxHashSet::default();
            for function in own
                .map(|entry| entry.function)
                .filter(|&function| seen.insert(function))
                .collect::<Vec<_>>()
            {
                self.set_workgroup_size(function, id, constant, &constants)?;
            }
            self.module.remove(decoration);
        }
        Ok(true)
    }

    fn set_workgroup_size(
        &mut self,
        function: Id,
        size: Id,
        constant: InstId,
        constants: &Constants,
    ) -> Result<()> {
        let fixed = (0..3)
            .map(|axis| Some(constants.get(size)?.part(axis)?.bits()? as u32))
            .collect::<Option<Vec<_>>>();
        let (op, mode, operands) = match (
            fixed,
            self.module
                .inst(constant)
                .view::<view::SpecConstantComposite>(),
        ) {
            (Some(numbers), _) => (Op::ExecutionMode, ExecutionMode::LocalSize, numbers),
            (_, Some(parts)) if self.module.version() >= Version::new(1, 2) => (
                Op::ExecutionModeId,
                ExecutionMode::LocalSizeId,
                parts.constituents.words().to_vec(),
            ),
            _ => {
                let message = "a specialisable WorkgroupSize would also size the entry points of another module";
                return Err(Diagnostic::error("workgroup-size", message)
                    .at(self.place(constant, "declared here"))
                    .help("from SPIR-V 1.2 the linker turns a composite of three constants into LocalSizeId"));
            }
        };
        let module = &mut self.module;
        let is_size = |&inst: &InstId| {
            let sizes = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId];
            sizes.iter().any(|mode| {
                module
                    .inst(inst)
                    .arguments()
                    .starts_with(&[function.get(), mode.0])
            })
        };
        module
            .section(Section::ExecutionModes)
            .filter(is_size)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|inst| module.remove(inst));
        module
            .insert(
                Place::Section(Section::ExecutionModes),
                op,
                &(function, mode, operands),
            )
            .map(drop)
    }

    pub(super) fn complete_interfaces(&mut self) -> Result<()> {
        let module = &mut self.module;
        for entry in reflect::entry_points(module) {
            let is_listed = |variable: &view::Variable| {
                module.version() >= Version::new(1, 4)
                    || matches!(
                        variable.storage_class,
                        StorageClass::Input | StorageClass::Output
                    )
            };
            let used = entry
                .variables(module)
                .into_iter()
                .filter(is_listed)
                .map(|variable| variable.result);
            let mut seen = FxHashSet::default();
            let interface = entry
                .interface
                .iter()
                .copied()
                .chain(used)
                .filter(|&id| seen.insert(id))
                .collect::<Vec<_>>();
            let words = module.inst(entry.inst).arguments();
            let head = words[..words.len() - entry.interface.len()].to_vec();
            module.replace(entry.inst, Op::EntryPoint, &(head, interface))?;
        }
        Ok(())
    }
}
