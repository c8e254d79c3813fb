//! Private memory, which is in the gang's frame.
//!
//! It is interleaved: each word has a *row* with that word of every lane. An access at a uniform
//! index is then a vector access.

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Backing, Space, Stmt};

use super::access::stored_element;
use super::bounds::Direction;
use super::{Emitter, PRIVATE_START};
use crate::ir::{Element, IrValue, LONG, Odds, WORD};

/// The bytes of a private scalar, in the pieces that it moves in. Each piece lies within one word.
struct Pieces {
    /// The number of the scalar's first byte in an invocation's private memory.
    first_byte: IrValue,
    /// The lanes that take part.
    valid: IrValue,
    scalar_bytes: u64,
    piece: Element,
}

impl Pieces {
    /// Where each piece starts in the scalar.
    fn starts(&self) -> impl Iterator<Item = u64> + use<> {
        (0..self.scalar_bytes).step_by(self.piece.bytes() as usize)
    }
}

impl Emitter<'_> {
    fn private_memory(&mut self) -> IrValue {
        self.ir.offset(&self.frame, PRIVATE_START as u64)
    }

    pub(super) fn private_access(&mut self, stmt: &Stmt, access: Access) {
        let width = self.facts.program.access_width(stmt);
        let element = stored_element(width);
        let pieces = self.locate_pieces(stmt, access, element);
        if let Some(data) = stmt.data() {
            let data = self.vector(data);
            let data = self.ir.zext(&data, element);
            return self.store_pieces(&pieces, &data);
        }
        let mut value = self.load_pieces(&pieces, element);
        if width == Width::Bool {
            value = self.ir.compare("ne", &value, 0);
        }
        self.set(stmt.results[0], &value);
    }

    fn locate_pieces(&mut self, stmt: &Stmt, access: Access, element: Element) -> Pieces {
        let address = stmt.address();
        let extent = self.extent(Space::Private, address.allocation, Direction::Read);
        let index = self.get(address.index);
        let guard = self.guard(stmt);
        let end = u64::from(access.offset) + element.bytes();
        let count = self.index_count(&extent, access.scale, end);
        let is_inside = self.ir.compare("ult", &index, &count);
        let bytes = self.ir.mul(&index, u64::from(access.scale));
        let bytes = self.ir.add(&bytes, u64::from(access.offset));
        let start = self.ir.trunc(&extent.start, WORD);
        let first_byte = self.ir.add(&bytes, &start);
        // An index that is out of bounds goes to the first word instead, and does nothing there.
        let first_byte = self.ir.select(&is_inside, &first_byte, 0);

        // It does no harm to load for an inactive lane.
        let mask = match stmt.data() {
            Some(_) => self.guarded_lanes(guard.as_ref()),
            None => guard,
        };
        let valid = self.ir.within(&is_inside, mask.as_ref());

        // A piece is the greatest power of two that divides a word, the scalar and every address.
        let mut multiples = 4 | element.bytes() as u32 | access.offset;
        if self.facts.program.constant(address.index) != Some(0) {
            multiples |= access.scale;
        }
        Pieces {
            first_byte,
            valid: self.ir.splat(&valid, Some(self.facts.gangs.lanes)),
            scalar_bytes: element.bytes(),
            piece: Element::Int(8 << multiples.trailing_zeros()),
        }
    }

    /// The address of the piece at `start` for each lane, or one address if they are a whole row.
    fn piece_address(&mut self, memory: &IrValue, pieces: &Pieces, start: u64) -> IrValue {
        let lanes = self.lanes();
        let byte = self.ir.add(&pieces.first_byte, start);
        let word_start = self.ir.and(&byte, !3);
        let byte_in_word = self.ir.and(&byte, 3);
        let row = self.ir.mul(&word_start, lanes as u64);
        let mut offsets = self.ir.add(&row, &byte_in_word);
        // With no private memory there is not even a first row to do nothing in.
        let has_rows = self.facts.placement.private_bytes > 0;
        if !(pieces.piece == WORD && offsets.is_scalar() && has_rows) {
            let columns = IrValue::ints(WORD, (0..lanes as i64).map(|lane| 4 * lane));
            offsets = self.ir.add(&offsets, &columns);
        }
        self.ir.offset(memory, &offsets)
    }

    fn load_pieces(&mut self, pieces: &Pieces, element: Element) -> IrValue {
        let lanes = self.lanes();
        let memory = self.private_memory();
        let mut value = element.vector(lanes).int(0);
        for start in pieces.starts() {
            let address = self.piece_address(&memory, pieces, start);
            let piece = if address.is_scalar() {
                self.ir.load(pieces.piece.vector(lanes), &address)
            } else {
                self.ir.gather(&address, &pieces.valid, pieces.piece)
            };
            let piece = self.ir.select(&pieces.valid, &piece, 0);
            let piece = self.ir.zext(&piece, element);
            let piece = self.ir.shl(&piece, 8 * start);
            value = self.ir.or(&value, &piece);
        }
        value
    }

    fn store_pieces(&mut self, pieces: &Pieces, data: &IrValue) {
        let memory = self.private_memory();
        for start in pieces.starts() {
            let address = self.piece_address(&memory, pieces, start);
            let piece = self.ir.lshr(data, 8 * start);
            let piece = self.ir.trunc(&piece, pieces.piece);
            if address.is_scalar() {
                self.ir.store_blended(&address, &pieces.valid, &piece);
            } else {
                self.ir.scatter(&address, &pieces.valid, &piece);
            }
        }
    }

    /// Sets a whole variable to zero in the active lanes, with a loop over its rows.
    pub(super) fn clear(&mut self, region: u32) {
        let region = region as usize;
        let Backing::Private(size @ 1..) = self.facts.program.regions()[region].backing else {
            return;
        };
        let lanes = self.lanes() as u64;
        let start = self.facts.placement.start(region);
        let first_row = u64::from(start) * lanes;
        let end = u64::from(start + size.next_multiple_of(4)) * lanes;
        let zeros = WORD.vector(self.lanes()).int(0);
        let mask = self.active();
        let memory = self.private_memory();

        let cursor = self.ir.variable(LONG.scalar());
        let top = self.ir.new_block();
        let after = self.ir.new_block();
        self.ir.store(&cursor, &LONG.scalar().int(first_row));
        self.ir.fall_into(top);
        let offset = self.ir.load(LONG.scalar(), &cursor);
        let row = self.ir.offset(&memory, &offset);
        match &mask {
            Some(mask) => self.ir.store_blended(&row, mask, &zeros),
            None => self.ir.store(&row, &zeros),
        }
        let next = self.ir.add(&offset, zeros.ty.bytes() as u64);
        self.ir.store(&cursor, &next);
        let has_next = self.ir.compare("ult", &next, end);
        self.ir.branch(&has_next, top, after, Odds::Unknown);
        self.ir.start(after);
    }
}
