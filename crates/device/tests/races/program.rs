//! Straight-line programs: two accesses to data, and barriers and atomics that may or may not order them.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

pub const WORKGROUPS: u32 = 2;
pub const INVOCATIONS: u32 = 7;
pub const SUBGROUP_SIZE: u32 = 4;
const EVERYONE: u32 = (1 << (WORKGROUPS * INVOCATIONS)) - 1;

pub const ACQUIRE: u32 = 2;
pub const RELEASE: u32 = 4;
pub const BOTH: u32 = 8;
pub const BUFFERS: u32 = 0x40;
pub const SHARED: u32 = 0x100;
pub const AVAILABLE: u32 = 0x2000;
pub const VISIBLE: u32 = 0x4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    AtomicLoad,
    AtomicStore,
    AtomicAdd,
    /// A comparison that fails.
    AtomicCompare,
    MemoryBarrier,
    ControlBarrier(Scope),
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: Kind,
    /// A bit for each invocation of the dispatch that runs it.
    pub who: u32,
    /// For a plain access, among whom it is coherent.
    pub scope: Scope,
    pub semantics: u32,
    /// The semantics' bit for the memory that it accesses, and its bytes. Data is in the first word, and flags follow.
    pub storage: u32,
    pub bytes: Range<u32>,
    pub private: bool,
}

#[derive(Debug)]
pub struct Program {
    pub vulkan: bool,
    pub operations: Vec<Operation>,
}

/// The narrowest scope that holds two invocations of the dispatch.
pub fn common_scope(a: u32, b: u32) -> Scope {
    match (
        a / INVOCATIONS == b / INVOCATIONS,
        a % INVOCATIONS / SUBGROUP_SIZE == b % INVOCATIONS / SUBGROUP_SIZE,
    ) {
        _ if a == b => Scope::Invocation,
        (true, true) => Scope::Subgroup,
        (true, false) => Scope::Workgroup,
        _ => Scope::Device,
    }
}

/// Draws operations that are usually what their place in a chain needs, and sometimes anything.
struct Maker<'r> {
    rng: &'r mut Rng,
    vulkan: bool,
    storage: u32,
    operations: Vec<Operation>,
}

