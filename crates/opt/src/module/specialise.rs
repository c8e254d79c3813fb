//! Specialisation constants: setting their defaults, freezing them, and folding what is computed from them.

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Id, Number, NumberKind, Result, TypeId, view};
use spirula_ir::{Constant, InstId, Module, Place, Section, SpecValues, Type, scalar};
use spirula_spec::{Decoration, Op};

use crate::Options;
use crate::context::Context;

/// The most parts of a composite that a folded operation is spelled out to.
const MAX_PARTS: u32 = 4096;

/// For each `SpecId`, the whole entry and the value in it.
pub(crate) type TextDefaults = FxHashMap<u32, (String, String)>;

/// Gives the specialisation constants `values`, or their defaults where it has none, and makes them and all that is
/// computed from them ordinary constants.
pub fn specialise(module: &mut Module, values: &SpecValues) -> Result<()> {
    let options = Options::default();
    let mut cx = Context::new(module, &options);
    set_default_bits(&mut cx, values)?;
    freeze(&mut cx)?;
    fold_spec_operations(&mut cx)
}

/// Reads entries of the form `ID:VALUE`, with blanks between them.
pub(crate) fn parse_defaults(text: &str) -> Result<TextDefaults> {
    let mut defaults = TextDefaults::default();
    for entry in text
        .split([' ', '\t', '\n', '\r', '\x0c', '\x0b'])
        .filter(|entry| !entry.is_empty())
    {
        let error =
            |why: String| Diagnostic::usage("spec-constant", format!("the entry `{entry}` {why}"));
        let parts = entry
            .split_once(':')
            .filter(|(id, value)| !id.is_empty() && !value.is_empty());
        let (id, value) = parts.ok_or_else(|| error("is not of the form ID:VALUE".into()))?;
        let (digits, radix) = id
            .strip_prefix("0x")
            .or_else(|| id.strip_prefix("0X"))
            .map_or((id, 10), |hex| (hex, 16));
        let number = u32::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'));
        let id = number
            .ok_or_else(|| error(format!("has the id `{id}`, which is not a 32-bit number")))?;
        if let Some((first, _)) = defaults.insert(id, (entry.to_owned(), value.to_owned())) {
            return Err(error(format!("sets the id {id} again, after `{first}`")));
        }
    }
    Ok(defaults)
}

/// How the literal of a constant is read; `None` for a boolean.
fn number_type(cx: &Context<'_>, ty: TypeId) -> Option<Number> {
    match cx.ty(ty) {
        Type::Int { bits, signed } => Some(Number {
            kind: if signed {
                NumberKind::Signed
            } else {
                NumberKind::Unsigned
            },
            bits,
        }),
        Type::Float { bits, encoding } => Some(Number {
            kind: NumberKind::Float(encoding),
            bits,
        }),
        _ => None,
    }
}

pub(crate) fn set_default_text(cx: &mut Context<'_>, defaults: &TextDefaults) -> Result<()> {
    set_defaults(cx, &|id, number| {
        let Some((entry, text)) = defaults.get(&id) else {
            return Ok(None);
        };
        let bits = match (number, text.as_str()) {
            (Some(number), _) => {
                spirula_text::parse_number(text, number).map_err(|error| error.message.clone())
            }
            (None, "true" | "1") => Ok(1),
            (None, "false" | "0") => Ok(0),
            (None, _) => Err(format!("`{text}` is neither `true` nor `false`")),
        };
        bits.map(Some).map_err(|why| {
            Diagnostic::error("spec-constant", format!("in the entry `{entry}`, {why}"))
        })
    })
}

/// Sets defaults from bit patterns, which may be extended with zeros or with their sign.
pub(crate) fn set_default_bits(cx: &mut Context<'_>, values: &SpecValues) -> Result<()> {
    set_defaults(cx, &|id, number| {
        let Some(&bits) = values.get(&id) else {
            return Ok(None);
        };
        let width = number.map_or(64, |number| number.bits.clamp(1, 64));
        match bits.checked_shr(width).unwrap_or(0) == 0 || bits as i64 >> (width - 1) == -1 {
            true => Ok(Some(bits)),
            false => Err(Diagnostic::error(
                "spec-constant",
                format!("{bits:#x} does not fit in the {width} bits of SpecId {id}"),
            )),
        }
    })
}

fn set_defaults(
    cx: &mut Context<'_>,
    value: &dyn Fn(u32, Option<Number>) -> Result<Option<u64>>,
) -> Result<()> {
    for inst in cx
        .section(Section::Globals)
        .filter(|&inst| frozen(cx.op(inst)).is_some())
        .collect::<Vec<_>>()
    {
        let Some((ty, result)) = cx.typed_result(inst) else {
            continue;
        };
        let Some(id) = cx.decoration_value(result, Decoration::SpecId) else {
            continue;
        };
        let number = number_type(cx, ty);
        let Some(bits) = value(id, number).map_err(|error| error.at(cx.inst(inst).location()))?
        else {
            continue;
        };
        let (op, words) = match number {
            None => (
                if bits == 0 {
                    Op::SpecConstantFalse
                } else {
                    Op::SpecConstantTrue
                },
                Vec::new(),
            ),
            Some(Number { kind, bits: width }) => {
                let spare = 64 - width.clamp(1, 64);
                let wide = if kind == NumberKind::Signed {
                    ((bits << spare) as i64 >> spare) as u64
                } else {
                    bits << spare >> spare
                };
                (
                    Op::SpecConstant,
                    [wide as u32, (wide >> 32) as u32]
                        .into_iter()
                        .take(width.div_ceil(32) as usize)
                        .collect(),
                )
            }
        };
        if (op, &words[..]) != (cx.op(inst), cx.inst(inst).arguments()) {
            cx.replace(inst, op, &(ty, result, words))?;
        }
    }
    Ok(())
}

