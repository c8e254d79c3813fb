//! Every id is defined, before its use where it must be, and is the kind of thing that its use
//! needs.
//!
//! Later rules rely on it: an operand that should be a value is never a type, a label or a
//! function.

use super::extended::FIRST_EXT_OPERAND;
use super::prelude::*;

/// This is the one pass over every operand, so it also notes those that later rules are about.
#[derive(Default)]
pub(super) struct Ids {
    /// The phis, and the instructions that use a value from another block than their own and the
    /// first. They ascend.
    pub crossing: Vec<InstId>,
    /// For [`Context::global_uses`].
    pub global_uses: Vec<(u32, Id)>,
    /// The present function's second block and its present one, once it has them.
    second_block: Option<InstId>,
    block: Option<InstId>,
}

impl Ids {
    fn follow_blocks(&mut self, cx: &Cx<'_>) {
        if cx.op == Op::Function {
            self.second_block = None;
            self.block = None;
        } else if cx.op == Op::Label {
            let is_first = self.block.replace(cx.id).is_none();
            if !is_first {
                self.second_block.get_or_insert(cx.id);
            }
        }
    }

    pub fn check(&mut self, cx: &Cx<'_>, forward_pointers: &IdMap<()>) -> Result<()> {
        let module = cx.module;
        let bound = cx.header().bound;
        self.follow_blocks(cx);
        if let Some(id) = module.result(cx.id) {
            ensure!(
                id.get() < bound,
                "id-bound",
                "{id} is not below the header's bound of {bound}"
            );
        }
        // Nearly every operand is an earlier global or an earlier value of this function, and of
        // the right kind. The loop below tests for that quickly, and leaves the rest to `operand`.
        let first_function = cx
            .calls
            .functions
            .first()
            .map_or(cx.id, |&first| first.min(cx.id));
        let own_function = cx
            .function
            .map_or(cx.id, |function| cx.calls.functions[function as usize]);
        let other_blocks = self
            .second_block
            .zip(self.block)
            .map_or(cx.id..cx.id, |(second, own)| second..own);
        let has_type = cx.op.has_result_type();
        let has_labels = has_labels(cx.op);
        let is_description =
            (cx.function.is_none() || cx.op.is_ext_inst() || cx.op == Op::Line) && describes(cx);
        let is_non_semantic = is_description && set_of(cx).is_some_and(ExtSet::is_non_semantic);
        let mut looks_ahead = false;
        let mut crosses = cx.op == Op::Phi;
        for (word, id) in module.used_ids(cx.id) {
            let Some(def) = module.def(id) else {
                bail!("id-undefined", "{id} is used but never defined")
            };
            let defining = module.op_of(id);
            let is_value = module.type_of(id).is_some();
            let is_in_scope = def < first_function || own_function < def && def < cx.id;
            let is_usual = match word {
                1 if has_type => is_in_scope && defining.is_type() && defining != Op::TypeFunction,
                _ if has_labels && wants_label(cx.op, word) => {
                    defining == Op::Label && module.parent(def) == Some(own_function)
                }
                _ if defining.is_ext_inst() => is_in_scope && is_non_semantic,
                _ => is_in_scope && (is_description || is_value && defining != Op::Function),
            };
            if !is_usual {
                operand(cx, word, id, def, forward_pointers)?;
                looks_ahead |= def >= cx.id;
            }
            crosses |= other_blocks.contains(&def);
            if def < first_function && is!(defining, Op: Variable | UntypedVariableKHR) {
                self.global_uses
                    .extend(cx.function.map(|function| (function, id)));
            }
        }
        if cx.op == Op::ExtInstWithForwardRefsKHR {
            ensure!(
                is_non_semantic,
                "id-order",
                "{} needs a non-semantic set",
                cx.op
            );
            ensure!(
                looks_ahead,
                "id-order",
                "{} must refer to an id that is defined later",
                cx.op
            );
        } else if crosses {
            self.crossing.push(cx.id);
        }
        Ok(())
    }
}

#[inline]
fn has_labels(op: Op) -> bool {
    is!(op, Op: Branch | BranchConditional | Switch | SelectionMerge | LoopMerge | Phi)
}

/// Whether the operand in `word` must be a label.
#[inline]
fn wants_label(op: Op, word: usize) -> bool {
    match op {
        Op::BranchConditional | Op::Switch => word > 1,
        Op::Phi => word > 2 && word.is_multiple_of(2),
        op => has_labels(op),
    }
}

