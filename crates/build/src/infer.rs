//! Result types. Most come from the signature alone; here are those that an operand's value, a
//! function's type or an image's kind decides.

use spirula_ir::signature::{Aspect, Signature};
use spirula_spec::{Dim, OpenClOp};

use crate::prelude::*;
use crate::state::State;

impl State {
    /// The result type of `draft`, unless its operands leave it open.
    ///
    /// Where an index is wrong, the type that the walk had reached is given, so that the check can
    /// say what is wrong.
    pub(crate) fn infer(&mut self, draft: InstId) -> Result<Option<TypeId>> {
        let module = &mut self.module;
        let inst = module.inst(draft);
        let (op, words) = match inst.view::<view::SpecConstantOp<'_>>() {
            Some(operation) => (operation.opcode, operation.operands.to_vec()),
            None => (inst.op(), inst.arguments().to_vec()),
        };
        let only_describes = module
            .ext_inst(inst)
            .is_some_and(|ext| ext.set.is_non_semantic() || ext.set.is_debug_info());
        let id = |index: usize| Id::new(*words.get(index)?);
        let ids = || view::List::<Id>::new(&words);
        let operand_type = |index: usize| module.type_of(id(index)?);
        let first_type = operand_type(0);
        Ok(match op {
            Op::Function => id(1).and_then(|function_type| return_type(module, function_type)),
            Op::FunctionParameter => self
                .cursor
                .function
                .and_then(|function| next_parameter_type(module, function)),
            // The type of a function's id is its return type.
            Op::FunctionCall => first_type,
            Op::Phi => ids().step_by(2).find_map(|value| module.type_of(value)),
            Op::CompositeExtract => {
                let indices = words.iter().skip(1).copied().map(Some);
                first_type.map(|whole| part_at(module, whole, indices))
            }
            Op::AccessChain | Op::InBoundsAccessChain => {
                access_chain_type(module, first_type, ids().skip(1))?
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                access_chain_type(module, first_type, ids().skip(2))?
            }
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                let class = operand_type(1).and_then(|base| storage_class(module, base));
                intern_if_known(module, Op::TypeUntypedPointerKHR, class)?
            }
            Op::SampledImage => intern_if_known(module, Op::TypeSampledImage, first_type)?,
            Op::ImageTexelPointer => {
                let image =
                    first_type.and_then(|pointer| image_of(module, module.pointee(pointer)?));
                let operands = image.map(|image| (StorageClass::Image, image.sampled_type));
                intern_if_known(module, Op::TypePointer, operands)?
            }
            Op::UntypedImageTexelPointerEXT => {
                Some(module.intern_type(Op::TypeUntypedPointerKHR, StorageClass::Image)?)
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => operand_type(2),
            // Reducing rows or columns leaves the other size free. Reducing blocks of 2x2 halves
            // both.
            Op::CooperativeMatrixReduceEXT => {
                first_type.filter(|_| words[1] != spec::CooperativeMatrixReduce::_2x2.0)
            }
            _ if only_describes => Some(module.intern_type(Op::TypeVoid, ())?),
            _ => by_signature(module, draft, op, &words)?,
        })
    }
}

fn intern_if_known(
    module: &mut Module,
    op: Op,
    operands: Option<impl Encode>,
) -> Result<Option<TypeId>> {
    operands
        .map(|operands| module.intern_type(op, operands))
        .transpose()
}

fn return_type(module: &Module, function_type: Id) -> Option<TypeId> {
    let declared: view::TypeFunction<'_> = module.def_view(function_type)?;
    Some(declared.return_type)
}

/// The type of the first parameter that `function` does not have yet.
fn next_parameter_type(module: &Module, function: InstId) -> Option<TypeId> {
    let function_type = module
        .inst(function)
        .view::<view::Function>()?
        .function_type;
    let mut declared: view::TypeFunction<'_> = module.def_view(function_type.id())?;
    declared
        .parameter_types
        .nth(module.parameters(function).count())
}

fn storage_class(module: &Module, pointer: TypeId) -> Option<StorageClass> {
    match module.ty(pointer) {
        Type::Pointer { class, .. } => Some(class),
        _ => None,
    }
}

