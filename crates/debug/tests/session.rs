//! The session's interface, as a client uses it, on the shader in `doubling.spvasm`.

use std::sync::Arc;

use spirula_check::{FindingKind, Policy};
use spirula_debug::{
    BreakpointLocation, Breakpoints, Condition, Error, Session, Status, StepKind, StopReason,
    Target, Value,
};
use spirula_device::{Bindings, Dispatch, HostMemory, Options, Order, Pipeline, Trace};
use spirula_ir::{Constants, Module};

const SHADER: &str = include_str!("doubling.spvasm");
const BARRIER: &str = "OpControlBarrier %workgroup %workgroup %semantics";
const RESULTS: [u32; 16] = [14, 12, 10, 8, 6, 4, 2, 0, 30, 28, 26, 24, 22, 20, 18, 16];

/// Hands `client` a session on some workgroups of two subgroups each, and returns what it returns,
/// with the buffer as it leaves it.
fn debug_with<R>(
    shader: &str,
    workgroups: u32,
    breakpoints: Breakpoints,
    client: impl FnOnce(Session<'_>) -> R,
) -> (R, Vec<u32>) {
    let words = spirula_text::assemble(shader, &Default::default()).unwrap();
    let module = Arc::new(Module::from_words(&words).unwrap());
    let mut options = Options::default();
    options.subgroup_size = 4;
    options.checks.trace = Trace::Values;
    options.schedule.subgroups = Some(Order::Ascending);
    let pipeline = Pipeline::new(module.clone(), &options).unwrap();
    let constants = Constants::for_subgroups(&module, &options.spec, options.subgroup_size);

    let buffer = HostMemory::new(size_of_val(&RESULTS) as u64).unwrap();
    let mut dispatch = Dispatch::new([workgroups, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(std::slice::from_ref(&buffer)).unwrap();
    let answer = pipeline.launch(&dispatch, |launch| {
        let target = Target::new(&module, &constants, pipeline.code(), launch);
        let (session, _) =
            Session::start(target, &Policy::default(), breakpoints, |id| id.to_string());
        client(session)
    });
    let bytes = buffer.to_vec();
    let words = bytes.chunks(4).map(|word| word.try_into().unwrap());
    (answer.unwrap(), words.map(u32::from_le_bytes).collect())
}

fn debug(shader: &str, client: impl FnOnce(&mut Session<'_>)) -> Vec<u32> {
    let run = |mut session: Session<'_>| client(&mut session);
    debug_with(shader, 2, Breakpoints::default(), run).1
}

fn line(session: &Session<'_>) -> u32 {
    let frame = session.current_frame().unwrap();
    frame.position.line.unwrap().number
}

fn value(session: &mut Session<'_>, expression: &str) -> Result<Value, Error> {
    let selected = session.selected().index;
    let object = session.evaluate(&expression.parse()?, selected)?;
    Ok(session.value(&object))
}

fn bits(value: &Value) -> u64 {
    match value {
        Value::Scalar { bits, .. } => *bits,
        other => panic!("{other:?} is not a scalar"),
    }
}

fn at_line(number: u32, only: Option<[u64; 3]>) -> Condition {
    let location = BreakpointLocation::Line { file: None, number };
    Condition::Reached { location, only }
}

#[test]
fn steps_go_into_calls_out_of_them_and_to_barriers() {
    debug(SHADER, |session| {
        assert_eq!(line(session), 10);
        session.step(StepKind::Into).unwrap();
        session.step(StepKind::Into).unwrap();
        let frames = session.backtrace().unwrap();
        let names: Vec<_> = frames
            .iter()
            .flat_map(|frame| &frame.function_name)
            .collect();
        assert_eq!(names, ["twice", "main"]);
        assert_eq!(line(session), 3);

        session.step(StepKind::Out).unwrap();
        assert_eq!(line(session), 11);
        session.step(StepKind::Into).unwrap();
        session.step(StepKind::Into).unwrap();
        let states = session.invocations();
        let statuses: Vec<_> = states.iter().map(|state| state.status).collect();
        assert_eq!(statuses[..4], [Status::AtBarrier; 4]);
        assert_eq!(statuses[4..], [Status::NotStarted; 4]);

        session.step(StepKind::Into).unwrap();
        assert_eq!(line(session), 13);
        assert_eq!(bits(&value(session, "tile[7]").unwrap()), 14);
        session.step(StepKind::Over).unwrap();
        let refusal = session.step(StepKind::Over);
        assert!(matches!(refusal, Err(Error::AlreadyFinished(_))));
    });
}

#[test]
fn a_breakpoint_stops_each_subgroup_once_or_only_its_invocation() {
    debug(SHADER, |session| {
        let everyone = session.add_breakpoint(at_line(3, None)).unwrap();
        assert_eq!(everyone.line.unwrap().number, 3);
        let one = session.add_breakpoint(at_line(13, Some([10, 0, 0])));
        assert_eq!(one.unwrap().number, 2);
        let mut hits = Vec::new();
        while let StopReason::Breakpoint(number) = session.resume().reason {
            hits.push((number, session.selected().global_id[0]));
        }
        assert_eq!(hits, [(1, 0), (1, 4), (1, 8), (1, 12), (2, 10)]);
        assert!(session.has_ended());
    });
}

#[test]
fn breakpoints_last_into_the_next_session() {
    let (breakpoints, _) = debug_with(SHADER, 2, Breakpoints::default(), |mut session| {
        let location = BreakpointLocation::Function("twice".into());
        let only = Some([5, 0, 0]);
        let condition = Condition::Reached { location, only };
        session.add_breakpoint(condition).unwrap();
        let past_the_end = session.add_breakpoint(at_line(14, None));
        assert!(matches!(past_the_end, Err(Error::NoCodeAt(_))));
        session.into_breakpoints()
    });
    debug_with(SHADER, 2, breakpoints, |mut session| {
        assert_eq!(session.resume().reason, StopReason::Breakpoint(1));
        assert_eq!(bits(&value(&mut session, "x").unwrap()), 5);
        assert_eq!(bits(&value(&mut session, "i").unwrap()), 5);
    });
}

#[test]
fn a_watch_gives_the_writer_and_both_values() {
    debug(SHADER, |session| {
        let watch = |text: &str| Condition::Written(text.parse().unwrap());
        let private = session.add_breakpoint(watch("i"));
        assert!(matches!(private, Err(Error::NotWatchable(_))));
        session.add_breakpoint(watch("results[13]")).unwrap();
        let StopReason::Watch(hit) = session.resume().reason else {
            panic!("the watch was not hit");
        };
        assert_eq!([bits(&hit.old), bits(&hit.new)], [0, 20]);
        assert_eq!(hit.position.line.unwrap().number, 13);
        assert_eq!(session.selected().global_id, [13, 0, 0]);
        assert_eq!(session.resume().reason, StopReason::Ended);
    });
}

#[test]
fn values_are_trees_that_know_what_was_never_written() {
    debug(SHADER, |session| {
        session.switch([9, 0, 0]).unwrap();
        session.step(StepKind::Over).unwrap();
        session.step(StepKind::Over).unwrap();
        let frame = session.current_frame().unwrap();
        let locals = session.locals(&frame);
        let names: Vec<_> = locals.iter().map(|local| &local.name).collect();
        assert_eq!(names, ["i", "unset"]);
        assert_eq!(session.value(&locals[1].object), Value::Uninitialized);

        let Ok(Value::Composite(tile)) = value(session, "tile") else {
            panic!("`tile` is not a composite");
        };
        assert_eq!(tile.len, 8);
        assert_eq!(bits(&tile.parts[3].value), 22);
        assert_eq!(tile.parts[4].value, Value::Uninitialized);
        assert_eq!(bits(&value(session, "tile[i]").unwrap()), 18);

        let selected = session.selected().index;
        let tile = session
            .evaluate(&"tile".parse().unwrap(), selected)
            .unwrap();
        let second = session.part(&tile, 1).unwrap();
        assert_eq!(session.bytes(&second, 2), [Some(18), Some(0)]);
        assert!(session.part(&tile, 8).is_none());
        assert!(matches!(
            value(session, "results[16]"),
            Err(Error::IndexOutOfBounds { length: 16, .. })
        ));
    });
}

#[test]
fn a_finding_stops_the_session_at_its_invocation() {
    debug(&SHADER.replace(BARRIER, ""), |session| {
        let kinds = std::iter::repeat_with(|| session.resume())
            .take_while(|stop| stop.reason == StopReason::Finding)
            .flat_map(|stop| stop.findings)
            .map(|reported| reported.kind());
        assert!(kinds.eq([FindingKind::Uninitialized, FindingKind::DataRace]));
        assert!(session.has_ended() && !session.is_cut_short());
    });
    debug(
        &SHADER.replace("OpReturn\n", "OpUnreachable\n"),
        |session| {
            let stop = session.resume();
            assert_eq!(stop.findings[0].kind(), FindingKind::Unreachable);
            assert!(session.is_cut_short());
            assert_eq!(bits(&value(session, "tile[1]").unwrap()), 2);
            assert_eq!(session.resume().reason, StopReason::Ended);
        },
    );
}

#[test]
fn a_dispatch_of_no_workgroups_has_ended_and_can_be_asked() {
    debug_with(SHADER, 0, Breakpoints::default(), |mut session| {
        assert!(session.has_ended());
        assert!(matches!(session.backtrace(), Err(Error::NotRunning(_))));
        assert_eq!(bits(&value(&mut session, "results[0]").unwrap()), 0);
    });
}

#[test]
fn no_sequence_of_requests_changes_the_results() {
    let kinds = [
        StepKind::Instruction,
        StepKind::Into,
        StepKind::Over,
        StepKind::Out,
    ];
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let results = debug(SHADER, |session| {
            for _ in 0..rng.usize(..40) {
                let stop = match rng.u8(..10) {
                    0 => {
                        _ = session.add_breakpoint(at_line(rng.u32(..14), None));
                        Ok(session.resume())
                    }
                    1..4 => session.switch([rng.u64(..17), 0, 0]),
                    _ => session.step(kinds[rng.usize(..kinds.len())]),
                };
                let findings = stop.map(|stop| stop.findings).unwrap_or_default();
                assert_eq!(findings, [], "seed {seed}");
            }
            assert_eq!(session.run_to_end(), [], "seed {seed}");
        });
        assert_eq!(results, RESULTS, "seed {seed}");
    }
}
