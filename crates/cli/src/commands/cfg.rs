//! `spirula cfg`: the control-flow graph in Graphviz's dot language, with the flags of `spirv-cfg`.
//!
//! Each function is a cluster. A branch is a solid edge, labelled with its condition or cases; the edge from a header
//! to its merge block is dashed, and that to its continue target is dotted. The module need not be valid.

use std::collections::HashMap;
use std::path::PathBuf;

use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Module, Type};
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
    let mut out = String::from("digraph {\n  node [shape=box]\n");
    for function in module.functions() {
        let Some(id) = module.inst(function).result() else {
            continue;
        };
        out += &format!(
            "  subgraph cluster_{} {{\n    label={}\n",
            id.get(),
            quoted(&printer.id(id))
        );
        let cfg = module.cfg(function);
        let label_of = |block: u32| module.inst(cfg.blocks()[block as usize]).result();
        for (&block, index) in cfg.blocks().iter().zip(0..) {
            let Some(label) = label_of(index) else {
                continue;
            };
            let Some(end) = module.terminator(block) else {
                continue;
            };
            let mut text = printer.id(label);
            if !module.op(end).is_branch() {
                text += &format!("\n{}", module.op(end));
            }
            let colour = if cfg.dominators().is_reachable(index) {
                ""
            } else {
                ", color=gray, fontcolor=gray"
            };
            out += &format!("    {} [label={}{colour}]\n", label.get(), quoted(&text));
            let mut edge = |to: Id, attributes: &str| {
                out += &format!("    {} -> {}{attributes}\n", label.get(), to.get())
            };
            let mut conditions = conditions(module, end);
            for target in cfg
                .forward()
                .successors(index)
                .iter()
                .filter_map(|&to| label_of(to))
            {
                let when = conditions
                    .remove(&target)
                    .map(|when| format!(" [label={}]", quoted(&when.join(", "))));
                edge(target, &when.unwrap_or_default());
            }
            if let Some(construct) = cfg.construct(index) {
                label_of(construct.merge)
                    .into_iter()
                    .for_each(|to| edge(to, " [label=merge, style=dashed]"));
                let target = construct.continue_target.and_then(label_of);
                target
                    .into_iter()
                    .for_each(|to| edge(to, " [label=continue, style=dotted]"));
            }
        }
        out += "  }\n";
    }
    out + "}\n"
}

/// The values for which a branch goes to each of its targets.
fn conditions(module: &Module, branch: InstId) -> HashMap<Id, Vec<String>> {
    let mut conditions = HashMap::<Id, Vec<String>>::new();
    let mut add = |target: Id, when: String| conditions.entry(target).or_default().push(when);
    if let Some(it) = module.inst(branch).view::<view::BranchConditional>() {
        add(it.true_label, "true".into());
        add(it.false_label, "false".into());
    } else if let Some(it) = module.inst(branch).view::<view::Switch>() {
        let selector = module.type_of(it.selector).map(|ty| module.ty(ty));
        for (value, target) in module.switch_cases(branch) {
            match selector {
                Some(Type::Int {
                    bits: ..=32,
                    signed: true,
                }) => add(target, (value as i32).to_string()),
                Some(Type::Int { signed: true, .. }) => add(target, (value as i64).to_string()),
                _ => add(target, value.to_string()),
            }
        }
        add(it.default, "default".into());
    }
    conditions
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}
