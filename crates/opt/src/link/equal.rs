//! Finds the declarations that mean the same, and keeps the first of each class.
//!
//! Two are equal if their operands and decorations are; names do not count. Types may refer to
//! themselves through pointers, so the classes are found by partition refinement: all pointers
//! start out equal, and each round tells apart those whose pointees the last round did.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, IdMap, Result, view};
use spirula_ir::{InstId, MAX_TYPE_DEPTH, Module, Section};
use spirula_spec::{Decoration, Op, OperandKind, StorageClass};

use super::{remove_all, substitute};
use crate::context::is_continuation;
use crate::module::simplify_logical_copies;

#[derive(Default)]
pub(super) struct EquivalenceClasses {
    /// For each declaration that may be shared, the first that is equal to it.
    representatives: IdMap<Id>,
}

/// A declaration with each id replaced by the number of its class.
#[derive(PartialEq, Eq, Hash)]
struct CanonicalDeclaration {
    op: Op,
    operands: Vec<u32>,
    decorations: Vec<CanonicalDecoration>,
}

/// A decoration with each id replaced by the number of its class, apart from how and where it is
/// stated.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct CanonicalDecoration {
    member: Option<u32>,
    decoration: Decoration,
    parameters: Vec<u32>,
}

fn declarations(module: &Module) -> impl Iterator<Item = InstId> {
    [Section::Imports, Section::Sources, Section::Globals]
        .into_iter()
        .flat_map(|section| module.section(section))
}

/// The result of an instruction that any equal one could stand for.
fn shareable_result(module: &Module, inst: InstId) -> Option<Id> {
    let op = module.op(inst);
    let result = module.result(inst)?;
    let can_share = match module.inst(inst).view::<view::Variable>() {
        // An entry point may use only one variable for each built-in.
        Some(variable) => {
            matches!(
                variable.storage_class,
                StorageClass::Input | StorageClass::Output
            ) && module.has_decoration(result, Decoration::BuiltIn)
        }
        None if op == Op::ConstantPipeStorage => false,
        None => {
            op.is_type()
                || op.is_constant()
                || matches!(op, Op::Undef | Op::String | Op::ExtInstImport)
        }
    };
    let is_continued = module
        .next(inst)
        .is_some_and(|next| is_continuation(module.op(next)));
    (can_share && !is_continued).then_some(result)
}

/// The words of `inst` from the index `start`, without its result and with each id as `class_of`
/// numbers it.
fn canonical_words(
    module: &Module,
    inst: InstId,
    start: usize,
    class_of: impl Fn(Id) -> u32,
) -> Vec<u32> {
    let words = module.inst(inst).words().iter().zip(module.kinds(inst));
    words
        .skip(start)
        .filter(|&(_, &kind)| kind != OperandKind::IdResult)
        .map(|(&word, kind)| match Id::new(word) {
            Some(id) if kind.is_id_use() => class_of(id),
            _ => word,
        })
        .collect()
}

/// The decorations of `id`, sorted and without repeats.
fn canonical_decorations(
    module: &Module,
    id: Id,
    class_of: impl Fn(Id) -> u32,
) -> Vec<CanonicalDecoration> {
    let mut decorations = Vec::new();
    for stated in module.decorations(id) {
        let parameters_start = module.inst(stated.inst).words().len() - stated.parameters.len();
        decorations.push(CanonicalDecoration {
            member: stated.member,
            decoration: stated.decoration,
            parameters: canonical_words(module, stated.inst, parameters_start, &class_of),
        });
    }
    decorations.sort();
    decorations.dedup();
    decorations
}

