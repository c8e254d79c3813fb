//! The module and its analyses, on modules written as assembly; and the scalar operations, against
//! exact arithmetic.

mod constants;
mod decorations;
mod exact;
mod layouts;
mod positions;
mod round_trip;
mod scalars;

use std::collections::HashMap;

use spirula_binary::Id;
use spirula_ir::{InstId, Module};
use spirula_text::{AssembleOptions, assemble_mapped};

/// A module, and its ids by the names that its assembly has for them.
struct Sample {
    words: Vec<u32>,
    module: Module,
    ids: HashMap<String, Id>,
}

impl Sample {
    fn new(text: &str) -> Self {
        let (words, map) = assemble_mapped(text, &AssembleOptions::default()).unwrap();
        let ids = map
            .names(text.as_bytes())
            .map(|(id, name)| (name.to_owned(), id))
            .collect();
        Self {
            module: Module::from_words(&words).unwrap(),
            words,
            ids,
        }
    }

    fn id(&self, name: &str) -> Id {
        self.ids[name]
    }

    fn inst(&self, name: &str) -> InstId {
        self.module.def(self.id(name)).unwrap()
    }

    /// Writes the module and reads it again.
    fn reload(&mut self) {
        self.words = self.module.to_words();
        self.module = Module::from_words(&self.words).unwrap();
    }
}
