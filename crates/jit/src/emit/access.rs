//! Loads and stores of buffers and workgroup memory.
//!
//! Neighbouring accesses with one index, such as a vector's components, are emitted together. They
//! take the first of these ways that suits their index:
//!
//! | The index | The scalars move |
//! | --- | --- |
//! | Is uniform | Once for the gang. |
//! | Has a stride pattern | Through [windows](super::windows). |
//! | Is `column + row * pitch` | In [rows](super::rows). |
//! | Is anything else | By a gather or a scatter, with a bounds test for each lane. |
//!
//! Windows and rows need only one scalar test for each run, that all its bytes are in bounds. If
//! that fails, a [fallback](super::fallback) is called.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::Pattern;
use spirula_lanes::{Access, Space, Stmt, StmtKind, Value};

use super::bounds::{Addresses, Direction, Extent};
use super::fallback::{self, Fallback};
use super::rows::{RowIndex, Rows};
use super::windows::{Unwritten, Windows};
use super::{Emitter, element};
use crate::ir::{BOOL, Element, IrValue, LONG, Odds, Temporary, WORD};

/// The most accesses that are emitted together.
const MAX_ACCESSES: usize = 8;
/// Their offsets are less than this many bytes apart.
const MAX_SPREAD: u32 = 64;

/// Accesses that differ only in their offsets and their data.
struct Accesses {
    /// The first of them.
    access: Access,
    direction: Direction,
    index: Value,
    /// The offset of each, ascending.
    offsets: Vec<u32>,
    element: Element,
    extent: Extent,
    /// The active lanes whose guard is true, or `None` for all.
    mask: Option<IrValue>,
    /// For stores, what each writes.
    data: Vec<IrValue>,
}

impl Accesses {
    /// The byte after their last, at index 0.
    fn end(&self) -> u64 {
        u64::from(self.offsets[self.offsets.len() - 1]) + self.element.bytes()
    }
}

/// The type that holds a scalar in memory.
pub(super) fn stored_element(width: Width) -> Element {
    match width {
        Width::Bool => WORD,
        _ => element(width),
    }
}

