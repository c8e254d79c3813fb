//! Questions about accesses to private memory, which promotion and the search for tables share.

use crate::{Program, Space, Stmt};

/// The byte that an access starts at, if its index is a constant and its guard is always true.
pub(super) fn constant_offset(program: &Program, stmt: &Stmt) -> Option<u64> {
    let access = stmt.kind.access()?;
    let address = stmt.address();
    let index = program.constant(address.index)?;
    (program.constant(address.guard) == Some(1)).then(|| access.first_byte(index as u32))
}

/// Whether some access to private memory has an allocation that is not a constant. It may then
/// reach any region that [escapes](crate::Region::escapes).
pub(super) fn has_indirect_access(program: &Program) -> bool {
    let is_indirect =
        |stmt: &Stmt| stmt.kind.accesses(Space::Private) && program.fixed_region(stmt).is_none();
    program.code.iter().any(is_indirect)
}
