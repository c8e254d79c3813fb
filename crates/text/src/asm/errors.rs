//! The assembler's errors, each with its place in the text.

use std::ops::Range;

use spirula_binary::{Diagnostic, Location};

use super::Assembler;
use super::lexer::{Token, string_end};
use super::suggest::nearest;

impl Assembler<'_> {
    #[cold]
    pub(super) fn error(&self, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("invalid-assembly", message).at(Location::span(self.text, span))
    }

    #[cold]
    pub(super) fn unexpected(&self, token: Token<'_>, wanted: &str) -> Diagnostic {
        if token.text.is_empty() {
            let end = self.lexer.taken_end.min(self.text.trim_ascii_end().len());
            return self.error(end..end, format!("expected {wanted}, but the text ends"));
        }
        let message = format!("expected {wanted}, found `{}`", token.excerpt());
        self.error(token.span(), message)
    }

    /// The error for a token that neither starts an instruction nor belongs to the one before.
    #[cold]
    pub(super) fn stray_token(&self, token: Token<'_>) -> Diagnostic {
        let error = self.unexpected(token, "an instruction");
        let is_on_same_line = !self.text[self.lexer.taken_end..token.start].contains(&b'\n');
        if token.text.starts_with(b"%") && (token.text.contains(&b'=') || !is_on_same_line) {
            error.help("a result is written `%name = OpName`, with spaces around the `=`")
        } else if is_on_same_line && !self.opcode_name.is_empty() {
            error.note(format!("{} takes no more operands", self.opcode_name))
        } else {
            error
        }
    }

    /// The error for a token that is none of `names`, with the nearest of them.
    #[cold]
    pub(super) fn unknown_name<'n>(
        &self,
        token: Token<'_>,
        wanted: &str,
        names: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        let error = self.unexpected(token, wanted);
        match nearest(&token.excerpt(), names) {
            Some(name) => error.help(format!("did you mean `{name}`?")),
            None => error,
        }
    }

    #[cold]
    pub(super) fn bad_id(&self, token: Token<'_>, operand: &str) -> Diagnostic {
        if token.text.starts_with(b"%") {
            let error = self.unexpected(token, "an id");
            error.note("an id is `%` and then ASCII letters, digits and `_`")
        } else {
            let wanted = format!("an id for `{operand}` of {}", self.opcode_name);
            self.unexpected(token, &wanted)
        }
    }

    #[cold]
    pub(super) fn bad_string(&self, token: Token<'_>) -> Diagnostic {
        match token.text {
            [b'"', ..] if string_end(token.text, 0).is_none() => {
                self.error(token.span(), "this string has no closing quote")
            }
            [b'"', ..] if token.text.contains(&0) => {
                self.error(token.span(), "a string cannot hold a zero byte")
            }
            _ => self.unexpected(token, "a string in double quotes"),
        }
    }
}
