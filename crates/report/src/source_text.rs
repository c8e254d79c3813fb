//! Finds lines and names in the source text that a module carries.
//!
//! That text may be the preprocessor's output, in which `#line` directives renumber the lines and
//! switch between files.

/// One line of a source file.
#[derive(Clone, Copy)]
pub(crate) struct Line<'t> {
    pub number: u32,
    pub text: &'t str,
}

/// `#line NUMBER` or `#line NUMBER "FILE"`.
struct LineDirective<'t> {
    /// The number of the next line.
    number: u32,
    /// What follows the file name's opening quote. It is empty if the file stays the same.
    after_quote: &'t str,
}

impl<'t> LineDirective<'t> {
    fn parse(line: &'t str) -> Option<Self> {
        let arguments = line.trim_start().strip_prefix("#line ")?;
        let (numbers, after_quote) = arguments.split_once('"').unwrap_or((arguments, ""));
        let number = numbers.split_whitespace().next()?.parse().ok()?;
        Some(Self {
            number,
            after_quote,
        })
    }
}

/// The lines of `text` that belong to `file`.
pub(crate) fn lines_of<'t>(text: &'t str, file: &str) -> impl Iterator<Item = Line<'t>> {
    let mut next_number = 1u32;
    let mut is_in_file = true;
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.filter_map(move |text| {
        if let Some(directive) = LineDirective::parse(text) {
            next_number = directive.number;
            if !directive.after_quote.is_empty() {
                is_in_file = directive.after_quote.trim_end().strip_suffix('"') == Some(file);
            }
            return None;
        }
        let number = next_number;
        next_number = number.wrapping_add(1);
        is_in_file.then_some(Line { number, text })
    })
}

/// Line `number` of `file`. glslang puts a preamble and `#line 1` before the text that it embeds,
/// so the last line with that number is the one.
pub(crate) fn line_of<'t>(text: &'t str, file: &str, number: u32) -> Option<&'t str> {
    let last = lines_of(text, file)
        .filter(|line| line.number == number)
        .last()?;
    Some(last.text)
}

/// The byte at which `name` first stands as a whole word in `line`, outside comments and
/// directives.
pub(crate) fn find_identifier(line: &str, name: &str) -> Option<usize> {
    let code = line.split_once("//").map_or(line, |(code, _comment)| code);
    if code.trim_start().starts_with(['*', '/', '#']) {
        return None;
    }
    let is_whole_word = |&start: &usize| {
        !code[..start].ends_with(is_word_character)
            && !code[start + name.len()..].starts_with(is_word_character)
    };
    code.match_indices(name)
        .map(|(start, _)| start)
        .find(is_whole_word)
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_directives_may_switch_files() {
        let text = "a\n#line 1 \"inc.h\"\nb\nc\n#line 2 \"main.comp\"\nd\n";
        assert_eq!(
            [1, 2, 3].map(|line| line_of(text, "main.comp", line)),
            [Some("a"), Some("d"), None]
        );
    }

    #[test]
    fn an_identifier_is_a_whole_word_of_code() {
        assert_eq!(find_identifier("int tiles, tile;", "tile"), Some(11));
        assert_eq!(find_identifier("int x; // the tile", "tile"), None);
        assert_eq!(find_identifier(" * the tile", "tile"), None);
    }
}
