//! A program that uses the library exits at awkward moments, and must neither hang nor crash.
//!
//! Each case runs this program again several times, a little longer each time, so that the exits
//! fall before, during and after a compilation. `SPIRULA_EXIT_RUNS=1000` sets how many times.
#![allow(unsafe_code)]

use std::process::{Command, exit};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::{Arguments, Failed, Trial};
use spirula::Shader;
use spirula::run::{Engine, Options};

/// The status of a run that went well.
const STATUS: i32 = 7;
/// A run lasts up to this long, which is a few times what a compilation takes.
const LONGEST: Duration = Duration::from_millis(120);
/// A run that has not ended after this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

const SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        for (var n = words[id.x]; n > 0; n--) { words[id.x] += 2; }
    }";

struct Case {
    name: &'static str,
    /// What the program does, for about so long, before it exits.
    run: fn(Duration),
    /// Whether it holds only where LLVM runs in a helper process.
    needs_helper: bool,
}

const CASES: [Case; 4] = [
    Case {
        name: "between_dispatches",
        run: between_dispatches,
        needs_helper: false,
    },
    Case {
        name: "with_a_shader_dropped_at_exit",
        run: with_a_shader_dropped_at_exit,
        needs_helper: false,
    },
    Case {
        name: "with_dispatches_at_exit",
        run: with_dispatches_at_exit,
        needs_helper: false,
    },
    Case {
        name: "while_another_thread_dispatches",
        run: while_another_thread_dispatches,
        needs_helper: true,
    },
];

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

fn shader(engine: Engine) -> Shader {
    let options = Options::new().engine(engine);
    options.compile("triple.wgsl", SHADER).unwrap()
}

/// Dispatches at least once, and for about so long.
fn work(shader: &Shader, time: Duration) {
    let start = Instant::now();
    loop {
        let mut words = [500u32; 64];
        let dispatch = shader.dispatch([1, 1, 1]);
        dispatch.bind("words", &mut words).run().unwrap();
        assert_eq!(words, [1500; 64]);
        if start.elapsed() >= time {
            return;
        }
    }
}

fn between_dispatches(time: Duration) {
    let shader = shader(Engine::Fast);
    work(&shader, time);
    exit(STATUS);
}

fn with_a_shader_dropped_at_exit(time: Duration) {
    static KEPT: Mutex<Option<Shader>> = Mutex::new(None);
    extern "C" fn drop_shader() {
        KEPT.lock().unwrap().take().unwrap();
    }
    atexit(drop_shader);
    let shader = shader(Engine::Fast);
    work(&shader, time);
    *KEPT.lock().unwrap() = Some(shader);
}

/// The handler is older than LLVM's destructors, so it runs after them.
fn with_dispatches_at_exit(time: Duration) {
    extern "C" fn dispatch_more() {
        work(&shader(Engine::Fast), LONGEST / 2);
    }
    atexit(dispatch_more);
    work(&shader(Engine::Jit), time / 10);
}

fn while_another_thread_dispatches(time: Duration) {
    let shader = shader(Engine::Fast);
    thread::spawn(move || work(&shader, PATIENCE));
    thread::sleep(time);
}

fn check(case: &Case, has_helper: bool) -> Result<(), Failed> {
    let runs = env::var("SPIRULA_EXIT_RUNS").map_or(Ok(5), |runs| runs.parse())?;
    let program = env::current_exe()?;
    let helper = if has_helper {
        program.as_os_str()
    } else {
        "".as_ref()
    };
    for run in 0..runs {
        let time = LONGEST * run / runs;
        let mut child = Command::new(&program)
            .args(["--case", case.name, &time.as_micros().to_string()])
            .env(spirula_llvm::helper::PROGRAM_VARIABLE, helper)
            .spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        _ = child.kill();
        let status = child.wait()?;
        if status.code() != Some(STATUS) {
            return Err(format!("after {time:?} it ended with {status}").into());
        }
    }
    Ok(())
}

fn main() {
    if let [_, flag, name, micros] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--case"
    {
        let case = CASES.iter().find(|case| case.name == name).unwrap();
        (case.run)(Duration::from_micros(micros.parse().unwrap()));
        exit(STATUS);
    }
    let _helpers = spirula_llvm::helper::serve_if_asked();
    let is_skipped =
        spirula_llvm::find().is_err() && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    if is_skipped {
        eprintln!("skipped the exits: there is no libLLVM");
    }
    let mut trials = Vec::new();
    for case in &CASES {
        for (has_helper, suffix) in [(true, "with_a_helper"), (false, "with_no_helper")] {
            if has_helper || !case.needs_helper {
                let name = format!("exit_{}_{suffix}", case.name);
                let trial = Trial::test(name, move || check(case, has_helper));
                trials.push(trial.with_ignored_flag(is_skipped));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
