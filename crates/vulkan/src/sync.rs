//! Fences, events and semaphores. Each is a number, and all who wait for any of them sleep on one condition variable.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ash::vk;

use crate::command::record;
use crate::device::Shared;
use crate::error::{Result, lock};
use crate::ffi::Given;
use crate::handle::{self, Handle};

pub const FOREVER: u64 = u64::MAX;

/// A thread that asks again within this time is spinning, and is put to sleep for at most [`NAP`].
const SPINNING: Duration = Duration::from_micros(50);
const NAP: Duration = Duration::from_millis(1);
/// How often it must ask in a row before that.
const SPINS: u32 = 16;

static LOCK: Mutex<()> = Mutex::new(());
static CHANGED: Condvar = Condvar::new();

/// Makes a change that someone may be waiting for.
pub fn change(make: impl FnOnce()) {
    make();
    drop(lock(&LOCK));
    CHANGED.notify_all();
}

/// Waits for at most `nanoseconds` until `is_ready`.
pub fn wait(device: &Shared, nanoseconds: u64, is_ready: impl Fn() -> bool) -> Result {
    // What was ready may have been reset by the time that the lock is given up.
    let mut was_ready = false;
    let mut goes_on = |(): &mut ()| {
        was_ready = is_ready();
        !was_ready && device.check().is_ok()
    };
    if goes_on(&mut ()) && nanoseconds > 0 {
        let waited =
            CHANGED.wait_timeout_while(lock(&LOCK), Duration::from_nanos(nanoseconds), goes_on);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
    device.check()?;
    if was_ready {
        Ok(())
    } else {
        Err(vk::Result::TIMEOUT.into())
    }
}

/// A fence, an event, or any other count.
#[derive(Default)]
pub struct Signal(AtomicU64);

impl Signal {
    pub fn new(value: u64) -> Self {
        Self(value.into())
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        change(|| self.0.store(value, Ordering::Release));
    }
}

/// A program that spins on a fence would take a core from its own shaders, so it sleeps instead.
pub fn fence_status(device: &Shared, fence: vk::Fence) -> Result {
    thread_local! {
        static LAST: Cell<Option<(vk::Fence, Instant, u32)>> = const { Cell::new(None) };
    }
    let signal = fence.get()?;
    let last = LAST.take();
    let spins = last
        .filter(|last| last.0 == fence && last.1.elapsed() < SPINNING)
        .map_or(0, |last| last.2 + 1);
    let patience = if spins >= SPINS {
        NAP.as_nanos() as u64
    } else {
        0
    };
    if wait(device, patience, || signal.get() != 0).is_ok() {
        return Ok(());
    }
    LAST.set(Some((fence, Instant::now(), spins.min(SPINS))));
    device.check().and(Err(vk::Result::NOT_READY.into()))
}

fn wait_for(device: &Shared, nanoseconds: u64, is_all: bool, goals: &[(&Signal, u64)]) -> Result {
    let is_met = |&(signal, value): &(&Signal, u64)| signal.get() >= value;
    wait(device, nanoseconds, || {
        if is_all {
            goals.iter().all(is_met)
        } else {
            goals.iter().any(is_met)
        }
    })
}

pub fn wait_for_fences(
    device: &Shared,
    fences: &[vk::Fence],
    is_all: bool,
    nanoseconds: u64,
) -> Result {
    let fences = handle::all(fences)?;
    wait_for(
        device,
        nanoseconds,
        is_all,
        &Vec::from_iter(fences.iter().map(|fence| (&***fence, 1))),
    )
}

pub fn event_status(event: vk::Event) -> Result {
    Err(if event.get()?.get() != 0 {
        vk::Result::EVENT_SET
    } else {
        vk::Result::EVENT_RESET
    }
    .into())
}

pub fn record_event(commands: vk::CommandBuffer, event: vk::Event, value: u64) -> Result {
    let event = event.get()?;
    record(commands, move |_| {
        event.set(value);
        Ok(())
    })
}

pub fn record_wait(commands: vk::CommandBuffer, events: &[vk::Event]) -> Result {
    let events = handle::all(events)?;
    record(commands, move |run| {
        wait(run.device, FOREVER, || {
            events.iter().all(|event| event.get() != 0)
        })
    })
}

pub struct Semaphore {
    /// A binary semaphore counts its signals.
    pub value: Signal,
    /// How many waits have been submitted, if it is binary.
    waits: Option<AtomicU64>,
}

impl Semaphore {
    pub fn new(info: &Given<vk::SemaphoreCreateInfo>) -> Self {
        let kind = info.next::<vk::SemaphoreTypeCreateInfo>();
        let timeline = kind.filter(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE);
        Self {
            value: Signal::new(timeline.map_or(0, |it| it.initial_value)),
            waits: timeline.is_none().then(AtomicU64::default),
        }
    }

    /// The value that a wait needs, as it is submitted. A binary semaphore pairs its waits with its signals in order, so
    /// that a queue that is ahead cannot take a signal that was meant for another.
    pub fn goal(&self, value: u64) -> u64 {
        self.waits
            .as_ref()
            .map_or(value, |waits| waits.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn signal(&self, value: u64) {
        change(|| match self.waits {
            None => _ = self.value.0.fetch_max(value, Ordering::AcqRel),
            Some(_) => _ = self.value.0.fetch_add(1, Ordering::AcqRel),
        });
    }
}

pub fn wait_for_semaphores(
    device: &Shared,
    info: &Given<vk::SemaphoreWaitInfo>,
    nanoseconds: u64,
) -> Result {
    let semaphores = handle::all(info.semaphores())?;
    let goals = Vec::from_iter(
        semaphores
            .iter()
            .map(|it| &it.value)
            .zip(info.values().iter().copied()),
    );
    wait_for(
        device,
        nanoseconds,
        !info.flags.contains(vk::SemaphoreWaitFlags::ANY),
        &goals,
    )
}
