//! The lane program: a flat list of scalar statements, each applied to many invocations at once.
//!
//! An invocation's place in such a vector is its *lane*. Statements run in order, each for the
//! *active* lanes. A [`StmtKind::Jump`] makes some lanes inactive, and they wait at a later
//! [`StmtKind::Label`]; a [`StmtKind::Repeat`] sends the active lanes back to their
//! [`StmtKind::Loop`]. The earliest waiting statement always runs first, and blocks stand in
//! structured order, so lanes that have diverged reconverge as soon as they can.
//!
//! Invariants, which [`verify`](crate::verify()) tests:
//! - Values are in SSA form. Labels and loops have parameters in place of phi nodes.
//! - A value is not used outside the loop that defines it.
//! - Nothing falls into a label, loops nest, and a loop is entered only at its top.
//! - Every operation is total, so a pure one may also run for inactive lanes.

mod event;
mod kernel;
mod memory;
pub mod operands;
mod print_format;
mod stmt;

use spirula_ir::InstId;
use spirula_ir::reflect::Resource;
use spirula_ir::scalar::Width;
use spirula_spec::ExecutionModel;

pub use self::event::{Event, Origin, Sink};
pub use self::kernel::{FIRST_BYTE, GlobalVariable, Kernel, MARGIN};
pub use self::memory::{Access, AtomicOp, Backing, Barrier, Region, Scope, Space};
pub use self::print_format::{ConstantBytes, PrintArgument, PrintFormat};
pub use self::stmt::{Input, Span, Stmt, StmtKind, SubgroupOp, Values};
use crate::Interface;

macro_rules! index_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// Its index in a dense table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index_types! {
    /// An SSA value, which holds one scalar for each lane.
    Value;
    /// A place where lanes wait.
    Label;
    /// Names a [`Site`].
    SiteId;
}

/// Where a statement came from: an instruction of the module, in one chain of inlined calls.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The instruction.
    pub inst: InstId,
    /// The call that it was inlined at.
    pub caller: Option<SiteId>,
}

/// How a value is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// It has these bits in every lane.
    Constant(u64),
    /// It is zero, but counts as never written; the number is its [origin](Program::origin). Such
    /// values exist only until the shadow pass has instrumented a checked program.
    Undefined(u32),
    /// It is the result of a statement.
    Computed,
}

/// A value's entry in its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueData {
    pub width: Width,
    pub def: Def,
}

/// How a checked program's shadow regions mirror its private and workgroup regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ShadowLayout {
    /// The shadow of region `n` is region `first_region + n`.
    pub first_region: u32,
    /// The bytes that one word of a shadow region stands for.
    pub granule: u32,
}

/// The word in which a checked program notes whether some bytes of memory are defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShadowWord {
    /// The shadow region, which is in the same [`Space`] as the bytes.
    pub allocation: u32,
    /// The word's byte offset in that region.
    pub offset: u64,
    /// What the word holds if the bytes are defined.
    pub when_defined: u32,
}

/// A shader as lane code. It is made by a [`Builder`](crate::build::Builder), and other crates
/// cannot change its code afterwards.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) code: Vec<Stmt>,
    pub(crate) values: Vec<ValueData>,
    /// For each value, a number that it cannot exceed. Values past the end have no known bound.
    pub(crate) bounds: Vec<u64>,
    pub(crate) label_count: u32,
    pub(crate) regions: Vec<Region>,
    pub(crate) resources: Vec<Resource>,
    pub(crate) sites: Vec<Site>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) formats: Vec<PrintFormat>,
    pub(crate) model: Option<ExecutionModel>,
    pub(crate) interface: Interface,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) subgroup_size: u32,
    pub(crate) checked: bool,
    pub(crate) vulkan_memory_model: bool,
    pub(crate) kernel: Option<Kernel>,
    /// The sites whose loops are not to be unrolled, ascending.
    pub(crate) rolled_loops: Vec<SiteId>,
    /// Set by the shadow pass.
    pub(crate) shadows: Option<ShadowLayout>,
}

impl Program {
    /// An origin's number is an allocation if it is below this, and otherwise this plus an index in
    /// the program's list of origins.
    pub(crate) const FIRST_LISTED_ORIGIN: u32 = 1 << 24;

    /// The statements.
    pub fn code(&self) -> &[Stmt] {
        &self.code
    }

    /// Every value.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    /// A value's width.
    #[inline]
    pub fn width(&self, value: Value) -> Width {
        self.values[value.index()].width
    }

