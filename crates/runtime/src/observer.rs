//! Hooks for watching a program run.
//!
//! Only a program that was lowered as checked calls the hooks that take a [`Step`], so other
//! programs pay nothing for them.

use std::ops::ControlFlow;

use spirula_lanes::{Access, Barrier, Event, SiteId};

use crate::{BatchState, Launch, Step};

/// Whether the dispatch goes on. A break pauses the [`Scheduler`](crate::Scheduler).
pub type Flow = ControlFlow<()>;

/// A workgroup of a dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Workgroup {
    /// Its number, counting along x first.
    pub index: u64,
    /// Its `WorkgroupId`.
    pub id: [u32; 3],
}

impl Workgroup {
    /// The workgroup of a launch that has this index.
    #[inline]
    pub fn new(launch: &Launch<'_>, index: u64) -> Self {
        Self {
            index,
            id: launch.workgroup_id(index),
        }
    }
}

/// Invocations that wait at a workgroup barrier together.
#[derive(Clone, Debug)]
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

/// Watches a dispatch. Several workgroups are under way at once only if one may be waiting for
/// another.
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

    /// A batch has ended, reached a barrier or yielded, and another may run next.
    fn turn_end(&mut self, workgroup: Workgroup, batch: usize, state: BatchState) -> Flow {
        Flow::Continue(())
    }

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

    /// A workgroup can go no further, because its invocations do not all wait at one barrier. The
    /// dispatch stops.
    fn barrier_diverged(&mut self, workgroup: Workgroup, arrivals: &[Arrival]) {}

    /// The program raised any other event for these lanes.
    fn event(&mut self, step: &Step<'_>, event: Event) -> Flow {
        Flow::Continue(())
    }
}

/// Implements hooks by calling both observers of a pair: first those that return nothing, and after
/// a semicolon those that return a [`Flow`].
macro_rules! tell_both {
    (
        $($hook:ident($($name:ident: $ty:ty),*);)*
        ;
        $($stopper:ident($($arg:ident: $arg_ty:ty),*);)*
    ) => {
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
        barrier_passed(workgroup: Workgroup, barrier: Barrier);
        barrier_diverged(workgroup: Workgroup, arrivals: &[Arrival]);
        ;
        turn_end(workgroup: Workgroup, batch: usize, state: BatchState);
        instruction(step: &Step<'_>);
        access(step: &Step<'_>, access: Access);
        barrier(step: &Step<'_>, barrier: Barrier);
        event(step: &Step<'_>, event: Event);
    }
}

/// It watches nothing.
impl Observer for () {}
