//! Lines, scopes, variables and types as LLVM's debug metadata, from `OpLine` or any of the debug-information sets.
//!
//! A node gets its number when it is first named, and its text later, so that cycles need no care. LLVM wants every
//! location to lead to its function's subprogram: one is made up where there is none, and stands in for a scope that
//! leads elsewhere.

mod locations;
mod nodes;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirula_ir::{ExtInst, Module};
use spirula_spec::{ShaderDebugInfoOp as Debug, SourceLanguage};

use self::locations::{Frame, LastScope, Site, Subprogram};
use super::metadata::Named;
use super::prelude::*;

/// The longest chain of scopes, calls or types that is followed.
const MAX_CHAIN: usize = 1024;

#[derive(Default)]
pub struct State {
    units: Vec<Id>,
    /// The description of each function and global variable.
    described: FxHashMap<Id, Id>,
    globals: Vec<Id>,
    enumerations: Vec<Id>,
    /// The local variables of each `DebugFunction`.
    locals: FxHashMap<Id, Vec<Id>>,
    numbers: RefCell<FxHashMap<Id, usize>>,
    /// The nodes that have a number and no text.
    pending: RefCell<Vec<(Id, usize)>>,
    /// The `DebugFunction`s that a function has taken.
    attached: RefCell<FxHashMap<Id, Id>>,
    spare_unit: RefCell<Option<SpareUnit>>,
    current: RefCell<Option<Subprogram>>,
    /// Those of the current function, by their scope and their call.
    sites: RefCell<FxHashMap<Option<Frame>, Rc<Site>>>,
    last: RefCell<Option<LastScope>>,
    files: RefCell<FxHashMap<Option<Id>, String>>,
    expressions: RefCell<FxHashMap<Option<Id>, Option<String>>>,
}

/// The compilation unit that is made up for a module that has lines and no unit.
#[derive(Clone)]
struct SpareUnit {
    number: usize,
    file: String,
}

/// The debug instruction that `id` is.
fn ext(module: &Module, id: Id) -> Option<ExtInst<'_>> {
    module
        .ext_inst(module.def_inst(id)?)
        .filter(|ext| ext.set.is_debug_info())
}

fn is(module: &Module, id: Id, op: Debug) -> bool {
    ext(module, id).is_some_and(|ext| ext.opcode == op.0)
}

/// A scope, and each that holds it.
fn outwards(module: &Module, scope: Option<Id>) -> impl Iterator<Item = Id> {
    std::iter::successors(scope, |&scope| ext(module, scope)?.id("Parent")).take(MAX_CHAIN)
}

/// The `DebugFunction` that a scope is, or that holds it through blocks alone.
fn function_of(module: &Module, scope: Option<Id>) -> Option<Id> {
    let is_block = |id| {
        is(module, id, Debug::DebugLexicalBlockDiscriminator)
            || ext(module, id).is_some_and(|block| {
                block.opcode == Debug::DebugLexicalBlock.0 && block.id("Name").is_none()
            })
    };
    outwards(module, scope)
        .find(|&id| !is_block(id))
        .filter(|&id| is(module, id, Debug::DebugFunction))
}

/// The `OpString` with the name of the file that something is in.
fn file_of(ext: ExtInst<'_>) -> Option<Id> {
    ext.follow("Source")
        .map_or_else(|| ext.id("Source"), |source| source.id("File"))
}

