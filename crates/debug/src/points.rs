//! Breakpoints and watches. Each keeps its words, and is looked up anew in each dispatch.

use spirula_binary::Id;
use spirula_ir::InstId;
use spirula_lanes::{Event, SiteId, Space, StmtKind};
use spirula_runtime::Allocation;
use spirula_spec::Op;

use super::commands::{Answer, global_id};
use super::expression::{Object, Storage};
use super::session::Session;
use crate::names::{Invocation, Names, plain_name};

pub(super) enum Place {
    Instruction(InstId),
    Function(InstId),
    /// A line of the files that these strings name.
    Line(Vec<Id>, u32),
    Watch(Watch),
}

pub(super) struct Watch {
    object: Object,
    /// Whose memory it is, unless that is a buffer.
    owner: Invocation,
    /// What it last held.
    shown: String,
}

pub(super) struct Point {
    pub number: u32,
    words: String,
    is_watch: bool,
    /// The id of the only invocation that it stops, and what to call that.
    pub only: Option<([u64; 3], String)>,
    /// The line that it was set at. In a later dispatch it does not move on to another shader's.
    line: Option<u32>,
    /// Absent if this dispatch has no such place.
    pub place: Option<Place>,
}

#[derive(Default)]
pub(super) struct Points {
    pub list: Vec<Point>,
    last_number: u32,
}

impl Watch {
    /// Whether an invocation's access to `len` bytes touches it.
    pub fn overlaps(
        &self,
        names: Names<'_>,
        who: Invocation,
        space: Space,
        allocation: u32,
        offset: u64,
        len: u64,
    ) -> bool {
        let Storage::Memory(own_space, own) = self.object.storage else {
            return false;
        };
        let found = [(own_space, own), (space, allocation)]
            .map(|(space, it)| names.launch.allocation(space, it));
        let (ours, theirs) = match found {
            [Allocation::Host(a), Allocation::Host(b)] => {
                (a.as_ptr().addr() as u64, b.as_ptr().addr() as u64)
            }
            _ if own == allocation
                && own_space == space
                && who.workgroup == self.owner.workgroup =>
            {
                (0, 0)
            }
            _ => return false,
        };
        let ours = ours + self.object.offset;
        let theirs = theirs + offset;
        let size = match self.object.layout.runtime_array() {
            Some(_) => u64::from(found[0].size()).saturating_sub(self.object.offset),
            None => self.object.layout.size.into(),
        };
        ours < theirs + len && theirs < ours + size
    }
}

