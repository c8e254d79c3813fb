//! The state of a batch, which can pause between any two instructions and resume.

use spirula_ir::scalar::Width;
use spirula_lanes::{Space, Stmt};
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask, chunks_of};
use spirula_runtime::{Allocation, Launch, Memory};

use crate::Code;
use crate::level::Run;
use crate::registers::{Reg, Registers};

/// A kernel adds this to the index of the next instruction to hand its own to the worker.
pub(crate) const PAUSE: usize = 1 << (usize::BITS - 1);

/// One step of compiled code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub run: Run,
    pub result: Reg,
    /// The statement's first operands; a fused operation's three.
    pub args: [Reg; 5],
    /// The position of the statement.
    pub at: u32,
    /// Where a branch goes, or where the batch goes on if no lane is left.
    pub target: u32,
    /// A label's entry in [`Batch::waiting`], a pause's in [`Code::operands`], or an access's scale.
    pub index: u32,
    /// An access's offset and space.
    pub offset: u32,
    pub space: Space,
}

/// Some of a batch's lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Lanes {
    pub mask: Mask,
    /// A bit for each chunk that has any.
    pub chunks: u32,
}

impl Lanes {
    #[inline(always)]
    pub fn new(mask: Mask) -> Self {
        Self {
            chunks: chunks_of(&mask),
            mask,
        }
    }
}

pub(crate) struct Batch<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub registers: Registers,
    pub active: Lanes,
    /// The lanes that are taking the current jump.
    pub taken: Lanes,
    /// The lanes that wait at each label where lanes can part.
    pub waiting: Vec<Mask>,
    /// Private memory: for each chunk and each word, that word of every lane.
    pub private: Vec<[u32; CHUNK]>,
    /// The memory of each of its workgroups. Batches of one workgroup pass it on as they take turns.
    pub shared: Vec<u8>,
    /// Where each chunk's workgroup has its memory.
    pub shared_starts: [u32; CHUNKS],
    pub workgroups: Vec<[u32; 3]>,
    /// The `LocalInvocationIndex` of its first lane.
    pub first: usize,
    /// The lanes that it has when it is full.
    all: Lanes,
    pub next: usize,
}

impl<'a> Batch<'a> {
    /// A batch that starts at the invocation `first` of its workgroups, with all that they have in common worked out.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>, first: usize) -> Self {
        let shape = code.shape;
        let placement = &code.placement;
        let workgroup =
            |chunk: usize| (chunk * CHUNK / shape.pitch).min(shape.workgroups_per_batch - 1) as u32;
        let all = Lanes::new(shape.lanes(first, shape.workgroups_per_batch));
        let mut batch = Self {
            code,
            launch,
            registers: Registers::new(&code.slots),
            active: all,
            taken: all,
            waiting: vec![Mask::default(); code.labels],
            private: vec![[0; CHUNK]; shape.chunks() * placement.private_bytes as usize / 4],
            shared: Vec::new(),
            shared_starts: std::array::from_fn(|chunk| {
                workgroup(chunk) * placement.workgroup_bytes
            }),
            workgroups: Vec::new(),
            first,
            all,
            next: 0,
        };
        batch.run_until(code.preamble);
        batch
    }

    /// Goes back to the start, for other workgroups.
    pub fn restart(&mut self, workgroups: std::ops::Range<u64>) {
        self.workgroups.clear();
        self.workgroups
            .extend(workgroups.map(|index| self.launch.workgroup_id(index)));
        let shape = self.code.shape;
        let count = self.workgroups.len();
        self.active = if count == shape.workgroups_per_batch {
            self.all
        } else {
            Lanes::new(shape.lanes(self.first, count))
        };
        self.next = self.code.preamble;
    }

    fn run_until(&mut self, end: usize) {
        let insts = &self.code.insts[..end];
        let mut next = self.next;
        while let Some(inst) = insts.get(next) {
            next = inst.run.call(self, inst, next + 1);
        }
        self.next = next;
    }

    /// Runs to the end, or to an instruction that needs the worker.
    pub fn run(&mut self) -> Option<&'a Inst> {
        self.run_until(self.code.insts.len());
        self.next = self.next.checked_sub(PAUSE)?;
        Some(&self.code.insts[self.next - 1])
    }

    /// The `LocalInvocationIndex` of each of its lanes, where it has one workgroup.
    pub fn invocations(&self) -> std::ops::Range<u32> {
        let end = (self.first + self.code.shape.pitch) as u32;
        self.first as u32..end.min(self.code.program().invocations())
    }

    pub fn is_all_active(&self) -> bool {
        self.active.mask == self.all.mask
    }

    pub fn stmt(&self, inst: &Inst) -> &'a Stmt {
        &self.code.program().code()[inst.at as usize]
    }

    /// The index in [`Self::private`] of the row with a byte of a chunk's private memory.
    #[inline(always)]
    pub fn private_row(&self, chunk: usize, byte: usize) -> usize {
        (chunk * self.code.placement.private_bytes as usize + byte) / 4
    }

    /// The byte that a scalar starts at, if it is all inside an allocation.
    #[inline(always)]
    fn inside(start: u32, len: u32, offset: u64, width: Width) -> Option<usize> {
        (offset.saturating_add(width.bytes().into()) <= len.into())
            .then(|| start as usize + offset as usize)
    }

    /// What one lane finds in an allocation.
    pub fn read(
        &self,
        allocation: Allocation<'_>,
        lane: usize,
        offset: u64,
        width: Width,
    ) -> Option<u64> {
        match allocation {
            Allocation::Host(memory) => memory.load(offset, width),
            Allocation::Workgroup { start, len } => {
                let start =
                    Self::inside(start + self.shared_starts[lane / CHUNK], len, offset, width)?;
                Memory::read_only(&self.shared).load(start as u64, width)
            }
            Allocation::Private { start, len } => {
                let start = Self::inside(start, len, offset, width)?;
                let byte = |at: usize| {
                    self.private[self.private_row(lane / CHUNK, at)][lane % CHUNK] >> (at % 4 * 8)
                        & 0xff
                };
                let bits = (start..start + width.bytes() as usize)
                    .rev()
                    .fold(0, |bits, at| bits << 8 | u64::from(byte(at)));
                Some(if width == Width::Bool {
                    u64::from(bits != 0)
                } else {
                    bits
                })
            }
        }
    }

    /// Writes for one lane, if the bytes are there.
    pub fn write(
        &mut self,
        allocation: Allocation<'_>,
        lane: usize,
        offset: u64,
        width: Width,
        bits: u64,
    ) -> Option<()> {
        match allocation {
            Allocation::Host(memory) => _ = memory.store(offset, width, bits),
            Allocation::Workgroup { start, len } => {
                let start =
                    Self::inside(start + self.shared_starts[lane / CHUNK], len, offset, width)?;
                Memory::new(&mut self.shared).store(start as u64, width, bits);
            }
            Allocation::Private { start, len } => {
                let start = Self::inside(start, len, offset, width)?;
                for (at, byte) in (start..start + width.bytes() as usize).zip(bits.to_le_bytes()) {
                    let row = self.private_row(lane / CHUNK, at);
                    let shift = at % 4 * 8;
                    let word = &mut self.private[row][lane % CHUNK];
                    *word = *word & !(0xff << shift) | u32::from(byte) << shift;
                }
            }
        }
        Some(())
    }
}
