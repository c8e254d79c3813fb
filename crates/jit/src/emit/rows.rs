//! Accesses whose lanes lie in a few rows, a distance apart that is known only at run time.
//!
//! A block of an attachment is the usual case. Its index has the form `column + row * pitch`, where
//! `column` and `row` each have an exact [pattern](Pattern), and `pitch` is the same in all lanes.
//! The whole index has no pattern, but the scalars within one row differ by constants. So each row
//! moves as one short vector, and shuffles deal its scalars to the lanes.

use spirula_ir::scalar::Operation;
use spirula_lanes::analysis::Pattern;
use spirula_lanes::{Stmt, StmtKind, Value};

use crate::facts::{Facts, Representation};
use crate::ir::{BOOL, Element, IrValue, IrWriter, LONG};

/// With more rows than this, or longer ones, a gather is as good.
const MOST_ROWS: i32 = 4;
const MOST_SCALARS_IN_ROW: usize = 32;

/// The parts of an index `column + row * pitch`.
pub(super) struct RowIndex<'f> {
    pub pitch: Value,
    pub row: Value,
    pub column: Value,
    rows: &'f Pattern,
    columns: &'f Pattern,
}

impl<'f> RowIndex<'f> {
    /// Takes an index apart, if it has this form and no pattern of its own.
    pub fn of(facts: &'f Facts<'_>, index: Value) -> Option<Self> {
        if facts.strides.of(index).is_some() {
            return None;
        }
        let pattern = |value| match facts.representation(value) {
            Representation::Strided(pattern) => Some(pattern),
            Representation::Uniform | Representation::Vector => None,
        };
        let from_terms = |[column, product]: [Value; 2]| {
            let mut factors = operand_orders(facts, Operation::Mul, product)?.into_iter();
            let [row, pitch] = factors
                .find(|&[_, pitch]| facts.representation(pitch) == Representation::Uniform)?;
            Some(Self {
                pitch,
                row,
                column,
                rows: pattern(row)?,
                columns: pattern(column)?,
            })
        };
        let terms = operand_orders(facts, Operation::Add, index)?;
        terms.into_iter().find_map(from_terms)
    }
}

/// The values that an access by rows reads in place of its index. Other statements have none.
pub(super) fn index_parts(facts: &Facts<'_>, stmt: &Stmt) -> Option<[Value; 3]> {
    if !matches!(stmt.kind, StmtKind::Load(_) | StmtKind::Store(_)) {
        return None;
    }
    let index = RowIndex::of(facts, stmt.address().index)?;
    Some([index.column, index.row, index.pitch])
}

/// The two operands of a value, in both orders, if `operation` computes it.
fn operand_orders(
    facts: &Facts<'_>,
    operation: Operation,
    value: Value,
) -> Option<[[Value; 2]; 2]> {
    let stmt = &facts.program.code()[facts.outline.definition(value)?];
    match stmt.args[..] {
        [a, b] if stmt.kind == StmtKind::Compute(operation) => Some([[a, b], [b, a]]),
        _ => None,
    }
}

/// A scalar among the rows of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    row: usize,
    /// Counted from the first access of the row's first column.
    scalar: usize,
}

/// How a group of accesses with one [`RowIndex`] moves its scalars.
pub(super) struct Rows {
    element: Element,
    /// The bytes for each step of the index, and those before the first access.
    scale: u32,
    displacement: u32,
    /// For each access, the place of each lane of a run.
    places: Vec<Vec<Place>>,
    /// How many rows a run has, how many columns, and how many scalars in each row.
    pub count: usize,
    pub columns: usize,
    len: usize,
}

impl Rows {
    /// The rows for accesses at these ascending offsets, unless a gather or a scatter is better.
    /// A run's first lane must have its first row and column, and no two lanes may share a scalar.
    pub fn new(
        index: &RowIndex<'_>,
        scale: u32,
        offsets: &[u32],
        element: Element,
    ) -> Option<Self> {
        let size = element.bits() / 8;
        let displacement = offsets[0];
        let place = |offset: u32, (row, column): (i32, i32)| {
            let bytes = u32::try_from(column).ok()?.checked_mul(scale)?;
            let bytes = bytes.checked_add(offset - displacement)?;
            let place = Place {
                row: row as usize,
                scalar: (bytes / size) as usize,
            };
            let is_near = (0..MOST_ROWS).contains(&row) && place.scalar < MOST_SCALARS_IN_ROW;
            (is_near && bytes.is_multiple_of(size)).then_some(place)
        };
        let lanes = || index.rows.steps().zip(index.columns.steps());
        let of_access = |&offset: &u32| lanes().map(|lane| place(offset, lane)).collect();
        let places: Vec<Vec<Place>> = offsets.iter().map(of_access).collect::<Option<_>>()?;

        let all = places.concat();
        let overlaps = (0..all.len()).any(|n| all[..n].contains(&all[n]));
        let rows = Self {
            element,
            scale,
            displacement,
            count: all.iter().map(|place| place.row + 1).max()?,
            columns: index.columns.steps().max()? as usize + 1,
            len: all.iter().map(|place| place.scalar + 1).max()?,
            places,
        };
        let rows_fit_their_columns =
            rows.len as u64 * u64::from(size) <= rows.columns as u64 * u64::from(scale);
        (!overlaps && rows_fit_their_columns).then_some(rows)
    }

