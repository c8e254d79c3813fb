//! Operand kinds, and the lookup of their enumerants by value and by name.

use std::fmt;

use crate::generated::OPERAND_KINDS;
use crate::grammar::find_by_number;
use crate::{Category, EnumerantInfo, KindInfo, OperandKind};

/// A typed operand whose values the grammar names.
pub trait Enumerant: Copy {
    /// The operand kind that this type stands for.
    const KIND: OperandKind;

    /// Wraps a word, whether or not the grammar names it.
    fn from_word(word: u32) -> Self;

    /// The operand's word.
    fn word(self) -> u32;

    /// What the grammar says of this value, or of this single bit.
    fn info(self) -> Option<&'static EnumerantInfo> {
        Self::KIND.enumerant(self.word())
    }
}

impl OperandKind {
    /// What the grammar says of this kind.
    #[inline]
    pub fn info(self) -> &'static KindInfo {
        &OPERAND_KINDS[self as usize]
    }

    /// Its name in its grammar.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Its family.
    #[inline]
    pub fn category(self) -> Category {
        self.info().category
    }

    /// Whether the operand refers to an id that is defined elsewhere. The result is not such an
    /// operand.
    #[inline]
    pub fn is_id_use(self) -> bool {
        matches!(
            self,
            Self::IdResultType | Self::IdRef | Self::IdScope | Self::IdMemorySemantics
        )
    }

    /// Whether the operand is an id: either a use of one, or the result.
    #[inline]
    pub fn is_id(self) -> bool {
        self.is_id_use() || self == Self::IdResult
    }

    /// Whether the grammar names the operand's values or its bits.
    #[inline]
    pub fn is_enum(self) -> bool {
        matches!(self.category(), Category::ValueEnum | Category::BitEnum)
    }

    /// The enumerant with this value, or for a mask this single bit.
    pub fn enumerant(self, value: u32) -> Option<&'static EnumerantInfo> {
        find_by_number(self.info().enumerants, value, |enumerant| enumerant.value)
    }

    /// The enumerant with this name or alias.
    pub fn enumerant_named(self, name: &str) -> Option<&'static EnumerantInfo> {
        let mut enumerants = self.info().enumerants.iter();
        enumerants.find(|enumerant| enumerant.name == name || enumerant.aliases.contains(&name))
    }

    /// The enumerants that `word` stands for, in the order of their parameters: the value itself,
    /// or each bit of a mask from the lowest. One that the grammar lacks comes as its number.
    #[inline]
    pub fn enumerants_in(
        self,
        word: u32,
    ) -> impl Iterator<Item = Result<&'static EnumerantInfo, u32>> {
        let category = self.category();
        let whole_value = (category == Category::ValueEnum).then_some(word);
        let mask = if category == Category::BitEnum {
            word
        } else {
            0
        };
        let values = whole_value.into_iter().chain(set_bits(mask));
        values.map(move |value| self.enumerant(value).ok_or(value))
    }

    /// Writes `word` by name: `Uniform`, `Volatile|Aligned`, or a number where there is no name.
    pub fn write(self, word: u32, out: &mut impl fmt::Write) -> fmt::Result {
        if word == 0 {
            return out.write_str(self.enumerant(0).map_or("0", |enumerant| enumerant.name));
        }
        for (index, enumerant) in self.enumerants_in(word).enumerate() {
            if index > 0 {
                out.write_str("|")?;
            }
            match enumerant {
                Ok(enumerant) => out.write_str(enumerant.name)?,
                Err(value) => write!(out, "{value}")?,
            }
        }
        Ok(())
    }
}

/// Each set bit of `mask` as a mask of its own, from the lowest.
#[inline]
fn set_bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = mask & mask.wrapping_neg();
        mask ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}

#[cfg(test)]
mod tests {
    use crate::{MemoryAccess, OperandKind, StorageClass};

    #[test]
    fn an_enumerant_is_found_by_its_value_and_by_each_name() {
        for kind in [
            OperandKind::Capability,
            OperandKind::Decoration,
            OperandKind::ImageOperands,
        ] {
            for enumerant in kind.info().enumerants {
                assert_eq!(
                    kind.enumerant(enumerant.value).unwrap().name,
                    enumerant.name
                );
                for name in enumerant.aliases.iter().chain([&enumerant.name]) {
                    assert_eq!(kind.enumerant_named(name).unwrap().value, enumerant.value);
                }
            }
        }
    }

    #[test]
    fn enumerants_print_by_name() {
        let access = MemoryAccess::Aligned | MemoryAccess::Volatile;
        assert_eq!(access.to_string(), "Volatile|Aligned");
        assert_eq!(MemoryAccess(0).to_string(), "None");
        assert_eq!(StorageClass(77).to_string(), "77");
    }
}
