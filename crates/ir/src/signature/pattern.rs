//! Sets of types, which can test a type and say in words what they want.

use std::fmt;

use spirula_binary::TypeId;
use spirula_spec::{Op, StorageClass};

use super::numeric::{Numeric, kind, shape};
use crate::{Module, Type};

/// A set of types. Start from a constant such as [`INT`] and narrow or widen it:
/// `UINT.bits(32).vector_of(3)`.
#[derive(Clone, Copy, Debug)]
pub enum Pattern<'p> {
    /// Every type but `OpTypeVoid`.
    Any,
    /// Scalars, and vectors and matrices of them.
    Numeric(Numeric),
    /// The types that this opcode declares.
    Declared(Op),
    /// Pointers into one of the classes (any, if there are none) to a type that fits. An untyped
    /// pointer fits any.
    Pointer(&'p [StorageClass], &'p Pattern<'p>),
    /// Arrays of a fixed length, which is the given one if there is one and it is known.
    Array(Option<u32>, &'p Pattern<'p>),
    /// Structs with just these members.
    Struct(&'p [Pattern<'p>]),
    /// What fits any of these.
    OneOf(&'p [Pattern<'p>]),
}

const fn scalars(kinds: u8) -> Pattern<'static> {
    Pattern::Numeric(Numeric {
        kinds,
        shapes: shape::SCALAR,
        widths: 0,
        counts: 0,
        columns: 0,
    })
}

