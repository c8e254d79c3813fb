//! The `KEY=VALUE` settings of an image and of a sampler.

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Choice, CompareOp, Filter, Sampler};

use super::invalid_image;

pub(super) const IMAGE_KEYS: &str = "format, size, layers, levels, samples";
pub(super) const SAMPLER_KEYS: &str =
    "filter, mag, min, mip, address, border, compare, bias, min-lod, max-lod, coordinates";

/// The settings that have not been taken yet, in the order in which they were written.
pub(super) struct Settings<'t>(Vec<Setting<'t>>);

struct Setting<'t> {
    key: &'t str,
    value: &'t str,
}

impl<'t> Settings<'t> {
    /// Parts the settings at the end of `text` from what comes before them, which may have commas
    /// of its own.
    pub fn split(mut text: &'t str) -> (&'t str, Self) {
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let mut settings = Vec::new();
        loop {
            let (rest, last) = text.rsplit_once(',').unwrap_or(("", text));
            match last.trim().split_once('=') {
                Some((key, value)) if is_key(key) => settings.push(Setting {
                    key,
                    value: value.trim(),
                }),
                _ => break,
            }
            text = rest;
        }
        settings.reverse();
        (text.trim(), Self(settings))
    }

    /// Removes the settings with a key, and returns the value of the last.
    pub fn take(&mut self, key: &str) -> Option<&'t str> {
        let taken = self.0.extract_if(.., |setting| setting.key == key);
        taken.last().map(|setting| setting.value)
    }

    /// The same, with the value read by `parse`. `expected` says what that accepts.
    pub fn take_parsed<T>(
        &mut self,
        key: &str,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.take(key)
            .map(|value| parse(value).ok_or_else(|| invalid_value(key, expected, value)))
            .transpose()
    }

    /// Reads all that are left as a sampler's. `all_keys` is listed if one is unknown.
    pub fn into_sampler(self, all_keys: &str) -> Result<Sampler> {
        let mut sampler = default_sampler();
        for Setting { key, value } in self.0 {
            match set(&mut sampler, key, value) {
                Ok(()) => {}
                Err(SettingError::Expected(expected)) => {
                    return Err(invalid_value(key, &expected, value));
                }
                Err(SettingError::UnknownKey) => {
                    let error = invalid_image(format!("there is no setting `{key}`"));
                    return Err(error.help(format!("the keys are {all_keys}")));
                }
            }
        }
        if sampler.min_lod > sampler.max_lod {
            return Err(invalid_image("`min-lod` is over `max-lod`"));
        }
        Ok(sampler)
    }
}

fn invalid_value(key: &str, expected: &str, value: &str) -> Diagnostic {
    invalid_image(format!("`{key}` must be {expected}, not `{value}`"))
}

/// Reads `WIDTH`, `WIDTHxHEIGHT` or `WIDTHxHEIGHTxDEPTH`.
pub fn parse_extent(text: &str) -> Option<[u32; 3]> {
    let lengths = text
        .split(['x', 'X'])
        .map(|length| length.trim().parse().ok())
        .collect::<Option<Vec<u32>>>()?;
    (lengths.len() <= 3).then(|| [0, 1, 2].map(|axis| lengths.get(axis).copied().unwrap_or(1)))
}

pub(super) fn parse_count(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&count| count > 0)
}

/// How many levels an image is to have.
#[derive(Clone, Copy)]
pub(super) enum Levels {
    Count(u32),
    /// Down to one texel.
    All,
}

impl Levels {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "all" => Some(Self::All),
            _ => parse_count(text).map(Self::Count),
        }
    }
}

/// Reads a sampler's settings. By default it repeats, and filters linearly.
pub fn parse_sampler(text: &str) -> Result<Sampler> {
    let (rest, settings) = Settings::split(text);
    if !rest.is_empty() {
        let error = invalid_image(format!("`{rest}` is not `KEY=VALUE`"));
        return Err(error.help(format!("the keys are {SAMPLER_KEYS}")));
    }
    settings.into_sampler(SAMPLER_KEYS)
}

pub(super) fn default_sampler() -> Sampler {
    let mut sampler = Sampler::default();
    set_filters(&mut sampler, Filter::Linear);
    sampler.modes.compare = CompareOp::LessOrEqual;
    sampler
}

fn set_filters(sampler: &mut Sampler, filter: Filter) {
    sampler.modes.mag_filter = filter;
    sampler.modes.min_filter = filter;
    sampler.modes.mip_filter = filter;
}

enum SettingError {
    UnknownKey,
    /// The value is not this, such as "a number".
    Expected(String),
}

fn set(sampler: &mut Sampler, key: &str, value: &str) -> Result<(), SettingError> {
    match key {
        "filter" => set_filters(sampler, choice(value)?),
        "mag" => sampler.modes.mag_filter = choice(value)?,
        "min" => sampler.modes.min_filter = choice(value)?,
        "mip" => sampler.modes.mip_filter = choice(value)?,
        "address" => sampler.modes.address = several(value, choice)?,
        "border" => sampler.border = several(value, number)?,
        "compare" => sampler.modes.compare = choice(value)?,
        "bias" => sampler.lod_bias = number(value)?,
        "min-lod" => sampler.min_lod = number(value)?,
        "max-lod" => sampler.max_lod = number(value)?,
        "coordinates" => {
            sampler.modes.unnormalized = match value {
                "normalized" => false,
                "texels" => true,
                _ => return Err(SettingError::Expected("normalized or texels".into())),
            }
        }
        _ => return Err(SettingError::UnknownKey),
    }
    Ok(())
}

fn number(text: &str) -> Result<f32, SettingError> {
    let number = text.parse().ok().filter(|number: &f32| number.is_finite());
    number.ok_or_else(|| SettingError::Expected("a number".into()))
}

fn choice<T: Choice>(text: &str) -> Result<T, SettingError> {
    T::from_name(text).ok_or_else(|| {
        let names: Vec<_> = T::ALL.iter().map(|choice| choice.name()).collect();
        SettingError::Expected(format!("one of {}", names.join(", ")))
    })
}

/// Up to `N` values with slashes between them. The last stands for any that are left out.
fn several<T: Copy, const N: usize>(
    text: &str,
    parse: fn(&str) -> Result<T, SettingError>,
) -> Result<[T; N], SettingError> {
    let values: Vec<T> = text.split('/').map(parse).collect::<Result<_, _>>()?;
    if values.len() > N {
        return Err(SettingError::Expected(format!("at most {N} values")));
    }
    let last = values.len() - 1;
    Ok(std::array::from_fn(|index| values[index.min(last)]))
}
