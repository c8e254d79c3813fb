//! Sets of scalar, vector and matrix types, as masks of the kinds, shapes, widths and sizes that
//! they allow.

use std::fmt;

use spirula_binary::{Id, TypeId};
use spirula_spec::Op;

use super::{Pattern, either};
use crate::Module;

/// The fields of [`Pattern::Numeric`].
#[derive(Clone, Copy, Debug)]
pub struct Numeric {
    /// A mask of [`kind`]s.
    pub(super) kinds: u8,
    /// A mask of [`shape`]s.
    pub(super) shapes: u8,
    /// The widths, which are powers of two, or-ed together; 0 for any.
    pub(super) widths: u32,
    /// A bit for each allowed count of a vector's components or a matrix's rows; 0 for any.
    pub(super) counts: u32,
    /// A matrix's columns; 0 for any.
    pub(super) columns: u32,
}

/// What the scalars are.
pub(super) mod kind {
    pub const BOOLEAN: u8 = 1;
    pub const UNSIGNED: u8 = 2;
    pub const SIGNED: u8 = 4;
    pub const FLOAT: u8 = 8;
    pub const INTEGER: u8 = UNSIGNED | SIGNED;
}

/// How the scalars are arranged.
pub(super) mod shape {
    pub const SCALAR: u8 = 1;
    pub const VECTOR: u8 = 2;
    pub const MATRIX: u8 = 4;
    pub const COOPERATIVE: u8 = 8;
}

impl Numeric {
    /// The set of its components.
    pub(super) fn scalar(self) -> Pattern<'static> {
        Pattern::Numeric(Self {
            shapes: shape::SCALAR,
            ..self
        })
    }

    pub(super) fn is_matrix(self) -> bool {
        self.shapes == shape::MATRIX
    }

    /// The opcode and operands that declare its component, if that is of one kind. Its width is
    /// `width`, or else the only one allowed, or else 32.
    pub(super) fn sole_scalar(self, width: Option<u32>) -> Option<(Op, Vec<u32>)> {
        let sole_width = self.widths.is_power_of_two().then_some(self.widths);
        let width = width.or(sole_width).unwrap_or(32);
        match self.kinds {
            kind::BOOLEAN => Some((Op::TypeBool, vec![])),
            kind::FLOAT => Some((Op::TypeFloat, vec![width])),
            kind::SIGNED => Some((Op::TypeInt, vec![width, 1])),
            kind::UNSIGNED | kind::INTEGER => Some((Op::TypeInt, vec![width, 0])),
            _ => None,
        }
    }

    /// A matrix's number of columns, if it allows just one.
    pub(super) fn sole_columns(self) -> Option<u32> {
        (self.columns != 0).then_some(self.columns)
    }

    /// The number of components, or a matrix's number of rows, if it allows just one.
    pub(super) fn sole_count(self) -> Option<u32> {
        if self.shapes == shape::SCALAR {
            Some(1)
        } else if self.shapes & shape::SCALAR == 0 && self.counts.is_power_of_two() {
            Some(self.counts.ilog2())
        } else {
            None
        }
    }

    fn allows_count(&self, count: u64) -> bool {
        self.counts == 0 || (count < 32 && self.counts >> count & 1 != 0)
    }

    fn allows_width(&self, width: u32) -> bool {
        self.widths == 0 || (width.is_power_of_two() && self.widths & width != 0)
    }

    /// Whether `ty` is in the set. The validator asks this of most operands, so it reads the
    /// declarations' words directly.
    pub(super) fn matches(&self, module: &Module, ty: TypeId) -> bool {
        // The opcode that declares a type, and the words after its result.
        let declaration = |word: u32| {
            let inst = module.def_inst(Id::new(word)?)?;
            Some((inst.op(), inst.words().get(2..)?))
        };
        let outermost = declaration(ty.get());
        let (shape, scalar) = match outermost {
            Some((Op::TypeVector, &[component, count])) if self.allows_count(count.into()) => {
                (shape::VECTOR, declaration(component))
            }
            Some((Op::TypeVectorIdEXT, &[component, _]))
                if module
                    .part_count(ty)
                    .is_none_or(|count| self.allows_count(count)) =>
            {
                (shape::VECTOR, declaration(component))
            }
            Some((Op::TypeMatrix, &[column, columns]))
                if self.columns == 0 || self.columns == columns =>
            {
                match declaration(column) {
                    Some((Op::TypeVector, &[component, rows]))
                        if self.allows_count(rows.into()) =>
                    {
                        (shape::MATRIX, declaration(component))
                    }
                    _ => return false,
                }
            }
            Some((
                Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV,
                &[component, ..],
            )) => (shape::COOPERATIVE, declaration(component)),
            _ => (shape::SCALAR, outermost),
        };
        let kind = match scalar {
            Some((Op::TypeBool, _)) => kind::BOOLEAN,
            Some((Op::TypeInt, &[width, 0])) if self.allows_width(width) => kind::UNSIGNED,
            Some((Op::TypeInt, &[width, _])) if self.allows_width(width) => kind::SIGNED,
            Some((Op::TypeFloat, &[width, ..])) if self.allows_width(width) => kind::FLOAT,
            _ => return false,
        };
        self.shapes & shape != 0 && self.kinds & kind != 0
    }
}

/// The names in a table whose bits are in `mask`, as `a, b or c`.
fn names_in(mask: u8, names: &[(u8, &str)]) -> String {
    either(
        names
            .iter()
            .filter(|(bits, _)| mask & bits != 0)
            .map(|(_, name)| name),
    )
}

/// The set in words, such as `a 16-bit or 32-bit float vector of 2 components`.
impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHAPES: &[(u8, &str)] = &[
            (shape::SCALAR, "scalar"),
            (shape::VECTOR, "vector"),
            (shape::MATRIX, "matrix"),
            (shape::COOPERATIVE, "cooperative matrix"),
        ];
        let set_bits = |mask: u32| (0..32).filter(move |bit| mask >> bit & 1 != 0);
        let integer = match self.kinds & kind::INTEGER {
            kind::UNSIGNED => "unsigned integer",
            kind::SIGNED => "signed integer",
            _ => "integer",
        };
        let kind_names = [
            (kind::BOOLEAN, "boolean"),
            (kind::INTEGER, integer),
            (kind::FLOAT, "float"),
        ];

        let widths = either(set_bits(self.widths).map(|bit| format!("{}-bit", 1u32 << bit)));
        let kinds = names_in(self.kinds, &kind_names);
        let shapes = names_in(self.shapes, SHAPES);
        let noun = format!("{widths} {kinds} {shapes}");
        let noun = noun.trim_start();
        let article = if noun.starts_with(['i', 'u', '8']) {
            "an"
        } else {
            "a"
        };
        write!(f, "{article} {noun}")?;

        let counts = either(set_bits(self.counts));
        if self.columns != 0 {
            write!(f, " of {} columns and {counts} rows", self.columns)?;
        } else if self.counts != 0 {
            write!(f, " of {counts} components")?;
        }
        Ok(())
    }
}
