//! The debugger: commands as text, over a dispatch that runs one subgroup at a time with the checker watching.
//!
//! It reads and prints nothing itself. A [`Console`] gives it commands, and knows the module's source.

mod commands;
mod expression;
#[allow(dead_code)]
mod names;
mod points;
mod roster;
mod session;
mod show;
mod trail;
mod whereabouts;

use spirula_binary::{Diagnostic, Id, Location};
use spirula_ir::{Constants, Module};
use spirula_runtime::{FloatMode, Launch};
use spirula_vm::Code;

use self::points::Points;
use self::session::Session;
use crate::names::Names;
use spirula_check::Policy;

/// Where the debugger's commands come from, and where its answers go.
pub trait Console {
    /// The next command, unless there are no more. `names` are the variables and functions that it may mention.
    fn command(&mut self, names: &[String]) -> Option<String>;

    /// Shows text, which does not end its last line.
    fn say(&mut self, text: &str);

    /// Shows why a command cannot be carried out.
    fn refuse(&mut self, why: &str);

    /// Shows a finding of the checker's.
    fn report(&mut self, finding: Diagnostic);

    /// The instruction that starts at a word of the module, with its file and line if it has them.
    fn locate(&mut self, word: u32) -> Location;

    /// The text of a line of the file that an `OpString` names.
    fn source_line(&mut self, file: Id, line: u32) -> Option<String>;

    /// What instructions call an id, with its `%`.
    fn id(&mut self, id: Id) -> String;
}

/// A dispatch to debug.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    module: &'a Module,
    constants: &'a Constants,
    code: &'a Code,
    launch: &'a Launch<'a>,
}

impl<'a> Target<'a> {
    /// `code` must run by subgroup, and have been lowered from `module` and `constants` as checked, with
    /// `Trace::Values`.
    pub fn new(
        module: &'a Module,
        constants: &'a Constants,
        code: &'a Code,
        launch: &'a Launch<'a>,
    ) -> Self {
        Self {
            module,
            constants,
            code,
            launch,
        }
    }

    fn names(self) -> Names<'a> {
        Names {
            module: self.module,
            program: self.code.program(),
            launch: self.launch,
        }
    }
}

/// How a dispatch under the debugger came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It ran to its end.
    Finished,
    /// It ran as far as a finding let it.
    Stopped,
    /// The user quit.
    Quit,
}

/// What lasts from one dispatch to the next: breakpoints and watches.
#[derive(Default)]
pub struct Debugger {
    /// Which findings to stop at.
    pub policy: Policy,
    /// Whether to go on taking commands after a dispatch, while its buffers can still be looked at.
    pub lingers: bool,
    points: Points,
}

impl Debugger {
    /// The commands' names.
    pub fn commands() -> impl Iterator<Item = &'static str> {
        commands::COMMANDS.iter().map(|command| command.names[0])
    }

    /// Stops at the first instruction of a dispatch, or of one stage of a draw, and obeys the console. When that has
    /// no more commands, the dispatch runs to its end.
    pub fn run(&mut self, target: Target<'_>, console: &mut dyn Console) -> Ending {
        let _mode = FloatMode::standard();
        let mut session = Session::new(
            target,
            &self.policy,
            std::mem::take(&mut self.points),
            console,
        );
        let ending = session.obey(self.lingers);
        self.points = session.close();
        ending
    }
}
