//! Checks that the program is in loop-closed SSA form, and that its upper bounds can be trusted.

use super::control::falls_into;
use super::{Stage, VerifyError, Violation, require};
use crate::analysis::{BasicBlocks, Outline, bounds};
use crate::{Def, Program, Stmt, StmtKind};

pub(super) fn check(program: &Program, stage: Stage) -> Result<(), VerifyError> {
    let outline = Outline::new(program);
    let mut checker = Checker {
        program,
        blocks: BasicBlocks::new(program, &outline),
        outline,
        definitions: vec![None; program.values.len()],
    };
    for position in 0..program.code.len() {
        checker
            .statement(position, stage)
            .map_err(|violation| VerifyError::at(program, position, violation))?;
    }
    Ok(())
}

struct Checker<'p> {
    program: &'p Program,
    outline: Outline,
    blocks: BasicBlocks,
    /// For each value defined so far, the position that defines it.
    definitions: Vec<Option<usize>>,
}

impl Checker<'_> {
    fn statement(&mut self, position: usize, stage: Stage) -> Result<(), Violation> {
        let program = self.program;
        let stmt = &program.code[position];
        for operand in 0..stmt.args.len() {
            self.operand(position, operand)?;
        }
        for &result in &stmt.results {
            let is_new = self.definitions[result.index()].replace(position).is_none();
            require(
                is_new && program.def(result) == Def::Computed,
                Violation::Redefinition,
            )?;
        }
        if stage == Stage::Finished {
            check_bounds(program, stmt)?;
        }
        Ok(())
    }

    fn operand(&self, position: usize, operand: usize) -> Result<(), Violation> {
        let stmt = &self.program.code[position];
        let value = stmt.args[operand];
        if let Some(bits) = self.program.constant(value) {
            return require_bound(self.program.upper_bound(value), bits);
        }
        if self.program.def(value) != Def::Computed {
            return Ok(());
        }
        let definition = self.definitions[value.index()];
        let definition = definition.ok_or(Violation::NotYetDefined { operand })?;
        if stmt.kind == StmtKind::Repeat && !falls_into(self.program, position) {
            // No lane gets here, so what it would pass does not matter.
            return Ok(());
        }
        let defining_loop = self.outline.loops_around(definition).next();
        let is_in_loop = defining_loop.is_none_or(|info| position <= info.end);
        require(is_in_loop, Violation::UsedOutsideLoop { operand })?;
        let defining_block = self.blocks.block_at(definition);
        let using_block = self.blocks.block_at(position);
        let dominates = self
            .blocks
            .dominators
            .dominates(defining_block, using_block);
        require(dominates, Violation::NotDominated { operand })
    }
}

/// Each result's bound follows from its operands' bounds, which by induction makes all sound.
fn check_bounds(program: &Program, stmt: &Stmt) -> Result<(), Violation> {
    stmt.results.iter().try_for_each(|&result| {
        let derived = bounds::of_result(program, stmt.kind, program.width(result), &stmt.args);
        require_bound(program.upper_bound(result), derived)
    })
}

fn require_bound(claimed: u64, derived: u64) -> Result<(), Violation> {
    require(
        claimed >= derived,
        Violation::UnsoundBound { claimed, derived },
    )
}
