//! The pool against helpers that misbehave, which are shell scripts.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::convert::Form;
use crate::helper::protocol::{Message, write_message};

/// A helper that runs `script` in its own folder. The files `greeting` and `reply` there have
/// messages for it to send, and each time that it starts it adds its process id to `started`.
struct Fake {
    folder: tempfile::TempDir,
    pool: Pool,
    // A script cannot be run while any process has it open for writing, as one that another test
    // is starting may. So the tests take turns.
    _turn: MutexGuard<'static, ()>,
}

impl Fake {
    fn new(script: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = lock(&TURN);
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, messages: &[Message]| {
            let mut file = std::fs::File::create(folder.path().join(name)).unwrap();
            for message in messages {
                write_message(&mut file, message).unwrap();
            }
        };
        write(
            "greeting",
            &[Message::Hello, Message::Loaded { version: 19 }],
        );
        write("reply", &[Message::Reply(Reply::Done(b"code".into()))]);
        let program = folder.path().join("helper");
        let text = format!("#!/bin/sh\ncd \"$(dirname \"$0\")\"\necho $$ >>started\n{script}\n");
        std::fs::write(&program, text).unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        Self {
            folder,
            pool: Pool::new(),
            _turn: turn,
        }
    }

    fn run_with(&self, job: Job, cancel: &AtomicBool, limit: Duration) -> Result<Answer, Error> {
        self.pool.run(&Request {
            program: &self.folder.path().join("helper"),
            library: Path::new("libLLVM.so"),
            job: &Arc::new(job),
            cancel,
            time_limit: limit,
        })
    }

    fn run(&self, job: Job) -> Result<Answer, Error> {
        self.run_with(job, &AtomicBool::new(false), Duration::from_secs(600))
    }

    fn started(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.folder.path().join("started"));
        text.unwrap_or_default().lines().map(String::from).collect()
    }

    fn is_any_left(&self) -> bool {
        self.started().iter().any(|id| {
            let mut probe = std::process::Command::new("sh");
            let output = probe.args(["-c", &format!("kill -0 {id}")]).output();
            output.unwrap().status.success()
        })
    }
}

const NEVER_REPLIES: &str = "cat greeting; exec cat >/dev/null";

#[test]
fn one_helper_serves_several_jobs_until_it_is_stopped() {
    let fake = Fake::new("cat greeting reply reply; exec cat >/dev/null");
    for _ in 0..2 {
        let answer = fake.run(Job::Load).unwrap();
        assert_eq!(answer.version, 19);
        assert_eq!(answer.reply, Reply::Done(b"code".into()));
    }
    assert_eq!(fake.started().len(), 1);
    assert!(fake.is_any_left());
    fake.pool.stop_all();
    assert!(!fake.is_any_left());
}

#[test]
fn a_crash_is_an_answer_with_the_last_words_and_the_next_job_gets_a_new_helper() {
    let fake = Fake::new("cat greeting; echo 'LLVM ERROR: out of luck' >&2; kill -KILL $$");
    for _ in 0..2 {
        // The job is more than a socket holds, so the helper dies while it is being sent.
        let job = Job::Convert {
            input: vec![0; 4 << 20],
            form: Form::Text,
        };
        let reply = fake.run(job).unwrap().reply;
        assert_eq!(reply, Reply::Crashed("LLVM ERROR: out of luck\n".into()));
    }
    assert_eq!(fake.started().len(), 2);
}

#[test]
fn a_job_that_takes_too_long_is_ended() {
    let fake = Fake::new(NEVER_REPLIES);
    let result = fake.run_with(Job::Load, &AtomicBool::new(false), Duration::from_secs(1));
    let Err(Error::Failed(error)) = result else {
        panic!("it should have failed");
    };
    assert_eq!(error.message, "LLVM's time is over the limit of 1 seconds");
    assert!(!fake.is_any_left());
}

#[test]
fn a_cancelled_job_is_ended() {
    let fake = Fake::new(NEVER_REPLIES);
    let cancel = AtomicBool::new(false);
    let started = fake.folder.path().join("started");
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !std::fs::metadata(&started).is_ok_and(|file| file.len() > 0) {
                std::thread::sleep(POLL_INTERVAL);
            }
            cancel.store(true, Relaxed);
        });
        fake.run_with(Job::Load, &cancel, Duration::from_secs(600))
    });
    assert!(matches!(result, Err(Error::Cancelled)));
    assert!(!fake.is_any_left());
    assert!(!fake.pool.has_failed_to_start());
}

#[test]
fn a_program_that_is_no_helper_is_tried_only_once() {
    let fake = Fake::new("echo 'error: unexpected argument' >&2; exit 2");
    for _ in 0..2 {
        assert!(matches!(fake.run(Job::Load), Err(Error::NoHelper)));
    }
    assert_eq!(fake.started().len(), 1);
}
