//! Avoids copies of composites into local variables.
//!
//! It looks at the variables that are written once, and whole. A constant becomes the variable's
//! initialiser. A copy of memory that does not change is read from that memory instead.

use std::mem::discriminant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Type};
use spirula_spec::{Decoration, Op, StorageClass};

use super::variables::Accesses;
use super::{AliasClass, Qualifier};
use crate::context::Context;

/// How many nested constructs and extracts are looked through for the memory that a value was
/// copied from.
const MAX_DEPTH: usize = 8;

/// A composite variable with no initialiser and a single store, which writes all of it.
struct WrittenOnce {
    variable: InstId,
    accesses: Accesses,
    store: InstId,
    /// What is stored.
    value: Id,
}

/// Where a value was copied from: the part at `path` of what a load has read.
#[derive(PartialEq)]
struct Source {
    load: InstId,
    path: SmallVec<[u32; 4]>,
}

pub(crate) fn propagate_copies(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    cx.expand_local_copies(function)?;
    let cfg = cx.cfg(function);
    // The first variable for each pointer type and constant, which later ones can share.
    let mut constant_variables = FxHashMap::default();
    for variable in cx.locals(function) {
        let Some(copy) = WrittenOnce::find(cx, variable) else {
            continue;
        };
        let Some((ty, id)) = cx.typed_result(variable) else {
            continue;
        };
        if cx.is_constant(copy.value) && !cx.is_undef(copy.value) {
            cx.remove(copy.store);
            let first = *constant_variables.entry((ty, copy.value)).or_insert(id);
            if first != id && cx.same_decorations(first, id) {
                cx.substitute(variable, first)?;
            } else {
                let operands = (ty, id, StorageClass::Function, copy.value);
                cx.rewrite(variable, Op::Variable, operands)?;
            }
        } else if let Some(source) = Source::of(cx, copy.value, MAX_DEPTH)
            && source.never_changes(cx)
            && copy.can_read_from(cx, &cfg, &source)
        {
            copy.read_from(cx, &source)?;
        }
    }
    Ok(())
}

impl Source {
    /// Sees through the extracts and constructs by which compilers copy between types of different
    /// layouts.
    fn of(cx: &Context<'_>, value: Id, depth: usize) -> Option<Self> {
        let def = cx.def(value)?;
        let depth = depth.checked_sub(1)?;
        let mut operand_sources = cx.operands(def).map(|operand| Self::of(cx, operand, depth));
        match cx.op(def) {
            Op::Load => Some(Self {
                load: def,
                path: SmallVec::new(),
            }),
            Op::CopyLogical | Op::CopyObject => operand_sources.next()?,
            Op::CompositeExtract => {
                let mut source = operand_sources.next()??;
                let indexes = &cx.inst(def).arguments()[1..];
                source.path.extend_from_slice(indexes);
                Some(source)
            }
            Op::CompositeConstruct => {
                // The operands must be all the parts of one composite, in order.
                let whole = operand_sources.next()??.parent_if_part(0)?;
                let mut count = 1;
                for source in operand_sources {
                    if source?.parent_if_part(count)? != whole {
                        return None;
                    }
                    count += 1;
                }
                let source_type = whole.ty(cx)?;
                let is_same_sort =
                    discriminant(&cx.ty(source_type)) == discriminant(&cx.ty(cx.type_of(value)?));
                (is_same_sort && cx.part_count(source_type) == Some(count)).then_some(whole)
            }
            _ => None,
        }
    }

    /// The composite of which this is the part `index`, if it is that.
    fn parent_if_part(mut self, index: u32) -> Option<Self> {
        (self.path.pop() == Some(index)).then_some(self)
    }

    fn ty(&self, cx: &Context<'_>) -> Option<TypeId> {
        cx.type_at(cx.inst(self.load).result_type()?, &self.path)
    }

    /// Whether a later load from the same place would give the same value.
    fn never_changes(&self, cx: &Context<'_>) -> bool {
        let Some(pointer) = cx.first_operand(self.load) else {
            return false;
        };
        let is_read_only = match cx.alias_class(pointer) {
            AliasClass::ReadOnly => true,
            AliasClass::Variable(variable) if cx.is_function_or_private(pointer) => cx
                .accesses(variable)
                .is_some_and(|accesses| accesses.stores.is_empty()),
            _ => false,
        };
        is_read_only && cx.qualifier(self.load) == Qualifier::Ordinary
    }
}

