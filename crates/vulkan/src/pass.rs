//! Render passes and dynamic rendering. Both come to a [`Rendering`]: the attachments that draws now go to.

use std::ops::Range;

use ash::vk;
use spirula_image::{Aspect, View};

use crate::command::{Run, record};
use crate::error::{Result, misuse};
use crate::ffi::{self, Given};
use crate::handle::{self, Handle, Ref};
use crate::image::{ImageView, aspects, clear_color};
use crate::transfer::apart;

/// An attachment's index in a render pass, if it is used.
type Index = Option<usize>;

fn index(attachment: u32) -> Index {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}

#[derive(Default)]
pub struct Subpass {
    inputs: Vec<Index>,
    pub colors: Vec<Index>,
    resolves: Vec<Index>,
    pub depth_stencil: Index,
    /// Where depth and stencil are each resolved to.
    depth_stencil_resolves: [Index; 2],
    view_mask: u32,
}

pub struct RenderPass {
    /// For each attachment, whether its colour or depth is cleared, and whether its stencil is.
    clears: Vec<[bool; 2]>,
    pub subpasses: Vec<Subpass>,
}

fn is_clear(op: vk::AttachmentLoadOp) -> bool {
    op == vk::AttachmentLoadOp::CLEAR
}

/// What both versions of a subpass's description say in the same words.
macro_rules! subpass {
    ($given:expr) => {
        Subpass {
            inputs: $given
                .inputs()
                .iter()
                .map(|it| index(it.attachment))
                .collect(),
            colors: $given
                .colors()
                .iter()
                .map(|it| index(it.attachment))
                .collect(),
            resolves: $given
                .resolves()
                .iter()
                .map(|it| index(it.attachment))
                .collect(),
            depth_stencil: $given
                .depth_stencil()
                .first()
                .and_then(|it| index(it.attachment)),
            ..Subpass::default()
        }
    };
}

impl RenderPass {
    pub fn new(info: &Given<vk::RenderPassCreateInfo>) -> Self {
        let masks = info
            .next::<vk::RenderPassMultiviewCreateInfo>()
            .map_or(&[][..], |it| it.view_masks());
        let subpasses = info
            .subpasses()
            .iter()
            .zip(masks.iter().chain(std::iter::repeat(&0)));
        Self {
            clears: info
                .attachments()
                .iter()
                .map(|it| [it.load_op, it.stencil_load_op].map(is_clear))
                .collect(),
            subpasses: subpasses
                .map(|(given, &view_mask)| Subpass {
                    view_mask,
                    ..subpass!(given)
                })
                .collect(),
        }
    }

    pub fn new2(info: &Given<vk::RenderPassCreateInfo2>) -> Self {
        let subpass = |given: &Given<vk::SubpassDescription2>| {
            let resolve = given.next::<vk::SubpassDescriptionDepthStencilResolve>();
            let depth_stencil_resolves = resolve.map_or([None; 2], |it| {
                let target = it.attachment().first().and_then(|it| index(it.attachment));
                [it.depth_resolve_mode, it.stencil_resolve_mode]
                    .map(|mode| target.filter(|_| !mode.is_empty()))
            });
            Subpass {
                view_mask: given.view_mask,
                depth_stencil_resolves,
                ..subpass!(given)
            }
        };
        Self {
            clears: info
                .attachments()
                .iter()
                .map(|it| [it.load_op, it.stencil_load_op].map(is_clear))
                .collect(),
            subpasses: info.subpasses().iter().map(subpass).collect(),
        }
    }
}

pub struct Framebuffer {
    /// None, if it is imageless.
    views: Vec<Ref<ImageView>>,
    layers: u32,
}

impl Framebuffer {
    pub fn new(info: &Given<vk::FramebufferCreateInfo>) -> Result<Self> {
        let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
        Ok(Self {
            views: if is_imageless {
                Vec::new()
            } else {
                handle::all(info.views())?
            },
            layers: info.layers,
        })
    }
}

/// One aspect of an attachment.
#[derive(Clone)]
pub struct Target {
    pub view: Ref<ImageView>,
    aspect: Aspect,
    resolve: Option<Ref<ImageView>>,
}

impl Target {
    /// The view, if its format has the aspect.
    fn new(
        view: Option<&Ref<ImageView>>,
        aspect: Aspect,
        resolve: Option<&Ref<ImageView>>,
    ) -> Option<Self> {
        let has = |it: &&Ref<ImageView>| it.view.image.format.aspect(aspect).is_some();
        Some(Self {
            view: view.filter(has)?.clone(),
            aspect,
            resolve: resolve.filter(has).cloned(),
        })
    }

    fn clear(
        &self,
        area: vk::Rect2D,
        layers: impl Iterator<Item = u32>,
        value: [u32; 4],
    ) -> Result {
        let view = View {
            aspect: self.aspect,
            ..self.view.view
        };
        let mut bytes = self.view.image.bytes()?;
        layers.for_each(|layer| {
            view.clear(
                bytes.bytes_mut(),
                layer_box(area, layer),
                clear_color(&view, value),
            )
        });
        Ok(())
    }
}

