//! Clears, draws and resolves, from a script's terms to the device's commands.

use spirula_binary::Result;
use spirula_device::command::{ClearValue, ImageView, Transfer};
use spirula_device::{Attachment, Attribute, Draw, HostMemory, Indices};
use spirula_image::{Aspect, Format};
use spirula_raster::{Blend, Topology};

use super::{Buffers, Command};
use crate::invalid_script;
use crate::program::{Arrays, ClearColor, DrawCall, Geometry, GraphicsSetup, ImagePart, Rectangle};

const ASPECTS: [Aspect; 3] = [Aspect::Color, Aspect::Depth, Aspect::Stencil];

/// What each [`Aspect`] is cleared to.
#[derive(Clone)]
pub(super) struct ClearColors([ClearColor; 3]);

impl Default for ClearColors {
    /// Transparent black, the far plane, and a stencil of 0.
    fn default() -> Self {
        Self([0.0, 1.0, 0.0].map(|value| ClearColor::exactly([value; 4])))
    }
}

impl ClearColors {
    pub fn set(&mut self, aspect: Aspect, color: ClearColor) {
        self.0[aspect as usize] = color;
    }

    fn value_for(&self, image: &ImageView) -> ClearValue {
        let color = self.0[image.view.aspect as usize];
        if image.view.texel().numeric().is_integer() {
            ClearValue::Color(color.for_integers)
        } else {
            ClearValue::Color(color.for_fractions)
        }
    }
}

/// The one level and layer that is drawn to.
fn attached(buffers: &Buffers, mut part: ImagePart) -> Result<ImageView> {
    part.options.levels = Some(1);
    part.options.layers = Some(1);
    buffers.image_view(part)
}

/// The commands that clear every attachment, and resolve those that have several samples.
pub(super) fn clear(
    buffers: &Buffers,
    setup: &GraphicsSetup,
    colors: &ClearColors,
) -> Result<Vec<Command>> {
    let mut commands = Vec::new();
    for &part in setup.colors.values().chain(&setup.depth_stencil) {
        let attachment = attached(buffers, part)?;
        for image in ASPECTS
            .into_iter()
            .filter_map(|aspect| attachment.aspect(aspect))
        {
            let value = colors.value_for(&image);
            commands.push(Command::Transfer(Transfer::ClearImage { image, value }));
        }
    }
    commands.extend(resolve(buffers, setup)?);
    Ok(commands)
}

/// The commands that resolve the colour attachments that have several samples.
pub(super) fn resolve(buffers: &Buffers, setup: &GraphicsSetup) -> Result<Vec<Command>> {
    let mut commands = Vec::new();
    let mut targets = setup.resolves.iter();
    for &color in setup.colors.values() {
        let source = attached(buffers, color)?;
        if source.view.image.samples == 1 {
            continue;
        }
        let Some(&target) = targets.next() else { break };
        let destination = attached(buffers, target)?;
        let image = destination.view.image;
        if image.samples != 1 || image.format != source.view.image.format {
            return Err(invalid_script(format!(
                "`{}` needs one sample and the format of `{}`, to resolve it",
                buffers.get(target.buffer).name,
                buffers.get(color.buffer).name
            )));
        }
        commands.push(Command::Transfer(Transfer::resolve(source, destination)));
    }
    Ok(commands)
}

/// A draw with its attachments, vertices and state, and no descriptors yet.
pub(super) fn draw(
    buffers: &Buffers,
    setup: &GraphicsSetup,
    call: &DrawCall,
) -> Result<Draw<'static>> {
    let mut draw = Draw::new(0..0, setup.size);
    attach(&mut draw, buffers, setup)?;
    match &call.geometry {
        Geometry::Rectangle(rectangle) => add_rectangle(&mut draw, rectangle, setup.size)?,
        Geometry::Arrays(arrays) => add_arrays(&mut draw, arrays, buffers, setup)?,
    }
    call.state.apply(&mut draw);
    Ok(draw)
}

/// Gives a draw its attachments, and the number of samples of the first.
fn attach(draw: &mut Draw<'_>, buffers: &Buffers, setup: &GraphicsSetup) -> Result<()> {
    let mut samples = None;
    let mut attachment = |ImageView { memory, view }| {
        samples.get_or_insert(view.image.samples);
        Attachment { memory, view }
    };
    for (&location, &part) in &setup.colors {
        let color = attachment(attached(buffers, part)?);
        draw.colors.resize(location as usize, None);
        draw.colors.push(Some((color, Blend::default())));
    }
    if let Some(part) = setup.depth_stencil {
        let image = attached(buffers, part)?;
        draw.depth = image.aspect(Aspect::Depth).map(&mut attachment);
        draw.stencil = image.aspect(Aspect::Stencil).map(&mut attachment);
    }
    draw.rasterization.samples = samples.unwrap_or(1);
    Ok(())
}

