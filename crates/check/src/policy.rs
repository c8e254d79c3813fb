//! What the user and the device's features make of a finding: an error, a warning, or nothing.

use spirula_binary::Severity;

use crate::{Finding, FindingKind};

/// The exceptions to what is done with findings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    /// What not to report.
    pub allow: Vec<FindingKind>,
    /// What to report as an error, even if it is a warning or is allowed.
    pub deny: Vec<FindingKind>,
    /// The features that are on, of those that define accesses out of bounds.
    pub robustness: Vec<Robustness>,
}

impl Policy {
    /// Whether findings of this kind go unreported.
    pub fn allows(&self, kind: FindingKind) -> bool {
        self.allow.contains(&kind) && !self.deny.contains(&kind) && !kind.stops()
    }

    /// The severity of a finding that is not allowed.
    pub(crate) fn severity(&self, finding: &Finding) -> Severity {
        let kind = finding.kind();
        match finding {
            _ if self.deny.contains(&kind) => Severity::Error,
            Finding::OutOfBounds(access) if access.defined_by.is_some() => Severity::Warning,
            _ => kind.default_severity(),
        }
    }
}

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

impl Robustness {
    const ALL: [Self; 4] = [
        Self::Buffers,
        Self::Images,
        Self::Matrices,
        Self::NullDescriptors,
    ];

    /// Vulkan's name for it.
    pub fn feature(self) -> &'static str {
        match self {
            Self::Buffers => "robustBufferAccess",
            Self::Images => "robustImageAccess",
            Self::Matrices => "cooperativeMatrixRobustBufferAccess",
            Self::NullDescriptors => "nullDescriptor",
        }
    }

    /// The one with this name, or with that of its second version, such as `robustImageAccess2`.
    pub fn from_feature(name: &str) -> Option<Self> {
        let name = name.strip_suffix('2').unwrap_or(name);
        Self::ALL
            .into_iter()
            .find(|robustness| robustness.feature() == name)
    }
}
