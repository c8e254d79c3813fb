//! What is bound for a dispatch or a draw: descriptor sets, and the buffers that have addresses.
//!
//! A [`DescriptorSet`] keeps each binding's descriptors in flat tables, which it updates when a
//! descriptor is written. A dispatch takes a [`Snapshot`] of the bindings that its shader uses,
//! and the engines read those tables in place. So a dispatch costs what its shader declares, and
//! nothing for what is merely bound.

mod array;
mod descriptor;
mod fit;
mod set;
mod snapshot;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::reflect::{Count, Resource};
use spirula_runtime::{HostMemory, MOST_ARRAYS};

use self::array::DescriptorArray;
pub use self::descriptor::{Descriptor, Label};
pub(crate) use self::descriptor::{invalid, part};
pub use self::set::{AddressSpace, DescriptorSet, Referrers};
pub(crate) use self::snapshot::{Snapshot, bound_kinds};

/// What is added to the offset of one of a set's buffers, for as long as the set is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicOffset {
    /// The binding.
    pub binding: u32,
    /// The element of its array.
    pub element: u32,
    /// The bytes to add.
    pub bytes: u32,
}

/// A descriptor, and where it is bound.
#[derive(Clone, Debug)]
pub struct BoundDescriptor {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// The element of a descriptor array.
    pub element: u32,
    /// The descriptor, with its dynamic offset added.
    pub descriptor: Descriptor,
}

/// A binding of a set, as messages write it: `0:1`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct BindingPoint {
    set: u32,
    binding: u32,
}

impl BindingPoint {
    /// Where a resource is bound. Push constants and a kernel's variables have no binding.
    fn of(resource: &Resource) -> Option<Self> {
        Some(Self {
            set: resource.set,
            binding: resource.binding?,
        })
    }
}

impl fmt::Display for BindingPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.set, self.binding)
    }
}

#[derive(Clone, Debug, Default)]
struct BoundSet {
    set: DescriptorSet,
    dynamic_offsets: Vec<DynamicOffset>,
}

/// The descriptor sets of a dispatch or a draw, and the buffers that it can reach by address.
/// What its shaders do not use is ignored. Cloning it only counts references.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    sets: Arc<BTreeMap<u32, BoundSet>>,
    addresses: Option<AddressSpace>,
}

impl Bindings {
    /// Binds buffer `n` whole at `0:n`, and makes them all [addressable](Self::set_addressable).
    pub fn of_buffers(buffers: &[HostMemory]) -> Result<Self> {
        let mut bindings = Self::default();
        for (buffer, binding) in buffers.iter().zip(0..) {
            bindings.bind(0, binding, 0, Descriptor::buffer(buffer.clone()))?;
        }
        bindings.set_addressable(buffers);
        Ok(bindings)
    }

    /// Binds one descriptor in place of what was there. Earlier clones do not see the change.
    ///
    /// An image and a sampler that share a binding may be given one after the other.
    pub fn bind(
        &mut self,
        set: u32,
        binding: u32,
        element: u32,
        descriptor: Descriptor,
    ) -> Result<()> {
        set::check_element(element, &BindingPoint { set, binding })?;
        let bound = Arc::make_mut(&mut self.sets).entry(set).or_default();
        if bound.set.is_shared() {
            bound.set = bound.set.duplicate();
        }
        let descriptor = match bound.set.get(binding, element) {
            Some(earlier) => combine(earlier, descriptor),
            None => descriptor,
        };
        bound.set.write(binding, element, descriptor)
    }

    /// Binds a whole set, whose later updates will show.
    pub fn bind_set(&mut self, number: u32, set: DescriptorSet, offsets: Vec<DynamicOffset>) {
        let bound = BoundSet {
            set,
            dynamic_offsets: offsets,
        };
        Arc::make_mut(&mut self.sets).insert(number, bound);
    }

