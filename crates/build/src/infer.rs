//! Result types. Most come from the signature alone; here are those that an operand's value, a function's type or an
//! image's kind decides.

use spirula_ir::signature::{Aspect, Signature};
use spirula_spec::{Dim, OpenClOp};

use crate::builder::State;
use crate::prelude::*;

impl State {
    /// The result type of `draft`, unless its operands leave it open.
    ///
    /// Where an index is wrong, the type that the walk had reached is given, so that the check can say what is wrong.
    pub(crate) fn infer(&mut self, draft: InstId) -> Result<Option<TypeId>> {
        let module = &mut self.module;
        let inst = module.inst(draft);
        let (op, words) = match inst.view::<view::SpecConstantOp<'_>>() {
            Some(inner) => (inner.opcode, inner.operands.to_vec()),
            None => (inst.op(), inst.arguments().to_vec()),
        };
        let describes = module
            .ext_inst(inst)
            .is_some_and(|ext| ext.set.is_non_semantic() || ext.set.is_debug_info());
        let id = |index: usize| Id::new(*words.get(index)?);
        let ids = || view::List::<Id>::new(&words);
        let first = id(0).and_then(|id| module.type_of(id));
        let function_type = |module: &Module, function: Id| {
            Some(module.def_view::<view::Function>(function)?.function_type)
        };
        Ok(match op {
            Op::Function => id(1)
                .and_then(|ty| module.def_view(ty))
                .map(|ty: view::TypeFunction<'_>| ty.return_type),
            Op::FunctionParameter => self.cursor.function.and_then(|function| {
                let ty = function_type(module, module.inst(function).result()?)?;
                module
                    .def_view::<view::TypeFunction<'_>>(ty.id())?
                    .parameter_types
                    .nth(module.parameters(function).count())
            }),
            Op::FunctionCall => first,
            Op::Phi => ids().step_by(2).find_map(|value| module.type_of(value)),
            Op::CompositeExtract => {
                first.map(|whole| walk(module, whole, words[1..].iter().map(|&index| Some(index))))
            }
            Op::AccessChain | Op::InBoundsAccessChain => chain(module, first, ids().skip(1))?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => chain(module, first, ids().skip(2))?,
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                match id(1).and_then(|base| class_of(module, module.type_of(base))) {
                    Some(class) => Some(module.intern_type(Op::TypeUntypedPointerKHR, class)?),
                    None => None,
                }
            }
            Op::SampledImage => first
                .map(|image| module.intern_type(Op::TypeSampledImage, image))
                .transpose()?,
            Op::ImageTexelPointer => {
                let texel = first
                    .and_then(|ty| image_of(module, module.pointee(ty)?))
                    .map(|image| image.sampled_type);
                texel
                    .map(|texel| module.intern_type(Op::TypePointer, (StorageClass::Image, texel)))
                    .transpose()?
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => {
                id(2).and_then(|sum| module.type_of(sum))
            }
            // Reducing rows or columns leaves the other size free. Reducing blocks of 2x2 halves both.
            Op::CooperativeMatrixReduceEXT => {
                first.filter(|_| words[1] != spec::CooperativeMatrixReduce::_2x2.0)
            }
            Op::UntypedImageTexelPointerEXT => {
                Some(module.intern_type(Op::TypeUntypedPointerKHR, StorageClass::Image)?)
            }
            _ if describes => Some(module.intern_type(Op::TypeVoid, ())?),
            _ => return by_signature(module, draft, op, &words),
        })
    }
}

fn class_of(module: &Module, pointer: Option<TypeId>) -> Option<StorageClass> {
    match module.ty(pointer?) {
        Type::Pointer { class, .. } => Some(class),
        _ => None,
    }
}

fn image_of(module: &Module, ty: TypeId) -> Option<view::TypeImage> {
    module.def_view(Aspect::Image.type_in(module, ty)?.id())
}

/// The part of `whole` that indexes select, of which only a struct's need be known.
fn walk(module: &Module, whole: TypeId, indexes: impl Iterator<Item = Option<u32>>) -> TypeId {
    indexes.fold(whole, |ty, index| {
        module
            .element_type(ty)
            .or_else(|| module.part_type(ty, index?))
            .unwrap_or(ty)
    })
}

fn chain(
    module: &mut Module,
    base: Option<TypeId>,
    indexes: impl Iterator<Item = Id>,
) -> Result<Option<TypeId>> {
    let Some((class, whole)) = class_of(module, base).zip(base.and_then(|ty| module.pointee(ty)))
    else {
        return Ok(None);
    };
    match walk(
        module,
        whole,
        indexes.map(|id| module.constant_bits(id)?.try_into().ok()),
    ) {
        part if part == whole => Ok(base),
        part => module.intern_type(Op::TypePointer, (class, part)).map(Some),
    }
}

/// A sparse instruction gives a residency code beside what its plain form gives.
fn plain_form(op: Op) -> Option<Op> {
    Op::from_name(&op.name().replace("OpImageSparse", "OpImage")).filter(|&plain| plain != op)
}

fn by_signature(
    module: &mut Module,
    draft: InstId,
    op: Op,
    words: &[u32],
) -> Result<Option<TypeId>> {
    let Some((own, operands)) = module.signature(draft) else {
        return Ok(None);
    };
    let types = Vec::from_iter(operands.map_while(|(_, id)| module.type_of(id)));
    let image = types.first().and_then(|&ty| image_of(module, ty));
    let plain = image.as_ref().and_then(|_| plain_form(op));
    let ext = module
        .ext_inst(module.inst(draft))
        .filter(|ext| ext.set == ExtSet::OpenCl);
    let count = match (plain.unwrap_or(op), image) {
        (Op::VectorShuffle, _) => Some(words.len().saturating_sub(2) as u32),
        // These may give fewer components than a texel has.
        (op, Some(_))
            if matches!(op, Op::ImageRead | Op::ColorAttachmentReadEXT)
                || op.name().ends_with("QCOM") =>
        {
            Some(4)
        }
        (Op::ImageQuerySize | Op::ImageQuerySizeLod, Some(image)) => Some(
            image.arrayed.min(1)
                + match image.dim {
                    Dim::_1D | Dim::Buffer => 1,
                    Dim::_3D => 3,
                    _ => 2,
                },
        ),
        _ => ext.and_then(|ext| ext.number("n")),
    };
    if let Some(OpenClOp::s_upsample | OpenClOp::u_upsample) = ext.map(|ext| OpenClOp(ext.opcode))
        && let Some(&half) = types.first()
    {
        let (component, count) = module.components(half);
        let width = Aspect::Width.number_in(module, component).unwrap_or(0) as u32;
        let whole = module.intern_type(Op::TypeInt, (width.saturating_mul(2), 0))?;
        return module.intern_vector(whole, count).map(Some);
    }
    match (
        module.infer(plain.and_then(Signature::of).unwrap_or(own), &types, count)?,
        plain,
    ) {
        (Some(texel), Some(_)) => {
            let code = module.intern_type(Op::TypeInt, (32, 0))?;
            module.intern_type(Op::TypeStruct, (code, texel)).map(Some)
        }
        (inferred, _) => Ok(inferred),
    }
}
