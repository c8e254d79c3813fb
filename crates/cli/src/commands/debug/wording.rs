//! The text of the debugger's replies: values, places, listings and errors.

use std::fmt::Write;

use spirula_binary::Id;
use spirula_debug::{
    Breakpoint, BreakpointLocation, Composite, CompositeKind, Condition, Error, Frame, Invocation,
    InvocationId, InvocationState, Line, MemoryPart, Position, Session, Status, StepKind, Target,
    Value, WatchHit,
};
use spirula_ir::InstId;
use spirula_spec::ExecutionModel;

use crate::locate::Locator;

/// About the most characters of one value that are shown.
const VALUE_CHARACTERS: usize = 4000;
const BYTES_PER_ROW: usize = 16;
/// The lines on each side that `list` shows.
const SOURCE_REACH: u32 = 5;
/// The instructions on each side that a stop shows, where there is no source.
const STOP_REACH: usize = 2;

/// A value on one line: `{count: 2, items: [1.5, <uninitialized>]}`.
pub fn value(value: &Value) -> String {
    let mut text = String::new();
    write_value(&mut text, value);
    text
}

fn write_value(text: &mut String, value: &Value) {
    match value {
        Value::Scalar { ty, bits } => text.push_str(&ty.show(*bits)),
        Value::Pointer { address, target } => text.push_str(&match target {
            Some(MemoryPart::Named(path)) => format!("&{path}"),
            Some(part) => format!("&{part}"),
            None => format!("{address:#x}"),
        }),
        Value::Composite(composite) => write_composite(text, composite),
        Value::Uninitialized => text.push_str("<uninitialized>"),
        Value::Undefined => text.push_str("<undefined>"),
        Value::Unavailable => text.push_str("<unavailable>"),
    }
}

fn write_composite(text: &mut String, composite: &Composite) {
    let is_struct = composite.kind == CompositeKind::Struct;
    text.push(if is_struct { '{' } else { '[' });
    for index in 0..composite.len {
        if index > 0 {
            text.push_str(", ");
        }
        let part = composite.parts.get(index as usize);
        let Some(part) = part.filter(|_| text.len() <= VALUE_CHARACTERS) else {
            _ = write!(text, "... {} more", composite.len - index);
            break;
        };
        match &part.name {
            Some(name) => _ = write!(text, "{name}: "),
            None if is_struct => _ = write!(text, "{index}: "),
            None => {}
        }
        write_value(text, &part.value);
    }
    text.push(if is_struct { '}' } else { ']' });
}

/// Rows of bytes, each after the offset of its first. The very first is at `start`.
pub fn hex_dump(start: u64, bytes: &[Option<u8>]) -> String {
    let offsets = (start..).step_by(BYTES_PER_ROW);
    let rows = offsets.zip(bytes.chunks(BYTES_PER_ROW));
    let rows = rows.map(|(offset, bytes)| {
        let mut row = format!("{offset:08x} ");
        for byte in bytes {
            match byte {
                Some(byte) => _ = write!(row, " {byte:02x}"),
                None => row.push_str(" ??"),
            }
        }
        row
    });
    rows.collect::<Vec<_>>().join("\n")
}

