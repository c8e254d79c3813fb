//! Breakpoints and watches.
//!
//! Each keeps the [`Condition`] that it was asked for, and so can last from one dispatch to the
//! next, which may run another shader. Each session resolves that to a [`Trigger`] of its own.

use spirula_binary::Id;
use spirula_ir::InstId;
use spirula_lanes::{Access, Space};
use spirula_runtime::{Allocation, Step};
use spirula_spec::{ExecutionModel, Op};

use crate::target::LineId;
use crate::tracer::WatchedWrite;
use crate::value::Storage;
use crate::{
    Error, Expression, InvocationId, InvocationIndex, Line, Object, Result, Session, Target, Value,
    WatchHit,
};

/// Where a breakpoint is to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BreakpointLocation {
    /// A source line. One with no code stands for the next that has some.
    Line {
        /// The file's name, or its last components. By default it is the selected invocation's.
        file: Option<String>,
        /// The line, from 1.
        number: u32,
    },
    /// The start of the function with this name.
    Function(String),
    /// The instruction, block or function that defines the id which is spelt like this.
    Id(String),
}

/// Where a breakpoint has come to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedLocation {
    /// The breakpoint's number.
    pub number: u32,
    /// The line that it is on, if it was asked for by a line.
    pub line: Option<Line>,
}

/// When a breakpoint stops the session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// When an invocation comes to a place.
    Reached {
        /// The place.
        location: BreakpointLocation,
        /// The only invocation that it stops.
        only: Option<InvocationId>,
    },
    /// After each write to part of a buffer, or of the selected workgroup's memory: a *watch*.
    Written(Expression),
}

/// A breakpoint or a watch.
pub struct Breakpoint {
    /// Its number, from 1. Numbers are not used again.
    pub number: u32,
    /// When it stops the session.
    pub condition: Condition,
    /// The stage of the shader that it was set in, which says what kind of id `only` is.
    pub model: ExecutionModel,
    /// The line that it first resolved to. In a later dispatch it does not move on to another.
    line_number: Option<u32>,
    /// Absent if this dispatch has no such place.
    pub(crate) trigger: Option<Trigger>,
}

/// The breakpoints and watches that have been set.
#[derive(Default)]
pub struct Breakpoints {
    all: Vec<Breakpoint>,
    last_number: u32,
}

/// What a [`Condition`] means in one dispatch.
pub(crate) enum Trigger {
    Instruction(InstId),
    /// An `OpFunction`.
    Function(InstId),
    /// A line of the files that these `OpString`s name. A module may name one file several times.
    Line {
        files: Vec<Id>,
        number: u32,
    },
    Watch(Watch),
}

pub(crate) struct Watch {
    object: Object,
    last_value: Value,
}

impl Breakpoints {
    /// All of them, from the oldest.
    pub fn all(&self) -> &[Breakpoint] {
        &self.all
    }

    /// Removes the one with a number.
    pub fn remove(&mut self, number: u32) -> Option<Breakpoint> {
        let index = self.all.iter().position(|other| other.number == number)?;
        Some(self.all.remove(index))
    }

    /// Removes them all.
    pub fn clear(&mut self) {
        self.all.clear();
    }

    fn add(&mut self, condition: Condition, model: ExecutionModel, trigger: Trigger) -> u32 {
        self.last_number += 1;
        self.all.push(Breakpoint {
            number: self.last_number,
            condition,
            model,
            line_number: trigger.line().map(|line| line.number),
            trigger: Some(trigger),
        });
        self.last_number
    }
}

impl Breakpoint {
    /// Whether it is for this invocation.
    pub(crate) fn stops(&self, target: Target<'_>, invocation: InvocationIndex) -> bool {
        match self.condition {
            Condition::Reached { only: Some(id), .. } => target.id_of(invocation) == Some(id),
            _ => true,
        }
    }
}

impl Trigger {
    fn line(&self) -> Option<LineId> {
        match self {
            Self::Line { files, number } => Some(LineId {
                file: *files.first()?,
                number: *number,
            }),
            _ => None,
        }
    }
}

impl Watch {
    /// Whether an invocation's access in a step overlaps what is watched.
    pub fn is_touched_by(&self, step: &Step<'_>, access: Access, local: u32) -> bool {
        let Storage::Memory { space, allocation } = self.object.storage else {
            return false;
        };
        let written = step.target(access, local);
        let watched_memory = step.launch().allocation(space, allocation);
        let written_memory = step.launch().allocation(access.space, written.allocation);
        let mut watched_start = self.object.offset;
        let mut written_start = written.offset;
        if let (Allocation::Host(a), Allocation::Host(b)) = (watched_memory, written_memory) {
            // Two descriptors and a device address can all reach the same bytes of the host's.
            watched_start += a.as_ptr().addr() as u64;
            written_start += b.as_ptr().addr() as u64;
        } else if access.space != space
            || written.allocation != allocation
            || step.workgroup().index != self.object.invocation.workgroup
        {
            return false;
        }
        let up_to_end = u64::from(watched_memory.size()).saturating_sub(self.object.offset);
        let watched_end = watched_start + self.object.size().unwrap_or(up_to_end);
        let written_bytes = step.program().access_width(step.stmt()).bytes();
        let written_end = written_start + u64::from(written_bytes);
        written.in_bounds && watched_start < written_end && written_start < watched_end
    }
}

