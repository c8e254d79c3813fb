//! Images and samplers as values, and what is known of the descriptors behind them.
//!
//! Such a value has 64 bits: its image's allocation, and above that its sampler's. The lowering
//! remembers which resource each half came from, since only the kinds of image and sampler that are
//! bound there need code. A value that has been through memory or an `OpPhi` may be from any.

use std::ops::Range;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_image::{AddressMode, Choice, Filter, SamplerModes};
use spirula_ir::Section;
use spirula_ir::reflect::{Count, ResourceKind};
use spirula_ir::scalar::Width;
use spirula_lanes::{
    Backing, BoundKinds, HostData, ImageRecord, SamplerMode, Sink, StmtKind, Value, lane, limits,
};
use spirula_spec::{Op, SamplerAddressingMode, SamplerFilterMode};

use crate::Lowering;
use crate::host_data::{Record, byte_field};

/// One half of a value: an image or a sampler.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    pub allocation: Value,
    /// The region, or its descriptor array, if that is known.
    pub region: Option<u32>,
}

/// An image that an instruction uses.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub handle: Handle,
    /// Its [`ImageRecord`].
    pub record: Record,
}

/// A sampler that an instruction uses.
pub(super) struct Sampler {
    /// Its [`ImageRecord`].
    pub record: Record,
    /// The modes that it may have, or `None` if it may have any.
    possible: Option<Vec<SamplerModes>>,
}

fn literal_modes(literal: &view::ConstantSampler) -> SamplerModes {
    let address = match literal.sampler_addressing_mode {
        SamplerAddressingMode::Clamp => AddressMode::ClampToBorder,
        SamplerAddressingMode::Repeat => AddressMode::Repeat,
        SamplerAddressingMode::RepeatMirrored => AddressMode::MirroredRepeat,
        _ => AddressMode::ClampToEdge,
    };
    let filter = match literal.sampler_filter_mode {
        SamplerFilterMode::Linear => Filter::Linear,
        _ => Filter::Nearest,
    };
    SamplerModes {
        mag_filter: filter,
        min_filter: filter,
        address: [address; 3],
        unnormalized: literal.param == 0,
        ..Default::default()
    }
}

