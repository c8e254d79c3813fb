//! Commands as data, and the one [`Executor`] that runs them.
//!
//! The driver, the scripts and the library all record [`Command`]s. A command holds everything that
//! it needs: whoever records it has already applied the bound pipeline, descriptor sets and dynamic
//! state. Only what a secondary command buffer inherits is left to the executor, which is the
//! attachments and the active occlusion query.
//!
//! Memory is named by [`HostMemory`], which is an allocation and a range of it. So two commands
//! touch the same bytes exactly when those overlap, through whichever buffers or images.
//!
//! A new command is a variant of [`Command`] or of [`Transfer`], and an arm where that is run.

mod executor;
mod image;
mod pass;
mod query;
mod shader;
mod sync;
mod transfer;

use std::sync::Arc;

use spirula_binary::Diagnostic;
#[cfg(doc)]
use spirula_runtime::HostMemory;

pub use self::executor::{Executor, Host, Place, run};
pub use self::image::{ClearValue, ImageView, TexelBox};
pub use self::pass::{
    AttachmentClear, AttachmentDescription, AttachmentReference, LoadOp, Rectangle, RenderPass,
    RenderPassInstance, RenderTarget, StoreOp, Subpass, SubpassDependency,
};
pub use self::query::{Queries, QueryCommand, QueryPool, ResultLayout};
pub use self::shader::{DispatchCommand, DrawCommand, DrawParameters, IndirectDraws};
pub use self::sync::{
    Accesses, Barrier, BarrierTarget, Dependency, Event, ImageLayout, Locality, Scope, Stages,
};
pub use self::transfer::{BlitRegion, BufferTexels, ImageTexels, Transfer};
use crate::{GraphicsPipeline, Pipeline};

/// One thing for the device to do.
///
/// `C` and `G` are the recorder's own handles for compute and graphics pipelines. They come back to
/// its [`Host`], which can then say whose shader a finding is in.
pub enum Command<C = Arc<Pipeline>, G = Arc<GraphicsPipeline>> {
    /// Runs a compute pipeline.
    Dispatch(DispatchCommand<C>),
    /// Draws to the attachments of the current subpass.
    Draw(Box<DrawCommand<G>>),
    /// Copies, fills, clears, blits or resolves.
    Transfer(Transfer),
    /// Starts the first subpass of a render pass.
    BeginRenderPass(Arc<RenderPassInstance>),
    /// Ends the current subpass, and starts the next.
    NextSubpass,
    /// Ends the current subpass and the render pass.
    EndRenderPass,
    /// Clears part of an attachment of the current subpass.
    ClearAttachment(AttachmentClear),
    /// Orders earlier commands before later ones.
    Barrier(Dependency),
    /// Sets an event.
    SetEvent {
        /// The event.
        event: Event,
        /// The first scopes of its barriers say which earlier work the event comes after.
        dependency: Dependency,
    },
    /// Resets an event.
    ResetEvent {
        /// The event.
        event: Event,
        /// The stages of earlier commands that come first.
        stages: Stages,
    },
    /// Waits until some events are all set.
    WaitEvents {
        /// The events.
        events: Vec<Event>,
        /// Orders the commands before any of the events was set with the commands after this one.
        dependency: Dependency,
    },
    /// Resets, writes or copies queries.
    Query(QueryCommand),
    /// Opens a debug label. It may be closed in a later list.
    BeginLabel(String),
    /// Closes the innermost debug label.
    EndLabel,
    /// Runs another list, as for a secondary command buffer.
    Execute(CommandList<C, G>),
}

/// Commands that are counted together in reports, as those of one command buffer are.
pub struct CommandList<C = Arc<Pipeline>, G = Arc<GraphicsPipeline>> {
    /// Its debug name.
    pub name: Option<String>,
    /// The commands, which may be run any number of times.
    pub commands: Arc<Vec<Command<C, G>>>,
}

/// The error for commands that break a rule of the API.
pub fn misuse(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("invalid-usage", message)
        .help("the Khronos validation layer checks a program's calls")
}
