//! Entry points, execution modes, and what the module's named metadata says.

use std::collections::BTreeMap;

use spirula_spec::{AddressingModel, ExecutionMode, ExecutionModel, MemoryModel, SourceLanguage};

use super::prelude::*;

impl<'m> Translator<'m> {
    /// The operands of each entry of some named metadata.
    fn entries(&self, name: &str) -> impl Iterator<Item = Vec<&'m Meta<'m>>> {
        let source = self.source;
        source
            .items(source.named.get(name))
            .map(move |entry| source.items(Some(entry)).collect())
    }

    /// The execution modes that `!spirv.ExecutionMode` gives to each function.
    pub fn stated_modes(&self) -> BTreeMap<(usize, u32), Vec<u32>> {
        let mode = |entry: Vec<&'m Meta<'m>>| {
            let [Meta::Value(function), mode, operands @ ..] = &entry[..] else {
                return None;
            };
            Some((
                (self.source.function_of(function)?, mode.number()? as u32),
                self.words(operands.iter().copied()),
            ))
        };
        self.entries("spirv.ExecutionMode")
            .filter_map(mode)
            .collect()
    }

    /// Declares `id` as the entry point for a kernel, whose execution modes join `modes`.
    pub fn kernel(&self, index: usize, id: u32, modes: &BTreeMap<(usize, u32), Vec<u32>>) {
        let function = &self.source.functions[index];
        let (name, list) = (unquote(function.name), |name| {
            self.source.items(function.attributes.meta(name))
        });
        self.push(
            Section::EntryPoints,
            Op::EntryPoint,
            (ExecutionModel::Kernel, id, &*name),
        );
        let stated = modes.range((index, 0)..=(index, u32::MAX));
        let mut modes = BTreeMap::from_iter(
            stated.map(|(key, operands)| (ExecutionMode(key.1), operands.clone())),
        );
        for (name, mode) in KERNEL_MODES
            .iter()
            .filter(|row| function.attributes.meta(row.0).is_some())
        {
            let count = if mode == ExecutionMode::SubgroupSize {
                1
            } else {
                3
            };
            modes.insert(
                mode,
                self.words(list(name))
                    .into_iter()
                    .chain([1; 3])
                    .take(count)
                    .collect(),
            );
        }
        if let Some(Meta::Value(hint)) = list("vec_type_hint").next() {
            let component = (self.types.is_float(hint.ty), self.types.bits(hint.ty));
            let number = HINTED_TYPES
                .iter()
                .position(|&it| it == component)
                .unwrap_or_default() as u32;
            let count = Some(self.types.count(hint.ty))
                .filter(|&count| count > 1)
                .unwrap_or(0);
            modes.insert(ExecutionMode::VecTypeHint, vec![count << 16 | number]);
        }
        // LLVM fuses only where it is told that it may, and SPIR-V unless it is told not to.
        if !self.source.named.contains_key("opencl.enable.FP_CONTRACT") {
            modes.insert(ExecutionMode::ContractionOff, Vec::new());
        }
        modes.iter().for_each(|(&mode, operands)| {
            self.push(Section::Modes, Op::ExecutionMode, (id, mode, operands))
        });
        for kind in KERNEL_STRINGS
            .into_iter()
            .filter(|kind| list(kind).any(|it| !it.text().is_empty()))
        {
            self.string(&format!(
                "{kind}.{name}.{}",
                String::from_iter(list(kind).map(|it| it.text() + ","))
            ));
        }
    }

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
        if self.sections[Section::EntryPoints as usize]
            .borrow()
            .is_empty()
        {
            self.need(Capability::Linkage);
        }
        let first = |name| {
            self.entries(name)
                .next()
                .map(|entry| self.words(entry.into_iter().take(2)))
        };
        let (language, version) = match (
            first("spirv.Source").as_deref(),
            first("opencl.ocl.version").as_deref(),
        ) {
            (Some(&[language, version]), _) => (SourceLanguage(language), version),
            (_, Some(&[major @ ..1000, minor @ ..100])) => {
                (SourceLanguage::OpenCL_C, major * 100_000 + minor * 1000)
            }
            _ => (SourceLanguage::Unknown, 0),
        };
        self.write_sources(language, version);
        for extension in ["opencl.used.extensions", "spirv.SourceExtension"]
            .iter()
            .flat_map(|it| self.entries(it))
            .flatten()
        {
            self.push(Section::Sources, Op::SourceExtension, &*extension.text());
        }
        for entry in self.entries("spirv.MemberDecorations") {
            if let [Meta::Value(owner), rest @ ..] = &entry[..] {
                self.push(
                    Section::Annotations,
                    Op::MemberDecorate,
                    (self.ty(owner.ty), self.words(rest.iter().copied())),
                );
            }
        }
    }
}
