//! Moves `Coherent` and `Volatile` from declarations to accesses, as the Vulkan memory model has them.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{InstId, Section, Type, Use};
use spirula_spec::{
    AddressingModel, BuiltIn, Capability, Class, Decoration, ExecutionModel, ImageOperands,
    MemoryAccess, MemoryModel, MemorySemantics, Op, OperandKind, Scope, StorageClass, Version,
};

use crate::context::Context;
use crate::memory::{Sharing, is_placement};

/// The bits that make an access to one kind of memory coherent or volatile.
struct Flags {
    kind: OperandKind,
    available: u32,
    visible: u32,
    non_private: u32,
    volatile: u32,
}

const POINTER: Flags = Flags {
    kind: OperandKind::MemoryAccess,
    available: MemoryAccess::MakePointerAvailable.0,
    visible: MemoryAccess::MakePointerVisible.0,
    non_private: MemoryAccess::NonPrivatePointer.0,
    volatile: MemoryAccess::Volatile.0,
};

const TEXEL: Flags = Flags {
    kind: OperandKind::ImageOperands,
    available: ImageOperands::MakeTexelAvailable.0,
    visible: ImageOperands::MakeTexelVisible.0,
    non_private: ImageOperands::NonPrivateTexel.0,
    volatile: ImageOperands::VolatileTexel.0,
};

/// Sets `bits` in the mask of an access, with `scope` as the parameter of the one among them that takes it.
fn add_flags(
    cx: &mut Context<'_>,
    inst: InstId,
    kind: OperandKind,
    bits: u32,
    scope: Option<(u32, Id)>,
) -> Result<()> {
    let op = cx.op(inst);
    let mut words = cx.inst(inst).words().to_vec();
    let at = cx
        .kinds(inst)
        .iter()
        .skip(1)
        .position(|&own| own == kind)
        .map_or(words.len(), |at| at + 1);
    words.resize(words.len().max(at + 1), 0);
    if let Some((bit, scope)) = scope.filter(|&(bit, _)| words[at] & bit == 0) {
        let before: usize = kind
            .enumerants_in(words[at] & (bit - 1))
            .flatten()
            .map(|it| it.parameters.len())
            .sum();
        words.insert(at + 1 + before, scope.get());
    }
    words[at] |= bits | scope.map_or(0, |scope| scope.0);
    if words == cx.inst(inst).words() {
        Ok(())
    } else {
        cx.replace(inst, op, &&words[1..])
    }
}

/// The sharing of each pointer and image that comes from a decorated variable, parameter or member.
fn trace_sharing(cx: &Context<'_>) -> FxHashMap<Id, Sharing> {
    let is_handle = |id: Id| {
        cx.type_of(id)
            .is_some_and(|ty| matches!(cx.ty(ty), Type::Pointer { .. } | Type::Opaque(_)))
    };
    let handles = cx
        .insts()
        .filter_map(|inst| cx.inst(inst).result())
        .filter(|&id| is_handle(id));
    let mut pending = Vec::from_iter(handles.map(|id| (id, own_sharing(cx, id))));
    let mut found = FxHashMap::default();
    while let Some((id, sharing)) = pending.pop() {
        if sharing <= found.get(&id).copied().unwrap_or_default() {
            continue;
        }
        found.insert(id, sharing);
        for Use { inst, word } in cx.real_users(id) {
            const FIRST_ARGUMENT_WORD: usize = 4;
            let parameter = cx.callee(inst).and_then(|it| {
                cx.parameters(it)
                    .nth(word.checked_sub(FIRST_ARGUMENT_WORD)?)
            });
            let derived = cx
                .inst(parameter.unwrap_or(inst))
                .result()
                .filter(|&id| is_handle(id));
            pending.extend(derived.map(|id| (id, sharing)));
        }
    }
    found
}

/// What a pointer is decorated with, or for an access chain the members on its way.
fn own_sharing(cx: &Context<'_>, id: Id) -> Sharing {
    let of =
        |id: Id, member| Sharing::strongest(cx.decorations(id).filter(|one| one.member == member));
    let mut sharing = of(id, None);
    if let Some(def) = cx.def(id).filter(|&def| {
        matches!(
            cx.op(def),
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain
        )
    }) {
        let mut ty = cx.operands(def).next().and_then(|base| cx.pointee_of(base));
        for index in cx.operands(def).skip(if cx.op(def) == Op::PtrAccessChain {
            2
        } else {
            1
        }) {
            let Some(whole) = ty else { break };
            let index = cx.constants.bits(index).unwrap_or(0) as u32;
            (sharing, ty) = (
                sharing.max(of(whole.id(), Some(index))),
                cx.part_type(whole, index),
            );
        }
    }
    sharing
}

