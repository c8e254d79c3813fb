//! SPIR-V's meaning, written once.
//!
//! Calls are inlined, a composite becomes its scalars (*leaves*), and a pointer stays a description of an address until
//! something needs it as a value. Variables start in memory; the passes turn most of them into values afterwards.
//!
//! The module should be valid. One that is not gets an error here, or runs with some result, but causes no panic.

mod arithmetic;
mod atomic;
mod bfloat;
mod branch;
mod composite;
mod controls;
mod conversion;
mod cooperative;
mod elementary;
mod entry;
mod flow;
mod glsl;
mod graphics;
mod group;
mod host_data;
mod image;
mod kernel;
use spirula_lanes::limits;
mod matrix;
mod memory;
mod order;
mod pointer;
mod subgroup;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Id, IdMap, Inst, Result, TypeId};
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, Constants, InstId, Layout, Layouts, Module, Scalar, Shape};
use spirula_spec::{
    AmdShaderBallotOp, AmdTrinaryMinMaxOp, Class, ExecutionModel, ExtSet, GlslOp, MemoryModel, Op,
    OpenClOp,
};

pub use self::kernel::KernelOptions;
use self::pointer::Pointer;
use spirula_lanes::build::{Builder, Header, Temporary};
use spirula_lanes::{
    Event, HostData, Origin, PrintArgument, PrintFormat, Program, Sink, Site, SiteId, State,
    StmtKind, Value, lane, passes,
};

/// How much of its progress a checked program tells the observer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Trace {
    /// Only accesses, barriers and faults.
    #[default]
    None,
    /// Also each instruction, before it runs.
    Instructions,
    /// Also each result; and variables stay in memory, where they can be read.
    Values,
}

/// How to lower.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The invocations in a subgroup: a power of two from 4 to 128.
    pub subgroup_size: u32,
    /// Whether to lower for an observer: every access is kept, and faults and undefined values raise events.
    pub checked: bool,
    /// How many instructions an invocation of a checked program may run.
    pub max_steps: u64,
    /// What else a checked program tells.
    pub trace: Trace,
    /// The images, samplers and fixed-function state to lower for.
    pub state: State,
    /// How a kernel is launched.
    pub kernel: KernelOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            subgroup_size: 32,
            checked: false,
            max_steps: 10_000_000,
            trace: Trace::None,
            state: State::default(),
            kernel: Default::default(),
        }
    }
}

/// Lowers an entry point, with the given values for the module's constants.
pub fn lower(
    module: &Module,
    entry: &EntryPoint,
    constants: &Constants,
    options: &Options,
) -> Result<Program> {
    let size = kernel::required_subgroup_size(entry).unwrap_or(options.subgroup_size);
    if !size.is_power_of_two() || !(4..=128).contains(&size) {
        return Err(Diagnostic::usage(
            "subgroup-size",
            format!("{size} is not a power of two from 4 to 128"),
        ));
    }
    let model = graphics::model(entry, options);
    let size = graphics::subgroup_size(module, model).unwrap_or(size);
    let options = &Options {
        subgroup_size: size,
        ..options.clone()
    };
    let mut builder = Builder::new(Header {
        model,
        workgroup_size: entry::workgroup_size(module, entry, constants, model, options)?,
        subgroup_size: size,
        checked: options.checked,
        vulkan_memory_model: module
            .memory_model()
            .is_some_and(|it| it.memory_model == MemoryModel::Vulkan),
    });
    builder.add_site(Site {
        inst: entry.inst,
        caller: None,
    });

    let steps = options.checked.then(|| {
        builder.temporary(if options.max_steps < 1 << 31 {
            Width::W32
        } else {
            Width::W64
        })
    });
    let layouts = Layouts::new(module, constants);
    let (values, variables, calls, iterations, addresses, scratch) = Default::default();
    let (host_regions, handles, outputs, fragment) = Default::default();
    let mut lowering = Lowering {
        module,
        constants,
        layouts,
        options,
        builder,
        values,
        variables,
        calls,
        iterations,
        steps,
        size: 0,
        controls: controls::Controls::new(module, entry, constants),
        addresses,
        scratch,
        host_regions,
        handles,
        outputs,
        fragment,
    };
    lowering.literal_samplers();
    lowering.check_constants()?;
    if lowering.builder.program().is_graphics() {
        lowering.graphics(entry)
    } else {
        lowering.entry_point(entry)
    }?;
    let mut program = lowering.builder.finish();
    let variables = if options.checked && options.trace == Trace::Values {
        passes::Variables::KeepInMemory
    } else {
        passes::Variables::Promote
    };
    passes::optimise(&mut program, variables)
        .map_err(|error| Diagnostic::error("invalid-instruction", error.to_string()))?;
    graphics::drop_unread_varyings(&mut program);
    entry::check_memory(&program).map_err(|error| error.at(module.inst(entry.inst).location()))?;
    Ok(program)
}

