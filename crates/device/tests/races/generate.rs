//! Makes programs from a seed.
//!
//! A program is a chain of two to four invocations. The first and the last access the data, and
//! each tries to synchronise with the next. Every choice is usually what the chain needs, and
//! sometimes anything, so that many programs are ordered and many fail by one detail.

use fastrand::Rng;

use crate::program::*;

pub fn program(rng: &mut Rng) -> Program {
    let is_vulkan = rng.bool();
    let storage = match rng.u8(..3) {
        0 => WORKGROUP_MEMORY,
        _ => BUFFER_MEMORY,
    };
    let candidates = if storage == WORKGROUP_MEMORY || rng.bool() {
        INVOCATIONS
    } else {
        WORKGROUPS * INVOCATIONS
    };
    let length = rng.usize(2..5);
    let mut chain: Vec<u32> = (0..length).map(|_| rng.u32(..candidates)).collect();
    // Workgroups run one after another, so a chain cannot go back to an earlier one.
    chain.sort_by_key(|invocation| invocation / INVOCATIONS);

    let mut generator = Generator {
        rng,
        is_vulkan,
        storage,
        operations: Vec::new(),
    };
    let first = chain[0];
    let last = chain[length - 1];
    generator.access_data(first, common_scope(first, last));
    for pair in chain.windows(2) {
        generator.link(pair[0], pair[1]);
    }
    generator.access_data(last, common_scope(first, last));
    Program {
        is_vulkan,
        operations: generator.operations,
    }
}

struct Generator<'r> {
    rng: &'r mut Rng,
    is_vulkan: bool,
    /// Where the data is.
    storage: u32,
    operations: Vec<Operation>,
}

/// A barrier or an atomic that a link asks for.
struct Wanted {
    opcode: Opcode,
    invocations: u32,
    ordering: u32,
}

