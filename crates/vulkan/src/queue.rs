//! Queues. Each has a pool of threads: one of them runs the batches in order, and the others help with its shaders.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use ash::vk;
use spirula_binary::Diagnostic;

use crate::command::{Recording, Run, record};
use crate::device::Shared;
use crate::error::{Result, contain, lock};
use crate::ffi::Given;
use crate::handle::{Handle, Ref};
use crate::settings::SETTINGS;
use crate::sync::{self, Semaphore, Signal};

const STACK_BYTES: usize = 8 << 20;

/// With no helper process, what the queues' threads want compiled waits here for the next
/// submission, so that the program cannot exit while one of them is inside LLVM.
pub static COMPILE_QUEUE: spirula_device::CompileQueue = spirula_device::CompileQueue::new();

/// One step of a submission.
enum Step {
    Wait(Ref<Semaphore>, u64),
    Run(Recording),
    Signal(Ref<Semaphore>, u64),
    Fence(Ref<Signal>),
}

struct Submission {
    steps: Vec<Step>,
    /// The queue's own labels.
    labels: Vec<String>,
}

#[derive(Default)]
struct Front {
    /// The threads start with the first submission, and end when this is dropped.
    sender: Option<Sender<Submission>>,
    submitted: u64,
    labels: Vec<String>,
}

pub struct Queue {
    device: Arc<Shared>,
    front: Mutex<Front>,
    /// How many submissions have ended.
    ended: Arc<Signal>,
}

impl Queue {
    pub fn new(device: Arc<Shared>) -> Self {
        Self {
            device,
            front: Mutex::default(),
            ended: Arc::default(),
        }
    }

    pub fn submit(&self, batches: &[Given<vk::SubmitInfo>], fence: vk::Fence) -> Result {
        let mut steps = Vec::new();
        for batch in batches {
            let timeline = batch.next::<vk::TimelineSemaphoreSubmitInfo>();
            let (waits, signals) = timeline
                .map(|it| (it.wait_values(), it.signal_values()))
                .unwrap_or_default();
            for (n, semaphore) in batch.waits().iter().enumerate() {
                steps.push(Step::Wait(
                    semaphore.get()?,
                    waits.get(n).copied().unwrap_or(0),
                ));
            }
            for &commands in batch.commands() {
                steps.push(Step::Run(Recording::of(commands)?));
            }
            for (n, semaphore) in batch.signals().iter().enumerate() {
                steps.push(Step::Signal(
                    semaphore.get()?,
                    signals.get(n).copied().unwrap_or(0),
                ));
            }
        }
        self.send(steps, fence)
    }

    pub fn submit2(&self, batches: &[Given<vk::SubmitInfo2>], fence: vk::Fence) -> Result {
        let mut steps = Vec::new();
        for batch in batches {
            for wait in batch.waits() {
                steps.push(Step::Wait(wait.semaphore.get()?, wait.value));
            }
            for commands in batch.commands() {
                steps.push(Step::Run(Recording::of(commands.command_buffer)?));
            }
            for signal in batch.signals() {
                steps.push(Step::Signal(signal.semaphore.get()?, signal.value));
            }
        }
        self.send(steps, fence)
    }

    fn send(&self, mut steps: Vec<Step>, fence: vk::Fence) -> Result {
        self.device.check()?;
        COMPILE_QUEUE.drain();
        steps.extend(fence.optional()?.map(Step::Fence));
        for step in &mut steps {
            if let Step::Wait(semaphore, value) = step {
                *value = semaphore.goal(*value);
            }
        }
        let front = &mut *lock(&self.front);
        let sender = match &mut front.sender {
            Some(sender) => sender,
            none => none.insert(self.start()?),
        };
        sender
            .send(Submission {
                steps,
                labels: front.labels.clone(),
            })
            .map_err(|_| vk::Result::ERROR_DEVICE_LOST)?;
        front.submitted += 1;
        Ok(())
    }

    fn start(&self) -> Result<Sender<Submission>> {
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(SETTINGS.threads)
            .stack_size(STACK_BYTES);
        let threads = threads.thread_name(|_| "spirula-queue".into()).build();
        let threads = threads
            .map_err(|error| Diagnostic::usage("io", format!("cannot start threads: {error}")))?;
        let (sender, receiver) = channel();
        let device = self.device.clone();
        let ended = self.ended.clone();
        threads.spawn(move || serve(&device, &receiver, &ended));
        Ok(sender)
    }

    pub fn wait_idle(&self) -> Result {
        let submitted = lock(&self.front).submitted;
        sync::wait(&self.device, sync::FOREVER, || {
            self.ended.get() >= submitted
        })
    }

    /// Opens a label, or with none closes the last.
    pub fn label(&self, label: Option<String>) {
        nest(&mut lock(&self.front).labels, label);
    }
}

fn nest(labels: &mut Vec<String>, label: Option<String>) {
    match label {
        Some(label) => labels.push(label),
        None => _ = labels.pop(),
    }
}

/// As [`Queue::label`], in a command buffer.
pub fn record_label(commands: vk::CommandBuffer, label: Option<String>) -> Result {
    record(commands, move |run| {
        nest(&mut run.labels, label.clone());
        Ok(())
    })
}

fn serve(device: &Shared, submissions: &Receiver<Submission>, ended: &Signal) {
    let mut run = Run::new(device);
    for Submission { steps, labels } in submissions {
        (run.submission, run.queue_labels) = (run.submission + 1, labels);
        let perform = |step| {
            match step {
                Step::Wait(semaphore, value) => {
                    sync::wait(device, sync::FOREVER, || semaphore.value.get() >= value)?
                }
                Step::Run(recording) => recording.run(&mut run)?,
                Step::Signal(semaphore, value) => semaphore.signal(value),
                Step::Fence(fence) => fence.set(1),
            }
            device.check()
        };
        if let Err(error) = contain(|| steps.into_iter().try_for_each(perform)) {
            _ = error.report(&format!(
                "submission {}, after which the device is lost",
                run.submission
            ));
            return sync::change(|| device.is_lost.store(true, Ordering::Release));
        }
        ended.set(run.submission);
    }
}