fn add_arrays(
    draw: &mut Draw<'_>,
    arrays: &Arrays,
    buffers: &Buffers,
    setup: &GraphicsSetup,
) -> Result<()> {
    for (&location, data) in &setup.vertex_data {
        let whole = &buffers.get(data.buffer).memory;
        draw.attributes.push(Attribute {
            location,
            format: data.format,
            memory: whole.part(data.offset..whole.len()).unwrap_or_default(),
            stride: data.stride,
            per_instance: data.per_instance,
        });
    }
    draw.rasterization.topology = arrays.topology;
    draw.instances = arrays.instances.clone();
    draw.draw_index = arrays.draw_index;
    draw.view_index = arrays.view_index;

    let first = arrays.first;
    if arrays.is_indexed {
        let data = setup
            .index_data
            .ok_or_else(|| invalid_script("this draw needs indices"))?;
        let memory = buffers.get(data.buffer).memory.clone();
        let available = memory.len() as u32 / data.index_size;
        draw.vertices = 0..arrays.count.unwrap_or(available.saturating_sub(first));
        draw.indices = Some(Indices {
            memory,
            bytes: data.index_size,
            vertex_offset: arrays.vertex_offset.wrapping_add_unsigned(first),
            restart: false,
        });
    } else {
        let end = match arrays.count {
            Some(count) => Some(first.saturating_add(count)),
            None => draw.attributes.iter().filter_map(vertex_count).min(),
        };
        let end = end.ok_or_else(|| invalid_script("this draw needs a `COUNT` or vertex data"))?;
        draw.vertices = first..end.max(first);
    }
    Ok(())
}

/// How many vertices an attribute has data for. It sets no limit if it goes by the instance, or if
/// a stride of 0 makes every vertex the same.
fn vertex_count(attribute: &Attribute) -> Option<u32> {
    if attribute.per_instance {
        return None;
    }
    let Some(after_first) = attribute
        .memory
        .len()
        .checked_sub(attribute.format.bytes().into())
    else {
        return Some(0);
    };
    let further = after_first.checked_div(attribute.stride.into())?;
    Some(further as u32 + 1)
}

/// The corners of a unit square, in the order in which Amber draws them.
const STRIP: &[[u32; 2]] = &[[0, 1], [0, 0], [1, 1], [1, 0]];
const TWO_TRIANGLES: &[[u32; 2]] = &[[1, 1], [0, 1], [0, 0], [0, 0], [1, 0], [1, 1]];

/// Makes the vertices of a rectangle or a grid, as pairs of floats at location 0.
fn add_rectangle(draw: &mut Draw<'_>, rectangle: &Rectangle, framebuffer: [u32; 2]) -> Result<()> {
    const VERTEX_BYTES: u32 = 8;
    let cells = rectangle.cells.unwrap_or([1; 2]);
    let [columns, rows] = cells;
    let is_grid = rectangle.cells.is_some();
    let corners = if is_grid { TWO_TRIANGLES } else { STRIP };
    let clip_coordinate = |axis: usize, grid_line: u32| {
        let fraction = grid_line as f32 / cells[axis] as f32;
        let position = rectangle.corner[axis] + rectangle.size[axis] * fraction;
        if rectangle.is_in_pixels {
            position / framebuffer[axis] as f32 * 2.0 - 1.0
        } else {
            position
        }
    };

    let count = (u64::from(columns) * u64::from(rows)).saturating_mul(corners.len() as u64);
    let memory = HostMemory::with_contents(count.saturating_mul(VERTEX_BYTES.into()), |bytes| {
        let (floats, _) = bytes.as_chunks_mut();
        for (index, vertex) in floats.chunks_exact_mut(2).enumerate() {
            let cell = (index / corners.len()) as u32;
            let [right, down] = corners[index % corners.len()];
            vertex[0] = clip_coordinate(0, cell % columns + right).to_le_bytes();
            vertex[1] = clip_coordinate(1, cell / columns + down).to_le_bytes();
        }
        Ok(())
    })?;
    draw.attributes.push(Attribute {
        location: 0,
        format: Format::from_name("R32G32_SFLOAT").expect("it is a format"),
        memory,
        stride: VERTEX_BYTES,
        per_instance: false,
    });
    draw.vertices = 0..count as u32;
    draw.rasterization.topology = if is_grid {
        Topology::TriangleList
    } else {
        Topology::TriangleStrip
    };
    Ok(())
}
