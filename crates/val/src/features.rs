//! The capabilities and extensions that a module declares.

use rustc_hash::FxHashSet;
use spirula_binary::Text;
use spirula_ir::{Module, Section};
use spirula_spec::{Capability, Enumerant};

/// Capabilities are closed under implication.
pub(crate) struct Features {
    capabilities: Vec<u64>,
    extensions: FxHashSet<String>,
}

impl Features {
    pub fn new(module: &Module) -> Self {
        // The conditional forms put their condition first.
        let operands = |inst| &module.inst(inst).arguments()[module.used_ids(inst).count()..];
        let names = module
            .section(Section::Extensions)
            .filter_map(|inst| Text::read(operands(inst)));
        let mut features = Self {
            capabilities: Vec::new(),
            extensions: names.map(|it| it.to_str().into()).collect(),
        };
        let mut pending = module
            .section(Section::Capabilities)
            .map(|it| Capability(operands(it)[0]))
            .collect::<Vec<_>>();
        while let Some(capability) = pending.pop() {
            let Some(info) = capability.info().filter(|_| !features.has(capability)) else {
                continue;
            };
            let word = capability.0 as usize / 64;
            features
                .capabilities
                .resize(features.capabilities.len().max(word + 1), 0);
            features.capabilities[word] |= 1 << (capability.0 % 64);
            pending.extend(info.availability.capabilities);
        }
        features
    }

    #[inline]
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities
            .get(capability.0 as usize / 64)
            .is_some_and(|word| word >> (capability.0 % 64) & 1 != 0)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.contains(name)
    }
}
