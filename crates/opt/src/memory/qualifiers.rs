//! Which accesses are `Volatile` or `Coherent`, by their own operands or by the decorations of
//! their memory.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, TypeId};
use spirula_ir::{Decorated, InstId, Module, Section};
use spirula_spec::{Decoration, MemoryAccess, Op, OperandKind};

use crate::context::Context;

/// The memory qualifier of an access, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Qualifier {
    #[default]
    Ordinary,
    /// A load may see another invocation's store at any time.
    Coherent,
    /// It must happen exactly as written.
    Volatile,
}

impl Qualifier {
    /// The strongest that any of these decorations states.
    pub fn strongest<'m>(decorations: impl Iterator<Item = Decorated<'m>>) -> Self {
        let qualifiers = decorations.map(|stated| match stated.decoration {
            Decoration::Volatile => Self::Volatile,
            Decoration::Coherent => Self::Coherent,
            _ => Self::Ordinary,
        });
        qualifiers.max().unwrap_or_default()
    }
}

/// Where a module has `Volatile` and `Coherent` decorations. Most modules have none, and then no
/// access needs to be traced to its variable.
#[derive(Default)]
pub(crate) struct Qualifiers {
    /// The strongest anywhere.
    pub strongest: Qualifier,
    /// For each aggregate type, the strongest of any member at any depth.
    of_aggregates: FxHashMap<Id, Qualifier>,
}

impl Qualifiers {
    pub fn new(module: &Module) -> Self {
        let decorated: FxHashSet<Id> = module
            .section(Section::Annotations)
            .filter_map(|inst| module.used_ids(inst).next())
            .map(|(_, target)| target)
            .collect();
        let declared = |id| Qualifier::strongest(module.decorations(id));
        let strongest = decorated
            .into_iter()
            .map(declared)
            .max()
            .unwrap_or_default();
        let mut qualifiers = Self {
            strongest,
            of_aggregates: FxHashMap::default(),
        };
        if strongest == Qualifier::Ordinary {
            return qualifiers;
        }
        for inst in module.section(Section::Globals) {
            if let Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray = module.op(inst)
                && let Some(id) = module.result(inst)
            {
                let of_parts = module
                    .used_ids(inst)
                    .map(|(_, part)| qualifiers.of_type(part.as_type()));
                let qualifier = of_parts.fold(declared(id), Qualifier::max);
                qualifiers.of_aggregates.insert(id, qualifier);
            }
        }
        qualifiers
    }

    /// The strongest qualifier of any member of a type, at any depth.
    pub fn of_type(&self, ty: TypeId) -> Qualifier {
        self.of_aggregates
            .get(&ty.id())
            .copied()
            .unwrap_or_default()
    }
}

impl Context<'_> {
    /// The qualifier of a load, a store or a copy.
    pub fn qualifier(&self, access: InstId) -> Qualifier {
        let operands = MemoryAccess(self.operand_mask(access, OperandKind::MemoryAccess));
        let own = if operands.contains(MemoryAccess::Volatile) {
            Qualifier::Volatile
        } else if operands.contains(MemoryAccess::NonPrivatePointer) {
            Qualifier::Coherent
        } else {
            Qualifier::Ordinary
        };
        if own >= self.qualifiers.strongest {
            return own;
        }
        let pointer_count = if self.op(access) == Op::CopyMemory {
            2
        } else {
            1
        };
        self.operands(access)
            .take(pointer_count)
            .map(|pointer| self.declared_qualifier(pointer))
            .fold(own, Qualifier::max)
    }

    /// The strongest qualifier that the memory behind a pointer may be declared with.
    fn declared_qualifier(&self, pointer: Id) -> Qualifier {
        let Some(variable) = self.base_variable(pointer) else {
            return self.qualifiers.strongest;
        };
        let variable = self.id(variable);
        Qualifier::strongest(self.decorations(variable)).max(self.qualifier_of_members(variable))
    }

    /// The strongest qualifier of any member, at any depth, of what a pointer points to.
    pub fn qualifier_of_members(&self, pointer: Id) -> Qualifier {
        self.pointee_of(pointer)
            .map_or(Qualifier::Ordinary, |ty| self.qualifiers.of_type(ty))
    }
}
