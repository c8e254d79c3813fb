//! Atomic operations and barriers, apart from their scopes and semantics.

use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::ControlBarrier if !cx.since(V1_3) => cx.only_in(
            list!(ExecutionModel: TessellationControl GLCompute Kernel TaskNV MeshNV),
            "before SPIR-V 1.3, a barrier",
        ),
        op if op.class() == Some(Class::Atomic) => atomic(cx),
        _ => cx.no_rule(),
    }
}

fn atomic(cx: &Cx<'_>) -> Result<()> {
    let Some(pointer) = cx.ids().next().map(|id| cx.type_of(id)) else {
        return Ok(());
    };
    let Some(class) = pointer.class() else {
        return Ok(());
    };
    let allows_atomics = match class {
        StorageClass::Function => !cx.has(Capability::Shader),
        StorageClass::Workgroup => true,
        StorageClass::CrossWorkgroup | StorageClass::Generic | StorageClass::AtomicCounter => {
            let is_foreign = cx.is_opencl() && class == StorageClass::AtomicCounter;
            !cx.is_vulkan() && !is_foreign
        }
        _ => {
            let is_shared = is!(class, StorageClass: Uniform | StorageBuffer | PhysicalStorageBuffer | Image)
                || is!(class, StorageClass: TaskPayloadWorkgroupEXT | NodePayloadAMDX | TileAttachmentQCOM);
            is_shared && !cx.is_opencl()
        }
    };
    ensure!(
        allows_atomics,
        "storage-class" / "None-04686",
        "{} cannot work on {class} storage",
        cx.op
    );

    let ty = match cx.op {
        Op::AtomicFlagTestAndSet | Op::AtomicFlagClear => {
            return pointer.pointee().must_be(INT32).map(drop);
        }
        Op::AtomicStore => cx.type_of(cx.view::<view::AtomicStore>().value),
        _ => cx.result_type(),
    };
    let is_sum = cx.op == Op::AtomicFAddEXT;
    let capability = match ty.bits() {
        _ if ty.is(FLOAT.vector()) => Capability::AtomicFloat16VectorNV,
        64 if ty.is(INT) => Capability::Int64Atomics,
        _ if !is!(cx.op, Op: AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT) => return Ok(()),
        16 if is_sum => Capability::AtomicFloat16AddEXT,
        32 if is_sum => Capability::AtomicFloat32AddEXT,
        64 if is_sum => Capability::AtomicFloat64AddEXT,
        16 => Capability::AtomicFloat16MinMaxEXT,
        32 => Capability::AtomicFloat32MinMaxEXT,
        _ => Capability::AtomicFloat64MinMaxEXT,
    };
    cx.needs(&[capability], format_args!("{} of {ty}", cx.op))
}
