//! Keeps debug information true while code changes.
//!
//! This module tracks the values of source variables, `scopes` gives inlined code its inlined-at
//! chains, and `dropper` takes ids that are going away out of debug instructions. The three
//! debug-information sets number the instructions used here alike.

mod dropper;
mod scopes;

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{DeclareTarget, InstId, Place, Section};
use spirula_spec::{ExtSet, Op, ShaderDebugInfoOp as DebugOp};

pub(crate) use dropper::DebugDropper;
pub(crate) use scopes::InlinedScopes;

use crate::context::Context;
use crate::word;

/// The longest inlined-at chain that is followed.
const MAX_INLINED_CALLS: usize = 256;

/// Where the debug instructions go that are not in a function.
const GLOBALS: Place = Place::Section(Section::Globals);

/// An imported debug-information set, with the result type that all its instructions have.
#[derive(Clone, Copy)]
struct DebugImport {
    void: TypeId,
    id: Id,
    set: ExtSet,
}

impl Context<'_> {
    /// Which instruction of a debug-information set this is.
    #[inline]
    pub fn debug_op(&self, inst: InstId) -> Option<DebugOp> {
        if !self.op(inst).is_ext_inst() {
            return None;
        }
        let ext = self.ext_inst(self.inst(inst))?;
        ext.set.is_debug_info().then_some(DebugOp(ext.opcode))
    }

    /// Whether an instruction is of a debug-information set.
    #[inline]
    pub fn is_debug(&self, inst: InstId) -> bool {
        self.debug_op(inst).is_some()
    }

    fn debug_import(&self, inst: InstId) -> Option<DebugImport> {
        let id = Id::new(*self.inst(inst).arguments().first()?)?;
        Some(DebugImport {
            void: self.inst(inst).result_type()?,
            id,
            set: self.ext_set(id)?,
        })
    }

    fn debug_operands(&self, inst: InstId) -> &[u32] {
        let words = self.inst(inst).words();
        words
            .get(word::EXT_INST_FIRST_OPERAND..)
            .unwrap_or_default()
    }

    fn add_debug(
        &mut self,
        place: Place,
        import: DebugImport,
        op: DebugOp,
        operands: &[u32],
    ) -> Result<InstId> {
        let result = self.new_id()?;
        let operands = (import.void, result, import.id, op.0, operands);
        self.insert(place, Op::ExtInst, &operands)
    }

    /// The `DebugFunctionDefinition` in a block. It must stay in its function's entry block.
    pub fn function_definition(&self, block: InstId) -> Option<InstId> {
        self.children(block)
            .find(|&inst| self.debug_op(inst) == Some(DebugOp::DebugFunctionDefinition))
    }

    /// The `DebugInlinedAt` of an instruction's scope.
    pub fn inlined_at(&self, inst: InstId) -> Option<Id> {
        match *self.debug_operands(self.position(inst).scope?) {
            [_scope, inlined_at, ..] => Id::new(inlined_at),
            _ => None,
        }
    }

    /// The `DebugInlinedAt` of each inlined call that an instruction is in, from the innermost, and
    /// last `None` for the function itself.
    pub fn inlined_calls(&self, inst: InstId) -> SmallVec<[Option<Id>; 4]> {
        let outer_call = |&call: &Option<Id>| {
            let inlined_at = self.ext_inst(self.def_inst(call?)?)?;
            Some(inlined_at.id("Inlined"))
        };
        std::iter::successors(Some(self.inlined_at(inst)), outer_call)
            .take(MAX_INLINED_CALLS)
            .collect()
    }

    /// The variable of a `DebugDeclare`, or the value of a `DebugValue`.
    pub fn described(&self, inst: InstId) -> Option<Id> {
        Id::new(*self.inst(inst).words().get(word::DEBUG_DESCRIBED)?)
    }

    /// The operands of a `DebugDeclare`, with `described` in place of its variable.
    fn operands_describing(&self, declare: InstId, described: Id) -> Option<Vec<u32>> {
        let [source_variable, _, expression_and_indexes @ ..] = self.debug_operands(declare) else {
            return None;
        };
        Some([&[*source_variable, described.get()], expression_and_indexes].concat())
    }

    /// Says that the source variable of `declare` holds `value` from the instruction `before` on.
    pub fn describe_value(&mut self, declare: InstId, value: Id, before: InstId) -> Result<()> {
        let Some(import) = self.debug_import(declare) else {
            return Ok(());
        };
        let Some(operands) = self.operands_describing(declare, value) else {
            return Ok(());
        };
        let inst = self.add_debug(
            Place::Before(before),
            import,
            DebugOp::DebugValue,
            &operands,
        )?;
        let is_in_same_call = self.position(before).scope.is_some()
            && self.inlined_at(before) == self.inlined_at(declare);
        self.copy_origin(if is_in_same_call { before } else { declare }, inst);
        Ok(())
    }

    /// Repairs a `DebugDeclare` that is no longer about a variable or a parameter. One that is now
    /// about a value becomes a `DebugValue`, and one that is about any other pointer is removed.
    pub fn repair_declaration(&mut self, inst: InstId) -> Result<()> {
        if !self.op(inst).is_ext_inst() {
            return Ok(());
        }
        match self.debug_declare_target(inst) {
            None | Some(DeclareTarget::Storage | DeclareTarget::Unavailable) => return Ok(()),
            Some(DeclareTarget::Value(value)) => self.describe_value(inst, value, inst)?,
            Some(DeclareTarget::CastOf(_) | DeclareTarget::OtherPointer) => {}
        }
        self.remove(inst);
        Ok(())
    }

    /// If an instruction is a `DebugValue`, removes one just before it that is about the same part
    /// of the same source variable.
    pub fn remove_overwritten_value(&mut self, inst: InstId) {
        /// How many instructions back that is looked for.
        const MAX_DISTANCE: usize = 8;
        let is_debug_value = |&inst: &InstId| {
            !self.is_removed(inst) && self.debug_op(inst) == Some(DebugOp::DebugValue)
        };
        let subject = |inst: InstId| match self.debug_operands(inst) {
            [source_variable, _, expression_and_indexes @ ..] => Some((
                source_variable,
                expression_and_indexes,
                self.inlined_at(inst),
            )),
            _ => None,
        };
        let overwritten = std::iter::successors(Some(inst), |&inst| self.previous(inst))
            .take_while(is_debug_value)
            .skip(1)
            .take(MAX_DISTANCE)
            .find(|&earlier| subject(earlier) == subject(inst));
        if let Some(overwritten) = overwritten {
            self.remove(overwritten);
        }
    }

    /// Whether an instruction is a `DebugDeclare` that can be about one part of its source
    /// variable.
    pub fn can_declare_part(&self, inst: InstId) -> bool {
        self.debug_op(inst) == Some(DebugOp::DebugDeclare)
            && self
                .debug_import(inst)
                .is_some_and(|import| import.set == ExtSet::ShaderDebugInfo)
    }

    /// Declares the variable `part` as the storage of one part of what `declare` is about.
    pub fn declare_part(&mut self, declare: InstId, index: u32, part: Id) -> Result<()> {
        let index = self.uint(index)?;
        let Some(import) = self.debug_import(declare) else {
            return Ok(());
        };
        let Some(mut operands) = self.operands_describing(declare, part) else {
            return Ok(());
        };
        operands.push(index.get());
        let inst = self.add_debug(
            Place::Before(declare),
            import,
            DebugOp::DebugDeclare,
            &operands,
        )?;
        self.copy_origin(declare, inst);
        Ok(())
    }

    /// Describes `variable`, which has moved into a function, as a local with the name and type of
    /// the `DebugGlobalVariable` `global`.
    pub fn declare_local(&mut self, global: InstId, variable: Id, before: InstId) -> Result<()> {
        let Some(import) = self.debug_import(global) else {
            return Ok(());
        };
        let &[name, ty, source, line, column, parent, _, _, flags, ..] =
            self.debug_operands(global)
        else {
            return Ok(());
        };
        let mut operands = vec![name, ty, source, line, column, parent];
        // In the oldest set a local variable has no flags.
        if import.set != ExtSet::DebugInfo {
            operands.push(flags);
        }
        let local = self.add_debug(GLOBALS, import, DebugOp::DebugLocalVariable, &operands)?;
        let expression = self.add_debug(GLOBALS, import, DebugOp::DebugExpression, &[])?;
        let operands = [self.id(local), variable, self.id(expression)].map(Id::get);
        let declare = self.add_debug(
            Place::Before(before),
            import,
            DebugOp::DebugDeclare,
            &operands,
        )?;
        self.copy_origin(before, declare);
        Ok(())
    }
}
