//! Outcomes as JUnit XML. A script that needs a missing feature is skipped, and one that needs a missing file an error.

use std::time::Duration;

use spirula_binary::Fault;

use super::Outcome;
use crate::render;

pub fn document(outcomes: &[Outcome], time: Duration) -> String {
    let count = |tag| {
        outcomes
            .iter()
            .filter(|outcome| outcome.fault().map(element) == Some(tag))
            .count()
    };
    let tests = outcomes.len();
    let failures = count("failure");
    let errors = count("error");
    let skipped = count("skipped");
    let totals = format!(
        r#"name="spirula" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{:.3}""#,
        time.as_secs_f64()
    );
    let cases = String::from_iter(outcomes.iter().map(case));
    let head = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
    format!(
        "{head}\n<testsuites {totals}>\n  <testsuite {totals}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn element(fault: Fault) -> &'static str {
    match fault {
        Fault::Usage => "error",
        Fault::Unsupported => "skipped",
        _ => "failure",
    }
}

fn case(outcome: &Outcome) -> String {
    let texts = outcome.diagnostics.iter().map(render::plain);
    let texts = escape(&Vec::from_iter(texts).join("\n\n"));
    let mut inside = String::new();
    match outcome.error() {
        Some(error) => {
            let tag = element(error.fault);
            let message = escape(&error.message);
            inside += &format!(
                "      <{tag} type=\"{}\" message=\"{message}\">{texts}</{tag}>\n",
                error.code
            );
        }
        None if !texts.is_empty() => inside += &format!("      <system-err>{texts}</system-err>\n"),
        None => {}
    }
    if !outcome.output.is_empty() {
        inside += &format!(
            "      <system-out>{}</system-out>\n",
            escape(&outcome.output)
        );
    }
    let name = escape(&outcome.name);
    let time = outcome.time.as_secs_f64();
    let start = format!(
        r#"    <testcase name="{name}" classname="spirula" file="{name}" time="{time:.3}""#
    );
    if inside.is_empty() {
        format!("{start}/>\n")
    } else {
        format!("{start}>\n{inside}    </testcase>\n")
    }
}

/// XML has no way at all to write most control characters.
fn escape(text: &str) -> String {
    let is_forbidden =
        |c: char| c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}');
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    entities.iter().fold(
        text.replace(is_forbidden, "\u{fffd}"),
        |text, &(mark, entity)| text.replace(mark, entity),
    )
}
