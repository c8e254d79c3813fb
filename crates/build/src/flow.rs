//! Functions and structured control flow from closures. The helpers make the blocks, the merges and the phis.
//!
//! A closure may end its own block, by returning or by leaving a loop; otherwise the helper branches on for it.

use spirula_spec::{FunctionControl, LoopControl, SelectionControl};

use crate::prelude::*;

/// What a function's body or the arms of a choice give: `()`, a value, or an array of values.
pub trait Merged: Sized {
    /// The values in it.
    fn values(&self) -> &[Id];

    /// It with each value replaced by the one at the same index.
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

/// What an arm gave, and the block from which it goes to the merge, if it does.
type Arm<R> = (R, Option<Id>);

impl Builder {
    /// Defines a function, whose `body` gets its parameters and gives `()` or the value to return. It may be called
    /// while another function is open.
    pub fn define_function<R: Merged>(
        &self,
        returns: TypeId,
        parameters: &[TypeId],
        body: impl FnOnce(&[Id]) -> Result<R>,
    ) -> Result<Id> {
        let b = self.plain();
        let outer = std::mem::take(&mut b.state().cursor);
        let defined = (|| {
            let function =
                self.function(FunctionControl(0), b.type_function(returns, parameters)?)?;
            let parameters = parameters
                .iter()
                .map(|_| b.function_parameter())
                .collect::<Result<Vec<_>>>()?;
            b.label()?;
            match (body(&parameters)?.values(), b.current_block()) {
                (_, None) => {}
                ([], _) => b.return_()?,
                (&[value], _) => b.return_value(value)?,
                _ => return Err(misuse("a function returns one value at most")),
            }
            b.function_end().map(|()| function)
        })();
        let mut state = b.state();
        // What is left of a function that failed must not spoil the module.
        if let Some(unfinished) = std::mem::replace(&mut state.cursor, outer).function {
            state.module.remove(unfinished);
        }
        defined
    }

    /// Runs `then` if `condition` holds.
    pub fn if_then(
        &self,
        condition: impl Operand,
        then: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let b = self.plain();
        let [start, merge] = self.labels()?;
        b.choose(condition, merge, [start, merge])?;
        b.arm(start, merge, then)?;
        b.defining(merge).label().map(drop)
    }

    /// Runs one of two arms, and gives what that arm gave.
    pub fn if_else<R: Merged>(
        &self,
        condition: impl Operand,
        then: impl FnOnce() -> Result<R>,
        otherwise: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let b = self.plain();
        let [yes, no, merge] = self.labels()?;
        b.choose(condition, merge, [yes, no])?;
        let first = b.arm(yes, merge, then)?;
        let second = b.arm(no, merge, otherwise)?;
        b.merge(merge, vec![first], second)
    }

    /// Runs the arm for the case that `selector` equals, and gives what that arm gave. `arm` is called with each of
    /// `cases`, and then with `None` for the default. No case falls through.
    pub fn switch_on<R: Merged>(
        &self,
        selector: impl Operand,
        cases: &[u64],
        mut arm: impl FnMut(Option<u64>) -> Result<R>,
    ) -> Result<R> {
        let b = self.plain();
        let [default, merge] = self.labels()?;
        let targets = cases
            .iter()
            .map(|&case| Ok((case, b.reserve()?)))
            .collect::<Result<Vec<_>>>()?;
        let selector = b.expect(selector, "selector", spirula_ir::signature::INT)?;
        b.selection_merge(merge, SelectionControl(0))?;
        b.switch(selector, default, &targets)?;
        let arms = targets
            .iter()
            .map(|&(case, label)| b.arm(label, merge, || arm(Some(case))))
            .collect::<Result<_>>()?;
        let last = b.arm(default, merge, || arm(None))?;
        b.merge(merge, arms, last)
    }

