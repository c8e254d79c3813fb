//! What names mean where an invocation is.
//!
//! A name is looked for in the current function, then in its callers, then among the module's
//! variables, and last among its constants.

use rustc_hash::FxHashSet;
use spirula_binary::Id;
use spirula_ir::{InstId, Module, Shape};

use crate::{Error, Frame, InvocationIndex, Object, Result, Session, Target};

/// Something that has a name in the source.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name.
    pub name: String,
    /// What it stands for.
    pub object: Object,
}

/// A variable, a parameter or a value of a function.
struct Local {
    name: String,
    id: Id,
}

/// A variable of the module, or a member of a block whose members stand alone in the source.
struct Global {
    name: String,
    variable: Id,
    member: Option<u32>,
}

impl Session<'_> {
    /// The id that the client spells as `text`, or else the one with that number, as in `%12`.
    pub fn find_id(&self, text: &str) -> Result<Id> {
        let by_number = || {
            let id = Id::new(text.strip_prefix('%')?.parse().ok()?)?;
            self.target.module.def(id).map(|_| id)
        };
        let found = self.ids.get(text).copied().or_else(by_number);
        found.ok_or_else(|| Error::UnknownId(text.to_owned()))
    }

    /// The variables of one of the selected invocation's frames that have values, by name.
    pub fn locals(&mut self, frame: &Frame) -> Vec<Variable> {
        let mut variables = Vec::new();
        for Local { name, id } in locals(self.target.module, frame.position.inst) {
            if let Ok(object) = self.local_object(id, self.selected) {
                variables.push(Variable { name, object });
            }
        }
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        variables
    }

    /// The names of the variables in the selected invocation's scope, and of all functions.
    pub fn names(&self) -> Vec<String> {
        let target = self.target;
        let locals = self.locals_in_scope(self.selected).map(|local| local.name);
        let globals = globals(target).into_iter().map(|global| global.name);
        let functions = target.module.functions();
        let functions = functions.filter_map(|function| target.function_name(function));
        locals.chain(globals).chain(functions).collect()
    }

    /// What a name stands for in an invocation.
    pub(crate) fn look_up(&mut self, name: &str, invocation: InvocationIndex) -> Result<Object> {
        let target = self.target;
        let local = self
            .locals_in_scope(invocation)
            .find(|local| local.name == name);
        if let Some(local) = local {
            return self.local_object(local.id, invocation);
        }
        let mut globals = globals(target).into_iter();
        if let Some(global) = globals.find(|global| global.name == name) {
            let whole = self.object(global.variable, invocation)?;
            let member = global.member.and_then(|index| whole.part(index));
            return Ok(member.unwrap_or(whole));
        }
        let module = target.module;
        let constant = module
            .insts()
            .filter_map(|inst| module.inst(inst).result())
            .find(|&id| {
                target.constants.get(id).is_some() && module.name(id).as_deref() == Some(name)
            });
        let constant = constant.ok_or_else(|| Error::UnknownName(name.to_owned()))?;
        self.object(constant, invocation)
    }

    /// The locals of each call that an invocation is in, from the innermost.
    fn locals_in_scope(&self, invocation: InvocationIndex) -> impl Iterator<Item = Local> {
        let target = self.target;
        let site = self.progress(invocation).site.into_iter();
        site.flat_map(move |site| target.call_stack(site))
            .flat_map(move |frame| locals(target.module, target.inst(frame)))
    }
}

/// What has a name in the function that `current` is in.
///
/// SPIR-V has no scopes, so several ids may have one name, as the counters of two loops do. The one
/// that was mentioned last before `current` is taken, or else the first after it.
fn locals(module: &Module, current: InstId) -> Vec<Local> {
    let Some(function) = module.function_of(current) else {
        return Vec::new();
    };
    let mut insts: Vec<InstId> = module.subtree(function).collect();
    let position = insts.iter().position(|&inst| inst == current);
    insts[..position.map_or(0, |position| position + 1)].reverse();

    let named_local = |id: Id| {
        let definition = module.def(id)?;
        let is_local = definition != function && module.function_of(definition) == Some(function);
        let name = module.name(id).filter(|name| !name.is_empty())?;
        (is_local && module.type_of(id).is_some()).then(|| Local {
            name: name.into_owned(),
            id,
        })
    };
    let mut locals = Vec::new();
    for inst in insts {
        let operands = module.used_ids(inst).map(|(_, id)| id);
        let mentioned = operands.chain(module.inst(inst).result());
        locals.extend(declared_by(module, inst));
        locals.extend(mentioned.filter_map(named_local));
    }
    let mut names = FxHashSet::default();
    locals.retain(|local| names.insert(local.name.clone()));
    locals
}

/// The whole source variable that a `DebugDeclare` or a `DebugValue` gives an id.
fn declared_by(module: &Module, inst: InstId) -> Option<Local> {
    let debug_inst = module.ext_inst(module.inst(inst))?;
    if debug_inst.position("Indexes").is_some() {
        return None;
    }
    let name = debug_inst.follow("Local Variable")?.string("Name")?;
    Some(Local {
        name: name.into_owned(),
        id: debug_inst.id("Variable").or(debug_inst.id("Value"))?,
    })
}

/// The module's variables that the entry point uses. A block with no name of its own goes by its
/// type's, and its members by theirs.
fn globals(target: Target<'_>) -> Vec<Global> {
    let module = target.module;
    let mut globals = Vec::new();
    for region in target.program().regions() {
        let Some(variable) = region.variable else {
            continue;
        };
        let Some(layout) = &region.layout else {
            continue;
        };
        let definition = module.def(variable);
        if definition.is_some_and(|definition| module.function_of(definition).is_some()) {
            continue;
        }
        let mut add = |name: Option<&str>, member: Option<u32>| {
            globals.extend(name.map(|name| Global {
                name: name.to_owned(),
                variable,
                member,
            }));
        };
        if let Some(name) = module.name(variable).filter(|name| !name.is_empty()) {
            add(Some(&name), None);
        } else if let Shape::Struct { name, members } = &layout.shape {
            for (member, index) in members.iter().zip(0..) {
                add(member.name.as_deref(), Some(index));
            }
            add(name.as_deref(), None);
        }
    }
    globals
}
