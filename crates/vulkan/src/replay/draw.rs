//! What a saved draw has beyond a dispatch: attachments, vertex data and fixed-function state.
//!
//! The state is written by Vulkan's names, and what is switched off is left out.

use std::fmt::{self, Formatter};

use spirula_device::{Attachment, Attribute, Draw};
use spirula_image::{MAX_EXTENT, View};
use spirula_raster::{Blend, DepthBias};

use super::buffers::{BufferIndex, SavedBuffers};
use super::script::{Float, keyword};

pub struct SavedDraw<'r> {
    draw: &'r Draw<'r>,
    attachments: Vec<SavedAttachment>,
    attributes: Vec<SavedAttribute<'r>>,
    /// Holds just the indices that the draw uses.
    indices: Option<BufferIndex>,
}

struct SavedAttachment {
    /// The words after `AS`.
    role: String,
    buffer: BufferIndex,
    view: View,
}

struct SavedAttribute<'r> {
    attribute: &'r Attribute,
    buffer: BufferIndex,
    /// Where its first element is in the program's buffer.
    offset: u64,
}

impl<'r> SavedDraw<'r> {
    /// Adds the draw's memory to `buffers`.
    pub fn new(draw: &'r Draw<'r>, buffers: &mut SavedBuffers) -> Self {
        let mut attachments = Vec::new();
        for (location, color) in draw.colors.iter().enumerate() {
            if let Some((attachment, _)) = color {
                let role = format!("color LOCATION {location}");
                attachments.push(SavedAttachment::new(attachment, role, buffers));
            }
        }
        // Vulkan has depth and stencil in one image, if there are both.
        if let Some(attachment) = draw.depth.as_ref().or(draw.stencil.as_ref()) {
            attachments.push(SavedAttachment::new(
                attachment,
                "depth_stencil".to_owned(),
                buffers,
            ));
        }

        // The longest goes first, so that the others in its vertex buffer are found within it.
        let mut by_length: Vec<&Attribute> = draw.attributes.iter().collect();
        by_length.sort_by_key(|attribute| std::cmp::Reverse(attribute.memory.len()));
        let save_attribute = |attribute: &'r Attribute| {
            let (buffer, offset) = buffers.find_or_push_tail(&attribute.memory, "vertices");
            buffers.get_mut(buffer).add_use(offset..u64::MAX);
            SavedAttribute {
                attribute,
                buffer,
                offset,
            }
        };
        let attributes = by_length.into_iter().map(save_attribute).collect();

        let indices = draw.indices.as_ref().map(|indices| {
            let size = u64::from(indices.bytes);
            let buffer = buffers.push(&indices.memory, "indices");
            let saved = buffers.get_mut(buffer);
            saved.element_bits = 8 * indices.bytes;
            saved.add_use(
                u64::from(draw.vertices.start) * size..u64::from(draw.vertices.end) * size,
            );
            buffer
        });
        Self {
            draw,
            attachments,
            attributes,
            indices,
        }
    }

    /// Writes its lines of the `PIPELINE`.
    pub fn write_settings(&self, out: &mut Formatter<'_>, buffers: &SavedBuffers) -> fmt::Result {
        let buffers = buffers.all();
        for SavedAttachment { role, buffer, view } in &self.attachments {
            write!(out, "  BIND BUFFER {} AS {role}", buffers[*buffer].name)?;
            write!(
                out,
                " BASE_MIP_LEVEL {} BASE_LAYER {}",
                view.base_level, view.base_layer
            )?;
            writeln!(out, " FORMAT {} OWN_SIZE", view.image.format)?;
        }
        for &SavedAttribute {
            attribute,
            buffer,
            offset,
        } in &self.attributes
        {
            let Attribute {
                location,
                format,
                stride,
                ..
            } = attribute;
            let buffer = &buffers[buffer];
            let offset = buffer.saved_offset(offset);
            let rate = if attribute.per_instance {
                "instance"
            } else {
                "vertex"
            };
            write!(
                out,
                "  VERTEX_DATA {} LOCATION {location} RATE {rate}",
                buffer.name
            )?;
            writeln!(out, " FORMAT {format} OFFSET {offset} STRIDE {stride}")?;
        }
        if let Some(buffer) = self.indices {
            writeln!(out, "  INDEX_DATA {}", buffers[buffer].name)?;
        }
        write_viewport(out, self.draw)?;
        write_rasterization(out, self.draw)?;
        write_depth(out, self.draw)?;
        write_stencil(out, self.draw)?;
        write_blending(out, self.draw)
    }

    pub fn write_run(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let draw = self.draw;
        write!(
            out,
            "RUN pipeline DRAW_ARRAY AS {}",
            keyword(draw.rasterization.topology)
        )?;
        match &draw.indices {
            Some(indices) => write!(out, " INDEXED VERTEX_OFFSET {}", indices.vertex_offset)?,
            None => write!(out, " START_IDX {}", draw.vertices.start)?,
        }
        writeln!(out, " COUNT {} \\", draw.vertices.len())?;
        write!(
            out,
            "  START_INSTANCE {} INSTANCE_COUNT {}",
            draw.instances.start,
            draw.instances.len()
        )?;
        writeln!(
            out,
            " DRAW_INDEX {} VIEW_INDEX {}",
            draw.draw_index, draw.view_index
        )
    }
}

