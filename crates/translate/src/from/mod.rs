//! LLVM IR to SPIR-V.
//!
//! The module is written with few capabilities, and the validator says what else it needs and which version. What the
//! validator still objects to is refused, so the result is always valid.

mod booleans;
mod builtin;
mod debug;
mod function;
mod image;
mod instruction;
mod intrinsic;
mod kernel;
mod layout;
mod memory;
mod pointees;
mod values;
mod writer;

use std::cell::{Cell, RefCell};
use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Location, Result};
use spirula_spec::{BuiltIn, TargetEnv, Version};

use self::builtin::Callee;
use self::pointees::Pointees;
use self::writer::{Val, Writer};
use super::syntax::Module;
use super::types::{I32, I64};

/// What each part of the translator works with.
mod prelude {
    pub(super) use spirula_binary::{Encode, Result};
    pub(super) use spirula_spec::{Capability, Decoration, Op, OpenClOp as Cl};

    pub(super) use super::writer::{Constness, Section, Val};
    pub(super) use super::{Translator, refusal};
    pub(super) use crate::syntax::{Function, Inst, Meta, Operand, Value, unquote};
    pub(super) use crate::tables::*;
    pub(super) use crate::types::*;
}

struct Translator<'m> {
    source: &'m Module<'m>,
    writer: Writer<'m>,
    env: TargetEnv,
    pointees: Pointees<'m>,
    /// By the function's index: what it is to a caller, and its id.
    callees: Vec<Callee>,
    function_ids: Vec<u32>,
    globals: RefCell<Vec<values::Global>>,
    /// How many initialisers are being written, one inside another.
    open_globals: Cell<usize>,
    built_ins: RefCell<FxHashMap<BuiltIn, Val>>,
    spec_constants: RefCell<FxHashMap<u64, Val>>,
    /// The function that is being written, and the value of each of its locals.
    function: Cell<usize>,
    locals: RefCell<Vec<Option<Val>>>,
    /// The decorations that each id has from metadata, which then need no other source.
    stated: RefCell<FxHashSet<(u32, u32)>>,
    debug: debug::State<'m>,
    /// The first id of each instruction, with its function and its text.
    origins: RefCell<Vec<(u32, usize, &'m str)>>,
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
    let size = match source.triple.split(['-', 'v']).collect::<Vec<_>>()[..] {
        ["spir64", ..] | ["spir", "64", ..] => I64,
        ["spir", "32", ..] => I32,
        ["spir", ..] if !source.triple.starts_with("spirv") => I32,
        _ => {
            let error = refusal(format!("a module for the target `{}`", source.triple));
            return Err(error.help("compile it with `-target spir64` or `-target spir`"));
        }
    };
    let size = layout::size_type(source.layout, size)?;
    let writer = Writer::new(&source.types, size);
    let callees = Vec::from_iter(source.functions.iter().map(Callee::new));
    let (built_ins, spec_constants, function, locals, stated, debug, origins) = Default::default();
    let translator = Translator {
        source,
        env,
        pointees: Pointees::new(source, &callees),
        function_ids: callees.iter().map(|_| writer.id()).collect(),
        globals: RefCell::new(vec![values::Global::Unwritten; source.globals.len()]),
        open_globals: Cell::new(0),
        writer,
        callees,
        built_ins,
        spec_constants,
        function,
        locals,
        stated,
        debug,
        origins,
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
            .map_err(|it| self.invalid(&it, None))?;
        spirula_build::complete(module, self.env, self.floor.get(), |module, errors| {
            let inst = errors[0]
                .locations
                .first()
                .and_then(|it| module.inst_at(it.word?));
            let mut near = std::iter::successors(inst, |&inst| module.previous(inst));
            self.invalid(
                &errors[0],
                near.find_map(|inst| module.inst(inst).result())
                    .map(|id| id.get()),
            )
        })
    }

    /// The refusal for an error of the validator's at `id`.
    fn invalid(&self, error: &Diagnostic, id: Option<u32>) -> Diagnostic {
        let origins = self.origins.borrow();
        let origin = id.and_then(|id| origins.iter().rfind(|origin| origin.0 <= id));
        let refusal = Diagnostic::unsupported(format!(
            "the module has no valid translation for {}",
            self.env.name
        ));
        let place = origin.map(|&(_, function, text)| self.place(Some(function), text));
        place.into_iter().fold(
            refusal.note(format!("in SPIR-V, {}", error.message)),
            Diagnostic::at,
        )
    }

    fn place(&self, function: Option<usize>, text: &str) -> Location {
        let mut location = Location::default();
        location.instruction = Some(text.chars().take(200).collect());
        location.label =
            function.map(|index| format!("in `@{}`", self.source.functions[index].name));
        location
    }

    /// Does the work for one line of LLVM's, and gives any refusal that line as its place.
    fn at<T>(
        &self,
        function: Option<usize>,
        text: &'m str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.origins
            .borrow_mut()
            .extend(function.map(|function| (self.bound(), function, text)));
        let done = work();
        self.check()
            .and(done)
            .map_err(|error| error.at(self.place(function, text)))
    }

    /// Whether the target has SPIR-V 1.`minor`, which the module is then raised to. A hint that needs a later one is
    /// left out.
    fn raise(&self, minor: u8) -> bool {
        let version = Version::new(1, minor);
        self.floor
            .set(self.floor.get().max(if version <= self.env.spirv {
                version
            } else {
                self.floor.get()
            }));
        version <= self.env.spirv
    }
}
