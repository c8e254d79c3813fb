//! What an observer is shown of invocations that have paused at a statement.

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Program, Space, Stmt};

use crate::mask::{CHUNK, Mask, SetBits, chunks_of, lanes_of};
use crate::{Allocation, Launch, Workgroup};

/// An engine's side of a [`Step`]: the values and the memory of a batch that has paused.
///
/// Operands are numbered as the statement's arguments, followed by its results. Lanes and chunks
/// are counted from the batch's first.
pub trait PausedBatch {
    /// A 32-bit operand, for every lane of a chunk.
    fn words(&self, operand: usize, chunk: usize) -> &[u32; CHUNK];

    /// The bits of an operand in one lane.
    fn bits(&self, operand: usize, width: Width, lane: usize) -> u64;

    /// Whether an operand is known to be the same in all lanes.
    fn is_uniform(&self, operand: usize) -> bool;

    /// What a lane would read from an allocation now, if the scalar is inside it.
    fn read(
        &self,
        allocation: Allocation<'_>,
        lane: usize,
        offset: u64,
        width: Width,
    ) -> Option<u64>;
}

/// Some of 32 neighbouring invocations.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// The invocation that bit 0 stands for.
    pub first: u32,
    /// A bit for each invocation that takes part.
    pub mask: u32,
}

impl Chunk {
    /// The positions of the mask's set bits, from the lowest.
    #[inline]
    pub fn lanes(self) -> impl Iterator<Item = usize> + Clone {
        SetBits(self.mask)
    }

    /// Those of its invocations that `mask` has too.
    #[inline]
    pub fn only(self, mask: u32) -> Self {
        Self {
            mask: self.mask & mask,
            ..self
        }
    }
}

/// Where one invocation's access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The allocation operand.
    pub allocation: u32,
    /// The first byte.
    pub offset: u64,
    /// Whether the allocation has all the bytes.
    pub in_bounds: bool,
}

/// Invocations of one workgroup, paused at a statement. Each is named by its
/// `LocalInvocationIndex`.
pub struct Step<'s> {
    launch: &'s Launch<'s>,
    batch: &'s dyn PausedBatch,
    position: usize,
    workgroup: Workgroup,
    /// The invocation in the batch's first lane.
    first_invocation: usize,
    lanes: Mask,
}

impl<'s> Step<'s> {
    /// The `lanes` of a batch that starts at `first_invocation`, at the statement at `position`.
    #[inline]
    pub fn new(
        launch: &'s Launch<'s>,
        batch: &'s dyn PausedBatch,
        position: usize,
        workgroup: Workgroup,
        first_invocation: usize,
        lanes: Mask,
    ) -> Self {
        Self {
            launch,
            batch,
            position,
            workgroup,
            first_invocation,
            lanes,
        }
    }

    /// The program.
    #[inline]
    pub fn program(&self) -> &'s Program {
        self.launch.program()
    }

    /// The dispatch.
    #[inline]
    pub fn launch(&self) -> &'s Launch<'s> {
        self.launch
    }

    /// The statement's position in the program.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The statement.
    #[inline]
    pub fn stmt(&self) -> &'s Stmt {
        &self.program().code()[self.position]
    }

    /// The workgroup.
    #[inline]
    pub fn workgroup(&self) -> Workgroup {
        self.workgroup
    }

    /// The invocations that take part, from the lowest. An access leaves out those whose guard is
    /// false.
    pub fn invocations(&self) -> impl Iterator<Item = u32> + Clone {
        lanes_of(&self.lanes).map(|lane| (self.first_invocation + lane) as u32)
    }

    /// Whether an invocation of the workgroup takes part.
    pub fn includes(&self, invocation: u32) -> bool {
        let lane = (invocation as usize).wrapping_sub(self.first_invocation);
        self.lanes
            .get(lane / CHUNK)
            .is_some_and(|mask| mask >> (lane % CHUNK) & 1 != 0)
    }

    /// The same step without the helper invocations of a fragment shader, unless that leaves none.
    #[inline]
    pub fn without_helpers(&self) -> Option<Self> {
        let mut lanes = self.lanes;
        if let Some(lane_map) = self.launch.lane_map {
            let helpers = lane_map.helpers(self.workgroup.index);
            let helpers_in_batch = helpers.checked_shr(self.first_invocation as u32);
            lanes[0] &= !helpers_in_batch.unwrap_or(0);
        }
        (lanes != Mask::default()).then_some(Self { lanes, ..*self })
    }

    /// How many invocations take part.
    pub fn count(&self) -> u32 {
        self.lanes.iter().map(|mask| mask.count_ones()).sum()
    }

    /// The invocations that take part, 32 at a time. No chunk is empty.
    #[inline]
    pub fn chunks(&self) -> impl Iterator<Item = Chunk> {
        SetBits(chunks_of(&self.lanes)).map(|index| Chunk {
            first: (self.first_invocation + index * CHUNK) as u32,
            mask: self.lanes[index],
        })
    }

    /// A 32-bit operand, such as an access's allocation or index, for every lane of a chunk. Its
    /// value in a lane that takes no part means nothing.
    #[inline]
    pub fn words(&self, operand: usize, chunk: Chunk) -> &'s [u32; CHUNK] {
        self.batch.words(operand, self.lane(chunk.first) / CHUNK)
    }

    /// Whether an operand is known to be the same for all invocations.
    #[inline]
    pub fn is_uniform(&self, operand: usize) -> bool {
        self.batch.is_uniform(operand)
    }

    /// The bits of an operand. The index after the last argument's gives an atomic's result.
    pub fn operand(&self, index: usize, invocation: u32) -> u64 {
        let stmt = self.stmt();
        let value = match index.checked_sub(stmt.args.len()) {
            Some(result) => stmt.results[result],
            None => stmt.args[index],
        };
        let width = self.program().width(value);
        self.batch.bits(index, width, self.lane(invocation))
    }

    /// Where an invocation's access goes.
    pub fn target(&self, access: Access, invocation: u32) -> Target {
        let allocation = self.operand(Access::ALLOCATION, invocation) as u32;
        let index = self.operand(Access::INDEX, invocation);
        let offset = index * u64::from(access.scale) + u64::from(access.offset);
        let end = offset + u64::from(self.program().access_width(self.stmt()).bytes());
        let size = self.launch.allocation(access.space, allocation).size();
        Target {
            allocation,
            offset,
            in_bounds: end <= size.into(),
        }
    }

    /// What an invocation would read from memory now.
    pub fn read(
        &self,
        space: Space,
        allocation: u32,
        offset: u64,
        width: Width,
        invocation: u32,
    ) -> Option<u64> {
        let allocation = self.launch.allocation(space, allocation);
        self.batch
            .read(allocation, self.lane(invocation), offset, width)
    }

    #[inline]
    fn lane(&self, invocation: u32) -> usize {
        invocation as usize - self.first_invocation
    }
}
