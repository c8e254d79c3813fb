//! What rules can ask: [`Context`] about the module, and [`Cx`] about one instruction. Each dereferences to the wider.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::ops::Deref;

use rustc_hash::FxHashMap;
use spirula_binary::view::{self, View};
use spirula_binary::{Diagnostic, Id, IdMap, Inst, Result, TypeId};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::signature::either;
use spirula_ir::{InstId, Module, Section, Type};
use spirula_spec::{
    AddressingModel, Api, Capability, Category, ExecutionModel, MemoryModel, Op, OperandKind,
    StorageClass, Version,
};

use crate::Options;
use crate::calls::Calls;
use crate::chain::Chain;
use crate::features::Features;
use crate::globals::Declared;
use crate::marks::Marks;
use crate::report::{Amend, MAX_ERRORS, VUID_NOTE};

/// A module, what it is validated against, and the errors so far.
pub(crate) struct Context<'m> {
    pub module: &'m Module,
    pub options: &'m Options,
    pub calls: Calls,
    pub marks: Marks<'m>,
    pub addressing: AddressingModel,
    pub memory: MemoryModel,
    /// Whether it serves one instruction alone, and so answers no question that takes a pass over the module.
    pub is_local: bool,
    pub lacks: RefCell<crate::Lacks>,
    /// What [`Cx::no_rule`] sets.
    pub had_no_rule: Cell<bool>,
    /// Each function, by its index, with the global variables that it refers to. A pair may come more than once.
    pub global_uses: OnceCell<Vec<(u32, Id)>>,
    features: Features,
    holders: RefCell<FxHashMap<&'static str, IdMap<()>>>,
    roots: OnceCell<IdMap<Id>>,
    pub(super) innermost: OnceCell<IdMap<TypeId>>,
    pub(super) used_globals: OnceCell<Vec<Vec<Declared>>>,
    errors: RefCell<Vec<Diagnostic>>,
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
        Self::with(
            module,
            options,
            Calls::new(module),
            Marks::new(module),
            false,
        )
    }

    /// The context of one instruction of `function`, in a module that may be unfinished.
    pub fn local(module: &'m Module, options: &'m Options, function: Option<InstId>) -> Self {
        Self::with(
            module,
            options,
            Calls::alone(function),
            Marks::unindexed(module),
            true,
        )
    }

    fn with(
        module: &'m Module,
        options: &'m Options,
        calls: Calls,
        marks: Marks<'m>,
        is_local: bool,
    ) -> Self {
        let (addressing, memory) = module
            .memory_model()
            .map_or((AddressingModel::Logical, MemoryModel::Simple), |it| {
                (it.addressing_model, it.memory_model)
            });
        let features = Features::new(module);
        let (lacks, had_no_rule, global_uses, holders, roots, innermost, used_globals, errors) =
            Default::default();
        Self {
            module,
            options,
            calls,
            marks,
            is_local,
            lacks,
            had_no_rule,
            global_uses,
            addressing,
            memory,
            features,
            holders,
            roots,
            innermost,
            used_globals,
            errors,
        }
    }

    /// Whether a capability is declared, by name or by implication.
    #[inline]
    pub fn has(&self, capability: Capability) -> bool {
        self.features.has(capability)
    }

    #[inline(never)]
    pub fn has_any(&self, capabilities: &[Capability]) -> bool {
        capabilities.iter().any(|&capability| self.has(capability))
    }

    #[inline(never)]
    pub fn has_extension(&self, name: &str) -> bool {
        self.features.has_extension(name)
    }

    /// Fails unless one of the capabilities, which `what` needs, is declared.
    pub fn needs(&self, capabilities: &[Capability], what: impl Display) -> Result<()> {
        self.needs_for(capabilities, &what)
    }

    #[inline(never)]
    fn needs_for(&self, capabilities: &[Capability], what: &dyn Display) -> Result<()> {
        if self.has_any(capabilities) || self.is_local {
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

    /// Whether the module's version is 1.`minor` or later.
    pub fn since(&self, minor: u8) -> bool {
        self.version() >= Version::new(1, minor)
    }

    /// The value of a 32-bit integer constant that specialisation cannot change.
    #[inline(never)]
    pub fn constant_u32(&self, id: Id) -> Option<u32> {
        let is_int32 = matches!(
            self.ty(self.module.type_of(id)?),
            Type::Int { bits: 32, .. }
        );
        self.constant_bits(id)
            .filter(|_| is_int32)
            .map(|bits| bits as u32)
    }

    /// The value of an integer constant that specialisation cannot change, negative if its type and its bits say so.
    #[inline(never)]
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
        let value = inst
            .arguments()
            .iter()
            .rev()
            .fold(0, |value, &word| value << 32 | u64::from(word))
            << (64 - bits);
        Some(if signed {
            (value as i64 >> (64 - bits)).into()
        } else {
            (value >> (64 - bits)).into()
        })
    }

    /// Whether pointers into `class` are logical.
    #[inline]
    pub fn addresses_logically(&self, class: StorageClass) -> bool {
        is!(self.addressing, AddressingModel: Logical | PhysicalStorageBuffer64)
            && class != StorageClass::PhysicalStorageBuffer
    }

    /// Whether pointers into `class` are logical, and held to the rules for such.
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
    pub fn root(&self, pointer: Id) -> Id {
        if self.is_local {
            return pointer;
        }
        let roots = self.roots.get_or_init(|| {
            let mut roots = IdMap::default();
            for inst in self.all_insts().map(|inst| self.inst(inst)) {
                let copied = inst.view::<view::CopyObject>().map(|it| it.operand);
                if let Some((id, base)) = inst
                    .result()
                    .zip(Chain::of(inst).map(|it| it.base).or(copied))
                {
                    roots.insert(id, roots.get(base).map_or(base, |&root| root));
                }
            }
            roots
        });
        roots.get(pointer).map_or(pointer, |&root| root)
    }

    /// Fails if there are more of `what` than the limit that `--max-FLAG` sets.
    #[inline(never)]
    pub fn within(&self, count: usize, limit: u32, what: &str, flag: &str) -> Result<()> {
        match count <= limit as usize {
            true => Ok(()),
            false => Err(
                error!("limit", "{count} {what} are over the limit of {limit}")
                    .help(format!("see --max-{flag}")),
            ),
        }
    }

    /// Whether `ty`, or a type that it holds by value at any depth, is `wanted`. One pass over the types answers for all
    /// of them, so `wanted` must be the same test whenever `name` is.
    pub fn holds(&self, ty: TypeId, name: &'static str, wanted: impl Fn(TypeId) -> bool) -> bool {
        self.holds_any(ty, name, &wanted)
    }

    fn holds_any(&self, ty: TypeId, name: &'static str, wanted: &dyn Fn(TypeId) -> bool) -> bool {
        if self.is_local {
            return wanted(ty);
        }
        if let Some(holders) = self.holders.borrow().get(name) {
            return holders.contains(ty.id());
        }
        let mut holders = IdMap::default();
        for inst in self
            .section(Section::Globals)
            .filter(|&inst| self.op(inst).is_type())
        {
            let by_value = !is!(self.op(inst), Op: TypePointer | TypeFunction);
            let is_forward = |part: Id| self.def(part) > Some(inst);
            let counts =
                |part: Id| holders.contains(part) || (is_forward(part) && wanted(part.as_type()));
            let inside = by_value && self.used_ids(inst).any(|(_, part)| counts(part));
            if let Some(id) = self
                .inst(inst)
                .result()
                .filter(|id| inside || wanted(id.as_type()))
            {
                holders.insert(id, ());
            }
        }
        self.holders
            .borrow_mut()
            .entry(name)
            .or_insert(holders)
            .contains(ty.id())
    }

    /// The context of one instruction.
    #[inline(never)]
    pub fn at(&self, id: InstId) -> Cx<'_> {
        let function = self
            .function_of(id)
            .and_then(|function| self.calls.index(self.inst(function).result()?));
        self.in_function(id, function)
    }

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

    /// Keeps an error as it is.
    #[cold]
    pub fn report(&self, mut error: Diagnostic) {
        let mut errors = self.errors.borrow_mut();
        error
            .notes
            .retain(|note| self.is_vulkan() || !note.text.starts_with(VUID_NOTE));
        if errors.len() <= MAX_ERRORS && !errors.contains(&error) {
            errors.push(error);
        }
    }

    /// Whether further errors would be dropped.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.errors.borrow().len() > MAX_ERRORS
    }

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

