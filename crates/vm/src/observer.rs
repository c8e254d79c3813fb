//! Hooks for watching a checked program run. A program that was not lowered as checked calls none of those that take a
//! [`Step`], and so pays nothing for them.

use std::ops::{ControlFlow, Range};

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Barrier, Event, Program, SiteId, Space, Stmt};

use crate::Launch;
use crate::batch::Batch;
use crate::registers::{Bits, CHUNK, Mask, Reg, chunks_of, lanes_of};

/// Whether the dispatch goes on. A [`Group`](crate::Group) that is run by hand can be resumed after a break.
pub type Flow = ControlFlow<()>;

/// A workgroup of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Workgroup {
    /// Its number, counting along x first.
    pub index: u64,
    /// Its `WorkgroupId`.
    pub id: [u32; 3],
}

/// Invocations that wait at a workgroup barrier together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// The barrier's position in the program.
    pub at: usize,
    /// Where it came from.
    pub site: SiteId,
    /// The iteration of each loop around it.
    pub iterations: Vec<u64>,
    /// The lowest `LocalInvocationIndex` among them.
    pub first: u32,
    /// How many they are.
    pub count: u32,
}

/// Watches a dispatch. Several workgroups are under way at once only if one may be waiting for another.
#[allow(unused_variables)]
pub trait Observer {
    /// A dispatch is about to start.
    fn dispatch_start(&mut self, launch: &Launch<'_>) {}

    /// It has ended, or has been stopped.
    fn dispatch_end(&mut self) {}

    /// A workgroup is about to start.
    fn workgroup_start(&mut self, workgroup: Workgroup) {}

    /// All of its invocations have ended.
    fn workgroup_end(&mut self, workgroup: Workgroup) {}

    /// The invocations with these values of `LocalInvocationIndex` are about to start.
    fn invocations_start(&mut self, workgroup: Workgroup, invocations: Range<u32>) {}

    /// They will run no more.
    fn invocations_end(&mut self, workgroup: Workgroup, invocations: Range<u32>) {}

    /// The instruction at the step's site is about to run, in a program lowered with a trace.
    fn instruction(&mut self, step: &Step<'_>) -> Flow {
        Flow::Continue(())
    }

    /// A load or a store is about to happen, or an atomic just has.
    fn access(&mut self, step: &Step<'_>, access: Access) -> Flow {
        Flow::Continue(())
    }

    /// Lanes have reached a control or memory barrier.
    fn barrier(&mut self, step: &Step<'_>, barrier: Barrier) -> Flow {
        Flow::Continue(())
    }

    /// All of a workgroup has reached one control barrier, and goes on from it.
    fn barrier_passed(&mut self, workgroup: Workgroup, barrier: Barrier) {}

    /// A workgroup can go no further, because its invocations do not all wait at one barrier. The dispatch stops.
    fn barrier_diverged(&mut self, workgroup: Workgroup, arrivals: &[Arrival]) {}

    /// The program raised any other event for these lanes.
    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        Flow::Continue(())
    }
}

macro_rules! tell_both {
    ($($hook:ident($($name:ident: $ty:ty),*);)* ; $($stopper:ident($($arg:ident: $arg_ty:ty),*);)*) => {
        $(fn $hook(&mut self, $($name: $ty),*) {
            self.0.$hook($(Clone::clone(&$name)),*);
            self.1.$hook($($name),*);
        })*
        $(fn $stopper(&mut self, $($arg: $arg_ty),*) -> Flow {
            let first = self.0.$stopper($($arg),*);
            self.1.$stopper($($arg),*)?;
            first
        })*
    };
}

