//! `spirula reflect`: a module's interface, as tables or as JSON.
//!
//! Both list each struct once and refer to it elsewhere, so that their size follows the module's.

mod json;
mod table;

use std::collections::HashSet;
use std::path::PathBuf;

use spirula_binary::{Id, Result};
use spirula_data::Scalar;
use spirula_ir::reflect::{self, Reflection, Resource, SpecConstant};
use spirula_ir::{Layout, Module, ScalarKind, Shape};

use crate::output;
use crate::report::Reporter;
use crate::shader::{self, ShaderArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shader: ShaderArgs,

    /// Write JSON, not tables
    #[arg(long)]
    json: bool,

    /// Where to write; `-` is standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let shader = args.shader.load()?;
    let module = Module::read(&shader.binary).map_err(|error| shader::locate(&shader, error))?;
    let mut reflection = Reflection::new(&module, &shader.spec_values(&module)?);
    if let Some(name) = &args.shader.entry {
        reflect::entry_point(&module, Some(name))?;
        keep_entry_point(&mut reflection, name);
    }
    reflection
        .resources
        .sort_by_key(|resource| (resource.set, resource.binding));
    reflection.variables.sort_by_key(|variable| {
        let slot = variable.slot;
        // Built-ins, which have no location, come last.
        (slot.location.is_none(), slot.location, slot.component)
    });
    let mut locator = shader::locator(&shader);
    for warning in reflection.warnings.drain(..) {
        reporter.emit(&locator.complete(warning));
    }
    let text = if args.json {
        format!("{:#}\n", json::render(&module, &reflection))
    } else {
        table::render(&reflection)
    };
    output::write(&args.output, text.as_bytes())
}

/// Drops the entry points of other names, and the variables that only those use.
fn keep_entry_point(reflection: &mut Reflection, name: &str) {
    reflection.stages.retain(|stage| stage.entry.name == name);
    let used: HashSet<Id> = reflection
        .stages
        .iter()
        .flat_map(|stage| stage.uses.clone())
        .collect();
    reflection
        .resources
        .retain(|resource| used.contains(&resource.variable));
    reflection
        .variables
        .retain(|variable| used.contains(&variable.id));
}

/// The names of the entry points that use a variable.
fn users(reflection: &Reflection, variable: Id) -> Vec<&str> {
    let stages = reflection
        .stages
        .iter()
        .filter(|stage| stage.uses.binary_search(&variable).is_ok());
    stages.map(|stage| stage.entry.name.as_str()).collect()
}

fn access(resource: &Resource) -> &'static str {
    match (resource.readable, resource.writable) {
        (true, true) => "read-write",
        (true, false) => "read",
        (false, true) => "write",
        (false, false) => "none",
    }
}

fn default_value(constant: &SpecConstant) -> String {
    match constant.ty.kind {
        ScalarKind::Bool => (constant.default != 0).to_string(),
        _ => Scalar::from(constant.ty).show(constant.default),
    }
}

/// Every struct inside `roots`, each once, an outer one before its members' own.
fn structs<'r>(roots: impl DoubleEndedIterator<Item = &'r Layout>) -> Vec<&'r Layout> {
    let mut waiting: Vec<&Layout> = roots.rev().collect();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(layout) = waiting.pop() {
        match &layout.shape {
            Shape::Sequence { element, .. } => waiting.push(element),
            Shape::Struct { members, .. } if seen.insert(layout.ty) => {
                found.push(layout);
                waiting.extend(members.iter().rev().map(|member| &*member.layout));
            }
            _ => {}
        }
    }
    found
}

/// The layouts that the host has to match.
fn host_layouts(reflection: &Reflection) -> impl DoubleEndedIterator<Item = &Layout> {
    let buffers = reflection
        .resources
        .iter()
        .filter_map(|resource| resource.layout.as_deref());
    buffers.chain(reflection.pointees.iter().map(|(_, layout)| &**layout))
}