pub(crate) fn upgrade_memory_model(cx: &mut Context<'_>) -> Result<()> {
    let declaration = cx
        .section(Section::MemoryModel)
        .find(|&inst| cx.op(inst) == Op::MemoryModel);
    let Some((declaration, model)) = declaration.zip(cx.memory_model()) else {
        return Ok(());
    };
    if model.memory_model != MemoryModel::GLSL450 {
        return Ok(());
    }
    if !matches!(
        model.addressing_model,
        AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64
    ) {
        return Err(Diagnostic::unsupported(format!(
            "the Vulkan memory model has no {} addressing",
            model.addressing_model
        )));
    }
    if cx.version() < Version::new(1, 3) {
        let message = format!(
            "the Vulkan memory model needs SPIR-V 1.3, and the module is {}",
            cx.version()
        );
        return Err(Diagnostic::error("version", message));
    }
    crate::module::flatten_decorations(cx)?;
    for copy in cx
        .insts()
        .filter(|&inst| cx.op(inst) == Op::CopyMemory)
        .collect::<Vec<_>>()
    {
        cx.expand_copy(copy)?;
    }
    let traced = trace_sharing(cx);
    let controls = functions_of(cx, &|model| model == ExecutionModel::TessellationControl);
    for function in cx.defined_functions() {
        for inst in cx.body(function).collect::<Vec<_>>() {
            upgrade_access(cx, inst, &traced)?;
            upgrade_operands(cx, inst, &traced, controls.contains(&cx.id(function)))?;
        }
    }
    let qualifies = |&inst: &InstId| {
        let decoration = cx
            .inst(inst)
            .arguments()
            .get(if cx.op(inst) == Op::MemberDecorate {
                2
            } else {
                1
            });
        matches!(cx.op(inst), Op::Decorate | Op::MemberDecorate)
            && matches!(
                decoration.copied().map(Decoration),
                Some(Decoration::Coherent | Decoration::Volatile)
            )
    };
    cx.section(Section::Annotations)
        .filter(qualifies)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| cx.remove(inst));
    cx.replace(
        declaration,
        Op::MemoryModel,
        &(model.addressing_model, MemoryModel::Vulkan),
    )?;
    if cx.version() < Version::new(1, 5) {
        cx.add_extension("SPV_KHR_vulkan_memory_model")?;
    }
    cx.add_capability(Capability::VulkanMemoryModel)?;
    cx.reread_globals();
    Ok(())
}

fn upgrade_access(
    cx: &mut Context<'_>,
    inst: InstId,
    traced: &FxHashMap<Id, Sharing>,
) -> Result<()> {
    let (flags, bit) = match cx.op(inst) {
        Op::Load | Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixLoadNV => {
            (POINTER, POINTER.visible)
        }
        Op::Store | Op::CooperativeMatrixStoreKHR | Op::CooperativeMatrixStoreNV => {
            (POINTER, POINTER.available)
        }
        Op::ImageRead | Op::ImageSparseRead => (TEXEL, TEXEL.visible),
        Op::ImageWrite => (TEXEL, TEXEL.available),
        _ => return Ok(()),
    };
    let Some(subject) = cx.operands(inst).next() else {
        return Ok(());
    };
    let members = cx
        .pointee_of(subject)
        .map(|ty| cx.qualifiers.of_type(ty.id()))
        .unwrap_or_default();
    let sharing = traced
        .get(&subject)
        .copied()
        .unwrap_or_default()
        .max(members);
    let scope = match cx.class_of(subject) {
        // Loading the handle of an image is no access to its texels.
        Some(StorageClass::UniformConstant) => return Ok(()),
        Some(StorageClass::Workgroup) => Some(Scope::Workgroup),
        None
        | Some(
            StorageClass::Uniform
            | StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer,
        ) => (sharing != Sharing::Ordinary).then_some(Scope::QueueFamily),
        _ => None,
    };
    let bits = scope.map_or(0, |_| flags.non_private)
        | if sharing == Sharing::Volatile {
            flags.volatile
        } else {
            0
        };
    let scope = scope.map(|scope| cx.uint(scope.0)).transpose()?;
    if bits == 0 {
        Ok(())
    } else {
        add_flags(cx, inst, flags.kind, bits, scope.map(|scope| (bit, scope)))
    }
}

