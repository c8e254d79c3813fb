//! Joins the image and the sampler at one binding into a combined descriptor.
//!
//! The image's variable becomes the combined one. An `OpSampledImage` of the two is then just its
//! load, and every other use takes the image back out with `OpImage`. The sampler must have no use
//! left after that.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{InstId, Use};
use spirula_spec::{Decoration, Dim, Op, StorageClass};

use super::BindingPoint;
use super::split_samplers::with_handle_type;
use crate::context::Context;
use crate::debug::DebugDropper;
use crate::word;

/// How many instructions are followed from a handle to its variable.
const MAX_DEPTH: usize = 32;

/// The `Sampled` operand of a storage image's type.
const STORAGE_IMAGE: u32 = 2;

/// Makes the image at each of `points` a combined descriptor, which takes the place of a sampler
/// there too.
pub(crate) fn combine_samplers(cx: &mut Context<'_>, points: &[BindingPoint]) -> Result<()> {
    let mut variables = cx.global_variables();
    variables.retain(|&variable| {
        cx.binding_point(variable)
            .is_some_and(|point| points.contains(&point))
    });
    for &variable in &variables {
        if cx.is_descriptor_of(variable, Op::TypeImage) {
            make_combined(cx, variable)?;
        }
    }
    variables.retain(|&variable| cx.is_descriptor_of(variable, Op::TypeSampler));
    let mut dropper = DebugDropper::default();
    for &sampler in &variables {
        remove_sampler(cx, sampler, &mut dropper)?;
    }
    let removed: FxHashSet<Id> = variables.iter().map(|&sampler| cx.id(sampler)).collect();
    cx.retain_interface(|_, _, variable| !removed.contains(&variable))
}

/// A variable, and the access chains, loads and copies that come from it, each after its operand.
fn derived_from(cx: &Context<'_>, variable: InstId) -> Vec<InstId> {
    let derives = |used: &Use| {
        used.word == word::FIRST_OPERAND
            && matches!(
                cx.op(used.inst),
                Op::AccessChain | Op::InBoundsAccessChain | Op::Load | Op::CopyObject
            )
    };
    let mut derived = vec![variable];
    let mut visited = 0;
    while let Some(&inst) = derived.get(visited) {
        visited += 1;
        derived.extend(cx.users(cx.id(inst)).filter(derives).map(|used| used.inst));
    }
    derived
}

fn remove_sampler(cx: &mut Context<'_>, sampler: InstId, dropper: &mut DebugDropper) -> Result<()> {
    for inst in derived_from(cx, sampler).into_iter().rev() {
        let id = cx.id(inst);
        let uses: Vec<Use> = cx
            .users(id)
            .filter(|used| cx.op(used.inst) != Op::EntryPoint)
            .collect();
        if let Some(used) = uses.iter().find(|used| !cx.is_debug(used.inst)) {
            let why = "it is used apart from the image at its binding";
            return Err(cx.descriptor_error("combine", sampler, used.inst, why));
        }
        for used in uses {
            dropper.drop_use(cx, used, id)?;
        }
        cx.remove(inst);
    }
    Ok(())
}

/// An element of a binding.
#[derive(PartialEq)]
struct Descriptor {
    point: BindingPoint,
    /// The last one first.
    indexes: Vec<Index>,
}

#[derive(PartialEq)]
enum Index {
    Constant(u64),
    Value(Id),
}

impl Descriptor {
    /// Where a handle was loaded from.
    fn of(cx: &Context<'_>, handle: Id) -> Option<Self> {
        let mut def = cx.def(handle)?;
        let mut indexes = Vec::new();
        for _ in 0..MAX_DEPTH {
            match cx.op(def) {
                Op::Variable => {
                    let point = cx.binding_point(def)?;
                    return Some(Self { point, indexes });
                }
                Op::AccessChain | Op::InBoundsAccessChain => {
                    let own: Vec<Id> = cx.operands(def).skip(1).collect();
                    let as_index = |id| {
                        cx.constants
                            .bits(id)
                            .map_or(Index::Value(id), Index::Constant)
                    };
                    indexes.extend(own.into_iter().rev().map(as_index));
                }
                Op::Load | Op::CopyObject => {}
                _ => return None,
            }
            def = cx.def(cx.first_operand(def)?)?;
        }
        None
    }
}

/// An image variable that is becoming a combined one.
struct Combining {
    variable: InstId,
    image_type: TypeId,
    combined_type: TypeId,
}

fn make_combined(cx: &mut Context<'_>, variable: InstId) -> Result<()> {
    let Some(variable_type) = cx.descriptor_type(variable) else {
        return Ok(());
    };
    let image_type = cx.innermost_element(variable_type);
    let can_sample = |image: view::TypeImage| {
        image.sampled != STORAGE_IMAGE && !matches!(image.dim, Dim::SubpassData | Dim::Buffer)
    };
    if !cx.def_view(image_type.id()).is_some_and(can_sample) {
        let why = "no sampler can be used with its image";
        return Err(cx.descriptor_error("combine", variable, variable, why));
    }
    let combined_type = cx.make_type(Op::TypeSampledImage, image_type)?;
    let combining = Combining {
        variable,
        image_type,
        combined_type,
    };

    let derived = derived_from(cx, variable);
    let is_derived: FxHashSet<InstId> = derived.iter().copied().collect();
    for inst in derived {
        let Some((ty, id)) = cx.typed_result(inst) else {
            continue;
        };
        let other_uses: Vec<Use> = cx
            .users(id)
            .filter(|used| !is_derived.contains(&used.inst) && cx.op(used.inst) != Op::EntryPoint)
            .collect();
        if ty != image_type
            && let Some(used) = other_uses.iter().find(|used| !cx.is_debug(used.inst))
        {
            let why = "it is used other than by loading an image";
            return Err(cx
                .descriptor_error("combine", variable, used.inst, why)
                .help("--inline-entry-points-opaque inlines the calls that pass it"));
        }
        if inst == variable {
            let new_type = with_handle_type(cx, variable_type, combined_type)?;
            cx.retype_global(variable, StorageClass::UniformConstant, new_type)?;
        } else {
            let new_type = with_handle_type(cx, ty, combined_type)?;
            cx.set_result_type(inst, new_type);
        }
        if ty == image_type {
            for used in other_uses {
                combining.adapt_use(cx, used, id)?;
            }
        }
    }
    Ok(())
}

impl Combining {
    /// Adapts a use of what was an image and is now the sampled image `combined`.
    fn adapt_use(&self, cx: &mut Context<'_>, used: Use, combined: Id) -> Result<()> {
        if let Some(joined) = cx.view::<view::SampledImage>(used.inst)
            && joined.result_type == self.combined_type
            && let Some(sampler) = Descriptor::of(cx, joined.sampler)
            && Descriptor::of(cx, combined) == Some(sampler)
        {
            return cx.substitute(used.inst, combined);
        }
        let Some(use_point) = cx.use_point(used) else {
            return Ok(());
        };
        let has = |decoration| cx.has_decoration(cx.id(self.variable), decoration);
        if has(Decoration::BlockMatchTextureQCOM) || has(Decoration::WeightTextureQCOM) {
            let why = "QCOM's image processing needs its image as loaded";
            return Err(cx.descriptor_error("combine", self.variable, used.inst, why));
        }
        let image = cx.emit(use_point, Op::Image, self.image_type, combined)?;
        cx.inherit(combined, image, Decoration::NonUniform)?;
        cx.set_use(used, image);
        Ok(())
    }
}
