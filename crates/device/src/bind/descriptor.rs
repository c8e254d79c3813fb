//! What one descriptor refers to.

use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Format, Image, Sampler, View};
use spirula_runtime::HostMemory;

/// Something that the program may have given a name. It is asked only when a report is made,
/// since the name may be given at any time.
pub trait Label: Send + Sync {
    /// The name, if there is one.
    fn name(&self) -> Option<String>;
}

impl fmt::Debug for dyn Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(formatter)
    }
}

/// Some bytes of a buffer, an image, a sampler, or an image with a sampler. The default is a null
/// buffer.
#[derive(Clone, Debug, Default)]
pub struct Descriptor {
    /// The whole buffer or image. A sampler's is empty.
    pub buffer: HostMemory,
    /// The first byte that the shader sees, or the first of the whole image.
    pub offset: u64,
    /// How many bytes of a buffer the shader sees; all that are left, if `None`.
    pub size: Option<u64>,
    /// The image, or the texel buffer, that the bytes hold.
    pub view: Option<View>,
    /// The sampler.
    pub sampler: Option<Sampler>,
    /// What the program calls the buffer or the image.
    pub label: Option<Arc<dyn Label>>,
}

impl Descriptor {
    /// All of a buffer.
    pub fn buffer(buffer: HostMemory) -> Self {
        Self {
            buffer,
            ..Self::default()
        }
    }

    /// A view of the image that starts at the first byte of `memory`.
    pub fn image(memory: HostMemory, view: View) -> Self {
        Self {
            view: Some(view),
            ..Self::buffer(memory)
        }
    }

    /// A sampler alone.
    pub fn sampler(sampler: Sampler) -> Self {
        Self {
            sampler: Some(sampler),
            ..Self::default()
        }
    }

    /// An image with no texels, which suits a shader's image of any type and reads as zero.
    pub fn null_image() -> Self {
        let image = Image::new(Format::R32G32B32A32_SFLOAT, [0, 1, 1]);
        Self::image(HostMemory::default(), image.view())
    }

    /// The bytes that the shader sees, unless the descriptor is invalid.
    pub fn memory(&self) -> Option<HostMemory> {
        self.checked_memory(&"a descriptor").ok()
    }

    /// The same, or why the descriptor at `place` is invalid.
    pub(super) fn checked_memory(&self, place: &dyn fmt::Display) -> Result<HostMemory> {
        let size = match &self.view {
            Some(view) => {
                view.check()?;
                Some(view.image.bytes())
            }
            None => self.size,
        };
        part(&self.buffer, self.offset, size, place)
    }

    /// What is left of it once its memory has been freed: a null descriptor, and its sampler.
    pub(super) fn without_memory(&self) -> Self {
        let null = match self.view {
            Some(_) => Self::null_image(),
            None => Self::default(),
        };
        Self {
            sampler: self.sampler,
            ..null
        }
    }
}

/// The error for something that is bound wrongly, or not at all.
pub(crate) fn invalid(why: String) -> Diagnostic {
    Diagnostic::error("invalid-binding", why)
}

/// `size` bytes of a buffer from `offset`, or all that are left, for the use that `what` names.
pub(crate) fn part(
    buffer: &HostMemory,
    offset: u64,
    size: Option<u64>,
    what: &dyn fmt::Display,
) -> Result<HostMemory> {
    let len = buffer.len();
    let end = size.map_or(len, |size| offset.saturating_add(size));
    buffer.part(offset..end).ok_or_else(|| {
        invalid(format!(
            "{what} is bound to bytes {offset}..{end} of a buffer of {len}"
        ))
    })
}
