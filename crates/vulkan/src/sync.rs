//! Fences, semaphores, and waiting.
//!
//! All who wait for anything sleep on one condition variable, and test their own condition when
//! they are woken. So whoever changes something that may be waited for calls [`wake_waiters`].

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ash::vk;

use crate::device::DeviceState;
use crate::error::{Result, lock};
use crate::ffi::Given;
use crate::handle::{self, Handle};

/// The timeout that Vulkan takes as none.
pub const FOREVER: Duration = Duration::from_nanos(u64::MAX);

static LOCK: Mutex<()> = Mutex::new(());
static CHANGED: Condvar = Condvar::new();

pub fn wake_waiters() {
    // Taking the lock waits out any thread that has tested its condition but is not yet asleep.
    drop(lock(&LOCK));
    CHANGED.notify_all();
}

/// Waits until `is_ready`, or fails at the timeout or when the device is lost.
pub fn wait(device: &DeviceState, timeout: Duration, is_ready: impl Fn() -> bool) -> Result {
    // The answer is kept, since what was ready may be reset as soon as the lock is given up.
    let mut was_ready = false;
    let mut must_wait = || {
        was_ready = is_ready();
        !was_ready && device.check().is_ok()
    };
    if must_wait() && !timeout.is_zero() {
        let waited = CHANGED.wait_timeout_while(lock(&LOCK), timeout, |()| must_wait());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
    device.check()?;
    if was_ready {
        Ok(())
    } else {
        Err(vk::Result::TIMEOUT.into())
    }
}

/// Whether a wait for several things needs all of them.
#[derive(Clone, Copy)]
enum WaitFor {
    All,
    Any,
}

impl WaitFor {
    fn is_met(self, mut conditions: impl Iterator<Item = bool>) -> bool {
        match self {
            Self::All => conditions.all(|holds| holds),
            Self::Any => conditions.any(|holds| holds),
        }
    }
}

/// A number that threads can wait for.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
        wake_waiters();
    }
}

pub struct Fence(Counter);

impl Fence {
    pub fn new(info: &vk::FenceCreateInfo) -> Self {
        let is_signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
        Self(Counter(AtomicU64::new(is_signalled.into())))
    }

    fn is_signalled(&self) -> bool {
        self.0.get() != 0
    }

    pub fn signal(&self) {
        self.0.set(1);
    }
}

pub fn reset_fences(fences: &[vk::Fence]) -> Result {
    for fence in handle::all(fences)? {
        fence.0.set(0);
    }
    Ok(())
}

pub fn wait_for_fences(
    device: &DeviceState,
    fences: &[vk::Fence],
    wait_all: vk::Bool32,
    nanoseconds: u64,
) -> Result {
    let fences = handle::all(fences)?;
    let mode = if wait_all == vk::FALSE {
        WaitFor::Any
    } else {
        WaitFor::All
    };
    wait(device, Duration::from_nanos(nanoseconds), || {
        mode.is_met(fences.iter().map(|fence| fence.is_signalled()))
    })
}

/// A thread's last poll of a fence that was not signalled.
#[derive(Clone, Copy)]
struct Poll {
    fence: vk::Fence,
    time: Instant,
    /// How many polls of the fence came before it in quick succession.
    repeats: u32,
}

/// A program that spins on a fence would take a core from its own shaders. So after many polls in
/// quick succession, each further one sleeps a little, or until the fence is signalled.
pub fn fence_status(device: &DeviceState, handle: vk::Fence) -> Result {
    const QUICK_SUCCESSION: Duration = Duration::from_micros(50);
    const POLLS_BEFORE_SLEEP: u32 = 16;
    const SLEEP: Duration = Duration::from_millis(1);
    thread_local! {
        static LAST_POLL: Cell<Option<Poll>> = const { Cell::new(None) };
    }

    let fence = handle.get()?;
    let repeats = match LAST_POLL.take() {
        Some(poll) if poll.fence == handle && poll.time.elapsed() < QUICK_SUCCESSION => {
            poll.repeats.saturating_add(1)
        }
        _ => 0,
    };
    let timeout = if repeats >= POLLS_BEFORE_SLEEP {
        SLEEP
    } else {
        Duration::ZERO
    };
    if wait(device, timeout, || fence.is_signalled()).is_ok() {
        return Ok(());
    }
    LAST_POLL.set(Some(Poll {
        fence: handle,
        time: Instant::now(),
        repeats,
    }));
    device.check()?;
    Err(vk::Result::NOT_READY.into())
}

/// Both answers of `vkGetEventStatus` are other statuses than success.
pub fn event_status(event: vk::Event) -> Result {
    let status = if event.get()?.is_set() {
        vk::Result::EVENT_SET
    } else {
        vk::Result::EVENT_RESET
    };
    Err(status.into())
}

pub fn set_event(event: vk::Event) -> Result {
    event.get()?.set();
    wake_waiters();
    Ok(())
}

pub enum Semaphore {
    Timeline {
        value: AtomicU64,
    },
    /// Waits are paired with signals in order: the nth wait ends at the nth signal. So a queue that
    /// is ahead cannot take a signal that was meant for another.
    Binary {
        signals: AtomicU64,
        submitted_waits: AtomicU64,
    },
}

impl Semaphore {
    pub fn new(info: &Given<vk::SemaphoreCreateInfo>) -> Self {
        match info.next::<vk::SemaphoreTypeCreateInfo>() {
            Some(info) if info.semaphore_type == vk::SemaphoreType::TIMELINE => Self::Timeline {
                value: AtomicU64::new(info.initial_value),
            },
            _ => Self::Binary {
                signals: AtomicU64::new(0),
                submitted_waits: AtomicU64::new(0),
            },
        }
    }

    /// Its timeline value, or if it is binary, how often it has been signalled.
    pub fn value(&self) -> u64 {
        let (Self::Timeline { value } | Self::Binary { signals: value, .. }) = self;
        value.load(Ordering::Acquire)
    }

    /// Notes a wait as it is submitted, and returns the [value](Self::value) that ends it.
    pub fn submit_wait(&self, timeline_value: u64) -> u64 {
        match self {
            Self::Timeline { .. } => timeline_value,
            Self::Binary {
                submitted_waits, ..
            } => submitted_waits.fetch_add(1, Ordering::Relaxed) + 1,
        }
    }

    pub fn signal(&self, timeline_value: u64) {
        match self {
            Self::Timeline { value } => value.fetch_max(timeline_value, Ordering::AcqRel),
            Self::Binary { signals, .. } => signals.fetch_add(1, Ordering::AcqRel),
        };
        wake_waiters();
    }
}

pub fn wait_for_semaphores(
    device: &DeviceState,
    info: &Given<vk::SemaphoreWaitInfo>,
    nanoseconds: u64,
) -> Result {
    let semaphores = handle::all(info.semaphores())?;
    let mode = if info.flags.contains(vk::SemaphoreWaitFlags::ANY) {
        WaitFor::Any
    } else {
        WaitFor::All
    };
    wait(device, Duration::from_nanos(nanoseconds), || {
        let goals = semaphores.iter().zip(info.values());
        mode.is_met(goals.map(|(semaphore, &goal)| semaphore.value() >= goal))
    })
}
