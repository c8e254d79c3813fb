//! One run of a shader on borrowed slices.

use bytemuck::Pod;
use spirula_binary::Diagnostic;
use spirula_device::{Binding, Buffer, Reported};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_spec::Op;

use super::fit::{self, Host};
use super::image::{Image, Sampler};
use super::observer::{Adapter, Observer};
use crate::{Error, Result, Shader};

/// A run of a [`Shader`] that is being set up. Mistakes in it are reported by [`run`](Self::run).
///
/// A slot is a variable's name or `SET:BINDING`, with `[i]` after it for an element of a descriptor array. Data is any
/// [`Pod`] type that is as large as the shader's own, or `u8` for raw bytes. Dispatches share a buffer by binding the
/// same slice in turn.
#[must_use = "nothing happens until `run` is called"]
pub struct Dispatch<'a> {
    shader: &'a Shader,
    groups: [u32; 3],
    bindings: Vec<Binding>,
    /// The data for each binding.
    data: Vec<Data<'a>>,
    /// The data at each [`address`].
    addressed: Vec<Option<Data<'a>>>,
    push_constants: Option<&'a [u8]>,
    observer: Option<&'a mut dyn Observer>,
    errors: Vec<Diagnostic>,
}

/// The device address of the buffer that [`Dispatch::addressed`] is given with this number. It is the same in every
/// dispatch, so buffers can hold each other's addresses. Add a byte offset to point inside.
pub fn address(number: u8) -> u64 {
    Buffer::address(number.into())
}

enum Data<'a> {
    Input(&'a [u8]),
    Shared(&'a mut [u8]),
}

/// What a slot is given.
#[derive(Clone, Copy)]
enum Kind {
    Buffer,
    Image,
    Sampler,
}

impl Kind {
    fn noun(self) -> &'static str {
        ["buffer", "image", "sampler"][self as usize]
    }

    fn fits(self, resource: &Resource) -> bool {
        match self {
            Self::Buffer => resource.layout.is_some(),
            Self::Image => resource.image.is_some(),
            Self::Sampler => matches!(
                resource.kind,
                ResourceKind::Opaque(Op::TypeSampler | Op::TypeSampledImage)
            ),
        }
    }
}

