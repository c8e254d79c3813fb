//! What a module offers and needs: its entry points, the resources that each uses, and its specialisation constants.

mod whole;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_spec::{
    BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass,
};

pub use whole::{Reflection, Slot, Stage, Variable};

use crate::{Constants, InstId, Layout, Layouts, Module, Scalar, Section, Shape, Type};

/// Bounds the search through arrays of descriptors, which in an invalid module may hold themselves.
const MAX_DIMENSIONS: usize = 256;

/// An entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub model: ExecutionModel,
    /// Its function.
    pub function: Id,
    /// The variables that it lists.
    pub interface: Vec<Id>,
    /// Its execution modes, each with the words of its parameters.
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
    /// Its `OpEntryPoint`.
    pub inst: InstId,
}

/// What a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceKind {
    /// A storage buffer.
    StorageBuffer,
    /// A uniform buffer.
    UniformBuffer,
    /// The push constants.
    PushConstants,
    /// An image, a sampler or another opaque object, by its type's opcode.
    Opaque(Op),
}

/// How many descriptors a [`Resource`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// One, and it is not an array.
    Single,
    /// An array of this many, counting all the elements of an array of arrays.
    Fixed(u32),
    /// An array whose length the host chooses.
    Runtime,
}

/// A variable that the host supplies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resource {
    /// The variable.
    pub variable: Id,
    /// Its name, or else its type's.
    pub name: Option<String>,
    /// What it is.
    pub kind: ResourceKind,
    /// Its descriptor set, which is 0 if it states none.
    pub set: u32,
    /// Its binding.
    pub binding: Option<u32>,
    /// How many descriptors it has.
    pub count: Count,
    /// The type of one descriptor.
    pub ty: TypeId,
    /// The layout of one buffer.
    pub layout: Option<Arc<Layout>>,
    /// The type of an image, with a sampler or without.
    pub image: Option<Image>,
    /// Whether its declaration lets the shader read it.
    pub readable: bool,
    /// Whether its declaration lets the shader write it.
    pub writable: bool,
}

/// The type of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its dimensions.
    pub dim: Dim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether each texel has several samples.
    pub multisampled: bool,
    /// Whether it is read and written without a sampler.
    pub storage: bool,
    /// Its format, which may be `Unknown`.
    pub format: ImageFormat,
    /// What reading it gives.
    pub scalar: Option<Scalar>,
}

/// A specialisation constant that the host can set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpecConstant {
    /// The constant.
    pub id: Id,
    /// Its `SpecId`, which others may share.
    pub spec_id: u32,
    /// Its name.
    pub name: Option<String>,
    /// Its type.
    pub ty: Scalar,
    /// The bits that it has unless it is set.
    pub default: u64,
}

/// The module's entry points.
pub fn entry_points(module: &Module) -> Vec<EntryPoint> {
    let mut modes = FxHashMap::<u32, Vec<_>>::default();
    for inst in module.section(Section::ExecutionModes) {
        if let [function, mode, parameters @ ..] = module.inst(inst).arguments() {
            modes
                .entry(*function)
                .or_default()
                .push((ExecutionMode(*mode), parameters.to_vec()));
        }
    }
    let entry_point = |inst| {
        let view::EntryPoint {
            execution_model: model,
            entry_point: function,
            name,
            interface,
        } = module.inst(inst).view()?;
        let modes = modes.get(&function.get()).cloned().unwrap_or_default();
        Some(EntryPoint {
            name: name.to_str().into(),
            model,
            function,
            interface: interface.collect(),
            modes,
            inst,
        })
    };
    module
        .section(Section::EntryPoints)
        .filter_map(entry_point)
        .collect()
}

/// The entry point called `name`, or with no name the only one. A compute shader wins over another stage's namesake.
pub fn entry_point(module: &Module, name: Option<&str>) -> Result<EntryPoint> {
    choose_entry_point(entry_points(module), name)
}

