//! Completes a diagnostic's locations. Whoever finds a fault names a word of the module; this adds
//! the instruction there, and its file, line and text from the module's debug information or from
//! the assembly that it was made from.
//!
//! Nothing is read from the module until the first diagnostic needs it.

use std::collections::HashMap;

use spirula_binary::{Binary, Diagnostic, Id, Inst, Location, view};
use spirula_ir::Module;
use spirula_text::{Printer, SourceMap};

use crate::names::name_ids;
use crate::source_text::{find_identifier, line_of, lines_of};

/// The most characters of an instruction that a location shows.
const MAX_INSTRUCTION_CHARS: usize = 240;

/// Names `file` in each location that has none.
pub fn in_file(mut diagnostic: Diagnostic, file: &str) -> Diagnostic {
    for location in &mut diagnostic.locations {
        location.file.get_or_insert_with(|| file.to_owned());
    }
    diagnostic
}

/// Completes the diagnostics about one module.
pub struct Locator<'a> {
    file: &'a str,
    binary: &'a Binary<'a>,
    assembly: Option<(&'a [u8], &'a SourceMap)>,
    index: Option<Index<'a>>,
}

/// What has been read from the module.
struct Index<'a> {
    instructions: Vec<Inst<'a>>,
    printer: Printer,
    /// Absent if the module is too broken to read.
    module: Option<Module>,
    sources: SourceCache,
}

/// The text that the module carries for each file that was asked for, by the file's `OpString`.
#[derive(Default)]
struct SourceCache(HashMap<Id, Option<String>>);

impl SourceCache {
    fn text(&mut self, module: &Module, file: Id) -> Option<&str> {
        self.0
            .entry(file)
            .or_insert_with(|| module.source_text(file))
            .as_deref()
    }
}

impl<'a> Locator<'a> {
    /// A locator for `binary`, which was read from `file`.
    pub fn new(file: &'a str, binary: &'a Binary<'a>) -> Self {
        Self::with_assembly(file, binary, None)
    }

    /// As [`Locator::new`], for a module that may have been assembled from a text. Then ids go by
    /// the text's names, and an instruction with no source of its own is shown in the text.
    pub fn with_assembly(
        file: &'a str,
        binary: &'a Binary<'a>,
        assembly: Option<(&'a [u8], &'a SourceMap)>,
    ) -> Self {
        Self {
            file,
            binary,
            assembly,
            index: None,
        }
    }

    /// The printer that calls the module's ids by the same names as diagnostics do.
    pub fn printer(&mut self) -> &Printer {
        &self.index().printer
    }

    fn index(&mut self) -> &mut Index<'a> {
        self.index
            .get_or_insert_with(|| Index::new(self.binary, self.assembly))
    }

    /// Fills in what each location lacks, and calls each id such as `%12` by the name that
    /// instructions show for it.
    pub fn complete(&mut self, mut diagnostic: Diagnostic) -> Diagnostic {
        name_ids(&mut diagnostic, self.printer());
        for location in &mut diagnostic.locations {
            self.fill(location);
        }
        in_file(diagnostic, self.file)
    }

    /// All that is known of the instruction at a word.
    pub fn locate(&mut self, word: u32) -> Location {
        let mut location = Location::word(word);
        self.fill(&mut location);
        location.file.get_or_insert_with(|| self.file.to_owned());
        location
    }

    /// A line of the file that an `OpString` names, if the module carries its text.
    pub fn source_line(&mut self, file: Id, line: u32) -> Option<String> {
        let index = self.index();
        let module = index.module.as_ref()?;
        let text = index.sources.text(module, file)?;
        line_of(text, &module.string(file)?, line).map(str::to_owned)
    }

    /// Fills in the instruction and the line of one location that names a word of this module.
    pub fn fill(&mut self, location: &mut Location) {
        let index = self.index();
        let Some(inst) = location.word.and_then(|word| index.instruction_at(word)) else {
            return;
        };
        if location.instruction.is_none() {
            location.instruction = Some(abridge(index.printer.instruction(inst)));
        }
        if location.line.is_none()
            && let Some(found) = self.best_line(inst)
        {
            location.file = found.file;
            location.line = found.line;
            location.column = found.column;
            location.length = found.length;
            location.source_line = found.source_line;
        }
    }

    /// The line to show for `inst`: a source line whose text is known, or else the line of
    /// assembly, or else a source line by its number alone.
    fn best_line(&mut self, inst: Inst<'_>) -> Option<Location> {
        let index = self.index();
        let in_source = index.declaration_of(inst).or_else(|| index.source_of(inst));
        if in_source
            .as_ref()
            .is_some_and(|found| found.source_line.is_some())
        {
            return in_source;
        }
        let in_assembly = self
            .assembly
            .and_then(|(text, map)| map.locate(text, inst.at()));
        in_assembly
            .map(|found| found.in_file(self.file))
            .or(in_source)
    }
}

