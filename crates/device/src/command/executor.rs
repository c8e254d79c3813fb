//! Runs commands in order, each to its end before the next starts.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_check::Outcome;
use spirula_image::Aspect;

use super::pass::ActivePass;
use super::query::timestamp;
use super::{
    Command, CommandList, DispatchCommand, DrawCommand, Event, ImageView, QueryCommand, misuse,
};
use crate::{Attachment, Dispatch, Draw, GraphicsPipeline, Pipeline};

/// Whoever has commands executed. It turns its own handles `C` and `G` into pipelines, runs them,
/// and does what it likes with the findings. It may run them under a debugger instead.
pub trait Host<C, G> {
    /// What ends the execution.
    type Error: From<Diagnostic>;

    /// Runs one dispatch.
    fn dispatch(
        &mut self,
        pipeline: &C,
        dispatch: &Dispatch<'_>,
        place: &Place,
    ) -> Result<(), Self::Error>;

    /// Runs one draw in one view, and returns [how many samples passed](crate::Drawn::samples).
    fn draw(&mut self, pipeline: &G, draw: &Draw<'_>, place: &Place) -> Result<u64, Self::Error>;

    /// Blocks until another thread has made `is_ready` true. By default there is no other thread.
    fn wait(&mut self, is_ready: &dyn Fn() -> bool) -> Result<(), Self::Error> {
        if !is_ready() {
            return Err(misuse("a command waits for something that no earlier command did").into());
        }
        Ok(())
    }

    /// Hears that an event has been set or a query has ended, which another thread may wait for.
    fn wake_waiters(&mut self) {}
}

/// Where a dispatch or a draw is among the commands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The name of the list that it is in.
    pub list: Option<String>,
    /// Its number among the dispatches and draws of that list, from 1.
    pub number: u64,
    /// The debug labels that are open, from the outermost.
    pub labels: Vec<String>,
}

/// A queue at work: what lasts from one command to the next.
pub struct Executor<'a> {
    /// Has the threads and the callbacks for every dispatch and draw.
    controls: Dispatch<'a>,
    place: Place,
    pass: Option<ActivePass>,
    /// The count of the occlusion query that is active.
    samples_passed: Option<u64>,
}

impl<'a> Executor<'a> {
    /// Shaders will run with the threads and the callbacks of `controls`.
    pub fn new(controls: &Dispatch<'a>) -> Self {
        Self {
            controls: controls.clone(),
            place: Place::default(),
            pass: None,
            samples_passed: None,
        }
    }

    /// Runs commands until one fails.
    pub fn execute<C, G, H: Host<C, G>>(
        &mut self,
        commands: &[Command<C, G>],
        host: &mut H,
    ) -> Result<(), H::Error> {
        commands
            .iter()
            .try_for_each(|command| self.execute_one(command, host))
    }

    /// The same for a list, whose dispatches and draws are numbered apart from others.
    pub fn execute_list<C, G, H: Host<C, G>>(
        &mut self,
        list: &CommandList<C, G>,
        host: &mut H,
    ) -> Result<(), H::Error> {
        let outer_list = std::mem::replace(&mut self.place.list, list.name.clone());
        let outer_number = std::mem::take(&mut self.place.number);
        let result = self.execute(&list.commands, host);
        self.place.list = outer_list;
        self.place.number = outer_number;
        result
    }

    fn execute_one<C, G, H: Host<C, G>>(
        &mut self,
        command: &Command<C, G>,
        host: &mut H,
    ) -> Result<(), H::Error> {
        match command {
            Command::Dispatch(dispatch) => self.dispatch(dispatch, host)?,
            Command::Draw(draw) => self.draw(draw, host)?,
            Command::Transfer(transfer) => transfer.run()?,
            Command::BeginRenderPass(instance) => self.pass = Some(ActivePass::begin(instance)?),
            Command::NextSubpass => self.pass()?.next_subpass()?,
            Command::EndRenderPass => {
                self.pass()?.end_subpass();
                self.pass = None;
            }
            Command::ClearAttachment(clear) => self.pass()?.clear_attachment(clear),
            // Every earlier command has ended, and its writes are visible.
            Command::Barrier(_) => {}
            Command::SetEvent { event, .. } => {
                event.set();
                host.wake_waiters();
            }
            Command::ResetEvent { event, .. } => event.reset(),
            Command::WaitEvents { events, .. } => {
                host.wait(&|| events.iter().all(Event::is_set))?
            }
            Command::Query(query) => self.query(query, host)?,
            Command::BeginLabel(label) => self.place.labels.push(label.clone()),
            Command::EndLabel => drop(self.place.labels.pop()),
            Command::Execute(list) => self.execute_list(list, host)?,
        }
        Ok(())
    }

    fn pass(&mut self) -> Result<&mut ActivePass> {
        self.pass.as_mut().ok_or_else(outside_pass)
    }

