//! The mnemonics and attributes of the text form, stated once for the printer and the parser.
//!
//! Each `describe_*` function hands the fields of one thing to a [`Visitor`]. The printer's visitor
//! writes them out, and the parser's fills them in.

use spirula_binary::Id;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{ExecutionModel, MemorySemantics};

use super::attribute::Attribute;
use crate::program::ShadowLayout;
use crate::{
    Access, AtomicOp, Barrier, Event, Input, Kernel, Label, Region, Scope, Sink, Space, Span,
    StmtKind, SubgroupOp,
};

pub(super) trait Visitor {
    /// An attribute that is always there, without a name. These come first, in order.
    fn required<T: Attribute>(&mut self, field: &mut T);

    /// An attribute that is written as `name=value`, unless it has its default.
    fn optional<T: Attribute>(&mut self, name: &str, field: &mut T, default: T);

    /// An attribute that is written as its name if it is true.
    fn flag(&mut self, name: &str, field: &mut bool) {
        self.optional(name, field, false);
    }
}

pub(crate) fn width_name(width: Width) -> &'static str {
    match width {
        Width::Bool => "bool",
        Width::W8 => "8",
        Width::W16 => "16",
        Width::W32 => "32",
        Width::W64 => "64",
    }
}

/// One statement of each mnemonic, for the parser to fill in. A new kind needs an entry here.
pub(super) fn templates() -> impl Iterator<Item = StmtKind> {
    let access = Access::plain(Space::Private);
    let semantics = MemorySemantics(0);
    let inputs = [
        Input::Local(0),
        Input::Subgroup,
        Input::Workgroup(0),
        Input::Workgroups(0),
    ];
    let subgroup_ops = [
        SubgroupOp::Ballot(0),
        SubgroupOp::First,
        SubgroupOp::Shuffle,
        SubgroupOp::Combine(Operation::Add, Span::Inclusive),
    ];
    let events = [
        Event::Instruction,
        Event::Result(Id::new(1).expect("it is not zero")),
        Event::DescriptorOutOfBounds {
            region: 0,
            signed: false,
        },
        Event::IndexOutOfBounds {
            allocation: 0,
            signed: false,
            array: None,
            scale: 1,
            offset: 0,
        },
        Event::TexelOutOfBounds {
            axes: 1,
            layered: false,
        },
        Event::UnboundImage,
        Event::AttributeOutOfBounds { location: 0 },
        Event::MissingOutput(None),
        Event::DivergentDerivative,
        Event::BadDivision,
        Event::Unreachable,
        Event::StepLimit,
        Event::Undefined(Sink::Branch),
    ];
    let others = [
        StmtKind::Select,
        StmtKind::Descriptor(0),
        StmtKind::Descriptors(0),
        StmtKind::Size,
        StmtKind::Load(access),
        StmtKind::Store(access),
        StmtKind::Atomic(access, AtomicOp::Load, semantics),
        StmtKind::Clear(0),
        StmtKind::Barrier(Barrier {
            execution: Scope::Invocation,
            memory: Scope::Invocation,
            semantics,
        }),
        StmtKind::Print(0),
        StmtKind::Jump(Label(0)),
        StmtKind::Label(Label(0)),
        StmtKind::Loop,
        StmtKind::Repeat,
        StmtKind::Taint(0),
        StmtKind::Demand(Sink::Branch),
    ];
    let operations = Operation::ALL.iter().copied().map(StmtKind::Compute);
    operations
        .chain(inputs.map(StmtKind::Input))
        .chain(subgroup_ops.map(StmtKind::Subgroup))
        .chain(events.map(StmtKind::Event))
        .chain(others)
}

/// The name of the innermost variant: `Add` for a `Compute`, and `Ballot` for a `Subgroup`.
pub(super) fn mnemonic(kind: StmtKind) -> String {
    let mut name = match kind {
        StmtKind::Compute(operation) => format!("{operation:?}"),
        StmtKind::Input(input) => format!("{input:?}"),
        StmtKind::Subgroup(op) => format!("{op:?}"),
        StmtKind::Event(event) => format!("Event.{event:?}"),
        _ => format!("{kind:?}"),
    };
    name.truncate(name.find(['(', ' ']).unwrap_or(name.len()));
    name
}

