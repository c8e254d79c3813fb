//! The calls that begin render passes of both kinds, and that clear their attachments.

use std::sync::Arc;

use ash::vk;
use spirula_device::command::{
    self, AttachmentClear, AttachmentDescription, AttachmentReference, ClearValue, ImageLayout,
    LoadOp, RenderPass, RenderPassInstance, RenderTarget, StoreOp, Subpass,
};
use spirula_image::Aspect;

use super::{Command, Recorder};
use crate::error::Result;
use crate::ffi::{self, Given};
use crate::handle::{self, Handle};
use crate::image::{ImageView, aspects};
use crate::pass::{load_op, rectangle, store_op};

/// The value of an attachment that is not cleared, for which the program need not have given one.
const UNUSED: ClearValue = ClearValue::Words([0; 4]);

impl Recorder {
    fn attachment(&mut self, view: &ImageView) -> Result<command::ImageView> {
        Ok(command::ImageView {
            memory: self.image_memory(&view.image)?,
            view: view.view,
        })
    }

    pub fn begin_render_pass(&mut self, info: &Given<vk::RenderPassBeginInfo>) -> Result {
        let pass = Arc::clone(&**info.render_pass.get()?);
        let framebuffer = info.framebuffer.get()?;
        let imageless_views = match info.next::<vk::RenderPassAttachmentBeginInfo>() {
            Some(given) => handle::all(given.views())?,
            None => Vec::new(),
        };
        let views = framebuffer.views.iter().chain(&imageless_views);
        let images = views
            .map(|view| self.attachment(view))
            .collect::<Result<_>>()?;

        let mut clear_values = Vec::new();
        for (value, attachment) in info.clear_values().iter().zip(&pass.attachments) {
            let is_cleared = [attachment.load, attachment.stencil_load].contains(&LoadOp::Clear);
            clear_values.push(if is_cleared {
                ffi::clear_value(value)
            } else {
                UNUSED
            });
        }
        self.push(Command::BeginRenderPass(Arc::new(RenderPassInstance {
            pass,
            images,
            clear_values,
            area: rectangle(info.render_area),
            layers: framebuffer.layers,
        })))
    }

    /// Dynamic rendering becomes a render pass with one subpass.
    pub fn begin_rendering(&mut self, info: &Given<vk::RenderingInfo>) -> Result {
        let mut builder = RenderingBuilder {
            recorder: self,
            flags: info.flags,
            attachments: Vec::new(),
            images: Vec::new(),
            clear_values: Vec::new(),
        };
        let mut subpass = Subpass {
            view_mask: info.view_mask,
            ..Subpass::default()
        };
        for color in info.colors() {
            subpass.colors.push(builder.target(color, Aspect::Color)?);
        }
        if let [depth] = info.depth() {
            subpass.depth = builder.target(depth, Aspect::Depth)?;
        }
        if let [stencil] = info.stencil() {
            subpass.stencil = builder.target(stencil, Aspect::Stencil)?;
        }
        let pass = RenderPass {
            attachments: builder.attachments,
            subpasses: vec![subpass],
            dependencies: Vec::new(),
            resumes: info.flags.contains(vk::RenderingFlags::RESUMING),
        };
        let instance = RenderPassInstance {
            pass: Arc::new(pass),
            images: builder.images,
            clear_values: builder.clear_values,
            area: rectangle(info.render_area),
            layers: info.layer_count,
        };
        self.push(Command::BeginRenderPass(Arc::new(instance)))
    }

    pub fn clear_attachments(
        &mut self,
        clears: &[vk::ClearAttachment],
        rects: &[vk::ClearRect],
    ) -> Result {
        for clear in clears {
            for aspect in aspects(clear.aspect_mask) {
                for rect in rects {
                    let first_layer = rect.base_array_layer;
                    self.push(Command::ClearAttachment(AttachmentClear {
                        aspect,
                        location: clear.color_attachment as usize,
                        area: rectangle(rect.rect),
                        layers: first_layer..first_layer.saturating_add(rect.layer_count),
                        value: ffi::clear_value(&clear.clear_value),
                    }))?;
                }
            }
        }
        Ok(())
    }
}

/// Gathers the attachments of `vkCmdBeginRendering`. The three lists go by attachment.
struct RenderingBuilder<'r> {
    recorder: &'r mut Recorder,
    flags: vk::RenderingFlags,
    attachments: Vec<AttachmentDescription>,
    images: Vec<command::ImageView>,
    clear_values: Vec<ClearValue>,
}

impl RenderingBuilder<'_> {
    /// Adds one aspect of an attachment and what it is resolved to, unless its view is null.
    fn target(
        &mut self,
        info: &vk::RenderingAttachmentInfo,
        aspect: Aspect,
    ) -> Result<Option<RenderTarget>> {
        let Some(view) = info.image_view.optional()? else {
            return Ok(None);
        };
        // Rendering that is suspended and resumed loads at its very start, and stores and resolves
        // at its very end.
        let resumes = self.flags.contains(vk::RenderingFlags::RESUMING);
        let suspends = self.flags.contains(vk::RenderingFlags::SUSPENDING);
        let load = if resumes {
            LoadOp::None
        } else {
            load_op(info.load_op)?
        };
        let store = if suspends {
            StoreOp::None
        } else {
            store_op(info.store_op)?
        };
        let clear_value = if load == LoadOp::Clear {
            ffi::clear_value(&info.clear_value)
        } else {
            UNUSED
        };
        let description = one_aspect(aspect, load, store, info.image_layout);
        let reference = self.add(&view, description, clear_value)?;

        let mut resolve = None;
        if !suspends
            && !info.resolve_mode.is_empty()
            && let Some(view) = info.resolve_image_view.optional()?
        {
            let layout = info.resolve_image_layout;
            let description = one_aspect(aspect, LoadOp::None, StoreOp::Store, layout);
            resolve = Some(self.add(&view, description, UNUSED)?);
        }
        Ok(Some(RenderTarget { reference, resolve }))
    }

    fn add(
        &mut self,
        view: &ImageView,
        description: AttachmentDescription,
        clear_value: ClearValue,
    ) -> Result<AttachmentReference> {
        let reference = AttachmentReference {
            attachment: self.attachments.len(),
            layout: description.initial_layout,
        };
        self.images.push(self.recorder.attachment(view)?);
        self.attachments.push(description);
        self.clear_values.push(clear_value);
        Ok(reference)
    }
}

/// An attachment of which only one aspect is loaded and stored.
fn one_aspect(
    aspect: Aspect,
    load: LoadOp,
    store: StoreOp,
    layout: vk::ImageLayout,
) -> AttachmentDescription {
    let untouched =
        AttachmentDescription::new(LoadOp::None, StoreOp::None, ImageLayout(layout.as_raw()));
    if aspect == Aspect::Stencil {
        AttachmentDescription {
            stencil_load: load,
            stencil_store: store,
            ..untouched
        }
    } else {
        AttachmentDescription {
            load,
            store,
            ..untouched
        }
    }
}
