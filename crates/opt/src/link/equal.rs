//! Finds the declarations that mean the same, and keeps the first of each kind.
//!
//! Two are equal if their operands and decorations are; names do not count. Types may refer to themselves through
//! pointers, so all pointers start out equal, and each round tells apart those whose pointees the last round did.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, IdMap, Result, view};
use spirula_ir::{Decorated, InstId, MAX_TYPE_DEPTH, Module, Section};
use spirula_spec::{Decoration, Op, OperandKind, StorageClass};

use super::substitute;

/// For each declaration that may be shared, the first that is equal to it.
#[derive(Default)]
pub(super) struct Classes(IdMap<Id>);

fn declarations(module: &Module) -> impl Iterator<Item = InstId> {
    [Section::Imports, Section::Sources, Section::Globals]
        .into_iter()
        .flat_map(|section| module.section(section))
}

/// The result of an instruction that any equal one could stand for.
fn shareable(module: &Module, inst: InstId) -> Option<Id> {
    let op = module.op(inst);
    let result = module.inst(inst).result()?;
    let is_shared = match module.inst(inst).view::<view::Variable>() {
        // An entry point may use only one variable for each built-in.
        Some(variable) => {
            matches!(
                variable.storage_class,
                StorageClass::Input | StorageClass::Output
            ) && module.has_decoration(result, Decoration::BuiltIn)
        }
        None => {
            op.is_type()
                || op.is_constant()
                || matches!(op, Op::Undef | Op::String | Op::ExtInstImport)
        }
    };
    let is_continued = module
        .next(inst)
        .is_some_and(|next| module.op(next).name().ends_with("ContinuedINTEL"));
    (is_shared && !is_continued && op != Op::ConstantPipeStorage).then_some(result)
}

fn is_pointer(module: &Module, id: Id) -> bool {
    module
        .def(id)
        .is_some_and(|inst| module.op(inst) == Op::TypePointer)
}

/// The words of `inst` from the index `from`, without its result and with each id as `class` has it.
fn canonical(module: &Module, inst: InstId, from: usize, class: &dyn Fn(Id) -> u32) -> Vec<u32> {
    let words = module
        .inst(inst)
        .words()
        .iter()
        .zip(module.kinds(inst))
        .skip(from);
    let operands = words.filter(|(_, kind)| **kind != OperandKind::IdResult);
    operands
        .map(|(&word, kind)| {
            Id::new(word)
                .filter(|_| kind.is_id_use())
                .map_or(word, class)
        })
        .collect()
}

/// A decoration, as a key that does not depend on how or where it is stated.
type DecorationKey = (Option<u32>, Decoration, Vec<u32>);

fn decorations(module: &Module, id: Id, class: &dyn Fn(Id) -> u32) -> Vec<DecorationKey> {
    let key = |Decorated {
                   decoration,
                   parameters,
                   member,
                   inst,
               }| {
        (
            member,
            decoration,
            canonical(
                module,
                inst,
                module.inst(inst).words().len() - parameters.len(),
                class,
            ),
        )
    };
    let mut keys = module.decorations(id).map(key).collect::<Vec<_>>();
    keys.sort();
    keys.dedup();
    keys
}

impl Classes {
    pub fn new(module: &Module) -> Result<Self> {
        let candidates = declarations(module)
            .filter_map(|inst| Some((inst, shareable(module, inst)?)))
            .collect::<Vec<_>>();
        let mut last = Self::default();
        let mut count = 0;
        for _ in 0..=MAX_TYPE_DEPTH {
            let mut classes = Self::default();
            let mut firsts = FxHashMap::default();
            for &(inst, result) in &candidates {
                let class = |id: Id| match is_pointer(module, id) {
                    true => last.0.get(id).map_or(0, |first| first.get()),
                    false => classes.of(id).get(),
                };
                let key = (
                    module.op(inst),
                    canonical(module, inst, 1, &class),
                    decorations(module, result, &class),
                );
                classes
                    .0
                    .insert(result, *firsts.entry(key).or_insert(result));
            }
            if firsts.len() == count {
                return Ok(classes);
            }
            (last, count) = (classes, firsts.len());
        }
        Err(Diagnostic::error(
            "limit",
            format!("pointer types nest deeper than the limit of {MAX_TYPE_DEPTH}"),
        ))
    }

