//! Finds the memory, the images and the samplers behind a pipeline's resources.

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Sampler, View};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_lanes::{Backing, Bound, Descriptor, Fixture, Program, Texture};
use spirula_runtime::{Launch, Memory};
use spirula_spec::{Dim, Op};

use crate::fit::misfit;
use crate::{Dispatch, limits};

/// What one descriptor refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// The element of a descriptor array.
    pub element: u32,
    /// The buffer's index among those given to [`Pipeline::dispatch`](crate::Pipeline::dispatch). A sampler has none.
    pub buffer: usize,
    /// The first byte that the shader sees, or the first of the whole image.
    pub offset: u64,
    /// How many bytes of a buffer it sees; all that are left, if `None`.
    pub size: Option<u64>,
    /// The image, or the texel buffer, that the bytes hold.
    pub view: Option<View>,
    /// The sampler.
    pub sampler: Option<Sampler>,
}

impl Binding {
    /// A whole buffer, at a descriptor that is not in an array.
    pub fn new(set: u32, binding: u32, buffer: usize) -> Self {
        Self {
            set,
            binding,
            buffer,
            ..Self::default()
        }
    }
}

pub(crate) fn invalid(why: String) -> Diagnostic {
    Diagnostic::error("invalid-binding", why)
}

/// Some bytes of one of the buffers, which are for `what`.
pub(crate) fn part<'a>(
    buffers: &[Memory<'a>],
    buffer: usize,
    offset: u64,
    size: Option<u64>,
    what: &dyn Fn() -> String,
) -> Result<Memory<'a>> {
    let whole = buffers
        .get(buffer)
        .ok_or_else(|| invalid(format!("there is no buffer {buffer} to bind to {}", what())))?;
    let end = size.map_or(whole.len() as u64, |size| offset.saturating_add(size));
    let outside = || {
        invalid(format!(
            "{} is bound to bytes {offset}..{end} of a buffer of {}",
            what(),
            whole.len()
        ))
    };
    whole.part(offset..end).ok_or_else(outside)
}

fn slot(resource: &Resource) -> String {
    format!("{}:{}", resource.set, resource.binding.unwrap_or(0))
}

fn called(resource: &Resource) -> String {
    resource
        .name
        .as_ref()
        .map_or_else(String::new, |name| format!("`{name}` at "))
        + &slot(resource)
}

/// The binding of each of a resource's descriptors, with only the view and the sampler that its type has a use for.
fn elements(resource: &Resource, bindings: &[Binding]) -> Result<Vec<Option<Binding>>> {
    let count = match resource.count {
        Count::Single => 1,
        Count::Fixed(count) => count,
        Count::Runtime => u32::MAX,
    };
    let has_sampler = matches!(
        resource.kind,
        ResourceKind::Opaque(Op::TypeSampler | Op::TypeSampledImage)
    ) && resource.image.is_none_or(|image| image.dim != Dim::Buffer);
    let mut found = Vec::new();
    let in_slot = bindings.iter().filter(|it| {
        (it.set, Some(it.binding)) == (resource.set, resource.binding) && it.element < count
    });
    // An image and a sampler that share a slot may be given apart.
    let has_image = |it: &&Binding| it.view.is_some() || resource.image.is_none();
    for &binding @ Binding {
        element,
        view,
        sampler,
        ..
    } in in_slot
        .clone()
        .filter(has_image)
        .filter(|it| it.sampler.is_some() || !has_sampler)
    {
        if element >= limits::DESCRIPTORS {
            let message = format!(
                "element {element} of {} is over the limit of {}",
                slot(resource),
                limits::DESCRIPTORS
            );
            return Err(Diagnostic::error("limit", message));
        }
        let view = resource.image.and(view);
        let sampler = sampler.filter(|_| has_sampler);
        view.as_ref().map(View::check).transpose()?;
        found.resize(found.len().max(element as usize + 1), None);
        found[element as usize] = Some(Binding {
            view,
            sampler,
            ..binding
        });
    }
    if found.is_empty() {
        let what = in_slot.clone().next().map_or("nothing", |it| {
            if has_image(&it) {
                "no sampler"
            } else {
                "no image"
            }
        });
        return Err(invalid(format!("{what} is bound to {}", called(resource))));
    }
    Ok(found)
}

/// Fails unless some image of a resource's fits its type, or that of another in its slot. A shader need not access the
/// rest, so those are only unbound.
fn unbind_misfits(
    resource: &Resource,
    all: &[Resource],
    elements: &mut [Option<Binding>],
) -> Result<()> {
    let why =
        |resource: &Resource, binding: &Binding| misfit(resource.image?, binding.view.as_ref()?);
    let Some((needs, has)) = elements.iter().flatten().find_map(|it| why(resource, it)) else {
        return Ok(());
    };
    let mut aliases = all.iter().filter(|it| {
        it.image.is_some() && (it.set, it.binding) == (resource.set, resource.binding)
    });
    if !aliases.any(|alias| elements.iter().flatten().any(|it| why(alias, it).is_none())) {
        return Err(invalid(format!(
            "{} is declared as {needs}, but its image {has}",
            called(resource)
        )));
    }
    elements
        .iter_mut()
        .for_each(|element| _ = element.take_if(|it| why(resource, it).is_some()));
    Ok(())
}

