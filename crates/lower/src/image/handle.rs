//! Images and samplers as values.
//!
//! Such a value has 64 bits: its image's allocation, and above that its sampler's. An allocation is also the index of a
//! [`Descriptor`]. The lowering remembers which resource each half came from, since only the kinds of image and sampler
//! that are bound there need code. A value that has been through memory or an `OpPhi` may be any.

use spirula_binary::{Id, Result, TypeId, view};
use spirula_image::{AddressMode, Filter, SamplerModes};
use spirula_ir::Section;
use spirula_ir::scalar::Width;
use spirula_spec::{Op, SamplerAddressingMode, SamplerFilterMode};

use crate::Lowering;
use spirula_lanes::mode_words;
use spirula_lanes::{Backing, Bound, Descriptor, Sink, Texture, Value, lane};

/// One half of a value.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    pub allocation: Value,
    /// The region, or its descriptor array, if that is known.
    pub region: Option<u32>,
}

/// A sampler, with the modes that it may have.
pub(super) struct Sampler {
    pub allocation: Value,
    possible: Vec<[u32; 8]>,
}

fn literal_modes(literal: &view::ConstantSampler) -> SamplerModes {
    let address = match literal.sampler_addressing_mode {
        SamplerAddressingMode::Clamp => AddressMode::ClampToBorder,
        SamplerAddressingMode::Repeat => AddressMode::Repeat,
        SamplerAddressingMode::RepeatMirrored => AddressMode::MirroredRepeat,
        _ => AddressMode::ClampToEdge,
    };
    let filter = if literal.sampler_filter_mode == SamplerFilterMode::Linear {
        Filter::Linear
    } else {
        Filter::Nearest
    };
    let address = [address; 3];
    let unnormalized = literal.param == 0;
    SamplerModes {
        mag_filter: filter,
        min_filter: filter,
        address,
        unnormalized,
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

    /// The value with an image from one handle, and a sampler from the other.
    pub(crate) fn opaque(&mut self, halves: [Handle; 2]) -> Value {
        let [image, sampler] = halves.map(|half| self.builder.resize(half.allocation, Width::W64));
        let value = lane!(self.builder, Or(image, Shl(sampler, 32)));
        self.handles.insert(value, halves);
        value
    }

    /// Gives each `OpConstantSampler` its value.
    pub(crate) fn literal_samplers(&mut self) {
        for literal in self.module.views::<view::ConstantSampler>(Section::Globals) {
            let region = self
                .builder
                .new_region(Backing::Sampler(literal_modes(&literal)));
            let handle = Handle {
                allocation: self.builder.word(region),
                region: Some(region),
            };
            let value = self.opaque([handle; 2]);
            self.values.insert(literal.result, vec![value].into());
        }
    }

    pub(super) fn handles(&mut self, id: Id) -> Result<[Handle; 2]> {
        let value = self.scalar(id)?;
        if self.builder.width(value) != Width::W64 {
            return Err(self.ill_formed());
        }
        let halves = self.handles.get(&value).copied().unwrap_or_else(|| {
            let halves = [value, lane!(self.builder, Shr(value, 32))];
            halves.map(|half| Handle {
                allocation: self.builder.resize(half, Width::W32),
                region: None,
            })
        });
        self.demand(halves[0].allocation, Sink::Address);
        Ok(halves)
    }

    /// The regions that a handle may belong to.
    pub(super) fn regions_of(&self, handle: Handle) -> std::ops::Range<usize> {
        handle
            .region
            .map_or(0..self.builder.program().regions().len(), |region| {
                region as usize..region as usize + 1
            })
    }

    fn bound(&self, handle: Handle) -> impl Iterator<Item = (&Backing, Option<&Bound>)> {
        self.builder.program().regions()[self.regions_of(handle)]
            .iter()
            .map(|region| match region.backing {
                Backing::Resource(index) => (&region.backing, self.options.state.bound.get(index)),
                _ => (&region.backing, None),
            })
    }

    /// What `body` gives for the kind of image that a handle turns out to be. With nothing bound, that is zeros.
    pub(super) fn by_texture(
        &mut self,
        image: Handle,
        widths: &[Width],
        body: impl FnMut(&mut Self, Texture) -> Vec<Value>,
    ) -> Vec<Value> {
        let mut textures = Vec::from_iter(
            self.bound(image)
                .filter_map(|it| it.1)
                .flat_map(|it| it.textures.clone()),
        );
        textures.sort();
        textures.dedup();
        let code = field!(self, Descriptors, Descriptor[image.allocation].texture);
        let last = textures.last().copied();
        let cases =
            Vec::from_iter(
                textures
                    .into_iter()
                    .map(|texture| match Some(texture) == last {
                        true => (self.builder.boolean(true), texture),
                        false => (lane!(self.builder, Eq(code, { texture.code() })), texture),
                    }),
            );
        let zeros = Vec::from_iter(widths.iter().map(|&width| self.builder.constant(width, 0)));
        self.one_of(cases, &zeros, body)
    }

    pub(super) fn sampler(&self, handle: Handle) -> Sampler {
        let possible = self
            .bound(handle)
            .flat_map(|(backing, bound)| match backing {
                Backing::Sampler(modes) => std::slice::from_ref(modes),
                _ => bound.map_or(&[][..], |bound| &bound.samplers),
            });
        Sampler {
            allocation: handle.allocation,
            possible: possible.map(mode_words).collect(),
        }
    }

    /// Whether one of a sampler's [modes](spirula_lanes::mode) has a value. Nearly always this is a constant.
    pub(super) fn mode_is(&mut self, sampler: &Sampler, mode: usize, value: u32) -> Value {
        match sampler
            .possible
            .iter()
            .filter(|modes| modes[mode] == value)
            .count()
        {
            0 => self.builder.boolean(false),
            count if count == sampler.possible.len() => self.builder.boolean(true),
            _ => lane!(
                self.builder,
                Eq(
                    {
                        field!(
                            self,
                            Descriptors,
                            Descriptor[sampler.allocation].modes,
                            mode
                        )
                    },
                    value
                )
            ),
        }
    }

    /// What `each` gives for the value that a mode has. It must be free of effects.
    pub(super) fn by_mode<T: spirula_image::Choice, const N: usize>(
        &mut self,
        sampler: &Sampler,
        mode: usize,
        mut each: impl FnMut(&mut Self, T) -> [Value; N],
    ) -> [Value; N] {
        let mut chosen = None;
        for (&choice, number) in T::ALL.iter().zip(0..) {
            let holds = self.mode_is(sampler, mode, number);
            if self.builder.as_constant(holds) != Some(0) {
                let own = each(self, choice);
                let others = chosen.unwrap_or(own);
                chosen = Some(std::array::from_fn(|n| {
                    self.builder.select(holds, own[n], others[n])
                }));
            }
        }
        chosen.unwrap_or_else(|| each(self, T::ALL[0]))
    }
}
