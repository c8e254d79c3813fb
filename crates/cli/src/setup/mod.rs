//! The flags that give a run its data and say what to do with its results.
//!
//! They only collect text. The session looks up the slots, reads the data and checks that it fits,
//! and [`Flags`] gives it the program's words for its messages.

mod data;
mod images;
mod kernel;
mod results;
mod spelling;

pub use data::DataArgs;
pub use results::ResultArgs;
pub use spelling::Flags;

/// Reads one to three numbers with commas between them.
fn axes(text: &str) -> Option<Vec<u32>> {
    let numbers: Vec<u32> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect::<Option<_>>()?;
    (numbers.len() <= 3).then_some(numbers)
}
