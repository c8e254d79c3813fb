//! What has been found so far. A finding is worded once, and its repeats are counted.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, NoteKind};
use spirula_ir::InstId;

use crate::{FindingKind, Policy};

/// The most findings of one kind that are shown. Pairs of racing instructions could otherwise number millions.
const MOST_OF_A_KIND: usize = 50;

/// What makes two findings the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    kind: FindingKind,
    insts: [InstId; 2],
}

impl Key {
    /// The order of the instructions does not matter, and they may be one.
    pub fn new(kind: FindingKind, first: InstId, second: InstId) -> Self {
        Self {
            kind,
            insts: [first.min(second), first.max(second)],
        }
    }
}

struct Finding {
    key: Key,
    diagnostic: Diagnostic,
    count: u64,
}

pub(crate) struct Findings {
    policy: Policy,
    list: Vec<Finding>,
    /// Each finding's place in the list, unless there were too many of its kind.
    places: FxHashMap<Key, Option<usize>>,
    /// The local index of the invocation that made the last in the list.
    pub culprit: u32,
}

impl Findings {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            list: Vec::new(),
            places: FxHashMap::default(),
            culprit: 0,
        }
    }

    /// Notes `count` more cases of a finding, and words it if it is new. `local` is the invocation of the first.
    pub fn add(
        &mut self,
        key: Key,
        local: u32,
        count: u32,
        word: impl FnOnce(FindingKind) -> Diagnostic,
    ) {
        let Self {
            policy,
            list,
            places,
            culprit,
        } = self;
        let place = places.entry(key).or_insert_with(|| {
            let has_room =
                list.iter().filter(|it| it.key.kind == key.kind).count() < MOST_OF_A_KIND;
            list.push(Finding {
                key,
                diagnostic: has_room.then(|| policy.judge(word(key.kind)))??,
                count: 0,
            });
            *culprit = local;
            Some(list.len() - 1)
        });
        place.inspect(|&place| list[place].count += u64::from(count));
    }

    /// The findings so far, without their counts.
    pub fn list(&self) -> impl ExactSizeIterator<Item = &Diagnostic> {
        self.list.iter().map(|finding| &finding.diagnostic)
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        // Stores of one value are only worth a word if they are all that is wrong with their instructions.
        let races = self
            .list
            .iter()
            .filter(|it| it.key.kind == FindingKind::DataRace);
        let racing = FxHashSet::from_iter(races.flat_map(|it| it.key.insts));
        let is_shown = |it: &&Finding| {
            it.key.kind != FindingKind::SameValueRace
                || !it.key.insts.iter().any(|inst| racing.contains(inst))
        };
        let finished = self
            .list
            .iter()
            .enumerate()
            .filter(|(_, it)| is_shown(it))
            .map(|(place, finding)| {
                let Finding {
                    key: Key { kind, .. },
                    ref diagnostic,
                    count,
                } = *finding;
                let mut diagnostic = diagnostic.clone();
                if count > 1 {
                    diagnostic = diagnostic.note(repeats(kind, count - 1));
                }
                if self.list[place + 1..]
                    .iter()
                    .all(|later| later.key.kind != kind)
                {
                    let left_out = self
                        .places
                        .iter()
                        .filter(|(key, place)| key.kind == kind && place.is_none())
                        .count();
                    if left_out > 0 {
                        diagnostic = diagnostic.note(format!(
                            "{left_out} more `{kind}` findings elsewhere are not shown"
                        ));
                    }
                }
                diagnostic
                    .notes
                    .sort_by_key(|note| note.kind == NoteKind::Help);
                diagnostic
            });
        finished.collect()
    }
}

fn repeats(kind: FindingKind, more: u64) -> String {
    match (kind, more) {
        (FindingKind::DataRace | FindingKind::SameValueRace, 1) => {
            "1 more race between (1) and (2) is not shown".into()
        }
        (FindingKind::DataRace | FindingKind::SameValueRace, _) => {
            format!("{more} more races between (1) and (2) are not shown")
        }
        (_, 1) => "this happened 1 more time".into(),
        _ => format!("this happened {more} more times"),
    }
}
