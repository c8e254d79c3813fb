//! The listing of the `spirula` crate's public API, and the check that it is current.
//!
//! It is read from rustdoc's pages, which stable Rust can make, and which show re-exports and what macros generate.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

const LISTING: &str = "crates/spirula/public-api.txt";

pub fn list(check: bool) -> Result<()> {
    let root = crate::root();
    let target = std::env::var_os("CARGO_TARGET_DIR")
        .map_or(root.join("target"), |folder| root.join(folder));
    let pages = target.join("doc/spirula");
    let mut cargo = Command::new(env!("CARGO"));
    // The whole workspace gives the features that `cargo doc` and `cargo check` have already built with.
    cargo
        .args(["doc", "--quiet", "--no-deps", "--workspace", "--target-dir"])
        .arg(&target)
        .current_dir(&root);
    ensure!(cargo.status()?.success(), "cargo doc failed");

    let mut lines = BTreeSet::new();
    let index = fs::read_to_string(pages.join("all.html"))?;
    let links = between(&index, "<li><a href=\"", "\"").filter(|link| !link.starts_with('#'));
    for link in links {
        let path = Vec::from_iter(
            link.trim_end_matches(".html")
                .split('/')
                .filter_map(|part| part.rsplit('.').next()),
        );
        lines.extend(
            items(&pages.join(link))?
                .into_iter()
                .map(|item| format!("{}: {item}", path.join("::"))),
        );
    }
    ensure!(
        lines
            .iter()
            .any(|line| line.starts_with("Shader: pub fn load")),
        "rustdoc's pages have another form"
    );

    let path = root.join(LISTING);
    if !check {
        return Ok(fs::write(
            path,
            String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
        )?);
    }
    let listed = BTreeSet::from_iter(fs::read_to_string(path)?.lines().map(str::to_owned));
    let gone = listed.difference(&lines).map(|line| format!("- {line}\n"));
    let changes =
        String::from_iter(gone.chain(lines.difference(&listed).map(|line| format!("+ {line}\n"))));
    ensure!(
        changes.is_empty(),
        "the API differs from {LISTING}:\n{changes}If that is meant, run `cargo xtask api`."
    );
    Ok(())
}

/// An item's declaration, its own methods and constants, and the traits that it implements.
fn items(page: &Path) -> Result<Vec<String>> {
    let page = fs::read_to_string(page)?;
    let section = |id: &str| {
        let body = page
            .split_once(&format!("<h2 id=\"{id}\""))
            .map_or("", |parts| parts.1);
        body.split("class=\"section-header\"")
            .nth(1)
            .unwrap_or_default()
    };
    let headers =
        |id, level| between(section(id), if level == 3 { H3 } else { H4 }, "</h").map(text);
    // The compiler's own marker traits come and go between its releases.
    let is_auto = |header: &String| {
        [" Send for ", " Sync for "]
            .iter()
            .any(|name| header.contains(name))
    };
    let declaration = between(&page, "<pre class=\"rust item-decl\">", "</pre>")
        .take(1)
        .map(text);
    let all = declaration
        .chain(headers("implementations", 4))
        .chain(
            headers("trait-implementations", 3)
                .filter(|header| !header.contains("StructuralPartialEq")),
        )
        .chain(headers("synthetic-implementations", 3).filter(is_auto))
        .chain(headers("foreign-impls", 3));
    Ok(all.collect())
}

const H3: &str = "<h3 class=\"code-header\">";
const H4: &str = "<h4 class=\"code-header\">";

fn between<'t>(
    text: &'t str,
    open: &'static str,
    close: &'static str,
) -> impl Iterator<Item = &'t str> {
    text.split(open)
        .skip(1)
        .filter_map(move |rest| Some(rest.split_once(close)?.0))
}

/// Code without its markup, on one line however rustdoc wrapped it.
fn text(html: &str) -> String {
    let folded = between(html, "<summary", "</summary>")
        .fold(html.to_owned(), |html, it| html.replace(it, ">"));
    let spaced = folded.replace("<div", " <div").replace("</div>", " ");
    let bare = String::from_iter(
        spaced
            .split('<')
            .map(|piece| piece.split_once('>').map_or(piece, |parts| parts.1)),
    );
    let line = Vec::from_iter(bare.split_whitespace()).join(" ");
    let spellings = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&amp;", "&"),
        (" ⓘ", ""),
        ("( ", "("),
        (", )", ")"),
        (", }", " }"),
    ];
    spellings
        .iter()
        .fold(line, |line, (from, to)| line.replace(from, to))
        .trim_end_matches(',')
        .to_owned()
}