impl Lowering<'_> {
    /// Whether a type's values are images or samplers.
    pub(crate) fn is_opaque(&self, ty: TypeId) -> bool {
        matches!(
            self.module.op_of(ty.id()),
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage
        )
    }

    /// The value with the image of the first handle, and the sampler of the second.
    pub(crate) fn opaque(&mut self, halves: [Handle; 2]) -> Value {
        let [image, sampler] = halves.map(|half| self.builder.resize(half.allocation, Width::W64));
        let value = lane!(self.builder, Or(image, Shl(sampler, 32)));
        self.handles.insert(value, halves);
        value
    }

    /// Gives each `OpConstantSampler` its value.
    pub(crate) fn literal_samplers(&mut self) {
        for literal in self.module.views::<view::ConstantSampler>(Section::Globals) {
            let backing = Backing::Sampler(literal_modes(&literal));
            let region = self.builder.new_region(backing);
            let handle = Handle {
                allocation: self.builder.word(region),
                region: Some(region),
            };
            let value = self.opaque([handle; 2]);
            self.values.insert(literal.result, vec![value].into());
        }
    }

    /// The image and the sampler of a value.
    pub(super) fn handles(&mut self, id: Id) -> Result<[Handle; 2]> {
        let value = self.scalar(id)?;
        if self.builder.width(value) != Width::W64 {
            return Err(self.ill_formed());
        }
        let [image, sampler] = match self.handles.get(&value) {
            Some(&known) => known,
            None => [value, lane!(self.builder, Shr(value, 32))].map(|half| Handle {
                allocation: self.builder.resize(half, Width::W32),
                region: None,
            }),
        };
        self.demand(image.allocation, Sink::Address);
        Ok([image, sampler])
    }

    /// The regions that a handle may belong to.
    pub(super) fn regions_of(&self, handle: Handle) -> Range<u32> {
        match handle.region {
            Some(region) => region..region + 1,
            None => 0..self.builder.program().regions().len() as u32,
        }
    }

    fn backing(&self, region: u32) -> &Backing {
        &self.builder.program().regions()[region as usize].backing
    }

    /// The index of the resource in a region, if that is an array of images or samplers.
    fn opaque_array(&self, region: u32) -> Option<usize> {
        let &Backing::Resource(index) = self.backing(region) else {
            return None;
        };
        let resource = &self.builder.program().resources()[index];
        let is_opaque = matches!(resource.kind, ResourceKind::Opaque(_));
        (is_opaque && resource.count != Count::Single).then_some(index)
    }

    /// Finds a handle's record. Each descriptor array has its own table of them, and there is one
    /// more for the regions that are not arrays.
    fn record_of(&mut self, handle: Handle) -> Record {
        let allocation = handle.allocation;
        let mut found = None;
        if handle
            .region
            .and_then(|region| self.opaque_array(region))
            .is_none()
        {
            // An element's allocation could be so great that its record's offset wraps around.
            let index = lane!(
                self.builder,
                UMin(allocation, { limits::INLINED_SIZE as u32 })
            );
            found = Some(self.record(HostData::RegionRecords, index));
        }
        for region in self.regions_of(handle) {
            let Some(resource) = self.opaque_array(region) else {
                continue;
            };
            // Elements have consecutive allocations. The null allocation, which a bad index gives,
            // comes out beyond the last, where records read as zero.
            let zero = self.builder.word(0);
            let first = self
                .builder
                .value(StmtKind::Descriptor(region), Width::W32, &[zero]);
            let beyond = limits::DESCRIPTORS;
            let element = lane!(self.builder, UMin(Sub(allocation, first), beyond));
            let own = self.record(HostData::ElementRecords(resource), element);
            let other = found.unwrap_or(own);
            let is_here = lane!(self.builder, ULt(element, beyond));
            found = Some(Record {
                table: self.builder.select(is_here, own.table, other.table),
                index: self.builder.select(is_here, own.index, other.index),
            });
        }
        found.expect("a handle is in an array or it is not")
    }

    pub(super) fn image_of(&mut self, handle: Handle) -> Image {
        let record = self.record_of(handle);
        Image { handle, record }
    }

    /// All the kinds of image and sampler that a handle may turn out to be.
    pub(super) fn kinds_of(&self, handle: Handle) -> BoundKinds {
        let mut all = BoundKinds::default();
        for region in self.regions_of(handle) {
            match *self.backing(region) {
                Backing::Sampler(modes) => all.samplers.push(modes),
                Backing::Resource(resource) => {
                    if let Some(kinds) = self.options.state.bound.get(resource) {
                        all.textures.extend(&kinds.textures);
                        all.samplers.extend(&kinds.samplers);
                        all.any_texture |= kinds.any_texture;
                        all.any_sampler |= kinds.any_sampler;
                        all.has_null |= kinds.has_null;
                    }
                }
                _ => {}
            }
        }
        all.textures.sort();
        all.textures.dedup();
        all
    }

    pub(super) fn sampler_of(&mut self, handle: Handle) -> Sampler {
        let kinds = self.kinds_of(handle);
        Sampler {
            record: self.record_of(handle),
            possible: (!kinds.any_sampler).then_some(kinds.samplers),
        }
    }

    /// Whether one of a sampler's modes has a value. It is a constant if all the samplers that
    /// may be bound agree, as they nearly always do.
    pub(super) fn mode_is(&mut self, sampler: &Sampler, mode: SamplerMode, value: u8) -> Value {
        if let Some(possible) = &sampler.possible {
            let has_value = |modes: &SamplerModes| mode.value(modes) == value;
            if !possible.iter().any(has_value) {
                return self.builder.boolean(false);
            }
            if possible.iter().all(has_value) {
                return self.builder.boolean(true);
            }
        }
        let actual = byte_field!(self, sampler.record => ImageRecord.modes[mode.index()]);
        lane!(self.builder, Eq(actual, { u32::from(value) }))
    }

    /// What `each` gives for the value that a mode has. It is run for every value that the mode
    /// may have, so it must be free of effects.
    pub(super) fn by_mode<T: Choice, const N: usize>(
        &mut self,
        sampler: &Sampler,
        mode: SamplerMode,
        mut each: impl FnMut(&mut Self, T) -> [Value; N],
    ) -> [Value; N] {
        let mut chosen = None;
        for (&choice, number) in T::ALL.iter().zip(0..) {
            let holds = self.mode_is(sampler, mode, number);
            if self.builder.as_constant(holds) == Some(0) {
                continue;
            }
            let own = each(self, choice);
            let others = chosen.unwrap_or(own);
            let select = |n: usize| self.builder.select(holds, own[n], others[n]);
            chosen = Some(std::array::from_fn(select));
        }
        chosen.unwrap_or_else(|| each(self, T::ALL[0]))
    }
}
