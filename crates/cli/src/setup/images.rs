//! The flags that give a shader its images and samplers, and a drawn one its attachments and vertices.

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Declared, ScalarKind, Texture, parse_extent, parse_sampler};
use spirula_device::{Attachment, Attribute, Binding, Buffer, Draw};
use spirula_image::{Image, MAX_EXTENT, Sampler};
use spirula_ir::reflect::{Count, Resource, ResourceKind};
use spirula_raster::Topology;
use spirula_source::Port;
use spirula_spec::{Dim, ExecutionModel, ImageFormat, Op, StorageClass};

use super::Prepared;
use super::slot::{Called, Place, Slots};
use super::work::own_ports;
use crate::shader::assignment;

const DEFAULT_SIZE: [u32; 3] = [512, 512, 1];
/// The most descriptors of an array that get a sampler or an invented image by themselves.
const MAX_IMPLIED: u32 = 64;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Images")]
pub struct ImageArgs {
    /// Give an image its contents: a PNG file, a size such as 64x64 for zeros, or DATA; then any `,KEY=VALUE`s
    #[arg(long, value_name = "SLOT=IMAGE", value_parser = assignment, long_help = IMAGE_HELP)]
    image: Vec<(String, String)>,

    /// Set a sampler that is apart from its image [default: filter=linear,address=repeat]
    #[arg(long, value_name = "SLOT=KEY=VALUE,...", value_parser = assignment)]
    sampler: Vec<(String, String)>,

    /// The picture that a fragment shader draws; its outputs are the slots 0, 1 and so on [default: 512x512]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<[u32; 3]>,

    /// Give an input of a vertex shader its DATA, by location or name; the others are zeros
    #[arg(long, value_name = "SLOT=DATA", value_parser = assignment)]
    attribute: Vec<(String, String)>,

    /// The vertices that a vertex shader runs for [default: all that the attributes hold, or else 3]
    #[arg(long, value_name = "N")]
    vertices: Option<u32>,
}

const IMAGE_HELP: &str = "\
Give an image its contents: a PNG file, a size such as 64x64 for zeros, or DATA; then any of these, after commas:
  format=rgba16f         or as Vulkan names it; by default the shader's, or the data's
  size=64x64x8  layers=6  samples=4
  levels=all             or a count; those that the data lacks are made from the first
  filter=nearest         or linear; `mag`, `min` and `mip` set one each
  address=clamp-to-edge  or repeat, mirrored-repeat, clamp-to-border, mirror-clamp-to-edge; U/V/W sets each
  border=0/0/0/1  compare=less  bias=0.5  min-lod=1  max-lod=3  coordinates=texels";

fn size(text: &str) -> Result<[u32; 3], String> {
    let fits = |it: &[u32; 3]| {
        text.contains(['x', 'X']) && it[2] == 1 && it.iter().all(|n| (1..=MAX_EXTENT).contains(n))
    };
    parse_extent(text)
        .filter(fits)
        .ok_or_else(|| format!("expected a size such as 800x600, at most {MAX_EXTENT} a side"))
}

/// What an image is for.
#[derive(Clone, Debug, PartialEq)]
enum Role {
    Descriptor(Place),
    /// A fragment shader's output at a location.
    Output(u32),
    /// A vertex shader's input at some locations. It is one row of texels, in which a vertex has one for each.
    Input(Vec<u32>),
}

struct Given {
    role: Role,
    texture: Texture,
    is_combined: bool,
}

/// The images of a run. Their buffers follow the others, in this order.
pub struct Images {
    given: Vec<Given>,
    samplers: Vec<(Place, Sampler)>,
    /// The index of the first one's buffer.
    first: usize,
    slots: Slots,
    /// The outputs of a fragment shader, or the inputs of a vertex shader.
    ports: Vec<Port>,
    model: ExecutionModel,
    size: [u32; 3],
    vertices: u32,
}

fn wrong(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-slot", message)
}

fn in_flag(flag: &str, slot: &str) -> impl Fn(Diagnostic) -> Diagnostic {
    move |mut error| {
        error.message = format!("in `--{flag} {slot}`, {}", error.message);
        error
    }
}

