//! Gives each variable a region of the lane program, and a pointer to it.

use std::sync::Arc;

use spirula_binary::{Id, Result, view};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_ir::{Constant, Layout, Type};
use spirula_lanes::{Backing, Space, StmtKind};
use spirula_spec::{Decoration, StorageClass};

use crate::access::Qualifiers;
use crate::pointer::Pointer;
use crate::{Lowering, Trace};

impl Lowering<'_> {
    /// A variable of the module. The workgroup variables that are blocks all alias one another, and
    /// `block_region` is their one region, once there is one.
    pub(crate) fn global(
        &mut self,
        variable: &view::Variable,
        block_region: &mut Option<u32>,
    ) -> Result<Pointer> {
        let ty = self.pointee(variable.result_type)?;
        let resource = Resource::new(self.module, self.constants, &mut self.layouts, variable)?;
        if let Some(resource) = resource {
            if let Type::Array { element, .. } = self.module.ty(ty)
                && resource.ty != ty
                && resource.ty != element
            {
                let error = self.unsupported("an array of arrays of descriptors");
                return Err(
                    error.help("`spirula opt --legalize-multidim-array` makes it one array")
                );
            }
            return self.resource(resource);
        }
        let layout = self.layouts.of(ty)?;
        let is_graphics = self.builder.program().is_graphics();
        match variable.storage_class {
            StorageClass::Private => self.private_variable(variable),
            StorageClass::Input | StorageClass::Output if is_graphics => {
                self.interface_variable(variable)
            }
            StorageClass::Input => {
                let pointer = self.private_variable(variable)?;
                let leaves = self.built_in(variable.result, &pointer)?;
                self.store(&pointer, &leaves, Qualifiers::default())?;
                Ok(pointer)
            }
            StorageClass::Workgroup if !is_graphics => {
                Ok(self.workgroup_variable(variable, layout, block_region))
            }
            class => Err(self.unsupported(format!("the storage class {class}"))),
        }
    }

    /// A new region that holds a variable of the module.
    pub(crate) fn variable_region(
        &mut self,
        id: Id,
        backing: Backing,
        layout: &Arc<Layout>,
    ) -> u32 {
        let allocation = self.builder.new_region(backing);
        let region = self.builder.region_mut(allocation);
        region.variable = Some(id);
        region.layout = Some(layout.clone());
        allocation
    }

    fn workgroup_variable(
        &mut self,
        variable: &view::Variable,
        layout: Arc<Layout>,
        block_region: &mut Option<u32>,
    ) -> Pointer {
        let mut new_region = || self.builder.new_region(Backing::Workgroup(0));
        let is_block = self
            .module
            .has_decoration(layout.ty.id(), Decoration::Block);
        let allocation = if is_block {
            *block_region.get_or_insert_with(new_region)
        } else {
            new_region()
        };
        let region = self.builder.region_mut(allocation);
        let has_zeroed_alias = region.variable.is_some() && region.zeroed;
        region.zeroed = variable.initializer.is_some() || has_zeroed_alias;
        // Of blocks that alias, the largest gives the region its size and its name.
        if region
            .layout
            .as_ref()
            .is_none_or(|alias| alias.size < layout.size)
        {
            region.variable = Some(variable.result);
            region.layout = Some(layout.clone());
            region.backing = Backing::Workgroup(layout.size);
        }
        Pointer {
            is_whole: !is_block,
            ..self.pointer_to_region(Space::Workgroup, allocation, variable.result, layout)
        }
    }

    /// A variable that the host binds.
    fn resource(&mut self, resource: Resource) -> Result<Pointer> {
        if resource.binding.is_none() && resource.kind != ResourceKind::PushConstants {
            let name = match &resource.name {
                Some(name) => format!("`{name}`"),
                None => resource.variable.to_string(),
            };
            let kind = if resource.layout.is_some() {
                "buffer"
            } else {
                resource.kind_name()
            };
            let message = format!("the {kind} {name} has no Binding decoration");
            return Err(self.current().error("no-binding", message));
        }
        let space = match resource.kind {
            ResourceKind::StorageBuffer => Space::Buffer,
            _ => Space::Constant,
        };
        let variable = resource.variable;
        let is_descriptor_array = resource.count != Count::Single;
        let layout = self.layouts.of(resource.ty)?;
        let backing = self.builder.add_resource(resource);
        let region = self.variable_region(variable, backing, &layout);
        Ok(Pointer {
            // The host may bind more bytes than the type has, or fewer.
            is_whole: false,
            is_descriptor_array,
            ..self.pointer_to_region(space, region, variable, layout)
        })
    }

    /// Starts the lifetime of a variable of the invocation or of a function.
    pub(crate) fn private_variable(&mut self, variable: &view::Variable) -> Result<Pointer> {
        let id = variable.result;
        let layout = self.layouts.of(self.pointee(variable.result_type)?)?;
        let constants = self.constants;
        let initial_constant = variable.initializer.and_then(|id| constants.get(id));
        let allocation = match self.variables.get(id) {
            Some(&allocation) => allocation,
            None => {
                let allocation = self.variable_region(id, Backing::Private(layout.size), &layout);
                let region = self.builder.region_mut(allocation);
                region.zeroed = initial_constant == Some(&Constant::Null);
                // A debugger may read it, even if the shader never does.
                region.escapes = self.options.traces(Trace::Values);
                self.variables.insert(id, allocation);
                allocation
            }
        };
        self.builder.effect(StmtKind::Clear(allocation), &[]);
        let pointer = self.pointer_to_region(Space::Private, allocation, id, layout);
        if let Some(initializer) = variable.initializer
            && !matches!(initial_constant, Some(Constant::Null | Constant::Undefined))
        {
            let leaves = self.leaves(initializer)?;
            self.store(&pointer, &leaves, Qualifiers::default())?;
        }
        Ok(pointer)
    }
}
