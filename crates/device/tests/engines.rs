//! What the engines do besides computing: switching from the VM to native code, saying why they do
//! not, and stopping when told to.
//!
//! The tests run twice: with this program as LLVM's helper, and in a copy of it that has none.

mod support;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::{Arguments, Trial};
use spirula_device::{
    CompileQueue, Dispatch, Engine, EngineNote, HostMemory, Options, Order, Outcome, Pipeline,
    VectorLevel,
};
use spirula_ir::Module;
use spirula_llvm::helper;

const ITERATE: &str = include_str!("shaders/iterate.spvasm");
/// The bytes that each of its workgroups works on.
const WORKGROUP_BYTES: u64 = 64 * 4;
/// Set in the copy of this program that has no helper.
const NO_HELPER: &str = "SPIRULA_TEST_NO_HELPER";

fn main() {
    let has_helper = env::var_os(NO_HELPER).is_none();
    let _helpers = has_helper.then(helper::serve_if_asked);
    macro_rules! trials {
        ($($test:ident),* $(,)?) => {
            vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),*]
        };
    }
    let mut with_llvm = trials![
        fast_runs_each_workgroup_once_while_it_switches,
        small_dispatches_add_up_to_a_compilation,
        each_pipeline_that_is_not_compiled_says_so_once,
        what_runs_in_a_given_order_is_not_compiled,
    ];
    let mut trials = Vec::new();
    if has_helper {
        with_llvm.extend(trials![
            a_pipeline_can_be_dropped_while_it_compiles,
            the_same_with_no_helper
        ]);
        trials = trials![
            an_endless_loop_can_be_cancelled,
            many_prints_do_not_overflow_the_stack
        ];
    } else {
        with_llvm.extend(trials![with_a_queue_only_draining_it_compiles]);
    }
    let is_skipped = !support::has_llvm();
    trials.extend(
        with_llvm
            .into_iter()
            .map(|trial| trial.with_ignored_flag(is_skipped)),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit_if_failed();
}

fn the_same_with_no_helper() {
    let output = Command::new(env::current_exe().unwrap())
        .env(NO_HELPER, "1")
        .env(helper::PROGRAM_VARIABLE, "")
        .output()
        .unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{report}{errors}");
}

fn fast() -> Options {
    support::options(Engine::Fast, VectorLevel::host())
}

fn iterate(options: &Options) -> Pipeline {
    Pipeline::new(support::assemble(ITERATE), options).unwrap()
}

/// A dispatch of `ITERATE` over a whole buffer.
fn iterations<'a>(buffer: &HostMemory, count: u32) -> Dispatch<'a> {
    let workgroups = (buffer.len() / WORKGROUP_BYTES) as u32;
    let mut dispatch = support::dispatch(workgroups, std::slice::from_ref(buffer));
    dispatch.push_constants = count.to_le_bytes().into();
    dispatch
}

/// Repeats `step` until it returns true, and fails rather than go on for ever.
fn repeat_until(mut step: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !step() {
        assert!(Instant::now() < deadline, "it never happened");
    }
}

/// Makes small dispatches, of which none has anything to tell, until `is_done`.
fn dispatch_until(pipeline: &Pipeline, is_done: impl Fn(&Pipeline) -> bool) {
    let dispatch = iterations(&HostMemory::new(WORKGROUP_BYTES).unwrap(), 10);
    repeat_until(|| {
        assert_eq!(pipeline.dispatch(&dispatch).unwrap(), Outcome::default());
        is_done(pipeline)
    });
}

fn an_endless_loop_can_be_cancelled() {
    let waiting = ITERATE.replace(
        "OpCopyObject %u32 %zero",
        "OpAtomicLoad %u32 %word %one %zero",
    );
    for (text, may_wait) in [(ITERATE, false), (&waiting, true)] {
        for (engine, level) in support::unchecked_engines() {
            let options = support::options(engine, level);
            let pipeline = Pipeline::new(support::assemble(text), &options).unwrap();
            assert_eq!(pipeline.code().may_wait(), may_wait);
            let cancel = AtomicBool::new(false);
            let mut dispatch = iterations(&HostMemory::new(1000 * WORKGROUP_BYTES).unwrap(), 0);
            dispatch.cancel = Some(&cancel);
            thread::scope(|scope| {
                let running = scope.spawn(|| pipeline.dispatch(&dispatch));
                thread::sleep(Duration::from_millis(20));
                assert!(!running.is_finished());
                cancel.store(true, Ordering::Relaxed);
                assert_eq!(running.join().unwrap().unwrap_err().code, "cancelled");
            });
        }
    }
}

