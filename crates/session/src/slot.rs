//! What the text of a slot stands for, and what messages call the shader's variables.
//!
//! A slot is `SET:BINDING` or a variable's name, with `[i]` for an element of a descriptor array.
//! An input or an output of a drawn shader also goes by its location, and a kernel's argument by
//! its index.

use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result, TypeId};
use spirula_device::Pipeline;
use spirula_ir::Layout;
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::reflect::{Count, Reflection, Resource, ResourceKind};
use spirula_source::Port;
use spirula_spec::{ExecutionModel, Op, StorageClass};

use crate::kernel;

/// One descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Descriptor {
    pub set: u32,
    pub binding: u32,
    pub element: u32,
}

impl Descriptor {
    pub fn of(resource: &Resource, element: u32) -> Self {
        Self {
            set: resource.set,
            binding: resource.binding.unwrap_or(0),
            element,
        }
    }

    pub fn belongs_to(self, resource: &Resource) -> bool {
        self.set == resource.set && Some(self.binding) == resource.binding
    }
}

/// The variables among which a slot is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Namespace {
    Buffers,
    /// Images, with a sampler or without.
    Images,
    /// Samplers, with an image or without.
    Samplers,
    /// Images, samplers, and all else that is not a buffer.
    Opaque,
}

impl Namespace {
    pub fn contains(self, resource: &Resource) -> bool {
        let has_kind = match self {
            Self::Buffers => matches!(
                resource.kind,
                ResourceKind::StorageBuffer | ResourceKind::UniformBuffer
            ),
            Self::Images => resource.image.is_some(),
            Self::Samplers => matches!(
                resource.kind,
                ResourceKind::Opaque(Op::TypeSampler | Op::TypeSampledImage)
            ),
            Self::Opaque => matches!(resource.kind, ResourceKind::Opaque(_)),
        };
        has_kind && resource.binding.is_some()
    }
}

/// What a slot turns out to be.
pub(crate) enum Lookup<'s> {
    Declared(Variable<'s>),
    /// A `SET:BINDING` at which the shader has nothing.
    Undeclared(Descriptor),
    /// A name that the shader does not have.
    Unknown,
}

/// One descriptor of one of the shader's variables.
pub(crate) struct Variable<'s> {
    pub resource: &'s Resource,
    pub descriptor: Descriptor,
    /// A buffer's type under the name that was used. The name of a block's only member stands for
    /// that member's type.
    pub layout: Option<&'s Arc<Layout>>,
}

/// Everything that a module declares, whether or not the entry point uses it.
pub(crate) struct Slots {
    /// Of several variables with one binding or one name, the entry point's own comes first.
    reflection: Reflection,
    /// The parameters of a kernel. A shader has `None`.
    pub arguments: Option<Vec<Argument>>,
    /// The inputs of a vertex shader, by location.
    pub inputs: Vec<Port>,
    /// The outputs of a fragment shader, by location.
    pub outputs: Vec<Port>,
}

impl Slots {
    pub fn new(pipeline: &Pipeline) -> Self {
        let mut reflection = Reflection::new(pipeline.module(), &pipeline.options().spec);
        let is_used = |resource: &Resource| {
            let mut used = pipeline.resources().iter();
            used.any(|used| used.variable == resource.variable)
        };
        reflection
            .resources
            .sort_by_cached_key(|resource| !is_used(resource));

        let ports_of = |model, class| {
            if pipeline.model() == model {
                ports(pipeline, &reflection, class)
            } else {
                Vec::new()
            }
        };
        let kernel = pipeline.program().kernel();
        Self {
            arguments: kernel.map(|kernel| kernel.arguments.clone()),
            inputs: ports_of(ExecutionModel::Vertex, StorageClass::Input),
            outputs: ports_of(ExecutionModel::Fragment, StorageClass::Output),
            reflection,
        }
    }

    pub fn resources(&self, namespace: Namespace) -> impl Iterator<Item = &Resource> {
        let all = self.reflection.resources.iter();
        all.filter(move |resource| namespace.contains(resource))
    }

