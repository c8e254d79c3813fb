//! What a fragment shader's code may do, as far as that shapes the stages around it.

use spirula_binary::Id;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::{Module, Type};
use spirula_spec::{Class, ExtSet, Op, StorageClass};

/// What any instruction that an entry point can reach may do.
#[derive(Clone, Copy, Default)]
pub(super) struct ShaderUsage {
    /// Whether it looks at the other invocations of its quad, which must then run as helpers.
    pub needs_quads: bool,
    pub discards: bool,
    /// Whether it writes to a buffer or an image, or prints.
    pub has_side_effects: bool,
}

impl ShaderUsage {
    pub fn of(module: &Module, entry: &EntryPoint) -> Self {
        let mut usage = Self::default();
        let functions = entry.functions(module).into_iter();
        for inst in functions.flat_map(|function| module.subtree(function)) {
            let inst = module.inst(inst);
            let op = inst.op();
            let is_collective = matches!(
                op.class(),
                Some(Class::Derivative | Class::NonUniform | Class::Group)
            );
            usage.needs_quads |=
                is_collective || op.name().ends_with("ImplicitLod") || op == Op::ImageQueryLod;
            usage.discards |= matches!(
                op,
                Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation
            );
            let is_buffer = |&word: &u32| points_to_buffer(module, word);
            usage.has_side_effects |= match (op, module.ext_inst(inst)) {
                (Op::Store | Op::CopyMemory | Op::CopyMemorySized, _) => {
                    inst.arguments().first().is_some_and(is_buffer)
                }
                // `Modf` and `Frexp` store through a pointer.
                (_, Some(extended)) if extended.set == ExtSet::Glsl => {
                    extended.operands.iter().any(is_buffer)
                }
                (_, Some(extended)) => extended.set == ExtSet::DebugPrintf,
                _ => op == Op::ImageWrite || op.class() == Some(Class::Atomic),
            };
        }
        usage
    }
}

/// Whether an operand is the id of a pointer into a buffer.
fn points_to_buffer(module: &Module, word: u32) -> bool {
    let ty = Id::new(word).and_then(|id| module.type_of(id));
    let Some(Type::Pointer { class, .. }) = ty.map(|ty| module.ty(ty)) else {
        return false;
    };
    matches!(
        class,
        StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::PhysicalStorageBuffer
    )
}
