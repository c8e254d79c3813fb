//! Loads and stores of buffers and workgroup memory.
//!
//! Neighbouring accesses with one index, such as a vector's components, are emitted together. Where the index has a
//! pattern, one scalar test for each run shows that all its bytes are in bounds, and they move through
//! [windows](super::windows). Otherwise, or if the test fails, each lane is checked and they are gathered or scattered.

use spirula_ir::scalar::Width;
use spirula_lanes::analysis::Pattern;
use spirula_lanes::{Access, Backing, Space, Stmt, StmtKind, Value};

use spirula_runtime::{SEGMENT_LEN, array_segments};

use super::rows::{RowIndex, Rows};
use super::windows::Windows;
use super::{Emitter, element};
use crate::environment;
use crate::facts::Held;
use crate::text::{BOOL, Element, LONG, Odds, Text, Val, WORD};

/// The most accesses that are emitted together, and the most bytes between their offsets.
const GROUP: usize = 8;
const GROUP_BYTES: u32 = 64;
/// The bytes in an extent, and in a reference to a table of them.
const TABLE_ENTRY_BYTES: u64 = size_of::<spirula_runtime::Extent>() as u64;

/// An allocation. Both parts are vectors if it differs from lane to lane.
pub(super) struct Extent {
    /// Its first byte; for private memory, that byte's number.
    pub start: Val,
    pub size: Val,
    /// Its size, if the program fixes that.
    pub fixed_size: Option<u32>,
}

/// Accesses that differ only in their offsets and their data.
struct Group<'g> {
    stmts: &'g [Stmt],
    access: Access,
    offsets: Vec<u32>,
    element: Element,
    extent: Extent,
    /// The active lanes whose guard is true, or `None` for all.
    mask: Option<Val>,
    /// For stores, what each writes.
    data: Vec<Val>,
}

/// The type that holds a scalar in memory.
pub(super) fn stored(width: Width) -> Element {
    if width == Width::Bool {
        WORD
    } else {
        element(width)
    }
}

/// Reads for the lanes in `valid`, and gives the others zero.
pub(super) fn gather(
    t: &mut Text,
    pointers: &Val,
    valid: &Val,
    element: Element,
    has_masks: bool,
) -> Val {
    let ty = pointers.ty.of(element);
    let one = WORD.scalar().int(1);
    let name = format!("masked.gather.{}.{}", ty.suffix(), pointers.ty.suffix());
    // Without mask registers LLVM would branch for each lane.
    let (pointers, mask) = if has_masks {
        (pointers.clone(), valid.clone())
    } else {
        (or_spare(t, pointers, valid, false), valid.ty.int(1))
    };
    t.intrinsic(Some(ty), &name, &[&pointers, &one, &mask, &ty.int(0)])
        .expect("it has a result")
}

/// Writes for the lanes in `valid`, from the lowest.
pub(super) fn scatter(t: &mut Text, pointers: &Val, valid: &Val, values: &Val, has_masks: bool) {
    let name = format!(
        "masked.scatter.{}.{}",
        values.ty.suffix(),
        pointers.ty.suffix()
    );
    let one = WORD.scalar().int(1);
    let (pointers, mask) = if has_masks {
        (pointers.clone(), valid.clone())
    } else {
        (or_spare(t, pointers, valid, true), valid.ty.int(1))
    };
    t.intrinsic(None, &name, &[values, &pointers, &one, &mask]);
}

/// The pointers where they are valid, and elsewhere that of a word of zeros, or of one that is never read.
fn or_spare(t: &mut Text, pointers: &Val, valid: &Val, writes: bool) -> Val {
    let spare = t.buffer(LONG.scalar(), writes.into());
    t.select(valid, pointers, &spare)
}

