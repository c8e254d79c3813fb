//! Private memory. Each word has a row with that word of every lane, so an access at a uniform index is a vector access.

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Backing, Space, Stmt};

use super::access::{gather, scatter, stored};
use super::{Emitter, PRIVATE_START};
use crate::text::{Element, LONG, Odds, Val, WORD};

impl Emitter<'_> {
    fn private_memory(&mut self) -> Val {
        self.t.offset(&self.frame, PRIVATE_START as u64)
    }

    pub(super) fn private_access(&mut self, stmt: &Stmt, access: Access) {
        let program = self.facts.program;
        let lanes = self.lanes();
        let width = program.access_width(stmt);
        let has_masks = self.facts.has_mask_registers();
        let extent = self.extent(Space::Private, stmt.args[Access::ALLOCATION], false);
        let whole = stored(width);
        let index = self.get(stmt.args[Access::INDEX]);
        let guard = self.guard(stmt);
        let count = self.index_count(
            &extent,
            access.scale,
            u64::from(access.offset) + u64::from(width.bytes()),
        );
        let inside = self.t.compare("ult", &index, &count);
        let bytes = self.t.binary("mul", &index, u64::from(access.scale));
        let bytes = self.t.binary("add", &bytes, u64::from(access.offset));
        let start = self.t.cast("trunc", &extent.start, WORD);
        // An index that is out of bounds goes to the first word instead, and does nothing there.
        let first = self.t.binary("add", &bytes, &start);
        let first = self.t.select(&inside, &first, 0);
        let data = stmt
            .args
            .get(Access::DATA)
            .map(|&data| self.vector(data))
            .map(|data| self.t.cast("zext", &data, whole));
        let active = if data.is_some() { self.active() } else { None };
        let mask = self.t.both(active, guard);
        let valid = self
            .t
            .both(Some(inside), mask)
            .expect("there is a condition");
        let valid = self.t.splat(&valid, Some(lanes));

        // The scalar moves in pieces that each lie within a word.
        let scale = if program.constant(stmt.args[Access::INDEX]) == Some(0) {
            0
        } else {
            access.scale
        };
        let size = 1 << (4 | width.bytes() | scale | access.offset).trailing_zeros();
        let piece = Element::Int(8 * size);
        let memory = self.private_memory();
        let mut loaded = whole.vector(lanes).int(0);
        for at in (0..u64::from(width.bytes())).step_by(size as usize) {
            let byte = self.t.binary("add", &first, at);
            let word = self.t.binary("and", &byte, !3);
            let within = self.t.binary("and", &byte, 3);
            let row = self.t.binary("mul", &word, lanes as u64);
            let row = self.t.binary("add", &row, &within);
            let is_row =
                size == 4 && row.ty.lanes.is_none() && self.facts.placement.private_bytes > 0;
            let offsets = if is_row {
                row
            } else {
                self.t.binary(
                    "add",
                    &row,
                    &Val::ints(WORD, (0..lanes as i64).map(|lane| 4 * lane)),
                )
            };
            let pointers = self.t.offset(&memory, &offsets);
            if let Some(data) = &data {
                let part = self.t.binary("lshr", data, 8 * at);
                let part = self.t.cast("trunc", &part, piece);
                match is_row {
                    true => self.t.blend_into(&pointers, &valid, &part),
                    false => scatter(&mut self.t, &pointers, &valid, &part, has_masks),
                }
                continue;
            }
            let part = if is_row {
                self.t.load(piece.vector(lanes), &pointers)
            } else {
                gather(&mut self.t, &pointers, &valid, piece, has_masks)
            };
            let part = self.t.select(&valid, &part, 0);
            let part = self.t.cast("zext", &part, whole);
            let part = self.t.binary("shl", &part, 8 * at);
            loaded = self.t.binary("or", &loaded, &part);
        }
        if let Some(&result) = stmt.results.first() {
            let value = if width == Width::Bool {
                self.t.compare("ne", &loaded, 0)
            } else {
                loaded
            };
            self.set(result, &value);
        }
    }

    pub(super) fn clear(&mut self, region: u32) {
        let Backing::Private(size @ 1..) = self.facts.program.regions()[region as usize].backing
        else {
            return;
        };
        let zeros = WORD.vector(self.lanes()).int(0);
        let start = self.facts.placement.start(region as usize);
        let [first, end] = [start, start + size.next_multiple_of(4)]
            .map(|byte| u64::from(byte) * self.lanes() as u64);
        let mask = self.active();
        let memory = self.private_memory();
        let offset = self.t.scratch(LONG.scalar());
        let top = self.t.new_block();
        let after = self.t.new_block();
        self.t.store(&offset, &LONG.scalar().int(first));
        self.t.enter(top);
        let at = self.t.load(LONG.scalar(), &offset);
        let row = self.t.offset(&memory, &at);
        let next = self.t.binary("add", &at, zeros.ty.bytes() as u64);
        match &mask {
            Some(mask) => self.t.blend_into(&row, mask, &zeros),
            None => self.t.store(&row, &zeros),
        }
        self.t.store(&offset, &next);
        let more = self.t.compare("ult", &next, end);
        self.t.branch(&more, top, after, Odds::Unknown);
        self.t.start(after);
    }
}
