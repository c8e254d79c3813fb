//! What every pass works on: the module, the options, the values of constants, and the queries and
//! edits that many passes share.
//!
//! The module keeps its own analyses fresh through every edit. What is cached here is about its
//! globals, so a pass that renumbers those or changes their meaning calls
//! [`Context::reread_globals`].

mod annotations;
mod declarations;
mod features;

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Encode, Id, Result, TypeId, view};
use spirula_ir::{Constants, InstId, Module, Place, Section, Use};
use spirula_spec::{Capability, Decoration, ExecutionMode, Op};

pub(crate) use declarations::{Numeric, scalar_literal};
pub(crate) use features::with_implied;

use crate::inst_set::InstSet;
use crate::memory::Qualifiers;
use crate::{Options, word};

/// The most instructions that inlining or unrolling may bring a module to.
pub(crate) const MAX_INSTRUCTIONS: usize = 1 << 22;

/// A module that passes are running on. It dereferences to the [`Module`].
pub(crate) struct Context<'m> {
    module: &'m mut Module,
    pub options: &'m Options,
    /// The values of the constants that specialisation cannot change.
    pub constants: Constants,
    pub qualifiers: Qualifiers,
    /// Whether control flow is structured, as in every shader.
    pub structured: bool,
    /// Whether floats round to nearest and keep their denormals, as far as the module says.
    pub default_floats: bool,
    /// Whether the module may have an `OpCopyMemory`. No pass adds one, so few modules need to be
    /// searched for it.
    pub may_copy_memory: bool,
    /// The functions that have been simplified since a constant last changed. In these, only the
    /// instructions that were edited since need another look.
    pub simplified: FxHashSet<InstId>,
    /// The declared capabilities, and those that they imply.
    capabilities: Vec<Capability>,
    original_size: usize,
    spare_inst_set: InstSet,
}

impl Deref for Context<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Context<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}

impl<'m> Context<'m> {
    pub fn new(module: &'m mut Module, options: &'m Options) -> Self {
        let original_size = module.inst_limit();
        let mut cx = Self {
            module,
            options,
            constants: Constants::default(),
            qualifiers: Qualifiers::default(),
            structured: true,
            default_floats: true,
            may_copy_memory: true,
            simplified: FxHashSet::default(),
            capabilities: Vec::new(),
            original_size,
            spare_inst_set: InstSet::default(),
        };
        cx.reread_globals();
        cx
    }

    /// Recomputes what is known of the globals, after a pass that changes their ids or their
    /// meaning.
    pub fn reread_globals(&mut self) {
        self.capabilities = with_implied(self.module.capabilities().collect());
        self.simplified.clear();
        self.structured = self.has_capability(Capability::Shader);
        self.default_floats = !self
            .module
            .views::<view::ExecutionMode>(Section::ExecutionModes)
            .any(|declared| changes_float_results(declared.mode.value));
        let copies_memory = self.all_insts().any(|inst| self.op(inst) == Op::CopyMemory);
        self.may_copy_memory = copies_memory;
        self.constants = Constants::fixed(self.module);
        self.qualifiers = Qualifiers::new(self.module);
    }

    /// Fails once the passes that copy code have made too much of it.
    pub fn check_size(&self) -> Result<()> {
        let limit = 4 * MAX_INSTRUCTIONS;
        if self.inst_limit() > self.original_size + limit {
            let message = format!("the passes have made over {limit} instructions, the limit");
            return Err(Diagnostic::error("limit", message));
        }
        Ok(())
    }

    /// An empty set of instructions. Returning it afterwards saves the next pass from allocating
    /// one.
    pub fn take_inst_set(&mut self) -> InstSet {
        let mut set = std::mem::take(&mut self.spare_inst_set);
        set.clear();
        set
    }

    pub fn return_inst_set(&mut self, set: InstSet) {
        self.spare_inst_set = set;
    }

    /// The result of an instruction whose opcode has one, such as a block or a function.
    #[inline]
    pub fn id(&self, inst: InstId) -> Id {
        self.result(inst)
            .expect("the opcode has a result, and the decoder refuses the id 0")
    }

    /// An instruction's result type and result.
    #[inline]
    pub fn typed_result(&self, inst: InstId) -> Option<(TypeId, Id)> {
        let inst = self.inst(inst);
        inst.result_type().zip(inst.result())
    }

    /// An instruction's operands by name, if it is a `V`.
    #[inline]
    pub fn view<'s, V: view::View<'s>>(&'s self, inst: InstId) -> Option<V> {
        if self.op(inst) == V::OP {
            self.inst(inst).view()
        } else {
            None
        }
    }

    /// The ids among the operands that follow an instruction's result.
    #[inline]
    pub fn operands(&self, inst: InstId) -> impl Iterator<Item = Id> {
        let has_type = self.inst(inst).result_type().is_some();
        self.used_ids(inst)
            .skip(usize::from(has_type))
            .map(|(_, id)| id)
    }

    /// The first of [`Self::operands`], such as the pointer of a load or a store.
    #[inline]
    pub fn first_operand(&self, inst: InstId) -> Option<Id> {
        self.operands(inst).next()
    }

