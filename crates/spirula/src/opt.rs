//! The passes that [`optimize`](crate::optimize) runs: spirula's, and your own.
//!
//! ```
//! use spirula::opt::{Optimizer, Pass};
//! use spirula::spirv::Op;
//!
//! # let words = spirula::assemble(include_str!("../examples/shaders/scale.spvasm"), &Default::default())?;
//! let mut optimizer = Optimizer::performance();
//! optimizer.passes.push(Pass::named("compact-ids")?);
//! optimizer.passes.push(Pass::new("strip-names", |module| {
//!     for name in module.instructions().iter().filter(|inst| inst.op == Op::Name) {
//!         module.remove(name)?;
//!     }
//!     Ok(())
//! }));
//! assert!(spirula::optimize(&words, &optimizer)?.len() < words.len());
//! # Ok::<(), spirula::Error>(())
//! ```

use spirula_binary::{Diagnostic, Id, TypeId};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_spec::Op;

use crate::{Result, ValidateOptions, toolchain};

/// A list of passes, and what they must leave alone. The default has no passes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimizer {
    /// The passes, in their order.
    pub passes: Vec<Pass>,
    /// Keep each variable that has a binding, used or not.
    pub preserve_bindings: bool,
    /// Keep each variable of an entry point's interface, used or not.
    pub preserve_interface: bool,
    /// Keep each specialisation constant that has a `SpecId`, used or not.
    pub preserve_spec_constants: bool,
    /// What the input must keep to, and the output too if a pass is your own. By default these are
    /// SPIR-V's own rules, without those for the layout of blocks.
    pub validation: ValidateOptions,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self {
            passes: Vec::new(),
            preserve_bindings: false,
            preserve_interface: false,
            preserve_spec_constants: false,
            validation: toolchain::lenient(),
        }
    }
}

impl Optimizer {
    /// The passes of `-O`.
    pub fn performance() -> Self {
        Self::recipe(spirula_opt::Optimizer::performance())
    }

    /// The passes of `-Os`.
    pub fn size() -> Self {
        Self::recipe(spirula_opt::Optimizer::size())
    }

    /// The passes of `--legalize-hlsl`, for input that may need them to be valid.
    pub fn legalization() -> Self {
        let mut optimizer = Self::recipe(spirula_opt::Optimizer::legalization());
        optimizer.validation.before_hlsl_legalization = true;
        optimizer
    }

    fn recipe(recipe: spirula_opt::Optimizer) -> Self {
        let passes = recipe.passes.into_iter().map(Pass::built_in).collect();
        Self {
            passes,
            ..Self::default()
        }
    }

    pub(crate) fn has_custom_pass(&self) -> bool {
        self.passes.iter().any(|pass| pass.is_custom)
    }

    pub(crate) fn run(&self, module: &mut Module) -> Result<(), Diagnostic> {
        let mut inner = spirula_opt::Optimizer::default();
        inner.options.preserve_bindings = self.preserve_bindings;
        inner.options.preserve_interface = self.preserve_interface;
        inner.options.preserve_spec_constants = self.preserve_spec_constants;
        inner.options.max_id_bound = self.validation.limits.id_bound;
        inner.passes = self.passes.iter().map(|pass| pass.inner.clone()).collect();
        inner.run(module).map(drop)
    }
}

/// One transformation of a module.
#[derive(Clone, Debug)]
pub struct Pass {
    inner: spirula_opt::Pass,
    is_custom: bool,
}

impl Pass {
    fn built_in(inner: spirula_opt::Pass) -> Self {
        Self {
            inner,
            is_custom: false,
        }
    }

    /// A pass of `spirula opt`, by its flag without the dashes: `merge-blocks`,
    /// `scalar-replacement=200`.
    pub fn named(flag: &str) -> Result<Self> {
        Ok(Self::built_in(spirula_opt::Pass::named(flag)?))
    }

    /// `set-spec-const-default-value`, with each `SpecId`'s value as a bit pattern. The constants
    /// stay specialisable.
    ///
    /// ```
    /// use spirula::opt::Pass;
    ///
    /// let as_text = Pass::named("set-spec-const-default-value=200:0x11 201:1.5")?;
    /// let as_bits = Pass::set_spec_defaults(&[(200, 0x11), (201, 1.5_f32.to_bits().into())])?;
    /// assert_eq!(as_bits.name(), as_text.name());
    /// assert!(Pass::set_spec_defaults(&[(200, 1), (200, 2)]).is_err());
    /// # Ok::<(), spirula::Error>(())
    /// ```
    pub fn set_spec_defaults(values: &[(u32, u64)]) -> Result<Self> {
        let values = toolchain::spec_map(values)?;
        Ok(Self::built_in(spirula_opt::Pass::set_spec_defaults(values)))
    }

