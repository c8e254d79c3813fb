//! Splits combined descriptors into images and samplers, and joins images and samplers into combined ones.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Section, Type, Use};
use spirula_spec::{Decoration, Dim, Op, StorageClass};

use super::descriptors::set_type;
use crate::context::Context;
use crate::debug::Forgetter;
use crate::memory::{BASE_WORD, TYPE_WORD};

/// How many arrays and pointers a handle may be inside.
const MAX_DEPTH: usize = 32;

/// The type with the arrays and the pointer of `ty` around `handle`, in place of its own handle.
fn around(cx: &mut Context<'_>, ty: TypeId, handle: TypeId) -> Result<TypeId> {
    let layers = Vec::from_iter(layers(cx, ty));
    layers
        .into_iter()
        .rev()
        .try_fold(handle, |inner, layer| match cx.ty(layer) {
            Type::Pointer { class, .. } => cx.pointer_type(class, inner),
            Type::Array {
                length: Some(length),
                ..
            } => cx.make_type(Op::TypeArray, (inner, length)),
            Type::Array { .. } => cx.make_type(Op::TypeRuntimeArray, inner),
            _ => Ok(inner),
        })
}

/// A type, and what is inside it for as long as it is an array or a pointer to a descriptor.
fn layers(cx: &Context<'_>, ty: TypeId) -> impl Iterator<Item = TypeId> {
    let inner = |&ty: &TypeId| match cx.ty(ty) {
        Type::Pointer {
            class: StorageClass::UniformConstant,
            pointee,
        } => pointee,
        Type::Array { element, .. } => Some(element),
        _ => None,
    };
    std::iter::successors(Some(ty), inner).take(MAX_DEPTH)
}

/// The image type of a sampled image, of an array of them, or of a pointer to such a descriptor.
fn combined_image(cx: &Context<'_>, ty: TypeId) -> Option<TypeId> {
    Some(
        cx.def_view::<view::TypeSampledImage>(layers(cx, ty).last()?.id())?
            .image_type,
    )
}

/// Makes each combined variable and parameter two, and each use combine them with `OpSampledImage`.
pub(crate) fn split_samplers(cx: &mut Context<'_>) -> Result<()> {
    let mut splitter = Splitter::default();
    for variable in cx.global_variables() {
        splitter.double(cx, variable, Place::Section(Section::Globals))?;
    }
    for function in cx.functions().collect::<Vec<_>>() {
        splitter.split_parameters(cx, function)?;
        cx.body(function)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|inst| splitter.visit(cx, inst))?;
    }
    splitter.finish(cx)
}

#[derive(Default)]
struct Splitter {
    /// The image and the sampler that stand for an id.
    halves: FxHashMap<Id, [Id; 2]>,
    /// The instructions that have been made two, each after its operands.
    doubled: Vec<InstId>,
}

impl Splitter {
    /// Copies an instruction whose result is combined, once for the image and once for the sampler.
    fn double(&mut self, cx: &mut Context<'_>, inst: InstId, place: Place) -> Result<()> {
        let Some((ty, result)) = cx.typed_result(inst) else {
            return Ok(());
        };
        let Some(image) = combined_image(cx, ty) else {
            return Ok(());
        };
        let handles = [
            (image, "image"),
            (cx.make_type(Op::TypeSampler, ())?, "sampler"),
        ];
        let new = [cx.new_id()?, cx.new_id()?];
        self.halves.insert(result, new);
        for (half, (handle, suffix)) in handles.into_iter().enumerate() {
            let own = around(cx, ty, handle)?.id();
            cx.insert_copy(place, inst, |id| {
                self.halves
                    .get(&id)
                    .map_or(if id == ty.id() { own } else { id }, |it| it[half])
            })?;
            cx.copy_decorations(result, new[half], |_| true)?;
            if let Some(name) = cx.name(result).map(|name| format!("{name}_{suffix}")) {
                cx.insert(
                    Place::Section(Section::Names),
                    Op::Name,
                    &(new[half], name.as_str()),
                )?;
            }
        }
        self.doubled.push(inst);
        Ok(())
    }

    fn split_parameters(&mut self, cx: &mut Context<'_>, function: InstId) -> Result<()> {
        let before = self.doubled.len();
        for parameter in cx.parameters(function).collect::<Vec<_>>() {
            self.double(cx, parameter, Place::Before(parameter))?;
        }
        let Some(declared) = cx
            .view::<view::Function>(function)
            .filter(|_| self.doubled.len() > before)
        else {
            return Ok(());
        };
        let kept = cx
            .parameters(function)
            .filter(|parameter| !self.doubled[before..].contains(parameter));
        let types = kept
            .filter_map(|parameter| cx.inst(parameter).result_type())
            .collect::<Vec<_>>();
        let ty = cx.make_type(Op::TypeFunction, (declared.result_type, types))?;
        cx.replace(
            function,
            Op::Function,
            &(
                declared.result_type,
                declared.result,
                declared.function_control,
                ty,
            ),
        )
    }

