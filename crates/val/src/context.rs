//! What rules can ask about the whole module, and where their errors gather. A [`Context`]
//! dereferences to the module itself.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::ops::Deref;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Id, IdMap, TypeId, view};
use spirula_ir::signature::either;
use spirula_ir::{InstId, Module, Section, Type};
use spirula_spec::{AddressingModel, Api, Capability, MemoryModel, Op, StorageClass, Version};

use crate::access_chain::AccessChain;
use crate::calls::Calls;
use crate::decoration_index::DecorationIndex;
use crate::features::Features;
use crate::globals::VariableInfo;
use crate::instruction::Cx;
use crate::report::{MAX_ERRORS, Result, Violation};
use crate::{Lacks, Options};

/// A module, what it is validated against, and the errors so far.
pub(crate) struct Context<'m> {
    pub module: &'m Module,
    pub options: &'m Options,
    pub calls: Calls,
    pub decorations: DecorationIndex<'m>,
    pub addressing: AddressingModel,
    pub memory: MemoryModel,
    /// Whether one instruction of an unfinished module is being checked, for the builder. No
    /// question that takes a pass over the module is answered then.
    pub is_incremental: bool,
    pub lacks: RefCell<Lacks>,
    /// What [`Cx::no_rule`] sets.
    pub had_no_rule: Cell<bool>,
    /// Each use of a global variable: the index of the function that it is in, and the variable.
    pub global_uses: OnceCell<Vec<(u32, Id)>>,
    features: Features,
    errors: RefCell<Vec<Diagnostic>>,

    // Each of these is worked out for the whole module when a rule first asks.
    /// For each question put to [`Self::holds`], the types whose answer is yes.
    holders: RefCell<FxHashMap<&'static str, IdMap<()>>>,
    root_pointers: OnceCell<IdMap<Id>>,
    pub(super) innermost: OnceCell<IdMap<TypeId>>,
    pub(super) used_globals: OnceCell<Vec<Vec<VariableInfo>>>,
}

impl<'m> Deref for Context<'m> {
    type Target = &'m Module;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.module
    }
}

impl<'m> Context<'m> {
    pub fn new(module: &'m Module, options: &'m Options) -> Self {
        Self::with_indexes(
            module,
            options,
            Calls::new(module),
            DecorationIndex::new(module),
        )
    }

    /// The context of one instruction of `function`, in a module that may be unfinished.
    pub fn incremental(module: &'m Module, options: &'m Options, function: Option<InstId>) -> Self {
        let calls = Calls::isolated(function);
        let decorations = DecorationIndex::unindexed(module);
        Self {
            is_incremental: true,
            ..Self::with_indexes(module, options, calls, decorations)
        }
    }

    fn with_indexes(
        module: &'m Module,
        options: &'m Options,
        calls: Calls,
        decorations: DecorationIndex<'m>,
    ) -> Self {
        let models = module.memory_model();
        Self {
            module,
            options,
            calls,
            decorations,
            addressing: models
                .as_ref()
                .map_or(AddressingModel::Logical, |models| models.addressing_model),
            memory: models.map_or(MemoryModel::Simple, |models| models.memory_model),
            is_incremental: false,
            lacks: RefCell::default(),
            had_no_rule: Cell::new(false),
            global_uses: OnceCell::new(),
            features: Features::new(module),
            errors: RefCell::default(),
            holders: RefCell::default(),
            root_pointers: OnceCell::new(),
            innermost: OnceCell::new(),
            used_globals: OnceCell::new(),
        }
    }

    /// Whether a capability is declared, by name or by implication.
    #[inline]
    pub fn has(&self, capability: Capability) -> bool {
        self.features.has(capability)
    }

    pub fn has_any(&self, capabilities: &[Capability]) -> bool {
        capabilities.iter().any(|&capability| self.has(capability))
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.features.has_extension(name)
    }

    /// Fails unless one of the capabilities, which `what` needs, is declared.
    pub fn needs(&self, capabilities: &[Capability], what: impl Display) -> Result<()> {
        if self.has_any(capabilities) || self.is_incremental {
            return Ok(());
        }
        self.lacks
            .borrow_mut()
            .capabilities
            .push(capabilities.to_vec());
        bail!(
            "capability",
            "{what} needs the capability {}",
            either(capabilities)
        )
    }

    #[inline]
    pub fn is_vulkan(&self) -> bool {
        self.options.env.api == Api::Vulkan
    }

    pub fn is_opencl(&self) -> bool {
        matches!(self.options.env.api, Api::OpenCl | Api::OpenClEmbedded)
    }

    /// Whether the module's version is `version` or later.
    pub fn since(&self, version: Version) -> bool {
        self.version() >= version
    }

    /// The value of a 32-bit integer constant that specialisation cannot change.
    pub fn constant_u32(&self, id: Id) -> Option<u32> {
        let is_int32 = matches!(
            self.ty(self.module.type_of(id)?),
            Type::Int { bits: 32, .. }
        );
        self.constant_bits(id)
            .filter(|_| is_int32)
            .map(|bits| bits as u32)
    }

    /// The value of an integer constant that specialisation cannot change, negative if its type and
    /// its bits say so.
    pub fn constant_value(&self, id: Id) -> Option<i128> {
        let inst = self
            .def_inst(id)
            .filter(|inst| is!(inst.op(), Op: Constant | ConstantNull))?;
        let Type::Int {
            bits: bits @ 1..=64,
            signed,
        } = self.ty(inst.result_type()?)
        else {
            return None;
        };
        let high_word_first = inst.arguments().iter().rev();
        let value = high_word_first.fold(0, |value, &word| value << 32 | u64::from(word));
        // Shifting the unused bits out and back extends the value with its sign, or with zeros.
        let unused = 64 - bits;
        Some(if signed {
            ((value << unused) as i64 >> unused).into()
        } else {
            (value << unused >> unused).into()
        })
    }

