//! Promotes a function's variables to values and phis, which is SSA construction.
//!
//! One walk of the dominator tree replaces every load and store. An access to a part becomes an
//! extract or an insert. A phi is made only when something reads it, and its inputs are then looked
//! up in the variable's history, so the work is proportional to the size of the result.
//!
//! Handles and pointers may not go through phis. A load of one is replaced only where a single
//! store reaches it, and the variable stays for dead code elimination to judge.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{Cfg, InstId, Place};
use spirula_spec::{Decoration, Op, ShaderDebugInfoOp as DebugOp};

use super::reaching::{ScopedValues, Write, dominator_order, join_points};
use super::variables::Accesses;
use crate::context::Context;
use crate::flow::{PhiInput, PhiInputs};

/// What a variable holds at some point.
#[derive(Clone, Copy)]
enum Value {
    Unwritten,
    Known(Id),
    /// One of several writes. This is an index into [`Promoter::joins`].
    Joined(u32),
}

/// A variable that is being promoted. Elsewhere it is named by its index in
/// [`Promoter::variables`].
struct Variable {
    declaration: InstId,
    ty: TypeId,
    /// Whether its values may go through phis.
    is_plain_data: bool,
    accesses: Accesses,
    /// Each change of its value during the walk, in order.
    history: Vec<Change>,
}

#[derive(Clone, Copy)]
struct Change {
    /// How many blocks the walk had entered.
    time: u32,
    value: Value,
}

/// The part of a variable that a pointer points to.
#[derive(Clone)]
struct Part {
    variable: u32,
    /// The constant indexes that lead to it.
    path: SmallVec<[u32; 4]>,
    /// The type at the end of `path`.
    ty: TypeId,
    /// An access chain whose last index then picks a component of that vector at run time.
    dynamic_chain: Option<InstId>,
}

/// A block where writes of a variable meet.
#[derive(Clone, Copy)]
struct Join {
    variable: u32,
    block: u32,
    /// The id of its phi, once something has read it.
    phi: Option<Id>,
}

#[derive(Default)]
struct Promoter {
    variables: Vec<Variable>,
    /// What each pointer into those variables points to.
    parts: FxHashMap<Id, Part>,
    joins: Vec<Join>,
    /// The joins that have been read, and still lack their phi instruction.
    missing_phis: Vec<u32>,
    /// The `DebugDeclare`s met so far, by their variable and the inlined call that they are in.
    debug_declares: FxHashMap<(u32, Option<Id>), SmallVec<[InstId; 4]>>,
}

pub(crate) fn promote(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    cx.expand_local_copies(function)?;
    promote_variables(cx, function, cx.locals(function))
}

/// Promotes those of `variables` that can be.
pub(crate) fn promote_variables(
    cx: &mut Context<'_>,
    function: InstId,
    variables: Vec<InstId>,
) -> Result<()> {
    let mut promoter = Promoter::default();
    for variable in variables {
        promoter.add_if_promotable(cx, variable);
    }
    if promoter.variables.is_empty() {
        return Ok(());
    }
    let cfg = cx.cfg(function);
    let entry_times = promoter.replace_accesses(cx, &cfg)?;
    let phis = promoter.add_phis(cx, &cfg, &entry_times)?;
    remove_trivial_phis(cx, &cfg, phis)?;
    for variable in &promoter.variables {
        if variable.is_plain_data {
            variable.remove(cx)?;
        }
    }
    Ok(())
}

impl Variable {
    fn record(&mut self, time: u32, value: Value) {
        self.history.push(Change { time, value });
    }

    /// Its value at the end of the block that the walk entered at `time`.
    fn value_after(&self, time: u32) -> Value {
        let changes_so_far = self.history.partition_point(|change| change.time <= time);
        self.history[changes_so_far - 1].value
    }

    /// Whether a load can be replaced when the variable holds this.
    fn can_read(&self, value: Value) -> bool {
        self.is_plain_data || matches!(value, Value::Known(_))
    }