macro_rules! patterns {
    ($($doc:literal $name:ident = $value:expr;)*) => { $(#[doc = $doc] pub const $name: Pattern<'static> = $value;)* };
}
patterns! {
    "Every type but `OpTypeVoid`." ANY = Pattern::Any;
    "`OpTypeVoid`." VOID = Pattern::Declared(Op::TypeVoid);
    "The boolean scalar." BOOL = scalars(kind::BOOLEAN);
    "Integer scalars." INT = scalars(kind::INTEGER);
    "Integer scalars whose signedness is 0." UINT = scalars(kind::UNSIGNED);
    "Integer scalars whose signedness is 1." SINT = scalars(kind::SIGNED);
    "Float scalars, in any encoding." FLOAT = scalars(kind::FLOAT);
    "Integer and float scalars." NUMBER = INT.or(FLOAT);
    "32-bit integer scalars." INT32 = INT.bits(32);
    "The unsigned 32-bit integer." UINT32 = UINT.bits(32);
    "The 32-bit float." FLOAT32 = FLOAT.bits(32);
    "Boolean scalars and vectors." BOOLS = BOOL.or_vector();
    "Integer scalars and vectors." INTS = INT.or_vector();
    "Unsigned scalars and vectors." UINTS = UINT.or_vector();
    "Float scalars and vectors." FLOATS = FLOAT.or_vector();
    "Integer and float scalars and vectors." NUMBERS = NUMBER.or_vector();
    "Pointers, typed or not." POINTER = Pattern::Pointer(&[], &ANY);
}

impl Pattern<'_> {
    const fn numeric(self) -> Numeric {
        match self {
            Self::Numeric(numeric) => numeric,
            _ => panic!("only a numeric pattern has widths and shapes"),
        }
    }

    const fn with_shapes(self, shapes: u8) -> Self {
        Self::Numeric(Numeric {
            shapes,
            ..self.numeric()
        })
    }

    const fn or_shape(self, shape: u8) -> Self {
        self.with_shapes(self.numeric().shapes | shape)
    }

    const fn with_counts(self, counts: u32) -> Self {
        Self::Numeric(Numeric {
            counts,
            ..self.numeric()
        })
    }

    /// Also with the component kinds of `other`.
    pub const fn or(self, other: Self) -> Self {
        let mut numeric = self.numeric();
        numeric.kinds |= other.numeric().kinds;
        Self::Numeric(numeric)
    }

    /// Only of these widths, or-ed together: `16 | 32`.
    pub const fn bits(self, widths: u32) -> Self {
        Self::Numeric(Numeric {
            widths,
            ..self.numeric()
        })
    }

    /// Vectors of these instead.
    pub const fn vector(self) -> Self {
        self.with_shapes(shape::VECTOR)
    }

    /// Vectors of `count` of these instead.
    pub const fn vector_of(self, count: u32) -> Self {
        self.vector().with_counts(1 << count)
    }

    /// Also vectors of these.
    pub const fn or_vector(self) -> Self {
        self.or_shape(shape::VECTOR)
    }

    /// Also vectors of `count` of these.
    pub const fn or_vector_of(self, count: u32) -> Self {
        self.or_vector()
            .with_counts(self.numeric().counts | 1 << count)
    }

    /// Matrices of these instead.
    pub const fn matrix(self) -> Self {
        self.with_shapes(shape::MATRIX)
    }

    /// Matrices of one size instead.
    pub const fn matrix_of(self, columns: u32, rows: u32) -> Self {
        let mut numeric = self.matrix().with_counts(1 << rows).numeric();
        numeric.columns = columns;
        Self::Numeric(numeric)
    }

    /// Also matrices of these.
    pub const fn or_matrix(self) -> Self {
        self.or_shape(shape::MATRIX)
    }

    /// Cooperative matrices of these instead.
    pub const fn cooperative(self) -> Self {
        self.with_shapes(shape::COOPERATIVE)
    }

    /// Also cooperative matrices of these.
    pub const fn or_cooperative(self) -> Self {
        self.or_shape(shape::COOPERATIVE)
    }

    /// Whether `ty` is in the set. A length that specialisation decides fits any.
    pub fn matches(&self, module: &Module, ty: TypeId) -> bool {
        match *self {
            Self::Any => module.type_op(ty).is_type() && module.type_op(ty) != Op::TypeVoid,
            Self::Numeric(numeric) => numeric.matches(module, ty),
            Self::Declared(op) => module.type_op(ty) == op,
            Self::OneOf(choices) => choices.iter().any(|choice| choice.matches(module, ty)),
            Self::Pointer(classes, target) => {
                let Type::Pointer { class, pointee } = module.ty(ty) else {
                    return false;
                };
                // A pointer to `Any` may also point to void.
                let pointee_fits = matches!(target, Self::Any)
                    || pointee.is_none_or(|pointee| target.matches(module, pointee));
                (classes.is_empty() || classes.contains(&class)) && pointee_fits
            }
            Self::Array(wanted_length, each) => {
                let Type::Array {
                    element,
                    length: Some(length),
                } = module.ty(ty)
                else {
                    return false;
                };
                let length_fits = match (wanted_length, module.constant_bits(length)) {
                    (Some(wanted), Some(length)) => u64::from(wanted) == length,
                    _ => true,
                };
                length_fits && each.matches(module, element)
            }
            Self::Struct(patterns) => {
                let Type::Struct(members) = module.ty(ty) else {
                    return false;
                };
                patterns.len() == members.words().len()
                    && members
                        .zip(patterns)
                        .all(|(member, pattern)| pattern.matches(module, member))
            }
        }
    }
}

/// The items as a choice in words: `a, b or c`.
pub fn either<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let words: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match &words[..] {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}

impl fmt::Display for Pattern<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Any => f.write_str("a value"),
            Self::Numeric(numeric) => numeric.fmt(f),
            Self::Declared(op) => write!(f, "an {op}"),
            Self::Pointer([], Self::Any) => f.write_str("a pointer"),
            Self::Pointer([], target) => write!(f, "a pointer to {target}"),
            Self::Pointer(classes, target) => {
                write!(f, "a pointer to {target} in {} storage", either(classes))
            }
            Self::Array(None, each) => write!(f, "an array, each element {each}"),
            Self::Array(Some(length), each) => {
                write!(f, "an array of {length}, each element {each}")
            }
            Self::Struct(members) => {
                let members: Vec<String> = members.iter().map(Self::to_string).collect();
                write!(f, "a struct of {}", members.join(" and "))
            }
            Self::OneOf(choices) => f.write_str(&either(choices)),
        }
    }
}
