//! Float controls.

use crate::Value;
use crate::build::Builder;

/// The nearest float to a sum, and exactly what it misses unless it overflows.
pub(super) fn exact_sum(b: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    let sum = lane!(b, FAdd(x, y));
    let from_y = lane!(b, FSub(sum, x));
    (sum, lane!(b, FAdd(FSub(x, FSub(sum, from_y)), FSub(y, from_y))))
}
