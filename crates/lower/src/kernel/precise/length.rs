//! The lengths of vectors, with no overflow or underflow on the way.

use spirula_lanes::{Value, lane};

use super::math::Math;
use crate::common::{copy_sign, is_infinite};

impl Math<'_> {
    /// A power of two that keeps the squares of a vector's components within the range of doubles.
    fn safe_factor(&mut self, vector: &[Value]) -> Value {
        let one = self.number(1.0);
        if !self.is_double {
            return one;
        }
        let mut greatest = self.number(0.0);
        for &x in vector {
            greatest = lane!(self, FMax(greatest, FAbs(x)));
        }
        let is_tiny = lane!(self, FLt(greatest, { 2f64.powi(-400) }));
        let is_huge = lane!(self, FLt({ 2f64.powi(400) }, greatest));
        let unless_huge = lane!(self, Select(is_tiny, { 2f64.powi(600) }, one));
        lane!(self, Select(is_huge, { 2f64.powi(-600) }, unless_huge))
    }

    /// The length of a vector times `factor`.
    fn scaled_length(&mut self, vector: &[Value], factor: Value) -> Value {
        let mut squares = self.number(0.0);
        for &x in vector {
            let scaled = lane!(self, FMul(x, factor));
            squares = lane!(self, Fma(scaled, scaled, squares));
        }
        lane!(self, Sqrt(squares))
    }

    pub fn length(&mut self, vector: &[Value]) -> Value {
        let factor = self.safe_factor(vector);
        let length = self.scaled_length(vector, factor);
        lane!(self, FDiv(length, factor))
    }

    /// The length of (`x`, `y`), which is infinite if either is, even beside a NaN.
    pub fn hypot(&mut self, x: Value, y: Value) -> Value {
        let is_infinite = self.any_infinite(&[x, y]);
        let length = self.length(&[x, y]);
        lane!(self, Select(is_infinite, { f64::INFINITY }, length))
    }

    fn any_infinite(&mut self, vector: &[Value]) -> Value {
        let none = self.boolean(false);
        vector.iter().fold(none, |any, &x| {
            lane!(self, Or(any, FEq(FAbs(x), { f64::INFINITY })))
        })
    }

    /// A vector of length 1 in the same direction. Infinite components count as 1 and then the
    /// others as 0, and a vector of zeros stays as it is.
    pub fn normalize(&mut self, vector: &[Value]) -> Vec<Value> {
        let has_infinity = self.any_infinite(vector);
        let one = self.number(1.0);
        let make_finite = |&x: &Value| {
            let is_infinite = is_infinite(self, x);
            let unit = copy_sign(self, one, x);
            let direction = lane!(self, Select(is_infinite, unit, FMul(x, 0.0)));
            self.select(has_infinity, direction, x)
        };
        let finite: Vec<Value> = vector.iter().map(make_finite).collect();
        let factor = self.safe_factor(&finite);
        let length = self.scaled_length(&finite, factor);
        let divide = |x: Value| {
            let scaled = lane!(self, FMul(x, factor));
            lane!(self, Select(FEq(length, 0.0), scaled, FDiv(scaled, length)))
        };
        finite.into_iter().map(divide).collect()
    }
}
