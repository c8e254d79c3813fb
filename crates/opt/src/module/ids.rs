//! Renumbers ids: without gaps, or so that like things in different modules get like numbers.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, IdMap, Result};
use spirula_ir::InstId;
use spirula_spec::Category;

use crate::context::Context;

/// The least range of canonical ids, which most modules thus share.
const MIN_CANONICAL_RANGE: usize = 1 << 16;

/// Numbers the ids from 1 without gaps, in the order in which they first appear.
pub(crate) fn compact_ids(cx: &mut Context<'_>) -> Result<()> {
    let mut count = 0;
    renumber(cx, |old| {
        count += 1;
        Id::new(count).unwrap_or(old)
    })
}

/// Numbers each id by a hash of its name, of its declaration, or of the opcodes around it in its
/// function. Modules that have much in common then compress well together.
pub(crate) fn canonicalise_ids(cx: &mut Context<'_>) -> Result<()> {
    let mut hashes = IdMap::default();
    for inst in cx.insts() {
        if let Some(id) = cx.result(inst) {
            hashes.insert(id, hash_definition(cx, inst, &hashes));
        }
    }
    let range = (2 * cx.inst_limit())
        .next_power_of_two()
        .clamp(MIN_CANONICAL_RANGE, 1 << 31) as u32;
    let mut taken = FxHashSet::default();
    // How many numbers have been tried for each hash, so that ids with the same one do not try them
    // all again.
    let mut attempts_by_hash: FxHashMap<u32, u32> = FxHashMap::default();
    renumber(cx, |old| {
        let own_hash = hashes.get(old).copied().unwrap_or(0);
        let attempts = attempts_by_hash.entry(own_hash).or_default();
        loop {
            *attempts += 1;
            if let Some(new) = Id::new(hash([own_hash, *attempts]) % range)
                && taken.insert(new)
            {
                return new;
            }
        }
    })
}

/// Gives each id the number that `choose` has for it, which is asked once, where the id first
/// appears.
fn renumber(cx: &mut Context<'_>, mut choose: impl FnMut(Id) -> Id) -> Result<()> {
    let mut new_ids = IdMap::default();
    cx.renumber(|old| *new_ids.get_or_insert_with(old, || choose(old)))?;
    cx.reread_globals();
    Ok(())
}

/// A hash of what defines an id, which does not depend on the number of any id. `hashes` has those
/// of the earlier ones.
fn hash_definition(cx: &Context<'_>, inst: InstId, hashes: &IdMap<u32>) -> u32 {
    let hash_of = |id: Option<Id>| id.and_then(|id| hashes.get(id).copied()).unwrap_or(0);
    let opcode = |inst: InstId| u32::from(cx.op(inst).0);
    if let Some(name) = cx.name(cx.id(inst)) {
        return hash(name.bytes().map(u32::from).chain([opcode(inst)]));
    }
    if let Some(function) = cx.parent(inst).and_then(|parent| cx.function_of(parent)) {
        return hash([
            hash_of(cx.result(function)),
            hash_of(cx.inst(inst).result_type().map(|ty| ty.id())),
            cx.previous(inst).map_or(0, opcode),
            opcode(inst),
            cx.next(inst).map_or(0, opcode),
        ]);
    }
    let words = cx.inst(inst).words().iter().zip(cx.kinds(inst));
    hash(words.enumerate().map(|(index, (&word, kind))| {
        let is_id = index > 0 && kind.info().category == Category::Id;
        if is_id { hash_of(Id::new(word)) } else { word }
    }))
}

/// FNV-1a over words. Its results are part of the output, so they must be the same on every host
/// and in every release.
fn hash(words: impl IntoIterator<Item = u32>) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;
    let bytes = words.into_iter().flat_map(u32::to_le_bytes);
    bytes.fold(OFFSET_BASIS, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(PRIME)
    })
}