impl Emitter<'_> {
    /// Emits the load or store that `code` starts with, and those after it that can go with it.
    /// Returns how many.
    pub(super) fn accesses(&mut self, code: &[Stmt], access: Access) -> usize {
        let offsets = self.neighbouring_offsets(code, access);
        let stmts = &code[..offsets.len()];
        let first = &stmts[0];
        let address = first.address();
        let width = self.facts.program.access_width(first);
        let element = stored_element(width);
        let direction = match first.kind {
            StmtKind::Store(_) => Direction::Write,
            _ => Direction::Read,
        };
        if access.watched {
            // Another thread may have written it, so LLVM must not reuse what was last read.
            self.ir
                .line(format_args!(r#"fence syncscope("singlethread") seq_cst"#));
        }
        let extent = self.extent(access.space, address.allocation, direction);
        let guard = self.guard(first);
        let mask = self.guarded_lanes(guard.as_ref());
        let mask = mask.map(|mask| self.ir.splat(&mask, Some(self.facts.gangs.lanes)));
        let is_uniform =
            self.facts.is_uniform(address.allocation) && self.facts.is_uniform(address.index);
        let mut data = Vec::new();
        for value in stmts.iter().filter_map(Stmt::data) {
            let value = if is_uniform {
                self.get(value)
            } else {
                self.vector(value)
            };
            data.push(self.ir.zext(&value, element));
        }
        let accesses = Accesses {
            access,
            direction,
            index: address.index,
            offsets,
            element,
            extent,
            mask,
            data,
        };

        let loaded = match direction {
            _ if !is_uniform => self.varying_accesses(&accesses),
            Direction::Read => self.uniform_loads(&accesses),
            Direction::Write => {
                self.uniform_stores(&accesses);
                Vec::new()
            }
        };
        for (stmt, mut value) in stmts.iter().zip(loaded) {
            if let Some(guard) = &guard {
                value = self.ir.select(guard, &value, 0);
            }
            if width == Width::Bool {
                value = self.ir.compare("ne", &value, 0);
            }
            self.set(stmt.results[0], &value);
        }
        stmts.len()
    }

    /// The offsets of the statements at the start of `code` that can be emitted together.
    fn neighbouring_offsets(&self, code: &[Stmt], access: Access) -> Vec<u32> {
        let program = self.facts.program;
        let first = &code[0];
        let mut offsets = vec![access.offset];
        for stmt in code.iter().take(MAX_ACCESSES).skip(1) {
            let other = match (first.kind, stmt.kind) {
                (StmtKind::Load(_), StmtKind::Load(other))
                | (StmtKind::Store(_), StmtKind::Store(other)) => other,
                _ => break,
            };
            let is_alike = other.at(access.offset) == access
                && stmt.address().values() == first.address().values()
                && program.access_width(stmt) == program.access_width(first);
            let follows = other.offset > offsets[offsets.len() - 1]
                && other.offset - access.offset < MAX_SPREAD;
            if !is_alike || !follows {
                break;
            }
            offsets.push(other.offset);
        }
        offsets
    }

    /// Whether all of the bytes are in bounds, at any index that any lane can have.
    fn always_fit(&self, accesses: &Accesses) -> bool {
        let greatest_index = self.facts.upper_bound(accesses.index);
        let end = greatest_index * u64::from(accesses.access.scale) + accesses.end();
        accesses
            .extent
            .fixed_size
            .is_some_and(|size| end <= size.into())
    }

    /// Where the one of the accesses with this offset goes, for the lanes in `mask`.
    fn addresses_at(
        &mut self,
        accesses: &Accesses,
        offset: u32,
        index: &IrValue,
        mask: Option<&IrValue>,
    ) -> Addresses {
        let access = accesses.access.at(offset);
        self.addresses(&accesses.extent, access, accesses.element, index, mask)
    }

    fn uniform_loads(&mut self, accesses: &Accesses) -> Vec<IrValue> {
        let index = self.get(accesses.index);
        let load_all = |this: &mut Self, tests_each: bool| {
            let mut values = Vec::new();
            for &offset in &accesses.offsets {
                let Addresses {
                    mut pointers,
                    valid,
                } = this.addresses_at(accesses, offset, &index, None);
                if tests_each {
                    pointers = this.ir.redirect(&pointers, &valid, Temporary::Zeros);
                }
                values.push(this.ir.load(accesses.element.scalar(), &pointers));
            }
            values
        };
        let untested = |this: &mut Self| load_all(this, false);
        let tested = |this: &mut Self| load_all(this, true);
        if self.always_fit(accesses) {
            return untested(self);
        }
        if accesses.offsets.len() == 1 {
            return tested(self);
        }
        let all_fit = self.is_inside(
            &accesses.extent,
            &index,
            accesses.access.scale,
            accesses.end(),
        );
        self.if_else(&all_fit, Odds::Likely, untested, tested)
    }

    /// Only the highest lane's stores are made, since they would overwrite the others'.
    fn uniform_stores(&mut self, accesses: &Accesses) {
        let index = self.get(accesses.index);
        let always_fit = self.always_fit(accesses);
        let after = self.ir.new_block();
        let mut highest_lane = WORD.scalar().int(self.lanes() as u64 - 1);
        if let Some(mask) = &accesses.mask {
            let has_lanes = self.ir.any(mask);
            let bits = self.ir.mask_bits(mask);
            self.ir.continue_if(&has_lanes, after, Odds::Unknown);
            let lanes_above = self.ir.total_intrinsic("ctlz", &bits);
            let lanes_above = self.ir.resize("zext", &lanes_above, WORD);
            highest_lane = self.ir.sub(&highest_lane, &lanes_above);
        }
        for (&offset, data) in accesses.offsets.iter().zip(&accesses.data) {
            let Addresses {
                mut pointers,
                valid,
            } = self.addresses_at(accesses, offset, &index, None);
            if !always_fit {
                pointers = self.ir.redirect(&pointers, &valid, Temporary::Sink);
            }
            let value = self.ir.extract(data, &highest_lane);
            self.ir.store(&pointers, &value);
        }
        self.ir.fall_into(after);
    }

    /// Returns a vector for each load, and nothing for stores. So do the ways that it picks from.
    fn varying_accesses(&mut self, accesses: &Accesses) -> Vec<IrValue> {
        let facts = self.facts;
        let scale = accesses.access.scale;
        let Accesses {
            ref offsets,
            element,
            direction,
            index,
            ..
        } = *accesses;
        if accesses.extent.size.is_scalar() {
            if let Some(pattern) = facts.strides.of(index)
                && let Some(windows) =
                    Windows::new(facts, pattern, scale, offsets, element, direction)
            {
                return self.through_windows(accesses, pattern, &windows);
            }
            if let Some(index) = RowIndex::of(facts, index)
                && let Some(rows) = Rows::new(&index, scale, offsets, element)
            {
                return self.in_rows(accesses, &index, &rows);
            }
        }
        self.gather_or_scatter(accesses)
    }

    fn through_windows(
        &mut self,
        accesses: &Accesses,
        pattern: &Pattern,
        windows: &Windows,
    ) -> Vec<IrValue> {
        let first_indices = self.first_lanes(accesses.index);
        let fast_path = |this: &mut Self| {
            let mut runs = Vec::new();
            for first in &first_indices {
                // The first lane's index may be below zero, if only other lanes take part.
                let first = this.ir.sext(first, LONG);
                let bytes = this.ir.mul(&first, u64::from(accesses.access.scale));
                runs.push(this.ir.offset(&accesses.extent.start, &bytes));
            }
            if accesses.direction == Direction::Read {
                return windows.load(&mut this.ir, &runs);
            }
            if accesses.access.space == Space::Workgroup && !this.facts.has_mask_registers() {
                let mask = accesses.mask.as_ref();
                windows.store(
                    &mut this.ir,
                    &runs,
                    &accesses.data,
                    mask,
                    Unwritten::Rewritten,
                );
            } else {
                this.store_avoiding_mask(accesses, |this, mask| {
                    windows.store(
                        &mut this.ir,
                        &runs,
                        &accesses.data,
                        mask,
                        Unwritten::Untouched,
                    );
                });
            }
            Vec::new()
        };
        let are_inside = (!self.always_fit(accesses))
            .then(|| self.are_runs_inside(accesses, pattern, &first_indices));
        // A pattern that is not exact is a guess, as for an index that has been clamped.
        let is_as_guessed = (!pattern.is_exact()).then(|| {
            let guess = self.expand(&first_indices, pattern);
            let actual = self.vector(accesses.index);
            let is_same = self.ir.compare("eq", &guess, &actual);
            self.ir.all(&is_same)
        });
        match self
            .ir
            .intersect(are_inside.as_ref(), is_as_guessed.as_ref())
        {
            Some(is_safe) => self.if_else(&is_safe, Odds::Likely, fast_path, |this| {
                this.call_fallback(accesses)
            }),
            None => fast_path(self),
        }
    }

    /// Whether every lane's bytes are in bounds, if the indices follow the pattern.
    fn are_runs_inside(
        &mut self,
        accesses: &Accesses,
        pattern: &Pattern,
        first_indices: &[IrValue],
    ) -> IrValue {
        let scale = accesses.access.scale;
        let least_step = pattern.steps().min().unwrap_or(0);
        let greatest_step = pattern.steps().max().unwrap_or(0);
        let span = u64::from(greatest_step.abs_diff(least_step)) * u64::from(scale);
        let count = self.index_count(&accesses.extent, scale, span + accesses.end());
        let mut all_inside = BOOL.scalar().int(1);
        for first in first_indices {
            let lowest = self.ir.add(first, least_step as u64);
            let is_inside = self.ir.compare("ult", &lowest, &count);
            all_inside = self.ir.and(&all_inside, &is_inside);
        }
        all_inside
    }

    fn in_rows(&mut self, accesses: &Accesses, index: &RowIndex<'_>, rows: &Rows) -> Vec<IrValue> {
        let scale = accesses.access.scale;
        let pitch = self.get(index.pitch);
        // Rows must not overlap, or the order of their stores would matter.
        let mut is_safe = self.ir.compare("uge", &pitch, rows.columns as u64);
        let row_bytes = (rows.columns as u64 - 1) * u64::from(scale) + accesses.end();
        let count = self.index_count(&accesses.extent, scale, row_bytes);
        let count = self.ir.zext(&count, LONG);
        let wide_pitch = self.ir.zext(&pitch, LONG);
        let to_last_row = self.ir.mul(&wide_pitch, rows.count as u64 - 1);
        let first_rows = self.first_lanes(index.row);
        let first_columns = self.first_lanes(index.column);
        let mut runs = Vec::new();
        for (row, column) in first_rows.iter().zip(&first_columns) {
            let row_start = self.ir.mul(row, &pitch);
            let first = self.ir.add(&row_start, column);
            let wide_first = self.ir.zext(&first, LONG);
            let last_row = self.ir.add(&wide_first, &to_last_row);
            let is_inside = self.ir.compare("ult", &last_row, &count);
            is_safe = self.ir.and(&is_safe, &is_inside);
            runs.push(rows.addresses(&mut self.ir, &accesses.extent.start, &first, &pitch));
        }

        let fast_path = |this: &mut Self| {
            if accesses.direction == Direction::Read {
                return rows.load(&mut this.ir, &runs);
            }
            this.store_avoiding_mask(accesses, |this, mask| {
                rows.store(&mut this.ir, &runs, &accesses.data, mask);
            });
            Vec::new()
        };
        self.if_else(&is_safe, Odds::Likely, fast_path, |this| {
            this.call_fallback(accesses)
        })
    }

    /// Calls `store` with the accesses' mask. A masked store is slow on a processor with no mask
    /// registers, so there a full mask gets a copy of the code that uses none.
    fn store_avoiding_mask(
        &mut self,
        accesses: &Accesses,
        store: impl Fn(&mut Self, Option<&IrValue>),
    ) {
        let mask = accesses.mask.as_ref();
        let Some(slow_mask) = mask.filter(|_| !self.facts.has_mask_registers()) else {
            return store(self, mask);
        };
        let is_full = self.ir.all(slow_mask);
        let branch = |this: &mut Self, mask: Option<&IrValue>| {
            store(this, mask);
            Vec::new()
        };
        self.if_else(
            &is_full,
            Odds::Unknown,
            |this| branch(this, None),
            |this| branch(this, mask),
        );
    }

    fn gather_or_scatter(&mut self, accesses: &Accesses) -> Vec<IrValue> {
        let indices = self.vector(accesses.index);
        let mut loaded = Vec::new();
        for (number, &offset) in accesses.offsets.iter().enumerate() {
            let Addresses { pointers, valid } =
                self.addresses_at(accesses, offset, &indices, accesses.mask.as_ref());
            match accesses.direction {
                Direction::Read => loaded.push(self.ir.gather(&pointers, &valid, accesses.element)),
                Direction::Write => self.ir.scatter(&pointers, &valid, &accesses.data[number]),
            }
        }
        loaded
    }

    fn call_fallback(&mut self, accesses: &Accesses) -> Vec<IrValue> {
        let indices = self.vector(accesses.index);
        let mask_bits = match &accesses.mask {
            Some(mask) => self.ir.mask_bits(mask),
            None => Element::Int(indices.lanes() as u32).scalar().int(u64::MAX),
        };
        let fallback = Fallback {
            direction: accesses.direction,
            element: accesses.element,
        };
        self.fallbacks.insert(fallback);
        let mut loaded = Vec::new();
        for (number, &offset) in accesses.offsets.iter().enumerate() {
            let arguments = fallback::Arguments {
                extent: &accesses.extent,
                scale: accesses.access.scale,
                offset,
                mask_bits: &mask_bits,
                indices: &indices,
                data: accesses.data.get(number),
            };
            loaded.extend(fallback.call(&mut self.ir, &arguments));
        }
        loaded
    }
}
