//! The outputs of a fragment shader, and the inputs of a vertex shader. Each is an image, and one
//! that is left out starts as zeros.

use spirula_binary::Result;
use spirula_data::{ImageType, ScalarKind, Texture};
use spirula_source::Port;
use spirula_spec::{Dim, ImageFormat};

use super::Binder;
use crate::bound::{Allocation, Role, Workload};
use crate::slot::{find_port, invalid_slot};

pub(super) const DEFAULT_PICTURE_SIZE: [u32; 2] = [512, 512];
const DEFAULT_VERTICES: u32 = 3;

impl Binder<'_, '_> {
    /// Adds an output, which is as large as `size` unless its text says otherwise.
    pub(super) fn add_text_output(
        &mut self,
        port: &Port,
        text: &str,
        [width, height]: [u32; 2],
    ) -> Result<()> {
        let ty = image_type(port, Dim::_2D);
        let extent = Some([width, height, 1]);
        let texture = Texture::parse(text, ty, extent, self.next_image_seed())?;
        if let [width, height, depth @ (2..)] = texture.image.extent {
            return Err(invalid_slot(format!(
                "the image is {width} x {height} x {depth}, but an output has no depth"
            )));
        }
        self.add_texture(Role::Output(port.location), texture, None)
    }

    /// Settles the picture's size, which all outputs must have, and adds those that were left out.
    pub(super) fn complete_outputs(&mut self, size: Option<[u32; 2]>) -> Result<Workload> {
        let output_size = |allocation: &Allocation<'_>| match (&allocation.role, allocation.image) {
            (Role::Output(_), Some(image)) => Some([image.extent[0], image.extent[1]]),
            _ => None,
        };
        let sizes: Vec<[u32; 2]> = self.allocations.iter().filter_map(output_size).collect();
        let size = size
            .or(sizes.first().copied())
            .unwrap_or(DEFAULT_PICTURE_SIZE);
        if let Some([width, height]) = sizes.into_iter().find(|&other| other != size) {
            return Err(invalid_slot(format!(
                "an output is {width} x {height}, but the picture is {} x {}",
                size[0], size[1]
            )));
        }
        for port in &self.slots.outputs {
            if !self.has(&Role::Output(port.location)) {
                self.add_text_output(port, "", size)?;
            }
        }
        Ok(Workload::Picture(size))
    }

    /// Adds a whole input variable, which takes several locations if it is a matrix or an array.
    pub(super) fn add_attribute(&mut self, slot: &str, text: &str) -> Result<()> {
        let port = find_port(&self.slots.inputs, slot)
            .ok_or_else(|| invalid_slot(format!("the shader has no input `{slot}`")))?;
        let locations = self.locations_of(port);
        if port.location != locations[0] {
            let error = invalid_slot(format!(
                "the location is inside the input that starts at {}",
                locations[0]
            ));
            let help = "give a matrix or an array whole, by its name or its first location";
            return Err(error.help(help));
        }

        let text = if text.contains("format=") {
            text.to_owned()
        } else {
            format!("{text},format={}", natural_format(port))
        };
        let ty = image_type(port, Dim::Buffer);
        let texture = Texture::parse(&text, ty, None, self.next_image_seed())?;
        let texels = texture.image.extent[0] as usize;
        let per_vertex = locations.len();
        if !texels.is_multiple_of(per_vertex) {
            return Err(invalid_slot(format!(
                "the data fills {texels} locations, but each vertex takes {per_vertex}"
            )));
        }
        self.add_texture(Role::Input(locations), texture, None)
    }

    /// Settles the number of vertices, and adds the inputs that were left out.
    pub(super) fn complete_inputs(&mut self, vertices: Option<u32>) -> Result<Workload> {
        let vertices_in = |allocation: &Allocation<'_>| match (&allocation.role, allocation.image) {
            (Role::Input(locations), Some(image)) => Some(image.extent[0] / locations.len() as u32),
            _ => None,
        };
        let held = self.allocations.iter().filter_map(vertices_in).min();
        let vertices = vertices.or(held).unwrap_or(DEFAULT_VERTICES);

        for port in &self.slots.inputs {
            let covers_port = |allocation: &Allocation<'_>| match &allocation.role {
                Role::Input(locations) => locations.contains(&port.location),
                _ => false,
            };
            if !self.allocations.iter().any(covers_port) {
                // As the text of an image, a bare number is that many texels of zeros.
                let texels = vertices.saturating_mul(self.locations_of(port).len() as u32);
                self.add_attribute(&port.location.to_string(), &texels.to_string())?;
            }
        }
        Ok(Workload::Vertices(vertices))
    }

    /// The locations of the input variable that `port` is a part of.
    fn locations_of(&self, port: &Port) -> Vec<u32> {
        let inputs = self.slots.inputs.iter();
        inputs
            .filter(|input| input.variable == port.variable)
            .map(|input| input.location)
            .collect()
    }
}

fn image_type(port: &Port, dim: Dim) -> ImageType {
    ImageType {
        dim,
        arrayed: false,
        multisampled: false,
        format: ImageFormat::Unknown,
        kind: port.scalar.kind(),
    }
}

/// The name of the format that holds an input's values as they are, such as `rgb32f`.
fn natural_format(port: &Port) -> String {
    let channels = &"rgba"[..(port.component + port.length).min(4) as usize];
    let suffix = match port.scalar.kind() {
        ScalarKind::Unsigned => "ui",
        ScalarKind::Signed => "i",
        _ => "f",
    };
    format!("{channels}{}{suffix}", port.scalar.bits())
}
