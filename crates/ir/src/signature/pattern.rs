//! Sets of types, which can test a type and say in words what they want.

use std::fmt;

use spirula_binary::{Id, TypeId, view};
use spirula_spec::{Op, StorageClass};

use crate::{Module, Type};

/// A set of types. Start from a constant such as [`INT`] and narrow or widen it: `UINT.bits(32).vector_of(3)`.
#[derive(Clone, Copy, Debug)]
pub enum Pattern<'p> {
    /// Every type but `OpTypeVoid`.
    Any,
    /// Scalars, and vectors and matrices of them.
    Numeric(Numeric),
    /// The types that this opcode declares.
    Declared(Op),
    /// Pointers into one of the classes (any, if there are none) to a type that fits. An untyped pointer fits any.
    Pointer(&'p [StorageClass], &'p Pattern<'p>),
    /// Arrays of a fixed length, which is the given one if there is one and it is known.
    Array(Option<u32>, &'p Pattern<'p>),
    /// Structs with just these members.
    Struct(&'p [Pattern<'p>]),
    /// What fits any of these.
    OneOf(&'p [Pattern<'p>]),
}

/// The fields of [`Pattern::Numeric`].
#[derive(Clone, Copy, Debug)]
pub struct Numeric {
    kinds: u8,
    shapes: u8,
    /// The widths, which are powers of two, or-ed together; 0 for any.
    widths: u32,
    /// A bit for each allowed count of a vector's components or a matrix's rows; 0 for any.
    counts: u32,
    /// A matrix's columns; 0 for any.
    columns: u32,
}

const BOOLEAN: u8 = 1;
const UNSIGNED: u8 = 2;
const SIGNED: u8 = 4;
const FLOATING: u8 = 8;

const SCALAR: u8 = 1;
const VECTOR: u8 = 2;
const MATRIX: u8 = 4;
const COOPERATIVE: u8 = 8;

