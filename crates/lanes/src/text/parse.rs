//! Reads a program from text, one line at a time.
//!
//! The parser checks only the syntax, and builds exactly what is written: it folds nothing, and
//! accepts programs that the verifier rejects, so that tests can have those.

use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};

use super::attribute::{Attribute, argument_of};
use super::syntax::{self, Visitor, width_name};
use super::tokens::{Token, Tokens};
use crate::analysis::bounds;
use crate::{
    Backing, Def, Label, PrintArgument, PrintFormat, Program, Region, SiteId, Stage, Stmt,
    StmtKind, Value, Values, verify,
};

/// Why some text is not a lane program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Result<T> = std::result::Result<T, ParseError>;

impl FromStr for Program {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let lines = lines.map(|(line, number)| Tokens::new(line, number));
        let mut lines = lines.filter(|tokens| tokens.peek().is_some());
        let mut parser = Parser::new();
        parser.header(&mut lines.next().unwrap_or(Tokens::new("", 1)))?;
        for mut tokens in lines {
            parser.line(&mut tokens)?;
        }
        parser.finish()
    }
}

/// A value that the text names.
struct Named<'t> {
    value: Value,
    /// Its first use, for as long as no line has defined it.
    undefined_at: Option<Token<'t>>,
}

struct Parser<'t> {
    program: Program,
    templates: FxHashMap<String, StmtKind>,
    names: FxHashMap<&'t str, Named<'t>>,
    /// For each label as it is written, the program's.
    labels: FxHashMap<Label, Label>,
    site: SiteId,
}

impl<'t> Parser<'t> {
    fn new() -> Self {
        let templates = syntax::templates().map(|kind| (syntax::mnemonic(kind), kind));
        Self {
            program: Program {
                regions: vec![Region::new(Backing::None)],
                ..Program::default()
            },
            templates: templates.collect(),
            names: FxHashMap::default(),
            labels: FxHashMap::default(),
            site: SiteId::default(),
        }
    }

    fn header(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        tokens.expect("Program", "`Program`")?;
        tokens.attributes(|reader| syntax::describe_header(&mut self.program, reader))?;
        tokens.expect("", "the end of the line")
    }

    fn line(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        match tokens.peek() {
            Some("Region") => self.region(tokens),
            Some("Format") => self.format(tokens),
            Some("Rolled") => self.rolled_loop(tokens),
            _ => self.statement(tokens),
        }?;
        tokens.expect("", "the end of the line")
    }

    fn region(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        let keyword = tokens.next();
        let mut index = 0;
        let mut region = Region::new(Backing::None);
        tokens.attributes(|reader| syntax::describe_region(&mut index, &mut region, reader))?;
        append(&mut self.program.regions, index, region, keyword)
    }

    fn format(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        let keyword = tokens.next();
        let mut index = 0;
        let mut components = 0;
        tokens.attributes(|reader| syntax::describe_format(&mut index, &mut components, reader))?;
        let scalar = Scalar {
            kind: ScalarKind::Unsigned,
            width: Width::W32,
        };
        let format = PrintFormat {
            text: String::new(),
            arguments: vec![PrintArgument { scalar, components }],
            strings: None,
        };
        append(&mut self.program.formats, index, format, keyword)
    }

    fn rolled_loop(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        tokens.next();
        let mut site = 0;
        tokens.attributes(|reader| reader.required(&mut site))?;
        self.program.rolled_loops.push(SiteId(site));
        Ok(())
    }

