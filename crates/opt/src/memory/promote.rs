//! Turns a function's variables into values and phis.
//!
//! One walk of the dominator tree replaces every load and store. An access to a part becomes an extract or an insert.
//! A phi is made only when something reads it, and its operands are then looked up in the variable's history, so the
//! work follows the size of the result. Handles and pointers may not go through phis: a load of one is replaced only
//! where a single store reaches it, and the variable stays for dead code elimination to judge.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Place, Type};
use spirula_spec::{Decoration, Op, ShaderDebugInfoOp as Debug};

use super::Accesses;
use super::reaching::{Scoped, dominator_order, meeting_points};
use crate::context::Context;
use crate::flow::Incoming;

#[derive(Clone, Copy)]
enum Value {
    Unwritten,
    Known(Id),
    /// Where writes meet; an index in [`Promoter::meetings`].
    Meeting(u32),
}

struct Slot {
    variable: InstId,
    ty: TypeId,
    /// Whether its values may go through phis.
    plain: bool,
    accesses: Accesses,
    /// Each change of its value, with the number of blocks that the walk had entered.
    history: Vec<(u32, Value)>,
}

/// What a pointer points to.
#[derive(Clone)]
struct Part {
    slot: u32,
    ty: TypeId,
    path: SmallVec<[u32; 4]>,
    /// An access chain whose last index picks a component at run time from the vector at `path`, of type `ty`.
    picked_by: Option<InstId>,
}

struct Meeting {
    slot: u32,
    block: u32,
    phi: Option<Id>,
}

#[derive(Default)]
struct Promoter {
    slots: Vec<Slot>,
    parts: FxHashMap<Id, Part>,
    meetings: Vec<Meeting>,
    /// The meetings that have been read, and still lack their phi instruction.
    wanted: Vec<u32>,
    /// The `DebugDeclare`s met so far, by slot and by the inlined call that they are in.
    declares: FxHashMap<(u32, Option<Id>), SmallVec<[InstId; 4]>>,
}

pub(crate) fn promote(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    cx.expand_copies(function)?;
    promote_variables(cx, function, cx.locals(function))
}

pub(crate) fn promote_variables(
    cx: &mut Context<'_>,
    function: InstId,
    variables: Vec<InstId>,
) -> Result<()> {
    let mut promoter = Promoter::default();
    for variable in variables {
        promoter.admit(cx, variable);
    }
    if promoter.slots.is_empty() {
        return Ok(());
    }
    let cfg = cx.cfg(function);
    let times = promoter.rename(cx, &cfg)?;
    promoter.make_phis(cx, &cfg, &times)?;
    promoter
        .slots
        .iter()
        .filter(|slot| slot.plain)
        .try_for_each(|slot| slot.remove(cx))
}

impl Slot {
    /// Removes the variable, and what is left of its accesses in unreachable blocks.
    fn remove(&self, cx: &mut Context<'_>) -> Result<()> {
        let Accesses {
            loads,
            stores,
            chains,
            debug,
        } = &self.accesses;
        for &load in loads {
            if let Some(view::Load { result_type, .. }) =
                cx.view(load).filter(|_| !cx.is_removed(load))
            {
                let undef = cx.undef(result_type)?;
                cx.substitute(load, undef)?;
            }
        }
        let stores = stores.iter().chain(chains).copied();
        stores
            .chain(debug.iter().map(|used| used.inst))
            .chain([self.variable])
            .for_each(|inst| cx.remove(inst));
        Ok(())
    }
}

impl Promoter {
    /// Takes a variable in, if every access is to a part that an extract can name.
    fn admit(&mut self, cx: &Context<'_>, variable: InstId) -> Option<()> {
        let id = cx.id(variable);
        let slot = self.slots.len() as u32;
        let ty = cx.pointee_of(id)?;
        let accesses = cx.accesses(variable)?;
        let plain = cx.is_plain_data(ty);
        if !plain && (accesses.loads.is_empty() || !accesses.chains.is_empty()) {
            return None;
        }
        self.parts.insert(
            id,
            Part {
                slot,
                ty,
                path: SmallVec::new(),
                picked_by: None,
            },
        );
        if accesses
            .chains
            .iter()
            .try_for_each(|&chain| self.follow(cx, chain))
            .is_none()
        {
            accesses
                .chains
                .iter()
                .chain([&variable])
                .for_each(|&inst| drop(self.parts.remove(&cx.id(inst))));
            return None;
        }
        self.slots.push(Slot {
            variable,
            ty,
            plain,
            accesses,
            history: Vec::new(),
        });
        Some(())
    }

