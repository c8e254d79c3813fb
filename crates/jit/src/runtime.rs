//! Compiles, and calls what was compiled.
#![allow(unsafe_code)]

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_lanes::Program;
use spirula_llvm::{Executable, Library, Target};
use spirula_runtime::{BatchState, Engine, Flow, Launch, Observer, VectorLevel, format_message};

use crate::emit::{self, Frames, state};
use crate::environment;
use crate::facts::{Facts, Gangs};

/// The lane program has done most of what a longer pipeline would, and compile time counts.
const PASSES: &str =
    "function(sroa,early-cse<memssa>,instsimplify,simplifycfg,loop-mssa(licm),adce)";

/// The most statements, and bytes of a gang's values at one time, that are compiled. The latter may go on the stack.
const STATEMENTS: usize = 250_000;
const LIVE_BYTES: usize = 256 << 10;
/// The most bytes of frames for a workgroup.
const FRAME_BYTES: usize = 1 << 30;

/// Runs one workgroup's gangs until they end, or if they may wait, for one turn each.
///
/// `ids` has, for each axis and each packed workgroup, its place; and then how many of them there are.
type Entry = unsafe extern "C" fn(
    environment: *const u64,
    ids: *const u32,
    shared: *mut Line,
    frames: *mut Line,
);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u32; 16]);

fn lines(bytes: usize) -> Vec<Line> {
    vec![Line([0; 16]); bytes.div_ceil(size_of::<Line>())]
}

/// A program as LLVM IR.
pub struct Source {
    program: Arc<Program>,
    level: VectorLevel,
    ir: String,
    gangs: Gangs,
    frames: Frames,
    shared_bytes: usize,
    may_wait: bool,
}

impl Source {
    /// Translates a program that is not checked, for vectors no wider than `level`.
    pub fn new(program: Arc<Program>, level: VectorLevel) -> Result<Self> {
        let refuse = |what: String| {
            Diagnostic::unsupported(format!("the JIT does not compile {what}")).help("use the VM")
        };
        if program.is_checked() {
            return Err(refuse("a checked program".into()));
        }
        if program.code().len() > STATEMENTS {
            return Err(refuse(format!("more than {STATEMENTS} operations")));
        }
        let level = level.min(VectorLevel::host());
        let facts = Facts::new(&program, level);
        let bytes = |value| program.width(value).bytes() as usize * facts.gangs.lanes;
        if crate::lives::most_at_once(&program, &facts.outline, bytes) > LIVE_BYTES {
            return Err(refuse(format!(
                "more than {LIVE_BYTES} bytes of values at one time"
            )));
        }
        let (ir, frames) = emit::module(&facts);
        let gangs = facts.gangs;
        if frames.stack_bytes > LIVE_BYTES || frames.bytes * frames.count > FRAME_BYTES {
            return Err(refuse(
                "a shader that keeps this much across its barriers, or prints this much at once"
                    .into(),
            ));
        }
        let shared_bytes = facts.placement.workgroup_bytes as usize;
        let may_wait = facts.may_wait();
        Ok(Self {
            program,
            level,
            ir,
            gangs,
            frames,
            shared_bytes,
            may_wait,
        })
    }

    /// The module's text.
    pub fn ir(&self) -> &str {
        &self.ir
    }

    fn target(&self) -> Target<'static> {
        let processor = match self.level {
            level if level == VectorLevel::host() => None,
            VectorLevel::Avx2 => Some("x86-64-v3"),
            _ => Some("x86-64"),
        };
        Target {
            processor,
            passes: PASSES,
        }
    }

    /// What it compiles to, for tuning.
    pub fn assembly(&self) -> Result<String> {
        Library::get()?.assembly(&self.ir, self.target())
    }

    /// Compiles it with the libLLVM that [`Library::get`] loads.
    pub fn compile(mut self) -> Result<Code> {
        let executable =
            Library::get()?.compile(&std::mem::take(&mut self.ir), self.target(), emit::ENTRY)?;
        // SAFETY: the emitter gave the function this signature.
        let entry = unsafe {
            std::mem::transmute::<*const (), Entry>(std::ptr::with_exposed_provenance(
                executable.address(),
            ))
        };
        Ok(Code {
            source: self,
            entry,
            _executable: executable,
        })
    }
}