/// A field of a node: its name and its text.
type Field = (&'static str, String);

/// A node with those of its fields that say anything.
fn node(kind: &str, fields: &[Field]) -> String {
    let mut text = format!("!{kind}(");
    let mut separator = "";
    for (name, value) in fields {
        let is_required = matches!(*name, "baseType" | "scope" | "value");
        let is_default = matches!(value.as_str(), "" | "0" | "null" | "\"\"");
        if is_required || !is_default {
            text.extend([separator, name, ": ", value]);
            separator = ", ";
        }
    }
    text + ")"
}

impl State {
    pub fn new(module: &Module) -> Self {
        let mut state = Self::default();
        for inst in module
            .insts()
            .map(|inst| module.inst(inst))
            .filter(|inst| inst.op().is_ext_inst())
        {
            let Some((id, ext)) = inst.result().and_then(|id| Some((id, ext(module, id)?))) else {
                continue;
            };
            match Debug(ext.opcode) {
                Debug::DebugCompilationUnit => state.units.push(id),
                Debug::DebugTypeEnum => state.enumerations.push(id),
                Debug::DebugFunction => state
                    .described
                    .extend(ext.id("Function").map(|function| (function, id))),
                Debug::DebugFunctionDefinition => state
                    .described
                    .extend(ext.id("Definition").zip(ext.id("Function"))),
                Debug::DebugGlobalVariable => {
                    state.globals.push(id);
                    state
                        .described
                        .extend(ext.id("Variable").map(|variable| (variable, id)));
                }
                Debug::DebugLocalVariable => {
                    if let Some(function) = function_of(module, ext.id("Parent")) {
                        state.locals.entry(function).or_default().push(id);
                    }
                }
                _ => {}
            }
        }
        state
    }
}

impl Translator<'_> {
    /// A reference to the node for a debug instruction.
    fn reference(&self, id: Id) -> String {
        let number = *self
            .debug
            .numbers
            .borrow_mut()
            .entry(id)
            .or_insert_with(|| {
                let number = self.metadata.reserve();
                self.debug.pending.borrow_mut().push((id, number));
                number
            });
        format!("!{number}")
    }

    /// What a template is an instance of, or anything else itself.
    fn target(&self, id: Id) -> Id {
        ext(self.module, id)
            .and_then(|template| template.id("Target"))
            .unwrap_or(id)
    }

    fn type_reference(&self, id: Option<Id>) -> String {
        let is_type = |&id: &Id| {
            ext(self.module, id).is_some_and(|ty| {
                ty.name().starts_with("DebugType") && !ty.name().contains("Template")
            })
        };
        id.map(|id| self.target(id))
            .filter(is_type)
            .map_or("null".into(), |id| self.reference(id))
    }

    /// A reference to the scope that holds something.
    fn scope_reference(&self, inner: ExtInst<'_>) -> String {
        let is_scope = |&id: &Id| {
            let is_namespace = ext(self.module, id).is_some_and(|block| {
                block.name() == "DebugLexicalBlock" && block.id("Name").is_some()
            });
            is_namespace
                || is(self.module, id, Debug::DebugTypeComposite)
                || function_of(self.module, Some(id)).is_some()
        };
        inner
            .id("Parent")
            .map(|id| self.target(id))
            .filter(is_scope)
            .map_or("null".into(), |id| self.reference(id))
    }

    fn file(&self, name: Option<Id>) -> String {
        let describe = || {
            let path = name
                .and_then(|name| self.module.string(name))
                .unwrap_or_default();
            let (folder, name) = path
                .rsplit_once('/')
                .filter(|(folder, _)| folder.starts_with('/'))
                .unwrap_or(("", &path));
            self.metadata.share(format!(
                "!DIFile(filename: {}, directory: {})",
                quote(name),
                quote(folder)
            ))
        };
        self.debug
            .files
            .borrow_mut()
            .entry(name)
            .or_insert_with(describe)
            .clone()
    }

    /// The `DebugCompilationUnit` that holds something.
    fn unit_of(&self, id: Id) -> Option<Id> {
        let own = outwards(self.module, Some(id))
            .find(|&scope| is(self.module, scope, Debug::DebugCompilationUnit));
        own.or(self.debug.units.first().copied())
    }

    fn unit_reference(&self, id: Option<Id>, file: Option<Id>) -> String {
        let unit = id
            .and_then(|id| self.unit_of(id))
            .or(self.debug.units.first().copied());
        unit.map(|unit| self.reference(unit)).unwrap_or_else(|| {
            let mut spare = self.debug.spare_unit.borrow_mut();
            let spare = spare.get_or_insert_with(|| SpareUnit {
                number: self.metadata.reserve(),
                file: self.file(file),
            });
            format!("!{}", spare.number)
        })
    }

    /// The node of the unit `id`, or with `None` that of the spare unit.
    fn unit(&self, id: Option<Id>, language: Option<u32>, file: String) -> String {
        let list = |all: &[Id], reference: &dyn Fn(Id) -> String| {
            let own = all.iter().filter(|&&item| self.unit_of(item) == id);
            let items: Vec<String> = own.map(|&item| reference(item)).collect();
            if items.is_empty() {
                String::new()
            } else {
                self.tuple(items)
            }
        };
        let language = match language.map(SourceLanguage) {
            Some(SourceLanguage::OpenCL_CPP | SourceLanguage::CPP_for_OpenCL) => {
                "DW_LANG_C_plus_plus_14"
            }
            _ => "DW_LANG_OpenCL",
        };
        let fields = [
            ("language", language.into()),
            ("file", file),
            ("producer", quote("spirula")),
            ("emissionKind", "FullDebug".into()),
            (
                "enums",
                list(&self.debug.enumerations, &|id| self.reference(id)),
            ),
            (
                "globals",
                list(&self.debug.globals, &|id| self.global_expression(id)),
            ),
        ];
        format!("distinct {}", node("DICompileUnit", &fields))
    }

    fn global_expression(&self, id: Id) -> String {
        self.metadata.share(format!(
            "!DIGlobalVariableExpression(var: {}, expr: !DIExpression())",
            self.reference(id)
        ))
    }

    pub fn describe_global(&self, variable: Id) -> Option<String> {
        let id = self
            .debug
            .described
            .get(&variable)
            .filter(|&&id| is(self.module, id, Debug::DebugGlobalVariable))?;
        Some(format!(", !dbg {}", self.global_expression(*id)))
    }

    fn untyped(&self) -> String {
        self.metadata.share(format!(
            "!DISubroutineType(types: {})",
            self.tuple(["null"])
        ))
    }

    /// Gives every node its text, and returns the named metadata that debug information needs.
    pub fn finish_debug_info(&self) -> Vec<Named> {
        let mut units: Vec<(Id, String)> = self
            .debug
            .units
            .iter()
            .map(|&unit| (unit, self.reference(unit)))
            .collect();
        units.sort();
        let mut units: Vec<String> = units.into_iter().map(|(_, node)| node).collect();
        self.describe_pending();
        let spare_unit = self.debug.spare_unit.borrow().clone();
        if let Some(SpareUnit { number, file }) = spare_unit {
            units.push(format!("!{number}"));
            self.metadata.fill(number, self.unit(None, None, file));
            self.describe_pending();
        }
        if units.is_empty() {
            return Vec::new();
        }
        let first_unit = self
            .debug
            .units
            .first()
            .and_then(|&unit| ext(self.module, unit));
        let dwarf = first_unit
            .and_then(|unit| unit.number("DWARF Version"))
            .unwrap_or(4)
            .clamp(2, 5);
        let flags = vec![
            self.tuple([format!("i32 7, !\"Dwarf Version\", i32 {dwarf}")]),
            self.tuple(["i32 2, !\"Debug Info Version\", i32 3"]),
        ];
        vec![("llvm.dbg.cu", units), ("llvm.module.flags", flags)]
    }

    /// Writes the nodes that have only a number, and those that they name in turn.
    fn describe_pending(&self) {
        let next = || self.debug.pending.borrow_mut().pop();
        while let Some((id, number)) = next() {
            let text = ext(self.module, id).map_or("!{}".into(), |inst| self.describe(id, inst));
            self.metadata.fill(number, text);
        }
    }
}