    fn follow(&mut self, cx: &Context<'_>, chain: InstId) -> Option<()> {
        let mut operands = cx.operands(chain);
        let mut part = self
            .parts
            .get(&operands.next()?)
            .filter(|base| base.picked_by.is_none())?
            .clone();
        for index in operands {
            match cx.constant_index(part.ty, index) {
                _ if part.picked_by.is_some() => return None,
                Some(index) => {
                    part.ty = cx.part_type(part.ty, index)?;
                    part.path.push(index);
                }
                None if matches!(cx.ty(part.ty), Type::Vector { .. }) => {
                    part.picked_by = Some(chain)
                }
                None => return None,
            }
        }
        self.parts.insert(cx.id(chain), part);
        Some(())
    }

    /// Replaces the accesses in reachable blocks. Returns when the walk entered each block, or 0 if it never did.
    fn rename(&mut self, cx: &mut Context<'_>, cfg: &Cfg) -> Result<Vec<u32>> {
        let mut writes = Vec::new();
        for (slot, key) in self.slots.iter().zip(0..) {
            let blocks = slot
                .accesses
                .stores
                .iter()
                .filter_map(|&store| cfg.index(cx.id(cx.block_of(store)?)));
            writes.extend(blocks.map(|block| (key, block)));
        }
        let meeting_points = meeting_points(cfg, writes);
        let initial = |slot: &Slot| {
            cx.operands(slot.variable)
                .next()
                .map_or(Value::Unwritten, Value::Known)
        };
        let mut current = Scoped::new(Vec::from_iter(self.slots.iter().map(initial)));
        self.slots
            .iter_mut()
            .zip(0..)
            .for_each(|(slot, key)| slot.history.push((0, current.get(key))));

        let mut times = vec![0; cfg.blocks().len()];
        for (block, time) in dominator_order(cfg).into_iter().zip(1..) {
            times[block as usize] = time;
            current.enter(cfg, block, |key, value| {
                self.slots[key as usize].history.push((time, value))
            });
            for &slot in meeting_points.successors(block) {
                let value = Value::Meeting(self.meetings.len() as u32);
                self.meetings.push(Meeting {
                    slot,
                    block,
                    phi: None,
                });
                self.slots[slot as usize].history.push((time, value));
                current.set(slot, value);
            }
            let mut next = cx.children(cfg.blocks()[block as usize]).next();
            while let Some(inst) = next {
                next = cx.next(inst);
                let pointer = match cx.op(inst) {
                    Op::Load | Op::Store => cx.operands(inst).next(),
                    Op::ExtInst if cx.debug_op(inst) == Some(Debug::DebugDeclare) => {
                        cx.described(inst)
                    }
                    _ => None,
                };
                let Some(part) = pointer
                    .and_then(|pointer| self.parts.get(&pointer))
                    .cloned()
                else {
                    continue;
                };
                let before = current.get(part.slot);
                match cx.op(inst) {
                    Op::Load => self.load(cx, inst, &part, before)?,
                    Op::Store => {
                        let value = Value::Known(self.store(cx, inst, &part, before)?);
                        self.slots[part.slot as usize].history.push((time, value));
                        current.set(part.slot, value);
                    }
                    _ => self.declare(cx, inst, &part, before)?,
                }
            }
        }
        Ok(times)
    }

    fn read(&mut self, cx: &mut Context<'_>, slot: u32, value: Value) -> Result<Id> {
        match value {
            Value::Known(id) => Ok(id),
            Value::Unwritten => cx.undef(self.slots[slot as usize].ty),
            Value::Meeting(index) => match &mut self.meetings[index as usize].phi {
                Some(phi) => Ok(*phi),
                unmade => {
                    self.wanted.push(index);
                    Ok(*unmade.insert(cx.new_id()?))
                }
            },
        }
    }

    /// The value at the path of `part` in `whole`, for use at `inst`.
    fn extract(&self, cx: &mut Context<'_>, inst: InstId, part: &Part, whole: Id) -> Result<Id> {
        if part.path.is_empty() {
            return Ok(whole);
        }
        let value = cx.emit(
            inst,
            Op::CompositeExtract,
            part.ty,
            (whole, part.path.as_slice()),
        )?;
        self.keep_precision(cx, part.slot, value)
    }

    fn keep_precision(&self, cx: &mut Context<'_>, slot: u32, value: Id) -> Result<Id> {
        let variable = cx.id(self.slots[slot as usize].variable);
        cx.inherit(variable, value, &[Decoration::RelaxedPrecision])
            .map(|()| value)
    }

