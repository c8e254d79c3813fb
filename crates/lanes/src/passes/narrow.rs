//! Narrows a kernel's 64-bit index arithmetic to 32 bits.
//!
//! Each 64-bit value gets a twin that holds its low word. The low word of a sum, a product or a
//! bitwise operation depends only on the operands' low words, so such a twin is computed from
//! twins. Every truncation then takes the twin, and pruning removes whichever of the two nothing
//! needs.

use std::mem::take;

use smallvec::smallvec;
use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;

use crate::analysis::Outline;
use crate::operands::Select;
use crate::{Def, Program, Stmt, StmtKind, Value, Values};

pub(super) fn run(program: &mut Program) {
    let outline = Outline::new(program);
    let old_code = take(&mut program.code);
    let mut narrower = Narrower {
        twins: vec![None; program.values.len()],
        program,
        old_code: &old_code,
        outline,
    };
    for stmt in &old_code {
        narrower.add(stmt.clone());
    }
}

struct Narrower<'a> {
    program: &'a mut Program,
    old_code: &'a [Stmt],
    outline: Outline,
    /// For each 64-bit result so far, the value that holds its low word.
    twins: Vec<Option<Value>>,
}

impl Narrower<'_> {
    /// Appends an old statement, and what it needs for twins.
    fn add(&mut self, mut stmt: Stmt) {
        let mut twin = None;
        if stmt.kind.is_control() {
            self.add_twin_parameters(&mut stmt);
        } else if stmt.results.iter().any(|&result| self.is_wide(result)) {
            twin = Some(self.twin_of(&stmt));
        } else if is_resize(stmt.kind) && self.is_wide(stmt.args[0]) {
            stmt.args[0] = self.low_word(stmt.args[0]);
        }
        self.program.code.push(stmt);
        self.program.code.extend(twin);
    }

    fn is_wide(&self, value: Value) -> bool {
        self.program.width(value) == Width::W64
    }

    fn word(&mut self, word: u32) -> Value {
        self.program
            .new_value(Width::W32, Def::Constant(word.into()))
    }

    fn low_word(&mut self, wide: Value) -> Value {
        match self.program.def(wide) {
            Def::Constant(bits) => self.word(bits as u32),
            undefined @ Def::Undefined(_) => self.program.new_value(Width::W32, undefined),
            // Only an invalid module uses a value before it is defined.
            Def::Computed => self.twins[wide.index()].unwrap_or_else(|| self.word(0)),
        }
    }

    fn new_twin(&mut self, wide: Value) -> Value {
        let twin = self.program.new_value(Width::W32, Def::Computed);
        self.twins[wide.index()] = Some(twin);
        twin
    }

    /// Adds a twin for each wide value that a statement of control passes or receives.
    fn add_twin_parameters(&mut self, stmt: &mut Stmt) {
        for arg in stmt.args.clone() {
            if self.is_wide(arg) {
                stmt.args.push(self.low_word(arg));
            }
        }
        for parameter in stmt.results.clone() {
            if self.is_wide(parameter) {
                stmt.results.push(self.new_twin(parameter));
            }
        }
    }

    /// The statement that computes the low word of a statement's wide result.
    fn twin_of(&mut self, stmt: &Stmt) -> Stmt {
        let result = stmt.results[0];
        let mut kind = stmt.kind;
        let args: Values = match (stmt.kind, self.shift_count(stmt)) {
            (StmtKind::Compute(Add | Sub | Mul | Neg | Not | And | Or | Xor), _)
            | (StmtKind::Compute(Shl), Some(..32)) => {
                stmt.args.iter().map(|&arg| self.low_word(arg)).collect()
            }
            (StmtKind::Select, _) => {
                let mut operands = Select::of(stmt);
                operands.if_true = self.low_word(operands.if_true);
                operands.if_false = self.low_word(operands.if_false);
                operands.values()
            }
            _ if is_resize(kind) && !self.is_wide(stmt.args[0]) => stmt.args.clone(),
            // Compilers spell the extension of a low word as `(x << 32) >> 32`, and its product
            // with a size of 4 as `(x << 32) >> 30`.
            (StmtKind::Compute(Sar | Shr), Some(count @ 1..=32))
                if self.shifted_up_by_32(stmt.args[0]).is_some() =>
            {
                let source = self.shifted_up_by_32(stmt.args[0]).unwrap_or(result);
                kind = StmtKind::Compute(Shl);
                smallvec![self.low_word(source), self.word(32 - count as u32)]
            }
            _ => {
                kind = StmtKind::Compute(UResize);
                smallvec![result]
            }
        };
        Stmt {
            kind,
            args,
            results: smallvec![self.new_twin(result)],
            site: stmt.site,
        }
    }

    /// A statement's second operand, if that is a constant.
    fn shift_count(&self, stmt: &Stmt) -> Option<u64> {
        self.program.constant(*stmt.args.get(1)?)
    }

    /// `x`, if `value` is `x << 32`.
    fn shifted_up_by_32(&self, value: Value) -> Option<Value> {
        let stmt = &self.old_code[self.outline.definition(value)?];
        let is_shift = stmt.kind == StmtKind::Compute(Shl) && self.shift_count(stmt) == Some(32);
        is_shift.then(|| stmt.args[0])
    }
}

fn is_resize(kind: StmtKind) -> bool {
    matches!(
        kind,
        StmtKind::Compute(Operation::UResize | Operation::SResize)
    )
}
