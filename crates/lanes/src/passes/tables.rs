//! Finds private arrays that only ever hold one set of constants, and makes each a table that all lanes share.
//!
//! Compilers spell the indexing of a constant array as a copy to a variable and an index into that.

use super::promote::{constant_offset, has_wild_access};
use super::segments::Segments;
use crate::analysis::Outline;
use crate::{Access, Backing, Program, Space, StmtKind, limits};

pub(super) fn find(program: &mut Program) {
    let mut positions = vec![Vec::new(); program.regions.len()];
    for (at, stmt) in program.code.iter().enumerate() {
        let region = if let StmtKind::Clear(region) = stmt.kind {
            Some(region as usize)
        } else {
            program.fixed_region(stmt)
        };
        region
            .into_iter()
            .for_each(|region| positions[region].push(at));
    }
    let wild = has_wild_access(program);
    let mut segments = None;
    let mut dropped = vec![false; program.code.len()];
    for (region, positions) in positions.iter().enumerate() {
        let Backing::Private(size @ ..=limits::PRIVATE_BYTES) = program.regions[region].backing
        else {
            continue;
        };
        let segments =
            segments.get_or_insert_with(|| Segments::new(program, &Outline::new(program)));
        let table = (!wild || !program.regions[region].escapes)
            .then(|| contents(program, segments, size, positions));
        let Some(table) = table.flatten() else {
            continue;
        };
        program.regions[region].backing = Backing::Table(table);
        for &at in positions {
            match &mut program.code[at].kind {
                StmtKind::Load(access) => access.space = Space::Constant,
                _ => dropped[at] = true,
            }
        }
    }
    let mut dropped = dropped.into_iter();
    program.code.retain(|_| dropped.next() == Some(false));
}

/// The bytes of a region that the statements at `positions` use, if every load finds the same ones: it is filled with
/// the same constants each time, in one segment that dominates the loads up to the next clearing.
fn contents(
    program: &Program,
    segments: &Segments,
    size: u32,
    positions: &[usize],
) -> Option<Vec<u8>> {
    let mut found: Option<Vec<u8>> = None;
    for life in positions.split(|&at| matches!(program.code[at].kind, StmtKind::Clear(_))) {
        let (stores, loads) = life.split_at(
            life.iter()
                .take_while(|&&at| matches!(program.code[at].kind, StmtKind::Store(_)))
                .count(),
        );
        if loads.is_empty() {
            continue;
        }
        let filled = segments.of[*stores.first()?];
        let mut bytes = vec![0; size as usize];
        for &at in stores {
            let stmt = Some(&program.code[at]).filter(|_| segments.of[at] == filled)?;
            let bits = program.constant(stmt.args[Access::DATA])?;
            let len = program.access_width(stmt).bytes() as usize;
            let start = usize::try_from(constant_offset(program, stmt)?).ok()?;
            bytes
                .get_mut(start..)?
                .get_mut(..len)?
                .copy_from_slice(&bits.to_le_bytes()[..len]);
        }
        let reads = |&at: &usize| {
            matches!(program.code[at].kind, StmtKind::Load(_))
                && segments.dominators.dominates(filled, segments.of[at])
        };
        if !loads.iter().all(reads) || found.as_ref().is_some_and(|found| *found != bytes) {
            return None;
        }
        found = Some(bytes);
    }
    found
}
