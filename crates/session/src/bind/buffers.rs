//! A shader's buffers and its push constants.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result, Severity};
use spirula_ir::Layout;
use spirula_ir::reflect::{Count, Resource, ResourceKind};

use super::{Binder, invent};
use crate::bound::{Allocation, Role, Source, saturating_product};
use crate::slot::{Descriptor, Lookup, Named, Namespace, invalid_slot};
use crate::{Contents, Errors, Mode, Setting, Slotted, fit};

/// What `random` is seeded with in the push constants. A buffer's seed is its position.
const PUSH_CONSTANT_SEED: u64 = u64::MAX;

/// A buffer whose slot has been looked up, but whose contents have not been read.
struct Unread<'s, 'a> {
    slot: String,
    role: Role,
    /// The variable that its slot names.
    resource: Option<&'s Resource>,
    layout: Option<Arc<Layout>>,
    /// `None` once it has been read.
    contents: Option<Contents<'a>>,
}

impl<'s, 'a> Binder<'s, 'a> {
    /// Adds the buffers and the push constants, and checks them against the shader's types.
    pub(super) fn add_buffers(
        &mut self,
        buffers: Vec<Slotted<Contents<'a>>>,
        push_constants: Option<Contents<'a>>,
        groups: [u32; 3],
    ) -> Result<(), Errors> {
        let mut misfits = Vec::new();
        if let Some(contents) = push_constants {
            self.push_constants = Some(self.read_push_constants(contents, &mut misfits)?);
        }
        let unread = self.look_up_buffers(buffers)?;
        self.read_buffers(unread, &mut misfits)?;
        if self.mode == Mode::Invent {
            self.invent_buffers(groups)?;
        }
        misfits.extend(self.survey());

        let mut errors = Vec::new();
        for misfit in misfits {
            match misfit.severity {
                Severity::Error => errors.push(misfit),
                _ => (self.warn)(misfit),
            }
        }
        Errors::unless_empty(errors)
    }

