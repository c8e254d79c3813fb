//! Avoids copying aggregates: reads an array where it came from, and loads only the parts of one that are used.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use super::{Accesses, BASE_WORD, Region, Sharing, TYPE_WORD};
use crate::context::Context;

/// How many nested constructs and extracts are looked through for the memory that a value was copied from.
const MAX_DEPTH: usize = 8;

/// The part at `path` of what a load has read.
#[derive(PartialEq)]
struct Source {
    load: InstId,
    path: SmallVec<[u32; 4]>,
}

/// Where a variable is written once and whole: a constant becomes its initialiser, and a copy of memory that does not
/// change is read from there.
pub(crate) fn propagate_copies(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    cx.expand_copies(function)?;
    let cfg = cx.cfg(function);
    let mut tables = FxHashMap::default();
    for variable in cx.locals(function) {
        let Some(view::Variable {
            result_type,
            result,
            initializer,
            ..
        }) = cx.view(variable)
        else {
            continue;
        };
        let Some((accesses, store, object)) =
            sole_store(cx, variable).filter(|_| initializer.is_none())
        else {
            continue;
        };
        if cx.constants.get(object).is_some() && !cx.is_undef(object) {
            cx.remove(store);
            match *tables.entry((result_type, object)).or_insert(result) {
                same if same != result && cx.same_decorations(same, result) => {
                    cx.substitute(variable, same)?
                }
                _ => cx.replace(
                    variable,
                    Op::Variable,
                    &(result_type, result, StorageClass::Function, object),
                )?,
            }
        } else if let Some(source) = source_of(cx, object, MAX_DEPTH)
            && can_redirect(cx, &cfg, &accesses, store, &source)
        {
            redirect(cx, variable, &accesses, store, &source)?;
        }
    }
    Ok(())
}

fn sole_store(cx: &Context<'_>, variable: InstId) -> Option<(Accesses, InstId, Id)> {
    let ty = cx.pointee_of(cx.id(variable))?;
    let is_composite = matches!(
        cx.ty(ty),
        Type::Array { .. } | Type::Struct(_) | Type::Matrix { .. }
    );
    let accesses = is_composite.then(|| cx.accesses(variable))??;
    let &[store] = accesses.stores.as_slice() else {
        return None;
    };
    let view::Store {
        pointer, object, ..
    } = cx.view(store)?;
    (pointer == cx.id(variable)).then_some((accesses, store, object))
}

/// Sees through the extracts and constructs by which compilers copy between types of different layouts.
fn source_of(cx: &Context<'_>, value: Id, depth: usize) -> Option<Source> {
    let def = cx.def(value)?;
    let depth = depth.checked_sub(1)?;
    let mut operands = cx
        .operands(def)
        .map(|operand| source_of(cx, operand, depth));
    match cx.op(def) {
        Op::Load => Some(Source {
            load: def,
            path: SmallVec::new(),
        }),
        Op::CopyLogical | Op::CopyObject => operands.next()?,
        Op::CompositeExtract => {
            let mut source = operands.next()??;
            source
                .path
                .extend_from_slice(&cx.inst(def).arguments()[1..]);
            Some(source)
        }
        Op::CompositeConstruct => {
            let mut whole = operands.next()??;
            whole.path.pop().filter(|&first| first == 0)?;
            let mut count = 1;
            for part in operands {
                let mut part = part?;
                (part.path.pop() == Some(count) && part == whole).then(|| count += 1)?;
            }
            let from = source_type(cx, &whole)?;
            let to = cx.type_of(value)?;
            let alike = std::mem::discriminant(&cx.ty(from)) == std::mem::discriminant(&cx.ty(to));
            (alike && cx.constants.part_count(cx, from) == Some(count)).then_some(whole)
        }
        _ => None,
    }
}

fn source_type(cx: &Context<'_>, source: &Source) -> Option<TypeId> {
    source
        .path
        .iter()
        .try_fold(cx.inst(source.load).result_type()?, |ty, &index| {
            cx.part_type(ty, index)
        })
}

