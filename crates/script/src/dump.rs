//! Buffers as Talvos's `DUMP` prints them.

use spirula_data::{Scalar, Value};

use crate::expect::Named;

/// Gives each line to `print`. Three components are shown as the four that they take up.
pub(crate) fn dump(
    print: &dyn Fn(&str),
    Named { name, bytes, .. }: Named<'_>,
    vector: Option<(Scalar, usize)>,
) {
    print("");
    print(&format!("Buffer '{name}' ({} bytes):", bytes.len()));
    let Some((scalar, length)) = vector else {
        return bytes.chunks(16).enumerate().for_each(|(row, bytes)| {
            print(&format!(
                "  {:08X}:{}",
                row * 16,
                String::from_iter(bytes.iter().map(|byte| format!(" {byte:02X}")))
            ));
        });
    };
    let length = if length == 3 { 4 } else { length };
    for (index, bytes) in bytes.chunks(length * scalar.size()).enumerate() {
        let component = |index| match scalar
            .load(bytes, index * scalar.size())
            .map(|bits| scalar.decode(bits))
        {
            Some(Value::Int(value)) => value.to_string(),
            Some(Value::Float(value)) => general(value),
            None => String::new(),
        };
        match length {
            1 => print(&format!("  {name}[{index}] = {}", component(0))),
            _ => print(&format!(
                "  {name}[{index}] = ({})",
                Vec::from_iter((0..length).map(component)).join(", ")
            )),
        }
    }
}

/// C's `%g`: six significant digits without trailing zeros, and an exponent outside 0.0001 to 999999.
fn general(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let Some((digits, Ok(exponent))) = scientific
        .split_once('e')
        .map(|(digits, e)| (digits, e.parse::<i32>()))
    else {
        return scientific.to_lowercase();
    };
    let trim = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent {
        -4..=4 => trim(&format!("{value:.*}", (5 - exponent) as usize)),
        5 => format!("{value:.0}"),
        _ => format!("{}e{exponent:+03}", trim(digits)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_print_as_in_c() {
        let values = [
            0.0,
            -0.0,
            100.0,
            123456.0,
            100000.0,
            999999.5,
            0.0001,
            0.00001234,
            1.5e100,
            0.1 + 0.2,
        ];
        let texts = [
            "0",
            "-0",
            "100",
            "123456",
            "100000",
            "1e+06",
            "0.0001",
            "1.234e-05",
            "1.5e+100",
            "0.3",
        ];
        assert_eq!(values.map(super::general), texts);
        assert_eq!(
            [f64::NAN, f64::NEG_INFINITY].map(super::general),
            ["nan", "-inf"]
        );
    }
}
