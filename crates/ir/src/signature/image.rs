//! Images, derivatives and primitives.

use super::Aspect::*;
use super::*;

const IMAGE: Pattern<'_> = Pattern::Declared(Op::TypeImage);
const SAMPLED: Pattern<'_> = Pattern::Declared(Op::TypeSampledImage);
const FOUR: Pattern<'_> = NUMBER.vector_of(4);
const SPARSE_FOUR: Pattern<'_> = Pattern::Struct(&[INT, FOUR]);

/// A result whose components are the sampled type of the first operand.
const fn texel(pattern: Pattern<'static>) -> Term {
    pattern.link(Component, Texel, 0)
}

signatures! { table(Op):
    SampledImage: SAMPLED => [IMAGE, Pattern::Declared(Op::TypeSampler)];
    Image: IMAGE.link(Whole, Image, 0) => [SAMPLED];
    ImageSampleImplicitLod | ImageSampleProjImplicitLod | ImageSampleProjExplicitLod: texel(FOUR) => [SAMPLED, FLOATS];
    ImageSampleExplicitLod: texel(FOUR) => [SAMPLED, NUMBERS];
    ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageSampleProjDrefImplicitLod
        | ImageSampleProjDrefExplicitLod: texel(NUMBER) => [SAMPLED, FLOATS, FLOAT32];
    ImageFetch: texel(FOUR) => [IMAGE, INTS];
    ImageGather: texel(FOUR) => [SAMPLED, FLOATS, INT32];
    ImageGatherQCOM: texel(FOUR) => [SAMPLED, FLOATS, INT32, INT32];
    ImageDrefGather: texel(FOUR) => [SAMPLED, FLOATS, FLOAT32];
    ImageRead: texel(NUMBERS) => [IMAGE, NUMBERS];
    ImageWrite: NONE => [IMAGE, NUMBERS, texel(NUMBERS)];
    ImageTexelPointer: Pattern::Pointer(&[StorageClass::Image], &ANY) => [Pattern::Pointer(&[], &IMAGE), INTS, INT];
    UntypedImageTexelPointerEXT: Pattern::Pointer(&[StorageClass::Image], &ANY) => [NONE, POINTER, INTS, INT];

    ImageSparseSampleImplicitLod: SPARSE_FOUR => [SAMPLED, FLOATS];
    ImageSparseSampleExplicitLod: SPARSE_FOUR => [SAMPLED, NUMBERS];
    ImageSparseSampleDrefImplicitLod | ImageSparseSampleDrefExplicitLod:
        Pattern::Struct(&[INT, NUMBER]) => [SAMPLED, FLOATS, FLOAT32];
    ImageSparseFetch: SPARSE_FOUR => [IMAGE, INTS];
    ImageSparseGather: SPARSE_FOUR => [SAMPLED, FLOATS, INT32];
    ImageSparseDrefGather: SPARSE_FOUR => [SAMPLED, FLOATS, FLOAT32];
    ImageSparseRead: Pattern::Struct(&[INT, NUMBERS]) => [IMAGE, NUMBERS];
    ImageSparseTexelsResident: BOOL => [INT];

    ImageQueryFormat | ImageQueryOrder | ImageQueryLevels | ImageQuerySamples: INT => [IMAGE];
    ImageQuerySize | ImageQuerySizeLod: INTS => [IMAGE, INT32];
    ImageQueryLod: FLOAT.vector_of(2) => [SAMPLED, NUMBERS];

    ConvertUToImageNV: IMAGE => [INTS];
    ConvertUToSampledImageNV: SAMPLED => [INTS];
    ConvertUToSamplerNV: Pattern::Declared(Op::TypeSampler) => [INTS];
    ColorAttachmentReadEXT: texel(NUMBERS) => [IMAGE, INT32];
    DepthAttachmentReadEXT: FLOAT32 => [INT32];
    StencilAttachmentReadEXT: INT32 => [INT32];
    FragmentMaskFetchAMD: INT32 => [NONE, INTS];
    FragmentFetchAMD: texel(FOUR) => [ANY, INTS, INT];
    ImageSampleWeightedQCOM: texel(NUMBERS) => [SAMPLED, FLOATS, SAMPLED];
    ImageBoxFilterQCOM: texel(NUMBERS) => [SAMPLED, FLOATS, FLOATS];
    ImageBlockMatchSSDQCOM | ImageBlockMatchSADQCOM | ImageBlockMatchWindowSSDQCOM | ImageBlockMatchWindowSADQCOM
        | ImageBlockMatchGatherSSDQCOM | ImageBlockMatchGatherSADQCOM:
        texel(NUMBERS) => [SAMPLED, INTS, SAMPLED, INTS, INTS];

    DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse | FwidthCoarse:
        FLOATS => [same(RESULT)];
    EmitStreamVertex | EndStreamPrimitive: NONE => [INT.constant()];
    IsHelperInvocationEXT: BOOL => [];
}