impl Maker<'_> {
    fn usually<T: Copy>(&mut self, wanted: T, others: &[T]) -> T {
        if self.rng.u8(..8) > 0 {
            wanted
        } else {
            others[self.rng.usize(..others.len())]
        }
    }

    fn scope(&mut self, least: Scope) -> Scope {
        let all = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
        let wide = all[self.rng.usize(..3)].max(least);
        self.usually(wide, &all)
    }

    fn push(&mut self, kind: Kind, who: u32, least: Scope, order: u32) -> &mut Operation {
        let scope = self.scope(least);
        let mut semantics = self.usually(order, &[0, ACQUIRE, RELEASE, BOTH]);
        semantics = match kind {
            Kind::AtomicLoad | Kind::AtomicCompare if semantics != 0 => ACQUIRE,
            Kind::AtomicStore if semantics != 0 => RELEASE,
            _ => semantics,
        };
        if semantics != 0 {
            let named = [self.storage, BUFFERS | SHARED][self.rng.usize(..2)];
            let flags = [(RELEASE, AVAILABLE), (ACQUIRE, VISIBLE)].into_iter();
            let flags =
                flags.filter(|it| self.vulkan && semantics & (it.0 | BOTH) != 0 && self.rng.bool());
            semantics |=
                flags.map(|it| it.1).sum::<u32>() | self.usually(named, &[BUFFERS, SHARED]);
        }
        self.operations.push(Operation {
            kind,
            who,
            scope,
            semantics,
            storage: 0,
            bytes: 0..0,
            private: false,
        });
        self.operations.last_mut().unwrap()
    }

    fn data(&mut self, invocation: u32, least: Scope) {
        let kinds = [
            Kind::Load,
            Kind::Store,
            Kind::Store,
            Kind::Store,
            Kind::Load,
            Kind::AtomicAdd,
            Kind::AtomicLoad,
        ];
        let kind = kinds[self.rng.usize(..kinds.len())];
        let who = if kind == Kind::Load {
            self.usually(1 << invocation, &[EVERYONE])
        } else {
            1 << invocation
        };
        let is_plain = matches!(kind, Kind::Load | Kind::Store);
        let byte = self.rng.u32(..2);
        let bytes = if is_plain && self.storage == BUFFERS && self.rng.u8(..4) == 0 {
            byte..byte + 1
        } else {
            0..4
        };
        let private = self.vulkan && is_plain && self.usually(false, &[true, false]);
        let scope = match self.scope(least) {
            _ if self.vulkan && is_plain && (private || self.rng.u8(..3) == 0) => Scope::Invocation,
            scope if is_plain && !self.vulkan => scope.max(Scope::Workgroup),
            scope => scope,
        };
        let storage = self.storage;
        self.operations.push(Operation {
            kind,
            who,
            scope,
            semantics: 0,
            storage,
            bytes,
            private,
        });
    }

    /// Tries to order what `from` has done before what `to` will do.
    fn link(&mut self, from: u32, to: u32) {
        let least = common_scope(from, to);
        let [from, to] = [from, to].map(|invocation| self.usually(1 << invocation, &[EVERYONE]));
        let [release, acquire] = [RELEASE, ACQUIRE].map(|order| self.rng.bool().then_some(order));
        if let Some(order) = release {
            self.push(Kind::MemoryBarrier, from, least, order);
        }
        if least < Scope::Device && self.rng.bool() {
            let execution = self.scope(least).min(Scope::Workgroup);
            self.push(
                Kind::ControlBarrier(execution),
                EVERYONE,
                least,
                if release.and(acquire).is_some() {
                    0
                } else {
                    BOTH
                },
            );
        } else {
            let storage = if least < Scope::Device && self.rng.bool() {
                SHARED
            } else {
                BUFFERS
            };
            let start = 4 * self.rng.u32(1..3);
            let anyone = 1 << self.rng.u32(..WORKGROUPS * INVOCATIONS);
            let writes = [Kind::AtomicStore, Kind::AtomicAdd];
            let steps = [
                Some((
                    writes[self.rng.usize(..2)],
                    from,
                    if release.is_some() { 0 } else { RELEASE },
                )),
                (self.rng.u8(..4) == 0).then(|| (writes[self.rng.usize(..2)], anyone, 0)),
                Some((
                    [Kind::AtomicLoad, Kind::AtomicAdd, Kind::AtomicCompare][self.rng.usize(..3)],
                    to,
                    if acquire.is_some() || !self.vulkan {
                        0
                    } else {
                        BOTH
                    },
                )),
            ];
            for (kind, who, order) in steps.into_iter().flatten() {
                let atomic = self.push(kind, who, least, order);
                (atomic.storage, atomic.bytes) = (storage, start..start + 4);
            }
        }
        if let Some(order) = acquire {
            self.push(Kind::MemoryBarrier, to, least, order);
        }
    }
}

impl Program {
    pub fn generate(rng: &mut Rng) -> Self {
        let vulkan = rng.bool();
        let storage = if rng.u8(..3) == 0 { SHARED } else { BUFFERS };
        let count = if storage == SHARED || rng.bool() {
            INVOCATIONS
        } else {
            WORKGROUPS * INVOCATIONS
        };
        let mut chain = Vec::from_iter((0..rng.usize(2..5)).map(|_| rng.u32(..count)));
        chain.sort_by_key(|invocation| invocation / INVOCATIONS);
        let first = chain[0];
        let last = chain[chain.len() - 1];
        let mut maker = Maker {
            rng,
            vulkan,
            storage,
            operations: Vec::new(),
        };
        maker.data(first, common_scope(first, last));
        chain
            .windows(2)
            .for_each(|pair| maker.link(pair[0], pair[1]));
        maker.data(last, common_scope(first, last));
        Self {
            vulkan,
            operations: maker.operations,
        }
    }

    /// The two operations on data.
    pub fn data_pair(&self) -> [usize; 2] {
        [0, self.operations.len() - 1]
    }