    /// Whether pointers into `class` are logical.
    #[inline]
    pub fn addresses_logically(&self, class: StorageClass) -> bool {
        is!(self.addressing, AddressingModel: Logical | PhysicalStorageBuffer64)
            && class != StorageClass::PhysicalStorageBuffer
    }

    /// Whether pointers into `class` are logical, and no option relaxes the rules for those.
    #[inline]
    pub fn is_logical(&self, class: StorageClass) -> bool {
        self.addresses_logically(class)
            && !(self.options.relax_logical_pointer || self.options.before_hlsl_legalization)
    }

    /// The type that a variable holds.
    pub fn data_type(&self, variable: Id) -> Option<TypeId> {
        match self.op_of(variable) {
            Op::Variable => self.pointee(self.module.type_of(variable)?),
            _ => {
                self.def_view::<view::UntypedVariableKHR>(variable)?
                    .data_type
            }
        }
    }

    /// The pointer that `pointer` comes from through access chains and copies.
    pub fn root_pointer(&self, pointer: Id) -> Id {
        if self.is_incremental {
            return pointer;
        }
        let roots = self.root_pointers.get_or_init(|| {
            let mut roots = IdMap::default();
            for inst in self.all_insts().map(|inst| self.inst(inst)) {
                let indexed = AccessChain::of(inst).map(|chain| chain.base);
                let copied = inst.view::<view::CopyObject>().map(|copy| copy.operand);
                if let Some(id) = inst.result()
                    && let Some(base) = indexed.or(copied)
                {
                    roots.insert(id, roots.get(base).copied().unwrap_or(base));
                }
            }
            roots
        });
        roots.get(pointer).copied().unwrap_or(pointer)
    }

    /// Fails if there are more of `what` than the limit that `--max-FLAG` sets.
    pub fn check_limit(&self, count: usize, limit: u32, what: &str, flag: &str) -> Result<()> {
        if count <= limit as usize {
            return Ok(());
        }
        let error = error!("limit", "{count} {what} are over the limit of {limit}");
        Err(error.help(format!("see --max-{flag}")))
    }

    /// Whether `ty`, or a type that it holds by value at any depth, is `wanted`.
    ///
    /// One pass over the types answers for all of them, and is remembered under the name
    /// `question`. So one name must always come with the same test.
    pub fn holds(
        &self,
        ty: TypeId,
        question: &'static str,
        wanted: impl Fn(TypeId) -> bool,
    ) -> bool {
        if self.is_incremental {
            return wanted(ty);
        }
        if let Some(holders) = self.holders.borrow().get(question) {
            return holders.contains(ty.id());
        }
        let holders = self.find_holders(&wanted);
        let answer = holders.contains(ty.id());
        self.holders.borrow_mut().insert(question, holders);
        answer
    }

    /// The types that are `wanted`, or that hold one by value.
    fn find_holders(&self, wanted: &dyn Fn(TypeId) -> bool) -> IdMap<()> {
        let mut holders = IdMap::default();
        for inst in self.section(Section::Globals) {
            let op = self.op(inst);
            let Some(id) = self.inst(inst).result().filter(|_| op.is_type()) else {
                continue;
            };
            // A part comes before its whole, unless it is a forward pointer, which holds nothing.
            let is_holder = |part: Id| {
                holders.contains(part) || (self.def(part) > Some(inst) && wanted(part.as_type()))
            };
            let holds_by_value = !is!(op, Op: TypePointer | TypeFunction);
            let holds_one = holds_by_value && self.used_ids(inst).any(|(_, part)| is_holder(part));
            if holds_one || wanted(id.as_type()) {
                holders.insert(id, ());
            }
        }
        holders
    }

    /// The context of one instruction.
    pub fn at(&self, id: InstId) -> Cx<'_> {
        let function = self
            .function_of(id)
            .and_then(|function| self.calls.index(self.inst(function).result()?));
        self.in_function(id, function)
    }

    /// As [`Self::at`], for a caller that knows the index of the function.
    #[inline]
    pub fn in_function(&self, id: InstId, function: Option<u32>) -> Cx<'_> {
        let inst = self.inst(id);
        Cx {
            context: self,
            id,
            inst,
            op: inst.op(),
            function,
        }
    }

    /// Runs a rule about one instruction, keeps its error, and says whether it passed.
    pub fn check(&self, inst: InstId, rule: impl FnOnce(&Cx<'_>) -> Result<()>) -> bool {
        self.at(inst).run(rule)
    }

    /// Keeps an error with the places that it has, unless it is a repeat or there are enough.
    #[cold]
    pub fn report(&self, violation: Violation) {
        let error = if self.is_vulkan() {
            violation.into_vulkan_diagnostic()
        } else {
            violation.into_diagnostic()
        };
        let mut errors = self.errors.borrow_mut();
        if errors.len() <= MAX_ERRORS && !errors.contains(&error) {
            errors.push(error);
        }
    }

    /// Whether further errors would be dropped.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.errors.borrow().len() > MAX_ERRORS
    }

    /// The errors, in the order of their places in the module.
    pub fn into_errors(self) -> Vec<Diagnostic> {
        let mut errors = self.errors.into_inner();
        errors.sort_by_key(|error| error.locations.first().and_then(|location| location.word));
        if errors.len() > MAX_ERRORS {
            errors.truncate(MAX_ERRORS);
            let last = errors
                .pop()
                .map(|last| last.note(format!("validation stopped after {MAX_ERRORS} errors")));
            errors.extend(last);
        }
        errors
    }
}
