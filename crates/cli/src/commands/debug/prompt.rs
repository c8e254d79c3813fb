//! Commands from a terminal, with history and completion, or from a pipe.

use std::io::{self, BufRead, IsTerminal, Write};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::command;
use crate::render::tame;

const PROMPT: &str = "(spirula) ";
const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Prompt {
    /// Absent if standard input is not a terminal.
    editor: Option<Editor<Completions, DefaultHistory>>,
    last_command: String,
    has_pipe_ended: bool,
}

impl Prompt {
    pub fn new() -> Self {
        let config = Config::builder()
            .auto_add_history(true)
            .completion_type(CompletionType::List)
            .build();
        let editor = if io::stdin().is_terminal() {
            Editor::with_config(config).ok()
        } else {
            None
        };
        Self {
            editor,
            last_command: String::new(),
            has_pipe_ended: false,
        }
    }

    /// The next line, unless there are no more. On a terminal an empty line repeats the last
    /// command, the end of input quits, and arguments are completed from `names`.
    pub fn read(&mut self, names: impl FnOnce() -> Vec<String>) -> Option<String> {
        let Some(editor) = &mut self.editor else {
            return self.read_pipe();
        };
        editor.set_helper(Some(Completions { names: names() }));
        match editor.readline(PROMPT) {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => self.last_command = line,
            Err(ReadlineError::Interrupted) => return Some(String::new()),
            Err(_) => return Some("quit".into()),
        }
        Some(self.last_command.clone())
    }

    /// A command from a pipe is shown after the prompt, so that the output reads as a dialogue.
    fn read_pipe(&mut self) -> Option<String> {
        if self.has_pipe_ended {
            return None;
        }
        let mut bytes = Vec::new();
        let length = io::stdin().lock().read_until(b'\n', &mut bytes);
        if length.unwrap_or(0) == 0 {
            self.has_pipe_ended = true;
            return None;
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        if !line.is_empty() {
            // A reader that has gone away does not stop the work.
            _ = writeln!(io::stdout(), "{PROMPT}{}", tame(line));
        }
        Some(line.to_owned())
    }
}

struct Completions {
    /// The variables and functions that a command's arguments may name.
    names: Vec<String>,
}

impl Completions {
    /// Where the last word of `line` starts, and what it may become.
    fn of(&self, line: &str) -> (usize, Vec<String>) {
        let before =
            line.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        let last_word = &line[before.len()..];
        let earlier_words: Vec<&str> = before.split_whitespace().collect();
        let mut candidates = match earlier_words[..] {
            [] | ["help" | "h"] => command::names().map(String::from).collect(),
            ["breakpoint" | "bp"] => ["list", "clear", "delete"].map(String::from).into(),
            _ => self.names.clone(),
        };
        candidates.retain(|candidate| candidate.starts_with(last_word));
        candidates.sort();
        candidates.dedup();
        (before.len(), candidates)
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.of(&line[..position]))
    }
}

impl rustyline::hint::Hinter for Completions {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completions {}
impl rustyline::validate::Validator for Completions {}
impl Helper for Completions {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_and_names_are_completed() {
        let names = ["total", "tile", "größe"].map(String::from).into();
        let completions = Completions { names };
        assert_eq!(
            completions.of("ste"),
            (0, vec!["step".into(), "stepi".into()])
        );
        assert_eq!(
            completions.of("print t"),
            (6, vec!["tile".into(), "total".into()])
        );
        assert_eq!(completions.of("p tile[grö"), (7, vec!["größe".into()]));
        assert_eq!(completions.of("bp c"), (3, vec!["clear".into()]));
    }
}
