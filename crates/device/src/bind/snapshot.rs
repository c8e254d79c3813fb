//! The descriptors that one program uses, checked against its declarations and made into launches.

use std::sync::{Arc, LazyLock};

use spirula_binary::Result;
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_lanes::{Backing, BoundKinds, HostData, ImageRecord, Program};
use spirula_runtime::{HostMemory, Launch, Memory, MemoryTable, ResourceMemory};
use spirula_spec::{Dim, Op};

use super::array::DescriptorArray;
use super::fit::ViewShape;
use super::{BindingPoint, Bindings, Descriptor, declared_length, invalid};
use crate::Dispatch;

/// What a program's resources are bound to, at the start of a dispatch or a draw.
pub(crate) struct Snapshot<'a> {
    program: &'a Program,
    dispatch: &'a Dispatch<'a>,
    /// The descriptors of each resource. The push constants have none.
    arrays: Vec<Option<Arc<DescriptorArray>>>,
    addressable: Option<Arc<DescriptorArray>>,
    /// The record of each region that is an image or a sampler.
    region_records: Vec<ImageRecord>,
}

impl<'a> Snapshot<'a> {
    /// For a compute shader or a kernel. `variables` is the memory of a kernel's variables, which
    /// are the resources that have no binding.
    pub fn for_dispatch(
        program: &'a Program,
        dispatch: &'a Dispatch<'a>,
        variables: Vec<HostMemory>,
    ) -> Result<Self> {
        Self::new(program, dispatch, variables, 0)
    }

    /// For a stage of a draw, whose input attachments are read at the layer `view_index`.
    pub fn for_draw(
        program: &'a Program,
        dispatch: &'a Dispatch<'a>,
        view_index: u32,
    ) -> Result<Self> {
        Self::new(program, dispatch, Vec::new(), view_index)
    }

    fn new(
        program: &'a Program,
        dispatch: &'a Dispatch<'a>,
        variables: Vec<HostMemory>,
        view_index: u32,
    ) -> Result<Self> {
        let mut variables = variables.into_iter();
        let mut arrays = Vec::with_capacity(program.resources().len());
        for resource in program.resources() {
            if resource.kind == ResourceKind::PushConstants {
                arrays.push(None);
                continue;
            }
            let Some(point) = BindingPoint::of(resource) else {
                let variable = Descriptor::buffer(variables.next().unwrap_or_default());
                arrays.push(Some(Arc::new(DescriptorArray::of_one(variable))));
                continue;
            };
            let mut array = checked_array(resource, point, &dispatch.bindings)?;
            if !dispatch.allows_misfits {
                array = without_misfits(resource, point, program.resources(), array)?;
            }
            if resource
                .image
                .is_some_and(|image| image.dim == Dim::SubpassData)
            {
                array = Arc::new(at_layer(&array, view_index));
            }
            arrays.push(Some(array));
        }
        Ok(Self {
            program,
            dispatch,
            region_records: region_records(program, &arrays),
            arrays,
            addressable: dispatch.bindings.address_array(),
        })
    }

    /// A dispatch of so many workgroups. `stage_data` gives the memory of a draw's stages.
    pub fn launch<'l>(
        &'l self,
        groups: [u32; 3],
        stage_data: impl Fn(HostData) -> Memory<'l>,
    ) -> Launch<'l> {
        static NO_BUFFERS: LazyLock<MemoryTable> = LazyLock::new(MemoryTable::default);
        let resources = self.arrays.iter().map(|array| match array {
            Some(array) => ResourceMemory::Descriptors(array.memory()),
            None => ResourceMemory::Constants(&self.dispatch.push_constants),
        });
        let addressable = match &self.addressable {
            Some(array) => array.memory(),
            None => &NO_BUFFERS,
        };
        let host_data = |data| {
            let records = match data {
                HostData::RegionRecords => &self.region_records[..],
                HostData::ElementRecords(resource) => {
                    let array = self.arrays[resource].as_deref();
                    array.map_or(&[][..], DescriptorArray::records)
                }
                _ => return stage_data(data),
            };
            Memory::read_only(bytemuck::cast_slice(records))
        };
        let resources = resources.collect();
        let mut launch = Launch::new(self.program, groups, resources, addressable, host_data);
        launch.print = self.dispatch.print;
        if let Some(cancel) = self.dispatch.cancel {
            launch.cancel = cancel;
        }
        launch
    }
}

/// The kinds of image and sampler that are bound to each resource, up to the last that is an image
/// or a sampler. With no such resource the list is empty.
pub(crate) fn bound_kinds(resources: &[Resource], bindings: &Bindings) -> Result<Vec<BoundKinds>> {
    let count = resources.iter().rposition(is_opaque).map_or(0, |n| n + 1);
    let kinds = |resource: &Resource| {
        let Some(point) = BindingPoint::of(resource).filter(|_| is_opaque(resource)) else {
            return Ok(BoundKinds::default());
        };
        let array = checked_array(resource, point, bindings)?;
        let mut kinds = match resource.image {
            Some(image) if image.storage => array.storage_kinds(),
            Some(_) => array.sampled_kinds(),
            None => array.sampled_kinds().without_images(),
        };
        if !needs_sampler(resource) {
            kinds = kinds.without_samplers();
        }
        Ok(kinds)
    };
    resources[..count].iter().map(kinds).collect()
}

