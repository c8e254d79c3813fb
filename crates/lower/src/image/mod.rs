//! Image instructions.
//!
//! No engine knows what an image is. An image is an allocation of texels and a record of its
//! numbers, and every instruction becomes ordinary loads, stores and arithmetic.
//!
//! | Module | Its part |
//! | --- | --- |
//! | [`handle`] | Images and samplers as values, and their records. |
//! | [`operands`] | Coordinates and the optional operands. |
//! | [`access`] | Reads and writes by integer coordinates. |
//! | [`sample`], [`filter`], [`cube`] | Sampling: the level of detail, taps and weights. |
//! | [`decoder`], [`texel`], [`general`] | From a texel's bytes to components, and back. |
//! | [`query`], [`channels`] | Sizes, and OpenCL's names for formats. |

mod access;
mod channels;
mod cube;
mod decoder;
mod filter;
mod general;
mod handle;
mod operands;
mod query;
mod sample;
pub(crate) mod texel;

use spirula_binary::Result;
use spirula_lanes::{Event, ImageRecord, StmtKind, Value, lane};
use spirula_spec::Op;

pub(crate) use self::handle::Handle;
use self::handle::Image;
use crate::host_data::{Record, field};
use crate::{Lowered, Lowering};

/// One level of a view.
#[derive(Clone, Copy)]
struct Level {
    /// The width, height and depth.
    size: [Value; 3],
    /// Its first texel in the image.
    start: Value,
}

impl Lowering<'_> {
    /// Lowers the current instruction, which is of the image class.
    pub(crate) fn image(&mut self) -> Result<Lowered> {
        let op = self.current().op();
        let leaves = match op {
            Op::SampledImage => {
                let [image, _] = self.handles(self.argument(0)?)?;
                let [_, sampler] = self.handles(self.argument(1)?)?;
                vec![self.opaque([image, sampler])]
            }
            Op::Image => return self.value(self.argument(0)?),
            Op::ImageTexelPointer => return self.texel_pointer(),
            Op::ImageFetch | Op::ImageRead => self.read_texel(op)?,
            Op::ImageWrite => self.write_texel()?,
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => self.query(op)?,
            Op::ImageQueryFormat | Op::ImageQueryOrder => self.query_channels(op)?,
            _ => self.sample(op)?,
        };
        Ok(leaves.into())
    }

    /// In a checked program, reports a descriptor that has no image. The null allocation is left
    /// out, since it stands for a bad index and that has been reported already.
    fn require_image(&mut self, image: Image) {
        if self.options.checked {
            let allocation = image.handle.allocation;
            let levels = field!(self, image.record => ImageRecord.levels);
            let is_unbound = lane!(self.builder, And(Eq(levels, 0), Ne(allocation, 0)));
            let event = StmtKind::Event(Event::UnboundImage);
            self.builder.effect(event, &[is_unbound, allocation]);
        }
    }

    /// A level of an image, or its first. The numbers of a level beyond the last mean nothing.
    fn level(&mut self, image: Image, level: Option<Value>) -> Level {
        let size = [0, 1, 2].map(|axis| field!(self, image.record => ImageRecord.extent[axis]));
        let Some(level) = level else {
            let start = field!(self, image.record => ImageRecord.starts[0]);
            return Level { size, start };
        };
        // The level indexes an array in the record, so the table is taken as one of words.
        let words_in_record = size_of::<ImageRecord>() as u32 / 4;
        let word = Record {
            table: image.record.table,
            index: lane!(
                self.builder,
                Add(Mul({ image.record.index }, words_in_record), level)
            ),
        };
        Level {
            size: size.map(|first| lane!(self.builder, UMax(Shr(first, level), 1))),
            start: self.record_word(word, 4, std::mem::offset_of!(ImageRecord, starts)),
        }
    }
}
