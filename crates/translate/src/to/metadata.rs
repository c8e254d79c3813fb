//! Metadata: of kernels, of the module, and for the decorations that LLVM has no word for.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;
use spirula_binary::Text;
use spirula_spec::{
    Enumerant, ExecutionMode, FunctionParameterAttribute as Parameter, OperandKind, SourceLanguage,
};

use super::prelude::*;
use crate::builtin::{ACCESS, C, Class};

/// The numbered nodes.
#[derive(Default)]
pub struct Nodes {
    texts: RefCell<Vec<String>>,
    numbers: RefCell<FxHashMap<String, usize>>,
}

impl Nodes {
    /// A number, whose text is given later.
    pub fn reserve(&self) -> usize {
        let mut texts = self.texts.borrow_mut();
        texts.push(String::new());
        texts.len() - 1
    }

    pub fn fill(&self, number: usize, text: String) {
        self.texts.borrow_mut()[number] = text;
    }

    /// A reference to the one node with this text.
    pub fn share(&self, text: String) -> String {
        let number = *self
            .numbers
            .borrow_mut()
            .entry(text)
            .or_insert_with(|| self.reserve());
        format!("!{number}")
    }

    /// Every node, each on a line.
    pub fn listing(&self) -> String {
        self.numbers
            .take()
            .into_iter()
            .for_each(|(text, number)| self.fill(number, text));
        let mut listing = String::from('\n');
        self.texts
            .take()
            .iter()
            .zip(0..)
            .for_each(|(text, number)| _ = writeln!(listing, "!{number} = {text}"));
        listing
    }
}

fn string(text: impl AsRef<[u8]>) -> String {
    format!("!{}", quote(text))
}