/// Whether a resource is an image, a sampler or both.
fn is_opaque(resource: &Resource) -> bool {
    matches!(resource.kind, ResourceKind::Opaque(_))
}

fn needs_sampler(resource: &Resource) -> bool {
    let has_sampler = matches!(
        resource.kind,
        ResourceKind::Opaque(Op::TypeSampler | Op::TypeSampledImage)
    );
    has_sampler && resource.image.is_none_or(|image| image.dim != Dim::Buffer)
}

/// A resource as messages name it: `` `lights` at 0:1 ``.
fn called(resource: &Resource, point: BindingPoint) -> String {
    match &resource.name {
        Some(name) => format!("`{name}` at {point}"),
        None => point.to_string(),
    }
}

/// The descriptors of a resource, if they are valid and at least one is of the type that it needs.
fn checked_array(
    resource: &Resource,
    point: BindingPoint,
    bindings: &Bindings,
) -> Result<Arc<DescriptorArray>> {
    let lacks = |what: &str| invalid(format!("{what} is bound to {}", called(resource, point)));
    let mut array = bindings.array(point).ok_or_else(|| lacks("nothing"))?;
    if resource.count == Count::Single && array.len() > 1 {
        // The other elements should have no say in the choice of a variant.
        let first = array.get(0).ok_or_else(|| lacks("nothing"))?;
        array = Arc::new(DescriptorArray::of_one(first.clone()));
    }
    if let Some(element) = array.first_invalid()
        && element < declared_length(resource)
        && let Some(descriptor) = array.get(element)
    {
        descriptor.checked_memory(&point)?;
    }
    if resource.image.is_some() && !array.has_images() {
        return Err(lacks("no image"));
    }
    if needs_sampler(resource) && !array.has_samplers() {
        return Err(lacks("no sampler"));
    }
    Ok(array)
}

/// A resource's descriptors without the images that do not fit its type. A shader need not access
/// those, so it is an error only if no image there fits any of the resources at that binding.
fn without_misfits(
    resource: &Resource,
    point: BindingPoint,
    resources: &[Resource],
    array: Arc<DescriptorArray>,
) -> Result<Arc<DescriptorArray>> {
    let Some(declared) = resource.image else {
        return Ok(array);
    };
    if array.shapes().all(|shape| shape.misfit(declared).is_none()) {
        return Ok(array);
    }
    let misfit = |declared, descriptor: &Descriptor| {
        let view = descriptor.view?;
        Some((ViewShape::of(&view)?.misfit(declared)?, view))
    };
    let reachable = || {
        let descriptors = array.descriptors();
        descriptors.take_while(|&(element, _)| element < declared_length(resource))
    };
    let at_binding = |other: &&Resource| BindingPoint::of(other) == Some(point);
    let mut aliases = resources.iter().filter(at_binding);
    let any_fits = aliases.any(|alias| {
        let fits = |image| reachable().any(|(_, descriptor)| misfit(image, descriptor).is_none());
        alias.image.is_some_and(fits)
    });
    let first_misfit = reachable().find_map(|(_, descriptor)| misfit(declared, descriptor));
    if let Some((need, view)) = first_misfit.filter(|_| !any_fits) {
        return Err(invalid(format!(
            "{} is declared as {need}, but its image {}",
            called(resource, point),
            need.instead(&view)
        )));
    }
    Ok(Arc::new(array.map(|_, descriptor| {
        let fits = misfit(declared, descriptor).is_none();
        fits.then(|| descriptor.clone())
    })))
}

/// Input attachments, each narrowed to one layer, or to its last if it has too few.
fn at_layer(attachments: &DescriptorArray, layer: u32) -> DescriptorArray {
    attachments.map(|_, descriptor| {
        let mut narrowed = descriptor.clone();
        if let Some(view) = &mut narrowed.view {
            view.base_layer += layer.min(view.layers.saturating_sub(1));
            view.layers = 1;
        }
        Some(narrowed)
    })
}

/// The contents of [`HostData::RegionRecords`], if the program reads that.
fn region_records(program: &Program, arrays: &[Option<Arc<DescriptorArray>>]) -> Vec<ImageRecord> {
    let backings = program.regions().iter().map(|region| &region.backing);
    let records = Backing::HostData(HostData::RegionRecords);
    if !backings.clone().any(|backing| *backing == records) {
        return Vec::new();
    }
    let record = |backing: &Backing| match *backing {
        Backing::Sampler(modes) => {
            let sampler = spirula_image::Sampler {
                modes,
                ..Default::default()
            };
            Some(ImageRecord::new(None, Some(&sampler)))
        }
        Backing::Resource(resource) if is_opaque(&program.resources()[resource]) => {
            arrays[resource].as_ref()?.records().first().copied()
        }
        _ => None,
    };
    backings
        .map(record)
        .map(Option::unwrap_or_default)
        .collect()
}
