//! What can stand for an operand, and how the generated methods turn their parameters into words.

use spirula_spec::{Enumerant, MemorySemantics, Scope};

use crate::prelude::*;

/// An id, or a plain value that becomes a constant. For `f64` and the other widths see [`Builder::literal`].
pub trait Operand {
    /// The id that it stands for.
    fn into_id(self, builder: &Builder) -> Result<Id>;
}

macro_rules! operands {
    ($($ty:ty: |$it:ident, $builder:pat_param| $id:expr;)*) => {$(
        impl Operand for $ty {
            fn into_id(self, $builder: &Builder) -> Result<Id> {
                let $it = self;
                $id
            }
        }
    )*};
}

operands! {
    Id: |id, _| Ok(id);
    TypeId: |ty, _| Ok(ty.id());
    bool: |value, builder| builder.literal(value);
    u32: |value, builder| builder.literal(value);
    i32: |value, builder| builder.literal(value);
    f32: |value, builder| builder.literal(value);
    Scope: |scope, builder| builder.literal(scope.0);
    MemorySemantics: |semantics, builder| builder.literal(semantics.0);
}

/// A list of operands: an array, a slice or a vector of one kind, or a tuple of any kinds. `()` is the empty list.
pub trait Operands {
    /// The ids that they stand for.
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>>;
}

impl<T: Operand + Copy> Operands for &[T] {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.iter()
            .map(|&operand| operand.into_id(builder))
            .collect()
    }
}

impl<T: Operand + Copy> Operands for Vec<T> {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.as_slice().into_ids(builder)
    }
}

impl<T: Operand + Copy, const N: usize> Operands for [T; N] {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.as_slice().into_ids(builder)
    }
}

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {$(
        impl<$($name: Operand),*> Operands for ($($name,)*) {
            fn into_ids(self, _builder: &Builder) -> Result<Vec<Id>> {
                Ok(vec![$(self.$index.into_id(_builder)?),*])
            }
        }
    )*};
}

tuples! { () (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F) }

/// An enumerant or a mask with the operands that it brings. It comes from the enumerant alone, as `Decoration::Flat`
/// does, or from a pair, as in `(Decoration::Binding, 3)` and `(ImageOperands::Grad, [dx, dy])`.
#[derive(Clone, Debug)]
pub struct With<K>(Vec<(K, Vec<u32>)>);

impl<K: Enumerant> With<K> {
    /// An enumerant, or a bit of a mask, and its operands.
    pub fn new(value: K, parameters: impl Encode) -> Self {
        let mut words = Vec::new();
        parameters.encode(&mut words);
        Self(vec![(value, words)])
    }

    /// A mask with further bits, in any order.
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self.0.sort_by_key(|part| part.0.word());
        self
    }
}

impl<K: Enumerant> From<K> for With<K> {
    fn from(value: K) -> Self {
        Self::new(value, ())
    }
}

impl<K: Enumerant, P: Encode> From<(K, P)> for With<K> {
    fn from((value, parameters): (K, P)) -> Self {
        Self::new(value, parameters)
    }
}

impl<K: Enumerant> Encode for With<K> {
    fn encode(&self, out: &mut Vec<u32>) {
        out.push(self.0.iter().fold(0, |mask, part| mask | part.0.word()));
        out.extend(self.0.iter().flat_map(|part| &part.1));
    }
}

/// An instruction whose operands are being gathered.
pub(crate) struct Words {
    builder: Builder,
    op: Op,
    words: Vec<u32>,
}

/// What a generated method returns.
pub(crate) trait Returned: Sized {
    fn of(result: Option<Id>) -> Option<Self>;
}

impl Returned for () {
    fn of(_: Option<Id>) -> Option<Self> {
        Some(())
    }
}

impl Returned for Id {
    fn of(result: Option<Id>) -> Option<Self> {
        result
    }
}

impl Returned for TypeId {
    fn of(result: Option<Id>) -> Option<Self> {
        result.map(Id::as_type)
    }
}

impl Builder {
    pub(crate) fn core(&self, op: Op) -> Result<Words> {
        Ok(Words {
            builder: self.clone(),
            op,
            words: Vec::new(),
        })
    }

    pub(crate) fn extended(&self, set: ExtSet, opcode: u32) -> Result<Words> {
        self.core(Op::ExtInst)?
            .literal((self.plain().ext_inst_import(set.name())?, opcode))
    }
}

impl Words {
    pub fn result_type(mut self, ty: TypeId) -> Result<Self> {
        self.builder.given_type = Some(ty);
        Ok(self)
    }

    pub fn literal(mut self, value: impl Encode) -> Result<Self> {
        value.encode(&mut self.words);
        Ok(self)
    }

    pub fn id(self, operand: impl Operand) -> Result<Self> {
        let id = operand.into_id(&self.builder.plain())?;
        self.literal(id)
    }

    pub fn ids(self, operands: impl Operands) -> Result<Self> {
        let ids = operands.into_ids(&self.builder.plain())?;
        self.literal(ids)
    }

    pub fn with<K: Enumerant>(self, value: impl Into<With<K>>) -> Result<Self> {
        self.literal(value.into())
    }

    pub fn text(self, text: &str) -> Result<Self> {
        match text.contains('\0') {
            true => Err(misuse(format!(
                "a string in {} cannot hold a zero byte, but is {text:?}",
                self.op
            ))),
            false => self.literal(text),
        }
    }

    pub fn maybe_text(self, text: Option<&str>) -> Result<Self> {
        text.into_iter().try_fold(self, Self::text)
    }

    /// The cases of a switch, whose literals are as wide as its selector, the first operand.
    pub fn cases(self, cases: &[(u64, Id)]) -> Result<Self> {
        let module = self.builder.module();
        let selector = Id::new(self.words[0]).and_then(|id| module.type_of(id));
        let is_wide = matches!(
            selector.map(|ty| module.ty(ty)),
            Some(Type::Int { bits: 64, .. })
        );
        drop(module);
        cases.iter().try_fold(self, |words, &(value, label)| {
            let fits =
                is_wide || u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
            match fits {
                true => words.literal((
                    value as u32,
                    Some((value >> 32) as u32).filter(|_| is_wide),
                    label,
                )),
                false => Err(misuse(format!(
                    "the case {value} is too wide for the selector of its switch"
                ))),
            }
        })
    }

    pub fn emit<R: Returned>(self) -> Result<R> {
        let result = self.builder.instruction(self.op, self.words)?;
        R::of(result).ok_or_else(|| misuse(format!("{} has no result", self.op)))
    }
}
