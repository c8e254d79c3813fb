//! `spirula debug`: a shader with the flags of `run`, or each dispatch and draw of a script, under
//! the debugger.

mod client;
mod command;
mod prompt;
mod script;
mod wording;

use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Engine, Options, Schedule};
use spirula_script::Script;
use spirula_session::{Control, Mode, enable_debugging};

use self::client::Debugger;
use self::script::ScriptHost;
use crate::engine::EngineArgs;
use crate::input::Input;
use crate::progress::Progress;
use crate::report::Reporter;
use crate::setup::{DataArgs, Flags, ResultArgs};
use crate::shader::ShaderArgs;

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
    if options.engine != Engine::Check
        || options.checks.sweep_schedules
        || options.schedule != Schedule::default()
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
    let print = |text: &str| Progress::new(0, "").print(text);
    let mut control = args.engine.control();
    control.print = Some(&print);
    if Script::has_extension(&args.shader.file) {
        debug_script(&args, options, &control, reporter)
    } else {
        debug_shader(&args, options, &control, reporter)
    }
}

fn refuse(why: &str) -> Result<()> {
    Err(Diagnostic::usage("usage", why))
}

fn debug_script(
    args: &Args,
    options: Options,
    control: &Control<'_>,
    reporter: &mut Reporter,
) -> Result<()> {
    if args.data.is_given() || args.results.is_given() || args.shader.is_configured() {
        return refuse(
            "a script sets its own entry points, sizes and data, and shows its own results",
        );
    }
    let input = Input::read(&args.shader.file)?;
    let script = Script::parse(&input.text()?, input.name.as_ref())?;
    let debugger = &mut Debugger::new(options.checks.policy.clone());
    let mut settings = spirula_script::Options::default();
    settings.target_env = args.shader.target_env;
    settings.pipeline = options;
    settings.dispatch = control.dispatch();
    script.run(&settings, &mut ScriptHost { debugger, reporter });
    Ok(())
}

fn debug_shader(
    args: &Args,
    mut options: Options,
    control: &Control<'_>,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut debugger = Debugger::new(options.checks.policy.clone());
    debugger.lingers = true;
    let inputs = args.data.inputs(Mode::Lenient);
    options.entry.clone_from(&args.shader.entry);
    options.kernel = inputs.kernel.options()?;
    let shader = spirula_session::Shader::new(args.shader.load()?)
        .map_err(|errors| reporter.all_but_last(errors))?;
    let session = shader.session(options, &Flags)?;
    let mut bound = session
        .bind(inputs, &mut |warning| reporter.emit(&warning))
        .map_err(|errors| reporter.all_but_last(errors))?;
    let results = args.results.plan(&bound)?;

    let ran = session.debug(&mut bound, control, &mut |target| {
        debugger.debug(target, shader.source(), reporter)
    });
    if debugger.has_quit() {
        return Ok(());
    }
    ran.map_err(|error| shader.locate(error))?;
    results.write(&bound)
}
