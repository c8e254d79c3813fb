//! The lists of passes behind `-O`, `-Os` and `--legalize-hlsl`. Each is made of stages, and a
//! stage is flags with blanks between them.

/// Makes each function small before inlining copies it.
const BEFORE_INLINING: &str =
    "eliminate-dead-functions wrap-opkill ssa-rewrite eliminate-dead-branches";

/// Turns variables into values, and folds what that makes constant.
const PROMOTE: &str = "eliminate-dead-functions private-to-local scalar-replacement=0 ssa-rewrite
    simplify-instructions eliminate-dead-branches ccp eliminate-dead-branches";

/// Unrolling and folding make indexes constant, so that more variables can become values.
const PROMOTE_AGAIN: &str = "eliminate-dead-code copy-propagate-arrays scalar-replacement=0
    ssa-rewrite simplify-instructions eliminate-dead-branches";

/// Removes what is repeated or dead, and straightens the control flow that is left.
const CLEAN_UP: &str = "redundancy-elimination vector-dce reduce-load-size merge-blocks
    if-conversion simplify-instructions eliminate-dead-branches merge-blocks
    redundancy-elimination simplify-instructions eliminate-dead-code-aggressive merge-blocks";

pub(crate) const PERFORMANCE: &[&str] = &[
    BEFORE_INLINING,
    "inline-for-speed",
    PROMOTE,
    "loop-unroll",
    PROMOTE_AGAIN,
    CLEAN_UP,
];

pub(crate) const SIZE: &[&str] = &[
    BEFORE_INLINING,
    "inline-for-size",
    PROMOTE,
    "loop-unroll-trivial",
    PROMOTE_AGAIN,
    CLEAN_UP,
];

pub(crate) const LEGALIZATION: &[&str] = &[
    BEFORE_INLINING,
    "inline-entry-points-exhaustive eliminate-dead-functions fix-storage-class",
    PROMOTE,
    "fix-storage-class loop-unroll",
    PROMOTE_AGAIN,
    "fix-storage-class vector-dce reduce-load-size simplify-instructions interpolate-fixup",
    "eliminate-dead-code legalize-multidim-array eliminate-dead-code-aggressive",
    "remove-unused-interface-variables",
];
