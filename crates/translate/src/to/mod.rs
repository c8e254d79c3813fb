//! SPIR-V to LLVM IR, as text in the forms that every LLVM from 15 reads.
//!
//! After a [`survey`] of the module, one pass writes the text: types, constants and variables
//! ([`globals`], [`constants`]), then each function ([`function`], [`blocks`]), and last the
//! declarations and the metadata that those have asked for. An instruction becomes LLVM's own
//! ([`instruction`], [`composite`], [`memory`]) or a call ([`builtin`], [`image`]).
//!
//! Writing one instruction may write others, as in `self.cast("zext", &self.extract(..), ty)`. So the
//! methods take `&self`, and the text that they add to is in cells.

mod blocks;
mod builtin;
mod builtin_table;
mod composite;
mod constants;
mod debug;
mod function;
mod globals;
mod image;
mod instruction;
mod kernel_metadata;
mod memory;
mod metadata;
mod names;
mod survey;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use spirula_binary::{Binary, Diagnostic, Id, IdMap, Result, TypeId};
use spirula_ir::{Constants, InstId, Module, Section};
use spirula_llvm::convert::Form;
use spirula_spec::{AddressingModel, MemoryModel, Op};

use self::names::Names;
use self::survey::Survey;
use super::types::{I8, I32, I64, Ty, Types, VOID};

/// What each part of the translator works with.
mod prelude {
    pub(super) use spirula_binary::{Id, Inst, Result, view};
    pub(super) use spirula_ir::{InstId, Section};
    pub(super) use spirula_spec::{Decoration, Op};

    pub(super) use super::{Translator, Val, joined, refusal};
    pub(super) use crate::syntax::quote;
    pub(super) use crate::tables::*;
    pub(super) use crate::types::*;
}

/// A value of LLVM's, which displays with its type.
#[derive(Clone)]
struct Val {
    ty: Ty,
    type_text: Rc<str>,
    text: Rc<str>,
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.type_text)?;
        f.write_str(" ")?;
        f.write_str(&self.text)
    }
}

/// The items with commas between them.
fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        _ = write!(text, "{}{item}", if text.is_empty() { "" } else { ", " });
    }
    text
}

fn refusal(what: impl Display) -> Diagnostic {
    Diagnostic::unsupported(format!("{what} cannot be translated to LLVM IR"))
}

struct Translator<'m> {
    module: &'m Module,
    constants: Constants,
    types: Types,
    /// `size_t`.
    size: Ty,
    /// What each type, constant, variable, function and result is, or why it cannot be translated.
    type_of: RefCell<IdMap<Result<Ty>>>,
    values: RefCell<IdMap<Result<Val>>>,
    global_names: RefCell<Names>,
    type_names: RefCell<Names>,
    /// The symbols that the module defines.
    defined: RefCell<FxHashSet<String>>,
    survey: Survey<'m>,
    /// The text before the declarations of built-in functions, and those by their names.
    out: RefCell<String>,
    declarations: RefCell<BTreeMap<String, String>>,
    /// The bytes of the text of all constants so far.
    constant_bytes: Cell<usize>,
    body: RefCell<function::Body>,
    metadata: metadata::Nodes,
    debug: debug::State,
}

/// The text, laid out for people or for LLVM to make bitcode of.
pub(super) fn translate(binary: &Binary<'_>, form: Form) -> Result<String> {
    let module = &survey::read(binary)?;
    let size = size_type(module)?;
    let translator = Translator {
        module,
        size,
        constants: Constants::specialised(module, &Default::default()),
        types: Types::new(),
        survey: Survey::new(module)?,
        debug: debug::State::new(module),
        type_of: Default::default(),
        values: Default::default(),
        global_names: Default::default(),
        type_names: Default::default(),
        defined: Default::default(),
        out: Default::default(),
        declarations: Default::default(),
        constant_bytes: Default::default(),
        body: Default::default(),
        metadata: Default::default(),
    };
    translator.write(form)
}

