//! Where a paused session's invocations are: their positions, call stacks and surrounding code.

use spirula_binary::Id;
use spirula_check::demangle;
use spirula_ir::InstId;
use spirula_lanes::SiteId;

use crate::target::LineId;
use crate::{Error, Invocation, Result, Session, Status, Target};

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The `OpString` that names the file.
    pub file: Id,
    /// That name.
    pub file_name: String,
    /// The line, from 1.
    pub number: u32,
}

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The instruction.
    pub inst: InstId,
    /// Its source line, if it has one.
    pub line: Option<Line>,
}

/// One call that an invocation is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The name of the function, which the compiler may have inlined.
    pub function_name: Option<String>,
    /// The `OpFunction` that the instruction is in.
    pub function: Option<Id>,
    /// Where the invocation is in it.
    pub position: Position,
}

/// What one invocation is doing, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvocationState {
    /// The invocation.
    pub invocation: Invocation,
    /// What it is doing.
    pub status: Status,
    /// The last source line that it has come to, or else the last instruction.
    pub position: Option<Position>,
}

impl Session<'_> {
    /// The selected invocation.
    pub fn selected(&self) -> Invocation {
        self.target.invocation(self.selected)
    }

    /// The invocations of the selected one's workgroup. A helper invocation is left out unless it
    /// runs.
    pub fn invocations(&self) -> Vec<InvocationState> {
        let target = self.target;
        let mut states = Vec::new();
        for index in target.invocations_of(self.selected.workgroup) {
            let progress = self.progress(index);
            if target.id_of(index).is_some() || progress.site.is_some() {
                let site = progress.site_with_line.or(progress.site);
                states.push(InvocationState {
                    invocation: target.invocation(index),
                    status: self.status(index),
                    position: site.map(|site| target.position(site)),
                });
            }
        }
        states
    }

    /// The function that the selected invocation is in, and its next instruction. If that has no
    /// line, it counts as being on the last line that the invocation has come to in this call.
    pub fn current_frame(&self) -> Result<Frame> {
        let site = self.current_site()?;
        let line = self.target.line(self.current_line_site().unwrap_or(site));
        let mut frame = self.target.frame(site);
        frame.position.line = line.map(|line| self.target.describe_line(line));
        Ok(frame)
    }

    /// The calls that the selected invocation is in, from the innermost. Those that the compiler
    /// has inlined are among them, if the debug information shows them.
    pub fn backtrace(&self) -> Result<Vec<Frame>> {
        let target = self.target;
        let mut frames = Vec::new();
        for site in target.call_stack(self.current_site()?) {
            for inlined in target.module.frames(target.inst(site)) {
                let mut frame = target.frame(site);
                if let Some(name) = inlined.function {
                    frame.function_name = Some(demangle(&name).to_owned());
                }
                if let Some(source) = inlined.line {
                    frame.position.line = Some(target.describe_line(LineId {
                        file: source.file,
                        number: source.line,
                    }));
                }
                frames.push(frame);
            }
        }
        Ok(frames)
    }

    fn current_site(&self) -> Result<SiteId> {
        match self.progress(self.selected).site {
            Some(site) if self.status(self.selected) != Status::Finished => Ok(site),
            _ => Err(Error::NotRunning(self.selected())),
        }
    }

    /// The last instruction with a line that the selected invocation has come to in its current
    /// call.
    pub(crate) fn current_line_site(&self) -> Option<SiteId> {
        let progress = self.progress(self.selected);
        let target = self.target;
        let site = target.in_same_call(progress.site_with_line?, progress.site?)?;
        target.line(site).map(|_| site)
    }
}

impl Target<'_> {
    /// An instruction, with up to `reach` more of its function on each side. Debug information is
    /// left out.
    pub fn instructions_around(self, center: InstId, reach: usize) -> Vec<InstId> {
        let module = self.module;
        let Some(function) = module.function_of(center) else {
            return Vec::new();
        };
        let is_debug_info = |inst: InstId| {
            let extended = module.ext_inst(module.inst(inst));
            extended.is_some_and(|extended| extended.set.is_debug_info())
        };
        let code: Vec<InstId> = module
            .subtree(function)
            .filter(|&inst| inst == center || !is_debug_info(inst))
            .collect();
        let middle = code.iter().position(|&inst| inst == center).unwrap_or(0);
        let end = code.len().min(middle + reach + 1);
        code[middle.saturating_sub(reach)..end].to_vec()
    }

    pub(crate) fn describe_line(self, line: LineId) -> Line {
        let file_name = self.module.string(line.file).unwrap_or_default();
        Line {
            file: line.file,
            file_name: file_name.into_owned(),
            number: line.number,
        }
    }

    pub(crate) fn position(self, site: SiteId) -> Position {
        Position {
            inst: self.inst(site),
            line: self.line(site).map(|line| self.describe_line(line)),
        }
    }

    fn frame(self, site: SiteId) -> Frame {
        let function = self.module.function_of(self.inst(site));
        Frame {
            function_name: function.and_then(|function| self.function_name(function)),
            function: function.and_then(|function| self.module.inst(function).result()),
            position: self.position(site),
        }
    }
}