fn can_redirect(
    cx: &Context<'_>,
    cfg: &Cfg,
    accesses: &Accesses,
    store: InstId,
    source: &Source,
) -> bool {
    let Some(pointer) = cx.operands(source.load).next() else {
        return false;
    };
    let unchanging = match cx.region(pointer) {
        Region::ReadOnly => true,
        Region::Variable(other)
            if matches!(
                cx.class_of(pointer),
                Some(StorageClass::Function | StorageClass::Private)
            ) =>
        {
            cx.accesses(other)
                .is_some_and(|other| other.stores.is_empty())
        }
        _ => false,
    };
    let Some(block) = cx
        .block_of(store)
        .filter(|_| unchanging && cx.sharing(source.load) == Sharing::Ordinary)
    else {
        return false;
    };
    let follows = |&inst: &InstId| match cx.block_of(inst) {
        Some(other) if other == block => cx.precedes(store, inst),
        other => {
            let blocks = cfg
                .index(cx.id(block))
                .zip(other.and_then(|other| cfg.index(cx.id(other))));
            blocks.is_some_and(|(above, below)| cfg.dominators().dominates(above, below))
        }
    };
    // Aggregates of the two layouts are different types, so only what is the same in both can be loaded.
    let is_same = cx
        .operands(store)
        .nth(1)
        .and_then(|object| cx.type_of(object))
        == source_type(cx, source);
    let is_leaf = |&load: &InstId| {
        let ty = cx.inst(load).result_type().map(|ty| cx.ty(ty));
        !matches!(ty, Some(Type::Array { .. } | Type::Struct(_)))
    };
    cx.pointee_of(pointer).is_some()
        && !cx.has_decoration(pointer, Decoration::NonUniform)
        && accesses.loads.iter().chain(&accesses.chains).all(follows)
        && (is_same || accesses.loads.iter().all(is_leaf))
}

fn redirect(
    cx: &mut Context<'_>,
    variable: InstId,
    accesses: &Accesses,
    store: InstId,
    source: &Source,
) -> Result<()> {
    let Some(pointer) = cx.operands(source.load).next() else {
        return Ok(());
    };
    let Some((class, ty)) = cx.class_of(pointer).zip(source_type(cx, source)) else {
        return Ok(());
    };
    let base = point_at(cx, store, pointer, class, ty, &source.path)?;
    cx.remove(store);
    // The source variable is still described, by the value that it was given.
    for used in &accesses.debug {
        if cx.described(used.inst) == Some(cx.id(variable))
            && cx.block_of(source.load) == cx.block_of(used.inst)
        {
            let after = cx.next(source.load).filter(|_| source.path.is_empty());
            after
                .into_iter()
                .try_for_each(|after| cx.describe_value(used.inst, cx.id(source.load), after))?;
        }
        cx.remove(used.inst);
    }
    let old = cx.id(variable);
    cx.replace_uses(old, base);
    cx.remove(variable);
    accesses
        .chains
        .iter()
        .try_for_each(|&chain| cx.retype_chain(chain))
}

/// A pointer to the part at `path`, of type `ty`, for use at `before`.
fn point_at(
    cx: &mut Context<'_>,
    before: InstId,
    base: Id,
    class: StorageClass,
    ty: TypeId,
    path: &[u32],
) -> Result<Id> {
    if path.is_empty() {
        return Ok(base);
    }
    let indexes = path
        .iter()
        .map(|&index| cx.uint(index))
        .collect::<Result<Vec<_>>>()?;
    let pointer = cx.pointer_type(class, ty)?;
    let chain = cx.emit(before, Op::AccessChain, pointer, (base, indexes))?;
    cx.inherit(base, chain, &[Decoration::NonUniform])
        .map(|()| chain)
}