impl Emitter<'_> {
    pub(super) fn extent(&mut self, space: Space, allocation: Value, writes: bool) -> Extent {
        let program = self.facts.program;
        let size_at = if writes { 12 } else { 8 };
        let region = program
            .constant(allocation)
            .filter(|_| space != Space::Device)
            .map(|region| region as usize);
        let backing =
            region.and_then(|region| Some((region, &program.regions().get(region)?.backing)));
        let (entry, fixed_size) = match (backing, space) {
            (Some((region, &Backing::Private(size))), Space::Private)
            | (Some((region, &Backing::Workgroup(size))), Space::Workgroup) => {
                let start = LONG.scalar().int(self.facts.placement.start(region).into());
                let start = if space == Space::Workgroup {
                    self.t.offset(&self.shared, &start)
                } else {
                    start
                };
                return Extent {
                    start,
                    size: WORD.scalar().int(size.into()),
                    fixed_size: Some(size),
                };
            }
            (Some((region, backing)), Space::Buffer | Space::Constant) => {
                let size = if let (Backing::Table(bytes), false) = (backing, writes) {
                    Some(bytes.len() as u32)
                } else {
                    None
                };
                let entry = environment::region_extent(program, region) * 8;
                (self.t.offset(&self.environment, entry), size)
            }
            _ => (self.find_extent(space, allocation), None),
        };
        let is_host = !matches!(space, Space::Private | Space::Workgroup);
        let start = self.entry_field(&entry, 0, if is_host { Element::Pointer } else { LONG });
        let size = self.entry_field(&entry, size_at, WORD);
        Extent {
            start: if space == Space::Workgroup {
                self.t.offset(&self.shared, &start)
            } else {
                start
            },
            size,
            fixed_size,
        }
    }

    /// The address of the [`spirula_runtime::Extent`] of an allocation that is not a constant.
    fn find_extent(&mut self, space: Space, allocation: Value) -> Val {
        let program = self.facts.program;
        let number = self.get(allocation);
        let is_host = matches!(space, Space::Buffer | Space::Constant);
        let last_segment = array_segments(program).flatten().last().filter(|_| is_host);
        let definition = self.facts.outline.definition(allocation);
        let word = |index: u64| LONG.scalar().int(index * 8);
        // Where the reference to the table is in the environment, and the index into that table.
        let (reference, index) = match (definition.map(|at| program.code()[at].kind), last_segment)
        {
            _ if space == Space::Device => (
                word(environment::table_reference(space)),
                self.t.binary("sub", &number, 1),
            ),
            (_, None) => (word(environment::table_reference(space)), number),
            (Some(StmtKind::Descriptor(region)), _) => {
                let segment = self.segment_of(region);
                let index = self
                    .t
                    .binary("sub", &number, u64::from(segment * SEGMENT_LEN));
                (
                    word(environment::segment_reference(program, segment)),
                    index,
                )
            }
            (_, Some(last_segment)) => {
                let segment = self.t.binary("udiv", &number, u64::from(SEGMENT_LEN));
                let empty_segment = segment.ty.int(u64::from(last_segment) + 1);
                let segment = self.t.function("umin", &[&segment, &empty_segment]);
                let bytes = self.t.binary("mul", &segment, TABLE_ENTRY_BYTES);
                let first = environment::segment_reference(program, 0) * 8;
                let index = self.t.binary("urem", &number, u64::from(SEGMENT_LEN));
                (self.t.binary("add", &bytes, first), index)
            }
        };
        let reference = self.t.offset(&self.environment, &reference);
        let table = self.entry_field(&reference, 0, Element::Pointer);
        let last = self.entry_field(&reference, 8, WORD);
        let last = self.t.splat(&last, index.ty.lanes);
        let index = self.t.function("umin", &[&index, &last]);
        let bytes = self.t.binary("mul", &index, TABLE_ENTRY_BYTES);
        self.t.offset(&table, &bytes)
    }

    /// The segment of allocation numbers that the descriptor array in a region has.
    pub(super) fn segment_of(&self, region: u32) -> u32 {
        let segment = array_segments(self.facts.program).nth(region as usize);
        segment
            .flatten()
            .expect("the region holds a descriptor array")
    }

    /// Reads a field of an extent or of a table reference, or of one for each lane.
    fn entry_field(&mut self, entry: &Val, at: u64, element: Element) -> Val {
        let pointer = self.t.offset(entry, at);
        if pointer.ty.lanes.is_none() {
            return self.t.load_fixed(element.scalar(), &pointer);
        }
        let all = pointer.ty.of(BOOL).int(1);
        gather(&mut self.t, &pointer, &all, element, true)
    }

    /// How many indices leave the bytes up to `end`, past the index's own, inside the allocation.
    pub(super) fn index_count(&mut self, extent: &Extent, scale: u32, end: u64) -> Val {
        let Some(end) = u32::try_from(end).ok().filter(|&end| end <= 1 << 31) else {
            return extent.size.ty.int(0);
        };
        let fits = self.t.compare("uge", &extent.size, u64::from(end));
        let room = self.t.binary("sub", &extent.size, u64::from(end));
        let last = self.t.binary("udiv", &room, u64::from(scale));
        let count = self.t.binary("add", &last, 1);
        self.t.select(&fits, &count, 0)
    }

    /// Whether the bytes up to `end`, past an index's own, are inside the allocation.
    fn is_inside(&mut self, extent: &Extent, index: &Val, scale: u32, end: u64) -> Val {
        if index.ty.lanes.is_some() || extent.size.ty.lanes.is_some() {
            let count = self.index_count(extent, scale, end);
            return self.t.compare("ult", index, &count);
        }
        // A scalar has room for the whole product, which saves dividing for each offset.
        let [index, size] = [index, &extent.size].map(|it| self.t.cast("zext", it, LONG));
        let bytes = self.t.binary("mul", &index, u64::from(scale.min(1 << 31)));
        let last = self.t.binary("sub", &size, end);
        self.t.compare("sle", &bytes, &last)
    }

    /// An access's guard, or `None` if it is always true.
    pub(super) fn guard(&mut self, stmt: &Stmt) -> Option<Val> {
        (self.facts.program.constant(stmt.args[Access::GUARD]) != Some(1))
            .then(|| self.get(stmt.args[Access::GUARD]))
    }

    /// The address for each index, and whether it is in bounds and its lane is in `mask`.
    pub(super) fn addresses(
        &mut self,
        extent: &Extent,
        access: Access,
        element: Element,
        index: &Val,
        mask: Option<Val>,
    ) -> (Val, Val) {
        let inside = self.is_inside(
            extent,
            index,
            access.scale,
            u64::from(access.offset) + u64::from(element.bits() / 8),
        );
        let start = self.t.offset(&extent.start, u64::from(access.offset));
        let bytes = self.t.binary("mul", index, u64::from(access.scale));
        (
            self.t.offset(&start, &bytes),
            self.t
                .both(Some(inside), mask)
                .expect("there is a condition"),
        )
    }

    /// Emits the load or store that `code` starts with, and those after it that can go with it. Returns how many.
    pub(super) fn accesses(&mut self, code: &[Stmt]) -> usize {
        let program = self.facts.program;
        let first = &code[0];
        let access = first.kind.access().expect("it is an access");
        let width = program.access_width(first);
        let stores = first.results.is_empty();
        let mut offsets = Vec::new();
        for stmt in code.iter().take(GROUP) {
            let (StmtKind::Load(other) | StmtKind::Store(other)) = stmt.kind else {
                break;
            };
            let alike =
                other.at(access.offset) == access && stmt.results.len() == first.results.len();
            let follows = offsets.last().is_none_or(|&last| {
                other.offset > last && other.offset - access.offset < GROUP_BYTES
            });
            if !(alike
                && follows
                && stmt.args[..Access::DATA] == first.args[..Access::DATA]
                && program.access_width(stmt) == width)
            {
                break;
            }
            offsets.push(other.offset);
        }
        if access.watched {
            // Another thread may have written it since it was last read.
            self.t
                .line(format_args!(r#"fence syncscope("singlethread") seq_cst"#));
        }
        let stmts = &code[..offsets.len()];
        let element = stored(width);
        let extent = self.extent(access.space, first.args[Access::ALLOCATION], stores);
        let guard = self.guard(first);
        let is_uniform = first.args[..Access::GUARD]
            .iter()
            .all(|&arg| self.facts.held(arg) == Held::Uniform);
        let active = self.active();
        let mask = self
            .t
            .both(active, guard.clone())
            .map(|mask| self.t.splat(&mask, Some(self.facts.gangs.lanes)));
        let datum = |stmt: &Stmt| {
            let value = if is_uniform {
                self.get(stmt.args[Access::DATA])
            } else {
                self.vector(stmt.args[Access::DATA])
            };
            self.t.cast("zext", &value, element)
        };
        let data = stmts.iter().filter(|_| stores).map(datum).collect();
        let group = Group {
            stmts,
            access,
            offsets,
            element,
            extent,
            mask,
            data,
        };
        let values = match is_uniform {
            true if stores => self.uniform_stores(&group),
            true => self.uniform_loads(&group),
            false => self.varying(&group),
        };
        for (stmt, value) in stmts.iter().zip(values) {
            let value = guard
                .as_ref()
                .map_or(value.clone(), |guard| self.t.select(guard, &value, 0));
            let value = if width == Width::Bool {
                self.t.compare("ne", &value, 0)
            } else {
                value
            };
            self.set(stmt.results[0], &value);
        }
        stmts.len()
    }

    /// Whether all of a group's bytes are in bounds at any index that any lane can have.
    fn always_fits(&self, group: &Group<'_>) -> bool {
        let greatest = self.facts.upper_bound(group.stmts[0].args[Access::INDEX]);
        let fits =
            |size: u32| greatest * u64::from(group.access.scale) + group.end() <= size.into();
        group.extent.fixed_size.is_some_and(fits)
    }

    fn uniform_loads(&mut self, group: &Group<'_>) -> Vec<Val> {
        let index = self.get(group.stmts[0].args[Access::INDEX]);
        let fits = self.always_fits(group);
        let load = |this: &mut Self, checked: bool| {
            let each = |&offset: &u32| {
                let (pointer, valid) = this.addresses(
                    &group.extent,
                    group.access.at(offset),
                    group.element,
                    &index,
                    None,
                );
                let pointer = if checked {
                    or_spare(&mut this.t, &pointer, &valid, false)
                } else {
                    pointer
                };
                this.t.load(group.element.scalar(), &pointer)
            };
            Vec::from_iter(group.offsets.iter().map(each))
        };
        if fits || group.offsets.len() == 1 {
            return load(self, !fits);
        }
        let inside = self.is_inside(&group.extent, &index, group.access.scale, group.end());
        self.either(
            &inside,
            Odds::Likely,
            |this| load(this, false),
            |this| load(this, true),
        )
    }

    /// Only the highest lane's stores are made, since they would overwrite the others'.
    fn uniform_stores(&mut self, group: &Group<'_>) -> Vec<Val> {
        let index = self.get(group.stmts[0].args[Access::INDEX]);
        let fits = self.always_fits(group);
        let after = self.t.new_block();
        let mut highest = WORD.scalar().int(self.lanes() as u64 - 1);
        if let Some(mask) = &group.mask {
            let any = self.t.any(mask);
            let bits = self.t.mask_bits(mask);
            self.t.unless(&any, after, Odds::Unknown);
            let above = self.t.function("ctlz", &[&bits, &BOOL.scalar().int(0)]);
            let above = self.t.resize("zext", &above, WORD);
            highest = self.t.binary("sub", &highest, &above);
        }
        for (&offset, data) in group.offsets.iter().zip(&group.data) {
            let (pointer, valid) = self.addresses(
                &group.extent,
                group.access.at(offset),
                group.element,
                &index,
                None,
            );
            let pointer = if fits {
                pointer
            } else {
                or_spare(&mut self.t, &pointer, &valid, true)
            };
            let value = self.t.extract(data, &highest);
            self.t.store(&pointer, &value);
        }
        self.t.enter(after);
        Vec::new()
    }

    /// What one of two pieces of code gives.
    pub(super) fn either(
        &mut self,
        condition: &Val,
        odds: Odds,
        yes: impl FnOnce(&mut Self) -> Vec<Val>,
        no: impl FnOnce(&mut Self) -> Vec<Val>,
    ) -> Vec<Val> {
        let otherwise = self.t.new_block();
        let after = self.t.new_block();
        self.t.unless(condition, otherwise, odds);
        let values = yes(self);
        let variables = Vec::from_iter(values.iter().map(|value| self.t.scratch(value.ty)));
        variables
            .iter()
            .zip(&values)
            .for_each(|(variable, value)| self.t.store(variable, value));
        self.t.jump(after);
        self.t.start(otherwise);
        variables
            .iter()
            .zip(no(self))
            .for_each(|(variable, value)| self.t.store(variable, &value));
        self.t.enter(after);
        variables
            .iter()
            .zip(&values)
            .map(|(variable, value)| self.t.load(value.ty, variable))
            .collect()
    }

    fn varying(&mut self, group: &Group<'_>) -> Vec<Val> {
        let facts = self.facts;
        let index = group.stmts[0].args[Access::INDEX];
        let pattern = facts
            .strides
            .of(index)
            .filter(|_| group.extent.size.ty.lanes.is_none());
        let windows = pattern.and_then(|pattern| {
            Some((
                pattern,
                Windows::new(
                    facts,
                    pattern,
                    group.access.scale,
                    &group.offsets,
                    group.element,
                    !group.data.is_empty(),
                )?,
            ))
        });
        let Some((pattern, windows)) = windows else {
            return self
                .by_rows(group)
                .unwrap_or_else(|| self.gather_or_scatter(group));
        };
        let firsts = self.firsts(index);
        let through_windows = |this: &mut Self| {
            let start = |first: &Val| {
                // The first lane's index may be below zero, if others' are.
                let first = this.t.cast("sext", first, LONG);
                let bytes = this.t.binary("mul", &first, u64::from(group.access.scale));
                this.t.offset(&group.extent.start, &bytes)
            };
            let starts = Vec::from_iter(firsts.iter().map(start));
            if group.data.is_empty() {
                return windows.load(&mut this.t, &starts);
            }
            this.store_windows(&windows, &starts, group);
            Vec::new()
        };
        let inside = (!self.always_fits(group)).then(|| self.runs_inside(group, pattern, &firsts));
        let as_guessed = (!pattern.is_exact()).then(|| {
            let steps = Val::ints(WORD, pattern.steps().map(i64::from));
            let runs = Vec::from_iter(
                firsts
                    .iter()
                    .map(|first| self.t.binary("add", first, &steps)),
            );
            let guess = self.t.concatenate(&runs);
            let actual = self.vector(index);
            let same = self.t.compare("eq", &guess, &actual);
            self.t.all(&same)
        });
        match self.t.both(inside, as_guessed) {
            Some(fits) => self.either(&fits, Odds::Likely, through_windows, |this| {
                this.call_helper(group)
            }),
            None => through_windows(self),
        }
    }

    /// Moves a group's scalars in [rows](super::rows), if its index has the form for that.
    fn by_rows(&mut self, group: &Group<'_>) -> Option<Vec<Val>> {
        let facts = self.facts;
        let index = RowIndex::of(facts, group.stmts[0].args[Access::INDEX])?;
        let scale = group.access.scale;
        let rows = Rows::new(&index, scale, &group.offsets, group.element);
        let rows = rows.filter(|_| group.extent.size.ty.lanes.is_none())?;

        // Rows must not overlap, or the order of their stores would matter.
        let pitch = self.get(index.pitch);
        let mut fits = self.t.compare("uge", &pitch, rows.columns as u64);
        let row_bytes = (rows.columns as u64 - 1) * u64::from(scale) + group.end();
        let count = self.index_count(&group.extent, scale, row_bytes);
        let [count, wide_pitch] = [&count, &pitch].map(|word| self.t.cast("zext", word, LONG));
        let to_last_row = self.t.binary("mul", &wide_pitch, rows.count as u64 - 1);
        let mut runs = Vec::new();
        for (row, column) in self
            .firsts(index.row)
            .iter()
            .zip(&self.firsts(index.column))
        {
            let row_start = self.t.binary("mul", row, &pitch);
            let first = self.t.binary("add", &row_start, column);
            let wide_first = self.t.cast("zext", &first, LONG);
            let last_row = self.t.binary("add", &wide_first, &to_last_row);
            let is_inside = self.t.compare("ult", &last_row, &count);
            fits = self.t.binary("and", &fits, &is_inside);
            runs.push(rows.addresses(&mut self.t, &group.extent.start, &first, &pitch));
        }

        let store = |this: &mut Self, mask: Option<&Val>| {
            rows.store(&mut this.t, &runs, &group.data, mask);
            Vec::new()
        };
        let through_rows = |this: &mut Self| match &group.mask {
            _ if group.data.is_empty() => rows.load(&mut this.t, &runs),
            // A masked store is slow on a processor with no mask registers.
            Some(mask) if !facts.has_mask_registers() => {
                let all = this.t.all(mask);
                this.either(
                    &all,
                    Odds::Unknown,
                    |this| store(this, None),
                    |this| store(this, Some(mask)),
                )
            }
            mask => store(this, mask.as_ref()),
        };
        Some(self.either(&fits, Odds::Likely, through_rows, |this| {
            this.call_helper(group)
        }))
    }

    fn store_windows(&mut self, windows: &Windows, starts: &[Val], group: &Group<'_>) {
        // A masked store is slow on a processor with no mask registers.
        let avoid_masks = !self.facts.has_mask_registers();
        let alone = group.access.space == Space::Workgroup;
        let store = |this: &mut Self, mask: Option<&Val>| {
            windows.store(&mut this.t, starts, &group.data, mask, avoid_masks && alone);
            Vec::new()
        };
        match &group.mask {
            Some(mask) if avoid_masks && !alone => {
                let all = self.t.all(mask);
                self.either(
                    &all,
                    Odds::Unknown,
                    |this| store(this, None),
                    |this| store(this, Some(mask)),
                )
            }
            mask => store(self, mask.as_ref()),
        };
    }

    /// Whether every lane's bytes are in bounds, if the indices follow the pattern.
    fn runs_inside(&mut self, group: &Group<'_>, pattern: &Pattern, firsts: &[Val]) -> Val {
        let least = pattern.steps().min().unwrap_or(0);
        let greatest = pattern.steps().max().unwrap_or(0);
        let span = u64::from(greatest.abs_diff(least)) * u64::from(group.access.scale);
        let count = self.index_count(&group.extent, group.access.scale, span + group.end());
        firsts.iter().fold(BOOL.scalar().int(1), |all, first| {
            let lowest = self.t.binary("add", first, least as u64);
            let inside = self.t.compare("ult", &lowest, &count);
            self.t.binary("and", &all, &inside)
        })
    }

    fn gather_or_scatter(&mut self, group: &Group<'_>) -> Vec<Val> {
        let index = self.vector(group.stmts[0].args[Access::INDEX]);
        let has_masks = self.facts.has_mask_registers();
        let each = |(n, &offset): (usize, &u32)| {
            let (pointers, valid) = self.addresses(
                &group.extent,
                group.access.at(offset),
                group.element,
                &index,
                group.mask.clone(),
            );
            let data = group
                .data
                .get(n)
                .inspect(|data| scatter(&mut self.t, &pointers, &valid, data, has_masks));
            data.is_none()
                .then(|| gather(&mut self.t, &pointers, &valid, group.element, has_masks))
        };
        group.offsets.iter().enumerate().filter_map(each).collect()
    }

    /// The same where it is rare, by calling a function: in place, these would be most of what LLVM has to compile.
    fn call_helper(&mut self, group: &Group<'_>) -> Vec<Val> {
        let index = self.vector(group.stmts[0].args[Access::INDEX]);
        let helper = (!group.data.is_empty(), group.element);
        let mask = group.mask.as_ref().map_or_else(
            || Element::Int(index.lanes() as u32).scalar().int(u64::MAX),
            |mask| self.t.mask_bits(mask),
        );
        self.helpers.insert(helper);
        let each = |(n, &offset): (usize, &u32)| {
            let [scale, offset] =
                [group.access.scale, offset].map(|number| WORD.scalar().int(number.into()));
            let args = Vec::from_iter(
                [
                    &group.extent.start,
                    &group.extent.size,
                    &scale,
                    &offset,
                    &mask,
                    &index,
                ]
                .into_iter()
                .chain(group.data.get(n)),
            );
            self.t.call(
                group.data.is_empty().then_some(index.ty.of(group.element)),
                &helper_name(helper),
                &args,
            )
        };
        group.offsets.iter().enumerate().filter_map(each).collect()
    }

    pub(super) fn define_helpers(&mut self) {
        let t = &mut self.t;
        let lanes = self.facts.gangs.lanes;
        let has_masks = self.facts.has_mask_registers();
        for &(stores, element) in &self.helpers {
            let word = WORD.scalar();
            let bits = Element::Int(lanes as u32).scalar();
            let types = [
                Element::Pointer.scalar(),
                word,
                word,
                word,
                bits,
                WORD.vector(lanes),
                element.vector(lanes),
            ];
            let parameters: [Val; 7] =
                std::array::from_fn(|n| Val::new(types[n], format!("%p{n}")));
            let [start, size, scale, offset, mask, index, data] = &parameters;
            let [size, step, offset] = [size, scale, offset].map(|it| t.cast("zext", it, LONG));
            let end = t.binary("add", &offset, u64::from(element.bits() / 8));
            let fits = t.compare("uge", &size, &end);
            let room = t.binary("sub", &size, &end);
            let last = t.binary("udiv", &room, &step);
            let last = t.cast("trunc", &last, WORD);
            let mask = t.bitcast(mask, BOOL.vector(lanes));
            let inside = t.compare("ule", index, &last);
            let mask = t.binary("and", &mask, &fits);
            let valid = t.binary("and", &inside, &mask);
            let start = t.offset(start, &offset);
            let bytes = t.binary("mul", index, scale);
            let pointers = t.offset(&start, &bytes);
            let list = Vec::from_iter(
                parameters[..6 + usize::from(stores)]
                    .iter()
                    .map(Val::to_string),
            )
            .join(", ");
            let found = (!stores).then(|| gather(t, &pointers, &valid, element, has_masks));
            if stores {
                scatter(t, &pointers, &valid, data, has_masks);
            }
            let (result, returned) = found.map_or(("void".into(), "void".into()), |it| {
                (it.ty.to_string(), it.to_string())
            });
            t.line(format_args!("ret {returned}"));
            t.define(&format!(
                "internal {result} {}({list}) noinline",
                helper_name((stores, element))
            ));
        }
    }
}

fn helper_name((stores, element): (bool, Element)) -> String {
    format!(
        "@{}{}",
        if stores { "scatter" } else { "gather" },
        element.bits()
    )
}

impl Group<'_> {
    /// The byte after its last, at index 0.
    fn end(&self) -> u64 {
        u64::from(self.offsets[self.offsets.len() - 1]) + u64::from(self.element.bits() / 8)
    }
}