/// The ordinary form of a constant that a `SpecId` can set.
fn frozen(op: Op) -> Option<Op> {
    match op {
        Op::SpecConstant => Some(Op::Constant),
        Op::SpecConstantTrue => Some(Op::ConstantTrue),
        Op::SpecConstantFalse => Some(Op::ConstantFalse),
        _ => None,
    }
}

/// Makes each specialisation constant an ordinary one with its default, and each composite of such too.
pub(crate) fn freeze(cx: &mut Context<'_>) -> Result<()> {
    if cx
        .section(Section::Annotations)
        .any(|inst| cx.op(inst) == Op::DecorationGroup)
    {
        super::flatten_decorations(cx)?;
    }
    for inst in cx.section(Section::Globals).collect::<Vec<_>>() {
        if let Some(op) = frozen(cx.op(inst)) {
            let id = cx.id(inst);
            cx.undecorate(id, |decoration| decoration == Decoration::SpecId);
            change_opcode(cx, inst, op)?;
        } else {
            freeze_composite(cx, inst)?;
        }
    }
    Ok(())
}

fn change_opcode(cx: &mut Context<'_>, inst: InstId, op: Op) -> Result<()> {
    let operands = cx.inst(inst).words()[1..].to_vec();
    cx.replace(inst, op, &operands)?;
    cx.note_constant(cx.id(inst));
    cx.simplified.clear();
    Ok(())
}

fn freeze_composite(cx: &mut Context<'_>, inst: InstId) -> Result<()> {
    let op = match cx.op(inst) {
        Op::SpecConstantComposite => Op::ConstantComposite,
        Op::SpecConstantCompositeReplicateEXT => Op::ConstantCompositeReplicateEXT,
        _ => return Ok(()),
    };
    let is_fixed = |part: Id| {
        cx.def(part)
            .is_some_and(|def| !cx.op(def).is_spec_constant() && cx.op(def) != Op::Variable)
    };
    if cx.operands(inst).all(is_fixed) {
        change_opcode(cx, inst, op)
    } else {
        Ok(())
    }
}

/// Makes each `OpSpecConstantOp` and `OpSpecConstantComposite` of ordinary constants an ordinary constant.
pub(crate) fn fold_spec_operations(cx: &mut Context<'_>) -> Result<()> {
    for inst in cx.section(Section::Globals).collect::<Vec<_>>() {
        freeze_composite(cx, inst)?;
        let Some(view::SpecConstantOp {
            result_type,
            result,
            opcode,
            operands,
        }) = cx.view(inst)
        else {
            continue;
        };
        let known = |id| cx.constants.get(id).cloned();
        let mut defined = true;
        let value = cx
            .constants
            .evaluate(cx, opcode, result_type, operands, &known, &mut |_| {
                defined = false
            });
        let is_wanted = |value: &Constant| {
            defined && computes_by_default(cx, inst, opcode) && can_declare(cx, result_type, value)
        };
        if let Some(value) = value.filter(is_wanted) {
            let (op, words) = declaration(cx, inst, result_type, &value)?;
            cx.replace(inst, op, &(result_type, result, words))?;
            cx.note_constant(result);
            cx.simplified.clear();
        }
    }
    Ok(())
}

/// Whether neither the module's float controls nor a decoration bears on the result of an `OpSpecConstantOp`.
fn computes_by_default(cx: &Context<'_>, inst: InstId, opcode: Op) -> bool {
    let is_float = |id| {
        cx.type_of(id)
            .is_some_and(|ty| cx.type_op(cx.components(ty).0) == Op::TypeFloat)
    };
    let has_floats =
        scalar::of_opcode(opcode).is_some() && cx.operands(inst).chain([cx.id(inst)]).any(is_float);
    let converts_otherwise = [Decoration::FPRoundingMode, Decoration::SaturatedConversion]
        .map(|it| cx.has_decoration(cx.id(inst), it));
    (cx.default_floats || !has_floats) && converts_otherwise == [false; 2]
}

fn can_declare(cx: &Context<'_>, ty: TypeId, value: &Constant) -> bool {
    match value {
        Constant::Bits(_) => cx.numeric(ty).is_some_and(|(_, count)| count == 1),
        Constant::Composite(parts) => {
            let fits = |(part, index)| {
                cx.part_type(ty, index)
                    .is_some_and(|ty| can_declare(cx, ty, part))
            };
            parts.len() <= MAX_PARTS as usize && parts.iter().zip(0..).all(fits)
        }
        Constant::Null | Constant::Undefined => cx.is_plain_data(ty),
    }
}

/// The opcode and operands that declare a value. Its parts are declared just before `before`, which may size an array.
fn declaration(
    cx: &mut Context<'_>,
    before: InstId,
    ty: TypeId,
    value: &Constant,
) -> Result<(Op, Vec<u32>)> {
    Ok(match (value, cx.scalar(ty)) {
        (Constant::Composite(parts), _) => {
            let mut ids = Vec::new();
            for (part, index) in parts.iter().zip(0..) {
                let ty = cx.part_type(ty, index).unwrap_or(ty);
                let (op, words) = declaration(cx, before, ty, part)?;
                ids.push(cx.insert_value(Place::Before(before), before, op, ty, words)?);
                cx.note_constant(ids[index as usize]);
            }
            (
                Op::ConstantComposite,
                ids.into_iter().map(Id::get).collect(),
            )
        }
        (_, Some(scalar)) => {
            let (op, words) = crate::context::literal(scalar, value.bits().unwrap_or(0));
            (op, words.to_vec())
        }
        _ => (Op::ConstantNull, Vec::new()),
    })
}
