//! Repairs llvm-spirv's debug information: first each instruction's operands, then their order.
//!
//! Source lines are never changed. A variable whose value cannot be stated becomes unavailable.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result};
use spirula_ir::{DeclareTarget, ExtInst, InstId, Module, Place, Section};
use spirula_spec::{Op, ShaderDebugInfoOp as Debug};

use super::operands::OperandRepairs;

/// The index of the word with an extended instruction's first operand.
pub(super) const FIRST_OPERAND: usize = 5;

const FORWARD_REFERENCES: &str = "SPV_KHR_relaxed_extended_instruction";

/// The instruction, if it belongs to one of the sets of debug information.
pub(super) fn debug_inst(module: &Module, inst: InstId) -> Option<ExtInst<'_>> {
    module
        .ext_inst(module.inst(inst))
        .filter(|ext| ext.set.is_debug_info())
}

/// Whether `word` is the id of a debug instruction with the opcode `op`.
pub(super) fn is_debug_op(module: &Module, word: u32, op: Debug) -> bool {
    Id::new(word)
        .and_then(|id| debug_inst(module, module.def(id)?))
        .is_some_and(|ext| ext.opcode == op.0)
}

pub(super) fn set_operands(module: &mut Module, inst: InstId, operands: &[u32]) -> Result<()> {
    let start = module.inst(inst).words()[1..FIRST_OPERAND].to_vec();
    module.replace(inst, module.op(inst), &(start, operands))
}

pub(super) fn repair(module: &mut Module) -> Result<()> {
    let insts: Vec<_> = module
        .all_insts()
        .filter(|&inst| !module.is_removed(inst) && debug_inst(module, inst).is_some())
        .collect();
    let operands = OperandRepairs::new(module, &insts);
    for &inst in &insts {
        operands.repair(module, inst)?;
    }
    for &inst in &insts {
        if describes_later_value(module, inst) {
            module.remove(inst);
        } else {
            repair_declaration(module, inst)?;
        }
    }
    variables_first(module);
    order_declarations(module)
}

/// Puts each declaration after those that it uses, and breaks or marks the cycles that remain.
fn order_declarations(module: &mut Module) -> Result<()> {
    let declarations: Vec<_> = module
        .section(Section::Globals)
        .filter(|&inst| debug_inst(module, inst).is_some())
        .collect();
    if sort(module, &declarations) {
        return Ok(());
    }
    let unit = declarations.iter().find(|&&inst| {
        debug_inst(module, inst).is_some_and(|ext| ext.opcode == Debug::DebugCompilationUnit.0)
    });
    let Some(unit) = unit.and_then(|&inst| module.result(inst)) else {
        return Ok(());
    };
    for &inst in &declarations {
        hoist_local_type(module, inst, unit)?;
    }
    if !sort(module, &declarations) {
        mark_forward_references(module)?;
    }
    Ok(())
}

/// Makes the compilation unit the parent of a type that is local to a function. The function's
/// own type may mention it, which is a cycle.
fn hoist_local_type(module: &mut Module, inst: InstId, unit: Id) -> Result<()> {
    let Some(ty) = debug_inst(module, inst).filter(|ext| ext.name().starts_with("DebugType"))
    else {
        return Ok(());
    };
    let is_local = |&at: &usize| {
        is_debug_op(module, ty.operands[at], Debug::DebugFunction)
            || is_debug_op(module, ty.operands[at], Debug::DebugLexicalBlock)
    };
    let Some(parent) = ty.position("Parent").filter(is_local) else {
        return Ok(());
    };
    let mut operands = ty.operands.to_vec();
    operands[parent] = unit.get();
    set_operands(module, inst, &operands)
}

