//! The debug information inside functions: lines, scopes and the values of variables.
//!
//! LLVM gives each instruction its own location. In SPIR-V a line and a scope hold until they are
//! changed or the block ends, so only the changes are written.

use spirula_binary::{Diagnostic, Location};
use spirula_spec::ShaderDebugInfoOp as Debug;

use crate::from::prelude::*;
use crate::syntax::Node;

/// A scope's node, with the ids of its file's name and of its description.
#[derive(Clone, Copy)]
pub(super) struct KnownScope<'m> {
    node: &'m Node<'m>,
    file: u32,
    id: u32,
}

/// The scope and the line that instructions have.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// The operands of `DebugScope`: the scope, and where it was inlined.
    scope: Option<(u32, Option<u32>)>,
    /// The operands of `OpLine`: the file, the line and the column.
    line: Option<[u32; 3]>,
}

impl<'m> Translator<'m> {
    /// Describes a function and its variables, and notes which `alloca` each variable is.
    pub fn enter_debug_function(&self, function: &'m Function<'m>) {
        self.debug.declared.borrow_mut().clear();
        let Some(subprogram) = self.subprogram(function) else {
            return;
        };
        self.entity(subprogram);
        for node in self.listed_nodes(subprogram, "retainedNodes") {
            if node.kind == "DILocalVariable" {
                self.entity(node);
            }
        }
        for inst in function.insts() {
            if inst.callee == "llvm.dbg.declare"
                && let [address, variable, ..] = &inst.operands[..]
                && let Meta::Value(address) = address.meta()
                && let Value::Local(local) = address.value
                && let Some(variable) = self.source.node(variable.meta())
            {
                self.debug.declared.borrow_mut().insert(local, variable);
            }
        }
    }

    /// Gives what is written next the line and the scope of `inst`.
    pub fn locate(&self, inst: &'m Inst<'m>) {
        let position = self.position_of(inst).unwrap_or_default();
        let mut previous = self.debug.position.replace(position);
        let block = self.block.get();
        if self.debug.block.replace(block) != block {
            previous = Position::default();
        }
        if position.scope != previous.scope {
            let op = match position.scope {
                Some(_) => Debug::DebugScope,
                None => Debug::DebugNoScope,
            };
            let prefix = self.debug_prefix(self.id(), op);
            self.effect(Op::ExtInst, (prefix, position.scope));
        }
        if position.line != previous.line {
            match position.line {
                Some(line) => self.effect(Op::Line, line),
                None => self.effect(Op::NoLine, ()),
            }
        }
    }

    /// The `DILocation` of an instruction.
    fn debug_location(&self, inst: &'m Inst<'m>) -> Option<&'m Node<'m>> {
        self.source.node(inst.attributes.meta("dbg")?)
    }

    fn position_of(&self, inst: &'m Inst<'m>) -> Option<Position> {
        let location = self.debug_location(inst)?;
        let node = self.field(location, "scope")?;
        let scope = match self.debug.last_scope.get() {
            Some(last) if std::ptr::eq(last.node, node) => last,
            _ => KnownScope {
                node,
                file: self.file(node),
                id: self.parent(location),
            },
        };
        self.debug.last_scope.set(Some(scope));
        let line = location.number("line") as u32;
        let column = location.number("column") as u32;
        Some(Position {
            scope: Some((scope.id, self.entity_in(location, "inlinedAt"))),
            line: (line != 0).then_some([scope.file, line, column]),
        })
    }

    /// Adds to a refusal the line that `inst` was compiled from.
    pub fn with_source_line(&self, error: Diagnostic, inst: &'m Inst<'m>) -> Diagnostic {
        match self.source_location(inst) {
            Some(location) => error.at(location),
            None => error,
        }
    }

    fn source_location(&self, inst: &'m Inst<'m>) -> Option<Location> {
        let node = self.debug_location(inst)?;
        let file = self.field(self.field(node, "scope")?, "file")?;
        let line = node.number("line") as u32;
        let column = node.number("column") as u32;
        let line_index = line.checked_sub(1)? as usize;
        let mut location = Location::default()
            .in_file(file.get("filename").text())
            .label("compiled from here");
        location.line = Some(line);
        location.column = (column != 0).then_some(column);
        let text = file.get("source").text();
        location.source_line = text.lines().nth(line_index).map(String::from);
        Some(location)
    }

    /// The operations of a `DIExpression`, unless the set lacks one of them.
    fn operations(&self, expression: &'m Meta<'m>) -> Option<Vec<u32>> {
        let mut items = self.source.items(Some(expression));
        let mut operations = Vec::new();
        while let Some(name) = items.next() {
            let (code, count) = OPERATIONS.get(name.word())?;
            let literals: Vec<_> = items
                .by_ref()
                .take(count)
                .map(|literal| u32::try_from(literal.number()?).ok())
                .collect::<Option<_>>()?;
            operations.push(self.share(Debug::DebugOperation, (code, literals)));
        }
        Some(operations)
    }

    /// The value that a debug intrinsic gives, if it is a defined local or a simple constant.
    fn described_value(&self, argument: &'m Operand<'m>) -> Option<Val> {
        let Meta::Value(operand) = argument.meta() else {
            return None;
        };
        match operand.value {
            Value::Local(local) => self.locals.borrow()[local],
            Value::Bits(_) | Value::Null if self.types.count(operand.ty) <= 4 => {
                Some(self.value(operand))
            }
            _ => None,
        }
    }

    /// Translates `llvm.dbg.declare` or `llvm.dbg.value`. A value that the set cannot express is
    /// shown as unavailable.
    pub fn describe_variable(&self, inst: &Inst<'_>, operands: &'m [Operand<'m>]) {
        let [value, variable, expression, ..] = operands else {
            return;
        };
        let Some(variable) = self.source.node(variable.meta()) else {
            return;
        };
        let variable = self.entity(variable);
        let (value, mut operations) = self
            .described_value(value)
            .zip(self.operations(expression.meta()))
            .unwrap_or_else(|| (self.undefined(I32), Vec::new()));
        let is_address = matches!(inst.callee, "llvm.dbg.declare" | "llvm.dbg.addr")
            && self.types.target(value.ty).is_some();
        let mut op = Debug::DebugValue;
        if is_address && self.variables.borrow().contains(&value.id) {
            op = Debug::DebugDeclare;
        } else if is_address {
            // `DebugDeclare` takes only a variable or a parameter, so dereference anything else.
            const DEREF: u32 = 0;
            operations.insert(0, self.share(Debug::DebugOperation, DEREF));
        }
        let expression = self.share(Debug::DebugExpression, operations);
        let prefix = self.debug_prefix(self.id(), op);
        self.effect(Op::ExtInst, (prefix, variable, value, expression));
    }
}