    /// Runs `body` and then `step` for as long as `condition` gives true. [`Builder::continue_loop`] goes to `step`.
    pub fn while_loop(
        &self,
        condition: impl FnOnce() -> Result<Id>,
        body: impl FnOnce() -> Result<()>,
        step: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let b = self.plain();
        let [header, test, start, next, merge] = self.labels()?;
        b.branch(header)?;
        b.defining(header).label()?;
        b.loop_merge(merge, next, LoopControl(0))?;
        b.branch(test)?;
        b.defining(test).label()?;
        b.branch_conditional(
            b.expect(condition()?, "condition", spirula_ir::signature::BOOL)?,
            start,
            merge,
            &[],
        )?;
        b.state().cursor.loops.push((merge, next));
        let looped = b.arm(start, next, body);
        b.state().cursor.loops.pop();
        looped.and_then(|_| b.arm(next, header, step))?;
        b.defining(merge).label().map(drop)
    }

    /// Runs `body` with each integer from `start` up to but not including `end`, in the type of `start`.
    pub fn for_range(
        &self,
        start: impl Operand,
        end: impl Operand,
        body: impl FnOnce(Id) -> Result<()>,
    ) -> Result<()> {
        let b = self.plain();
        let start = b.expect(start, "start", spirula_ir::signature::INT)?;
        let end = end.into_id(&b)?;
        let ty = b.type_of(start)?;
        let is_wide = matches!(b.module().ty(ty), Type::Int { bits: 64, .. });
        let counter = b.local(ty)?;
        let one = b.constant(ty, &[1, 0][..1 + usize::from(is_wide)])?;
        b.store(counter, start)?;
        b.while_loop(
            || b.less(b.load(counter)?, end),
            || body(b.load(counter)?),
            || b.store(counter, b.add(b.load(counter)?, one)?),
        )
    }

    /// Leaves the innermost loop, which ends the open block.
    pub fn break_loop(&self) -> Result<()> {
        self.branch(self.innermost_loop()?.0)
    }

    /// Goes on to the innermost loop's next round, which ends the open block.
    pub fn continue_loop(&self) -> Result<()> {
        self.branch(self.innermost_loop()?.1)
    }

    fn innermost_loop(&self) -> Result<(Id, Id)> {
        self.state()
            .cursor
            .loops
            .last()
            .copied()
            .ok_or_else(|| misuse("no loop's body is open"))
    }

    fn labels<const N: usize>(&self) -> Result<[Id; N]> {
        let mut labels = [self.reserve()?; N];
        labels
            .iter_mut()
            .skip(1)
            .try_for_each(|label| self.reserve().map(|id| *label = id))?;
        Ok(labels)
    }

    /// A branch names later blocks and so is checked late, but its first operand can be checked now.
    fn expect(
        &self,
        operand: impl Operand,
        name: &str,
        pattern: spirula_ir::signature::Pattern<'_>,
    ) -> Result<Id> {
        let id = operand.into_id(self)?;
        let ty = self.type_of(id)?;
        let module = self.module();
        let found = || {
            format!(
                "the {name} ({id}) must be {pattern}, but is {}",
                module.describe_type(ty)
            )
        };
        if pattern.matches(&module, ty) {
            Ok(id)
        } else {
            Err(Diagnostic::error("operand-type", found()))
        }
    }

    fn choose(&self, condition: impl Operand, merge: Id, [yes, no]: [Id; 2]) -> Result<()> {
        let condition = self.expect(condition, "condition", spirula_ir::signature::BOOL)?;
        self.selection_merge(merge, SelectionControl(0))?;
        self.branch_conditional(condition, yes, no, &[])
    }

    fn arm<R>(&self, label: Id, next: Id, body: impl FnOnce() -> Result<R>) -> Result<Arm<R>> {
        self.defining(label).label()?;
        let given = body()?;
        let last = self.current_block();
        last.map_or(Ok(()), |_| self.branch(next))?;
        Ok((given, last))
    }

    /// Opens the merge block, with a phi for each value of the arms that reach it.
    fn merge<R: Merged>(&self, label: Id, others: Vec<Arm<R>>, last: Arm<R>) -> Result<R> {
        self.defining(label).label()?;
        let merged = last.0.values().iter().enumerate().map(|(index, &value)| {
            let incoming = others
                .iter()
                .chain([&last])
                .filter_map(|(given, from)| Some((given.values()[index], (*from)?)));
            match Vec::from_iter(incoming).as_slice() {
                [] => self.undef(self.type_of(value)?),
                incoming => self.phi(incoming),
            }
        });
        let merged = merged.collect::<Result<Vec<_>>>()?;
        Ok(last.0.replaced(&merged))
    }
}