    /// Lets shaders reach buffer `n` at [`device_address(n)`](spirula_runtime::device_address),
    /// whether or not it is bound, and no other buffer.
    pub fn set_addressable(&mut self, buffers: &[HostMemory]) {
        let addresses = AddressSpace::default();
        for (buffer, index) in buffers.iter().zip(0..) {
            addresses.insert(index, Descriptor::buffer(buffer.clone()));
        }
        self.set_address_space(addresses);
    }

    /// The same with a table whose later changes will show.
    pub fn set_address_space(&mut self, addresses: AddressSpace) {
        self.addresses = Some(addresses);
    }

    /// The descriptors that `resources` refer to, each once, in the order of the resources. This
    /// walks every array, so it is for reports and for saving a command, not for running one.
    pub fn descriptors(&self, resources: &[Resource]) -> Vec<BoundDescriptor> {
        let mut found = Vec::new();
        // Several resources may share a binding, and see more or fewer of its elements.
        let mut elements_listed = BTreeMap::new();
        for resource in resources {
            let Some(point @ BindingPoint { set, binding }) = BindingPoint::of(resource) else {
                continue;
            };
            let Some(array) = self.array(point) else {
                continue;
            };
            let listed = elements_listed.entry((set, binding)).or_insert(0);
            let end = array.len().min(declared_length(resource)).max(*listed);
            for element in std::mem::replace(listed, end)..end {
                found.extend(array.get(element).map(|descriptor| BoundDescriptor {
                    set,
                    binding,
                    element,
                    descriptor: descriptor.clone(),
                }));
            }
        }
        found
    }

    /// The buffer at each device address, by its index. An address that is not in use has a null
    /// descriptor. This too walks them all.
    pub fn addressable(&self) -> Vec<Descriptor> {
        let Some(array) = self.address_array() else {
            return Vec::new();
        };
        let buffer = |index| array.get(index).cloned().unwrap_or_default();
        (0..array.len()).map(buffer).collect()
    }

    /// The descriptors at a binding as they are now, with their dynamic offsets added. Only short
    /// arrays can have those.
    fn array(&self, point: BindingPoint) -> Option<Arc<DescriptorArray>> {
        let bound = self.sets.get(&point.set)?;
        let array = bound.set.array(point.binding)?;
        let offsets = bound.dynamic_offsets.iter();
        let offsets = offsets.filter(|offset| offset.binding == point.binding && offset.bytes > 0);
        if offsets.clone().next().is_none() {
            return Some(array);
        }
        Some(Arc::new(array.map(|element, descriptor| {
            let mut moved = descriptor.clone();
            let own = offsets.clone().find(|offset| offset.element == element);
            if let Some(offset) = own.filter(|_| !moved.buffer.is_empty()) {
                moved.offset = moved.offset.saturating_add(offset.bytes.into());
            }
            Some(moved)
        })))
    }

    fn address_array(&self) -> Option<Arc<DescriptorArray>> {
        self.addresses.as_ref()?.array()
    }
}

/// Fails if a program has more descriptor arrays than a launch can number the elements of.
pub(crate) fn check_array_count(resources: &[Resource]) -> Result<()> {
    let is_array = |resource: &&Resource| resource.count != Count::Single;
    let count = resources.iter().filter(is_array).count();
    if count <= MOST_ARRAYS {
        return Ok(());
    }
    let message = format!("{count} descriptor arrays are over the limit of {MOST_ARRAYS}");
    Err(Diagnostic::error("limit", message))
}

/// How many elements of its binding a resource can reach.
fn declared_length(resource: &Resource) -> u32 {
    match resource.count {
        Count::Single => 1,
        Count::Fixed(length) => length,
        Count::Runtime => u32::MAX,
    }
}

/// What is bound when `later` is given for the element that has `earlier`. A sampler alone joins
/// an image, and an image alone joins a sampler that was alone. Otherwise `later` replaces it.
fn combine(earlier: Descriptor, later: Descriptor) -> Descriptor {
    match (earlier.view, later.view) {
        (Some(_), None) if later.sampler.is_some() => Descriptor {
            sampler: later.sampler,
            ..earlier
        },
        (None, Some(_)) => Descriptor {
            sampler: later.sampler.or(earlier.sampler),
            ..later
        },
        _ => later,
    }
}