/// A rectangle's columns and rows.
pub fn spans(vk::Rect2D { offset, extent }: vk::Rect2D) -> [Range<u32>; 2] {
    [(offset.x, extent.width), (offset.y, extent.height)]
        .map(|(start, size)| start as u32..(start as u32).saturating_add(size))
}

fn layer_box(area: vk::Rect2D, layer: u32) -> [Range<u32>; 3] {
    let [xs, ys] = spans(area);
    [xs, ys, layer..layer + 1]
}

/// The layers of the views in a mask, or with no multiview those of `range`.
fn layers(view_mask: u32, range: Range<u32>) -> impl Iterator<Item = u32> {
    (if view_mask == 0 { range } else { 0..u32::BITS })
        .filter(move |view| view_mask == 0 || view_mask >> view & 1 != 0)
}

#[derive(Clone, Default)]
pub struct Rendering {
    pub area: vk::Rect2D,
    layers: u32,
    view_mask: u32,
    pub colors: Vec<Option<Target>>,
    pub depth: Option<Target>,
    pub stencil: Option<Target>,
    /// Whether a later rendering takes it up, and does the resolving.
    is_suspended: bool,
}

impl Rendering {
    /// The views that each draw is repeated for.
    pub fn views(&self) -> impl Iterator<Item = u32> + use<> {
        layers(self.view_mask, 0..1)
    }

    fn end(&self) -> Result {
        let targets = self
            .colors
            .iter()
            .chain([&self.depth, &self.stencil])
            .flatten()
            .filter(|_| !self.is_suspended);
        for (target, resolve) in targets.filter_map(|it| Some((it, it.resolve.as_ref()?))) {
            let [from, to] = [&target.view, resolve].map(|it| View {
                aspect: target.aspect,
                ..it.view
            });
            let mut out = resolve.image.bytes()?;
            let bytes = apart(target.view.image.bytes()?, &out)?;
            for area in
                layers(self.view_mask, 0..self.layers).map(|layer| layer_box(self.area, layer))
            {
                from.resolve(
                    bytes.bytes(),
                    area.clone(),
                    &to,
                    out.bytes_mut(),
                    area.map(|span| span.start),
                );
            }
        }
        Ok(())
    }
}

/// A render pass that has begun.
#[derive(Clone)]
pub struct Instance {
    pass: Ref<RenderPass>,
    views: Vec<Ref<ImageView>>,
    values: Vec<[u32; 4]>,
    area: vk::Rect2D,
    layers: u32,
    next_subpass: usize,
    /// For each attachment, the views in which it has been loaded.
    loaded: Vec<u32>,
}

impl Instance {
    /// Starts the next subpass, and clears what that is the first to use.
    fn advance(&mut self) -> Result<Rendering> {
        let subpass = self
            .pass
            .subpasses
            .get(self.next_subpass)
            .ok_or_else(|| misuse("the render pass has no more subpasses"))?;
        self.next_subpass += 1;
        let others = [subpass.depth_stencil]
            .into_iter()
            .chain(subpass.depth_stencil_resolves);
        let used = subpass
            .inputs
            .iter()
            .chain(&subpass.colors)
            .chain(&subpass.resolves)
            .copied()
            .chain(others);
        for index in used.flatten() {
            let lack = || misuse(format!("the render pass has no attachment {index}"));
            let (loaded, clears) = self
                .loaded
                .get_mut(index)
                .zip(self.pass.clears.get(index))
                .ok_or_else(lack)?;
            let fresh = subpass.view_mask.max(1) & !*loaded;
            *loaded |= fresh;
            for (aspect, is_cleared) in [
                (Aspect::Color, clears[0]),
                (Aspect::Depth, clears[0]),
                (Aspect::Stencil, clears[1]),
            ] {
                let target = Target::new(self.views.get(index), aspect, None)
                    .filter(|_| is_cleared && fresh != 0);
                if let Some((target, &value)) = target.zip(self.values.get(index)) {
                    target.clear(
                        self.area,
                        layers(subpass.view_mask & fresh, 0..self.layers),
                        value,
                    )?;
                }
            }
        }
        let view = |index: Index| self.views.get(index?);
        let color = |(n, &index)| {
            Target::new(
                view(index),
                Aspect::Color,
                view(subpass.resolves.get(n).copied().flatten()),
            )
        };
        let [depth, stencil] = subpass.depth_stencil_resolves.map(view);
        Ok(Rendering {
            area: self.area,
            layers: self.layers,
            view_mask: subpass.view_mask,
            colors: subpass.colors.iter().enumerate().map(color).collect(),
            depth: Target::new(view(subpass.depth_stencil), Aspect::Depth, depth),
            stencil: Target::new(view(subpass.depth_stencil), Aspect::Stencil, stencil),
            is_suspended: false,
        })
    }
}

