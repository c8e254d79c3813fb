//! Decorations: those that metadata states outright, and those that LLVM's keywords imply.
//!
//! Where both give an id the same decoration, the stated one wins.

use spirula_spec::{Category, LinkageType, OperandKind};

use super::prelude::*;
use crate::syntax::Attributes;

impl<'m> Translator<'m> {
    /// Applies a list of decorations, each of them a number and its operands.
    pub fn stated_decorations(&self, id: u32, list: Option<&'m Meta<'m>>) {
        for decoration in self.source.items(list) {
            let words = self.words(self.source.items(Some(decoration)));
            // Metadata has no way to name an id, so a decoration that takes one is refused.
            let info = words
                .first()
                .and_then(|&first| OperandKind::Decoration.enumerant(first))
                .filter(|info| {
                    info.parameters
                        .iter()
                        .all(|parameter| parameter.kind.category() != Category::Id)
                });
            if let Some(info) = info {
                self.stated.borrow_mut().insert((id, info.value));
                if info.availability.capabilities == [Capability::Shader] {
                    self.need(Capability::Shader);
                }
            } else {
                self.refuse(format!("the decoration {words:?}"));
            }
            self.push(Section::Annotations, Op::Decorate, (id, words));
        }
    }

    /// Decorates an id, unless its metadata has done so.
    pub fn imply(&self, id: u32, decoration: Decoration, parameters: impl Encode) {
        if !self.stated.borrow().contains(&(id, decoration.0)) {
            self.decorate(id, decoration, parameters);
        }
    }

    pub fn link(&self, id: u32, name: &str, kind: LinkageType) {
        self.need(Capability::Linkage);
        self.imply(id, Decoration::LinkageAttributes, (&*unquote(name), kind));
    }

    /// Exports a definition, unless its linkage keywords keep it within the module.
    pub fn export(&self, id: u32, name: &str, keywords: &Attributes<'_>) {
        let linkage = keywords.names().find(|word| {
            matches!(*word, "private" | "internal")
                || word.contains("_odr")
                || word.starts_with("avail")
        });
        match linkage {
            Some("linkonce_odr" | "weak_odr") => self.link(id, name, LinkageType::LinkOnceODR),
            Some(_) => {}
            None => self.link(id, name, LinkageType::Export),
        }
    }

    /// Gives an id the annotation in a global string.
    pub fn annotate(&self, id: u32, text: &'m Operand<'m>) {
        if let Some(index) = self.source.global_of(text)
            && let Some(string) = &self.source.globals[index].initialiser
            && self.raise(4)
            && let Value::Bytes(text) = string.value
        {
            self.decorate(id, Decoration::UserSemantic, &*unquote(text));
        }
    }

    /// The words of a list of numbers and strings.
    pub fn words(&self, items: impl Iterator<Item = &'m Meta<'m>>) -> Vec<u32> {
        let mut words = Vec::new();
        for item in items {
            match item.number() {
                Some(number) => words.push(number as u32),
                None => (&*item.text()).encode(&mut words),
            }
        }
        words
    }
}
