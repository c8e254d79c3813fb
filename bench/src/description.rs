//! A draw whose memory is named by its place among a job's buffers, so that spirula and a peer can
//! each make memory of their own for it.

use std::ops::{Deref, DerefMut, Range};

use anyhow::Result;
use spirula_device::{Descriptor, HostMemory};
use spirula_image::{Format, Sampler, View};
use spirula_raster::Blend;

/// A descriptor in set 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Binding {
    /// Its number in the set.
    pub binding: u32,
    /// The buffer or the image.
    pub buffer: usize,
    /// The image, or the texel buffer, that the bytes hold.
    pub view: Option<View>,
    /// The sampler.
    pub sampler: Option<Sampler>,
}

impl Binding {
    /// A whole buffer.
    pub fn new(binding: u32, buffer: usize) -> Self {
        Self {
            binding,
            buffer,
            ..Self::default()
        }
    }
}

/// A [`spirula_device::Attribute`], from a byte of a buffer.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the device describes the fields")]
pub struct Attribute {
    pub location: u32,
    pub format: Format,
    pub buffer: usize,
    pub offset: u64,
    pub stride: u32,
    pub per_instance: bool,
}

/// [`spirula_device::Indices`], from a byte of a buffer.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the device describes the fields")]
pub struct Indices {
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u32,
    pub vertex_offset: i32,
    pub restart: bool,
}

/// An image that is drawn to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attachment {
    /// The buffer that holds the whole image.
    pub buffer: usize,
    /// The part that is drawn to.
    pub view: View,
}

/// A draw or a dispatch. It dereferences to the device's draw, for all that names no memory.
#[derive(Clone)]
#[allow(missing_docs, reason = "the device describes the fields")]
pub struct Draw {
    pub state: spirula_device::Draw<'static>,
    pub bindings: Vec<Binding>,
    pub attributes: Vec<Attribute>,
    pub indices: Option<Indices>,
    pub colors: Vec<Option<(Attachment, Blend)>>,
    pub depth: Option<Attachment>,
    pub stencil: Option<Attachment>,
}

impl Deref for Draw {
    type Target = spirula_device::Draw<'static>;

    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

impl DerefMut for Draw {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.state
    }
}

impl Draw {
    /// As [`spirula_device::Draw::new`].
    pub fn new(vertices: Range<u32>, size: [u32; 2]) -> Self {
        Self {
            state: spirula_device::Draw::new(vertices, size),
            bindings: Vec::new(),
            attributes: Vec::new(),
            indices: None,
            colors: Vec::new(),
            depth: None,
            stencil: None,
        }
    }

    /// The device's draw, on these buffers.
    pub fn on(&self, buffers: &[HostMemory]) -> Result<spirula_device::Draw<'static>> {
        let from = |buffer: usize, offset: u64| {
            let whole = &buffers[buffer];
            whole.part(offset..whole.len()).unwrap_or_default()
        };
        let attachment = |Attachment { buffer, view }| spirula_device::Attachment {
            memory: buffers[buffer].clone(),
            view,
        };
        let mut draw = self.state.clone();
        for binding in &self.bindings {
            let descriptor = Descriptor {
                view: binding.view,
                sampler: binding.sampler,
                ..Descriptor::buffer(buffers[binding.buffer].clone())
            };
            draw.dispatch
                .bindings
                .bind(0, binding.binding, 0, descriptor)?;
        }
        for attribute in &self.attributes {
            draw.attributes.push(spirula_device::Attribute {
                location: attribute.location,
                format: attribute.format,
                memory: from(attribute.buffer, attribute.offset),
                stride: attribute.stride,
                per_instance: attribute.per_instance,
            });
        }
        draw.indices = self.indices.map(|indices| spirula_device::Indices {
            memory: from(indices.buffer, indices.offset),
            bytes: indices.bytes,
            vertex_offset: indices.vertex_offset,
            restart: indices.restart,
        });
        for color in &self.colors {
            draw.colors
                .push(color.map(|(own, blend)| (attachment(own), blend)));
        }
        draw.depth = self.depth.map(attachment);
        draw.stencil = self.stencil.map(attachment);
        Ok(draw)
    }
}
