//! QCOM's image processing takes textures and samplers that are decorated for it, and nothing else
//! takes those.

use super::prelude::*;

/// Among the id operands: the weights, and the two images of a block match.
const WEIGHTS: usize = 2;
const TARGET_AND_REFERENCE: [usize; 2] = [0, 2];

pub(super) fn weighted(cx: &Cx<'_>) -> Result<()> {
    must_be_decorated(cx, &[WEIGHTS], Decoration::WeightTextureQCOM)
}

pub(super) fn block_match(cx: &Cx<'_>) -> Result<()> {
    must_be_decorated(cx, &TARGET_AND_REFERENCE, Decoration::BlockMatchTextureQCOM)
}

pub(super) fn window_block_match(cx: &Cx<'_>) -> Result<()> {
    block_match(cx)?;
    must_be_decorated(cx, &TARGET_AND_REFERENCE, Decoration::BlockMatchSamplerQCOM)
}

fn must_be_decorated(cx: &Cx<'_>, operands: &[usize], decoration: Decoration) -> Result<()> {
    for &index in operands {
        if let Some(image) = cx.ids().nth(index)
            && let Some(variable) = source_variable(cx, image, decoration)
        {
            ensure!(
                cx.decorations.has(variable, decoration),
                "image-kind",
                "for {}, {variable} needs {decoration}",
                cx.op
            );
        }
    }
    Ok(())
}

/// The image of any other instruction has none of the decorations.
pub(super) fn is_ordinary(cx: &Cx<'_>, image: Id) -> Result<()> {
    if !cx.has_any(
        list!(Capability: TextureSampleWeightedQCOM TextureBlockMatchQCOM TextureBlockMatch2QCOM),
    ) {
        return Ok(());
    }
    for &decoration in
        list!(Decoration: WeightTextureQCOM BlockMatchTextureQCOM BlockMatchSamplerQCOM)
    {
        if let Some(variable) = source_variable(cx, image, decoration) {
            ensure!(
                !cx.decorations.has(variable, decoration),
                "image-kind",
                "{variable} has {decoration}, so {} cannot use it",
                cx.op
            );
        }
    }
    Ok(())
}

/// The variable that would have `decoration`: that from which a sampled image's texture, or its
/// sampler, was loaded.
fn source_variable(cx: &Cx<'_>, image: Id, decoration: Decoration) -> Option<Id> {
    let loaded = match cx.def_view::<view::SampledImage>(image) {
        Some(combined) if decoration == Decoration::BlockMatchSamplerQCOM => combined.sampler,
        Some(combined) => combined.image,
        None => image,
    };
    let pointer = cx.def_view::<view::Load<'_>>(loaded)?.pointer;
    Some(cx.variable(cx.root_pointer(pointer))?.id)
}