const fn scalars(kinds: u8) -> Pattern<'static> {
    Pattern::Numeric(Numeric {
        kinds,
        shapes: SCALAR,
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
    "The boolean scalar." BOOL = scalars(BOOLEAN);
    "Integer scalars." INT = scalars(UNSIGNED | SIGNED);
    "Integer scalars whose signedness is 0." UINT = scalars(UNSIGNED);
    "Integer scalars whose signedness is 1." SINT = scalars(SIGNED);
    "Float scalars, in any encoding." FLOAT = scalars(FLOATING);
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

macro_rules! adjusters {
    ($($doc:literal $name:ident($($argument:ident: $ty:ty),*) |$it:ident| $change:expr;)*) => {$(
        #[doc = $doc]
        pub const fn $name(self, $($argument: $ty),*) -> Self {
            let mut $it = self.numeric();
            $change;
            Self::Numeric($it)
        }
    )*};
}

impl Pattern<'_> {
    const fn numeric(self) -> Numeric {
        match self {
            Self::Numeric(numeric) => numeric,
            _ => panic!("only a numeric pattern has widths and shapes"),
        }
    }

    adjusters! {
        "Also with the component kinds of `other`." or(other: Self) |it| it.kinds |= other.numeric().kinds;
        "Only of these widths, or-ed together: `16 | 32`." bits(widths: u32) |it| it.widths = widths;
        "Vectors of these instead." vector() |it| it.shapes = VECTOR;
        "Vectors of `count` of these instead." vector_of(count: u32) |it| (it.shapes, it.counts) = (VECTOR, 1 << count);
        "Also vectors of these." or_vector() |it| it.shapes |= VECTOR;
        "Also vectors of `count` of these." or_vector_of(count: u32) |it| {
            (it.shapes, it.counts) = (it.shapes | VECTOR, it.counts | 1 << count)
        };
        "Matrices of these instead." matrix() |it| it.shapes = MATRIX;
        "Matrices of one size instead." matrix_of(columns: u32, rows: u32) |it| {
            (it.shapes, it.columns, it.counts) = (MATRIX, columns, 1 << rows)
        };
        "Also matrices of these." or_matrix() |it| it.shapes |= MATRIX;
        "Cooperative matrices of these instead." cooperative() |it| it.shapes = COOPERATIVE;
        "Also cooperative matrices of these." or_cooperative() |it| it.shapes |= COOPERATIVE;
    }

    /// Whether `ty` is in the set. A length that specialisation decides fits any.
    pub fn matches(&self, module: &Module, ty: TypeId) -> bool {
        match self {
            Self::Numeric(numeric) => numeric.matches(module, ty),
            Self::Declared(op) => module.type_op(ty) == *op,
            Self::Any => module.type_op(ty).is_type() && module.type_op(ty) != Op::TypeVoid,
            _ => self.matches_other(module, ty),
        }
    }

    fn matches_other(&self, module: &Module, ty: TypeId) -> bool {
        match (*self, module.ty(ty)) {
            (Self::OneOf(choices), _) => choices.iter().any(|choice| choice.matches(module, ty)),
            (Self::Pointer(classes, target), Type::Pointer { class, pointee }) => {
                (classes.is_empty() || classes.contains(&class))
                    && (matches!(target, Self::Any)
                        || pointee.is_none_or(|pointee| target.matches(module, pointee)))
            }
            (
                Self::Array(wanted, each),
                Type::Array {
                    element,
                    length: Some(length),
                },
            ) => {
                wanted
                    .zip(module.constant_bits(length))
                    .is_none_or(|(wanted, length)| u64::from(wanted) == length)
                    && each.matches(module, element)
            }
            (Self::Struct(wanted), Type::Struct(members)) => {
                wanted.len() == members.words().len()
                    && members.zip(wanted).all(|(ty, it)| it.matches(module, ty))
            }
            _ => false,
        }
    }
}

impl Numeric {
    /// The set of its components.
    pub(super) fn scalar(self) -> Pattern<'static> {
        Pattern::Numeric(Self {
            shapes: SCALAR,
            ..self
        })
    }

    pub(super) fn is_matrix(self) -> bool {
        self.shapes == MATRIX
    }

    /// The declaration of its component, if that is of one kind, with `width` or else the usual one that it allows.
    pub(super) fn sole_scalar(self, width: Option<u32>) -> Option<(Op, Vec<u32>)> {
        let width = width.unwrap_or(if self.widths.is_power_of_two() {
            self.widths
        } else {
            32
        });
        match self.kinds {
            BOOLEAN => Some((Op::TypeBool, vec![])),
            FLOATING => Some((Op::TypeFloat, vec![width])),
            kinds if kinds & (BOOLEAN | FLOATING) == 0 => {
                Some((Op::TypeInt, vec![width, (kinds == SIGNED).into()]))
            }
            _ => None,
        }
    }

    /// Its columns, and its components or rows, where it allows just one number of them.
    pub(super) fn sole_size(self) -> (Option<u32>, Option<u32>) {
        let listed = (self.shapes & SCALAR == 0 && self.counts.is_power_of_two())
            .then(|| self.counts.ilog2());
        (
            Some(self.columns).filter(|&columns| columns != 0),
            if self.shapes == SCALAR {
                Some(1)
            } else {
                listed
            },
        )
    }

    fn matches(&self, module: &Module, ty: TypeId) -> bool {
        let declaration = |word: u32| {
            Id::new(word)
                .and_then(|id| module.def_inst(id))
                .map(|it| (it.op(), it.words()))
        };
        let fits = |count: u64| self.counts == 0 || (count < 32 && self.counts >> count & 1 != 0);
        let own = declaration(ty.get());
        let (shape, scalar) = match own {
            Some((Op::TypeVector, &[_, _, component, count])) if fits(count.into()) => {
                (VECTOR, declaration(component))
            }
            Some((Op::TypeVectorIdEXT, &[_, _, component, _]))
                if module.part_count(ty).is_none_or(fits) =>
            {
                (VECTOR, declaration(component))
            }
            Some((Op::TypeMatrix, &[_, _, column, columns]))
                if [0, columns].contains(&self.columns) =>
            {
                match declaration(column) {
                    Some((Op::TypeVector, &[_, _, scalar, rows])) if fits(rows.into()) => {
                        (MATRIX, declaration(scalar))
                    }
                    _ => return false,
                }
            }
            Some((
                Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV,
                &[_, _, component, ..],
            )) => (COOPERATIVE, declaration(component)),
            _ => (SCALAR, own),
        };
        let (kind, width) = match scalar {
            Some((Op::TypeBool, _)) => (BOOLEAN, None),
            Some((Op::TypeInt, &[_, _, width, signed])) => {
                (if signed == 0 { UNSIGNED } else { SIGNED }, Some(width))
            }
            Some((Op::TypeFloat, &[_, _, width, ..])) => (FLOATING, Some(width)),
            _ => return false,
        };
        let wide_enough =
            |width: u32| self.widths == 0 || (width.is_power_of_two() && self.widths & width != 0);
        self.shapes & shape != 0 && self.kinds & kind != 0 && width.is_none_or(wide_enough)
    }
}

/// `a, b or c`.
pub fn either<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut words = Vec::new();
    for item in items {
        push_word(&mut words, &item);
    }
    join_with_or(words)
}

fn push_word(words: &mut Vec<String>, item: &dyn fmt::Display) {
    words.push(item.to_string());
}

