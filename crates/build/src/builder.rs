//! [`Builder`], the handle through which a module is added to.

use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

use spirula_spec::{AddressingModel, Api, MemoryModel, TargetEnv};

use crate::prelude::*;
use crate::state::State;

/// A module under construction. Its methods take `&self`, so that calls nest as expressions do; a
/// clone adds to the same module.
///
/// Each instruction goes where it belongs: a type among the types, a local variable at the start of
/// its function, and the rest at the end of the open block. One that fails its checks is not added.
#[derive(Clone, Debug)]
pub struct Builder {
    state: Rc<RefCell<State>>,
    /// The result type of each instruction that is added through this handle, if it is not to be
    /// inferred.
    pub(crate) given_type: Option<TypeId>,
    /// The result of the next instruction, if it is not to be a new id.
    given_result: Option<Id>,
}

impl Builder {
    /// An empty module for `env`: a kernel with 64-bit addresses for OpenCL, and otherwise a
    /// shader. [`Builder::memory_model`] changes that.
    pub fn new(env: TargetEnv) -> Result<Self> {
        let builder = Self::open(Module::new(spec::Version::new(1, 0)), env)?;
        match env.api {
            Api::OpenCl | Api::OpenClEmbedded => {
                builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL)?
            }
            _ => builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450)?,
        }
        Ok(builder)
    }

    /// Adds to an existing module, whose types and constants are shared and whose ids stay as they
    /// are.
    #[doc(hidden)]
    pub fn open(module: Module, env: TargetEnv) -> Result<Self> {
        Ok(Self {
            state: Rc::new(RefCell::new(State::new(module, env)?)),
            given_type: None,
            given_result: None,
        })
    }

    /// A handle whose instructions have the result type `ty`, for one that is free or cannot be
    /// inferred: `builder.typed(int).i_add(x, y)`.
    pub fn typed(&self, ty: TypeId) -> Self {
        Self {
            given_type: Some(ty),
            ..self.clone()
        }
    }

    /// An id that can be used before it is defined: a later block's, function's or value's. An
    /// instruction that uses one is checked only at the end.
    pub fn reserve(&self) -> Result<Id> {
        self.state().module.new_id()
    }

    /// A handle whose next instruction defines an id from [`Builder::reserve`]:
    /// `builder.defining(merge).label()`.
    pub fn defining(&self, id: Id) -> Self {
        Self {
            given_result: Some(id),
            ..self.clone()
        }
    }

    /// The type of a value.
    pub fn type_of(&self, value: Id) -> Result<TypeId> {
        self.module()
            .type_of(value)
            .ok_or_else(|| misuse(format!("{value} is not a value")))
    }

    /// The label of the open block, if there is one.
    pub fn current_block(&self) -> Option<Id> {
        let state = self.state.borrow();
        state.module.result(state.cursor.block?)
    }

    /// Adds any instruction, given the words after its result. Gives the result, if it has one.
    pub fn instruction(&self, op: Op, operands: impl Encode) -> Result<Option<Id>> {
        let mut words = Vec::new();
        operands.encode(&mut words);
        self.state()
            .add(op, self.given_type, self.given_result, &words)
    }

    /// The result type that [`Builder::instruction`] would infer, without adding the instruction.
    pub fn infer(&self, op: Op, operands: impl Encode) -> Result<TypeId> {
        let mut words = Vec::new();
        operands.encode(&mut words);
        self.state().result_type(op, &words)
    }

    /// A handle with no given type or result. Helpers use it for the further instructions that they
    /// add, such as constants.
    pub(crate) fn plain(&self) -> Self {
        Self {
            state: self.state.clone(),
            given_type: None,
            given_result: None,
        }
    }

    pub(crate) fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    /// The module as it stands, for questions about its types and values. Let go of it before
    /// adding anything.
    #[doc(hidden)]
    pub fn module(&self) -> Ref<'_, Module> {
        Ref::map(self.state.borrow(), |state| &state.module)
    }
}
