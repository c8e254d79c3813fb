//! The listing of the `spirula` crate's public API, and the check that it is current.
//!
//! It is read from rustdoc's pages, which stable Rust can make, and which show re-exports and what
//! macros generate.

use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::Mode;
use crate::commands::{Metadata, cargo, run};

const LISTING: &str = "crates/spirula/public-api.txt";

/// The tags with which rustdoc opens the header of an `impl` block, and of an item inside one.
const IMPL_HEADER: &str = "<h3 class=\"code-header\">";
const ITEM_HEADER: &str = "<h4 class=\"code-header\">";

pub fn list(mode: Mode) -> Result<()> {
    let lines = current_api()?;
    let path = crate::root().join(LISTING);
    match mode {
        Mode::Write => {
            let listing: String = lines.iter().map(|line| format!("{line}\n")).collect();
            fs::write(path, listing)?;
        }
        Mode::Check => {
            let listed: BTreeSet<String> = fs::read_to_string(path)?
                .lines()
                .map(str::to_owned)
                .collect();
            let removed = listed.difference(&lines).map(|line| format!("- {line}\n"));
            let added = lines.difference(&listed).map(|line| format!("+ {line}\n"));
            let changes: String = removed.chain(added).collect();
            ensure!(
                changes.is_empty(),
                "the API differs from {LISTING}:\n{changes}If that is meant, run `cargo xtask api`."
            );
        }
    }
    Ok(())
}

/// Builds the documentation, and reads a line such as `Shader: pub fn load(..)` for each item.
fn current_api() -> Result<BTreeSet<String>> {
    // The whole workspace gives the features that `cargo doc` and `cargo check` have already built
    // with.
    run(cargo(&crate::root()).args(["doc", "--quiet", "--no-deps", "--workspace"]))?;
    let pages = Metadata::read()?.target_directory.join("doc/spirula");

    let mut lines = BTreeSet::new();
    let index = fs::read_to_string(pages.join("all.html"))?;
    let links = between(&index, "<li><a href=\"", "\"").filter(|link| !link.starts_with('#'));
    for link in links {
        let path = item_path(link);
        for item in items(&pages.join(link))? {
            lines.insert(format!("{path}: {item}"));
        }
    }
    ensure!(
        lines
            .iter()
            .any(|line| line.starts_with("Shader: pub fn load")),
        "rustdoc's pages have another form"
    );
    Ok(lines)
}

/// The Rust path of a page's item: `spirv::Op` for `spirv/struct.Op.html`.
fn item_path(link: &str) -> String {
    let segments: Vec<&str> = link
        .trim_end_matches(".html")
        .split('/')
        .filter_map(|segment| segment.rsplit('.').next())
        .collect();
    segments.join("::")
}

/// An item's declaration, its own methods and constants, and the traits that it implements.
fn items(page: &Path) -> Result<Vec<String>> {
    let page = fs::read_to_string(page)?;
    let headers = |id, tag| between(section(&page, id), tag, "</h").map(plain_text);

    let declaration = between(&page, "<pre class=\"rust item-decl\">", "</pre>").next();
    let mut items: Vec<String> = declaration.map(plain_text).into_iter().collect();
    items.extend(headers("implementations", ITEM_HEADER));
    items.extend(headers("foreign-impls", IMPL_HEADER));
    // The compiler's own marker traits come and go between its releases, so they are left out.
    let traits = headers("trait-implementations", IMPL_HEADER);
    items.extend(traits.filter(|header| !header.contains("StructuralPartialEq")));
    let auto_traits = headers("synthetic-implementations", IMPL_HEADER);
    items.extend(
        auto_traits.filter(|header| header.contains(" Send for ") || header.contains(" Sync for ")),
    );
    Ok(items)
}

/// The part of a page from the heading with this `id` to the next heading. It may be empty.
fn section<'p>(page: &'p str, id: &str) -> &'p str {
    let Some((_, rest)) = page.split_once(&format!("<h2 id=\"{id}\"")) else {
        return "";
    };
    rest.split("class=\"section-header\"")
        .nth(1)
        .unwrap_or_default()
}

/// Each part of `text` that follows an `open` and ends before the next `close`.
fn between<'t>(
    text: &'t str,
    open: &'static str,
    close: &'static str,
) -> impl Iterator<Item = &'t str> {
    text.split(open).skip(1).filter_map(move |rest| {
        let (inside, _) = rest.split_once(close)?;
        Some(inside)
    })
}

/// Code without its markup, on one line however rustdoc wrapped it.
fn plain_text(html: &str) -> String {
    const REPLACEMENTS: [(&str, &str); 8] = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&amp;", "&"),
        (" ⓘ", ""),
        ("( ", "("),
        (", )", ")"),
        (", }", " }"),
    ];
    // A summary, such as "Show 20 fields", is no part of the code.
    let mut code = html.to_owned();
    for summary in between(html, "<summary", "</summary>") {
        code = code.replace(summary, ">");
    }
    let code = code.replace("<div", " <div").replace("</div>", " ");
    let without_tags: String = code
        .split('<')
        .map(|piece| piece.split_once('>').map_or(piece, |(_tag, text)| text))
        .collect();
    let words: Vec<&str> = without_tags.split_whitespace().collect();
    let mut line = words.join(" ");
    for (from, to) in REPLACEMENTS {
        line = line.replace(from, to);
    }
    line.trim_end_matches(',').to_owned()
}