    /// The first declaration that is equal to `id`.
    pub fn of(&self, id: Id) -> Id {
        self.0.get(id).copied().unwrap_or(id)
    }

    /// A decoration that one of two ids has and the other lacks, other than the `ignored` ones.
    pub fn differing_decoration(
        &self,
        module: &Module,
        ids: [Id; 2],
        ignored: &[Decoration],
    ) -> Option<Decoration> {
        let [a, b] = ids.map(|id| decorations(module, id, &|id| self.of(id).get()));
        let lacking =
            |keys: &[DecorationKey], key: &DecorationKey| keys.binary_search(key).is_err();
        let differing = a
            .iter()
            .filter(|key| lacking(&b, key))
            .chain(b.iter().filter(|key| lacking(&a, key)));
        differing
            .map(|key| key.1)
            .find(|decoration| !ignored.contains(decoration))
    }

    /// The innermost declarations at which two unequal ones differ.
    pub fn cause_of_difference(&self, module: &Module, ids: [Id; 2]) -> [Id; 2] {
        let inner = |&ids: &[Id; 2]| {
            let a = module.def(ids[0])?;
            let b = module.def(ids[1])?;
            let [a_shape, b_shape] =
                [a, b].map(|inst| (module.op(inst), canonical(module, inst, 1, &|_| 0)));
            let mut operands = module
                .used_ids(a)
                .zip(module.used_ids(b))
                .map(|(a, b)| [a.1, b.1]);
            operands
                .find(|&[a, b]| self.of(a) != self.of(b))
                .filter(|_| a_shape == b_shape)
        };
        // Two cycles that differ only in a decoration lead round and round.
        let path = std::iter::successors(Some(ids), inner).take(MAX_TYPE_DEPTH);
        let decorated = path
            .clone()
            .find(|&ids| self.differing_decoration(module, ids, &[]).is_some());
        decorated.or_else(|| path.last()).unwrap_or(ids)
    }

    /// Leaves one of each capability, extension, memory model and class of declarations.
    pub fn merge(&self, module: &mut Module) -> Result<()> {
        let mut seen = FxHashSet::default();
        let sections = [
            Section::Capabilities,
            Section::Extensions,
            Section::MemoryModel,
        ];
        let stated = sections
            .into_iter()
            .flat_map(|section| module.section(section));
        let repeats = stated
            .filter(|&inst| !seen.insert(module.inst(inst).words()))
            .collect::<Vec<_>>();
        repeats.into_iter().for_each(|inst| module.remove(inst));

        let mut declared = FxHashSet::default();
        for inst in Vec::from_iter(declarations(module)) {
            if let Some(forward) = module.inst(inst).view::<view::TypeForwardPointer>() {
                if !declared.insert(self.of(forward.pointer_type.id())) {
                    module.remove(inst);
                }
            } else if let Some(result) = module.inst(inst).result() {
                declared.insert(result);
                if self.of(result) != result {
                    substitute(module, result, self.of(result));
                }
            }
        }

        // A logical copy needs two different types.
        for inst in module
            .insts()
            .filter(|&inst| module.op(inst) == Op::CopyLogical)
            .collect::<Vec<_>>()
        {
            let copy = module.inst(inst).view::<view::CopyLogical>();
            if let Some(copy) =
                copy.filter(|copy| module.type_of(copy.operand) == Some(copy.result_type))
            {
                module.replace(
                    inst,
                    Op::CopyObject,
                    &(copy.result_type, copy.result, copy.operand),
                )?;
            }
        }
        Ok(())
    }
}
