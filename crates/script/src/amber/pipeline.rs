//! The body of a `PIPELINE`: its shader, and what is bound to it.

use spirula_binary::Result;
use spirula_source::Value;

use super::{Parser, buffer};
use crate::command::{Action, Setting, Span, View};
use crate::{element, lexer};

/// The least and the greatest subgroup size that the engines run.
const SUBGROUP_SIZES: [u32; 2] = [4, 128];

impl Parser<'_> {
    pub(super) fn pipeline(&mut self, opening: &Span, derived: bool) -> Result<()> {
        if !derived {
            self.choose(&["compute"])?;
        }
        let (name, pipeline) = (self.pipelines.fresh(&mut self.words)?, self.pipelines.items.len());
        let setting = if derived {
            self.words.keyword("FROM")?;
            Setting::Inherit(self.pipelines.find(&mut self.words)?)
        } else {
            Setting::Entry("main".to_owned())
        };
        self.program.push(self.words.since(opening), Action::Set { pipeline, setting });
        while let Some(keyword) = self.next_in_block(opening)? {
            let start = self.words.last();
            let settings = match keyword {
                "ATTACH" => self.attach()?,
                "BIND" => self.bind()?,
                "SUBGROUP" => self.subgroup(&start)?,
                "SHADER_OPTIMIZATION" => {
                    // Passes keep a shader's meaning, and findings are clearest in the shader as it was written.
                    self.shaders.find(&mut self.words)?;
                    self.lines_to_end(&start)?;
                    Vec::new()
                }
                "SET" => return Err(self.words.unsupported(super::OPENCL)),
                _ => return Err(self.unknown("`ATTACH`, `BIND`, `SUBGROUP`, `SHADER_OPTIMIZATION` or `END`")),
            };
            for setting in settings {
                self.program.push(self.words.since(&start), Action::Set { pipeline, setting });
            }
        }
        self.pipelines.items.insert(name, pipeline);
        Ok(())
    }

    fn attach(&mut self) -> Result<Vec<Setting>> {
        let (shader, mut settings) = (self.shaders.find(&mut self.words)?, Vec::new());
        if self.words.eat("TYPE") {
            self.choose(&["compute"])?;
        }
        if self.words.eat("ENTRY_POINT") {
            settings.push(Setting::Entry(self.words.name("an entry point's name")?.to_owned()));
        }
        settings.push(Setting::Shader(shader));
        while self.words.eat("SPECIALIZE") {
            let id = self.words.number("a specialisation constant's id")?;
            self.words.keyword("AS")?;
            let scalar = self.words.read("a type such as `uint32` or `float`", buffer::scalar)?;
            let bits = element::cast(scalar, self.words.value(scalar)?);
            settings.push(Setting::Specialize { id, scalar: Some(scalar), bits, strict: false });
        }
        Ok(settings)
    }

    fn bind(&mut self) -> Result<Vec<Setting>> {
        let is_array = self.choose(&["BUFFER", "BUFFER_ARRAY"])? == "BUFFER_ARRAY";
        let mut views = vec![View::whole(self.buffers.find(&mut self.words)?.id)];
        while is_array && self.words.peek().is_some_and(|word| word != "AS") {
            views.push(View::whole(self.buffers.find(&mut self.words)?.id));
        }
        self.choose(&["AS"])?;
        let kinds = ["storage", "uniform", "storage_dynamic", "uniform_dynamic", "push_constant"];
        let kind = self.choose(&kinds[..if is_array { 4 } else { 5 }])?;
        if kind == "push_constant" {
            return Ok(vec![Setting::PushConstants(views[0].buffer)]);
        }
        self.choose(&["DESCRIPTOR_SET"])?;
        let set = self.words.number("a set")?;
        self.words.keyword("BINDING")?;
        let binding = self.words.number("a binding")?;
        let is_dynamic = kind.ends_with("_dynamic");
        if is_dynamic {
            self.words.keyword("OFFSET")?;
            self.add_offsets(&mut views)?;
        }
        if self.words.eat("DESCRIPTOR_OFFSET") {
            self.add_offsets(&mut views)?;
        }
        if self.words.eat("DESCRIPTOR_RANGE") {
            for view in &mut views {
                view.size = self.words.read("a size in bytes for each buffer", |word| match Value::parse(word)? {
                    Value::Int(-1) => Some(None),
                    _ => lexer::number(word).map(|size| Some(size.into())),
                })?;
            }
        }
        Ok((0..).zip(views).map(|(index, view)| Setting::Bind([set, binding, index], view)).collect())
    }

    fn add_offsets(&mut self, views: &mut [View]) -> Result<()> {
        for view in views {
            view.offset += u64::from(self.words.number("an offset in bytes for each buffer")?);
        }
        Ok(())
    }

    fn subgroup(&mut self, opening: &Span) -> Result<Vec<Setting>> {
        self.shaders.find(&mut self.words)?;
        let ([least, most], mut settings) = (SUBGROUP_SIZES, Vec::new());
        while let Some(keyword) = self.next_in_block(opening)? {
            match keyword {
                // Subgroups always fill in order, and keep one size.
                "FULLY_POPULATED" | "VARYING_SIZE" => drop(self.choose(&["on", "off"])?),
                "REQUIRED_SIZE" => {
                    let named = |word| lexer::lookup(&[("MIN", least), ("MAX", most)], word);
                    let size = |word| named(word).or(lexer::number(word)).filter(|size| size.is_power_of_two());
                    let size = self.words.read("`MIN`, `MAX` or a power of two", size)?;
                    if !(least..=most).contains(&size) {
                        return Err(self.words.unsupported(&format!("subgroups outside the sizes {least} to {most}")));
                    }
                    settings.push(Setting::SubgroupSize(size));
                }
                _ => return Err(self.words.unexpected("`FULLY_POPULATED`, `VARYING_SIZE`, `REQUIRED_SIZE` or `END`")),
            }
        }
        Ok(settings)
    }
}
