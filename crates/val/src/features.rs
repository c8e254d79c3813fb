//! The capabilities and extensions that a module declares.

use rustc_hash::FxHashSet;
use spirula_binary::Text;
use spirula_ir::{Module, Section};
use spirula_spec::{Capability, Enumerant};

pub(crate) struct Features {
    /// A bit for each capability that is declared, or implied by one that is.
    capabilities: Vec<u64>,
    extensions: FxHashSet<String>,
}

impl Features {
    pub fn new(module: &Module) -> Self {
        // The conditional forms put the id of their condition first.
        let literals = |inst| &module.inst(inst).arguments()[module.used_ids(inst).count()..];
        let extensions = module
            .section(Section::Extensions)
            .filter_map(|inst| Text::read(literals(inst)))
            .map(|name| name.to_str().into())
            .collect();
        let mut features = Self {
            capabilities: Vec::new(),
            extensions,
        };
        let mut pending: Vec<Capability> = module
            .section(Section::Capabilities)
            .map(|inst| Capability(literals(inst)[0]))
            .collect();
        while let Some(capability) = pending.pop() {
            if let Some(info) = capability.info()
                && !features.has(capability)
            {
                features.insert(capability);
                pending.extend(info.availability.capabilities);
            }
        }
        features
    }

    fn insert(&mut self, capability: Capability) {
        let word = capability.0 as usize / 64;
        if self.capabilities.len() <= word {
            self.capabilities.resize(word + 1, 0);
        }
        self.capabilities[word] |= 1 << (capability.0 % 64);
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
