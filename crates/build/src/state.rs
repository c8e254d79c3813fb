//! The module under construction, and the one path by which an instruction is typed, placed and
//! checked.

use std::collections::BTreeSet;

use spirula_ir::Position;
use spirula_spec::{Class, TargetEnv, Version};

use crate::prelude::*;

#[derive(Debug)]
pub(crate) struct State {
    pub module: Module,
    pub env: TargetEnv,
    /// The least version that the module may end with.
    pub min_version: Version,
    pub cursor: Cursor,
    /// The `OpLine` for what comes next.
    line: Option<InstId>,
    /// Stands for a result and its type until they are known.
    placeholder: Id,
    /// The results of the extended instructions that stand among the functions.
    among_functions: BTreeSet<Id>,
}

/// Where the next instruction of a function goes.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    pub function: Option<InstId>,
    pub block: Option<InstId>,
    last_variable: Option<InstId>,
    is_in_graph: bool,
    /// The loops that are open, the innermost last.
    pub loops: Vec<LoopLabels>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoopLabels {
    pub merge: Id,
    pub continue_target: Id,
}

impl State {
    pub fn new(mut module: Module, env: TargetEnv) -> Result<Self> {
        let min_version = module.version();
        let placeholder = module.new_id()?;
        // Until the end, whatever the environment can have is allowed.
        module.set_version(env.spirv.max(min_version));
        Ok(Self {
            module,
            env,
            min_version,
            cursor: Cursor::default(),
            line: None,
            placeholder,
            among_functions: BTreeSet::new(),
        })
    }

    /// Adds an instruction with `words` after its result, and returns that result if it has one.
    pub fn add(
        &mut self,
        op: Op,
        given_type: Option<TypeId>,
        given_result: Option<Id>,
        words: &[u32],
    ) -> Result<Option<Id>> {
        let Some(info) = op.info() else {
            return Err(misuse(format!("{op} is not in the grammar")));
        };
        if info.has_result
            && let Some(id) = given_result
            && self.module.def(id).is_some()
        {
            return Err(misuse(format!("{id} is defined already")));
        }
        let ty = match given_type {
            _ if !info.has_result_type => None,
            Some(ty) => Some(ty),
            None => Some(self.result_type(op, words)?),
        };
        if is_interned(op) && given_result.is_none() {
            return self.intern(op, ty, words).map(Some);
        }
        if let Some(earlier) = self.declared_before(op, words) {
            return Ok(self.module.result(earlier));
        }

        let place = self.place(op, words)?;
        let result = match given_result {
            _ if !info.has_result => None,
            Some(id) => Some(id),
            None => Some(self.module.new_id()?),
        };
        let inst = self.module.insert(place, op, &(ty, result, words))?;
        self.check(inst)?;
        if self.module.function_of(inst).is_some() {
            let position = Position {
                line: self.line,
                scope: None,
            };
            self.module.set_position(inst, position);
        }
        if op.is_ext_inst() && place == Place::Section(Section::Functions) {
            self.among_functions.extend(result);
        }
        self.advance(inst, op);
        Ok(result)
    }

    /// Finds or declares a type or a constant. Only a new one is checked.
    fn intern(&mut self, op: Op, ty: Option<TypeId>, words: &[u32]) -> Result<Id> {
        let first_new = self.module.inst_limit();
        let id = self.module.intern(op, ty, words)?;
        if let Some(inst) = self.module.def(id)
            && inst.index() >= first_new
        {
            self.check(inst)?;
        }
        Ok(id)
    }

    /// Infers the result type of an instruction with `words` after its result.
    pub fn result_type(&mut self, op: Op, words: &[u32]) -> Result<TypeId> {
        if !op.has_result_type() {
            return Err(misuse(format!("{op} has no result type")));
        }
        // The decoder says which words are ids, so the instruction stands outside the tree for a
        // moment.
        let operands = (self.placeholder, self.placeholder, words);
        let draft = self.module.insert(Place::Marker, op, &operands)?;
        let inferred =
            spirula_val::check_operands(&self.module, draft).and_then(|()| self.infer(draft));
        let ext_inst = self.module.ext_inst(self.module.inst(draft));
        let name = ext_inst.map_or(op.name(), |ext| ext.name());
        self.module.remove(draft);
        inferred?.ok_or_else(|| {
            let message = format!("the operands of this {name} do not decide its result type");
            Diagnostic::error("type-needed", message).help("give it with `typed`")
        })
    }

    /// Checks a new instruction, and removes it if it is wrong.
    fn check(&mut self, inst: InstId) -> Result<()> {
        let Err(mut error) = spirula_val::check_instruction(&self.module, inst) else {
            return Ok(());
        };
        // Removing a definition would take the names and decorations of a reserved id with it.
        let blanked = self.module.replace(inst, Op::Nop, &());
        self.module.remove(inst);
        blanked?;
        error.locations.clear();
        Err(error)
    }

    /// An equal capability, extension or import, since each is declared once.
    fn declared_before(&self, op: Op, words: &[u32]) -> Option<InstId> {
        if !matches!(op, Op::Capability | Op::Extension | Op::ExtInstImport) {
            return None;
        }
        let mut declared = self.module.section(Section::of(op)?);
        declared
            .find(|&inst| self.module.op(inst) == op && self.module.inst(inst).arguments() == words)
    }