fn declared(resource: &Resource) -> Option<Declared> {
    let image = resource.image?;
    let kind = image.scalar.map_or(ScalarKind::Float, |scalar| {
        spirula_data::Scalar::from(scalar).kind()
    });
    Some(Declared {
        dim: image.dim,
        arrayed: image.arrayed,
        multisampled: image.multisampled,
        format: image.format,
        kind,
    })
}

fn plain(dim: Dim, port: &Port) -> Declared {
    Declared {
        dim,
        arrayed: false,
        multisampled: false,
        format: ImageFormat::Unknown,
        kind: port.scalar.kind(),
    }
}

fn places(resource: &Resource) -> impl Iterator<Item = Place> + use<> {
    let set = resource.set;
    let binding = resource.binding.unwrap_or(0);
    let count = match resource.count {
        Count::Single => 1,
        Count::Fixed(count) => count.min(MAX_IMPLIED),
        Count::Runtime => MAX_IMPLIED,
    };
    (0..count).map(move |element| Place::Descriptor([set, binding, element]))
}

impl ImageArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        self.image.len() + self.sampler.len() + self.attribute.len() > 0
            || self.size.is_some()
            || self.vertices.is_some()
    }

    /// Adds a buffer for each image. If it `invents`, an image that the flags leave out is seeded noise.
    pub fn bind(
        &self,
        prepared: &Prepared,
        buffers: &mut Vec<Buffer>,
        invents: bool,
    ) -> Result<Images> {
        let model = prepared.pipeline.model();
        let flags = [
            ("--size", self.size.is_some(), ExecutionModel::Fragment),
            (
                "--attribute",
                !self.attribute.is_empty(),
                ExecutionModel::Vertex,
            ),
            (
                "--vertices",
                self.vertices.is_some(),
                ExecutionModel::Vertex,
            ),
        ];
        if let Some((flag, _, stage)) = flags
            .into_iter()
            .find(|&(_, is_given, stage)| is_given && stage != model)
        {
            return Err(Diagnostic::usage(
                "usage",
                format!("`{flag}` is for a {stage} entry point, and this is {model}"),
            ));
        }
        let mut images = Images::none(prepared, buffers.len());
        images.ports = match model {
            ExecutionModel::Fragment => own_ports(
                &prepared.pipeline,
                &images.slots.reflection,
                StorageClass::Output,
            ),
            ExecutionModel::Vertex => own_ports(
                &prepared.pipeline,
                &images.slots.reflection,
                StorageClass::Input,
            ),
            _ => Vec::new(),
        };
        for (slot, text) in &self.image {
            images
                .add_image(slot, text, self.size)
                .map_err(in_flag("image", slot))?;
        }
        for (slot, text) in &self.attribute {
            images
                .add_attribute(slot, text)
                .map_err(in_flag("attribute", slot))?;
        }
        images.complete_ports(self)?;
        for (slot, text) in &self.sampler {
            let (place, resource) = images.descriptor(slot).map_err(in_flag("sampler", slot))?;
            if resource.image.is_some() {
                let error = wrong(format!("{} is an image, not a sampler", Called(resource)));
                return Err(error.help(format!(
                    "give the settings after its own: `--image {slot}=IMAGE,{text}`"
                )));
            }
            images.samplers.push((
                place,
                parse_sampler(text).map_err(in_flag("sampler", slot))?,
            ));
        }
        for resource in prepared
            .pipeline
            .resources()
            .iter()
            .filter(|it| matches!(it.kind, ResourceKind::Opaque(_)))
        {
            images.complete_resource(resource, invents)?;
        }
        for Given { texture, .. } in &images.given {
            let mut buffer = Buffer::new(texture.image.bytes())?;
            if !texture.is_zero() {
                texture.fill(buffer.bytes_mut())?;
            }
            buffers.push(buffer);
        }
        Ok(images)
    }
}

impl Images {
    /// None yet, after `first` other buffers.
    pub fn none(prepared: &Prepared, first: usize) -> Self {
        let (given, samplers, ports) = Default::default();
        let model = prepared.pipeline.model();
        Self {
            given,
            samplers,
            first,
            slots: Slots::opaque(prepared),
            ports,
            model,
            size: DEFAULT_SIZE,
            vertices: 3,
        }
    }

