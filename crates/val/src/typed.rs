//! A type together with where it came from, so that a failed test can word its own message.
//!
//! For example, `cx.type_of(pointer).pointee().must_be(INT32)` fails with "the pointee of `Pointer`
//! (%7) must be a 32-bit integer scalar, but is f32".
//!
//! No step fails by itself: the pointee of what is no pointer is *no type*, which fits no pattern
//! and equals nothing. So a rule follows a whole path, and only its test can fail.

use std::fmt;

use spirula_binary::view::View;
use spirula_binary::{Id, TypeId};
use spirula_ir::Type;
use spirula_ir::signature::{Aspect, Link, Pattern};
use spirula_spec::{Op, StorageClass};

use crate::instruction::Cx;
use crate::report::{Result, Violation};

/// What a type is the type of.
#[derive(Clone, Copy)]
enum Owner {
    Result,
    /// The part of a composite that indexes select.
    Indexes,
    /// An operand or any other id, and the index of its word if that is known.
    Id {
        id: Id,
        word: Option<usize>,
    },
}

/// The type of the result or of an operand, or a part of that type.
#[derive(Clone, Copy)]
pub(crate) struct Typed<'a> {
    pub ty: Option<TypeId>,
    cx: &'a Cx<'a>,
    owner: Owner,
    /// The last two parts taken from the owner's type, the latest first.
    steps: [Aspect; 2],
}

impl Cx<'_> {
    #[inline]
    fn typed(&self, ty: Option<TypeId>, owner: Owner) -> Typed<'_> {
        Typed {
            ty,
            cx: self,
            owner,
            steps: [Aspect::Whole; 2],
        }
    }

    pub fn result_type(&self) -> Typed<'_> {
        self.typed(self.inst.result_type(), Owner::Result)
    }

    /// The type of a value.
    pub fn type_of(&self, id: Id) -> Typed<'_> {
        self.typed(self.module.type_of(id), Owner::Id { id, word: None })
    }

    /// The type of the first operand, for an instruction that has one.
    pub fn first_operand_type(&self) -> Typed<'_> {
        self.ids()
            .next()
            .map_or(self.result_type(), |id| self.type_of(id))
    }

    /// The type of the value `id`, which stands in word `word`.
    #[inline]
    pub fn type_at(&self, word: usize, id: Id) -> Typed<'_> {
        self.typed(
            self.module.type_of(id),
            Owner::Id {
                id,
                word: Some(word),
            },
        )
    }

    /// An operand that is itself a type, or any other type.
    #[inline]
    pub fn the_type(&self, ty: TypeId) -> Typed<'_> {
        self.typed(
            Some(ty),
            Owner::Id {
                id: ty.id(),
                word: None,
            },
        )
    }

    /// An id in words: by its operand's name too, if it is just one operand of this instruction.
    pub fn describe_operand(&self, id: Id) -> String {
        self.type_of(id).subject()
    }

    /// Fails unless `id` comes from a constant instruction, specialisable or not.
    pub fn must_be_constant(&self, id: Id) -> Result<()> {
        ensure!(
            self.op_of(id).is_constant(),
            "constant-operand",
            "{} must be a constant",
            self.describe_operand(id)
        );
        Ok(())
    }
}

impl<'a> Typed<'a> {
    pub fn is(self, pattern: Pattern<'_>) -> bool {
        self.ty
            .is_some_and(|ty| pattern.matches(self.cx.module, ty))
    }

    pub fn must_be(self, pattern: Pattern<'_>) -> Result<Self> {
        if self.is(pattern) {
            Ok(self)
        } else {
            Err(self.mismatch(pattern))
        }
    }

    pub fn must_equal(self, other: Typed<'_>) -> Result<Self> {
        if self == other {
            Ok(self)
        } else {
            Err(self.differs(Aspect::Whole, other, Aspect::Whole))
        }
    }

