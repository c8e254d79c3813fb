//! The repairs of debug information. Lines are never touched; a variable whose value cannot be stated is unavailable.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result};
use spirula_ir::{DeclareTarget, ExtInst, InstId, Module, Place, Section};
use spirula_spec::{Op, ShaderDebugInfoOp as Debug};

use super::operands::Operands;

/// The index of the word with an extended instruction's first operand.
pub(super) const FIRST: usize = 5;

const FORWARD_REFERENCES: &str = "SPV_KHR_relaxed_extended_instruction";

pub(super) fn described(module: &Module, inst: InstId) -> Option<ExtInst<'_>> {
    module
        .ext_inst(module.inst(inst))
        .filter(|ext| ext.set.is_debug_info())
}

pub(super) fn is(module: &Module, word: u32, op: Debug) -> bool {
    Id::new(word)
        .and_then(|id| described(module, module.def(id)?))
        .is_some_and(|ext| ext.opcode == op.0)
}

pub(super) fn set_operands(module: &mut Module, inst: InstId, operands: &[u32]) -> Result<()> {
    let start = module.inst(inst).words()[1..FIRST].to_vec();
    module.replace(inst, module.op(inst), &(start, operands))
}

pub(super) fn mend(module: &mut Module) -> Result<()> {
    let all = Vec::from_iter(
        module
            .all_insts()
            .filter(|&it| !module.is_removed(it) && described(module, it).is_some()),
    );
    let operands = Operands::new(module, &all);
    all.iter()
        .try_for_each(|&inst| operands.mend(module, inst))?;
    for &inst in &all {
        if describes_later_value(module, inst) {
            module.remove(inst);
        } else {
            repair_declaration(module, inst)?;
        }
    }
    variables_first(module);
    let globals = Vec::from_iter(
        module
            .section(Section::Globals)
            .filter(|&inst| described(module, inst).is_some()),
    );
    if !sort(module, &globals) {
        // A type that is local to a function is in that function's own type, so such types go in the unit.
        let is_a = |module: &Module, inst, op: Debug| {
            described(module, inst).is_some_and(|it| it.opcode == op.0)
        };
        let unit = globals
            .iter()
            .find(|&&inst| is_a(module, inst, Debug::DebugCompilationUnit));
        let Some(unit) = unit.and_then(|&inst| module.result(inst)) else {
            return Ok(());
        };
        for &inst in &globals {
            let Some(ty) = described(module, inst).filter(|it| it.name().starts_with("DebugType"))
            else {
                continue;
            };
            let is_local = |&at: &usize| {
                [Debug::DebugFunction, Debug::DebugLexicalBlock]
                    .into_iter()
                    .any(|op| is(module, ty.operands[at], op))
            };
            if let Some(at) = ty.position("Parent").filter(is_local) {
                let mut operands = ty.operands.to_vec();
                operands[at] = unit.get();
                set_operands(module, inst, &operands)?;
            }
        }
        if !sort(module, &globals) {
            look_ahead(module)?;
        }
    }
    Ok(())
}

/// Marks the non-semantic declarations that refer to later ones, as those of a type that points to itself must.
fn look_ahead(module: &mut Module) -> Result<()> {
    let mut later = FxHashSet::from_iter(
        module
            .section(Section::Globals)
            .filter_map(|inst| module.result(inst)),
    );
    let mut early = Vec::new();
    for inst in module.section(Section::Globals) {
        let is_non_semantic = described(module, inst).is_some_and(|it| it.set.is_non_semantic());
        early.extend(
            (is_non_semantic && module.used_ids(inst).any(|(_, id)| later.contains(&id)))
                .then_some(inst),
        );
        module.result(inst).map(|id| later.remove(&id));
    }
    if !early.is_empty() {
        module.insert(
            Place::Section(Section::Extensions),
            Op::Extension,
            &FORWARD_REFERENCES,
        )?;
    }
    for inst in early {
        module.replace(
            inst,
            Op::ExtInstWithForwardRefsKHR,
            &module.inst(inst).words()[1..].to_vec(),
        )?;
    }
    Ok(())
}

/// Puts a function's variables before the non-semantic instructions that stand among them.
fn variables_first(module: &mut Module) {
    for block in Vec::from_iter(
        module
            .functions()
            .filter_map(|function| module.blocks(function).next()),
    ) {
        let is_remark = |inst| {
            module
                .ext_inst(module.inst(inst))
                .is_some_and(|ext| ext.set.is_non_semantic())
        };
        let leading = module
            .children(block)
            .take_while(|&inst| module.op(inst) == Op::Variable || is_remark(inst));
        let variables = Vec::from_iter(leading.filter(|&inst| module.op(inst) == Op::Variable));
        variables
            .into_iter()
            .rev()
            .for_each(|inst| module.move_to(inst, Place::Start(block)));
    }
}

/// Makes a `DebugDeclare` of a cast name the variable itself, and removes one that names no variable.
fn repair_declaration(module: &mut Module, inst: InstId) -> Result<()> {
    match module.debug_declare_target(inst) {
        None | Some(DeclareTarget::Storage) => {}
        Some(DeclareTarget::CastOf(variable)) => {
            let mut operands = module.inst(inst).words()[FIRST..].to_vec();
            operands[1] = variable.get();
            set_operands(module, inst, &operands)?;
        }
        Some(_) => module.remove(inst),
    }
    Ok(())
}

/// Whether an instruction is a `DebugValue` of what its function only computes later.
fn describes_later_value(module: &Module, inst: InstId) -> bool {
    let value = described(module, inst)
        .filter(|ext| ext.opcode == Debug::DebugValue.0)
        .and_then(|ext| module.def(Id::new(*ext.operands.get(1)?)?));
    value.is_some_and(|value| module.function_of(value) == module.function_of(inst) && value > inst)
}

/// Puts the declarations last among the globals, each after those that it needs. False if some need one another.
fn sort(module: &mut Module, declarations: &[InstId]) -> bool {
    let needs = |module: &Module, inst| {
        // A composite may name its members ahead, except in a non-semantic set.
        let ahead = described(module, inst)
            .filter(|it| !it.set.is_non_semantic())
            .and_then(|it| it.position("Members"));
        let ids = module
            .used_ids(inst)
            .take_while(|&(word, _)| ahead.is_none_or(|at| word < FIRST + at));
        let needed = ids.filter_map(|(_, id)| module.def(id));
        Vec::from_iter(
            needed.filter(|&it| module.parent(it).is_none() && described(module, it).is_some()),
        )
    };
    let mut seen = FxHashSet::default();
    let mut placed = FxHashSet::default();
    let mut is_sorted = true;
    let mut stack = Vec::from_iter(declarations.iter().rev().map(|&inst| (inst, false)));
    while let Some((inst, is_ready)) = stack.pop() {
        if is_ready {
            placed.insert(inst);
            module.move_to(inst, Place::Section(Section::Globals));
        } else if seen.insert(inst) {
            stack.push((inst, true));
            stack.extend(
                needs(module, inst)
                    .into_iter()
                    .map(|needed| (needed, false)),
            );
        } else {
            is_sorted &= placed.contains(&inst);
        }
    }
    is_sorted
}
