//! SPIR-V to LLVM IR, as text in the forms that every LLVM from 15 reads.

mod builtin;
mod debug;
mod function;
mod globals;
mod image;
mod instruction;
mod memory;
mod metadata;
mod names;
mod survey;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use spirula_binary::{Binary, Diagnostic, Id, IdMap, Result, TypeId, view};
use spirula_ir::{Constants, InstId, Module, Section};
use spirula_spec::{AddressingModel, MemoryModel, Op};

use self::names::Names;
use self::survey::Survey;
use super::types::{I32, I64, Ty, Types, VOID};
use spirula_llvm::convert::Form;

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
        [&*self.type_text, " ", &*self.text]
            .into_iter()
            .try_for_each(|part| f.write_str(part))
    }
}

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
    let model = module
        .section(Section::MemoryModel)
        .find_map(|inst| Some((inst, module.inst(inst).view()?)));
    let size = match model {
        Some((
            _,
            view::MemoryModel {
                addressing_model: AddressingModel::Physical32,
                memory_model: MemoryModel::OpenCL,
            },
        )) => I32,
        Some((
            _,
            view::MemoryModel {
                addressing_model: AddressingModel::Physical64,
                memory_model: MemoryModel::OpenCL,
            },
        )) => I64,
        _ => {
            let error =
                refusal("a module whose OpMemoryModel is not OpenCL with physical addressing");
            let error = error.note("LLVM IR has a form for OpenCL's kernels, but none for shaders");
            return Err(model.into_iter().fold(error, |error, (inst, _)| {
                error.at(module.inst(inst).location())
            }));
        }
    };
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
        self.declarations
            .take()
            .values()
            .for_each(|line| self.print(line));
        self.named_metadata()?;
        let mut out = self.out.take();
        // LLVM reads a reference to a node much faster once it has seen the node.
        out.insert_str(
            if let Form::Bitcode = form {
                first_function
            } else {
                out.len()
            },
            &self.metadata.listing(),
        );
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

    /// The value of the constant in `word`.
    fn bits(&self, word: u32) -> Option<u64> {
        self.constants.bits(Id::new(word)?)
    }
}
