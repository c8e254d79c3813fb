//! What `--print-all` and `--time-report` write between the passes.

use std::io::Write;
use std::time::{Duration, Instant};

use spirula_binary::{Binary, Result};
use spirula_ir::Module;
use spirula_opt::{Optimizer, Pass, Step};
use spirula_text::{DisassembleOptions, disassemble};

/// Follows the optimiser from pass to pass, and writes what the flags ask for.
pub struct PassTrace<'o> {
    /// The passes that have not finished.
    remaining: &'o [Pass],
    prints_modules: bool,
    /// `None` if nothing is timed.
    clock: Option<Clock>,
}

struct Clock {
    /// When the current pass began.
    pass_start: Instant,
    /// The time of the passes before it.
    total: Duration,
}

impl<'o> PassTrace<'o> {
    pub fn new(optimizer: &'o Optimizer, args: &super::Args) -> Self {
        let clock = Clock {
            pass_start: Instant::now(),
            total: Duration::ZERO,
        };
        Self {
            remaining: &optimizer.passes,
            prints_modules: args.print_all,
            clock: args.time_report.then_some(clock),
        }
    }

    /// Writes what comes before the first pass.
    pub fn start(&mut self, module: &Module) -> Result<()> {
        self.print_module(module)?;
        if self.clock.is_some() {
            say(&format!(
                "{:<40} {:>10} {:>12}  changed",
                "pass", "ms", "instructions"
            ));
        }
        self.restart_clock();
        Ok(())
    }

    /// Writes what comes after a pass.
    pub fn after_pass(&mut self, step: Step<'_>) -> Result<()> {
        self.remaining = self.remaining.get(1..).unwrap_or_default();
        if let Some(clock) = &mut self.clock {
            let time = clock.pass_start.elapsed();
            clock.total += time;
            let instructions = step.module.insts().count();
            let row = time_row(step.pass.name(), time, instructions);
            let changed = if step.changed { "yes" } else { "no" };
            say(&format!("{row}  {changed}"));
            if self.remaining.is_empty() {
                say(&time_row("total", clock.total, instructions));
            }
        }
        self.print_module(step.module)
    }

    /// Starts to time the next pass, so that checks between passes do not count.
    pub fn restart_clock(&mut self) {
        if let Some(clock) = &mut self.clock {
            clock.pass_start = Instant::now();
        }
    }

    fn print_module(&self, module: &Module) -> Result<()> {
        if !self.prints_modules {
            return Ok(());
        }
        let binary = Binary::from_words(module.to_words())?;
        let text = disassemble(&binary, &DisassembleOptions::default())?;
        let title = match self.remaining.first() {
            Some(next) => format!("before pass {}", next.name()),
            None => "after last pass".to_owned(),
        };
        say(&format!("; IR {title}\n{text}"));
        Ok(())
    }
}

fn time_row(name: &str, time: Duration, instructions: usize) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    format!("{name:<40} {milliseconds:>10.3} {instructions:>12}")
}

/// Writes a line to standard error. If that is closed there is nobody to tell, and the work goes
/// on.
fn say(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}
