//! Descriptor heaps.

use super::prelude::*;

/// Whether the types that `op` declares can lie in a heap.
pub(super) fn is_descriptor(op: Op) -> bool {
    is!(op, Op: TypeSampler | TypeImage | TypeSampledImage | TypeBufferEXT | TypeAccelerationStructureKHR | TypeTensorARM)
}

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::TypeBufferEXT => {
            let class = cx.view::<view::TypeBufferEXT>().storage_class;
            let fits = is!(class, StorageClass: Uniform | StorageBuffer);
            ensure!(
                fits,
                "descriptor-heap",
                "a buffer is in Uniform or StorageBuffer storage, not {class}"
            );
            Ok(())
        }
        Op::ConstantSizeOfEXT => {
            let ty = cx.the_type(cx.view::<view::ConstantSizeOfEXT>().ty);
            if is_descriptor(ty.op()) {
                Ok(())
            } else {
                Err(ty.mismatch("a descriptor type"))
            }
        }
        Op::BufferPointerEXT => from_heap(
            cx,
            cx.view::<view::BufferPointerEXT>().buffer,
            BuiltIn::ResourceHeapEXT,
        ),
        Op::Load if cx.has(Capability::DescriptorHeapEXT) && cx.is_vulkan() => {
            let (heap, vuid) = match cx.result_type().op() {
                Op::TypeSampler => (BuiltIn::SamplerHeapEXT, "Result-11336"),
                Op::TypeImage => (BuiltIn::ResourceHeapEXT, "Result-11337"),
                Op::TypeAccelerationStructureKHR => (BuiltIn::ResourceHeapEXT, "Result-11339"),
                _ => return Ok(()),
            };
            let pointer = cx.view::<view::Load<'_>>().pointer;
            let unbound = cx
                .variable(cx.root_pointer(pointer))
                .is_some_and(|variable| {
                    variable.class == StorageClass::UniformConstant
                        && !cx.decorations.has(variable.id, Decoration::Binding)
                });
            if unbound {
                from_heap(cx, pointer, heap).vuid(vuid)
            } else {
                Ok(())
            }
        }
        _ => cx.no_rule(),
    }
}

/// A pointer that can be followed to a variable leads to `heap`.
fn from_heap(cx: &Cx<'_>, pointer: Id, heap: BuiltIn) -> Result<()> {
    if let Some(variable) = cx.variable(cx.root_pointer(pointer)) {
        let fits = cx.decorations.value(variable.id, None, Decoration::BuiltIn) == Some(heap.0);
        ensure!(
            fits,
            "descriptor-heap",
            "{} must point into the {heap}, but points into {}",
            cx.describe_operand(pointer),
            variable.id
        );
    }
    Ok(())
}