    fn port(&self, slot: &str) -> Option<&Port> {
        self.ports
            .iter()
            .find(|port| slot.parse() == Ok(port.location) || port.name.as_deref() == Some(slot))
    }

    fn descriptor(&self, slot: &str) -> Result<(Place, &Resource)> {
        let (place, _) = self.slots.find(slot)?;
        let resource = self
            .slots
            .reflection
            .resources
            .iter()
            .find(|it| place.belongs_to(it));
        resource.map(|resource| (place, resource)).ok_or_else(|| {
            let names = self
                .slots
                .reflection
                .resources
                .iter()
                .map(|it| Called(it).to_string());
            let names = Vec::from_iter(
                names.chain(
                    self.outputs()
                        .map(|location| format!("the output {location}")),
                ),
            );
            let note = if names.is_empty() {
                "it has none".into()
            } else {
                format!("it has {}", names.join(", "))
            };
            wrong(format!("the shader has no image or sampler `{slot}`")).note(note)
        })
    }

    fn outputs(&self) -> impl Iterator<Item = u32> + use<> {
        let mut all = Vec::from_iter(self.ports.iter().map(|port| port.location));
        all.dedup();
        let is_fragment = self.model == ExecutionModel::Fragment;
        all.into_iter().filter(move |_| is_fragment)
    }

    fn add(&mut self, role: Role, texture: Texture, is_combined: bool) -> Result<()> {
        if self.given.iter().any(|it| it.role == role) {
            return Err(wrong("the slot is given twice".into()));
        }
        self.given.push(Given {
            role,
            texture,
            is_combined,
        });
        Ok(())
    }

    fn add_image(&mut self, slot: &str, text: &str, size: Option<[u32; 3]>) -> Result<()> {
        let seed = self.given.len() as u64;
        let is_fragment = self.model == ExecutionModel::Fragment;
        let default = size.or(is_fragment.then_some(DEFAULT_SIZE));
        if let Some(port) = self.port(slot).filter(|_| is_fragment) {
            let texture = Texture::parse(text, plain(Dim::_2D, port), default, seed)?;
            if let [width, height, depth @ (2..)] = texture.image.extent {
                return Err(wrong(format!(
                    "the image is {width} x {height} x {depth}, but an output has no depth"
                )));
            }
            return self.add(Role::Output(port.location), texture, false);
        }
        let (place, resource) = self.descriptor(slot)?;
        let sampler =
            || wrong(format!("{} is a sampler", Called(resource))).help("`--sampler` sets it");
        let texture = Texture::parse(text, declared(resource).ok_or_else(sampler)?, default, seed)?;
        self.add(
            Role::Descriptor(place),
            texture,
            resource.kind == ResourceKind::Opaque(Op::TypeSampledImage),
        )
    }

    fn add_attribute(&mut self, slot: &str, text: &str) -> Result<()> {
        let port = self
            .port(slot)
            .ok_or_else(|| wrong(format!("the shader has no input `{slot}`")))?;
        let locations = Vec::from_iter(
            self.ports
                .iter()
                .filter(|it| it.variable == port.variable)
                .map(|it| it.location),
        );
        if port.location != locations[0] {
            let error = wrong(format!(
                "the location is inside the input that starts at {}",
                locations[0]
            ));
            return Err(
                error.help("give a matrix or an array whole, by its name or its first location")
            );
        }
        let channels = &"rgba"[..(port.component + port.length).min(4) as usize];
        let bits = port.scalar.bits();
        let suffix = [(ScalarKind::Unsigned, "ui"), (ScalarKind::Signed, "i")];
        let suffix = suffix
            .iter()
            .find(|it| it.0 == port.scalar.kind())
            .map_or("f", |it| it.1);
        let text = if text.contains("format=") {
            text.into()
        } else {
            format!("{text},format={channels}{bits}{suffix}")
        };
        let texture = Texture::parse(
            &text,
            plain(Dim::Buffer, port),
            None,
            self.given.len() as u64,
        )?;
        let given = texture.image.extent[0] as usize;
        let each = locations.len();
        if given % each != 0 {
            return Err(wrong(format!(
                "the data fills {given} locations, but each vertex takes {each}"
            )));
        }
        self.add(Role::Input(locations), texture, false)
    }

