//! The static tables of `spirula-spec`. They hold no pointers: a name or a list is a span of a pool.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use anyhow::Result;
use heck::ToUpperCamelCase;
use serde_json::Value;

use super::tables::{join, strings};
use super::{Grammar, list, number, text};

/// Items in a row, among which each list stands once.
#[derive(Default)]
struct Pool {
    lines: String,
    len: usize,
    starts: HashMap<String, usize>,
}

impl Pool {
    /// Adds a line with `len` items, and returns the source of their span.
    fn add(&mut self, line: String, len: usize) -> String {
        if len == 0 {
            return "NONE".into();
        }
        let start = *self.starts.entry(line).or_insert_with_key(|line| {
            self.lines += line;
            self.len += len;
            self.len - len
        });
        format!("s({start}, {len})")
    }

    fn list(&mut self, items: Vec<String>) -> String {
        self.add(items.join(", ") + ",\n", items.len())
    }
}

#[derive(Default)]
struct Pools {
    text: Pool,
    names: Pool,
    capabilities: Pool,
    operands: Pool,
    /// Every extension that was mentioned.
    extensions: BTreeSet<String>,
}

pub fn generate(out: &mut String, core: &Grammar, sets: &[Grammar]) -> Result<()> {
    let mut pools = Pools::default();
    let mut kinds = Vec::new();
    let mut enumerants = Vec::new();
    let mut instructions = Vec::new();
    let mut imports = Vec::new();
    for grammar in [core].into_iter().chain(sets) {
        for kind in grammar.kinds() {
            let mut items = Vec::from_iter(list(kind, "enumerants"));
            items.sort_by_key(|item| number(&item["value"]));
            let name = text(kind, "kind");
            let category = text(kind, "category");
            let bases = Some(join(
                strings(kind, "bases").map(|base| format!("K::{base}")),
            ))
            .filter(|it| !it.is_empty());
            let bases = bases.map_or("None".into(), |bases| format!("Some([{bases}])"));
            let span = pools.text(name);
            let start = enumerants.len();
            let len = items.len();
            kinds.push(format!(
                "kind({span}, Category::{category}, {bases}, s({start}, {len})), // {name}\n"
            ));
            enumerants.extend(items.into_iter().map(|item| pools.enumerant(grammar, item)));
        }
        let start = instructions.len();
        let len = grammar.instructions().len();
        match grammar.name {
            "" => writeln!(out, "pub(crate) const CORE: Span = s({start}, {len});")?,
            set => imports.push(format!(
                "(ExtSet::{set}, {:?}, s({start}, {len})),\n",
                grammar.import
            )),
        }
        instructions.extend(
            grammar
                .instructions()
                .iter()
                .map(|inst| pools.instruction(grammar, inst)),
        );
    }
    let by_name = BTreeMap::from_iter(core.instructions().iter().flat_map(|inst| {
        [text(inst, "opname")]
            .into_iter()
            .chain(strings(inst, "aliases"))
            .map(|name| (name, number(&inst["opcode"])))
    }));
    let by_name = join(
        by_name
            .into_iter()
            .map(|(name, opcode)| format!("({}, {opcode})", pools.text(name))),
    );

    for (name, row, rows) in [
        ("KINDS", "KindRow", kinds.concat()),
        ("ENUMERANTS", "EnumerantRow", enumerants.concat()),
        ("INSTRUCTIONS", "InstructionRow", instructions.concat()),
        ("SETS", "(ExtSet, &str, Span)", imports.concat()),
        ("OPCODES_BY_NAME", "(Span, u16)", by_name + "\n"),
        ("OPERANDS", "OperandRow", pools.operands.lines),
        ("CAPABILITIES", "Capability", pools.capabilities.lines),
        ("NAMES", "Span", pools.names.lines),
    ] {
        writeln!(out, "pub(crate) static {name}: &[{row}] = &[\n{rows}];")?;
    }
    writeln!(
        out,
        "pub(crate) static TEXT: &str = concat!({});",
        pools.text.lines
    )?;
    writeln!(
        out,
        "/// Every extension that the grammar mentions, sorted."
    )?;
    Ok(writeln!(
        out,
        "pub static EXTENSIONS: &[&str] = &{:?};",
        Vec::from_iter(pools.extensions)
    )?)
}

impl Pools {
    fn text(&mut self, text: &str) -> String {
        self.text.add(format!("{text:?}, "), text.len())
    }

    fn names(&mut self, item: &Value, key: &str) -> String {
        let spans = strings(item, key).map(|name| self.text(name)).collect();
        self.names.list(spans)
    }

    fn operands(&mut self, grammar: &Grammar, operands: &[Value]) -> String {
        let rows = Vec::from_iter(operands.iter().map(|operand| {
            let row = match text(operand, "quantifier") {
                "?" => "opt",
                "*" => "any",
                _ => "one",
            };
            let kind = text(operand, "kind");
            let unnamed = match kind {
                "IdResultType" => "Result Type",
                "IdResult" => "Result",
                kind => kind,
            };
            let name = operand["name"]
                .as_str()
                .unwrap_or(unnamed)
                .replace(" +\n", " ")
                .replace(['\'', '~'], "");
            format!(
                "{row}(K::{}, {})",
                grammar.kind_name(kind),
                self.text(&name)
            )
        }));
        self.operands.list(rows)
    }

    fn availability(&mut self, item: &Value) -> String {
        let version = |key: &str, absent: &str| match item[key]
            .as_str()
            .map(|version| version.split_once('.'))
        {
            Some(Some((major, minor))) => format!("v({major}, {minor})"),
            Some(None) => "None".to_owned(),
            None => absent.to_owned(),
        };
        let capabilities = strings(item, "capabilities").chain(item["capability"].as_str());
        let capabilities = self.capabilities.list(
            capabilities
                .map(|name| format!("Capability::{name}"))
                .collect(),
        );
        self.extensions
            .extend(strings(item, "extensions").map(str::to_owned));
        let first = version("version", "v(1, 0)");
        let last = version("lastVersion", "None");
        format!(
            "needs({capabilities}, {}, {first}, {last})",
            self.names(item, "extensions")
        )
    }

    fn instruction(&mut self, grammar: &Grammar, inst: &Value) -> String {
        let name = text(inst, "opname");
        let opcode = number(&inst["opcode"]);
        let class = inst["class"]
            .as_str()
            .unwrap_or("Extension")
            .to_upper_camel_case();
        let span = self.text(name);
        let operands = self.operands(grammar, list(inst, "operands"));
        format!(
            "inst({span}, {opcode}, Class::{class}, {operands}, {}), // {name}\n",
            self.availability(inst)
        )
    }

    fn enumerant(&mut self, grammar: &Grammar, item: &Value) -> String {
        let name = text(item, "enumerant");
        let value = number(&item["value"]);
        let span = self.text(name);
        let aliases = self.names(item, "aliases");
        let parameters = self.operands(grammar, list(item, "parameters"));
        format!(
            "item({span}, {aliases}, {value}, {parameters}, {}), // {name}\n",
            self.availability(item)
        )
    }
}
