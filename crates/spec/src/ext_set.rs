//! Extended instruction sets, such as `GLSL.std.450`, and the lookup of their instructions.

use crate::generated::EXT_SETS;
use crate::grammar::find_by_number;
use crate::{ExtSet, InstructionInfo};

/// The grammar of one extended set.
pub struct ExtSetInfo {
    pub set: ExtSet,
    /// The name that imports it. One that ends in a dot is followed by a version number.
    pub import: &'static str,
    /// Its instructions, in ascending order.
    pub instructions: &'static [InstructionInfo],
}

impl ExtSetInfo {
    fn is_imported_by(&self, name: &str) -> bool {
        if self.import.ends_with('.') {
            name.starts_with(self.import)
        } else {
            name == self.import
        }
    }
}

impl ExtSet {
    /// The set's grammar. Only `UnknownNonSemantic` has none.
    fn info(self) -> Option<&'static ExtSetInfo> {
        EXT_SETS.get(self as usize)
    }

    /// The set that `OpExtInstImport` names. A set whose name ends in a version is the same set at
    /// every version.
    pub fn from_import(name: &str) -> Option<Self> {
        match EXT_SETS.iter().find(|info| info.is_imported_by(name)) {
            Some(info) => Some(info.set),
            None => name
                .starts_with("NonSemantic.")
                .then_some(Self::UnknownNonSemantic),
        }
    }

    /// The name that imports the set, without the version where it has one.
    pub fn name(self) -> &'static str {
        self.info()
            .map_or("NonSemantic", |info| info.import.trim_end_matches('.'))
    }

    /// Whether its instructions can be removed without changing what the module does.
    pub fn is_non_semantic(self) -> bool {
        self.info()
            .is_none_or(|info| info.import.starts_with("NonSemantic"))
    }

    /// Whether it is one of the three sets that describe source code.
    #[inline]
    pub fn is_debug_info(self) -> bool {
        matches!(
            self,
            Self::DebugInfo | Self::OpenClDebugInfo | Self::ShaderDebugInfo
        )
    }

    /// Its instructions, in ascending order.
    pub fn instructions(self) -> &'static [InstructionInfo] {
        self.info().map_or(&[], |info| info.instructions)
    }

    /// Its instruction with this number.
    pub fn instruction(self, opcode: u32) -> Option<&'static InstructionInfo> {
        find_by_number(self.instructions(), opcode, |info| info.opcode)
    }

    /// Its instruction with this name.
    pub fn instruction_named(self, name: &str) -> Option<&'static InstructionInfo> {
        self.instructions().iter().find(|info| info.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_is_found_by_its_number_and_by_its_name() {
        for &ExtSetInfo {
            set, instructions, ..
        } in EXT_SETS
        {
            for info in instructions {
                assert_eq!(set.instruction(info.opcode).unwrap().name, info.name);
                assert_eq!(
                    set.instruction_named(info.name).unwrap().opcode,
                    info.opcode
                );
            }
        }
    }

    #[test]
    fn every_version_of_shader_debug_info_is_one_set() {
        for version in [100, 101, 200] {
            let set = ExtSet::from_import(&format!("NonSemantic.Shader.DebugInfo.{version}"));
            assert_eq!(set, Some(ExtSet::ShaderDebugInfo));
        }
        assert_eq!(
            ExtSet::from_import("NonSemantic.Mine"),
            Some(ExtSet::UnknownNonSemantic)
        );
        assert_eq!(ExtSet::from_import("GLSL.std.451"), None);
    }
}
