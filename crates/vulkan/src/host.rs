//! The driver's side of the device's executor: it runs the shaders of a submission, and reports
//! their findings with where they came from.

use spirula_binary::{Diagnostic, NoteKind};
use spirula_device::command::{Host, Place};
use spirula_device::{Dispatch, Draw, Engine, Outcome};

use crate::device::DeviceState;
use crate::error::{Error, Result};
use crate::handle::{Object, Ref};
use crate::pipeline::{Pipeline, Stage};
use crate::replay::{Replay, ShaderRun};
use crate::settings::SETTINGS;
use crate::{bind, findings, sync};

pub struct QueueHost<'d> {
    pub device: &'d DeviceState,
    /// The submission's number on its queue, from 1.
    pub submission: u64,
    /// The queue's own debug labels.
    pub labels: Vec<String>,
}

impl Host<Ref<Pipeline>, Ref<Pipeline>> for QueueHost<'_> {
    type Error = Error;

    fn dispatch(
        &mut self,
        pipeline: &Ref<Pipeline>,
        dispatch: &Dispatch<'_>,
        place: &Place,
    ) -> Result {
        let code = pipeline.compute_code()?;
        let run = ShaderRun::Dispatch(code, dispatch);
        let replay = capture(pipeline, run);
        let outcome = code
            .dispatch(dispatch)
            .map_err(|error| pipeline.stages[0].locate(error))?;
        self.report(pipeline, run, [outcome], place, replay);
        Ok(())
    }

    fn draw(&mut self, pipeline: &Ref<Pipeline>, draw: &Draw<'_>, place: &Place) -> Result<u64> {
        let code = pipeline.graphics_code()?;
        let run = ShaderRun::Draw(code, draw);
        let replay = capture(pipeline, run);
        let drawn = code.draw(draw)?;
        self.report(pipeline, run, [drawn.vertex, drawn.fragment], place, replay);
        Ok(drawn.samples)
    }

    fn wait(&mut self, is_ready: &dyn Fn() -> bool) -> Result {
        sync::wait(self.device, sync::FOREVER, is_ready)
    }

    fn wake_waiters(&mut self) {
        sync::wake_waiters();
    }
}

/// Keeps what a run starts from, if it may have a finding that is to be saved.
fn capture<'r>(pipeline: &'r Object<Pipeline>, run: ShaderRun<'r>) -> Option<Replay<'r>> {
    let folder = SETTINGS.save.as_deref()?;
    let is_checked = run
        .shaders()
        .any(|shader| shader.options().engine == Engine::Check);
    is_checked.then(|| Replay::capture(folder, pipeline, run))
}

impl QueueHost<'_> {
    /// Tells the user of the findings that are new. `outcomes` go by the pipeline's stages.
    fn report<const STAGES: usize>(
        &self,
        pipeline: &Object<Pipeline>,
        run: ShaderRun<'_>,
        mut outcomes: [Outcome; STAGES],
        place: &Place,
        replay: Option<Replay<'_>>,
    ) {
        for note in outcomes.iter().flat_map(|outcome| &outcome.engine_notes) {
            findings::emit(&note.diagnostic());
        }
        for (stage, outcome) in pipeline.stages.iter().zip(&mut outcomes) {
            if !outcome.findings.is_empty() {
                findings::retain_new(outcome, stage.key.digest, pipeline.name());
            }
        }
        if outcomes.iter().all(|outcome| outcome.findings.is_empty()) {
            return;
        }

        let mut notes = vec![pipeline_note(pipeline), self.place_note(run, place)];
        let resources: Vec<_> = run.resources().cloned().collect();
        notes.extend(bind::notes(&run.bound().bindings, &resources));
        notes.extend(replay.map(|replay| match replay.save() {
            Ok(path) => format!("the {} is saved as `{}`", run.noun(), path.display()),
            Err(reason) => format!("the {} could not be saved: {reason}", run.noun()),
        }));
        for (stage, outcome) in pipeline.stages.iter().zip(&outcomes) {
            for finding in &outcome.findings {
                emit_finding(stage, finding.diagnostic(), &notes);
            }
        }
    }

    /// Says where a dispatch or a draw is among the program's commands.
    fn place_note(&self, run: ShaderRun<'_>, place: &Place) -> String {
        let command = match run {
            ShaderRun::Dispatch(_, dispatch) => {
                let [x, y, z] = dispatch.groups;
                format!("a dispatch of {x} x {y} x {z} workgroups")
            }
            ShaderRun::Draw(_, draw) => format!(
                "a draw of the vertices {:?} and the instances {:?}",
                draw.vertices, draw.instances
            ),
        };
        let buffer = match &place.list {
            Some(name) => format!("the command buffer `{name}`"),
            None => "its command buffer".to_owned(),
        };
        let mut note = format!(
            "in {command}: number {} in {buffer}, in submission {}",
            place.number, self.submission
        );
        for (depth, label) in self.labels.iter().chain(&place.labels).enumerate() {
            let separator = if depth == 0 { ", inside" } else { " >" };
            note += &format!("{separator} `{label}`");
        }
        note
    }
}

fn pipeline_note(pipeline: &Object<Pipeline>) -> String {
    match pipeline.name() {
        Some(name) => format!("in pipeline {}, `{name}`", pipeline.number),
        None => format!("in pipeline {}", pipeline.number),
    }
}

fn emit_finding(stage: &Stage, finding: Diagnostic, notes: &[String]) {
    let mut finding = notes.iter().fold(stage.locate(finding), Diagnostic::note);
    // The advice stays last, after the notes that were added to it.
    finding
        .notes
        .sort_by_key(|note| note.kind == NoteKind::Help);
    findings::emit(&finding);
}