/// The whole rule for the operand `id`, which stands in `word` and is defined by `def`.
fn operand(
    cx: &Cx<'_>,
    word: usize,
    id: Id,
    def: InstId,
    forward_pointers: &IdMap<()>,
) -> Result<()> {
    let defining = cx.op_of(id);
    let is_result_type = word == 1 && cx.op.has_result_type();
    let is_forward_pointer = || cx.op.is_type() && forward_pointers.contains(id);
    let own_function = cx
        .function
        .map(|function| cx.calls.functions[function as usize]);
    let (rule, fault) = if def >= cx.id
        && (is_result_type || !(may_look_ahead(cx, word, defining) || is_forward_pointer()))
    {
        ("id-order", "is used before its definition")
    } else if is_result_type && !defining.is_type() {
        ("id-kind", "must be a type")
    } else if let Some(fault) = wrong_kind(cx, word, def, is_result_type) {
        ("id-kind", fault)
    } else if cx.parent(def).is_none()
        || cx.function_of(def) == own_function
        || own_function.is_none() && describes(cx)
    {
        return Ok(());
    } else {
        ("id-scope", "belongs to another function")
    };
    let message = format!(
        "in {}, {} {fault}",
        cx.op_name(),
        cx.type_at(word, id).subject()
    );
    Err(Violation::new(rule, message).related(cx.module.inst(def), "its definition"))
}

#[inline]
fn set_of(cx: &Cx<'_>) -> Option<ExtSet> {
    cx.ext_inst(cx.inst).map(|ext| ext.set)
}

/// Whether an instruction only says something about its operands, which may then be anything.
#[inline]
fn describes(cx: &Cx<'_>) -> bool {
    is!(cx.op, Op: Name | MemberName | Line | Source | EntryPoint | ConditionalEntryPointINTEL)
        || is!(cx.op, Op: ExecutionMode | ExecutionModeId)
        || cx.op.class() == Some(Class::Annotation)
        || set_of(cx).is_some_and(|set| set.is_non_semantic() || set.is_debug_info())
}

/// Whether the operand in `word` may be defined later, by an instruction with the opcode
/// `defining`.
fn may_look_ahead(cx: &Cx<'_>, word: usize, defining: Op) -> bool {
    match cx.op {
        Op::Phi
        | Op::TypeForwardPointer
        | Op::ExtInstWithForwardRefsKHR
        | Op::GraphEntryPointARM => true,
        Op::Source | Op::Line => false,
        Op::GroupDecorate | Op::GroupMemberDecorate => word != 1,
        Op::ExtInst => cx
            .ext_inst(cx.inst)
            .filter(|ext| !ext.set.is_non_semantic())
            .is_some_and(|ext| {
                let from = |name| {
                    ext.position(name)
                        .is_some_and(|first| word >= FIRST_EXT_OPERAND + first)
                };
                match ext.name() {
                    "DebugFunction" => from("Function") && !from("Declaration"),
                    "DebugTypeComposite" => from("Members"),
                    _ => false,
                }
            }),
        op => Section::of(op).is_some() || is!(defining, Op: Label | Function),
    }
}

/// What is wrong with `def` as the operand in `word`.
#[inline]
fn wrong_kind(cx: &Cx<'_>, word: usize, def: InstId, is_result_type: bool) -> Option<&'static str> {
    let defining = cx.module.op(def);
    // The grammar gives no kinds of id, but its names for the operands tell them.
    let named = |part: &str| {
        cx.named_ids()
            .any(|operand| operand.word == word && operand.name.to_ascii_lowercase().contains(part))
    };
    let fault = match defining {
        _ if wants_label(cx.op, word) => {
            return (defining != Op::Label).then_some("must be a label");
        }
        Op::Function if cx.op == Op::FunctionCall && word == 3 => return None,
        Op::Function
            if cx.op != Op::FunctionCall && (describes(cx) || named("func") || named("invoke")) =>
        {
            return None;
        }
        Op::Function => "is a function, not a value",
        Op::TypeFunction if is!(cx.op, Op: Function | AsmINTEL) && !is_result_type => return None,
        Op::TypeFunction
            if cx.op == Op::TypePointer && cx.has(Capability::FunctionPointersINTEL) =>
        {
            return None;
        }
        Op::TypeFunction => "is a function type, which only a function can have",
        Op::Label => "is a label, not a value",
        Op::String if cx.op.is_ext_inst() => return None,
        Op::ExtInstImport if cx.op.is_ext_inst() && word == 3 => return None,
        Op::String | Op::ExtInstImport | Op::DecorationGroup => "is not a value",
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
            let is_semantic = |inst| {
                cx.ext_inst(inst)
                    .is_none_or(|ext| !ext.set.is_non_semantic())
            };
            let is_used =
                !is_semantic(cx.module.inst(def)) && is_semantic(cx.inst) && cx.op != Op::Name;
            return is_used
                .then_some("comes from a non-semantic instruction, which only its like may use");
        }
        _ if is_result_type || !defining.is_type() || cx.op.is_type() => return None,
        _ if is!(cx.op, Op: TypeForwardPointer | TypeStructContinuedINTEL | SizeOf) => return None,
        _ if describes(cx) || named("type") || cx.op == Op::UntypedArrayLengthKHR && word == 3 => {
            return None;
        }
        _ => "is a type, not a value",
    };
    (is_result_type || !describes(cx)).then_some(fault)
}
