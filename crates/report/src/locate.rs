//! Completes a diagnostic's locations. Whoever finds a fault names a word of the module; this adds the instruction
//! there, and its file, line and text from the module's debug information or from the assembly that it was made from.
//!
//! Nothing is read from the module until the first diagnostic needs it.

use std::collections::HashMap;

use spirula_binary::{Binary, Diagnostic, Id, Inst, Location, view};
use spirula_ir::Module;
use spirula_text::{Printer, SourceMap};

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

struct Index<'a> {
    instructions: Vec<Inst<'a>>,
    printer: Printer,
    /// Absent if the module is too broken to read.
    module: Option<Module>,
    /// The text that the module carries for each file that was asked for.
    sources: HashMap<Id, Option<String>>,
}

impl<'a> Locator<'a> {
    /// A locator for `binary`, which was read from `file`.
    pub fn new(file: &'a str, binary: &'a Binary<'a>) -> Self {
        Self::with_assembly(file, binary, None)
    }

    /// As [`Locator::new`], for a module that may have been assembled from a text. Then ids go by the text's names,
    /// and an instruction with no source of its own is shown in the text.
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

    /// What shows the module's ids and instructions by the same names as diagnostics do.
    pub fn printer(&mut self) -> &Printer {
        &self
            .index
            .get_or_insert_with(|| Index::new(self.binary, self.assembly))
            .printer
    }

    /// Fills in what each location lacks, and calls each id such as `%12` by the name that instructions show for it.
    pub fn complete(&mut self, mut diagnostic: Diagnostic) -> Diagnostic {
        let index = self
            .index
            .get_or_insert_with(|| Index::new(self.binary, self.assembly));
        let report = &mut *diagnostic;
        let labels = report
            .locations
            .iter_mut()
            .filter_map(|location| location.label.as_mut());
        for text in labels
            .chain(report.notes.iter_mut().map(|note| &mut note.text))
            .chain([&mut report.message])
        {
            *text = with_names(text, &index.printer);
        }
        report
            .locations
            .iter_mut()
            .for_each(|location| self.fill(location));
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
        let index = self
            .index
            .get_or_insert_with(|| Index::new(self.binary, self.assembly));
        let module = index.module.as_ref()?;
        let text = index
            .sources
            .entry(file)
            .or_insert_with(|| module.source_text(file));
        line_of(text.as_deref()?, &module.string(file)?, line).map(str::to_owned)
    }

    /// Fills in the instruction and the line of one location that names a word of this module.
    pub fn fill(&mut self, location: &mut Location) {
        let index = self
            .index
            .get_or_insert_with(|| Index::new(self.binary, self.assembly));
        let Some(inst) = location.word.and_then(|word| index.instruction_at(word)) else {
            return;
        };
        location
            .instruction
            .get_or_insert_with(|| abridge(index.printer.instruction(inst)));
        if location.line.is_some() {
            return;
        }
        let in_source = index.declaration_of(inst).or_else(|| index.source_of(inst));
        let in_assembly = || {
            Some(
                self.assembly
                    .and_then(|(text, map)| map.locate(text, inst.at()))?
                    .in_file(self.file),
            )
        };
        if let Some(found) = in_source
            .clone()
            .filter(|it| it.source_line.is_some())
            .or_else(in_assembly)
            .or(in_source)
        {
            (location.line, location.column, location.length) =
                (found.line, found.column, found.length);
            (location.file, location.source_line) = (found.file, found.source_line);
        }
    }
}

impl<'a> Index<'a> {
    fn new(binary: &'a Binary<'a>, assembly: Option<(&[u8], &SourceMap)>) -> Self {
        let mut printer = Printer::new(binary);
        for (id, name) in assembly.into_iter().flat_map(|(text, map)| map.names(text)) {
            printer.rename(id, name);
        }
        let instructions = binary.instructions().flatten().collect();
        Self {
            instructions,
            printer,
            module: Module::read(binary).ok(),
            sources: HashMap::new(),
        }
    }