fn place(binding: &Binding) -> [u32; 3] {
    [binding.set, binding.binding, binding.element]
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(shader: &'a Shader, groups: [u32; 3]) -> Self {
        let (bindings, data, addressed, errors) = Default::default();
        Self {
            shader,
            groups,
            bindings,
            data,
            addressed,
            push_constants: None,
            observer: None,
            errors,
        }
    }

    /// Binds a buffer that starts as `data`, and whose results are in `data` afterwards.
    pub fn bind<T: Pod>(self, slot: &str, data: &'a mut [T]) -> Self {
        self.with(
            slot,
            &Host::of(data),
            Data::Shared(bytemuck::cast_slice_mut(data)),
        )
    }

    /// Binds a copy of `data`: a uniform buffer, or a storage buffer whose results are not wanted.
    pub fn input<T: Pod>(self, slot: &str, data: &'a [T]) -> Self {
        self.with(
            slot,
            &Host::of(data),
            Data::Input(bytemuck::cast_slice(data)),
        )
    }

    /// Gives the shader a buffer at [`address(number)`](address), whose results are in `data` afterwards. A pointer may
    /// have any type, so `T` is taken on trust.
    pub fn addressed<T: Pod>(mut self, number: u8, data: &'a mut [T]) -> Self {
        self.addressed
            .resize_with(usize::from(u8::MAX) + 1, || None);
        if self.addressed[usize::from(number)]
            .replace(Data::Shared(bytemuck::cast_slice_mut(data)))
            .is_some()
        {
            self.errors.push(Diagnostic::usage(
                "invalid-slot",
                format!("address {number} is given twice"),
            ));
        }
        self
    }

    /// Binds an image that starts as `texels`, and whose results are in `texels` afterwards.
    pub fn bind_image<T: Pod>(self, slot: &str, image: Image, texels: &'a mut [T]) -> Self {
        self.with_image(
            slot,
            &image,
            size_of_val(texels),
            Data::Shared(bytemuck::cast_slice_mut(texels)),
        )
    }

    /// Binds a copy of an image.
    pub fn input_image<T: Pod>(self, slot: &str, image: Image, texels: &'a [T]) -> Self {
        self.with_image(
            slot,
            &image,
            size_of_val(texels),
            Data::Input(bytemuck::cast_slice(texels)),
        )
    }

    /// Sets a sampler, which may be combined with the image at the same slot.
    pub fn sampler(mut self, slot: &str, sampler: Sampler) -> Self {
        let set = self
            .descriptor(slot, Kind::Sampler)
            .map(|binding| binding.sampler = Some(sampler.inner));
        self.errors.extend(set.err());
        self
    }

    /// Sets the push constants.
    pub fn push<T: Pod>(mut self, value: &'a T) -> Self {
        let host = Host::of(std::slice::from_ref(value));
        self.errors.extend(
            match self
                .shader
                .resources
                .iter()
                .find(|it| it.kind == ResourceKind::PushConstants)
            {
                Some(resource) => fit::check(&host, resource).err(),
                None => Some(Diagnostic::usage(
                    "invalid-slot",
                    "the shader has no push constants",
                )),
            },
        );
        self.push_constants = Some(bytemuck::bytes_of(value));
        self
    }

    /// Lets `observer` watch. The dispatch then runs once, with no sweep.
    pub fn observe(mut self, observer: &'a mut dyn Observer) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Runs the shader to its end, and fails with every finding, warnings too. Even then the slices hold its results.
    pub fn run(mut self) -> Result<()> {
        let pipeline = &self.shader.pipeline;
        if self.push_constants.is_none()
            && pipeline
                .resources()
                .iter()
                .any(|it| it.kind == ResourceKind::PushConstants)
        {
            self.errors.push(Diagnostic::usage(
                "missing-data",
                "the shader's push constants are not set",
            ));
        }
        if self.observer.is_some() && !pipeline.program().is_checked() {
            self.errors.push(Diagnostic::usage(
                "usage",
                "an observer needs `Engine::Check`",
            ));
        }
        if !self.errors.is_empty() {
            return Err(Error(self.errors));
        }
        // Every number keeps its place, so that the address of one that was not given leads to no other buffer.
        if pipeline.uses_addresses() {
            self.addressed
                .resize_with(usize::from(u8::MAX) + 1, || None);
        }
        self.bindings
            .iter_mut()
            .for_each(|binding| binding.buffer += self.addressed.len());
        let data = Vec::from_iter(
            self.addressed
                .into_iter()
                .chain(self.data.into_iter().map(Some)),
        );
        let copies = data.iter().map(|data| match data {
            Some(Data::Input(bytes)) => Buffer::from_bytes(bytes),
            Some(Data::Shared(bytes)) => Buffer::from_bytes(bytes),
            None => Ok(Buffer::default()),
        });
        let mut buffers = copies.collect::<Result<Vec<_>, _>>()?;
        let print = |text: &str| println!("{}", text.trim_end_matches('\n'));
        let mut dispatch = spirula_device::Dispatch::new(self.groups);
        dispatch.bindings = self.bindings;
        dispatch.push_constants = self.push_constants.unwrap_or_default().to_vec();
        dispatch.print = Some(&print);
        let outcome = match self.observer {
            Some(observer) => pipeline.observe(
                &mut buffers,
                &dispatch,
                &mut Adapter::new(pipeline, observer),
            ),
            None => pipeline.dispatch(&mut buffers, &dispatch),
        };
        let outcome = outcome.map_err(|error| self.shader.located(vec![error]))?;
        for (data, buffer) in data.into_iter().zip(&buffers) {
            if let Some(Data::Shared(bytes)) = data {
                bytes.copy_from_slice(buffer.bytes());
            }
        }
        // A warning about the engine, such as that it found no libLLVM, is not the shader's fault.
        let findings: Vec<Diagnostic> = outcome.findings.iter().map(Reported::diagnostic).collect();
        if findings.is_empty() {
            Ok(())
        } else {
            Err(self.shader.located(findings))
        }
    }

    fn with(mut self, slot: &str, host: &Host, data: Data<'a>) -> Self {
        match self.binding(slot, host) {
            Ok(binding) => {
                self.bindings.push(binding);
                self.data.push(data);
            }
            Err(error) => self.errors.push(error),
        }
        self
    }

    fn with_image(mut self, slot: &str, image: &Image, bytes: usize, data: Data<'a>) -> Self {
        let buffer = self.data.len();
        let set = image.view(slot, bytes).and_then(|view| {
            self.descriptor(slot, Kind::Image)
                .map(|binding| (binding.buffer, binding.view) = (buffer, Some(view)))
        });
        self.errors.extend(set.err());
        self.data.push(data);
        self
    }

    /// The binding that an image and its sampler share.
    fn descriptor(&mut self, slot: &str, kind: Kind) -> Result<&mut Binding, Diagnostic> {
        let (binding, _) = self.unbound(slot, kind)?;
        let known = self
            .bindings
            .iter()
            .position(|other| place(other) == place(&binding));
        let index = known.unwrap_or(self.bindings.len());
        self.bindings.extend(known.is_none().then_some(binding));
        Ok(&mut self.bindings[index])
    }

    fn binding(&self, slot: &str, host: &Host) -> Result<Binding, Diagnostic> {
        let (binding, resource) = self.unbound(slot, Kind::Buffer)?;
        fit::check(host, resource).map(|()| binding)
    }

    fn unbound(&self, slot: &str, kind: Kind) -> Result<(Binding, &'a Resource), Diagnostic> {
        let noun = kind.noun();
        let wrong = |why: String| Diagnostic::usage("invalid-slot", why);
        let indexed = slot
            .strip_suffix(']')
            .and_then(|slot| slot.rsplit_once('['));
        let (name, element) = indexed
            .and_then(|(name, index)| Some((name, index.parse::<u32>().ok()?)))
            .unzip();
        let (name, resource) = (name.unwrap_or(slot), self.find(name.unwrap_or(slot), kind)?);
        let mut binding =
            Binding::new(resource.set, resource.binding.unwrap_or(0), self.data.len());
        binding.element = match (resource.count, element) {
            (Count::Single, None) => 0,
            (Count::Single, Some(_)) => {
                return Err(wrong(format!("`{name}` is not an array of {noun}s")));
            }
            (_, None) => {
                return Err(wrong(format!(
                    "`{name}` is an array of {noun}s: name one, as in `{name}[0]`"
                )));
            }
            (Count::Fixed(count), Some(element)) if element >= count => {
                return Err(wrong(format!(
                    "`{name}` has {count} {noun}s, so there is no `{slot}`"
                )));
            }
            (_, Some(element)) => element,
        };
        let has = |it: &Binding| match kind {
            Kind::Buffer => true,
            Kind::Image => it.view.is_some(),
            Kind::Sampler => it.sampler.is_some(),
        };
        if self
            .bindings
            .iter()
            .any(|other| place(other) == place(&binding) && has(other))
        {
            return Err(wrong(format!("`{slot}` is bound twice")));
        }
        Ok((binding, resource))
    }

    fn find(&self, name: &str, kind: Kind) -> Result<&'a Resource, Diagnostic> {
        let buffers = self
            .shader
            .resources
            .iter()
            .filter(|it| kind.fits(it) && it.binding.is_some());
        let numbers = |it: &Resource| format!("{}:{}", it.set, it.binding.unwrap_or(0));
        let found = buffers
            .clone()
            .find(|it| it.name.as_deref() == Some(name) || numbers(it) == name);
        found
            .or_else(|| buffers.clone().find(|it| it.aliased_layout(name).is_some()))
            .ok_or_else(|| {
                let names = Vec::from_iter(
                    buffers
                        .map(|it| format!("`{}`", it.name.clone().unwrap_or_else(|| numbers(it)))),
                );
                Diagnostic::usage(
                    "invalid-slot",
                    format!("the shader has no {} `{name}`", kind.noun()),
                )
                .note(if names.is_empty() {
                    "it has none".to_owned()
                } else {
                    format!("it has {}", names.join(", "))
                })
            })
    }
}
