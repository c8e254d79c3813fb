//! The program's flags, as the session's messages name them.

use spirula_session::{ArgumentExample, Hint, Setting, Spelling};

/// Spells advice as flags that can be pasted into a shell.
pub struct Flags;

impl Spelling for Flags {
    fn setting(&self, setting: Setting) -> &'static str {
        match setting {
            Setting::Groups => "--groups",
            Setting::Sweep => "--sweep",
            Setting::Buffer => "--buffer",
            Setting::PushConstants => "--push",
            Setting::Image => "--image",
            Setting::Sampler => "--sampler",
            Setting::PictureSize => "--size",
            Setting::Attribute => "--attribute",
            Setting::Vertices => "--vertices",
            Setting::GlobalSize => "--global",
            Setting::LocalSize => "--local",
            Setting::Argument => "--arg",
        }
    }

    fn argument(&self, example: &ArgumentExample) -> String {
        let text = example.to_string();
        // A shell would take the brackets of `f32[64]:0` for a pattern.
        if text.contains('[') {
            format!("--arg '{text}'")
        } else {
            format!("--arg {text}")
        }
    }

    fn hint(&self, hint: Hint<'_>) -> Option<String> {
        Some(match hint {
            Hint::ChooseEntryPoint => "choose one with `--entry NAME`".to_owned(),
            Hint::ZeroBuffer {
                slot,
                scalar,
                count,
            } => {
                let flag = match slot {
                    Some(slot) => format!("--buffer '{slot}={scalar}[{count}]:0'"),
                    None => format!("--push '{scalar}[{count}]:0'"),
                };
                format!("`{flag}` gives it zeros; the data can also be JSON, a list or `@FILE`")
            }
            Hint::ZeroImage { slot, size } => format!(
                "`--image '{slot}=FILE.png'` gives it a picture, \
                 and `--image '{slot}={size}'` zeros"
            ),
            Hint::NamedBuffer(name) => format!("`--buffer {name}=DATA` makes one for `&{name}`"),
            Hint::SamplerWithImage { slot, settings } => {
                format!("give the settings after its own: `--image {slot}=IMAGE,{settings}`")
            }
        })
    }
}
