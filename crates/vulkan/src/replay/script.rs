//! The text of a saved command. It uses spirula's additions to AmberScript, which `docs/test.md`
//! lists.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use spirula_image::Choice;
use spirula_ir::reflect::{self, ResourceKind};
use spirula_ir::scalar::Width;
use spirula_spec::ExecutionModel;

use super::{Replay, ShaderRun};

/// A stage's name in the script, which is also that of its module's file.
pub fn shader_name(model: ExecutionModel) -> &'static str {
    match model {
        ExecutionModel::Vertex => "vertex",
        ExecutionModel::Fragment => "fragment",
        _ => "shader",
    }
}

/// AmberScript's word for a value of one of Vulkan's enumerations.
pub fn keyword(choice: impl Choice) -> String {
    choice.name().replace('-', "_")
}

/// Shows a float so that it reads back exactly. A script takes only finite ones, so an infinity
/// becomes the greatest of those, and a NaN becomes zero.
pub struct Float(pub f32);

impl Display for Float {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let finite = if self.0.is_nan() {
            0.0
        } else {
            self.0.clamp(f32::MIN, f32::MAX)
        };
        write!(out, "{finite:?}")
    }
}

/// The whole script.
impl Display for Replay<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "#!amber")?;
        self.write_shaders(out)?;
        writeln!(out)?;
        self.write_data(out)?;
        writeln!(out)?;
        self.write_pipeline(out)?;
        writeln!(out)?;
        match &self.draw {
            Some(draw) => draw.write_run(out),
            None => self.write_dispatch(out),
        }
    }
}

impl Replay<'_> {
    fn write_shaders(&self, out: &mut Formatter<'_>) -> fmt::Result {
        // Every stage has the features of the one device.
        for shader in self.run.shaders().take(1) {
            for robustness in &shader.options().checks.policy.robustness {
                writeln!(out, "DEVICE_FEATURE {}", robustness.feature())?;
            }
        }
        for shader in self.run.shaders() {
            let name = shader_name(shader.model());
            let stage = match self.run {
                ShaderRun::Dispatch(..) => "compute",
                ShaderRun::Draw(..) => name,
            };
            let version = shader.module().version();
            writeln!(
                out,
                "SHADER {stage} {name} SPIRV-BIN TARGET_ENV spv{version} FILE {name}.spv"
            )?;
        }
        Ok(())
    }

    /// How many bytes of the push constants the shaders declare, if they have any.
    fn push_constant_bytes(&self) -> Option<usize> {
        let blocks = self
            .run
            .resources()
            .filter(|resource| resource.kind == ResourceKind::PushConstants);
        let sizes = blocks.filter_map(|resource| Some(resource.layout.as_ref()?.size as usize));
        sizes.max()
    }

    fn write_data(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for buffer in self.buffers.all() {
            writeln!(out, "{buffer}")?;
        }
        if let Some(size) = self.push_constant_bytes() {
            let (words, _) = self.run.bound().push_constants.as_chunks();
            write!(out, "BUFFER push DATA_TYPE uint32 DATA")?;
            for &word in words.iter().take(size.div_ceil(4)) {
                write!(out, " {:#x}", u32::from_ne_bytes(word))?;
            }
            writeln!(out, " END")?;
        }
        self.descriptors
            .iter()
            .try_for_each(|descriptor| descriptor.write_sampler(out))
    }

    fn write_pipeline(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let kind = if self.draw.is_some() {
            "graphics"
        } else {
            "compute"
        };
        writeln!(out, "PIPELINE {kind} pipeline")?;
        for shader in self.run.shaders() {
            write_attach(out, shader)?;
        }
        if self.run.bound().allows_misfits {
            writeln!(out, "  ALLOW_MISFITS")?;
        }
        if self.push_constant_bytes().is_some() {
            writeln!(out, "  BIND BUFFER push AS push_constant")?;
        }
        for descriptor in &self.descriptors {
            descriptor.write_bind(out, &self.buffers)?;
        }
        if let Some(draw) = &self.draw {
            draw.write_settings(out, &self.buffers)?;
        }
        writeln!(out, "END")
    }

    fn write_dispatch(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let dispatch = self.run.bound();
        let [x, y, z] = dispatch.groups;
        write!(out, "RUN pipeline {x} {y} {z}")?;
        if dispatch.base != [0; 3] {
            let [x, y, z] = dispatch.base;
            write!(out, " BASE {x} {y} {z}")?;
        }
        writeln!(out)
    }
}

/// Attaches a stage with its entry point, its constants and its subgroup size.
fn write_attach(out: &mut Formatter<'_>, shader: &spirula_device::Pipeline) -> fmt::Result {
    let name = shader_name(shader.model());
    let options = shader.options();
    let entry = options.entry.as_deref().unwrap_or_default();
    write!(out, "  ATTACH {name} ENTRY_POINT \"{entry}\"")?;
    let constants = reflect::spec_constants(shader.module()).into_iter();
    let widths: BTreeMap<u32, Width> = constants
        .map(|constant| (constant.spec_id, constant.ty.width))
        .collect();
    for (id, width) in widths {
        if let Some(bits) = options.spec.get(&id) {
            let ty = if width == Width::W64 {
                "uint64"
            } else {
                "uint32"
            };
            write!(out, " \\\n    SPECIALIZE {id} AS {ty} {bits}")?;
        }
    }
    writeln!(out)?;
    writeln!(out, "  SUBGROUP {name}")?;
    writeln!(out, "    REQUIRED_SIZE {}", options.subgroup_size)?;
    writeln!(out, "  END")
}