    /// Removes the variable with its stores and access chains, and the loads that are left in
    /// unreachable blocks.
    fn remove(&self, cx: &mut Context<'_>) -> Result<()> {
        for &load in &self.accesses.loads {
            if cx.op(load) == Op::Load
                && !cx.is_removed(load)
                && let Some(ty) = cx.inst(load).result_type()
            {
                let undef = cx.undef(ty)?;
                cx.substitute(load, undef)?;
            }
        }
        cx.remove_all(self.accesses.stores.iter().copied());
        cx.remove_all(self.accesses.chains.iter().copied());
        cx.remove_all(self.accesses.debug_uses.iter().map(|used| used.inst));
        cx.remove(self.declaration);
        Ok(())
    }
}

impl Part {
    /// The index that picks a component at run time. It is read from the chain each time, since the
    /// walk may have replaced it.
    fn dynamic_index(&self, cx: &Context<'_>) -> Option<Id> {
        cx.operands(self.dynamic_chain?).last()
    }
}

impl Promoter {
    fn variable(&self, index: u32) -> &Variable {
        &self.variables[index as usize]
    }

    /// Takes a variable in, if every access is to a part that an extract can name.
    fn add_if_promotable(&mut self, cx: &Context<'_>, declaration: InstId) {
        let id = cx.id(declaration);
        let Some(ty) = cx.pointee_of(id) else { return };
        let Some(accesses) = cx.accesses(declaration) else {
            return;
        };
        let is_plain_data = cx.is_plain_data(ty);
        if !is_plain_data && (accesses.loads.is_empty() || !accesses.chains.is_empty()) {
            return;
        }
        let whole = Part {
            variable: self.variables.len() as u32,
            path: SmallVec::new(),
            ty,
            dynamic_chain: None,
        };
        self.parts.insert(id, whole);
        for &chain in &accesses.chains {
            let Some(part) = self.part_for_chain(cx, chain) else {
                for &pointer in accesses.chains.iter().chain([&declaration]) {
                    self.parts.remove(&cx.id(pointer));
                }
                return;
            };
            self.parts.insert(cx.id(chain), part);
        }
        self.variables.push(Variable {
            declaration,
            ty,
            is_plain_data,
            accesses,
            history: Vec::new(),
        });
    }

    fn part_for_chain(&self, cx: &Context<'_>, chain: InstId) -> Option<Part> {
        let mut operands = cx.operands(chain);
        let mut part = self.parts.get(&operands.next()?)?.clone();
        if part.dynamic_chain.is_some() {
            return None;
        }
        while let Some(index) = operands.next() {
            let Some(index) = cx.constant_index(part.ty, index) else {
                // Only a vector can be indexed at run time once it is a value.
                part.dynamic_chain = Some(chain);
                return (cx.is_vector(part.ty) && operands.next().is_none()).then_some(part);
            };
            part.ty = cx.part_type(part.ty, index)?;
            part.path.push(index);
        }
        Some(part)
    }

    /// Replaces the accesses in reachable blocks. Returns the time at which the walk entered each
    /// block, or 0 if it never did.
    fn replace_accesses(&mut self, cx: &mut Context<'_>, cfg: &Cfg) -> Result<Vec<u32>> {
        let mut writes = Vec::new();
        let mut initial_values = Vec::new();
        for (variable, index) in self.variables.iter_mut().zip(0..) {
            for &store in &variable.accesses.stores {
                let block = cx.block_index_of(cfg, store);
                writes.extend(block.map(|block| Write {
                    variable: index,
                    block,
                }));
            }
            let initial = cx
                .first_operand(variable.declaration)
                .map_or(Value::Unwritten, Value::Known);
            variable.record(0, initial);
            initial_values.push(initial);
        }
        let join_points = join_points(cfg, writes);
        let mut current = ScopedValues::new(initial_values);

        let mut entry_times = vec![0; cfg.blocks().len()];
        for (block, time) in dominator_order(cfg).into_iter().zip(1..) {
            entry_times[block as usize] = time;
            current.enter(cfg, block, |variable, value| {
                self.variables[variable as usize].record(time, value);
            });
            for &variable in join_points.successors(block) {
                let value = Value::Joined(self.joins.len() as u32);
                self.joins.push(Join {
                    variable,
                    block,
                    phi: None,
                });
                self.variables[variable as usize].record(time, value);
                current.set(variable, value);
            }
            let mut next = cx.children(cfg.blocks()[block as usize]).next();
            while let Some(inst) = next {
                next = cx.next(inst);
                let Some(part) = self.accessed_part(cx, inst) else {
                    continue;
                };
                let held = current.get(part.variable);
                match cx.op(inst) {
                    Op::Load => self.replace_load(cx, inst, &part, held)?,
                    Op::Store => {
                        let value = Value::Known(self.value_after_store(cx, inst, &part, held)?);
                        self.variables[part.variable as usize].record(time, value);
                        current.set(part.variable, value);
                    }
                    _ => self.start_describing(cx, inst, &part, held)?,
                }
            }
        }
        Ok(entry_times)
    }