fn image_of(module: &Module, ty: TypeId) -> Option<view::TypeImage> {
    module.def_view(Aspect::Image.type_in(module, ty)?.id())
}

/// The part of `whole` that `indices` select. Only an index into a struct needs to be known.
fn part_at(module: &Module, whole: TypeId, indices: impl Iterator<Item = Option<u32>>) -> TypeId {
    indices.fold(whole, |ty, index| {
        let member = || module.part_type(ty, index?);
        module.element_type(ty).or_else(member).unwrap_or(ty)
    })
}

fn access_chain_type(
    module: &mut Module,
    base: Option<TypeId>,
    indices: impl Iterator<Item = Id>,
) -> Result<Option<TypeId>> {
    let Some(pointer) = base.and_then(|ty| module.def_view::<view::TypePointer>(ty.id())) else {
        return Ok(None);
    };
    let constant_indices = indices.map(|id| module.constant_bits(id)?.try_into().ok());
    let part = part_at(module, pointer.ty, constant_indices);
    if part == pointer.ty {
        return Ok(base);
    }
    module
        .intern_type(Op::TypePointer, (pointer.storage_class, part))
        .map(Some)
}

/// For a sparse image instruction, the one that gives the same texel without a residency code.
fn non_sparse_form(op: Op) -> Option<Op> {
    let rest = op.name().strip_prefix("OpImageSparse")?;
    Op::from_name(&format!("OpImage{rest}"))
}

fn by_signature(
    module: &mut Module,
    draft: InstId,
    op: Op,
    words: &[u32],
) -> Result<Option<TypeId>> {
    let Some((signature, operands)) = module.signature(draft) else {
        return Ok(None);
    };
    let types: Vec<TypeId> = operands.map_while(|(_, id)| module.type_of(id)).collect();
    let opencl = module
        .ext_inst(module.inst(draft))
        .filter(|ext| ext.set == ExtSet::OpenCl);
    if let Some(ext) = opencl
        && matches!(
            OpenClOp(ext.opcode),
            OpenClOp::s_upsample | OpenClOp::u_upsample
        )
        && let Some(&half) = types.first()
    {
        return twice_as_wide(module, half).map(Some);
    }

    let image = types.first().and_then(|&ty| image_of(module, ty));
    let non_sparse = image.as_ref().and_then(|_| non_sparse_form(op));
    let count = if op == Op::VectorShuffle {
        Some(words.len().saturating_sub(2) as u32)
    } else if let Some(image) = image {
        image_result_components(non_sparse.unwrap_or(op), &image)
    } else {
        // `vloadn` and its kin state the count.
        opencl.and_then(|ext| ext.number("n"))
    };
    let signature = non_sparse.and_then(Signature::of).unwrap_or(signature);
    match module.infer(signature, &types, count)? {
        Some(texel) if non_sparse.is_some() => {
            let residency_code = module.intern_type(Op::TypeInt, (32, 0))?;
            module
                .intern_type(Op::TypeStruct, (residency_code, texel))
                .map(Some)
        }
        inferred => Ok(inferred),
    }
}

/// How many components an image instruction gives, where its signature leaves that open.
fn image_result_components(op: Op, image: &view::TypeImage) -> Option<u32> {
    match op {
        // These may also give fewer components than a texel has.
        Op::ImageRead | Op::ColorAttachmentReadEXT => Some(4),
        _ if op.name().ends_with("QCOM") => Some(4),
        Op::ImageQuerySize | Op::ImageQuerySizeLod => {
            let axes = match image.dim {
                Dim::_1D | Dim::Buffer => 1,
                Dim::_3D => 3,
                _ => 2,
            };
            Some(axes + u32::from(image.arrayed != 0))
        }
        _ => None,
    }
}

/// The unsigned integer type with as many components as `half`, each twice as wide.
fn twice_as_wide(module: &mut Module, half: TypeId) -> Result<TypeId> {
    let (component, count) = module.components(half);
    let width = Aspect::Width.number_in(module, component).unwrap_or(0) as u32;
    let wide = module.intern_type(Op::TypeInt, (width.saturating_mul(2), 0))?;
    module.intern_vector(wide, count)
}
