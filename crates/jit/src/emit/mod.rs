//! A lane program as one LLVM function, which runs each gang of a workgroup in turn.
//!
//! Every value is held as an integer. Within a stretch of code with no jump it is an LLVM value; one that is needed beyond
//! has a *home*, which is a variable, or a place in the gang's frame if the gang gives up its turn in between.

mod access;
mod atomic;
mod control;
mod float;
mod input;
mod operation;
mod private;
mod rows;
mod subgroup;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use spirula_ir::scalar::Width;
use spirula_lanes::{Space, Stmt, StmtKind, Value};

use crate::facts::{Facts, Held};
use crate::text::{BOOL, Block, Element, HOST_CONVENTION, LONG, Text, Type, Val, WORD};
use crate::{environment, lives};

/// The name of the function that the host calls.
pub(crate) const ENTRY: &str = "run";

/// The first word of a frame: one of these, or the number of the place where the gang goes on.
pub(crate) mod state {
    pub const START: u32 = 0;
    pub const ENDED: u32 = 1;
    /// Added where gangs may wait, until all have reached the barrier.
    pub const AT_BARRIER: u32 = 1 << 31;
}

/// The memory of a workgroup's gangs. If none gives up its turn, they all use one frame.
#[derive(Clone, Copy)]
pub(crate) struct Frames {
    pub count: usize,
    pub bytes: usize,
    /// What the function has on the stack, beside the values that do not fit in registers.
    pub stack_bytes: usize,
}

/// A frame has its state, then private memory, then homes.
const PRIVATE_START: usize = 64;

#[derive(Clone)]
enum Place {
    Variable(Val),
    Frame(usize),
}

#[derive(Clone)]
struct Home {
    ty: Type,
    place: Place,
}

struct Emitter<'f> {
    facts: &'f Facts<'f>,
    t: Text,
    /// The function's parameters, and the gang's number and frame.
    environment: Val,
    ids: Val,
    shared: Val,
    gang: Val,
    frame: Val,
    frame_bytes: usize,
    /// The positions at which the gang gives up its turn.
    suspensions: Vec<usize>,
    /// By value, a home for each of its parts, if it needs any.
    homes: Vec<Vec<Home>>,
    /// By value, whether anything reads it.
    used: Vec<bool>,
    /// The parts of the values that this stretch has seen.
    known: BTreeMap<Value, Vec<Val>>,
    control: control::Control,
    /// The out-of-line gathers and scatters that have been called.
    helpers: BTreeSet<(bool, Element)>,
}

fn element(width: Width) -> Element {
    Element::Int(width.bits())
}

pub(crate) fn module(facts: &Facts<'_>) -> (String, Frames) {
    let mut t = Text::default();
    let code = facts.program.code();
    let [environment, ids, shared, frames] = ["%environment", "%ids", "%shared", "%frames"]
        .map(|name| Val::new(Element::Pointer.scalar(), name));
    let suspensions = Vec::from_iter((0..code.len()).filter(|&at| facts.suspends(at)));
    let frame_count = if suspensions.is_empty() {
        1
    } else {
        facts.gangs.count
    };

    let counter = t.variable(WORD.scalar());
    let top = t.new_block();
    t.enter(top);
    let gang = t.load(WORD.scalar(), &counter);
    let gang = t.binary(
        "and",
        &gang,
        facts.gangs.count.next_power_of_two() as u64 - 1,
    );
    // The size of a frame is not known until the end.
    let frame = t.binary(
        "mul",
        &gang,
        &Val::new(
            WORD.scalar(),
            if frame_count == 1 { "0" } else { "FRAME_BYTES" },
        ),
    );
    let frame = t.cast("zext", &frame, LONG);
    let frame = t.offset(&frames, &frame);
    let frame_bytes = PRIVATE_START + facts.placement.private_bytes as usize * facts.gangs.lanes;
    let control = control::Control::new(&mut t, facts, &suspensions);
    let (homes, used, known, helpers) = Default::default();
    let mut e = Emitter {
        facts,
        t,
        environment,
        ids,
        shared,
        gang,
        frame,
        frame_bytes,
        suspensions,
        homes,
        used,
        known,
        control,
        helpers,
    };
    e.give_homes();
    e.start_gang();
    let mut at = 0;
    while at < code.len() {
        at += e.statement(at);
    }
    e.end_gang(&counter, top);
    let stack_bytes = e.t.buffer_bytes();
    e.t.define(&format!("{HOST_CONVENTION}void @{ENTRY}(ptr noalias %environment, ptr noalias %ids, ptr noalias align 64 %shared, ptr noalias align 64 %frames)"));
    e.define_helpers();
    float::define_library(&mut e.t, facts.level);
    let bytes = e.frame_bytes.next_multiple_of(64);
    (
        e.t.finish().replacen("FRAME_BYTES", &bytes.to_string(), 1),
        Frames {
            count: frame_count,
            bytes,
            stack_bytes,
        },
    )
}