/// The same among those of one stage.
pub fn stage_entry_point(
    module: &Module,
    name: Option<&str>,
    model: ExecutionModel,
) -> Result<EntryPoint> {
    match Vec::from_iter(
        entry_points(module)
            .into_iter()
            .filter(|entry| entry.model == model),
    ) {
        all if all.is_empty() => Err(Diagnostic::error(
            "no-entry-point",
            format!("the module has no {model} entry point"),
        )),
        all => choose_entry_point(all, name),
    }
}

fn choose_entry_point(all: Vec<EntryPoint>, name: Option<&str>) -> Result<EntryPoint> {
    let named = all
        .iter()
        .filter(|entry| name.map_or(all.len() == 1, |name| entry.name == name));
    if let Some(entry) = named.min_by_key(|entry| entry.model != ExecutionModel::GLCompute) {
        return Ok(entry.clone());
    }
    let choices = Vec::from_iter(
        all.iter()
            .map(|entry| format!("`{}` ({})", entry.name, entry.model)),
    )
    .join(", ");
    Err(match name {
        _ if all.is_empty() => Diagnostic::error("no-entry-point", "the module has no entry point"),
        Some(name) => Diagnostic::usage(
            "no-entry-point",
            format!("there is no entry point `{name}`; the module has {choices}"),
        ),
        None => Diagnostic::usage(
            "no-entry-point",
            format!("the module has several entry points: {choices}"),
        ),
    })
}

/// The module's specialisation constants that have a `SpecId`.
pub fn spec_constants(module: &Module) -> Vec<SpecConstant> {
    let declared = module
        .section(Section::Globals)
        .map(|inst| module.inst(inst));
    let describe = |inst: spirula_binary::Inst<'_>| {
        let id = inst.result()?;
        let ty = module.scalar(inst.result_type()?)?;
        let spec_id = module.decoration_value(id, Decoration::SpecId)?;
        let name = module.name(id).map(String::from);
        Some(SpecConstant {
            id,
            spec_id,
            name,
            ty,
            default: module.literal_bits(inst)?,
        })
    };
    declared
        .filter(|inst| inst.op().is_spec_constant())
        .filter_map(describe)
        .collect()
}

/// The constant that is decorated as `WorkgroupSize`.
fn workgroup_size_constant(module: &Module) -> Option<Id> {
    let constants = module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst).is_constant());
    let mut ids = constants.filter_map(|inst| module.inst(inst).result());
    ids.find(|&id| {
        module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0)
    })
}

impl EntryPoint {
    /// The parameters of one of its execution modes.
    pub fn mode(&self, mode: ExecutionMode) -> Option<&[u32]> {
        self.modes
            .iter()
            .find(|stated| stated.0 == mode)
            .map(|stated| &stated.1[..])
    }

    /// Its workgroup size. A `WorkgroupSize` constant overrides `LocalSize` and `LocalSizeId`.
    pub fn workgroup_size(&self, module: &Module, constants: &Constants) -> Option<[u32; 3]> {
        let built_in = workgroup_size_constant(module).and_then(|id| constants.get(id));
        let axis = |n: usize| match (built_in, self.mode(ExecutionMode::LocalSizeId)) {
            (Some(size), _) => size.part(n as u32)?.bits()?.try_into().ok(),
            (_, Some(ids)) => constants.bits(Id::new(*ids.get(n)?)?)?.try_into().ok(),
            _ => self.mode(ExecutionMode::LocalSize)?.get(n).copied(),
        };
        Some([axis(0)?, axis(1)?, axis(2)?])
    }

    /// The `SpecId` that sets each axis of its workgroup size, where one does so directly.
    pub fn workgroup_size_ids(&self, module: &Module) -> [Option<u32>; 3] {
        let built_in = workgroup_size_constant(module).and_then(|id| module.def_inst(id));
        let axes = built_in
            .map(|size| size.arguments())
            .or(self.mode(ExecutionMode::LocalSizeId))
            .unwrap_or_default();
        [0, 1, 2].map(|n| module.decoration_value(Id::new(*axes.get(n)?)?, Decoration::SpecId))
    }

