//! The text of a scalar's value, as findings, the debugger and printed buffers show it.

use crate::scalar::Width;
use crate::{Scalar, ScalarKind};

/// No half-precision float needs more significant digits than this to be told from its neighbours.
const HALF_DIGITS: usize = 5;

impl Scalar {
    /// The shortest text that reads back as the value in the low bits of `bits`.
    pub fn show(self, bits: u64) -> String {
        let bits = bits & self.width.mask();
        match self.kind {
            ScalarKind::Bool => (bits != 0).to_string(),
            ScalarKind::Unsigned => bits.to_string(),
            ScalarKind::Signed => self.width.signed(bits).to_string(),
            ScalarKind::Float => show_float(self.width, bits),
        }
    }
}

fn show_float(width: Width, bits: u64) -> String {
    let value = width.to_f64(bits);
    match width {
        _ if value.is_nan() => "nan".to_owned(),
        Width::W32 => format!("{:?}", value as f32),
        Width::W16 if value.fract() != 0.0 => format!("{:?}", shortest_half(value, bits)),
        _ => format!("{value:?}"),
    }
}

/// The number with the fewest digits that rounds to the half-precision float `bits`, whose exact
/// value is `value`. For example, the half nearest to 0.1 is exactly 0.0999755859375.
fn shortest_half(value: f64, bits: u64) -> f64 {
    (0..HALF_DIGITS)
        .filter_map(|decimals| format!("{value:.decimals$e}").parse().ok())
        .find(|&rounded| Width::W16.round(rounded) == bits)
        .unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_by_their_type() {
        let show = |kind, width, bits| Scalar { kind, width }.show(bits);
        assert_eq!(show(ScalarKind::Bool, Width::Bool, 1), "true");
        assert_eq!(show(ScalarKind::Unsigned, Width::W8, 0x1ff), "255");
        assert_eq!(show(ScalarKind::Signed, Width::W16, 0x8000), "-32768");
        assert_eq!(show(ScalarKind::Signed, Width::W64, u64::MAX), "-1");
        assert_eq!(show(ScalarKind::Float, Width::W16, 0x2e66), "0.1");
        assert_eq!(show(ScalarKind::Float, Width::W32, 0x3dcc_cccd), "0.1");
        assert_eq!(show(ScalarKind::Float, Width::W32, 0xffc0_0000), "nan");
    }

    #[test]
    fn every_half_reads_back() {
        for bits in (0..=0xffff).filter(|&bits| !Width::W16.to_f64(bits).is_nan()) {
            let text = show_float(Width::W16, bits);
            assert_eq!(Width::W16.round(text.parse().unwrap()), bits, "{text}");
        }
    }
}
