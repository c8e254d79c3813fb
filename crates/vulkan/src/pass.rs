//! Render pass objects of both versions, in the device's one form, and framebuffers.

use std::sync::Arc;

use ash::vk;
use spirula_device::command::{
    AttachmentDescription, AttachmentReference, ImageLayout, LoadOp, Rectangle, RenderPass,
    RenderTarget, StoreOp, Subpass, SubpassDependency,
};

use crate::error::{Result, unsupported};
use crate::ffi::Given;
use crate::handle::{self, Ref};
use crate::image::ImageView;
use crate::record::{locality, scope};

pub struct Framebuffer {
    /// There are none if it is imageless.
    pub views: Vec<Ref<ImageView>>,
    pub layers: u32,
}

impl Framebuffer {
    pub fn new(info: &Given<vk::FramebufferCreateInfo>) -> Result<Self> {
        let views = if info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS) {
            Vec::new()
        } else {
            handle::all(info.views())?
        };
        Ok(Self {
            views,
            layers: info.layers,
        })
    }
}

pub fn rectangle(vk::Rect2D { offset, extent }: vk::Rect2D) -> Rectangle {
    let [x, y] = [offset.x, offset.y].map(i32::cast_unsigned);
    [
        x..x.saturating_add(extent.width),
        y..y.saturating_add(extent.height),
    ]
}

pub fn load_op(op: vk::AttachmentLoadOp) -> Result<LoadOp> {
    match op {
        vk::AttachmentLoadOp::LOAD => Ok(LoadOp::Load),
        vk::AttachmentLoadOp::CLEAR => Ok(LoadOp::Clear),
        vk::AttachmentLoadOp::DONT_CARE => Ok(LoadOp::DontCare),
        vk::AttachmentLoadOp::NONE_KHR => Ok(LoadOp::None),
        _ => Err(unsupported(format!("the load operation {op:?}"))),
    }
}

pub fn store_op(op: vk::AttachmentStoreOp) -> Result<StoreOp> {
    match op {
        vk::AttachmentStoreOp::STORE => Ok(StoreOp::Store),
        vk::AttachmentStoreOp::DONT_CARE => Ok(StoreOp::DontCare),
        vk::AttachmentStoreOp::NONE => Ok(StoreOp::None),
        _ => Err(unsupported(format!("the store operation {op:?}"))),
    }
}

fn layout(layout: vk::ImageLayout) -> ImageLayout {
    ImageLayout(layout.as_raw())
}

fn reference(attachment: u32, in_layout: vk::ImageLayout) -> Option<AttachmentReference> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(AttachmentReference {
        attachment: attachment as usize,
        layout: layout(in_layout),
    })
}

fn subpass_index(index: u32) -> Option<u32> {
    (index != vk::SUBPASS_EXTERNAL).then_some(index)
}

// The structures of the two versions are different types with the same fields, hence the macros.

macro_rules! attachment {
    ($given:expr) => {
        AttachmentDescription {
            load: load_op($given.load_op)?,
            store: store_op($given.store_op)?,
            stencil_load: load_op($given.stencil_load_op)?,
            stencil_store: store_op($given.stencil_store_op)?,
            initial_layout: layout($given.initial_layout),
            final_layout: layout($given.final_layout),
            stencil_initial_layout: layout($given.initial_layout),
            stencil_final_layout: layout($given.final_layout),
        }
    };
}

macro_rules! references {
    ($list:expr) => {
        $list
            .iter()
            .map(|given| reference(given.attachment, given.layout))
    };
}

macro_rules! subpass {
    ($given:expr, $view_mask:expr) => {{
        let mut resolves = references!($given.resolves());
        let colors = references!($given.colors()).map(|color| {
            let resolve = resolves.next().flatten();
            color.map(|reference| RenderTarget { reference, resolve })
        });
        let depth_stencil = references!($given.depth_stencil()).flatten().next();
        let depth_stencil = depth_stencil.map(|reference| RenderTarget {
            reference,
            resolve: None,
        });
        Subpass {
            inputs: references!($given.inputs()).flatten().collect(),
            colors: colors.collect(),
            depth: depth_stencil,
            stencil: depth_stencil,
            view_mask: $view_mask,
        }
    }};
}

