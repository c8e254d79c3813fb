//! What lanes learn from the dispatch: their places, and the descriptors.

use spirula_lanes::{Backing, Input, Space, Stmt, StmtKind};
use spirula_runtime::SEGMENT_LEN;

use super::Emitter;
use crate::environment;
use crate::facts::{Held, place_of_lane};
use crate::text::{Val, WORD};

impl Emitter<'_> {
    /// The number of each lane, counted from the workgroup's first.
    fn lane_numbers(&mut self) -> Val {
        let first = self
            .t
            .binary("mul", &self.gang, self.facts.gangs.lanes as u64);
        self.t.binary(
            "add",
            &first,
            &Val::ints(WORD, 0..self.facts.gangs.lanes as i64),
        )
    }

    /// The lanes that are invocations, or `None` if all are.
    pub(super) fn invocations(&mut self) -> Option<Val> {
        let invocations = u64::from(self.facts.program.invocations());
        let packed = self.facts.gangs.packed as u64;
        let lanes = (!self.facts.gangs_are_full()).then(|| self.lane_numbers())?;
        let workgroups = self.t.offset(&self.ids, 3 * packed * 4);
        let workgroups = if packed > 1 {
            self.t.load_fixed(WORD.scalar(), &workgroups)
        } else {
            WORD.scalar().int(1)
        };
        let end = self.t.binary("mul", &workgroups, invocations);
        Some(self.t.compare("ult", &lanes, &end))
    }

    /// A part of the place of the lanes with these numbers.
    fn place(&mut self, input: Input, lanes: &Val) -> Val {
        let (step, modulus) = place_of_lane(self.facts.program, self.facts.gangs, input);
        let steps = self.t.binary("udiv", lanes, u64::from(step));
        modulus.map_or(steps.clone(), |modulus| {
            self.t.binary("urem", &steps, u64::from(modulus))
        })
    }

    pub(super) fn input(&mut self, stmt: &Stmt) {
        let facts = self.facts;
        let result = stmt.results[0];
        let resource = |region: u32| match facts.program.regions()[region as usize].backing {
            Backing::Resource(resource) => resource,
            _ => unreachable!("only a resource has descriptors"),
        };
        let value = match stmt.kind {
            StmtKind::Input(Input::Workgroups(axis)) => {
                self.environment_word(environment::GROUPS + u64::from(axis), WORD)
            }
            StmtKind::Input(Input::Workgroup(axis)) => {
                let packed = facts.gangs.packed;
                let each = facts.program.invocations() as usize;
                let pointer = self
                    .t
                    .offset(&self.ids, u64::from(axis) * packed as u64 * 4);
                let ids = self.t.load_fixed(
                    if packed > 1 {
                        WORD.vector(packed)
                    } else {
                        WORD.scalar()
                    },
                    &pointer,
                );
                if packed > 1 {
                    self.t
                        .shuffle(&ids, &ids, (0..facts.gangs.lanes).map(|lane| lane / each))
                } else {
                    ids
                }
            }
            StmtKind::Input(input) if facts.held(result) == Held::Vector => {
                let lanes = self.lane_numbers();
                self.place(input, &lanes)
            }
            StmtKind::Input(input) => {
                let first = self.t.binary("mul", &self.gang, facts.gangs.lanes as u64);
                let runs = if facts.held(result) == Held::Uniform {
                    1
                } else {
                    facts.run_count() as u64
                };
                let part = |run: u64| {
                    let lane = self
                        .t
                        .binary("add", &first, run * u64::from(facts.runs.len));
                    self.place(input, &lane)
                };
                let parts = (0..runs).map(part).collect();
                return self.set_parts(result, parts);
            }
            StmtKind::Descriptor(region) => {
                let first = u64::from(self.segment_of(region) * SEGMENT_LEN);
                let bound =
                    self.environment_word(environment::bound_elements(resource(region)), WORD);
                let index = self.get(stmt.args[0]);
                let exists = self.t.compare("ult", &index, &bound);
                let allocation = self.t.binary("add", &index, first);
                self.t.select(&exists, &allocation, 0)
            }
            StmtKind::Descriptors(region) => {
                self.environment_word(environment::array_length(resource(region)), WORD)
            }
            StmtKind::Size => self.extent(Space::Buffer, stmt.args[0], false).size,
            kind => unreachable!("{kind:?} is only in checked programs"),
        };
        self.set(result, &value);
    }
}
