//! Clamps the indexes of access chains, so that no access leaves its vector, matrix, array or buffer.

use spirula_binary::{Diagnostic, Id, Result, TypeId};
use spirula_ir::{Constant, InstId, Place, Section, Type, Use};
use spirula_spec::{AddressingModel, Capability, Decoration, ExtSet, GlslOp, Op};

use crate::context::Context;
use crate::memory::BASE_WORD;

pub(crate) fn clamp_indexes(cx: &mut Context<'_>) -> Result<()> {
    use Capability as C;
    let unbounded = [
        C::VariablePointersStorageBuffer,
        C::RuntimeDescriptorArray,
        C::UntypedPointersKHR,
    ];
    if let Some(capability) = unbounded.into_iter().find(|&it| cx.has(it)) {
        return Err(Diagnostic::unsupported(format!(
            "accesses cannot be bounded with the capability {capability}"
        )));
    }
    if let Some(model) = cx
        .memory_model()
        .map(|it| it.addressing_model)
        .filter(|&it| it != AddressingModel::Logical)
    {
        return Err(Diagnostic::unsupported(format!(
            "accesses cannot be bounded with {model} addressing"
        )));
    }
    for function in cx.defined_functions() {
        // The length of a runtime array is asked of its struct, which one chain from the variable passes.
        crate::fold::combine_access_chains(cx, function)?;
        let chains = cx
            .body(function)
            .filter(|&inst| matches!(cx.op(inst), Op::AccessChain | Op::InBoundsAccessChain));
        chains
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|chain| clamp_chain(cx, chain))?;
    }
    Ok(())
}

fn clamp_chain(cx: &mut Context<'_>, chain: InstId) -> Result<()> {
    let mut operands = cx.operands(chain).collect::<Vec<_>>();
    let mut outer = None;
    let mut ty = cx.pointee_of(operands[0]);
    for at in 1..operands.len() {
        let Some(whole) = ty else { break };
        let index = operands[at];
        ty = cx.part_type(whole, cx.constants.bits(index).unwrap_or(0) as u32);
        let holder = outer.replace(whole);
        let count = match (cx.ty(whole), cx.constants.part_count(cx, whole)) {
            (Type::Struct(_) | Type::Opaque(_), _) => continue,
            _ if cx.constant_index(whole, index).is_some() => continue,
            (_, Some(count)) => cx.uint(count)?,
            (
                Type::Array {
                    length: Some(length),
                    ..
                },
                _,
            ) => length,
            _ => runtime_length(cx, chain, &operands[..at], holder)?,
        };
        operands[at] = clamp(cx, chain, index, count)?;
        cx.set_use(
            Use {
                inst: chain,
                word: BASE_WORD + at,
            },
            operands[at],
        );
    }
    Ok(())
}

/// The length of the runtime array that a base and its indexes lead to. `holder` is the struct that has it.
fn runtime_length(
    cx: &mut Context<'_>,
    chain: InstId,
    operands: &[Id],
    holder: Option<TypeId>,
) -> Result<Id> {
    let place = operands
        .split_last()
        .filter(|(_, before)| !before.is_empty());
    let known = place.and_then(|(&member, before)| {
        Some((
            cx.constants.bits(member)?,
            before,
            cx.class_of(before[0])?,
            holder?,
        ))
    });
    let Some((member, before, class, holder)) = known else {
        let error = Diagnostic::unsupported(
            "the length of this runtime array cannot be found from its pointer",
        );
        return Err(error
            .at(cx.inst(chain).location())
            .help("inline the function first"));
    };
    let mut structure = before[0];
    if before.len() > 1 {
        let pointer = cx.pointer_type(class, holder)?;
        structure = cx.emit(chain, Op::AccessChain, pointer, before)?;
        cx.inherit(cx.id(chain), structure, &[Decoration::NonUniform])?;
    }
    let uint = cx.make_type(Op::TypeInt, [32, 0])?;
    cx.emit(chain, Op::ArrayLength, uint, (structure, member as u32))
}

/// `index`, which counts as signed, brought within 0 and `count - 1`; 0 if `count` is.
fn clamp(cx: &mut Context<'_>, chain: InstId, index: Id, count: Id) -> Result<Id> {
    let shape = |cx: &Context<'_>, id| {
        cx.type_of(id)
            .and_then(|ty| Some((ty, cx.scalar(ty)?.width)))
    };
    let Some((ty, width)) = shape(cx, index) else {
        return Ok(index);
    };
    let Some((_, count_width)) = shape(cx, count) else {
        return Ok(index);
    };
    let zero = cx.constant(ty, &Constant::Bits(0))?;
    let greatest = width.mask() >> 1;
    let known_last = cx
        .constants
        .bits(count)
        .map(|count| count.saturating_sub(1).min(greatest));
    if let Some((last, bits)) = known_last.zip(cx.constants.bits(index)) {
        return cx.constant(
            ty,
            &Constant::Bits(width.signed(bits).clamp(0, last as i64) as u64),
        );
    }
    let glsl = cx.glsl()?;
    let last = match known_last {
        Some(last) => cx.constant(ty, &Constant::Bits(last))?,
        None => {
            let wide = cx.make_type(Op::TypeInt, [count_width.bits(), 0])?;
            let one = Constant::Bits(1);
            let most = Constant::Bits((greatest + 1).min(count_width.mask()));
            let one = cx.constant(wide, &one)?;
            let most = cx.constant(wide, &most)?;
            let count = cx.emit(
                chain,
                Op::ExtInst,
                wide,
                (glsl, GlslOp::UClamp.0, count, one, most),
            )?;
            let last = cx.emit(chain, Op::ISub, wide, (count, one))?;
            let unsigned = cx.make_type(Op::TypeInt, [width.bits(), 0])?;
            if count_width == width {
                last
            } else {
                cx.emit(chain, Op::UConvert, unsigned, last)?
            }
        }
    };
    let clamped = cx.emit(
        chain,
        Op::ExtInst,
        ty,
        (glsl, GlslOp::SClamp.0, index, zero, last),
    )?;
    cx.inherit(index, clamped, &[Decoration::NonUniform])
        .map(|()| clamped)
}

impl Context<'_> {
    /// The import of GLSL.std.450, which is added if there is none.
    pub(super) fn glsl(&mut self) -> Result<Id> {
        let known = self
            .section(Section::Imports)
            .map(|it| self.id(it))
            .find(|&id| self.ext_set(id) == Some(ExtSet::Glsl));
        if let Some(id) = known {
            return Ok(id);
        }
        let id = self.new_id()?;
        self.insert(
            Place::Section(Section::Imports),
            Op::ExtInstImport,
            &(id, ExtSet::Glsl.name()),
        )
        .map(|_| id)
    }
}