impl EquivalenceClasses {
    pub fn new(module: &Module) -> Result<Self> {
        let candidates: Vec<(InstId, Id)> = declarations(module)
            .filter_map(|inst| Some((inst, shareable_result(module, inst)?)))
            .collect();
        let mut previous = Self::default();
        let mut previous_count = 0;
        for _ in 0..=MAX_TYPE_DEPTH {
            let mut classes = Self::default();
            let mut firsts = FxHashMap::default();
            for &(inst, result) in &candidates {
                // Only a pointer type can be used before it is declared, so only its class comes
                // from the previous round.
                let class_of = |id: Id| {
                    if module.op_of(id) == Op::TypePointer {
                        previous
                            .representatives
                            .get(id)
                            .map_or(0, |first| first.get())
                    } else {
                        classes.representative(id).get()
                    }
                };
                let canonical = CanonicalDeclaration {
                    op: module.op(inst),
                    operands: canonical_words(module, inst, 1, class_of),
                    decorations: canonical_decorations(module, result, class_of),
                };
                let first = *firsts.entry(canonical).or_insert(result);
                classes.representatives.insert(result, first);
            }
            if firsts.len() == previous_count {
                return Ok(classes);
            }
            previous = classes;
            previous_count = firsts.len();
        }
        let message = format!("pointer types nest deeper than the limit of {MAX_TYPE_DEPTH}");
        Err(Diagnostic::error("limit", message))
    }

    /// The first declaration that is equal to `id`.
    pub fn representative(&self, id: Id) -> Id {
        self.representatives.get(id).copied().unwrap_or(id)
    }

    pub fn are_equal(&self, a: Id, b: Id) -> bool {
        self.representative(a) == self.representative(b)
    }

    /// A decoration that one of two ids has and the other lacks, other than the `ignored` ones.
    pub fn differing_decoration(
        &self,
        module: &Module,
        ids: [Id; 2],
        ignored: &[Decoration],
    ) -> Option<Decoration> {
        let class_of = |id| self.representative(id).get();
        let [first, second] = ids.map(|id| canonical_decorations(module, id, class_of));
        let only_in_first = first
            .iter()
            .filter(|own| second.binary_search(own).is_err());
        let only_in_second = second
            .iter()
            .filter(|own| first.binary_search(own).is_err());
        only_in_first
            .chain(only_in_second)
            .map(|differing| differing.decoration)
            .find(|decoration| !ignored.contains(decoration))
    }

    /// The innermost declarations at which two unequal ones differ.
    pub fn cause_of_difference(&self, module: &Module, mut ids: [Id; 2]) -> [Id; 2] {
        // Two cycles of types would lead round and round without a limit.
        for _ in 1..MAX_TYPE_DEPTH {
            if self.differing_decoration(module, ids, &[]).is_some() {
                break;
            }
            let Some(inner) = self.differing_operands(module, ids) else {
                break;
            };
            ids = inner;
        }
        ids
    }

    /// The first unequal operands of two declarations, if those are the same but for their ids.
    fn differing_operands(&self, module: &Module, ids: [Id; 2]) -> Option<[Id; 2]> {
        let first = module.def(ids[0])?;
        let second = module.def(ids[1])?;
        let literals = |inst| canonical_words(module, inst, 1, |_| 0);
        if module.op(first) != module.op(second) || literals(first) != literals(second) {
            return None;
        }
        let operand_pairs = module.used_ids(first).zip(module.used_ids(second));
        operand_pairs
            .map(|((_, a), (_, b))| [a, b])
            .find(|&[a, b]| !self.are_equal(a, b))
    }

    /// Leaves one of each capability, extension, memory model and class of declarations.
    pub fn merge(&self, module: &mut Module) -> Result<()> {
        let mut seen = FxHashSet::default();
        let repeats = [
            Section::Capabilities,
            Section::Extensions,
            Section::MemoryModel,
        ]
        .into_iter()
        .flat_map(|section| module.section(section))
        .filter(|&inst| !seen.insert(module.inst(inst).words()))
        .collect();
        remove_all(module, repeats);

        let mut declared = FxHashSet::default();
        let all_declarations: Vec<InstId> = declarations(module).collect();
        for inst in all_declarations {
            if let Some(forward) = module.inst(inst).view::<view::TypeForwardPointer>() {
                if !declared.insert(self.representative(forward.pointer_type.id())) {
                    module.remove(inst);
                }
            } else if let Some(result) = module.result(inst) {
                declared.insert(result);
                let representative = self.representative(result);
                if representative != result {
                    substitute(module, result, representative);
                }
            }
        }
        simplify_logical_copies(module)
    }
}
