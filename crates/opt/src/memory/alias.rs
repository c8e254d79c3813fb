//! Alias analysis: which pointers may point to the same memory.
//!
//! With logical addressing a pointer nearly always comes from one variable by access chains, so its
//! storage class and that variable are all that is needed.

use spirula_binary::Id;
use spirula_ir::InstId;
use spirula_spec::{BuiltIn, Capability, Decoration, StorageClass};

use crate::context::Context;

/// The memory that a pointer may point into. Different classes do not overlap, except for
/// [`AliasClass::Unknown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AliasClass {
    /// Memory that never changes while the invocation runs.
    ReadOnly,
    /// One variable that no other overlaps.
    Variable(InstId),
    /// Any buffer, since the application may bind one twice.
    Buffers,
    Unknown,
}

impl Context<'_> {
    pub fn alias_class(&self, pointer: Id) -> AliasClass {
        use StorageClass as Class;
        let Some(class) = self.storage_class(pointer) else {
            return AliasClass::Unknown;
        };
        match (class, self.base_variable(pointer)) {
            (Class::UniformConstant | Class::PushConstant, _) => AliasClass::ReadOnly,
            (Class::Input, Some(variable)) if !self.is_changing_input(variable) => {
                AliasClass::ReadOnly
            }
            (Class::Uniform, Some(variable)) if self.is_uniform_block(variable) => {
                AliasClass::ReadOnly
            }
            (
                Class::Uniform
                | Class::StorageBuffer
                | Class::PhysicalStorageBuffer
                | Class::CrossWorkgroup,
                _,
            ) => AliasClass::Buffers,
            (Class::Function | Class::Private | Class::Output | Class::Input, Some(variable)) => {
                AliasClass::Variable(variable)
            }
            // With explicit layouts, workgroup variables overlap each other.
            (Class::Workgroup, Some(variable))
                if !self.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR) =>
            {
                AliasClass::Variable(variable)
            }
            _ => AliasClass::Unknown,
        }
    }

    /// Whether a `Uniform` variable is a uniform buffer, and not a storage buffer in the old style.
    fn is_uniform_block(&self, variable: InstId) -> bool {
        self.pointee_of(self.id(variable)).is_some_and(|ty| {
            self.has_decoration(self.innermost_element(ty).id(), Decoration::Block)
        })
    }

    /// Whether an input may change when the invocation is demoted, or calls or reports to another
    /// shader.
    fn is_changing_input(&self, variable: InstId) -> bool {
        match self.built_in(self.id(variable)) {
            Some(BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR) => true,
            Some(built_in) => changes_when_rescheduled(built_in),
            None => false,
        }
    }
}

/// Whether a built-in says where the invocation runs, which a ray-tracing stage may change at each
/// call.
pub(crate) fn changes_when_rescheduled(built_in: BuiltIn) -> bool {
    let is_subgroup_mask = (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in);
    is_subgroup_mask
        || matches!(
            built_in,
            BuiltIn::SMIDNV
                | BuiltIn::WarpIDNV
                | BuiltIn::SubgroupSize
                | BuiltIn::SubgroupLocalInvocationId
        )
}
