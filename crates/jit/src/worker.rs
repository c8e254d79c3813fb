//! Calls compiled code, as an engine for the scheduler, and is called back by it.
#![allow(unsafe_code)]

use std::ops::{ControlFlow, Range};

use spirula_runtime::{BatchState, Engine, Flow, Launch, Observer, format_message};

use crate::emit::state;
use crate::source::Layout;
use crate::{Code, environment};

/// The compiled function. It runs a group's gangs until they end, or, if they may wait, for one
/// turn each. The parameters are the [`environment`] and the fields of a [`Group`].
type Entry = unsafe extern "C" fn(
    environment: *const u64,
    ids: *const u32,
    shared: *mut CacheLine,
    frames: *mut CacheLine,
);

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct CacheLine([u32; 16]);

fn zeroed_lines(bytes: usize) -> Vec<CacheLine> {
    vec![CacheLine::default(); bytes.div_ceil(size_of::<CacheLine>())]
}

/// A workgroup that is under way, or several that are packed into one gang.
pub struct Group {
    /// For each axis, the id of each packed workgroup; and then how many of them there are.
    ids: Vec<u32>,
    /// The workgroup memory.
    shared: Vec<CacheLine>,
    frames: Vec<CacheLine>,
}

/// Runs [`Code`] for one launch, on one thread.
///
/// The compiled function runs all of a group's gangs, so to the scheduler a group is one batch.
pub struct Worker<'a> {
    /// The address of a function of the code, which the borrow keeps mapped.
    entry: Entry,
    layout: &'a Layout,
    launch: &'a Launch<'a>,
    environment: Vec<u64>,
}

impl<'a> Worker<'a> {
    /// # Panics
    ///
    /// If `launch` is for another program than the code.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>) -> Self {
        assert!(std::ptr::eq(launch.program(), &*code.program));
        // SAFETY: the emitter gave the function this signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(code.executable.entry()) };
        Self {
            entry,
            layout: &code.layout,
            launch,
            environment: environment::build(launch),
        }
    }

    /// The word of each gang's frame that says where it goes on.
    #[inline]
    fn states<'g>(&self, group: &'g mut Group) -> impl Iterator<Item = &'g mut u32> + use<'g> {
        group
            .frames
            .iter_mut()
            .step_by(self.layout.frames.bytes / size_of::<CacheLine>())
            .map(|line| &mut line.0[0])
    }
}

impl Engine for Worker<'_> {
    type Group = Group;

    #[inline]
    fn launch(&self) -> &Launch<'_> {
        self.launch
    }

    #[inline]
    fn workgroups_per_group(&self) -> u64 {
        self.layout.gangs.packed as u64
    }

    fn batches_per_group(&self) -> usize {
        1
    }

    fn new_group(&self) -> Group {
        let layout = self.layout;
        Group {
            ids: vec![0; 3 * layout.gangs.packed + 1],
            shared: zeroed_lines(layout.shared_bytes),
            frames: zeroed_lines(layout.frames.bytes * layout.frames.count),
        }
    }

    #[inline]
    fn start(&self, group: &mut Group, workgroups: Range<u64>) {
        let packed = self.layout.gangs.packed;
        group.ids[3 * packed] = (workgroups.end - workgroups.start) as u32;
        for (slot, index) in workgroups.enumerate() {
            for (axis, id) in self.launch.workgroup_id(index).into_iter().enumerate() {
                group.ids[axis * packed + slot] = id;
            }
        }
        group.shared.fill(CacheLine::default());
        for state in self.states(group) {
            *state = state::START;
        }
    }

    #[inline]
    fn resume(
        &self,
        group: &mut Group,
        _: usize,
        _: &mut dyn Observer,
    ) -> ControlFlow<(), BatchState> {
        // SAFETY: the memory has the sizes that the code was emitted for, and the environment
        // describes memory that the launch borrows. The code checks every access that it cannot
        // prove to be in bounds.
        unsafe {
            (self.entry)(
                self.environment.as_ptr(),
                group.ids.as_ptr(),
                group.shared.as_mut_ptr(),
                group.frames.as_mut_ptr(),
            );
        }
        let mut summary = BatchState::Ended;
        if self.layout.may_wait {
            for &mut state in self.states(group) {
                if state == state::ENDED {
                    continue;
                }
                if state & state::AT_BARRIER == 0 {
                    return ControlFlow::Continue(BatchState::Ready);
                }
                summary = BatchState::AtBarrier;
            }
        }
        ControlFlow::Continue(summary)
    }

    #[inline]
    fn pass_barrier(&self, group: &mut Group, _: &mut dyn Observer) -> Flow {
        if self.layout.may_wait {
            for state in self.states(group) {
                *state &= !state::AT_BARRIER;
            }
        }
        Flow::Continue(())
    }
}

/// What compiled code calls for `debugPrintfEXT`.
///
/// # Safety
///
/// `environment` is a live worker's. `words` has a row of `lanes` words for the mask, and one for
/// each scalar of the format's arguments.
pub(crate) unsafe extern "C" fn print(
    environment: *const u64,
    format: u32,
    lanes: u32,
    words: *const u64,
) {
    // SAFETY: that word of the environment has the address of its launch, which outlives the call.
    let launch: &Launch<'_> = unsafe {
        let address = *environment.add(environment::LAUNCH as usize);
        &*std::ptr::with_exposed_provenance(address as usize)
    };
    let Some(sink) = launch.print else {
        return;
    };
    let format = &launch.program().formats()[format as usize];
    let lanes = lanes as usize;
    let arguments = format.arguments.iter();
    let scalars: usize = arguments.map(|argument| argument.components as usize).sum();
    // SAFETY: the caller promised.
    let words = unsafe { std::slice::from_raw_parts(words, (1 + scalars) * lanes) };
    let (mask, rows) = words.split_at(lanes);
    for lane in (0..lanes).filter(|&lane| mask[lane] != 0) {
        let bits: Vec<u64> = rows.chunks(lanes).map(|row| row[lane]).collect();
        sink(&format_message(format, &bits));
    }
}
