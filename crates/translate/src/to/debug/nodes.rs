//! The node for each kind of debug instruction.

use spirula_ir::ExtInst;
use spirula_spec::{ExtSet, ShaderDebugInfoOp as Debug, StorageClass};

use super::{Field, MAX_CHAIN, ext, file_of, is, node};
use crate::to::prelude::*;

/// One debug instruction, whose operands become the fields of its node.
///
/// Naming another node gives that its number, so the order in which fields are made is the order of
/// the numbers.
struct Described<'a> {
    translator: &'a Translator<'a>,
    id: Id,
    inst: ExtInst<'a>,
}

impl Translator<'_> {
    /// The text of a debug instruction's node.
    pub fn describe(&self, id: Id, inst: ExtInst<'_>) -> String {
        Described {
            translator: self,
            id,
            inst,
        }
        .node()
    }

    /// The lengths of an array, a vector or a matrix, where they are known.
    fn lengths(&self, ty: ExtInst<'_>) -> Vec<Option<u64>> {
        if Debug(ty.opcode) != Debug::DebugTypeArray {
            let count = ty.number("Component Count").or(ty.number("Vector Count"));
            return count.into_iter().map(|count| Some(count.into())).collect();
        }
        // llvm-spirv follows the counts with lower bounds, which in C are all `DebugInfoNone`.
        repeated(ty, "Component Counts")
            .enumerate()
            .filter(|&(index, id)| index == 0 || !is(self.module, id, Debug::DebugInfoNone))
            .map(|(_, id)| self.constants.bits(id))
            .collect()
    }

    /// A type's size in bits, or 0 if that is not known. It is that of the first type inside it which
    /// has a size, times the lengths on the way.
    fn size_in_bits(&self, ty: ExtInst<'_>) -> u64 {
        let inner = |ty: &ExtInst<'_>| {
            let id = ty
                .id("Base Type")
                .or(ty.id("Vector Type"))
                .or(ty.id("Target"))?;
            ext(self.module, id)
        };
        let mut factor = 1u64;
        for ty in std::iter::successors(Some(ty), inner).take(MAX_CHAIN) {
            let size = match Debug(ty.opcode) {
                Debug::DebugTypePointer => Some(self.types.bits(self.size).into()),
                _ => ty.id("Size").and_then(|id| self.constants.bits(id)),
            };
            if let Some(size) = size {
                return factor.saturating_mul(size);
            }
            for length in self.lengths(ty) {
                let is_padded = length == Some(3) && Debug(ty.opcode) == Debug::DebugTypeVector;
                factor = factor.saturating_mul(if is_padded { 4 } else { length.unwrap_or(0) });
            }
        }
        0
    }
}

