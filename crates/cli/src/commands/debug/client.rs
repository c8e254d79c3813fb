//! The prompt as a client of a debugging session: it reads commands, carries them out, and prints
//! the replies.

use spirula_binary::Id;
use spirula_check::{Policy, Reported};
use spirula_debug::{
    BreakpointLocation, Breakpoints, Condition, Expression, InvocationId, InvocationState, Session,
    Status, StepKind, Stop, StopReason, Target,
};
use spirula_runtime::Flow;
use spirula_source::Shader;
use spirula_spec::Op;

use super::command::{self, Command};
use super::prompt::Prompt;
use super::wording::{self, Listing};
use crate::progress::Progress;
use crate::render::tame;
use crate::report::Reporter;
use crate::shader;

/// The most bytes that `memory` shows by default.
const DEFAULT_BYTES: u64 = 256;
/// The instructions on each side that `disassemble` shows.
const DISASSEMBLY_REACH: usize = 6;

/// What lasts from one dispatch to the next.
pub struct Debugger {
    /// Whether to go on taking commands after a dispatch, while its buffers can still be looked at.
    pub lingers: bool,
    policy: Policy,
    prompt: Prompt,
    breakpoints: Breakpoints,
    has_quit: bool,
}

impl Debugger {
    pub fn new(policy: Policy) -> Self {
        Self {
            lingers: false,
            policy,
            prompt: Prompt::new(),
            breakpoints: Breakpoints::default(),
            has_quit: false,
        }
    }

    /// Whether the user has abandoned a dispatch.
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// Stops at the start of a dispatch and takes commands. When there are no more, the dispatch
    /// runs to its end. It breaks if the user quits, or a finding cuts the dispatch short.
    pub fn debug<'a>(
        &mut self,
        target: Target<'a>,
        shader: &'a Shader,
        reporter: &'a mut Reporter,
    ) -> Flow {
        let mut locator = shader::locator(shader);
        let breakpoints = std::mem::take(&mut self.breakpoints);
        let spell_id = |id: Id| locator.printer().id(id);
        let (session, first_stop) = Session::start(target, &self.policy, breakpoints, spell_id);
        let mut client = Client {
            session,
            listing: Listing { target, locator },
            reporter,
        };
        say(&client.announce(first_stop));

        while self.lingers || !client.session.has_ended() {
            let Some(line) = self.prompt.read(|| client.session.names()) else {
                break;
            };
            match command::parse(&line) {
                Ok(None) => {}
                Ok(Some(Command::Quit)) if client.session.has_ended() => break,
                Ok(Some(Command::Quit)) => {
                    self.has_quit = true;
                    return Flow::Break(());
                }
                Ok(Some(command)) => match client.execute(command) {
                    Ok(reply) => say(&reply),
                    Err(error) => say(&refusal(&client.listing.error(&error))),
                },
                Err(message) => say(&refusal(&message)),
            }
        }

        let findings = client.session.run_to_end();
        client.report(&findings);
        let is_cut_short = client.session.is_cut_short();
        self.breakpoints = client.session.into_breakpoints();
        if is_cut_short {
            Flow::Break(())
        } else {
            Flow::Continue(())
        }
    }
}

fn say(text: &str) {
    Progress::new(0, "").print(&tame(text));
}

fn refusal(message: &str) -> String {
    format!("error: {message}")
}

/// The reply to a command, or why the session cannot carry it out.
type Reply = spirula_debug::Result<String>;

/// The prompt's view of one dispatch.
struct Client<'a> {
    session: Session<'a>,
    listing: Listing<'a>,
    reporter: &'a mut Reporter,
}