    /// Fails unless one aspect, such as the count or the width, is the same in both.
    pub fn must_match(self, aspect: Aspect, other: Typed<'_>) -> Result<Self> {
        self.must_link(
            Link {
                own: aspect,
                other: aspect,
                other_term: 0,
            },
            other,
        )
    }

    pub fn must_link(self, link: Link, other: Typed<'_>) -> Result<Self> {
        let holds = self
            .ty
            .zip(other.ty)
            .is_some_and(|(own, other)| link.holds(self.cx.module, own, other));
        if holds {
            Ok(self)
        } else {
            Err(self.differs(link.own, other, link.other))
        }
    }

    /// The error that it is not what was `expected`, as in "an image".
    #[cold]
    pub fn mismatch(self, expected: impl fmt::Display) -> Violation {
        self.error(format!(
            "{} must be {expected}, but is {self}",
            self.subject()
        ))
    }

    /// The error that one aspect of this type is not the same as one of another.
    #[cold]
    fn differs(self, own: Aspect, other: Typed<'_>, theirs: Aspect) -> Violation {
        let mut found = self.aspect_value(own);
        let mut expected = other.aspect_value(theirs);
        // Two types that read alike, such as two structs of the same members, differ in their ids.
        if found == expected
            && let Some(found_id) = self.part(own).ty
            && let Some(expected_id) = other.part(theirs).ty
        {
            found += &format!(" ({found_id})");
            expected += &format!(" ({expected_id})");
        }
        let subject = self.aspect_subject(own);
        let model = other.aspect_subject(theirs);
        self.error(format!(
            "{subject} must match {model}: expected {expected}, found {found}"
        ))
    }

    /// Which aspect is meant, in words: "the width of the result type".
    fn aspect_subject(self, aspect: Aspect) -> String {
        let part = self.part(aspect);
        let owner_is_value =
            matches!(part.owner, Owner::Id { id, .. } if part.ty != Some(id.as_type()));
        if owner_is_value && part.steps[0] == Aspect::Whole {
            format!("the type of {}", part.subject())
        } else {
            part.subject()
        }
    }

    /// What an aspect is, in words: a number or a type. If it has no such aspect, the whole type.
    fn aspect_value(self, aspect: Aspect) -> String {
        if let Some(number) = self.ty.and_then(|ty| aspect.number_in(self.cx.module, ty)) {
            return number.to_string();
        }
        let part = self.part(aspect);
        if part.ty.is_some() {
            part.to_string()
        } else {
            self.to_string()
        }
    }

    fn error(self, message: String) -> Violation {
        let rule = if matches!(self.owner, Owner::Result) {
            "result-type"
        } else {
            "operand-type"
        };
        Violation::new(rule, format!("in {}, {message}", self.cx.op_name()))
    }

    /// Whose type it is, in words.
    pub fn subject(self) -> String {
        let owner = match self.owner {
            Owner::Result => "the result type".to_owned(),
            Owner::Indexes => "the part that the indexes select".to_owned(),
            Owner::Id { id, word } => {
                let mut uses = self.cx.named_ids().filter(|operand| {
                    operand.id == id && word.is_none_or(|word| word == operand.word)
                });
                // An operand that the grammar leaves unnamed goes by its kind, such as `IdRef`.
                match (uses.next(), uses.next()) {
                    (Some(only), None) if !only.name.starts_with("Id") => {
                        format!("`{}` ({id})", only.name)
                    }
                    _ => id.to_string(),
                }
            }
        };
        self.steps
            .iter()
            .rev()
            .fold(owner, |whole, step| match step {
                Aspect::Whole => whole,
                Aspect::Component => format!("the component type of {whole}"),
                Aspect::Width => format!("the width of {whole}"),
                Aspect::Count => format!("the size of {whole}"),
                Aspect::Rows => format!("the row count of {whole}"),
                Aspect::Element => format!("the element type of {whole}"),
                Aspect::Pointee => format!("the pointee of {whole}"),
                Aspect::Image => format!("the image type of {whole}"),
                Aspect::Texel => format!("the sampled type of {whole}"),
                Aspect::Member(index) => format!("member {index} of {whole}"),
            })
    }