    /// The address of each row of a run, given the index of its first lane.
    pub fn addresses(
        &self,
        ir: &mut IrWriter,
        memory: &IrValue,
        first: &IrValue,
        pitch: &IrValue,
    ) -> Vec<IrValue> {
        let start = ir.offset(memory, u64::from(self.displacement));
        let address = |row: usize| {
            let before = ir.mul(pitch, row as u64);
            let index = ir.add(first, &before);
            let index = ir.zext(&index, LONG);
            let bytes = ir.mul(&index, u64::from(self.scale));
            ir.offset(&start, &bytes)
        };
        (0..self.count).map(address).collect()
    }

    /// `runs` has the addresses of each run's rows. Returns a vector for each access.
    pub fn load(&self, ir: &mut IrWriter, runs: &[Vec<IrValue>]) -> Vec<IrValue> {
        let mut parts = vec![Vec::new(); self.places.len()];
        for addresses in runs {
            let load = |address| ir.load(self.element.vector(self.len), address);
            let rows = addresses.iter().map(load).collect();
            let all = join(ir, rows);
            for (places, parts) in self.places.iter().zip(&mut parts) {
                let lanes = places
                    .iter()
                    .map(|place| place.row * self.len + place.scalar);
                parts.push(ir.shuffle(&all, &all, lanes));
            }
        }
        parts.iter().map(|parts| ir.concatenate(parts)).collect()
    }

    /// Writes a vector of `data` for each access, for the lanes in `mask` or else for all.
    pub fn store(
        &self,
        ir: &mut IrWriter,
        runs: &[Vec<IrValue>],
        data: &[IrValue],
        mask: Option<&IrValue>,
    ) {
        let lanes = data[0].lanes();
        let lanes_in_run = self.places[0].len();
        let all_data = join(ir, data.to_vec());
        // The mask is shuffled at the data's width: LLVM 22 and 23 miscompile some shuffles of bits
        // with zeros.
        let mask = mask.map(|mask| ir.sext(mask, self.element));
        for (run, addresses) in runs.iter().enumerate() {
            for (row, address) in addresses.iter().enumerate() {
                // The access and the lane that write each scalar of the row, if any do.
                let writer = |scalar: usize| {
                    self.places.iter().enumerate().find_map(|(access, places)| {
                        let lane = places
                            .iter()
                            .position(|&own| own == Place { row, scalar })?;
                        Some((access, run * lanes_in_run + lane))
                    })
                };
                let writers: Vec<_> = (0..self.len).map(writer).collect();
                let sources = writers
                    .iter()
                    .map(|writer| writer.map_or(0, |(access, lane)| access * lanes + lane));
                let values = ir.shuffle(&all_data, &all_data, sources);
                let written = match &mask {
                    Some(mask) => {
                        let sources = writers
                            .iter()
                            .map(|writer| writer.map_or(lanes, |(_, lane)| lane));
                        let moved = ir.shuffle(mask, &mask.ty.int(0), sources);
                        ir.compare("slt", &moved, 0)
                    }
                    None if writers.contains(&None) => {
                        IrValue::ints(BOOL, writers.iter().map(|writer| writer.is_some().into()))
                    }
                    None => {
                        ir.store(address, &values);
                        continue;
                    }
                };
                ir.store_masked(address, &written, &values);
            }
        }
    }
}

/// Vectors of one length as a single vector, perhaps with spare lanes at its end.
fn join(ir: &mut IrWriter, mut vectors: Vec<IrValue>) -> IrValue {
    let spare = vectors[0].clone();
    vectors.resize(vectors.len().next_power_of_two(), spare);
    ir.concatenate(&vectors)
}
