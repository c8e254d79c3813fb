//! Translates LLVM IR to SPIR-V.
//!
//! First `pointees` infers a type for each opaque pointer. Then one pass writes the global
//! variables and the functions through the `writer`, which declares types and constants on demand.
//!
//! The module is written with few capabilities, and the validator says what else it needs and
//! which version. What the validator still objects to is refused, so the result is always valid.

mod atomic;
mod body;
mod builtin;
mod callee;
mod debug;
mod decorations;
mod floats;
mod flow;
mod function;
mod globals;
mod image;
mod instruction;
mod intrinsic;
mod kernel;
mod layout;
mod memory;
mod pointees;
mod transfer;
mod values;
mod writer;

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_spec::{BuiltIn, TargetEnv, Version};

use self::callee::Callee;
use self::globals::GlobalState;
use self::pointees::Pointees;
use self::writer::{Val, Writer};
use super::syntax::Module;

/// What each part of the translator works with.
mod prelude {
    pub(super) use spirula_binary::{Encode, Result};
    pub(super) use spirula_spec::{Capability, Decoration, Op, OpenClOp as Cl};

    pub(super) use super::writer::{Constness, Section, Sign, Val};
    pub(super) use super::{Translator, refusal};
    pub(super) use crate::syntax::{Function, Inst, Meta, Operand, Value, unquote};
    pub(super) use crate::tables::*;
    pub(super) use crate::types::*;
}

/// The state of one translation. It dereferences to its [`Writer`].
struct Translator<'m> {
    source: &'m Module<'m>,
    writer: Writer<'m>,
    env: TargetEnv,
    pointees: Pointees<'m>,
    /// What a call of each function means, by the function's index.
    callees: Vec<Callee>,
    function_ids: Vec<u32>,
    globals: RefCell<Vec<GlobalState>>,
    /// How many initialisers are being written, one inside another.
    open_globals: Cell<usize>,
    built_ins: RefCell<FxHashMap<BuiltIn, Val>>,
    /// The specialisation constants, by their `SpecId`.
    spec_constants: RefCell<FxHashMap<u64, Val>>,
    /// The index of the function that is being written.
    function: Cell<usize>,
    /// The value of each of that function's locals, once it is defined.
    locals: RefCell<Vec<Option<Val>>>,
    /// Each id with a decoration that `!spirv.Decorations` gave it, which must not be added again.
    stated: RefCell<FxHashSet<(u32, u32)>>,
    debug: debug::State<'m>,
    /// The lines translated so far, in order, for tracing a validation error back to one.
    origins: RefCell<Vec<Origin<'m>>>,
}

/// A line of LLVM IR, and the first id that its translation could use.
struct Origin<'m> {
    first_id: u32,
    function: usize,
    text: &'m str,
}

impl<'m> std::ops::Deref for Translator<'m> {
    type Target = Writer<'m>;

    fn deref(&self) -> &Writer<'m> {
        &self.writer
    }
}

fn refusal(what: impl Display) -> Diagnostic {
    Diagnostic::unsupported(format!("{what} cannot be translated to SPIR-V"))
}

pub(super) fn translate<'m>(source: &'m Module<'m>, env: TargetEnv) -> Result<Vec<u32>> {
    let size = layout::size_type(source.triple, source.layout)?;
    let writer = Writer::new(&source.types, size);
    let callees: Vec<_> = source.functions.iter().map(Callee::new).collect();
    let translator = Translator {
        source,
        env,
        pointees: Pointees::new(source, &callees),
        function_ids: callees.iter().map(|_| writer.id()).collect(),
        globals: RefCell::new(vec![GlobalState::Unwritten; source.globals.len()]),
        open_globals: Cell::new(0),
        writer,
        callees,
        built_ins: RefCell::default(),
        spec_constants: RefCell::default(),
        function: Cell::new(0),
        locals: RefCell::default(),
        stated: RefCell::default(),
        debug: debug::State::default(),
        origins: RefCell::default(),
    };
    translator.module()
}

impl<'m> Translator<'m> {
    fn module(&self) -> Result<Vec<u32>> {
        self.attach_subprograms();
        self.global_variables()?;
        self.functions()?;
        self.finish_debug_info();
        self.preamble();
        let module = spirula_ir::Module::from_words(&self.finish()?)
            .map_err(|error| self.invalid(&error, None))?;
        spirula_build::complete(module, self.env, self.floor.get(), |module, errors| {
            let error = &errors[0];
            let culprit = error
                .locations
                .first()
                .and_then(|location| module.inst_at(location.word?));
            let nearest_id = std::iter::successors(culprit, |&inst| module.previous(inst))
                .find_map(|inst| module.inst(inst).result());
            self.invalid(error, nearest_id.map(|id| id.get()))
        })
    }

    /// The refusal for a validation error at `id`, located at the line that the id came from.
    fn invalid(&self, error: &Diagnostic, id: Option<u32>) -> Diagnostic {
        let message = format!("the module has no valid translation for {}", self.env.name);
        let refusal =
            Diagnostic::unsupported(message).note(format!("in SPIR-V, {}", error.message));
        let origins = self.origins.borrow();
        match id.and_then(|id| origins.iter().rfind(|origin| origin.first_id <= id)) {
            Some(origin) => refusal.at(self.line_location(Some(origin.function), origin.text)),
            None => refusal,
        }
    }

    fn line_location(&self, function: Option<usize>, text: &str) -> Location {
        let mut location = Location::default();
        location.instruction = Some(text.chars().take(200).collect());
        location.label =
            function.map(|index| format!("in `@{}`", self.source.functions[index].name));
        location
    }

    /// Runs `translate` for one line of LLVM IR, and locates any refusal at that line.
    fn at_line<T>(
        &self,
        function: Option<usize>,
        text: &'m str,
        translate: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(function) = function {
            let first_id = self.bound();
            self.origins.borrow_mut().push(Origin {
                first_id,
                function,
                text,
            });
        }
        let result = translate();
        self.check()
            .and(result)
            .map_err(|error| error.at(self.line_location(function, text)))
    }

    /// Raises the module to SPIR-V 1.`minor` if the target has that version, and says whether it
    /// has. Callers leave out a hint that would need a later version than the target's.
    fn raise(&self, minor: u8) -> bool {
        let version = Version::new(1, minor);
        let is_available = version <= self.env.spirv;
        if is_available {
            self.floor.set(self.floor.get().max(version));
        }
        is_available
    }
}
