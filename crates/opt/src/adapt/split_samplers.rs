//! Splits combined descriptors into images and samplers.
//!
//! Each variable, parameter, pointer and value that holds a sampled image is made twice, once for
//! the image and once for the sampler. An `OpSampledImage` joins the two again just before each
//! instruction that samples.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Place, Section, Type, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::context::Context;
use crate::debug::DebugDropper;

/// How many arrays and pointers a handle may be inside.
const MAX_DEPTH: usize = 32;

/// A type, and what is inside it for as long as it is an array or a pointer to a descriptor.
fn type_layers(cx: &Context<'_>, ty: TypeId) -> impl Iterator<Item = TypeId> {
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

/// The type that is `ty` with `handle` in place of its own handle, inside the same arrays and
/// pointer.
pub(super) fn with_handle_type(cx: &mut Context<'_>, ty: TypeId, handle: TypeId) -> Result<TypeId> {
    let layers: Vec<TypeId> = type_layers(cx, ty).collect();
    let mut new_type = handle;
    for layer in layers.into_iter().rev() {
        new_type = match cx.ty(layer) {
            Type::Pointer { class, .. } => cx.pointer_type(class, new_type)?,
            Type::Array {
                length: Some(length),
                ..
            } => cx.make_type(Op::TypeArray, (new_type, length))?,
            Type::Array { .. } => cx.make_type(Op::TypeRuntimeArray, new_type)?,
            _ => new_type,
        };
    }
    Ok(new_type)
}

/// The image type of a sampled image, of an array of them, or of a pointer to such a descriptor.
fn combined_image_type(cx: &Context<'_>, ty: TypeId) -> Option<TypeId> {
    let handle = type_layers(cx, ty).last()?;
    let sampled_image = cx.def_view::<view::TypeSampledImage>(handle.id())?;
    Some(sampled_image.image_type)
}

pub(crate) fn split_samplers(cx: &mut Context<'_>) -> Result<()> {
    let mut splitter = Splitter::default();
    for variable in cx.global_variables() {
        splitter.split_if_combined(cx, variable, Place::Section(Section::Globals))?;
    }
    let functions: Vec<InstId> = cx.functions().collect();
    for function in functions {
        splitter.split_parameters(cx, function)?;
        let body: Vec<InstId> = cx.body(function).collect();
        for inst in body {
            splitter.visit(cx, inst)?;
        }
    }
    splitter.split_interfaces(cx)?;
    splitter.remove_originals(cx)?;
    if !splitter.originals.is_empty() {
        remove_unused_combined_types(cx);
    }
    Ok(())
}

/// What stands for a combined id.
#[derive(Clone, Copy)]
struct Halves {
    image: Id,
    sampler: Id,
}

#[derive(Default)]
struct Splitter {
    halves: FxHashMap<Id, Halves>,
    /// The instructions that have been split, each after its operands.
    originals: Vec<InstId>,
}

impl Splitter {
    /// Copies an instruction to `place` once for the image and once for the sampler, if its result
    /// is combined.
    fn split_if_combined(
        &mut self,
        cx: &mut Context<'_>,
        inst: InstId,
        place: Place,
    ) -> Result<()> {
        let Some((ty, result)) = cx.typed_result(inst) else {
            return Ok(());
        };
        let Some(image_type) = combined_image_type(cx, ty) else {
            return Ok(());
        };
        let sampler_type = cx.make_type(Op::TypeSampler, ())?;
        let halves = Halves {
            image: cx.new_id()?,
            sampler: cx.new_id()?,
        };
        self.halves.insert(result, halves);

        let mut copy_half =
            |handle_type: TypeId, suffix: &str, pick: fn(Halves) -> Id| -> Result<()> {
                let half_type = with_handle_type(cx, ty, handle_type)?;
                cx.insert_copy(place, inst, |id| match self.halves.get(&id) {
                    Some(&halves) => pick(halves),
                    None if id == ty.id() => half_type.id(),
                    None => id,
                })?;
                cx.copy_decorations(result, pick(halves))?;
                if let Some(name) = cx.name(result).map(|name| format!("{name}_{suffix}")) {
                    cx.add_name(pick(halves), &name)?;
                }
                Ok(())
            };
        copy_half(image_type, "image", |halves| halves.image)?;
        copy_half(sampler_type, "sampler", |halves| halves.sampler)?;
        self.originals.push(inst);
        Ok(())
    }

    fn split_parameters(&mut self, cx: &mut Context<'_>, function: InstId) -> Result<()> {
        let earlier_count = self.originals.len();
        let parameters: Vec<InstId> = cx.parameters(function).collect();
        for parameter in parameters {
            self.split_if_combined(cx, parameter, Place::Before(parameter))?;
        }
        let split_parameters = &self.originals[earlier_count..];
        if split_parameters.is_empty() {
            return Ok(());
        }
        let Some(declared) = cx.view::<view::Function>(function) else {
            return Ok(());
        };
        let parameter_types: Vec<TypeId> = cx
            .parameters(function)
            .filter(|parameter| !split_parameters.contains(parameter))
            .filter_map(|parameter| cx.inst(parameter).result_type())
            .collect();
        let ty = cx.make_type(Op::TypeFunction, (declared.result_type, parameter_types))?;
        let operands = (
            declared.result_type,
            declared.result,
            declared.function_control,
            ty,
        );
        cx.rewrite(function, Op::Function, operands)
    }

    fn visit(&mut self, cx: &mut Context<'_>, inst: InstId) -> Result<()> {
        let operand_halves = cx
            .first_operand(inst)
            .and_then(|operand| self.halves.get(&operand).copied());
        match (cx.op(inst), operand_halves) {
            (
                Op::Load
                | Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::CopyObject
                | Op::CompositeExtract,
                Some(_),
            ) => self.split_if_combined(cx, inst, Place::Before(inst)),
            (Op::Image, Some(halves)) => cx.substitute(inst, halves.image),
            (Op::FunctionCall, _) => self.split_arguments(cx, inst),
            _ => Ok(()),
        }
    }

    fn split_arguments(&self, cx: &mut Context<'_>, call: InstId) -> Result<()> {
        let mut operands = Vec::new();
        for id in cx.operands(call) {
            if let Some(halves) = self.halves.get(&id) {
                operands.extend([halves.image, halves.sampler]);
            } else if let Some(combined) = cx.def_view::<view::SampledImage>(id) {
                operands.extend([combined.image, combined.sampler]);
            } else if let Some(def) = cx.def(id)
                && cx.op(def) != Op::Function
                && cx
                    .type_of(id)
                    .is_some_and(|ty| combined_image_type(cx, ty).is_some())
            {
                let why = "it does not come straight from a descriptor";
                return Err(cx.descriptor_error("split", def, call, why));
            } else {
                operands.push(id);
            }
        }
        if operands.len() != cx.operands(call).count()
            && let Some((ty, result)) = cx.typed_result(call)
        {
            cx.rewrite(call, Op::FunctionCall, (ty, result, operands))?;
        }
        Ok(())
    }

    fn split_interfaces(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_interfaces(|_, _, variables| {
            for variable in std::mem::take(variables) {
                match self.halves.get(&variable) {
                    Some(halves) => variables.extend([halves.image, halves.sampler]),
                    None => variables.push(variable),
                }
            }
        })
    }

    /// Removes what has been split, and combines its halves before each use that is left.
    fn remove_originals(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut dropper = DebugDropper::default();
        for &original in self.originals.iter().rev() {
            let Some((ty, id)) = cx.typed_result(original) else {
                continue;
            };
            let uses: Vec<Use> = cx.users(id).collect();
            for used in uses {
                let is_image_instruction = cx.op(used.inst).name().starts_with("OpImage");
                if is_image_instruction && cx.type_op(ty) == Op::TypeSampledImage {
                    let Halves { image, sampler } = self.halves[&id];
                    let combined = cx.emit(used.inst, Op::SampledImage, ty, (image, sampler))?;
                    cx.inherit(id, combined, Decoration::NonUniform)?;
                    cx.inherit(id, combined, Decoration::RelaxedPrecision)?;
                    cx.set_use(used, combined);
                } else if cx.is_debug(used.inst) {
                    dropper.drop_use(cx, used, id)?;
                } else {
                    let why = "it is used other than to sample";
                    return Err(cx
                        .descriptor_error("split", original, used.inst, why)
                        .help("--legalize-hlsl takes handles out of variables and structs"));
                }
            }
            cx.remove(original);
        }
        Ok(())
    }
}

fn remove_unused_combined_types(cx: &mut Context<'_>) {
    let types: Vec<InstId> = cx
        .section(Section::Globals)
        .filter(|&inst| cx.op(inst).is_type())
        .collect();
    // Going backwards, a type is removed before its parts are judged.
    for inst in types.into_iter().rev() {
        let id = cx.id(inst);
        let is_combined = |id: Id| combined_image_type(cx, id.as_type()).is_some();
        let involves_combined = is_combined(id) || cx.operands(inst).any(is_combined);
        if involves_combined && cx.users(id).next().is_none() {
            cx.remove(inst);
        }
    }
}
