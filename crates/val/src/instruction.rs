//! What rules can ask about one instruction. A [`Cx`] dereferences to its module's [`Context`].

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Deref;

use spirula_binary::view::{self, View};
use spirula_binary::{Id, Inst};
use spirula_ir::InstId;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::signature::either;
use spirula_spec::{Category, ExecutionModel, Op, OperandInfo};

use crate::context::Context;
use crate::report::{Amend, Result, Violation};

/// An id among an instruction's operands.
#[derive(Clone, Copy)]
pub(crate) struct NamedId {
    /// The index of its word in the instruction.
    pub word: usize,
    /// The operand's name in the specification.
    pub name: &'static str,
    pub id: Id,
}

/// One instruction under validation.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'c> {
    pub context: &'c Context<'c>,
    pub id: InstId,
    pub inst: Inst<'c>,
    pub op: Op,
    /// The function that it is in, as an index in
    /// [`Calls::functions`](crate::calls::Calls::functions).
    pub function: Option<u32>,
}

impl<'c> Deref for Cx<'c> {
    type Target = Context<'c>;

    #[inline]
    fn deref(&self) -> &Context<'c> {
        self.context
    }
}

impl<'c> Cx<'c> {
    /// Runs a rule, keeps its error with this instruction as its main place, and says whether it
    /// passed.
    #[inline]
    pub fn run(&self, rule: impl FnOnce(&Self) -> Result<()>) -> bool {
        rule(self).map_err(|error| self.fail(error)).is_ok()
    }

    /// A family's answer for an opcode that it has no rule about in this module, whatever the
    /// operands. The family is then not asked about that opcode again.
    #[inline]
    pub fn no_rule(&self) -> Result<()> {
        self.had_no_rule.set(true);
        Ok(())
    }

    /// Keeps an error, with this instruction as its main place.
    #[cold]
    pub fn fail(&self, violation: Violation) {
        self.report(violation.main_place(self.inst.location()));
    }

    /// The operands by name. The opcode must be `V`'s.
    #[inline]
    pub fn view<V: View<'c>>(&self) -> V {
        self.inst
            .view()
            .expect("the decoder has checked the operands of this opcode")
    }

    /// The id operands after the result type, scopes and semantics among them.
    #[inline]
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<'c> {
        let first = 1 + usize::from(self.op.has_result_type());
        let used = self.context.module.used_ids(self.id);
        used.filter(move |&(word, _)| word >= first)
            .map(|(_, id)| id)
    }

    /// Each id operand with its name in the specification, for core and extended instructions.
    ///
    /// An id that is an enumerant's parameter goes by the enumerant's name, such as `Lod`. The ids
    /// of a repeated operand all have its name.
    pub fn named_ids(&self) -> impl Iterator<Item = NamedId> + use<'c> {
        // Not `self.inst`, which may be the operation inside an `OpSpecConstantOp`.
        let inst = self.context.module.inst(self.id);
        let words = inst.words();
        let kinds = self.context.module.kinds(self.id);
        let mut operand_names = self
            .grammar_operands(inst)
            .filter(|info| info.kind.is_id_use() || info.kind.category() == Category::Composite)
            .map(|info| info.name);
        let mut parameter_names = VecDeque::new();
        let mut name = "";
        (1..words.len()).filter_map(move |word| {
            for enumerant in kinds[word].enumerants_in(words[word]).flatten() {
                let ids = enumerant
                    .parameters
                    .iter()
                    .filter(|info| info.kind.is_id_use());
                parameter_names.extend(ids.map(|_| enumerant.name));
            }
            let id = Id::new(words[word]).filter(|_| kinds[word].is_id_use())?;
            name = parameter_names
                .pop_front()
                .or_else(|| operand_names.next())
                .unwrap_or(name);
            Some(NamedId { word, name, id })
        })
    }

    /// The operands that the grammar lists for `inst`. An extended instruction and an
    /// `OpSpecConstantOp` go on with those of the operation that they name.
    fn grammar_operands(
        &self,
        inst: Inst<'c>,
    ) -> impl Iterator<Item = &'static OperandInfo> + use<'c> {
        /// The result type and the result.
        const RESULT_OPERANDS: usize = 2;

        let mut outer = inst.info().map_or(&[][..], |info| info.operands);
        let mut inner: &[OperandInfo] = &[];
        if let Some(info) = self.ext_inst(inst).and_then(|ext| ext.info()) {
            // The set's id comes after those two.
            outer = &outer[..RESULT_OPERANDS + 1];
            inner = info.operands;
        } else if let Some(constant) = inst.view::<view::SpecConstantOp>()
            && let Some(info) = constant.opcode.info()
        {
            outer = &outer[..RESULT_OPERANDS];
            inner = &info.operands[RESULT_OPERANDS..];
        }
        outer.iter().chain(inner)
    }

    /// The id operand with this name in the specification. It serves a rule for several opcodes; a
    /// view is quicker.
    pub fn operand(&self, name: &str) -> Option<Id> {
        let operand = self.named_ids().find(|operand| operand.name == name)?;
        Some(operand.id)
    }

    /// The instruction's name; an extended instruction's own.
    pub fn op_name(&self) -> &'static str {
        self.ext_inst(self.inst)
            .map(|ext| ext.name())
            .filter(|name| !name.is_empty())
            .unwrap_or(self.op.name())
    }

    /// One entry point of each execution model that reaches this instruction.
    pub fn entry_points(&self) -> impl Iterator<Item = &'c EntryPoint> + use<'c> {
        let calls = &self.context.calls;
        self.function
            .into_iter()
            .flat_map(|function| calls.entries(function))
    }

    /// Fails if an entry point of another execution model reaches this instruction, which uses
    /// `what`.
    pub fn only_in(&self, models: &[ExecutionModel], what: impl Display) -> Result<()> {
        let Some(entry) = self
            .entry_points()
            .find(|entry| !models.contains(&entry.model))
        else {
            return Ok(());
        };
        let fault = format!("{what} is only for the execution model {}", either(models));
        Err(self.reached_from(entry, fault))
    }

    /// Fails if an entry point that `is_barred` reaches this instruction, which then has the
    /// `fault`.
    ///
    /// The search is remembered under `fault`, so one fault must always come with the same test.
    pub fn never_from(
        &self,
        fault: &'static str,
        is_barred: impl Fn(&EntryPoint) -> bool,
    ) -> Result<()> {
        if let Some(function) = self.function
            && let Some(entry) = self.calls.entry_in(function, fault, &is_barred)
        {
            return Err(self.reached_from(entry, format!("{} {fault}", self.op_name())));
        }
        Ok(())
    }

    fn reached_from(&self, entry: &EntryPoint, fault: String) -> Violation {
        error!(
            "execution-model",
            "{fault}, but the {} entry point {:?} reaches it", entry.model, entry.name
        )
        .related(self.module.inst(entry.inst), "the entry point")
    }
}
