//! A module given as a binary, a hex dump or assembly, with what is needed to say where a fault in
//! it is.

use std::borrow::Cow;
use std::path::Path;

use spirula_binary::{Binary, Result};
use spirula_spec::TargetEnv;
use spirula_text::{AssembleOptions, SourceMap, assemble_mapped};

use crate::input::Input;
use crate::locate::{Locator, in_file};

/// The module in an input.
pub struct Loaded<'i> {
    pub name: &'i str,
    pub binary: Binary<'i>,
    assembly: Option<Assembly<'i>>,
}

/// The text that a module was assembled from, and where each instruction stands in it.
struct Assembly<'i> {
    text: Cow<'i, [u8]>,
    map: SourceMap,
}

impl<'i> Loaded<'i> {
    /// Decodes `input`. Assembly gets the SPIR-V version of `env`.
    pub fn new(input: &'i Input, env: Option<TargetEnv>) -> Result<Self> {
        Self::decode(input, env).map_err(|error| in_file(error, &input.name))
    }

    fn decode(input: &'i Input, env: Option<TargetEnv>) -> Result<Self> {
        let mut assembly = None;
        let binary = match input.binary()? {
            // These are the bytes of a hex dump, which nothing else keeps alive.
            Cow::Owned(bytes) => Binary::from_words(Binary::from_bytes(&bytes)?.into_words())?,
            Cow::Borrowed(bytes) => match assembly_text(input) {
                None => Binary::from_bytes(bytes)?,
                Some(text) => {
                    let mut options = AssembleOptions::default();
                    options.target_env = env;
                    let (words, map) = assemble_mapped(&text, &options)?;
                    assembly = Some(Assembly { text, map });
                    Binary::from_words(words)?
                }
            },
        };
        Ok(Self {
            name: &input.name,
            binary,
            assembly,
        })
    }

    pub fn locator(&self) -> Locator<'_> {
        let assembly = self.assembly.as_ref();
        let assembly = assembly.map(|Assembly { text, map }| (text.as_ref(), map));
        Locator::with_assembly(self.name, &self.binary, assembly)
    }
}

/// The input's text, unless it is better taken for a binary, whole or broken.
fn assembly_text(input: &Input) -> Option<Cow<'_, [u8]>> {
    if input.name.ends_with(".spv") {
        return None;
    }
    let text = input.text().ok()?;
    (!text.is_empty() && !text.contains(&0)).then_some(text)
}

/// Gives `work` the module in `path`, and a locator for it. Assembly gets the SPIR-V version of
/// `env`.
pub fn with_binary<T>(
    path: &Path,
    env: Option<TargetEnv>,
    work: impl FnOnce(&Binary<'_>, &mut Locator<'_>) -> T,
) -> Result<T> {
    let input = Input::read(path)?;
    let loaded = Loaded::new(&input, env)?;
    Ok(work(&loaded.binary, &mut loaded.locator()))
}