/// A line for each run of neighbouring invocations of which `describe` says the same.
pub fn by_invocation(
    states: &[InvocationState],
    mut describe: impl FnMut(&InvocationState) -> String,
) -> String {
    struct Row {
        label: String,
        text: String,
    }
    let row = |state: &InvocationState| Row {
        label: match state.invocation.shades {
            Some(vertex_or_pixel) => vertex_or_pixel.to_string(),
            None => triple(state.invocation.global_id),
        },
        text: describe(state),
    };
    let rows: Vec<Row> = states.iter().map(row).collect();
    let runs = rows.chunk_by(|a, b| a.text == b.text);
    let lines = runs.map(|run| match run {
        [first, .., last] => format!("{} to {}: {}", first.label, last.label, first.text),
        _ => format!("{}: {}", run[0].label, run[0].text),
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn triple([x, y, z]: [u64; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// What to call the invocation with an id in a shader of some stage, whether or not there is one.
fn invocation_with_id(id: InvocationId, model: ExecutionModel) -> String {
    match (model, id) {
        (ExecutionModel::Vertex, [vertex, 0, 0]) => format!("vertex {vertex}"),
        (ExecutionModel::Vertex, [vertex, instance, 0]) => {
            format!("vertex {vertex} of instance {instance}")
        }
        (ExecutionModel::Fragment, [x, y, 0]) => format!("pixel ({x}, {y})"),
        (ExecutionModel::Fragment, [x, y, sample]) => {
            format!("sample {sample} of pixel ({x}, {y})")
        }
        _ => format!("invocation {}", triple(id)),
    }
}

/// What follows a breakpoint's place if it is for one invocation.
pub fn only(id: Option<InvocationId>, model: ExecutionModel) -> String {
    match id {
        Some(id) => format!(", in {} only", invocation_with_id(id, model)),
        None => String::new(),
    }
}

/// `shader.comp:12`.
pub fn line(line: &Line) -> String {
    format!("{}:{}", line.file_name, line.number)
}

/// A location as `break` takes it.
pub fn location(location: &BreakpointLocation) -> String {
    match location {
        BreakpointLocation::Line { file, number } => match file {
            Some(file) => format!("{file}:{number}"),
            None => number.to_string(),
        },
        BreakpointLocation::Function(text) | BreakpointLocation::Id(text) => text.clone(),
    }
}

/// `Breakpoint 1` or `Watch 2`.
pub fn breakpoint_title(breakpoint: &Breakpoint) -> String {
    match breakpoint.condition {
        Condition::Reached { .. } => format!("Breakpoint {}", breakpoint.number),
        Condition::Written(_) => format!("Watch {}", breakpoint.number),
    }
}

/// A line of `breakpoint list`.
pub fn breakpoint(breakpoint: &Breakpoint) -> String {
    let title = breakpoint_title(breakpoint);
    match &breakpoint.condition {
        Condition::Reached {
            location: place,
            only: id,
        } => {
            let only = only(*id, breakpoint.model);
            format!("{title}: {}{only}", location(place))
        }
        Condition::Written(expression) => format!("{title}: {expression}"),
    }
}

/// Words what needs the shader's source or its disassembly.
pub struct Listing<'a> {
    pub target: Target<'a>,
    pub locator: Locator<'a>,
}

impl Listing<'_> {
    fn id(&mut self, id: Id) -> String {
        self.locator.printer().id(id)
    }

    pub fn instruction(&mut self, inst: InstId) -> String {
        let word = self.target.module().inst(inst).at();
        self.locator.locate(word).instruction.unwrap_or_default()
    }

    /// An instruction, marked with an arrow, and `reach` more on each side.
    pub fn instructions(&mut self, current: InstId, reach: usize) -> String {
        let insts = self.target.instructions_around(current, reach);
        let lines = insts.into_iter().map(|inst| {
            let arrow = if inst == current { "->" } else { "" };
            format!("{arrow:>5} {}", self.instruction(inst))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// A source line, marked with an arrow, and those around it, if the module has their text.
    pub fn source(&mut self, current: &Line) -> Option<String> {
        let first = current.number.saturating_sub(SOURCE_REACH);
        let last = current.number.saturating_add(SOURCE_REACH);
        let mut lines = Vec::new();
        for number in first..=last {
            if let Some(text) = self.locator.source_line(current.file, number) {
                let arrow = if number == current.number { "->" } else { "" };
                let line = format!("{arrow:2}{number:>3} | {text}");
                lines.push(line.trim_end().to_owned());
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// A position's file and line, or else its instruction.
    pub fn place(&mut self, position: &Position) -> String {
        match &position.line {
            Some(source_line) => line(source_line),
            None => format!("`{}`", self.instruction(position.inst)),
        }
    }

    fn function(&mut self, frame: &Frame) -> String {
        let name = frame.function_name.clone();
        name.or_else(|| Some(self.id(frame.function?)))
            .unwrap_or_default()
    }

    pub fn backtrace(&mut self, frames: &[Frame]) -> String {
        let lines = frames.iter().enumerate().map(|(depth, frame)| {
            let function = self.function(frame);
            format!("#{depth} {function} at {}", self.place(&frame.position))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Where the selected invocation is, after a step of some kind: on which source line, and at
    /// which instruction if there is no source or it was stepping by instructions.
    pub fn whereabouts(&mut self, session: &Session<'_>, step: StepKind) -> String {
        if session.has_ended() {
            return match self.target.model() {
                ExecutionModel::Vertex => "The vertices have been shaded.".into(),
                ExecutionModel::Fragment => "The fragments have been shaded.".into(),
                _ => "The dispatch has ended.".into(),
            };
        }
        let invocation = session.selected();
        let remark = match session.status(invocation.index) {
            Status::NotStarted => " has not started",
            Status::Finished => " <finished>",
            Status::AtBarrier => " <barrier>",
            Status::WaitingForSubgroup => " <waiting for its subgroup>",
            Status::Ready => "",
        };
        let Ok(frame) = session.current_frame() else {
            return format!("{invocation}{remark}");
        };

        let inst = frame.position.inst;
        let mut heading = format!("{invocation} in {}", self.function(&frame));
        let mut source = None;
        if let Some(current) = &frame.position.line {
            _ = write!(heading, " at {}", line(current));
            let text = self.locator.source_line(current.file, current.number);
            source = text.map(|text| format!("{:>5} | {text}", current.number));
        }
        let code = match source {
            Some(source) if step == StepKind::Instruction => {
                format!("{source}\n{}", self.instructions(inst, 0))
            }
            Some(source) => source,
            None => self.instructions(inst, STOP_REACH),
        };
        format!("{heading}{remark}\n{code}")
    }

    pub fn watch_hit(&mut self, hit: &WatchHit, writer: &Invocation) -> String {
        let WatchHit {
            number, expression, ..
        } = hit;
        let place = self.place(&hit.position);
        let old = value(&hit.old);
        let new = value(&hit.new);
        format!("Watch {number}: {writer} wrote {expression} at {place}\n  was {old}\n  now {new}")
    }

    pub fn error(&mut self, error: &Error) -> String {
        match error {
            Error::Syntax(rest) => format!("expected `.member` or `[index]` at `{rest}`"),
            Error::UnknownName(name) => format!("nothing here is called `{name}`"),
            Error::UnknownId(text) => format!("the module has no id `{text}`"),
            Error::NotAValue(id) => format!("`{}` is not a value", self.id(*id)),
            Error::Opaque(id) => format!(
                "`{}` is an image or a sampler, which has no value to show",
                self.id(*id)
            ),
            Error::Unused(id) => format!("the entry point does not use `{}`", self.id(*id)),
            Error::NoValueYet(id) => format!("`{}` has no value yet", self.id(*id)),
            Error::TooLarge => "it is too large to show".into(),
            Error::NoLayout(reason) => reason.message.clone(),
            Error::NotAPointer(layout) => format!("a {layout} is not a pointer"),
            Error::UnreadablePointer => "the pointer cannot be read".into(),
            Error::NoSuchMember { layout, name } => format!("a {layout} has no member `{name}`"),
            Error::NoElements(layout) => format!("a {layout} has no elements"),
            Error::NotAnInteger(index) => format!("`{index}` is not an integer"),
            Error::IndexOutOfBounds { index, length } => {
                format!("index {index} is out of bounds for a length of {length}")
            }
            Error::NotWatchable(expression) => {
                format!("`{expression}` is not in a storage buffer or in workgroup memory")
            }
            Error::NoCodeAt(BreakpointLocation::Id(text)) => {
                format!("`{text}` is not an instruction that can run")
            }
            Error::NoCodeAt(BreakpointLocation::Function(name)) => {
                format!("no function that can run is called `{name}`")
            }
            Error::NoCodeAt(line) => format!("no code is at `{}` or after it", location(line)),
            Error::NoSourceLines => "the module has no source lines; break at a function or an \
                                     `%id`, or compile with `-g`"
                .into(),
            Error::OutsideDispatch { id, extent } => format!(
                "the global id {} is outside the dispatch, whose size is {}",
                triple(*id),
                triple(*extent)
            ),
            Error::NotShaded(id) => {
                let invocation = invocation_with_id(*id, self.target.model());
                format!("this draw does not shade {invocation}")
            }
            Error::NotRunning(invocation) => format!("{invocation} is not running"),
            Error::AlreadyFinished(invocation) => {
                format!("{invocation} has finished; `switch` to another, or `continue`")
            }
        }
    }
}
