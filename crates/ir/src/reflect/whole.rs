//! A whole module's interface at once, whether or not an entry point uses it.
//!
//! A type with no layout, such as an array whose length is 0 until it is specialised, spoils only
//! its own variable.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Id, Severity, TypeId, view};
use spirula_spec::{BuiltIn, Decoration, StorageClass};

use super::{EntryPoint, Resource, SpecConstant, entry_points, spec_constants};
use crate::{
    Constants, Decorated, Layout, Layouts, MAX_TYPE_DEPTH, Module, Section, SpecValues, Type,
};

/// What a module offers and needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflection {
    /// The entry points.
    pub stages: Vec<Stage>,
    /// The descriptors and the push constants.
    pub resources: Vec<Resource>,
    /// The specialisation constants.
    pub spec_constants: Vec<SpecConstant>,
    /// The inputs, the outputs and the variables in workgroup memory.
    pub variables: Vec<Variable>,
    /// What each type of buffer device address points to, by the pointer's type.
    pub pointees: Vec<(TypeId, Arc<Layout>)>,
    /// Why each layout that is missing could not be worked out.
    pub warnings: Vec<Diagnostic>,
}

/// An entry point, and what it takes to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The entry point.
    pub entry: EntryPoint,
    /// Its workgroup size, if it has workgroups.
    pub workgroup_size: Option<[u32; 3]>,
    /// The `SpecId` that sets each axis of that.
    pub workgroup_size_ids: [Option<u32>; 3],
    /// The bytes of workgroup memory that it uses, laid out as std430. Blocks share their bytes.
    pub workgroup_memory: Option<u64>,
    /// The variables that its code refers to, and the inputs and outputs that it lists. They
    /// ascend.
    pub uses: Vec<Id>,
}

/// A module-scope variable that the host does not supply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// The variable.
    pub id: Id,
    /// Its name, or else its type's.
    pub name: Option<String>,
    /// `Input`, `Output` or `Workgroup`.
    pub class: StorageClass,
    /// Its type.
    pub layout: Option<Arc<Layout>>,
    /// How it is matched.
    pub slot: Slot,
    /// The members that are matched by themselves, as in `gl_PerVertex`, each with its name.
    pub members: Vec<(Option<String>, Slot)>,
}

/// The decorations that match an input with an output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// Its `Location`.
    pub location: Option<u32>,
    /// Its `Component`.
    pub component: Option<u32>,
    /// The built-in that it is.
    pub built_in: Option<BuiltIn>,
}

impl Slot {
    fn record(&mut self, decorated: Decorated<'_>) {
        let value = decorated.parameters.first().copied();
        match decorated.decoration {
            Decoration::Location => self.location = value,
            Decoration::Component => self.component = value,
            Decoration::BuiltIn => self.built_in = value.map(BuiltIn),
            _ => {}
        }
    }
}

impl Reflection {
    /// Describes `module`, with `values` for the specialisation constants that it names and
    /// defaults for the others.
    pub fn new(module: &Module, values: &SpecValues) -> Self {
        let constants = Constants::specialised(module, values);
        let mut layouts = Layouts::new(module, &constants);
        let mut warnings = Vec::new();
        let mut layout_of = |ty: TypeId| match layouts.of(ty) {
            Ok(layout) => Some(layout),
            Err(mut error) => {
                error.severity = Severity::Warning;
                if warnings.last() != Some(&error) {
                    warnings.push(error);
                }
                None
            }
        };

        let mut resources = Vec::new();
        let mut variables = Vec::new();
        for variable in module.views::<view::Variable>(Section::Globals) {
            let is_listed = matches!(
                variable.storage_class,
                StorageClass::Input | StorageClass::Output | StorageClass::Workgroup
            );
            if let Some(mut resource) = Resource::without_layout(module, &constants, &variable) {
                if resource.is_buffer() {
                    resource.layout = layout_of(resource.ty);
                }
                resources.push(resource);
            } else if is_listed && let Some(ty) = module.pointee(variable.result_type) {
                variables.push(Variable::new(module, &variable, ty, layout_of(ty)));
            }
        }
        let pointees = module
            .views::<view::TypePointer>(Section::Globals)
            .filter(|pointer| pointer.storage_class == StorageClass::PhysicalStorageBuffer)
            .filter_map(|pointer| Some((pointer.result, layout_of(pointer.ty)?)))
            .collect();
        let stages = entry_points(module)
            .into_iter()
            .map(|entry| Stage::new(module, &constants, entry, &variables))
            .collect();
        Self {
            stages,
            resources,
            spec_constants: spec_constants(module),
            variables,
            pointees,
            warnings,
        }
    }
}