    fn visit(&mut self, cx: &mut Context<'_>, inst: InstId) -> Result<()> {
        let first = cx
            .operands(inst)
            .next()
            .and_then(|first| self.halves.get(&first).copied());
        match (cx.op(inst), first) {
            (
                Op::Load
                | Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::CopyObject
                | Op::CompositeExtract,
                Some(_),
            ) => self.double(cx, inst, Place::Before(inst)),
            (Op::Image, Some([image, _])) => cx.substitute(inst, image),
            (Op::FunctionCall, _) => self.split_arguments(cx, inst),
            _ => Ok(()),
        }
    }

    fn split_arguments(&self, cx: &mut Context<'_>, call: InstId) -> Result<()> {
        let mut operands = Vec::new();
        for id in cx.operands(call) {
            let made = cx
                .def_view::<view::SampledImage>(id)
                .map(|made| [made.image, made.sampler]);
            match (
                self.halves.get(&id).copied().or(made),
                cx.def(id),
                cx.op_of(id),
            ) {
                (Some(halves), ..) => operands.extend(halves),
                (_, Some(def), op)
                    if op != Op::Function
                        && cx
                            .type_of(id)
                            .and_then(|ty| combined_image(cx, ty))
                            .is_some() =>
                {
                    return Err(cx.cannot(
                        "split",
                        def,
                        call,
                        "it does not come straight from a descriptor",
                    ));
                }
                _ => operands.push(id),
            }
        }
        match cx
            .typed_result(call)
            .filter(|_| operands.len() != cx.operands(call).count())
        {
            Some(typed) => cx.replace(call, Op::FunctionCall, &(typed, operands)),
            None => Ok(()),
        }
    }

    /// Combines the halves before each use that is left, and removes what has been made two, with its types.
    fn finish(self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_interfaces(&|_, _, variables| {
            let halves = |id: &Id| {
                self.halves
                    .get(id)
                    .map_or(vec![*id], |halves| halves.to_vec())
            };
            *variables = variables.iter().flat_map(halves).collect();
        })?;
        let mut forgetter = Forgetter::default();
        for &inst in self.doubled.iter().rev() {
            let Some((ty, id)) = cx.typed_result(inst) else {
                continue;
            };
            for used in cx.users(id).collect::<Vec<_>>() {
                let samples = cx.op(used.inst).name().starts_with("OpImage")
                    && cx.type_op(ty) == Op::TypeSampledImage;
                if samples {
                    let combined = cx.emit(used.inst, Op::SampledImage, ty, self.halves[&id])?;
                    cx.inherit(
                        id,
                        combined,
                        &[Decoration::NonUniform, Decoration::RelaxedPrecision],
                    )?;
                    cx.set_use(used, combined);
                } else if cx.debug_op(used.inst).is_some() {
                    forgetter.forget(cx, used, id)?;
                } else {
                    let error =
                        cx.cannot("split", inst, used.inst, "it is used other than to sample");
                    return Err(
                        error.help("--legalize-hlsl takes handles out of variables and structs")
                    );
                }
            }
            cx.remove(inst);
        }
        let types = cx
            .section(Section::Globals)
            .filter(|&inst| cx.op(inst).is_type() && !self.doubled.is_empty());
        for inst in Vec::from_iter(types).into_iter().rev() {
            let is_combined = |id: Id| combined_image(cx, id.as_type()).is_some();
            if cx.operands(inst).chain([cx.id(inst)]).any(is_combined)
                && cx.users(cx.id(inst)).next().is_none()
            {
                cx.remove(inst);
            }
        }
        Ok(())
    }
}

/// Makes the image at each of `slots` a combined descriptor, which takes the place of a sampler there too.
pub(crate) fn combine_samplers(cx: &mut Context<'_>, slots: &[(u32, u32)]) -> Result<()> {
    let holding = |cx: &Context<'_>, op: Op| {
        let holds = |ty| cx.type_op(cx.innermost_element(ty)) == op;
        let is_wanted = |&variable: &InstId| {
            cx.slot(variable).is_some_and(|slot| slots.contains(&slot))
                && cx.descriptor_type(variable).is_some_and(holds)
        };
        cx.global_variables()
            .into_iter()
            .filter(is_wanted)
            .collect::<Vec<_>>()
    };
    let images = holding(cx, Op::TypeImage);
    let samplers = holding(cx, Op::TypeSampler);
    images
        .into_iter()
        .try_for_each(|image| combine(cx, image))?;
    let mut forgetter = Forgetter::default();
    let mut removed = FxHashSet::default();
    for sampler in samplers {
        for inst in derived(cx, sampler).into_iter().rev() {
            let id = cx.id(inst);
            if let Some(used) = cx
                .real_users(id)
                .find(|used| cx.op(used.inst) != Op::EntryPoint)
            {
                return Err(cx.cannot(
                    "combine",
                    sampler,
                    used.inst,
                    "it is used apart from the image at its binding",
                ));
            }
            let described = cx.users(id).filter(|used| cx.debug_op(used.inst).is_some());
            Vec::from_iter(described)
                .into_iter()
                .try_for_each(|used| forgetter.forget(cx, used, id))?;
            cx.remove(inst);
            removed.insert(id);
        }
    }
    cx.retain_interface(|_, _, variable| !removed.contains(&variable))
}

