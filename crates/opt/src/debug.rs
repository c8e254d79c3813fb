//! Keeps debug information true while code changes: inlined-at chains, and the values of source variables.
//!
//! The three debug-information sets number the instructions used here alike.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{DeclareTarget, InstId, Place, Section, Use};
use spirula_spec::{ExtSet, Op, ShaderDebugInfoOp as Debug};

use crate::context::Context;

/// The word of an extended instruction at which its own operands start.
pub(crate) const FIRST_OPERAND_WORD: usize = 5;
/// The word of `DebugDeclare` or `DebugValue` that has the variable or the value.
const DESCRIBED_WORD: usize = FIRST_OPERAND_WORD + 1;
/// The longest inlined-at chain that is followed.
const MAX_INLINED_CALLS: usize = 256;

/// What all instructions of one debug-information set begin with.
#[derive(Clone, Copy)]
struct Set {
    void: TypeId,
    import: Id,
    kind: ExtSet,
}

impl Context<'_> {
    /// Which instruction of a debug-information set this is.
    #[inline]
    pub fn debug_op(&self, inst: InstId) -> Option<Debug> {
        let ext = self
            .op(inst)
            .is_ext_inst()
            .then(|| self.ext_inst(self.inst(inst)))??;
        ext.set.is_debug_info().then_some(Debug(ext.opcode))
    }

    fn debug_set(&self, inst: InstId) -> Option<Set> {
        let import = Id::new(*self.inst(inst).arguments().first()?)?;
        Some(Set {
            void: self.inst(inst).result_type()?,
            import,
            kind: self.ext_set(import)?,
        })
    }

    fn debug_operands(&self, inst: InstId) -> &[u32] {
        self.inst(inst)
            .words()
            .get(FIRST_OPERAND_WORD..)
            .unwrap_or_default()
    }

    fn add_debug(&mut self, place: Place, set: Set, op: Debug, operands: &[u32]) -> Result<InstId> {
        let result = self.new_id()?;
        self.insert(
            place,
            Op::ExtInst,
            &(set.void, result, set.import, op.0, operands),
        )
    }

    /// The `DebugInlinedAt` of an instruction's scope.
    pub fn inlined_at(&self, inst: InstId) -> Option<Id> {
        Id::new(*self.debug_operands(self.position(inst).scope?).get(1)?)
    }

    /// The `DebugInlinedAt` of each call that is under way at an instruction, and last `None` for the function itself.
    pub fn inlined_calls(&self, inst: InstId) -> SmallVec<[Option<Id>; 4]> {
        let outer =
            |call: &Option<Id>| Some(self.ext_inst(self.def_inst((*call)?)?)?.id("Inlined"));
        std::iter::successors(Some(self.inlined_at(inst)), outer)
            .take(MAX_INLINED_CALLS)
            .collect()
    }

    /// The variable of a `DebugDeclare`, or the value of a `DebugValue`.
    pub fn described(&self, inst: InstId) -> Option<Id> {
        Id::new(*self.inst(inst).words().get(DESCRIBED_WORD)?)
    }

    /// Says that the source variable of `declare` holds `value` from the instruction `before` on.
    pub fn describe_value(&mut self, declare: InstId, value: Id, before: InstId) -> Result<()> {
        let Some(set) = self.debug_set(declare) else {
            return Ok(());
        };
        let [variable, _, rest @ ..] = self.debug_operands(declare) else {
            return Ok(());
        };
        let operands = [&[*variable, value.get()], rest].concat();
        let inst = self.add_debug(Place::Before(before), set, Debug::DebugValue, &operands)?;
        let in_scope = self.position(before).scope.is_some()
            && self.inlined_at(before) == self.inlined_at(declare);
        self.copy_origin(if in_scope { before } else { declare }, inst);
        Ok(())
    }

    /// Repairs a `DebugDeclare` that is no longer about a variable or a parameter. One that is now
    /// about a value becomes a `DebugValue`, and one that is about any other pointer is removed.
    pub fn repair_declaration(&mut self, inst: InstId) -> Result<()> {
        match self.debug_declare_target(inst) {
            None | Some(DeclareTarget::Storage | DeclareTarget::Unavailable) => return Ok(()),
            Some(DeclareTarget::Value(value)) => self.describe_value(inst, value, inst)?,
            Some(DeclareTarget::CastOf(_) | DeclareTarget::OtherPointer) => {}
        }
        self.remove(inst);
        Ok(())
    }

    /// If an instruction is a `DebugValue`, removes one just before it that is about the same thing.
    pub fn drop_overwritten_value(&mut self, inst: InstId) {
        /// How far back that is looked for.
        const MAX_DISTANCE: usize = 8;
        let subject = |inst: InstId| match self.debug_operands(inst) {
            [variable, _, rest @ ..] => Some((variable, rest, self.inlined_at(inst))),
            _ => None,
        };
        let is_value = |&inst: &InstId| {
            !self.is_removed(inst) && self.debug_op(inst) == Some(Debug::DebugValue)
        };
        let values =
            std::iter::successors(Some(inst), |&inst| self.previous(inst)).take_while(is_value);
        if let Some(overwritten) = values
            .skip(1)
            .take(MAX_DISTANCE)
            .find(|&other| subject(other) == subject(inst))
        {
            self.remove(overwritten);
        }
    }

    /// Whether an instruction is a `DebugDeclare` that can be about one part of its source variable.
    pub fn can_declare_part(&self, inst: InstId) -> bool {
        self.debug_op(inst) == Some(Debug::DebugDeclare)
            && self
                .debug_set(inst)
                .is_some_and(|set| set.kind == ExtSet::ShaderDebugInfo)
    }

    /// Declares `part` as the storage of one part of what `declare` is about.
    pub fn declare_part(&mut self, declare: InstId, index: u32, part: Id) -> Result<()> {
        let index = self.uint(index)?;
        let Some(set) = self.debug_set(declare) else {
            return Ok(());
        };
        let [variable, _, rest @ ..] = self.debug_operands(declare) else {
            return Ok(());
        };
        let operands = [&[*variable, part.get()], rest, &[index.get()]].concat();
        let inst = self.add_debug(Place::Before(declare), set, Debug::DebugDeclare, &operands)?;
        self.copy_origin(declare, inst);
        Ok(())
    }

    /// Describes `variable`, which has moved into a function, as a local with the name and type that `global` gives.
    pub fn declare_local(&mut self, global: InstId, variable: Id, before: InstId) -> Result<()> {
        let Some(set) = self.debug_set(global) else {
            return Ok(());
        };
        let &[name, ty, source, line, column, parent, _, _, flags, ..] =
            self.debug_operands(global)
        else {
            return Ok(());
        };
        let described = [name, ty, source, line, column, parent, flags];
        let operands = if set.kind == ExtSet::DebugInfo {
            &described[..6]
        } else {
            &described
        };
        let local = self.add_debug(
            Place::Section(Section::Globals),
            set,
            Debug::DebugLocalVariable,
            operands,
        )?;
        let plain = self.add_debug(
            Place::Section(Section::Globals),
            set,
            Debug::DebugExpression,
            &[],
        )?;
        let operands = [self.id(local), variable, self.id(plain)].map(Id::get);
        let declare = self.add_debug(Place::Before(before), set, Debug::DebugDeclare, &operands)?;
        self.copy_origin(before, declare);
        Ok(())
    }
}

