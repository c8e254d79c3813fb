//! Translates LLVM's debug metadata to `OpLine` and `OpenCL.DebugInfo.100`, the set that OpenCL's
//! runtimes read. This file has the files, scopes and variables; `types` has the types, and `code`
//! what goes inside functions.
//!
//! A node is written when it is first needed. A composite is written before its members, which the
//! set lets it name ahead. Every cycle among types goes through a composite, so the recursion ends.

mod code;
mod types;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;

use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{ShaderDebugInfoOp as Debug, SourceLanguage};

use super::prelude::*;
use crate::syntax::{Attributes, Node};

/// The most bytes of source text in one instruction.
const PIECE: usize = 1 << 17;

/// What has been written of the debug information. Nodes are keyed by their address.
#[derive(Default)]
pub struct State<'m> {
    ids: RefCell<FxHashMap<*const Node<'m>, u32>>,
    /// How many nodes are being written, one inside another.
    depth: Cell<usize>,
    /// The first typedef of each type that is not basic.
    aliases: RefCell<FxHashMap<*const Node<'m>, &'m Node<'m>>>,
    members: RefCell<Vec<types::PendingMember<'m>>>,
    /// The function that each subprogram describes.
    functions: RefCell<FxHashMap<*const Node<'m>, u32>>,
    /// The variable that each local of the current function is declared as.
    declared: RefCell<FxHashMap<usize, &'m Node<'m>>>,
    sources: RefCell<Vec<SourceText<'m>>>,
    /// The scope of the last location, which the next one usually shares.
    last_scope: Cell<Option<code::KnownScope<'m>>>,
    /// The id of the set, once it is imported.
    set: OnceCell<u32>,
    /// The block in which `position` was written.
    block: Cell<u32>,
    position: Cell<code::Position>,
}

/// The text of a file that the metadata embeds.
struct SourceText<'m> {
    /// The id of the file's name.
    file: u32,
    /// The text with its quotes and escapes.
    text: &'m str,
}

/// A node's flags in the set's encoding.
fn flags(node: &Node<'_>) -> u32 {
    let mut flags = 0;
    for field in ["flags", "spFlags"] {
        for word in node.get(field).word().split(" | ") {
            flags |= DEBUG_FLAGS
                .get(word)
                .or(SUBPROGRAM_FLAGS.get(word))
                .unwrap_or(0);
        }
    }
    for (field, flag) in [("isLocal", DEBUG_LOCAL), ("isDefinition", DEBUG_DEFINITION)] {
        if node.get(field).word() == "true" {
            flags |= flag;
        }
    }
    flags
}

/// The path of a `DIFile`.
fn path<'m>(file: &Node<'m>) -> Cow<'m, str> {
    let folder = file.get("directory").text();
    let name = file.get("filename").text();
    let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
    if is_absolute || matches!(&*folder, "" | ".") {
        name
    } else {
        format!("{}/{name}", folder.trim_end_matches('/')).into()
    }
}

impl<'m> Translator<'m> {
    /// The node that a field of `node` refers to.
    fn field(&self, node: &'m Node<'m>, name: &str) -> Option<&'m Node<'m>> {
        self.source.node(node.get(name))
    }

    /// The nodes in the tuple that a field of `node` refers to.
    fn listed_nodes(&self, node: &'m Node<'m>, name: &str) -> impl Iterator<Item = &'m Node<'m>> {
        self.source
            .items(Some(node.get(name)))
            .filter_map(|item| self.source.node(item))
    }

    /// The words that start a debug instruction with the result `id`.
    fn debug_prefix(&self, id: u32, op: Debug) -> [u32; 4] {
        let void = self.ty(VOID);
        let set = self
            .debug
            .set
            .get_or_init(|| self.import("OpenCL.DebugInfo.100"));
        [void, id, *set, op.0]
    }

    /// Declares a debug instruction, and returns its id.
    fn describe(&self, op: Debug, operands: impl Encode) -> u32 {
        let id = self.id();
        let prefix = self.debug_prefix(id, op);
        self.push(Section::DebugInfo, Op::ExtInst, (prefix, operands));
        id
    }

    /// As [`describe`](Self::describe), but an equal instruction is reused.
    fn share(&self, op: Debug, operands: impl Encode) -> u32 {
        let [void, _, set, op] = self.debug_prefix(0, op);
        self.intern(Section::DebugInfo, Op::ExtInst, void, (set, op, operands))
    }

    fn info_none(&self) -> u32 {
        self.share(Debug::DebugInfoNone, ())
    }

    /// The id of the string in a field.
    fn text_of(&self, node: &Node<'_>, name: &str) -> u32 {
        self.string(&node.get(name).text())
    }

    /// The id of the constant in a field.
    fn constant_of(&self, node: &Node<'_>, name: &str) -> u32 {
        self.number(node.number(name))
    }

    /// The id of a constant that is wide enough for `number`.
    fn number(&self, number: u64) -> u32 {
        let ty = if number <= i32::MAX as u64 { I32 } else { I64 };
        self.int(ty, number).id
    }

