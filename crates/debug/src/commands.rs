//! The commands, and the loop that reads them.

use super::Ending;
use super::session::{Session, Standing};
use super::trail::Goal;
use crate::names::{Invocation, triple};

/// What a command gives, or why it cannot.
pub(super) type Answer<T> = Result<T, String>;

pub(super) struct Command {
    /// Its name, and then its short forms.
    pub names: &'static [&'static str],
    arguments: &'static str,
    help: &'static str,
    /// Gives nothing if the words do not fit it.
    run: fn(&mut Session<'_>, &[&str]) -> Answer<Option<String>>,
}

macro_rules! commands {
    ($([$($name:literal),*] $arguments:literal $help:literal |$session:ident| { $($words:pat => $answer:expr,)* })*) => {
        pub(super) const COMMANDS: &[Command] = &[$(Command {
            names: &[$($name),*],
            arguments: $arguments,
            help: $help,
            run: |$session, words| Ok(match words {
                $($words => Option::from($answer),)*
                #[allow(unreachable_patterns)]
                _ => None,
            }),
        }),*];
    };
}

commands! {
    ["step", "s"] "[COUNT]" "Go to the next source line, or into a call; with no lines, as `stepi`" |session| {
        count @ ([] | [_]) => session.step(count, Stride::Into)?,
    }
    ["stepi", "si"] "[COUNT]" "Run one instruction" |session| {
        count @ ([] | [_]) => session.step(count, Stride::Instruction)?,
    }
    ["next", "n"] "[COUNT]" "As `step`, but over calls and barriers" |session| {
        count @ ([] | [_]) => session.step(count, Stride::Over)?,
    }
    ["finish", "fin"] "" "Run until this function returns" |session| {
        [] => session.step(&[], Stride::Out)?,
    }
    ["continue", "c"] "" "Run until a breakpoint, a watch, a finding or the end" |session| {
        [] => { session.run(None); session.position(false) },
    }
    ["break", "b"] "[FILE:]LINE|FUNCTION|%ID [for X [Y [Z]]]" "Stop there; with `for`, only that invocation" |session| {
        words => session.set_breakpoint(words)?,
    }
    ["watch", "w"] "EXPRESSION" "Stop after each write to part of a buffer or of workgroup memory" |session| {
        words @ [_, ..] => session.set_watch(&words.concat())?,
    }
    ["breakpoint", "bp"] "list|clear|delete NUMBER" "List or remove breakpoints and watches" |session| {
        ["list"] => session.list_points(),
        ["clear"] => { session.points.list.clear(); String::from("All breakpoints cleared.") },
        ["delete", number] => session.delete_point(number)?,
    }
    ["switch", "sw"] "X [Y [Z]]" "Choose the invocation with this global id, or this pixel or vertex" |session| {
        id @ ([_] | [_, _] | [_, _, _]) => session.switch(global_id(id)?)?,
    }
    ["print", "p"] "[all] EXPRESSION" "Show a variable or an %id; with `all`, across the workgroup" |session| {
        ["all", words @ .., last] => session.print_all(&(words.concat() + last))?,
        words @ [_, ..] => session.print(&words.concat())?,
    }
    ["locals"] "" "Show this function's variables" |session| {
        [] => session.print_locals()?,
    }
    ["memory", "x"] "EXPRESSION [BYTES]" "Show bytes in hexadecimal" |session| {
        [expression] => session.memory(expression, None)?,
        [expression, count] => session.memory(expression, Some(number(count)?))?,
    }
    ["backtrace", "bt"] "" "Show the calls that led here" |session| {
        [] => session.backtrace()?,
    }
    ["invocations"] "" "Show where each invocation of the workgroup is" |session| {
        [] => session.invocations(),
    }
    ["list", "l"] "" "Show the source around here" |session| {
        [] => session.list()?,
    }
    ["disassemble", "dis"] "" "Show the instructions around here" |session| {
        [] => session.disassemble()?,
    }
    ["help", "h"] "[COMMAND]" "Show the commands" |_session| {
        [] => help(COMMANDS),
        [name] => help(std::slice::from_ref(find(name)?)),
    }
    ["quit", "q"] "" "Abandon the dispatch and leave" |_session| {
        [] => String::new(),
    }
}

fn find(name: &str) -> Answer<&'static Command> {
    let found = COMMANDS
        .iter()
        .find(|command| command.names.contains(&name));
    found.ok_or_else(|| format!("there is no command `{name}`; `help` lists them"))
}

fn usage(command: &Command) -> String {
    format!("{} {}", command.names[0], command.arguments)
        .trim_end()
        .into()
}

fn help(commands: &[Command]) -> String {
    let entry = |it: &Command| {
        let short = it
            .names
            .get(1)
            .map_or_else(String::new, |short| format!(" (`{short}`)"));
        format!("{}\n    {}{short}", usage(it), it.help)
    };
    Vec::from_iter(commands.iter().map(entry)).join("\n")
}

