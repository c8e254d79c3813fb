//! What `--print-all` and `--time-report` write between the passes.

use std::io::Write;
use std::time::{Duration, Instant};

use spirula_binary::{Binary, Result};
use spirula_ir::Module;
use spirula_opt::{Optimizer, Pass, Step};
use spirula_text::{DisassembleOptions, disassemble};

pub struct Watch<'o> {
    /// The passes that have not finished.
    ahead: &'o [Pass],
    prints: bool,
    /// When the current pass began, and the time of those before it; `None` if nothing is timed.
    clock: Option<(Instant, Duration)>,
}

/// If standard error is closed there is nobody to tell, and the work goes on.
fn say(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

impl<'o> Watch<'o> {
    pub fn start(
        optimizer: &'o Optimizer,
        module: &Module,
        prints: bool,
        times: bool,
    ) -> Result<Self> {
        let mut watch = Self {
            ahead: &optimizer.passes,
            prints,
            clock: None,
        };
        watch.print(module)?;
        if times {
            say(&format!(
                "{:<40} {:>10} {:>12}  changed",
                "pass", "ms", "instructions"
            ));
            watch.clock = Some((Instant::now(), Duration::ZERO));
        }
        Ok(watch)
    }

    pub fn after(&mut self, step: Step<'_>) -> Result<()> {
        self.ahead = self.ahead.get(1..).unwrap_or_default();
        if let Some((began, total)) = &mut self.clock {
            let time = began.elapsed();
            let count = step.module.insts().count();
            *total += time;
            let row = |name: &str, time: Duration| {
                format!("{name:<40} {:>10.3} {count:>12}", time.as_secs_f64() * 1e3)
            };
            say(&format!(
                "{}  {}",
                row(step.pass.name(), time),
                if step.changed { "yes" } else { "no" }
            ));
            if self.ahead.is_empty() {
                say(&row("total", *total));
            }
        }
        self.print(step.module)
    }

    /// Starts the clock for the next pass.
    pub fn resume(&mut self) {
        self.clock
            .iter_mut()
            .for_each(|(began, _)| *began = Instant::now());
    }

    fn print(&self, module: &Module) -> Result<()> {
        if self.prints {
            let text = disassemble(
                &Binary::from_words(module.to_words())?,
                &DisassembleOptions::default(),
            )?;
            let title = self.ahead.first().map_or("after last pass".into(), |next| {
                format!("before pass {}", next.name())
            });
            say(&format!("; IR {title}\n{text}"));
        }
        Ok(())
    }
}
