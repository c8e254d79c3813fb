//! Moves each pure statement out of the loops that none of its operands change in. They are total, so this is safe.

use crate::{Program, Stmt, StmtKind};

pub(super) fn hoist(program: &mut Program) {
    let mut depths = vec![0; program.values.len()];
    // The code of the program so far, and then of each open loop; a statement is appended to the outermost that it can be.
    let mut levels: Vec<Vec<Stmt>> = vec![Vec::new()];
    for stmt in std::mem::take(&mut program.code) {
        let kind = stmt.kind;
        if kind == StmtKind::Loop {
            levels.push(Vec::new());
        }
        let deepest_operand = stmt
            .args
            .iter()
            .map(|arg| depths[arg.index()])
            .max()
            .unwrap_or(0);
        let depth = if kind.is_pure() {
            deepest_operand.min(levels.len() - 1)
        } else {
            levels.len() - 1
        };
        stmt.results
            .iter()
            .for_each(|result| depths[result.index()] = depth);
        levels[depth].push(stmt);
        if let StmtKind::Repeat = kind
            && let [.., outer, inner] = &mut levels[..]
        {
            outer.append(inner);
            levels.pop();
        }
    }
    program.code = levels.swap_remove(0);
}
