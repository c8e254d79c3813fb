//! What types each instruction takes and gives, as data.
//!
//! A [`Signature`] has a [`Term`] for the result type and one for each plain id operand; literals, scopes and memory
//! semantics are passed over. A term is a [`Pattern`] and its [`Link`]s to other terms. The validator tests them, and
//! the same links tell a builder what the result type must be.
//!
//! What depends on an operand's value, a capability or a client API is left to the validator's rules.

/// Defines a function from an opcode to its signature. A row is `Name | Name: RESULT => [TERM, ...];`.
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
mod pattern;
mod ray;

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

/// The slot of the result.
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
    pub slot: TermIndex,
}

/// Something about a type that can be compared. Where a type lacks it, or specialisation decides it, it equals any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// The type itself.
    Whole,
    /// The scalar type that it is or is made of.
    Component,
    /// The width of that scalar.
    Width,
    /// 1 for a scalar, a vector's components, a matrix's columns; for a cooperative matrix, its scope and size.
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
                let inner = |ty| module.element_type(ty);
                Some(inner(ty).map_or(ty, |part| inner(part).unwrap_or(part)))
            }
            Self::Element => module.element_type(ty),
            Self::Pointee => module.pointee(ty),
            Self::Member(index) => module.part_type(ty, index),
            Self::Image => Some(
                module
                    .def_view::<view::TypeSampledImage>(ty.id())
                    .map_or(ty, |it| it.image_type),
            ),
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
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        let cooperative = |ty: TypeId| {
            let is_matrix = |it: &Inst<'_>| {
                matches!(
                    it.op(),
                    Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV
                )
            };
            let value = |&word: &u32| module.constant_bits(Id::new(word)?);
            module
                .def_inst(ty.id())
                .filter(is_matrix)
                .map(|it| (it.op(), it.words().iter().skip(3).map(value)))
        };
        match self.own {
            _ if own == other && self.own == self.other => true,
            Aspect::Width | Aspect::Count | Aspect::Rows => {
                match (self.own, cooperative(own), cooperative(other)) {
                    (Aspect::Count, Some(a), Some(b)) => {
                        a.0 == b.0 && a.1.zip(b.1).all(|(a, b)| agree(a, b))
                    }
                    (Aspect::Count, Some(_), None) | (Aspect::Count, None, Some(_)) => false,
                    _ => agree(
                        self.own.number_in(module, own),
                        self.other.number_in(module, other),
                    ),
                }
            }
            _ => agree(
                self.own.type_in(module, own),
                self.other.type_in(module, other),
            ),
        }
    }
}

/// The methods that make a term out of a pattern or another term.
macro_rules! term_methods {
    () => {
        /// Also with its aspect `own` equal to the aspect `other` of the term in `slot`.
        pub const fn link(self, own: Aspect, other: Aspect, slot: TermIndex) -> Term {
            let mut term = self.term();
            let mut free = 0;
            while term.links[free].is_some() {
                free += 1;
            }
            term.links[free] = Some(Link { own, other, slot });
            term
        }

        /// Also with one aspect the same as in the term in `slot`.
        pub const fn with(self, aspect: Aspect, slot: TermIndex) -> Term {
            self.link(aspect, aspect, slot)
        }

        /// Also with as many components as the term in `slot`, and as wide: the same but for signedness.
        pub const fn like(self, slot: TermIndex) -> Term {
            self.with(Aspect::Count, slot).with(Aspect::Width, slot)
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

/// The type of the term in `slot`.
pub const fn same(slot: TermIndex) -> Term {
    ANY.with(Aspect::Whole, slot)
}

/// The type that is an aspect of the term in `slot`: `the(Component, RESULT)`.
pub const fn the(aspect: Aspect, slot: TermIndex) -> Term {
    ANY.link(Aspect::Whole, aspect, slot)
}

/// A pointer to the type of the term in `slot`, or an untyped one.
pub const fn pointer_to(slot: TermIndex) -> Term {
    POINTER.link(Aspect::Pointee, Aspect::Whole, slot)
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
    /// The signature of an instruction, and the operands that its terms stand for, each with the index of its word.
    /// `OpSpecConstantOp` has the signature of the operation that it names.
    pub fn signature(
        &self,
        inst: crate::InstId,
    ) -> Option<(
        &'static Signature,
        impl Iterator<Item = (usize, Id)> + Clone,
    )> {
        let words = self.inst(inst).words();
        let (signature, first) = match self.op(inst) {
            op if op.is_ext_inst() => (
                Signature::of_extended(self.ext_set(Id::new(words[3])?)?, words[4])?,
                5,
            ),
            Op::SpecConstantOp => (Signature::of(Op(words[3] as u16))?, 4),
            op => (Signature::of(op)?, 1),
        };
        let kinds = self.kinds(inst);
        Some((
            signature,
            self.used_ids(inst)
                .filter(move |&(word, _)| word >= first && kinds[word] == OperandKind::IdRef),
        ))
    }
}