/// The type of `size_t`, if the module is one of kernels.
fn size_type(module: &Module) -> Result<Ty> {
    let model = module.memory_model();
    match model.map(|model| (model.addressing_model, model.memory_model)) {
        Some((AddressingModel::Physical32, MemoryModel::OpenCL)) => return Ok(I32),
        Some((AddressingModel::Physical64, MemoryModel::OpenCL)) => return Ok(I64),
        _ => {}
    }
    let error = refusal("a module whose OpMemoryModel is not OpenCL with physical addressing")
        .note("LLVM IR has a form for OpenCL's kernels, but none for shaders");
    let mut insts = module.section(Section::MemoryModel);
    Err(
        match insts.find(|&inst| module.op(inst) == Op::MemoryModel) {
            Some(inst) => error.at(module.inst(inst).location()),
            None => error,
        },
    )
}

impl Translator<'_> {
    fn write(&self, form: Form) -> Result<String> {
        const VECTORS: &str =
            "v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
        let (pointers, target) = if self.size == I64 {
            ("", "spir64")
        } else {
            ("p:32:32-", "spir")
        };
        self.print(format_args!(
            "target datalayout = \"e-{pointers}i64:64-{VECTORS}\""
        ));
        self.print(format_args!(
            "target triple = \"{target}-unknown-unknown\"\n"
        ));
        self.name_symbols();
        self.module
            .section(Section::Globals)
            .try_for_each(|inst| self.at(inst, self.global(inst)))?;
        let first_function = self.out.borrow().len();
        for inst in self.module.section(Section::Functions) {
            match self.module.op(inst) {
                Op::Function => self.function(inst)?,
                _ => self.at(inst, self.global(inst))?,
            }
        }
        self.print("");
        for line in self.declarations.take().values() {
            self.print(line);
        }
        self.named_metadata()?;
        let mut out = self.out.take();
        // LLVM reads a reference to a node much faster once it has seen the node.
        let position = match form {
            Form::Bitcode => first_function,
            Form::Text => out.len(),
        };
        out.insert_str(position, &self.metadata.listing());
        Ok(out)
    }

    fn print(&self, line: impl Display) {
        _ = writeln!(self.out.borrow_mut(), "{line}");
    }

    /// Gives a refusal the place of `inst`, after that of any declaration which is its cause.
    fn at<T>(&self, inst: InstId, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            let place = self.module.inst(inst).location();
            match error.locations.len() {
                0 => error.at(place),
                1 if error.locations[0] != place => error.at(place.label("used here")),
                _ => error,
            }
        })
    }

    fn ty(&self, id: impl Into<Option<TypeId>>) -> Result<Ty> {
        let Some(id) = id.into() else { return Ok(VOID) };
        self.type_of
            .borrow()
            .get(id.id())
            .cloned()
            .unwrap_or_else(|| Err(refusal(format!("the type {id}"))))
    }

    fn val(&self, ty: Ty, text: impl Into<Rc<str>>) -> Val {
        Val {
            ty,
            type_text: self.types.text(ty),
            text: text.into(),
        }
    }

    /// The value of the id in `word`.
    fn value(&self, word: u32) -> Result<Val> {
        let id = Id::new(word).ok_or_else(|| refusal("the id 0"))?;
        let known = self.values.borrow().get(id).cloned();
        known.unwrap_or_else(|| self.on_demand(id))
    }

    fn define(&self, id: Option<Id>, value: Result<Val>) {
        let Some(id) = id else { return };
        self.values.borrow_mut().insert(id, value);
        self.body.borrow_mut().own(id);
    }

    fn values_of(&self, words: &[u32]) -> Result<Vec<Val>> {
        words.iter().map(|&word| self.value(word)).collect()
    }

    /// What a pointer points to, or `i8` if that is not known.
    fn pointee(&self, pointer: Ty) -> Ty {
        self.types
            .target(pointer)
            .map_or(I8, |(_, pointee)| pointee)
    }

    fn address_space(&self, pointer: Ty) -> Option<u32> {
        self.types.target(pointer).map(|(space, _)| space)
    }

    /// The value of the constant in `word`.
    fn bits(&self, word: u32) -> Option<u64> {
        self.constants.bits(Id::new(word)?)
    }
}
