//! Renumbers ids: without gaps, or so that like things in different modules get like numbers.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, IdMap, Result};
use spirula_ir::InstId;

use crate::context::Context;

/// Numbers the ids from 1 without gaps, in the order in which they first appear.
pub(crate) fn compact_ids(cx: &mut Context<'_>) -> Result<()> {
    let mut names = IdMap::default();
    let mut count = 0;
    cx.renumber(|id| {
        *names.get_or_insert_with(id, || {
            count += 1;
            Id::new(count).unwrap_or(id)
        })
    })?;
    cx.reread_globals();
    Ok(())
}

/// FNV-1a over words, which is the same on every host.
fn hash(words: impl IntoIterator<Item = u32>) -> u32 {
    words
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .fold(0x811c_9dc5, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        })
}

/// Numbers each id by a hash of its name, of its declaration, or of the opcodes around it in its function. Modules
/// that have much in common then compress well together.
pub(crate) fn canonicalise_ids(cx: &mut Context<'_>) -> Result<()> {
    /// The least range of numbers, which most modules thus share.
    const RANGE: usize = 1 << 16;
    let mut hashes = IdMap::<u32>::default();
    for inst in cx.insts() {
        let Some(id) = cx.inst(inst).result() else {
            continue;
        };
        let known = |id: Option<Id>| id.and_then(|id| hashes.get(id).copied()).unwrap_or(0);
        let op = |inst: Option<InstId>| inst.map_or(0, |inst| cx.op(inst).0.into());
        let value = match (
            cx.name(id),
            cx.parent(inst).and_then(|parent| cx.function_of(parent)),
        ) {
            (Some(name), _) => hash(name.bytes().map(u32::from).chain([op(Some(inst))])),
            (None, Some(function)) => {
                let ty = known(cx.inst(inst).result_type().map(|ty| ty.id()));
                hash([
                    known(Some(cx.id(function))),
                    ty,
                    op(cx.previous(inst)),
                    op(Some(inst)),
                    op(cx.next(inst)),
                ])
            }
            (None, None) => {
                let words = cx.inst(inst).words().iter().zip(cx.kinds(inst)).enumerate();
                let is_id = |kind: &spirula_spec::OperandKind| {
                    kind.info().category == spirula_spec::Category::Id
                };
                hash(words.map(|(at, (&word, kind))| {
                    if at > 0 && is_id(kind) {
                        known(Id::new(word))
                    } else {
                        word
                    }
                }))
            }
        };
        hashes.insert(id, value);
    }
    let range = (2 * cx.inst_limit())
        .next_power_of_two()
        .clamp(RANGE, 1 << 31) as u32;
    let mut names = IdMap::default();
    let mut taken = FxHashSet::default();
    let mut tries = FxHashMap::<u32, u32>::default();
    cx.renumber(|id| {
        *names.get_or_insert_with(id, || {
            let value = hashes.get(id).copied().unwrap_or(0);
            let tries = tries.entry(value).or_default();
            loop {
                *tries += 1;
                if let Some(new) =
                    Id::new(hash([value, *tries]) % range).filter(|&new| taken.insert(new))
                {
                    return new;
                }
            }
        })
    })?;
    cx.reread_globals();
    Ok(())
}
