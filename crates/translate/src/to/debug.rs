//! Lines, scopes, variables and types as LLVM's debug metadata, from `OpLine` or any of the debug-information sets.
//!
//! A node gets its number when it is first named, and its text later, so that cycles need no care. LLVM wants every
//! location to lead to its function's subprogram: one is made up where there is none, and stands in for a scope that
//! leads elsewhere.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirula_ir::{ExtInst, Module, Position};
use spirula_spec::{ExtSet, ShaderDebugInfoOp as Debug, SourceLanguage, StorageClass};

use super::names::push_number;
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
    /// The unit that is made up, with its file.
    spare_unit: RefCell<Option<(usize, String)>>,
    current: RefCell<Option<Subprogram>>,
    /// Those of the current function, by their scope and their call.
    sites: RefCell<FxHashMap<Option<Frame>, Rc<Site>>>,
    /// The last `DebugScope`, with its site.
    last: RefCell<Option<Scoped>>,
    files: RefCell<FxHashMap<Option<Id>, String>>,
    expressions: RefCell<FxHashMap<Option<Id>, Option<String>>>,
}

/// A scope, and the call that it is inlined at.
type Frame = (Id, Option<Id>);
type Scoped = (Option<InstId>, Option<Rc<Site>>);

/// The text of a location's scope and of its call, and the scope's file.
struct Site {
    scope: String,
    file: Option<Id>,
    call: String,
}

