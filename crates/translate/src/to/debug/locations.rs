//! The debug location of each instruction, and the intrinsics that say where a variable is.

use std::rc::Rc;

use spirula_ir::{ExtInst, Position};
use spirula_spec::{ExtSet, ShaderDebugInfoOp as Debug};

use super::{MAX_CHAIN, ext, file_of, function_of, is, node};
use crate::to::names::push_number;
use crate::to::prelude::*;

/// A scope, and the call that it is inlined at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    scope: Id,
    call: Option<Id>,
}

/// What the locations in one frame have in common: the text of the scope and of the call, and the
/// scope's file.
pub struct Site {
    scope: String,
    file: Option<Id>,
    call: String,
}

/// The `DebugScope` of the last instruction, and its site. The next most likely has the same.
pub struct LastScope {
    marker: Option<InstId>,
    site: Option<Rc<Site>>,
}

/// The `DISubprogram` of the function that is being written.
#[derive(Clone)]
pub struct Subprogram {
    node: String,
    /// Its `DebugFunction`, unless it is made up.
    description: Option<Id>,
    file: Option<Id>,
}

impl Translator<'_> {
    /// An instruction's frame, and the outermost `DebugFunction` that it leads to.
    fn frame(&self, inst: InstId) -> Option<(Frame, Id)> {
        let marker = self
            .module
            .ext_inst(self.module.inst(self.module.position(inst).scope?))?;
        let scope = marker.id("Scope")?;
        let call = marker.id("Inlined At");
        let mut outermost = function_of(self.module, Some(scope))?;
        let mut next = call;
        for _ in 0..MAX_CHAIN {
            let Some(at) = next else {
                return Some((Frame { scope, call }, outermost));
            };
            let at = ext(self.module, at).filter(|call| call.opcode == Debug::DebugInlinedAt.0)?;
            outermost = function_of(self.module, at.id("Scope"))?;
            next = at.id("Inlined");
        }
        None
    }

    /// Starts a function, and gives the attachment of its subprogram if it has any lines or scopes.
    pub fn enter_subprogram(&self, function: InstId, id: Id) -> String {
        let module = self.module;
        let state = &self.debug;
        let stated = state
            .described
            .get(&id)
            .copied()
            .filter(|&described| is(module, described, Debug::DebugFunction));
        let description = stated.or_else(|| {
            module
                .subtree(function)
                .find_map(|inst| self.frame(inst))
                .map(|(_, function)| function)
        });
        // LLVM lets only one function have each subprogram.
        let description = description
            .filter(|&described| *state.attached.borrow_mut().entry(described).or_insert(id) == id);
        let made_up = || {
            let first = module
                .subtree(function)
                .find_map(|inst| module.source_line(inst))?;
            let symbol = self.value(id.get()).ok()?.text;
            let number = self.metadata.reserve();
            let fields = [
                ("name", format!("\"{}\"", symbol[1..].trim_matches('"'))),
                ("scope", self.file(Some(first.file))),
                ("file", self.file(Some(first.file))),
                ("line", first.line.to_string()),
                ("type", self.untyped()),
                ("spFlags", "DISPFlagDefinition".into()),
                ("unit", self.unit_reference(None, Some(first.file))),
            ];
            self.metadata.fill(
                number,
                format!("distinct {}", node("DISubprogram", &fields)),
            );
            Some(Subprogram {
                node: format!("!{number}"),
                description: None,
                file: Some(first.file),
            })
        };
        let file = description.and_then(|described| file_of(ext(module, described)?));
        let subprogram = description
            .map(|described| Subprogram {
                node: self.reference(described),
                description,
                file,
            })
            .or_else(made_up);
        state.last.take();
        state.sites.borrow_mut().clear();
        state.current.replace(subprogram.clone());
        subprogram.map_or(String::new(), |subprogram| {
            format!(" !dbg {}", subprogram.node)
        })
    }

    /// What the locations in a scope have in common. It is by default the function's own.
    fn site(&self, frame: Option<Frame>) -> Option<Rc<Site>> {
        let subprogram = self.debug.current.borrow();
        let subprogram = subprogram.as_ref()?;
        let mut sites = self.debug.sites.borrow_mut();
        let site = sites.entry(frame).or_insert_with(|| {
            let (scope, file) = match frame {
                Some(Frame { scope, .. }) => (
                    self.reference(scope),
                    ext(self.module, scope).and_then(file_of),
                ),
                None => (subprogram.node.clone(), subprogram.file),
            };
            let call = frame
                .and_then(|frame| frame.call)
                .map(|call| format!(", inlinedAt: {}", self.reference(call)));
            Rc::new(Site {
                scope,
                file,
                call: call.unwrap_or_default(),
            })
        });
        Some(site.clone())
    }

    /// Gives what is written next the line of `inst` at `site`. LLVM reads a location fastest where it is used.
    fn place(&self, inst: Option<InstId>, site: Option<&Site>) {
        let out = &mut self.body.borrow_mut().suffix;
        out.clear();
        let Some(site) = site else { return };
        let line = inst.and_then(|inst| self.module.source_line(inst));
        let name = |file: Option<Id>| self.module.string(file?);
        let elsewhere = line
            .map(|line| Some(line.file))
            .filter(|&file| file != site.file && name(file) != name(site.file));
        let block = elsewhere.map(|file| {
            let scope = &site.scope;
            let file = self.file(file);
            self.metadata.share(format!(
                "!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)"
            ))
        });
        // LLVM keeps a column in 16 bits.
        let column = line
            .map(|line| line.column)
            .filter(|&column| column <= u16::MAX.into())
            .unwrap_or(0);
        let line = line.map_or(0, |line| line.line);
        for (field, number) in [(", !dbg !DILocation(line: ", line), (", column: ", column)] {
            out.push_str(field);
            push_number(out, number as usize);
        }
        out.extend([
            ", scope: ",
            block.as_ref().unwrap_or(&site.scope),
            &site.call,
            ")",
        ]);
    }

    /// An instruction's scope and call, if they lead to the current function.
    fn own_frame(&self, inst: InstId) -> Option<Frame> {
        let own = self.debug.current.borrow().as_ref()?.description;
        self.frame(inst)
            .filter(|&(_, function)| Some(function) == own)
            .map(|(frame, _)| frame)
    }

    /// Gives its line and its scope to the instructions that `inst` becomes.
    pub fn locate(&self, inst: InstId) {
        let position = self.module.position(inst);
        let mut last = self.debug.last.borrow_mut();
        if last
            .as_ref()
            .is_none_or(|last| last.marker != position.scope)
        {
            *last = Some(LastScope {
                marker: position.scope,
                site: self.site(self.own_frame(inst)),
            });
        }
        let site = last.as_ref().and_then(|last| last.site.as_deref());
        self.place(Some(inst), site.filter(|_| position != Position::default()));
    }

    /// A call that could be inlined must have a location, if only at line 0.
    pub fn locate_call(&self) {
        if self.body.borrow().suffix.is_empty() {
            self.place(None, self.site(None).as_deref());
        }
    }

    fn expression(&self, id: Option<Id>) -> Option<String> {
        let operation = |id| {
            let operation = ext(self.module, id)?;
            let literal = |&word: &u32| {
                if operation.set == ExtSet::ShaderDebugInfo {
                    self.bits(word)
                } else {
                    Some(word.into())
                }
            };
            let words = operation
                .operands
                .iter()
                .map(literal)
                .collect::<Option<Vec<u64>>>()?;
            let (&code, literals) = words.split_first()?;
            let name = OPERATIONS.name((code as u32, literals.len()))?;
            Some(joined(
                [name.to_owned()]
                    .into_iter()
                    .chain(literals.iter().map(u64::to_string)),
            ))
        };
        let ids = ext(self.module, id?)?
            .operands
            .iter()
            .filter_map(|&word| Id::new(word));
        ids.map(operation).collect::<Option<Vec<_>>>().map(joined)
    }

    /// `DebugDeclare` and `DebugValue`. A value that LLVM cannot express is shown as unavailable.
    pub fn describe_variable(&self, inst: InstId, declaration: ExtInst<'_>) {
        let [variable, value, expression, rest] =
            [0, 1, 2, 3].map(|at| Id::new(*declaration.operands.get(at)?));
        let variable = variable.and_then(|id| ext(self.module, id)?.id("Variable").or(Some(id)));
        let Some(variable) = variable.filter(|&id| is(self.module, id, Debug::DebugLocalVariable))
        else {
            return;
        };
        let home = ext(self.module, variable).and_then(|variable| variable.id("Parent"));
        let Some(function) = function_of(self.module, home) else {
            return;
        };
        let own = self
            .debug
            .current
            .borrow()
            .as_ref()
            .and_then(|current| current.description);
        // The location must be in the variable's own function.
        let frame = self
            .own_frame(inst)
            .filter(|frame| function_of(self.module, Some(frame.scope)) == Some(function));
        let Some(frame) = frame.or(home
            .filter(|_| own == Some(function))
            .map(|scope| Frame { scope, call: None }))
        else {
            return;
        };
        let value = value
            .and_then(|id| self.values.borrow().get(id)?.clone().ok())
            .filter(|_| rest.is_none());
        let shared =
            |operations: String| self.metadata.share(format!("!DIExpression({operations})"));
        let mut expressions = self.debug.expressions.borrow_mut();
        let expression = expressions
            .entry(expression)
            .or_insert_with(|| self.expression(expression).map(shared));
        let (value, expression) = value
            .zip(expression.clone())
            .unwrap_or_else(|| (self.val(I32, "undef"), shared(String::new())));
        let is_declared =
            declaration.opcode == Debug::DebugDeclare.0 && self.types.target(value.ty).is_some();
        let kind = self.types.intern(Type::Other("metadata".into()));
        let arguments = [value.to_string(), self.reference(variable), expression];
        self.place(Some(inst), self.site(Some(frame)).as_deref());
        self.intrinsic(
            if is_declared {
                "dbg.declare"
            } else {
                "dbg.value"
            },
            VOID,
            &arguments.map(|text| self.val(kind, text)),
        );
    }
}
