//! The descriptor sets and the push constants that are bound for dispatches, or for draws.
//!
//! A command takes the device's [`Bindings`] from here, which only counts references to the sets.
//! Updates to a set after it is bound therefore show when the command runs. Pushed descriptors must
//! not, so each push makes a new set.

use ash::vk;
use spirula_device::{Bindings, BoundDescriptor, Dispatch, DynamicOffset};
use spirula_ir::reflect::Resource;

use crate::descriptor::{Set, SetLayout, Write};
use crate::error::{Result, misuse};
use crate::handle::{self, Handle, Ref};
use crate::memory::Addresses;
use crate::properties::{PUSH_CONSTANT_BYTES, SETS};

/// The most descriptors that a report names.
const MOST_NOTES: usize = 16;

struct BoundSet {
    set: Set,
    is_pushed: bool,
}

/// What is bound at one bind point.
#[derive(Default)]
pub struct Bound {
    sets: [Option<BoundSet>; SETS as usize],
    bindings: Bindings,
    push_constants: Vec<u8>,
}

impl Bound {
    fn bind(&mut self, number: u32, bound: BoundSet, offsets: Vec<DynamicOffset>) -> Result {
        let Some(place) = self.sets.get_mut(number as usize) else {
            return Err(misuse(format!(
                "set {number} is over the limit of {SETS} sets"
            )));
        };
        self.bindings
            .bind_set(number, bound.set.descriptors.clone(), offsets);
        *place = Some(bound);
        Ok(())
    }

    /// `vkCmdBindDescriptorSets`.
    pub fn bind_sets(&mut self, first: u32, sets: &[vk::DescriptorSet], offsets: &[u32]) -> Result {
        let mut offsets = offsets.iter().copied();
        for (set, number) in handle::all(sets)?.into_iter().zip(first..) {
            let own_offsets = set.layout.take_dynamic_offsets(&mut offsets);
            let bound = BoundSet {
                set: Set::clone(&set),
                is_pushed: false,
            };
            self.bind(number, bound, own_offsets)?;
        }
        Ok(())
    }

    /// `vkCmdPushDescriptorSet`.
    pub fn push_descriptors(
        &mut self,
        layout: vk::PipelineLayout,
        number: u32,
        writes: &[Write],
    ) -> Result {
        self.push_to_set(set_layout(layout, number)?, number, writes)
    }

    /// What was pushed before stays, if the layouts are alike.
    fn push_to_set(&mut self, layout: Ref<SetLayout>, number: u32, writes: &[Write]) -> Result {
        let set = match self.sets.get(number as usize) {
            Some(Some(earlier)) if earlier.is_pushed && earlier.set.layout.is_like(&layout) => {
                earlier.set.duplicate(layout)?
            }
            _ => Set::new(layout, 0)?,
        };
        set.apply(writes)?;
        self.bind(
            number,
            BoundSet {
                set,
                is_pushed: true,
            },
            Vec::new(),
        )
    }

    /// `vkCmdPushConstants`.
    pub fn push_constants(&mut self, offset: u32, data: &[u8]) -> Result {
        let range = offset as usize..offset as usize + data.len();
        self.push_constants.resize(PUSH_CONSTANT_BYTES as usize, 0);
        let Some(bytes) = self.push_constants.get_mut(range.clone()) else {
            return Err(misuse(format!(
                "the push constants {range:?} are over the limit of {PUSH_CONSTANT_BYTES} bytes"
            )));
        };
        bytes.copy_from_slice(data);
        Ok(())
    }

    /// Fails unless the sets have every binding that a shader uses.
    pub fn check(&self, resources: &[Resource]) -> Result {
        for resource in resources {
            let set = resource.set;
            let Some(binding) = resource.binding else {
                continue;
            };
            let Some(Some(bound)) = self.sets.get(set as usize) else {
                return Err(misuse(format!(
                    "the shader uses set {set}, which is not bound"
                )));
            };
            if !bound.set.layout.has_binding(binding) {
                return Err(misuse(format!(
                    "the shader uses binding {binding}, which set {set} does not have"
                )));
            }
        }
        Ok(())
    }

    /// A dispatch of no workgroups yet, with what is bound now.
    pub fn dispatch(&self, addresses: &Addresses) -> Dispatch<'static> {
        let mut dispatch = Dispatch::default();
        dispatch.bindings = self.bindings.clone();
        dispatch.bindings.set_address_space(addresses.space.clone());
        dispatch.push_constants = vec![0; PUSH_CONSTANT_BYTES as usize];
        dispatch.push_constants[..self.push_constants.len()].copy_from_slice(&self.push_constants);
        dispatch.allows_misfits = true;
        dispatch
    }
}

fn set_layout(layout: vk::PipelineLayout, number: u32) -> Result<Ref<SetLayout>> {
    let found = layout.get()?.get(number as usize).cloned().flatten();
    found.ok_or_else(|| misuse(format!("the pipeline layout has no set {number}")))
}

/// What the program calls the buffers and images that a shader's resources refer to, for a report.
pub fn notes(bindings: &Bindings, resources: &[Resource]) -> Vec<String> {
    let note = |bound: BoundDescriptor| {
        let name = bound.descriptor.label?.name()?;
        let element = match bound.element {
            0 => String::new(),
            element => format!("[{element}]"),
        };
        let from = match bound.descriptor.offset {
            0 => String::new(),
            offset => format!(", from byte {offset}"),
        };
        Some(format!(
            "{}:{}{element} is `{name}`{from}",
            bound.set, bound.binding
        ))
    };
    let descriptors = bindings.descriptors(resources).into_iter();
    descriptors.filter_map(note).take(MOST_NOTES).collect()
}