pub(super) fn describe_kind(kind: &mut StmtKind, visitor: &mut impl Visitor) {
    match kind {
        StmtKind::Compute(_) | StmtKind::Select | StmtKind::Size => {}
        StmtKind::Loop | StmtKind::Repeat | StmtKind::Input(Input::Subgroup) => {}
        StmtKind::Subgroup(SubgroupOp::First | SubgroupOp::Shuffle) => {}
        StmtKind::Input(Input::Local(axis) | Input::Workgroup(axis) | Input::Workgroups(axis)) => {
            visitor.required(axis);
        }
        StmtKind::Descriptor(region) | StmtKind::Descriptors(region) | StmtKind::Clear(region) => {
            visitor.required(region);
        }
        StmtKind::Load(access) | StmtKind::Store(access) => describe_access(access, visitor),
        StmtKind::Atomic(access, op, semantics) => {
            visitor.required(op);
            describe_access(access, visitor);
            visitor.optional("semantics", semantics, MemorySemantics(0));
        }
        StmtKind::Subgroup(SubgroupOp::Ballot(word)) => visitor.required(word),
        StmtKind::Subgroup(SubgroupOp::Combine(operation, span)) => {
            visitor.required(operation);
            visitor.required(span);
        }
        StmtKind::Barrier(barrier) => {
            visitor.required(&mut barrier.execution);
            visitor.optional("memory", &mut barrier.memory, Scope::Invocation);
            visitor.optional("semantics", &mut barrier.semantics, MemorySemantics(0));
        }
        StmtKind::Print(format) => visitor.required(format),
        StmtKind::Jump(label) | StmtKind::Label(label) => visitor.required(label),
        StmtKind::Event(event) => describe_event(event, visitor),
        StmtKind::Taint(origin) => visitor.required(origin),
        StmtKind::Demand(sink) => visitor.required(sink),
    }
}

fn describe_access(access: &mut Access, visitor: &mut impl Visitor) {
    let Access {
        space,
        scale,
        offset,
        non_private,
        coherence,
        watched,
        observed,
        is_texel,
    } = access;
    visitor.required(space);
    visitor.optional("scale", scale, 1);
    visitor.optional("offset", offset, 0);
    visitor.flag("non_private", non_private);
    visitor.optional("coherence", coherence, Scope::Invocation);
    visitor.flag("watched", watched);
    visitor.flag("observed", observed);
    visitor.flag("texel", is_texel);
}

fn describe_event(event: &mut Event, visitor: &mut impl Visitor) {
    match event {
        Event::Instruction | Event::UnboundImage | Event::DivergentDerivative => {}
        Event::BadDivision | Event::Unreachable | Event::StepLimit => {}
        Event::Result(id) => visitor.required(id),
        Event::DescriptorOutOfBounds { region, signed } => {
            visitor.required(region);
            visitor.flag("signed", signed);
        }
        Event::IndexOutOfBounds {
            allocation,
            signed,
            array,
            scale,
            offset,
        } => {
            visitor.required(allocation);
            visitor.flag("signed", signed);
            visitor.optional("array", array, None);
            visitor.optional("scale", scale, 1);
            visitor.optional("offset", offset, 0);
        }
        Event::TexelOutOfBounds { axes, layered } => {
            visitor.required(axes);
            visitor.flag("layered", layered);
        }
        Event::AttributeOutOfBounds { location } => visitor.required(location),
        Event::MissingOutput(varying) => visitor.required(varying),
        Event::Undefined(sink) => visitor.required(sink),
    }
}

pub(super) fn describe_header(program: &mut crate::Program, visitor: &mut impl Visitor) {
    let model = program.model.get_or_insert(ExecutionModel::GLCompute);
    visitor.required(model);
    program.kernel = (*model == ExecutionModel::Kernel).then(Kernel::default);
    visitor.optional("size", &mut program.workgroup_size, [1; 3]);
    visitor.optional("subgroup", &mut program.subgroup_size, 32);
    visitor.flag("checked", &mut program.checked);
    visitor.flag("vulkan_memory_model", &mut program.vulkan_memory_model);

    let mut first_region = program.shadows.map(|layout| layout.first_region);
    let mut granule = program.shadows.map_or(4, |layout| layout.granule);
    visitor.optional("shadows", &mut first_region, None);
    visitor.optional("granule", &mut granule, 4);
    program.shadows = first_region.map(|first_region| ShadowLayout {
        first_region,
        granule,
    });
}

pub(super) fn describe_region(index: &mut usize, region: &mut Region, visitor: &mut impl Visitor) {
    visitor.required(index);
    visitor.required(&mut region.backing);
    visitor.optional("variable", &mut region.variable, None);
    visitor.flag("written", &mut region.written);
    visitor.optional("zeroed", &mut region.zeroed, true);
    visitor.flag("escapes", &mut region.escapes);
}

pub(super) fn describe_format(index: &mut usize, operands: &mut u32, visitor: &mut impl Visitor) {
    visitor.required(index);
    visitor.optional("operands", operands, 0);
}
