//! A module given as a binary, a hex dump or assembly, with what is needed to say where a fault in it is.

use std::borrow::Cow;
use std::path::Path;

use spirula_binary::{Binary, Diagnostic, Result};
use spirula_spec::TargetEnv;
use spirula_text::{AssembleOptions, SourceMap, assemble_mapped};

use crate::input::Input;
use crate::locate::{Locator, in_file};

/// The module in an input.
pub struct Loaded<'i> {
    pub name: &'i str,
    pub binary: Binary<'i>,
    assembly: Option<(Cow<'i, [u8]>, SourceMap)>,
}

impl<'i> Loaded<'i> {
    /// Decodes `input`. Assembly gets the SPIR-V version of `env`.
    pub fn new(input: &'i Input, env: Option<TargetEnv>) -> Result<Self> {
        let name = &*input.name;
        let bytes = input.binary()?;
        let named = |error: Diagnostic| in_file(error, name);
        let may_be_text = matches!(bytes, Cow::Borrowed(_)) && !name.ends_with(".spv");
        let Some(text) = input
            .text()
            .ok()
            .filter(|text| may_be_text && !text.is_empty() && !text.contains(&0))
        else {
            let binary = match bytes {
                Cow::Borrowed(bytes) => Binary::from_bytes(bytes),
                Cow::Owned(bytes) => Binary::from_bytes(&bytes)
                    .map(Binary::into_words)
                    .and_then(Binary::from_words),
            };
            return Ok(Self {
                name,
                binary: binary.map_err(named)?,
                assembly: None,
            });
        };
        let mut options = AssembleOptions::default();
        options.target_env = env;
        let (words, map) = assemble_mapped(&text, &options).map_err(named)?;
        Ok(Self {
            name,
            binary: Binary::from_words(words).map_err(named)?,
            assembly: Some((text, map)),
        })
    }

    pub fn locator(&self) -> Locator<'_> {
        Locator::with_assembly(
            self.name,
            &self.binary,
            self.assembly.as_ref().map(|(text, map)| (&**text, map)),
        )
    }
}

/// Gives `work` the module in `path`, and a locator for it. Assembly gets the SPIR-V version of `env`.
pub fn with_binary<T>(
    path: &Path,
    env: Option<TargetEnv>,
    work: impl FnOnce(&Binary<'_>, &mut Locator<'_>) -> T,
) -> Result<T> {
    let input = Input::read(path)?;
    let loaded = Loaded::new(&input, env)?;
    Ok(work(&loaded.binary, &mut loaded.locator()))
}