fn fast_runs_each_workgroup_once_while_it_switches() {
    const COUNT: u32 = 200;
    let pipeline = iterate(&fast());
    let buffer = HostMemory::new(4096 * WORKGROUP_BYTES).unwrap();
    let mut expected = 0u32;
    assert!(!pipeline.is_native());
    repeat_until(|| {
        let was_native = pipeline.is_native();
        let outcome = pipeline.dispatch(&iterations(&buffer, COUNT)).unwrap();
        assert_eq!(outcome, Outcome::default());
        for _ in 0..COUNT {
            expected = expected.wrapping_mul(5).wrapping_add(1);
        }
        assert!(support::words(&buffer).iter().all(|&word| word == expected));
        was_native
    });
}

fn small_dispatches_add_up_to_a_compilation() {
    dispatch_until(&iterate(&fast()), Pipeline::is_native);
}

/// The compilations that are cancelled must not keep a later one from being done.
fn a_pipeline_can_be_dropped_while_it_compiles() {
    for _ in 0..4 {
        dispatch_until(&iterate(&fast()), |pipeline| {
            pipeline.is_compiling() || pipeline.is_native()
        });
    }
    dispatch_until(&iterate(&fast()), Pipeline::is_native);
}

fn with_a_queue_only_draining_it_compiles() {
    static QUEUE: CompileQueue = CompileQueue::new();
    let mut options = fast();
    options.compile_queue = Some(&QUEUE);
    let pipeline = iterate(&options);
    dispatch_until(&pipeline, |pipeline| {
        pipeline.is_compiling() || pipeline.is_native()
    });
    assert!(!pipeline.is_native());
    QUEUE.drain();
    assert!(pipeline.is_native());
}

fn what_runs_in_a_given_order_is_not_compiled() {
    let jit = support::options(Engine::Jit, VectorLevel::host());
    assert!(iterate(&jit).is_native());
    let changes: [fn(&mut Options); 4] = [
        |options| options.checks.sweep_sizes = true,
        |options| options.checks.sweep_schedules = true,
        |options| options.schedule.workgroups = Order::Descending,
        |options| options.schedule.subgroups = Some(Order::Ascending),
    ];
    for change in changes {
        let mut options = jit.clone();
        change(&mut options);
        assert!(!iterate(&options).is_native());
    }
}

/// A shader with so many calls of `debugPrintfEXT`, each with so many operands, that print "1".
fn printer(invocations: u32, calls: usize, operands: usize) -> Arc<Module> {
    let operands = " %one".repeat(operands);
    let call =
        |n: usize| format!("%call{n} = OpExtInst %void %set DebugPrintf %format{operands}\n");
    let calls: String = (0..calls).map(call).collect();
    support::assemble(&format!(
        r#"OpCapability Shader
        %set = OpExtInstImport "NonSemantic.DebugPrintf"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize {invocations} 1 1
        %format = OpString "%u"
        %void = OpTypeVoid
        %main_type = OpTypeFunction %void
        %u32 = OpTypeInt 32 0
        %one = OpConstant %u32 1
        %main = OpFunction %void None %main_type
        %start = OpLabel
        {calls}
        OpReturn
        OpFunctionEnd"#
    ))
}

fn each_pipeline_that_is_not_compiled_says_so_once() {
    // One call's operands are more than the JIT will put on the stack.
    let module = printer(64, 1, 4200);
    let dispatch = Dispatch::new([1000, 1, 1]);
    for _ in 0..2 {
        let pipeline = Pipeline::new(module.clone(), &fast()).unwrap();
        let mut notes = Vec::new();
        repeat_until(|| {
            notes = pipeline.dispatch(&dispatch).unwrap().engine_notes;
            !notes.is_empty()
        });
        let [note @ EngineNote::NotCompiled(_)] = &notes[..] else {
            panic!("{notes:?}");
        };
        assert!(
            note.diagnostic()
                .message
                .ends_with("prints this much at once, so the shader stays on the VM")
        );
        assert_eq!(pipeline.dispatch(&dispatch).unwrap(), Outcome::default());
    }
}

fn many_prints_do_not_overflow_the_stack() {
    let module = printer(1, 150, 15);
    let level = VectorLevel::host();
    for (engine, _) in support::unchecked_engines().filter(|&(_, own)| own == level) {
        let pipeline = Pipeline::new(module.clone(), &support::options(engine, level)).unwrap();
        let printed = Mutex::new(String::new());
        let print = |text: &str| *printed.lock().unwrap() += text;
        let mut dispatch = Dispatch::new([1; 3]);
        dispatch.print = Some(&print);
        thread::scope(|scope| {
            let small_stack = thread::Builder::new().stack_size(128 << 10);
            let run = || pipeline.dispatch(&dispatch).unwrap();
            small_stack.spawn_scoped(scope, run).unwrap();
        });
        assert_eq!(*printed.lock().unwrap(), "1".repeat(150));
    }
}