impl Variable {
    fn new(
        module: &Module,
        variable: &view::Variable,
        ty: TypeId,
        layout: Option<Arc<Layout>>,
    ) -> Self {
        let id = variable.result;
        let innermost = innermost_element(module, ty);
        let mut slot = Slot::default();
        for decorated in module.decorations(id) {
            slot.record(decorated);
        }
        let name = module.name(id).or_else(|| module.name(innermost.id()));
        Self {
            id,
            name: name.map(String::from),
            class: variable.storage_class,
            layout,
            slot,
            members: members_with_slots(module, innermost),
        }
    }
}

/// The type inside any arrays.
fn innermost_element(module: &Module, ty: TypeId) -> TypeId {
    let element = |&outer: &TypeId| match module.ty(outer) {
        Type::Array { element, .. } => Some(element),
        _ => None,
    };
    let nested = std::iter::successors(Some(ty), element);
    nested.take(MAX_TYPE_DEPTH).last().unwrap_or(ty)
}

/// The name and slot of each member of `ty` that has a slot of its own.
fn members_with_slots(module: &Module, ty: TypeId) -> Vec<(Option<String>, Slot)> {
    let Type::Struct(member_types) = module.ty(ty) else {
        return Vec::new();
    };
    let mut members = vec![(None, Slot::default()); member_types.words().len()];
    for decorated in module.decorations(ty.id()) {
        if let Some(index) = decorated.member
            && let Some((_, slot)) = members.get_mut(index as usize)
        {
            slot.record(decorated);
        }
    }
    for (index, stated) in module.member_names(ty) {
        if let Some((name, _)) = members.get_mut(index as usize) {
            *name = Some(stated.into_owned());
        }
    }
    members.retain(|(_, slot)| *slot != Slot::default());
    members
}

impl Stage {
    fn new(
        module: &Module,
        constants: &Constants,
        entry: EntryPoint,
        variables: &[Variable],
    ) -> Self {
        let mut used: FxHashSet<Id> = entry
            .variables(module)
            .iter()
            .map(|variable| variable.result)
            .collect();
        let listed: FxHashSet<Id> = entry.interface.iter().copied().collect();
        let (in_workgroup, inputs_and_outputs): (Vec<_>, Vec<_>) = variables
            .iter()
            .partition(|variable| variable.class == StorageClass::Workgroup);
        let interface_ids = inputs_and_outputs.iter().map(|variable| variable.id);
        used.extend(interface_ids.filter(|id| listed.contains(id)));

        let used_in_workgroup = in_workgroup
            .into_iter()
            .filter(|variable| used.contains(&variable.id));
        let workgroup_memory = workgroup_bytes(module, used_in_workgroup);
        let mut uses: Vec<Id> = used.into_iter().collect();
        uses.sort();
        Self {
            workgroup_size: entry.workgroup_size(module, constants),
            workgroup_size_ids: entry.workgroup_size_ids(module),
            workgroup_memory,
            uses,
            entry,
        }
    }
}

/// The bytes that these variables take in workgroup memory, if each has a layout.
fn workgroup_bytes<'v>(
    module: &Module,
    variables: impl Iterator<Item = &'v Variable>,
) -> Option<u64> {
    let mut end = 0u64;
    for variable in variables {
        let layout = variable.layout.as_ref()?;
        let size = u64::from(layout.size.next_multiple_of(layout.align));
        // Blocks all start at offset 0.
        end = if module.has_decoration(layout.ty.id(), Decoration::Block) {
            end.max(size)
        } else {
            end.next_multiple_of(layout.align.into()) + size
        };
    }
    Some(end)
}
