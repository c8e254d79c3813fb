//! Scalar replacement of aggregates: gives each part of a local struct or array its own variable,
//! where every index is a constant.
//!
//! A part that nothing touches gets none. A variable that is only ever loaded and stored whole is
//! left for promotion, unless it holds a handle.

use std::collections::BTreeMap;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use super::{Qualifier, is_simple_chain};
use crate::context::Context;
use crate::word;

/// The most parts of an aggregate that is also loaded or stored whole, whatever the limit: each
/// such access becomes one for each part.
const MAX_COPIED_PARTS: u32 = 256;

/// A variable that is being split.
struct Aggregate {
    function: InstId,
    variable: InstId,
    ty: TypeId,
    part_count: u32,
    /// The variables that have been made for its parts so far.
    parts: BTreeMap<u32, InstId>,
}

/// Splits the aggregates of at most `limit` parts; 0 is no limit.
pub(crate) fn split_aggregates(cx: &mut Context<'_>, function: InstId, limit: u32) -> Result<()> {
    cx.expand_local_copies(function)?;
    let mut pending = cx.locals(function);
    while let Some(variable) = pending.pop() {
        if let Some(mut aggregate) = Aggregate::new(cx, function, variable)
            && (limit == 0 || aggregate.part_count <= limit)
            && aggregate.should_split(cx)
        {
            aggregate.split(cx)?;
            cx.check_size()?;
            pending.extend(aggregate.parts.into_values());
        }
    }
    Ok(())
}

impl Aggregate {
    fn new(cx: &Context<'_>, function: InstId, variable: InstId) -> Option<Self> {
        let ty = cx
            .pointee_of(cx.id(variable))
            .filter(|&ty| cx.is_aggregate(ty))?;
        Some(Self {
            function,
            variable,
            ty,
            part_count: cx.part_count(ty)?,
            parts: BTreeMap::new(),
        })
    }

    fn initialiser(&self, cx: &Context<'_>) -> Option<InstId> {
        cx.def(cx.first_operand(self.variable)?)
    }

    fn should_split(&self, cx: &Context<'_>) -> bool {
        let id = cx.id(self.variable);
        let can_split_initialiser = self.initialiser(cx).is_none_or(|initialiser| {
            matches!(
                cx.op(initialiser),
                Op::ConstantComposite | Op::SpecConstantComposite | Op::ConstantNull
            )
        });
        let is_volatile = cx.has_decoration(id, Decoration::Volatile)
            || cx.qualifiers.of_type(self.ty) == Qualifier::Volatile;
        let is_indexed = || cx.users(id).any(|used| is_simple_chain(cx.op(used.inst)));
        can_split_initialiser
            && !is_volatile
            && cx.users(id).all(|used| self.can_split_use(cx, used))
            && (is_indexed() || !cx.is_plain_data(self.ty))
    }

    fn can_split_use(&self, cx: &Context<'_>, used: Use) -> bool {
        match (cx.op(used.inst), used.word) {
            (Op::AccessChain | Op::InBoundsAccessChain, word::CHAIN_BASE) => {
                let first_index = cx.operands(used.inst).nth(1);
                first_index.is_some_and(|index| cx.constant_index(self.ty, index).is_some())
            }
            (Op::Load, word::LOAD_POINTER) | (Op::Store, word::STORE_POINTER) => {
                (1..=MAX_COPIED_PARTS).contains(&self.part_count)
                    && cx.qualifier(used.inst) == Qualifier::Ordinary
            }
            _ => cx.can_declare_part(used.inst),
        }
    }

    fn split(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let users: Vec<InstId> = cx
            .users(cx.id(self.variable))
            .map(|used| used.inst)
            .collect();
        let mut debug_declares = Vec::new();
        for user in users {
            match cx.op(user) {
                Op::Load => self.split_load(cx, user)?,
                Op::Store => self.split_store(cx, user)?,
                Op::AccessChain | Op::InBoundsAccessChain => self.rebase_chain(cx, user)?,
                _ => debug_declares.push(user),
            }
        }
        // These come last, when it is known which parts have variables.
        for declare in debug_declares {
            for (&index, &part) in &self.parts {
                cx.declare_part(declare, index, cx.id(part))?;
            }
            cx.remove(declare);
        }
        cx.remove(self.variable);
        Ok(())
    }