impl<'f> Emitter<'f> {
    fn lanes(&self) -> usize {
        self.facts.gangs.lanes
    }

    /// A home that lasts over the positions from `start` to `end`.
    fn new_home(&mut self, ty: Type, start: usize, end: usize) -> Home {
        let next = self
            .suspensions
            .get(self.suspensions.partition_point(|&at| at < start));
        let lasting = next.is_some_and(|&at| at <= end);
        // Without mask registers a mask is best kept as wide as the values that it selects.
        let stored = match (ty.element, ty.lanes) {
            (BOOL, Some(_)) if !self.facts.has_mask_registers() => ty.of(WORD),
            (BOOL, Some(lanes)) if lasting => Element::Int(lanes as u32).scalar(),
            _ => ty,
        };
        if !lasting {
            return Home {
                ty,
                place: Place::Variable(self.t.variable(stored)),
            };
        }
        let offset = self.frame_bytes.next_multiple_of(stored.bytes().min(64));
        self.frame_bytes = offset + stored.bytes();
        Home {
            ty,
            place: Place::Frame(offset),
        }
    }

    fn address(&mut self, home: &Home) -> Val {
        match &home.place {
            Place::Variable(pointer) => pointer.clone(),
            Place::Frame(offset) => self.t.offset(&self.frame, *offset as u64),
        }
    }

    fn read(&mut self, home: &Home) -> Val {
        let pointer = self.address(home);
        if home.ty.element == BOOL && home.ty.lanes.is_some() && !self.facts.has_mask_registers() {
            let wide = self.t.load(home.ty.of(WORD), &pointer);
            return self.t.compare("slt", &wide, 0);
        }
        self.t.load(home.ty, &pointer)
    }

    fn write(&mut self, home: &Home, value: &Val) {
        let pointer = self.address(home);
        let value = self.t.splat(value, home.ty.lanes);
        let widens =
            home.ty.element == BOOL && home.ty.lanes.is_some() && !self.facts.has_mask_registers();
        let value = if widens {
            self.t.cast("sext", &value, WORD)
        } else {
            value
        };
        self.t.store(&pointer, &value);
    }

    fn give_homes(&mut self) {
        let facts = self.facts;
        let program = self.facts.program;
        let is_control = |at: usize| {
            matches!(
                program.code()[at].kind,
                StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat
            )
        };
        let ends = Vec::from_iter(
            (0..program.code().len()).filter(|&at| is_control(at) || facts.suspends(at)),
        );
        let lives = lives::lives(program, &facts.outline, |stmt| {
            rows::index_parts(facts, stmt)
        });
        for (value, life) in program.values().zip(lives) {
            self.used
                .push(life.as_ref().is_some_and(|life| life.start() < life.end()));
            let stretch_end = |start: usize| {
                ends.get(ends.partition_point(|&at| at < start))
                    .copied()
                    .unwrap_or(usize::MAX)
            };
            let life = life.filter(|life| {
                is_control(*life.start()) || stretch_end(*life.start()) < *life.end()
            });
            let (ty, count) = match (element(program.width(value)), facts.held(value)) {
                (element, Held::Uniform) => (element.scalar(), 1),
                (element, Held::Runs(_)) => (element.scalar(), facts.run_count()),
                (element, Held::Vector) => (element.vector(self.lanes()), 1),
            };
            let lives = life
                .into_iter()
                .flat_map(|life| std::iter::repeat_n(life, count));
            let homes = lives
                .map(|life| self.new_home(ty, *life.start(), *life.end()))
                .collect();
            self.homes.push(homes);
        }
    }

    /// A value as it is held.
    fn parts(&mut self, value: Value) -> Vec<Val> {
        let program = self.facts.program;
        if let Some(bits) = program.constant(value) {
            return vec![element(program.width(value)).scalar().int(bits)];
        }
        if !self.known.contains_key(&value) {
            let parts = self.homes[value.index()]
                .clone()
                .iter()
                .map(|home| self.read(home))
                .collect();
            self.known.insert(value, parts);
        }
        self.known[&value].clone()
    }

    /// A value as a scalar if it is uniform, and otherwise as a vector.
    fn get(&mut self, value: Value) -> Val {
        let mut parts = self.parts(value);
        let held = self.facts.held(value);
        let Held::Runs(pattern) = held else {
            return parts.swap_remove(0);
        };
        let steps = Val::ints(WORD, pattern.steps().map(i64::from));
        let runs = Vec::from_iter(
            parts
                .iter()
                .map(|first| self.t.binary("add", first, &steps)),
        );
        self.t.concatenate(&runs)
    }

