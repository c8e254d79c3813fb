//! The capabilities, extensions and extended instruction sets that a module declares.

use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Section};
use spirula_spec::{Capability, Enumerant, ExtSet, Op};

use super::Context;

impl Context<'_> {
    /// Whether the module declares a capability, or one that implies it.
    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn add_capability(&mut self, capability: Capability) -> Result<()> {
        if !self.has_capability(capability) {
            self.append(Section::Capabilities, Op::Capability, capability)?;
            self.reread_globals();
        }
        Ok(())
    }

    /// Removes the declarations of these capabilities. The caller then rereads the globals.
    pub fn remove_capabilities(&mut self, unwanted: &[Capability]) {
        self.remove_from(Section::Capabilities, |cx, inst| {
            cx.view::<view::Capability>(inst)
                .is_some_and(|declared| unwanted.contains(&declared.capability))
        });
    }

    pub fn add_extension(&mut self, name: &str) -> Result<()> {
        let is_declared = self
            .section(Section::Extensions)
            .any(|inst| self.declares_extension(inst, name));
        if !is_declared {
            self.append(Section::Extensions, Op::Extension, name)?;
        }
        Ok(())
    }

    pub fn remove_extension(&mut self, name: &str) {
        self.remove_from(Section::Extensions, |cx, inst| {
            cx.declares_extension(inst, name)
        });
    }

    fn declares_extension(&self, inst: InstId, name: &str) -> bool {
        self.view::<view::Extension>(inst)
            .is_some_and(|extension| extension.name.to_str() == name)
    }

    /// The import of GLSL.std.450, which is added if there is none.
    pub fn glsl_import(&mut self) -> Result<Id> {
        let existing = self
            .section(Section::Imports)
            .map(|import| self.id(import))
            .find(|&id| self.ext_set(id) == Some(ExtSet::Glsl));
        if let Some(id) = existing {
            return Ok(id);
        }
        let id = self.new_id()?;
        self.append(
            Section::Imports,
            Op::ExtInstImport,
            (id, ExtSet::Glsl.name()),
        )?;
        Ok(id)
    }
}

/// The capabilities, and all that they declare implicitly.
pub(crate) fn with_implied(mut pending: Vec<Capability>) -> Vec<Capability> {
    let mut all = Vec::new();
    while let Some(capability) = pending.pop() {
        if all.contains(&capability) {
            continue;
        }
        all.push(capability);
        if let Some(info) = capability.info() {
            pending.extend(info.availability.capabilities);
        }
    }
    all
}