    fn part(self, aspect: Aspect) -> Self {
        let ty = self.ty.and_then(|ty| aspect.type_in(self.cx.module, ty));
        if ty == self.ty && ty.is_some() {
            return self;
        }
        Self {
            ty,
            steps: [aspect, self.steps[0]],
            ..self
        }
    }

    /// The scalar type of a vector or a matrix, or a scalar itself.
    pub fn component(self) -> Self {
        self.part(Aspect::Component)
    }

    /// The type of each part of an array, a vector or a matrix.
    pub fn element(self) -> Self {
        self.part(Aspect::Element)
    }

    pub fn member(self, index: u32) -> Self {
        self.part(Aspect::Member(index))
    }

    /// A sampled image's image type, or any other type itself.
    pub fn image(self) -> Self {
        self.part(Aspect::Image)
    }

    pub fn pointee(self) -> Self {
        self.part(Aspect::Pointee)
    }

    /// The same type, as the one that an instruction's indexes have led to.
    pub fn reached(self) -> Self {
        self.cx.typed(self.ty, Owner::Indexes)
    }

    /// How many parts a composite has, unless specialisation decides.
    pub fn parts(self) -> Option<u64> {
        self.cx.part_count(self.ty?)
    }

    /// The type inside all levels of arrays.
    pub fn without_arrays(self) -> Self {
        match self.ty.map(|ty| self.cx.innermost(ty)) {
            ty if ty == self.ty => self,
            ty => Self {
                ty,
                ..self.element()
            },
        }
    }

    /// 1 for a scalar, or the parts of a vector, a matrix or an array, unless specialisation
    /// decides.
    pub fn count(self) -> Option<u64> {
        Aspect::Count.number_in(self.cx.module, self.ty?)
    }

    /// The width of its components; 0 if they are not numbers.
    pub fn bits(self) -> u32 {
        self.ty
            .and_then(|ty| Aspect::Width.number_in(self.cx.module, ty))
            .unwrap_or(0) as u32
    }

    /// A pointer's storage class.
    pub fn class(self) -> Option<StorageClass> {
        let is_pointer = is!(self.op(), Op: TypePointer | TypeUntypedPointerKHR);
        let pointer = self.ty.filter(|_| is_pointer)?;
        // Both kinds of pointer type start with their storage class.
        let declaration = self.cx.def_inst(pointer.id())?;
        Some(StorageClass(declaration.arguments()[0]))
    }

    /// The opcode that declares it; `OpNop` for no type.
    pub fn op(self) -> Op {
        self.ty.map_or(Op::Nop, |ty| self.cx.type_op(ty))
    }

    pub fn declaration(self) -> Type<'a> {
        self.ty
            .map_or(Type::None, |ty| self.cx.context.module.ty(ty))
    }

    /// The operands of its declaration, if that is a `V`.
    pub fn view<V: View<'a>>(self) -> Option<V> {
        self.cx.context.module.def_view(self.ty?.id())
    }

    /// The operands of its declaration, which must be a `V`.
    pub fn must_view<V: View<'a>>(self) -> Result<V> {
        self.view()
            .ok_or_else(|| self.mismatch(Pattern::Declared(V::OP)))
    }

    /// See [`Context::holds`](crate::context::Context::holds).
    pub fn holds(self, name: &'static str, wanted: impl Fn(TypeId) -> bool) -> bool {
        self.ty.is_some_and(|ty| self.cx.holds(ty, name, wanted))
    }
}

impl PartialEq for Typed<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.ty.is_some() && self.ty == other.ty
    }
}

impl fmt::Display for Typed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ty.map_or_else(
            || "without a type".to_owned(),
            |ty| self.cx.describe_type(ty),
        ))
    }
}
