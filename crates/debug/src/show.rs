//! The answers to the commands that only look.

use spirula_ir::InstId;
use spirula_ir::scalar::Width;
use spirula_lanes::SiteId;

use super::commands::Answer;
use super::session::{Session, Standing};
use super::trail::Progress;
use crate::names::{Invocation, plain_name};

/// The most bytes that `memory` shows by default, and in a row.
const BYTES: u64 = 256;
const ROW: u64 = 16;

impl Session<'_> {
    fn instruction(&mut self, inst: InstId) -> String {
        self.console
            .locate(self.names.module.inst(inst).at())
            .instruction
            .unwrap_or_default()
    }

    /// A site's file and line, or else its instruction.
    pub fn place(&mut self, site: SiteId) -> String {
        match self.names.line(site) {
            Some((file, line)) => format!(
                "{}:{line}",
                self.names.module.string(file).unwrap_or_default()
            ),
            None => format!("`{}`", self.instruction(self.names.inst(site))),
        }
    }

    fn current(&self) -> Answer<SiteId> {
        let site = self
            .progress(self.focus)
            .site
            .filter(|_| self.standing(self.focus) != Standing::Finished);
        site.ok_or_else(|| format!("{} is not running", self.names.invocation(self.focus)))
    }

    /// The last instruction with a source line that the chosen invocation has come to in its current call.
    pub fn lined(&self) -> Option<SiteId> {
        let Progress { site, lined, .. } = self.progress(self.focus);
        self.names
            .in_same_call(lined, site?)
            .filter(|&it| self.names.line(it).is_some())
    }

    /// Where the chosen invocation is: by its source line, unless that has none or `by_instruction` is set.
    pub fn position(&mut self, by_instruction: bool) -> String {
        let who = self.names.invocation(self.focus);
        let (site, remark) = match (self.current(), self.standing(self.focus)) {
            _ if self.has_ended() => return self.names.ending().into(),
            (Err(_), Standing::NotStarted) => return format!("{who} has not started"),
            (Err(_), _) => return format!("{who} <finished>"),
            (Ok(site), Standing::AtBarrier) => (site, " <barrier>"),
            (Ok(site), Standing::Waiting) => (site, " <waiting for its subgroup>"),
            (Ok(site), _) => (site, ""),
        };
        let lined = self.lined().unwrap_or(site);
        let function = self.function_at(site);
        let line = self.names.line(lined);
        let place = line.map_or_else(String::new, |_| format!(" at {}", self.place(lined)));
        let source = line.and_then(|(file, line)| {
            Some(format!(
                "{line:>5} | {}",
                self.console.source_line(file, line)?
            ))
        });
        let code = match source {
            Some(source) if by_instruction => format!("{source}\n{}", self.instructions(site, 0)),
            Some(source) => source,
            None => self.instructions(site, 2),
        };
        format!("{who} in {function}{place}{remark}\n{code}")
    }

    fn function_at(&mut self, site: SiteId) -> String {
        let module = self.names.module;
        let function = module.function_of(self.names.inst(site));
        let id = function.and_then(|function| module.inst(function).result());
        function
            .and_then(|function| self.function_name(function))
            .or_else(|| Some(self.console.id(id?)))
            .unwrap_or_default()
    }

    /// A site's instruction, with `reach` more on each side.
    fn instructions(&mut self, site: SiteId, reach: usize) -> String {
        let module = self.names.module;
        let at = self.names.inst(site);
        let is_code = |&inst: &InstId| {
            inst == at
                || !module
                    .ext_inst(module.inst(inst))
                    .is_some_and(|it| it.set.is_debug_info())
        };
        let all = Vec::from_iter(
            module
                .function_of(at)
                .into_iter()
                .flat_map(|it| module.subtree(it))
                .filter(is_code),
        );
        let place = all.iter().position(|&inst| inst == at).unwrap_or(0);
        let shown = all
            .iter()
            .take(place + reach + 1)
            .skip(place.saturating_sub(reach));
        let line = |&inst: &InstId| {
            format!(
                "{:>5} {}",
                if inst == at { "->" } else { "" },
                self.instruction(inst)
            )
        };
        Vec::from_iter(shown.map(line)).join("\n")
    }

    pub fn disassemble(&mut self) -> Answer<String> {
        Ok(self.instructions(self.current()?, 6))
    }

    pub fn list(&mut self) -> Answer<String> {
        let Some((file, here)) = self.names.line(self.lined().unwrap_or(self.current()?)) else {
            return self.disassemble();
        };
        let line = |number: u32| {
            let mark = if number == here { "->" } else { "" };
            let text = self.console.source_line(file, number)?;
            Some(
                format!("{mark:2}{number:>3} | {text}")
                    .trim_end()
                    .to_owned(),
            )
        };
        let lines =
            Vec::from_iter((here.saturating_sub(5)..here.saturating_add(6)).filter_map(line));
        if lines.is_empty() {
            self.disassemble()
        } else {
            Ok(lines.join("\n"))
        }
    }

    pub fn backtrace(&mut self) -> Answer<String> {
        let names = self.names;
        let mut lines = Vec::new();
        for site in names.frames(self.current()?) {
            // The compiler may have inlined calls of its own.
            for frame in names.module.frames(names.inst(site)) {
                let function = frame
                    .function
                    .map_or_else(|| self.function_at(site), |name| plain_name(&name).into());
                let line = frame
                    .line
                    .and_then(|at| Some(format!("{}:{}", names.module.string(at.file)?, at.line)));
                lines.push(format!(
                    "#{} {function} at {}",
                    lines.len(),
                    line.unwrap_or_else(|| self.place(site))
                ));
            }
        }
        Ok(lines.join("\n"))
    }

    pub fn print(&mut self, expression: &str) -> Answer<String> {
        let module = self.names.module;
        let def = expression
            .starts_with('%')
            .then(|| self.find_id(expression).ok())
            .flatten()
            .and_then(|id| module.def(id));
        let is_value = |&def: &InstId| {
            module.inst(def).result_type().is_some() && module.op(def) != spirula_spec::Op::Function
        };
        if let Some(def) = def.filter(|def| !is_value(def)) {
            return Ok(self.instruction(def));
        }
        let object = self.evaluate(expression, self.focus)?;
        Ok(format!(
            "{expression} = {}",
            self.format(&object, self.focus)
        ))
    }

    /// A line for each run of the workgroup's invocations of which `describe` says the same.
    fn across(&mut self, mut describe: impl FnMut(&mut Self, Invocation) -> String) -> String {
        let names = self.names;
        let workgroup = self.focus.workgroup;
        let all = (0..names.program.invocations()).map(|local| Invocation { workgroup, local });
        // A helper counts only if it runs.
        let all = Vec::from_iter(
            all.filter(|&who| names.id(who).is_some() || self.progress(who).site.is_some()),
        );
        let all = Vec::from_iter(
            all.into_iter()
                .map(|who| (names.label(who), describe(self, who))),
        );
        let lines = all.chunk_by(|a, b| a.1 == b.1).map(|run| match run {
            [(first, text), .., (last, _)] => format!("{first} to {last}: {text}"),
            _ => format!("{}: {}", run[0].0, run[0].1),
        });
        Vec::from_iter(lines).join("\n")
    }

    pub fn print_all(&mut self, expression: &str) -> Answer<String> {
        let own = self.evaluate(expression, self.focus);
        let mut has_any = false;
        let text =
            self.across(
                |this, who| match (this.standing(who), this.evaluate(expression, who)) {
                    (Standing::NotStarted, _) => "<not started>".into(),
                    (_, Err(why)) => format!("<{why}>"),
                    (_, Ok(object)) => {
                        has_any = true;
                        this.format(&object, who)
                    }
                },
            );
        if has_any { Ok(text) } else { own.map(|_| text) }
    }

    pub fn invocations(&mut self) -> String {
        self.across(|this, who| {
            let state = match this.standing(who) {
                Standing::NotStarted => return "not started".into(),
                Standing::Finished => return "finished".into(),
                Standing::Ready => "at",
                Standing::Waiting => "waiting after",
                Standing::AtBarrier => "waiting at the barrier at",
            };
            let progress = this.progress(who);
            progress
                .lined
                .or(progress.site)
                .map_or_else(String::new, |site| format!("{state} {}", this.place(site)))
        })
    }

    pub fn print_locals(&mut self) -> Answer<String> {
        let mut locals = self.locals(self.names.inst(self.current()?));
        locals.sort();
        let line = |(name, id): (String, _)| {
            let object = self.local(id, self.focus).ok()?;
            Some(format!("{name} = {}", self.format(&object, self.focus)))
        };
        let lines = Vec::from_iter(locals.into_iter().filter_map(line));
        Ok(if lines.is_empty() {
            "No variables have names here.".into()
        } else {
            lines.join("\n")
        })
    }

    /// The bytes from an object's start, in hexadecimal, by their offsets in its variable or buffer.
    pub fn memory(&mut self, expression: &str, count: Option<u64>) -> Answer<String> {
        let object = self.evaluate(expression, self.focus)?;
        let own = if object.layout.runtime_array().is_some() {
            BYTES
        } else {
            BYTES.min(object.layout.size.into())
        };
        let end = self
            .size(&object.storage)
            .min(object.offset.saturating_add(count.unwrap_or(own)));
        let row = |start: u64| {
            let bytes = (start..end.min(start + ROW))
                .map(|at| self.read(&object.storage, at, Width::W8, self.focus));
            let bytes = bytes.map(|byte| byte.map_or(" ??".into(), |byte| format!(" {byte:02x}")));
            format!("{start:08x} {}", String::from_iter(bytes))
        };
        let rows = Vec::from_iter((object.offset..end).step_by(ROW as usize).map(row));
        if rows.is_empty() {
            Err(format!("`{expression}` has no bytes to show"))
        } else {
            Ok(rows.join("\n"))
        }
    }
}
