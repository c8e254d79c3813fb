//! `spirula cfg`: the control-flow graph in Graphviz's dot language, with the flags of `spirv-cfg`.
//!
//! Each function is a cluster. A branch is a solid edge, labelled with its condition or cases; the
//! edge from a header to its merge block is dashed, and that to its continue target is dotted. The
//! module need not be valid.

use std::collections::HashMap;
use std::path::PathBuf;

use spirula_binary::{Id, Result, view};
use spirula_ir::{Cfg, InstId, Module, Type};
use spirula_text::Printer;

use crate::report::Reporter;
use crate::{load, output};

#[derive(clap::Args)]
pub struct Args {
    /// The module, as a binary or assembly; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the graph; `-` is standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let graph = load::with_binary(&args.file, None, |binary, locator| {
        match Module::read(binary) {
            Ok(module) => Ok(dot(&module, locator.printer())),
            Err(error) => Err(locator.complete(error)),
        }
    })?;
    output::write(&args.output, graph?.as_bytes())
}

fn dot(module: &Module, printer: &Printer) -> String {
    let mut graph = Graph {
        module,
        printer,
        text: String::from("digraph {\n  node [shape=box]\n"),
    };
    for function in module.functions() {
        graph.add_function(function);
    }
    graph.text + "}\n"
}

/// A graph that is being written.
struct Graph<'a> {
    module: &'a Module,
    printer: &'a Printer,
    text: String,
}

impl Graph<'_> {
    fn add_function(&mut self, function: InstId) {
        let Some(id) = self.module.inst(function).result() else {
            return;
        };
        let name = quoted(&self.printer.id(id));
        self.text += &format!("  subgraph cluster_{} {{\n    label={name}\n", id.get());
        let cfg = self.module.cfg(function);
        for index in 0..cfg.blocks().len() {
            self.add_block(&cfg, index as u32);
        }
        self.text += "  }\n";
    }

    /// Adds a block's node and the edges that leave it, unless it lacks a label or a terminator.
    fn add_block(&mut self, cfg: &Cfg, index: u32) {
        let module = self.module;
        let label_of = |block: u32| module.inst(cfg.blocks()[block as usize]).result();
        let Some(label) = label_of(index) else {
            return;
        };
        let Some(terminator) = module.terminator(cfg.blocks()[index as usize]) else {
            return;
        };

        let mut caption = self.printer.id(label);
        if !module.op(terminator).is_branch() {
            caption += &format!("\n{}", module.op(terminator));
        }
        let colour = if cfg.dominators().is_reachable(index) {
            ""
        } else {
            ", color=gray, fontcolor=gray"
        };
        self.text += &format!("    {} [label={}{colour}]\n", label.get(), quoted(&caption));

        let mut conditions = conditions(module, terminator);
        let successors = cfg.forward().successors(index).iter().copied();
        for target in successors.filter_map(label_of) {
            let attributes = match conditions.remove(&target) {
                Some(values) => format!(" [label={}]", quoted(&values.join(", "))),
                None => String::new(),
            };
            self.add_edge(label, target, &attributes);
        }

        let Some(construct) = cfg.construct(index) else {
            return;
        };
        if let Some(merge) = label_of(construct.merge) {
            self.add_edge(label, merge, " [label=merge, style=dashed]");
        }
        if let Some(target) = construct.continue_target.and_then(label_of) {
            self.add_edge(label, target, " [label=continue, style=dotted]");
        }
    }

    fn add_edge(&mut self, from: Id, to: Id, attributes: &str) {
        self.text += &format!("    {} -> {}{attributes}\n", from.get(), to.get());
    }
}

/// The values for which a branch goes to each of its targets.
fn conditions(module: &Module, terminator: InstId) -> HashMap<Id, Vec<String>> {
    let mut conditions = HashMap::<Id, Vec<String>>::new();
    let mut add = |target: Id, value: String| conditions.entry(target).or_default().push(value);
    if let Some(branch) = module.inst(terminator).view::<view::BranchConditional>() {
        add(branch.true_label, "true".into());
        add(branch.false_label, "false".into());
    } else if let Some(switch) = module.inst(terminator).view::<view::Switch>() {
        let selector_type = module.type_of(switch.selector).map(|ty| module.ty(ty));
        for (value, target) in module.switch_cases(terminator) {
            let text = match selector_type {
                Some(Type::Int {
                    bits: ..=32,
                    signed: true,
                }) => (value as i32).to_string(),
                Some(Type::Int { signed: true, .. }) => (value as i64).to_string(),
                _ => value.to_string(),
            };
            add(target, text);
        }
        add(switch.default, "default".into());
    }
    conditions
}

/// `text` as a string of the dot language.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}