    /// The part of a promoted variable that a load, a store or a `DebugDeclare` is about.
    fn accessed_part(&self, cx: &Context<'_>, inst: InstId) -> Option<Part> {
        let pointer = match cx.op(inst) {
            Op::Load | Op::Store => cx.first_operand(inst)?,
            Op::ExtInst if cx.debug_op(inst) == Some(DebugOp::DebugDeclare) => {
                cx.described(inst)?
            }
            _ => return None,
        };
        self.parts.get(&pointer).cloned()
    }

    /// The id of what a variable holds. For a join that is the id of a phi, which is added later.
    fn read(&mut self, cx: &mut Context<'_>, variable: u32, held: Value) -> Result<Id> {
        match held {
            Value::Known(id) => Ok(id),
            Value::Unwritten => cx.undef(self.variable(variable).ty),
            Value::Joined(index) => {
                let join = &mut self.joins[index as usize];
                if let Some(phi) = join.phi {
                    return Ok(phi);
                }
                let phi = cx.new_id()?;
                join.phi = Some(phi);
                self.missing_phis.push(index);
                Ok(phi)
            }
        }
    }

    /// Gives a new value the precision of the variable that it stands for.
    fn keep_precision(&self, cx: &mut Context<'_>, variable: u32, value: Id) -> Result<()> {
        let variable = cx.id(self.variable(variable).declaration);
        cx.inherit(variable, value, Decoration::RelaxedPrecision)
    }

    /// The value at the path of `part` in `whole`, for use at the instruction `before`.
    fn extract(&self, cx: &mut Context<'_>, before: InstId, part: &Part, whole: Id) -> Result<Id> {
        if part.path.is_empty() {
            return Ok(whole);
        }
        let operands = (whole, part.path.as_slice());
        let value = cx.emit(before, Op::CompositeExtract, part.ty, operands)?;
        self.keep_precision(cx, part.variable, value)?;
        Ok(value)
    }

    fn replace_load(
        &mut self,
        cx: &mut Context<'_>,
        load: InstId,
        part: &Part,
        held: Value,
    ) -> Result<()> {
        if !self.variable(part.variable).can_read(held) {
            return Ok(());
        }
        let Some((ty, result)) = cx.typed_result(load) else {
            return Ok(());
        };
        let whole = self.read(cx, part.variable, held)?;
        if let Some(index) = part.dynamic_index(cx) {
            let vector = self.extract(cx, load, part, whole)?;
            cx.rewrite(load, Op::VectorExtractDynamic, (ty, result, vector, index))
        } else if part.path.is_empty() {
            cx.substitute(load, whole)
        } else {
            let operands = (ty, result, whole, part.path.as_slice());
            cx.rewrite(load, Op::CompositeExtract, operands)
        }
    }

