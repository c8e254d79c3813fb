//! Clamps the indexes of access chains, so that no access leaves its vector, matrix, array or
//! buffer.
//!
//! That needs every pointer to come from a variable whose size can be asked, so a module with other
//! pointers is refused.

use spirula_binary::{Diagnostic, Id, Result, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, InstId, Type};
use spirula_spec::{AddressingModel, Capability, Decoration, GlslOp, Op};

use crate::context::Context;
use crate::fold::combine_access_chains;
use crate::memory::is_simple_chain;
use crate::word;

const UNBOUNDED_CAPABILITIES: [Capability; 3] = [
    Capability::VariablePointersStorageBuffer,
    Capability::RuntimeDescriptorArray,
    Capability::UntypedPointersKHR,
];

pub(crate) fn clamp_indexes(cx: &mut Context<'_>) -> Result<()> {
    for capability in UNBOUNDED_CAPABILITIES {
        if cx.has_capability(capability) {
            let message = format!("accesses cannot be bounded with the capability {capability}");
            return Err(Diagnostic::unsupported(message));
        }
    }
    if let Some(addressing) = cx.memory_model().map(|model| model.addressing_model)
        && addressing != AddressingModel::Logical
    {
        let message = format!("accesses cannot be bounded with {addressing} addressing");
        return Err(Diagnostic::unsupported(message));
    }
    for function in cx.defined_functions() {
        // The length of a runtime array is asked of its struct, which one chain from the variable
        // passes through.
        combine_access_chains(cx, function)?;
        let chains: Vec<InstId> = cx
            .body(function)
            .filter(|&inst| is_simple_chain(cx.op(inst)))
            .collect();
        for chain in chains {
            clamp_chain(cx, chain)?;
        }
    }
    Ok(())
}

fn clamp_chain(cx: &mut Context<'_>, chain: InstId) -> Result<()> {
    let indexed_types: Vec<TypeId> = cx
        .chain_steps(chain)
        .map(|step| step.indexed_type)
        .collect();
    let mut operands = cx.operands(chain);
    let Some(base) = operands.next() else {
        return Ok(());
    };
    let mut indexes: Vec<Id> = operands.collect();
    for (position, &ty) in indexed_types.iter().enumerate() {
        if cx.constant_index(ty, indexes[position]).is_some() {
            continue;
        }
        let count = match (cx.ty(ty), cx.part_count(ty)) {
            (Type::Struct(_) | Type::Opaque(_), _) => continue,
            (_, Some(count)) => cx.uint(count)?,
            // The length is a specialisation constant.
            (
                Type::Array {
                    length: Some(length),
                    ..
                },
                None,
            ) => length,
            _ => runtime_length(
                cx,
                chain,
                base,
                &indexes[..position],
                &indexed_types[..position],
            )?,
        };
        indexes[position] = clamp(cx, chain, indexes[position], count)?;
        cx.set_operand(chain, word::CHAIN_FIRST_INDEX + position, indexes[position]);
    }
    Ok(())
}

/// The length of the runtime array that `indexes` lead to from `base`, through `indexed_types`. The
/// last of those is the struct that has the array.
fn runtime_length(
    cx: &mut Context<'_>,
    chain: InstId,
    base: Id,
    indexes: &[Id],
    indexed_types: &[TypeId],
) -> Result<Id> {
    if let Some((&member, outer_indexes)) = indexes.split_last()
        && let Some(member) = cx.constants.bits(member)
        && let Some(&struct_type) = indexed_types.last()
        && let Some(class) = cx.storage_class(base)
    {
        let mut structure = base;
        if !outer_indexes.is_empty() {
            let pointer_type = cx.pointer_type(class, struct_type)?;
            structure = cx.emit(chain, Op::AccessChain, pointer_type, (base, outer_indexes))?;
            cx.inherit(cx.id(chain), structure, Decoration::NonUniform)?;
        }
        let uint = cx.unsigned_type(32)?;
        return cx.emit(chain, Op::ArrayLength, uint, (structure, member as u32));
    }
    let message = "the length of this runtime array cannot be found from its pointer";
    Err(Diagnostic::unsupported(message)
        .at(cx.inst(chain).location())
        .help("inline the function first"))
}

fn width_of(cx: &Context<'_>, value: Id) -> Option<Width> {
    Some(cx.scalar(cx.type_of(value)?)?.width)
}

/// The greatest signed number of a width.
fn greatest_index(width: Width) -> u64 {
    width.mask() >> 1
}

/// `index`, which counts as signed, brought within 0 and `count - 1`. It becomes 0 if `count` is 0.
fn clamp(cx: &mut Context<'_>, chain: InstId, index: Id, count: Id) -> Result<Id> {
    let Some(ty) = cx.type_of(index) else {
        return Ok(index);
    };
    let Some(width) = width_of(cx, index) else {
        return Ok(index);
    };
    let Some(count_width) = width_of(cx, count) else {
        return Ok(index);
    };
    let zero = cx.constant(ty, &Constant::Bits(0))?;
    let constant_last = cx
        .constants
        .bits(count)
        .map(|count| count.saturating_sub(1).min(greatest_index(width)));
    if let Some(last) = constant_last
        && let Some(bits) = cx.constants.bits(index)
    {
        let clamped = width.signed(bits).clamp(0, last as i64);
        return cx.constant(ty, &Constant::Bits(clamped as u64));
    }
    let glsl = cx.glsl_import()?;
    let last = match constant_last {
        Some(last) => cx.constant(ty, &Constant::Bits(last))?,
        None => compute_last_index(cx, chain, count, count_width, width)?,
    };
    let operands = (glsl, GlslOp::SClamp.0, index, zero, last);
    let clamped = cx.emit(chain, Op::ExtInst, ty, operands)?;
    cx.inherit(index, clamped, Decoration::NonUniform)?;
    Ok(clamped)
}

/// Code for `count - 1`, brought within 0 and the greatest index of `index_width`.
fn compute_last_index(
    cx: &mut Context<'_>,
    chain: InstId,
    count: Id,
    count_width: Width,
    index_width: Width,
) -> Result<Id> {
    let glsl = cx.glsl_import()?;
    let count_type = cx.unsigned_type(count_width.bits())?;
    let one = cx.constant(count_type, &Constant::Bits(1))?;
    let greatest_count = (greatest_index(index_width) + 1).min(count_width.mask());
    let greatest_count = cx.constant(count_type, &Constant::Bits(greatest_count))?;
    let operands = (glsl, GlslOp::UClamp.0, count, one, greatest_count);
    let count = cx.emit(chain, Op::ExtInst, count_type, operands)?;
    let last = cx.emit(chain, Op::ISub, count_type, (count, one))?;
    if count_width == index_width {
        return Ok(last);
    }
    let index_type = cx.unsigned_type(index_width.bits())?;
    cx.emit(chain, Op::UConvert, index_type, last)
}
