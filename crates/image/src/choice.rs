//! Enumerations that Vulkan numbers from zero, and that scripts and flags name.

use std::fmt::Debug;

/// One of a few named alternatives.
pub trait Choice: Copy + Debug + 'static {
    /// All of them, in Vulkan's order.
    const ALL: &'static [Self];

    /// The one that Vulkan gives this number.
    fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    /// Its name in lower case, with hyphens between the words.
    fn name(self) -> String {
        let mut name = String::new();
        for letter in format!("{self:?}").chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('-');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    /// The one with this name, in either case, and with hyphens, underscores or nothing between the
    /// words.
    fn from_name(name: &str) -> Option<Self> {
        let letters = name.replace(['-', '_'], "");
        let matches = |choice: &Self| format!("{choice:?}").eq_ignore_ascii_case(&letters);
        Self::ALL.iter().copied().find(matches)
    }
}

/// Declares [`Choice`]s. The variants have the names and the order that Vulkan gives them, and the
/// first is the default.
#[macro_export]
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $first:ident $(, $variant:ident)* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(missing_docs, reason = "Vulkan defines them")]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        impl $crate::Choice for $name {
            const ALL: &'static [Self] = &[Self::$first, $(Self::$variant),*];
        }
    )*};
}