/// The scalars of a value, in the order of their indices. A pointer among them is its address.
type Leaves = Rc<[Value]>;

/// What an id stands for.
#[derive(Clone)]
enum Lowered {
    Leaves(Leaves),
    Pointer(Rc<Pointer>),
}

impl From<Vec<Value>> for Lowered {
    fn from(leaves: Vec<Value>) -> Self {
        Self::Leaves(leaves.into())
    }
}

impl From<Pointer> for Lowered {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(Rc::new(pointer))
    }
}

struct Lowering<'m> {
    module: &'m Module,
    constants: &'m Constants,
    layouts: Layouts<'m>,
    options: &'m Options,
    builder: Builder,
    /// Nothing recurses, so each inlined copy of a function overwrites the last one's.
    values: IdMap<Lowered>,
    /// The region of each function's variable, which all copies of the function share.
    variables: IdMap<u32>,
    /// The functions being inlined, each with the site of its call.
    calls: Vec<(InstId, Option<SiteId>)>,
    /// In a checked program, the iteration count of each loop around this place, and the invocation's instructions.
    iterations: Vec<Temporary>,
    steps: Option<Temporary>,
    /// What has been spent of [`limits::INLINED_SIZE`].
    size: usize,
    /// The region of each fixture that is used.
    host_regions: FxHashMap<HostData, u32>,
    /// The image and the sampler in each value that is known to hold them.
    handles: FxHashMap<Value, [image::Handle; 2]>,
    outputs: Vec<graphics::InterfaceVariable>,
    fragment: Option<graphics::Fragment>,
    controls: controls::Controls,
    addresses: kernel::Addresses,
    /// See [`Self::scratch`].
    scratch: [Option<u32>; 2],
}