fn join_with_or(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} or {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set_bits = |mask: u32| (0..32).filter(move |bit| mask >> bit & 1 != 0);
        let integer =
            ["", "unsigned integer", "signed integer", "integer"][usize::from(self.kinds >> 1 & 3)];
        let kinds = [
            (BOOLEAN, "boolean"),
            (UNSIGNED | SIGNED, integer),
            (FLOATING, "float"),
        ];
        let kinds = either(
            kinds
                .iter()
                .filter(|kind| self.kinds & kind.0 != 0)
                .map(|kind| kind.1),
        );
        let widths = either(set_bits(self.widths).map(|bit| format!("{}-bit", 1u32 << bit)));
        let shapes = [
            (SCALAR, "scalar"),
            (VECTOR, "vector"),
            (MATRIX, "matrix"),
            (COOPERATIVE, "cooperative matrix"),
        ];
        let shapes = either(
            shapes
                .iter()
                .filter(|shape| self.shapes & shape.0 != 0)
                .map(|shape| shape.1),
        );
        let text = format!("{widths} {kinds} {shapes}");
        let text = text.trim_start();
        write!(
            f,
            "{} {text}",
            if text.starts_with(['i', 'u', '8']) {
                "an"
            } else {
                "a"
            }
        )?;
        match (self.columns, either(set_bits(self.counts))) {
            (0, counts) if counts.is_empty() => Ok(()),
            (0, counts) => write!(f, " of {counts} components"),
            (columns, rows) => write!(f, " of {columns} columns and {rows} rows"),
        }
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
                write!(
                    f,
                    "a struct of {}",
                    Vec::from_iter(members.iter().map(Self::to_string)).join(" and ")
                )
            }
            Self::OneOf(choices) => f.write_str(&either(choices)),
        }
    }
}

impl Module {
    /// The opcode that declares `ty`; `OpNop` if nothing does.
    pub fn type_op(&self, ty: TypeId) -> Op {
        self.op_of(ty.id())
    }

    /// The type of each part of a vector, a matrix, an array of any kind, a cooperative matrix or a tensor.
    pub fn element_type(&self, ty: TypeId) -> Option<TypeId> {
        let inst = self.def_inst(ty.id())?;
        match inst.op() {
            Op::TypeVector
            | Op::TypeVectorIdEXT
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray => {}
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {}
            Op::TypeNodePayloadArrayAMDX | Op::TypeTensorARM => {}
            _ => return None,
        }
        Some(Id::new(*inst.words().get(2)?)?.as_type())
    }

    /// How many parts a composite has, where that is known before specialisation.
    pub fn part_count(&self, ty: TypeId) -> Option<u64> {
        match self.ty(ty) {
            Type::Vector { count, .. } | Type::Matrix { count, .. } => Some(count.into()),
            Type::Array { length, .. } => self.constant_bits(length?),
            Type::Struct(members) => Some(members.words().len() as u64),
            _ => self.constant_bits(
                self.def_view::<view::TypeVectorIdEXT>(ty.id())?
                    .component_count,
            ),
        }
    }

    /// A type in a few words, such as `vec4<f32>`. A struct, and whatever is nested deeply, goes by its id.
    pub fn describe_type(&self, ty: TypeId) -> String {
        self.describe_to_depth(ty, 4)
    }

    fn describe_to_depth(&self, ty: TypeId, depth: u32) -> String {
        let inner = |ty: TypeId| {
            if depth == 0 {
                ty.to_string()
            } else {
                self.describe_to_depth(ty, depth - 1)
            }
        };
        match self.ty(ty) {
            Type::Void => "void".into(),
            Type::Bool => "bool".into(),
            Type::Int { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
            Type::Float {
                bits,
                encoding: None,
            } => format!("f{bits}"),
            Type::Float {
                encoding: Some(encoding),
                ..
            } => encoding.to_string(),
            Type::Vector { component, count } => format!("vec{count}<{}>", inner(component)),
            Type::Matrix { column, count } => format!("mat{count}<{}>", inner(column)),
            Type::Array {
                element,
                length: None,
            } => format!("array<{}>", inner(element)),
            Type::Array {
                element,
                length: Some(length),
            } => match self.constant_bits(length) {
                Some(length) => format!("array<{}, {length}>", inner(element)),
                None => format!("array<{}, {length}>", inner(element)),
            },
            Type::Pointer {
                class,
                pointee: Some(pointee),
            } => format!("ptr<{class}, {}>", inner(pointee)),
            Type::Pointer {
                class,
                pointee: None,
            } => format!("ptr<{class}>"),
            Type::Struct(_) => format!("struct {ty}"),
            Type::None => format!("{ty}, which is not a type"),
            Type::Function { .. } | Type::Opaque(_) => format!("{} {ty}", self.type_op(ty)),
        }
    }
}