    fn apply_controls(&self, dispatch: &mut Dispatch<'a>) {
        dispatch.threads = self.controls.threads;
        dispatch.print = self.controls.print;
        dispatch.progress = self.controls.progress;
        dispatch.cancel = self.controls.cancel;
    }

    fn dispatch<C, G, H: Host<C, G>>(
        &mut self,
        command: &DispatchCommand<C>,
        host: &mut H,
    ) -> Result<(), H::Error> {
        let mut dispatch = command.dispatch.clone();
        dispatch.groups = command.groups()?;
        self.apply_controls(&mut dispatch);
        self.place.number += 1;
        host.dispatch(&command.pipeline, &dispatch, &self.place)
    }

    fn draw<C, G, H: Host<C, G>>(
        &mut self,
        command: &DrawCommand<G>,
        host: &mut H,
    ) -> Result<(), H::Error> {
        let mut draw = command.draw.clone();
        self.apply_controls(&mut draw.dispatch);
        draw.operations.count_samples |= self.samples_passed.is_some();
        let scissor = &mut draw.rasterization.scissor;
        for (range, area) in scissor.iter_mut().zip(self.pass()?.area()) {
            *range = range.start.max(area.start)..range.end.min(area.end);
        }
        let Some(indirect) = &command.indirect else {
            return self.draw_views(command, &mut draw, host);
        };
        for index in 0..indirect.count()? {
            indirect.apply(index, &mut draw)?;
            self.draw_views(command, &mut draw, host)?;
        }
        Ok(())
    }

    /// Runs a draw once for each view of the subpass, to that view's layer of each attachment.
    fn draw_views<C, G, H: Host<C, G>>(
        &mut self,
        command: &DrawCommand<G>,
        draw: &mut Draw<'a>,
        host: &mut H,
    ) -> Result<(), H::Error> {
        let pass = self.pass.as_ref().ok_or_else(outside_pass)?;
        self.place.number += 1;
        for view_index in pass.views() {
            let attachment = |aspect: Aspect, location: usize| {
                let ImageView { memory, view } = pass.target(aspect, location)?.layer(view_index);
                Some(Attachment { memory, view })
            };
            let blends = command.blends.iter().take(pass.subpass().colors.len());
            draw.colors = blends
                .enumerate()
                .map(|(location, &blend)| attachment(Aspect::Color, location).zip(Some(blend)))
                .collect();
            draw.depth = attachment(Aspect::Depth, 0);
            draw.stencil = attachment(Aspect::Stencil, 0);
            if pass.subpass().view_mask != 0 {
                draw.view_index = view_index;
            }
            let samples = host.draw(&command.pipeline, draw, &self.place)?;
            if let Some(count) = &mut self.samples_passed {
                *count += samples;
            }
        }
        Ok(())
    }

    fn query<C, G, H: Host<C, G>>(
        &mut self,
        command: &QueryCommand,
        host: &mut H,
    ) -> Result<(), H::Error> {
        let views = self.pass.as_ref().map_or(1, |pass| pass.views().count()) as u32;
        match command {
            QueryCommand::Reset(queries) => queries.reset(),
            QueryCommand::BeginOcclusion(_) => self.samples_passed = Some(0),
            QueryCommand::EndOcclusion(query) => {
                query.finish(views, self.samples_passed.take().unwrap_or(0))?;
                host.wake_waiters();
            }
            QueryCommand::WriteTimestamp { query, .. } => {
                query.finish(views, timestamp())?;
                host.wake_waiters();
            }
            QueryCommand::CopyResults {
                queries,
                destination,
                layout,
                waits,
            } => {
                if *waits {
                    host.wait(&|| queries.are_available())?;
                }
                queries.read(*layout, destination.len(), |offset, bytes| {
                    destination.write(offset, bytes);
                })?;
            }
        }
        Ok(())
    }
}

fn outside_pass() -> Diagnostic {
    misuse("the command is outside a render pass")
}

/// Runs commands with the threads and the callbacks of `controls`. Returns the outcome of each
/// shader that ran, in order: one for a dispatch, and two for a draw, the vertex shader's first.
pub fn run(commands: &[Command], controls: &Dispatch<'_>) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    Executor::new(controls).execute(commands, &mut outcomes)?;
    Ok(outcomes)
}

/// Runs the device's own pipelines, and keeps their outcomes.
impl Host<Arc<Pipeline>, Arc<GraphicsPipeline>> for Vec<Outcome> {
    type Error = Diagnostic;

    fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        dispatch: &Dispatch<'_>,
        _: &Place,
    ) -> Result<()> {
        self.push(pipeline.dispatch(dispatch)?);
        Ok(())
    }

    fn draw(
        &mut self,
        pipeline: &Arc<GraphicsPipeline>,
        draw: &Draw<'_>,
        _: &Place,
    ) -> Result<u64> {
        let drawn = pipeline.draw(draw)?;
        self.extend([drawn.vertex, drawn.fragment]);
        Ok(drawn.samples)
    }
}
