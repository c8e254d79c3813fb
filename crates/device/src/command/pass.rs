//! Render passes, in the terms of Vulkan's chapter "Render Pass".
//!
//! There is one form for both of Vulkan's kinds: dynamic rendering is a pass with a single subpass
//! and no dependencies. Draws go straight to the attachments' memory, so of the load and store
//! operations only a clear has work to do.

use std::ops::Range;
use std::sync::Arc;

use spirula_binary::Result;
use spirula_image::Aspect;

use super::transfer::{clear, resolve};
use super::{ClearValue, ImageLayout, ImageView, Locality, Scope, misuse};

/// Ranges of columns and of rows.
pub type Rectangle = [Range<u32>; 2];

/// What an attachment holds when the first subpass that uses it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadOp {
    /// What it held before.
    #[default]
    Load,
    /// Its clear value.
    Clear,
    /// Anything.
    DontCare,
    /// It is not accessed, as when suspended rendering is resumed.
    None,
}

/// What an attachment holds after the last subpass that uses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StoreOp {
    /// What was drawn.
    #[default]
    Store,
    /// Anything.
    DontCare,
    /// It is not accessed, as when rendering is suspended.
    None,
}

/// What a render pass does with one attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttachmentDescription {
    /// The load operation of its colour or depth.
    pub load: LoadOp,
    /// The store operation of its colour or depth.
    pub store: StoreOp,
    /// The load operation of its stencil.
    pub stencil_load: LoadOp,
    /// The store operation of its stencil.
    pub stencil_store: StoreOp,
    /// Its layout before the pass.
    pub initial_layout: ImageLayout,
    /// Its layout after the pass.
    pub final_layout: ImageLayout,
    /// The same as `initial_layout`, for its stencil.
    pub stencil_initial_layout: ImageLayout,
    /// The same as `final_layout`, for its stencil.
    pub stencil_final_layout: ImageLayout,
}

impl AttachmentDescription {
    /// An attachment that stays in one layout, with the same operations for all of its aspects.
    pub fn new(load: LoadOp, store: StoreOp, layout: ImageLayout) -> Self {
        Self {
            load,
            store,
            stencil_load: load,
            stencil_store: store,
            initial_layout: layout,
            final_layout: layout,
            stencil_initial_layout: layout,
            stencil_final_layout: layout,
        }
    }
}

/// An attachment, as one subpass uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttachmentReference {
    /// Its index among the pass's attachments.
    pub attachment: usize,
    /// Its layout during the subpass.
    pub layout: ImageLayout,
}

/// An attachment that a subpass draws to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RenderTarget {
    /// The attachment.
    pub reference: AttachmentReference,
    /// Where it is resolved to when the subpass ends.
    pub resolve: Option<AttachmentReference>,
}

/// The attachments that one subpass uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subpass {
    /// The input attachments.
    pub inputs: Vec<AttachmentReference>,
    /// The colour attachment at each location.
    pub colors: Vec<Option<RenderTarget>>,
    /// The depth attachment. It is passed over if its format has no depth.
    pub depth: Option<RenderTarget>,
    /// The stencil attachment. It is passed over if its format has no stencil.
    pub stencil: Option<RenderTarget>,
    /// A bit for each view that draws are repeated in, or 0 without multiview.
    pub view_mask: u32,
}

impl Subpass {
    /// Each attachment that it draws to, with the aspect.
    fn targets(&self) -> impl Iterator<Item = (RenderTarget, Aspect)> {
        let colors = self.colors.iter().flatten();
        colors
            .map(|&target| (target, Aspect::Color))
            .chain(self.depth.map(|target| (target, Aspect::Depth)))
            .chain(self.stencil.map(|target| (target, Aspect::Stencil)))
    }

    /// The index of each attachment that it uses in any way.
    fn attachments(&self) -> impl Iterator<Item = usize> {
        let targets = self
            .targets()
            .flat_map(|(target, _)| [Some(target.reference), target.resolve])
            .flatten();
        let references = self.inputs.iter().copied().chain(targets);
        references.map(|reference| reference.attachment)
    }
}

/// A barrier between two subpasses, or between one and the commands outside the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubpassDependency {
    /// The earlier subpass, or `None` for the commands before the pass.
    pub source_subpass: Option<u32>,
    /// The later subpass, or `None` for the commands after the pass.
    pub destination_subpass: Option<u32>,
    /// The first scopes.
    pub source: Scope,
    /// The second scopes.
    pub destination: Scope,
    /// How far it reaches.
    pub locality: Locality,
    /// If it is view-local, what is added to a view of the later subpass to get the earlier one's.
    pub view_offset: i32,
}

/// The structure of a render pass, without its images.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RenderPass {
    /// The attachments.
    pub attachments: Vec<AttachmentDescription>,
    /// The subpasses, in order.
    pub subpasses: Vec<Subpass>,
    /// The dependencies that were stated. Vulkan's implicit ones are not among them.
    pub dependencies: Vec<SubpassDependency>,
    /// Whether it takes up rendering that was suspended, whose rasterisation order it continues.
    pub resumes: bool,
}

/// A render pass with its images.
#[derive(Clone, Debug)]
pub struct RenderPassInstance {
    /// The pass.
    pub pass: Arc<RenderPass>,
    /// The image of each attachment.
    pub images: Vec<ImageView>,
    /// The clear value of each attachment, up to the last that is cleared.
    pub clear_values: Vec<ClearValue>,
    /// The render area, outside which nothing is cleared, drawn or resolved.
    pub area: Rectangle,
    /// How many layers are cleared and resolved, without multiview.
    pub layers: u32,
}

