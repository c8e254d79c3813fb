//! Makes a kernel's addresses as plain as a shader's.
//!
//! A kernel counts in 64 bits, carries pointers round its loops, and steps in bytes. The analyses and the engines do
//! best with 32-bit indices, constant allocations and whole elements.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;

use super::rebuild::Copier;
use crate::analysis::Outline;
use crate::{Access, Def, Program, Space, Stmt, StmtKind, Value, Values};

/// Replaces each parameter that is only ever given one constant, or itself by way of others, with that constant.
pub(super) fn propagate_constants(program: &mut Program) {
    #[derive(Clone, Copy, PartialEq)]
    enum Known {
        NotYet,
        Constant(Value),
        Varies,
    }
    let outline = Outline::new(program);
    let mut known = Vec::from_iter(
        program
            .values()
            .map(|value| match outline.definition(value) {
                Some(at)
                    if matches!(program.code[at].kind, StmtKind::Label(_) | StmtKind::Loop) =>
                {
                    Known::NotYet
                }
                _ if program.constant(value).is_some() => Known::Constant(value),
                _ => Known::Varies,
            }),
    );
    let bits = |it: Known| {
        if let Known::Constant(value) = it {
            program.constant(value)
        } else {
            None
        }
    };
    outline.settle(|at, assume_worst| {
        let stmt = &program.code[at];
        let mut changed = false;
        for (n, result) in stmt.results.iter().enumerate() {
            let own = if assume_worst && stmt.kind == StmtKind::Loop {
                Known::Varies
            } else {
                known[result.index()]
            };
            let met = outline.incoming(program, at, n).fold(own, |met, value| {
                match (met, known[value.index()]) {
                    (Known::NotYet, other) | (other, Known::NotYet) => other,
                    (met, other) if bits(met) == bits(other) => met,
                    _ => Known::Varies,
                }
            });
            changed |= std::mem::replace(&mut known[result.index()], met) != met;
        }
        changed
    });
    for arg in program.code.iter_mut().flat_map(|stmt| &mut stmt.args) {
        if let Known::Constant(constant) = known[arg.index()] {
            *arg = constant;
        }
    }
}

/// Works out the low word of each 64-bit value beside it, in 32-bit arithmetic where that can, and uses it wherever the
/// value is cut short. Pruning then removes whichever of the two nothing needs.
pub(super) fn narrow(program: &mut Program) {
    let outline = Outline::new(program);
    let mut lows: Vec<Option<Value>> = vec![None; program.values.len()];
    let old = std::mem::take(&mut program.code);
    let mut code = Vec::new();
    let is_long = |program: &Program, value: Value| program.width(value) == Width::W64;
    for mut stmt in old.iter().cloned() {
        let low = |program: &mut Program, value: Value| match (
            program.width(value),
            program.def(value),
        ) {
            (_, Def::Constant(bits)) => {
                program.new_value(Width::W32, Def::Constant(Width::W32.truncate(bits)))
            }
            (_, Def::Undefined(origin)) => program.new_value(Width::W32, Def::Undefined(origin)),
            _ => lows[value.index()]
                .unwrap_or_else(|| program.new_value(Width::W32, Def::Constant(0))),
        };
        if let StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat =
            stmt.kind
        {
            let passed = Values::from_iter(
                stmt.args
                    .iter()
                    .copied()
                    .filter(|&arg| is_long(program, arg)),
            );
            stmt.args
                .extend(passed.into_iter().map(|arg| low(program, arg)));
            for result in stmt
                .results
                .clone()
                .into_iter()
                .filter(|&it| is_long(program, it))
                .collect::<Values>()
            {
                stmt.results.push(
                    *lows[result.index()].insert(program.new_value(Width::W32, Def::Computed)),
                );
            }
            code.push(stmt);
            continue;
        }
        let Some(result) = stmt
            .results
            .first()
            .copied()
            .filter(|&result| is_long(program, result))
        else {
            if matches!(stmt.kind, StmtKind::Compute(UResize | SResize))
                && is_long(program, stmt.args[0])
            {
                stmt.args[0] = low(program, stmt.args[0]);
            }
            code.push(stmt);
            continue;
        };
        let count = |stmt: &Stmt| program.constant(*stmt.args.get(1)?);
        let shifted = |stmt: &Stmt| {
            let inner = &old[outline.definition(stmt.args[0])?];
            (inner.kind == StmtKind::Compute(Shl) && count(inner) == Some(32))
                .then(|| inner.args[0])
        };
        let (kind, args): (StmtKind, Values) = match (stmt.kind, count(&stmt)) {
            (StmtKind::Compute(Add | Sub | Mul | Neg | Not | And | Or | Xor), _)
            | (StmtKind::Compute(Shl), Some(..32)) => (
                stmt.kind,
                stmt.args.iter().map(|&arg| low(program, arg)).collect(),
            ),
            (StmtKind::Select, _) => (
                stmt.kind,
                [
                    stmt.args[0],
                    low(program, stmt.args[1]),
                    low(program, stmt.args[2]),
                ][..]
                    .into(),
            ),
            (StmtKind::Compute(UResize | SResize), _) if !is_long(program, stmt.args[0]) => {
                (stmt.kind, stmt.args.clone())
            }
            // How compilers spell the extension of a low word, and its product with a size.
            (StmtKind::Compute(Sar | Shr), Some(count @ 1..=32)) if shifted(&stmt).is_some() => {
                let word = shifted(&stmt).map_or(result, |whole| low(program, whole));
                (
                    StmtKind::Compute(Shl),
                    [
                        word,
                        program.new_value(Width::W32, Def::Constant(32 - count)),
                    ][..]
                        .into(),
                )
            }
            _ => (StmtKind::Compute(UResize), [result][..].into()),
        };
        let twin = *lows[result.index()].insert(program.new_value(Width::W32, Def::Computed));
        let site = stmt.site;
        code.extend([
            stmt,
            Stmt {
                kind,
                args,
                results: [twin][..].into(),
                site,
            },
        ]);
    }
    program.code = code;
}

