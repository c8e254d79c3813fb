//! How invocations are dealt into batches.
//!
//! Small workgroups share a batch, and a large one takes several. Where invocations work together,
//! each workgroup starts on a chunk or a subgroup of its own, so that a chunk has only one
//! workgroup's memory and a subgroup is an aligned run of lanes.

use spirula_lanes::analysis::{Level, Placement, Runs};
use spirula_lanes::{Program, StmtKind};
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask};

/// The lanes to aim for: enough to pay for the call of a kernel, and few enough that the registers
/// stay in the cache.
const PREFERRED_LANES: usize = 256;
/// Workgroups are not packed into more workgroup and private memory than this.
const MAX_PACKED_BYTES: usize = 1 << 20;

/// One of the two counts is always 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// The invocations in a workgroup.
    invocations: usize,
    /// The lanes from one workgroup's first to the next's, or, if a workgroup takes several
    /// batches, the lanes in a batch.
    pub pitch: usize,
    pub workgroups_per_batch: usize,
    pub batches_per_workgroup: usize,
}

impl Shape {
    /// The shape in which each batch is one subgroup.
    pub fn by_subgroup(program: &Program) -> Self {
        Self::split(program, program.subgroup_size() as usize)
    }

    /// The shape that runs fastest.
    pub fn fastest(program: &Program, placement: &Placement) -> Self {
        let invocations = program.invocations() as usize;
        if invocations > CHUNK * CHUNKS {
            return Self::split(program, PREFERRED_LANES);
        }
        let mut pitch = invocations;
        let mut code = program.code().iter();
        if code.any(|stmt| matches!(stmt.kind, StmtKind::Subgroup(_))) {
            pitch = pitch.next_multiple_of(program.subgroup_size() as usize);
        }
        if placement.workgroup_bytes > 0 {
            pitch = pitch.next_multiple_of(CHUNK);
        }
        let bytes = placement.workgroup_bytes as usize + placement.private_bytes as usize * pitch;
        // An observer is shown one workgroup at a time.
        let workgroups_that_fit = if program.is_checked() {
            1
        } else {
            (PREFERRED_LANES / pitch).min(MAX_PACKED_BYTES / bytes.max(1))
        };
        Self {
            invocations,
            pitch,
            workgroups_per_batch: workgroups_that_fit.max(1),
            batches_per_workgroup: 1,
        }
    }

    /// Each workgroup is split into batches of so many lanes.
    fn split(program: &Program, lanes: usize) -> Self {
        let invocations = program.invocations() as usize;
        Self {
            invocations,
            pitch: lanes,
            workgroups_per_batch: 1,
            batches_per_workgroup: invocations.div_ceil(lanes),
        }
    }

    /// How many chunks a batch has.
    pub fn chunks(self) -> usize {
        (self.pitch * self.workgroups_per_batch).div_ceil(CHUNK)
    }

    /// A value that is uniform at this level is the same in all of a batch's lanes.
    pub fn uniform_level(self) -> Level {
        if self.workgroups_per_batch == 1 {
            Level::Workgroup
        } else {
            Level::Dispatch
        }
    }

    /// The runs of lanes that a chunk is cut into, for the stride analysis.
    pub fn runs(self, program: &Program) -> Runs {
        // Neighbouring blocks of fragments have little in common, so a run stays within one.
        let longest = if self.batches_per_workgroup > 1 || program.is_graphics() {
            self.pitch.min(CHUNK) as u32
        } else {
            CHUNK as u32
        };
        let within_workgroup = Runs::new(program, longest, Level::Workgroup);
        let is_aligned = self.pitch.is_multiple_of(within_workgroup.len as usize);
        if self.workgroups_per_batch == 1 || is_aligned {
            within_workgroup
        } else {
            Runs {
                len: longest,
                level: Level::Dispatch,
            }
        }
    }

    /// The lanes of a batch that starts at the invocation `first`, and has this many workgroups.
    pub fn lanes(self, first: usize, workgroups: usize) -> Mask {
        let mut mask = [0; CHUNKS];
        let lanes_each = self.pitch.min(self.invocations - first);
        for workgroup in 0..workgroups {
            let start = workgroup * self.pitch;
            for lane in start..start + lanes_each {
                mask[lane / CHUNK] |= 1 << (lane % CHUNK);
            }
        }
        mask
    }
}