/// The kinds of image and sampler that each resource has. With no such resource the list is empty.
pub(crate) fn kinds(resources: &[Resource], bindings: &[Binding]) -> Result<Vec<Bound>> {
    fn distinct<T: Ord>(all: impl Iterator<Item = T>) -> Vec<T> {
        std::collections::BTreeSet::from_iter(all)
            .into_iter()
            .collect()
    }
    let is_opaque = |resource: &Resource| matches!(resource.kind, ResourceKind::Opaque(_));
    let count = resources
        .iter()
        .rposition(is_opaque)
        .map_or(0, |last| last + 1);
    let bound = |resource: &Resource| {
        let all = if is_opaque(resource) {
            elements(resource, bindings)?
        } else {
            Vec::new()
        };
        let textures = distinct(
            all.iter()
                .flatten()
                .filter_map(|it| it.view.as_ref().map(Texture::new)),
        );
        Ok(Bound {
            textures,
            samplers: distinct(
                all.iter()
                    .flatten()
                    .filter_map(|it| Some(it.sampler?.modes)),
            ),
        })
    };
    resources[..count].iter().map(bound).collect()
}

/// What is bound to one program.
pub(crate) struct Bindings<'a> {
    program: &'a Program,
    dispatch: &'a Dispatch<'a>,
    buffers: &'a [Memory<'a>],
    /// The memory of each resource's descriptors. An array's unbound elements are empty.
    resources: Vec<Vec<Memory<'a>>>,
    descriptors: Vec<Descriptor>,
}

impl<'a> Bindings<'a> {
    /// `own` gives the memory of a resource that no descriptor does.
    pub fn new(
        program: &'a Program,
        dispatch: &'a Dispatch<'a>,
        buffers: &'a [Memory<'a>],
        mut own: impl FnMut(&Resource) -> Option<Memory<'a>>,
    ) -> Result<Self> {
        let mut resources = Vec::new();
        let mut all = Vec::new();
        for resource in program.resources() {
            let own = own(resource).or((resource.kind == ResourceKind::PushConstants)
                .then(|| Memory::read_only(&dispatch.push_constants)));
            let mut elements = if own.is_some() {
                Vec::new()
            } else {
                elements(resource, &dispatch.bindings)?
            };
            if !dispatch.allows_misfits {
                unbind_misfits(resource, program.resources(), &mut elements)?;
            }
            let memory = |element: &Option<Binding>| match element
                .filter(|_| resource.kind != ResourceKind::Opaque(Op::TypeSampler))
            {
                Some(it) => part(
                    buffers,
                    it.buffer,
                    it.offset,
                    it.view.map(|view| view.image.bytes()).or(it.size),
                    &|| slot(resource),
                ),
                None => Ok(Memory::default()),
            };
            resources.push(
                own.map(Ok)
                    .into_iter()
                    .chain(elements.iter().map(memory))
                    .collect::<Result<Vec<_>>>()?,
            );
            all.push(elements);
        }
        let mut bindings = Self {
            program,
            dispatch,
            buffers,
            resources,
            descriptors: Vec::new(),
        };
        if program
            .regions()
            .iter()
            .any(|region| region.backing == Backing::Fixture(Fixture::Descriptors))
        {
            bindings.descriptors = describe(&bindings.launch([0; 3], |_| Memory::default()), &all);
        }
        Ok(bindings)
    }

    /// A dispatch of so many workgroups. `fixtures` gives all of those but the descriptors.
    pub fn launch<'l>(
        &'l self,
        groups: [u32; 3],
        fixtures: impl Fn(Fixture) -> Memory<'l>,
    ) -> Launch<'l> {
        let mut launch = Launch::new(self.program, groups, &self.resources, self.buffers);
        launch.supply(|fixture| match fixture {
            Fixture::Descriptors => Memory::read_only(bytemuck::cast_slice(&self.descriptors)),
            _ => fixtures(fixture),
        });
        (launch.print, launch.cancel) = (
            self.dispatch.print,
            self.dispatch.cancel.unwrap_or(launch.cancel),
        );
        launch
    }
}

/// The record of each allocation.
fn describe(launch: &Launch<'_>, elements: &[Vec<Option<Binding>>]) -> Vec<Descriptor> {
    let mut descriptors = vec![Descriptor::default(); launch.allocations().len()];
    for (region, allocation) in launch.program().regions().iter().zip(0..) {
        match region.backing {
            Backing::Sampler(modes) => {
                descriptors[allocation as usize] = Descriptor::new(
                    None,
                    Some(&Sampler {
                        modes,
                        ..Sampler::default()
                    }),
                );
            }
            Backing::Resource(resource) => {
                let array = launch.descriptors(allocation).0;
                let allocations = if array.is_empty() {
                    allocation..allocation + 1
                } else {
                    array
                };
                for (allocation, it) in allocations
                    .zip(&elements[resource])
                    .filter_map(|(n, it)| Some((n, it.as_ref()?)))
                {
                    descriptors[allocation as usize] =
                        Descriptor::new(it.view.as_ref(), it.sampler.as_ref());
                }
            }
            _ => {}
        }
    }
    descriptors
}