/// For each value, how many of its low bits are always zero.
fn low_zeros(program: &Program, outline: &Outline) -> Vec<u32> {
    let first = |value| program.constant(value).map_or(64, u64::trailing_zeros);
    let mut zeros = Vec::from_iter(program.values().map(first));
    outline.settle(|at, assume_worst| {
        let stmt = &program.code[at];
        let mut changed = false;
        for (n, result) in stmt.results.iter().enumerate() {
            let of = |n: usize| zeros[stmt.args[n].index()];
            let count = || {
                program
                    .constant(stmt.args[1])
                    .map_or(0, |it| it as u32 % program.width(*result).bits())
            };
            let found = match stmt.kind {
                StmtKind::Loop if assume_worst => 0,
                StmtKind::Label(_) | StmtKind::Loop => outline
                    .incoming(program, at, n)
                    .map(|it| zeros[it.index()])
                    .min()
                    .unwrap_or(0),
                StmtKind::Compute(Add | Sub | Or) => of(0).min(of(1)),
                StmtKind::Compute(UResize | SResize | Neg) => of(0),
                StmtKind::Compute(Mul) => of(0) + of(1),
                StmtKind::Compute(Shl) => of(0) + count(),
                StmtKind::Select => of(1).min(of(2)),
                _ => 0,
            };
            changed |= found < zeros[result.index()];
            zeros[result.index()] = found.min(zeros[result.index()]);
        }
        changed
    });
    zeros
}

/// Gives each access to private memory that counts in bytes a step of whole words, if its index is a multiple of that.
pub(super) fn count_in_words(program: Program) -> Program {
    let mut copier = Copier::new(program);
    let zeros = low_zeros(&copier.old, &copier.outline);
    for at in 0..copier.old.code.len() {
        let stmt = &copier.old.code[at];
        let is_coarse = |it: &Access| {
            it.space == Space::Private && it.scale == 1 && zeros[stmt.args[1].index()] >= 2
        };
        let kind = match stmt.kind {
            StmtKind::Load(access) if is_coarse(&access) => {
                StmtKind::Load(Access { scale: 4, ..access })
            }
            StmtKind::Store(access) if is_coarse(&access) => {
                StmtKind::Store(Access { scale: 4, ..access })
            }
            _ => {
                copier.copy(at);
                continue;
            }
        };
        let stmt = stmt.clone();
        let mut args = copier.args(&stmt);
        let width = stmt.results.first().map(|&it| copier.old.width(it));
        copier.b.site = stmt.site;
        let two = copier.b.word(2);
        args[Access::INDEX] = copier.b.apply(Operation::Shr, &[args[Access::INDEX], two]);
        let result = copier.b.statement(kind, width, &args);
        copier.set(&stmt.results, result.as_slice());
    }
    copier.b.finish()
}