impl SavedAttachment {
    fn new(attachment: &Attachment, role: String, buffers: &mut SavedBuffers) -> Self {
        let view = attachment.view;
        let buffer = buffers.find_or_push(&attachment.memory, "attachment");
        let saved = buffers.get_mut(buffer);
        saved.add_use(0..view.image.bytes());
        saved.image.get_or_insert(view.image);
        saved.is_writable = true;
        Self { role, buffer, view }
    }
}

/// Switches on each of these settings that is on.
fn write_switches(out: &mut Formatter<'_>, switches: &[(&str, bool)]) -> fmt::Result {
    for (name, _) in switches.iter().filter(|(_, is_on)| *is_on) {
        writeln!(out, "  {name} true")?;
    }
    Ok(())
}

fn write_viewport(out: &mut Formatter<'_>, draw: &Draw<'_>) -> fmt::Result {
    let [columns, rows] = &draw.rasterization.scissor;
    let [width, height] = [columns.end, rows.end].map(|end| end.clamp(1, MAX_EXTENT));
    writeln!(out, "  FRAMEBUFFER_SIZE {width} {height}")?;
    writeln!(
        out,
        "  SCISSOR {} {} SIZE {} {}",
        columns.start,
        rows.start,
        columns.len(),
        rows.len()
    )?;

    let viewport = draw.rasterization.viewport;
    let [x, y] = viewport.origin.map(Float);
    let [width, height] = viewport.size.map(Float);
    let [near, far] = viewport.depths.map(Float);
    writeln!(
        out,
        "  VIEWPORT {x} {y} SIZE {width} {height} MIN_DEPTH {near} MAX_DEPTH {far}"
    )
}

fn write_rasterization(out: &mut Formatter<'_>, draw: &Draw<'_>) -> fmt::Result {
    let state = &draw.rasterization;
    writeln!(out, "  polygonMode {}", keyword(state.polygon_mode))?;
    writeln!(out, "  cullMode {}", keyword(state.cull_mode))?;
    writeln!(out, "  frontFace {}", keyword(state.front_face))?;
    writeln!(out, "  lineWidth {}", Float(state.line_width))?;
    writeln!(out, "  rasterizationSamples {}", state.samples)?;
    writeln!(out, "  sampleMask {:#x}", state.sample_mask)?;
    let restarts = draw.indices.as_ref().is_some_and(|indices| indices.restart);
    let switches = [
        ("primitiveRestartEnable", restarts),
        ("rasterizerDiscardEnable", state.discard),
        ("depthClampEnable", state.depth_clamp),
        ("sampleShadingEnable", draw.operations.sample_shading),
        ("alphaToCoverageEnable", draw.operations.alpha_to_coverage),
        ("alphaToOneEnable", draw.operations.alpha_to_one),
    ];
    write_switches(out, &switches)?;
    let bias = state.depth_bias;
    if bias != DepthBias::default() {
        writeln!(out, "  depthBiasEnable true")?;
        writeln!(out, "  depthBiasConstantFactor {}", Float(bias.constant))?;
        writeln!(out, "  depthBiasSlopeFactor {}", Float(bias.slope))?;
        writeln!(out, "  depthBiasClamp {}", Float(bias.clamp))?;
    }
    Ok(())
}