/// The old `Device` scope is the new `QueueFamily`, and semantics say what used to be implied.
fn upgrade_operands(
    cx: &mut Context<'_>,
    inst: InstId,
    traced: &FxHashMap<Id, Sharing>,
    in_control: bool,
) -> Result<()> {
    use MemorySemantics as S;
    let op = cx.op(inst);
    if op.class() != Some(Class::Atomic)
        && !op.name().starts_with("OpAtomic")
        && op.class() != Some(Class::Barrier)
    {
        return Ok(());
    }
    let is_volatile = cx
        .operands(inst)
        .next()
        .is_some_and(|it| traced.get(&it) == Some(&Sharing::Volatile));
    let orders_outputs = in_control && op == Op::ControlBarrier;
    let memory_scope = cx
        .used_ids(inst)
        .filter(|&(word, _)| cx.kinds(inst)[word] == OperandKind::IdScope)
        .last();
    let is_alone = memory_scope.and_then(|(_, scope)| cx.constants.bits(scope))
        == Some(Scope::Invocation.0.into());
    for (word, id) in cx.used_ids(inst).collect::<Vec<_>>() {
        let Some(old) = cx.constants.bits(id).map(|bits| bits as u32) else {
            continue;
        };
        let new = match cx.kinds(inst)[word] {
            OperandKind::IdScope if old == Scope::Device.0 => Scope::QueueFamily.0,
            OperandKind::IdScope if orders_outputs && old == Scope::Invocation.0 => {
                Scope::Workgroup.0
            }
            OperandKind::IdMemorySemantics if is_alone && !orders_outputs => {
                if is_volatile {
                    S::Volatile.0
                } else {
                    0
                }
            }
            OperandKind::IdMemorySemantics => {
                let orders =
                    S::Acquire | S::Release | S::AcquireRelease | S::SequentiallyConsistent;
                let mut new = if is_volatile {
                    S(old) | S::Volatile
                } else {
                    S(old)
                };
                if new.contains(S::SequentiallyConsistent) || orders_outputs {
                    let only_reads = op == Op::AtomicLoad
                        || cx.kinds(inst)[word - 1] == OperandKind::IdMemorySemantics;
                    let order = match op {
                        Op::AtomicStore => S::Release,
                        _ if only_reads => S::Acquire,
                        _ => S::AcquireRelease,
                    };
                    new = S(new.0 & !orders.0) | order;
                }
                if orders_outputs {
                    (new | S::OutputMemory).0
                } else {
                    new.0
                }
            }
            _ => old,
        };
        if new != old {
            let constant = cx.uint(new)?;
            cx.set_use(Use { inst, word }, constant);
        }
    }
    Ok(())
}

/// The functions and variables that the entry points of some stages use.
fn functions_of(cx: &Context<'_>, wanted: &dyn Fn(ExecutionModel) -> bool) -> FxHashSet<Id> {
    let entries = cx
        .views::<view::EntryPoint>(Section::EntryPoints)
        .filter(|entry| wanted(entry.execution_model));
    entries
        .flat_map(|entry| cx.globals_used_by(entry.entry_point))
        .collect()
}

/// Makes the built-ins volatile that may change while an invocation runs, where Vulkan demands that they are.
pub(crate) fn spread_volatile(cx: &mut Context<'_>) -> Result<()> {
    use ExecutionModel as M;
    let tracing = functions_of(cx, &|it| {
        matches!(
            it,
            M::RayGenerationKHR
                | M::ClosestHitKHR
                | M::MissKHR
                | M::IntersectionKHR
                | M::CallableKHR
        )
    });
    let intersecting = functions_of(cx, &|model| model == M::IntersectionKHR);
    let fragment = functions_of(cx, &|model| {
        model == M::Fragment && cx.version() >= Version::new(1, 6)
    });
    let on_accesses = cx
        .memory_model()
        .is_some_and(|model| model.memory_model == MemoryModel::Vulkan);
    for variable in cx.global_variables() {
        let id = cx.id(variable);
        let users = match cx.decoration_value(id, Decoration::BuiltIn).map(BuiltIn) {
            Some(BuiltIn::HelperInvocation) => &fragment,
            Some(BuiltIn::RayTmaxKHR) => &intersecting,
            Some(built_in) if is_placement(built_in) => &tracing,
            _ => continue,
        };
        if users.contains(&id) && !on_accesses {
            cx.decorate(id, Decoration::Volatile)?;
        } else if users.contains(&id) {
            let functions = cx
                .defined_functions()
                .into_iter()
                .filter(|&function| users.contains(&cx.id(function)));
            let reads = |&inst: &InstId| {
                cx.view::<view::Load>(inst)
                    .is_some_and(|it| cx.root(it.pointer) == Some(variable))
            };
            for load in functions
                .flat_map(|function| cx.body(function))
                .filter(reads)
                .collect::<Vec<_>>()
            {
                add_flags(cx, load, POINTER.kind, POINTER.volatile, None)?;
            }
        }
    }
    cx.reread_globals();
    Ok(())
}
