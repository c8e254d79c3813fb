//! Checks that the inputs agree on their version and memory model, and joins them with their ids
//! apart.

use spirula_binary::{
    Binary, Diagnostic, HEADER_WORDS, Header, Id, IdMap, Location, MAX_BYTES, Result,
};
use spirula_ir::{InstId, Module, Section};
use spirula_spec::{Op, OperandKind, Version};

use super::LinkOptions;

/// The way back from a word of the joined module to its input.
pub(super) struct Origins<'a> {
    names: Vec<&'a str>,
    /// In the order of the joined module.
    segments: Vec<Segment>,
}

/// A run of words that was copied from one input.
struct Segment {
    start: u32,
    input: usize,
    start_in_input: u32,
}

impl Origins<'_> {
    fn segment_at(&self, word: u32) -> &Segment {
        let started = self
            .segments
            .partition_point(|segment| segment.start <= word);
        &self.segments[started.saturating_sub(1)]
    }

    pub fn input_of(&self, word: u32) -> usize {
        self.segment_at(word).input
    }

    pub fn locate(&self, word: u32) -> Location {
        let segment = self.segment_at(word);
        // The header comes before every segment.
        let word_in_input = word
            .checked_sub(segment.start)
            .map_or(0, |offset| segment.start_in_input + offset);
        Location::word(word_in_input).in_file(self.names[segment.input])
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
                for location in &mut error.locations {
                    location.file = Some(name.into());
                }
                errors.push(error);
            }
        }
    }
    if binaries.is_empty() {
        errors.push(Diagnostic::usage("usage", "there are no modules to link"));
    }
    let total_bytes: usize = binaries
        .iter()
        .map(|(_, binary)| size_of_val(binary.words()))
        .sum();
    if total_bytes > MAX_BYTES {
        let message = format!("together the modules are over the limit of {MAX_BYTES} bytes");
        errors.push(Diagnostic::error("limit", message));
    }
    let versions = inputs.iter().map(|input| input.module.version());
    let version = versions.max().unwrap_or(Version::LATEST);
    for input in inputs
        .iter()
        .filter(|input| input.module.version() < version)
    {
        errors.extend(input.check_upgrade(version, options).err());
    }
    errors.extend(check_memory_models(&inputs));
    if !errors.is_empty() {
        return Err(errors);
    }
    concatenate(&inputs, version).map_err(|error| vec![error])
}

impl Input<'_> {
    fn location(&self, inst: InstId) -> Location {
        self.module.inst(inst).location().in_file(self.name)
    }

    /// Checks that this input may become part of a module of a later version.
    fn check_upgrade(&self, version: Version, options: &LinkOptions) -> Result<()> {
        let name = self.name;
        if !options.use_highest_version {
            let own_version = self.module.version();
            let message =
                format!("`{name}` is SPIR-V {own_version}, but another module is {version}");
            return Err(
                Diagnostic::error("version-mismatch", message).help("pass `--use-highest-version`")
            );
        }
        for inst in self.module.all_insts() {
            if let Some(removed) = self.removed_feature(inst, version) {
                let message =
                    format!("`{name}` uses {removed}, which SPIR-V {version} no longer has");
                return Err(Diagnostic::error("version-mismatch", message).at(self.location(inst)));
            }
        }
        Ok(())
    }

    /// The name of an instruction's opcode or of one of its enumerants, if `version` no longer has
    /// that.
    fn removed_feature(&self, inst: InstId, version: Version) -> Option<&'static str> {
        let is_removed =
            |last_version: Option<Version>| last_version.is_some_and(|last| last < version);
        if let Some(info) = self.module.op(inst).info()
            && is_removed(info.availability.last_version)
        {
            return Some(info.name);
        }
        let words = self.module.inst(inst).words();
        let operands = words.iter().zip(self.module.kinds(inst)).skip(1);
        operands
            .flat_map(|(&word, kind)| kind.enumerants_in(word).flatten())
            .find(|enumerant| is_removed(enumerant.availability.last_version))
            .map(|enumerant| enumerant.name)
    }

    /// Where the code starts: the first function, or the line that is stated just before it.
    fn code_start(&self) -> Option<InstId> {
        let first_function = self.module.section(Section::Functions).next()?;
        let line = self.module.position(first_function).line;
        Some(
            line.filter(|line| line.index() + 1 == first_function.index())
                .unwrap_or(first_function),
        )
    }
}

