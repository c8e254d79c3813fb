//! Instructions, and the state of a batch that runs them. It can pause between any two.
//!
//! Private memory is interleaved: for each chunk, each word of it has a *row* with that word of
//! every lane. An access with the same index in all lanes is then one vector access.

use std::ops::Range;

use spirula_ir::scalar::Width;
use spirula_lanes::{Space, Stmt};
use spirula_runtime::mask::{CHUNK, CHUNKS, Mask, chunks_of};
use spirula_runtime::{Allocation, Launch, Memory};

use crate::Code;
use crate::level::KernelFn;
use crate::registers::{Reg, Registers};

/// A kernel adds this to the index of the next instruction to pause the batch, and hand its own
/// instruction to the worker. The sum is past the last instruction, so the batch's loop ends with
/// no test of its own.
pub(crate) const PAUSE: usize = 1 << (usize::BITS - 1);
/// What a kernel returns to end the batch.
pub(crate) const END: usize = PAUSE - 1;

/// The most operands that an instruction has.
pub(crate) const OPERANDS: usize = 5;

/// One instruction: a kernel, and what it is applied to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub kernel: KernelFn,
    pub result: Reg,
    /// The statement's first operands, or a fused operation's three.
    pub args: [Reg; OPERANDS],
    /// The position of the statement in the program.
    pub position: u32,
    /// The instruction that a branch goes to, or at which the batch goes on if no lane is left.
    pub target: u32,
    /// A number that the kernel needs: an axis, or an index into [`Batch::waiting`],
    /// [`Code::operands`] or [`Code::constants`].
    pub immediate: u32,
    /// The bytes that an access's index counts.
    pub scale: u32,
    /// The bytes that an access adds to its index's.
    pub offset: u32,
    /// The space that an access is to.
    pub space: Space,
}

/// Some of a batch's lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Lanes {
    pub mask: Mask,
    /// A bit for each chunk that has any of them.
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

/// Lanes that run each instruction together, with their values and their memory.
pub(crate) struct Batch<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub registers: Registers,
    pub active: Lanes,
    /// The lanes that are taking the current jump.
    pub taken: Lanes,
    /// For each label at which lanes may wait, those that do.
    pub waiting: Vec<Mask>,
    /// The rows of private memory, chunk after chunk.
    pub private: Vec<[u32; CHUNK]>,
    /// The workgroup memory of each of its workgroups. It has this only while it runs.
    pub shared: Vec<u8>,
    /// For each chunk, where its workgroup's memory starts in `shared`.
    pub shared_starts: [u32; CHUNKS],
    /// The id of each of its workgroups.
    pub workgroups: Vec<[u32; 3]>,
    /// The `LocalInvocationIndex` of its first lane.
    pub first: usize,
    /// The lanes that it has when it is full.
    all: Lanes,
    /// The index of the instruction to run next.
    pub next: usize,
}

impl<'a> Batch<'a> {
    /// A batch that starts at the invocation `first` of its workgroups. It has run the preamble,
    /// which works out what all workgroups have in common.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>, first: usize) -> Self {
        let shape = code.shape;
        let placement = &code.placement;
        let all = Lanes::new(shape.lanes(first, shape.workgroups_per_batch));
        let private_rows = shape.chunks() * placement.private_bytes as usize / 4;
        let shared_starts = std::array::from_fn(|chunk| {
            let workgroup = (chunk * CHUNK / shape.pitch).min(shape.workgroups_per_batch - 1);
            workgroup as u32 * placement.workgroup_bytes
        });
        let mut batch = Self {
            code,
            launch,
            registers: Registers::new(&code.register_layout),
            active: all,
            taken: all,
            waiting: vec![Mask::default(); code.waiting_labels],
            private: vec![[0; CHUNK]; private_rows],
            shared: Vec::new(),
            shared_starts,
            workgroups: Vec::new(),
            first,
            all,
            next: 0,
        };
        batch.run_until(code.preamble_len);
        batch
    }

    /// Goes back to the end of the preamble, for the workgroups with these indices.
    pub fn restart(&mut self, workgroups: Range<u64>) {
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
        self.next = self.code.preamble_len;
    }

    fn run_until(&mut self, end: usize) {
        let insts = &self.code.insts[..end];
        let mut next = self.next;
        while let Some(inst) = insts.get(next) {
            next = inst.kernel.call(self, inst, next + 1);
        }
        self.next = next;
    }

    /// Runs to the end, or to an instruction that pauses, which it returns.
    pub fn run(&mut self) -> Option<&'a Inst> {
        self.run_until(self.code.insts.len());
        self.next = self.next.checked_sub(PAUSE)?;
        Some(&self.code.insts[self.next - 1])
    }

    /// The `LocalInvocationIndex` of each of its lanes, where it has one workgroup.
    pub fn invocations(&self) -> Range<u32> {
        let end = (self.first + self.code.shape.pitch) as u32;
        self.first as u32..end.min(self.code.program().invocations())
    }

    pub fn is_all_active(&self) -> bool {
        self.active.mask == self.all.mask
    }

    /// The statement that an instruction came from.
    pub fn stmt(&self, inst: &Inst) -> &'a Stmt {
        &self.code.program().code()[inst.position as usize]
    }

    /// The index in [`Self::private`] of the row that has a byte of a chunk's private memory.
    #[inline(always)]
    pub fn private_row(&self, chunk: usize, byte: usize) -> usize {
        (chunk * self.code.placement.private_bytes as usize + byte) / 4
    }

    /// What one lane finds in an allocation, if the scalar is inside it.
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
                let start = start + self.shared_starts[lane / CHUNK];
                let bytes = scalar_bytes(start, len, offset, width)?;
                Memory::read_only(&self.shared).load(bytes.start as u64, width)
            }
            Allocation::Private { start, len } => {
                let mut bits = 0;
                for byte in scalar_bytes(start, len, offset, width)?.rev() {
                    let word = self.private[self.private_row(lane / CHUNK, byte)][lane % CHUNK];
                    bits = bits << 8 | u64::from(word.to_le_bytes()[byte % 4]);
                }
                if width == Width::Bool {
                    bits = u64::from(bits != 0);
                }
                Some(bits)
            }
        }
    }

    /// Writes for one lane, if the scalar is inside the allocation.
    pub fn write(
        &mut self,
        allocation: Allocation<'_>,
        lane: usize,
        offset: u64,
        width: Width,
        bits: u64,
    ) {
        match allocation {
            Allocation::Host(memory) => _ = memory.store(offset, width, bits),
            Allocation::Workgroup { start, len } => {
                let start = start + self.shared_starts[lane / CHUNK];
                if let Some(bytes) = scalar_bytes(start, len, offset, width) {
                    Memory::new(&mut self.shared).store(bytes.start as u64, width, bits);
                }
            }
            Allocation::Private { start, len } => {
                let bytes = scalar_bytes(start, len, offset, width).unwrap_or_default();
                for (byte, value) in bytes.zip(bits.to_le_bytes()) {
                    let row = self.private_row(lane / CHUNK, byte);
                    let shift = byte % 4 * 8;
                    let word = &mut self.private[row][lane % CHUNK];
                    *word = *word & !(0xff << shift) | u32::from(value) << shift;
                }
            }
        }
    }
}

/// The bytes of the scalar at `offset` in the `len` bytes from `start`, if it is all inside those.
#[inline(always)]
fn scalar_bytes(start: u32, len: u32, offset: u64, width: Width) -> Option<Range<usize>> {
    let end = offset.saturating_add(width.bytes().into());
    (end <= len.into()).then(|| start as usize + offset as usize..start as usize + end as usize)
}
