//! The memory of a run, with what each allocation is for and how it was filled.
//!
//! No copy of a buffer is kept. Its [`Source`] writes it, straight from a file if it has one, and
//! writes it again for the next run.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Bytes, Data, Scalar, Texture, View};
use spirula_image::{Image, Sampler};
use spirula_ir::Layout;
use spirula_ir::reflect::{Count, Resource};

use crate::device::Memory;
use crate::slot::{
    Descriptor, Lookup, Named, Namespace, Slots, find_argument, find_port, invalid_slot, it_has,
};
use crate::spelling::with_hint;
use crate::{Hint, HostSlice, Session, Setting, Spelling, device_address};

/// What an allocation is to the shader.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// A storage or uniform buffer.
    Buffer(Descriptor),
    /// A buffer that is reached only by its address, which data gives as `&NAME`.
    NamedBuffer(String),
    /// The same, with the address that [`device_address`] gives for this number.
    NumberedBuffer(usize),
    /// An image or a texel buffer.
    Image(Descriptor),
    /// A fragment shader's output at this location.
    Output(u32),
    /// A vertex shader's input, which takes these locations. It is an image of one row, in which a
    /// vertex has a texel for each location.
    Input(Vec<u32>),
    /// A kernel's argument with this index.
    Argument(u32),
}

impl Role {
    /// Where it is bound. To the device, a kernel's arguments are the bindings of set 0.
    pub fn descriptor(&self) -> Option<Descriptor> {
        match *self {
            Self::Buffer(descriptor) | Self::Image(descriptor) => Some(descriptor),
            Self::Argument(binding) => Some(Descriptor {
                set: 0,
                binding,
                element: 0,
            }),
            _ => None,
        }
    }

    pub fn is_buffer_of(&self, resource: &Resource) -> bool {
        matches!(self, Self::Buffer(descriptor) if descriptor.belongs_to(resource))
    }
}

/// Where an allocation's first contents come from.
pub(crate) enum Source<'a> {
    Data(Data),
    Texture(Box<Texture>),
    Host(HostSlice<'a>),
}

impl Source<'_> {
    pub fn empty() -> Self {
        Self::Data(Data::from_bytes(Vec::new()))
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Data(data) => data.size(),
            Self::Texture(texture) => texture.image.bytes(),
            Self::Host(slice) => slice.bytes().len() as u64,
        }
    }

    /// The type of its values, if it states one.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Data(data) => data.scalar(),
            Self::Texture(_) => None,
            Self::Host(slice) => slice.element.scalar(),
        }
    }

    /// Whether it is known to be all zeros, without looking at each byte.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Data(data) => data.is_zero(),
            Self::Texture(texture) => texture.is_zero(),
            Self::Host(_) => false,
        }
    }

    /// Writes it into `bytes`, which has its size. `address_of` resolves each `&NAME` in it.
    pub fn fill(&self, bytes: &mut [u8], address_of: &dyn Fn(&str) -> Result<u64>) -> Result<()> {
        match self {
            Self::Data(data) => data.fill(bytes, address_of),
            Self::Texture(texture) => texture.fill(bytes),
            Self::Host(slice) => {
                bytes.copy_from_slice(slice.bytes());
                Ok(())
            }
        }
    }
}

/// The description of one allocation.
pub(crate) struct Allocation<'a> {
    pub role: Role,
    pub source: Source<'a>,
    /// The shader's type for a buffer.
    pub layout: Option<Arc<Layout>>,
    /// The format and the size of an image.
    pub image: Option<Image>,
    /// The sampler that is combined with the image, or that is a kernel's argument.
    pub sampler: Option<Sampler>,
    /// The address at which a kernel sees it.
    pub kernel_address: Option<u64>,
}

impl<'a> Allocation<'a> {
    pub fn new(role: Role, source: Source<'a>) -> Self {
        Self {
            role,
            source,
            layout: None,
            image: None,
            sampler: None,
            kernel_address: None,
        }
    }

    /// The image that it is shown as. A kernel's images are shown as plain data, like its buffers.
    fn shown_image(&self) -> Option<Image> {
        self.image
            .filter(|_| !matches!(self.role, Role::Argument(_)))
    }
}

/// How much work a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Workload {
    /// The workgroups along each axis.
    Groups([u32; 3]),
    /// The width and the height that a fragment shader draws.
    Picture([u32; 2]),
    /// How many vertices a vertex shader runs for.
    Vertices(u32),
}

