//! Buffers as Talvos's `DUMP` prints them.

use spirula_data::{Scalar, Value};

use super::Buffer;
use crate::program::DumpFormat;

const BYTES_IN_ROW: usize = 16;

/// Gives each line to `print`.
pub(super) fn dump(print: &dyn Fn(&str), buffer: &Buffer, format: DumpFormat) {
    let name = &buffer.name;
    let bytes = buffer.memory.to_vec();
    print("");
    print(&format!("Buffer '{name}' ({} bytes):", bytes.len()));
    match format {
        DumpFormat::Bytes => {
            for (row, bytes) in bytes.chunks(BYTES_IN_ROW).enumerate() {
                let digits: String = bytes.iter().map(|byte| format!(" {byte:02X}")).collect();
                print(&format!("  {:08X}:{digits}", row * BYTES_IN_ROW));
            }
        }
        DumpFormat::Vectors { scalar, length } => {
            // Three components are shown as the four whose room they take.
            let length = if length == 3 { 4 } else { length };
            for (index, bytes) in bytes.chunks(length * scalar.size()).enumerate() {
                print(&format!(
                    "  {name}[{index}] = {}",
                    vector(scalar, length, bytes)
                ));
            }
        }
    }
}

/// Components past the end of the bytes are blank.
fn vector(scalar: Scalar, length: usize, bytes: &[u8]) -> String {
    let component = |index: usize| {
        let bits = scalar.load(bytes, index * scalar.size());
        match bits.map(|bits| scalar.decode(bits)) {
            Some(Value::Int(value)) => value.to_string(),
            Some(Value::Float(value)) => general_notation(value),
            None => String::new(),
        }
    };
    if length == 1 {
        return component(0);
    }
    let components: Vec<String> = (0..length).map(component).collect();
    format!("({})", components.join(", "))
}

/// C's `%g`: six significant digits without trailing zeros, and an exponent outside 0.0001 to
/// 999999.
fn general_notation(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        // It is infinite, or not a number.
        return scientific.to_lowercase();
    };
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let trim = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent {
        -4..=4 => trim(&format!("{value:.*}", (5 - exponent) as usize)),
        5 => format!("{value:.0}"),
        _ => format!("{}e{exponent:+03}", trim(digits)),
    }
}

#[cfg(test)]
mod tests {
    use super::general_notation;

    #[test]
    fn floats_print_as_in_c() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (100.0, "100"),
            (123456.0, "123456"),
            (100000.0, "100000"),
            (999999.5, "1e+06"),
            (0.0001, "0.0001"),
            (0.00001234, "1.234e-05"),
            (1.5e100, "1.5e+100"),
            (0.1 + 0.2, "0.3"),
            (f64::NAN, "nan"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (value, text) in cases {
            assert_eq!(general_notation(value), text);
        }
    }
}