impl Translator<'_> {
    pub fn tuple(&self, items: impl IntoIterator<Item = impl Display>) -> String {
        self.metadata.share(format!("!{{{}}}", joined(items)))
    }

    fn ints(&self, words: impl IntoIterator<Item = u32>) -> impl Iterator<Item = String> {
        words.into_iter().map(|word| format!("i32 {}", word as i32))
    }

    /// A decoration's number and operands. One that takes a constant becomes its twin that takes a literal.
    fn decoration(&self, decoration: Decoration, parameters: &[u32]) -> Option<Vec<String>> {
        let constant = || self.bits(*parameters.first()?).map(|bits| bits as u32);
        let kinds = || {
            decoration
                .info()
                .into_iter()
                .flat_map(|info| info.parameters)
                .map(|it| it.kind)
        };
        let mut items = Vec::from_iter(self.ints([decoration.0]));
        match decoration {
            Decoration::MaxByteOffsetId => {
                return self.decoration(Decoration::MaxByteOffset, &[constant()?]);
            }
            Decoration::AlignmentId => {
                return self.decoration(Decoration::Alignment, &[constant()?]);
            }
            // What is uniform in any scope but an invocation's is so in a subgroup.
            Decoration::UniformId => {
                return self
                    .decoration(Decoration::Uniform, &[])
                    .filter(|_| constant() != Some(4));
            }
            _ if kinds().any(OperandKind::is_id_use) => return None,
            _ => {}
        }
        let mut rest = parameters;
        let mut kinds = kinds();
        while let Some(&word) = rest.first() {
            let text =
                Text::read(rest).filter(|_| kinds.next() == Some(OperandKind::LiteralString));
            items.extend(
                text.map(|text| string(text.to_bytes()))
                    .or_else(|| self.ints([word]).next()),
            );
            rest = &rest[text.map_or(1, |text| text.words().len())..];
        }
        Some(items)
    }

    /// The list of an id's decorations, but for `spelled` and those that always have a word in LLVM.
    pub fn decorations(&self, id: Id, spelled: &[Decoration]) -> Option<String> {
        let is_declared = matches!(
            self.module.op_of(id),
            Op::Variable | Op::FunctionParameter | Op::Function
        );
        let is_spelled = |decoration| match decoration {
            Decoration::LinkageAttributes | Decoration::FuncParamAttr => true,
            Decoration::Alignment | Decoration::AlignmentId => is_declared,
            _ => spelled.contains(&decoration),
        };
        let stated = self
            .module
            .decorations(id)
            .filter(|it| it.member.is_none() && !is_spelled(it.decoration));
        let list = Vec::from_iter(
            stated
                .filter_map(|it| self.decoration(it.decoration, it.parameters))
                .map(|it| self.tuple(it)),
        );
        (!list.is_empty()).then(|| self.tuple(list))
    }

    /// Each execution mode of an entry point, with its operands as literals.
    fn modes(&self, entry: Id) -> impl Iterator<Item = (ExecutionMode, Vec<u32>)> {
        let stated = self
            .survey
            .modes
            .get(entry)
            .into_iter()
            .flatten()
            .map(|&inst| self.module.inst(inst));
        stated.filter_map(|inst| {
            let [_, mode, operands @ ..] = inst.arguments() else {
                return None;
            };
            let mode = match ExecutionMode(*mode) {
                ExecutionMode::LocalSizeId => ExecutionMode::LocalSize,
                ExecutionMode::LocalSizeHintId => ExecutionMode::LocalSizeHint,
                ExecutionMode::SubgroupsPerWorkgroupId => ExecutionMode::SubgroupsPerWorkgroup,
                mode => mode,
            };
            let literal = |&word| {
                if inst.op() == Op::ExecutionModeId {
                    self.bits(word).unwrap_or(0) as u32
                } else {
                    word
                }
            };
            Some((mode, operands.iter().map(literal).collect()))
        })
    }

    /// What is attached to a function, each after a space.
    pub fn function_metadata(&self, function: InstId, id: Id) -> Result<String> {
        let parameters = Vec::from_iter(
            self.module
                .parameters(function)
                .filter_map(|inst| self.module.inst(inst).result()),
        );
        let spelled = [
            Decoration::MaxByteOffset,
            Decoration::MaxByteOffsetId,
            Decoration::Restrict,
        ];
        let lists = Vec::from_iter(parameters.iter().map(|&it| self.decorations(it, &spelled)));
        let mut attached = Vec::from_iter(
            self.decorations(id, &spelled)
                .map(|list| ("spirv.Decorations", list)),
        );
        if lists.iter().any(Option::is_some) {
            let lists = Vec::from_iter(
                lists
                    .into_iter()
                    .map(|list| list.unwrap_or_else(|| self.tuple([""; 0]))),
            );
            attached.push(("spirv.ParameterDecorations", self.tuple(lists)));
        }
        if let Some(entry) = self.survey.kernels.get(id) {
            attached.extend(self.argument_metadata(&entry.name.to_str(), &parameters)?);
            for (mode, operands) in self.modes(entry.entry_point) {
                attached.extend(
                    KERNEL_MODES
                        .name(mode)
                        .map(|name| (name, self.tuple(self.ints(operands.clone())))),
                );
                if let ExecutionMode::VecTypeHint = mode
                    && let &[hint] = &operands[..]
                {
                    let &(is_float, bits) = HINTED_TYPES
                        .get(hint as usize & 0xffff)
                        .ok_or_else(|| refusal("this VecTypeHint"))?;
                    let scalar = self.types.intern(if is_float {
                        Type::Float(bits)
                    } else {
                        Type::Int(bits)
                    });
                    let hinted = self.val(self.types.vector(scalar, (hint >> 16).max(1)), "undef");
                    attached.push((
                        "vec_type_hint",
                        self.tuple([hinted.to_string(), format!("i32 {}", u32::from(!is_float))]),
                    ));
                }
            }
        }
        Ok(attached
            .iter()
            .map(|(kind, node)| format!(" !{kind} {node}"))
            .collect())
    }

    /// What OpenCL's runtimes ask about each argument of a kernel.
    fn argument_metadata(
        &self,
        kernel: &str,
        parameters: &[Id],
    ) -> Result<Vec<(&'static str, String)>> {
        let mut columns: [Vec<String>; 5] = Default::default();
        for &id in parameters {
            let ty = self.ty(self.module.type_of(id))?;
            let has = |attribute: Parameter| {
                self.module.decorations(id).any(|it| {
                    it.decoration == Decoration::FuncParamAttr && it.parameters == [attribute.0]
                })
            };
            let (space, pointee) = self.types.target(ty).unwrap_or((PRIVATE, ty));
            let (access, is_pipe) = match self.types.get(ty) {
                Type::Handle(op, _, literals) => (
                    literals.last().and_then(|&it| ACCESS.get(it as usize)),
                    op == Op::TypePipe,
                ),
                _ => (None, false),
            };
            let c = C::of(
                &self.types,
                if has(Parameter::ByVal) { pointee } else { ty },
                Class::signed_if(!has(Parameter::Zext)),
            );
            let qualifiers = [
                (
                    has(Parameter::NoAlias) || self.module.has_decoration(id, Decoration::Restrict),
                    "restrict",
                ),
                (space == CONSTANT, "const"),
                (
                    self.module.has_decoration(id, Decoration::Volatile),
                    "volatile",
                ),
                (is_pipe, "pipe"),
            ];
            let qualifiers =
                Vec::from_iter(qualifiers.iter().filter(|it| it.0).map(|it| it.1)).join(" ");
            let space = format!("i32 {}", if access.is_some() { GLOBAL } else { space });
            let row = [
                space,
                string(access.map_or("none", |it| it.1)),
                string(c.name()),
                string(c.name()),
                string(qualifiers),
            ];
            columns
                .iter_mut()
                .zip(row)
                .for_each(|(column, cell)| column.push(cell));
        }
        for (kind, column) in KERNEL_STRINGS.into_iter().zip([2, 4]) {
            let stated = self
                .survey
                .kernel_strings
                .get(&format!("{kind}.{kernel}"))
                .map(|list| Vec::from_iter(split_types(list).map(string)));
            stated
                .filter(|it| it.len() == parameters.len())
                .into_iter()
                .for_each(|stated| columns[column] = stated);
        }
        let kinds = [
            "kernel_arg_addr_space",
            "kernel_arg_access_qual",
            KERNEL_STRINGS[0],
            "kernel_arg_base_type",
            KERNEL_STRINGS[1],
        ];
        let names = parameters
            .iter()
            .map(|&id| Some(string(&*self.module.name(id)?)))
            .collect::<Option<Vec<_>>>();
        let all = kinds
            .into_iter()
            .zip(columns)
            .chain(names.map(|names| ("kernel_arg_name", names)));
        Ok(all
            .map(|(kind, column)| (kind, self.tuple(column)))
            .collect())
    }

    /// Writes the module's named metadata.
    pub fn named_metadata(&self) -> Result<()> {
        let module = self.module;
        let mut named = self.finish_debug_info();
        let one = |words: &[u32]| vec![self.tuple(self.ints(words.iter().copied()))];
        let source = module
            .views::<view::Source<'_>>(Section::Sources)
            .find(|it| it.source_language != SourceLanguage::Unknown);
        let (language, version) = source.map_or((SourceLanguage::Unknown, 0), |it| {
            (it.source_language, it.version)
        });
        named.push((
            "spirv.MemoryModel",
            one(&[if self.size == I64 { 2 } else { 1 }, 2]),
        ));
        named.push(("spirv.Source", one(&[language.0, version])));
        // Built-in functions go by their names in OpenCL C, whatever the source was.
        let is_opencl = language == SourceLanguage::OpenCL_C && version >= 100_000;
        named.push((
            "opencl.ocl.version",
            one(&if is_opencl {
                [version / 100_000, version / 1000 % 100]
            } else {
                [2, 0]
            }),
        ));
        named.push((
            "opencl.spir.version",
            one(&if is_opencl && version < 200_000 {
                [1, 2]
            } else {
                [2, 0]
            }),
        ));
        let extensions = module.views::<view::SourceExtension<'_>>(Section::Sources);
        named.push((
            "opencl.used.extensions",
            vec![self.tuple(extensions.map(|it| string(it.extension.to_bytes())))],
        ));
        let mut modes = Vec::new();
        let mut members = Vec::new();
        let mut may_contract = true;
        for (id, entry) in module
            .functions()
            .filter_map(|it| module.inst(it).result())
            .filter_map(|id| Some((id, self.survey.kernels.get(id)?)))
        {
            for (mode, operands) in self.modes(entry.entry_point) {
                may_contract &= mode != ExecutionMode::ContractionOff;
                if KERNEL_MODES.name(mode).is_none()
                    && !matches!(
                        mode,
                        ExecutionMode::VecTypeHint | ExecutionMode::ContractionOff
                    )
                {
                    let rest = self.ints([mode.0].into_iter().chain(operands));
                    modes.push(
                        self.tuple([self.value(id.get())?.to_string()].into_iter().chain(rest)),
                    );
                }
            }
        }
        for id in module
            .views::<view::TypeStruct<'_>>(Section::Globals)
            .map(|it| it.result)
        {
            let Ok(ty) = self.ty(id) else { continue };
            let stated = module.decorations(id.id()).filter_map(|it| {
                Some((it.member?, self.decoration(it.decoration, it.parameters)?))
            });
            let owner =
                |member| [self.val(ty, "undef").to_string(), format!("i32 {member}")].into_iter();
            members.extend(stated.map(|(member, items)| self.tuple(owner(member).chain(items))));
        }
        named.extend([
            ("spirv.ExecutionMode", modes),
            ("spirv.MemberDecorations", members),
        ]);
        named.retain(|it| !it.1.is_empty());
        named.extend(may_contract.then(|| ("opencl.enable.FP_CONTRACT", Vec::new())));
        self.print("");
        named
            .iter()
            .for_each(|(name, nodes)| self.print(format_args!("!{name} = !{{{}}}", joined(nodes))));
        Ok(())
    }
}

/// The names in a list that has a comma after each. A template's arguments have commas of their own.
fn split_types(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let pieces = list.split_inclusive(move |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == ',' && depth == 0
    });
    pieces.map(|piece| piece.trim_end_matches(','))
}
