//! The library's methods, as the session's messages name them.

use spirula_session::{ArgumentExample, Hint, Setting, Spelling};

/// Spells advice as Rust.
pub(super) struct Methods;

impl Spelling for Methods {
    fn setting(&self, setting: Setting) -> &'static str {
        match setting {
            Setting::Groups => "dispatch",
            Setting::Sweep => "sweep",
            Setting::Buffer => "bind",
            Setting::PushConstants => "push",
            Setting::Image => "bind_image",
            Setting::Sampler => "sampler",
            Setting::PictureSize | Setting::Attribute | Setting::Vertices => "draw",
            Setting::GlobalSize => "launch",
            Setting::LocalSize => "local_size",
            Setting::Argument => "buffer",
        }
    }

    fn argument(&self, example: &ArgumentExample) -> String {
        match *example {
            ArgumentExample::Value { scalar, count: 1 } => format!(".value(&0{scalar})"),
            ArgumentExample::Value { scalar, count } => format!(".value(&[0{scalar}; {count}])"),
            ArgumentExample::Buffer { scalar, count } => {
                format!(".buffer(&mut [0{scalar}; {count}])")
            }
            ArgumentExample::Local(bytes) => format!(".local_memory({bytes})"),
            ArgumentExample::Image { .. } => ".image(image, &mut texels)".to_owned(),
            ArgumentExample::Sampler => ".sampler(Sampler::new())".to_owned(),
        }
    }

    fn hint(&self, hint: Hint<'_>) -> Option<String> {
        match hint {
            Hint::ChooseEntryPoint => Some("choose one with `Options::entry`".to_owned()),
            Hint::ZeroBuffer { slot: None, .. } => Some("`push` sets them".to_owned()),
            // The others are about text, or about data that the library never supplies by itself.
            _ => None,
        }
    }
}
