//! What an algebraic rule is made of. `rules` has the rules, and `matcher` applies them.

use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{FPFastMathMode, Op};

/// How many different values a pattern may name, and how many constants.
pub(super) const MAX_NAMES: usize = 3;

/// A node of a pattern or of a replacement.
#[derive(Clone, Copy)]
pub(super) enum Term {
    /// Any value, by its number in the rule. Terms with the same number are the same value.
    Any(usize),
    /// Any constant, by its number in the rule.
    Constant(usize),
    /// An integer or a float with this value in every component.
    Number(f64),
    Bool(bool),
    /// In a replacement, a constant that is computed from those of the pattern. It has the type of
    /// the first of them.
    Computed(fn(Facts) -> u64),
    Apply(Op, &'static [Term]),
}

/// What a guard and a computed constant know of one component.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// The width of the result.
    pub width: Width,
    /// The bits of the pattern's constants.
    pub constants: [u64; MAX_NAMES],
    /// What the instruction's `FPFastMathMode` allows.
    pub fast_math: FPFastMathMode,
}

/// `op(operands)` can become `replacement` if `guard` holds for every component.
pub(super) struct Rule {
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the tests name a rule that fails")
    )]
    pub name: &'static str,
    pub op: Op,
    pub operands: &'static [Term],
    pub guard: fn(Facts) -> bool,
    pub replacement: Term,
}

/// The bits of a [`Term::Number`] in a scalar type.
pub(super) fn number_bits(scalar: Scalar, number: f64) -> u64 {
    match scalar.kind {
        ScalarKind::Float => scalar.width.round(number),
        _ => scalar.width.truncate(number as i64 as u64),
    }
}