impl Context<'_> {
    /// Whether one instruction comes before another of the same block. The work follows their distance.
    fn precedes(&self, first: InstId, second: InstId) -> bool {
        let after = |inst| std::iter::successors(self.next(inst), |&inst| self.next(inst));
        let mut both = after(first)
            .map(Some)
            .chain([None])
            .zip(after(second).map(Some).chain([None]));
        both.find_map(
            |(from_first, from_second)| match (from_first, from_second) {
                (Some(inst), _) if inst == second => Some(true),
                (_, Some(inst)) if inst == first => Some(false),
                (None, _) => Some(false),
                (_, None) => Some(true),
                _ => None,
            },
        ) == Some(true)
    }

    /// Gives an access chain the type that follows from its base as that is now.
    pub fn retype_chain(&mut self, chain: InstId) -> Result<()> {
        let wanted = || {
            let mut operands = self.operands(chain);
            let base = operands.next()?;
            let index = |id| self.constants.bits(id).unwrap_or(0) as u32;
            let part = operands.try_fold(self.pointee_of(base)?, |ty, id| {
                self.part_type(ty, index(id))
            })?;
            Some((self.class_of(base)?, part))
        };
        let id = self.id(chain);
        if let Some((class, part)) =
            wanted().filter(|&wanted| Some(wanted) != self.class_of(id).zip(self.pointee_of(id)))
        {
            let pointer = self.pointer_type(class, part)?;
            self.set_use(
                Use {
                    inst: chain,
                    word: TYPE_WORD,
                },
                pointer.id(),
            );
        }
        Ok(())
    }
}

pub(crate) fn reduce_loads(cx: &mut Context<'_>, function: InstId, threshold: f64) -> Result<()> {
    let mut loads = cx
        .body(function)
        .filter(|&inst| cx.op(inst) == Op::Load)
        .collect::<Vec<_>>();
    while let Some(load) = loads.pop() {
        loads.extend(load_parts(cx, load, threshold)?);
    }
    Ok(())
}

/// Replaces the load of a struct or an array by loads of its parts, and returns those, if it is only extracted from and
/// less than the share `threshold` of its parts is used.
pub(crate) fn load_parts(
    cx: &mut Context<'_>,
    load: InstId,
    threshold: f64,
) -> Result<Vec<InstId>> {
    let plan = || {
        let view::Load {
            result_type,
            result,
            pointer,
            memory_access: None,
        } = cx.view(load)?
        else {
            return None;
        };
        let is_aggregate = matches!(cx.ty(result_type), Type::Struct(_) | Type::Array { .. });
        cx.pointee_of(pointer)
            .filter(|_| is_aggregate && cx.sharing(load) == Sharing::Ordinary)?;
        let first_index = |used: Use| {
            let extract = cx
                .view::<view::CompositeExtract>(used.inst)
                .filter(|_| used.word == BASE_WORD)?;
            Some((*extract.indexes.words().first()?, used.inst))
        };
        let extracts = cx
            .users(result)
            .map(first_index)
            .collect::<Option<Vec<_>>>()?;
        Some((
            result_type,
            result,
            pointer,
            cx.class_of(pointer)?,
            extracts,
        ))
    };
    let Some((whole, result, pointer, class, mut extracts)) = plan() else {
        return Ok(Vec::new());
    };
    extracts.sort();
    let groups = Vec::from_iter(extracts.chunk_by(|a, b| a.0 == b.0));
    let mut loads = Vec::new();
    if groups.len() as f64
        >= threshold * f64::from(cx.constants.part_count(cx, whole).unwrap_or(u32::MAX))
    {
        return Ok(loads);
    }
    for group in groups {
        let ty = cx.part_type(whole, group[0].0).unwrap_or(whole);
        let chain = point_at(cx, load, pointer, class, ty, &[group[0].0])?;
        let id = cx.emit(load, Op::Load, ty, chain)?;
        loads.extend(cx.def(id));
        cx.inherit(
            result,
            id,
            &[Decoration::NonUniform, Decoration::RelaxedPrecision],
        )?;
        if group
            .iter()
            .all(|&(_, extract)| cx.has_decoration(cx.id(extract), Decoration::RelaxedPrecision))
        {
            cx.decorate(id, Decoration::RelaxedPrecision)?;
        }
        for &(_, extract) in group {
            match (
                cx.inst(extract).arguments()[2..].to_vec(),
                cx.typed_result(extract),
            ) {
                (rest, Some(typed)) if !rest.is_empty() => {
                    cx.replace(extract, Op::CompositeExtract, &(typed, id, rest))?
                }
                _ => cx.substitute(extract, id)?,
            }
        }
    }
    cx.remove(load);
    Ok(loads)
}
