//! Holds each analysis to what the evaluator's lanes really have.

use spirula_lanes::analysis::{Level, Outline, Runs, Strides, Uniformity};
use spirula_lanes::{Program, StmtKind, Value};

use crate::evaluate::{Lane, Step};

/// How often a claim that says something was put to the test.
#[derive(Debug, Default)]
pub struct Counts {
    pub bounds: usize,
    pub uniform_values: usize,
    pub uniform_labels: usize,
    pub stepping_patterns: usize,
}

pub struct Claims<'p> {
    program: &'p Program,
    uniformity: Uniformity,
    /// For each way in which an engine may form runs.
    strides: Vec<(Runs, Strides)>,
}

impl<'p> Claims<'p> {
    pub fn new(program: &'p Program) -> Self {
        let outline = Outline::new(program);
        let uniformity = Uniformity::new(program, &outline);
        let all_runs = [
            Runs::new(program, 4, Level::Subgroup),
            Runs::new(program, 8, Level::Workgroup),
            Runs::new(program, 16, Level::Workgroup),
            Runs {
                len: 16,
                level: Level::Dispatch,
            },
        ];
        let analyse = |runs| (runs, Strides::new(program, &outline, &uniformity, runs));
        Self {
            program,
            strides: all_runs.map(analyse).into(),
            uniformity,
        }
    }

    /// The first claim about this step that is false.
    pub fn check(&self, step: &Step<'_>, tested: &mut Counts) -> Result<(), String> {
        let stmt = &self.program.code()[step.position];
        if step.active.is_empty() {
            return Ok(());
        }
        if let StmtKind::Label(label) = stmt.kind {
            let level = self.uniformity.at(label);
            tested.uniform_labels += usize::from(level < Level::Lane);
            if !agree(
                step,
                |lane| self.group(level, lane),
                |lane| lane.jumped_at as u64,
            ) {
                return Err(format!(
                    "lanes arrive apart, though the label's level is {level:?}"
                ));
            }
        }
        // An operand is tested where it is used too, since an engine relies on the claim there.
        let operands = stmt.args.iter().filter(|_| !stmt.kind.is_control());
        let mut values = operands
            .chain(&stmt.results)
            .filter(|&&value| self.program.constant(value).is_none());
        values.try_for_each(|&value| {
            self.check_bound(step, value, tested)?;
            self.check_uniformity(step, value, tested)?;
            self.check_patterns(step, value, tested)
        })
    }

    fn check_bound(
        &self,
        step: &Step<'_>,
        value: Value,
        tested: &mut Counts,
    ) -> Result<(), String> {
        let bound = self.program.upper_bound(value);
        tested.bounds += usize::from(bound < self.program.width(value).mask());
        match step.active.iter().find(|lane| lane.get(value) > bound) {
            Some(lane) => Err(format!("{} is above the bound {bound}", lane.get(value))),
            None => Ok(()),
        }
    }

    fn check_uniformity(
        &self,
        step: &Step<'_>,
        value: Value,
        tested: &mut Counts,
    ) -> Result<(), String> {
        let level = self.uniformity.of(value);
        tested.uniform_values += usize::from(level < Level::Lane);
        if agree(step, |lane| self.group(level, lane), |lane| lane.get(value)) {
            Ok(())
        } else {
            Err(format!("lanes differ, though the level is {level:?}"))
        }
    }

    fn check_patterns(
        &self,
        step: &Step<'_>,
        value: Value,
        tested: &mut Counts,
    ) -> Result<(), String> {
        for (runs, strides) in &self.strides {
            let Some(pattern) = strides.of(value).filter(|pattern| pattern.is_exact()) else {
                continue;
            };
            tested.stepping_patterns += usize::from(!pattern.is_flat());
            // Workgroups follow one another in a run, or else each starts a new one.
            let pitch = match runs.level {
                Level::Dispatch => self.program.invocations(),
                _ => self.program.invocations().next_multiple_of(runs.len),
            };
            let number = |lane: &Lane| lane.workgroup * pitch + lane.local;
            let place = |lane: &Lane| (number(lane) % runs.len) as usize;
            let steps: Vec<i32> = pattern.steps().collect();
            let base =
                |lane: &Lane| (lane.get(value) as i32).wrapping_sub(steps[place(lane)]) as u64;
            let has_constants = pattern.constants().is_none_or(|constants| {
                let mut lanes = step.active.iter();
                lanes.all(|lane| lane.get(value) == u64::from(constants[place(lane)]))
            });
            if !has_constants || !agree(step, |lane| number(lane) / runs.len, base) {
                return Err(format!("{pattern:?} does not hold in {runs:?}"));
            }
        }
        Ok(())
    }

    /// A number that two lanes share if a level says that they agree.
    fn group(&self, level: Level, lane: &Lane) -> u32 {
        let first = lane.workgroup * self.program.invocations();
        match level {
            Level::Dispatch => 0,
            Level::Workgroup => first,
            Level::Subgroup => first + lane.local / self.program.subgroup_size(),
            Level::Lane => first + lane.local,
        }
    }
}

/// Whether the active lanes of each group, which are neighbours, have the same of something.
fn agree(step: &Step<'_>, group: impl Fn(&Lane) -> u32, of: impl Fn(&Lane) -> u64) -> bool {
    let mut pairs = step.active.windows(2);
    pairs.all(|pair| group(pair[0]) != group(pair[1]) || of(pair[0]) == of(pair[1]))
}
