//! Outcomes as JUnit XML. A script that needs a missing feature is skipped, and one that needs a
//! missing file is an error.

use std::time::Duration;

use spirula_binary::Fault;

use super::outcome::Outcome;
use crate::render;

const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

pub fn document(outcomes: &[Outcome], time: Duration) -> String {
    let count = |wanted: &str| {
        let tags = outcomes.iter().filter_map(Outcome::fault).map(tag);
        tags.filter(|&tag| tag == wanted).count()
    };
    let totals = format!(
        r#"name="spirula" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        outcomes.len(),
        count("failure"),
        count("error"),
        count("skipped"),
        time.as_secs_f64()
    );
    let cases: String = outcomes.iter().map(test_case).collect();
    let suite = format!("  <testsuite {totals}>\n{cases}  </testsuite>\n");
    format!("{DECLARATION}\n<testsuites {totals}>\n{suite}</testsuites>\n")
}

/// The name of the element that tells of a fault.
fn tag(fault: Fault) -> &'static str {
    match fault {
        Fault::Usage => "error",
        Fault::Unsupported => "skipped",
        _ => "failure",
    }
}

fn test_case(outcome: &Outcome) -> String {
    let name = escape(&outcome.name);
    let time = outcome.time.as_secs_f64();
    let attributes = format!(r#"name="{name}" classname="spirula" file="{name}" time="{time:.3}""#);
    let children: String = children(outcome)
        .iter()
        .map(|child| format!("      {child}\n"))
        .collect();
    if children.is_empty() {
        format!("    <testcase {attributes}/>\n")
    } else {
        format!("    <testcase {attributes}>\n{children}    </testcase>\n")
    }
}

/// The elements for a script's diagnostics and for its output.
fn children(outcome: &Outcome) -> Vec<String> {
    let reports: Vec<String> = outcome.diagnostics.iter().map(render::plain).collect();
    let reports = escape(&reports.join("\n\n"));
    let mut children = Vec::new();
    if let Some(error) = outcome.error() {
        let tag = tag(error.fault);
        let code = &error.code;
        let message = escape(&error.message);
        children.push(format!(
            r#"<{tag} type="{code}" message="{message}">{reports}</{tag}>"#
        ));
    } else if !reports.is_empty() {
        children.push(format!("<system-err>{reports}</system-err>"));
    }
    if !outcome.output.is_empty() {
        let output = escape(&outcome.output);
        children.push(format!("<system-out>{output}</system-out>"));
    }
    children
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\n' | '\t' => escaped.push(character),
            // XML has no way at all to write these.
            _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => {
                escaped.push(char::REPLACEMENT_CHARACTER);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