    /// The string with the name of a node's file.
    fn file(&self, node: &'m Node<'m>) -> u32 {
        let Some(file) = self.field(node, "file") else {
            return self.string("");
        };
        if let Some(&id) = self.debug.ids.borrow().get(&(file as *const _)) {
            return id;
        }
        let id = self.string(&path(file));
        self.debug.ids.borrow_mut().insert(file, id);
        let text = file.get("source").word();
        let mut sources = self.debug.sources.borrow_mut();
        if !text.is_empty() && sources.iter().all(|source| source.file != id) {
            sources.push(SourceText { file: id, text });
        }
        id
    }

    /// A node's source, line and column.
    fn place_of(&self, node: &'m Node<'m>) -> [u32; 3] {
        [
            self.share(Debug::DebugSource, self.file(node)),
            node.number("line") as u32,
            node.number("column") as u32,
        ]
    }

    fn compile_units(&self) -> impl Iterator<Item = &'m Node<'m>> {
        self.source
            .items(self.source.named.get("llvm.dbg.cu"))
            .filter_map(|unit| self.source.node(unit))
    }

    /// The lexical scope that holds a node.
    fn parent(&self, node: &'m Node<'m>) -> u32 {
        let is_scope = |scope: &&Node<'_>| match scope.kind {
            "DICompositeType" => COMPOSITES.get(scope.get("tag").word()).is_some(),
            "DISubprogram" => flags(scope) & DEBUG_DEFINITION != 0,
            kind => {
                kind.starts_with("DILexicalBlock")
                    || matches!(kind, "DINamespace" | "DICompileUnit")
            }
        };
        let scope = self
            .field(node, "scope")
            .filter(is_scope)
            .or(self.field(node, "unit"))
            .or_else(|| self.compile_units().next());
        scope.map_or_else(
            || self.refuse("debug information with no compile unit").id,
            |scope| self.entity(scope),
        )
    }

    /// The id of a node's description, which is written now if it has not been yet.
    fn entity(&self, node: &'m Node<'m>) -> u32 {
        let state = &self.debug;
        let key = node as *const _;
        if let Some(&id) = state.ids.borrow().get(&key) {
            return id;
        }
        if state.depth.get() == MAX_TYPE_DEPTH {
            let what =
                format!("debug information nested over the limit of {MAX_TYPE_DEPTH} levels");
            return self.refuse(what).id;
        }
        state.depth.set(state.depth.get() + 1);
        let id = self.write_entity(node);
        state.depth.set(state.depth.get() - 1);
        state.ids.borrow_mut().insert(key, id);
        id
    }

    /// The description of the node in a field, if there is one.
    fn entity_in(&self, node: &'m Node<'m>, name: &str) -> Option<u32> {
        self.field(node, name).map(|field| self.entity(field))
    }

    fn write_entity(&self, node: &'m Node<'m>) -> u32 {
        let name = || self.text_of(node, "name");
        let place = || self.place_of(node);
        let parent = || self.parent(node);
        let is_in_file_of_scope = || {
            self.field(node, "scope")
                .is_some_and(|scope| self.file(scope) == self.file(node))
        };
        match node.kind {
            "DICompileUnit" => self.compile_unit(node),
            "DISubprogram" => self.write_subprogram(node),
            "DILexicalBlockFile" if is_in_file_of_scope() => parent(),
            "DILexicalBlock" | "DILexicalBlockFile" => {
                self.describe(Debug::DebugLexicalBlock, (place(), parent()))
            }
            "DINamespace" => self.describe(Debug::DebugLexicalBlock, (place(), parent(), name())),
            "DILocation" => {
                let outer = self.entity_in(node, "inlinedAt");
                let line = node.number("line") as u32;
                self.describe(Debug::DebugInlinedAt, (line, parent(), outer))
            }
            "DILocalVariable" => {
                let argument = node.get("arg").number().map(|number| number as u32);
                let operands = (
                    name(),
                    self.type_in(node, "type"),
                    place(),
                    parent(),
                    flags(node),
                    argument,
                );
                self.describe(Debug::DebugLocalVariable, operands)
            }
            "DISubroutineType" => self.function_type(node),
            "DIDerivedType" => self.derived_type(node),
            "DICompositeType" => self.composite_type(node),
            _ => self.basic_type(node),
        }
    }

    fn compile_unit(&self, node: &'m Node<'m>) -> u32 {
        const SET_VERSION: u32 = 0x1_0000;
        let dwarf_version = self.module_flag("Dwarf Version").and_then(Meta::number);
        let dwarf_version = dwarf_version.unwrap_or(4) as u32;
        let language = if node.get("language").word().contains("plus_plus") {
            SourceLanguage::CPP_for_OpenCL
        } else {
            SourceLanguage::OpenCL_C
        };
        let [source, ..] = self.place_of(node);
        self.describe(
            Debug::DebugCompilationUnit,
            (SET_VERSION, dwarf_version, source, language),
        )
    }

    /// The value of an entry in `!llvm.module.flags`.
    fn module_flag(&self, name: &str) -> Option<&'m Meta<'m>> {
        self.entries("llvm.module.flags")
            .find_map(|entry| match entry[..] {
                [_behaviour, key, value] if key.text() == name => Some(value),
                _ => None,
            })
    }

    fn write_subprogram(&self, node: &'m Node<'m>) -> u32 {
        let untyped = || self.share(Debug::DebugTypeFunction, (0, self.ty(VOID)));
        let ty = self.entity_in(node, "type").unwrap_or_else(untyped);
        let common = (
            self.text_of(node, "name"),
            ty,
            self.place_of(node),
            self.parent(node),
            self.text_of(node, "linkageName"),
            flags(node),
        );
        if flags(node) & DEBUG_DEFINITION == 0 {
            return self.describe(Debug::DebugFunctionDeclaration, common);
        }
        let declaration = self.entity_in(node, "declaration");
        let key = node as *const _;
        let function = self.debug.functions.borrow().get(&key).copied();
        let function = function.unwrap_or_else(|| self.info_none());
        let scope_line = node.number("scopeLine") as u32;
        self.describe(
            Debug::DebugFunction,
            (common, scope_line, function, declaration),
        )
    }

    /// Writes what no code has needed: global variables, enumerations, and members of composites.
    pub fn finish_debug_info(&self) {
        let mut variables = FxHashMap::default();
        for (index, global) in self.source.globals.iter().enumerate() {
            if let Some(node) = self.global_description(&global.attributes) {
                variables.insert(node as *const _, self.global(index).id);
            }
        }
        for unit in self.compile_units() {
            self.entity(unit);
            for enumeration in self.listed_nodes(unit, "enums") {
                self.entity(enumeration);
            }
            for expression in self.listed_nodes(unit, "globals") {
                if let Some(node) = self.field(expression, "var") {
                    let variable = variables.get(&(node as *const _)).copied();
                    self.describe_global(node, variable);
                }
            }
        }
        self.write_members();
    }

    /// Describes a global variable, which has no id if it was optimised away.
    fn describe_global(&self, node: &'m Node<'m>, variable: Option<u32>) {
        let variable = variable.unwrap_or_else(|| self.info_none());
        let name = self.text_of(node, "name");
        let ty = self.type_in(node, "type");
        let place = self.place_of(node);
        let parent = self.parent(node);
        let linkage_name = self.text_of(node, "linkageName");
        let operands = (name, ty, place, parent, linkage_name, variable, flags(node));
        self.describe(Debug::DebugGlobalVariable, operands);
    }

    /// Writes `OpSource`, with the text of each file that the metadata has.
    pub fn write_sources(&self, language: SourceLanguage, version: u32) {
        let sources = self.debug.sources.take();
        if sources.is_empty() {
            self.push(Section::Sources, Op::Source, (language, version));
        }
        for SourceText { file, text } in sources {
            let text = unquote(text);
            let mut start = 0;
            while start < text.len() {
                let mut end = text.len().min(start + PIECE);
                while !text.is_char_boundary(end) {
                    end -= 1;
                }
                let piece = &text[start..end];
                if start == 0 {
                    self.push(
                        Section::Sources,
                        Op::Source,
                        (language, version, file, piece),
                    );
                } else {
                    self.push(Section::Sources, Op::SourceContinued, piece);
                }
                start = end;
            }
        }
    }

    fn subprogram(&self, function: &'m Function<'m>) -> Option<&'m Node<'m>> {
        self.source.node(function.attributes.meta("dbg")?)
    }

    /// Says which function each subprogram is, before any is written.
    pub fn attach_subprograms(&self) {
        for (function, &id) in self.source.functions.iter().zip(&self.function_ids) {
            if let Some(subprogram) = self.subprogram(function) {
                self.debug.functions.borrow_mut().insert(subprogram, id);
            }
        }
    }

    /// The `DIGlobalVariable` of a global with these attributes.
    pub fn global_description(&self, attributes: &'m Attributes<'m>) -> Option<&'m Node<'m>> {
        self.field(self.source.node(attributes.meta("dbg")?)?, "var")
    }

    /// The `DILocalVariable` that an `alloca` is declared as.
    pub fn local_description(&self, alloca: &Inst<'_>) -> Option<&'m Node<'m>> {
        self.debug.declared.borrow().get(&alloca.result?).copied()
    }

    /// Has `write` declare a variable in `section`, at the line of its description.
    pub fn declared_at<T>(
        &self,
        section: Section,
        variable: Option<&'m Node<'m>>,
        write: impl FnOnce() -> T,
    ) -> T {
        let Some(variable) = variable.filter(|variable| variable.number("line") != 0) else {
            return write();
        };
        let line = |line| self.push(section, Op::Line, (self.file(variable), line, 0));
        line(variable.number("line") as u32);
        let written = write();
        match section {
            // llvm-spirv cannot read `OpNoLine` among the globals, and line 0 says the same.
            Section::Globals => line(0),
            _ => self.push(section, Op::NoLine, ()),
        }
        written
    }
}