    fn statement(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        let mut results = Values::new();
        if tokens.peek().is_some_and(|text| text.starts_with('%')) {
            results = self.list(tokens, Self::result)?;
            tokens.expect("=", "`=`")?;
        }

        let mnemonic = tokens.next();
        let template = self.templates.get(mnemonic.text);
        let mut kind = *template.ok_or_else(|| mnemonic.expected("a mnemonic"))?;
        tokens.attributes(|reader| syntax::describe_kind(&mut kind, reader))?;
        if let StmtKind::Jump(label) | StmtKind::Label(label) = &mut kind {
            let next = Label(self.labels.len() as u32);
            *label = *self.labels.entry(*label).or_insert(next);
        }

        let mut args = Values::new();
        if tokens.peek().is_some_and(|text| !text.starts_with('@')) {
            args = self.list(tokens, Self::operand)?;
        }
        if let Some(number) = tokens.peek().and_then(|text| text.strip_prefix('@')) {
            let token = tokens.next();
            self.site = SiteId(u32::read(number).ok_or_else(|| token.expected("a site"))?);
        }
        self.program.code.push(Stmt {
            kind,
            args,
            results,
            site: self.site,
        });
        Ok(())
    }

    /// One or more values with commas between them.
    fn list(
        &mut self,
        tokens: &mut Tokens<'t>,
        read: fn(&mut Self, Token<'t>) -> Result<Value>,
    ) -> Result<Values> {
        let mut values = Values::new();
        loop {
            values.push(read(self, tokens.next())?);
            if !tokens.accept(",") {
                return Ok(values);
            }
        }
    }

    fn result(&mut self, token: Token<'t>) -> Result<Value> {
        let (name, width) = split_width(token)?;
        if !name.starts_with('%') {
            return Err(token.expected("a result"));
        }
        let named = self.named(name, token);
        named.undefined_at = None;
        let value = named.value;
        self.program.values[value.index()].width = width;
        Ok(value)
    }

    fn operand(&mut self, token: Token<'t>) -> Result<Value> {
        if token.text.starts_with('%') {
            return Ok(self.named(token.text, token).value);
        }
        if let Some(is_true) = bool::read(token.text) {
            return Ok(self
                .program
                .new_value(Width::Bool, Def::Constant(is_true.into())));
        }
        let (text, width) = split_width(token)?;
        let def = match (u64::read(text), argument_of("undefined", text)) {
            (Some(bits), _) if bits > width.mask() => {
                return Err(token.error(format!("{text} does not fit width {}", width_name(width))));
            }
            (Some(bits), _) => Def::Constant(bits),
            (_, Some(origin)) => Def::Undefined(origin),
            _ => return Err(token.expected("an operand")),
        };
        Ok(self.program.new_value(width, def))
    }

    fn named(&mut self, name: &'t str, token: Token<'t>) -> &mut Named<'t> {
        self.names.entry(name).or_insert_with(|| Named {
            value: self.program.new_value(Width::W32, Def::Computed),
            undefined_at: Some(token),
        })
    }

    fn finish(mut self) -> Result<Program> {
        let undefined = self.names.values().filter_map(|named| named.undefined_at);
        if let Some(token) = undefined.min_by_key(|token| (token.line, token.column)) {
            return Err(token.error(format!("nothing defines `{}`", token.text)));
        }
        self.program.label_count = self.labels.len() as u32;
        if verify(&self.program, Stage::Building).is_ok() {
            bounds::compute_all(&mut self.program);
        }
        Ok(self.program)
    }
}

/// Adds an entry to a table, whose next index the text must have given.
fn append<T>(table: &mut Vec<T>, index: usize, entry: T, keyword: Token<'_>) -> Result<()> {
    if index != table.len() {
        return Err(keyword.error(format!("the next number is {}, not {index}", table.len())));
    }
    table.push(entry);
    Ok(())
}

/// The two parts of `%name:64`.
fn split_width(token: Token<'_>) -> Result<(&str, Width)> {
    let Some((text, suffix)) = token.text.split_once(':') else {
        return Ok((token.text, Width::W32));
    };
    let widths = [Width::Bool, Width::W8, Width::W16, Width::W32, Width::W64];
    match widths
        .into_iter()
        .find(|&width| width_name(width) == suffix)
    {
        Some(width) => Ok((text, width)),
        None => Err(token.error(format!("`{suffix}` is not a width"))),
    }
}