    fn vector(&mut self, value: Value) -> Val {
        match (self.facts.program.constant(value), self.get(value)) {
            (Some(bits), scalar) => scalar.ty.element.vector(self.lanes()).int(bits),
            (None, value) => self.t.splat(&value, Some(self.facts.gangs.lanes)),
        }
    }

    /// The value of the first lane of each run.
    fn firsts(&mut self, value: Value) -> Vec<Val> {
        let parts = self.parts(value);
        let len = u64::from(self.facts.runs.len);
        (0..self.facts.run_count())
            .map(|run| self.t.extract(&parts[run % parts.len()], run as u64 * len))
            .collect()
    }

    /// `value`, held as `like` is.
    fn held_like(&mut self, value: Value, like: Value) -> Vec<Val> {
        match self.facts.held(like) {
            Held::Uniform => vec![self.get(value)],
            Held::Runs(_) => self.firsts(value),
            Held::Vector => vec![self.vector(value)],
        }
    }

    fn set_parts(&mut self, value: Value, parts: Vec<Val>) {
        self.homes[value.index()]
            .clone()
            .iter()
            .zip(&parts)
            .for_each(|(home, part)| self.write(home, part));
        self.known.insert(value, parts);
    }

    /// Defines a value from a scalar or a vector.
    fn set(&mut self, value: Value, computed: &Val) {
        let len = u64::from(self.facts.runs.len);
        let parts = match self.facts.held(value) {
            Held::Uniform => vec![self.t.extract(computed, 0)],
            Held::Runs(_) => (0..self.facts.run_count() as u64)
                .map(|run| self.t.extract(computed, run * len))
                .collect(),
            Held::Vector => vec![self.t.splat(computed, Some(self.facts.gangs.lanes))],
        };
        self.set_parts(value, parts);
    }

    /// A word of the environment.
    fn environment_word(&mut self, index: u64, element: Element) -> Val {
        let pointer = self.t.offset(&self.environment, index * 8);
        self.t.load_fixed(element.scalar(), &pointer)
    }

    /// Emits the statement at a position, and perhaps some that follow. Returns how many.
    fn statement(&mut self, at: usize) -> usize {
        let code = self.facts.program.code();
        let stmt = &code[at];
        self.open_labels(at);
        match stmt.kind {
            StmtKind::Jump(_)
            | StmtKind::Label(_)
            | StmtKind::Loop
            | StmtKind::Repeat
            | StmtKind::Barrier(_) => self.control(at, stmt),
            StmtKind::Compute(_) | StmtKind::Select => self.compute(stmt),
            StmtKind::Load(access) | StmtKind::Store(access) if access.space == Space::Private => {
                self.private_access(stmt, access)
            }
            StmtKind::Load(_) | StmtKind::Store(_) => return self.accesses(&code[at..]),
            StmtKind::Atomic(access, op, _) => self.atomic(stmt, access, op),
            StmtKind::Clear(region) => self.clear(region),
            StmtKind::Subgroup(op) => self.subgroup(stmt, op),
            StmtKind::Print(format) => self.print(stmt, format),
            _ => self.input(stmt),
        }
        1
    }

    fn print(&mut self, stmt: &Stmt, format: u32) {
        let row = LONG.vector(self.lanes());
        let mask = self.active_vector();
        let words = self.t.buffer(
            LONG.vector(self.lanes() * (stmt.args.len() + 1).next_power_of_two()),
            0,
        );
        let values = Vec::from_iter(
            [mask]
                .into_iter()
                .chain(stmt.args.iter().map(|&arg| self.vector(arg))),
        );
        for (n, value) in values.iter().enumerate() {
            let pointer = self.t.offset(&words, (n * row.bytes()) as u64);
            let wide = self.t.cast("zext", value, LONG);
            self.t.store(&pointer, &wide);
        }
        let [format, lanes] =
            [format.into(), self.lanes() as u64].map(|number| WORD.scalar().int(number));
        let arguments = [&self.environment, &format, &lanes, &words];
        self.t
            .call_host(None, crate::worker::print as *const (), &arguments);
    }

    /// Ends the function if the dispatch has been cancelled.
    fn check_cancel(&mut self, stop: Block) {
        let flag = self.environment_word(environment::CANCEL, Element::Pointer);
        let flag = self.t.instruction(
            Element::Int(8).scalar(),
            format_args!("load atomic i8, {flag} monotonic, align 1"),
        );
        let goes_on = self.t.compare("eq", &flag, 0);
        self.t.unless(&goes_on, stop, crate::text::Odds::Likely);
    }
}
