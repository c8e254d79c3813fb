//! Sets the defaults of specialisation constants, from text or from bit patterns.

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Number, NumberKind, Result, TypeId};
use spirula_ir::{InstId, Section, SpecValues, Type};
use spirula_spec::{Decoration, Op};

use super::specialise::frozen_op;
use crate::context::Context;

const BLANKS: [char; 6] = [' ', '\t', '\n', '\r', '\x0c', '\x0b'];

/// One `ID:VALUE` of a pass's argument. How the value is read depends on the constant's type.
pub(crate) struct TextDefault {
    /// All of it, for errors.
    entry: String,
    value: String,
}

/// The defaults by their `SpecId`.
pub(crate) type TextDefaults = FxHashMap<u32, TextDefault>;

/// Reads entries of the form `ID:VALUE`, with blanks between them.
pub(crate) fn parse_defaults(text: &str) -> Result<TextDefaults> {
    let mut defaults = TextDefaults::default();
    for entry in text.split(BLANKS).filter(|entry| !entry.is_empty()) {
        let error =
            |why: &str| Diagnostic::usage("spec-constant", format!("the entry `{entry}` {why}"));
        let (id, value) = entry
            .split_once(':')
            .filter(|(id, value)| !id.is_empty() && !value.is_empty())
            .ok_or_else(|| error("is not of the form ID:VALUE"))?;
        let id = parse_spec_id(id)
            .ok_or_else(|| error(&format!("has the id `{id}`, which is not a 32-bit number")))?;
        let default = TextDefault {
            entry: entry.to_owned(),
            value: value.to_owned(),
        };
        if let Some(TextDefault { entry: first, .. }) = defaults.insert(id, default) {
            return Err(error(&format!("sets the id {id} again, after `{first}`")));
        }
    }
    Ok(defaults)
}

/// Reads a decimal or hexadecimal number with no sign.
fn parse_spec_id(text: &str) -> Option<u32> {
    let hexadecimal = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let digits = hexadecimal.unwrap_or(text);
    let radix = if hexadecimal.is_some() { 16 } else { 10 };
    if digits.starts_with('+') {
        return None;
    }
    u32::from_str_radix(digits, radix).ok()
}

pub(crate) fn set_default_text(cx: &mut Context<'_>, defaults: &TextDefaults) -> Result<()> {
    set_defaults(cx, |spec_id, number| {
        let Some(TextDefault { entry, value }) = defaults.get(&spec_id) else {
            return Ok(None);
        };
        let error = |why: &str| {
            Diagnostic::error("spec-constant", format!("in the entry `{entry}`, {why}"))
        };
        let bits = match (number, value.as_str()) {
            (Some(number), _) => {
                spirula_text::parse_number(value, number).map_err(|cause| error(&cause.message))?
            }
            (None, "true" | "1") => 1,
            (None, "false" | "0") => 0,
            (None, _) => return Err(error(&format!("`{value}` is neither `true` nor `false`"))),
        };
        Ok(Some(bits))
    })
}

/// Sets defaults from bit patterns, which may be extended with zeros or with their sign.
pub(crate) fn set_default_bits(cx: &mut Context<'_>, values: &SpecValues) -> Result<()> {
    set_defaults(cx, |spec_id, number| {
        let Some(&bits) = values.get(&spec_id) else {
            return Ok(None);
        };
        let width = number.map_or(64, |number| number.bits.clamp(1, 64));
        let is_zero_extended = bits.checked_shr(width).unwrap_or(0) == 0;
        let is_sign_extended = (bits as i64) >> (width - 1) == -1;
        if !is_zero_extended && !is_sign_extended {
            let message = format!("{bits:#x} does not fit in the {width} bits of SpecId {spec_id}");
            return Err(Diagnostic::error("spec-constant", message));
        }
        Ok(Some(bits))
    })
}

/// `new_bits` is given a constant's `SpecId` and its type, which is `None` for a boolean. It
/// returns the new default, if there is one.
fn set_defaults(
    cx: &mut Context<'_>,
    new_bits: impl Fn(u32, Option<Number>) -> Result<Option<u64>>,
) -> Result<()> {
    let settable: Vec<InstId> = cx
        .section(Section::Globals)
        .filter(|&inst| frozen_op(cx.op(inst)).is_some())
        .collect();
    for inst in settable {
        let Some((ty, result)) = cx.typed_result(inst) else {
            continue;
        };
        let Some(spec_id) = cx.decoration_value(result, Decoration::SpecId) else {
            continue;
        };
        let number = number_type(cx, ty);
        let bits = new_bits(spec_id, number).map_err(|error| error.at(cx.inst(inst).location()))?;
        let Some(bits) = bits else { continue };
        let op = match number {
            Some(_) => Op::SpecConstant,
            None if bits == 0 => Op::SpecConstantFalse,
            None => Op::SpecConstantTrue,
        };
        let words = number.map_or_else(Vec::new, |number| literal_words(number, bits));
        if op != cx.op(inst) || words != cx.inst(inst).arguments() {
            cx.rewrite(inst, op, (ty, result, words))?;
        }
    }
    Ok(())
}

/// How the literal of a constant is read; `None` for a boolean.
fn number_type(cx: &Context<'_>, ty: TypeId) -> Option<Number> {
    let number = |kind, bits| Some(Number { kind, bits });
    match cx.ty(ty) {
        Type::Int { bits, signed: true } => number(NumberKind::Signed, bits),
        Type::Int { bits, .. } => number(NumberKind::Unsigned, bits),
        Type::Float { bits, encoding } => number(NumberKind::Float(encoding), bits),
        _ => None,
    }
}

/// A literal of any width. It fills its last word with its sign if it is signed, and else with
/// zeros.
fn literal_words(number: Number, bits: u64) -> Vec<u32> {
    let unused_bits = 64 - number.bits.clamp(1, 64);
    let at_top = bits << unused_bits;
    let extended = if number.kind == NumberKind::Signed {
        ((at_top as i64) >> unused_bits) as u64
    } else {
        at_top >> unused_bits
    };
    let mut words = vec![extended as u32, (extended >> 32) as u32];
    words.truncate(number.bits.div_ceil(32) as usize);
    words
}
