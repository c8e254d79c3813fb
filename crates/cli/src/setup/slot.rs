//! What `SLOT` on the command line stands for: `SET:BINDING` or a name, with `[i]` for an element of a descriptor array.

use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::Layout;
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::reflect::{Count, Reflection, Resource, ResourceKind};

use super::Prepared;

/// Where a buffer is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// At a descriptor: its set, its binding and its element.
    Descriptor([u32; 3]),
    /// At no descriptor, under a name of its own.
    Free(String),
}

impl Place {
    /// Whether it is one of the descriptors of `resource`.
    pub fn belongs_to(&self, resource: &Resource) -> bool {
        matches!(*self, Self::Descriptor([set, binding, _]) if (set, Some(binding)) == (resource.set, resource.binding))
    }
}

/// The buffers that a module declares, whether or not the entry point uses them.
pub struct Slots {
    pub reflection: Reflection,
    /// A kernel's are these instead, and go by their names or their indices.
    arguments: Option<Vec<Argument>>,
}

impl Slots {
    pub fn new(prepared: &Prepared) -> Self {
        Self::of(prepared, |kind| {
            matches!(
                kind,
                ResourceKind::StorageBuffer | ResourceKind::UniformBuffer
            )
        })
    }

    /// The images and samplers instead.
    pub fn opaque(prepared: &Prepared) -> Self {
        Self::of(prepared, |kind| matches!(kind, ResourceKind::Opaque(_)))
    }

    fn of(prepared: &Prepared, is_wanted: fn(ResourceKind) -> bool) -> Self {
        let mut reflection = Reflection::new(prepared.pipeline.module(), &prepared.spec);
        reflection
            .resources
            .retain(|resource| is_wanted(resource.kind) && resource.binding.is_some());
        // Of several variables with one binding or one name, the entry point's own comes first.
        let is_used = |resource: &Resource| {
            prepared
                .pipeline
                .resources()
                .iter()
                .any(|it| it.variable == resource.variable)
        };
        reflection
            .resources
            .sort_by_cached_key(|resource| !is_used(resource));
        Self {
            reflection,
            arguments: prepared
                .pipeline
                .program()
                .kernel()
                .map(|kernel| kernel.arguments.clone()),
        }
    }

    /// The place that `text` names, and the shader's type for it.
    pub fn find(&self, text: &str) -> Result<(Place, Option<Arc<Layout>>)> {
        let wrong = |why: String| Diagnostic::usage("invalid-slot", why);
        if let Some(arguments) = &self.arguments {
            return match arguments
                .iter()
                .find(|it| it.name.as_deref() == Some(text) || text.parse() == Ok(it.index))
            {
                Some(it) if it.kind == ArgumentKind::Local => {
                    Err(wrong(format!("{it} is local memory, which does not last")))
                }
                Some(it) => Ok((Place::Descriptor([0, it.index, 0]), None)),
                None => Err(wrong(format!("the kernel has no argument `{text}`"))
                    .note(super::kernel::listing(arguments))),
            };
        }
        let (name, index) = text
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once('['))
            .unzip();
        let name = name.unwrap_or(text);
        let element = index.map(|index| index.trim().parse::<u32>()).transpose();
        let element =
            element.map_err(|_| wrong(format!("the index in `{text}` is not a number")))?;
        let numbers = name
            .split_once(':')
            .and_then(|(set, binding)| Some((set.parse().ok()?, binding.parse().ok()?)));
        let all = || self.reflection.resources.iter();
        let resource = match numbers {
            Some((set, binding)) => all().find(|it| (it.set, it.binding) == (set, Some(binding))),
            None => all()
                .find(|it| it.name.as_deref() == Some(name))
                .or_else(|| all().find(|it| it.aliased_layout(name).is_some())),
        };
        let Some(resource) = resource else {
            // An optimiser may have removed the variable that a slot is meant for.
            let descriptor = numbers
                .map(|(set, binding)| Place::Descriptor([set, binding, element.unwrap_or(0)]));
            return Ok((
                descriptor.unwrap_or_else(|| Place::Free(text.to_owned())),
                None,
            ));
        };
        let things = if matches!(resource.kind, ResourceKind::Opaque(_)) {
            "descriptors"
        } else {
            "buffers"
        };
        match (resource.count, element) {
            (Count::Single, Some(_)) => Err(wrong(format!(
                "{} is not an array of {things}",
                Called(resource)
            ))),
            (Count::Fixed(count), Some(element)) if element >= count => Err(wrong(format!(
                "{} has {count} {things}, so there is no `{text}`",
                Called(resource)
            ))),
            (Count::Fixed(_) | Count::Runtime, None) => {
                let error = wrong(format!("{} is an array of {things}", Called(resource)));
                Err(error.help(format!("name one of them, such as `{name}[0]`")))
            }
            _ => {
                let slot = [
                    resource.set,
                    resource.binding.unwrap_or(0),
                    element.unwrap_or(0),
                ];
                let other = resource
                    .aliased_layout(name)
                    .filter(|_| resource.name.as_deref() != Some(name));
                Ok((
                    Place::Descriptor(slot),
                    other.or(resource.layout.as_ref()).cloned(),
                ))
            }
        }
    }

    /// The error for a name that is neither the shader's nor the target of an address.
    pub fn unknown(&self, name: &str) -> Diagnostic {
        let names = Vec::from_iter(
            self.reflection
                .resources
                .iter()
                .map(|it| Called(it).to_string()),
        )
        .join(", ");
        let error = Diagnostic::usage("invalid-slot", format!("the shader has no buffer `{name}`"));
        error.note(if names.is_empty() {
            "it has none".to_owned()
        } else {
            format!("it has {names}")
        })
    }
}

/// A buffer as messages call it: `` `sums` at 0:1 ``.
pub struct Called<'r>(pub &'r Resource);

impl fmt::Display for Called<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0.name, self.0.binding) {
            (Some(name), Some(binding)) => write!(f, "`{name}` at {}:{binding}", self.0.set),
            (None, Some(binding)) if matches!(self.0.kind, ResourceKind::Opaque(_)) => {
                write!(f, "the {} at {}:{binding}", self.0.kind_name(), self.0.set)
            }
            (None, Some(binding)) => write!(f, "the buffer at {}:{binding}", self.0.set),
            (Some(name), None) => write!(f, "the push constants `{name}`"),
            (None, None) => f.write_str("the push constants"),
        }
    }
}
