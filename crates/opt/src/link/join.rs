//! Checks that the inputs agree on their version and memory model, and joins them with their ids apart.

use spirula_binary::{
    Binary, Diagnostic, HEADER_WORDS, Header, Id, IdMap, Location, MAX_BYTES, Result,
};
use spirula_ir::{InstId, Module, Section};
use spirula_spec::{Op, OperandKind, Version};

use super::LinkOptions;

/// The way back from a word of the joined module to its input.
pub(super) struct Origins<'a> {
    names: Vec<&'a str>,
    /// Each stretch that was copied: where it starts, its input, and where it starts there.
    stretches: Vec<(u32, usize, u32)>,
}

impl Origins<'_> {
    fn stretch(&self, at: u32) -> (u32, usize, u32) {
        self.stretches[self
            .stretches
            .partition_point(|stretch| stretch.0 <= at)
            .saturating_sub(1)]
    }

    pub fn input_of(&self, at: u32) -> usize {
        self.stretch(at).1
    }

    pub fn locate(&self, at: u32) -> Location {
        let (start, input, original) = self.stretch(at);
        Location::word(at.checked_sub(start).map_or(0, |offset| original + offset))
            .in_file(self.names[input])
    }
}

struct Input<'a> {
    name: &'a str,
    module: Module,
}

pub(super) fn join<'a>(
    binaries: &[(&'a str, &Binary<'_>)],
    options: &LinkOptions,
) -> Result<(Module, Origins<'a>), Vec<Diagnostic>> {
    let mut inputs = Vec::new();
    let mut errors = Vec::new();
    for &(name, binary) in binaries {
        match Module::read(binary) {
            Ok(module) => inputs.push(Input { name, module }),
            Err(mut error) => {
                error
                    .locations
                    .iter_mut()
                    .for_each(|location| location.file = Some(name.into()));
                errors.push(error);
            }
        }
    }
    if binaries.is_empty() {
        errors.push(Diagnostic::usage("usage", "there are no modules to link"));
    }
    if binaries
        .iter()
        .map(|(_, binary)| 4 * binary.words().len())
        .sum::<usize>()
        > MAX_BYTES
    {
        errors.push(Diagnostic::error(
            "limit",
            format!("together the modules are over the limit of {MAX_BYTES} bytes"),
        ));
    }
    let version = inputs
        .iter()
        .map(|input| input.module.version())
        .max()
        .unwrap_or(Version::LATEST);
    let older = inputs
        .iter()
        .filter(|input| input.module.version() < version);
    errors.extend(older.filter_map(|input| input.check_upgrade(version, options).err()));
    errors.extend(check_memory_models(&inputs));
    if errors.is_empty() {
        concatenate(&inputs, version).map_err(|error| vec![error])
    } else {
        Err(errors)
    }
}

impl Input<'_> {
    fn place(&self, inst: InstId) -> Location {
        self.module.inst(inst).location().in_file(self.name)
    }

    fn check_upgrade(&self, version: Version, options: &LinkOptions) -> Result<()> {
        let name = self.name;
        let module = &self.module;
        if !options.use_highest_version {
            let message = format!(
                "`{name}` is SPIR-V {}, but another module is {version}",
                module.version()
            );
            return Err(
                Diagnostic::error("version-mismatch", message).help("pass `--use-highest-version`")
            );
        }
        for id in module.all_insts() {
            let inst = module.inst(id);
            let operands = inst.words().iter().zip(module.kinds(id)).skip(1);
            let enumerants = operands.flat_map(|(&word, kind)| kind.enumerants_in(word).flatten());
            let own = inst.info().map(|info| (info.name, &info.availability));
            let mut used = own
                .into_iter()
                .chain(enumerants.map(|item| (item.name, &item.availability)));
            if let Some((gone, _)) =
                used.find(|(_, needs)| needs.last_version.is_some_and(|last| last < version))
            {
                let message = format!("`{name}` uses {gone}, which SPIR-V {version} no longer has");
                return Err(Diagnostic::error("version-mismatch", message).at(self.place(id)));
            }
        }
        Ok(())
    }
}

fn check_memory_models(inputs: &[Input<'_>]) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut first = Vec::<(&Input<'_>, InstId)>::new();
    for input in inputs {
        if input.module.memory_model().is_none() {
            errors.push(Diagnostic::error(
                "memory-model",
                format!("`{}` has no OpMemoryModel", input.name),
            ));
        }
        for id in input.module.section(Section::MemoryModel) {
            let inst = input.module.inst(id);
            match first
                .iter()
                .find(|(other, stated)| other.module.op(*stated) == inst.op())
            {
                Some(&(other, stated)) if other.module.inst(stated).words() != inst.words() => {
                    let message = format!(
                        "`{}` and `{}` differ in their {}",
                        input.name,
                        other.name,
                        inst.op()
                    );
                    errors.push(
                        Diagnostic::error("memory-model", message)
                            .at(input.place(id))
                            .at(other.place(stated)),
                    );
                }
                Some(_) => {}
                None => first.push((input, id)),
            }
        }
    }
    errors
}

/// Copies what each input has before its first function, and then the rest of each. Reading that sorts the sections.
fn concatenate<'a>(inputs: &[Input<'a>], version: Version) -> Result<(Module, Origins<'a>)> {
    let mut origins = Origins {
        names: inputs.iter().map(|input| input.name).collect(),
        stretches: Vec::new(),
    };
    let mut words = vec![0; HEADER_WORDS];
    let mut last = 0;
    let mut numbers = vec![IdMap::default(); inputs.len()];
    for is_code in [false, true] {
        for (index, Input { module, .. }) in inputs.iter().enumerate() {
            let split = module.section(Section::Functions).next();
            // The line of the first function is stated before it, and moves with it.
            let split = split.map(|first| {
                module
                    .position(first)
                    .line
                    .filter(|line| line.index() + 1 == first.index())
                    .unwrap_or(first)
            });
            let mut part = module
                .all_insts()
                .filter(|&inst| split.is_some_and(|split| inst >= split) == is_code)
                .peekable();
            origins.stretches.extend(
                part.peek()
                    .map(|&first| (words.len() as u32, index, module.inst(first).at())),
            );
            for inst in part {
                for (n, (&word, &kind)) in module
                    .inst(inst)
                    .words()
                    .iter()
                    .zip(module.kinds(inst))
                    .enumerate()
                {
                    let id = Id::new(word)
                        .filter(|_| n > 0 && (kind.is_id_use() || kind == OperandKind::IdResult));
                    let fresh = || {
                        last += 1;
                        last
                    };
                    words.push(id.map_or(word, |id| *numbers[index].get_or_insert_with(id, fresh)));
                }
            }
            words.push(1 << 16 | u32::from(Op::NoLine.0));
        }
    }
    words[..HEADER_WORDS].copy_from_slice(&Header::new(version, last + 1).words());
    let mut module = Module::from_words(&words).map_err(|mut error| {
        error
            .locations
            .iter_mut()
            .for_each(|location| *location = origins.locate(location.word.unwrap_or(0)));
        error
    })?;
    // An edited module is written from its tree, which is in order.
    module.set_version(version);
    Ok((module, origins))
}
