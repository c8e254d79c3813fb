//! The names that users give to formats, and the format that suits some numbers.

use spirula_image::Format;

use crate::{Scalar, ScalarKind};

/// A format by Vulkan's name, or by SPIR-V's or GLSL's: `R16G16_SFLOAT`, `Rg16f`, `rg16f`.
pub(super) fn named(name: &str) -> Option<Format> {
    let name = name.to_uppercase();
    Format::from_name(name.trim_start_matches("VK_FORMAT_"))
        .or_else(|| Format::from_name(&vulkan_name(&name.replace('_', ""))?))
}

/// Vulkan's name for one of GLSL's, which is given in upper case and without underscores.
fn vulkan_name(glsl: &str) -> Option<String> {
    match glsl {
        "R11FG11FB10F" => return Some("B10G11R11_UFLOAT_PACK32".into()),
        "RGB10A2" => return Some("A2B10G10R10_UNORM_PACK32".into()),
        "RGB10A2UI" => return Some("A2B10G10R10_UINT_PACK32".into()),
        _ => {}
    }
    // The others are channels, a width and a suffix, as in `RG` `16` `F`.
    let (channels, rest) = glsl.split_at(glsl.find(|c: char| c.is_ascii_digit())?);
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let bits = rest.strip_suffix(suffix)?;
    let numeric = match suffix {
        "" => "UNORM",
        "SNORM" | "SRGB" => suffix,
        "F" => "SFLOAT",
        "I" => "SINT",
        "UI" => "UINT",
        _ => return None,
    };
    let channels: String = channels
        .chars()
        .map(|channel| format!("{channel}{bits}"))
        .collect();
    Some(format!("{channels}_{numeric}"))
}

/// The format with so many channels of type `given`, for a shader that reads them as `read_as`.
///
/// Where it reads floats, narrow integers are taken to be normalised, as in a picture.
pub(super) fn holding(given: Scalar, channels: u64, read_as: ScalarKind) -> Option<Format> {
    let is_narrow = given.bits() <= 16;
    let suffix = match (read_as, given.kind()) {
        (ScalarKind::Unsigned, _) => "ui",
        (ScalarKind::Signed, _) => "i",
        (_, ScalarKind::Unsigned) if is_narrow => "",
        (_, ScalarKind::Signed) if is_narrow => "snorm",
        _ => "f",
    };
    let channels = "rgba".get(..channels as usize)?;
    let bits = given.bits().min(32);
    named(&format!("{channels}{bits}{suffix}"))
}