    /// Computes the whole value of the variable after a store to a part of it.
    fn value_after_store(
        &mut self,
        cx: &mut Context<'_>,
        store: InstId,
        part: &Part,
        held: Value,
    ) -> Result<Id> {
        let mut value = cx
            .operands(store)
            .nth(1)
            .expect("the decoder checked that a store has an object");
        if let Some(index) = part.dynamic_index(cx) {
            let whole = self.read(cx, part.variable, held)?;
            let vector = self.extract(cx, store, part, whole)?;
            let operands = (vector, value, index);
            value = cx.emit(store, Op::VectorInsertDynamic, part.ty, operands)?;
            self.keep_precision(cx, part.variable, value)?;
        }
        if !part.path.is_empty() {
            let whole = self.read(cx, part.variable, held)?;
            let ty = self.variable(part.variable).ty;
            let operands = (value, whole, part.path.as_slice());
            value = cx.emit(store, Op::CompositeInsert, ty, operands)?;
            self.keep_precision(cx, part.variable, value)?;
        }
        self.describe(cx, part.variable, value, store)?;
        Ok(value)
    }

    /// From a `DebugDeclare` of a whole variable on, each of its values gets a `DebugValue`.
    fn start_describing(
        &mut self,
        cx: &mut Context<'_>,
        declare: InstId,
        part: &Part,
        held: Value,
    ) -> Result<()> {
        if !part.path.is_empty() || part.dynamic_chain.is_some() {
            return Ok(());
        }
        if !matches!(held, Value::Unwritten) && self.variable(part.variable).can_read(held) {
            let value = self.read(cx, part.variable, held)?;
            cx.describe_value(declare, value, declare)?;
        }
        let key = (part.variable, cx.inlined_at(declare));
        let declares = self.debug_declares.entry(key).or_default();
        let operands = cx.inst(declare).arguments();
        if declares
            .iter()
            .all(|&other| cx.inst(other).arguments() != operands)
        {
            declares.push(declare);
        }
        Ok(())
    }

    /// Gives `value` to the source variables that stand for a variable, in each inlined call that
    /// `before` is in.
    fn describe(
        &self,
        cx: &mut Context<'_>,
        variable: u32,
        value: Id,
        before: InstId,
    ) -> Result<()> {
        if self.debug_declares.is_empty() || self.variable(variable).accesses.debug_uses.is_empty()
        {
            return Ok(());
        }
        for call in cx.inlined_calls(before) {
            let Some(declares) = self.debug_declares.get(&(variable, call)) else {
                continue;
            };
            for &declare in declares {
                cx.describe_value(declare, value, before)?;
            }
        }
        Ok(())
    }

    /// Adds the phis that have been read, and those that they read in turn. Returns them.
    fn add_phis(
        &mut self,
        cx: &mut Context<'_>,
        cfg: &Cfg,
        entry_times: &[u32],
    ) -> Result<Vec<InstId>> {
        let mut phis = Vec::new();
        let mut body_starts = FxHashMap::default();
        while let Some(index) = self.missing_phis.pop() {
            let join = self.joins[index as usize];
            let result = join.phi.expect("a join that has been read has an id");
            let mut inputs = PhiInputs::new();
            for &predecessor in cfg.backward().successors(join.block) {
                let held = match entry_times[predecessor as usize] {
                    0 => Value::Unwritten,
                    time => self.variable(join.variable).value_after(time),
                };
                inputs.push(PhiInput {
                    value: self.read(cx, join.variable, held)?,
                    from: cx.id(cfg.blocks()[predecessor as usize]),
                });
            }
            let block = cfg.blocks()[join.block as usize];
            let body_start = *body_starts
                .entry(block)
                .or_insert_with(|| cx.body_start(block));
            let operands = (self.variable(join.variable).ty, result, inputs.as_slice());
            phis.push(cx.add(Place::Start(block), block, Op::Phi, operands)?);
            self.keep_precision(cx, join.variable, result)?;
            self.describe(cx, join.variable, result, body_start)?;
        }
        Ok(phis)
    }
}

/// Replaces those of `phis` that can have only one value, and then the phis that this makes so too.
fn remove_trivial_phis(cx: &mut Context<'_>, cfg: &Cfg, mut phis: Vec<InstId>) -> Result<()> {
    while let Some(phi) = phis.pop() {
        if !cx.is_removed(phi)
            && let Some(value) = cx.trivial_phi_value(cfg, phi)
        {
            let users = cx.uses(cx.id(phi)).map(|used| used.inst);
            phis.extend(users.filter(|&user| cx.op(user) == Op::Phi));
            cx.substitute(phi, value)?;
        }
    }
    Ok(())
}