/// Takes ids that are going away out of debug instructions.
#[derive(Default)]
pub(crate) struct Forgetter {
    /// Each import's `DebugInfoNone`, which stands before all else of that set.
    nones: FxHashMap<Id, Id>,
}

impl Forgetter {
    /// Makes one operand of a debug instruction say that nothing is known, or removes the instruction.
    pub fn forget(&mut self, cx: &mut Context<'_>, used: Use, id: Id) -> Result<()> {
        let Some(set) = cx
            .debug_set(used.inst)
            .filter(|_| !cx.is_removed(used.inst))
        else {
            return Ok(());
        };
        let is_local = cx.is_local(id) && cx.class_of(id).is_none();
        let is_value = is_local
            && cx.debug_op(used.inst) == Some(Debug::DebugValue)
            && used.word == DESCRIBED_WORD;
        let unknown = match cx
            .type_of(id)
            .filter(|ty| is_value && cx.is_plain_data(*ty))
        {
            Some(ty) => cx.undef(ty)?,
            None if cx.parent(used.inst).is_none() => self.none(cx, set)?,
            None => {
                cx.remove(used.inst);
                return Ok(());
            }
        };
        cx.set_use(used, unknown);
        Ok(())
    }

    fn none(&mut self, cx: &mut Context<'_>, set: Set) -> Result<Id> {
        if let Some(&none) = self.nones.get(&set.import) {
            return Ok(none);
        }
        let of_set = |&inst: &InstId| {
            cx.op(inst).is_ext_inst()
                && cx.debug_set(inst).is_some_and(|it| it.import == set.import)
        };
        let first = cx.section(Section::Globals).find(of_set);
        let none = match first {
            Some(first) if cx.debug_op(first) == Some(Debug::DebugInfoNone) => first,
            first => {
                let place = first.map_or(Place::Section(Section::Globals), Place::Before);
                cx.add_debug(place, set, Debug::DebugInfoNone, &[])?
            }
        };
        Ok(*self.nones.entry(set.import).or_insert(cx.id(none)))
    }
}

