//! The builder's state, and the one path by which an instruction is typed, placed and checked.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeSet;
use std::rc::Rc;

use spirula_ir::Position;
use spirula_spec::{AddressingModel, Api, Class, MemoryModel, TargetEnv};

use crate::prelude::*;

/// A module under construction. Its methods take `&self`, so that calls nest as expressions do; a clone adds to the same
/// module.
///
/// Each instruction goes where it belongs: a type among the types, a local variable at the start of its function, and
/// the rest at the end of the open block. One that fails its checks is not added.
#[derive(Clone, Debug)]
pub struct Builder {
    state: Rc<RefCell<State>>,
    /// The result type of each instruction that is added through this handle, if it is not to be inferred.
    pub(crate) given_type: Option<TypeId>,
    given_result: Option<Id>,
}

#[derive(Debug)]
pub(crate) struct State {
    pub module: Module,
    pub env: TargetEnv,
    /// The least version that the module may end with.
    pub floor: spec::Version,
    pub cursor: Cursor,
    /// The source line of what comes next.
    pub line: Option<InstId>,
    /// Stands for a result and its type until they are known.
    scratch: Id,
    /// The extended instructions that stand among the functions.
    late: BTreeSet<Id>,
}

/// Where the next instruction of a function goes.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    pub function: Option<InstId>,
    pub block: Option<InstId>,
    last_variable: Option<InstId>,
    in_graph: bool,
    /// The merge block and the continue target of each loop that is open, the innermost last.
    pub loops: Vec<(Id, Id)>,
}

impl Builder {
    /// An empty module for `env`: a kernel with 64-bit addresses for OpenCL, and otherwise a shader.
    /// [`Builder::memory_model`] changes that.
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

    /// Adds to an existing module, whose types and constants are shared and whose ids stay as they are.
    #[doc(hidden)]
    pub fn open(mut module: Module, env: TargetEnv) -> Result<Self> {
        let floor = module.version();
        let scratch = module.new_id()?;
        // Until the end, whatever the environment can have is allowed.
        module.set_version(env.spirv.max(floor));
        let state = State {
            module,
            env,
            floor,
            cursor: Cursor::default(),
            line: None,
            scratch,
            late: BTreeSet::new(),
        };
        Ok(Self {
            state: Rc::new(RefCell::new(state)),
            given_type: None,
            given_result: None,
        })
    }

    /// A handle whose instructions have the result type `ty`, for one that is free or cannot be inferred:
    /// `b.typed(int).i_add(x, y)`.
    pub fn typed(&self, ty: TypeId) -> Self {
        Self {
            given_type: Some(ty),
            ..self.clone()
        }
    }

    /// An id that can be used before it is defined: a later block's, function's or value's. An instruction that uses one
    /// is checked only at the end.
    pub fn reserve(&self) -> Result<Id> {
        self.state().module.new_id()
    }

    /// A handle whose next instruction defines an id from [`Builder::reserve`]: `b.defining(merge).label()`.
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
        state.module.inst(state.cursor.block?).result()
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

    /// The handle for the instructions that another one needs, which take neither its type nor its result.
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

    /// The module as it stands, for questions about its types and values. Let go of it before adding anything.
    #[doc(hidden)]
    pub fn module(&self) -> Ref<'_, Module> {
        Ref::map(self.state.borrow(), |state| &state.module)
    }
}

/// Whether two equal instructions of this kind can be one. Aggregates are told apart by their decorations.
fn is_shared(op: Op) -> bool {
    let is_fixed =
        op.is_constant() && op.class() == Some(Class::ConstantCreation) && !op.is_spec_constant();
    let is_distinct = matches!(
        op,
        Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeOpaque
    );
    is_fixed || op == Op::Undef || (op.is_type() && !is_distinct)
}

impl State {
    fn add(
        &mut self,
        op: Op,
        ty: Option<TypeId>,
        result: Option<Id>,
        words: &[u32],
    ) -> Result<Option<Id>> {
        let info = op
            .info()
            .ok_or_else(|| misuse(format!("{op} is not in the grammar")))?;
        if let Some(id) = result.filter(|&id| info.has_result && self.module.def(id).is_some()) {
            return Err(misuse(format!("{id} is defined already")));
        }
        let ty = match ty {
            _ if !info.has_result_type => None,
            Some(ty) => Some(ty),
            None => Some(self.result_type(op, words)?),
        };
        if is_shared(op) && result.is_none() {
            let known = self.module.inst_limit();
            let id = self.module.intern(op, ty, words)?;
            self.module
                .def(id)
                .filter(|inst| inst.index() >= known)
                .map_or(Ok(()), |inst| self.check(inst))?;
            return Ok(Some(id));
        }
        if let Some(earlier) = self.stated_before(op, words) {
            return Ok(self.module.inst(earlier).result());
        }
        let place = self.place(op, words)?;
        let result = info
            .has_result
            .then(|| result.map_or_else(|| self.module.new_id(), Ok))
            .transpose()?;
        let inst = self.module.insert(place, op, &(ty, result, words))?;
        self.check(inst)?;
        if self.module.function_of(inst).is_some() {
            self.module.set_position(
                inst,
                Position {
                    line: self.line,
                    scope: None,
                },
            );
        }
        self.late.extend(
            result.filter(|_| op.is_ext_inst() && place == Place::Section(Section::Functions)),
        );
        self.advance(inst, op);
        Ok(result)
    }