impl Session<'_> {
    /// The instructions that can run, in the program's order, with repeats.
    pub fn reachable(&self) -> impl Iterator<Item = SiteId> {
        self.names
            .program
            .code()
            .iter()
            .filter(|stmt| stmt.kind == StmtKind::Event(Event::Instruction))
            .map(|stmt| stmt.site)
    }

    /// The place that `words` name, and what to call it.
    fn find_place(&mut self, words: &str) -> Answer<(Place, String)> {
        let names = self.names;
        let module = self.names.module;
        if words.starts_with('%') {
            let id = self.find_id(words)?;
            let def = module.def(id).ok_or("it is not defined")?;
            let mut insts = self.reachable().map(|site| names.inst(site));
            let place = match module.op(def) {
                Op::Function => insts
                    .any(|it| module.function_of(it) == Some(def))
                    .then_some(Place::Function(def)),
                _ => insts
                    .find(|&it| it == def || module.parent(it) == Some(def))
                    .map(Place::Instruction),
            };
            return Ok((
                place.ok_or_else(|| format!("`{words}` is not an instruction that can run"))?,
                format!("result ID {words}"),
            ));
        }
        let (file, line) = words.rsplit_once(':').unwrap_or(("", words));
        let Ok(wanted) = line.parse::<u32>() else {
            let is_named = |&function: &InstId| {
                self.function_name(function)
                    .is_some_and(|name| name == words)
            };
            let function = self
                .reachable()
                .filter_map(|site| module.function_of(names.inst(site)))
                .find(is_named);
            let function =
                function.ok_or_else(|| format!("no function that can run is called `{words}`"))?;
            return Ok((Place::Function(function), format!("function `{words}`")));
        };
        let name = |id: Id| module.string(id).unwrap_or_default().replace('\\', "/");
        let current = self
            .progress(self.focus)
            .lined
            .and_then(|site| names.line(site))
            .map(|(id, _)| name(id));
        let is_file = |id: Id| match (file.replace('\\', "/"), name(id)) {
            (file, name) if file.is_empty() => {
                current.as_ref().is_none_or(|current| *current == name)
            }
            (file, name) => name == file || name.ends_with(&format!("/{file}")),
        };
        let lines = Vec::from_iter(self.reachable().filter_map(|site| names.line(site)));
        if lines.is_empty() {
            return Err("the module has no source lines; break at a function or an `%id`, or compile with `-g`".into());
        }
        // A line with no code stands for the next that has some.
        let later = lines.iter().filter(|it| it.1 >= wanted && is_file(it.0));
        let &(first, line) = later
            .clone()
            .min_by_key(|it| it.1)
            .ok_or_else(|| format!("no code is at `{words}` or after it"))?;
        let mut files = Vec::from_iter(later.map(|it| it.0));
        files.dedup();
        Ok((Place::Line(files, line), format!("{}:{line}", name(first))))
    }

    pub fn function_name(&self, function: InstId) -> Option<String> {
        let module = self.names.module;
        let id = module.inst(function).result()?;
        let entry = || {
            spirula_ir::reflect::entry_points(module)
                .into_iter()
                .find(|entry| entry.function == id)
        };
        module
            .name(id)
            .map(|name| plain_name(&name).to_owned())
            .or_else(|| Some(entry()?.name))
    }

    fn find_watch(&mut self, words: &str) -> Answer<Place> {
        let object = self.evaluate(words, self.focus)?;
        if !matches!(
            object.storage,
            Storage::Memory(Space::Buffer | Space::Device | Space::Workgroup, _)
        ) {
            return Err(format!(
                "`{words}` is not in a storage buffer or in workgroup memory"
            ));
        }
        Ok(Place::Watch(Watch {
            shown: self.format(&object, self.focus),
            object,
            owner: self.focus,
        }))
    }

    fn add_point(&mut self, words: &str, only: Option<([u64; 3], String)>, place: Place) -> u32 {
        self.points.last_number += 1;
        let number = self.points.last_number;
        let is_watch = matches!(place, Place::Watch(_));
        self.points.list.push(Point {
            number,
            words: words.into(),
            is_watch,
            only,
            line: place.line(),
            place: Some(place),
        });
        number
    }

    /// Finds the places of points that were set in an earlier dispatch.
    pub fn find_points(&mut self) {
        let mut points = std::mem::take(&mut self.points);
        for point in &mut points.list {
            let found = if point.is_watch {
                self.find_watch(&point.words)
            } else {
                self.find_place(&point.words).map(|it| it.0)
            };
            point.place = found.ok().filter(|place| place.line() == point.line);
        }
        self.points = points;
    }

    pub fn set_breakpoint(&mut self, words: &[&str]) -> Answer<Option<String>> {
        let (place, only) = match words {
            [place] => (place, None),
            [place, "for", id @ ..] if matches!(id.len(), 1..=3) => (place, Some(global_id(id)?)),
            _ => return Ok(None),
        };
        let (found, name) = self.find_place(place)?;
        let only = only.map(|id| (id, self.names.called(id)));
        Ok(Some(format!(
            "Breakpoint {} set for {name}{}",
            self.add_point(place, only.clone(), found),
            whose(&only)
        )))
    }

    pub fn set_watch(&mut self, words: &str) -> Answer<String> {
        let place = self.find_watch(words)?;
        Ok(format!(
            "Watch {} set for {words}",
            self.add_point(words, None, place)
        ))
    }

    pub fn list_points(&self) -> String {
        let line = |it: &Point| {
            format!(
                "{} {}: {}{}",
                it.noun(),
                it.number,
                it.words,
                whose(&it.only)
            )
        };
        let lines = Vec::from_iter(self.points.list.iter().map(line));
        if lines.is_empty() {
            "No breakpoints.".into()
        } else {
            lines.join("\n")
        }
    }

    pub fn delete_point(&mut self, number: &str) -> Answer<String> {
        let place = self
            .points
            .list
            .iter()
            .position(|point| Ok(point.number) == number.parse());
        let point = self
            .points
            .list
            .remove(place.ok_or_else(|| format!("no breakpoint has the number `{number}`"))?);
        Ok(format!("{} {} deleted.", point.noun(), point.number))
    }

    /// Says that the chosen invocation has written to what a watch is on.
    pub fn report_watch(&mut self, number: u32, site: SiteId) {
        let mut points = std::mem::take(&mut self.points);
        let who = self.names.invocation(self.focus);
        let place = self.place(site);
        if let Some(Point {
            words,
            place: Some(Place::Watch(watch)),
            ..
        }) = points.list.iter_mut().find(|it| it.number == number)
        {
            let new = self.format(&watch.object, self.focus);
            let old = std::mem::replace(&mut watch.shown, new.clone());
            self.console.say(&format!(
                "Watch {number}: {who} wrote {words} at {place}\n  was {old}\n  now {new}"
            ));
        }
        self.points = points;
    }
}

impl Point {
    fn noun(&self) -> &'static str {
        if self.is_watch { "Watch" } else { "Breakpoint" }
    }
}

impl Place {
    fn line(&self) -> Option<u32> {
        if let Self::Line(_, line) = *self {
            Some(line)
        } else {
            None
        }
    }
}

fn whose(only: &Option<([u64; 3], String)>) -> String {
    only.as_ref()
        .map_or_else(String::new, |(_, who)| format!(", in {who} only"))
}
