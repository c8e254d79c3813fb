//! The instructions that compute on scalars and vectors.
//!
//! Wherever a scalar stands beside a vector, it goes with each lane.

use super::{BOOL, Element, IrValue, IrWriter, Type, WORD};

/// The second operand of an instruction: a value, or a number that takes the first operand's type.
pub(crate) trait Operand {
    fn into_value(self, ir: &mut IrWriter, ty: Type) -> IrValue;
}

impl Operand for &IrValue {
    fn into_value(self, _: &mut IrWriter, _: Type) -> IrValue {
        self.clone()
    }
}

impl Operand for u64 {
    fn into_value(self, _: &mut IrWriter, ty: Type) -> IrValue {
        ty.int(self)
    }
}

impl Operand for f64 {
    fn into_value(self, ir: &mut IrWriter, ty: Type) -> IrValue {
        let width = ty.element.bits();
        let bits = if width == 64 {
            self.to_bits()
        } else {
            (self as f32).to_bits().into()
        };
        ir.bitcast(&ty.with(Element::Int(width)).int(bits), ty)
    }
}

/// Methods that are named as the instruction that they write.
macro_rules! instructions {
    (binary: $($binary:ident)*; cast: $($cast:ident)*;) => {
        $(pub fn $binary(&mut self, a: &IrValue, b: impl Operand) -> IrValue {
            self.binary(stringify!($binary), a, b)
        })*
        $(pub fn $cast(&mut self, value: &IrValue, to: Element) -> IrValue {
            self.cast(stringify!($cast), value, to)
        })*
    };
}

impl IrWriter {
    instructions! {
        binary: add sub mul udiv urem and or xor shl lshr fadd fsub fmul fdiv;
        cast: zext sext trunc fpext fptrunc;
    }

    /// An instruction of two operands, with a result of their type.
    pub fn binary(&mut self, opcode: &str, a: &IrValue, b: impl Operand) -> IrValue {
        let [a, b] = self.with_same_lanes(a, b);
        self.instruction(a.ty, format_args!("{opcode} {a}, {}", b.name))
    }

    fn with_same_lanes(&mut self, a: &IrValue, b: impl Operand) -> [IrValue; 2] {
        let b = b.into_value(self, a.ty);
        [self.splat(a, b.ty.lanes), self.splat(&b, a.ty.lanes)]
    }

    pub fn not(&mut self, value: &IrValue) -> IrValue {
        self.xor(value, u64::MAX)
    }

    /// `condition`, in the lanes of `mask` only. No mask means all lanes.
    pub fn within(&mut self, condition: &IrValue, mask: Option<&IrValue>) -> IrValue {
        match mask {
            Some(mask) => self.and(condition, mask),
            None => condition.clone(),
        }
    }

    /// The lanes that two masks both have, where no mask means all lanes.
    pub fn intersect(&mut self, a: Option<&IrValue>, b: Option<&IrValue>) -> Option<IrValue> {
        match a {
            Some(a) => Some(self.within(a, b)),
            None => b.cloned(),
        }
    }

    /// An `icmp` or an `fcmp`, by the operands' type.
    pub fn compare(&mut self, predicate: &str, a: &IrValue, b: impl Operand) -> IrValue {
        let [a, b] = self.with_same_lanes(a, b);
        let opcode = match a.ty.element {
            Element::Float(_) => "fcmp",
            _ => "icmp",
        };
        self.instruction(
            a.ty.with(BOOL),
            format_args!("{opcode} {predicate} {a}, {}", b.name),
        )
    }

    pub fn select(
        &mut self,
        condition: &IrValue,
        if_true: &IrValue,
        if_false: impl Operand,
    ) -> IrValue {
        let if_true = self.splat(if_true, condition.ty.lanes);
        let [if_true, if_false] = self.with_same_lanes(&if_true, if_false);
        self.instruction(
            if_true.ty,
            format_args!("select {condition}, {if_true}, {if_false}"),
        )
    }

