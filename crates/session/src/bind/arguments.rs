//! The arguments of a kernel. Each has an allocation of its own, unless it is local memory.

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Bytes, Data, ScalarKind, sole_scalar};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::{Shape, reflect};

use super::{Binder, invent};
use crate::bound::{Allocation, Role, Source, Workload, saturating_product};
use crate::device::Memory;
use crate::kernel::notation::{parse_image, parse_local, parse_sampler, with_sign};
use crate::kernel::{describe, describe_all, element};
use crate::{ArgumentExample, ArgumentInput, KernelInputs, Mode, Setting, fit};

impl<'a> Binder<'_, 'a> {
    pub(super) fn add_arguments(&mut self, inputs: KernelInputs<'a>) -> Result<Workload> {
        let arguments = self.slots.arguments.as_deref().unwrap_or_default();
        self.check_count(arguments, inputs.arguments.len())?;
        let workgroup_size = self.session.workgroup_size();
        let groups = inputs.groups(workgroup_size)?;
        let work_items = saturating_product(groups.into_iter().chain(workgroup_size));

        let mut given = inputs.arguments.into_iter();
        for argument in arguments {
            let allocation = match given.next() {
                Some(input) => self.read_argument(argument, input)?,
                None => Some(self.invent_argument(argument, work_items)?),
            };
            self.allocations.extend(allocation);
        }
        Ok(Workload::Groups(groups))
    }

    fn check_count(&self, arguments: &[Argument], given: usize) -> Result<()> {
        let wanted = arguments.len();
        if given == wanted || (given < wanted && self.mode == Mode::Invent) {
            return Ok(());
        }
        let plural = if wanted == 1 { "" } else { "s" };
        let message = format!("the kernel has {wanted} argument{plural}, but is given {given}");
        let error = Diagnostic::usage("missing-data", message).note(describe_all(arguments));
        if given > wanted {
            return Err(error);
        }
        let rest: Vec<String> = arguments[given..]
            .iter()
            .map(|argument| self.example(argument))
            .collect();
        Err(error.help(format!("`{}` gives the rest zeros", rest.join(" "))))
    }

    /// Local memory has no allocation, since its size went into the pipeline.
    fn read_argument(
        &mut self,
        argument: &Argument,
        input: ArgumentInput<'a>,
    ) -> Result<Option<Allocation<'a>>> {
        let allocation = match (argument.kind, input) {
            (_, ArgumentInput::Text(text)) => return self.read_text_argument(argument, text),
            (ArgumentKind::Local, ArgumentInput::Local(_)) => return Ok(None),
            (ArgumentKind::Value, ArgumentInput::Value(slice)) => {
                self.data_argument(argument, Source::Host(slice))?
            }
            (ArgumentKind::Global | ArgumentKind::Constant, ArgumentInput::Buffer(slice)) => {
                fit::check_host_elements(&slice, argument)?;
                self.data_argument(argument, Source::Host(slice))?
            }
            (ArgumentKind::Image(_), ArgumentInput::Image(image)) => {
                image.check(&argument.to_string())?;
                Allocation {
                    image: Some(image.image),
                    ..opaque_argument(argument, Source::Host(image.texels))
                }
            }
            (ArgumentKind::Sampler, ArgumentInput::Sampler(sampler)) => Allocation {
                sampler: Some(sampler),
                ..opaque_argument(argument, Source::empty())
            },
            (_, input) => return Err(self.wrong_kind(argument, &input.to_string())),
        };
        Ok(Some(allocation))
    }

    fn read_text_argument(
        &mut self,
        argument: &Argument,
        text: &str,
    ) -> Result<Option<Allocation<'a>>> {
        let trimmed = text.trim();
        let allocation = match argument.kind {
            ArgumentKind::Local if parse_local(text).is_some() => return Ok(None),
            ArgumentKind::Image(ty) => self.image_argument(argument, ty, trimmed),
            ArgumentKind::Sampler => sampler_argument(argument, trimmed),
            kind if kind == ArgumentKind::Local || trimmed.starts_with("local:") => {
                return Err(self.wrong_kind(argument, &format!("`{text}`")));
            }
            _ => {
                let data = self.parse_argument(argument, trimmed)?;
                return self.data_argument(argument, Source::Data(data)).map(Some);
            }
        };
        allocation.map(Some).map_err(|error| {
            error.help(format!(
                "{}, and takes something like `{}`",
                describe(argument),
                self.example(argument)
            ))
        })
    }

    fn invent_argument(&mut self, argument: &Argument, work_items: u64) -> Result<Allocation<'a>> {
        match (argument.kind, ArgumentExample::of(argument)) {
            (ArgumentKind::Local, _) => Err(self.wrong_kind(argument, "``")),
            (ArgumentKind::Image(ty), example) => {
                self.image_argument(argument, ty, &example.to_string())
            }
            (ArgumentKind::Sampler, example) => sampler_argument(argument, &example.to_string()),
            _ => {
                let seed = argument.index.into();
                let data = invent::contents(&[&argument.layout], work_items, seed)?;
                self.data_argument(argument, Source::Data(data))
            }
        }
    }

    fn parse_argument(&self, argument: &Argument, text: &str) -> Result<Data> {
        let text = with_sign(text, element(argument));
        let seed = argument.index.into();
        let origin = self.spell(Setting::Argument);
        self.parse_data(&text, Some(&argument.layout), seed, origin)
            .map_err(|error| error.note(describe(argument)))
    }

    fn image_argument(
        &self,
        argument: &Argument,
        ty: reflect::Image,
        text: &str,
    ) -> Result<Allocation<'a>> {
        let origin = self.spell(Setting::Argument);
        let parse_texels = |text: &str| self.parse_data(text, None, argument.index.into(), origin);
        let (image, texels) = parse_image(text, ty, parse_texels)?;
        Ok(Allocation {
            image: Some(image),
            ..opaque_argument(argument, Source::Data(texels))
        })
    }

    /// The allocation of a value, or of what a pointer points to.
    fn data_argument(&mut self, argument: &Argument, source: Source<'a>) -> Result<Allocation<'a>> {
        let source = match argument.kind {
            ArgumentKind::Value => self.padded_value(argument, source)?,
            _ => source,
        };
        if let Some(warning) = fit::argument_type_misfit(&source, argument) {
            (self.warn)(warning);
        }
        let is_shown_by_layout = element(argument).size > 0 && !says_more(&source, argument);
        Ok(Allocation {
            layout: is_shown_by_layout.then(|| argument.layout.clone()),
            kernel_address: Some(self.session.argument_address(argument)),
            ..Allocation::new(Role::Argument(argument.index), source)
        })
    }

    /// A value of exactly the argument's size. The padding at its end need not be given.
    fn padded_value(&self, argument: &Argument, source: Source<'a>) -> Result<Source<'a>> {
        let layout = &argument.layout;
        let given = source.size();
        let size = u64::from(layout.size);
        if given == size {
            return Ok(source);
        }
        let mut last_byte = 0;
        layout.each_scalar(0, &mut |offset, width| {
            last_byte = last_byte.max(offset + width.bytes());
        });
        let has_addresses = matches!(&source, Source::Data(data) if !data.addresses().is_empty());
        if !(last_byte.into()..size).contains(&given) || has_addresses {
            let argument_type = describe(argument);
            let message = format!("{argument_type}, of {size} bytes, but is given {given}");
            return Err(self.with_example(Diagnostic::usage("wrong-size", message), argument));
        }
        let padded = Memory::filled(size, |bytes| {
            source.fill(&mut bytes[..given as usize], &|_| Ok(0))
        })?;
        Ok(Source::Data(Data::from_bytes(padded.to_vec())))
    }

    fn wrong_kind(&self, argument: &Argument, given: &str) -> Diagnostic {
        let message = format!("{}, but is given {given}", describe(argument));
        self.with_example(Diagnostic::usage("invalid-data", message), argument)
    }

    fn with_example(&self, error: Diagnostic, argument: &Argument) -> Diagnostic {
        let example = self.example(argument);
        error.help(format!("it takes something like `{example}`"))
    }

    fn example(&self, argument: &Argument) -> String {
        let example = ArgumentExample::of(argument);
        self.session.spelling.argument(&example)
    }
}

fn sampler_argument<'a>(argument: &Argument, text: &str) -> Result<Allocation<'a>> {
    Ok(Allocation {
        sampler: Some(parse_sampler(text)?),
        ..opaque_argument(argument, Source::empty())
    })
}

/// An image or a sampler, which no pointer can reach.
fn opaque_argument<'a>(argument: &Argument, source: Source<'a>) -> Allocation<'a> {
    Allocation {
        kernel_address: Some(0),
        ..Allocation::new(Role::Argument(argument.index), source)
    }
}

/// Whether the data's own type is the better one to show it by. A kernel's integers have no sign,
/// and its bytes may stand for anything.
fn says_more(source: &Source<'_>, argument: &Argument) -> bool {
    let is_struct = matches!(element(argument).shape, Shape::Struct { .. });
    match (sole_scalar(&argument.layout), source.scalar()) {
        (Some(declared), Some(given)) => {
            declared != given && declared.kind() != ScalarKind::Float && !is_struct
        }
        _ => false,
    }
}