/// A clear of part of an attachment of the current subpass.
#[derive(Clone, Debug)]
pub struct AttachmentClear {
    /// The aspect, which also says whether a colour, depth or stencil attachment is meant.
    pub aspect: Aspect,
    /// The location of a colour attachment.
    pub location: usize,
    /// The pixels.
    pub area: Rectangle,
    /// The layers, without multiview.
    pub layers: Range<u32>,
    /// The value.
    pub value: ClearValue,
}

/// The layers of the views in a mask, or without multiview those of `layers`.
fn layers_of(view_mask: u32, layers: Range<u32>) -> impl Iterator<Item = u32> {
    let candidates = if view_mask == 0 { layers } else { 0..u32::BITS };
    candidates.filter(move |layer| view_mask == 0 || view_mask >> layer & 1 != 0)
}

fn clear_layers(
    image: &ImageView,
    area: &Rectangle,
    layers: impl Iterator<Item = u32>,
    value: ClearValue,
) {
    let [columns, rows] = area;
    for layer in layers.take_while(|&layer| layer < image.view.layers) {
        clear(
            image,
            &[columns.clone(), rows.clone(), layer..layer + 1],
            value,
        );
    }
}

/// A render pass that has begun.
pub(super) struct ActivePass {
    instance: Arc<RenderPassInstance>,
    /// The index of the current subpass, which the pass is known to have.
    subpass: usize,
    /// For each attachment, a bit for each view in which its load operation has run.
    loaded_views: Vec<u32>,
}

impl ActivePass {
    /// Starts the first subpass.
    pub fn begin(instance: &Arc<RenderPassInstance>) -> Result<Self> {
        instance.images.iter().try_for_each(ImageView::check)?;
        let attachments = instance.images.len().min(instance.pass.attachments.len());
        let mut pass = Self {
            instance: instance.clone(),
            subpass: 0,
            loaded_views: vec![0; attachments],
        };
        pass.begin_subpass(0)?;
        Ok(pass)
    }

    pub fn next_subpass(&mut self) -> Result<()> {
        self.end_subpass();
        self.begin_subpass(self.subpass + 1)
    }

    /// Clears the attachments that a subpass is the first to use, in each of its views.
    fn begin_subpass(&mut self, index: usize) -> Result<()> {
        let instance = &*self.instance;
        let subpass = instance.pass.subpasses.get(index);
        let subpass = subpass.ok_or_else(|| misuse("the render pass has no more subpasses"))?;
        self.subpass = index;
        for attachment in subpass.attachments() {
            let loaded_views = self
                .loaded_views
                .get_mut(attachment)
                .ok_or_else(|| misuse(format!("the render pass has no attachment {attachment}")))?;
            // Without multiview, bit 0 stands for all of the layers.
            let new_views = subpass.view_mask.max(1) & !*loaded_views;
            *loaded_views |= new_views;
            if new_views != 0 {
                instance.load(attachment, subpass.view_mask & new_views);
            }
        }
        Ok(())
    }

    /// Resolves the attachments of the current subpass.
    pub fn end_subpass(&self) {
        let instance = &*self.instance;
        let [columns, rows] = &instance.area;
        for (target, aspect) in self.subpass().targets() {
            let source = self.image(target.reference, aspect);
            let destination = target.resolve.and_then(|to| self.image(to, aspect));
            let Some((source, destination)) = source.zip(destination) else {
                continue;
            };
            let layers = 0..instance.layers.min(source.view.layers);
            for layer in layers_of(self.subpass().view_mask, layers) {
                let area = [columns.clone(), rows.clone(), layer..layer + 1];
                resolve(
                    &source,
                    &area,
                    &destination,
                    [columns.start, rows.start, layer],
                );
            }
        }
    }

    pub fn clear_attachment(&self, clear: &AttachmentClear) {
        if let Some(image) = self.target(clear.aspect, clear.location) {
            let layers = layers_of(self.subpass().view_mask, clear.layers.clone());
            clear_layers(&image, &clear.area, layers, clear.value);
        }
    }

    pub fn subpass(&self) -> &Subpass {
        &self.instance.pass.subpasses[self.subpass]
    }

    pub fn area(&self) -> &Rectangle {
        &self.instance.area
    }

    /// The views that each draw is repeated in. Without multiview there is only view 0.
    pub fn views(&self) -> impl Iterator<Item = u32> + use<> {
        layers_of(self.subpass().view_mask, 0..1)
    }

    /// The image that the current subpass draws an aspect to. Only colours have a `location`.
    pub fn target(&self, aspect: Aspect, location: usize) -> Option<ImageView> {
        let subpass = self.subpass();
        let target = match aspect {
            Aspect::Color => *subpass.colors.get(location)?,
            Aspect::Depth => subpass.depth,
            Aspect::Stencil => subpass.stencil,
        };
        self.image(target?.reference, aspect)
    }

    fn image(&self, reference: AttachmentReference, aspect: Aspect) -> Option<ImageView> {
        self.instance.images[reference.attachment].aspect(aspect)
    }
}

impl RenderPassInstance {
    /// Runs an attachment's load operations in the views of a mask, or with none in every layer.
    fn load(&self, attachment: usize, view_mask: u32) {
        let description = &self.pass.attachments[attachment];
        let operations = [
            (Aspect::Color, description.load),
            (Aspect::Depth, description.load),
            (Aspect::Stencil, description.stencil_load),
        ];
        for (aspect, operation) in operations {
            if operation == LoadOp::Clear
                && let Some(image) = self.images[attachment].aspect(aspect)
                && let Some(&value) = self.clear_values.get(attachment)
            {
                let layers = layers_of(view_mask, 0..self.layers);
                clear_layers(&image, &self.area, layers, value);
            }
        }
    }
}