    fn result_type(&mut self, op: Op, words: &[u32]) -> Result<TypeId> {
        if !op.info().is_some_and(|info| info.has_result_type) {
            return Err(misuse(format!("{op} has no result type")));
        }
        // The decoder says which words are ids, so the instruction stands outside the tree for a moment.
        let draft = self
            .module
            .insert(Place::Marker, op, &(self.scratch, self.scratch, words))?;
        let inferred =
            spirula_val::check_operands(&self.module, draft).and_then(|()| self.infer(draft));
        let name = self
            .module
            .ext_inst(self.module.inst(draft))
            .map_or(op.name(), |ext| ext.name());
        self.module.remove(draft);
        inferred?.ok_or_else(|| {
            Diagnostic::error(
                "type-needed",
                format!("the operands of this {name} do not decide its result type"),
            )
            .help("give it with `typed`")
        })
    }

    /// Keeps a new instruction only if it is right.
    fn check(&mut self, inst: InstId) -> Result<()> {
        spirula_val::check_instruction(&self.module, inst).map_err(|mut error| {
            error.locations.clear();
            // Removing a definition would take the names and decorations of a reserved id with it.
            let blanked = self.module.replace(inst, Op::Nop, &());
            self.module.remove(inst);
            blanked.err().unwrap_or(error)
        })
    }

    /// An equal instruction of a kind that is stated once.
    fn stated_before(&self, op: Op, words: &[u32]) -> Option<InstId> {
        let section = Section::of(op)
            .filter(|_| matches!(op, Op::Capability | Op::Extension | Op::ExtInstImport))?;
        self.module
            .section(section)
            .find(|&inst| self.module.op(inst) == op && self.module.inst(inst).arguments() == words)
    }

    fn place(&self, op: Op, words: &[u32]) -> Result<Place> {
        let Cursor {
            function,
            block,
            last_variable,
            ..
        } = self.cursor;
        let is_variable = matches!(op, Op::Variable | Op::UntypedVariableKHR);
        let is_local = is_variable && words.first() == Some(&StorageClass::Function.0);
        let entry = function.and_then(|function| self.module.blocks(function).next());
        let is_global =
            op.is_type() || op.is_constant() || matches!(op, Op::Undef | Op::TypeForwardPointer);
        let in_graph = op.class() == Some(Class::Graph) && !is_global && op != Op::GraphConstantARM;
        // What describes a function stands after it, and so does what refers to that.
        let is_late =
            |id: Id| self.late.contains(&id) || self.module.type_op(id.as_type()) == Op::Function;
        let follows_functions = op.is_ext_inst()
            && view::List::new(words.get(2..).unwrap_or_default()).any(is_late)
            && Id::new(words[0])
                .and_then(|id| self.module.ext_set(id))
                .is_some_and(ExtSet::is_non_semantic);
        let as_local = entry
            .filter(|_| is_local)
            .map(|entry| last_variable.map_or(Place::Start(entry), Place::After));
        if let Some(place) = Section::of(op).map(Place::Section).or(as_local) {
            return Ok(place);
        }
        let fault = match (op, function, block) {
            (Op::Line | Op::NoLine, ..) => return Ok(Place::Marker),
            _ if is_global || (is_variable && !is_local) => {
                return Ok(Place::Section(Section::Globals));
            }

            (Op::Function, None, _) => return Ok(Place::Section(Section::Functions)),
            (Op::Function, ..) => "cannot start before the open function has ended",
            (Op::FunctionParameter, Some(_), _) if entry.is_some() => {
                "must come before the function's first block"
            }
            (Op::Label | Op::FunctionEnd, _, Some(_)) => {
                "cannot come before the open block has its terminator"
            }
            (Op::Label | Op::FunctionEnd | Op::FunctionParameter, Some(function), _) => {
                return Ok(Place::End(function));
            }
            (Op::Label | Op::FunctionEnd | Op::FunctionParameter, None, _) => {
                "needs an open function"
            }
            (_, _, Some(block)) => return Ok(Place::End(block)),
            (_, None, _) if in_graph || follows_functions || self.cursor.in_graph => {
                return Ok(Place::Section(Section::Functions));
            }
            (_, None, _)
                if op.is_ext_inst()
                    || op == Op::GraphConstantARM
                    || op.name().ends_with("INTEL") =>
            {
                return Ok(Place::Section(Section::Globals));
            }
            _ => "needs an open block",
        };
        Err(misuse(format!("{op} {fault}")))
    }

    fn advance(&mut self, inst: InstId, op: Op) {
        match op {
            Op::Line => self.line = Some(inst),
            Op::NoLine => self.line = None,
            Op::MemoryModel => {
                let earlier = self
                    .module
                    .section(Section::MemoryModel)
                    .find(|&it| it != inst && self.module.op(it) == op);
                earlier
                    .into_iter()
                    .for_each(|earlier| self.module.remove(earlier));
            }
            Op::Function => self.cursor.function = Some(inst),
            Op::Label => self.cursor.block = Some(inst),
            Op::Variable | Op::UntypedVariableKHR if self.module.parent(inst).is_some() => {
                self.cursor.last_variable = Some(inst);
            }
            Op::GraphARM | Op::GraphEndARM => self.cursor.in_graph = op == Op::GraphARM,
            Op::FunctionEnd => {
                // Declarations stand before definitions.
                let function = std::mem::take(&mut self.cursor).function;
                let declared =
                    function.filter(|&function| self.module.blocks(function).next().is_none());
                let first = self.module.functions().next();
                declared
                    .zip(first)
                    .into_iter()
                    .for_each(|(it, first)| self.module.move_to(it, Place::Before(first)));
            }
            _ if op.is_terminator() => self.cursor.block = None,
            _ => {}
        }
    }
}
