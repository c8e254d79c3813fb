//! Queues. Each has a pool of threads: one of them runs the submissions in order, and the others
//! help with its shaders.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use ash::vk;
use spirula_binary::Diagnostic;
use spirula_device::command::Executor;
use spirula_device::{CompileQueue, Dispatch};

use crate::device::DeviceState;
use crate::error::{Error, Result, contain, lock};
use crate::ffi::Given;
use crate::findings;
use crate::handle::{Handle, Ref};
use crate::host::QueueHost;
use crate::record::CommandList;
use crate::settings::SETTINGS;
use crate::sync::{self, Counter, Fence, Semaphore};

const STACK_BYTES: usize = 8 << 20;

/// With no helper process, what the queues' threads want compiled waits here for the next
/// submission, so that the program cannot exit while one of them is inside LLVM.
pub static COMPILE_QUEUE: CompileQueue = CompileQueue::new();

/// One step of a submission.
enum Step {
    Wait(SemaphoreValue),
    Execute(CommandList),
    Signal(SemaphoreValue),
    SignalFence(Ref<Fence>),
}

struct SemaphoreValue {
    semaphore: Ref<Semaphore>,
    value: u64,
}

impl SemaphoreValue {
    fn new(semaphore: vk::Semaphore, value: u64) -> Result<Self> {
        let semaphore = semaphore.get()?;
        Ok(Self { semaphore, value })
    }
}

struct Submission {
    steps: Vec<Step>,
    /// The queue's own debug labels that were open when it was submitted.
    labels: Vec<String>,
}

/// The side of a queue that the program's threads use.
#[derive(Default)]
struct Submitter {
    /// The queue's threads start with the first submission, and end when this is dropped.
    sender: Option<Sender<Submission>>,
    submitted: u64,
    labels: Vec<String>,
}

pub struct Queue {
    device: Arc<DeviceState>,
    submitter: Mutex<Submitter>,
    /// How many submissions have ended.
    completed: Arc<Counter>,
}

impl Queue {
    pub fn new(device: Arc<DeviceState>) -> Self {
        Self {
            device,
            submitter: Mutex::default(),
            completed: Arc::default(),
        }
    }

    pub fn submit(&self, batches: &[Given<vk::SubmitInfo>], fence: vk::Fence) -> Result {
        let mut steps = Vec::new();
        for batch in batches {
            let timeline = batch.next::<vk::TimelineSemaphoreSubmitInfo>();
            let wait_values = timeline.map_or(&[][..], |timeline| timeline.wait_values());
            let signal_values = timeline.map_or(&[][..], |timeline| timeline.signal_values());
            for (index, &semaphore) in batch.waits().iter().enumerate() {
                let value = wait_values.get(index).copied().unwrap_or(0);
                steps.push(Step::Wait(SemaphoreValue::new(semaphore, value)?));
            }
            for &commands in batch.commands() {
                steps.push(self.execution_of(commands)?);
            }
            for (index, &semaphore) in batch.signals().iter().enumerate() {
                let value = signal_values.get(index).copied().unwrap_or(0);
                steps.push(Step::Signal(SemaphoreValue::new(semaphore, value)?));
            }
        }
        self.send(steps, fence)
    }

    pub fn submit2(&self, batches: &[Given<vk::SubmitInfo2>], fence: vk::Fence) -> Result {
        let mut steps = Vec::new();
        for batch in batches {
            for wait in batch.waits() {
                steps.push(Step::Wait(SemaphoreValue::new(wait.semaphore, wait.value)?));
            }
            for commands in batch.commands() {
                steps.push(self.execution_of(commands.command_buffer)?);
            }
            for signal in batch.signals() {
                steps.push(Step::Signal(SemaphoreValue::new(
                    signal.semaphore,
                    signal.value,
                )?));
            }
        }
        self.send(steps, fence)
    }

    /// Submitting a command buffer that cannot run loses the device. Otherwise a program that
    /// ignores the status would wait for its fence for ever.
    fn execution_of(&self, commands: vk::CommandBuffer) -> Result<Step> {
        let list = commands.get().and_then(|buffer| buffer.list());
        list.map(Step::Execute).map_err(|error| {
            self.device.lose();
            error.with_status(vk::Result::ERROR_DEVICE_LOST)
        })
    }

    fn send(&self, mut steps: Vec<Step>, fence: vk::Fence) -> Result {
        self.device.check()?;
        COMPILE_QUEUE.drain();
        steps.extend(fence.optional()?.map(Step::SignalFence));
        for step in &mut steps {
            if let Step::Wait(wait) = step {
                wait.value = wait.semaphore.submit_wait(wait.value);
            }
        }
        let submitter = &mut *lock(&self.submitter);
        let sender = match &mut submitter.sender {
            Some(sender) => sender,
            unstarted => unstarted.insert(self.start_threads()?),
        };
        let labels = submitter.labels.clone();
        let sent = sender.send(Submission { steps, labels });
        sent.map_err(|_| Error::from(vk::Result::ERROR_DEVICE_LOST))?;
        submitter.submitted += 1;
        Ok(())
    }

    fn start_threads(&self) -> Result<Sender<Submission>> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(SETTINGS.threads)
            .stack_size(STACK_BYTES)
            .thread_name(|_| "spirula-queue".into())
            .build()
            .map_err(|error| Diagnostic::usage("io", format!("cannot start threads: {error}")))?;
        let (sender, receiver) = channel();
        let device = self.device.clone();
        let completed = self.completed.clone();
        pool.spawn(move || serve(&device, &receiver, &completed));
        Ok(sender)
    }

    pub fn wait_idle(&self) -> Result {
        let submitted = lock(&self.submitter).submitted;
        sync::wait(&self.device, sync::FOREVER, || {
            self.completed.get() >= submitted
        })
    }

    pub fn begin_label(&self, label: String) {
        lock(&self.submitter).labels.push(label);
    }

    pub fn end_label(&self) {
        lock(&self.submitter).labels.pop();
    }
}

/// Runs submissions until the queue is destroyed, or one fails and loses the device.
fn serve(device: &DeviceState, submissions: &Receiver<Submission>, completed: &Counter) {
    let mut controls = Dispatch::default();
    controls.print = Some(&findings::print);
    let mut executor = Executor::new(&controls);
    for (number, Submission { steps, labels }) in (1..).zip(submissions) {
        let mut host = QueueHost {
            device,
            submission: number,
            labels,
        };
        let run_steps = || {
            let mut steps = steps.into_iter();
            steps.try_for_each(|step| run_step(step, &mut executor, &mut host))
        };
        if let Err(error) = contain(run_steps) {
            let _ = error.report(&format!(
                "submission {number}, after which the device is lost"
            ));
            device.lose();
            return;
        }
        completed.set(number);
    }
}

fn run_step(step: Step, executor: &mut Executor<'_>, host: &mut QueueHost<'_>) -> Result {
    match step {
        Step::Wait(SemaphoreValue { semaphore, value }) => {
            sync::wait(host.device, sync::FOREVER, || semaphore.value() >= value)?;
        }
        Step::Execute(list) => executor.execute_list(&list, host)?,
        Step::Signal(SemaphoreValue { semaphore, value }) => semaphore.signal(value),
        Step::SignalFence(fence) => fence.signal(),
    }
    host.device.check()
}
