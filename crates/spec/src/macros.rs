//! The macros that the generated code calls to declare its enums and constants.

/// A Rust enum, for a list that no module can go beyond, such as the operand kinds.
macro_rules! plain_enum {
    ($(#[$doc:meta])* $name:ident: $($variant:ident),*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(missing_docs, reason = "the names are the grammar's")]
        #[non_exhaustive]
        pub enum $name { $($variant),* }
    };
}

/// An associated constant of the newtype `$name` for each `Item = value`.
macro_rules! constants {
    ($name:ident: $($item:ident = $value:literal),*) => {
        #[allow(missing_docs, non_upper_case_globals, reason = "the names are the grammar's")]
        impl $name { $(pub const $item: Self = Self($value);)* }
    };
}

/// The newtype for the opcodes of an extended set, with its constants.
macro_rules! ext_opcodes {
    ($name:ident in $set:ident: $($items:tt)*) => {
        #[doc = concat!("An instruction of [`ExtSet::", stringify!($set), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);
        constants! { $name: $($items)* }
    };
}

/// The newtype for an operand that is one of several named values, with its constants.
macro_rules! value_enum {
    ($name:ident: $($items:tt)*) => {
        #[doc = concat!("An operand of kind `", stringify!($name), "`.")]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);
        constants! { $name: $($items)* }

        impl Enumerant for $name {
            const KIND: OperandKind = OperandKind::$name;
            fn from_word(word: u32) -> Self { Self(word) }
            fn word(self) -> u32 { self.0 }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { Self::KIND.write(self.0, f) }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { Self::KIND.write(self.0, f) }
        }
    };
}

/// The newtype for an operand that is a mask of named bits, with its constants.
macro_rules! bit_enum {
    ($name:ident: $($items:tt)*) => {
        value_enum! { $name: $($items)* }

        impl $name {
            /// Whether every bit of `other` is set.
            pub const fn contains(self, other: Self) -> bool { self.0 & other.0 == other.0 }
            /// Whether any bit of `other` is set.
            pub const fn intersects(self, other: Self) -> bool { self.0 & other.0 != 0 }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            fn bitor(self, other: Self) -> Self { Self(self.0 | other.0) }
        }
    };
}
