//! Seeded compute programs for property tests, and their results by a plain interpreter.
//!
//! A program is valid for Vulkan, ends, has no race, and does nothing that SPIR-V leaves undefined.
//! No NaN's payload reaches a buffer. So every engine must leave the same bytes, before and after
//! any optimisation.
//!
//! ```
//! use spirula_generate::{Options, generate};
//!
//! let program = generate(7, &Options::mixed(7));
//! assert_ne!(program.evaluate(32), program.buffers);
//! ```

mod evaluate;
mod generator;
mod trial;

use fastrand::Rng;

pub use trial::{difference, for_each_seed};

/// What a program may hold. It always may have loops, switches, early exits, calls, composites, and
/// function, private and buffer memory.
#[derive(Clone, Debug)]
pub struct Options {
    /// About how many statements it has.
    pub statements: u32,
    /// The most invocations in a workgroup.
    pub invocations: u32,
    /// Scalars of 8, 16 and 64 bits.
    pub all_widths: bool,
    /// Invocations take different paths.
    pub divergent: bool,
    /// Invocations pass values through workgroup memory, between barriers.
    pub barriers: bool,
    /// Subgroup operations, under maximal reconvergence. The results then depend on the subgroup
    /// size.
    pub subgroups: bool,
}

impl Options {
    /// Some of the features and a small size, drawn by `seed`.
    pub fn mixed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        Self {
            statements: rng.u32(3..40),
            invocations: [4, 12, 12, 40][rng.usize(..4)],
            all_widths: rng.bool(),
            divergent: rng.u8(..4) > 0,
            barriers: rng.u8(..3) == 0,
            subgroups: rng.u8(..3) == 0,
        }
    }
}

/// A module whose entry point is `main`, and what to run it on.
#[derive(Clone, Debug)]
pub struct Program {
    /// The module.
    pub words: Vec<u32>,
    /// How many workgroups to dispatch.
    pub groups: [u32; 3],
    /// What each binding of set 0 holds at the start.
    pub buffers: Vec<Vec<u8>>,
}

/// The program for `seed`. The same seed and options always give the same program.
pub fn generate(seed: u64, options: &Options) -> Program {
    generator::program(Rng::with_seed(seed), options)
}

impl Program {
    /// The buffers after the dispatch, by an interpreter that takes one invocation and one
    /// instruction at a time.
    ///
    /// # Panics
    ///
    /// If the module does something undefined, or has an instruction that the generator never
    /// makes.
    pub fn evaluate(&self, subgroup_size: u32) -> Vec<Vec<u8>> {
        evaluate::dispatch(self, subgroup_size)
    }
}