    /// Converts each lane to another element. A value that has that element is left as it is.
    pub fn cast(&mut self, opcode: &str, value: &IrValue, to: Element) -> IrValue {
        self.convert(opcode, value, value.ty.with(to))
    }

    /// Gives each lane's bits another type of the same width.
    pub fn reinterpret(&mut self, value: &IrValue, to: Element) -> IrValue {
        self.cast("bitcast", value, to)
    }

    /// Gives all of a value's bits another type of the same size.
    pub fn bitcast(&mut self, value: &IrValue, to: Type) -> IrValue {
        self.convert("bitcast", value, to)
    }

    fn convert(&mut self, opcode: &str, value: &IrValue, to: Type) -> IrValue {
        if to == value.ty {
            return value.clone();
        }
        self.instruction(to, format_args!("{opcode} {value} to {to}"))
    }

    /// An integer at another width. `extension` is `zext` or `sext`, and is used if that is wider.
    pub fn resize(&mut self, extension: &str, value: &IrValue, to: Element) -> IrValue {
        if to.bits() < value.ty.element.bits() {
            self.trunc(value, to)
        } else {
            self.cast(extension, value, to)
        }
    }

    /// A scalar in each of `lanes`. A vector, or a scalar with no `lanes`, is left as it is.
    pub fn splat(&mut self, value: &IrValue, lanes: Option<usize>) -> IrValue {
        let Some(lanes) = lanes.filter(|_| value.is_scalar()) else {
            return value.clone();
        };
        let single = self.insert(&value.ty.element.vector(1).int(0), value, 0);
        self.shuffle(&single, &single, std::iter::repeat_n(0, lanes))
    }

    /// A vector of the given lanes, which count through `a` and then on through `b`.
    pub fn shuffle(
        &mut self,
        a: &IrValue,
        b: &IrValue,
        lanes: impl IntoIterator<Item = usize>,
    ) -> IrValue {
        let lanes = IrValue::ints(WORD, lanes.into_iter().map(|lane| lane as i64));
        self.instruction(
            lanes.ty.with(a.ty.element),
            format_args!("shufflevector {a}, {b}, {lanes}"),
        )
    }

    /// `len` lanes of a vector, from `start`. A scalar is left as it is.
    pub fn slice(&mut self, value: &IrValue, start: usize, len: usize) -> IrValue {
        if value.is_scalar() || value.lanes() == len {
            return value.clone();
        }
        self.shuffle(value, value, start..start + len)
    }

    /// Joins vectors of one length. Their number must be a power of two.
    pub fn concatenate(&mut self, parts: &[IrValue]) -> IrValue {
        if let [only] = parts {
            return only.clone();
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let low = self.concatenate(low);
        let high = self.concatenate(high);
        self.shuffle(&low, &high, 0..2 * low.lanes())
    }

    /// One lane of a vector, which must have it. A scalar is left as it is.
    pub fn extract(&mut self, vector: &IrValue, lane: impl Operand) -> IrValue {
        if vector.is_scalar() {
            return vector.clone();
        }
        let lane = lane.into_value(self, WORD.scalar());
        self.instruction(
            vector.ty.element.scalar(),
            format_args!("extractelement {vector}, {lane}"),
        )
    }

    pub fn insert(&mut self, vector: &IrValue, value: &IrValue, lane: usize) -> IrValue {
        self.instruction(
            vector.ty,
            format_args!("insertelement {vector}, {value}, i32 {lane}"),
        )
    }

    /// A mask as an integer with a bit for each lane.
    pub fn mask_bits(&mut self, mask: &IrValue) -> IrValue {
        self.bitcast(mask, Element::Int(mask.lanes() as u32).scalar())
    }

    /// Whether a mask has any lane.
    pub fn any(&mut self, mask: &IrValue) -> IrValue {
        let bits = self.mask_bits(mask);
        self.compare("ne", &bits, 0)
    }

    /// Whether a mask has every lane.
    pub fn all(&mut self, mask: &IrValue) -> IrValue {
        let missing = self.not(mask);
        let bits = self.mask_bits(&missing);
        self.compare("eq", &bits, 0)
    }
}
