//! What a module offers and needs: its entry points, the resources that each uses, and its
//! specialisation constants.

mod entry_point;
mod resource;
mod whole;

use spirula_binary::{Id, Inst};
use spirula_spec::Decoration;

pub use entry_point::{EntryPoint, entry_point, entry_points, stage_entry_point};
pub use resource::{Count, Image, Resource, ResourceKind};
pub use whole::{Reflection, Slot, Stage, Variable};

use crate::{Module, Scalar, Section};

/// A specialisation constant that the host can set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpecConstant {
    /// The constant.
    pub id: Id,
    /// Its `SpecId`, which others may share.
    pub spec_id: u32,
    /// Its name.
    pub name: Option<String>,
    /// Its type.
    pub ty: Scalar,
    /// The bits that it has unless it is set.
    pub default: u64,
}

/// The module's specialisation constants that have a `SpecId`.
pub fn spec_constants(module: &Module) -> Vec<SpecConstant> {
    let describe = |inst: Inst<'_>| {
        let id = inst.result()?;
        Some(SpecConstant {
            id,
            spec_id: module.decoration_value(id, Decoration::SpecId)?,
            name: module.name(id).map(String::from),
            ty: module.scalar(inst.result_type()?)?,
            default: module.literal_bits(inst)?,
        })
    };
    module
        .section(Section::Globals)
        .map(|inst| module.inst(inst))
        .filter(|inst| inst.op().is_spec_constant())
        .filter_map(describe)
        .collect()
}
