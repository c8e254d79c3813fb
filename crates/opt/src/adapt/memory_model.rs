//! Upgrades a module from the GLSL450 memory model to Vulkan's.
//!
//! The old model has `Coherent` and `Volatile` on declarations, and the new one has them on each
//! access. So the qualifiers are first traced from the declarations to every pointer and image that
//! comes from them.

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Id, Result};
use spirula_ir::{InstId, Section, Type};
use spirula_spec::{
    AddressingModel, Capability, Class, Decoration, ExecutionModel, ImageOperands, MemoryAccess,
    MemoryModel, MemorySemantics, Op, OperandKind, Scope, StorageClass, Version,
};

use crate::context::Context;
use crate::memory::Qualifier;
use crate::module::flatten_decorations;
use crate::word;

/// The bits of the mask that makes an access to one kind of memory coherent or volatile.
struct AccessBits {
    mask_kind: OperandKind,
    make_available: u32,
    make_visible: u32,
    non_private: u32,
    volatile: u32,
}

const POINTER_BITS: AccessBits = AccessBits {
    mask_kind: OperandKind::MemoryAccess,
    make_available: MemoryAccess::MakePointerAvailable.0,
    make_visible: MemoryAccess::MakePointerVisible.0,
    non_private: MemoryAccess::NonPrivatePointer.0,
    volatile: MemoryAccess::Volatile.0,
};

const TEXEL_BITS: AccessBits = AccessBits {
    mask_kind: OperandKind::ImageOperands,
    make_available: ImageOperands::MakeTexelAvailable.0,
    make_visible: ImageOperands::MakeTexelVisible.0,
    non_private: ImageOperands::NonPrivateTexel.0,
    volatile: ImageOperands::VolatileTexel.0,
};

/// The qualifier of each pointer and image that is not [`Qualifier::Ordinary`].
type TracedQualifiers = FxHashMap<Id, Qualifier>;

pub(crate) fn upgrade_memory_model(cx: &mut Context<'_>) -> Result<()> {
    let Some(model) = cx.memory_model() else {
        return Ok(());
    };
    if model.memory_model != MemoryModel::GLSL450 {
        return Ok(());
    }
    check_can_upgrade(cx, model.addressing_model)?;
    flatten_decorations(cx)?;
    // The source and the target of a copy may need different operands.
    let copies: Vec<InstId> = cx
        .insts()
        .filter(|&inst| cx.op(inst) == Op::CopyMemory)
        .collect();
    for copy in copies {
        cx.expand_copy(copy)?;
    }

    let qualifiers = trace_qualifiers(cx);
    let in_tessellation_control =
        cx.globals_used_in(|model| model == ExecutionModel::TessellationControl);
    for function in cx.defined_functions() {
        let shares_outputs = in_tessellation_control.contains(&cx.id(function));
        let body: Vec<InstId> = cx.body(function).collect();
        for inst in body {
            upgrade_access(cx, inst, &qualifiers)?;
            if let Some(synchronisation) =
                Synchronisation::of(cx, inst, &qualifiers, shares_outputs)
            {
                synchronisation.upgrade(cx)?;
            }
        }
    }
    cx.remove_from(Section::Annotations, |cx, inst| {
        matches!(
            cx.stated_decoration(inst),
            Some(Decoration::Coherent | Decoration::Volatile)
        )
    });

    if let Some(&declaration) = cx
        .find_in_section(Section::MemoryModel, Op::MemoryModel)
        .first()
    {
        let operands = (model.addressing_model, MemoryModel::Vulkan);
        cx.rewrite(declaration, Op::MemoryModel, operands)?;
    }
    if cx.version() < Version::new(1, 5) {
        cx.add_extension("SPV_KHR_vulkan_memory_model")?;
    }
    cx.add_capability(Capability::VulkanMemoryModel)?;
    cx.reread_globals();
    Ok(())
}

fn check_can_upgrade(cx: &Context<'_>, addressing: AddressingModel) -> Result<()> {
    if !matches!(
        addressing,
        AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64
    ) {
        let message = format!("the Vulkan memory model has no {addressing} addressing");
        return Err(Diagnostic::unsupported(message));
    }
    let version = cx.version();
    if version < Version::new(1, 3) {
        let message =
            format!("the Vulkan memory model needs SPIR-V 1.3, and the module is {version}");
        return Err(Diagnostic::error("version", message));
    }
    Ok(())
}

