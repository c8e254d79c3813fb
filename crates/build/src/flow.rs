//! Functions and structured control flow from closures. The helpers make the blocks, the merges and
//! the phis.
//!
//! A closure may end its own block, by returning or by leaving a loop; otherwise the helper
//! branches on for it.

use spirula_ir::signature::{BOOL, INT, Pattern};
use spirula_spec::{FunctionControl, LoopControl, SelectionControl};

use crate::prelude::*;
use crate::state::LoopLabels;

/// What a function's body or the arms of a choice give: `()`, a value, or an array of values.
pub trait Merged: Sized {
    /// The values in it.
    fn values(&self) -> &[Id];

    /// The same shape, with each value replaced by the one at the same index.
    fn replaced(self, values: &[Id]) -> Self;
}

impl Merged for () {
    fn values(&self) -> &[Id] {
        &[]
    }

    fn replaced(self, _: &[Id]) {}
}

impl Merged for Id {
    fn values(&self) -> &[Id] {
        std::slice::from_ref(self)
    }

    fn replaced(self, values: &[Id]) -> Self {
        values[0]
    }
}

impl<const N: usize> Merged for [Id; N] {
    fn values(&self) -> &[Id] {
        self
    }

    fn replaced(self, values: &[Id]) -> Self {
        std::array::from_fn(|index| values[index])
    }
}

/// One arm of a choice, once it has been built.
struct Arm<R> {
    result: R,
    /// The block from which it branches to the merge block; `None` if it ends otherwise.
    last_block: Option<Id>,
}

impl Builder {
    /// Defines a function, whose `body` gets its parameters and gives `()` or the value to return.
    /// It may be called while another function is open.
    pub fn define_function<R: Merged>(
        &self,
        returns: TypeId,
        parameters: &[TypeId],
        body: impl FnOnce(&[Id]) -> Result<R>,
    ) -> Result<Id> {
        let outer_cursor = std::mem::take(&mut self.state().cursor);
        let defined = self.build_function(returns, parameters, body);
        let mut state = self.state();
        let inner_cursor = std::mem::replace(&mut state.cursor, outer_cursor);
        // What is left of a function that failed must not spoil the module.
        if let Some(unfinished) = inner_cursor.function {
            state.module.remove(unfinished);
        }
        defined
    }

    fn build_function<R: Merged>(
        &self,
        return_type: TypeId,
        parameter_types: &[TypeId],
        body: impl FnOnce(&[Id]) -> Result<R>,
    ) -> Result<Id> {
        let builder = self.plain();
        let ty = builder.type_function(return_type, parameter_types)?;
        let function = self.function(FunctionControl::None, ty)?;
        let mut parameters = Vec::new();
        for _ in parameter_types {
            parameters.push(builder.function_parameter()?);
        }
        builder.label()?;
        let result = body(&parameters)?;
        if builder.current_block().is_some() {
            match *result.values() {
                [] => builder.return_()?,
                [value] => builder.return_value(value)?,
                _ => return Err(misuse("a function returns one value at most")),
            }
        }
        builder.function_end()?;
        Ok(function)
    }

    /// Runs `then` if `condition` holds.
    pub fn if_then(
        &self,
        condition: impl Operand,
        then: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let builder = self.plain();
        let if_true = self.reserve()?;
        let merge = self.reserve()?;
        builder.selection_header(condition, if_true, merge, merge)?;
        builder.arm(if_true, merge, then)?;
        builder.open_block(merge)
    }

    /// Runs one of two arms, and gives what that arm gave.
    pub fn if_else<R: Merged>(
        &self,
        condition: impl Operand,
        then: impl FnOnce() -> Result<R>,
        otherwise: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let builder = self.plain();
        let if_true = self.reserve()?;
        let if_false = self.reserve()?;
        let merge = self.reserve()?;
        builder.selection_header(condition, if_true, if_false, merge)?;
        let first = builder.arm(if_true, merge, then)?;
        let second = builder.arm(if_false, merge, otherwise)?;
        builder.merge(merge, vec![first], second)
    }

    /// Runs the arm for the case that `selector` equals, and gives what that arm gave. `arm` is
    /// called with each of `cases`, and then with `None` for the default. No case falls through.
    pub fn switch_on<R: Merged>(
        &self,
        selector: impl Operand,
        cases: &[u64],
        mut arm: impl FnMut(Option<u64>) -> Result<R>,
    ) -> Result<R> {
        let builder = self.plain();
        let default = self.reserve()?;
        let merge = self.reserve()?;
        let mut targets = Vec::new();
        for &case in cases {
            targets.push((case, self.reserve()?));
        }
        let selector = builder.checked_operand(selector, "selector", INT)?;
        builder.selection_merge(merge, SelectionControl::None)?;
        builder.switch(selector, default, &targets)?;
        let mut arms = Vec::new();
        for (case, label) in targets {
            arms.push(builder.arm(label, merge, || arm(Some(case)))?);
        }
        let last = builder.arm(default, merge, || arm(None))?;
        builder.merge(merge, arms, last)
    }

