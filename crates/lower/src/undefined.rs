//! Marks where undefined values arise, and where they would do harm.
//!
//! An undefined value still has definite bits, the same on every engine. In a checked program it
//! also has an origin, which the shadow pass follows to any use that demands a defined value. In a
//! program that is not checked, nothing here adds any code.

use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::operands::Taint;
use spirula_lanes::{Origin, Sink, StmtKind, Value, lane};

use crate::Lowering;

impl Lowering<'_> {
    /// A scalar to which the current instruction gives no value. Its bits are zero.
    pub(crate) fn undefined(&mut self, width: Width) -> Value {
        self.undefined_from(Origin::Undef(self.builder.site), width)
    }

    /// The same, for another reason.
    pub(crate) fn undefined_from(&mut self, origin: Origin, width: Width) -> Value {
        if !self.options.checked {
            return self.builder.constant(width, 0);
        }
        let origin = self.builder.add_origin(origin);
        self.builder.undefined(width, origin)
    }

    /// `value`, which the specification leaves undefined where `condition` holds. `why` completes
    /// the words "undefined because".
    pub(crate) fn undefined_if(
        &mut self,
        value: Value,
        why: &'static str,
        condition: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        if !self.options.checked {
            return value;
        }
        let builder = &mut self.builder;
        let condition = condition(builder);
        let origin = builder.add_origin(Origin::Result(builder.site, why));
        let operands = Taint { value, condition }.values();
        builder.value(StmtKind::Taint(origin), builder.width(value), &operands)
    }

    /// Notes that an undefined `value` would do harm here.
    pub(crate) fn demand(&mut self, value: Value, sink: Sink) {
        if !self.options.checked {
            return;
        }
        let does_harm = match sink {
            // A helper invocation writes nothing.
            Sink::Output | Sink::Image => self.is_real(),
            Sink::Branch | Sink::Address | Sink::Stage => self.builder.boolean(true),
        };
        let value = lane!(self.builder, Select(does_harm, value, 0));
        self.builder.effect(StmtKind::Demand(sink), &[value]);
    }
}