/// Follows the qualifiers of variables, parameters and members to what is derived from them,
/// through calls too.
fn trace_qualifiers(cx: &Context<'_>) -> TracedQualifiers {
    let is_pointer_or_handle = |&id: &Id| {
        cx.type_of(id)
            .is_some_and(|ty| matches!(cx.ty(ty), Type::Pointer { .. } | Type::Opaque(_)))
    };
    let mut pending: Vec<(Id, Qualifier)> = cx
        .insts()
        .filter_map(|inst| cx.result(inst))
        .filter(is_pointer_or_handle)
        .map(|id| (id, own_qualifier(cx, id)))
        .collect();
    let mut qualifiers = TracedQualifiers::default();
    while let Some((id, qualifier)) = pending.pop() {
        if qualifier <= qualifiers.get(&id).copied().unwrap_or_default() {
            continue;
        }
        qualifiers.insert(id, qualifier);
        for used in cx.semantic_users(id) {
            let parameter = cx.callee(used.inst).and_then(|callee| {
                let position = used.word.checked_sub(word::CALL_FIRST_ARGUMENT)?;
                cx.parameters(callee).nth(position)
            });
            let derived = cx.result(parameter.unwrap_or(used.inst));
            if let Some(derived) = derived.filter(is_pointer_or_handle) {
                pending.push((derived, qualifier));
            }
        }
    }
    qualifiers
}

/// What a pointer is decorated with, and for an access chain the members on its way.
fn own_qualifier(cx: &Context<'_>, pointer: Id) -> Qualifier {
    let declared = |id: Id, member: Option<u32>| {
        Qualifier::strongest(cx.decorations(id).filter(|stated| stated.member == member))
    };
    let mut qualifier = declared(pointer, None);
    if let Some(chain) = cx.def(pointer)
        && matches!(
            cx.op(chain),
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain
        )
    {
        for step in cx.chain_steps(chain) {
            qualifier = qualifier.max(declared(step.indexed_type.id(), Some(step.member)));
        }
    }
    qualifier
}

/// Gives a load, a store or an image access the operands that its qualifier stands for.
fn upgrade_access(cx: &mut Context<'_>, inst: InstId, qualifiers: &TracedQualifiers) -> Result<()> {
    let bits = match cx.op(inst) {
        Op::Load
        | Op::CooperativeMatrixLoadKHR
        | Op::CooperativeMatrixLoadNV
        | Op::Store
        | Op::CooperativeMatrixStoreKHR
        | Op::CooperativeMatrixStoreNV => POINTER_BITS,
        Op::ImageRead | Op::ImageSparseRead | Op::ImageWrite => TEXEL_BITS,
        _ => return Ok(()),
    };
    let Some(pointer_or_image) = cx.first_operand(inst) else {
        return Ok(());
    };
    let traced = qualifiers
        .get(&pointer_or_image)
        .copied()
        .unwrap_or_default();
    let qualifier = traced.max(cx.qualifier_of_members(pointer_or_image));
    let scope = match cx.storage_class(pointer_or_image) {
        // Loading the handle of an image is no access to its texels.
        Some(StorageClass::UniformConstant) => return Ok(()),
        // Workgroup memory was always coherent.
        Some(StorageClass::Workgroup) => Some(Scope::Workgroup),
        None
        | Some(
            StorageClass::Uniform
            | StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer,
        ) if qualifier != Qualifier::Ordinary => Some(Scope::QueueFamily),
        _ => None,
    };
    if scope.is_none() && qualifier != Qualifier::Volatile {
        return Ok(());
    }

    let mut editor = MaskEditor::new(cx, inst, bits.mask_kind);
    if let Some(scope) = scope {
        let is_read = cx.result(inst).is_some();
        let bit = if is_read {
            bits.make_visible
        } else {
            bits.make_available
        };
        editor.set_with_parameter(bit, cx.uint(scope.0)?);
        editor.set(bits.non_private);
    }
    if qualifier == Qualifier::Volatile {
        editor.set(bits.volatile);
    }
    editor.write(cx)
}

/// Sets bits in the optional mask of an instruction, such as its memory operands.
pub(super) struct MaskEditor {
    inst: InstId,
    kind: OperandKind,
    words: Vec<u32>,
    /// The index of the mask in `words`.
    mask_word: usize,
}

impl MaskEditor {
    pub fn new(cx: &Context<'_>, inst: InstId, kind: OperandKind) -> Self {
        let mut words = cx.inst(inst).words().to_vec();
        let existing = (1..words.len()).find(|&word| cx.kinds(inst)[word] == kind);
        let mask_word = existing.unwrap_or(words.len());
        if existing.is_none() {
            words.push(0);
        }
        Self {
            inst,
            kind,
            words,
            mask_word,
        }
    }

    pub fn set(&mut self, bit: u32) {
        self.words[self.mask_word] |= bit;
    }