    /// Settles the picture's size or the count of vertices, and gives zeros to each port that has no image yet.
    fn complete_ports(&mut self, args: &ImageArgs) -> Result<()> {
        let extents =
            self.given
                .iter()
                .filter_map(|it| match (&it.role, it.texture.image.extent) {
                    (Role::Descriptor(_), _) => None,
                    (Role::Input(locations), [texels, ..]) => {
                        Some([texels / locations.len() as u32, 1, 1])
                    }
                    (Role::Output(_), extent) => Some(extent),
                });
        if self.model == ExecutionModel::Vertex {
            let held = extents.map(|extent| extent[0]).min();
            self.vertices = args.vertices.or(held).unwrap_or(self.vertices);
        } else {
            self.size = args.size.or(extents.clone().next()).unwrap_or(self.size);
            if let Some([width, height, _]) = extents.clone().find(|&extent| extent != self.size) {
                let [x, y, _] = self.size;
                return Err(wrong(format!(
                    "an output is {width} x {height}, but the picture is {x} x {y}"
                )));
            }
        }
        for port in self.ports.clone() {
            let slot = port.location.to_string();
            let is_here = |it: &Given| match &it.role {
                Role::Input(locations) => locations.contains(&port.location),
                role => *role == Role::Output(port.location),
            };
            if !self.given.iter().any(is_here) {
                let each = self
                    .ports
                    .iter()
                    .filter(|it| it.variable == port.variable)
                    .count() as u32;
                match self.model {
                    ExecutionModel::Vertex => {
                        self.add_attribute(&slot, &self.vertices.saturating_mul(each).to_string())?
                    }
                    _ => self.add_image(&slot, "", Some(self.size))?,
                }
            }
        }
        Ok(())
    }

    /// Gives a sampler its defaults, and makes sure that an image is there.
    fn complete_resource(&mut self, resource: &Resource, invents: bool) -> Result<()> {
        let Some(declared) = declared(resource) else {
            let default = parse_sampler("")?;
            // The last for a slot counts.
            self.samplers
                .splice(..0, places(resource).map(|place| (place, default)));
            return Ok(());
        };
        if self
            .given
            .iter()
            .any(|it| matches!(&it.role, Role::Descriptor(place) if place.belongs_to(resource)))
        {
            return Ok(());
        }
        let size = match declared.dim {
            Dim::_1D | Dim::Buffer => "256",
            Dim::_3D => "16x16x16",
            _ => "64x64",
        };
        if !invents {
            let numbers = || format!("{}:{}", resource.set, resource.binding.unwrap_or(0));
            let name = resource.name.clone().unwrap_or_else(numbers);
            let slot = if resource.count == Count::Single {
                name
            } else {
                format!("{name}[0]")
            };
            let error = Diagnostic::usage(
                "missing-data",
                format!("no image is given for {}", Called(resource)),
            );
            return Err(error
                .help(format!("`--image '{slot}=FILE.png'` gives it a picture, and `--image '{slot}={size}'` zeros")));
        }
        for place in places(resource) {
            let image = Texture::parse(size, declared, None, 0)?.image;
            let numbers = image.bytes() / u64::from(image.format.bytes())
                * image.format.texel().channels.iter().flatten().count() as u64;
            let ty = if declared.kind == ScalarKind::Float {
                "f32"
            } else {
                "u8"
            };
            let text = format!(
                "{ty}[{numbers}]:random,size={size},layers={},format={}",
                image.layers, image.format
            );
            let texture = Texture::parse(&text, declared, None, self.given.len() as u64)?;
            self.add(
                Role::Descriptor(place),
                texture,
                resource.kind == ResourceKind::Opaque(Op::TypeSampledImage),
            )?;
        }
        Ok(())
    }

