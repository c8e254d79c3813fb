//! Out-of-line gathers and scatters, for an access whose fast path has failed its bounds test.
//!
//! That is rare, but written in place these would be most of what LLVM has to compile.

use super::bounds::{Direction, Extent};
use crate::ir::{BOOL, Element, IrValue, IrWriter, LONG, WORD, comma_separated};

/// One such function. It tests each lane's index, and then reads or writes for those in bounds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fallback {
    pub direction: Direction,
    pub element: Element,
}

/// What the function is given.
pub(super) struct Arguments<'a> {
    pub extent: &'a Extent,
    pub scale: u32,
    pub offset: u32,
    /// An integer with a bit for each lane that takes part.
    pub mask_bits: &'a IrValue,
    pub indices: &'a IrValue,
    /// What a scatter writes.
    pub data: Option<&'a IrValue>,
}

impl Fallback {
    fn name(self) -> String {
        let bits = self.element.bits();
        match self.direction {
            Direction::Read => format!("@gather{bits}"),
            Direction::Write => format!("@scatter{bits}"),
        }
    }

    /// Calls it, and returns what a gather has read.
    pub fn call(self, ir: &mut IrWriter, arguments: &Arguments<'_>) -> Option<IrValue> {
        let scale = WORD.scalar().int(arguments.scale.into());
        let offset = WORD.scalar().int(arguments.offset.into());
        let Extent { start, size, .. } = arguments.extent;
        let mut args = vec![
            start,
            size,
            &scale,
            &offset,
            arguments.mask_bits,
            arguments.indices,
        ];
        args.extend(arguments.data);
        let result = arguments.indices.ty.with(self.element);
        ir.call(
            (self.direction == Direction::Read).then_some(result),
            &self.name(),
            &args,
        )
    }

    /// Writes the function, for gangs of so many lanes.
    pub fn define(self, ir: &mut IrWriter, lanes: usize) {
        let start = IrValue::new(Element::Pointer.scalar(), "%start");
        let size = IrValue::new(WORD.scalar(), "%size");
        let scale = IrValue::new(WORD.scalar(), "%scale");
        let offset = IrValue::new(WORD.scalar(), "%offset");
        let mask_bits = IrValue::new(Element::Int(lanes as u32).scalar(), "%mask");
        let indices = IrValue::new(WORD.vector(lanes), "%indices");
        let data = IrValue::new(self.element.vector(lanes), "%data");
        let mut parameters = vec![&start, &size, &scale, &offset, &mask_bits, &indices];

        let wide_size = ir.zext(&size, LONG);
        let wide_scale = ir.zext(&scale, LONG);
        let wide_offset = ir.zext(&offset, LONG);
        let end = ir.add(&wide_offset, self.element.bytes());
        let has_room = ir.compare("uge", &wide_size, &end);
        let room = ir.sub(&wide_size, &end);
        let last_index = ir.udiv(&room, &wide_scale);
        let last_index = ir.trunc(&last_index, WORD);
        let mask = ir.bitcast(&mask_bits, BOOL.vector(lanes));
        let is_inside = ir.compare("ule", &indices, &last_index);
        let mask = ir.and(&mask, &has_room);
        let valid = ir.and(&is_inside, &mask);

        let first = ir.offset(&start, &wide_offset);
        let bytes = ir.mul(&indices, &scale);
        let pointers = ir.offset(&first, &bytes);
        let result_type = match self.direction {
            Direction::Read => {
                let values = ir.gather(&pointers, &valid, self.element);
                ir.line(format_args!("ret {values}"));
                values.ty.to_string()
            }
            Direction::Write => {
                parameters.push(&data);
                ir.scatter(&pointers, &valid, &data);
                ir.line(format_args!("ret void"));
                "void".to_owned()
            }
        };
        let name = self.name();
        let parameters = comma_separated(parameters);
        ir.end_function(&format!(
            "internal {result_type} {name}({parameters}) noinline"
        ));
    }
}