impl Generator<'_> {
    fn any_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_time_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    fn usually<T: Copy>(&mut self, wanted: T, others: &[T]) -> T {
        if self.one_time_in(8) {
            self.any_of(others)
        } else {
            wanted
        }
    }

    /// A scope that is usually at least as wide as `needed`.
    fn scope(&mut self, needed: Scope) -> Scope {
        let all = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
        let wide_enough = self.any_of(&all).max(needed);
        self.usually(wide_enough, &all)
    }

    /// Valid semantics for an opcode, which usually have `ordering` and name the data's storage.
    fn semantics(&mut self, opcode: Opcode, ordering: u32) -> u32 {
        let ordering = self.usually(ordering, &[RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE]);
        let mut semantics = match opcode {
            _ if ordering == RELAXED => return RELAXED,
            Opcode::AtomicLoad | Opcode::AtomicCompare => ACQUIRE,
            Opcode::AtomicStore => RELEASE,
            _ => ordering,
        };
        let storage = self.any_of(&[self.storage, BUFFER_MEMORY | WORKGROUP_MEMORY]);
        for (half, flag) in [(RELEASE, MAKE_AVAILABLE), (ACQUIRE, MAKE_VISIBLE)] {
            if self.is_vulkan && semantics & (half | ACQUIRE_RELEASE) != 0 && self.rng.bool() {
                semantics |= flag;
            }
        }
        semantics | self.usually(storage, &[BUFFER_MEMORY, WORKGROUP_MEMORY])
    }

    /// Adds a barrier, or an atomic whose memory the caller then sets.
    fn push(&mut self, wanted: Wanted, needed: Scope) -> &mut Operation {
        let operation = Operation {
            opcode: wanted.opcode,
            invocations: wanted.invocations,
            scope: self.scope(needed),
            semantics: self.semantics(wanted.opcode, wanted.ordering),
            storage: 0,
            bytes: 0..0,
            is_private: false,
        };
        self.operations.push(operation);
        self.operations.last_mut().unwrap()
    }

    fn access_data(&mut self, invocation: u32, needed: Scope) {
        let opcode = self.any_of(&[
            Opcode::Load,
            Opcode::Store,
            Opcode::Store,
            Opcode::Store,
            Opcode::Load,
            Opcode::AtomicAdd,
            Opcode::AtomicLoad,
        ]);
        let invocations = match opcode {
            Opcode::Load => self.usually(1 << invocation, &[EVERYONE]),
            _ => 1 << invocation,
        };
        let is_plain = matches!(opcode, Opcode::Load | Opcode::Store);
        let byte = self.rng.u32(..2);
        let is_byte = is_plain && self.storage == BUFFER_MEMORY && self.one_time_in(4);
        let is_private = self.is_vulkan && is_plain && self.usually(false, &[true, false]);
        let mut scope = self.scope(needed);
        if is_plain && !self.is_vulkan {
            scope = scope.max(Scope::Workgroup);
        } else if is_plain && (is_private || self.one_time_in(3)) {
            scope = Scope::Invocation;
        }
        self.operations.push(Operation {
            opcode,
            invocations,
            scope,
            semantics: RELAXED,
            storage: self.storage,
            bytes: if is_byte { byte..byte + 1 } else { 0..4 },
            is_private,
        });
    }

    /// Tries to order what `from` has done before what `to` will do. The release and the acquire
    /// are each a memory barrier, or part of what carries them: a control barrier, or a flag.
    fn link(&mut self, from: u32, to: u32) {
        let needed = common_scope(from, to);
        let senders = self.usually(1 << from, &[EVERYONE]);
        let receivers = self.usually(1 << to, &[EVERYONE]);
        let has_release_barrier = self.rng.bool();
        let has_acquire_barrier = self.rng.bool();
        let memory_barrier = |invocations, ordering| Wanted {
            opcode: Opcode::MemoryBarrier,
            invocations,
            ordering,
        };
        let relaxed_if = |is_relaxed, ordering| if is_relaxed { RELAXED } else { ordering };

        if has_release_barrier {
            self.push(memory_barrier(senders, RELEASE), needed);
        }
        if needed < Scope::Device && self.rng.bool() {
            let barrier = Wanted {
                opcode: Opcode::ControlBarrier(self.scope(needed).min(Scope::Workgroup)),
                invocations: EVERYONE,
                ordering: relaxed_if(has_release_barrier && has_acquire_barrier, ACQUIRE_RELEASE),
            };
            self.push(barrier, needed);
        } else {
            let release = relaxed_if(has_release_barrier, RELEASE);
            let acquire = relaxed_if(has_acquire_barrier || !self.is_vulkan, ACQUIRE_RELEASE);
            self.pass_flag([senders, receivers], [release, acquire], needed);
        }
        if has_acquire_barrier {
            self.push(memory_barrier(receivers, ACQUIRE), needed);
        }
    }

    /// The senders write a flag and the receivers read it. Sometimes anyone writes it in between,
    /// which continues the release sequence or ends it.
    fn pass_flag(
        &mut self,
        [senders, receivers]: [u32; 2],
        [release, acquire]: [u32; 2],
        needed: Scope,
    ) {
        const WRITES: [Opcode; 2] = [Opcode::AtomicStore, Opcode::AtomicAdd];
        const READS: [Opcode; 3] = [Opcode::AtomicLoad, Opcode::AtomicAdd, Opcode::AtomicCompare];
        let storage = if needed < Scope::Device && self.rng.bool() {
            WORKGROUP_MEMORY
        } else {
            BUFFER_MEMORY
        };
        let start = 4 * self.rng.u32(1..3);
        let anyone = 1 << self.rng.u32(..WORKGROUPS * INVOCATIONS);
        let mut atomics = vec![Wanted {
            opcode: self.any_of(&WRITES),
            invocations: senders,
            ordering: release,
        }];
        if self.one_time_in(4) {
            atomics.push(Wanted {
                opcode: self.any_of(&WRITES),
                invocations: anyone,
                ordering: RELAXED,
            });
        }
        atomics.push(Wanted {
            opcode: self.any_of(&READS),
            invocations: receivers,
            ordering: acquire,
        });
        for wanted in atomics {
            let atomic = self.push(wanted, needed);
            atomic.storage = storage;
            atomic.bytes = start..start + 4;
        }
    }
}
