//! Symbol resolution: chooses one definition for each name, and checks that the other symbols of
//! that name match it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use spirula_binary::view::{self, List};
use spirula_binary::{Diagnostic, Id, Result, Text, TypeId};
use spirula_ir::{InstId, Module, Section, Type};
use spirula_spec::{Decoration, LinkageType, Op};

use super::{EquivalenceClasses, Linker};

/// A function or a variable with linkage.
#[derive(Clone, Copy)]
struct Symbol {
    id: Id,
    inst: InstId,
    linkage: LinkageType,
    /// The instruction that states its linkage.
    decoration: InstId,
}

/// An import or a spare definition, and what takes its place.
pub(super) struct Replacement {
    pub old: Id,
    pub new: Id,
}

#[derive(Default)]
pub(super) struct Resolution {
    pub replacements: Vec<Replacement>,
    /// The linkage decorations that the result keeps.
    pub kept_linkages: FxHashSet<InstId>,
}

/// The symbols by name, each name's in the order of the module.
fn symbol_table(module: &Module) -> BTreeMap<Vec<u8>, Vec<Symbol>> {
    let mut table: BTreeMap<Vec<u8>, Vec<Symbol>> = BTreeMap::new();
    for inst in module.section(Section::Globals).chain(module.functions()) {
        let Some(id) = module.result(inst) else {
            continue;
        };
        if module.inst(inst).result_type().is_none() {
            continue;
        }
        for stated in module.decorations(id) {
            if stated.decoration != Decoration::LinkageAttributes {
                continue;
            }
            let mut parameters = List::<(Text<'_>, LinkageType)>::new(stated.parameters);
            let Some((name, linkage)) = parameters.next() else {
                continue;
            };
            let symbols = table.entry(name.to_bytes().into_owned()).or_default();
            if symbols.last().is_none_or(|last| last.id != id) {
                symbols.push(Symbol {
                    id,
                    inst,
                    linkage,
                    decoration: stated.inst,
                });
            }
        }
    }
    table
}

/// A function's own type, or the type of a variable's address.
fn symbol_type(module: &Module, inst: InstId) -> Option<TypeId> {
    match module.inst(inst).view::<view::Function>() {
        Some(function) => Some(function.function_type),
        None => module.inst(inst).result_type(),
    }
}

/// The types that a function takes and gives.
#[derive(PartialEq)]
pub(super) struct Signature {
    pub result: TypeId,
    pub parameters: Vec<TypeId>,
}

impl Signature {
    /// The signature of `id`, if it is a function.
    pub fn of(module: &Module, id: Id) -> Option<Self> {
        let function = module.def_view::<view::Function>(id)?;
        match module.ty(function.function_type) {
            Type::Function { result, parameters } => Some(Self {
                result,
                parameters: parameters.collect(),
            }),
            _ => None,
        }
    }
}

impl Linker<'_> {
    /// Finds what takes the place of each symbol, and adds what is wrong to the linker's errors.
    pub(super) fn resolve_symbols(&mut self, classes: &EquivalenceClasses) -> Resolution {
        let mut resolution = Resolution::default();
        for (name, symbols) in symbol_table(&self.module) {
            let name = String::from_utf8_lossy(&name).escape_debug().to_string();
            let chosen = match self.choose(&name, &symbols) {
                Ok(chosen) => chosen,
                Err(error) => {
                    self.errors.push(error);
                    continue;
                }
            };
            let stays_import =
                chosen.linkage == LinkageType::Import && self.options.allow_partial_linkage;
            if stays_import || self.options.create_library {
                resolution.kept_linkages.insert(chosen.decoration);
            }
            for &other in symbols.iter().filter(|other| other.id != chosen.id) {
                if let Err(error) = self.check_match(&name, other, chosen, classes) {
                    self.errors.push(error);
                }
                // The variables for one built-in are merged earlier, as equal declarations.
                if classes.representative(other.id) == other.id {
                    resolution.replacements.push(Replacement {
                        old: other.id,
                        new: classes.representative(chosen.id),
                    });
                }
            }
        }
        resolution
    }

    /// The symbol that stands for all of its name: the export, or else the first other definition,
    /// or else an import.
    fn choose(&self, name: &str, symbols: &[Symbol]) -> Result<Symbol> {
        let with_linkage = |linkage| {
            symbols
                .iter()
                .copied()
                .filter(move |symbol| symbol.linkage == linkage)
        };
        let mut exports = with_linkage(LinkageType::Export);
        if let Some(export) = exports.next() {
            let Some(rival) = exports.chain(with_linkage(LinkageType::LinkOnceODR)).next() else {
                return Ok(export);
            };
            let message = format!("`{name}` is defined more than once");
            return Err(Diagnostic::error("duplicate-symbol", message)
                .at(self.location(rival.inst, &format!("defined as {} here", rival.linkage)))
                .at(self.location(export.inst, "and as Export here")));
        }
        if let Some(&definition) = symbols
            .iter()
            .find(|symbol| symbol.linkage != LinkageType::Import)
        {
            return Ok(definition);
        }
        let import = symbols[0];
        // OpenCL's built-in variables are imports that the device supplies.
        if self.options.allow_partial_linkage
            || self.module.has_decoration(import.id, Decoration::BuiltIn)
        {
            return Ok(import);
        }
        Err(
            Diagnostic::error("missing-symbol", format!("no module exports `{name}`"))
                .at(self.location(import.inst, "imported here"))
                .help("add the module that defines it, or pass `--allow-partial-linkage`"),
        )
    }

    /// Checks that `chosen` can take the place of `symbol`.
    fn check_match(
        &self,
        name: &str,
        symbol: Symbol,
        chosen: Symbol,
        classes: &EquivalenceClasses,
    ) -> Result<()> {
        let module = &self.module;
        let location = |symbol: Symbol| {
            let label = if symbol.linkage == LinkageType::Import {
                "imported here"
            } else {
                "defined here"
            };
            self.location(symbol.inst, label)
        };
        let mismatch = |what: &str| {
            Diagnostic::error("symbol-mismatch", format!("`{name}` has {what}"))
                .at(location(symbol))
                .at(location(chosen))
        };

        let is_function = |symbol: Symbol| module.op(symbol.inst) == Op::Function;
        if is_function(symbol) != is_function(chosen) {
            let what = "two kinds: it is a function in one module and a variable in another";
            return Err(mismatch(what));
        }

        let types = [symbol, chosen]
            .map(|symbol| symbol_type(module, symbol.inst).map_or(symbol.id, TypeId::id));
        if !classes.are_equal(types[0], types[1]) {
            let can_cast = self.differ_only_in_pointees(symbol.id, chosen.id, classes);
            if !(can_cast && self.options.allow_pointer_mismatch) {
                let mut error = self.explain_types(mismatch("two different types"), types, classes);
                if can_cast {
                    error = error.help("`--allow-pointer-mismatch` casts such pointers");
                }
                return Err(error);
            }
        }

        // The attributes of a function's result and parameters are taken from its definition.
        let ignored = [Decoration::LinkageAttributes, Decoration::FuncParamAttr];
        if let Some(decoration) =
            classes.differing_decoration(module, [symbol.id, chosen.id], &ignored)
        {
            return Err(mismatch(&format!(
                "declarations that differ in {decoration}"
            )));
        }
        Ok(())
    }

    /// Adds to an error where two types differ.
    fn explain_types(
        &self,
        mut error: Diagnostic,
        types: [Id; 2],
        classes: &EquivalenceClasses,
    ) -> Diagnostic {
        let causes = classes.cause_of_difference(&self.module, types);
        let labels = ["the first has this", "where the second has this"];
        for (cause, label) in causes.into_iter().zip(labels) {
            if let Some(def) = self.module.def(cause) {
                error = error.at(self.location(def, label));
            }
        }
        if let Some(decoration) = classes.differing_decoration(&self.module, causes, &[]) {
            error = error.note(format!("they differ in the decoration {decoration}"));
        }
        error
    }

    /// Whether two ids are functions with the same types, but for what their pointers point to.
    fn differ_only_in_pointees(&self, first: Id, second: Id, classes: &EquivalenceClasses) -> bool {
        let Some(first) = Signature::of(&self.module, first) else {
            return false;
        };
        let Some(second) = Signature::of(&self.module, second) else {
            return false;
        };
        let can_cast = |a: TypeId, b: TypeId| match (self.module.ty(a), self.module.ty(b)) {
            (Type::Pointer { class: from, .. }, Type::Pointer { class: to, .. }) => from == to,
            _ => classes.are_equal(a.id(), b.id()),
        };
        let mut parameter_pairs = first.parameters.iter().zip(&second.parameters);
        first.parameters.len() == second.parameters.len()
            && can_cast(first.result, second.result)
            && parameter_pairs.all(|(&a, &b)| can_cast(a, b))
    }
}