impl Described<'_> {
    fn node(&self) -> String {
        let inst = self.inst;
        match Debug(inst.opcode) {
            Debug::DebugCompilationUnit => {
                self.translator
                    .unit(Some(self.id), inst.number("Language"), self.file_node())
            }
            Debug::DebugTypeBasic => match encoding(inst) {
                Some(encoding) => node(
                    "DIBasicType",
                    &[self.name(), self.size(), ("encoding", encoding.into())],
                ),
                None => node(
                    "DIBasicType",
                    &[tag("DW_TAG_unspecified_type"), self.name(), self.size()],
                ),
            },
            Debug::DebugTypePointer => self.pointer(),
            Debug::DebugTypeQualifier => {
                let qualifier = inst
                    .number("Type Qualifier")
                    .and_then(|code| QUALIFIERS.name(code));
                derived(&[
                    tag(qualifier.unwrap_or("DW_TAG_const_type")),
                    self.base_type("Base Type"),
                ])
            }
            Debug::DebugTypedef => derived(&[
                tag("DW_TAG_typedef"),
                self.name(),
                self.scope(),
                self.file(),
                self.line(),
                self.base_type("Base Type"),
            ]),
            Debug::DebugTypeMember => {
                let base_type = self.base_type("Type");
                derived(&[
                    tag("DW_TAG_member"),
                    self.name(),
                    self.scope(),
                    self.file(),
                    self.line(),
                    base_type,
                    ("size", self.constant("Size")),
                    ("offset", self.constant("Offset")),
                    self.flags(),
                ])
            }
            Debug::DebugTypeInheritance => derived(&[
                tag("DW_TAG_inheritance"),
                ("scope", self.type_node("Child")),
                self.base_type("Parent"),
                ("offset", self.constant("Offset")),
                self.flags(),
            ]),
            Debug::DebugTypePtrToMember => derived(&[
                tag("DW_TAG_ptr_to_member_type"),
                self.base_type("Member Type"),
                ("extraData", self.type_node("Parent")),
            ]),
            Debug::DebugTypeArray => self.sequence("Base Type", ""),
            Debug::DebugTypeVector => self.sequence("Base Type", "DIFlagVector"),
            Debug::DebugTypeMatrix => self.sequence("Vector Type", ""),
            Debug::DebugTypeFunction => self.function_type(),
            Debug::DebugTypeEnum => self.enumeration(),
            Debug::DebugTypeComposite => distinct(self.composite()),
            Debug::DebugGlobalVariable => distinct(self.global_variable()),
            Debug::DebugFunction => distinct(self.subprogram()),
            Debug::DebugLexicalBlock if inst.id("Name").is_some() => {
                node("DINamespace", &[self.name(), self.scope()])
            }
            Debug::DebugLexicalBlock => {
                let has_line = inst.number("Line") != Some(0);
                let column = if has_line {
                    self.short_number("Column")
                } else {
                    String::new()
                };
                distinct(node(
                    "DILexicalBlock",
                    &[self.scope(), self.file(), self.line(), ("column", column)],
                ))
            }
            Debug::DebugLexicalBlockDiscriminator => format!(
                "!DILexicalBlockFile(scope: {}, file: {}, discriminator: {})",
                self.translator.scope_reference(inst),
                self.file_node(),
                self.number("Discriminator")
            ),
            Debug::DebugInlinedAt => {
                let reference = |name| {
                    inst.id(name)
                        .map_or(String::new(), |id| self.translator.reference(id))
                };
                let outer = reference("Inlined");
                let scope = reference("Scope");
                distinct(node(
                    "DILocation",
                    &[self.line(), ("scope", scope), ("inlinedAt", outer)],
                ))
            }
            Debug::DebugLocalVariable => node(
                "DILocalVariable",
                &[
                    self.name(),
                    ("arg", self.short_number("Arg Number")),
                    self.scope(),
                    self.file(),
                    self.line(),
                    ("type", self.type_node("Type")),
                    self.flags(),
                ],
            ),
            _ => node(
                "DIBasicType",
                &[tag("DW_TAG_unspecified_type"), ("name", quote(inst.name()))],
            ),
        }
    }

    fn pointer(&self) -> String {
        let class = self.inst.number("Storage Class").map(StorageClass);
        let space = SPACES.iter().position(|&known| Some(known) == class);
        let kind = if self.has_flag(DEBUG_LVALUE) {
            "DW_TAG_reference_type"
        } else if self.has_flag(DEBUG_RVALUE) {
            "DW_TAG_rvalue_reference_type"
        } else {
            "DW_TAG_pointer_type"
        };
        derived(&[
            tag(kind),
            self.base_type("Base Type"),
            self.size(),
            self.flags(),
            ("dwarfAddressSpace", space.unwrap_or(0).to_string()),
        ])
    }

    /// An array, a vector or a matrix, whose operand `element` has the type of its parts.
    fn sequence(&self, element: &str, flags: &str) -> String {
        let subrange = |length: Option<u64>| {
            let count = length.map_or(-1, |length| (length as i64).max(-1));
            self.translator
                .metadata
                .share(format!("!DISubrange(count: {count})"))
        };
        let elements = self
            .translator
            .tuple(self.translator.lengths(self.inst).into_iter().map(subrange));
        node(
            "DICompositeType",
            &[
                tag("DW_TAG_array_type"),
                self.base_type(element),
                self.size(),
                ("flags", flags.into()),
                ("elements", elements),
            ],
        )
    }

    fn function_type(&self) -> String {
        // One set's grammar misspells the operand's name.
        let parameters =
            repeated(self.inst, "Parameter Types").chain(repeated(self.inst, "Paramter Types"));
        let ids = self.inst.id("Return Type").into_iter().chain(parameters);
        let types = self
            .translator
            .tuple(ids.map(|id| self.translator.type_reference(Some(id))));
        node("DISubroutineType", &[self.flags(), ("types", types)])
    }

    fn enumeration(&self) -> String {
        let translator = self.translator;
        let operands: Vec<Id> = repeated(self.inst, "Value, Name, Value, Name, ...").collect();
        let (pairs, _) = operands.as_chunks();
        let enumerator = |&[value, name]: &[Id; 2]| {
            let value = translator
                .value(value.get())
                .ok()
                .and_then(|value| value.text.parse::<i64>().ok());
            let name = quote(&*translator.module.string(name).unwrap_or_default());
            translator.metadata.share(format!(
                "!DIEnumerator(name: {name}, value: {})",
                value.unwrap_or(0)
            ))
        };
        let elements = translator.tuple(pairs.iter().map(enumerator));
        node(
            "DICompositeType",
            &[
                tag("DW_TAG_enumeration_type"),
                self.name(),
                self.scope(),
                self.file(),
                self.line(),
                self.base_type("Underlying Type"),
                self.size(),
                self.flags(),
                ("elements", elements),
            ],
        )
    }

    fn composite(&self) -> String {
        let translator = self.translator;
        let is_member = |&id: &Id| {
            is(translator.module, id, Debug::DebugTypeMember)
                || is(translator.module, id, Debug::DebugTypeInheritance)
        };
        let members = repeated(self.inst, "Members").filter(is_member);
        let elements = translator.tuple(members.map(|id| translator.reference(id)));
        let kind = self
            .inst
            .number("Tag")
            .and_then(|code| COMPOSITES.name(code));
        node(
            "DICompositeType",
            &[
                tag(kind.unwrap_or("DW_TAG_structure_type")),
                self.name(),
                self.scope(),
                self.file(),
                self.line(),
                self.size(),
                self.flags(),
                ("elements", elements),
                ("identifier", self.string("Linkage Name")),
            ],
        )
    }

    /// LLVM wants a global to have a type and a scope.
    fn global_variable(&self) -> String {
        let translator = self.translator;
        let mut ty = self.type_node("Type");
        if ty == "null" {
            ty = translator
                .metadata
                .share("!DIBasicType(tag: DW_TAG_unspecified_type)".into());
        }
        let mut scope = translator.scope_reference(self.inst);
        if scope == "null" {
            scope = translator.unit_reference(Some(self.id), None);
        }
        node(
            "DIGlobalVariable",
            &[
                self.name(),
                ("linkageName", self.string("Linkage Name")),
                ("scope", scope),
                self.file(),
                self.line(),
                ("type", ty),
                ("isLocal", self.has_flag(DEBUG_LOCAL).to_string()),
                ("isDefinition", self.has_flag(DEBUG_DEFINITION).to_string()),
            ],
        )
    }

    fn subprogram(&self) -> String {
        let translator = self.translator;
        let ty = match self.inst.id("Type") {
            Some(ty) if is(translator.module, ty, Debug::DebugTypeFunction) => {
                translator.reference(ty)
            }
            _ => translator.untyped(),
        };
        let kinds: Vec<&str> = SUBPROGRAM_FLAGS
            .iter()
            .filter(|&(_, flag)| (self.flag_bits() | DEBUG_DEFINITION) & flag != 0)
            .map(|(name, _)| name)
            .collect();
        let locals = translator.debug.locals.get(&self.id).into_iter().flatten();
        let locals: Vec<String> = locals.map(|&local| translator.reference(local)).collect();
        let mut scope = translator.scope_reference(self.inst);
        if scope == "null" {
            scope = self.file_node();
        }
        node(
            "DISubprogram",
            &[
                self.name(),
                ("linkageName", self.string("Linkage Name")),
                ("scope", scope),
                self.file(),
                self.line(),
                ("type", ty),
                ("scopeLine", self.number("Scope Line")),
                self.flags(),
                ("spFlags", kinds.join(" | ")),
                (
                    "unit",
                    translator.unit_reference(Some(self.id), file_of(self.inst)),
                ),
                ("retainedNodes", translator.tuple(locals)),
            ],
        )
    }

    // The fields that many kinds of node have.

    fn name(&self) -> Field {
        ("name", self.string("Name"))
    }

    fn scope(&self) -> Field {
        ("scope", self.translator.scope_reference(self.inst))
    }

    fn file(&self) -> Field {
        ("file", self.file_node())
    }

    fn line(&self) -> Field {
        ("line", self.number("Line"))
    }

    fn size(&self) -> Field {
        ("size", self.translator.size_in_bits(self.inst).to_string())
    }

    fn base_type(&self, operand: &str) -> Field {
        ("baseType", self.type_node(operand))
    }

    fn flags(&self) -> Field {
        // The two lowest bits are one number: protected, private or public.
        const ACCESS_BITS: u32 = 3;
        let is_set = |flag: u32| match flag {
            ..=ACCESS_BITS => self.flag_bits() & ACCESS_BITS == flag,
            _ => self.has_flag(flag),
        };
        let names: Vec<&str> = DEBUG_FLAGS
            .iter()
            .filter(|&(_, flag)| is_set(flag))
            .map(|(name, _)| name)
            .collect();
        ("flags", names.join(" | "))
    }

    // Operands, by their names in the grammar.

    fn flag_bits(&self) -> u32 {
        self.inst
            .number("Flags")
            .or(self.inst.number("Literal Flags"))
            .unwrap_or(0)
    }

    fn has_flag(&self, flag: u32) -> bool {
        self.flag_bits() & flag != 0
    }

    fn string(&self, operand: &str) -> String {
        quote(&*self.inst.string(operand).unwrap_or_default())
    }

    fn number(&self, operand: &str) -> String {
        self.inst.number(operand).unwrap_or(0).to_string()
    }

    /// A number that LLVM keeps in 16 bits. A larger one is left out.
    fn short_number(&self, operand: &str) -> String {
        let number = self
            .inst
            .number(operand)
            .and_then(|number| u16::try_from(number).ok());
        number.unwrap_or(0).to_string()
    }

    fn constant(&self, operand: &str) -> String {
        let bits = self
            .inst
            .id(operand)
            .and_then(|id| self.translator.constants.bits(id));
        bits.unwrap_or(0).to_string()
    }

    fn type_node(&self, operand: &str) -> String {
        self.translator.type_reference(self.inst.id(operand))
    }

    fn file_node(&self) -> String {
        self.translator.file(file_of(self.inst))
    }
}

fn tag(name: &str) -> Field {
    ("tag", name.into())
}

fn derived(fields: &[Field]) -> String {
    node("DIDerivedType", fields)
}

/// A node that LLVM must not merge with an equal one.
fn distinct(node: String) -> String {
    format!("distinct {node}")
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
