//! How invocations are dealt into batches.
//!
//! Small workgroups share a batch, and a large one takes several. Where invocations work together, each workgroup starts
//! on a chunk or a subgroup of its own, so that a chunk has one workgroup's memory and a subgroup is a run of lanes.

use spirula_lanes::analysis::{Level, Placement, Runs};
use spirula_lanes::{Program, StmtKind};
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask};

/// The lanes to aim for: enough to pay for a dispatch to a kernel, and few enough that registers stay in the cache.
const LANES: usize = 256;
/// Workgroups are not packed into more workgroup or private memory than this.
const PACKED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    invocations: usize,
    /// The lanes from one workgroup's first to the next's; or a batch's lanes, if a workgroup takes several.
    pub pitch: usize,
    pub workgroups_per_batch: usize,
    pub batches_per_workgroup: usize,
}

impl Shape {
    /// With `by_subgroup`, a batch is one subgroup.
    pub fn new(program: &Program, by_subgroup: bool) -> Self {
        let invocations = program.invocations() as usize;
        let subgroup = program.subgroup_size() as usize;
        if by_subgroup || invocations > CHUNK * CHUNKS {
            let pitch = if by_subgroup { subgroup } else { LANES };
            return Self {
                invocations,
                pitch,
                workgroups_per_batch: 1,
                batches_per_workgroup: invocations.div_ceil(pitch),
            };
        }
        let placement = Placement::new(program);
        let in_subgroups = program
            .code()
            .iter()
            .any(|stmt| matches!(stmt.kind, StmtKind::Subgroup(_)));
        let aligned = [
            (in_subgroups, subgroup),
            (placement.workgroup_bytes > 0, CHUNK),
        ];
        let pitch = aligned
            .iter()
            .filter(|it| it.0)
            .fold(invocations, |pitch, it| pitch.next_multiple_of(it.1));
        let bytes = placement.workgroup_bytes as usize + placement.private_bytes as usize * pitch;
        let fit = if program.is_checked() {
            1
        } else {
            (LANES / pitch).min(PACKED_BYTES / bytes.max(1))
        };
        Self {
            invocations,
            pitch,
            workgroups_per_batch: fit.max(1),
            batches_per_workgroup: 1,
        }
    }

    pub fn chunks(self) -> usize {
        (self.pitch * self.workgroups_per_batch).div_ceil(CHUNK)
    }

    /// The widest level at which a value is still the same in all of a batch's lanes.
    pub fn uniform(self) -> Level {
        if self.workgroups_per_batch == 1 {
            Level::Workgroup
        } else {
            Level::Dispatch
        }
    }

    /// The runs that a chunk is taken in.
    pub fn runs(self, program: &Program) -> Runs {
        // Neighbouring blocks of fragments have little in common.
        let most = if self.batches_per_workgroup > 1 || program.is_graphics() {
            self.pitch.min(CHUNK)
        } else {
            CHUNK
        } as u32;
        let within = Runs::new(program, most, Level::Workgroup);
        let aligned =
            self.workgroups_per_batch == 1 || self.pitch.is_multiple_of(within.len as usize);
        if aligned {
            within
        } else {
            Runs {
                len: most,
                level: Level::Dispatch,
            }
        }
    }

    /// The lanes of a batch that starts at the invocation `first`, and has this many workgroups.
    pub fn lanes(self, first: usize, workgroups: usize) -> Mask {
        let mut mask = [0; CHUNKS];
        let count = self.pitch.min(self.invocations - first);
        for lane in (0..workgroups)
            .flat_map(|workgroup| workgroup * self.pitch..workgroup * self.pitch + count)
        {
            mask[lane / CHUNK] |= 1 << (lane % CHUNK);
        }
        mask
    }
}
