//! Entry points: choosing one, its workgroup size, and the functions and variables that it reaches.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_spec::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use super::Resource;
use crate::{Constants, InstId, Layouts, Module, Section};

/// An entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub model: ExecutionModel,
    /// Its function.
    pub function: Id,
    /// The variables that it lists.
    pub interface: Vec<Id>,
    /// Its execution modes, each with the words of its parameters.
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
    /// Its `OpEntryPoint`.
    pub inst: InstId,
}

/// The module's entry points.
pub fn entry_points(module: &Module) -> Vec<EntryPoint> {
    let mut modes_by_function = FxHashMap::<u32, Vec<_>>::default();
    for inst in module.section(Section::ExecutionModes) {
        if let [function, mode, parameters @ ..] = module.inst(inst).arguments() {
            let modes = modes_by_function.entry(*function).or_default();
            modes.push((ExecutionMode(*mode), parameters.to_vec()));
        }
    }
    let describe = |inst| {
        let declared: view::EntryPoint = module.inst(inst).view()?;
        let modes = modes_by_function.get(&declared.entry_point.get());
        Some(EntryPoint {
            name: declared.name.to_str().into(),
            model: declared.execution_model,
            function: declared.entry_point,
            interface: declared.interface.collect(),
            modes: modes.cloned().unwrap_or_default(),
            inst,
        })
    };
    module
        .section(Section::EntryPoints)
        .filter_map(describe)
        .collect()
}

/// The entry point called `name`, or with no name the only one. A compute shader wins over another
/// stage's namesake.
pub fn entry_point(module: &Module, name: Option<&str>) -> Result<EntryPoint> {
    choose_entry_point(entry_points(module), name)
}

/// As [`entry_point`], among those of one stage.
pub fn stage_entry_point(
    module: &Module,
    name: Option<&str>,
    model: ExecutionModel,
) -> Result<EntryPoint> {
    let mut candidates = entry_points(module);
    candidates.retain(|entry| entry.model == model);
    if candidates.is_empty() {
        let message = format!("the module has no {model} entry point");
        return Err(Diagnostic::error("no-entry-point", message));
    }
    choose_entry_point(candidates, name)
}

fn choose_entry_point(candidates: Vec<EntryPoint>, name: Option<&str>) -> Result<EntryPoint> {
    if candidates.is_empty() {
        return Err(Diagnostic::error(
            "no-entry-point",
            "the module has no entry point",
        ));
    }
    let matching = candidates.iter().filter(|entry| match name {
        Some(name) => entry.name == name,
        None => candidates.len() == 1,
    });
    if let Some(entry) = matching.min_by_key(|entry| entry.model != ExecutionModel::GLCompute) {
        return Ok(entry.clone());
    }
    let choices: Vec<String> = candidates
        .iter()
        .map(|entry| format!("`{}` ({})", entry.name, entry.model))
        .collect();
    let choices = choices.join(", ");
    let message = match name {
        Some(name) => format!("there is no entry point `{name}`; the module has {choices}"),
        None => format!("the module has several entry points: {choices}"),
    };
    Err(Diagnostic::usage("no-entry-point", message))
}

/// The constant that is decorated as `WorkgroupSize`.
fn workgroup_size_constant(module: &Module) -> Option<Id> {
    let built_in = |id| {
        module
            .decoration_value(id, Decoration::BuiltIn)
            .map(BuiltIn)
    };
    module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst).is_constant())
        .filter_map(|inst| module.result(inst))
        .find(|&id| built_in(id) == Some(BuiltIn::WorkgroupSize))
}

impl EntryPoint {
    /// The parameters of one of its execution modes.
    pub fn mode(&self, mode: ExecutionMode) -> Option<&[u32]> {
        let (_, parameters) = self.modes.iter().find(|(stated, _)| *stated == mode)?;
        Some(parameters)
    }

    /// Its workgroup size. A `WorkgroupSize` constant overrides `LocalSize` and `LocalSizeId`.
    pub fn workgroup_size(&self, module: &Module, constants: &Constants) -> Option<[u32; 3]> {
        let built_in = workgroup_size_constant(module).and_then(|id| constants.get(id));
        let size_along = |axis: usize| {
            let size = if let Some(built_in) = built_in {
                built_in.part(axis as u32)?.bits()?
            } else if let Some(ids) = self.mode(ExecutionMode::LocalSizeId) {
                constants.bits(Id::new(*ids.get(axis)?)?)?
            } else {
                u64::from(*self.mode(ExecutionMode::LocalSize)?.get(axis)?)
            };
            u32::try_from(size).ok()
        };
        Some([size_along(0)?, size_along(1)?, size_along(2)?])
    }

    /// The `SpecId` that sets each axis of its workgroup size, where one does so directly.
    pub fn workgroup_size_ids(&self, module: &Module) -> [Option<u32>; 3] {
        let ids = match workgroup_size_constant(module).and_then(|id| module.def_inst(id)) {
            Some(built_in) => built_in.arguments(),
            None => self.mode(ExecutionMode::LocalSizeId).unwrap_or_default(),
        };
        std::array::from_fn(|axis| {
            let id = Id::new(*ids.get(axis)?)?;
            module.decoration_value(id, Decoration::SpecId)
        })
    }

    /// Its function and every function that it may call.
    pub fn functions(&self, module: &Module) -> Vec<InstId> {
        let mut functions: Vec<InstId> = module.def(self.function).into_iter().collect();
        let mut seen = FxHashSet::from_iter([self.function]);
        let mut searched = 0;
        while let Some(&caller) = functions.get(searched) {
            for inst in module.subtree(caller) {
                if let Some(call) = module.inst(inst).view::<view::FunctionCall>()
                    && seen.insert(call.function)
                {
                    functions.extend(module.def(call.function));
                }
            }
            searched += 1;
        }
        functions
    }

    /// The module-scope variables that its code refers to, in the order of their declaration.
    pub fn variables(&self, module: &Module) -> Vec<view::Variable> {
        let is_debug_info = |inst| {
            module
                .ext_inst(module.inst(inst))
                .is_some_and(|ext| ext.set.is_debug_info())
        };
        let mut used = FxHashSet::default();
        for function in self.functions(module) {
            for inst in module
                .subtree(function)
                .filter(|&inst| !is_debug_info(inst))
            {
                let ids = module.used_ids(inst).map(|(_, id)| id);
                used.extend(ids.filter(|&id| module.op_of(id) == Op::Variable));
            }
        }
        let mut variables: Vec<view::Variable> = module.views(Section::Globals).collect();
        // An initialiser may be the address of an earlier variable.
        for variable in variables.iter().rev() {
            if used.contains(&variable.result) {
                used.extend(variable.initializer);
            }
        }
        variables.retain(|variable| used.contains(&variable.result));
        variables
    }

    /// The resources that its code refers to, in the order of their declaration.
    pub fn resources(&self, module: &Module, constants: &Constants) -> Result<Vec<Resource>> {
        let mut layouts = Layouts::new(module, constants);
        let mut resources = Vec::new();
        for variable in self.variables(module) {
            resources.extend(Resource::new(module, constants, &mut layouts, &variable)?);
        }
        Ok(resources)
    }
}
