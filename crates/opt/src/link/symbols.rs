//! Matches each import with its definition, and then puts the one in the other's place.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use spirula_binary::view::{self, List};
use spirula_binary::{Diagnostic, Id, Result, Text, TypeId};
use spirula_ir::{InstId, Module, Place, Section, Type};
use spirula_spec::{Capability, Decoration, LinkageType, Op};

use super::{Classes, Linker, substitute};

/// A function or a variable with linkage.
#[derive(Clone, Copy)]
struct Symbol {
    id: Id,
    inst: InstId,
    linkage: LinkageType,
    /// The instruction that states its linkage.
    decoration: InstId,
}

#[derive(Default)]
pub(super) struct Resolution {
    /// Each import or spare definition, with what takes its place.
    pub bindings: Vec<(Id, Id)>,
    /// The linkage decorations that the result keeps.
    kept: FxHashSet<InstId>,
}

/// The symbols by name, each name's in the order of the module.
fn symbols(module: &Module) -> Vec<(Vec<u8>, Vec<Symbol>)> {
    let mut symbols = BTreeMap::<_, Vec<_>>::default();
    for inst in module.section(Section::Globals).chain(module.functions()) {
        let Some(id) = module
            .inst(inst)
            .result()
            .filter(|_| module.inst(inst).result_type().is_some())
        else {
            continue;
        };
        for stated in module
            .decorations(id)
            .filter(|it| it.decoration == Decoration::LinkageAttributes)
        {
            let Some((name, linkage)) =
                List::<(Text<'_>, LinkageType)>::new(stated.parameters).next()
            else {
                continue;
            };
            let namesakes = symbols.entry(name.to_bytes().into_owned()).or_default();
            if namesakes.last().is_none_or(|last: &Symbol| last.id != id) {
                namesakes.push(Symbol {
                    id,
                    inst,
                    linkage,
                    decoration: stated.inst,
                });
            }
        }
    }
    symbols.into_iter().collect()
}

/// A function's own type, or the type of a variable's address.
fn signature(module: &Module, inst: InstId) -> Option<TypeId> {
    let inst = module.inst(inst);
    inst.view::<view::Function>()
        .map(|function| function.function_type)
        .or(inst.result_type())
}

/// The result type of a function, and then those of its parameters.
fn slots(module: &Module, function: InstId) -> Option<Vec<TypeId>> {
    let Type::Function { result, parameters } = module.ty(signature(module, function)?) else {
        return None;
    };
    Some([result].into_iter().chain(parameters).collect())
        .filter(|_| module.op(function) == Op::Function)
}

impl Linker<'_> {
    pub(super) fn resolve_symbols(&mut self, classes: &Classes) -> Resolution {
        let mut resolution = Resolution::default();
        for (name, namesakes) in symbols(&self.module) {
            let name = String::from_utf8_lossy(&name).escape_debug().to_string();
            let chosen = match self.choose(&name, &namesakes) {
                Ok(chosen) => chosen,
                Err(error) => {
                    self.errors.push(error);
                    continue;
                }
            };
            let stays = match chosen.linkage {
                LinkageType::Import => {
                    self.options.allow_partial_linkage || self.options.create_library
                }
                _ => self.options.create_library,
            };
            resolution.kept.extend(stays.then_some(chosen.decoration));
            for other in namesakes.iter().filter(|other| other.id != chosen.id) {
                self.errors
                    .extend(self.check_match(&name, *other, chosen, classes).err());
                resolution.bindings.push((other.id, chosen.id));
            }
        }
        // Variables for one built-in are merged as declarations are.
        resolution
            .bindings
            .retain(|&(old, _)| classes.of(old) == old);
        resolution
            .bindings
            .iter_mut()
            .for_each(|binding| binding.1 = classes.of(binding.1));
        resolution
    }

    /// The symbol that stands for all of its name: the export, or else the first other definition, or else an import.
    fn choose(&self, name: &str, namesakes: &[Symbol]) -> Result<Symbol> {
        let with = |linkage| {
            namesakes
                .iter()
                .copied()
                .filter(move |symbol| symbol.linkage == linkage)
        };
        if let Some(export) = with(LinkageType::Export).next() {
            let Some(rival) = with(LinkageType::Export)
                .skip(1)
                .chain(with(LinkageType::LinkOnceODR))
                .next()
            else {
                return Ok(export);
            };
            return Err(Diagnostic::error(
                "duplicate-symbol",
                format!("`{name}` is defined more than once"),
            )
            .at(self.place(rival.inst, &format!("defined as {} here", rival.linkage)))
            .at(self.place(export.inst, "and as Export here")));
        }
        let first = *namesakes
            .iter()
            .find(|symbol| symbol.linkage != LinkageType::Import)
            .unwrap_or(&namesakes[0]);
        // OpenCL's built-in variables are imports that the device supplies.
        let is_supplied = self.options.allow_partial_linkage
            || self.module.has_decoration(first.id, Decoration::BuiltIn);
        if first.linkage == LinkageType::Import && !is_supplied {
            return Err(
                Diagnostic::error("missing-symbol", format!("no module exports `{name}`"))
                    .at(self.place(first.inst, "imported here"))
                    .help("add the module that defines it, or pass `--allow-partial-linkage`"),
            );
        }
        Ok(first)
    }

    fn check_match(
        &self,
        name: &str,
        symbol: Symbol,
        chosen: Symbol,
        classes: &Classes,
    ) -> Result<()> {
        let module = &self.module;
        let mismatch = |what: &str| {
            let place = |it: Symbol| {
                self.place(
                    it.inst,
                    if it.linkage == LinkageType::Import {
                        "imported here"
                    } else {
                        "defined here"
                    },
                )
            };
            Diagnostic::error("symbol-mismatch", format!("`{name}` has {what}"))
                .at(place(symbol))
                .at(place(chosen))
        };
        let types = [symbol, chosen].map(|it| signature(module, it.inst).map_or(it.id, TypeId::id));
        if (module.op(symbol.inst) == Op::Function) != (module.op(chosen.inst) == Op::Function) {
            return Err(mismatch(
                "two kinds: it is a function in one module and a variable in another",
            ));
        }
        let is_castable = self.differ_in_pointees([symbol.inst, chosen.inst], classes);
        if classes.of(types[0]) != classes.of(types[1])
            && !(is_castable && self.options.allow_pointer_mismatch)
        {
            let cause = classes.cause_of_difference(module, types);
            let places = cause
                .iter()
                .zip(["the first has this", "where the second has this"]);
            let places = places.filter_map(|(&id, label)| Some(self.place(module.def(id)?, label)));
            let mut error = places.fold(mismatch("two different types"), Diagnostic::at);
            if let Some(decoration) = classes.differing_decoration(module, cause, &[]) {
                error = error.note(format!("they differ in the decoration {decoration}"));
            }
            return Err(if is_castable {
                error.help("`--allow-pointer-mismatch` casts such pointers")
            } else {
                error
            });
        }
        // The attributes of a function's result and parameters are taken from its definition.
        let ignored = [Decoration::LinkageAttributes, Decoration::FuncParamAttr];
        let differing = classes.differing_decoration(module, [symbol.id, chosen.id], &ignored);
        differing.map_or(Ok(()), |decoration| {
            Err(mismatch(&format!(
                "declarations that differ in {decoration}"
            )))
        })
    }

    /// Whether two functions have the same types, but for what their pointers point to.
    fn differ_in_pointees(&self, functions: [InstId; 2], classes: &Classes) -> bool {
        let [Some(a), Some(b)] = functions.map(|function| slots(&self.module, function)) else {
            return false;
        };
        let agree = |(a, b): (&TypeId, &TypeId)| match (self.module.ty(*a), self.module.ty(*b)) {
            (Type::Pointer { class: a, .. }, Type::Pointer { class: b, .. }) => a == b,
            _ => classes.of(a.id()) == classes.of(b.id()),
        };
        a.len() == b.len() && a.iter().zip(&b).all(agree)
    }

    pub(super) fn bind_symbols(&mut self, resolution: &Resolution) -> Result<()> {
        let module = &mut self.module;
        for &(old, new) in &resolution.bindings {
            let [had, has] =
                [old, new].map(|id| module.def(id).and_then(|function| slots(module, function)));
            if let Some(wanted) = has.filter(|has| Some(has) != had.as_ref()) {
                let calls = module
                    .uses(old)
                    .map(|used| used.inst)
                    .filter(|&inst| module.op(inst) == Op::FunctionCall);
                Vec::from_iter(calls)
                    .into_iter()
                    .try_for_each(|call| cast_pointers(module, call, old, &wanted))?;
            }
            substitute(module, old, new);
        }
        let states_linkage = |&inst: &InstId| {
            module
                .inst(inst)
                .view::<view::Decorate>()
                .is_some_and(|it| it.decoration.value == Decoration::LinkageAttributes)
        };
        let (kept, mut spent): (Vec<_>, Vec<_>) = module
            .section(Section::Annotations)
            .filter(states_linkage)
            .partition(|inst| resolution.kept.contains(inst));
        // A module with no entry point is valid only as a library.
        if kept.is_empty() && module.section(Section::EntryPoints).next().is_some() {
            let is_linkage =
                |&inst: &InstId| module.inst(inst).arguments() == [Capability::Linkage.0];
            spent.extend(module.section(Section::Capabilities).filter(is_linkage));
        }
        spent.into_iter().for_each(|inst| module.remove(inst));
        Ok(())
    }
}

/// Makes a call to `callee` pass and receive the `wanted` types.
fn cast_pointers(module: &mut Module, inst: InstId, callee: Id, wanted: &[TypeId]) -> Result<()> {
    let call = module
        .inst(inst)
        .view::<view::FunctionCall>()
        .filter(|_| module.parent(inst).is_some());
    let Some(call) = call.filter(|call| call.function == callee) else {
        return Ok(());
    };
    let result_type = call.result_type;
    let mut result = call.result;
    let mut arguments = Vec::from_iter(call.arguments);
    for (argument, &ty) in arguments.iter_mut().zip(&wanted[1..]) {
        if module.type_of(*argument) != Some(ty) {
            *argument =
                module.insert_value(Place::Before(inst), inst, Op::Bitcast, ty, *argument)?;
        }
    }
    let original = (result_type != wanted[0]).then_some(result);
    if original.is_some() {
        result = module.new_id()?;
    }
    module.replace(
        inst,
        Op::FunctionCall,
        &(wanted[0], result, callee, arguments),
    )?;
    if let Some(original) = original {
        let cast = module.insert(
            Place::After(inst),
            Op::Bitcast,
            &(result_type, original, result),
        )?;
        module.copy_origin(inst, cast);
    }
    Ok(())
}
