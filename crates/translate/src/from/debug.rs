//! LLVM's debug metadata as `OpLine` and `OpenCL.DebugInfo.100`, the set that OpenCL's runtimes read.
//!
//! A node is written when it is first needed. A composite is written before its members, which the set lets it name
//! ahead; every cycle among types goes through one.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Location};
use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{ShaderDebugInfoOp as Debug, SourceLanguage, StorageClass};

use super::prelude::*;
use crate::syntax::{Attributes, Node};

/// The most bytes of source text in one instruction.
const PIECE: usize = 1 << 17;

#[derive(Default)]
pub struct State<'m> {
    /// By the node's address.
    ids: RefCell<FxHashMap<*const Node<'m>, u32>>,
    depth: Cell<usize>,
    /// The first typedef of each type that is not basic.
    aliases: RefCell<FxHashMap<*const Node<'m>, &'m Node<'m>>>,
    /// The members that are yet to be written, each with its id and its composite's.
    members: RefCell<Vec<(&'m Node<'m>, u32, u32)>>,
    /// The function that each subprogram describes.
    functions: RefCell<FxHashMap<*const Node<'m>, u32>>,
    /// The variable that each local of the current function is declared as.
    declared: RefCell<FxHashMap<usize, &'m Node<'m>>>,
    /// Each file's name and text.
    texts: RefCell<Vec<(u32, &'m str)>>,
    /// The scope of the last location, with its file and its id.
    last: Cell<Option<(&'m Node<'m>, u32, u32)>>,
    /// The id of the set, once it is imported.
    set: OnceCell<u32>,
    /// The block in which the following were last written.
    block: Cell<u32>,
    line: Cell<Option<[u32; 3]>>,
    scope: Cell<Option<(u32, Option<u32>)>>,
}

fn meta<'m>(operand: &'m Operand<'m>) -> &'m Meta<'m> {
    if let Value::Meta(meta) = &operand.value {
        meta
    } else {
        &Meta::Null
    }
}

fn flags(node: &Node<'_>) -> u32 {
    let words = ["flags", "spFlags"]
        .into_iter()
        .flat_map(|field| node.get(field).word().split(" | "));
    let listed = words.filter_map(|word| DEBUG_FLAGS.get(word).or(SUBPROGRAM_FLAGS.get(word)));
    let stated = [("isLocal", DEBUG_LOCAL), ("isDefinition", DEBUG_DEFINITION)];
    listed
        .chain(
            stated
                .iter()
                .filter(|it| node.get(it.0).word() == "true")
                .map(|it| it.1),
        )
        .fold(0, |all, one| all | one)
}

impl<'m> Translator<'m> {
    fn field(&self, node: &'m Node<'m>, name: &str) -> Option<&'m Node<'m>> {
        self.source.node(node.get(name))
    }

    fn listed_nodes(&self, node: &'m Node<'m>, name: &str) -> impl Iterator<Item = &'m Node<'m>> {
        self.source
            .items(Some(node.get(name)))
            .filter_map(|item| self.source.node(item))
    }

    fn debug_prefix(&self, id: u32, op: Debug) -> [u32; 4] {
        [
            self.ty(VOID),
            id,
            *self
                .debug
                .set
                .get_or_init(|| self.import("OpenCL.DebugInfo.100")),
            op.0,
        ]
    }

    fn describe(&self, op: Debug, operands: impl Encode) -> u32 {
        let id = self.id();
        self.push(
            Section::DebugInfo,
            Op::ExtInst,
            (self.debug_prefix(id, op), operands),
        );
        id
    }

    /// As [`describe`](Self::describe), for what has no identity.
    fn share(&self, op: Debug, operands: impl Encode) -> u32 {
        let [void, _, set, op] = self.debug_prefix(0, op);
        self.intern(Section::DebugInfo, Op::ExtInst, void, (set, op, operands))
    }

    fn nothing(&self) -> u32 {
        self.share(Debug::DebugInfoNone, ())
    }

    fn text_of(&self, node: &Node<'_>, name: &str) -> u32 {
        self.string(&node.get(name).text())
    }

