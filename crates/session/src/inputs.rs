//! What a door gives to a run: sizes, and the contents of each slot.
//!
//! Contents come in two forms. Text is the manual's notation for data and images, which can only be
//! read once the slot's type is known. A [`HostSlice`] is memory of the calling program.

use spirula_binary::Result;
use spirula_image::Sampler;

use crate::{HostImage, HostSlice, KernelInputs};

/// The sizes and the data of one run.
pub struct Inputs<'a> {
    /// What happens to slots that are left out, or that the shader lacks.
    pub mode: Mode,
    /// The workgroups along each axis of a compute shader's dispatch.
    pub groups: [u32; 3],
    /// Buffers that have no slot and no type. The one at index `n` has the address
    /// [`device_address(n)`](crate::device_address), and `None` keeps an address unused.
    pub numbered_buffers: Vec<Option<HostSlice<'a>>>,
    /// Storage and uniform buffers, and those that only some `&NAME` in text points to.
    pub buffers: Vec<Slotted<Contents<'a>>>,
    /// The push constants.
    pub push_constants: Option<Contents<'a>>,
    /// Images, texel buffers, and the first contents of a fragment shader's outputs.
    pub images: Vec<Slotted<ImageContents<'a>>>,
    /// Samplers.
    pub samplers: Vec<Slotted<SamplerSettings<'a>>>,
    /// The width and the height that a fragment shader draws. By default they are its outputs'.
    pub picture_size: Option<[u32; 2]>,
    /// The inputs of a vertex shader, as text.
    pub attributes: Vec<Slotted<&'a str>>,
    /// How many vertices it runs for. By default they are as many as the attributes hold.
    pub vertices: Option<u32>,
    /// The sizes and the arguments of a kernel.
    pub kernel: KernelInputs<'a>,
    /// Reads what the text `@-` stands for. Without it, `-` is the name of a file.
    pub standard_input: Option<fn() -> Result<Vec<u8>>>,
}

impl Inputs<'_> {
    /// One workgroup, and no data.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            groups: [1; 3],
            numbered_buffers: Vec::new(),
            buffers: Vec::new(),
            push_constants: None,
            images: Vec::new(),
            samplers: Vec::new(),
            picture_size: None,
            attributes: Vec::new(),
            vertices: None,
            kernel: KernelInputs::default(),
            standard_input: None,
        }
    }

    /// Whether it has anything that is for a shader, and not for a kernel.
    pub fn has_shader_inputs(&self) -> bool {
        self.groups != [1; 3]
            || !self.buffers.is_empty()
            || self.push_constants.is_some()
            || !self.images.is_empty()
            || !self.samplers.is_empty()
            || self.picture_size.is_some()
            || !self.attributes.is_empty()
            || self.vertices.is_some()
    }

    /// Drops all that names a slot, and what only makes sense beside that.
    pub fn clear_slots(&mut self) {
        self.buffers.clear();
        self.images.clear();
        self.samplers.clear();
        self.attributes.clear();
        self.picture_size = None;
        self.vertices = None;
    }
}

/// How closely the inputs must match the shader's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A sampler that is left out gets its defaults, and other missing data is an error that
    /// suggests some. A `SET:BINDING` that the shader lacks is ignored, since an optimiser may have
    /// removed its variable.
    Lenient,
    /// The same, but buffers, images and arguments that are left out get seeded data.
    Invent,
    /// Just what is given is bound, and each slot must be the shader's and be given once. The
    /// device refuses a run that leaves a descriptor out.
    Exact,
}

/// Something for one slot.
pub struct Slotted<T> {
    /// A variable's name or `SET:BINDING`, with `[i]` for an element of a descriptor array. An
    /// input or an output of a drawn shader goes by its name or its location.
    pub slot: String,
    /// What the slot is given.
    pub value: T,
}

impl<T> Slotted<T> {
    /// Gives `value` to `slot`.
    pub fn new(slot: &str, value: T) -> Self {
        Self {
            slot: slot.to_owned(),
            value,
        }
    }
}

/// What a buffer starts with.
pub enum Contents<'a> {
    /// Text that [`spirula_data::Data::parse`] reads, such as `f32[64]:iota` or `@weights.npy`.
    Text(&'a str),
    /// The caller's memory.
    Host(HostSlice<'a>),
}

/// What an image starts with.
pub enum ImageContents<'a> {
    /// Text that [`spirula_data::Texture::parse`] reads, such as `photo.png,levels=all`.
    Text(&'a str),
    /// The caller's memory.
    Host(HostImage<'a>),
}

/// How a sampler is set.
pub enum SamplerSettings<'a> {
    /// Text that [`spirula_data::parse_sampler`] reads. It cannot set the sampler of a combined
    /// image, because the image's own text does that.
    Text(&'a str),
    /// A sampler by itself, or the one that is combined with the image at the same slot.
    Value(Sampler),
}