    /// The uses of `id` that do more than name or decorate it.
    pub fn users(&self, id: Id) -> impl Iterator<Item = Use> {
        self.uses(id)
            .filter(|&used| !self.is_annotation_target(used))
    }

    /// The uses of `id` that bear on what the module does: not its names, its decorations or debug
    /// information.
    pub fn semantic_users(&self, id: Id) -> impl Iterator<Item = Use> {
        self.users(id).filter(|used| !self.is_debug(used.inst))
    }

    /// Whether `id` is not defined at module scope. It may be a value that is yet to be defined.
    pub fn is_local(&self, id: Id) -> bool {
        self.def(id).is_none_or(|def| self.parent(def).is_some())
    }

    /// The functions that have blocks.
    pub fn defined_functions(&self) -> Vec<InstId> {
        self.functions()
            .filter(|&function| self.blocks(function).next().is_some())
            .collect()
    }

    /// The instructions of a function's blocks, without the labels.
    pub fn body(&self, function: InstId) -> impl Iterator<Item = InstId> {
        self.blocks(function).flat_map(|block| self.children(block))
    }

    /// The instructions of a function's blocks that have this opcode.
    pub fn find_in_body(&self, function: InstId, op: Op) -> Vec<InstId> {
        self.body(function)
            .filter(|&inst| self.op(inst) == op)
            .collect()
    }

    /// The instructions directly in a section that have this opcode.
    pub fn find_in_section(&self, section: Section, op: Op) -> Vec<InstId> {
        self.section(section)
            .filter(|&inst| self.op(inst) == op)
            .collect()
    }

    /// The function that an instruction calls.
    #[inline]
    pub fn callee(&self, inst: InstId) -> Option<InstId> {
        let call = self.view::<view::FunctionCall>(inst)?;
        self.def(call.function)
            .filter(|&def| self.op(def) == Op::Function)
    }

    /// Adds a value in front of the instruction `before`, at its source position.
    pub fn emit(&mut self, before: InstId, op: Op, ty: TypeId, rest: impl Encode) -> Result<Id> {
        self.insert_value(Place::Before(before), before, op, ty, rest)
    }

    /// Adds any instruction, at the source position of `origin`.
    pub fn add(
        &mut self,
        place: Place,
        origin: InstId,
        op: Op,
        operands: impl Encode,
    ) -> Result<InstId> {
        let inst = self.insert(place, op, &operands)?;
        self.copy_origin(origin, inst);
        Ok(inst)
    }

    /// Adds an instruction to the end of a section.
    pub fn append(&mut self, section: Section, op: Op, operands: impl Encode) -> Result<InstId> {
        self.insert(Place::Section(section), op, &operands)
    }

    /// Gives an instruction another opcode and other operands, its result type and result among
    /// them.
    pub fn rewrite(&mut self, inst: InstId, op: Op, operands: impl Encode) -> Result<()> {
        self.replace(inst, op, &operands)
    }

    /// Gives an instruction another opcode that takes the same operands.
    pub fn change_opcode(&mut self, inst: InstId, op: Op) -> Result<()> {
        let operands = self.inst(inst).words()[1..].to_vec();
        self.rewrite(inst, op, operands)
    }

    /// Makes the operand in one word of an instruction refer to `id`.
    pub fn set_operand(&mut self, inst: InstId, word: usize, id: Id) {
        self.set_use(Use { inst, word }, id);
    }

    pub fn set_result_type(&mut self, inst: InstId, ty: TypeId) {
        self.set_operand(inst, word::RESULT_TYPE, ty.id());
    }

    /// Removes an instruction, and gives its users `new` instead, which takes over a `NonUniform`.
    pub fn substitute(&mut self, inst: InstId, new: Id) -> Result<()> {
        let old = self.id(inst);
        if self.is_local(new) {
            self.inherit(old, new, Decoration::NonUniform)?;
        }
        self.replace_uses(old, new);
        self.remove(inst);
        Ok(())
    }

    pub fn remove_all(&mut self, insts: impl IntoIterator<Item = InstId>) {
        for inst in insts {
            self.remove(inst);
        }
    }

    /// Removes the instructions of a section for which `is_unwanted` holds.
    pub fn remove_from(&mut self, section: Section, is_unwanted: impl Fn(&Self, InstId) -> bool) {
        let unwanted: Vec<InstId> = self
            .section(section)
            .filter(|&inst| is_unwanted(self, inst))
            .collect();
        self.remove_all(unwanted);
    }
}

/// Whether an execution mode makes floats round otherwise than to nearest, or flushes their
/// denormals.
fn changes_float_results(mode: ExecutionMode) -> bool {
    let is_rounding_mode = mode.to_string().starts_with("RoundingMode");
    mode == ExecutionMode::DenormFlushToZero
        || (is_rounding_mode && mode != ExecutionMode::RoundingModeRTE)
}

/// Whether an instruction holds more operands of the declaration before it, which had too many for
/// one instruction.
pub(crate) fn is_continuation(op: Op) -> bool {
    op.name().ends_with("ContinuedINTEL")
}
