//! Finds private arrays that only ever hold one set of constants, and makes each a table that all
//! lanes share.
//!
//! Compilers spell `TABLE[index]` as a copy of the constant to a variable and an index into that.
//! Without this pass every invocation would fill its own copy.

use super::private::{constant_offset, has_indirect_access};
use crate::analysis::{BasicBlocks, Outline};
use crate::{Backing, Program, Space, StmtKind, limits};

pub(super) fn run(program: &mut Program) {
    let has_indirect_access = has_indirect_access(program);
    let mut blocks = None;
    let mut is_removed = vec![false; program.code.len()];
    for (region, uses) in uses_of_regions(program).into_iter().enumerate() {
        let Backing::Private(size @ ..=limits::PRIVATE_BYTES) = program.regions[region].backing
        else {
            continue;
        };
        if has_indirect_access && program.regions[region].escapes {
            continue;
        }
        let blocks =
            blocks.get_or_insert_with(|| BasicBlocks::new(program, &Outline::new(program)));
        let Some(table) = constant_contents(program, blocks, size, &uses) else {
            continue;
        };
        program.regions[region].backing = Backing::Table(table);
        for position in uses {
            match &mut program.code[position].kind {
                StmtKind::Load(access) => access.space = Space::Constant,
                _ => is_removed[position] = true,
            }
        }
    }
    let mut is_removed = is_removed.into_iter();
    program.code.retain(|_| is_removed.next() == Some(false));
}

/// For each region, the positions that access or clear it.
fn uses_of_regions(program: &Program) -> Vec<Vec<usize>> {
    let mut uses = vec![Vec::new(); program.regions.len()];
    for (position, stmt) in program.code.iter().enumerate() {
        if let StmtKind::Clear(region) = stmt.kind {
            uses[region as usize].push(position);
        } else if let Some(region) = program.fixed_region(stmt) {
            uses[region].push(position);
        }
    }
    uses
}

/// The bytes of a region, if every load among its `uses` finds the same ones.
///
/// Each inlined copy of a function clears the function's variables, which starts a new lifetime.
/// In every lifetime that reads the region, one block must store the same constants and dominate
/// all the loads.
fn constant_contents(
    program: &Program,
    blocks: &BasicBlocks,
    size: u32,
    uses: &[usize],
) -> Option<Vec<u8>> {
    let kind_at = |position: usize| program.code[position].kind;
    let mut contents: Option<Vec<u8>> = None;
    for lifetime in uses.split(|&position| matches!(kind_at(position), StmtKind::Clear(_))) {
        let is_no_store = |&position: &usize| !matches!(kind_at(position), StmtKind::Store(_));
        let Some(store_count) = lifetime.iter().position(is_no_store) else {
            continue;
        };
        let (stores, rest) = lifetime.split_at(store_count);
        let filling = blocks.block_at(*stores.first()?);
        let is_filling = |&store: &usize| blocks.block_at(store) == filling;
        let is_later_load = |&position: &usize| {
            matches!(kind_at(position), StmtKind::Load(_))
                && blocks
                    .dominators
                    .dominates(filling, blocks.block_at(position))
        };
        if !stores.iter().all(is_filling) || !rest.iter().all(is_later_load) {
            return None;
        }
        let bytes = stored_bytes(program, size, stores)?;
        if contents.is_some_and(|earlier| earlier != bytes) {
            return None;
        }
        contents = Some(bytes);
    }
    contents
}

/// What the stores at these positions leave in `size` zeroed bytes, if each is of a constant to a
/// constant place.
fn stored_bytes(program: &Program, size: u32, stores: &[usize]) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    for &position in stores {
        let stmt = &program.code[position];
        let bits = program.constant(stmt.data()?)?;
        let len = program.access_width(stmt).bytes() as usize;
        let start = usize::try_from(constant_offset(program, stmt)?).ok()?;
        let target = bytes.get_mut(start..)?.get_mut(..len)?;
        target.copy_from_slice(&bits.to_le_bytes()[..len]);
    }
    Some(bytes)
}