    /// A pass of your own. It gets a valid module, and must leave one.
    pub fn new(
        name: &str,
        run: impl Fn(&mut Editor<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self {
            inner: spirula_opt::Pass::new(name.to_owned(), move |module| run(&mut Editor(module))),
            is_custom: true,
        }
    }

    /// What it is called.
    pub fn name(&self) -> &str {
        self.inner.name()
    }
}

/// An instruction as it was when an [`Editor`] was asked for it. It means nothing outside that run
/// of the pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// Its opcode.
    pub op: Op,
    /// The type of its result.
    pub result_type: Option<TypeId>,
    /// The id that it defines.
    pub result: Option<Id>,
    /// Its words after those.
    pub operands: Vec<u32>,
    handle: InstId,
}

impl Instruction {
    /// The word of [`operands`](Self::operands) at `index`, as an id.
    pub fn id(&self, index: usize) -> Option<Id> {
        Id::new(*self.operands.get(index)?)
    }
}

/// The module that a pass of your own edits. Its answers follow every edit.
pub struct Editor<'m>(&'m mut Module);

impl Editor<'_> {
    /// Every instruction, in the module's order.
    pub fn instructions(&self) -> Vec<Instruction> {
        self.0.insts().map(|handle| self.describe(handle)).collect()
    }

    /// The instruction that defines `id`.
    pub fn definition(&self, id: Id) -> Option<Instruction> {
        self.0.def(id).map(|handle| self.describe(handle))
    }

    /// The instructions that refer to `id`, once for each time that they do. Names and decorations
    /// are among them.
    pub fn users(&self, id: Id) -> Vec<Instruction> {
        self.0
            .uses(id)
            .map(|used| self.describe(used.inst))
            .collect()
    }

    /// The bits of a scalar constant.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        self.0.constant_bits(id)
    }

    /// A type or a constant, which is declared unless the module has an equal one.
    pub fn declare(
        &mut self,
        op: Op,
        result_type: Option<TypeId>,
        operands: &[u32],
    ) -> Result<Id, Diagnostic> {
        self.0.intern(op, result_type, operands)
    }

    /// Adds an instruction with no result to the section where it belongs, such as a capability or
    /// a decoration.
    pub fn add(&mut self, op: Op, operands: &[u32]) -> Result<(), Diagnostic> {
        let section = Section::of(op).ok_or_else(|| {
            Diagnostic::usage("pass", format!("{} has no section of its own", op.name()))
        })?;
        self.0.insert(Place::Section(section), op, &operands)?;
        Ok(())
    }

    /// Adds an instruction before `next`, on the same source line. With a result type it gets a new
    /// id as its result.
    pub fn insert_before(
        &mut self,
        next: &Instruction,
        op: Op,
        result_type: Option<TypeId>,
        operands: &[u32],
    ) -> Result<Instruction, Diagnostic> {
        let next = self.handle(next)?;
        let result = result_type.map(|_| self.0.new_id()).transpose()?;
        let words = words(result_type, result, operands);
        let handle = self.0.insert(Place::Before(next), op, &words.as_slice())?;
        self.0.copy_origin(next, handle);
        Ok(self.describe(handle))
    }

    /// Gives an instruction another opcode and other operands. Its result and the type of that
    /// stay.
    pub fn replace(
        &mut self,
        instruction: &Instruction,
        op: Op,
        operands: &[u32],
    ) -> Result<(), Diagnostic> {
        let handle = self.handle(instruction)?;
        let words = words(instruction.result_type, instruction.result, operands);
        self.0.replace(handle, op, &words.as_slice())
    }

    /// Makes every use of `old` a use of `new`. Names and decorations stay with `old`.
    pub fn replace_uses(&mut self, old: Id, new: Id) {
        self.0.replace_uses(old, new);
    }

    /// Removes an instruction with its names and decorations. A function or a label takes its
    /// contents with it.
    pub fn remove(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        let handle = self.handle(instruction)?;
        self.0.remove(handle);
        Ok(())
    }

    /// Fails if the instruction has been removed since it was described.
    fn handle(&self, instruction: &Instruction) -> Result<InstId, Diagnostic> {
        let handle = instruction.handle;
        if handle.index() < self.0.inst_limit() && !self.0.is_removed(handle) {
            return Ok(handle);
        }
        Err(Diagnostic::usage(
            "pass",
            format!("this {} is no longer in the module", instruction.op.name()),
        ))
    }

    fn describe(&self, handle: InstId) -> Instruction {
        let inst = self.0.inst(handle);
        Instruction {
            op: inst.op(),
            result_type: inst.result_type(),
            result: inst.result(),
            operands: inst.arguments().to_vec(),
            handle,
        }
    }
}

/// An instruction's words after its opcode.
fn words(result_type: Option<TypeId>, result: Option<Id>, operands: &[u32]) -> Vec<u32> {
    result_type
        .map(TypeId::get)
        .into_iter()
        .chain(result.map(Id::get))
        .chain(operands.iter().copied())
        .collect()
}