    fn size_of(&self, node: &Node<'_>, name: &str) -> u32 {
        self.number(node.number(name))
    }

    fn number(&self, number: u64) -> u32 {
        self.int(if number <= i32::MAX as u64 { I32 } else { I64 }, number)
            .id
    }

    /// The string with the name of a node's file.
    fn file(&self, node: &'m Node<'m>) -> u32 {
        let Some(file) = self.field(node, "file") else {
            return self.string("");
        };
        if let Some(&id) = self.debug.ids.borrow().get(&(file as *const _)) {
            return id;
        }
        let folder = file.get("directory").text();
        let name = file.get("filename").text();
        let stands_alone = name.starts_with(['/', '\\'])
            || name.get(1..2) == Some(":")
            || matches!(&*folder, "" | ".");
        let id = self.string(&if stands_alone {
            name
        } else {
            format!("{}/{name}", folder.trim_end_matches('/')).into()
        });
        self.debug.ids.borrow_mut().insert(file, id);
        let text = file.get("source").word();
        let mut texts = self.debug.texts.borrow_mut();
        if !text.is_empty() && texts.iter().all(|other| other.0 != id) {
            texts.push((id, text));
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

    /// The type in a field, or `DebugInfoNone` for `void`.
    fn type_or_none(&self, node: Option<&'m Node<'m>>) -> u32 {
        node.map_or_else(|| self.nothing(), |ty| self.entity(ty))
    }

    /// The same where the set wants a type.
    fn type_in(&self, node: &'m Node<'m>, name: &str) -> u32 {
        self.field(node, name)
            .map_or_else(|| self.void(), |ty| self.entity(ty))
    }

    fn void(&self) -> u32 {
        self.share(
            Debug::DebugTypeBasic,
            (self.string("void"), self.number(0), 0),
        )
    }

    fn entity(&self, node: &'m Node<'m>) -> u32 {
        let state = &self.debug;
        let key = node as *const _;
        if let Some(&id) = state.ids.borrow().get(&key) {
            return id;
        } else if state.depth.get() == MAX_TYPE_DEPTH {
            return self
                .refuse(format!(
                    "debug information nested over the limit of {MAX_TYPE_DEPTH} levels"
                ))
                .id;
        }
        state.depth.set(state.depth.get() + 1);
        let id = self.write_entity(node);
        state.depth.set(state.depth.get() - 1);
        state.ids.borrow_mut().insert(key, id);
        id
    }

    fn write_entity(&self, node: &'m Node<'m>) -> u32 {
        let name = || self.text_of(node, "name");
        let place = || self.place_of(node);
        let parent = || self.parent(node);
        match node.kind {
            "DICompileUnit" => {
                let flag = |flag: &'m Meta<'m>| Vec::from_iter(self.source.items(Some(flag)));
                let mut listed = self
                    .source
                    .items(self.source.named.get("llvm.module.flags"))
                    .map(flag);
                let dwarf = listed
                    .find(|it| it.len() == 3 && it[1].text() == "Dwarf Version")
                    .and_then(|it| it[2].number());
                let is_cpp = node.get("language").word().contains("plus_plus");
                let language = if is_cpp {
                    SourceLanguage::CPP_for_OpenCL
                } else {
                    SourceLanguage::OpenCL_C
                };
                self.describe(
                    Debug::DebugCompilationUnit,
                    (0x1_0000, dwarf.unwrap_or(4) as u32, place()[0], language),
                )
            }
            "DISubprogram" => {
                let untyped = || self.share(Debug::DebugTypeFunction, (0, self.ty(VOID)));
                let ty = self
                    .field(node, "type")
                    .map_or_else(untyped, |ty| self.entity(ty));
                let common = (
                    name(),
                    ty,
                    place(),
                    parent(),
                    self.text_of(node, "linkageName"),
                    flags(node),
                );
                if flags(node) & DEBUG_DEFINITION == 0 {
                    return self.describe(Debug::DebugFunctionDeclaration, common);
                }
                let function = self
                    .debug
                    .functions
                    .borrow()
                    .get(&(node as *const _))
                    .copied();
                let declaration = self.field(node, "declaration").map(|it| self.entity(it));
                let rest = (
                    node.number("scopeLine") as u32,
                    function.unwrap_or_else(|| self.nothing()),
                    declaration,
                );
                self.describe(Debug::DebugFunction, (common, rest))
            }
            "DILexicalBlockFile"
                if self
                    .field(node, "scope")
                    .is_some_and(|it| self.file(it) == self.file(node)) =>
            {
                parent()
            }
            "DILexicalBlock" | "DILexicalBlockFile" => {
                self.describe(Debug::DebugLexicalBlock, (place(), parent()))
            }
            "DINamespace" => self.describe(Debug::DebugLexicalBlock, (place(), parent(), name())),
            "DILocation" => {
                let outer = self.field(node, "inlinedAt").map(|it| self.entity(it));
                self.describe(
                    Debug::DebugInlinedAt,
                    (node.number("line") as u32, parent(), outer),
                )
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
            "DISubroutineType" => {
                let mut types = self
                    .source
                    .items(Some(node.get("types")))
                    .map(|it| self.source.node(it));
                let result = types
                    .next()
                    .flatten()
                    .map_or_else(|| self.ty(VOID), |ty| self.entity(ty));
                let parameters = Vec::from_iter(types.map(|ty| self.type_or_none(ty)));
                self.share(Debug::DebugTypeFunction, (flags(node), result, parameters))
            }
            "DIDerivedType" => self.derived_type(node),
            "DICompositeType" => self.composite_type(node),
            _ => {
                let encoding = ENCODINGS.get(node.get("encoding").word()).unwrap_or(0);
                self.share(
                    Debug::DebugTypeBasic,
                    (name(), self.size_of(node, "size"), encoding),
                )
            }
        }
    }

    fn derived_type(&self, node: &'m Node<'m>) -> u32 {
        let base = || self.type_or_none(self.field(node, "baseType"));
        let pointer = |kind: u32| {
            let class = SPACES
                .get(node.number("dwarfAddressSpace") as usize)
                .unwrap_or(&StorageClass::Generic);
            self.share(
                Debug::DebugTypePointer,
                (base(), *class, flags(node) | kind),
            )
        };
        match node.get("tag").word() {
            "DW_TAG_pointer_type" => pointer(0),
            "DW_TAG_reference_type" => pointer(DEBUG_LVALUE),
            "DW_TAG_rvalue_reference_type" => pointer(DEBUG_RVALUE),
            "DW_TAG_ptr_to_member_type" => self.share(
                Debug::DebugTypePtrToMember,
                (
                    self.type_in(node, "baseType"),
                    self.type_in(node, "extraData"),
                ),
            ),
            "DW_TAG_typedef" | "DW_TAG_template_alias" => self.typedef(node),
            tag => match QUALIFIERS.get(tag) {
                Some(qualifier) => self.share(Debug::DebugTypeQualifier, (base(), qualifier)),
                None => self.type_in(node, "baseType"),
            },
        }
    }

    /// spirv-val allows a typedef only of a basic type. Any other is the type itself, and names it if that has no name.
    fn typedef(&self, node: &'m Node<'m>) -> u32 {
        let bases =
            std::iter::successors(Some(node), |it| self.field(it, "baseType")).take(MAX_TYPE_DEPTH);
        let mut bases = bases.filter(|it| {
            !matches!(
                it.get("tag").word(),
                "DW_TAG_typedef" | "DW_TAG_template_alias"
            )
        });
        let base = match bases.next() {
            Some(base) if base.kind != "DIBasicType" => {
                self.debug.aliases.borrow_mut().entry(base).or_insert(node);
                return self.entity(base);
            }
            Some(basic) => self.entity(basic),
            None => self.void(),
        };
        self.share(
            Debug::DebugTypedef,
            (
                self.text_of(node, "name"),
                base,
                self.place_of(node),
                self.parent(node),
            ),
        )
    }

    fn composite_type(&self, node: &'m Node<'m>) -> u32 {
        let alias = self
            .debug
            .aliases
            .borrow()
            .get(&(node as *const _))
            .copied();
        let named = alias
            .filter(|_| node.get("name").text().is_empty())
            .unwrap_or(node);
        let name = self.text_of(named, "name");
        let elements = || self.listed_nodes(node, "elements");
        match node.get("tag").word() {
            "DW_TAG_array_type" => {
                // The set has no array of an unknown length, and a vector is of at most four of a basic type.
                let counts =
                    Vec::from_iter(elements().map(|it| (it.number("count") as i64).max(1) as u64));
                let mut bases = std::iter::successors(self.field(node, "baseType"), |it| {
                    self.field(it, "baseType")
                });
                let is_vector = node.get("flags").word().contains("Vector");
                match (
                    bases
                        .by_ref()
                        .take(MAX_TYPE_DEPTH)
                        .find(|it| it.kind == "DIBasicType"),
                    &counts[..],
                ) {
                    (Some(basic), &[count @ ..=4]) if is_vector => {
                        self.share(Debug::DebugTypeVector, (self.entity(basic), count as u32))
                    }
                    _ => {
                        let counts = Vec::from_iter(counts.iter().map(|&count| self.number(count)));
                        self.share(
                            Debug::DebugTypeArray,
                            (self.type_in(node, "baseType"), counts),
                        )
                    }
                }
            }
            "DW_TAG_enumeration_type" => {
                let values = Vec::from_iter(
                    elements().map(|it| (self.size_of(it, "value"), self.text_of(it, "name"))),
                );
                let base = self.type_or_none(self.field(node, "baseType"));
                let size = self.number(node.number("size").max(8));
                self.describe(
                    Debug::DebugTypeEnum,
                    (
                        name,
                        base,
                        self.place_of(node),
                        self.parent(node),
                        size,
                        flags(node),
                        values,
                    ),
                )
            }
            tag => {
                // A type that is local to a function may be in that function's own type, so it goes in the unit.
                let is_local = self
                    .field(node, "scope")
                    .is_some_and(|it| it.kind == "DISubprogram" || it.kind.contains("Lexical"));
                let unit = self.compile_units().next().filter(|_| is_local);
                let parent = unit.map_or_else(|| self.parent(node), |unit| self.entity(unit));
                let members = Vec::from_iter(
                    elements()
                        .filter(|it| {
                            it.kind == "DIDerivedType" && it.get("tag").word() != "DW_TAG_friend"
                        })
                        .map(|it| (it, self.id())),
                );
                let start = (
                    name,
                    COMPOSITES.get(tag).unwrap_or(1),
                    self.place_of(node),
                    parent,
                    self.text_of(node, "identifier"),
                );
                let ids = Vec::from_iter(members.iter().map(|member| member.1));
                let id = self.describe(
                    Debug::DebugTypeComposite,
                    (start, self.size_of(node, "size"), flags(node), ids),
                );
                self.debug
                    .members
                    .borrow_mut()
                    .extend(members.into_iter().map(|(member, own)| (member, own, id)));
                id
            }
        }
    }

    /// Writes what no code has needed: global variables, enumerations, and the members of composites.
    pub fn finish_debug_info(&self) {
        let mut variables = FxHashMap::default();
        for (index, global) in self.source.globals.iter().enumerate() {
            variables.extend(
                self.global_description(&global.attributes)
                    .map(|it| (it as *const _, self.global(index).id)),
            );
        }
        for unit in self.compile_units() {
            self.entity(unit);
            self.listed_nodes(unit, "enums")
                .for_each(|ty| _ = self.entity(ty));
            for node in self
                .listed_nodes(unit, "globals")
                .filter_map(|it| self.field(it, "var"))
            {
                let variable = variables
                    .get(&(node as *const _))
                    .copied()
                    .unwrap_or_else(|| self.nothing());
                let start = (
                    self.text_of(node, "name"),
                    self.type_in(node, "type"),
                    self.place_of(node),
                    self.parent(node),
                );
                self.describe(
                    Debug::DebugGlobalVariable,
                    (
                        start,
                        self.text_of(node, "linkageName"),
                        variable,
                        flags(node),
                    ),
                );
            }
        }
        while let Some((node, id, owner)) = { self.debug.members.borrow_mut().pop() } {
            let extent = (
                self.size_of(node, "offset"),
                self.size_of(node, "size"),
                flags(node),
            );
            if node.get("tag").word() == "DW_TAG_inheritance" {
                let mut bases = std::iter::successors(self.field(node, "baseType"), |it| {
                    self.field(it, "baseType")
                });
                let base = bases
                    .by_ref()
                    .take(MAX_TYPE_DEPTH)
                    .find(|it| it.kind == "DICompositeType");
                let operands = (
                    self.debug_prefix(id, Debug::DebugTypeInheritance),
                    owner,
                    self.type_or_none(base),
                    extent,
                );
                self.push(Section::DebugInfo, Op::ExtInst, operands);
            } else {
                let start = (
                    self.text_of(node, "name"),
                    self.type_in(node, "baseType"),
                    self.place_of(node),
                    owner,
                );
                self.push(
                    Section::DebugInfo,
                    Op::ExtInst,
                    (self.debug_prefix(id, Debug::DebugTypeMember), start, extent),
                );
            }
        }
    }

    /// Writes `OpSource`, with the text of each file that the metadata has.
    pub fn write_sources(&self, language: SourceLanguage, version: u32) {
        let texts = self.debug.texts.take();
        if texts.is_empty() {
            self.push(Section::Sources, Op::Source, (language, version));
        }
        for (file, text) in texts {
            let text = unquote(text);
            let mut start = 0;
            while start < text.len() {
                let end = (start..=text.len().min(start + PIECE))
                    .rfind(|&at| text.is_char_boundary(at))
                    .unwrap_or(text.len());
                match start {
                    0 => self.push(
                        Section::Sources,
                        Op::Source,
                        (language, version, file, &text[..end]),
                    ),
                    _ => self.push(Section::Sources, Op::SourceContinued, &text[start..end]),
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
        let described = self.source.functions.iter().zip(&self.function_ids);
        self.debug.functions.replace(
            described
                .filter_map(|(it, &id)| Some((self.subprogram(it)? as *const _, id)))
                .collect(),
        );
    }

    pub fn enter_debug_function(&self, function: &'m Function<'m>) {
        let Some(subprogram) = self.subprogram(function) else {
            return self.debug.declared.borrow_mut().clear();
        };
        self.entity(subprogram);
        self.listed_nodes(subprogram, "retainedNodes")
            .filter(|it| it.kind == "DILocalVariable")
            .for_each(|it| _ = self.entity(it));
        let declarations = function
            .blocks
            .iter()
            .flat_map(|block| &block.insts)
            .filter(|it| it.callee == "llvm.dbg.declare");
        let declared = declarations.filter_map(|inst| {
            match (meta(inst.operands.first()?), meta(inst.operands.get(1)?)) {
                (
                    Meta::Value(Operand {
                        value: Value::Local(local),
                        ..
                    }),
                    variable,
                ) => Some((*local, self.source.node(variable)?)),
                _ => None,
            }
        });
        self.debug.declared.replace(declared.collect());
    }

    pub fn global_description(&self, attributes: &'m Attributes<'m>) -> Option<&'m Node<'m>> {
        self.field(self.source.node(attributes.meta("dbg")?)?, "var")
    }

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
        let Some(variable) = variable.filter(|it| it.number("line") != 0) else {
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

    /// Gives what is written next the line and the scope of `inst`.
    pub fn locate(&self, inst: &'m Inst<'m>) {
        let location = inst
            .attributes
            .meta("dbg")
            .and_then(|it| self.source.node(it));
        let place = location.and_then(|location| {
            let scope = self.field(location, "scope")?;
            let known = self
                .debug
                .last
                .get()
                .filter(|last| std::ptr::eq(last.0, scope));
            let (_, file, id) =
                known.unwrap_or_else(|| (scope, self.file(scope), self.parent(location)));
            self.debug.last.set(Some((scope, file, id)));
            let line = [
                file,
                location.number("line") as u32,
                location.number("column") as u32,
            ];
            Some((
                (
                    id,
                    self.field(location, "inlinedAt").map(|it| self.entity(it)),
                ),
                line,
            ))
        });
        let state = &self.debug;
        let scope = place.map(|it| it.0);
        let line = place.map(|it| it.1).filter(|line| line[1] != 0);
        if state.block.replace(self.block.get()) != self.block.get() {
            state.scope.set(None);
            state.line.set(None);
        }
        if state.scope.replace(scope) != scope {
            let op = if scope.is_some() {
                Debug::DebugScope
            } else {
                Debug::DebugNoScope
            };
            self.effect(Op::ExtInst, (self.debug_prefix(self.id(), op), scope));
        }
        if state.line.replace(line) != line {
            self.effect(if line.is_some() { Op::Line } else { Op::NoLine }, line);
        }
    }

    /// Adds to a refusal the line that `inst` was compiled from.
    pub fn with_source_line(&self, error: Diagnostic, inst: &'m Inst<'m>) -> Diagnostic {
        let place = inst
            .attributes
            .meta("dbg")
            .and_then(|it| self.source.node(it))
            .filter(|it| it.number("line") != 0);
        let Some((place, file)) =
            place.and_then(|it| Some((it, self.field(self.field(it, "scope")?, "file")?)))
        else {
            return error;
        };
        let mut location = Location::default()
            .in_file(file.get("filename").text())
            .label("compiled from here");
        let [line, column] = ["line", "column"].map(|name| place.number(name) as u32);
        (location.line, location.column) = (Some(line), (column != 0).then_some(column));
        location.source_line = file
            .get("source")
            .text()
            .lines()
            .nth(line as usize - 1)
            .map(String::from);
        error.at(location)
    }

    /// The operations of an expression, unless the set lacks one of them.
    fn operations(&self, expression: &'m Meta<'m>) -> Option<Vec<u32>> {
        let mut words = self.source.items(Some(expression));
        let mut operations = Vec::new();
        while let Some(name) = words.next() {
            let (code, count) = OPERATIONS.get(name.word())?;
            let literals = words
                .by_ref()
                .take(count)
                .map(|it| u32::try_from(it.number()?).ok());
            operations.push(self.share(
                Debug::DebugOperation,
                (code, literals.collect::<Option<Vec<_>>>()?),
            ));
        }
        Some(operations)
    }

    /// `llvm.dbg.declare` and `llvm.dbg.value`. A value that the set cannot express is shown as unavailable.
    pub fn describe_variable(&self, inst: &Inst<'_>, operands: &'m [Operand<'m>]) {
        let [value, variable, expression, ..] = operands else {
            return;
        };
        let Some(variable) = self.source.node(meta(variable)).map(|it| self.entity(it)) else {
            return;
        };
        let value = match meta(value) {
            Meta::Value(Operand {
                value: Value::Local(local),
                ..
            }) => self.locals.borrow()[*local],
            Meta::Value(
                it @ Operand {
                    value: Value::Bits(_) | Value::Null,
                    ..
                },
            ) if self.types.count(it.ty) <= 4 => Some(self.value(it)),
            _ => None,
        };
        let (value, mut operations) = value
            .zip(self.operations(meta(expression)))
            .unwrap_or_else(|| (self.undefined(I32), Vec::new()));
        let is_address = matches!(inst.callee, "llvm.dbg.declare" | "llvm.dbg.addr")
            && self.types.target(value.ty).is_some();
        let is_declared = is_address && self.variables.borrow().contains(&value.id);
        if is_address && !is_declared {
            operations.insert(0, self.share(Debug::DebugOperation, 0));
        }
        let op = if is_declared {
            Debug::DebugDeclare
        } else {
            Debug::DebugValue
        };
        let expression = self.share(Debug::DebugExpression, operations);
        self.effect(
            Op::ExtInst,
            (
                self.debug_prefix(self.id(), op),
                variable,
                value,
                expression,
            ),
        );
    }
}