/// Inputs that have been given their slots and their memory. After a run it holds the results.
pub struct Bound<'a> {
    pub(crate) slots: Arc<Slots>,
    pub(crate) spelling: &'static dyn Spelling,
    pub(crate) workload: Workload,
    /// A buffer's index here decides its device address.
    pub(crate) allocations: Vec<Allocation<'a>>,
    /// The memory of each allocation.
    pub(crate) memory: Vec<Memory>,
    /// The samplers that were given by themselves. The last for a descriptor counts, and it is
    /// combined with any image there.
    pub(crate) samplers: Vec<(Descriptor, Sampler)>,
    pub(crate) push_constants: Vec<u8>,
}

/// A buffer or an image of a [`Bound`], as a slot names it.
pub struct Selected {
    index: usize,
    /// The shader's type under that name.
    layout: Option<Arc<Layout>>,
}

/// The present contents of a buffer or an image.
pub struct Reading<'b> {
    /// The bytes, which are read in pieces so that a large buffer is never copied whole.
    pub bytes: &'b dyn Bytes,
    /// How to read them: by the shader's type, or else by the type that the data stated.
    pub view: View<'b>,
}

impl Bound<'_> {
    /// How many workgroups a dispatch has. A draw counts as one.
    pub fn workgroups(&self) -> u64 {
        match self.workload {
            Workload::Groups(groups) => saturating_product(groups),
            Workload::Picture(_) | Workload::Vertices(_) => 1,
        }
    }

    /// The buffer or the image that `slot` names.
    pub fn select(&self, slot: &str) -> Result<Selected> {
        if let Some(index) = self.find_image(slot) {
            return Ok(Selected {
                index,
                layout: None,
            });
        }
        self.find_buffer(slot, || self.no_such_result(slot))
    }

    /// What a buffer or an image holds now.
    pub fn read<'b>(&'b self, selected: &'b Selected) -> Reading<'b> {
        let allocation = &self.allocations[selected.index];
        let bytes = &self.memory[selected.index];
        let view = match allocation.shown_image() {
            Some(image) => View::Image(image),
            None => View::of(
                selected.layout.as_deref(),
                bytes.size(),
                allocation.source.scalar(),
            ),
        };
        Reading { bytes, view }
    }

    /// Copies the results into each slice that was given [in place](HostSlice::in_place).
    pub fn write_back(mut self) {
        for (allocation, memory) in self.allocations.iter_mut().zip(&self.memory) {
            if let Source::Host(slice) = &mut allocation.source
                && let Some(output) = slice.output()
            {
                memory.copy_to(0, output);
            }
        }
    }

    /// Gives all that `session` may have written its first contents again.
    pub fn restore(&mut self, session: &Session) -> Result<()> {
        let pipeline = session.pipeline();
        let resources = pipeline.resources().iter().enumerate();
        let written: Vec<&Resource> = resources
            .filter_map(|(index, resource)| pipeline.may_write(index).then_some(resource))
            .collect();
        let is_written = |descriptor: Descriptor| {
            let mut written = written.iter();
            written.any(|resource| descriptor.belongs_to(resource))
        };
        let uses_addresses = pipeline.uses_addresses();

        for index in 0..self.allocations.len() {
            let may_have_changed = match &self.allocations[index].role {
                Role::Output(_) => true,
                Role::Input(_) => false,
                &Role::Image(descriptor) => self.is_storage_image(descriptor),
                role => uses_addresses || role.descriptor().is_some_and(is_written),
            };
            if may_have_changed {
                // The old memory goes first, so that there are never two copies. Zeros are written
                // out too, or the next run would pay for touching each page the first time.
                self.memory[index] = Memory::default();
                self.memory[index] = self.filled_memory(&self.allocations[index].source)?;
            }
        }
        Ok(())
    }

    fn is_storage_image(&self, descriptor: Descriptor) -> bool {
        self.slots
            .resources(Namespace::Images)
            .filter(|resource| descriptor.belongs_to(resource))
            .any(|resource| resource.image.is_some_and(|image| image.storage))
    }

    /// Makes the memory of every allocation. Zeros are not written, so their pages stay untouched.
    pub(crate) fn allocate(&mut self) -> Result<()> {
        let memory = self.allocations.iter().map(|allocation| {
            if allocation.source.is_zero() {
                Memory::zeroed(allocation.source.size())
            } else {
                self.filled_memory(&allocation.source)
            }
        });
        self.memory = memory.collect::<Result<_>>()?;
        Ok(())
    }

    pub(crate) fn filled_memory(&self, source: &Source<'_>) -> Result<Memory> {
        Memory::filled(source.size(), |bytes| {
            source.fill(bytes, &|name| self.address_of(name))
        })
    }

    /// What `&slot` stands for in data.
    fn address_of(&self, slot: &str) -> Result<u64> {
        let Selected { index, .. } = self.find_buffer(slot, || self.no_such_buffer(slot))?;
        let kernel_address = self.allocations[index].kernel_address;
        Ok(kernel_address.unwrap_or_else(|| device_address(index)))
    }

    fn position(&self, role: &Role) -> Option<usize> {
        self.allocations
            .iter()
            .position(|allocation| allocation.role == *role)
    }

    fn find_image(&self, slot: &str) -> Option<usize> {
        if let Some(port) = find_port(&self.slots.outputs, slot) {
            return self.position(&Role::Output(port.location));
        }
        match self.slots.lookup(slot, Namespace::Images) {
            Ok(Lookup::Declared(variable)) => self.position(&Role::Image(variable.descriptor)),
            _ => None,
        }
    }

    /// `unknown` makes the error for a name that is neither the shader's nor that of a buffer.
    fn find_buffer(&self, slot: &str, unknown: impl FnOnce() -> Diagnostic) -> Result<Selected> {
        let mut layout = None;
        let role = match &self.slots.arguments {
            Some(arguments) => Role::Argument(find_argument(arguments, slot)?),
            None => match self.slots.lookup(slot, Namespace::Buffers)? {
                Lookup::Declared(variable) => {
                    layout = variable.layout;
                    Role::Buffer(variable.descriptor)
                }
                Lookup::Undeclared(descriptor) => Role::Buffer(descriptor),
                Lookup::Unknown => Role::NamedBuffer(slot.to_owned()),
            },
        };
        let Some(index) = self.position(&role) else {
            if let Role::NamedBuffer(_) = role {
                return Err(unknown());
            }
            let setting = self.spelling.setting(Setting::Buffer);
            let message = format!("no `{setting}` is given for `{slot}`");
            return Err(Diagnostic::usage("missing-data", message));
        };
        let layout = layout.or(self.allocations[index].layout.as_ref());
        Ok(Selected {
            index,
            layout: layout.cloned(),
        })
    }

    fn no_such_buffer(&self, slot: &str) -> Diagnostic {
        let error = self.slots.no_such_buffer(slot);
        with_hint(error, self.spelling, Hint::NamedBuffer(slot))
    }

    /// The error for a slot that names neither a buffer nor an image.
    fn no_such_result(&self, slot: &str) -> Diagnostic {
        let images: Vec<String> = self
            .allocations
            .iter()
            .filter(|allocation| allocation.shown_image().is_some())
            .map(|allocation| self.describe(&allocation.role))
            .collect();
        if images.is_empty() {
            return self.no_such_buffer(slot);
        }
        let mut error = invalid_slot(format!("the shader has no buffer or image `{slot}`"));
        let mut buffers = self.slots.names(Namespace::Buffers).peekable();
        if buffers.peek().is_some() {
            error = error.note(it_has(buffers));
        }
        error.note(format!("its images are {}", images.join(", ")))
    }

    /// What messages call an allocation.
    pub(crate) fn describe(&self, role: &Role) -> String {
        let variable = |descriptor: Descriptor, namespace| {
            let Descriptor { set, binding, .. } = descriptor;
            match self.slots.resource_at(descriptor, namespace) {
                None => format!("the buffer at {set}:{binding}"),
                Some(resource) if namespace == Namespace::Images => Named(resource).to_string(),
                Some(resource) if resource.count == Count::Single => Named(resource).to_string(),
                Some(resource) => format!("element {} of {}", descriptor.element, Named(resource)),
            }
        };
        match role {
            &Role::Buffer(descriptor) => variable(descriptor, Namespace::Buffers),
            &Role::Image(descriptor) => variable(descriptor, Namespace::Images),
            Role::NamedBuffer(name) => format!("`{name}`"),
            Role::NumberedBuffer(number) => format!("the buffer at address {number}"),
            Role::Output(location) => format!("the output {location}"),
            Role::Input(locations) => format!("the input {}", locations[0]),
            Role::Argument(index) => format!("argument {index}"),
        }
    }
}

pub(crate) fn saturating_product(factors: impl IntoIterator<Item = u32>) -> u64 {
    factors
        .into_iter()
        .fold(1, |product, factor| product.saturating_mul(factor.into()))
}