    /// The variable that a descriptor belongs to.
    pub fn resource_at(&self, descriptor: Descriptor, namespace: Namespace) -> Option<&Resource> {
        self.resources(namespace)
            .find(|resource| descriptor.belongs_to(resource))
    }

    pub fn push_constants(&self) -> Option<&Resource> {
        let mut all = self.reflection.resources.iter();
        all.find(|resource| resource.kind == ResourceKind::PushConstants)
    }

    /// What a type of device address points to.
    pub fn pointee(&self, pointer: TypeId) -> Option<&Arc<Layout>> {
        let mut pointees = self.reflection.pointees.iter();
        pointees.find_map(|(ty, layout)| (*ty == pointer).then_some(layout))
    }

    /// Fails if the slot's index is malformed, or does not suit the variable that it names.
    pub fn lookup(&self, slot: &str, namespace: Namespace) -> Result<Lookup<'_>> {
        let text = SlotText::parse(slot)?;
        let element = text.element.unwrap_or(0);
        let resources = || self.resources(namespace);
        let is_named = |resource: &Resource| resource.name.as_deref() == Some(text.name);

        let resource = if let Some(descriptor) = text.descriptor() {
            let Some(resource) = self.resource_at(descriptor, namespace) else {
                return Ok(Lookup::Undeclared(descriptor));
            };
            resource
        } else {
            let by_name = resources().find(|resource| is_named(resource));
            let has_alias = |resource: &&Resource| resource.aliased_layout(text.name).is_some();
            let Some(resource) = by_name.or_else(|| resources().find(has_alias)) else {
                return Ok(Lookup::Unknown);
            };
            resource
        };
        text.check_element(resource)?;

        let alias = resource
            .aliased_layout(text.name)
            .filter(|_| !is_named(resource));
        Ok(Lookup::Declared(Variable {
            resource,
            descriptor: Descriptor::of(resource, element),
            layout: alias.or(resource.layout.as_ref()),
        }))
    }

    /// The image or the sampler that a slot names. One in `preferred` is taken if there is one. Any
    /// other is returned too, so that the caller can say what it is instead.
    pub fn opaque(&self, slot: &str, preferred: Namespace) -> Result<Variable<'_>> {
        for namespace in [preferred, Namespace::Opaque] {
            if let Lookup::Declared(variable) = self.lookup(slot, namespace)? {
                return Ok(variable);
            }
        }
        let mut locations: Vec<u32> = self.outputs.iter().map(|port| port.location).collect();
        locations.dedup();
        let outputs = locations
            .into_iter()
            .map(|location| format!("the output {location}"));
        let names = self.names(Namespace::Opaque).chain(outputs);
        let message = format!("the shader has no image or sampler `{slot}`");
        Err(invalid_slot(message).note(it_has(names)))
    }

    /// The error for a slot that names none of the shader's buffers.
    pub fn no_such_buffer(&self, slot: &str) -> Diagnostic {
        let message = format!("the shader has no buffer `{slot}`");
        invalid_slot(message).note(it_has(self.names(Namespace::Buffers)))
    }

    /// What messages call each variable.
    pub fn names(&self, namespace: Namespace) -> impl Iterator<Item = String> {
        self.resources(namespace)
            .map(|resource| Named(resource).to_string())
    }
}

/// A slot, taken apart.
struct SlotText<'t> {
    whole: &'t str,
    /// What comes before any index.
    name: &'t str,
    element: Option<u32>,
}

