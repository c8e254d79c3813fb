//! What lanes learn from the launch: their ids, and the descriptors.

use spirula_lanes::{Backing, Input, Space, Stmt, StmtKind, Value};
use spirula_runtime::SEGMENT_LEN;

use super::Emitter;
use super::bounds::Direction;
use crate::environment;
use crate::facts::Representation;
use crate::ir::{IrValue, WORD};

impl Emitter<'_> {
    pub(super) fn input(&mut self, stmt: &Stmt) {
        let result = stmt.results[0];
        let value = match stmt.kind {
            StmtKind::Input(Input::Workgroups(axis)) => {
                self.environment_word(environment::GROUPS + u64::from(axis), WORD)
            }
            StmtKind::Input(Input::Workgroup(axis)) => self.workgroup_id(axis),
            StmtKind::Input(input) => return self.define_local_id(result, input),
            StmtKind::Descriptor(region) => self.array_element(region, stmt.args[0]),
            StmtKind::Descriptors(region) => {
                self.environment_word(environment::array_length(self.resource_of(region)), WORD)
            }
            StmtKind::Size => {
                self.extent(Space::Buffer, stmt.args[0], Direction::Read)
                    .size
            }
            kind => unreachable!("{kind:?} is only in checked programs"),
        };
        self.set(result, &value);
    }

    /// The number of the gang's first lane, counted from the workgroup's first.
    fn first_lane_number(&mut self) -> IrValue {
        self.ir.mul(&self.gang, self.facts.gangs.lanes as u64)
    }

    /// The number of each of the gang's lanes.
    fn lane_numbers(&mut self) -> IrValue {
        let first = self.first_lane_number();
        let lanes = IrValue::ints(WORD, 0..self.lanes() as i64);
        self.ir.add(&first, &lanes)
    }

    /// The address of a row of the `ids` parameter, which has a word for each packed workgroup.
    fn ids_row(&mut self, row: u8) -> IrValue {
        let words = u64::from(row) * self.facts.gangs.packed as u64;
        self.ir.offset(&self.ids, words * WORD.bytes())
    }

    /// The lanes that are invocations, or `None` if all are.
    pub(super) fn invocations(&mut self) -> Option<IrValue> {
        let program = self.facts.program;
        if self.facts.gangs.are_full(program) {
            return None;
        }
        let lanes = self.lane_numbers();
        let mut count = WORD.scalar().int(program.invocations().into());
        if self.facts.gangs.packed > 1 {
            // How many workgroups there are follows the three axes of their ids.
            let pointer = self.ids_row(3);
            let workgroups = self.ir.load_invariant(WORD.scalar(), &pointer);
            count = self.ir.mul(&workgroups, &count);
        }
        Some(self.ir.compare("ult", &lanes, &count))
    }

    fn workgroup_id(&mut self, axis: u8) -> IrValue {
        let packed = self.facts.gangs.packed;
        let pointer = self.ids_row(axis);
        if packed == 1 {
            return self.ir.load_invariant(WORD.scalar(), &pointer);
        }
        let ids = self.ir.load_invariant(WORD.vector(packed), &pointer);
        let invocations = self.facts.program.invocations() as usize;
        let workgroups = (0..self.lanes()).map(|lane| lane / invocations);
        self.ir.shuffle(&ids, &ids, workgroups)
    }

    /// Defines an axis of the local id, or the subgroup's number.
    fn define_local_id(&mut self, result: Value, input: Input) {
        let facts = self.facts;
        if facts.representation(result) == Representation::Vector {
            let lanes = self.lane_numbers();
            let ids = self.local_id(input, &lanes);
            return self.set(result, &ids);
        }
        let first = self.first_lane_number();
        let mut parts = Vec::new();
        for run in 0..facts.part_count(result) as u64 {
            let lane = self.ir.add(&first, run * u64::from(facts.runs.len));
            parts.push(self.local_id(input, &lane));
        }
        self.set_parts(result, parts);
    }

    /// The same for the lanes with these numbers.
    fn local_id(&mut self, input: Input, lanes: &IrValue) -> IrValue {
        let formula = self.facts.gangs.id_formula(self.facts.program, input);
        let quotient = self.ir.udiv(lanes, u64::from(formula.divisor));
        match formula.modulus {
            Some(modulus) => self.ir.urem(&quotient, u64::from(modulus)),
            None => quotient,
        }
    }

    fn resource_of(&self, region: u32) -> usize {
        match self.facts.program.regions()[region as usize].backing {
            Backing::Resource(resource) => resource,
            _ => unreachable!("only a resource has descriptors"),
        }
    }

    /// The allocation of an element of the descriptor array in a region, or null if it is unbound.
    fn array_element(&mut self, region: u32, index: Value) -> IrValue {
        let first_allocation = u64::from(self.segment_of(region) * SEGMENT_LEN);
        let bound_count =
            self.environment_word(environment::bound_elements(self.resource_of(region)), WORD);
        let index = self.get(index);
        let is_bound = self.ir.compare("ult", &index, &bound_count);
        let allocation = self.ir.add(&index, first_allocation);
        self.ir.select(&is_bound, &allocation, 0)
    }
}
