//! Clears and draws, from a script's terms to the device's.

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Attachment, Attribute, Buffer, Draw, Indices};
use spirula_image::{Aspect, Color, Format, View};
use spirula_raster::Topology;

use crate::command::{Drawing, Level, Shape, Target};
use crate::memory::Memory;

/// What each [`Aspect`] is cleared to: the numbers for a format of fractions, and those for one of integers.
pub(crate) type ClearValues = [[Color; 2]; 3];

pub(crate) const DEFAULT_CLEAR: ClearValues = [[[0.0; 4]; 2], [[1.0; 4]; 2], [[0.0; 4]; 2]];

impl Memory {
    fn attachment(&self, level: Level) -> Result<Attachment> {
        Ok(Attachment {
            memory: self.buffers[level.buffer].clone(),
            view: View {
                levels: 1,
                layers: 1,
                ..self.view(level)?
            },
        })
    }

    pub fn clear(&mut self, target: &Target, values: &ClearValues) -> Result<()> {
        for &level in target.colors.values().chain(&target.depth_stencil) {
            let whole = self.attachment(level)?.view;
            let aspects = [Aspect::Color, Aspect::Depth, Aspect::Stencil].into_iter();
            for aspect in aspects.filter(|&aspect| whole.image.format.aspect(aspect).is_some()) {
                let view = View { aspect, ..whole };
                let value =
                    values[aspect as usize][usize::from(view.texel().numeric().is_integer())];
                view.clear(self.buffers[level.buffer].bytes_mut(), view.whole(), value);
            }
        }
        self.resolve(target)
    }

    /// Resolves the colour attachments that have several samples, in order, into the target's images for that.
    pub fn resolve(&mut self, target: &Target) -> Result<()> {
        let colors = target
            .colors
            .values()
            .map(|&level| Ok((level.buffer, self.attachment(level)?)))
            .collect::<Result<Vec<_>>>()?;
        for ((from_buffer, from), &to) in colors
            .iter()
            .filter(|it| it.1.view.image.samples > 1)
            .zip(&target.resolves)
        {
            let pair = [*from_buffer, to.buffer];
            let to = self.attachment(to)?;
            let is_fit =
                (to.view.image.format, to.view.image.samples) == (from.view.image.format, 1);
            let names = pair.map(|buffer| &self.names[buffer]);
            let (Ok([source, out]), true) = (self.buffers.get_disjoint_mut(pair), is_fit) else {
                let message = format!(
                    "`{}` needs one sample and the format of `{}`, to resolve it",
                    names[1], names[0]
                );
                return Err(Diagnostic::error("invalid-script", message));
            };
            from.view.resolve(
                source.bytes(),
                from.view.whole(),
                &to.view,
                out.bytes_mut(),
                [0; 3],
            );
        }
        Ok(())
    }