impl<'t> SlotText<'t> {
    fn parse(whole: &'t str) -> Result<Self> {
        let indexed = whole
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once('['));
        let (name, index) = indexed.unzip();
        let element = index
            .map(|index| index.trim().parse())
            .transpose()
            .map_err(|_| invalid_slot(format!("the index in `{whole}` is not a number")))?;
        Ok(Self {
            whole,
            name: name.unwrap_or(whole),
            element,
        })
    }

    /// The descriptor, if the slot is `SET:BINDING`.
    fn descriptor(&self) -> Option<Descriptor> {
        let (set, binding) = self.name.split_once(':')?;
        Some(Descriptor {
            set: set.parse().ok()?,
            binding: binding.parse().ok()?,
            element: self.element.unwrap_or(0),
        })
    }

    /// An array of descriptors needs an index within its bounds, and nothing else may have one.
    fn check_element(&self, resource: &Resource) -> Result<()> {
        let Self { whole, name, .. } = self;
        let variable = Named(resource);
        let things = match resource.kind {
            ResourceKind::Opaque(_) => "descriptors",
            _ => "buffers",
        };
        match (resource.count, self.element) {
            (Count::Single, Some(_)) => Err(invalid_slot(format!(
                "{variable} is not an array of {things}"
            ))),
            (Count::Fixed(count), Some(element)) if element >= count => Err(invalid_slot(format!(
                "{variable} has {count} {things}, so there is no `{whole}`"
            ))),
            (Count::Fixed(_) | Count::Runtime, None) => {
                let error = invalid_slot(format!("{variable} is an array of {things}"));
                Err(error.help(format!("name one of them, such as `{name}[0]`")))
            }
            _ => Ok(()),
        }
    }
}

/// The inputs or the outputs of a pipeline's entry point.
pub(crate) fn ports(
    pipeline: &Pipeline,
    reflection: &Reflection,
    class: StorageClass,
) -> Vec<Port> {
    let name = pipeline.options().entry.as_ref();
    let mut entries = reflection.stages.iter().map(|stage| &stage.entry);
    let entry = entries.find(|entry| {
        entry.model == pipeline.model() && name.is_none_or(|name| *name == entry.name)
    });
    entry.map_or(Vec::new(), |entry| {
        spirula_source::ports(reflection, entry, class)
    })
}

/// The port that a slot names, by its location or by its variable's name.
pub(crate) fn find_port<'p>(ports: &'p [Port], slot: &str) -> Option<&'p Port> {
    ports
        .iter()
        .find(|port| slot.parse() == Ok(port.location) || port.name.as_deref() == Some(slot))
}

/// The index of the argument that a slot names, by its index or by its name. Local memory is gone
/// when the kernel ends, so no slot names that.
pub(crate) fn find_argument(arguments: &[Argument], slot: &str) -> Result<u32> {
    let is_named = |argument: &&Argument| {
        argument.name.as_deref() == Some(slot) || slot.parse() == Ok(argument.index)
    };
    match arguments.iter().find(is_named) {
        Some(argument) if argument.kind == ArgumentKind::Local => Err(invalid_slot(format!(
            "{argument} is local memory, which does not last"
        ))),
        Some(argument) => Ok(argument.index),
        None => {
            let error = invalid_slot(format!("the kernel has no argument `{slot}`"));
            Err(error.note(kernel::describe_all(arguments)))
        }
    }
}

/// A slot for a variable's first descriptor, under `name` or else by its numbers.
pub(crate) fn example_slot(resource: &Resource, name: Option<&str>) -> String {
    let Descriptor { set, binding, .. } = Descriptor::of(resource, 0);
    let index = if resource.count == Count::Single {
        ""
    } else {
        "[0]"
    };
    match name {
        Some(name) => format!("{name}{index}"),
        None => format!("{set}:{binding}{index}"),
    }
}

pub(crate) fn invalid_slot(message: impl Into<String>) -> Diagnostic {
    Diagnostic::usage("invalid-slot", message.into())
}

/// A note that lists what a shader does have.
pub(crate) fn it_has(names: impl Iterator<Item = String>) -> String {
    let names: Vec<String> = names.collect();
    if names.is_empty() {
        "it has none".to_owned()
    } else {
        format!("it has {}", names.join(", "))
    }
}

/// Shows a variable as messages call it: `` `sums` at 0:1 ``.
pub(crate) struct Named<'r>(pub &'r Resource);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(resource) = self;
        let set = resource.set;
        match (&resource.name, resource.binding) {
            (Some(name), Some(binding)) => write!(f, "`{name}` at {set}:{binding}"),
            (None, Some(binding)) if matches!(resource.kind, ResourceKind::Opaque(_)) => {
                write!(f, "the {} at {set}:{binding}", resource.kind_name())
            }
            (None, Some(binding)) => write!(f, "the buffer at {set}:{binding}"),
            (Some(name), None) => write!(f, "the push constants `{name}`"),
            (None, None) => f.write_str("the push constants"),
        }
    }
}
