//! Patterns, and how arithmetic carries them from operands to results.
//!
//! A pattern also knows how many low bits of its base are zero, which carries it through masks and
//! shifts. If a base is a multiple of 8 and the offsets are 0 to 7, then `value >> 1` is
//! `base >> 1` plus the offsets 0, 0, 1, 1, 2, 2, 3, 3.

use std::sync::Arc;

use spirula_ir::scalar::Operation;

/// What each lane of a run adds to the run's base. Sums wrap around.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    offsets: Arc<[u32]>,
    /// How many of the base's low bits are zero. With 32 there is no base.
    zeros: u32,
    exact: bool,
}

impl Pattern {
    pub(super) fn new(offsets: Arc<[u32]>, zeros: u32) -> Self {
        Self {
            offsets,
            zeros,
            exact: true,
        }
    }

    /// The same unknown value in each of `len` lanes.
    pub(super) fn flat(len: u32) -> Self {
        Self::new(vec![0; len as usize].into(), 0)
    }

    /// Whether it always holds for the active lanes. If not, it is a guess, as for a clamped index,
    /// and an engine must test it at run time.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// How much more each lane has than the first.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = i32> + Clone {
        self.offsets
            .iter()
            .map(|offset| offset.wrapping_sub(self.offsets[0]) as i32)
    }

    /// Each lane's value, if there is no base to add.
    pub fn constants(&self) -> Option<&[u32]> {
        (self.exact && self.zeros == u32::BITS).then_some(&self.offsets)
    }

    /// Whether all lanes have the same value.
    pub fn is_flat(&self) -> bool {
        self.steps().all(|step| step == 0)
    }

    pub(super) fn as_guess(&self) -> Self {
        Self {
            exact: false,
            ..self.clone()
        }
    }

    pub(super) fn with_zeros(&self, zeros: u32) -> Self {
        Self {
            zeros,
            ..self.clone()
        }
    }

    /// How many low bits of the value itself are known to be zero, if all lanes surely agree on it.
    pub(super) fn zeros_if_flat(&self) -> u32 {
        if self.exact && self.is_flat() {
            self.zeros.min(self.offsets[0].trailing_zeros())
        } else {
            0
        }
    }

    /// A pattern that holds wherever either of two does.
    pub(super) fn meet(self, other: Self) -> Option<Self> {
        if !self.steps().eq(other.steps()) {
            return None;
        }
        // The offsets may differ by a constant, which goes into the base.
        let difference = self.offsets[0].wrapping_sub(other.offsets[0]);
        Some(Self {
            zeros: self.zeros.min(other.zeros).min(difference.trailing_zeros()),
            exact: self.exact && other.exact,
            ..other
        })
    }

    /// The pattern of a binary operation's result. `constant` is the right operand, if it is one.
    pub(super) fn of_operation(
        operation: Operation,
        left: &Self,
        right: &Self,
        constant: Option<u32>,
    ) -> Option<Self> {
        use Operation::*;
        if let Some(pattern) = constant.and_then(|bits| left.with_constant(operation, bits)) {
            return Some(pattern);
        }
        let keeps_a_whole_run = |mask: u32| mask.trailing_ones() > left.offsets.len().ilog2();
        Some(match operation {
            Add => left.zip(right, u32::wrapping_add),
            Sub => left.zip(right, u32::wrapping_sub),
            _ if left.is_flat() && right.is_flat() => left.zip(right, |_, _| 0).with_zeros(0),
            // Most runs are neither clamped nor wrapped around.
            UMin | UMax | SMin | SMax | URem | SRem | SMod if right.is_flat() => left.as_guess(),
            UMin | UMax | SMin | SMax if left.is_flat() => right.as_guess(),
            And if constant.is_some_and(keeps_a_whole_run) => left.as_guess(),
            _ => return None,
        })
    }

    /// The pattern after an operation with a constant, if that acts on the base and on the offsets
    /// separately.
    fn with_constant(&self, operation: Operation, constant: u32) -> Option<Self> {
        let has_base = self.zeros < u32::BITS;
        let zero_bits = u32::MAX.checked_shr(u32::BITS - self.zeros).unwrap_or(0);
        // If the offsets fit in the base's zero bits, adding them carries nothing, and so a bitwise
        // operation sees base and offset apart.
        let are_disjoint = self.offsets.iter().all(|&offset| offset <= zero_bits);
        let are_natural = || self.offsets.iter().all(|&offset| offset as i32 >= 0);
        let is_shift_count = constant < u32::BITS;
        Some(match operation {
            Operation::Add if !has_base => {
                self.map(self.zeros, |offset| offset.wrapping_add(constant))
            }
            Operation::Mul => {
                let zeros = self.zeros + constant.trailing_zeros();
                self.map(zeros, |offset| offset.wrapping_mul(constant))
            }
            Operation::Shl if is_shift_count => {
                self.map(self.zeros + constant, |offset| offset << constant)
            }
            Operation::Shr | Operation::Sar if is_shift_count && are_disjoint && are_natural() => {
                let lost_zeros = if has_base { constant } else { 0 };
                let zeros = self.zeros.saturating_sub(lost_zeros);
                self.map(zeros, |offset| offset >> constant)
            }
            Operation::And if are_disjoint => {
                let zeros = (constant & !zero_bits).trailing_zeros();
                self.map(zeros, |offset| offset & constant)
            }
            Operation::Or if are_disjoint => {
                self.map(self.zeros, |offset| offset | (constant & zero_bits))
            }
            Operation::Xor if are_disjoint => {
                self.map(self.zeros, |offset| offset ^ (constant & zero_bits))
            }
            _ => return None,
        })
    }

    fn map(&self, zeros: u32, change: impl Fn(u32) -> u32) -> Self {
        Self {
            offsets: self.offsets.iter().map(|&offset| change(offset)).collect(),
            zeros: zeros.min(u32::BITS),
            exact: self.exact,
        }
    }

    fn zip(&self, other: &Self, combine: fn(u32, u32) -> u32) -> Self {
        let pairs = self.offsets.iter().zip(&*other.offsets);
        Self {
            offsets: pairs.map(|(&left, &right)| combine(left, right)).collect(),
            zeros: self.zeros.min(other.zeros),
            exact: self.exact && other.exact,
        }
    }
}