/// The scopes of the code that one call is replaced by.
pub(crate) struct InlinedScopes {
    call: InstId,
    /// For each chain in the callee, that chain with the call at its end.
    chains: FxHashMap<Option<Id>, Id>,
    markers: FxHashMap<(u32, Option<Id>), InstId>,
}

impl InlinedScopes {
    pub fn new(call: InstId) -> Self {
        Self {
            call,
            chains: FxHashMap::default(),
            markers: FxHashMap::default(),
        }
    }

    /// Puts a copy of one of the callee's instructions in the inlined form of its scope.
    pub fn adopt(&mut self, cx: &mut Context<'_>, copy: InstId) -> Result<()> {
        let mut position = cx.position(copy);
        let Some(marker) = position
            .scope
            .filter(|_| cx.position(self.call).scope.is_some())
        else {
            return Ok(());
        };
        let Some(set) = cx.debug_set(marker) else {
            return Ok(());
        };
        let Some(&scope) = cx.debug_operands(marker).first() else {
            return Ok(());
        };
        let key = (scope, cx.inlined_at(copy));
        if !self.markers.contains_key(&key) {
            let chain = self.extend(cx, set, key.1)?;
            self.markers.insert(
                key,
                cx.add_debug(Place::Marker, set, Debug::DebugScope, &[scope, chain.get()])?,
            );
        }
        position.scope = Some(self.markers[&key]);
        cx.set_position(copy, position);
        Ok(())
    }

    fn extend(&mut self, cx: &mut Context<'_>, set: Set, chain: Option<Id>) -> Result<Id> {
        let globals = Place::Section(Section::Globals);
        if self.chains.is_empty() {
            let line = cx.source_line(self.call).map(|line| line.line);
            let line = line
                .or_else(|| cx.source_scope(self.call)?.number("Line"))
                .unwrap_or(0);
            let line = if set.kind == ExtSet::ShaderDebugInfo {
                cx.uint(line)?.get()
            } else {
                line
            };
            let scope = cx
                .position(self.call)
                .scope
                .map_or(&[][..], |marker| cx.debug_operands(marker));
            let site = cx.add_debug(
                globals,
                set,
                Debug::DebugInlinedAt,
                &[&[line], scope].concat(),
            )?;
            self.chains.insert(None, cx.id(site));
        }
        let mut links = Vec::new();
        let mut next = chain;
        // Each link stands after the one that it refers to, which also rules out a cycle.
        while let Some(link) = next
            .filter(|_| !self.chains.contains_key(&next))
            .and_then(|id| cx.def(id))
        {
            links.push(link);
            let outer = cx
                .view::<view::ExtInst>(link)
                .and_then(|mut link| link.operands.nth(2));
            next = outer.filter(|&outer| cx.def(outer).is_some_and(|outer| outer < link));
        }
        let mut outer = self
            .chains
            .get(&next)
            .copied()
            .unwrap_or(self.chains[&None]);
        for link in links.into_iter().rev() {
            let operands = cx
                .debug_operands(link)
                .iter()
                .copied()
                .take(2)
                .chain([outer.get()])
                .collect::<Vec<_>>();
            let copy = cx.add_debug(globals, set, Debug::DebugInlinedAt, &operands)?;
            outer = cx.id(copy);
            self.chains.insert(Some(cx.id(link)), outer);
        }
        Ok(outer)
    }
}
