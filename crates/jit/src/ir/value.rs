//! LLVM's types and values, which print as they are spelt in IR.

use std::fmt::{self, Display, Write};
use std::rc::Rc;

/// A scalar type, with its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

pub(crate) const BOOL: Element = Element::Int(1);
pub(crate) const WORD: Element = Element::Int(32);
pub(crate) const LONG: Element = Element::Int(64);

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer => usize::BITS,
        }
    }

    /// Its bytes in memory. A boolean is never in memory as itself.
    pub fn bytes(self) -> u64 {
        (self.bits() / 8).into()
    }

    pub fn scalar(self) -> Type {
        Type {
            element: self,
            lanes: None,
        }
    }

    pub fn vector(self, lanes: usize) -> Type {
        Type {
            element: self,
            lanes: Some(lanes),
        }
    }
}

/// A scalar or a vector type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Type {
    pub element: Element,
    /// `None` for a scalar.
    pub lanes: Option<usize>,
}

impl Type {
    /// The type with as many of another element.
    pub fn with(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// The bytes that a variable of this type takes.
    pub fn bytes(self) -> usize {
        let bits = self.element.bits() as usize * self.lanes.unwrap_or(1);
        bits.div_ceil(8).next_power_of_two()
    }

    /// How it is spelt in an intrinsic's name, such as `v8f32`.
    pub fn suffix(self) -> String {
        let lanes = self
            .lanes
            .map_or_else(String::new, |lanes| format!("v{lanes}"));
        match self.element {
            Element::Int(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Pointer => format!("{lanes}p0"),
        }
    }

    /// The constant with `bits` in every lane, cut short or sign-extended to the element's width.
    pub fn int(self, bits: u64) -> IrValue {
        let unused_bits = 64u32.saturating_sub(self.element.bits());
        let bits = bits & (u64::MAX >> unused_bits);
        match self.lanes {
            _ if bits == 0 => IrValue::new(self, "zeroinitializer"),
            Some(lanes) => IrValue::ints(self.element, std::iter::repeat_n(bits as i64, lanes)),
            None => IrValue::new(self, (bits as i64).to_string()),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), element) => write!(f, "<{lanes} x {}>", element.scalar()),
            (None, Element::Int(bits)) => write!(f, "i{bits}"),
            (None, Element::Float(16)) => f.write_str("half"),
            (None, Element::Float(32)) => f.write_str("float"),
            (None, Element::Float(_)) => f.write_str("double"),
            (None, Element::Pointer) => f.write_str("ptr"),
        }
    }
}

/// A constant, a parameter or an instruction's result. It prints with its type, as in `i32 %v7`.
#[derive(Clone, Debug)]
pub(crate) struct IrValue {
    pub ty: Type,
    /// How it is spelt without its type.
    pub(super) name: Rc<str>,
}

impl IrValue {
    pub fn new(ty: Type, name: impl Into<Rc<str>>) -> Self {
        Self {
            ty,
            name: name.into(),
        }
    }

    /// A constant vector of integers.
    pub fn ints(element: Element, values: impl IntoIterator<Item = i64>) -> Self {
        let mut text = String::new();
        let mut lanes = 0;
        for value in values {
            let separator = if lanes == 0 { "<" } else { ", " };
            _ = write!(text, "{separator}{} {value}", element.scalar());
            lanes += 1;
        }
        Self::new(element.vector(lanes), text + ">")
    }

    /// How many lanes it has, which is 1 for a scalar.
    pub fn lanes(&self) -> usize {
        self.ty.lanes.unwrap_or(1)
    }

    pub fn is_scalar(&self) -> bool {
        self.ty.lanes.is_none()
    }
}

impl Display for IrValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}