    fn part_type(&self, cx: &Context<'_>, index: u32) -> TypeId {
        cx.part_type(self.ty, index)
            .expect("the index is below the count of parts")
    }

    /// The variable for a part, which is made when it is first asked for.
    fn part(&mut self, cx: &mut Context<'_>, index: u32) -> Result<Id> {
        if let Some(&variable) = self.parts.get(&index) {
            return Ok(cx.id(variable));
        }
        let ty = self.part_type(cx, index);
        let initialiser = match self.initialiser(cx) {
            Some(null) if cx.op(null) == Op::ConstantNull => {
                Some(cx.make_constant(Op::ConstantNull, ty, ())?)
            }
            Some(composite) => cx
                .operands(composite)
                .nth(index as usize)
                .filter(|&part| !cx.is_undef(part)),
            None => None,
        };
        let variable = cx.add_local(self.function, ty, initialiser)?;
        self.parts.insert(index, variable);

        let whole = cx.id(self.variable);
        let part = cx.id(variable);
        cx.inherit(whole, part, Decoration::RelaxedPrecision)?;
        cx.inherit_from_member(self.ty, index, part, Decoration::RelaxedPrecision)?;
        // A variable that holds a device address must say how that may alias.
        if let Type::Pointer {
            class: StorageClass::PhysicalStorageBuffer,
            ..
        } = cx.ty(cx.innermost_element(ty))
        {
            let aliasing = if cx.has_decoration(whole, Decoration::RestrictPointer) {
                Decoration::RestrictPointer
            } else {
                Decoration::AliasedPointer
            };
            cx.decorate(part, aliasing)?;
        }
        Ok(part)
    }

    /// Makes an access chain start at the part that its first index picks.
    fn rebase_chain(&mut self, cx: &mut Context<'_>, chain: InstId) -> Result<()> {
        let indexes: Vec<Id> = cx.operands(chain).skip(1).collect();
        let Some(index) = cx.constant_index(self.ty, indexes[0]) else {
            return Ok(());
        };
        let Some((ty, result)) = cx.typed_result(chain) else {
            return Ok(());
        };
        let part = self.part(cx, index)?;
        let other_indexes = &indexes[1..];
        if other_indexes.is_empty() && cx.type_of(part) == Some(ty) {
            cx.replace_uses(result, part);
            cx.remove(chain);
            Ok(())
        } else {
            cx.rewrite(chain, cx.op(chain), (ty, result, part, other_indexes))
        }
    }

    fn split_load(&mut self, cx: &mut Context<'_>, load: InstId) -> Result<()> {
        let mut values = Vec::new();
        for index in 0..self.part_count {
            let part = self.part(cx, index)?;
            let value = cx.emit(load, Op::Load, self.part_type(cx, index), part)?;
            cx.inherit(part, value, Decoration::RelaxedPrecision)?;
            values.push(value);
        }
        cx.rewrite(load, Op::CompositeConstruct, (self.ty, cx.id(load), values))
    }

    fn split_store(&mut self, cx: &mut Context<'_>, store: InstId) -> Result<()> {
        let Some(view::Store { object, .. }) = cx.view(store) else {
            return Ok(());
        };
        for index in 0..self.part_count {
            let part = self.part(cx, index)?;
            let ty = self.part_type(cx, index);
            let value = cx.emit(store, Op::CompositeExtract, ty, (object, index))?;
            cx.inherit(part, value, Decoration::RelaxedPrecision)?;
            cx.add(Place::Before(store), store, Op::Store, (part, value))?;
        }
        cx.remove(store);
        Ok(())
    }
}
