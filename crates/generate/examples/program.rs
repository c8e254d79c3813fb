//! Writes the module of one seed, to look at when a property test names it:
//! `cargo run -p spirula-generate --example program 7 | spirula dis`.

use std::io::Write;

use spirula_generate::{Options, generate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seed = std::env::args().nth(1).ok_or("give a seed")?.parse()?;
    let words = generate(seed, &Options::mixed(seed)).words;
    std::io::stdout().write_all(&spirula_binary::to_bytes(&words))?;
    Ok(())
}