    fn instruction_at(&self, word: u32) -> Option<Inst<'a>> {
        let inst = self.instructions[self
            .instructions
            .partition_point(|inst| inst.at() <= word)
            .checked_sub(1)?];
        (((word - inst.at()) as usize) < inst.words().len()).then_some(inst)
    }

    /// Compilers give a variable its function's line, or none. So this finds where its name first stands after that.
    fn declaration_of(&mut self, inst: Inst<'_>) -> Option<Location> {
        let module = self.module.as_ref()?;
        let variable = inst.view::<view::Variable>()?;
        let name = module
            .name(variable.result)
            .filter(|name| !name.is_empty())?;
        let own = module.source_line(module.def(variable.result)?);
        let file = own
            .or_else(|| module.insts().find_map(|inst| module.source_line(inst)))?
            .file;
        let path = module.string(file)?;
        let text = self
            .sources
            .entry(file)
            .or_insert_with(|| module.source_text(file));
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut lines = lines_of(text.as_deref()?, &path)
            .filter(|line| own.is_none_or(|own| line.0 >= own.line));
        lines.find_map(|(number, line)| {
            let code = line
                .split("//")
                .next()
                .filter(|code| !code.trim_start().starts_with(['*', '/', '#']))?;
            let is_alone = |&at: &usize| {
                !code[..at].ends_with(is_word) && !code[at + name.len()..].starts_with(is_word)
            };
            let start = code
                .match_indices(&*name)
                .map(|(at, _)| at)
                .find(is_alone)?;
            let mut location =
                Location::span(line.as_bytes(), start..start + name.len()).in_file(&*path);
            location.line = Some(number);
            Some(location)
        })
    }

    fn source_of(&mut self, inst: Inst<'_>) -> Option<Location> {
        let module = self.module.as_ref()?;
        let place = module.source_line(module.inst_at(inst.at())?)?;
        let file = module.string(place.file)?;
        let text = self
            .sources
            .entry(place.file)
            .or_insert_with(|| module.source_text(place.file));
        let mut location = Location::default();
        location.source_line = text
            .as_deref()
            .and_then(|text| line_of(text, &file, place.line))
            .map(str::to_owned);
        location.line = Some(place.line);
        location.column = Some(place.column).filter(|&column| column != 0);
        location.length = place
            .end_column
            .checked_sub(place.column)
            .filter(|&length| length != 0);
        Some(location.in_file(file))
    }
}

/// The lines of `file` with their numbers. Its `text` may renumber them and hold other files with `#line`.
fn lines_of<'t>(text: &'t str, file: &str) -> impl Iterator<Item = (u32, &'t str)> {
    let mut number = 1u32;
    let mut in_file = true;
    text.trim_start_matches('\u{feff}')
        .lines()
        .filter_map(move |line| {
            let directive = line
                .trim_start()
                .strip_prefix("#line ")
                .map(|rest| rest.split_once('"').unwrap_or((rest, "")));
            match directive.and_then(|(numbers, name)| {
                Some((numbers.split_whitespace().next()?.parse().ok()?, name))
            }) {
                Some((next, "")) => number = next,
                Some((next, name)) => {
                    (number, in_file) = (next, name.trim_end().strip_suffix('"') == Some(file))
                }
                None => {
                    number = number.wrapping_add(1);
                    return in_file.then_some((number.wrapping_sub(1), line));
                }
            }
            None
        })
}

/// Line `wanted` of `file`. glslang puts a preamble and `#line 1` before the text that it embeds, so the last line with
/// that number is the one.
fn line_of<'t>(text: &'t str, file: &str, wanted: u32) -> Option<&'t str> {
    lines_of(text, file)
        .filter(|line| line.0 == wanted)
        .last()
        .map(|line| line.1)
}

/// `text` with each id that stands alone, such as `%12`, called by its name.
fn with_names(text: &str, printer: &Printer) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut pieces = text.split('%');
    let mut named = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (word, rest) = piece.split_at(piece.find(|c| !is_word(c)).unwrap_or(piece.len()));
        match word
            .parse()
            .ok()
            .and_then(Id::new)
            .filter(|_| !named.ends_with(is_word) && !word.starts_with('0'))
        {
            Some(id) => named.extend([&printer.id(id), rest]),
            None => named.extend(["%", piece]),
        }
    }
    named
}

/// The start of an instruction that is long or has several lines.
fn abridge(mut text: String) -> String {
    let mut characters = text.char_indices().enumerate();
    if let Some((_, (end, _))) =
        characters.find(|&(n, (_, c))| n == MAX_INSTRUCTION_CHARS || c == '\n' || c == '\r')
    {
        text.replace_range(end.., "...");
    }
    text
}

#[cfg(test)]
mod tests {
    use spirula_spec::Op;
    use spirula_text::{AssembleOptions, assemble_mapped};

    use super::*;
    use crate::render;

    /// A finding about several instructions of `lines.spvasm`, as it is shown for the text or for its binary.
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

    #[test]
    fn line_directives_may_switch_files() {
        let text = "a\n#line 1 \"inc.h\"\nb\nc\n#line 2 \"main.comp\"\nd\n";
        assert_eq!(
            [1, 2, 3].map(|line| line_of(text, "main.comp", line)),
            [Some("a"), Some("d"), None]
        );
    }
}