macro_rules! dependency {
    ($given:expr, $view_offset:expr) => {
        SubpassDependency {
            source_subpass: subpass_index($given.src_subpass),
            destination_subpass: subpass_index($given.dst_subpass),
            source: scope(
                $given.src_stage_mask.as_raw(),
                $given.src_access_mask.as_raw(),
            ),
            destination: scope(
                $given.dst_stage_mask.as_raw(),
                $given.dst_access_mask.as_raw(),
            ),
            locality: locality($given.dependency_flags),
            view_offset: $view_offset,
        }
    };
}

pub fn create(info: &Given<vk::RenderPassCreateInfo>) -> Result<Arc<RenderPass>> {
    let multiview = info.next::<vk::RenderPassMultiviewCreateInfo>();
    let view_masks = multiview.map_or(&[][..], |multiview| multiview.view_masks());
    let view_offsets = multiview.map_or(&[][..], |multiview| multiview.view_offsets());
    let mut pass = RenderPass::default();
    for given in info.attachments() {
        pass.attachments.push(attachment!(given));
    }
    for (index, given) in info.subpasses().iter().enumerate() {
        let view_mask = view_masks.get(index).copied().unwrap_or(0);
        pass.subpasses.push(subpass!(given, view_mask));
    }
    for (index, given) in info.dependencies().iter().enumerate() {
        let view_offset = view_offsets.get(index).copied().unwrap_or(0);
        pass.dependencies.push(dependency!(given, view_offset));
    }
    Ok(Arc::new(pass))
}

pub fn create2(info: &Given<vk::RenderPassCreateInfo2>) -> Result<Arc<RenderPass>> {
    let mut pass = RenderPass::default();
    for given in info.attachments() {
        let mut attachment = attachment!(given);
        if let Some(stencil) = given.next::<vk::AttachmentDescriptionStencilLayout>() {
            attachment.stencil_initial_layout = layout(stencil.stencil_initial_layout);
            attachment.stencil_final_layout = layout(stencil.stencil_final_layout);
        }
        pass.attachments.push(attachment);
    }
    pass.subpasses = info.subpasses().iter().map(subpass2).collect();
    for given in info.dependencies() {
        let mut dependency = dependency!(given, given.view_offset);
        if let Some(masks) = given.next::<vk::MemoryBarrier2>() {
            dependency.source = scope(
                masks.src_stage_mask.as_raw(),
                masks.src_access_mask.as_raw(),
            );
            dependency.destination = scope(
                masks.dst_stage_mask.as_raw(),
                masks.dst_access_mask.as_raw(),
            );
        }
        pass.dependencies.push(dependency);
    }
    Ok(Arc::new(pass))
}

/// The second version adds a layout of its own for stencil, and resolves of depth and stencil.
fn subpass2(given: &Given<vk::SubpassDescription2>) -> Subpass {
    let mut subpass = subpass!(given, given.view_mask);
    let resolve = given.next::<vk::SubpassDescriptionDepthStencilResolve>();
    if let Some(depth) = &mut subpass.depth
        && let Some(resolve) = resolve
        && !resolve.depth_resolve_mode.is_empty()
    {
        depth.resolve = references!(resolve.attachment()).flatten().next();
    }
    if let Some(stencil) = &mut subpass.stencil {
        stencil.reference = stencil_reference(given.depth_stencil()).unwrap_or(stencil.reference);
        stencil.resolve = resolve
            .filter(|resolve| !resolve.stencil_resolve_mode.is_empty())
            .and_then(|resolve| stencil_reference(resolve.attachment()));
    }
    subpass
}

/// A reference to a depth and stencil attachment, with the layout of its stencil.
fn stencil_reference(given: &[Given<vk::AttachmentReference2>]) -> Option<AttachmentReference> {
    let given = given.first()?;
    let separate = given.next::<vk::AttachmentReferenceStencilLayout>();
    let layout = separate.map_or(given.layout, |separate| separate.stencil_layout);
    reference(given.attachment, layout)
}
