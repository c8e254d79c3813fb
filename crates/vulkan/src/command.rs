//! Command buffers, and the state that their commands share while they run.

use std::sync::{Arc, Mutex};

use ash::vk;

use crate::bind::Bound;
use crate::device::Shared;
use crate::draw::Inputs;
use crate::error::{Result, lock, misuse};
use crate::graphics::Dynamic;
use crate::handle::{Handle, Ref};
use crate::pass::{Instance, Rendering};

type Command = Box<dyn Fn(&mut Run<'_>) -> Result + Send + Sync>;

#[derive(Default)]
pub struct CommandBuffer(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    Initial,
    Recording(Vec<Command>),
    Executable(Arc<[Command]>),
}

impl CommandBuffer {
    pub fn reset(&self) {
        *lock(&self.0) = Stage::Initial;
    }

    pub fn begin(&self) {
        *lock(&self.0) = Stage::Recording(Vec::new());
    }

    pub fn end(&self) -> Result {
        let stage = &mut *lock(&self.0);
        let Stage::Recording(commands) = stage else {
            return Err(misuse("the command buffer is not recording"));
        };
        *stage = Stage::Executable(std::mem::take(commands).into());
        Ok(())
    }
}

/// Adds a command to a command buffer.
pub fn record(
    buffer: vk::CommandBuffer,
    command: impl Fn(&mut Run<'_>) -> Result + Send + Sync + 'static,
) -> Result {
    let buffer = buffer.get()?;
    let Stage::Recording(commands) = &mut *lock(&buffer.0) else {
        return Err(misuse("the command buffer is not recording"));
    };
    commands.push(Box::new(command));
    Ok(())
}

/// Adds a command that only sets some state.
pub fn record_state(
    buffer: vk::CommandBuffer,
    set: impl Fn(&mut State) + Send + Sync + 'static,
) -> Result {
    record(buffer, move |run| {
        set(&mut run.state);
        Ok(())
    })
}

pub fn record_secondaries(buffer: vk::CommandBuffer, secondaries: &[vk::CommandBuffer]) -> Result {
    let recordings = secondaries
        .iter()
        .map(|&it| Recording::of(it))
        .collect::<Result<Vec<_>>>()?;
    record(buffer, move |run| {
        recordings
            .iter()
            .try_for_each(|recording| recording.run(run))
    })
}

/// What a command buffer held when it was submitted.
pub struct Recording {
    buffer: Ref<CommandBuffer>,
    commands: Arc<[Command]>,
}

impl Recording {
    pub fn of(buffer: vk::CommandBuffer) -> Result<Self> {
        let buffer = buffer.get()?;
        let commands = match &*lock(&buffer.0) {
            Stage::Executable(commands) => commands.clone(),
            _ => {
                return Err(misuse(format!(
                    "{} has not been recorded to its end",
                    buffer.called("command buffer")
                )));
            }
        };
        Ok(Self { buffer, commands })
    }

    pub fn run(&self, run: &mut Run<'_>) -> Result {
        let outer = std::mem::replace(
            &mut run.state,
            State {
                name: self.buffer.name(),
                ..State::default()
            },
        );
        self.commands.iter().try_for_each(|command| command(run))?;
        run.state = outer;
        Ok(())
    }
}

/// What each command buffer starts without.
#[derive(Default)]
pub struct State {
    name: Option<String>,
    /// How many dispatches and draws it has started.
    actions: u64,
    pub compute: Bound,
    pub graphics: Bound,
    pub inputs: Inputs,
    pub dynamic: Dynamic,
}

impl State {
    pub fn bound(&mut self, point: vk::PipelineBindPoint) -> &mut Bound {
        if point == vk::PipelineBindPoint::COMPUTE {
            &mut self.compute
        } else {
            &mut self.graphics
        }
    }

    pub fn count_action(&mut self) {
        self.actions += 1;
    }
}

/// A queue at work.
pub struct Run<'a> {
    pub device: &'a Shared,
    pub state: State,
    /// Counts from 1.
    pub submission: u64,
    pub queue_labels: Vec<String>,
    /// The labels that command buffers have opened. One may be closed by a later command buffer.
    pub labels: Vec<String>,
    /// The attachments, which secondary command buffers inherit.
    pub rendering: Option<Rendering>,
    pub pass: Option<Instance>,
    /// The count of the occlusion query that is active.
    pub samples_passed: Option<u64>,
}

impl<'a> Run<'a> {
    pub fn new(device: &'a Shared) -> Self {
        let (state, submission, queue_labels, labels, rendering, pass, samples_passed) =
            Default::default();
        Self {
            device,
            state,
            submission,
            queue_labels,
            labels,
            rendering,
            pass,
            samples_passed,
        }
    }

    /// Says where the current dispatch or draw is among the program's commands.
    pub fn place(&self, action: &str) -> String {
        let buffer = self
            .state
            .name
            .as_ref()
            .map_or("its command buffer".into(), |it| {
                format!("the command buffer `{it}`")
            });
        let labels = Vec::from_iter(
            self.queue_labels
                .iter()
                .chain(&self.labels)
                .map(|label| format!("`{label}`")),
        );
        let inside = if labels.is_empty() {
            String::new()
        } else {
            format!(", inside {}", labels.join(" > "))
        };
        format!(
            "in {action}: number {} in {buffer}, in submission {}{inside}",
            self.state.actions, self.submission
        )
    }
}
