//! A module given as a binary, a hex dump or assembly, with what is needed to say where a fault in it is.

use std::borrow::Cow;
use std::path::Path;

use spirula_binary::{Binary, Diagnostic, Result};
use spirula_spec::TargetEnv;
use spirula_text::{AssembleOptions, assemble_mapped};

use crate::input::Input;
use crate::locate::{Locator, in_file};

/// Gives `work` the module in `path`, and a locator for it. Assembly gets the SPIR-V version of `env`.
pub fn with_binary<T>(
    path: &Path,
    env: Option<TargetEnv>,
    work: impl FnOnce(&Binary<'_>, &mut Locator<'_>) -> T,
) -> Result<T> {
    let input = Input::read(path)?;
    let named = |error: Diagnostic| in_file(error, &input.name);
    let bytes = input.binary()?;
    let may_be_text = matches!(bytes, Cow::Borrowed(_)) && path.extension().is_none_or(|it| it != "spv");
    let text = input.text().ok().filter(|text| may_be_text && !text.is_empty() && !text.contains(&0));
    let Some(text) = text else {
        let binary = Binary::from_bytes(&bytes).map_err(named)?;
        return Ok(work(&binary, &mut Locator::new(&input.name, &binary)));
    };
    let mut options = AssembleOptions::default();
    options.target_env = env;
    let (words, map) = assemble_mapped(&text, &options).map_err(named)?;
    let binary = Binary::from_words(words).map_err(named)?;
    Ok(work(&binary, &mut Locator::with_assembly(&input.name, &binary, Some((&text, &map)))))
}