    /// Whether the two reads that the checker keeps for a byte are sure to be enough.
    pub fn fits_history(&self) -> bool {
        let mut between = self.operations[1..self.operations.len() - 1].iter();
        self.data_pair()
            .iter()
            .all(|&n| self.operations[n].who != EVERYONE)
            || between.all(|it| it.who == EVERYONE && it.bytes.is_empty())
    }

    pub fn assembly(&self) -> String {
        let mut constants = std::collections::BTreeSet::from([0, 1]);
        let mut code = String::new();
        let mut constant = |value: u32| {
            constants.insert(value);
            format!("%c{value}")
        };
        for (n, it) in self.operations.iter().enumerate() {
            let [scope, execution] = [
                it.scope,
                if let Kind::ControlBarrier(scope) = it.kind {
                    scope
                } else {
                    it.scope
                },
            ]
            .map(|scope| constant(4 - scope as u32));
            let semantics = constant(it.semantics);
            let who = constant(it.who);
            let is_byte = it.bytes.len() == 1;
            // Under GLSL450 an access is coherent between workgroups if it is volatile.
            let operands = |make: &str| match (self.vulkan, it.private, it.scope) {
                (true, false, Scope::Invocation) => "NonPrivatePointer".into(),
                (true, false, _) => format!("{make}|NonPrivatePointer {scope}"),
                (false, _, Scope::Device) => "Volatile".into(),
                _ => String::new(),
            };
            let (ty, index) = if is_byte {
                ("%u8", it.bytes.start)
            } else {
                ("%u32", it.bytes.start / 4)
            };
            let index = constant(index);
            let value = constant(n as u32 + 1);
            let pointer = match (it.storage, is_byte) {
                (SHARED, _) => format!("%pshared %shared {index}"),
                (_, true) => format!("%pbyte %bytes %c0 {index}"),
                _ => format!("%pword %words %c0 {index}"),
            };
            let instruction = match it.kind {
                Kind::Load => format!(
                    "%r{n} = OpLoad {ty} %p{n} {}",
                    operands("MakePointerVisible")
                ),
                Kind::Store => {
                    let value = if is_byte {
                        format!("%b{n}")
                    } else {
                        value.clone()
                    };
                    format!("OpStore %p{n} {value} {}", operands("MakePointerAvailable"))
                }
                Kind::AtomicLoad => format!("%r{n} = OpAtomicLoad %u32 %p{n} {scope} {semantics}"),
                Kind::AtomicStore => format!("OpAtomicStore %p{n} {scope} {semantics} %c1"),
                Kind::AtomicAdd => {
                    format!("%r{n} = OpAtomicIAdd %u32 %p{n} {scope} {semantics} %c0")
                }
                Kind::AtomicCompare => {
                    format!(
                        "%r{n} = OpAtomicCompareExchange %u32 %p{n} {scope} {semantics} {semantics} %c1 {}",
                        constant(99)
                    )
                }
                Kind::MemoryBarrier => format!("OpMemoryBarrier {scope} {semantics}"),
                Kind::ControlBarrier(_) => {
                    format!("OpControlBarrier {execution} {scope} {semantics}")
                }
            };
            let line = n + 1;
            _ = write!(
                code,
                "OpLine %file {line} 0
                %m{n} = OpBitwiseAnd %u32 %bit {who}
                %t{n} = OpINotEqual %bool %m{n} %c0
                OpSelectionMerge %end{n} None
                OpBranchConditional %t{n} %do{n} %end{n}
                %do{n} = OpLabel
                OpLine %file {line} 0
                %p{n} = OpAccessChain {pointer}
                %b{n} = OpUConvert %u8 {value}
                {instruction}
                OpBranch %end{n}
                %end{n} = OpLabel\n"
            );
        }
        let four = constant(4);
        let constants = String::from_iter(
            constants
                .iter()
                .map(|it| format!("%c{it} = OpConstant %u32 {it}\n")),
        );
        include_str!("frame.spvasm")
            .replace("MODEL", if self.vulkan { "Vulkan" } else { "GLSL450" })
            .replace("INVOCATIONS", &INVOCATIONS.to_string())
            .replace("CONSTANTS", &constants)
            .replace("FOUR", &four)
            .replace("CODE", &code)
    }
}
