//! What types each instruction takes and gives, as data.
//!
//! A [`Signature`] has a [`Term`] for the result type and one for each plain id operand; literals,
//! scopes and memory semantics are passed over. A term is a [`Pattern`] and its [`Link`]s to other
//! terms. The validator tests them, and the same links tell a builder what the result type must be.
//!
//! What depends on an operand's value, a capability or a client API is left to the validator's
//! rules.

/// Defines a function from an opcode to its signature. A row is
/// `Name | Name: RESULT => [TERM, ...];`.
macro_rules! signatures {
    ($function:ident($opcode:ident): $($($name:ident)|+: $result:expr => [$($operand:expr),* $(,)?];)*) => {
        pub(super) fn $function(opcode: $opcode) -> Option<&'static Signature> {
            Some(match opcode {
                $($($opcode::$name)|+ => {
                    const ROW: Signature = Signature { result: $result.term(), operands: &[$($operand.term()),*] };
                    &ROW
                })*
                _ => return None,
            })
        }
    };
}

mod arithmetic;
mod data;
mod extended;
mod extension;
mod group;
mod image;
mod infer;
mod numeric;
mod pattern;
mod ray;

pub use numeric::Numeric;
pub use pattern::*;
use spirula_binary::{Id, Inst, TypeId, view};
use spirula_spec::{ExtSet, Op, OperandKind, StorageClass};

use crate::{Module, Type};

/// The tables of core instructions.
const CORE: &[fn(Op) -> Option<&'static Signature>] = &[
    data::table,
    arithmetic::table,
    image::table,
    group::table,
    ray::table,
    extension::table,
];

/// The types that one instruction takes and gives.
#[derive(Debug)]
pub struct Signature {
    /// The result type; [`NONE`] if there is none.
    pub result: Term,
    /// The plain id operands in order. An instruction may have fewer, or more, which are then free.
    pub operands: &'static [Term],
}

/// What one operand, or the result, must be.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// What its type must fit; `None` if it need not even be a value.
    pub pattern: Option<Pattern<'static>>,
    /// How its type depends on the others'.
    pub links: [Option<Link>; 3],
    /// Whether it must come from a constant instruction.
    pub constant: bool,
    /// Whether it stands for all the remaining operands.
    pub repeats: bool,
}

/// An index in [`Signature::operands`], or [`RESULT`].
pub type TermIndex = usize;

/// The index that stands for the result's term.
pub const RESULT: TermIndex = usize::MAX;

/// A term that asks nothing: for a result that is not there, or an operand that a rule checks.
pub const NONE: Term = Term {
    pattern: None,
    links: [None; 3],
    constant: false,
    repeats: false,
};

/// An aspect of one term's type equals an aspect of another's.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The aspect of the term that has the link.
    pub own: Aspect,
    /// The aspect of the other.
    pub other: Aspect,
    /// The other term.
    pub other_term: TermIndex,
}

/// Something about a type that can be compared. Where a type lacks it, or specialisation decides
/// it, it equals any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// The type itself.
    Whole,
    /// The scalar type that it is or is made of.
    Component,
    /// The width of that scalar.
    Width,
    /// 1 for a scalar, a vector's components, a matrix's columns; for a cooperative matrix, its
    /// scope and size.
    Count,
    /// A matrix's rows.
    Rows,
    /// A matrix's column type, or an array's element type.
    Element,
    /// What a typed pointer points to.
    Pointee,
    /// A struct's member.
    Member(u32),
    /// A sampled image's image type, or an image type itself.
    Image,
    /// The sampled type of that image, unless it is void.
    Texel,
}

impl Aspect {
    /// The aspect of `ty`, if it is a type.
    pub fn type_in(self, module: &Module, ty: TypeId) -> Option<TypeId> {
        match self {
            Self::Whole => Some(ty),
            Self::Component => {
                // A matrix's scalars lie two levels down.
                let element_or_self = |ty| module.element_type(ty).unwrap_or(ty);
                Some(element_or_self(element_or_self(ty)))
            }
            Self::Element => module.element_type(ty),
            Self::Pointee => module.pointee(ty),
            Self::Member(index) => module.part_type(ty, index),
            Self::Image => match module.def_view::<view::TypeSampledImage>(ty.id()) {
                Some(sampled) => Some(sampled.image_type),
                None => Some(ty),
            },
            Self::Texel => {
                let image: view::TypeImage =
                    module.def_view(Self::Image.type_in(module, ty)?.id())?;
                Some(image.sampled_type).filter(|&texel| module.type_op(texel) != Op::TypeVoid)
            }
            Self::Width | Self::Count | Self::Rows => None,
        }
    }

    /// The aspect of `ty`, if it is a number.
    pub fn number_in(self, module: &Module, ty: TypeId) -> Option<u64> {
        match self {
            Self::Width => match module.ty(Self::Component.type_in(module, ty)?) {
                Type::Int { bits, .. } | Type::Float { bits, .. } => Some(bits.into()),
                _ => None,
            },
            Self::Count if module.element_type(ty).is_none() => Some(1),
            Self::Count => module.part_count(ty),
            Self::Rows => module.part_count(module.element_type(ty)?),
            _ => None,
        }
    }
}