    /// Where an instruction belongs.
    fn place(&self, op: Op, words: &[u32]) -> Result<Place> {
        if let Some(section) = Section::of(op) {
            return Ok(Place::Section(section));
        }
        let is_variable = matches!(op, Op::Variable | Op::UntypedVariableKHR);
        let is_local = is_variable && words.first() == Some(&StorageClass::Function.0);
        let is_declaration =
            op.is_type() || op.is_constant() || matches!(op, Op::Undef | Op::TypeForwardPointer);
        if is_declaration || (is_variable && !is_local) {
            return Ok(Place::Section(Section::Globals));
        }
        let entry_block = self
            .cursor
            .function
            .and_then(|function| self.module.blocks(function).next());
        if is_local && let Some(entry_block) = entry_block {
            return Ok(match self.cursor.last_variable {
                Some(variable) => Place::After(variable),
                None => Place::Start(entry_block),
            });
        }

        let misplaced = |why: &str| Err(misuse(format!("{op} {why}")));
        match (op, self.cursor.function, self.cursor.block) {
            (Op::Line | Op::NoLine, ..) => Ok(Place::Marker),
            (Op::Function, None, _) => Ok(Place::Section(Section::Functions)),
            (Op::Function, Some(_), _) => {
                misplaced("cannot start before the open function has ended")
            }
            (Op::FunctionParameter, ..) if entry_block.is_some() => {
                misplaced("must come before the function's first block")
            }
            (Op::Label | Op::FunctionEnd, _, Some(_)) => {
                misplaced("cannot come before the open block has its terminator")
            }
            (Op::Label | Op::FunctionEnd | Op::FunctionParameter, function, _) => match function {
                Some(function) => Ok(Place::End(function)),
                None => misplaced("needs an open function"),
            },
            (_, _, Some(block)) => Ok(Place::End(block)),
            (_, function, None) => match self.section_outside_functions(op, words) {
                Some(section) if function.is_none() => Ok(Place::Section(section)),
                _ => misplaced("needs an open block"),
            },
        }
    }

    /// The section for an instruction that may stand outside a function, though it is no
    /// declaration.
    fn section_outside_functions(&self, op: Op, words: &[u32]) -> Option<Section> {
        let is_part_of_graph = op.class() == Some(Class::Graph) && op != Op::GraphConstantARM;
        if is_part_of_graph || self.cursor.is_in_graph || self.describes_function(op, words) {
            Some(Section::Functions)
        } else if op.is_ext_inst() || op == Op::GraphConstantARM || op.name().ends_with("INTEL") {
            Some(Section::Globals)
        } else {
            None
        }
    }

    /// Whether this is a non-semantic instruction that refers to a function, or to another such
    /// instruction. It must stand after them.
    fn describes_function(&self, op: Op, words: &[u32]) -> bool {
        let [set, _opcode, operands @ ..] = words else {
            return false;
        };
        let set = Id::new(*set).and_then(|id| self.module.ext_set(id));
        let is_among_functions =
            |id: Id| self.among_functions.contains(&id) || self.module.op_of(id) == Op::Function;
        op.is_ext_inst()
            && set.is_some_and(ExtSet::is_non_semantic)
            && view::List::new(operands).any(is_among_functions)
    }

    /// Moves the cursor past an instruction that was just added.
    fn advance(&mut self, inst: InstId, op: Op) {
        match op {
            Op::Line => self.line = Some(inst),
            Op::NoLine => self.line = None,
            Op::MemoryModel => self.remove_earlier_memory_model(inst),
            Op::Function => self.cursor.function = Some(inst),
            Op::Label => self.cursor.block = Some(inst),
            Op::Variable | Op::UntypedVariableKHR if self.module.parent(inst).is_some() => {
                self.cursor.last_variable = Some(inst);
            }
            Op::GraphARM => self.cursor.is_in_graph = true,
            Op::GraphEndARM => self.cursor.is_in_graph = false,
            Op::FunctionEnd => self.end_function(),
            _ if op.is_terminator() => self.cursor.block = None,
            _ => {}
        }
    }

    fn remove_earlier_memory_model(&mut self, new: InstId) {
        let is_earlier = |&inst: &InstId| inst != new && self.module.op(inst) == Op::MemoryModel;
        let earlier = self.module.section(Section::MemoryModel).find(is_earlier);
        if let Some(earlier) = earlier {
            self.module.remove(earlier);
        }
    }

    fn end_function(&mut self) {
        let Some(function) = std::mem::take(&mut self.cursor).function else {
            return;
        };
        // Declarations stand before definitions.
        let is_declaration = self.module.blocks(function).next().is_none();
        let first = self.module.functions().next();
        if is_declaration && let Some(first) = first {
            self.module.move_to(function, Place::Before(first));
        }
    }
}

/// Whether two equal instructions of this kind can be one. Aggregates are told apart by their
/// decorations.
fn is_interned(op: Op) -> bool {
    let is_fixed_constant =
        op.is_constant() && op.class() == Some(Class::ConstantCreation) && !op.is_spec_constant();
    let is_distinct = matches!(
        op,
        Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeOpaque
    );
    is_fixed_constant || op == Op::Undef || (op.is_type() && !is_distinct)
}