/// One instruction under validation.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'c> {
    pub context: &'c Context<'c>,
    pub id: InstId,
    pub inst: Inst<'c>,
    pub op: Op,
    /// The function that it is in, as an index in [`Calls::functions`].
    pub function: Option<u32>,
}

impl<'c> Deref for Cx<'c> {
    type Target = Context<'c>;

    #[inline]
    fn deref(&self) -> &Context<'c> {
        self.context
    }
}

impl<'c> Cx<'c> {
    /// Runs a rule, keeps its error with this instruction as its main place, and says whether it passed.
    #[inline]
    pub fn run(&self, rule: impl FnOnce(&Self) -> Result<()>) -> bool {
        rule(self).map_err(|error| self.fail(error)).is_ok()
    }

    /// A family's answer for an opcode that it has no rule about in this module, whatever the operands.
    #[inline]
    pub fn no_rule(&self) -> Result<()> {
        self.had_no_rule.set(true);
        Ok(())
    }

    /// Keeps an error, with this instruction as its main place.
    #[cold]
    #[inline(never)]
    pub fn fail(&self, mut error: Diagnostic) {
        error.locations.insert(0, self.inst.location());
        self.report(error);
    }

    /// The operands by name. The opcode must be `V`'s.
    #[inline]
    pub fn view<V: View<'c>>(&self) -> V {
        self.inst
            .view()
            .expect("the decoder has checked the operands of this opcode")
    }

    /// The id operands after the result type, scopes and semantics among them.
    #[inline]
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<'c> {
        let first = 1 + usize::from(self.op.has_result_type());
        self.context
            .module
            .used_ids(self.id)
            .filter(move |used| used.0 >= first)
            .map(|(_, id)| id)
    }

    /// Each id operand with its word's index and its name in the specification, for core and extended instructions.
    pub fn named_ids(&self) -> impl Iterator<Item = (usize, &'static str, Id)> + use<'c> {
        // Not `self.inst`, which may be the operation inside an `OpSpecConstantOp`.
        let inst = self.context.module.inst(self.id);
        let words = inst.words();
        let kinds = self.context.module.kinds(self.id);
        let inner = match self.ext_inst(inst) {
            Some(ext) => ext.info().map(|info| (3, info.operands)),
            None if inst.op() == Op::SpecConstantOp => Op(words[3] as u16)
                .info()
                .map(|info| (2, &info.operands[2..])),
            None => None,
        };
        let (kept, inner) = inner.unwrap_or((usize::MAX, &[]));
        let own = inst
            .info()
            .map_or(&[][..], |info| info.operands)
            .iter()
            .take(kept);
        let is_id = |kind: OperandKind| kind.is_id_use() || kind.category() == Category::Composite;
        let mut names = own.chain(inner).filter(move |info| is_id(info.kind));
        let mut parameters = Vec::new();
        let mut last = "";
        (1..words.len()).filter_map(move |index| {
            let bits = kinds[index].enumerants_in(words[index]).flatten();
            let ids = |item: &'static spirula_spec::EnumerantInfo| {
                item.parameters
                    .iter()
                    .filter(|info| info.kind.is_id_use())
                    .map(|_| item.name)
            };
            parameters.splice(
                0..0,
                bits.flat_map(ids).collect::<Vec<_>>().into_iter().rev(),
            );
            let id = Id::new(words[index]).filter(|_| kinds[index].is_id_use())?;
            last = parameters
                .pop()
                .or_else(|| names.next().map(|info| info.name))
                .unwrap_or(last);
            Some((index, last, id))
        })
    }

    /// The id operand with this name in the specification. It serves a rule for several opcodes; a view is quicker.
    pub fn operand(&self, name: &str) -> Option<Id> {
        self.named_ids()
            .find(|operand| operand.1 == name)
            .map(|operand| operand.2)
    }

    /// The instruction's name; an extended instruction's own.
    #[inline(never)]
    pub fn what(&self) -> &'static str {
        self.ext_inst(self.inst)
            .map(|ext| ext.name())
            .filter(|name| !name.is_empty())
            .unwrap_or(self.op.name())
    }

    /// One entry point of each execution model that reaches this instruction.
    pub fn entries(&self) -> impl Iterator<Item = &'c EntryPoint> + use<'c> {
        let calls = &self.context.calls;
        self.function
            .into_iter()
            .flat_map(|function| calls.entries(function))
    }

    /// Fails if an entry point of another execution model reaches this instruction, which uses `what`.
    pub fn only_in(&self, models: &[ExecutionModel], what: impl Display) -> Result<()> {
        self.only_in_for(models, &what)
    }

    #[inline(never)]
    fn only_in_for(&self, models: &[ExecutionModel], what: &dyn Display) -> Result<()> {
        match self.entries().find(|entry| !models.contains(&entry.model)) {
            Some(entry) => Err(self.reached(
                entry,
                format!("{what} is only for the execution model {}", either(models)),
            )),
            None => Ok(()),
        }
    }

    /// Fails if an entry point that is `barred` reaches this instruction, which then has the `fault`. `barred` runs once
    /// for each entry point, so it must be the same test whenever `fault` is.
    pub fn never_from(
        &self,
        fault: &'static str,
        barred: impl Fn(&EntryPoint) -> bool,
    ) -> Result<()> {
        self.never_from_any(fault, &barred)
    }

    #[inline(never)]
    fn never_from_any(
        &self,
        fault: &'static str,
        barred: &dyn Fn(&EntryPoint) -> bool,
    ) -> Result<()> {
        match self
            .function
            .and_then(|function| self.calls.entry_in(function, fault, barred))
        {
            Some(entry) => Err(self.reached(entry, format!("{} {fault}", self.what()))),
            None => Ok(()),
        }
    }

    fn reached(&self, entry: &EntryPoint, fault: String) -> Diagnostic {
        error!(
            "execution-model",
            "{fault}, but the {} entry point {:?} reaches it", entry.model, entry.name
        )
        .related(self.module.inst(entry.inst), "the entry point")
    }
}