impl WrittenOnce {
    fn find(cx: &Context<'_>, variable: InstId) -> Option<Self> {
        let id = cx.id(variable);
        let is_composite = matches!(
            cx.ty(cx.pointee_of(id)?),
            Type::Array { .. } | Type::Struct(_) | Type::Matrix { .. }
        );
        let has_initialiser = cx.first_operand(variable).is_some();
        if !is_composite || has_initialiser {
            return None;
        }
        let accesses = cx.accesses(variable)?;
        let &[store] = accesses.stores.as_slice() else {
            return None;
        };
        let operands = cx.view::<view::Store>(store)?;
        (operands.pointer == id).then_some(Self {
            variable,
            accesses,
            store,
            value: operands.object,
        })
    }

    fn can_read_from(&self, cx: &Context<'_>, cfg: &Cfg, source: &Source) -> bool {
        let Some(pointer) = cx.first_operand(source.load) else {
            return false;
        };
        let Accesses { loads, chains, .. } = &self.accesses;
        // Aggregates of two layouts are different types, so then only what is the same in both can
        // be loaded.
        let has_same_type = cx.type_of(self.value) == source.ty(cx);
        let loads_aggregate = |&load: &InstId| {
            cx.inst(load)
                .result_type()
                .is_some_and(|ty| cx.is_aggregate(ty))
        };
        cx.pointee_of(pointer).is_some()
            && !cx.has_decoration(pointer, Decoration::NonUniform)
            && loads
                .iter()
                .chain(chains)
                .all(|&access| dominates(cx, cfg, self.store, access))
            && (has_same_type || !loads.iter().any(loads_aggregate))
    }

    /// Replaces the variable by a pointer to its source.
    fn read_from(&self, cx: &mut Context<'_>, source: &Source) -> Result<()> {
        let Some(pointer) = cx.first_operand(source.load) else {
            return Ok(());
        };
        let Some(class) = cx.storage_class(pointer) else {
            return Ok(());
        };
        let Some(ty) = source.ty(cx) else {
            return Ok(());
        };
        let replacement = cx.pointer_to_part(self.store, pointer, class, ty, &source.path)?;
        cx.remove(self.store);

        // Where that is simple, the source variable is still described, by the value that it was
        // given.
        let variable = cx.id(self.variable);
        for used in &self.accesses.debug_uses {
            if cx.described(used.inst) == Some(variable)
                && cx.block_of(source.load) == cx.block_of(used.inst)
                && source.path.is_empty()
                && let Some(after_load) = cx.next(source.load)
            {
                cx.describe_value(used.inst, cx.id(source.load), after_load)?;
            }
            cx.remove(used.inst);
        }

        cx.replace_uses(variable, replacement);
        cx.remove(self.variable);
        for &chain in &self.accesses.chains {
            cx.retype_chain(chain)?;
        }
        Ok(())
    }
}

/// Whether one instruction has always run by the time that another does.
fn dominates(cx: &Context<'_>, cfg: &Cfg, first: InstId, second: InstId) -> bool {
    if cx.parent(first) == cx.parent(second) {
        return precedes(cx, first, second);
    }
    match (
        cx.block_index_of(cfg, first),
        cx.block_index_of(cfg, second),
    ) {
        (Some(first), Some(second)) => cfg.dominators().dominates(first, second),
        _ => false,
    }
}

/// Whether one instruction comes before another of the same block. It walks on from both at once,
/// so that the work is bounded by their distance.
fn precedes(cx: &Context<'_>, first: InstId, second: InstId) -> bool {
    let mut after_first = cx.next(first);
    let mut after_second = cx.next(second);
    loop {
        match (after_first, after_second) {
            (Some(inst), _) if inst == second => return true,
            (_, Some(inst)) if inst == first => return false,
            // The one that reaches the end of the block first is the later one.
            (None, _) => return false,
            (_, None) => return true,
            (Some(from_first), Some(from_second)) => {
                after_first = cx.next(from_first);
                after_second = cx.next(from_second);
            }
        }
    }
}