/// A test without its attachment always passes, so it is left out. A script would add one for it.
fn write_depth(out: &mut Formatter<'_>, draw: &Draw<'_>) -> fmt::Result {
    if draw.depth.is_none() {
        return Ok(());
    }
    if let Some(test) = draw.operations.depth {
        write_switches(
            out,
            &[("depthTestEnable", true), ("depthWriteEnable", test.write)],
        )?;
        writeln!(out, "  depthCompareOp {}", keyword(test.compare))?;
    }
    if draw.operations.depth_bounds {
        let [least, greatest] = draw.values.depth_bounds.map(Float);
        writeln!(out, "  depthBoundsTestEnable true")?;
        writeln!(out, "  minDepthBounds {least}")?;
        writeln!(out, "  maxDepthBounds {greatest}")?;
    }
    Ok(())
}

fn write_stencil(out: &mut Formatter<'_>, draw: &Draw<'_>) -> fmt::Result {
    let Some(tests) = draw.operations.stencil.filter(|_| draw.stencil.is_some()) else {
        return Ok(());
    };
    writeln!(out, "  stencilTestEnable true")?;
    for (index, face) in ["front", "back"].into_iter().enumerate() {
        let test = tests[index];
        let values = draw.values.stencil[index];
        writeln!(out, "  {face}.compareOp {}", keyword(test.compare))?;
        writeln!(out, "  {face}.failOp {}", keyword(test.fail))?;
        writeln!(out, "  {face}.depthFailOp {}", keyword(test.depth_fail))?;
        writeln!(out, "  {face}.passOp {}", keyword(test.pass))?;
        writeln!(out, "  {face}.reference {}", values.reference)?;
        writeln!(out, "  {face}.compareMask {:#x}", values.compare_mask)?;
        writeln!(out, "  {face}.writeMask {:#x}", values.write_mask)?;
    }
    Ok(())
}

fn write_blending(out: &mut Formatter<'_>, draw: &Draw<'_>) -> fmt::Result {
    if let Some(op) = draw.operations.logic_op {
        writeln!(out, "  logicOpEnable true")?;
        writeln!(out, "  logicOp {}", keyword(op))?;
    }
    let [red, green, blue, alpha] = draw.values.blend_constants.map(Float);
    writeln!(out, "  blendConstants {red} {green} {blue} {alpha}")?;
    for (location, color) in draw.colors.iter().enumerate() {
        if let Some((_, blend)) = color {
            write_blend(out, &format!("color{location}"), blend)?;
        }
    }
    Ok(())
}

fn write_blend(out: &mut Formatter<'_>, attachment: &str, blend: &Blend) -> fmt::Result {
    writeln!(
        out,
        "  {attachment}.colorWriteMask {}",
        blend.write_mask & 0xf
    )?;
    let Some([color, alpha]) = blend.equations else {
        return Ok(());
    };
    writeln!(out, "  {attachment}.blendEnable true")?;
    writeln!(
        out,
        "  {attachment}.srcColorBlendFactor {}",
        keyword(color.source)
    )?;
    writeln!(
        out,
        "  {attachment}.dstColorBlendFactor {}",
        keyword(color.destination)
    )?;
    writeln!(out, "  {attachment}.colorBlendOp {}", keyword(color.op))?;
    writeln!(
        out,
        "  {attachment}.srcAlphaBlendFactor {}",
        keyword(alpha.source)
    )?;
    writeln!(
        out,
        "  {attachment}.dstAlphaBlendFactor {}",
        keyword(alpha.destination)
    )?;
    writeln!(out, "  {attachment}.alphaBlendOp {}", keyword(alpha.op))
}
