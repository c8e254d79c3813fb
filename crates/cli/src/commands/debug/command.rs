//! The commands of the debugger's prompt: their names, their help, and how a line is parsed.

use spirula_debug::{BreakpointLocation, InvocationId, StepKind};

/// What a line asks for. Expressions are still text here.
#[derive(Debug, PartialEq)]
pub enum Command {
    Step {
        kind: StepKind,
        count: u64,
    },
    Continue,
    Break {
        location: BreakpointLocation,
        only: Option<InvocationId>,
    },
    Watch(String),
    ListBreakpoints,
    ClearBreakpoints,
    /// The number, as it was typed.
    DeleteBreakpoint(String),
    Switch(InvocationId),
    Print(String),
    PrintAll(String),
    Locals,
    Memory {
        expression: String,
        count: Option<u64>,
    },
    Backtrace,
    Invocations,
    List,
    Disassemble,
    /// The text to show.
    Help(String),
    Quit,
}

/// One entry of `help`.
struct Syntax {
    name: &'static str,
    short_name: Option<&'static str>,
    arguments: &'static str,
    help: &'static str,
}

macro_rules! syntax {
    ($($name:literal $short_name:expr, $arguments:literal $help:literal;)*) => {
        &[$(Syntax { name: $name, short_name: $short_name, arguments: $arguments, help: $help }),*]
    };
}

const COMMANDS: &[Syntax] = syntax! {
    "step" Some("s"), "[COUNT]"
        "Go to the next source line, or into a call; with no lines, as `stepi`";
    "stepi" Some("si"), "[COUNT]" "Run one instruction";
    "next" Some("n"), "[COUNT]" "As `step`, but over calls and barriers";
    "finish" Some("fin"), "" "Run until this function returns";
    "continue" Some("c"), "" "Run until a breakpoint, a watch, a finding or the end";
    "break" Some("b"), "[FILE:]LINE|FUNCTION|%ID [for X [Y [Z]]]"
        "Stop there; with `for`, only that invocation";
    "watch" Some("w"), "EXPRESSION"
        "Stop after each write to part of a buffer or of workgroup memory";
    "breakpoint" Some("bp"), "list|clear|delete NUMBER" "List or remove breakpoints and watches";
    "switch" Some("sw"), "X [Y [Z]]"
        "Choose the invocation with this global id, or this pixel or vertex";
    "print" Some("p"), "[all] EXPRESSION"
        "Show a variable or an %id; with `all`, across the workgroup";
    "locals" None, "" "Show this function's variables";
    "memory" Some("x"), "EXPRESSION [BYTES]" "Show bytes in hexadecimal";
    "backtrace" Some("bt"), "" "Show the calls that led here";
    "invocations" None, "" "Show where each invocation of the workgroup is";
    "list" Some("l"), "" "Show the source around here";
    "disassemble" Some("dis"), "" "Show the instructions around here";
    "help" Some("h"), "[COMMAND]" "Show the commands";
    "quit" Some("q"), "" "Abandon the dispatch and leave";
};

/// The commands' full names.
pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|syntax| syntax.name)
}

impl Syntax {
    fn find(name: &str) -> Result<&'static Self, String> {
        COMMANDS
            .iter()
            .find(|syntax| syntax.name == name || syntax.short_name == Some(name))
            .ok_or_else(|| format!("there is no command `{name}`; `help` lists them"))
    }

    fn usage(&self) -> String {
        let usage = format!("{} {}", self.name, self.arguments);
        usage.trim_end().to_owned()
    }

    fn help_entry(&self) -> String {
        let entry = format!("{}\n    {}", self.usage(), self.help);
        match self.short_name {
            Some(short_name) => format!("{entry} (`{short_name}`)"),
            None => entry,
        }
    }
}

/// The command on a line, unless that is empty or a comment. The error is a message.
pub fn parse(line: &str) -> Result<Option<Command>, String> {
    let words = line.split_whitespace();
    let words: Vec<&str> = words.take_while(|word| !word.starts_with('#')).collect();
    let Some((name, arguments)) = words.split_first() else {
        return Ok(None);
    };
    let syntax = Syntax::find(name)?;
    let command = match (syntax.name, arguments) {
        ("step", [] | [_]) => step(StepKind::Into, arguments)?,
        ("stepi", [] | [_]) => step(StepKind::Instruction, arguments)?,
        ("next", [] | [_]) => step(StepKind::Over, arguments)?,
        ("finish", []) => step(StepKind::Out, arguments)?,
        ("continue", []) => Command::Continue,
        ("break", [place]) => Command::Break {
            location: location(place),
            only: None,
        },
        ("break", [place, "for", id @ ..]) if (1..=3).contains(&id.len()) => Command::Break {
            location: location(place),
            only: Some(invocation_id(id)?),
        },
        ("watch", [_, ..]) => Command::Watch(arguments.concat()),
        ("breakpoint", ["list"]) => Command::ListBreakpoints,
        ("breakpoint", ["clear"]) => Command::ClearBreakpoints,
        ("breakpoint", ["delete", number]) => Command::DeleteBreakpoint(number.to_string()),
        ("switch", [_] | [_, _] | [_, _, _]) => Command::Switch(invocation_id(arguments)?),
        ("print", ["all", _, ..]) => Command::PrintAll(arguments[1..].concat()),
        ("print", [_, ..]) => Command::Print(arguments.concat()),
        ("locals", []) => Command::Locals,
        ("memory", [expression, count @ ..]) if count.len() <= 1 => Command::Memory {
            expression: expression.to_string(),
            count: count.first().copied().map(number).transpose()?,
        },
        ("backtrace", []) => Command::Backtrace,
        ("invocations", []) => Command::Invocations,
        ("list", []) => Command::List,
        ("disassemble", []) => Command::Disassemble,
        ("help", []) => {
            let entries: Vec<String> = COMMANDS.iter().map(Syntax::help_entry).collect();
            Command::Help(entries.join("\n"))
        }
        ("help", [name]) => Command::Help(Syntax::find(name)?.help_entry()),
        ("quit", []) => Command::Quit,
        _ => return Err(format!("usage: {}", syntax.usage())),
    };
    Ok(Some(command))
}

fn step(kind: StepKind, arguments: &[&str]) -> Result<Command, String> {
    let count = arguments.first().copied().map_or(Ok(1), number)?;
    Ok(Command::Step { kind, count })
}

fn number(word: &str) -> Result<u64, String> {
    word.parse()
        .map_err(|_| format!("`{word}` is not a number"))
}

fn location(word: &str) -> BreakpointLocation {
    let (file, line) = word.rsplit_once(':').unwrap_or(("", word));
    match line.parse() {
        _ if word.starts_with('%') => BreakpointLocation::Id(word.to_owned()),
        Ok(number) => BreakpointLocation::Line {
            file: (!file.is_empty()).then(|| file.to_owned()),
            number,
        },
        Err(_) => BreakpointLocation::Function(word.to_owned()),
    }
}

/// One to three numbers, which may be written as replies show them: `(1, 0, 0)`.
fn invocation_id(words: &[&str]) -> Result<InvocationId, String> {
    let numbers: Vec<u64> = words
        .iter()
        .flat_map(|word| word.split(['(', ',', ')']))
        .filter(|part| !part.is_empty())
        .map(number)
        .collect::<Result<_, _>>()?;
    match numbers[..] {
        [x] => Ok([x, 0, 0]),
        [x, y] => Ok([x, y, 0]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err("a global id has one to three numbers".into()),
    }
}
