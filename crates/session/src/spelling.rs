//! How a door words the parts of a message that tell its user what to write.
//!
//! The program says "`--buffer 'sums=f32[64]:0'` gives it zeros", which would mean nothing to a
//! user of the library. So such advice is data here, and each door turns it into text.

use spirula_binary::Diagnostic;
use spirula_data::Scalar;

use crate::ArgumentExample;

/// A door's own words. They go inside messages, whose other text is the same at every door.
pub trait Spelling: Sync {
    /// The flag or the method that gives a setting, such as `--buffer`.
    fn setting(&self, setting: Setting) -> &'static str;

    /// What a user would write for an argument of a kernel, such as `--arg u32:0`.
    fn argument(&self, example: &ArgumentExample) -> String;

    /// A sentence of advice, if the door has any for this case.
    fn hint(&self, hint: Hint<'_>) -> Option<String>;
}

/// Something that a user gives to a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The number of workgroups.
    Groups,
    /// Running at other subgroup sizes and in other orders.
    Sweep,
    /// A buffer.
    Buffer,
    /// The push constants.
    PushConstants,
    /// An image.
    Image,
    /// A sampler.
    Sampler,
    /// The size of a fragment shader's picture.
    PictureSize,
    /// An input of a vertex shader.
    Attribute,
    /// The number of vertices.
    Vertices,
    /// A kernel's work-items.
    GlobalSize,
    /// The work-items of one of its work-groups.
    LocalSize,
    /// One of its arguments.
    Argument,
}

/// Advice that goes under an error.
#[derive(Clone, Copy, Debug)]
pub enum Hint<'a> {
    /// An entry point has to be named.
    ChooseEntryPoint,
    /// Some zeros would do for a buffer.
    ZeroBuffer {
        /// The buffer, or `None` for the push constants.
        slot: Option<&'a str>,
        /// The type of the zeros.
        scalar: Scalar,
        /// How many.
        count: u32,
    },
    /// A picture, or an image of zeros, would do for an image.
    ZeroImage {
        /// The image.
        slot: &'a str,
        /// A size that suits its type, such as `64x64`.
        size: &'a str,
    },
    /// A buffer with no binding can be made under this name, for an address to point to.
    NamedBuffer(&'a str),
    /// The sampler of a combined image is set together with the image.
    SamplerWithImage {
        /// The image.
        slot: &'a str,
        /// The settings that the user gave.
        settings: &'a str,
    },
}

/// Adds the door's words for `hint` to a diagnostic, if it has any.
pub(crate) fn with_hint(
    diagnostic: Diagnostic,
    spelling: &dyn Spelling,
    hint: Hint<'_>,
) -> Diagnostic {
    match spelling.hint(hint) {
        Some(text) => diagnostic.help(text),
        None => diagnostic,
    }
}