    /// Runs `body` and then `step` for as long as `condition` gives true.
    /// [`Builder::continue_loop`] goes to `step`.
    pub fn while_loop(
        &self,
        condition: impl FnOnce() -> Result<Id>,
        body: impl FnOnce() -> Result<()>,
        step: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let builder = self.plain();
        let header = self.reserve()?;
        let test = self.reserve()?;
        let body_start = self.reserve()?;
        let continue_target = self.reserve()?;
        let merge = self.reserve()?;

        builder.branch(header)?;
        builder.open_block(header)?;
        builder.loop_merge(merge, continue_target, LoopControl::None)?;
        builder.branch(test)?;

        builder.open_block(test)?;
        let holds = builder.checked_operand(condition()?, "condition", BOOL)?;
        builder.branch_conditional(holds, body_start, merge, &[])?;

        let labels = LoopLabels {
            merge,
            continue_target,
        };
        builder.state().cursor.loops.push(labels);
        let built = builder.arm(body_start, continue_target, body);
        builder.state().cursor.loops.pop();
        built?;

        builder.arm(continue_target, header, step)?;
        builder.open_block(merge)
    }

    /// Runs `body` with each integer from `start` up to but not including `end`, in the type of
    /// `start`.
    pub fn for_range(
        &self,
        start: impl Operand,
        end: impl Operand,
        body: impl FnOnce(Id) -> Result<()>,
    ) -> Result<()> {
        let builder = self.plain();
        let start = builder.checked_operand(start, "start", INT)?;
        let end = end.into_id(&builder)?;
        let ty = builder.type_of(start)?;
        let is_wide = matches!(builder.module().ty(ty), Type::Int { bits: 64, .. });
        let counter = builder.local(ty)?;
        let one = builder.constant(ty, if is_wide { &[1, 0] } else { &[1] })?;
        builder.store(counter, start)?;
        builder.while_loop(
            || builder.less(builder.load(counter)?, end),
            || body(builder.load(counter)?),
            || builder.store(counter, builder.add(builder.load(counter)?, one)?),
        )
    }

    /// Leaves the innermost loop, which ends the open block.
    pub fn break_loop(&self) -> Result<()> {
        self.branch(self.innermost_loop()?.merge)
    }

    /// Goes on to the innermost loop's next round, which ends the open block.
    pub fn continue_loop(&self) -> Result<()> {
        self.branch(self.innermost_loop()?.continue_target)
    }

    fn innermost_loop(&self) -> Result<LoopLabels> {
        let innermost = self.state().cursor.loops.last().copied();
        innermost.ok_or_else(|| misuse("no loop's body is open"))
    }

    /// Starts the block with a label that was reserved.
    fn open_block(&self, label: Id) -> Result<()> {
        self.defining(label).label()?;
        Ok(())
    }

    /// The id of `operand`, if its type fits `pattern`. A branch names later blocks and so is
    /// checked only at the end, but this checks its first operand now.
    fn checked_operand(
        &self,
        operand: impl Operand,
        name: &str,
        pattern: Pattern<'_>,
    ) -> Result<Id> {
        let id = operand.into_id(self)?;
        let ty = self.type_of(id)?;
        let module = self.module();
        if pattern.matches(&module, ty) {
            return Ok(id);
        }
        let found = module.describe_type(ty);
        let message = format!("the {name} ({id}) must be {pattern}, but is {found}");
        Err(Diagnostic::error("operand-type", message))
    }

    /// Ends the open block as the header of a selection.
    fn selection_header(
        &self,
        condition: impl Operand,
        if_true: Id,
        if_false: Id,
        merge: Id,
    ) -> Result<()> {
        let condition = self.checked_operand(condition, "condition", BOOL)?;
        self.selection_merge(merge, SelectionControl::None)?;
        self.branch_conditional(condition, if_true, if_false, &[])
    }

    /// Builds `body` from the block `label` on, and branches to `next` unless it has ended its last
    /// block.
    fn arm<R>(&self, label: Id, next: Id, body: impl FnOnce() -> Result<R>) -> Result<Arm<R>> {
        self.open_block(label)?;
        let result = body()?;
        let last_block = self.current_block();
        if last_block.is_some() {
            self.branch(next)?;
        }
        Ok(Arm { result, last_block })
    }

    /// Opens the merge block, with a phi for each value of the arms that reach it.
    fn merge<R: Merged>(&self, label: Id, others: Vec<Arm<R>>, last: Arm<R>) -> Result<R> {
        self.open_block(label)?;
        let mut merged = Vec::new();
        for (index, &value) in last.result.values().iter().enumerate() {
            let arms = others.iter().chain([&last]);
            let incoming: Vec<(Id, Id)> = arms
                .filter_map(|arm| Some((arm.result.values()[index], arm.last_block?)))
                .collect();
            merged.push(if incoming.is_empty() {
                self.undef(self.type_of(value)?)?
            } else {
                self.phi(&incoming)?
            });
        }
        Ok(last.result.replaced(&merged))
    }
}
