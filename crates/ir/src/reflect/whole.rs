//! A whole module's interface at once, whether or not an entry point uses it.
//!
//! A type with no layout, such as an array whose length is 0 until it is specialised, spoils only its own variable.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Id, Severity, TypeId, view};
use spirula_spec::{BuiltIn, Decoration, StorageClass};

use super::{EntryPoint, Resource, SpecConstant, entry_points, spec_constants};
use crate::{Constants, Layout, Layouts, MAX_TYPE_DEPTH, Module, Section, SpecValues, Type};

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
    /// The variables that its code refers to, and the inputs and outputs that it lists. They ascend.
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
    fn note(&mut self, decoration: Decoration, value: Option<u32>) {
        match decoration {
            Decoration::Location => self.location = value,
            Decoration::Component => self.component = value,
            Decoration::BuiltIn => self.built_in = value.map(BuiltIn),
            _ => {}
        }
    }
}

impl Reflection {
    /// Describes `module`, with `values` for the specialisation constants that it names and defaults for the others.
    pub fn new(module: &Module, values: &SpecValues) -> Self {
        let constants = Constants::specialised(module, values);
        let mut layouts = Layouts::new(module, &constants);
        let mut warnings = Vec::new();
        let mut layout_of = |ty: TypeId| {
            let warn = |mut error: Diagnostic| {
                error.severity = Severity::Warning;
                if warnings.last() != Some(&error) {
                    warnings.push(error);
                }
            };
            layouts.of(ty).map_err(warn).ok()
        };
        let mut resources = Vec::new();
        let mut variables = Vec::new();
        for variable in module.views::<view::Variable>(Section::Globals) {
            if let Some(resource) = Resource::declared(module, &constants, &variable) {
                let layout = resource
                    .is_buffer()
                    .then(|| layout_of(resource.ty))
                    .flatten();
                resources.push(Resource { layout, ..resource });
            } else if let StorageClass::Input | StorageClass::Output | StorageClass::Workgroup =
                variable.storage_class
                && let Some(ty) = module.pointee(variable.result_type)
            {
                variables.push(Variable::new(module, &variable, ty, layout_of(ty)));
            }
        }
        let pointers = module.views::<view::TypePointer>(Section::Globals);
        let addresses =
            pointers.filter(|pointer| pointer.storage_class == StorageClass::PhysicalStorageBuffer);
        let pointees = addresses
            .filter_map(|pointer| Some((pointer.result, layout_of(pointer.ty)?)))
            .collect();
        let stages = entry_points(module)
            .into_iter()
            .map(|entry| Stage::new(module, &constants, entry, &variables));
        Self {
            stages: stages.collect(),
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
        let element = |&ty: &TypeId| {
            module
                .part_type(ty, 0)
                .filter(|_| matches!(module.ty(ty), Type::Array { .. }))
        };
        let inner = std::iter::successors(Some(ty), element)
            .take(MAX_TYPE_DEPTH)
            .last()
            .unwrap_or(ty);
        let count = if let Type::Struct(members) = module.ty(inner) {
            members.words().len()
        } else {
            0
        };
        let id = variable.result;
        let mut slot = Slot::default();
        let mut members = vec![(None, Slot::default()); count];
        module
            .decorations(id)
            .for_each(|one| slot.note(one.decoration, one.parameters.first().copied()));
        for one in module.decorations(inner.id()) {
            if let Some((_, slot)) = one.member.and_then(|index| members.get_mut(index as usize)) {
                slot.note(one.decoration, one.parameters.first().copied());
            }
        }
        for (index, name) in module.member_names(inner) {
            members
                .get_mut(index as usize)
                .into_iter()
                .for_each(|member| member.0 = Some(name.to_string()));
        }
        members.retain(|member| member.1 != Slot::default());
        let name = module
            .name(id)
            .or_else(|| module.name(inner.id()))
            .map(String::from);
        Self {
            id,
            name,
            class: variable.storage_class,
            layout,
            slot,
            members,
        }
    }
}

impl Stage {
    fn new(
        module: &Module,
        constants: &Constants,
        entry: EntryPoint,
        variables: &[Variable],
    ) -> Self {
        let mut uses = FxHashSet::from_iter(
            entry
                .variables(module)
                .iter()
                .map(|variable| variable.result),
        );
        let listed = FxHashSet::from_iter(&entry.interface);
        let (shared, matched): (Vec<_>, Vec<_>) = variables
            .iter()
            .partition(|it| it.class == StorageClass::Workgroup);
        uses.extend(
            matched
                .iter()
                .map(|variable| variable.id)
                .filter(|id| listed.contains(id)),
        );
        let workgroup_memory =
            shared
                .iter()
                .filter(|it| uses.contains(&it.id))
                .try_fold(0, |end: u64, variable| {
                    let layout = variable.layout.as_ref()?;
                    let size = u64::from(layout.size.next_multiple_of(layout.align));
                    let is_block = module.has_decoration(layout.ty.id(), Decoration::Block);
                    Some(if is_block {
                        end.max(size)
                    } else {
                        end.next_multiple_of(layout.align.into()) + size
                    })
                });
        let mut uses = Vec::from_iter(uses);
        uses.sort();
        let workgroup_size = entry.workgroup_size(module, constants);
        let workgroup_size_ids = entry.workgroup_size_ids(module);
        Self {
            entry,
            workgroup_size,
            workgroup_size_ids,
            workgroup_memory,
            uses,
        }
    }
}