impl Client<'_> {
    fn execute(&mut self, command: Command) -> Reply {
        match command {
            Command::Step { kind, count } => self.step(kind, count),
            Command::Continue => {
                let stop = self.session.resume();
                Ok(self.announce(stop))
            }
            Command::Switch(id) => {
                let stop = self.session.switch(id)?;
                Ok(self.announce(stop))
            }
            Command::Break { location, only } => self.set_breakpoint(location, only),
            Command::Watch(text) => {
                let condition = Condition::Written(text.parse()?);
                let watch = self.session.add_breakpoint(condition)?;
                Ok(format!("Watch {} set for {text}", watch.number))
            }
            Command::ListBreakpoints => {
                let all = self.session.breakpoints().all().iter();
                Ok(lines_or(all.map(wording::breakpoint), "No breakpoints."))
            }
            Command::ClearBreakpoints => {
                self.session.breakpoints().clear();
                Ok("All breakpoints cleared.".into())
            }
            Command::DeleteBreakpoint(number) => Ok(self.delete_breakpoint(&number)),
            Command::Print(text) => self.print(&text),
            Command::PrintAll(text) => self.print_all(&text.parse()?),
            Command::Locals => self.locals(),
            Command::Memory { expression, count } => self.memory(&expression.parse()?, count),
            Command::Backtrace => Ok(self.listing.backtrace(&self.session.backtrace()?)),
            Command::Invocations => Ok(self.invocations()),
            Command::List => {
                let position = self.session.current_frame()?.position;
                let source = position.line.and_then(|line| self.listing.source(&line));
                source.map_or_else(|| self.disassemble(), Ok)
            }
            Command::Disassemble => self.disassemble(),
            Command::Help(text) => Ok(text),
            Command::Quit => unreachable!("quitting ends the loop of commands"),
        }
    }

    fn report(&mut self, findings: &[Reported]) {
        for reported in findings {
            let diagnostic = self.listing.locator.complete(reported.diagnostic());
            self.reporter.emit(&diagnostic);
        }
    }

    /// Tells of a stop's findings, and of the breakpoint or the watch that it is at.
    fn tell(&mut self, stop: &Stop) {
        self.report(&stop.findings);
        match &stop.reason {
            StopReason::Breakpoint(number) => {
                let invocation = self.session.selected();
                say(&format!("Breakpoint {number} hit by {invocation}"));
            }
            StopReason::Watch(hit) => say(&self.listing.watch_hit(hit, &self.session.selected())),
            StopReason::Step | StopReason::Finding | StopReason::Ended => {}
        }
    }

    /// Tells of a stop, and returns where the selected invocation now is.
    fn announce(&mut self, stop: Stop) -> String {
        self.tell(&stop);
        self.listing.whereabouts(&self.session, StepKind::Into)
    }

    fn step(&mut self, kind: StepKind, count: u64) -> Reply {
        for _ in 0..count {
            let stop = self.session.step(kind)?;
            self.tell(&stop);
            if stop.reason != StopReason::Step
                || self.session.status(self.session.selected().index) == Status::Finished
            {
                break;
            }
        }
        Ok(self.listing.whereabouts(&self.session, kind))
    }

    fn set_breakpoint(
        &mut self,
        location: BreakpointLocation,
        only: Option<InvocationId>,
    ) -> Reply {
        let resolved = self.session.add_breakpoint(Condition::Reached {
            location: location.clone(),
            only,
        })?;
        let place = match (&location, resolved.line) {
            (_, Some(line)) => wording::line(&line),
            (BreakpointLocation::Id(text), _) => format!("result ID {text}"),
            _ => format!("function `{}`", wording::location(&location)),
        };
        let only = wording::only(only, self.session.target().model());
        let number = resolved.number;
        Ok(format!("Breakpoint {number} set for {place}{only}"))
    }

    fn delete_breakpoint(&mut self, text: &str) -> String {
        let number = text.parse().ok();
        match number.and_then(|number| self.session.breakpoints().remove(number)) {
            Some(removed) => format!("{} deleted.", wording::breakpoint_title(&removed)),
            None => refusal(&format!("no breakpoint has the number `{text}`")),
        }
    }

    fn print(&mut self, text: &str) -> Reply {
        // An id that has no value, such as a type's, shows its instruction.
        let module = self.session.target().module();
        if let Ok(id) = self.session.find_id(text)
            && let Some(definition) = module.def(id)
            && (module.type_of(id).is_none() || module.op(definition) == Op::Function)
        {
            return Ok(self.listing.instruction(definition));
        }
        let selected = self.session.selected().index;
        let object = self.session.evaluate(&text.parse()?, selected)?;
        let value = wording::value(&self.session.value(&object));
        Ok(format!("{text} = {value}"))
    }

    /// Shows an expression for each invocation of the workgroup. It is an error only if none has
    /// it.
    fn print_all(&mut self, expression: &Expression) -> Reply {
        let mut has_any_value = false;
        let states = self.session.invocations();
        let table = wording::by_invocation(&states, |state| {
            if state.status == Status::NotStarted {
                return "<not started>".into();
            }
            match self.session.evaluate(expression, state.invocation.index) {
                Ok(object) => {
                    has_any_value = true;
                    wording::value(&self.session.value(&object))
                }
                Err(error) => format!("<{}>", self.listing.error(&error)),
            }
        });
        if !has_any_value {
            let selected = self.session.selected().index;
            self.session.evaluate(expression, selected)?;
        }
        Ok(table)
    }

    fn locals(&mut self) -> Reply {
        let frame = self.session.current_frame()?;
        let lines = self.session.locals(&frame).into_iter().map(|variable| {
            let value = wording::value(&self.session.value(&variable.object));
            format!("{} = {value}", variable.name)
        });
        Ok(lines_or(lines, "No variables have names here."))
    }

    fn memory(&mut self, expression: &Expression, count: Option<u64>) -> Reply {
        let selected = self.session.selected().index;
        let object = self.session.evaluate(expression, selected)?;
        let default_count = object.size().unwrap_or(u64::MAX).min(DEFAULT_BYTES);
        let bytes = self.session.bytes(&object, count.unwrap_or(default_count));
        if bytes.is_empty() {
            return Ok(refusal(&format!("`{expression}` has no bytes to show")));
        }
        Ok(wording::hex_dump(object.offset(), &bytes))
    }

    fn invocations(&mut self) -> String {
        let describe = |state: &InvocationState| {
            let doing = match state.status {
                Status::NotStarted => return "not started".into(),
                Status::Finished => return "finished".into(),
                Status::Ready => "at",
                Status::WaitingForSubgroup => "waiting after",
                Status::AtBarrier => "waiting at the barrier at",
            };
            let place = state.position.as_ref().map(|at| self.listing.place(at));
            format!("{doing} {}", place.unwrap_or_default())
        };
        wording::by_invocation(&self.session.invocations(), describe)
    }

    fn disassemble(&mut self) -> Reply {
        let inst = self.session.current_frame()?.position.inst;
        Ok(self.listing.instructions(inst, DISASSEMBLY_REACH))
    }
}

/// Joins lines, or gives `when_empty` if there are none.
fn lines_or(lines: impl Iterator<Item = String>, when_empty: &str) -> String {
    let lines: Vec<String> = lines.collect();
    if lines.is_empty() {
        when_empty.to_owned()
    } else {
        lines.join("\n")
    }
}