impl Run<'_> {
    pub fn rendering(&self) -> Result<&Rendering> {
        self.rendering
            .as_ref()
            .ok_or_else(|| misuse("the command is outside a render pass"))
    }

    /// How many places a query takes.
    pub fn views(&self) -> u32 {
        self.rendering
            .as_ref()
            .map_or(1, |it| it.views().count() as u32)
    }
}

pub fn begin(commands: vk::CommandBuffer, info: &Given<vk::RenderPassBeginInfo>) -> Result {
    let pass = info.render_pass.get()?;
    let framebuffer = info.framebuffer.get()?;
    let given = info
        .next::<vk::RenderPassAttachmentBeginInfo>()
        .map_or(&[][..], |it| it.views());
    let views = [framebuffer.views.clone(), handle::all(given)?].concat();
    // Only the values of attachments that are cleared need have been written.
    let values = info.clear_values().iter().zip(&pass.clears);
    let values = values
        .map(|(value, clears)| {
            if clears.contains(&true) {
                ffi::words(value)
            } else {
                [0; 4]
            }
        })
        .collect();
    let loaded = vec![0; views.len()];
    let area = info.render_area;
    let layers = framebuffer.layers;
    let instance = Instance {
        pass,
        views,
        values,
        area,
        layers,
        next_subpass: 0,
        loaded,
    };
    record(commands, move |run| {
        run.pass
            .insert(instance.clone())
            .advance()
            .map(|it| run.rendering = Some(it))
    })
}

pub fn next_subpass(commands: vk::CommandBuffer) -> Result {
    record(commands, |run| {
        run.rendering()?.end()?;
        run.rendering = run.pass.as_mut().map(Instance::advance).transpose()?;
        Ok(())
    })
}

/// Ends either kind of render pass.
pub fn end(commands: vk::CommandBuffer) -> Result {
    record(commands, |run| {
        run.rendering()?
            .end()
            .map(|()| (run.rendering, run.pass) = (None, None))
    })
}

pub fn begin_rendering(commands: vk::CommandBuffer, info: &Given<vk::RenderingInfo>) -> Result {
    let mut clears = Vec::new();
    let mut target =
        |given: Option<&vk::RenderingAttachmentInfo>, aspect: Aspect| -> Result<Option<Target>> {
            let Some(given) = given.filter(|it| it.image_view != vk::ImageView::null()) else {
                return Ok(None);
            };
            let resolve = if given.resolve_mode.is_empty() {
                None
            } else {
                given.resolve_image_view.optional()?
            };
            let target = Target::new(Some(&given.image_view.get()?), aspect, resolve.as_ref());
            if is_clear(given.load_op) && !info.flags.contains(vk::RenderingFlags::RESUMING) {
                clears.extend(
                    target
                        .clone()
                        .map(|target| (target, ffi::words(&given.clear_value))),
                );
            }
            Ok(target)
        };
    let rendering = Rendering {
        area: info.render_area,
        layers: info.layer_count,
        view_mask: info.view_mask,
        colors: info
            .colors()
            .iter()
            .map(|it| target(Some(it), Aspect::Color))
            .collect::<Result<_>>()?,
        depth: target(info.depth().first(), Aspect::Depth)?,
        stencil: target(info.stencil().first(), Aspect::Stencil)?,
        is_suspended: info.flags.contains(vk::RenderingFlags::SUSPENDING),
    };
    record(commands, move |run| {
        let Rendering {
            area,
            view_mask,
            layers: count,
            ..
        } = *run.rendering.insert(rendering.clone());
        clears
            .iter()
            .try_for_each(|(target, value)| target.clear(area, layers(view_mask, 0..count), *value))
    })
}

pub fn clear_attachments(
    commands: vk::CommandBuffer,
    clears: &[vk::ClearAttachment],
    rects: &[vk::ClearRect],
) -> Result {
    let each = |it: &vk::ClearAttachment| {
        let color = it.color_attachment as usize;
        let value = ffi::words(&it.clear_value);
        aspects(it.aspect_mask).map(move |aspect| (aspect, color, value))
    };
    let clears = Vec::from_iter(clears.iter().flat_map(each));
    let rects = rects.to_vec();
    record(commands, move |run| {
        let rendering = run.rendering()?;
        for &(aspect, color, value) in &clears {
            let target = match aspect {
                Aspect::Color => rendering.colors.get(color).unwrap_or(&None),
                Aspect::Depth => &rendering.depth,
                Aspect::Stencil => &rendering.stencil,
            };
            let Some(target) = target else { continue };
            for &vk::ClearRect {
                rect,
                base_array_layer: first,
                layer_count,
            } in &rects
            {
                target.clear(
                    rect,
                    layers(
                        rendering.view_mask,
                        first..first.saturating_add(layer_count),
                    ),
                    value,
                )?;
            }
        }
        Ok(())
    })
}