/// A variable, and the access chains, loads and copies that come from it, each after its operand.
fn derived(cx: &Context<'_>, variable: InstId) -> Vec<InstId> {
    let mut found = vec![variable];
    let mut visited = 0;
    while let Some(&inst) = found.get(visited) {
        let derives = |used: &Use| {
            matches!(
                cx.op(used.inst),
                Op::AccessChain | Op::InBoundsAccessChain | Op::Load | Op::CopyObject
            ) && used.word == BASE_WORD
        };
        found.extend(cx.users(cx.id(inst)).filter(derives).map(|used| used.inst));
        visited += 1;
    }
    found
}

/// An element of a binding.
#[derive(PartialEq)]
struct Descriptor {
    slot: (u32, u32),
    /// Each a constant or a value, the last first.
    indexes: Vec<Result<u64, Id>>,
}

/// Where a handle was loaded from.
fn source(cx: &Context<'_>, handle: Id) -> Option<Descriptor> {
    let mut def = cx.def(handle)?;
    let mut indexes = Vec::new();
    for _ in 0..MAX_DEPTH {
        let mut operands = cx.operands(def).collect::<Vec<_>>();
        match cx.op(def) {
            Op::Variable => {
                return Some(Descriptor {
                    slot: cx.slot(def)?,
                    indexes,
                });
            }
            Op::AccessChain | Op::InBoundsAccessChain => {
                indexes.extend(
                    operands
                        .drain(1..)
                        .rev()
                        .map(|index| cx.constants.bits(index).ok_or(index)),
                );
            }
            Op::Load | Op::CopyObject => {}
            _ => break,
        }
        def = cx.def(*operands.first()?)?;
    }
    None
}

fn combine(cx: &mut Context<'_>, variable: InstId) -> Result<()> {
    let Some(whole) = cx.descriptor_type(variable) else {
        return Ok(());
    };
    let image = cx.innermost_element(whole);
    let can_sample =
        |it: view::TypeImage| it.sampled != 2 && !matches!(it.dim, Dim::SubpassData | Dim::Buffer);
    if !cx.def_view(image.id()).is_some_and(can_sample) {
        return Err(cx.cannot(
            "combine",
            variable,
            variable,
            "no sampler can be used with its image",
        ));
    }
    let handle = cx.make_type(Op::TypeSampledImage, image)?;
    let all = derived(cx, variable);
    let own = FxHashSet::from_iter(all.iter().copied());
    let must_be_loaded = [
        Decoration::BlockMatchTextureQCOM,
        Decoration::WeightTextureQCOM,
    ]
    .iter()
    .any(|&it| cx.has_decoration(cx.id(variable), it));
    for inst in all {
        let Some((ty, id)) = cx.typed_result(inst) else {
            continue;
        };
        let is_outside =
            |used: &Use| !own.contains(&used.inst) && cx.op(used.inst) != Op::EntryPoint;
        let uses = cx.users(id).filter(is_outside).collect::<Vec<_>>();
        if let Some(used) = uses
            .iter()
            .find(|used| ty != image && cx.debug_op(used.inst).is_none())
        {
            let error = cx.cannot(
                "combine",
                variable,
                used.inst,
                "it is used other than by loading an image",
            );
            return Err(error.help("--inline-entry-points-opaque inlines the calls that pass it"));
        }
        if inst == variable {
            let ty = around(cx, whole, handle)?;
            set_type(cx, variable, StorageClass::UniformConstant, ty)?;
            continue;
        }
        let new = around(cx, ty, handle)?;
        cx.set_use(
            Use {
                inst,
                word: TYPE_WORD,
            },
            new.id(),
        );
        for used in uses.into_iter().filter(|_| ty == image) {
            let made = cx
                .view::<view::SampledImage>(used.inst)
                .filter(|made| made.result_type == handle);
            if made.is_some_and(|made| {
                source(cx, made.sampler).is_some_and(|it| Some(it) == source(cx, id))
            }) {
                cx.substitute(used.inst, id)?;
            } else if let Some(before) = cx.use_point(used) {
                if must_be_loaded {
                    return Err(cx.cannot(
                        "combine",
                        variable,
                        used.inst,
                        "QCOM's image processing needs its image as loaded",
                    ));
                }
                let alone = cx.emit(before, Op::Image, image, id)?;
                cx.inherit(id, alone, &[Decoration::NonUniform])?;
                cx.set_use(used, alone);
            }
        }
    }
    Ok(())
}
