//! Barriers, layout transitions and events, in the terms of Vulkan's chapter "Synchronization and
//! Cache Control".
//!
//! The executor ends each command before it starts the next, and an image has the same bytes in
//! every layout, so running a barrier changes nothing. Barriers are recorded all the same, because
//! they say which orders the program has asked for, and a real device gives it no others.
//!
//! There is one form for both of Vulkan's versions: each barrier has stages of its own, as in
//! `VK_KHR_synchronization2`. The flags have Vulkan's values, and bits without a name are kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use spirula_runtime::HostMemory;

use super::ImageView;

bitflags::bitflags! {
    /// A set of pipeline stages, as `VkPipelineStageFlags2` has them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Stages: u64 {
        /// No stage in a first scope, and every stage in a second.
        const TOP_OF_PIPE = 1 << 0;
        /// Reading the parameters of an indirect command.
        const DRAW_INDIRECT = 1 << 1;
        /// Reading indices and vertex attributes.
        const VERTEX_INPUT = 1 << 2;
        /// The vertex shader.
        const VERTEX_SHADER = 1 << 3;
        /// The fragment shader.
        const FRAGMENT_SHADER = 1 << 7;
        /// Depth and stencil tests before the fragment shader, and those attachments' loads.
        const EARLY_FRAGMENT_TESTS = 1 << 8;
        /// Depth and stencil tests after the fragment shader, and those attachments' stores.
        const LATE_FRAGMENT_TESTS = 1 << 9;
        /// Blending, resolves, and the loads and stores of colour attachments.
        const COLOR_ATTACHMENT_OUTPUT = 1 << 10;
        /// The compute shader.
        const COMPUTE_SHADER = 1 << 11;
        /// Copies, blits, resolves and clears.
        const ALL_TRANSFER = 1 << 12;
        /// Every stage in a first scope, and no stage in a second.
        const BOTTOM_OF_PIPE = 1 << 13;
        /// The host's own reads and writes.
        const HOST = 1 << 14;
        /// Every stage of a draw.
        const ALL_GRAPHICS = 1 << 15;
        /// Every stage of every command.
        const ALL_COMMANDS = 1 << 16;
        /// Copies.
        const COPY = 1 << 32;
        /// Resolves outside a render pass.
        const RESOLVE = 1 << 33;
        /// Blits.
        const BLIT = 1 << 34;
        /// Clears outside a render pass, fills and updates.
        const CLEAR = 1 << 35;
        /// Reading indices.
        const INDEX_INPUT = 1 << 36;
        /// Reading vertex attributes.
        const VERTEX_ATTRIBUTE_INPUT = 1 << 37;
        /// Every shader before rasterisation.
        const PRE_RASTERIZATION_SHADERS = 1 << 38;
    }

    /// A set of access types, as `VkAccessFlags2` has them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Accesses: u64 {
        /// Reading the parameters of an indirect command.
        const INDIRECT_COMMAND_READ = 1 << 0;
        /// Reading indices.
        const INDEX_READ = 1 << 1;
        /// Reading vertex attributes.
        const VERTEX_ATTRIBUTE_READ = 1 << 2;
        /// Reading a uniform buffer.
        const UNIFORM_READ = 1 << 3;
        /// Reading an input attachment.
        const INPUT_ATTACHMENT_READ = 1 << 4;
        /// A shader's sampled and storage reads.
        const SHADER_READ = 1 << 5;
        /// A shader's writes.
        const SHADER_WRITE = 1 << 6;
        /// Reading a colour attachment.
        const COLOR_ATTACHMENT_READ = 1 << 7;
        /// Writing a colour attachment.
        const COLOR_ATTACHMENT_WRITE = 1 << 8;
        /// Reading a depth or stencil attachment.
        const DEPTH_STENCIL_ATTACHMENT_READ = 1 << 9;
        /// Writing a depth or stencil attachment.
        const DEPTH_STENCIL_ATTACHMENT_WRITE = 1 << 10;
        /// Reading the source of a transfer.
        const TRANSFER_READ = 1 << 11;
        /// Writing the destination of a transfer.
        const TRANSFER_WRITE = 1 << 12;
        /// A read by the host.
        const HOST_READ = 1 << 13;
        /// A write by the host.
        const HOST_WRITE = 1 << 14;
        /// Every read.
        const MEMORY_READ = 1 << 15;
        /// Every write.
        const MEMORY_WRITE = 1 << 16;
        /// Reading a sampled image or a uniform texel buffer.
        const SHADER_SAMPLED_READ = 1 << 32;
        /// Reading a storage buffer, image or texel buffer.
        const SHADER_STORAGE_READ = 1 << 33;
        /// Writing a storage buffer, image or texel buffer.
        const SHADER_STORAGE_WRITE = 1 << 34;
    }
}

/// One side of a barrier: a synchronisation scope, and the access scope within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The stages that are ordered.
    pub stages: Stages,
    /// The accesses of those stages that are made available or visible.
    pub accesses: Accesses,
}

/// An image layout, by the number that `VkImageLayout` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageLayout(pub i32);

impl ImageLayout {
    /// A transition from this layout may lose the image's contents.
    pub const UNDEFINED: Self = Self(0);
    /// The layout that serves every use.
    pub const GENERAL: Self = Self(1);
}

/// The memory that a barrier's access scopes are limited to.
#[derive(Clone, Debug, PartialEq)]
pub enum BarrierTarget {
    /// All memory. With no accesses, such a barrier is only an execution dependency.
    Global,
    /// A range of a buffer.
    Buffer(HostMemory),
    /// One aspect of some levels and layers of an image. If the layouts differ, the barrier is also
    /// a layout transition.
    Image {
        /// The subresources.
        image: ImageView,
        /// Their layout before the barrier.
        old_layout: ImageLayout,
        /// Their layout after it.
        new_layout: ImageLayout,
    },
}

/// Orders the `source` scope of earlier commands before the `destination` scope of later ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    /// The first scopes.
    pub source: Scope,
    /// The second scopes.
    pub destination: Scope,
    /// The memory that it is about.
    pub target: BarrierTarget,
}

/// How far a dependency between the stages of draws reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locality {
    /// Whether it only orders work on the same pixel.
    pub by_region: bool,
    /// Whether it only orders work in corresponding views.
    pub view_local: bool,
}

/// Barriers that take effect together, so that none of them chains with another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dependency {
    /// The barriers.
    pub barriers: Vec<Barrier>,
    /// How far they reach.
    pub locality: Locality,
}

/// A flag that commands and the host can set, reset and wait for. Its clones are the same flag.
#[derive(Clone, Debug, Default)]
pub struct Event(Arc<AtomicBool>);

impl Event {
    /// Whether it is set.
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// Sets it. Waking whoever waits for it is left to the caller.
    pub fn set(&self) {
        self.0.store(true, Ordering::Release);
    }

    /// Resets it.
    pub fn reset(&self) {
        self.0.store(false, Ordering::Release);
    }
}
