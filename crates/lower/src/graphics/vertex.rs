//! The vertex stage: each lane reads one vertex's attributes, and writes its words for the rasteriser.

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_raster::{MAX_DISTANCES, VERTEX_LANES, VertexLayout};
use spirula_spec::{BuiltIn, Capability};

use super::{Output, Slot};
use crate::Lowering;
use crate::arithmetic::repack;
use crate::image::texel;
use spirula_lanes::{
    Access, Event, Fixture, Input, Origin, Parameters, Space, StmtKind, Value, Varying, lane,
};

pub(super) const POSITION_WORDS: u32 = 4;
/// The bytes of a vertex's index and instance.
const WORK_BYTES: u32 = 8;
const OUTPUTS: &[BuiltIn] = &[
    BuiltIn::Position,
    BuiltIn::PointSize,
    BuiltIn::ClipDistance,
    BuiltIn::CullDistance,
];

impl Lowering<'_> {
    /// The vertex's place in its batch.
    fn vertex_number(&mut self) -> Value {
        let [group, lane] = [Input::Workgroup(0), Input::Local(0)]
            .map(|it| self.builder.value(StmtKind::Input(it), Width::W32, &[]));
        lane!(self.builder, Add(Mul(group, VERTEX_LANES), lane))
    }

    /// Its index, or its instance.
    fn vertex_index(&mut self, of_instance: bool) -> Value {
        let number = self.vertex_number();
        self.read_fixture(
            Fixture::Work,
            number,
            WORK_BYTES as usize,
            4 * usize::from(of_instance),
        )
    }

    pub(super) fn vertex_stage(&mut self, entry: &EntryPoint) -> Result<()> {
        let number = self.vertex_number();
        let work = self.fixture(Fixture::Work);
        let done = self.builder.new_label();
        let is_spare = lane!(
            self.builder,
            ULe(
                UDiv(
                    { self.builder.value(StmtKind::Size, Width::W32, &[work]) },
                    WORK_BYTES
                ),
                number
            )
        );
        self.builder.jump_if(is_spare, done, &[]);
        self.entry_point(entry)?;
        let outputs = self.final_outputs(OUTPUTS)?;
        if let Some(varyings) = &self.options.state.vertex.varyings {
            let words = self.vertex_words(&outputs, varyings)?;
            let access = Access {
                scale: 4 * words.len() as u32,
                ..Access::plain(Space::Buffer)
            };
            let vertices = self.fixture(Fixture::Vertices);
            let always = self.builder.boolean(true);
            for (word, offset) in words.into_iter().zip((0..).step_by(4)) {
                self.builder.effect(
                    StmtKind::Store(access.at(offset)),
                    &[vertices, number, always, word],
                );
            }
        } else if self.options.state.vertex.checks_outputs {
            // Compilers declare a point size whether or not it is used.
            let is_read = |it: &Output| match it.slot.decorations.built_in {
                Some(BuiltIn::ClipDistance) => self.has_capability(Capability::ClipDistance),
                Some(BuiltIn::CullDistance) => self.has_capability(Capability::CullDistance),
                built_in => built_in != Some(BuiltIn::PointSize),
            };
            let read = Vec::from_iter(outputs.into_iter().filter(is_read));
            let always = self.builder.boolean(true);
            read.into_iter()
                .for_each(|output| _ = self.consume(output, always));
        }
        self.builder.jump(done, &[]);
        self.builder.place(done, &[]);
        Ok(())
    }

    fn has_capability(&self, capability: Capability) -> bool {
        self.module.capabilities().any(|it| it == capability)
    }

    /// Lays out a vertex, and gives its words.
    fn vertex_words(
        &mut self,
        outputs: &[Output],
        varyings: &[Option<Varying>],
    ) -> Result<Vec<Value>> {
        let of = |built_in| {
            Vec::from_iter(
                outputs
                    .iter()
                    .filter(|it| it.slot.decorations.built_in == Some(built_in)),
            )
        };
        // Compilers declare the distances whether or not they are used, and ask for the capability only if they are.
        let distances = |built_in, needs| {
            if self.has_capability(needs) {
                of(built_in)
            } else {
                Vec::new()
            }
        };
        let clip = distances(BuiltIn::ClipDistance, Capability::ClipDistance);
        let cull = distances(BuiltIn::CullDistance, Capability::CullDistance);
        if clip.len().max(cull.len()) > MAX_DISTANCES as usize {
            return Err(self.over_limit(format!(
                "the clip or cull distances are over the limit of {MAX_DISTANCES}"
            )));
        }
        let size = of(BuiltIn::PointSize)
            .pop()
            .filter(|_| self.options.state.vertex.draws_points);
        let position = of(BuiltIn::Position);
        let position = |n: usize| position.get(n).map(|&output| (output, 0));
        let mut words = Vec::from_iter(
            (0..POSITION_WORDS as usize).map(|n| self.needed_word(None, position(n))),
        );
        let sources = outputs.iter().flat_map(|it| {
            (0..it.slot.words()).filter_map(move |n| Some((it.slot.varying(n)?, (it, n))))
        });
        let sources = rustc_hash::FxHashMap::from_iter(sources);
        for &varying in varyings {
            words.push(varying.map_or(self.builder.word(0), |it| {
                self.needed_word(varying, sources.get(&it).copied())
            }));
        }
        let [size, clip, cull] = [Vec::from_iter(size), clip, cull].map(|outputs| {
            let start = words.len() as u32;
            words.extend(
                outputs
                    .into_iter()
                    .map(|output| self.output_word(*output, 0)),
            );
            start..words.len() as u32
        });
        self.builder.interface_mut().layout = VertexLayout {
            stride: words.len() as u32,
            point_size: size.last(),
            clip,
            cull,
        };
        Ok(words)
    }

    /// A word that a later stage reads, from the output that has it. If none does, it is zero.
    fn needed_word(&mut self, varying: Option<Varying>, source: Option<(&Output, u32)>) -> Value {
        let is_missing = self
            .builder
            .boolean(source.is_none() && self.options.checked);
        self.builder.effect(
            StmtKind::Event(Event::MissingOutput(varying)),
            &[is_missing],
        );
        source.map_or(self.builder.word(0), |(&output, word)| {
            self.output_word(output, word)
        })
    }

    fn output_word(&mut self, output: Output, word: u32) -> Value {
        let always = self.builder.boolean(true);
        match (self.consume(output, always), output.slot.ty.width) {
            (value, Width::W64) => repack(&mut self.builder, &[value], Width::W32)[word as usize],
            (value, Width::Bool) => lane!(self.builder, Select(value, 1, 0)),
            (value, _) => texel::fit(&mut self.builder, value, output.slot.ty.kind, Width::W32),
        }
    }

    pub(super) fn vertex_input(&mut self, slot: Slot) -> Result<Value> {
        let first = self.builder.word(0);
        Ok(match slot.decorations.built_in {
            None => self.attribute(slot),
            Some(BuiltIn::VertexIndex) => self.vertex_index(false),
            Some(BuiltIn::InstanceIndex) => self.vertex_index(true),
            Some(BuiltIn::BaseVertex) => field!(self, Parameters, Parameters[first].base_vertex),
            Some(BuiltIn::BaseInstance) => {
                field!(self, Parameters, Parameters[first].base_instance)
            }
            Some(BuiltIn::DrawIndex) => field!(self, Parameters, Parameters[first].draw_index),
            Some(built_in) => {
                return Err(self.unsupported(format!("the built-in {built_in} in a vertex shader")));
            }
        })
    }

    fn attribute(&mut self, slot: Slot) -> Value {
        let mut inputs = self.options.state.vertex.inputs.iter().enumerate();
        let found = inputs.rfind(|(_, input)| Some(input.location) == slot.decorations.location);
        let Some((n, input)) =
            found.filter(|_| slot.component() < 4 && slot.ty.kind != ScalarKind::Bool)
        else {
            let origin =
                Origin::Attribute(self.builder.site, slot.decorations.location.unwrap_or(0));
            return self.undefined_from(origin, slot.ty.width);
        };
        self.match_format(slot, input.format, "attribute");
        let texel = input.format.texel();
        let allocation = self.fixture(Fixture::Input(n));
        let index = if input.stride == 0 {
            self.builder.word(0)
        } else {
            self.vertex_index(input.per_instance)
        };
        if self.options.checked {
            let size = self
                .builder
                .value(StmtKind::Size, Width::W32, &[allocation]);
            let builder = &mut self.builder;
            let count = lane!(
                builder,
                Select(
                    ULt(size, { texel.bytes }),
                    0,
                    Add(UDiv(Sub(size, { texel.bytes }), { input.stride.max(1) }), 1)
                )
            );
            // One of its scalars speaks for the vector.
            let outside = lane!(
                builder,
                And(ULe(count, index), { builder.boolean(slot.is_first()) })
            );
            builder.effect(
                StmtKind::Event(Event::AttributeOutOfBounds {
                    location: input.location,
                }),
                &[outside, index, count],
            );
        }
        let access = Access {
            scale: input.stride.max(1),
            ..Access::plain(Space::Constant)
        };
        let site = (access, [allocation, index, self.builder.boolean(true)]);
        let component = texel::read(&mut self.builder, texel, site)[slot.component()];
        texel::fit(
            &mut self.builder,
            component,
            texel::component_type(texel).kind,
            slot.ty.width,
        )
    }
}
