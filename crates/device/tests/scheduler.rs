//! The scheduler, with workgroups that wait for each other.

mod support;

use fastrand::Rng;
use spirula_device::{Engine, HostMemory, Pipeline, VectorLevel};
use spirula_runtime::{BatchState, Flow, Focus, Observer, Scheduler, Step, Stop, Workgroup};
use spirula_vm::Worker;

const WORKGROUPS: u32 = 4;
/// What the relay leaves in its buffer.
const RESULT: [u32; 5] = [5, 4, 3, 2, 1];

fn relay(engine: Engine, level: VectorLevel) -> Pipeline {
    let module = support::assemble(include_str!("shaders/relay.spvasm"));
    Pipeline::new(module, &support::options(engine, level)).unwrap()
}

fn baton() -> HostMemory {
    HostMemory::from_bytes(bytemuck::cast_slice(&[0u32, 0, 0, 0, 1])).unwrap()
}

#[derive(Debug, PartialEq)]
struct Turn {
    workgroup: u64,
    batch: usize,
    state: BatchState,
}

/// Writes each turn down, and pauses at random: between turns, and within one at an access.
struct Recorder {
    turns: Vec<Turn>,
    rng: Rng,
    pause_chance: f32,
}

impl Recorder {
    fn new(seed: u64, pause_chance: f32) -> Self {
        Self {
            turns: Vec::new(),
            rng: Rng::with_seed(seed),
            pause_chance,
        }
    }

    fn maybe_pause(&mut self) -> Flow {
        if self.rng.f32() < self.pause_chance {
            Flow::Break(())
        } else {
            Flow::Continue(())
        }
    }
}

impl Observer for Recorder {
    fn turn_end(&mut self, workgroup: Workgroup, batch: usize, state: BatchState) -> Flow {
        let workgroup = workgroup.index;
        self.turns.push(Turn {
            workgroup,
            batch,
            state,
        });
        self.maybe_pause()
    }

    fn access(&mut self, _: &Step<'_>, _: spirula_lanes::Access) -> Flow {
        self.maybe_pause()
    }
}

/// Lets `drive` run the checked relay by hand, and returns the words that it leaves.
fn by_hand(drive: impl FnOnce(&mut Scheduler<Worker<'_>>)) -> Vec<u32> {
    let pipeline = relay(Engine::Check, VectorLevel::host());
    let buffer = baton();
    let dispatch = support::dispatch(WORKGROUPS, std::slice::from_ref(&buffer));
    pipeline
        .launch(&dispatch, |launch| {
            drive(&mut Scheduler::new(Worker::new(pipeline.code(), launch)))
        })
        .unwrap();
    support::words(&buffer)
}

#[test]
fn a_workgroup_can_wait_for_a_later_one_on_one_thread() {
    for (engine, level) in support::unchecked_engines() {
        let buffer = baton();
        let mut dispatch = support::dispatch(WORKGROUPS, std::slice::from_ref(&buffer));
        dispatch.threads = 1;
        relay(engine, level).dispatch(&dispatch).unwrap();
        assert_eq!(support::words(&buffer), RESULT, "{engine:?} at {level}");
    }
}

#[test]
fn pausing_changes_nothing_in_the_order() {
    let record = |mut recorder: Recorder| {
        let mut pauses = 0;
        let words = by_hand(|scheduler| {
            let mut shares = std::iter::once(0..WORKGROUPS.into());
            while scheduler.run(&mut shares, &mut recorder) == Stop::Paused {
                pauses += 1;
            }
        });
        assert_eq!(words, RESULT);
        assert_eq!(pauses > 0, recorder.pause_chance > 0.0);
        recorder.turns
    };
    let unpaused = record(Recorder::new(0, 0.0));
    for seed in 1..=10 {
        let paused = record(Recorder::new(seed, seed as f32 / 10.0));
        assert!(paused == unpaused, "seed {seed}");
    }
}

#[test]
fn the_batch_in_focus_runs_first_and_then_the_others_in_order() {
    let mut recorder = Recorder::new(0, 0.0);
    let words = by_hand(|scheduler| {
        scheduler.start(0, &mut recorder);
        scheduler.start(3, &mut recorder);
        scheduler.set_focus(Some(Focus {
            workgroup: 3,
            batch: 1,
        }));
        let stop = scheduler.run(&mut std::iter::once(1..3), &mut recorder);
        assert_eq!(stop, Stop::Finished);
    });
    assert_eq!(words, RESULT);
    let order: Vec<(u64, usize)> = recorder
        .turns
        .iter()
        .map(|turn| (turn.workgroup, turn.batch))
        .collect();
    let through_the_barrier = [(3, 1), (3, 0), (3, 2)].repeat(2);
    assert_eq!(order[..6], through_the_barrier);
    assert_eq!(order[6..9], [(0, 0), (0, 1), (0, 2)]);
}
