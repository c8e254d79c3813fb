//! Commands from a terminal, with history and completion, or from a pipe.

use std::io::{self, BufRead, IsTerminal, Write};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Context, Editor, Helper};
use spirula_debug::Debugger;

use crate::render::tame;

const PROMPT: &str = "(spirula) ";

pub struct Prompt {
    /// Absent if standard input is not a terminal.
    editor: Option<Editor<Words, DefaultHistory>>,
    last: String,
    has_ended: bool,
}

impl Prompt {
    pub fn new() -> Self {
        let config = Config::builder()
            .auto_add_history(true)
            .completion_type(CompletionType::List)
            .build();
        let editor = io::stdin()
            .is_terminal()
            .then(|| Editor::with_config(config).ok())
            .flatten();
        Self {
            editor,
            last: String::new(),
            has_ended: false,
        }
    }

    /// On a terminal an empty line repeats the last command, and the end of input quits. A command from a pipe is shown
    /// after the prompt, so that the output reads as a session.
    pub fn read(&mut self, names: &[String]) -> Option<String> {
        let Some(editor) = &mut self.editor else {
            return self.read_pipe();
        };
        editor.set_helper(Some(Words(names.to_vec())));
        match editor.readline(PROMPT) {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => self.last = line,
            Err(ReadlineError::Interrupted) => return Some(String::new()),
            Err(_) => return Some("quit".into()),
        }
        Some(self.last.clone())
    }

    fn read_pipe(&mut self) -> Option<String> {
        let mut bytes = Vec::new();
        self.has_ended = self.has_ended
            || io::stdin()
                .lock()
                .read_until(b'\n', &mut bytes)
                .unwrap_or(0)
                == 0;
        let line = String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .trim()
            .to_owned();
        if !line.is_empty() {
            // A reader that has gone away does not stop the work.
            _ = writeln!(io::stdout(), "{PROMPT}{}", tame(&line));
        }
        (!self.has_ended).then_some(line)
    }
}

/// The names that a command's arguments are completed from.
struct Words(Vec<String>);

impl Words {
    /// Where the last word of `line` starts, and what it may become.
    fn completions(&self, line: &str) -> (usize, Vec<String>) {
        let before = line.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let mut words = match Vec::from_iter(before.split_whitespace())[..] {
            [] | ["help" | "h"] => Debugger::commands().map(String::from).collect(),
            ["breakpoint" | "bp"] => ["list", "clear", "delete"].map(String::from).into(),
            _ => self.0.clone(),
        };
        words.retain(|word| word.starts_with(&line[before.len()..]));
        words.sort();
        words.dedup();
        (before.len(), words)
    }
}

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.completions(&line[..position]))
    }
}

impl rustyline::hint::Hinter for Words {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Words {}
impl rustyline::validate::Validator for Words {}
impl Helper for Words {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_and_names_are_completed() {
        let words = Words(["total", "tile", "größe"].map(String::from).into());
        assert_eq!(
            words.completions("ste"),
            (0, vec!["step".into(), "stepi".into()])
        );
        assert_eq!(
            words.completions("print t"),
            (6, vec!["tile".into(), "total".into()])
        );
        assert_eq!(words.completions("p tile[grö"), (7, vec!["größe".into()]));
        assert_eq!(words.completions("bp c"), (3, vec!["clear".into()]));
    }
}