impl Session<'_> {
    /// The breakpoints and watches, to list or remove them.
    pub fn breakpoints(&mut self) -> &mut Breakpoints {
        &mut self.breakpoints
    }

    /// Sets a breakpoint or a watch.
    pub fn add_breakpoint(&mut self, condition: Condition) -> Result<ResolvedLocation> {
        let trigger = self.resolve(&condition)?;
        let line = trigger.line().map(|line| self.target.describe_line(line));
        let model = self.target.model();
        let number = self.breakpoints.add(condition, model, trigger);
        Ok(ResolvedLocation { number, line })
    }

    /// Resolves the breakpoints that were set in an earlier dispatch.
    pub(crate) fn resolve_breakpoints(&mut self) {
        let mut breakpoints = std::mem::take(&mut self.breakpoints);
        for breakpoint in &mut breakpoints.all {
            let trigger = self.resolve(&breakpoint.condition).ok();
            breakpoint.trigger = trigger
                .filter(|trigger| trigger.line().map(|line| line.number) == breakpoint.line_number);
        }
        self.breakpoints = breakpoints;
    }

    fn resolve(&mut self, condition: &Condition) -> Result<Trigger> {
        let location = match condition {
            Condition::Reached { location, .. } => location,
            Condition::Written(expression) => return self.resolve_watch(expression),
        };
        let trigger = match location {
            BreakpointLocation::Line { file, number } => {
                self.resolve_line(file.as_deref(), *number)?
            }
            BreakpointLocation::Function(name) => self.resolve_function(name),
            BreakpointLocation::Id(text) => self.resolve_id(self.find_id(text)?),
        };
        trigger.ok_or_else(|| Error::NoCodeAt(location.clone()))
    }

    fn resolve_id(&self, id: Id) -> Option<Trigger> {
        let target = self.target;
        let module = target.module;
        let definition = module.def(id)?;
        let mut reachable = target.reachable_sites().map(|site| target.inst(site));
        if module.op(definition) == Op::Function {
            let can_run = reachable.any(|inst| module.function_of(inst) == Some(definition));
            return can_run.then_some(Trigger::Function(definition));
        }
        // A label stands for the first instruction of its block.
        reachable
            .find(|&inst| inst == definition || module.parent(inst) == Some(definition))
            .map(Trigger::Instruction)
    }

    fn resolve_function(&self, name: &str) -> Option<Trigger> {
        let target = self.target;
        let sites = target.reachable_sites();
        sites
            .filter_map(|site| target.module.function_of(target.inst(site)))
            .find(|&function| target.function_name(function).as_deref() == Some(name))
            .map(Trigger::Function)
    }

    fn resolve_line(&self, file: Option<&str>, number: u32) -> Result<Option<Trigger>> {
        let target = self.target;
        let sites = target.reachable_sites();
        let mut lines: Vec<LineId> = sites.filter_map(|site| target.line(site)).collect();
        if lines.is_empty() {
            return Err(Error::NoSourceLines);
        }

        let path_of = |line: LineId| with_slashes(&target.describe_line(line).file_name);
        let current_site = self.progress(self.selected).site_with_line;
        let current_path = current_site.and_then(|site| target.line(site)).map(path_of);
        let is_wanted = |path: String| match file.map(with_slashes) {
            Some(wanted) => path == wanted || path.ends_with(&format!("/{wanted}")),
            None => current_path.as_ref().is_none_or(|current| *current == path),
        };
        lines.retain(|&line| line.number >= number && is_wanted(path_of(line)));

        lines.sort_by_key(|line| line.number);
        let mut files: Vec<Id> = lines.iter().map(|line| line.file).collect();
        files.dedup();
        Ok(lines.first().map(|nearest| Trigger::Line {
            files,
            number: nearest.number,
        }))
    }

    fn resolve_watch(&mut self, expression: &Expression) -> Result<Trigger> {
        let object = self.evaluate(expression, self.selected)?;
        match object.storage {
            Storage::Memory {
                space: Space::Buffer | Space::Device | Space::Workgroup,
                ..
            } => Ok(Trigger::Watch(Watch {
                last_value: self.value(&object),
                object,
            })),
            _ => Err(Error::NotWatchable(expression.clone())),
        }
    }

    /// Describes a write to what a watch is on, and keeps the new value for the next time.
    pub(crate) fn watch_hit(&mut self, write: WatchedWrite) -> Option<WatchHit> {
        let mut breakpoints = std::mem::take(&mut self.breakpoints);
        let mut all = breakpoints.all.iter_mut();
        let hit = match all.find(|breakpoint| breakpoint.number == write.number) {
            Some(Breakpoint {
                condition: Condition::Written(expression),
                trigger: Some(Trigger::Watch(watch)),
                ..
            }) => {
                let new = self.value(&watch.object);
                Some(WatchHit {
                    number: write.number,
                    expression: expression.clone(),
                    position: self.target.position(write.site),
                    old: std::mem::replace(&mut watch.last_value, new.clone()),
                    new,
                })
            }
            // The watch was removed while the session was paused in the middle of the write.
            _ => None,
        };
        self.breakpoints = breakpoints;
        hit
    }
}

/// A path in which Windows' separators are as everywhere else.
fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}
