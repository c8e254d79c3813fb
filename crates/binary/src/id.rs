//! The ids of values and of types.

use std::fmt;
use std::num::NonZeroU32;

/// The result of an instruction. Zero is never an id, so `Option<Id>` is still one word.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(NonZeroU32);

/// An id that stands where a type is expected. It becomes an [`Id`] only by [`TypeId::id`], so that
/// a type cannot be passed for a value by mistake:
///
/// ```compile_fail
/// fn takes_value(_: spirula_binary::Id) {}
/// fn has_type(ty: spirula_binary::TypeId) { takes_value(ty) }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(Id);

impl Id {
    /// The id in `word`, unless that is zero.
    #[inline]
    pub fn new(word: u32) -> Option<Self> {
        NonZeroU32::new(word).map(Self)
    }

    /// The id's number.
    #[inline]
    pub fn get(self) -> u32 {
        self.0.get()
    }

    /// The same id, taken as a type's.
    #[inline]
    pub fn as_type(self) -> TypeId {
        TypeId(self)
    }
}

impl TypeId {
    /// The same id, for what applies to any: names, decorations, uses.
    #[inline]
    pub fn id(self) -> Id {
        self.0
    }

    /// The id's number.
    #[inline]
    pub fn get(self) -> u32 {
        self.0.get()
    }
}

macro_rules! print_with_percent {
    ($($format:ident for $id:ident),*) => {$(
        impl fmt::$format for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "%{}", self.get())
            }
        }
    )*};
}
print_with_percent!(Display for Id, Debug for Id, Display for TypeId, Debug for TypeId);
