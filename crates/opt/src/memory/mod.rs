//! Passes over variables, loads and stores, and what they all need to know of a pointer.

mod arrays;
mod private;
mod promote;
mod reaching;
mod redundancy;
mod split;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Decorated, InstId, Module, Place, Section, Type, Use};
use spirula_spec::{BuiltIn, Capability, Decoration, MemoryAccess, Op, OperandKind, StorageClass};

pub(crate) use arrays::{load_parts, propagate_copies, reduce_loads};
pub(crate) use private::localise_private_variables;
pub(crate) use promote::{promote, promote_variables};
pub(crate) use redundancy::{Reach, eliminate_redundancy};
pub(crate) use split::split_aggregates;

use crate::context::Context;

/// The most access chains that are followed from a pointer to its variable.
const MAX_CHAINS: usize = 64;
/// The word of `OpStore` and `OpCopyMemory` that has the pointer written through.
const TARGET_WORD: usize = 1;
/// The word of an instruction that has its result type.
pub(crate) const TYPE_WORD: usize = 1;
/// The word of an access chain that has its base.
pub(crate) const BASE_WORD: usize = 3;

/// How much others may see of an access, or do behind its back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sharing {
    #[default]
    Ordinary,
    /// A load may see another invocation's store at any time.
    Coherent,
    /// It must happen exactly as written.
    Volatile,
}

/// Where a module has `Volatile` and `Coherent` decorations, and whether it copies memory.
#[derive(Default)]
pub(crate) struct Qualifiers {
    /// The strongest anywhere.
    pub strongest: Sharing,
    /// No pass adds an `OpCopyMemory`, so few modules are searched for one.
    has_copies: bool,
    /// The types that have such a member, at any depth.
    volatile: FxHashSet<Id>,
    coherent: FxHashSet<Id>,
}

impl Qualifiers {
    pub fn new(module: &Module) -> Self {
        let mut found = Self {
            has_copies: module
                .all_insts()
                .any(|inst| module.op(inst) == Op::CopyMemory),
            ..Self::default()
        };
        let targets = module
            .section(Section::Annotations)
            .filter_map(|inst| module.used_ids(inst).next());
        let targets = FxHashSet::from_iter(targets.map(|(_, target)| target));
        found.strongest = targets
            .into_iter()
            .map(|target| declared_sharing(module, target))
            .max()
            .unwrap_or_default();
        let aggregates = module
            .section(Section::Globals)
            .filter(|_| found.strongest != Sharing::Ordinary);
        for inst in Vec::from_iter(aggregates) {
            if let Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray = module.op(inst)
                && let Some(id) = module.inst(inst).result()
            {
                let parts = module.used_ids(inst).map(|(_, part)| found.of_type(part));
                match parts.fold(declared_sharing(module, id), Sharing::max) {
                    Sharing::Volatile => found.volatile.insert(id),
                    Sharing::Coherent => found.coherent.insert(id),
                    Sharing::Ordinary => false,
                };
            }
        }
        found
    }

    /// The strongest sharing of any member of a type, at any depth.
    pub fn of_type(&self, ty: Id) -> Sharing {
        match (self.volatile.contains(&ty), self.coherent.contains(&ty)) {
            (true, _) => Sharing::Volatile,
            (_, true) => Sharing::Coherent,
            _ => Sharing::Ordinary,
        }
    }
}

impl Sharing {
    pub fn strongest<'m>(decorations: impl Iterator<Item = Decorated<'m>>) -> Self {
        let each = decorations.map(|one| match one.decoration {
            Decoration::Volatile => Self::Volatile,
            Decoration::Coherent => Self::Coherent,
            _ => Self::Ordinary,
        });
        each.max().unwrap_or_default()
    }
}

fn declared_sharing(module: &Module, id: Id) -> Sharing {
    Sharing::strongest(module.decorations(id))
}

/// The memory that a pointer may point into. Different regions do not overlap, but for [`Region::Unknown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    /// What never changes while the invocation runs.
    ReadOnly,
    /// One variable that no other overlaps.
    Variable(InstId),
    /// Any buffer, since the application may bind one twice.
    Buffers,
    Unknown,
}

/// Everything that is done with a variable and the pointers into it.
#[derive(Default)]
pub(crate) struct Accesses {
    pub loads: SmallVec<[InstId; 4]>,
    pub stores: SmallVec<[InstId; 4]>,
    /// Each after the one that is its base.
    pub chains: SmallVec<[InstId; 4]>,
    pub debug: Vec<Use>,
}