fn check_memory_models(inputs: &[Input<'_>]) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    // The section may have other opcodes than `OpMemoryModel`. These are the first of each.
    let mut firsts: Vec<(&Input<'_>, InstId)> = Vec::new();
    for input in inputs {
        let name = input.name;
        if input.module.memory_model().is_none() {
            let message = format!("`{name}` has no OpMemoryModel");
            errors.push(Diagnostic::error("memory-model", message));
        }
        for inst in input.module.section(Section::MemoryModel) {
            let op = input.module.op(inst);
            let Some(&(other, first)) = firsts
                .iter()
                .find(|(other, first)| other.module.op(*first) == op)
            else {
                firsts.push((input, inst));
                continue;
            };
            if other.module.inst(first).words() != input.module.inst(inst).words() {
                let message = format!("`{name}` and `{}` differ in their {op}", other.name);
                errors.push(
                    Diagnostic::error("memory-model", message)
                        .at(input.location(inst))
                        .at(other.location(first)),
                );
            }
        }
    }
    errors
}

/// Writes the words of the joined module.
struct Joiner {
    words: Vec<u32>,
    segments: Vec<Segment>,
    /// For each input, the new number of each of its ids.
    new_ids: Vec<IdMap<u32>>,
    last_id: u32,
}

impl Joiner {
    /// Copies a run of instructions from one input.
    fn copy(&mut self, input: usize, module: &Module, insts: impl Iterator<Item = InstId>) {
        let mut insts = insts.peekable();
        if let Some(&first) = insts.peek() {
            self.segments.push(Segment {
                start: self.words.len() as u32,
                input,
                start_in_input: module.inst(first).at(),
            });
        }
        for inst in insts {
            let words = module.inst(inst).words();
            self.words.push(words[0]);
            for (&word, &kind) in words.iter().zip(module.kinds(inst)).skip(1) {
                let new_word = match Id::new(word) {
                    Some(id) if kind.is_id_use() || kind == OperandKind::IdResult => {
                        self.new_id(input, id)
                    }
                    _ => word,
                };
                self.words.push(new_word);
            }
        }
        // The last line of this run must not reach into the next.
        let word_count = 1;
        self.words
            .push((word_count << 16) | u32::from(Op::NoLine.0));
    }

    fn new_id(&mut self, input: usize, old: Id) -> u32 {
        *self.new_ids[input].get_or_insert_with(old, || {
            self.last_id += 1;
            self.last_id
        })
    }
}

/// Copies what each input has before its code, and then the code of each. Reading that sorts the
/// sections.
fn concatenate<'a>(inputs: &[Input<'a>], version: Version) -> Result<(Module, Origins<'a>)> {
    let mut joiner = Joiner {
        words: vec![0; HEADER_WORDS],
        segments: Vec::new(),
        new_ids: vec![IdMap::default(); inputs.len()],
        last_id: 0,
    };
    for wants_code in [false, true] {
        for (index, input) in inputs.iter().enumerate() {
            let code_start = input.code_start();
            let is_code = |inst| code_start.is_some_and(|start| inst >= start);
            let insts = input
                .module
                .all_insts()
                .filter(|&inst| is_code(inst) == wants_code);
            joiner.copy(index, &input.module, insts);
        }
    }
    let header = Header::new(version, joiner.last_id + 1);
    joiner.words[..HEADER_WORDS].copy_from_slice(&header.words());

    let origins = Origins {
        names: inputs.iter().map(|input| input.name).collect(),
        segments: joiner.segments,
    };
    let mut module = Module::from_words(&joiner.words).map_err(|mut error| {
        for location in &mut error.locations {
            *location = origins.locate(location.word.unwrap_or(0));
        }
        error
    })?;
    // This counts as an edit, and an edited module is written from its tree, which is in order.
    module.set_version(version);
    Ok((module, origins))
}