    fn load(
        &mut self,
        cx: &mut Context<'_>,
        load: InstId,
        part: &Part,
        value: Value,
    ) -> Result<()> {
        let is_known = self.slots[part.slot as usize].plain || matches!(value, Value::Known(_));
        let Some((ty, result)) = cx.typed_result(load).filter(|_| is_known) else {
            return Ok(());
        };
        let whole = self.read(cx, part.slot, value)?;
        match part.picked_by.and_then(|chain| cx.operands(chain).last()) {
            Some(index) => {
                let vector = self.extract(cx, load, part, whole)?;
                cx.replace(load, Op::VectorExtractDynamic, &(ty, result, vector, index))
            }
            None if part.path.is_empty() => cx.substitute(load, whole),
            None => cx.replace(
                load,
                Op::CompositeExtract,
                &(ty, result, whole, part.path.as_slice()),
            ),
        }
    }

    /// Returns the whole value of the variable after a store.
    fn store(
        &mut self,
        cx: &mut Context<'_>,
        store: InstId,
        part: &Part,
        before: Value,
    ) -> Result<Id> {
        let mut value = cx
            .operands(store)
            .nth(1)
            .expect("the decoder checked that a store has an object");
        if let Some(index) = part.picked_by.and_then(|chain| cx.operands(chain).last()) {
            let whole = self.read(cx, part.slot, before)?;
            let vector = self.extract(cx, store, part, whole)?;
            value = cx.emit(
                store,
                Op::VectorInsertDynamic,
                part.ty,
                (vector, value, index),
            )?;
            self.keep_precision(cx, part.slot, value)?;
        }
        if !part.path.is_empty() {
            let whole = self.read(cx, part.slot, before)?;
            let ty = self.slots[part.slot as usize].ty;
            value = cx.emit(
                store,
                Op::CompositeInsert,
                ty,
                (value, whole, part.path.as_slice()),
            )?;
            self.keep_precision(cx, part.slot, value)?;
        }
        self.describe(cx, part.slot, value, store)?;
        Ok(value)
    }

    /// From a `DebugDeclare` on, the variable's values are described.
    fn declare(
        &mut self,
        cx: &mut Context<'_>,
        declare: InstId,
        part: &Part,
        value: Value,
    ) -> Result<()> {
        if !part.path.is_empty() || part.picked_by.is_some() {
            return Ok(());
        }
        if self.slots[part.slot as usize].plain && !matches!(value, Value::Unwritten)
            || matches!(value, Value::Known(_))
        {
            let value = self.read(cx, part.slot, value)?;
            cx.describe_value(declare, value, declare)?;
        }
        let known = self
            .declares
            .entry((part.slot, cx.inlined_at(declare)))
            .or_default();
        if !known
            .iter()
            .any(|&other| cx.inst(other).arguments() == cx.inst(declare).arguments())
        {
            known.push(declare);
        }
        Ok(())
    }

    /// Gives `value` to the source variables that stand for a slot in the calls that are under way at `before`.
    fn describe(&self, cx: &mut Context<'_>, slot: u32, value: Id, before: InstId) -> Result<()> {
        if self.declares.is_empty() || self.slots[slot as usize].accesses.debug.is_empty() {
            return Ok(());
        }
        for call in cx.inlined_calls(before) {
            for &declare in self.declares.get(&(slot, call)).into_iter().flatten() {
                cx.describe_value(declare, value, before)?;
            }
        }
        Ok(())
    }

    fn make_phis(&mut self, cx: &mut Context<'_>, cfg: &Cfg, times: &[u32]) -> Result<()> {
        let mut made = Vec::new();
        let mut starts = FxHashMap::default();
        while let Some(index) = self.wanted.pop() {
            let Meeting {
                slot,
                block,
                phi: Some(phi),
            } = self.meetings[index as usize]
            else {
                continue;
            };
            let mut incoming = Incoming::new();
            for &from in cfg.backward().successors(block) {
                let history = &self.slots[slot as usize].history;
                let time = times[from as usize];
                let last = history[history.partition_point(|change| change.0 <= time) - 1].1;
                let value = self.read(cx, slot, if time == 0 { Value::Unwritten } else { last })?;
                incoming.push((value, cx.id(cfg.blocks()[from as usize])));
            }
            let block = cfg.blocks()[block as usize];
            let ty = self.slots[slot as usize].ty;
            let start = *starts.entry(block).or_insert_with(|| cx.body_start(block));
            made.push(cx.add(
                Place::Start(block),
                block,
                Op::Phi,
                &(ty, phi, incoming.as_slice()),
            )?);
            self.keep_precision(cx, slot, phi)?;
            self.describe(cx, slot, phi, start)?;
        }
        while let Some(phi) = made.pop() {
            if let Some(value) = cx.sole_value(cfg, phi).filter(|_| !cx.is_removed(phi)) {
                made.extend(
                    cx.uses(cx.id(phi))
                        .map(|used| used.inst)
                        .filter(|&user| cx.op(user) == Op::Phi),
                );
                cx.substitute(phi, value)?;
            }
        }
        Ok(())
    }
}