impl Link {
    /// Whether the link holds between a term of type `own` and one of type `other`.
    pub fn holds(self, module: &Module, own: TypeId, other: TypeId) -> bool {
        if own == other && self.own == self.other {
            return true;
        }
        if self.own == Aspect::Count {
            match (
                cooperative_matrix(module, own),
                cooperative_matrix(module, other),
            ) {
                (Some(own), Some(other)) => return have_same_size(module, own, other),
                (Some(_), None) | (None, Some(_)) => return false,
                (None, None) => {}
            }
        }
        match self.own {
            Aspect::Width | Aspect::Count | Aspect::Rows => agree(
                self.own.number_in(module, own),
                self.other.number_in(module, other),
            ),
            _ => agree(
                self.own.type_in(module, own),
                self.other.type_in(module, other),
            ),
        }
    }
}

/// Whether two values are equal, or either is unknown.
fn agree<T: PartialEq>(left: Option<T>, right: Option<T>) -> bool {
    left.zip(right).is_none_or(|(left, right)| left == right)
}

/// The declaration of `ty`, if it is a cooperative matrix.
fn cooperative_matrix(module: &Module, ty: TypeId) -> Option<Inst<'_>> {
    match module.type_op(ty) {
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => module.def_inst(ty.id()),
        _ => None,
    }
}

/// Whether two cooperative matrix types agree in all but their component type, which is the first
/// operand.
fn have_same_size(module: &Module, left: Inst<'_>, right: Inst<'_>) -> bool {
    let value = |&word: &u32| module.constant_bits(Id::new(word)?);
    let mut operands = std::iter::zip(left.arguments(), right.arguments()).skip(1);
    left.op() == right.op() && operands.all(|(left, right)| agree(value(left), value(right)))
}

/// The methods that make a term out of a pattern or another term.
macro_rules! term_methods {
    () => {
        /// Also with its aspect `own` equal to the aspect `other` of the term at `index`.
        pub const fn link(self, own: Aspect, other: Aspect, index: TermIndex) -> Term {
            let mut term = self.term();
            let mut free = 0;
            while term.links[free].is_some() {
                free += 1;
            }
            term.links[free] = Some(Link {
                own,
                other,
                other_term: index,
            });
            term
        }

        /// Also with one aspect the same as in the term at `index`.
        pub const fn with(self, aspect: Aspect, index: TermIndex) -> Term {
            self.link(aspect, aspect, index)
        }

        /// Also with as many components as the term at `index`, and as wide: the same but for
        /// signedness.
        pub const fn like(self, index: TermIndex) -> Term {
            self.with(Aspect::Count, index).with(Aspect::Width, index)
        }

        /// Also from a constant instruction.
        pub const fn constant(self) -> Term {
            Term {
                constant: true,
                ..self.term()
            }
        }

        /// For each of the remaining operands.
        pub const fn repeated(self) -> Term {
            Term {
                repeats: true,
                ..self.term()
            }
        }
    };
}

impl Pattern<'static> {
    /// The term that asks for this pattern alone.
    pub const fn term(self) -> Term {
        Term {
            pattern: Some(self),
            ..NONE
        }
    }

    term_methods!();
}

impl Term {
    /// The term itself, so that a table can hold patterns and terms alike.
    pub const fn term(self) -> Term {
        self
    }

    term_methods!();
}

/// The type of the term at `index`.
pub const fn same(index: TermIndex) -> Term {
    ANY.with(Aspect::Whole, index)
}

/// The type that is an aspect of the term at `index`: `the(Component, RESULT)`.
pub const fn the(aspect: Aspect, index: TermIndex) -> Term {
    ANY.link(Aspect::Whole, aspect, index)
}

/// A pointer to the type of the term at `index`, or an untyped one.
pub const fn pointer_to(index: TermIndex) -> Term {
    POINTER.link(Aspect::Pointee, Aspect::Whole, index)
}

impl Signature {
    /// The signature of a core instruction.
    pub fn of(op: Op) -> Option<&'static Self> {
        CORE.iter().find_map(|table| table(op))
    }

    /// The term for the plain id operand number `index`.
    #[inline]
    pub fn operand(&self, index: usize) -> Option<&Term> {
        self.operands
            .get(index)
            .or_else(|| self.operands.last().filter(|last| last.repeats))
    }
}

impl Module {
    /// The signature of an instruction, and the operands that its terms stand for, each with the
    /// index of its word. `OpSpecConstantOp` has the signature of the operation that it names.
    pub fn signature(
        &self,
        inst: crate::InstId,
    ) -> Option<(
        &'static Signature,
        impl Iterator<Item = (usize, Id)> + Clone,
    )> {
        let words = self.inst(inst).words();
        let (signature, first_operand) = match self.op(inst) {
            op if op.is_ext_inst() => {
                let set = self.ext_set(Id::new(words[3])?)?;
                (Signature::of_extended(set, words[4])?, 5)
            }
            Op::SpecConstantOp => (Signature::of(Op(words[3] as u16))?, 4),
            op => (Signature::of(op)?, 1),
        };
        let kinds = self.kinds(inst);
        let operands = self
            .used_ids(inst)
            .filter(move |&(word, _)| word >= first_operand && kinds[word] == OperandKind::IdRef);
        Some((signature, operands))
    }
}
