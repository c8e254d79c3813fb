//! The accesses out of bounds that a device's features define.

use spirula_binary::{Diagnostic, Severity};

/// A Vulkan feature under which some accesses out of bounds are defined, and so only warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Robustness {
    /// Beyond the range of a buffer, a texel buffer or a vertex buffer.
    Buffers,
    /// Outside an image.
    Images,
    /// Together with [`Self::Buffers`], a cooperative matrix beyond a buffer's range.
    Matrices,
    /// Through a descriptor that refers to nothing.
    NullDescriptors,
}

const FEATURES: [(Robustness, &str); 4] = [
    (Robustness::Buffers, "robustBufferAccess"),
    (Robustness::Images, "robustImageAccess"),
    (Robustness::Matrices, "cooperativeMatrixRobustBufferAccess"),
    (Robustness::NullDescriptors, "nullDescriptor"),
];

impl Robustness {
    /// Vulkan's name for it.
    pub fn feature(self) -> &'static str {
        FEATURES[self as usize].1
    }

    /// The one with this name, or with that of its second version.
    pub fn from_feature(name: &str) -> Option<Self> {
        FEATURES
            .iter()
            .find(|row| row.1 == name.strip_suffix('2').unwrap_or(name))
            .map(|row| row.0)
    }
}

/// Why an access is defined, if there are features that it `needs`, and they are all `enabled`.
pub(crate) fn excuse(needs: &[Robustness], enabled: &[Robustness]) -> Option<&'static str> {
    let why = match needs.first()? {
        Robustness::NullDescriptors => {
            "null descriptors are enabled, so this is defined if the descriptor is one"
        }
        _ => "robust access is enabled, so this is defined",
    };
    needs
        .iter()
        .all(|feature| enabled.contains(feature))
        .then_some(why)
}

/// A finding, as a warning if it has an excuse.
pub(crate) fn excused(finding: Diagnostic, excuse: Option<&'static str>) -> Diagnostic {
    excuse.into_iter().fold(finding, |mut finding, why| {
        finding.severity = Severity::Warning;
        finding.note(why)
    })
}