/// Marks the non-semantic declarations that refer to later ones, as those of a type that points to
/// itself must.
fn mark_forward_references(module: &mut Module) -> Result<()> {
    let mut undeclared: FxHashSet<_> = module
        .section(Section::Globals)
        .filter_map(|inst| module.result(inst))
        .collect();
    let mut referrers = Vec::new();
    for inst in module.section(Section::Globals) {
        let is_non_semantic = debug_inst(module, inst).is_some_and(|ext| ext.set.is_non_semantic());
        if is_non_semantic
            && module
                .used_ids(inst)
                .any(|(_, id)| undeclared.contains(&id))
        {
            referrers.push(inst);
        }
        if let Some(id) = module.result(inst) {
            undeclared.remove(&id);
        }
    }
    if !referrers.is_empty() {
        let place = Place::Section(Section::Extensions);
        module.insert(place, Op::Extension, &FORWARD_REFERENCES)?;
    }
    for inst in referrers {
        let operands = module.inst(inst).words()[1..].to_vec();
        module.replace(inst, Op::ExtInstWithForwardRefsKHR, &operands)?;
    }
    Ok(())
}

/// Puts a function's variables before the non-semantic instructions that stand among them.
fn variables_first(module: &mut Module) {
    let entry_blocks: Vec<_> = module
        .functions()
        .filter_map(|function| module.blocks(function).next())
        .collect();
    for block in entry_blocks {
        let is_non_semantic = |inst| {
            module
                .ext_inst(module.inst(inst))
                .is_some_and(|ext| ext.set.is_non_semantic())
        };
        let variables: Vec<_> = module
            .children(block)
            .take_while(|&inst| module.op(inst) == Op::Variable || is_non_semantic(inst))
            .filter(|&inst| module.op(inst) == Op::Variable)
            .collect();
        for variable in variables.into_iter().rev() {
            module.move_to(variable, Place::Start(block));
        }
    }
}

/// Makes a `DebugDeclare` of a cast name the variable itself, and removes one that names no
/// variable.
fn repair_declaration(module: &mut Module, inst: InstId) -> Result<()> {
    match module.debug_declare_target(inst) {
        None | Some(DeclareTarget::Storage) => {}
        Some(DeclareTarget::CastOf(variable)) => {
            let mut operands = module.inst(inst).words()[FIRST_OPERAND..].to_vec();
            operands[1] = variable.get();
            set_operands(module, inst, &operands)?;
        }
        Some(_) => module.remove(inst),
    }
    Ok(())
}

/// Whether an instruction is a `DebugValue` of what its function only computes later.
fn describes_later_value(module: &Module, inst: InstId) -> bool {
    let value = debug_inst(module, inst)
        .filter(|ext| ext.opcode == Debug::DebugValue.0)
        .and_then(|ext| module.def(Id::new(*ext.operands.get(1)?)?));
    value.is_some_and(|value| module.function_of(value) == module.function_of(inst) && value > inst)
}

/// The global debug declarations that must come before `inst`.
fn dependencies(module: &Module, inst: InstId) -> Vec<InstId> {
    // A composite may name its members ahead, except in a non-semantic set.
    let members = debug_inst(module, inst)
        .filter(|ext| !ext.set.is_non_semantic())
        .and_then(|ext| ext.position("Members"));
    module
        .used_ids(inst)
        .take_while(|&(word, _)| members.is_none_or(|at| word < FIRST_OPERAND + at))
        .filter_map(|(_, id)| module.def(id))
        .filter(|&used| module.parent(used).is_none() && debug_inst(module, used).is_some())
        .collect()
}

/// Moves the declarations to the end of the globals in topological order, by a depth-first search.
/// Returns false if there is a cycle.
fn sort(module: &mut Module, declarations: &[InstId]) -> bool {
    enum Step {
        Enter(InstId),
        Leave(InstId),
    }
    let mut entered = FxHashSet::default();
    let mut placed = FxHashSet::default();
    let mut is_acyclic = true;
    let mut stack: Vec<_> = declarations
        .iter()
        .rev()
        .copied()
        .map(Step::Enter)
        .collect();
    while let Some(step) = stack.pop() {
        match step {
            Step::Enter(inst) if entered.insert(inst) => {
                stack.push(Step::Leave(inst));
                stack.extend(dependencies(module, inst).into_iter().map(Step::Enter));
            }
            Step::Enter(inst) => is_acyclic &= placed.contains(&inst),
            Step::Leave(inst) => {
                placed.insert(inst);
                module.move_to(inst, Place::Section(Section::Globals));
            }
        }
    }
    is_acyclic
}
