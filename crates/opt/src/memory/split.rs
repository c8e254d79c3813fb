//! Scalar replacement: gives each part of a struct or an array its own variable, where every index is a constant.
//!
//! A part that nothing touches gets none. A variable that is only ever loaded and stored whole is left for promotion,
//! unless it holds a handle.

use std::collections::BTreeMap;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use super::{BASE_WORD, Sharing, TARGET_WORD};
use crate::context::Context;

/// The most parts of an aggregate that is also loaded or stored whole, whatever the limit: each such access becomes
/// one for each part.
const MAX_COPIED_PARTS: u32 = 256;

struct Aggregate {
    function: InstId,
    variable: InstId,
    ty: TypeId,
    count: u32,
    parts: BTreeMap<u32, InstId>,
}

/// Splits the aggregates of at most `limit` parts; 0 is no limit.
pub(crate) fn split_aggregates(cx: &mut Context<'_>, function: InstId, limit: u32) -> Result<()> {
    cx.expand_copies(function)?;
    let mut pending = cx.locals(function);
    while let Some(variable) = pending.pop() {
        if let Some((mut aggregate, users)) = Aggregate::admit(cx, function, variable, limit) {
            aggregate.split(cx, users)?;
            cx.check_size()?;
            pending.extend(aggregate.parts.into_values());
        }
    }
    Ok(())
}

impl Aggregate {
    fn admit(
        cx: &Context<'_>,
        function: InstId,
        variable: InstId,
        limit: u32,
    ) -> Option<(Self, Vec<Use>)> {
        let ty = cx
            .pointee_of(cx.id(variable))
            .filter(|&ty| matches!(cx.ty(ty), Type::Struct(_) | Type::Array { .. }))?;
        let count = cx
            .constants
            .part_count(cx, ty)
            .filter(|&count| limit == 0 || count <= limit)?;
        let initialiser = cx
            .operands(variable)
            .next()
            .and_then(|id| cx.def(id))
            .map(|def| cx.op(def));
        let users = cx.users(cx.id(variable)).collect::<Vec<_>>();
        let mut indexed = false;
        let mut is_simple = |used: &Use| match (cx.op(used.inst), used.word) {
            (Op::AccessChain | Op::InBoundsAccessChain, BASE_WORD) => {
                indexed = true;
                cx.operands(used.inst)
                    .nth(1)
                    .and_then(|index| cx.constant_index(ty, index))
                    .is_some()
            }
            (Op::Load, BASE_WORD) | (Op::Store, TARGET_WORD) => {
                (1..=MAX_COPIED_PARTS).contains(&count)
                    && cx.sharing(used.inst) == Sharing::Ordinary
            }
            _ => cx.can_declare_part(used.inst),
        };
        let splits = users.iter().all(&mut is_simple)
            && (indexed || !cx.is_plain_data(ty))
            && matches!(
                initialiser,
                None | Some(Op::ConstantComposite | Op::SpecConstantComposite | Op::ConstantNull)
            )
            && !cx.has_decoration(cx.id(variable), Decoration::Volatile)
            && !cx.qualifiers.volatile.contains(&ty.id());
        splits.then(|| {
            (
                Self {
                    function,
                    variable,
                    ty,
                    count,
                    parts: BTreeMap::new(),
                },
                users,
            )
        })
    }

    fn split(&mut self, cx: &mut Context<'_>, users: Vec<Use>) -> Result<()> {
        let mut declares = Vec::new();
        for Use { inst, .. } in users {
            match cx.op(inst) {
                Op::Load => self.load(cx, inst)?,
                Op::Store => self.store(cx, inst)?,
                Op::AccessChain | Op::InBoundsAccessChain => self.index(cx, inst)?,
                _ => declares.push(inst),
            }
        }
        for declare in declares {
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
        if let Some(&known) = self.parts.get(&index) {
            return Ok(cx.id(known));
        }
        let whole = cx.id(self.variable);
        let ty = self.part_type(cx, index);
        let initialiser = cx.operands(self.variable).next().and_then(|id| cx.def(id));
        let initialiser = match initialiser {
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
        let id = cx.id(variable);
        cx.inherit(whole, id, &[Decoration::RelaxedPrecision])?;
        if cx
            .member_decoration(self.ty, index, Decoration::RelaxedPrecision)
            .is_some()
        {
            cx.decorate(id, Decoration::RelaxedPrecision)?;
        }
        cx.declare_aliasing(whole, id)?;
        self.parts.insert(index, variable);
        Ok(id)
    }

    fn index(&mut self, cx: &mut Context<'_>, chain: InstId) -> Result<()> {
        let indexes = cx.operands(chain).skip(1).collect::<Vec<_>>();
        let Some((index, (ty, result))) = cx
            .constant_index(self.ty, indexes[0])
            .zip(cx.typed_result(chain))
        else {
            return Ok(());
        };
        let part = self.part(cx, index)?;
        match &indexes[1..] {
            [] if cx.type_of(part) == Some(ty) => {
                cx.replace_uses(result, part);
                cx.remove(chain);
                Ok(())
            }
            rest => {
                let op = cx.op(chain);
                cx.replace(chain, op, &(ty, result, part, rest))
            }
        }
    }

    fn load(&mut self, cx: &mut Context<'_>, load: InstId) -> Result<()> {
        let result = cx.id(load);
        let mut values = Vec::new();
        for index in 0..self.count {
            let part = self.part(cx, index)?;
            let ty = self.part_type(cx, index);
            values.push(cx.emit(load, Op::Load, ty, part)?);
            cx.inherit(
                part,
                values[index as usize],
                &[Decoration::RelaxedPrecision],
            )?;
        }
        cx.replace(load, Op::CompositeConstruct, &(self.ty, result, values))
    }

    fn store(&mut self, cx: &mut Context<'_>, store: InstId) -> Result<()> {
        let Some(view::Store { object, .. }) = cx.view(store) else {
            return Ok(());
        };
        for index in 0..self.count {
            let part = self.part(cx, index)?;
            let ty = self.part_type(cx, index);
            let value = cx.emit(store, Op::CompositeExtract, ty, (object, index))?;
            cx.inherit(part, value, &[Decoration::RelaxedPrecision])?;
            cx.add(Place::Before(store), store, Op::Store, &(part, value))?;
        }
        cx.remove(store);
        Ok(())
    }
}

impl Context<'_> {
    /// Says how the device address in a new variable may alias, as the variable `like` does or else in any way.
    pub fn declare_aliasing(&mut self, like: Id, variable: Id) -> Result<()> {
        let held = self
            .pointee_of(variable)
            .map(|ty| self.ty(self.innermost_element(ty)));
        if !matches!(
            held,
            Some(Type::Pointer {
                class: StorageClass::PhysicalStorageBuffer,
                ..
            })
        ) {
            return Ok(());
        }
        let restricted = self.has_decoration(like, Decoration::RestrictPointer);
        self.decorate(
            variable,
            if restricted {
                Decoration::RestrictPointer
            } else {
                Decoration::AliasedPointer
            },
        )
    }
}
