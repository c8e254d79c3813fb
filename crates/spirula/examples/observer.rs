//! An observer that adds up the bytes that each line of a shader moves, for each variable.

use std::collections::BTreeMap;

use spirula::Shader;
use spirula::run::{Access, Observer};

#[derive(Default)]
struct Traffic {
    /// By line, and by the name of the variable.
    bytes: BTreeMap<(u32, String), u32>,
}

impl Observer for Traffic {
    fn access(&mut self, access: &Access<'_>) {
        if let Some(line) = access.line
            && let Some(variable) = access.variable
        {
            *self.bytes.entry((line, variable.to_owned())).or_default() += access.size;
        }
    }
}

fn main() -> spirula::Result<()> {
    let shader = Shader::compile("sum.wgsl", include_str!("shaders/sum.wgsl"))?;
    let numbers: Vec<u32> = (1..=64).collect();
    let mut total = [0u32];
    let mut traffic = Traffic::default();
    shader
        .dispatch([1, 1, 1])
        .input("numbers", &numbers)
        .bind("total", &mut total)
        .observe(&mut traffic)
        .run()?;
    for ((line, variable), bytes) in &traffic.bytes {
        println!("line {line}: {bytes:4} bytes of `{variable}`");
    }
    assert_eq!(total, [2080]);
    // Each of the 63 additions reads two numbers and writes one.
    assert_eq!(traffic.bytes[&(14, "tile".to_owned())], 63 * 3 * 4);
    Ok(())
}
