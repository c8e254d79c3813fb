//! The vertex stage: each lane reads one vertex's attributes, and writes its words for the
//! rasteriser.
//!
//! A shaded vertex is a run of words: its position, then the varyings in the order that the
//! fragment program asked for, then any point size, clip distances and cull distances.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_lanes::{
    Access, DrawParameters, Event, HostData, Input, InputLayout, Origin, Space, StmtKind, Value,
    Varying, lane,
};
use spirula_raster::{MAX_DISTANCES, VERTEX_LANES, VertexId, VertexLayout};
use spirula_spec::{BuiltIn, Capability};

use super::{InterfaceScalar, Output};
use crate::Lowering;
use crate::host_data::{Record, field};
use crate::image::texel::{self, TexelAddress};
use crate::integer::repack;

pub(super) const POSITION_WORDS: u32 = 4;

const BUILT_IN_OUTPUTS: &[BuiltIn] = &[
    BuiltIn::Position,
    BuiltIn::PointSize,
    BuiltIn::ClipDistance,
    BuiltIn::CullDistance,
];

/// One word of an output's scalar, which has two if it has 64 bits.
#[derive(Clone, Copy)]
struct OutputWord {
    output: Output,
    word: u32,
}

impl Lowering<'_> {
    /// The vertex's place in its batch.
    fn vertex_number(&mut self) -> Value {
        let [workgroup, lane] = [Input::Workgroup(0), Input::Local(0)]
            .map(|input| self.builder.value(StmtKind::Input(input), Width::W32, &[]));
        lane!(self.builder, Add(Mul(workgroup, VERTEX_LANES), lane))
    }

    /// Its [`VertexId`].
    fn vertex_id(&mut self) -> Record {
        let number = self.vertex_number();
        self.record(HostData::Work, number)
    }

    pub(super) fn vertex_stage(&mut self, entry: &EntryPoint) -> Result<()> {
        // The last workgroup may have more lanes than there are vertices left.
        let id = self.vertex_id();
        let list_bytes = self.builder.value(StmtKind::Size, Width::W32, &[id.table]);
        let vertices = lane!(
            self.builder,
            UDiv(list_bytes, { size_of::<VertexId>() as u32 })
        );
        let is_spare = lane!(self.builder, ULe(vertices, { id.index }));
        let done = self.builder.new_label();
        self.builder.jump_if(is_spare, done, &[]);

        self.entry_point(entry)?;
        let mut outputs = self.final_outputs(BUILT_IN_OUTPUTS)?;
        outputs.retain(|output| self.is_meant(output));
        let state = &self.options.state.vertex;
        if let Some(varyings) = &state.varyings {
            let words = self.vertex_words(&outputs, varyings)?;
            self.store_vertex(id.index, &words);
        } else if state.checks_outputs {
            // Compilers declare a point size whether or not it is used.
            outputs.retain(|output| output.built_in() != Some(BuiltIn::PointSize));
            let always = self.builder.boolean(true);
            for output in outputs {
                self.consume(output, always);
            }
        }
        self.builder.jump(done, &[]);
        self.builder.place(done, &[]);
        Ok(())
    }

    /// Compilers declare the clip and cull distances whether or not they are used, but ask for the
    /// capability only if they are.
    fn is_meant(&self, output: &Output) -> bool {
        let needed = match output.built_in() {
            Some(BuiltIn::ClipDistance) => Capability::ClipDistance,
            Some(BuiltIn::CullDistance) => Capability::CullDistance,
            _ => return true,
        };
        self.module
            .capabilities()
            .any(|capability| capability == needed)
    }

    fn store_vertex(&mut self, number: Value, words: &[Value]) {
        let access = Access {
            scale: 4 * words.len() as u32,
            ..Access::plain(Space::Buffer)
        };
        let vertices = self.host_data(HostData::Vertices);
        let always = self.builder.boolean(true);
        for (&word, offset) in words.iter().zip((0..).step_by(4)) {
            let store = StmtKind::Store(access.at(offset));
            self.builder
                .effect(store, &[vertices, number, always, word]);
        }
    }

    /// Lays out a vertex, and gives its words.
    fn vertex_words(
        &mut self,
        outputs: &[Output],
        varyings: &[Option<Varying>],
    ) -> Result<Vec<Value>> {
        let scalars_of = |built_in| -> Vec<Output> {
            let own = outputs
                .iter()
                .filter(|output| output.built_in() == Some(built_in));
            own.copied().collect()
        };
        let position = scalars_of(BuiltIn::Position);
        let clip = scalars_of(BuiltIn::ClipDistance);
        let cull = scalars_of(BuiltIn::CullDistance);
        let draws_points = self.options.state.vertex.draws_points;
        let point_size = scalars_of(BuiltIn::PointSize)
            .pop()
            .filter(|_| draws_points);
        if clip.len().max(cull.len()) > MAX_DISTANCES as usize {
            return Err(self.over_limit(format!(
                "the clip or cull distances are over the limit of {MAX_DISTANCES}"
            )));
        }

        let mut words = Vec::new();
        for component in 0..POSITION_WORDS as usize {
            let source = position
                .get(component)
                .map(|&output| OutputWord { output, word: 0 });
            words.push(self.needed_word(None, source));
        }
        let sources = sources_of_varyings(outputs);
        for &varying in varyings {
            words.push(match varying {
                Some(name) => self.needed_word(varying, sources.get(&name).copied()),
                None => self.builder.word(0),
            });
        }
        let point_size = self
            .append_outputs(point_size.as_slice(), &mut words)
            .last();
        let clip = self.append_outputs(&clip, &mut words);
        let cull = self.append_outputs(&cull, &mut words);
        self.builder.interface_mut().layout = VertexLayout {
            stride: words.len() as u32,
            point_size,
            clip,
            cull,
        };
        Ok(words)
    }

    /// Adds a word to a vertex for each output, and returns their places.
    fn append_outputs(&mut self, outputs: &[Output], words: &mut Vec<Value>) -> Range<u32> {
        let start = words.len() as u32;
        for &output in outputs {
            words.push(self.output_word(OutputWord { output, word: 0 }));
        }
        start..words.len() as u32
    }

    /// A word that a later stage reads: a varying, or else a part of the position. If no output
    /// has it, it is zero, and a checked program reports that.
    fn needed_word(&mut self, varying: Option<Varying>, source: Option<OutputWord>) -> Value {
        if let Some(source) = source {
            return self.output_word(source);
        }
        if self.options.checked {
            let always = self.builder.boolean(true);
            let event = StmtKind::Event(Event::MissingOutput(varying));
            self.builder.effect(event, &[always]);
        }
        self.builder.word(0)
    }

    fn output_word(&mut self, OutputWord { output, word }: OutputWord) -> Value {
        let always = self.builder.boolean(true);
        let value = self.consume(output, always);
        let ty = output.scalar.ty;
        match ty.width {
            Width::W64 => repack(&mut self.builder, &[value], Width::W32)[word as usize],
            Width::Bool => lane!(self.builder, Select(value, 1, 0)),
            _ => texel::fit(&mut self.builder, value, ty.kind, Width::W32),
        }
    }

    pub(super) fn vertex_input(&mut self, scalar: InterfaceScalar) -> Result<Value> {
        let Some(built_in) = scalar.decorations.built_in else {
            return Ok(self.attribute(scalar));
        };
        let id = self.vertex_id();
        let parameters = self.draw_parameters();
        Ok(match built_in {
            BuiltIn::VertexIndex => field!(self, id => VertexId.index),
            BuiltIn::InstanceIndex => field!(self, id => VertexId.instance),
            BuiltIn::BaseVertex => field!(self, parameters => DrawParameters.base_vertex),
            BuiltIn::BaseInstance => field!(self, parameters => DrawParameters.base_instance),
            BuiltIn::DrawIndex => field!(self, parameters => DrawParameters.draw_index),
            _ => {
                return Err(self.unsupported(format!("the built-in {built_in} in a vertex shader")));
            }
        })
    }

    /// A scalar of an input that comes from a vertex buffer.
    fn attribute(&mut self, scalar: InterfaceScalar) -> Value {
        let location = scalar.decorations.location;
        let inputs = &self.options.state.vertex.inputs;
        let position = inputs
            .iter()
            .rposition(|input| Some(input.location) == location);
        let can_be_read = scalar.component() < 4 && scalar.ty.kind != ScalarKind::Bool;
        let Some(position) = position.filter(|_| can_be_read) else {
            let origin = Origin::Attribute(self.builder.site, location.unwrap_or(0));
            return self.undefined_from(origin, scalar.ty.width);
        };
        let input = inputs[position];
        self.note_misfit(scalar, input.format, "attribute");

        let id = self.vertex_id();
        let wanted = if input.per_instance {
            field!(self, id => VertexId.instance)
        } else {
            field!(self, id => VertexId.index)
        };
        let layout = self.fixed_record(HostData::InputLayouts, position);
        let stride = field!(self, layout => InputLayout.stride);
        // One scalar reports for its whole vector.
        if self.options.checked && scalar.is_first() {
            let count = field!(self, layout => InputLayout.count);
            let element = lane!(self.builder, Select(Eq(stride, 0), 0, wanted));
            let is_outside = lane!(self.builder, ULe(count, element));
            let location = input.location;
            let event = StmtKind::Event(Event::AttributeOutOfBounds { location });
            self.builder.effect(event, &[is_outside, element, count]);
        }
        let last_index = field!(self, layout => InputLayout.last_index);
        let address = TexelAddress {
            access: Access::plain(Space::Constant),
            allocation: self.host_data(HostData::Input(position)),
            index: lane!(self.builder, Mul(UMin(wanted, last_index), stride)),
            guard: self.builder.boolean(true),
        };
        let texel = input.format.texel();
        let pieces = texel::load(&mut self.builder, texel, address);
        let component = texel::decode(&mut self.builder, texel, &pieces)[scalar.component()];
        let kind = texel::component_type(texel).kind;
        texel::fit(&mut self.builder, component, kind, scalar.ty.width)
    }
}

/// The output that has each varying.
fn sources_of_varyings(outputs: &[Output]) -> FxHashMap<Varying, OutputWord> {
    let mut sources = FxHashMap::default();
    for &output in outputs {
        for word in 0..output.scalar.words() {
            if let Some(varying) = output.scalar.varying(word) {
                sources.insert(varying, OutputWord { output, word });
            }
        }
    }
    sources
}
