//! `--verify`: runs each compute shader before the passes and after each one, and compares the buffers.

use std::sync::Arc;

use spirula_binary::{Binary, Diagnostic, Result, Severity, to_bytes};
use spirula_data::Scalar;
use spirula_device::{Options, Pipeline};
use spirula_ir::{Layout, Module, ScalarKind, Sequence, Shape, reflect};
use spirula_opt::{Pass, Step};
use spirula_source::Shader;
use spirula_spec::ExecutionModel;

use crate::engine::EngineArgs;
use crate::locate::Locator;
use crate::report::Reporter;
use crate::setup::{Bound, DataArgs, Prepared, Work};
use crate::shader::assignment;

#[derive(clap::Args)]
#[command(next_help_heading = "Verifying", mut_group("DataArgs", |data| data.requires("verify")))]
pub struct VerifyArgs {
    /// Run the shader before the passes and after each, and name the first that changes a result. What the data flags
    /// do not give is made up from the shader's types
    #[arg(long)]
    verify: bool,

    /// The entry point to run [default: every compute shader]
    #[arg(long, value_name = "NAME", requires = "verify")]
    entry: Option<String>,

    /// Set a specialisation constant for these runs
    #[arg(long, value_name = "ID|NAME=VALUE", value_parser = assignment, requires = "verify")]
    spec: Vec<(String, String)>,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

pub struct Verifier<'a> {
    args: &'a VerifyArgs,
    options: Options,
    subjects: Vec<Subject>,
    /// How many passes have run.
    passes: usize,
}

/// One entry point, its data, and what it makes of them.
struct Subject {
    entry: String,
    bound: Bound,
    expected: Vec<Vec<u8>>,
}

impl<'a> Verifier<'a> {
    /// Runs the module as it is before any pass; nothing without `--verify`.
    pub fn start(
        args: &'a VerifyArgs,
        binary: &Binary<'_>,
        locator: &mut Locator<'_>,
        reporter: &mut Reporter,
    ) -> Result<Option<Self>> {
        if !args.verify {
            return Ok(None);
        }
        let module = Module::read(binary)?;
        let mut options = args.engine.options()?;
        options.kernel = args.data.kernel.options();
        let mut overrides = spirula_source::Options::default();
        overrides.overrides.clone_from(&args.spec);
        options.spec = Shader::load(&to_bytes(binary.words()), "".as_ref(), &overrides)?
            .spec_values(&module)?;
        let mut verifier = Self {
            args,
            options,
            subjects: Vec::new(),
            passes: 0,
        };
        let warnings = verifier
            .take_as_right(module.into(), reporter)
            .map_err(|error| locator.complete(error))?;
        warnings
            .into_iter()
            .for_each(|warning| reporter.emit(&locator.complete(warning)));
        Ok(Some(verifier))
    }

    /// Makes the results of `module` the ones to compare with, and returns what casts doubt on them.
    fn take_as_right(
        &mut self,
        module: Arc<Module>,
        reporter: &mut Reporter,
    ) -> Result<Vec<Diagnostic>> {
        let mut entries = match &self.args.entry {
            Some(name) => vec![reflect::entry_point(&module, Some(name))?],
            None => reflect::entry_points(&module),
        };
        entries.retain(|entry| {
            matches!(
                entry.model,
                ExecutionModel::GLCompute | ExecutionModel::Kernel
            )
        });
        if entries.is_empty() {
            return Err(Diagnostic::unsupported(
                "`--verify` runs compute shaders and kernels, and was given none",
            ));
        }
        let mut subjects = Vec::new();
        let mut warnings = Vec::new();
        for entry in entries.into_iter().map(|entry| entry.name) {
            let prepared = Prepared {
                pipeline: Work::new(self.pipeline(&module, &entry)?)?,
                spec: self.options.spec.clone(),
            };
            let mut bound = match self.args.data.bind_or_invent(&prepared, reporter) {
                Err(error) if self.passes > 0 && error.code == "invalid-slot" => {
                    let message = format!("after pass {}, {}", self.passes, error.message);
                    let note = "later passes are verified with buffers and images that are made up";
                    reporter.emit(&Diagnostic::warning("invalid-slot", message).note(note));
                    self.args
                        .data
                        .without_slots()
                        .bind_or_invent(&prepared, reporter)?
                }
                bound => bound?,
            };
            for mut finding in self.dispatch(&prepared.pipeline, &mut bound)? {
                finding.severity = Severity::Warning;
                warnings.push(
                    finding.note("this is before any pass, and passes may change what comes of it"),
                );
            }
            let expected =
                Vec::from_iter(bound.buffers.iter().map(|buffer| buffer.bytes().to_vec()));
            bound.restore(&prepared.pipeline)?;
            if expected
                .iter()
                .zip(&bound.buffers)
                .all(|(after, before)| after == before.bytes())
            {
                let message = format!("`{entry}` changes no buffer, so there is little to compare");
                warnings.push(
                    Diagnostic::warning("no-results", message)
                        .help("give it data with `--buffer` and `--push`"),
                );
            }
            subjects.push(Subject {
                entry,
                bound,
                expected,
            });
        }
        self.subjects = subjects;
        Ok(warnings)
    }