    /// Its function and every function that it may call.
    pub fn functions(&self, module: &Module) -> Vec<InstId> {
        let mut found = Vec::from_iter(module.def(self.function));
        let mut seen = FxHashSet::from_iter([self.function]);
        let mut next = 0;
        while let Some(&function) = found.get(next) {
            let calls = module
                .subtree(function)
                .filter_map(|inst| module.inst(inst).view::<view::FunctionCall>());
            found.extend(
                calls
                    .filter(|call| seen.insert(call.function))
                    .filter_map(|call| module.def(call.function)),
            );
            next += 1;
        }
        found
    }

    /// The module-scope variables that its code refers to, in the order of their declaration.
    pub fn variables(&self, module: &Module) -> Vec<view::Variable> {
        let code = self
            .functions(module)
            .into_iter()
            .flat_map(|function| module.subtree(function));
        let semantic = code.filter(|&inst| {
            !module
                .ext_inst(module.inst(inst))
                .is_some_and(|ext| ext.set.is_debug_info())
        });
        let is_global = |&id: &Id| {
            module
                .def(id)
                .is_some_and(|def| module.op(def) == Op::Variable && module.parent(def).is_none())
        };
        let mut used: FxHashSet<Id> = semantic
            .flat_map(|inst| module.used_ids(inst).map(|(_, id)| id))
            .filter(is_global)
            .collect();
        let mut variables = Vec::from_iter(module.views::<view::Variable>(Section::Globals));
        // An initialiser may be the address of an earlier variable.
        for variable in variables.iter().rev() {
            used.extend(
                variable
                    .initializer
                    .filter(|_| used.contains(&variable.result)),
            );
        }
        variables.retain(|variable| used.contains(&variable.result));
        variables
    }

    /// The resources that its code refers to, in the order of their declaration.
    pub fn resources(&self, module: &Module, constants: &Constants) -> Result<Vec<Resource>> {
        let mut layouts = Layouts::new(module, constants);
        let describe =
            |variable| Resource::new(module, constants, &mut layouts, &variable).transpose();
        self.variables(module)
            .into_iter()
            .filter_map(describe)
            .collect()
    }
}

impl Resource {
    /// A block also goes by its type's name, and by its member's if it has only one. This is the type under that name.
    pub fn aliased_layout(&self, wanted: &str) -> Option<&Arc<Layout>> {
        let layout = self.layout.as_ref()?;
        let Shape::Struct { name, members } = &layout.shape else {
            return None;
        };
        match &members[..] {
            [only] if only.name.as_deref() == Some(wanted) && only.offset == 0 => {
                Some(&only.layout)
            }
            _ => Some(layout).filter(|_| name.as_deref() == Some(wanted)),
        }
    }

    /// Describes `variable`, if the host supplies it.
    pub fn new(
        module: &Module,
        constants: &Constants,
        layouts: &mut Layouts<'_>,
        variable: &view::Variable,
    ) -> Result<Option<Self>> {
        let Some(mut resource) = Self::declared(module, constants, variable) else {
            return Ok(None);
        };
        resource.layout = resource
            .is_buffer()
            .then(|| layouts.of(resource.ty))
            .transpose()?;
        Ok(Some(resource))
    }

