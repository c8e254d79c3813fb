//! Entry points, execution modes, and what the module's named metadata says.

use std::collections::BTreeMap;

use spirula_spec::{AddressingModel, ExecutionMode, ExecutionModel, MemoryModel, SourceLanguage};

use super::prelude::*;

/// A kernel's execution modes, each with its operands.
type Modes = BTreeMap<ExecutionMode, Vec<u32>>;

impl<'m> Translator<'m> {
    /// The operands of each entry of some named metadata.
    pub fn entries(&self, name: &str) -> impl Iterator<Item = Vec<&'m Meta<'m>>> {
        let source = self.source;
        source
            .items(source.named.get(name))
            .map(move |entry| source.items(Some(entry)).collect())
    }

    /// The execution modes that `!spirv.ExecutionMode` gives to each function, by its index.
    pub fn stated_modes(&self) -> BTreeMap<usize, Modes> {
        let mut modes = BTreeMap::<usize, Modes>::new();
        for entry in self.entries("spirv.ExecutionMode") {
            if let [Meta::Value(function), mode, operands @ ..] = &entry[..]
                && let Some(function) = self.source.function_of(function)
                && let Some(mode) = mode.number()
            {
                let operands = self.words(operands.iter().copied());
                modes
                    .entry(function)
                    .or_default()
                    .insert(ExecutionMode(mode as u32), operands);
            }
        }
        modes
    }

    /// Declares `id` as a kernel's entry point, with `modes` and those that its metadata implies.
    pub fn entry_point(&self, function: &'m Function<'m>, id: u32, mut modes: Modes) {
        let name = unquote(function.name);
        self.push(
            Section::EntryPoints,
            Op::EntryPoint,
            (ExecutionModel::Kernel, id, &*name),
        );
        self.add_implied_modes(function, &mut modes);
        for (mode, operands) in modes {
            self.push(Section::Modes, Op::ExecutionMode, (id, mode, operands));
        }
        for kind in KERNEL_STRINGS {
            let items = || self.source.items(function.attributes.meta(kind));
            if items().any(|item| !item.text().is_empty()) {
                let list: String = items().map(|item| item.text() + ",").collect();
                self.string(&format!("{kind}.{name}.{list}"));
            }
        }
    }

    fn add_implied_modes(&self, function: &'m Function<'m>, modes: &mut Modes) {
        for (name, mode) in KERNEL_MODES.iter() {
            let Some(sizes) = function.attributes.meta(name) else {
                continue;
            };
            let count = if mode == ExecutionMode::SubgroupSize {
                1
            } else {
                3
            };
            let mut operands = self.words(self.source.items(Some(sizes)));
            operands.resize(count, 1);
            modes.insert(mode, operands);
        }
        let hint = function.attributes.meta("vec_type_hint");
        if let Some(Meta::Value(hint)) = self.source.items(hint).next() {
            modes.insert(ExecutionMode::VecTypeHint, vec![self.vector_hint(hint.ty)]);
        }
        // LLVM fuses only where it is told that it may, and SPIR-V unless it is told not to.
        if !self.source.named.contains_key("opencl.enable.FP_CONTRACT") {
            modes.insert(ExecutionMode::ContractionOff, Vec::new());
        }
    }

    /// The operand of `VecTypeHint`: the number of components, above the code of their type.
    fn vector_hint(&self, ty: Ty) -> u32 {
        let component = (self.types.is_float(ty), self.types.bits(ty));
        let code = HINTED_TYPES.iter().position(|&hinted| hinted == component);
        let count = match self.types.count(ty) {
            0 | 1 => 0,
            count => count,
        };
        count << 16 | code.unwrap_or_default() as u32
    }

    /// Writes what concerns the whole module. It comes last, once the entry points and the source
    /// files are known.
    pub fn preamble(&self) {
        let addressing = if self.size == I64 {
            AddressingModel::Physical64
        } else {
            AddressingModel::Physical32
        };
        self.push(
            Section::MemoryModel,
            Op::MemoryModel,
            (addressing, MemoryModel::OpenCL),
        );
        if self.section(Section::EntryPoints).is_empty() {
            self.need(Capability::Linkage);
        }
        let (language, version) = self.source_language();
        self.write_sources(language, version);
        for name in ["opencl.used.extensions", "spirv.SourceExtension"] {
            for extension in self.entries(name).flatten() {
                self.push(Section::Sources, Op::SourceExtension, &*extension.text());
            }
        }
        for entry in self.entries("spirv.MemberDecorations") {
            if let [Meta::Value(owner), rest @ ..] = &entry[..] {
                let operands = (self.ty(owner.ty), self.words(rest.iter().copied()));
                self.push(Section::Annotations, Op::MemberDecorate, operands);
            }
        }
    }

    /// The language and its version, for `OpSource`.
    fn source_language(&self) -> (SourceLanguage, u32) {
        let first_two_words = |name| {
            let entry = self.entries(name).next()?;
            Some(self.words(entry.into_iter().take(2)))
        };
        if let Some(&[language, version]) = first_two_words("spirv.Source").as_deref() {
            return (SourceLanguage(language), version);
        }
        match first_two_words("opencl.ocl.version").as_deref() {
            Some(&[major @ ..1000, minor @ ..100]) => {
                (SourceLanguage::OpenCL_C, major * 100_000 + minor * 1000)
            }
            _ => (SourceLanguage::Unknown, 0),
        }
    }
}
