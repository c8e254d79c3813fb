//! Hooks for watching a checked program run. A program that was not lowered as checked calls none of those that take a
//! [`Step`], and so pays nothing for them.

use std::ops::ControlFlow;

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Barrier, Event, Program, SiteId, Space, Stmt};

use crate::Launch;
use crate::batch::Batch;
use crate::registers::{Mask, Reg, lanes_of};

/// Whether the dispatch goes on.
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
    /// A workgroup's invocations are about to start.
    fn workgroup_start(&mut self, workgroup: Workgroup) {}

    /// They have all ended.
    fn workgroup_end(&mut self, workgroup: Workgroup) {}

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

    /// The program raised an event for these lanes.
    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        Flow::Continue(())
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
    pub fn program(&self) -> &'s Program {
        self.batch.code.program()
    }

    /// The dispatch.
    pub fn launch(&self) -> &'s Launch<'s> {
        self.batch.launch
    }

    /// The statement's position in the program.
    pub fn position(&self) -> usize {
        self.at
    }

    /// The statement.
    pub fn stmt(&self) -> &'s Stmt {
        &self.program().code()[self.at]
    }

    /// The workgroup.
    pub fn workgroup(&self) -> Workgroup {
        self.workgroup
    }

    /// The invocations that take part, from the lowest. An access leaves out those whose guard is false.
    pub fn invocations(&self) -> impl Iterator<Item = u32> + Clone {
        lanes_of(&self.lanes).map(|lane| (self.batch.first + lane) as u32)
    }

    fn lane(&self, invocation: u32) -> usize {
        invocation as usize - self.batch.first
    }

    /// The bits of an operand. Past the operands comes an atomic's result.
    pub fn operand(&self, index: usize, invocation: u32) -> u64 {
        let stmt = self.stmt();
        let value = stmt.args.get(index).unwrap_or_else(|| &stmt.results[index - stmt.args.len()]);
        self.batch.registers.bits(self.registers[index], self.program().width(*value), self.lane(invocation))
    }

    /// Where an invocation's access goes.
    pub fn target(&self, access: Access, invocation: u32) -> Target {
        let [allocation, index] = [Access::ALLOCATION, Access::INDEX].map(|n| self.operand(n, invocation));
        let (allocation, offset) = (allocation as u32, index * u64::from(access.scale) + u64::from(access.offset));
        let end = offset + u64::from(self.program().access_width(self.stmt()).bytes());
        Target {
            allocation,
            offset,
            in_bounds: end <= self.launch().allocation(access.space, allocation).size().into(),
        }
    }

    /// What an invocation would read from memory now.
    pub fn read(&self, space: Space, allocation: u32, offset: u64, width: Width, invocation: u32) -> Option<u64> {
        self.batch.read(self.launch().allocation(space, allocation), self.lane(invocation), offset, width)
    }
}