    fn pipeline(&self, module: &Arc<Module>, entry: &str) -> Result<Pipeline> {
        let mut options = self.options.clone();
        options.entry = Some(entry.into());
        Pipeline::new(module.clone(), &options)
    }

    /// Runs on one thread unless told otherwise, so that atomics come in the same order each time.
    fn dispatch(&self, pipeline: &Pipeline, bound: &mut Bound) -> Result<Vec<Diagnostic>> {
        let mut dispatch = bound.dispatch(self.args.engine.dispatch());
        dispatch.threads = dispatch.threads.max(1);
        let outcome = pipeline.dispatch(&mut bound.buffers, &dispatch)?;
        match outcome.stopped_by() {
            Some(end) => Err(end
                .diagnostic()
                .note("`--verify` needs data with which the shader runs to its end")),
            None => Ok(outcome.diagnostics()),
        }
    }

    /// Fails if the module that a pass has left gives other results than the one before it.
    pub fn check(&mut self, step: Step<'_>, reporter: &mut Reporter) -> Result<()> {
        self.passes += 1;
        if !step.changed {
            return Ok(());
        }
        let name = step.pass.name();
        let pass = format!("pass {}, `{name}`", self.passes);
        let cannot_run = |mut error: Diagnostic| {
            error.locations.clear();
            error.note(format!(
                "the shader could run before {pass}, but not after it"
            ))
        };
        let module = Arc::new(Module::from_words(&step.module.to_words()).map_err(cannot_run)?);
        let drops_given_values = name == "freeze-spec-const" && !self.options.spec.is_empty();
        if drops_given_values
            || Pass::all()
                .iter()
                .any(|info| info.name() == name && !info.keeps_results())
        {
            return self
                .take_as_right(module, reporter)
                .map(drop)
                .map_err(cannot_run);
        }
        let mut subjects = std::mem::take(&mut self.subjects);
        for Subject {
            entry,
            bound,
            expected,
        } in &mut subjects
        {
            let pipeline = self.pipeline(&module, entry).map_err(cannot_run)?;
            self.dispatch(&pipeline, bound).map_err(cannot_run)?;
            for (index, (after, before)) in bound.buffers.iter().zip(&*expected).enumerate() {
                let (buffer, layout) = bound.describe(index);
                if let Some(difference) = difference(layout, before, after.bytes()) {
                    return Err(Diagnostic::error(
                        "changed-result",
                        format!("{pass}, changes what `{entry}` computes"),
                    )
                    .note(format!("in {buffer}, {difference}"))
                    .help("this is the pass's fault, unless the shader allows fast math or does something undefined"));
                }
            }
            bound.restore(&pipeline)?;
        }
        self.subjects = subjects;
        Ok(())
    }
}

/// The first value in which two buffers differ. All NaNs are alike.
fn difference(layout: Option<&Layout>, before: &[u8], after: &[u8]) -> Option<String> {
    let mut differing = before
        .iter()
        .zip(after)
        .enumerate()
        .filter(|(_, (a, b))| a != b);
    differing.find_map(|(at, (old, new))| {
        let leaf =
            layout
                .and_then(|layout| leaf_at(layout, 0, at))
                .and_then(|(path, start, ty)| {
                    let scalar = Scalar::from(ty);
                    Some((
                        path,
                        ty,
                        [scalar.load(before, start)?, scalar.load(after, start)?],
                    ))
                });
        let Some((path, ty, values)) = leaf else {
            return Some(format!("byte {at} was {old:#04x}, and is now {new:#04x}"));
        };
        let are_nans = ty.kind == ScalarKind::Float
            && values.iter().all(|&bits| ty.width.to_f64(bits).is_nan());
        let [old, new] = values.map(|bits| Scalar::from(ty).show(bits));
        (!are_nans).then(|| {
            format!(
                "`{}` was {old}, and is now {new}",
                path.trim_start_matches('.')
            )
        })
    })
}

/// The path, start and type of the scalar that holds byte `at`, in a value that begins at `start`.
fn leaf_at(
    layout: &Layout,
    start: usize,
    at: usize,
) -> Option<(String, usize, spirula_ir::Scalar)> {
    let within = at.checked_sub(start)?;
    let inside = |index: usize, step: &dyn Fn() -> String| {
        let (offset, part) = layout.part(index.try_into().ok()?)?;
        leaf_at(part, start + offset as usize, at)
            .map(|(path, start, ty)| (step() + &path, start, ty))
    };
    let element = |index: usize| inside(index, &|| format!("[{index}]"));
    match &layout.shape {
        Shape::Scalar(ty) => (within < layout.size as usize).then(|| (String::new(), start, *ty)),
        Shape::Pointer(_) => None,
        // The columns of a row-major matrix are interleaved, so each is tried.
        Shape::Sequence {
            kind: Sequence::Matrix,
            count,
            ..
        } => (0..count.unwrap_or(0) as usize).find_map(element),
        Shape::Sequence { stride, .. } => element(within.checked_div(*stride as usize)?),
        Shape::Struct { members, .. } => members.iter().enumerate().find_map(|(index, member)| {
            inside(index, &|| {
                format!(
                    ".{}",
                    member.name.clone().unwrap_or_else(|| index.to_string())
                )
            })
        }),
    }
}