    /// How a value is defined.
    #[inline]
    pub(crate) fn def(&self, value: Value) -> Def {
        self.values[value.index()].def
    }

    /// A value's bits, if it is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Constant(bits) => Some(bits),
            Def::Undefined(_) | Def::Computed => None,
        }
    }

    /// A number that no invocation's value exceeds, unsigned. It follows from the operations alone
    /// and not from any branch, so it also holds for inactive lanes that compute the value.
    pub fn upper_bound(&self, value: Value) -> u64 {
        match self.bounds.get(value.index()) {
            Some(&bound) => bound,
            None => self.width(value).mask(),
        }
    }

    /// The variables in memory, by allocation. The engine numbers the elements of descriptor arrays
    /// after these.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// What the host must supply.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Where a statement came from.
    pub fn site(&self, site: SiteId) -> Site {
        self.sites[site.index()]
    }

    /// What the number in an [`Event::Undefined`] stands for.
    pub fn origin(&self, number: u32) -> Origin {
        let index = number.checked_sub(Self::FIRST_LISTED_ORIGIN);
        let listed = index.and_then(|index| self.origins.get(index as usize));
        listed.copied().unwrap_or(Origin::Variable(number))
    }

    /// Where a checked program notes whether a byte of a private or workgroup region is defined.
    pub fn shadow(&self, region: u32, offset: u64) -> Option<ShadowWord> {
        let layout = self.shadows?;
        if region >= layout.first_region {
            return None;
        }
        let is_zeroed = self.regions[region as usize].zeroed;
        Some(ShadowWord {
            allocation: layout.first_region + region,
            offset: offset / u64::from(layout.granule) * 4,
            when_defined: if is_zeroed { 0 } else { region },
        })
    }

    /// The formats of [`StmtKind::Print`].
    pub fn formats(&self) -> &[PrintFormat] {
        &self.formats
    }

    /// Its stage.
    pub fn model(&self) -> ExecutionModel {
        self.model.unwrap_or(ExecutionModel::GLCompute)
    }

    /// Whether it is a stage of a draw.
    pub fn is_graphics(&self) -> bool {
        matches!(
            self.model(),
            ExecutionModel::Vertex | ExecutionModel::Fragment
        )
    }

    /// What a stage of a draw needs of the stages around it. Unless it is checked, a fragment
    /// program takes spans of any length.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The same, for the lowering to trim once the passes have shown what the program reads.
    pub fn interface_mut(&mut self) -> &mut Interface {
        &mut self.interface
    }

    /// The workgroup's size along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    /// The place in its workgroup of the invocation with this `LocalInvocationIndex`.
    pub fn local_id(&self, index: u32) -> [u32; 3] {
        let [x, y, _] = self.workgroup_size;
        [index % x, index / x % y, index / (x * y)]
    }

    /// The invocations in a full subgroup.
    pub fn subgroup_size(&self) -> u32 {
        self.subgroup_size
    }

    /// Whether it was lowered for an observer.
    pub fn is_checked(&self) -> bool {
        self.checked
    }

    /// Whether the module declares the Vulkan memory model, and not an older one.
    pub fn has_vulkan_memory_model(&self) -> bool {
        self.vulkan_memory_model
    }

    /// Its arguments and addresses, if it was lowered from a kernel.
    pub fn kernel(&self) -> Option<&Kernel> {
        self.kernel.as_ref()
    }

    /// The region that a statement accesses, if it is an access and its allocation is a constant.
    pub fn fixed_region(&self, stmt: &Stmt) -> Option<usize> {
        if stmt.kind.access()?.space == Space::Device {
            return None;
        }
        let region = self.constant(stmt.args[Access::ALLOCATION])? as usize;
        (region < self.regions.len()).then_some(region)
    }

    /// The width of what an access reads or writes.
    pub fn access_width(&self, stmt: &Stmt) -> Width {
        match stmt.results.first() {
            Some(&result) => self.width(result),
            None => self.width(stmt.args[Access::DATA]),
        }
    }

    /// Whether it has the tables that point into a module. One that was read from text has none.
    pub(crate) fn has_module(&self) -> bool {
        !self.sites.is_empty()
    }

    pub(crate) fn new_value(&mut self, width: Width, def: Def) -> Value {
        self.values.push(ValueData { width, def });
        Value(self.values.len() as u32 - 1)
    }
}