    /// The parameters follow the mask in the order of their bits. A bit that is set already keeps
    /// its own.
    fn set_with_parameter(&mut self, bit: u32, parameter: Id) {
        let mask = self.words[self.mask_word];
        if mask & bit != 0 {
            return;
        }
        let lower_bits = self.kind.enumerants_in(mask & (bit - 1)).flatten();
        let earlier_parameters: usize = lower_bits.map(|lower| lower.parameters.len()).sum();
        self.words
            .insert(self.mask_word + 1 + earlier_parameters, parameter.get());
        self.set(bit);
    }

    pub fn write(self, cx: &mut Context<'_>) -> Result<()> {
        if self.words == cx.inst(self.inst).words() {
            return Ok(());
        }
        cx.rewrite(self.inst, cx.op(self.inst), &self.words[1..])
    }
}

/// An atomic or a barrier. The old `Device` scope is the new `QueueFamily`, and its semantics must
/// now say what used to be implied.
struct Synchronisation {
    inst: InstId,
    is_volatile: bool,
    /// Whether it is a control barrier of a tessellation control shader, which used to order the
    /// outputs by itself.
    orders_outputs: bool,
    /// Whether its memory scope is `Invocation`, with which the new model allows no ordering.
    has_invocation_scope: bool,
}

impl Synchronisation {
    /// `shares_outputs` is whether a tessellation control shader runs the instruction.
    fn of(
        cx: &Context<'_>,
        inst: InstId,
        qualifiers: &TracedQualifiers,
        shares_outputs: bool,
    ) -> Option<Self> {
        let op = cx.op(inst);
        let synchronises = matches!(op.class(), Some(Class::Atomic | Class::Barrier))
            || op.name().starts_with("OpAtomic");
        if !synchronises {
            return None;
        }
        let qualifier = cx
            .first_operand(inst)
            .and_then(|pointer| qualifiers.get(&pointer));
        // A control barrier has its execution scope first.
        let memory_scope = cx
            .used_ids(inst)
            .filter(|&(word, _)| cx.kinds(inst)[word] == OperandKind::IdScope)
            .last()
            .and_then(|(_, scope)| cx.constants.bits(scope));
        Some(Self {
            inst,
            is_volatile: qualifier == Some(&Qualifier::Volatile),
            orders_outputs: shares_outputs && op == Op::ControlBarrier,
            has_invocation_scope: memory_scope == Some(Scope::Invocation.0.into()),
        })
    }

    fn upgrade(&self, cx: &mut Context<'_>) -> Result<()> {
        let operands: Vec<(usize, Id)> = cx.used_ids(self.inst).collect();
        for (word, id) in operands {
            let Some(old) = cx.constants.bits(id).map(|bits| bits as u32) else {
                continue;
            };
            let new = match cx.kinds(self.inst)[word] {
                OperandKind::IdScope => self.new_scope(Scope(old)).0,
                OperandKind::IdMemorySemantics => {
                    self.new_semantics(cx, word, MemorySemantics(old)).0
                }
                _ => old,
            };
            if new != old {
                let constant = cx.uint(new)?;
                cx.set_operand(self.inst, word, constant);
            }
        }
        Ok(())
    }

    fn new_scope(&self, old: Scope) -> Scope {
        match old {
            Scope::Device => Scope::QueueFamily,
            Scope::Invocation if self.orders_outputs => Scope::Workgroup,
            _ => old,
        }
    }

    fn new_semantics(
        &self,
        cx: &Context<'_>,
        word: usize,
        old: MemorySemantics,
    ) -> MemorySemantics {
        let mut new = if self.has_invocation_scope && !self.orders_outputs {
            MemorySemantics(0)
        } else {
            old
        };
        if new.contains(MemorySemantics::SequentiallyConsistent) || self.orders_outputs {
            let orderings = MemorySemantics::Acquire
                | MemorySemantics::Release
                | MemorySemantics::AcquireRelease
                | MemorySemantics::SequentiallyConsistent;
            new = MemorySemantics(new.0 & !orderings.0) | self.strongest_ordering(cx, word);
        }
        if self.is_volatile {
            new = new | MemorySemantics::Volatile;
        }
        if self.orders_outputs {
            new = new | MemorySemantics::OutputMemory;
        }
        new
    }

    /// The strongest ordering that the new model allows for the semantics in `word`.
    fn strongest_ordering(&self, cx: &Context<'_>, word: usize) -> MemorySemantics {
        // The second semantics of a compare-exchange are for when it fails, and so only reads.
        let is_for_failure = cx.kinds(self.inst)[word - 1] == OperandKind::IdMemorySemantics;
        match cx.op(self.inst) {
            Op::AtomicStore => MemorySemantics::Release,
            Op::AtomicLoad => MemorySemantics::Acquire,
            _ if is_for_failure => MemorySemantics::Acquire,
            _ => MemorySemantics::AcquireRelease,
        }
    }
}
