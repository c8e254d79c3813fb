//! A lane program as text, for tests and for tuning.

use std::fmt;

use crate::{Program, StmtKind, Value};

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |&value: &Value| match self.constant(value) {
            Some(bits @ ..1024) => bits.to_string(),
            Some(bits) => format!("{bits:#x}"),
            None => format!("v{}", value.0),
        };
        let list = |values: &[Value]| Vec::from_iter(values.iter().map(name)).join(", ");
        let mut depth = 0;
        for stmt in &self.code {
            depth -= usize::from(stmt.kind == StmtKind::Repeat);
            write!(f, "{:1$}", "", depth * 2)?;
            depth += usize::from(stmt.kind == StmtKind::Loop);
            if !stmt.results.is_empty() {
                write!(f, "{} = ", list(&stmt.results))?;
            }
            match stmt.kind {
                StmtKind::Compute(operation) => write!(f, "{operation:?}")?,
                StmtKind::Load(at) => {
                    write!(f, "Load({:?} *{} +{})", at.space, at.scale, at.offset)?
                }
                StmtKind::Store(at) => {
                    write!(f, "Store({:?} *{} +{})", at.space, at.scale, at.offset)?
                }
                StmtKind::Atomic(at, op, _) => write!(
                    f,
                    "Atomic({op:?} {:?} *{} +{})",
                    at.space, at.scale, at.offset
                )?,
                StmtKind::Barrier(barrier) => write!(f, "Barrier({:?})", barrier.execution)?,
                StmtKind::Jump(label) => write!(f, "Jump(L{})", label.0)?,
                StmtKind::Label(label) => write!(f, "Label(L{})", label.0)?,
                kind => write!(f, "{kind:?}")?,
            }
            writeln!(
                f,
                "{}{}",
                if stmt.args.is_empty() { "" } else { " " },
                list(&stmt.args)
            )?;
        }
        Ok(())
    }
}
