//! The passes over the lane program, and the order in which they run.
//!
//! Every pass is exact: it keeps each bit of each result, and never moves, adds or drops an access
//! that another invocation could notice. So the checker runs optimised programs too.
//!
//! A new pass is a file here, a variant of [`Pass`], a line in [`optimise`], and a case in
//! `tests/cases/passes` with its name in `tests/cases.rs`.

mod constants;
mod copier;
mod hoist;
mod narrow;
mod private;
mod promote;
mod prune;
mod shadow;
mod tables;
mod unroll;
mod words;

use crate::verify::{Stage, VerifyError};
use crate::{Program, verify};

/// Unrolling makes indices constant, which lets arrays become values, which may give more loops a
/// constant count. This is how often that cycle is followed.
const MAX_ROUNDS: usize = 6;

/// Whether `cargo fuzz` has built this. It lowers only modules that the validator accepts.
#[allow(unexpected_cfgs)]
const IS_FUZZING: bool = cfg!(fuzzing);

/// Whether the verifier runs before the passes and after each.
const VERIFIES: bool = cfg!(debug_assertions) || IS_FUZZING;

/// What becomes of the variables that the module declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variables {
    /// They become values or shared tables wherever they can.
    Promote,
    /// They stay in memory, where a debugger can read them.
    KeepInMemory,
}

/// One pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Turns private memory into values. It leaves copies, which `Simplify` removes.
    Promote(Variables),
    /// Removes what nothing needs.
    Prune,
    /// Folds constants, numbers values, and removes unreachable code and needless jumps.
    Simplify,
    /// Unrolls the loops that have a small constant count, and simplifies.
    Unroll,
    /// Replaces the parameters that only ever hold one constant.
    PropagateConstants,
    /// Computes in 32 bits what is only needed in 32 bits.
    Narrow,
    /// Makes indices into private memory count words where they counted bytes.
    CountInWords,
    /// Adds the code that tracks undefined values.
    Shadow,
    /// Turns private arrays of constants into tables that all lanes share.
    FindTables,
    /// Moves invariant statements out of loops.
    Hoist,
}

impl Pass {
    /// Runs the pass on a program that the verifier accepts. `Promote` and `Unroll` return whether
    /// they found anything to promote or to unroll; the others always return true.
    ///
    /// # Panics
    ///
    /// In a debug build, if the verifier rejects what the pass leaves.
    pub fn run(self, program: &mut Program) -> bool {
        let mut found_work = true;
        match self {
            Self::Promote(variables) => found_work = promote::run(program, variables),
            Self::Prune => prune::run(program),
            Self::Simplify => copier::simplify(program),
            Self::Unroll => found_work = unroll::run(program),
            Self::PropagateConstants => constants::run(program),
            Self::Narrow => narrow::run(program),
            Self::CountInWords => words::run(program),
            Self::Shadow => shadow::run(program),
            Self::FindTables => tables::run(program),
            Self::Hoist => hoist::run(program),
        }
        if VERIFIES && let Err(error) = verify(program, Stage::Building) {
            panic!("the pass {self:?} broke the lane program: {error}");
        }
        found_work
    }
}

/// Runs all the passes, which makes a program ready for the engines.
///
/// # Errors
///
/// In a debug build, if the verifier rejects the program as it is given. An invalid module can
/// cause that, so it is not a panic, except under fuzzing.
pub fn optimise(program: &mut Program, variables: Variables) -> Result<(), VerifyError> {
    if VERIFIES && let Err(error) = verify(program, Stage::Building) {
        if IS_FUZZING {
            panic!("a valid module gave a malformed lane program: {error}");
        }
        return Err(error);
    }
    Pass::Promote(variables).run(program);
    Pass::Prune.run(program);
    Pass::Simplify.run(program);
    if variables == Variables::Promote {
        unroll_and_promote(program);
    }
    // A kernel counts in 64 bits and steps in bytes. The analyses and the engines do best with a
    // shader's 32-bit indices and whole elements.
    if program.kernel.is_some() {
        Pass::Narrow.run(program);
        Pass::Prune.run(program);
        Pass::CountInWords.run(program);
    }
    if program.checked {
        Pass::Shadow.run(program);
    }
    if variables == Variables::Promote {
        Pass::FindTables.run(program);
    }
    Pass::Hoist.run(program);
    Pass::Simplify.run(program);
    Pass::Prune.run(program);
    if VERIFIES && let Err(error) = verify(program, Stage::Finished) {
        panic!("the passes left a lane program that engines cannot run: {error}");
    }
    Ok(())
}

fn unroll_and_promote(program: &mut Program) {
    for _ in 0..MAX_ROUNDS {
        // A kernel carries pointers round its loops, and their allocations are often constant.
        if program.kernel.is_some() {
            Pass::PropagateConstants.run(program);
        }
        let unrolled = Pass::Unroll.run(program);
        let promoted = Pass::Promote(Variables::Promote).run(program);
        Pass::Prune.run(program);
        if promoted {
            Pass::Simplify.run(program);
        } else if !unrolled {
            break;
        }
    }
}
