//! Metadata nodes: those of the module, and those for decorations that LLVM has no word for.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;
use spirula_binary::Text;
use spirula_spec::{
    AddressingModel, Enumerant, ExecutionMode, MemoryModel, OperandKind, Scope, SourceLanguage,
};

use super::prelude::*;

/// The name of some named metadata, and its nodes.
pub type Named = (&'static str, Vec<String>);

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
        for (text, number) in self.numbers.take() {
            self.fill(number, text);
        }
        let mut listing = String::from('\n');
        for (number, text) in self.texts.take().iter().enumerate() {
            _ = writeln!(listing, "!{number} = {text}");
        }
        listing
    }
}

pub fn string(text: impl AsRef<[u8]>) -> String {
    format!("!{}", quote(text))
}

impl Translator<'_> {
    pub fn tuple(&self, items: impl IntoIterator<Item = impl Display>) -> String {
        self.metadata.share(format!("!{{{}}}", joined(items)))
    }

    pub fn ints(&self, words: impl IntoIterator<Item = u32>) -> impl Iterator<Item = String> {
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
                .map(|parameter| parameter.kind)
        };
        let mut items: Vec<String> = self.ints([decoration.0]).collect();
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
                    .filter(|_| constant() != Some(Scope::Invocation.0));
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
        let list: Vec<String> = self
            .module
            .decorations(id)
            .filter(|stated| stated.member.is_none() && !is_spelled(stated.decoration))
            .filter_map(|stated| self.decoration(stated.decoration, stated.parameters))
            .map(|items| self.tuple(items))
            .collect();
        (!list.is_empty()).then(|| self.tuple(list))
    }

    /// Each execution mode of an entry point, with its operands as literals.
    pub fn modes(&self, entry: Id) -> impl Iterator<Item = (ExecutionMode, Vec<u32>)> {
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

    /// Writes the module's named metadata.
    pub fn named_metadata(&self) -> Result<()> {
        let mut named = self.finish_debug_info();
        named.extend(self.source_metadata());
        named.push(("spirv.ExecutionMode", self.other_modes()?));
        named.push(("spirv.MemberDecorations", self.member_decorations()));
        named.retain(|(_, nodes)| !nodes.is_empty());
        let mut modes = self
            .kernels()
            .flat_map(|(_, entry_point)| self.modes(entry_point));
        if modes.all(|(mode, _)| mode != ExecutionMode::ContractionOff) {
            named.push(("opencl.enable.FP_CONTRACT", Vec::new()));
        }
        self.print("");
        for (name, nodes) in named {
            self.print(format_args!("!{name} = !{{{}}}", joined(nodes)));
        }
        Ok(())
    }

    /// The memory model, and the source's language, version and extensions.
    fn source_metadata(&self) -> Vec<Named> {
        let pair = |numbers: [u32; 2]| vec![self.tuple(self.ints(numbers))];
        let addressing = if self.size == I64 {
            AddressingModel::Physical64
        } else {
            AddressingModel::Physical32
        };
        let source = self
            .module
            .views::<view::Source<'_>>(Section::Sources)
            .find(|source| source.source_language != SourceLanguage::Unknown);
        let (language, version) = source.map_or((SourceLanguage::Unknown, 0), |source| {
            (source.source_language, source.version)
        });
        // Built-in functions go by their names in OpenCL C, whatever the source was. Its version
        // 1.2 is 102000.
        let is_opencl = language == SourceLanguage::OpenCL_C && version >= 100_000;
        let opencl_version = if is_opencl {
            [version / 100_000, version / 1000 % 100]
        } else {
            [2, 0]
        };
        let spir_version = if is_opencl && version < 200_000 {
            [1, 2]
        } else {
            [2, 0]
        };
        let extensions = self
            .module
            .views::<view::SourceExtension<'_>>(Section::Sources)
            .map(|source| string(source.extension.to_bytes()));
        vec![
            (
                "spirv.MemoryModel",
                pair([addressing.0, MemoryModel::OpenCL.0]),
            ),
            ("spirv.Source", pair([language.0, version])),
            ("opencl.ocl.version", pair(opencl_version)),
            ("opencl.spir.version", pair(spir_version)),
            ("opencl.used.extensions", vec![self.tuple(extensions)]),
        ]
    }

    /// Each kernel's function, and the function that its entry point names, which may wrap it.
    fn kernels(&self) -> impl Iterator<Item = (Id, Id)> {
        self.module.functions().filter_map(|function| {
            let id = self.module.inst(function).result()?;
            Some((id, self.survey.kernels.get(id)?.entry_point))
        })
    }

    /// A node for each execution mode that has no metadata of its own.
    fn other_modes(&self) -> Result<Vec<String>> {
        let mut nodes = Vec::new();
        for (kernel, entry_point) in self.kernels() {
            for (mode, operands) in self.modes(entry_point) {
                let has_own = KERNEL_MODES.name(mode).is_some()
                    || matches!(
                        mode,
                        ExecutionMode::VecTypeHint | ExecutionMode::ContractionOff
                    );
                if !has_own {
                    let mut items = vec![self.value(kernel.get())?.to_string()];
                    items.extend(self.ints([mode.0].into_iter().chain(operands)));
                    nodes.push(self.tuple(items));
                }
            }
        }
        Ok(nodes)
    }

    /// A node for each decoration of a struct's member: the struct, the member and the decoration.
    fn member_decorations(&self) -> Vec<String> {
        let mut nodes = Vec::new();
        for structure in self.module.views::<view::TypeStruct<'_>>(Section::Globals) {
            let Ok(ty) = self.ty(structure.result) else {
                continue;
            };
            for stated in self.module.decorations(structure.result.id()) {
                if let Some(member) = stated.member
                    && let Some(items) = self.decoration(stated.decoration, stated.parameters)
                {
                    let owner = [self.val(ty, "undef").to_string(), format!("i32 {member}")];
                    nodes.push(self.tuple(owner.into_iter().chain(items)));
                }
            }
        }
        nodes
    }
}
