//! Exact passes over the lane program. None moves, adds or drops an access that another invocation could notice.

mod addresses;
mod hoist;
mod promote;
mod prune;
mod rebuild;
mod segments;
mod shadow;
mod tables;
mod unroll;

use crate::Program;

/// Unrolling makes indices constant, which lets arrays become values, which may give more loops a constant count.
const MAX_ROUNDS: usize = 6;

/// With `keep_variables`, the module's variables stay in memory for a debugger to read.
pub fn optimise(mut program: Program, keep_variables: bool) -> Program {
    promote::promote(&mut program, keep_variables);
    prune::prune(&mut program);
    program = rebuild::rebuild(program, &[]);
    for _ in 0..if keep_variables { 0 } else { MAX_ROUNDS } {
        if program.kernel.is_some() {
            addresses::propagate_constants(&mut program);
        }
        let counts = unroll::plan(&program);
        program = rebuild::rebuild(program, &counts);
        let promoted = promote::promote(&mut program, false);
        prune::prune(&mut program);
        if promoted {
            program = rebuild::rebuild(program, &[]);
        } else if counts.iter().all(|&count| count == 0) {
            break;
        }
    }
    if program.kernel.is_some() {
        addresses::narrow(&mut program);
        prune::prune(&mut program);
        program = addresses::count_in_words(program);
    }
    if program.checked {
        program = shadow::instrument(program);
    }
    if !keep_variables {
        tables::find(&mut program);
    }
    hoist::hoist(&mut program);
    program = rebuild::rebuild(program, &[]);
    prune::prune(&mut program);
    program
}
