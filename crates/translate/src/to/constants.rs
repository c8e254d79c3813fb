//! The text of constants.

use spirula_binary::MAX_BYTES;
use spirula_ir::Constant;

use super::globals::LONGEST_TYPE;
use super::prelude::*;

impl Translator<'_> {
    /// The number or boolean with these bits, or a vector of it.
    pub fn number(&self, ty: Ty, bits: u64) -> Val {
        let text = match self.types.get(ty) {
            Type::Vector(_, _) if bits == 0 => "zeroinitializer".into(),
            Type::Vector(part, count) => format!(
                "<{}>",
                joined(vec![self.number(part, bits); count as usize])
            ),
            Type::Int(1) => (bits != 0).to_string(),
            Type::Int(width) => ((bits << (64 - width)) as i64 >> (64 - width)).to_string(),
            Type::Float(16) => format!("0xH{:04X}", bits as u16),
            Type::Float(width) => float_text(width, bits),
            Type::Pointer(..) => "null".into(),
            _ => "zeroinitializer".into(),
        };
        self.val(ty, text)
    }

    /// The text of a vector, an array or a struct.
    fn aggregate(&self, ty: Ty, parts: impl Iterator<Item = Result<Val>>) -> Result<String> {
        let mut text = String::new();
        for part in parts {
            let separator = if text.is_empty() { "" } else { ", " };
            let part = format!("{separator}{}", part?);
            // A constant's text repeats wherever it is a part, and so can grow exponentially.
            self.constant_bytes
                .set(self.constant_bytes.get() + part.len());
            if self.constant_bytes.get() > MAX_BYTES {
                return Err(refusal(format!("over {MAX_BYTES} bytes of constants")));
            }
            text += &part;
        }
        Ok(match self.types.shape(ty) {
            Type::Vector(..) => format!("<{text}>"),
            Type::Struct(_, true) => format!("<{{ {text} }}>"),
            Type::Struct(..) => format!("{{ {text} }}"),
            _ => format!("[{text}]"),
        })
    }

    fn evaluated(&self, constant: &Constant, ty: Ty) -> Result<Val> {
        Ok(match constant {
            Constant::Undefined => self.val(ty, "undef"),
            Constant::Composite(parts) => {
                let part = |(part, at)| self.evaluated(part, self.types.part(ty, at).unwrap_or(I8));
                self.val(ty, self.aggregate(ty, parts.iter().zip(0..).map(part))?)
            }
            _ => self.number(ty, constant.bits().unwrap_or(0)),
        })
    }

    /// The text of a constant. One that can be specialised has its default.
    pub fn constant(&self, inst: Inst<'_>, id: Id, ty: Ty) -> Result<String> {
        let op = inst.op();
        let arguments = inst.arguments();
        if matches!(op, Op::ConstantComposite | Op::SpecConstantComposite) {
            let bytes = arguments.iter().map(|&part| Some(self.bits(part)? as u8));
            if matches!(self.types.get(ty), Type::Array(I8, _))
                && let Some(bytes) = bytes.collect::<Option<Vec<u8>>>()
            {
                return Ok(format!("c{}", quote(bytes)));
            }
            return self.aggregate(ty, arguments.iter().map(|&part| self.value(part)));
        }
        if let Some(constant) = self.constants.get(id) {
            return Ok(self.evaluated(constant, ty)?.text.to_string());
        }
        match (op, arguments) {
            (Op::SpecConstantOp, &[opcode, ref operands @ ..]) => {
                self.constant_expression(Op(opcode as u16), operands, ty)
            }
            _ => Err(refusal(op)),
        }
    }

    /// An operation that cannot be folded, since it works on addresses.
    fn constant_expression(&self, op: Op, operands: &[u32], ty: Ty) -> Result<String> {
        let refused = || refusal(format!("OpSpecConstantOp {op}"));
        let values = self.values_of(operands)?;
        let text = match (op, &values[..]) {
            (_, [base, indices @ ..]) if op.name().ends_with("AccessChain") => {
                let (keyword, list) = self.access_chain(op, base, indices, &operands[1..]);
                format!("{keyword} ({list})")
            }
            (_, [value]) => match self.cast_keyword(op, value.ty, ty).ok_or_else(refused)? {
                "bitcast" if value.type_text == self.types.text(ty) => value.text.to_string(),
                keyword @ ("bitcast" | "trunc" | "ptrtoint" | "inttoptr" | "addrspacecast") => {
                    format!("{keyword} ({value} to {})", self.types.text(ty))
                }
                _ => return Err(refused()),
            },
            (Op::IAdd | Op::ISub | Op::BitwiseXor, _) => {
                format!(
                    "{} ({})",
                    BINARY.name(op).unwrap_or_default(),
                    joined(values)
                )
            }
            _ => return Err(refused()),
        };
        if text.len() > LONGEST_TYPE {
            Err(refusal("so deeply nested an OpSpecConstantOp"))
        } else {
            Ok(text)
        }
    }
}

/// A float or a double as LLVM reads it: in decimal where that is short and exact, and otherwise as
/// the bits of the double with the same value.
fn float_text(width: u32, bits: u64) -> String {
    let single = f32::from_bits(bits as u32);
    if width == 32 && single.is_nan() {
        // Converting a NaN could change its payload, so its sign and fraction are moved by hand.
        let sign = bits >> 31 << 63;
        let fraction = (bits & 0x7f_ffff) << 29;
        return format!("0x{:016X}", sign | 0x7ff << 52 | fraction);
    }
    let value = if width == 32 {
        f64::from(single)
    } else {
        f64::from_bits(bits)
    };
    if (value * 256.0).fract() == 0.0 && value.abs() < 1e9 {
        format!("{value:?}")
    } else {
        format!("0x{:016X}", value.to_bits())
    }
}
