//! Single instructions, for messages and listings.

use spirula_binary::{Binary, Decoder, Id, Inst};

use super::line::Line;
use super::names::Names;

/// Disassembles single instructions of one module, with friendly names. The module may be broken.
#[derive(Clone, Debug)]
pub struct Printer {
    names: Names,
    decoder: Decoder,
}

impl Printer {
    /// Reads the names and the types of `binary`, in one pass for each.
    pub fn new(binary: &Binary<'_>) -> Self {
        let mut decoder = Decoder::default();
        for inst in binary.instructions().flatten() {
            // A malformed instruction tells nothing about the others, and shows as `OpUnknown`
            // itself.
            _ = decoder.decode(inst);
        }
        Self {
            names: Names::friendly(binary),
            decoder,
        }
    }

    /// Gives `id` another name, which has no `%`.
    pub fn rename(&mut self, id: Id, name: &str) {
        self.names.set(id, name);
    }

    /// `id` as instructions show it: `%main`, `%uint_1` or `%12`.
    pub fn id(&self, id: Id) -> String {
        format!("%{}", self.names.to_string(id.get()))
    }

    /// `inst` with no indent and no newline, such as `%12 = OpLoad %float %x`.
    pub fn instruction(&mut self, inst: Inst<'_>) -> String {
        let mut out = Vec::new();
        let mut line = Line::plain(&mut out, &self.names);
        match self.decoder.decode(inst) {
            Ok(_) => line.instruction(inst, &self.decoder, 0, 0),
            Err(_) => line.unknown(inst),
        }
        String::from_utf8_lossy(&out).into_owned()
    }
}
