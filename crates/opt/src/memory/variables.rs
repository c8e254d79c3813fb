//! Variables: finding them and their accesses, adding them, and changing their types.

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Section, Use};
use spirula_spec::{BuiltIn, Decoration, Op, StorageClass};

use super::Qualifier;
use crate::context::Context;
use crate::word;

/// Everything that is done with a variable and the pointers into it.
#[derive(Default)]
pub(crate) struct Accesses {
    pub loads: SmallVec<[InstId; 4]>,
    pub stores: SmallVec<[InstId; 4]>,
    /// The access chains, each after the one that is its base.
    pub chains: SmallVec<[InstId; 4]>,
    pub debug_uses: Vec<Use>,
}

impl Context<'_> {
    /// The variables of a function.
    pub fn locals(&self, function: InstId) -> Vec<InstId> {
        let Some(entry) = self.blocks(function).next() else {
            return Vec::new();
        };
        self.phis_and_variables(entry)
            .filter(|&inst| self.op(inst) == Op::Variable)
            .collect()
    }

    /// The variables at module scope.
    pub fn global_variables(&self) -> Vec<InstId> {
        self.find_in_section(Section::Globals, Op::Variable)
    }

    pub fn built_in(&self, variable: Id) -> Option<BuiltIn> {
        self.decoration_value(variable, Decoration::BuiltIn)
            .map(BuiltIn)
    }

    /// What is done with a variable. There is no answer if an access is volatile, or if the
    /// variable *escapes*: a pointer into it goes anywhere but to loads, stores and access chains.
    pub fn accesses(&self, variable: InstId) -> Option<Accesses> {
        let mut accesses = Accesses::default();
        let mut pointer = self.id(variable);
        for visited_chains in 0.. {
            for used in self.users(pointer) {
                let is_ordinary = || self.qualifier(used.inst) != Qualifier::Volatile;
                match (self.op(used.inst), used.word) {
                    (Op::Load, word::LOAD_POINTER) if is_ordinary() => {
                        accesses.loads.push(used.inst)
                    }
                    (Op::Store, word::STORE_POINTER) if is_ordinary() => {
                        accesses.stores.push(used.inst)
                    }
                    (Op::AccessChain | Op::InBoundsAccessChain, word::CHAIN_BASE) => {
                        accesses.chains.push(used.inst)
                    }
                    (Op::EntryPoint, _) => {}
                    _ if self.is_debug(used.inst) => accesses.debug_uses.push(used),
                    _ => return None,
                }
            }
            let Some(&chain) = accesses.chains.get(visited_chains) else {
                break;
            };
            pointer = self.id(chain);
        }
        Some(accesses)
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
        let pointer_type = self.pointer_type(StorageClass::Function, ty)?;
        let id = self.new_id()?;
        let operands = (pointer_type, id, StorageClass::Function, initialiser);
        self.add(Place::Start(entry), entry, Op::Variable, operands)
    }

    /// Makes a global variable one of type `ty`, with no initialiser.
    pub fn retype_global(
        &mut self,
        variable: InstId,
        class: StorageClass,
        ty: TypeId,
    ) -> Result<()> {
        let pointer_type = self.pointer_type(class, ty)?;
        let id = self.id(variable);
        // The variable goes after its new type, and so does what describes it.
        let descriptions = self
            .users(id)
            .map(|used| used.inst)
            .filter(|&user| self.parent(user).is_none() && self.is_debug(user));
        let moved: Vec<InstId> = std::iter::once(variable).chain(descriptions).collect();
        for inst in moved {
            self.move_to(inst, Place::Section(Section::Globals));
        }
        self.rewrite(variable, Op::Variable, (pointer_type, id, class))
    }

    /// Makes a global variable an array of `length` elements.
    pub fn make_array_variable(
        &mut self,
        variable: InstId,
        class: StorageClass,
        element: TypeId,
        length: u32,
    ) -> Result<()> {
        let length = self.uint(length)?;
        let array = self.make_type(Op::TypeArray, (element, length))?;
        self.retype_global(variable, class, array)
    }

    /// Turns each plain `OpCopyMemory` from or to a function or private variable into a load and a
    /// store, which the passes understand.
    pub(super) fn expand_local_copies(&mut self, function: InstId) -> Result<()> {
        if !self.may_copy_memory {
            return Ok(());
        }
        for inst in self.find_in_body(function, Op::CopyMemory) {
            if let Some(copy) = self.view::<view::CopyMemory>(inst)
                && copy.memory_access.is_none()
                && (self.is_function_or_private(copy.target)
                    || self.is_function_or_private(copy.source))
            {
                self.expand_copy(inst)?;
            }
        }
        Ok(())
    }

    /// Turns an `OpCopyMemory` between typed pointers into a load and a store, each with its memory
    /// operands.
    pub fn expand_copy(&mut self, inst: InstId) -> Result<()> {
        let Some(copy) = self.view::<view::CopyMemory>(inst) else {
            return Ok(());
        };
        let view::CopyMemory { target, source, .. } = copy;
        let Some(ty) = self.pointee_of(source) else {
            return Ok(());
        };
        if self.pointee_of(target) != Some(ty) {
            return Ok(());
        }
        // If there is only one set of memory operands, it is for both the target and the source.
        let store_access = copy.memory_access;
        let load_access = copy.memory_access_2.or(store_access);
        let store_operands = store_access.map(|access| (access.value, access.parameters.to_vec()));
        let load_operands = load_access.map(|access| (access.value, access.parameters.to_vec()));
        let value = self.emit(inst, Op::Load, ty, (source, load_operands))?;
        self.rewrite(inst, Op::Store, (target, value, store_operands))
    }
}