impl<'a> Index<'a> {
    fn new(binary: &'a Binary<'a>, assembly: Option<(&[u8], &SourceMap)>) -> Self {
        let mut printer = Printer::new(binary);
        if let Some((text, map)) = assembly {
            for (id, name) in map.names(text) {
                printer.rename(id, name);
            }
        }
        let instructions = binary.instructions().flatten().collect();
        Self {
            instructions,
            printer,
            module: Module::read(binary).ok(),
            sources: SourceCache::default(),
        }
    }

    /// The instruction that `word` is part of.
    fn instruction_at(&self, word: u32) -> Option<Inst<'a>> {
        let started = self.instructions.partition_point(|inst| inst.at() <= word);
        let inst = *self.instructions[..started].last()?;
        let offset = (word - inst.at()) as usize;
        (offset < inst.words().len()).then_some(inst)
    }

    /// Where the source declares the variable that `inst` is. Compilers give a variable its
    /// function's line, or none, so this looks for the first mention of its name from there on.
    fn declaration_of(&mut self, inst: Inst<'_>) -> Option<Location> {
        let module = self.module.as_ref()?;
        let variable = inst.view::<view::Variable>()?.result;
        let name = module.name(variable)?;
        let own_line = module.source_line(module.def(variable)?);
        let any_line = || module.insts().find_map(|inst| module.source_line(inst));
        let file = own_line.or_else(any_line)?.file;
        let path = module.string(file)?;
        let first_line = own_line.map_or(0, |own| own.line);

        let text = self.sources.text(module, file)?;
        let (line, start) = lines_of(text, &path)
            .filter(|line| line.number >= first_line)
            .find_map(|line| Some((line, find_identifier(line.text, &name)?)))?;
        let mut location = Location::span(line.text.as_bytes(), start..start + name.len());
        location.line = Some(line.number);
        Some(location.in_file(path))
    }

    /// The place that the debug information gives `inst`.
    fn source_of(&mut self, inst: Inst<'_>) -> Option<Location> {
        let module = self.module.as_ref()?;
        let place = module.source_line(module.inst_at(inst.at())?)?;
        let path = module.string(place.file)?;
        let text = self.sources.text(module, place.file);
        let length = place.end_column.saturating_sub(place.column);

        let mut location = Location::default();
        location.source_line = text
            .and_then(|text| line_of(text, &path, place.line))
            .map(str::to_owned);
        location.line = Some(place.line);
        location.column = (place.column != 0).then_some(place.column);
        location.length = (length != 0).then_some(length);
        Some(location.in_file(path))
    }
}

/// Cuts an instruction that is long or has several lines, and ends it with dots.
fn abridge(mut text: String) -> String {
    let first_line = text.split(['\n', '\r']).next().unwrap_or_default();
    let kept: usize = first_line
        .chars()
        .take(MAX_INSTRUCTION_CHARS)
        .map(char::len_utf8)
        .sum();
    if kept < text.len() {
        text.replace_range(kept.., "...");
    }
    text
}

#[cfg(test)]
mod tests {
    use spirula_spec::Op;
    use spirula_text::{AssembleOptions, assemble_mapped};

    use super::*;
    use crate::render;

    /// A finding about several instructions of `lines.spvasm`, as it is shown for the text or for
    /// its binary.
    fn shown(from_assembly: bool) -> String {
        let text = include_str!("testdata/lines.spvasm");
        let (words, map) = assemble_mapped(text, &AssembleOptions::default()).unwrap();
        let binary = Binary::from_words(words).unwrap();
        let mut finding = Diagnostic::error("data-race", "%5 is read as %3, 50%3 of the time")
            .note("an escape \x1b[2J stays text")
            .help("call `barrier()`");
        for op in [
            Op::Load,
            Op::Store,
            Op::Undef,
            Op::Nop,
            Op::ReturnValue,
            Op::Function,
        ] {
            let inst = binary
                .instructions()
                .flatten()
                .find(|inst| inst.op() == op)
                .unwrap();
            finding = finding.at(inst.location().label(op.name()));
        }
        let mut locator = Locator::with_assembly(
            "input",
            &binary,
            from_assembly.then_some((text.as_bytes(), &map)),
        );
        let finding = locator.complete(finding);
        format!("{}\n{}\n", render::plain(&finding), render::json(&finding))
    }

    #[test]
    fn a_finding_shows_source_then_assembly_then_disassembly() {
        let actual = shown(false) + &shown(true);
        assert!(
            actual == include_str!("testdata/lines.expected").replace("\r\n", "\n"),
            "it is now:\n{actual}"
        );
    }
}