impl Context<'_> {
    /// The variable that a pointer points into, if access chains alone lead there.
    pub fn root(&self, mut pointer: Id) -> Option<InstId> {
        for _ in 0..MAX_CHAINS {
            let def = self.def(pointer)?;
            pointer = match self.op(def) {
                Op::Variable => return Some(def),
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                    self.operands(def).next()?
                }
                _ => return None,
            };
        }
        None
    }

    /// The storage class of a pointer or a variable.
    pub fn class_of(&self, pointer: Id) -> Option<StorageClass> {
        match self.ty(self.type_of(pointer)?) {
            Type::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }

    /// The type of what a typed pointer points to.
    pub fn pointee_of(&self, pointer: Id) -> Option<TypeId> {
        self.pointee(self.type_of(pointer)?)
    }

    /// What is inside all the arrays that `ty` is.
    pub fn innermost_element(&self, ty: TypeId) -> TypeId {
        let element = |&ty: &TypeId| match self.ty(ty) {
            Type::Array { element, .. } => Some(element),
            _ => None,
        };
        std::iter::successors(Some(ty), element)
            .take(MAX_CHAINS)
            .last()
            .unwrap_or(ty)
    }

    /// The variables of a function.
    pub fn locals(&self, function: InstId) -> Vec<InstId> {
        let opening = self
            .blocks(function)
            .take(1)
            .flat_map(|entry| self.opening(entry));
        opening
            .filter(|&inst| self.op(inst) == Op::Variable)
            .collect()
    }

    /// The variables at module scope.
    pub fn global_variables(&self) -> Vec<InstId> {
        self.section(Section::Globals)
            .filter(|&inst| self.op(inst) == Op::Variable)
            .collect()
    }

    /// The sharing of a load, a store or a copy, from its own operands and from the memory's decorations.
    pub fn sharing(&self, access: InstId) -> Sharing {
        let words = self
            .inst(access)
            .words()
            .iter()
            .zip(self.kinds(access))
            .skip(1);
        let masks = words.filter(|(_, kind)| **kind == OperandKind::MemoryAccess);
        let own = match MemoryAccess(masks.fold(0, |all, (mask, _)| all | mask)) {
            mask if mask.contains(MemoryAccess::Volatile) => return Sharing::Volatile,
            mask if mask.contains(MemoryAccess::NonPrivatePointer) => Sharing::Coherent,
            _ => Sharing::Ordinary,
        };
        if self.qualifiers.strongest == Sharing::Ordinary {
            return own;
        }
        let pointers = self
            .operands(access)
            .take(if self.op(access) == Op::CopyMemory {
                2
            } else {
                1
            });
        let declared =
            pointers.map(
                |pointer| match self.root(pointer).map(|variable| self.id(variable)) {
                    Some(variable) => {
                        let members = self
                            .pointee_of(variable)
                            .map(|ty| self.qualifiers.of_type(ty.id()));
                        declared_sharing(self, variable).max(members.unwrap_or_default())
                    }
                    None => self.qualifiers.strongest,
                },
            );
        declared.fold(own, Sharing::max)
    }

    pub fn region(&self, pointer: Id) -> Region {
        use StorageClass as Class;
        let root = self.root(pointer);
        let own = root.map_or(Region::Unknown, Region::Variable);
        let is_block = |variable: InstId| {
            let ty = self
                .pointee_of(self.id(variable))
                .map(|ty| self.innermost_element(ty));
            ty.is_some_and(|ty| self.has_decoration(ty.id(), Decoration::Block))
        };
        match self.class_of(pointer) {
            Some(Class::UniformConstant | Class::PushConstant) => Region::ReadOnly,
            Some(Class::Input)
                if root.is_some_and(|variable| !self.is_changing_input(variable)) =>
            {
                Region::ReadOnly
            }
            Some(Class::Uniform) if root.is_some_and(is_block) => Region::ReadOnly,
            Some(
                Class::Uniform
                | Class::StorageBuffer
                | Class::PhysicalStorageBuffer
                | Class::CrossWorkgroup,
            ) => Region::Buffers,
            Some(Class::Function | Class::Private | Class::Output | Class::Input) => own,
            Some(Class::Workgroup) if !self.has(Capability::WorkgroupMemoryExplicitLayoutKHR) => {
                own
            }
            _ => Region::Unknown,
        }
    }

    /// Whether an input may change when the invocation is demoted, or calls or reports to another shader.
    fn is_changing_input(&self, variable: InstId) -> bool {
        self.decoration_value(self.id(variable), Decoration::BuiltIn)
            .map(BuiltIn)
            .is_some_and(|built_in| {
                matches!(built_in, BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR)
                    || is_placement(built_in)
            })
    }

    /// What is done with a variable, unless a pointer into it goes anywhere but to loads, stores and access chains, or
    /// an access is volatile.
    pub fn accesses(&self, variable: InstId) -> Option<Accesses> {
        let mut found = Accesses::default();
        let mut pointer = self.id(variable);
        let mut visited = 0;
        loop {
            for used in self.users(pointer) {
                match (self.op(used.inst), used.word) {
                    (Op::Load, _) | (Op::Store, TARGET_WORD)
                        if self.sharing(used.inst) == Sharing::Volatile =>
                    {
                        return None;
                    }
                    (Op::Load, BASE_WORD) => found.loads.push(used.inst),
                    (Op::Store, TARGET_WORD) => found.stores.push(used.inst),
                    (Op::AccessChain | Op::InBoundsAccessChain, BASE_WORD) => {
                        found.chains.push(used.inst)
                    }
                    (Op::EntryPoint, _) => {}
                    _ if self.debug_op(used.inst).is_some() => found.debug.push(used),
                    _ => return None,
                }
            }
            let Some(&chain) = found.chains.get(visited) else {
                return Some(found);
            };
            (pointer, visited) = (self.id(chain), visited + 1);
        }
    }

    /// The value of an index, if it is a constant within the parts of `ty`.
    pub fn constant_index(&self, ty: TypeId, index: Id) -> Option<u32> {
        let count = self.constants.part_count(self, ty)?;
        self.constants
            .bits(index)
            .filter(|&bits| bits < count.into())
            .map(|bits| bits as u32)
    }

    /// Turns each plain `OpCopyMemory` from or to a local variable into a load and a store, which passes understand.
    fn expand_copies(&mut self, function: InstId) -> Result<()> {
        if !self.qualifiers.has_copies {
            return Ok(());
        }
        let is_own = |id| {
            matches!(
                self.class_of(id),
                Some(StorageClass::Function | StorageClass::Private)
            )
        };
        let is_plain = |&inst: &InstId| {
            let copy = self
                .view::<view::CopyMemory>(inst)
                .filter(|copy| copy.memory_access.is_none());
            copy.is_some_and(|copy| is_own(copy.target) || is_own(copy.source))
        };
        self.body(function)
            .filter(is_plain)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|copy| self.expand_copy(copy))
    }

    /// Turns an `OpCopyMemory` between typed pointers into a load and a store, each with its memory operands.
    pub fn expand_copy(&mut self, copy: InstId) -> Result<()> {
        let Some(view::CopyMemory {
            target,
            source,
            memory_access,
            memory_access_2,
        }) = self.view(copy)
        else {
            return Ok(());
        };
        let Some(ty) = self
            .pointee_of(source)
            .filter(|&ty| self.pointee_of(target) == Some(ty))
        else {
            return Ok(());
        };
        let [writing, reading] = [memory_access, memory_access_2.or(memory_access)]
            .map(|it| it.map(|it| (it.value, it.parameters.to_vec())));
        let value = self.emit(copy, Op::Load, ty, (source, reading))?;
        self.replace(copy, Op::Store, &(target, value, writing))
    }

    /// Adds a variable to the start of a function.
    pub fn add_local(
        &mut self,
        function: InstId,
        ty: TypeId,
        initialiser: Option<Id>,
    ) -> Result<InstId> {
        let entry = self
            .blocks(function)
            .next()
            .expect("only a function with blocks gets variables");
        let pointer = self.pointer_type(StorageClass::Function, ty)?;
        let id = self.new_id()?;
        self.add(
            Place::Start(entry),
            entry,
            Op::Variable,
            &(pointer, id, StorageClass::Function, initialiser),
        )
    }
}

/// Whether a built-in says where the invocation runs, which a ray-tracing stage may change at each call.
pub(crate) fn is_placement(built_in: BuiltIn) -> bool {
    matches!(
        built_in,
        BuiltIn::SMIDNV
            | BuiltIn::WarpIDNV
            | BuiltIn::SubgroupSize
            | BuiltIn::SubgroupLocalInvocationId
    ) || (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in)
}