    pub fn bindings(&self) -> impl Iterator<Item = Binding> {
        let binding = |place: &Place, buffer, view, sampler| {
            let &Place::Descriptor([set, binding, element]) = place else {
                return None;
            };
            let mut binding = Binding::new(set, binding, buffer);
            (binding.element, binding.view, binding.sampler) = (element, view, sampler);
            Some(binding)
        };
        let images = self
            .given
            .iter()
            .zip(self.first..)
            .filter_map(move |(it, buffer)| {
                let Role::Descriptor(place) = &it.role else {
                    return None;
                };
                binding(
                    place,
                    buffer,
                    Some(it.texture.image.view()),
                    it.is_combined.then_some(it.texture.sampler),
                )
            });
        images.chain(
            self.samplers
                .iter()
                .filter_map(move |(place, sampler)| binding(place, 0, None, Some(*sampler))),
        )
    }

    /// One triangle over the whole picture; or for a vertex shader, points that are never rasterised.
    pub fn draw<'a>(&self) -> Draw<'a> {
        let mut draw = Draw::new(0..self.vertices, [self.size[0], self.size[1]]);
        if self.model == ExecutionModel::Vertex {
            (draw.rasterization.topology, draw.rasterization.discard) = (Topology::PointList, true);
            draw.checks_outputs = true;
        }
        for (given, buffer) in self.given.iter().zip(self.first..) {
            let image @ Image { format, .. } = given.texture.image;
            match given.role {
                Role::Descriptor(_) => {}
                Role::Input(ref locations) => {
                    draw.attributes
                        .extend(locations.iter().zip(0..).map(|(&location, n)| Attribute {
                            location,
                            format,
                            buffer,
                            offset: n * u64::from(format.bytes()),
                            stride: format.bytes() * locations.len() as u32,
                            ..Default::default()
                        }));
                }
                Role::Output(location) => {
                    draw.colors
                        .resize(draw.colors.len().max(location as usize + 1), None);
                    draw.colors[location as usize] = Some((
                        Attachment {
                            buffer,
                            offset: 0,
                            view: image.view(),
                        },
                        Default::default(),
                    ));
                    draw.rasterization.samples = image.samples;
                }
            }
        }
        draw
    }

    /// Gives each image that a shader may have written its first contents again.
    pub fn restore(&self, buffers: &mut [Buffer]) -> Result<()> {
        let is_storage = |place: &Place| {
            self.slots
                .reflection
                .resources
                .iter()
                .any(|it| place.belongs_to(it) && it.image.is_some_and(|it| it.storage))
        };
        let mut written = self
            .given
            .iter()
            .zip(&mut buffers[self.first..])
            .filter(|(it, _)| match &it.role {
                Role::Descriptor(place) => is_storage(place),
                role => matches!(role, Role::Output(_)),
            });
        written.try_for_each(|(it, buffer)| it.texture.fill(buffer.bytes_mut()))
    }

    /// The buffer of the image that `slot` names, if it names one.
    pub fn find(&self, slot: &str) -> Option<usize> {
        let output = self.port(slot).map(|port| Role::Output(port.location));
        let role = output.or_else(|| Some(Role::Descriptor(self.slots.find(slot).ok()?.0)))?;
        Some(self.first + self.given.iter().position(|it| it.role == role)?)
    }

    /// Adds to the error for a slot that names no buffer what images there are.
    pub fn mention(&self, error: Diagnostic) -> Diagnostic {
        let names =
            Vec::from_iter((self.first..).map_while(|buffer| Some(self.describe(buffer)?.1)));
        if names.is_empty() || error.code != "invalid-slot" {
            return error;
        }
        let buffers = error
            .notes
            .first()
            .filter(|note| note.text != "it has none")
            .map(|note| note.text.clone());
        let error = wrong(error.message.replace("no buffer", "no buffer or image"));
        buffers
            .into_iter()
            .fold(error, Diagnostic::note)
            .note(format!("its images are {}", names.join(", ")))
    }

    /// The image in a buffer, if that holds one, and what messages call it.
    pub fn describe(&self, buffer: usize) -> Option<(Image, String)> {
        let given = self.given.get(buffer.checked_sub(self.first)?)?;
        let name = match &given.role {
            Role::Descriptor(place) => Called(
                self.slots
                    .reflection
                    .resources
                    .iter()
                    .find(|it| place.belongs_to(it))?,
            )
            .to_string(),
            Role::Input(locations) => format!("the input {}", locations[0]),
            Role::Output(location) => format!("the output {location}"),
        };
        Some((given.texture.image, name))
    }
}