/// That of the function which is being written.
#[derive(Clone)]
struct Subprogram {
    node: String,
    description: Option<Id>,
    file: Option<Id>,
}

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
            || ext(module, id).is_some_and(|it| {
                it.opcode == Debug::DebugLexicalBlock.0 && it.id("Name").is_none()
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

/// The name of a basic type's encoding. The oldest set has no number 3.
fn encoding(ty: ExtInst<'_>) -> Option<&'static str> {
    let code = ty.number("Encoding")?;
    ENCODINGS.name(code - u32::from(ty.set == ExtSet::DebugInfo && code > 3))
}

/// The ids from the operand with this name on.
fn repeated<'m>(ext: ExtInst<'m>, name: &str) -> impl Iterator<Item = Id> + use<'m> {
    ext.operands[ext.position(name).unwrap_or(ext.operands.len())..]
        .iter()
        .filter_map(|&word| Id::new(word))
}

/// A node with those of its fields that say anything.
fn node(kind: &str, fields: &[(&str, String)]) -> String {
    let is_required = |name| matches!(name, "baseType" | "scope" | "value");
    let stated = fields.iter().filter(|(name, value)| {
        is_required(*name) || !matches!(&**value, "" | "0" | "null" | "\"\"")
    });
    let mut text = ["!", kind, "("].concat();
    stated.zip(0..).for_each(|((name, value), at)| {
        text.extend([if at == 0 { "" } else { ", " }, name, ": ", value])
    });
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
                    function_of(module, ext.id("Parent"))
                        .inspect(|&function| state.locals.entry(function).or_default().push(id));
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
            .and_then(|it| it.id("Target"))
            .unwrap_or(id)
    }

    fn type_reference(&self, id: Option<Id>) -> String {
        let is_type = |&id: &Id| {
            ext(self.module, id).is_some_and(|it| {
                it.name().starts_with("DebugType") && !it.name().contains("Template")
            })
        };
        id.map(|id| self.target(id))
            .filter(is_type)
            .map_or("null".into(), |id| self.reference(id))
    }

    /// A reference to the scope that holds something.
    fn scope_reference(&self, inner: ExtInst<'_>) -> String {
        let is_scope = |&id: &Id| {
            let is_namespace = ext(self.module, id)
                .is_some_and(|it| it.name() == "DebugLexicalBlock" && it.id("Name").is_some());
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
                .filter(|parts| parts.0.starts_with('/'))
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
            .find(|&it| is(self.module, it, Debug::DebugCompilationUnit));
        own.or(self.debug.units.first().copied())
    }

    fn unit_reference(&self, id: Option<Id>, file: Option<Id>) -> String {
        let unit = id
            .and_then(|id| self.unit_of(id))
            .or(self.debug.units.first().copied());
        unit.map(|unit| self.reference(unit)).unwrap_or_else(|| {
            let mut spare = self.debug.spare_unit.borrow_mut();
            format!(
                "!{}",
                spare
                    .get_or_insert_with(|| (self.metadata.reserve(), self.file(file)))
                    .0
            )
        })
    }

    fn unit(&self, id: Option<Id>, language: Option<u32>, file: String) -> String {
        let own =
            |list: &[Id]| Vec::from_iter(list.iter().copied().filter(|&it| self.unit_of(it) == id));
        let list = |items: Vec<String>| {
            if items.is_empty() {
                String::new()
            } else {
                self.tuple(items)
            }
        };
        let is_cpp = language.is_some_and(|it| {
            matches!(
                SourceLanguage(it),
                SourceLanguage::OpenCL_CPP | SourceLanguage::CPP_for_OpenCL
            )
        });
        let fields = [
            (
                "language",
                if is_cpp {
                    "DW_LANG_C_plus_plus_14"
                } else {
                    "DW_LANG_OpenCL"
                }
                .into(),
            ),
            ("file", file),
            ("producer", quote("spirula")),
            ("emissionKind", "FullDebug".into()),
            (
                "enums",
                list(
                    own(&self.debug.enumerations)
                        .into_iter()
                        .map(|it| self.reference(it))
                        .collect(),
                ),
            ),
            (
                "globals",
                list(
                    own(&self.debug.globals)
                        .into_iter()
                        .map(|it| self.global_expression(it))
                        .collect(),
                ),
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

    /// The lengths of an array, a vector or a matrix.
    fn lengths(&self, ty: ExtInst<'_>) -> Vec<Option<u64>> {
        match Debug(ty.opcode) {
            // llvm-spirv follows the counts with lower bounds, which in C are all `DebugInfoNone`.
            Debug::DebugTypeArray => {
                let counts = repeated(ty, "Component Counts").enumerate();
                counts
                    .filter(|&(at, id)| at == 0 || !is(self.module, id, Debug::DebugInfoNone))
                    .map(|it| self.constants.bits(it.1))
                    .collect()
            }
            _ => Vec::from_iter(
                ty.number("Component Count")
                    .or(ty.number("Vector Count"))
                    .map(|count| Some(count.into())),
            ),
        }
    }

    /// A type's size in bits, or 0 if that is not known.
    fn size_in_bits(&self, ty: ExtInst<'_>) -> u64 {
        let mut factor = 1u64;
        let below = |ty: &ExtInst<'_>| {
            ty.id("Base Type")
                .or(ty.id("Vector Type"))
                .or(ty.id("Target"))
        };
        for ty in std::iter::successors(Some(ty), |ty| ext(self.module, below(ty)?)).take(MAX_CHAIN)
        {
            let own = ty.id("Size").and_then(|id| self.constants.bits(id));
            if let Some(size) = if ty.name() == "DebugTypePointer" {
                Some(self.types.bits(self.size).into())
            } else {
                own
            } {
                return factor.saturating_mul(size);
            }
            let padded = |count| {
                if count == 3 && ty.name() == "DebugTypeVector" {
                    4
                } else {
                    count
                }
            };
            factor = self.lengths(ty).into_iter().fold(factor, |all, count| {
                all.saturating_mul(padded(count.unwrap_or(0)))
            });
        }
        0
    }

    /// The text of a debug instruction's node.
    fn describe(&self, id: Id, it: ExtInst<'_>) -> String {
        let text = |field, name| (field, quote(&*it.string(name).unwrap_or_default()));
        let number = |field, name| (field, it.number(name).unwrap_or(0).to_string());
        let constant = |field, name| {
            (
                field,
                it.id(name)
                    .and_then(|id| self.constants.bits(id))
                    .unwrap_or(0)
                    .to_string(),
            )
        };
        let typed = |field, name| (field, self.type_reference(it.id(name)));
        let word = |field, word: &str| (field, word.to_owned());
        let bits = it
            .number("Flags")
            .or(it.number("Literal Flags"))
            .unwrap_or(0);
        let listed = |table: Table<u32>| {
            let is_set = |flag: u32| {
                if flag < 4 {
                    bits & 3 == flag
                } else {
                    bits & flag != 0
                }
            };
            Vec::from_iter(table.iter().filter(|row| is_set(row.1)).map(|row| row.0)).join(" | ")
        };
        let name = text("name", "Name");
        let flags = ("flags", listed(DEBUG_FLAGS));
        let line = number("line", "Line");
        let file = || ("file", self.file(file_of(it)));
        let scope = || ("scope", self.scope_reference(it));
        let base = || typed("baseType", "Base Type");
        let size = || ("size", self.size_in_bits(it).to_string());
        let derived = |tag: &str, rest: &[(&str, String)]| {
            node("DIDerivedType", &[&[word("tag", tag)], rest].concat())
        };
        let distinct = |text: String| format!("distinct {text}");
        match Debug(it.opcode) {
            Debug::DebugCompilationUnit => self.unit(Some(id), it.number("Language"), file().1),
            Debug::DebugTypeBasic => match encoding(it) {
                Some(encoding) => node("DIBasicType", &[name, size(), word("encoding", encoding)]),
                None => node(
                    "DIBasicType",
                    &[word("tag", "DW_TAG_unspecified_type"), name, size()],
                ),
            },
            Debug::DebugTypePointer => {
                let space = SPACES
                    .iter()
                    .position(|&class| Some(class) == it.number("Storage Class").map(StorageClass));
                let tags = [
                    (DEBUG_LVALUE, "DW_TAG_reference_type"),
                    (DEBUG_RVALUE, "DW_TAG_rvalue_reference_type"),
                ];
                let tag = tags
                    .into_iter()
                    .find(|tag| bits & tag.0 != 0)
                    .map_or("DW_TAG_pointer_type", |tag| tag.1);
                derived(
                    tag,
                    &[
                        base(),
                        size(),
                        flags,
                        ("dwarfAddressSpace", space.unwrap_or(0).to_string()),
                    ],
                )
            }
            Debug::DebugTypeQualifier => derived(
                it.number("Type Qualifier")
                    .and_then(|code| QUALIFIERS.name(code))
                    .unwrap_or("DW_TAG_const_type"),
                &[base()],
            ),
            Debug::DebugTypedef => {
                derived("DW_TAG_typedef", &[name, scope(), file(), line, base()])
            }
            Debug::DebugTypeMember => {
                let extent = [
                    typed("baseType", "Type"),
                    constant("size", "Size"),
                    constant("offset", "Offset"),
                    flags,
                ];
                derived(
                    "DW_TAG_member",
                    &[[name, scope(), file(), line], extent].concat(),
                )
            }
            Debug::DebugTypeInheritance => derived(
                "DW_TAG_inheritance",
                &[
                    typed("scope", "Child"),
                    typed("baseType", "Parent"),
                    constant("offset", "Offset"),
                    flags,
                ],
            ),
            Debug::DebugTypePtrToMember => derived(
                "DW_TAG_ptr_to_member_type",
                &[
                    typed("baseType", "Member Type"),
                    typed("extraData", "Parent"),
                ],
            ),
            op @ (Debug::DebugTypeArray | Debug::DebugTypeVector | Debug::DebugTypeMatrix) => {
                let range = |count: Option<u64>| {
                    self.metadata.share(format!(
                        "!DISubrange(count: {})",
                        count.map_or(-1, |it| (it as i64).max(-1))
                    ))
                };
                let elements = self.tuple(Vec::from_iter(self.lengths(it).into_iter().map(range)));
                let base = if op == Debug::DebugTypeMatrix {
                    typed("baseType", "Vector Type")
                } else {
                    base()
                };
                let flags = word(
                    "flags",
                    if op == Debug::DebugTypeVector {
                        "DIFlagVector"
                    } else {
                        ""
                    },
                );
                node(
                    "DICompositeType",
                    &[
                        word("tag", "DW_TAG_array_type"),
                        base,
                        size(),
                        flags,
                        ("elements", elements),
                    ],
                )
            }
            Debug::DebugTypeFunction => {
                let types = it
                    .id("Return Type")
                    .into_iter()
                    .chain(repeated(it, "Parameter Types"))
                    .chain(repeated(it, "Paramter Types"));
                node(
                    "DISubroutineType",
                    &[
                        flags,
                        (
                            "types",
                            self.tuple(Vec::from_iter(
                                types.map(|id| self.type_reference(Some(id))),
                            )),
                        ),
                    ],
                )
            }
            Debug::DebugTypeEnum => {
                let pairs = Vec::from_iter(repeated(it, "Value, Name, Value, Name, ..."));
                let enumerator = |&[value, name]: &[Id; 2]| {
                    let value = self
                        .value(value.get())
                        .map_or("0".into(), |value| value.text);
                    let name = quote(&*self.module.string(name).unwrap_or_default());
                    self.metadata.share(format!(
                        "!DIEnumerator(name: {name}, value: {})",
                        value.parse::<i64>().unwrap_or(0)
                    ))
                };
                let elements = (
                    "elements",
                    self.tuple(Vec::from_iter(pairs.as_chunks().0.iter().map(enumerator))),
                );
                let tag = word("tag", "DW_TAG_enumeration_type");
                node(
                    "DICompositeType",
                    &[
                        tag,
                        name,
                        scope(),
                        file(),
                        line,
                        typed("baseType", "Underlying Type"),
                        size(),
                        flags,
                        elements,
                    ],
                )
            }
            Debug::DebugTypeComposite => {
                let is_member = |&id: &Id| {
                    [Debug::DebugTypeMember, Debug::DebugTypeInheritance]
                        .iter()
                        .any(|&op| is(self.module, id, op))
                };
                let elements = self.tuple(Vec::from_iter(
                    repeated(it, "Members")
                        .filter(is_member)
                        .map(|id| self.reference(id)),
                ));
                let tag = word(
                    "tag",
                    it.number("Tag")
                        .and_then(|code| COMPOSITES.name(code))
                        .unwrap_or("DW_TAG_structure_type"),
                );
                let identifier = text("identifier", "Linkage Name");
                distinct(node(
                    "DICompositeType",
                    &[
                        tag,
                        name,
                        scope(),
                        file(),
                        line,
                        size(),
                        flags,
                        ("elements", elements),
                        identifier,
                    ],
                ))
            }
            Debug::DebugGlobalVariable => {
                let unknown = || {
                    self.metadata
                        .share("!DIBasicType(tag: DW_TAG_unspecified_type)".into())
                };
                let ty = Some(typed("type", "Type").1)
                    .filter(|ty| ty != "null")
                    .unwrap_or_else(unknown);
                let scope = Some(scope().1)
                    .filter(|it| it != "null")
                    .unwrap_or_else(|| self.unit_reference(Some(id), None));
                let [is_local, is_defined] =
                    [DEBUG_LOCAL, DEBUG_DEFINITION].map(|flag| (bits & flag != 0).to_string());
                let rest = [
                    ("type", ty),
                    ("isLocal", is_local),
                    ("isDefinition", is_defined),
                ];
                distinct(node(
                    "DIGlobalVariable",
                    &[
                        &[
                            name,
                            text("linkageName", "Linkage Name"),
                            ("scope", scope),
                            file(),
                            line,
                        ],
                        &rest[..],
                    ]
                    .concat(),
                ))
            }
            Debug::DebugFunction => {
                let ty = it
                    .id("Type")
                    .filter(|&ty| is(self.module, ty, Debug::DebugTypeFunction));
                let ty = ty.map_or_else(|| self.untyped(), |ty| self.reference(ty));
                let kinds = SUBPROGRAM_FLAGS
                    .iter()
                    .filter(|row| (bits | DEBUG_DEFINITION) & row.1 != 0)
                    .map(|row| row.0);
                let locals = Vec::from_iter(
                    self.debug
                        .locals
                        .get(&id)
                        .into_iter()
                        .flatten()
                        .map(|&it| self.reference(it)),
                );
                let scope = Some(scope())
                    .filter(|it| it.1 != "null")
                    .unwrap_or_else(|| ("scope", file().1));
                let fields = [
                    name,
                    text("linkageName", "Linkage Name"),
                    scope,
                    file(),
                    line,
                    ("type", ty),
                    number("scopeLine", "Scope Line"),
                    flags,
                    ("spFlags", Vec::from_iter(kinds).join(" | ")),
                    ("unit", self.unit_reference(Some(id), file_of(it))),
                    ("retainedNodes", self.tuple(locals)),
                ];
                distinct(node("DISubprogram", &fields))
            }
            Debug::DebugLexicalBlock if it.id("Name").is_some() => {
                node("DINamespace", &[name, scope()])
            }
            Debug::DebugLexicalBlock => {
                let column = it
                    .number("Column")
                    .filter(|&column| column <= u16::MAX.into() && it.number("Line") != Some(0));
                distinct(node(
                    "DILexicalBlock",
                    &[
                        scope(),
                        file(),
                        line,
                        ("column", column.unwrap_or(0).to_string()),
                    ],
                ))
            }
            Debug::DebugLexicalBlockDiscriminator => {
                format!(
                    "!DILexicalBlockFile(scope: {}, file: {}, discriminator: {})",
                    scope().1,
                    file().1,
                    number("", "Discriminator").1
                )
            }
            Debug::DebugInlinedAt => {
                let outer = it
                    .id("Inlined")
                    .map_or(String::new(), |id| self.reference(id));
                let scope = it
                    .id("Scope")
                    .map_or(String::new(), |id| self.reference(id));
                distinct(node(
                    "DILocation",
                    &[line, ("scope", scope), ("inlinedAt", outer)],
                ))
            }
            Debug::DebugLocalVariable => {
                let argument = it
                    .number("Arg Number")
                    .filter(|&number| number <= u16::MAX.into())
                    .unwrap_or(0);
                node(
                    "DILocalVariable",
                    &[
                        name,
                        ("arg", argument.to_string()),
                        scope(),
                        file(),
                        line,
                        typed("type", "Type"),
                        flags,
                    ],
                )
            }
            _ => node(
                "DIBasicType",
                &[
                    word("tag", "DW_TAG_unspecified_type"),
                    ("name", quote(it.name())),
                ],
            ),
        }
    }

    fn untyped(&self) -> String {
        self.metadata.share(format!(
            "!DISubroutineType(types: {})",
            self.tuple(["null"])
        ))
    }

    /// An instruction's scope and the call that it is inlined at, and the `DebugFunction` that they lead to.
    fn frame(&self, inst: InstId) -> Option<(Id, Option<Id>, Id)> {
        let marker = self
            .module
            .ext_inst(self.module.inst(self.module.position(inst).scope?))?;
        let scope = marker.id("Scope")?;
        let call = marker.id("Inlined At");
        let mut outermost = function_of(self.module, Some(scope))?;
        let mut next = call;
        for _ in 0..MAX_CHAIN {
            let Some(at) = next else {
                return Some((scope, call, outermost));
            };
            let at = ext(self.module, at).filter(|it| it.opcode == Debug::DebugInlinedAt.0)?;
            (outermost, next) = (function_of(self.module, at.id("Scope"))?, at.id("Inlined"));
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
            .filter(|&it| is(module, it, Debug::DebugFunction));
        let description = stated.or_else(|| {
            module
                .subtree(function)
                .find_map(|inst| self.frame(inst))
                .map(|frame| frame.2)
        });
        let description =
            description.filter(|&it| *state.attached.borrow_mut().entry(it).or_insert(id) == id);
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
        let file = description.and_then(|it| file_of(ext(module, it)?));
        let subprogram = description
            .map(|it| Subprogram {
                node: self.reference(it),
                description,
                file,
            })
            .or_else(made_up);
        state.last.take();
        state.sites.borrow_mut().clear();
        state.current.replace(subprogram.clone());
        subprogram.map_or(String::new(), |it| format!(" !dbg {}", it.node))
    }

    /// What the locations in a scope have in common. It is by default the function's own.
    fn site(&self, frame: Option<Frame>) -> Option<Rc<Site>> {
        let subprogram = self.debug.current.borrow();
        let subprogram = subprogram.as_ref()?;
        let mut sites = self.debug.sites.borrow_mut();
        let site = sites.entry(frame).or_insert_with(|| {
            let (scope, file) = match frame {
                Some((scope, _)) => (
                    self.reference(scope),
                    ext(self.module, scope).and_then(file_of),
                ),
                None => (subprogram.node.clone(), subprogram.file),
            };
            let call = frame
                .and_then(|frame| frame.1)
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
            .map(|it| Some(it.file))
            .filter(|&file| file != site.file && name(file) != name(site.file));
        let block = elsewhere.map(|file| {
            let scope = &site.scope;
            let file = self.file(file);
            self.metadata.share(format!(
                "!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)"
            ))
        });
        let (line, column) = line.map_or((0, 0), |it| {
            (
                it.line,
                if it.column > u16::MAX.into() {
                    0
                } else {
                    it.column
                },
            )
        });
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
            .filter(|frame| Some(frame.2) == own)
            .map(|frame| (frame.0, frame.1))
    }

    /// Gives its line and its scope to the instructions that `inst` becomes.
    pub fn locate(&self, inst: InstId) {
        let position = self.module.position(inst);
        let mut last = self.debug.last.borrow_mut();
        if last.as_ref().is_none_or(|last| last.0 != position.scope) {
            *last = Some((position.scope, self.site(self.own_frame(inst))));
        }
        let site = last.as_ref().and_then(|last| last.1.as_deref());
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
            let it = ext(self.module, id)?;
            let literal = |&word: &u32| {
                if it.set == ExtSet::ShaderDebugInfo {
                    self.bits(word)
                } else {
                    Some(word.into())
                }
            };
            let words = it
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
    pub fn describe_variable(&self, inst: InstId, it: ExtInst<'_>) {
        let [variable, value, expression, rest] =
            [0, 1, 2, 3].map(|at| Id::new(*it.operands.get(at)?));
        let variable = variable.and_then(|id| ext(self.module, id)?.id("Variable").or(Some(id)));
        let Some(variable) = variable.filter(|&id| is(self.module, id, Debug::DebugLocalVariable))
        else {
            return;
        };
        let home = ext(self.module, variable).and_then(|it| it.id("Parent"));
        let Some(function) = function_of(self.module, home) else {
            return;
        };
        let own = self
            .debug
            .current
            .borrow()
            .as_ref()
            .and_then(|it| it.description);
        // The location must be in the variable's own function.
        let frame = self
            .own_frame(inst)
            .filter(|frame| function_of(self.module, Some(frame.0)) == Some(function));
        let Some(frame) = frame.or(home
            .filter(|_| own == Some(function))
            .map(|home| (home, None)))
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
            it.opcode == Debug::DebugDeclare.0 && self.types.target(value.ty).is_some();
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
            &arguments.map(|it| self.val(kind, it)),
        );
    }

    /// Gives every node its text, and returns the named metadata that debug information needs.
    pub fn finish_debug_info(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut units = BTreeMap::from_iter(
            self.debug
                .units
                .iter()
                .map(|&unit| (Some(unit), self.reference(unit))),
        );
        loop {
            while let Some((id, number)) = { self.debug.pending.borrow_mut().pop() } {
                self.metadata.fill(
                    number,
                    ext(self.module, id).map_or("!{}".into(), |it| self.describe(id, it)),
                );
            }
            let Some((number, file)) = self
                .debug
                .spare_unit
                .borrow()
                .clone()
                .filter(|_| units.is_empty())
            else {
                break;
            };
            units.insert(None, format!("!{number}"));
            self.metadata.fill(number, self.unit(None, None, file));
        }
        let dwarf = self
            .debug
            .units
            .first()
            .and_then(|&unit| ext(self.module, unit)?.number("DWARF Version"));
        let flags = [
            format!(
                "i32 7, !\"Dwarf Version\", i32 {}",
                dwarf.unwrap_or(4).clamp(2, 5)
            ),
            "i32 2, !\"Debug Info Version\", i32 3".into(),
        ];
        let flags = flags
            .iter()
            .filter(|_| !units.is_empty())
            .map(|flag| self.tuple([flag]))
            .collect();
        vec![
            ("llvm.dbg.cu", units.into_values().collect()),
            ("llvm.module.flags", flags),
        ]
    }
}
