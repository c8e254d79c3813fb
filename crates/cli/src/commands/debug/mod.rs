//! `spirula debug`: a shader with the flags of `run`, or each dispatch and draw of a script, under
//! the debugger.

mod client;
mod command;
mod prompt;
mod wording;

use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_debug::Target;
use spirula_device::{Dispatch, Draw, Drawn, Engine, GraphicsPipeline, Outcome, Pipeline};
use spirula_runtime::{Flow, Launch};
use spirula_script::{Host, Script};
use spirula_session::{Mode, debug_target, enable_debugging};
use spirula_source::Shader;

use self::client::{Debugger, Ending};
use crate::engine::EngineArgs;
use crate::input::Input;
use crate::progress::Progress;
use crate::report::Reporter;
use crate::setup::{DataArgs, Flags, ResultArgs};
use crate::shader::{self, ShaderArgs};

#[derive(clap::Args)]
#[command(
    after_help = "SHADER may also be a script, as for `spirula test`. At the prompt, `help` lists the commands."
)]
pub struct Args {
    #[command(flatten)]
    shader: ShaderArgs,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let mut options = args.engine.options()?;
    let refuse = |why: &str| Err(Diagnostic::usage("usage", why));
    if options.engine != Engine::Check
        || options.checks.sweep_schedules
        || options.schedule != Default::default()
    {
        return refuse(
            "the debugger runs on `--engine check`, with no sweep; `switch` chooses who runs next",
        );
    }
    if args.shader.file == Path::new("-") {
        return refuse(
            "the debugger takes its commands from standard input, so the shader must be a file",
        );
    }
    enable_debugging(&mut options);
    let debugger = Debugger::new(options.checks.policy.clone());
    let print = |text: &str| Progress::new(0, "").print(text);
    let mut control = args.engine.control();
    control.print = Some(&print);
    let mut host = Debugging {
        debugger,
        reporter,
        ending: Ending::Finished,
    };

    if Script::has_extension(&args.shader.file) {
        if args.data.is_given() || args.results.is_given() || args.shader.is_configured() {
            return refuse(
                "a script sets its own entry points, sizes and data, and shows its own results",
            );
        }
        let input = Input::read(&args.shader.file)?;
        let mut settings = spirula_script::Options::default();
        (settings.target_env, settings.pipeline, settings.dispatch) =
            (args.shader.target_env, options, control.dispatch());
        Script::parse(&input.text()?, input.name.as_ref())?.run(&settings, &mut host);
        return Ok(());
    }
    let inputs = args.data.inputs(Mode::Lenient);
    options.entry.clone_from(&args.shader.entry);
    options.kernel = inputs.kernel.options()?;
    let shader = spirula_session::Shader::new(args.shader.load()?)
        .map_err(|errors| host.reporter.all_but_last(errors))?;
    let session = shader.session(options, &Flags)?;
    let mut bound = session
        .bind(inputs, &mut |warning| host.reporter.emit(&warning))
        .map_err(|errors| host.reporter.all_but_last(errors))?;
    let results = args.results.plan(&bound)?;
    host.debugger.lingers = true;
    let ended = session.debug(&mut bound, &control, &mut |target| {
        host.debug(shader.source(), target)
    });
    match ended {
        _ if host.ending == Ending::Quit => Ok(()),
        Err(error) => Err(shader.locate(error)),
        Ok(()) => results.write(&bound),
    }
}

struct Debugging<'r> {
    debugger: Debugger,
    reporter: &'r mut Reporter,
    /// How the last dispatch ended.
    ending: Ending,
}

impl Debugging<'_> {
    fn session(&mut self, shader: &Shader, pipeline: &Pipeline, launch: &Launch<'_>) {
        _ = debug_target(pipeline, launch, |target| self.debug(shader, target));
    }

    /// Runs one launch at the prompt. A draw goes on to its next only if this one finishes.
    fn debug(&mut self, shader: &Shader, target: Target<'_>) -> Flow {
        self.ending = self
            .debugger
            .debug(target, shader::locator(shader), self.reporter);
        if self.ending == Ending::Finished {
            Flow::Continue(())
        } else {
            Flow::Break(())
        }
    }

    /// Quitting is an error that is not reported.
    fn unless_quit(&self) -> Result<()> {
        if self.ending == Ending::Quit {
            Err(Diagnostic::error("quit", "the user has quit"))
        } else {
            Ok(())
        }
    }

    /// Draws, and stops in each stage that has a shader here: the vertex one, and the fragment one.
    fn follow(
        &mut self,
        shaders: [Option<&Shader>; 2],
        pipeline: &GraphicsPipeline,
        draw: &Draw<'_>,
    ) -> Result<()> {
        self.ending = Ending::Finished;
        pipeline.draw_with(draw, &mut |stage, launch| {
            match shaders[usize::from(stage.model() != pipeline.vertex().model())] {
                Some(shader) => self.session(shader, stage, launch),
                None => drop(stage.observe_launch(launch, &mut ())),
            }
            if self.ending == Ending::Finished {
                Flow::Continue(())
            } else {
                Flow::Break(())
            }
        })?;
        self.unless_quit()
    }
}

impl Host for Debugging<'_> {
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>) {
        if self.ending != Ending::Quit {
            self.reporter.emit(
                &shader
                    .into_iter()
                    .fold(diagnostic, |it, shader| shader::located(shader, it)),
            );
        }
    }

    /// Findings are reported as they come.
    fn dispatch(
        &mut self,
        shader: &Shader,
        pipeline: &Pipeline,
        dispatch: &Dispatch<'_>,
    ) -> Result<Outcome> {
        let pipeline = pipeline.specialised(&dispatch.bindings)?;
        pipeline.launch(dispatch, |launch| self.session(shader, &pipeline, launch))?;
        self.unless_quit().map(|()| Outcome::default())
    }

    fn draw(
        &mut self,
        shaders: &[&Shader],
        pipeline: &GraphicsPipeline,
        draw: &Draw<'_>,
    ) -> Result<Drawn> {
        self.follow([0, 1].map(|n| shaders.get(n).copied()), pipeline, draw)
            .map(|()| Drawn::default())
    }
}