    /// The type of the push constants, if the entry point uses them.
    fn push_constant_layout(&self) -> Option<&'s Layout> {
        let mut used = self.session.pipeline().resources().iter();
        let block = used.find(|resource| resource.kind == ResourceKind::PushConstants)?;
        block.layout.as_deref()
    }

    fn read_push_constants(
        &self,
        contents: Contents<'a>,
        misfits: &mut Vec<Diagnostic>,
    ) -> Result<Source<'a>> {
        let block = self.slots.push_constants();
        if block.is_none() && self.mode == Mode::Exact {
            return Err(invalid_slot("the shader has no push constants"));
        }
        match contents {
            Contents::Text(text) => {
                let layout = self.push_constant_layout();
                let origin = self.spell(Setting::PushConstants);
                let data = self.parse_data(text, layout, PUSH_CONSTANT_SEED, origin)?;
                Ok(Source::Data(data))
            }
            Contents::Host(slice) => {
                misfits.extend(block.and_then(|block| fit::host_misfit(&slice, block)));
                Ok(Source::Host(slice))
            }
        }
    }

    fn look_up_buffers(&self, buffers: Vec<Slotted<Contents<'a>>>) -> Result<Vec<Unread<'s, 'a>>> {
        let mut unread = Vec::new();
        let mut roles = HashSet::new();
        for Slotted { slot, value } in buffers {
            let mut variable = None;
            let role = match self.slots.lookup(&slot, Namespace::Buffers)? {
                Lookup::Declared(found) => Role::Buffer(variable.insert(found).descriptor),
                _ if self.mode == Mode::Exact => return Err(self.slots.no_such_buffer(&slot)),
                Lookup::Undeclared(descriptor) => Role::Buffer(descriptor),
                Lookup::Unknown => Role::NamedBuffer(slot.clone()),
            };
            if !roles.insert(role.clone()) {
                return Err(invalid_slot(format!("the buffer `{slot}` is given twice")));
            }
            unread.push(Unread {
                slot,
                role,
                resource: variable.as_ref().map(|variable| variable.resource),
                layout: variable.and_then(|variable| variable.layout.cloned()),
                contents: Some(value),
            });
        }
        Ok(unread)
    }

    /// Reads each buffer's contents, and adds the buffers in the order in which they were given.
    ///
    /// A buffer with no binding takes its type from the first pointer to it. So this is a
    /// breadth-first search along addresses, from the bound buffers and the push constants. A
    /// buffer that it does not reach has a name that means nothing, which is an error.
    fn read_buffers(
        &mut self,
        mut buffers: Vec<Unread<'s, 'a>>,
        misfits: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let mut named = HashMap::new();
        let mut queue = VecDeque::new();
        for (index, buffer) in buffers.iter().enumerate() {
            match &buffer.role {
                Role::NamedBuffer(name) => _ = named.insert(name.clone(), index),
                _ => queue.push_back((index, buffer.layout.clone())),
            }
        }
        if let Some(source) = &self.push_constants {
            queue.extend(self.pointees(source, &named));
        }

        let mut read: Vec<Option<Allocation<'a>>> = buffers.iter().map(|_| None).collect();
        while let Some((index, layout)) = queue.pop_front() {
            let buffer = &mut buffers[index];
            let source = match buffer.contents.take() {
                None => continue,
                Some(Contents::Text(text)) => {
                    let origin = format!("{} {}", self.spell(Setting::Buffer), buffer.slot);
                    Source::Data(self.parse_data(text, layout.as_deref(), index as u64, &origin)?)
                }
                Some(Contents::Host(slice)) => {
                    let misfit = |resource| fit::host_misfit(&slice, resource);
                    misfits.extend(buffer.resource.and_then(misfit));
                    Source::Host(slice)
                }
            };
            queue.extend(self.pointees(&source, &named));
            read[index] = Some(Allocation {
                layout,
                ..Allocation::new(buffer.role.clone(), source)
            });
        }

        for (allocation, buffer) in read.into_iter().zip(&buffers) {
            let unreached = || self.slots.no_such_buffer(&buffer.slot);
            self.allocations.push(allocation.ok_or_else(unreached)?);
        }
        Ok(())
    }

    /// For each address in `source` of one of the `named` buffers, that buffer's index and the type
    /// that the address points to.
    fn pointees(
        &self,
        source: &Source<'_>,
        named: &HashMap<String, usize>,
    ) -> Vec<(usize, Option<Arc<Layout>>)> {
        let Source::Data(data) = source else {
            return Vec::new();
        };
        let addresses = data.addresses().iter();
        addresses
            .filter_map(|address| {
                let index = *named.get(&address.buffer)?;
                let layout = address.ty.and_then(|ty| self.slots.pointee(ty));
                Some((index, layout.cloned()))
            })
            .collect()
    }

    /// Adds seeded data for each variable that has none.
    fn invent_buffers(&mut self, groups: [u32; 3]) -> Result<()> {
        let workgroup_size = self.session.workgroup_size();
        let invocations = saturating_product(groups.into_iter().chain(workgroup_size));
        let used = self.session.pipeline().resources();
        for resource in used {
            let is_buffer = resource.binding.is_some() && resource.layout.is_some();
            if !is_buffer || self.sources_of(resource).next().is_some() {
                continue;
            }
            let descriptor = Descriptor::of(resource, 0);
            let layouts: Vec<&Layout> = used
                .iter()
                .filter(|alias| descriptor.belongs_to(alias))
                .filter_map(|alias| alias.layout.as_deref())
                .collect();
            for element in 0..invent::descriptors(resource, invent::MAX_BUFFERS) {
                let seed = self.allocations.len() as u64;
                let source = Source::Data(invent::contents(&layouts, invocations, seed)?);
                let role = Role::Buffer(Descriptor::of(resource, element));
                self.allocations.push(Allocation {
                    layout: resource.layout.clone(),
                    ..Allocation::new(role, source)
                });
            }
        }
        if self.push_constants.is_none()
            && let Some(layout) = self.push_constant_layout()
        {
            let data = invent::contents(&[layout], 0, PUSH_CONSTANT_SEED)?;
            self.push_constants = Some(Source::Data(data));
        }
        Ok(())
    }

    /// What the buffers of a variable have been given.
    fn sources_of(&self, resource: &Resource) -> impl Iterator<Item = &Source<'a>> {
        let is_push_constants = resource.kind == ResourceKind::PushConstants;
        let push_constants = self.push_constants.as_ref().filter(|_| is_push_constants);
        self.allocations
            .iter()
            .filter(|allocation| allocation.role.is_buffer_of(resource))
            .map(|allocation| &allocation.source)
            .chain(push_constants)
    }

    /// For each binding that the entry point uses, what is missing and what data does not fit.
    fn survey(&self) -> Vec<Diagnostic> {
        let spelling = self.session.spelling;
        let binding = |resource: &Resource| {
            let is_push_constants = resource.kind == ResourceKind::PushConstants;
            (is_push_constants, resource.set, resource.binding)
        };
        let mut used: Vec<&Resource> = self.session.pipeline().resources().iter().collect();
        used.retain(|resource| !matches!(resource.kind, ResourceKind::Opaque(_)));
        used.sort_by_key(|resource| binding(resource));

        let mut remarks = Vec::new();
        for aliases in used.chunk_by(|a, b| binding(a) == binding(b)) {
            let resource = aliases[0];
            let mut given = 0;
            for source in self.sources_of(resource) {
                given += 1;
                if let Source::Data(data) = source {
                    remarks.extend(fit::data_misfit(data, aliases, spelling));
                }
            }
            if self.mode == Mode::Exact && resource.kind != ResourceKind::PushConstants {
                continue;
            }
            if given == 0 {
                remarks.push(fit::missing(resource, spelling));
            } else if let Count::Fixed(count) = resource.count
                && given < count
            {
                let array = Named(resource);
                let message = format!("{array} has {count} buffers, but is given {given}");
                let warning = Diagnostic::warning("missing-data", message);
                remarks.push(warning.note("the others are empty"));
            }
        }
        remarks
    }
}