/// A program as native code.
pub struct Code {
    source: Source,
    entry: Entry,
    _executable: Executable,
}

impl Code {
    /// How many workgroups run side by side. A share of work is best a multiple of it.
    pub fn workgroups_per_gang(&self) -> u32 {
        self.source.gangs.packed as u32
    }
}

/// A workgroup that is under way, or several that are packed together.
pub struct Group {
    ids: Vec<u32>,
    shared: Vec<Line>,
    frames: Vec<Line>,
}

/// Runs [`Code`] for one launch, on one thread.
///
/// The compiled function runs all of a group's gangs, so to the scheduler a group is one batch.
pub struct Worker<'a> {
    code: &'a Code,
    launch: &'a Launch<'a>,
    environment: Vec<u64>,
}

impl<'a> Worker<'a> {
    /// # Panics
    ///
    /// If `launch` is for another program than the code.
    pub fn new(code: &'a Code, launch: &'a Launch<'a>) -> Self {
        assert!(std::ptr::eq(launch.program(), &*code.source.program));
        Self {
            code,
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
            .step_by(self.code.source.frames.bytes / size_of::<Line>())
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
        self.code.source.gangs.packed as u64
    }

    fn batches_per_group(&self) -> usize {
        1
    }

    fn new_group(&self) -> Group {
        let source = &self.code.source;
        Group {
            ids: vec![0; 3 * source.gangs.packed + 1],
            shared: lines(source.shared_bytes),
            frames: lines(source.frames.bytes * source.frames.count),
        }
    }

    #[inline]
    fn start(&self, group: &mut Group, workgroups: Range<u64>, _: &mut dyn Observer) {
        let packed = self.code.source.gangs.packed;
        group.ids[3 * packed] = (workgroups.end - workgroups.start) as u32;
        for (slot, index) in workgroups.enumerate() {
            for (axis, id) in self.launch.workgroup_id(index).into_iter().enumerate() {
                group.ids[axis * packed + slot] = id;
            }
        }
        group.shared.fill(Line([0; 16]));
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
            (self.code.entry)(
                self.environment.as_ptr(),
                group.ids.as_ptr(),
                group.shared.as_mut_ptr(),
                group.frames.as_mut_ptr(),
            );
        }
        let mut summary = BatchState::Ended;
        if self.code.source.may_wait {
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
        if self.code.source.may_wait {
            for state in self.states(group) {
                *state &= !state::AT_BARRIER;
            }
        }
        Flow::Continue(())
    }
}

/// What compiled code calls for `debugPrintfEXT`. `words` has a row of `lanes` for the mask, and one for each scalar.
pub(crate) unsafe extern "C" fn print(
    environment: *const u64,
    format: u32,
    lanes: u32,
    words: *const u64,
) {
    // SAFETY: the environment is the one that `environment::build` made, whose launch outlives the call.
    let launch: &Launch<'_> = unsafe {
        &*std::ptr::with_exposed_provenance(*environment.add(environment::LAUNCH as usize) as usize)
    };
    let format = &launch.program().formats()[format as usize];
    let lanes = lanes as usize;
    let rows = 1 + format
        .arguments
        .iter()
        .map(|argument| argument.components as usize)
        .sum::<usize>();
    // SAFETY: the emitter stored that many rows.
    let words = unsafe { std::slice::from_raw_parts(words, rows * lanes) };
    for (lane, sink) in (0..lanes)
        .filter(|&lane| words[lane] != 0)
        .filter_map(|lane| Some((lane, launch.print?)))
    {
        sink(&format_message(
            format,
            &Vec::from_iter((1..rows).map(|row| words[row * lanes + lane])),
        ));
    }
}