impl<'m> Lowering<'m> {
    /// The instruction being lowered.
    fn current(&self) -> Inst<'m> {
        self.module
            .inst(self.builder.program().site(self.builder.site).inst)
    }

    fn invalid(&self, why: &str) -> Diagnostic {
        self.current().error(
            "invalid-instruction",
            format!("{} {why}", self.current().op()),
        )
    }

    fn ill_formed(&self) -> Diagnostic {
        self.invalid("has operands that do not fit it")
    }

    fn over_limit(&self, message: String) -> Diagnostic {
        self.current().error("limit", message)
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(format!("{what} is not supported")).at(self.current().location())
    }

    fn view<V: spirula_binary::view::View<'m>>(&self) -> Result<V> {
        self.current().view().ok_or_else(|| self.ill_formed())
    }

    fn spend(&mut self, size: usize) -> Result<()> {
        self.size += size;
        match self.size + self.builder.program().code().len() > limits::INLINED_SIZE {
            true => Err(self.over_limit(format!(
                "inlined, the shader is over the limit of {}",
                limits::INLINED_SIZE
            ))),
            false => Ok(()),
        }
    }

    /// Makes `inst` the instruction being lowered.
    fn enter(&mut self, inst: InstId) {
        self.builder.add_site(Site {
            inst,
            caller: self.calls.last().and_then(|call| call.1),
        });
    }

    /// Lowers one instruction that does not end a block.
    fn instruction(&mut self, id: InstId) -> Result<()> {
        let inst = self.module.inst(id);
        let result = self.controlled(|this| this.result(inst))?;
        self.define(inst, result)
    }

    fn result(&mut self, inst: Inst<'m>) -> Result<Lowered> {
        if self.controls.has_bfloats
            && let Some(leaves) = self.bfloat()?
        {
            return Ok(leaves.into());
        }
        if self.is_kernel()
            && let Some(result) = self.pointer_operation(inst.op(), inst.arguments())?
        {
            return Ok(result);
        }
        Ok(match (inst.op(), inst.op().class()) {
            (Op::FunctionCall, _) => self.call()?,
            (op, _) if op.is_ext_inst() => self.extended()?,
            (Op::Undef, _) => self
                .constant(self.result_type()?, &Constant::Undefined)?
                .into(),
            (Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT, _) => {
                self.value(self.argument(0)?)?
            }
            (Op::ImageTexelPointer, _) | (_, Some(Class::Image)) => self.image()?,
            (op @ (Op::DemoteToHelperInvocation | Op::IsHelperInvocationEXT), _) => {
                self.helper_instruction(op)?.into()
            }
            (op, _) if cooperative::INSTRUCTIONS.contains(&op) => self.cooperative(op)?.into(),
            (_, Some(Class::Derivative)) => self.derivative()?.into(),
            (_, Some(Class::Memory)) => self.memory()?,
            (_, Some(Class::Atomic | Class::Barrier)) => self.synchronisation()?.into(),
            (_, Some(Class::NonUniform | Class::Group)) => self.group()?.into(),
            (_, Some(Class::Composite)) => self.composite()?.into(),
            (
                _,
                Some(
                    Class::Arithmetic
                    | Class::Bit
                    | Class::RelationalAndLogical
                    | Class::Conversion,
                ),
            ) => self.arithmetic()?.into(),
            (op, _) => return Err(self.unsupported(op)),
        })
    }

    /// Gives an instruction's result its value, which must have the scalars that its type has.
    fn define(&mut self, inst: Inst<'m>, value: Lowered) -> Result<()> {
        if let Lowered::Leaves(leaves) = &value
            && let Some(ty) = inst.result_type()
        {
            let widths = self.widths(ty)?;
            self.builder.ill_formed |= !leaves
                .iter()
                .map(|&leaf| self.builder.width(leaf))
                .eq(widths);
            self.spend(leaves.len())?;
        }
        if self.builder.ill_formed {
            return Err(self.ill_formed());
        }
        let Some(id) = inst.result() else {
            return Ok(());
        };
        self.values.insert(id, value);
        if self.options.checked && self.options.trace == Trace::Values {
            let always = self.builder.boolean(true);
            let leaves = self.leaves(id)?;
            self.builder.effect(
                StmtKind::Event(Event::Result(id)),
                &[&[always], &leaves[..]].concat(),
            );
        }
        Ok(())
    }

    fn extended(&mut self) -> Result<Lowered> {
        let ext = self
            .module
            .ext_inst(self.current())
            .ok_or_else(|| self.ill_formed())?;
        match (ext.set, ext.operands) {
            (ExtSet::Glsl, operands) => {
                Ok(self.glsl(GlslOp(ext.opcode), ext.name(), operands)?.into())
            }
            (ExtSet::OpenCl, operands) => Ok(self
                .opencl(OpenClOp(ext.opcode), ext.name(), operands)?
                .into()),
            (ExtSet::AmdShaderBallot, operands) => Ok(self
                .amd_ballot(AmdShaderBallotOp(ext.opcode), operands)?
                .into()),
            (ExtSet::AmdTrinaryMinMax, words) => Ok(self
                .amd_trinary(AmdTrinaryMinMaxOp(ext.opcode), words)?
                .into()),
            (ExtSet::DebugPrintf, [format, arguments @ ..]) => self.print(*format, arguments),
            (set, _) => Err(self.unsupported(format!("{} of {}", ext.name(), set.name()))),
        }
    }

    fn print(&mut self, format: u32, arguments: &[u32]) -> Result<Lowered> {
        let text = self
            .module
            .string(self.id(format)?)
            .ok_or_else(|| self.ill_formed())?
            .into_owned();
        let mut leaves = Vec::new();
        let mut types = Vec::new();
        for &word in arguments {
            let scalars = self.leaves(self.id(word)?)?;
            types.push(PrintArgument {
                scalar: self.scalar_of(self.id(word)?)?,
                components: scalars.len() as u32,
            });
            leaves.extend_from_slice(&scalars);
        }
        let format = self.builder.add_format(PrintFormat {
            text,
            arguments: types,
            strings: None,
        });
        let print = StmtKind::Print(format);
        let prints = self.is_real();
        self.only_if(prints, &[], |this| {
            this.builder.effect(print, &leaves);
            Vec::new()
        });
        Ok(Vec::new().into())
    }

    fn id(&self, word: u32) -> Result<Id> {
        Id::new(word).ok_or_else(|| self.ill_formed())
    }

    /// The id with this index after the current instruction's result.
    fn argument(&self, index: usize) -> Result<Id> {
        self.id(self.current().arguments().get(index).copied().unwrap_or(0))
    }

    fn result_type(&self) -> Result<TypeId> {
        self.current()
            .result_type()
            .ok_or_else(|| self.ill_formed())
    }

    fn type_of(&self, id: Id) -> Result<TypeId> {
        self.module
            .type_of(id)
            .ok_or_else(|| self.invalid(&format!("uses {id}, which is not a value")))
    }

    /// The layout of a type that is held in values.
    fn value_layout(&mut self, ty: TypeId) -> Result<Arc<Layout>> {
        let layout = self.layouts.of(ty)?;
        if layout.leaves > limits::SCALARS_IN_VALUE {
            let count = layout.leaves;
            let limit = limits::SCALARS_IN_VALUE;
            return Err(self.over_limit(format!(
                "a value of {count} scalars is over the limit of {limit}"
            )));
        }
        Ok(layout)
    }

    /// The width of each leaf of a type.
    fn widths(&mut self, ty: TypeId) -> Result<Vec<Width>> {
        let mut widths = Vec::new();
        if !matches!(self.module.ty(ty), spirula_ir::Type::Void) {
            self.value_layout(ty)?
                .each_scalar(0, &mut |_, width| widths.push(width));
        }
        Ok(widths)
    }

    /// The type of the first scalar of a value.
    fn scalar_of(&mut self, id: Id) -> Result<Scalar> {
        let mut layout = self.layouts.of(self.type_of(id)?)?;
        loop {
            if let Shape::Scalar(scalar) = layout.shape {
                return Ok(scalar);
            }
            layout = layout.part(0).ok_or_else(|| self.ill_formed())?.1.clone();
        }
    }

    /// The width of the current instruction's first result, and how many it has.
    fn result_shape(&mut self) -> Result<(Width, usize)> {
        let widths = self.widths(self.result_type()?)?;
        Ok((
            *widths.first().ok_or_else(|| self.ill_formed())?,
            widths.len(),
        ))
    }

    fn value(&mut self, id: Id) -> Result<Lowered> {
        if let Some(known) = self.values.get(id) {
            return Ok(known.clone());
        }
        let ty = self.type_of(id)?;
        let constants = self.constants;
        let Some(constant) = constants.get(id) else {
            self.layouts.of(ty)?;
            return Err(match self.module.def_inst(id).map(Inst::op) {
                Some(op) if op.is_constant() => {
                    self.unsupported(format!("the {op} that defines {id}"))
                }
                _ => self.invalid(&format!("uses {id} where it is not defined")),
            });
        };
        let value = Lowered::from(self.constant(ty, constant)?);
        self.values.insert(id, value.clone());
        Ok(value)
    }

    fn leaves(&mut self, id: Id) -> Result<Leaves> {
        Ok(match self.value(id)? {
            Lowered::Leaves(leaves) => leaves,
            Lowered::Pointer(pointer) if self.is_kernel() => self.physical_address(&pointer).into(),
            Lowered::Pointer(pointer) => Rc::new([self.address(&pointer)]),
        })
    }

    /// The leaves of each id in `words`, none of which is empty.
    fn operands(&mut self, words: &[u32]) -> Result<Vec<Leaves>> {
        let operands = words
            .iter()
            .map(|&word| self.leaves(self.id(word)?))
            .collect::<Result<Vec<_>>>()?;
        if operands.iter().any(|leaves| leaves.is_empty()) {
            Err(self.ill_formed())
        } else {
            Ok(operands)
        }
    }

    fn scalar(&mut self, id: Id) -> Result<Value> {
        if let [one] = self.leaves(id)?[..] {
            Ok(one)
        } else {
            Err(self.ill_formed())
        }
    }

    /// An operand that must be a constant, such as a scope.
    fn number(&self, id: Id) -> Result<u32> {
        let bits = self
            .constants
            .bits(id)
            .and_then(|bits| bits.try_into().ok());
        bits.ok_or_else(|| self.invalid(&format!("needs a constant where it has {id}")))
    }

    fn constant(&mut self, ty: TypeId, constant: &Constant) -> Result<Vec<Value>> {
        let layout = self.value_layout(ty)?;
        let mut leaves = Vec::new();
        self.spend(layout.leaves as usize)?;
        self.add_constant(&layout, constant, &mut leaves)
            .ok_or_else(|| self.ill_formed())?;
        Ok(leaves)
    }

    fn add_constant(
        &mut self,
        layout: &Layout,
        constant: &Constant,
        leaves: &mut Vec<Value>,
    ) -> Option<()> {
        match (&layout.shape, constant) {
            _ if layout.leaves == 0 => {}
            (Shape::Scalar(_) | Shape::Pointer(_), Constant::Undefined) => {
                layout.each_scalar(0, &mut |_, width| leaves.push(self.undefined(width)))
            }
            (Shape::Scalar(_) | Shape::Pointer(_), _) => {
                let bits = constant.bits()?;
                layout.each_scalar(0, &mut |_, width| {
                    leaves.push(self.builder.constant(width, bits))
                })
            }
            _ => {
                for (n, (_, part)) in (0..).map_while(|n| Some((n, layout.part(n)?))) {
                    // A kernel's compiler pads with undefined parts, computes with them and stores them.
                    let given =
                        constant.part(if self.is_cooperative(layout.ty) { 0 } else { n })?;
                    let given =
                        Some(given).filter(|&it| !self.is_kernel() || *it != Constant::Undefined);
                    self.add_constant(part, given.unwrap_or(&Constant::Null), leaves)?;
                }
            }
        }
        Some(())
    }

    /// A scalar that was given no value, which is zero.
    fn undefined(&mut self, width: Width) -> Value {
        self.undefined_from(Origin::Undef(self.builder.site), width)
    }

    fn undefined_from(&mut self, origin: Origin, width: Width) -> Value {
        if !self.options.checked {
            return self.builder.constant(width, 0);
        }
        let origin = self.builder.add_origin(origin);
        self.builder.undefined(width, origin)
    }

    /// `value`, which the specification leaves undefined where `condition` holds. `why` completes "undefined because".
    fn undefined_if(
        &mut self,
        value: Value,
        why: &'static str,
        condition: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        if !self.options.checked {
            return value;
        }
        let condition = condition(&mut self.builder);
        let origin = self
            .builder
            .add_origin(Origin::Result(self.builder.site, why));
        self.builder.value(
            StmtKind::Taint(origin),
            self.builder.width(value),
            &[value, condition],
        )
    }

    /// Notes that an undefined `value` would do harm here.
    fn demand(&mut self, value: Value, sink: Sink) {
        if self.options.checked {
            // A helper invocation writes nothing.
            let harms = if matches!(sink, Sink::Output | Sink::Image) {
                self.is_real()
            } else {
                self.builder.boolean(true)
            };
            let value = lane!(self.builder, Select(harms, value, 0));
            self.builder.effect(StmtKind::Demand(sink), &[value]);
        }
    }

    /// Applies `each` to one component of every operand at a time. A scalar goes with all of a vector's components.
    fn map<const N: usize>(
        &mut self,
        operands: [&[Value]; N],
        mut each: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Vec<Value> {
        let count = operands
            .iter()
            .map(|leaves| leaves.len())
            .max()
            .unwrap_or(0);
        (0..count)
            .map(|n| each(self, operands.map(|leaves| leaves[n % leaves.len()])))
            .collect()
    }
}