/// Two observers hear everything in turn, and either may stop the dispatch.
impl<A: Observer + ?Sized, B: Observer + ?Sized> Observer for (&mut A, &mut B) {
    tell_both! {
        dispatch_start(launch: &Launch<'_>);
        dispatch_end();
        workgroup_start(workgroup: Workgroup);
        workgroup_end(workgroup: Workgroup);
        invocations_start(workgroup: Workgroup, invocations: Range<u32>);
        invocations_end(workgroup: Workgroup, invocations: Range<u32>);
        barrier_passed(workgroup: Workgroup, barrier: Barrier);
        barrier_diverged(workgroup: Workgroup, arrivals: &[Arrival]);
        ;
        instruction(step: &Step<'_>);
        access(step: &Step<'_>, access: Access);
        barrier(step: &Step<'_>, barrier: Barrier);
        event(step: &Step<'_>, event: Event);
    }
}

/// It watches nothing.
impl Observer for () {}

/// Some of 32 neighbouring invocations.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// The invocation that bit 0 stands for.
    pub first: u32,
    /// A bit for each that takes part.
    pub mask: u32,
}

impl Chunk {
    /// The positions of the bits, from the lowest.
    #[inline]
    pub fn lanes(self) -> impl Iterator<Item = usize> + Clone {
        Bits(self.mask)
    }

    /// Those of them that `mask` has too.
    #[inline]
    pub fn only(self, mask: u32) -> Self {
        Self {
            mask: self.mask & mask,
            ..self
        }
    }
}

/// Where one lane's access goes.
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

/// Invocations of one workgroup, paused at a statement. They go by their `LocalInvocationIndex`.
pub struct Step<'s> {
    pub(crate) batch: &'s Batch<'s>,
    pub(crate) at: usize,
    pub(crate) registers: &'s [Reg],
    pub(crate) lanes: Mask,
    pub(crate) workgroup: Workgroup,
}

impl<'s> Step<'s> {
    /// The program.
    #[inline]
    pub fn program(&self) -> &'s Program {
        self.batch.code.program()
    }

    /// The dispatch.
    #[inline]
    pub fn launch(&self) -> &'s Launch<'s> {
        self.batch.launch
    }

    /// The statement's position in the program.
    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    /// The statement.
    #[inline]
    pub fn stmt(&self) -> &'s Stmt {
        &self.program().code()[self.at]
    }

    /// The workgroup.
    #[inline]
    pub fn workgroup(&self) -> Workgroup {
        self.workgroup
    }

    /// The invocations that take part, from the lowest. An access leaves out those whose guard is false.
    pub fn invocations(&self) -> impl Iterator<Item = u32> + Clone {
        lanes_of(&self.lanes).map(|lane| (self.batch.first + lane) as u32)
    }

    /// Whether an invocation of the workgroup takes part.
    pub fn includes(&self, invocation: u32) -> bool {
        let lane = (invocation as usize).wrapping_sub(self.batch.first);
        self.lanes
            .get(lane / CHUNK)
            .is_some_and(|mask| mask >> (lane % CHUNK) & 1 != 0)
    }

    /// The same step without the helper invocations of a fragment shader, unless that leaves none.
    #[inline]
    pub fn without_helpers(&self) -> Option<Self> {
        let mut lanes = self.lanes;
        if let Some(roster) = self.launch().roster {
            lanes[0] &= !roster
                .helpers(self.workgroup.index)
                .checked_shr(self.batch.first as u32)
                .unwrap_or(0);
        }
        (lanes != Mask::default()).then_some(Self { lanes, ..*self })
    }

    /// How many take part.
    pub fn count(&self) -> u32 {
        self.lanes.iter().map(|mask| mask.count_ones()).sum()
    }

    /// The same invocations, 32 at a time. No chunk is empty.
    #[inline]
    pub fn chunks(&self) -> impl Iterator<Item = Chunk> {
        let chunk = |n: usize| Chunk {
            first: (self.batch.first + n * CHUNK) as u32,
            mask: self.lanes[n],
        };
        Bits(chunks_of(&self.lanes)).map(chunk)
    }

    /// A 32-bit operand, such as an access's allocation or index, for every lane of a chunk. What it holds for those that
    /// take no part means nothing.
    #[inline]
    pub fn words(&self, operand: usize, chunk: Chunk) -> &'s [u32; 32] {
        self.batch
            .registers
            .words(self.registers[operand], self.lane(chunk.first) / CHUNK)
    }

    /// Whether an operand is known to be the same for all.
    #[inline]
    pub fn is_uniform(&self, operand: usize) -> bool {
        !self.registers[operand].is_varying()
    }

    #[inline]
    fn lane(&self, invocation: u32) -> usize {
        invocation as usize - self.batch.first
    }

    /// The bits of an operand. Past the operands comes an atomic's result.
    pub fn operand(&self, index: usize, invocation: u32) -> u64 {
        let stmt = self.stmt();
        let value = stmt
            .args
            .get(index)
            .unwrap_or_else(|| &stmt.results[index - stmt.args.len()]);
        self.batch.registers.bits(
            self.registers[index],
            self.program().width(*value),
            self.lane(invocation),
        )
    }

    /// Where an invocation's access goes.
    pub fn target(&self, access: Access, invocation: u32) -> Target {
        let [allocation, index] =
            [Access::ALLOCATION, Access::INDEX].map(|n| self.operand(n, invocation));
        let allocation = allocation as u32;
        let offset = index * u64::from(access.scale) + u64::from(access.offset);
        let end = offset + u64::from(self.program().access_width(self.stmt()).bytes());
        Target {
            allocation,
            offset,
            in_bounds: end
                <= self
                    .launch()
                    .allocation(access.space, allocation)
                    .size()
                    .into(),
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
        self.batch.read(
            self.launch().allocation(space, allocation),
            self.lane(invocation),
            offset,
            width,
        )
    }
}