fn number(word: &str) -> Answer<u64> {
    word.parse()
        .map_err(|_| format!("`{word}` is not a number"))
}

/// One to three numbers, which may be written as an answer shows them.
pub(super) fn global_id(words: &[&str]) -> Answer<[u64; 3]> {
    let parts = words
        .iter()
        .flat_map(|word| word.split(['(', ',', ')']))
        .filter(|part| !part.is_empty());
    match parts.map(number).collect::<Answer<Vec<_>>>()? {
        numbers if matches!(numbers.len(), 1..=3) => {
            Ok([0, 1, 2].map(|n| numbers.get(n).copied().unwrap_or(0)))
        }
        _ => Err("a global id has one to three numbers".into()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stride {
    Instruction,
    Into,
    Over,
    Out,
}

impl Session<'_> {
    /// Takes commands until the dispatch ends or, if it `lingers`, until they do.
    pub fn obey(&mut self, lingers: bool) -> Ending {
        self.find_points();
        self.choose(self.focus);
        let position = self.position(false);
        self.console.say(&position);
        while lingers || !self.has_ended() {
            let Some(line) = self.console.command(&self.vocabulary()) else {
                break;
            };
            let words = Vec::from_iter(
                line.split_whitespace()
                    .take_while(|word| !word.starts_with('#')),
            );
            let [name, words @ ..] = &words[..] else {
                continue;
            };
            let answer = find(name).and_then(|command| {
                let answer = (command.run)(self, words)?
                    .ok_or_else(|| format!("usage: {}", usage(command)))?;
                Ok((command.names[0] != "quit").then_some(answer))
            });
            match answer {
                Ok(Some(answer)) => self.console.say(&answer),
                Ok(None) if self.has_ended() => break,
                Ok(None) => return Ending::Quit,
                Err(why) => self.console.refuse(&why),
            }
        }
        let points = std::mem::take(&mut self.points);
        while !self.has_ended() {
            self.run(None);
        }
        self.points = points;
        if self.is_stopped {
            Ending::Stopped
        } else {
            Ending::Finished
        }
    }

    /// The names that a command may use here.
    fn vocabulary(&self) -> Vec<String> {
        let names = self.names;
        let module = self.names.module;
        let frames = self
            .progress(self.focus)
            .site
            .into_iter()
            .flat_map(|site| names.frames(site));
        let locals = frames
            .flat_map(|site| self.locals(names.inst(site)))
            .map(|(name, _)| name);
        let functions = module
            .functions()
            .filter_map(|function| self.function_name(function));
        locals
            .chain(self.globals().into_iter().map(|(name, ..)| name))
            .chain(functions)
            .collect()
    }

    fn step(&mut self, count: &[&str], stride: Stride) -> Answer<String> {
        if self.standing(self.focus) == Standing::Finished && !self.has_ended() {
            return Err(format!(
                "{} has finished; `switch` to another, or `continue`",
                self.names.invocation(self.focus)
            ));
        }
        for _ in 0..count.first().map_or(Ok(1), |count| number(count))? {
            let Some(site) = self.progress(self.focus).site else {
                break;
            };
            let depth = match stride {
                Stride::Instruction | Stride::Into => usize::MAX,
                Stride::Over => self.names.frames(site).count(),
                Stride::Out => self.names.frames(site).count() - 1,
            };
            let from = self
                .lined()
                .filter(|_| matches!(stride, Stride::Into | Stride::Over));
            let goal = Goal {
                depth,
                line: from.map(Some),
                stops_at_barrier: depth == usize::MAX,
            };
            if !self.run(Some(goal)) || self.standing(self.focus) == Standing::Finished {
                break;
            }
        }
        Ok(self.position(stride == Stride::Instruction))
    }

    fn switch(&mut self, id: [u64; 3]) -> Answer<String> {
        if self.names.program.is_graphics() {
            self.choose(self.find_shaded(id)?);
            return Ok(self.position(false));
        }
        let [size, groups] = [
            self.names.program.workgroup_size(),
            self.names.launch.groups,
        ]
        .map(|it| it.map(u64::from));
        let extent = [0, 1, 2].map(|axis| size[axis] * groups[axis]);
        if (0..3).any(|axis| id[axis] >= extent[axis]) {
            return Err(format!(
                "the global id {} is outside the dispatch, whose size is {}",
                triple(id),
                triple(extent)
            ));
        }
        let workgroup = (0..3).rev().fold(0, |index, axis| {
            index * groups[axis] + id[axis] / size[axis]
        });
        let local = (0..3)
            .rev()
            .fold(0, |index, axis| index * size[axis] + id[axis] % size[axis])
            as u32;
        self.choose(Invocation { workgroup, local });
        Ok(self.position(false))
    }
}