    /// All of a description but the layout.
    fn declared(module: &Module, constants: &Constants, variable: &view::Variable) -> Option<Self> {
        let id = variable.result;
        let class = variable.storage_class;
        let whole = module.pointee(variable.result_type)?;
        // An array of structs is an array of descriptors, with `Block` or without; an array of numbers is one buffer.
        let mut element = whole;
        let mut length = Some(1_u32);
        for _ in 0..MAX_DIMENSIONS {
            let Type::Array {
                element: inner,
                length: stated,
            } = module.ty(element)
            else {
                break;
            };
            length = length
                .zip(stated.and(constants.part_count(module, element)))
                .map(|(a, b)| a.saturating_mul(b));
            element = inner;
        }
        let is_descriptor = matches!(module.ty(element), Type::Struct(_) | Type::Opaque(_));
        let (ty, count) =
            match element != whole && is_descriptor && class != StorageClass::PushConstant {
                true => (element, length.map_or(Count::Runtime, Count::Fixed)),
                false => (whole, Count::Single),
            };
        let kind = match (class, module.ty(ty)) {
            (StorageClass::UniformConstant, Type::Opaque(op)) => ResourceKind::Opaque(op),
            (StorageClass::StorageBuffer, _) => ResourceKind::StorageBuffer,
            (StorageClass::Uniform, _)
                if module.has_decoration(ty.id(), Decoration::BufferBlock) =>
            {
                ResourceKind::StorageBuffer
            }
            (StorageClass::Uniform, _) => ResourceKind::UniformBuffer,
            (StorageClass::PushConstant, _) => ResourceKind::PushConstants,
            _ => return None,
        };
        let sampled = module.def_view::<view::TypeSampledImage>(ty.id());
        let image = module
            .def_view::<view::TypeImage>(sampled.map_or(ty, |sampled| sampled.image_type).id());
        let image = image.map(|image| Image {
            dim: image.dim,
            arrayed: image.arrayed != 0,
            multisampled: image.ms != 0,
            storage: image.sampled == 2 && image.dim != Dim::SubpassData,
            format: image.image_format,
            scalar: module.scalar(image.sampled_type),
        });
        let is_storage =
            kind == ResourceKind::StorageBuffer || image.is_some_and(|image| image.storage);
        // Compilers put these on the variable or on each member.
        let denies = |decoration: Decoration| {
            let members = module
                .decorations(ty.id())
                .filter(|one| one.decoration == decoration);
            let members = FxHashSet::from_iter(members.filter_map(|one| one.member)).len();
            module.has_decoration(id, decoration)
                || matches!(module.ty(ty), Type::Struct(all) if members > 0 && members == all.words().len())
        };
        Some(Self {
            variable: id,
            name: module
                .name(id)
                .or_else(|| module.name(ty.id()))
                .map(String::from),
            kind,
            set: module
                .decoration_value(id, Decoration::DescriptorSet)
                .unwrap_or(0),
            binding: module.decoration_value(id, Decoration::Binding),
            count,
            ty,
            layout: None,
            image,
            readable: !denies(Decoration::NonReadable),
            writable: is_storage && !denies(Decoration::NonWritable),
        })
    }

    fn is_buffer(&self) -> bool {
        !matches!(self.kind, ResourceKind::Opaque(_))
    }

    /// Vulkan's name for its kind of descriptor, in lower case: `storage buffer`, `combined image sampler`.
    pub fn kind_name(&self) -> &'static str {
        match (
            self.kind,
            self.image.map(|image| (image.dim, image.storage)),
        ) {
            (ResourceKind::StorageBuffer, _) => "storage buffer",
            (ResourceKind::UniformBuffer, _) => "uniform buffer",
            (ResourceKind::PushConstants, _) => "push constants",
            (_, Some((Dim::Buffer, true))) => "storage texel buffer",
            (_, Some((Dim::Buffer, false))) => "uniform texel buffer",
            (_, Some((Dim::SubpassData, _))) => "input attachment",
            (ResourceKind::Opaque(Op::TypeSampledImage), _) => "combined image sampler",
            (_, Some((_, true))) => "storage image",
            (_, Some((_, false))) => "sampled image",
            (ResourceKind::Opaque(Op::TypeSampler), _) => "sampler",
            (ResourceKind::Opaque(Op::TypeAccelerationStructureKHR), _) => "acceleration structure",
            (ResourceKind::Opaque(Op::TypeTensorARM), _) => "tensor",
            (ResourceKind::Opaque(op), _) => op.name(),
        }
    }
}
