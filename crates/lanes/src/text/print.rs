//! Writes a program as text.

use std::fmt;

use rustc_hash::FxHashMap;
use spirula_ir::scalar::Width;

use super::attribute::Attribute;
use super::syntax::{self, Visitor, width_name};
use crate::{Def, Label, Program, SiteId, Stmt, StmtKind, Value};

/// Collects attributes as they are written.
struct AttributeWriter(Vec<String>);

impl Visitor for AttributeWriter {
    fn required<T: Attribute>(&mut self, field: &mut T) {
        self.0.push(field.show());
    }

    fn optional<T: Attribute>(&mut self, name: &str, field: &mut T, default: T) {
        if *field != default {
            self.0.push(format!("{name}={}", field.show()));
        }
    }

    fn flag(&mut self, name: &str, field: &mut bool) {
        if *field {
            self.0.push(name.into());
        }
    }
}

/// A name, and in brackets any attributes that `describe` gives.
fn with_attributes(name: &str, describe: impl FnOnce(&mut AttributeWriter)) -> String {
    let mut writer = AttributeWriter(Vec::new());
    describe(&mut writer);
    if writer.0.is_empty() {
        name.into()
    } else {
        format!("{name}[{}]", writer.0.join(" "))
    }
}

impl fmt::Display for StmtKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |writer: &mut _| syntax::describe_kind(&mut self.clone(), writer);
        f.write_str(&with_attributes(&syntax::mnemonic(*self), describe))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listing = Listing::new(self);
        let mut lines = listing.header.iter().chain(&listing.statements);
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// A program's text in lines, beside which a tool can show what it knows of each statement.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The lines before the code.
    pub header: Vec<String>,
    /// One line for each statement, indented by its loops.
    pub statements: Vec<String>,
}

impl Listing {
    /// Writes `program`, which need not be valid, but whose statements must name only its values.
    pub fn new(program: &Program) -> Self {
        let mut printer = Printer {
            program,
            value_numbers: FxHashMap::default(),
            label_numbers: FxHashMap::default(),
            site: SiteId::default(),
            depth: 0,
        };
        Self {
            header: header(program),
            statements: program.code.iter().map(|stmt| printer.line(stmt)).collect(),
        }
    }
}

fn header(program: &Program) -> Vec<String> {
    let mut fields = Program {
        model: program.model,
        workgroup_size: program.workgroup_size,
        subgroup_size: program.subgroup_size,
        checked: program.checked,
        vulkan_memory_model: program.vulkan_memory_model,
        shadows: program.shadows,
        ..Program::default()
    };
    let mut lines = vec![with_attributes("Program", |writer| {
        syntax::describe_header(&mut fields, writer);
    })];
    for (mut index, region) in program.regions.iter().enumerate().skip(1) {
        lines.push(with_attributes("Region", |writer| {
            syntax::describe_region(&mut index, &mut region.clone(), writer);
        }));
    }
    for (mut index, format) in program.formats.iter().enumerate() {
        lines.push(with_attributes("Format", |writer| {
            syntax::describe_format(&mut index, &mut (format.operand_count() as u32), writer);
        }));
    }
    for site in &program.rolled_loops {
        lines.push(format!("Rolled[{}]", site.0));
    }
    lines
}

struct Printer<'p> {
    program: &'p Program,
    value_numbers: FxHashMap<Value, usize>,
    label_numbers: FxHashMap<Label, Label>,
    /// That of the last statement.
    site: SiteId,
    /// How many loops are open.
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, stmt: &Stmt) -> String {
        if stmt.kind == StmtKind::Repeat {
            self.depth = self.depth.saturating_sub(1);
        }
        let mut line = "  ".repeat(self.depth);
        if stmt.kind == StmtKind::Loop {
            self.depth += 1;
        }

        if !stmt.results.is_empty() {
            let results = stmt
                .results
                .iter()
                .map(|&result| self.name(result) + &self.suffix(result));
            line += &results.collect::<Vec<_>>().join(", ");
            line += " = ";
        }
        let mut kind = stmt.kind;
        if let StmtKind::Jump(label) | StmtKind::Label(label) = &mut kind {
            let next = Label(self.label_numbers.len() as u32);
            *label = *self.label_numbers.entry(*label).or_insert(next);
        }
        line += &kind.to_string();
        for (position, &arg) in stmt.args.iter().enumerate() {
            line += if position == 0 { " " } else { ", " };
            line += &self.operand(arg);
        }
        if stmt.site != self.site {
            self.site = stmt.site;
            line += &format!(" @{}", stmt.site.0);
        }
        line
    }

    fn operand(&mut self, value: Value) -> String {
        match self.program.def(value) {
            Def::Computed => self.name(value),
            Def::Constant(bits) if self.program.width(value) == Width::Bool => (bits != 0).show(),
            Def::Constant(bits) => bits.show() + &self.suffix(value),
            Def::Undefined(origin) => format!("undefined({origin}){}", self.suffix(value)),
        }
    }

    fn name(&mut self, value: Value) -> String {
        let next = self.value_numbers.len();
        format!("%{}", self.value_numbers.entry(value).or_insert(next))
    }

    fn suffix(&self, value: Value) -> String {
        match self.program.width(value) {
            Width::W32 => String::new(),
            width => format!(":{}", width_name(width)),
        }
    }
}
