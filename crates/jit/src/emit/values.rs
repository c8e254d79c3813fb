//! Reading and defining the program's values.
//!
//! A value is held as one or more *parts*, by its [`Representation`]. Within a *block*, a stretch
//! of code with no control statement, the parts are plain LLVM values. A value that is needed
//! beyond its block has a *home* for each part: a variable, or a place in the gang's frame if the
//! gang gives up its turn while the value is live.

use std::ops::RangeInclusive;

use spirula_lanes::analysis::Pattern;
use spirula_lanes::{StmtKind, Value};

use super::{Emitter, FRAME_ALIGNMENT, element, rows};
use crate::facts::Representation;
use crate::ir::{BOOL, Element, IrValue, Type, WORD};

/// Where a part of a value, or a mask, is kept between blocks.
#[derive(Clone)]
pub(super) struct Home {
    pub ty: Type,
    place: Place,
}

#[derive(Clone)]
enum Place {
    /// The variable at this address.
    Variable(IrValue),
    /// This many bytes into the gang's frame.
    Frame(usize),
}

impl Emitter<'_> {
    /// Whether a home of this type holds a mask as words. Without mask registers, a mask is best
    /// kept as wide as the values that it selects.
    fn is_widened(&self, ty: Type) -> bool {
        ty.element == BOOL && ty.lanes.is_some() && !self.facts.has_mask_registers()
    }

    /// A home that does not last while the gang gives up its turn.
    pub(super) fn variable_home(&mut self, ty: Type) -> Home {
        let stored = if self.is_widened(ty) {
            ty.with(WORD)
        } else {
            ty
        };
        Home {
            ty,
            place: Place::Variable(self.ir.zeroed_variable(stored)),
        }
    }

    /// A home that lasts over some positions.
    pub(super) fn new_home(&mut self, ty: Type, positions: RangeInclusive<usize>) -> Home {
        let next_suspension = first_from(&self.suspensions, *positions.start());
        if !next_suspension.is_some_and(|position| positions.contains(&position)) {
            return self.variable_home(ty);
        }
        let stored = match (ty.element, ty.lanes) {
            _ if self.is_widened(ty) => ty.with(WORD),
            (BOOL, Some(lanes)) => Element::Int(lanes as u32).scalar(),
            _ => ty,
        };
        let offset = self
            .frame_bytes
            .next_multiple_of(stored.bytes().min(FRAME_ALIGNMENT));
        self.frame_bytes = offset + stored.bytes();
        Home {
            ty,
            place: Place::Frame(offset),
        }
    }

    fn home_address(&mut self, home: &Home) -> IrValue {
        match &home.place {
            Place::Variable(pointer) => pointer.clone(),
            Place::Frame(offset) => self.ir.offset(&self.frame, *offset as u64),
        }
    }

    pub(super) fn read_home(&mut self, home: &Home) -> IrValue {
        let pointer = self.home_address(home);
        if self.is_widened(home.ty) {
            let words = self.ir.load(home.ty.with(WORD), &pointer);
            return self.ir.compare("slt", &words, 0);
        }
        self.ir.load(home.ty, &pointer)
    }

    pub(super) fn write_home(&mut self, home: &Home, value: &IrValue) {
        let pointer = self.home_address(home);
        let mut value = self.ir.splat(value, home.ty.lanes);
        if self.is_widened(home.ty) {
            value = self.ir.sext(&value, WORD);
        }
        self.ir.store(&pointer, &value);
    }

    /// Gives homes to the parameters, and to the values that outlive their blocks.
    pub(super) fn assign_homes(&mut self) {
        let facts = self.facts;
        let program = facts.program;
        let is_control = |position: usize| {
            matches!(
                program.code()[position].kind,
                StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat
            )
        };
        let block_ends: Vec<usize> = (0..program.code().len())
            .filter(|&position| is_control(position) || facts.suspends(position))
            .collect();
        let mut liveness = facts.liveness.clone();
        for (position, stmt) in program.code().iter().enumerate() {
            for part in rows::index_parts(facts, stmt).into_iter().flatten() {
                liveness.add_read(&facts.outline, part, position);
            }
        }
        for value in program.values() {
            let mut homes = Vec::new();
            if let Some(range) = liveness.of(value) {
                let start = range.start.position();
                let end = range.end.position();
                let block_end = first_from(&block_ends, start);
                if is_control(start) || block_end.is_some_and(|block_end| block_end < end) {
                    let element = element(program.width(value));
                    let ty = match facts.representation(value) {
                        Representation::Vector => element.vector(self.lanes()),
                        Representation::Uniform | Representation::Strided(_) => element.scalar(),
                    };
                    homes.resize_with(facts.part_count(value), || self.new_home(ty, start..=end));
                }
            }
            self.homes.push(homes);
        }
    }

    /// Whether any statement reads a value.
    pub(super) fn is_used(&self, value: Value) -> bool {
        let range = self.facts.liveness.of(value);
        range.is_some_and(|range| range.start.position() < range.end.position())
    }

    /// A value as it is held.
    fn parts(&mut self, value: Value) -> Vec<IrValue> {
        let program = self.facts.program;
        if let Some(bits) = program.constant(value) {
            return vec![element(program.width(value)).scalar().int(bits)];
        }
        if let Some(parts) = self.in_block.get(&value) {
            return parts.clone();
        }
        let homes = self.homes[value.index()].clone();
        let parts: Vec<IrValue> = homes.iter().map(|home| self.read_home(home)).collect();
        self.in_block.insert(value, parts.clone());
        parts
    }

    /// A value as a scalar if it is uniform, and otherwise as a vector.
    pub(super) fn get(&mut self, value: Value) -> IrValue {
        let mut parts = self.parts(value);
        match self.facts.representation(value) {
            Representation::Strided(pattern) => self.expand(&parts, pattern),
            Representation::Uniform | Representation::Vector => parts.swap_remove(0),
        }
    }

    /// The vector whose runs start with `first_lanes`, and go on by a pattern.
    pub(super) fn expand(&mut self, first_lanes: &[IrValue], pattern: &Pattern) -> IrValue {
        let steps = IrValue::ints(WORD, pattern.steps().map(i64::from));
        let runs: Vec<IrValue> = first_lanes
            .iter()
            .map(|first| self.ir.add(first, &steps))
            .collect();
        self.ir.concatenate(&runs)
    }

    /// A value as a vector.
    pub(super) fn vector(&mut self, value: Value) -> IrValue {
        let program = self.facts.program;
        if let Some(bits) = program.constant(value) {
            return element(program.width(value)).vector(self.lanes()).int(bits);
        }
        let held = self.get(value);
        self.ir.splat(&held, Some(self.facts.gangs.lanes))
    }

    /// A value in the first lane of each run.
    pub(super) fn first_lanes(&mut self, value: Value) -> Vec<IrValue> {
        let parts = self.parts(value);
        match &parts[..] {
            [whole] => self.first_lanes_of(whole),
            _ => parts,
        }
    }

    fn first_lanes_of(&mut self, whole: &IrValue) -> Vec<IrValue> {
        let run_len = u64::from(self.facts.runs.len);
        (0..self.facts.run_count() as u64)
            .map(|run| self.ir.extract(whole, run * run_len))
            .collect()
    }

    /// `value`, in the parts that `like` is held as.
    pub(super) fn parts_like(&mut self, value: Value, like: Value) -> Vec<IrValue> {
        match self.facts.representation(like) {
            Representation::Uniform => vec![self.get(value)],
            Representation::Strided(_) => self.first_lanes(value),
            Representation::Vector => vec![self.vector(value)],
        }
    }

    /// Defines a value from its parts.
    pub(super) fn set_parts(&mut self, value: Value, parts: Vec<IrValue>) {
        for (home, part) in self.homes[value.index()].clone().iter().zip(&parts) {
            self.write_home(home, part);
        }
        self.in_block.insert(value, parts);
    }

    /// Defines a value from a scalar or a vector.
    pub(super) fn set(&mut self, value: Value, computed: &IrValue) {
        let parts = match self.facts.representation(value) {
            Representation::Uniform => vec![self.ir.extract(computed, 0)],
            Representation::Strided(_) => self.first_lanes_of(computed),
            Representation::Vector => vec![self.ir.splat(computed, Some(self.facts.gangs.lanes))],
        };
        self.set_parts(value, parts);
    }
}

/// The first of some ascending positions that is not before `start`.
fn first_from(positions: &[usize], start: usize) -> Option<usize> {
    let index = positions.partition_point(|&position| position < start);
    positions.get(index).copied()
}
