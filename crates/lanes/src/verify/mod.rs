//! The verifier: tests everything that the passes and the engines assume of a program.
//!
//! The VM reads registers without testing their widths, and the JIT leaves out a bounds test where
//! a value's upper bound allows it, so a malformed program would not just give a wrong result.
//!
//! The checks go in layers, and each may rely on those before it: the tables; each statement by
//! itself; the structure of jumps, labels and loops; definitions and uses. The verifier shares no
//! state with the builder, and works out dominance afresh by another algorithm.

mod control;
mod definitions;
mod error;
mod statement;
#[cfg(test)]
mod tests;

pub use self::error::{VerifyError, Violation};
use crate::{Backing, Def, Program, limits};

/// How far along the passes a program is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Passes are still to run.
    Building,
    /// It is for the engines. It has no more of what the shadow pass replaces or the builder always
    /// folds, and its values' upper bounds are up to date.
    Finished,
}

/// Finds the first thing that is wrong with a program. It never panics, whatever the program holds.
pub fn verify(program: &Program, stage: Stage) -> Result<(), VerifyError> {
    check_header(program)
        .and_then(|()| check_tables(program))
        .map_err(VerifyError::in_tables)?;
    for (position, stmt) in program.code.iter().enumerate() {
        statement::check(program, stmt, stage)
            .map_err(|violation| VerifyError::at(program, position, violation))?;
    }
    control::check(program, stage)?;
    definitions::check(program, stage)
}

fn require(holds: bool, violation: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(violation) }
}

fn check_header(program: &Program) -> Result<(), Violation> {
    let mut axes = program.workgroup_size.iter();
    let invocations = axes.try_fold(1u32, |product, &axis| product.checked_mul(axis));
    let fits = invocations.is_some_and(|count| (1..=limits::INVOCATIONS).contains(&count));
    require(fits, Violation::WorkgroupSize)?;
    require(
        limits::is_subgroup_size(program.subgroup_size),
        Violation::SubgroupSize,
    )
}

fn check_tables(program: &Program) -> Result<(), Violation> {
    let null = program.regions.first().map(|region| &region.backing);
    require(null == Some(&Backing::None), Violation::NullRegion)?;
    for region in &program.regions {
        if let Backing::Resource(index) = region.backing {
            let exists = index < program.resources.len() || !program.has_module();
            require(exists, Violation::NoSuch("resource"))?;
        }
    }
    if let Some(shadows) = program.shadows {
        let has_all = program.regions.len() as u64 >= 2 * u64::from(shadows.first_region);
        let is_granule = matches!(shadows.granule, 1 | 2 | 4);
        require(has_all && is_granule, Violation::ShadowLayout)?;
    }
    for (index, site) in program.sites.iter().enumerate() {
        let follows_caller = site.caller.is_none_or(|caller| caller.index() < index);
        require(follows_caller, Violation::SiteOrder)?;
    }
    require(program.rolled_loops.is_sorted(), Violation::SiteOrder)?;
    for data in &program.values {
        if let Def::Constant(bits) = data.def {
            require(bits <= data.width.mask(), Violation::ConstantTooWide)?;
        }
    }
    Ok(())
}