    /// The draw, with nothing bound yet.
    pub fn describe<'a>(&mut self, target: &Target, drawing: &Drawing) -> Result<Draw<'a>> {
        let mut draw = Draw::new(0..0, target.size);
        for (&location, &level) in &target.colors {
            draw.colors.resize(location as usize, None);
            draw.colors
                .push(Some((self.attachment(level)?, Default::default())));
        }
        let both = target
            .depth_stencil
            .map(|level| self.attachment(level))
            .transpose()?;
        [draw.depth, draw.stencil] = [Aspect::Depth, Aspect::Stencil].map(|aspect| {
            both.clone()
                .filter(|it| it.view.image.format.aspect(aspect).is_some())
        });
        let first = draw
            .colors
            .iter()
            .flatten()
            .map(|color| color.0.clone())
            .chain(both)
            .next();
        draw.rasterization.samples = first.map_or(1, |attachment| attachment.view.image.samples);

        match drawing.shape {
            Shape::Arrays {
                topology,
                is_indexed,
                first,
                count,
                ref instances,
            } => {
                let missing =
                    |what| Diagnostic::error("invalid-script", format!("this draw needs {what}"));
                draw.attributes =
                    Vec::from_iter(target.attributes.values().map(|attribute| Attribute {
                        location: attribute.location,
                        format: attribute.format,
                        memory: self.rest(attribute.buffer, attribute.offset),
                        stride: attribute.stride,
                        per_instance: attribute.per_instance,
                    }));
                (draw.rasterization.topology, draw.instances) = (topology, instances.clone());
                if is_indexed {
                    let given = target.indices.ok_or_else(|| missing("indices"))?;
                    let indices = Indices {
                        memory: self.rest(given.buffer, given.offset),
                        bytes: given.bytes,
                        vertex_offset: first as i32,
                        restart: drawing.fixed.restart,
                    };
                    let all = self.buffers[given.buffer].len() as u32 / indices.bytes;
                    (draw.indices, draw.vertices) =
                        (Some(indices), 0..count.unwrap_or(all.saturating_sub(first)));
                } else {
                    let held = draw
                        .attributes
                        .iter()
                        .filter(|it| !it.per_instance)
                        .filter_map(|it| self.vertices(it));
                    let end = count
                        .map(|count| first.saturating_add(count))
                        .or(held.min());
                    draw.vertices = first
                        ..end
                            .ok_or_else(|| missing("a `COUNT` or vertex data"))?
                            .max(first);
                }
            }
            Shape::Rectangle {
                area,
                is_in_pixels,
                cells,
            } => {
                let clip = |axis: usize, at: f32| {
                    let at = area[axis] + area[axis + 2] * at;
                    if is_in_pixels {
                        at / target.size[axis] as f32 * 2.0 - 1.0
                    } else {
                        at
                    }
                };
                let (topology, corners): (_, &[[u32; 2]]) = match cells {
                    None => (Topology::TriangleStrip, &[[0, 1], [0, 0], [1, 1], [1, 0]]),
                    Some(_) => (
                        Topology::TriangleList,
                        &[[1, 1], [0, 1], [0, 0], [0, 0], [1, 0], [1, 1]],
                    ),
                };
                let cells @ [columns, rows] = cells.unwrap_or([1; 2]);
                let count =
                    (u64::from(columns) * u64::from(rows)).saturating_mul(corners.len() as u64);
                let mut vertices = Buffer::new(count.saturating_mul(8))?;
                for (index, place) in (0..).zip(vertices.bytes_mut().chunks_exact_mut(4)) {
                    let cell = index / 2 / corners.len() as u32;
                    let axis = index as usize % 2;
                    let edge = [cell % columns, cell / columns][axis]
                        + corners[index as usize / 2 % corners.len()][axis];
                    place.copy_from_slice(
                        &clip(axis, edge as f32 / cells[axis] as f32).to_le_bytes(),
                    );
                }
                let format = Format::from_name("R32G32_SFLOAT").expect("it is a format");
                draw.attributes.push(Attribute {
                    format,
                    memory: vertices,
                    stride: 8,
                    ..Attribute::default()
                });
                (draw.rasterization.topology, draw.vertices) = (topology, 0..count as u32);
            }
        }
        drawing.fixed.apply(&mut draw);
        Ok(draw)
    }

    /// A buffer from one of its bytes on.
    fn rest(&self, buffer: usize, offset: u64) -> Buffer {
        let whole = &self.buffers[buffer];
        whole.part(offset..whole.len()).unwrap_or_default()
    }

    /// How many vertices an attribute's buffer holds, unless they are all the same one.
    fn vertices(&self, attribute: &Attribute) -> Option<u32> {
        let size = attribute.memory.len();
        let spare = size.checked_sub(u64::from(attribute.format.bytes()));
        spare.map_or(Some(0), |spare| {
            Some(spare.checked_div(attribute.stride.into())? as u32 + 1)
        })
    }
}
