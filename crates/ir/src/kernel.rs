//! The arguments of a kernel, and the names that its source gives to things.

use std::borrow::Cow;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_spec::{AccessQualifier, Decoration, FunctionParameterAttribute, Op, StorageClass};

use crate::reflect::{Count, EntryPoint, Image, Resource, ResourceKind};
use crate::{InstId, Layout, Layouts, Module, Section, Type};

/// How the host gives an [`Argument`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// As a buffer of global memory.
    Global,
    /// As a buffer of constant memory.
    Constant,
    /// As the size of some local memory.
    Local,
    /// As the bytes of a number, a vector or a struct.
    Value,
    /// As an image of this type.
    Image(Image),
    /// As a sampler.
    Sampler,
}

/// A parameter of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// Its `OpFunctionParameter`.
    pub id: Id,
    /// Its place among the parameters, from 0.
    pub index: u32,
    /// Its name.
    pub name: Option<String>,
    /// How it is given.
    pub kind: ArgumentKind,
    /// The parameter's type.
    pub ty: TypeId,
    /// The value's layout, or for a pointer that of a runtime array of what it points to.
    pub layout: Arc<Layout>,
}

impl Argument {
    /// The arguments of `entry`.
    pub fn all(
        module: &Module,
        entry: &EntryPoint,
        layouts: &mut Layouts<'_>,
    ) -> Result<Vec<Self>> {
        let Some(function) = module.def(module.kernel_body(entry.function)) else {
            return Ok(Vec::new());
        };
        module
            .parameters(function)
            .filter_map(|inst| module.inst(inst).view::<view::FunctionParameter>())
            .zip(0..)
            .map(|(parameter, index)| Self::new(module, layouts, parameter, index))
            .collect()
    }

    fn new(
        module: &Module,
        layouts: &mut Layouts<'_>,
        parameter: view::FunctionParameter,
        index: u32,
    ) -> Result<Self> {
        let id = parameter.result;
        let ty = parameter.result_type;
        let (kind, layout) = match (module.ty(ty), module.pointee(ty)) {
            (_, Some(pointee)) if module.is_by_value(id) => {
                (ArgumentKind::Value, layouts.of(pointee)?)
            }
            (Type::Pointer { class, .. }, _) => {
                let kind = pointer_kind(class).map_err(|error| error.at(module.location_of(id)))?;
                (kind, layouts.of_pointed_to_array(ty)?)
            }
            (Type::Opaque(Op::TypeSampler), _) => (ArgumentKind::Sampler, layouts.of(ty)?),
            _ => match describe_image(module, ty) {
                Some(image) => (ArgumentKind::Image(image), layouts.of(ty)?),
                None => (ArgumentKind::Value, layouts.of(ty)?),
            },
        };
        let name = module.source_name(id).map(String::from);
        Ok(Self {
            id,
            index,
            name,
            kind,
            ty,
            layout,
        })
    }

    /// The argument as a resource in set 0, whose binding is its index. Local memory is not one.
    pub fn resource(&self) -> Option<Resource> {
        let kind = match self.kind {
            ArgumentKind::Local => return None,
            ArgumentKind::Global => ResourceKind::StorageBuffer,
            ArgumentKind::Constant | ArgumentKind::Value => ResourceKind::UniformBuffer,
            ArgumentKind::Image(_) => ResourceKind::Opaque(Op::TypeImage),
            ArgumentKind::Sampler => ResourceKind::Opaque(Op::TypeSampler),
        };
        let mut resource = Resource::of_kernel(
            self.id,
            self.name.clone(),
            kind,
            Some(self.index),
            &self.layout,
        );
        if let ArgumentKind::Image(image) = self.kind {
            resource.image = Some(image);
            resource.writable = image.storage;
        }
        if let ResourceKind::Opaque(_) = kind {
            resource.layout = None;
        }
        Some(resource)
    }
}

fn pointer_kind(class: StorageClass) -> Result<ArgumentKind> {
    match class {
        StorageClass::CrossWorkgroup => Ok(ArgumentKind::Global),
        StorageClass::UniformConstant => Ok(ArgumentKind::Constant),
        StorageClass::Workgroup => Ok(ArgumentKind::Local),
        _ => Err(Diagnostic::unsupported(format!(
            "a kernel's argument that points to {class} storage is not supported"
        ))),
    }
}

/// A kernel's image type states its access, and not what reading it gives.
fn describe_image(module: &Module, ty: TypeId) -> Option<Image> {
    let image = module.def_view::<view::TypeImage>(ty.id())?;
    Some(Image {
        dim: image.dim,
        arrayed: image.arrayed != 0,
        multisampled: image.ms != 0,
        storage: image.access_qualifier != Some(AccessQualifier::ReadOnly),
        format: image.image_format,
        scalar: None,
    })
}

/// The argument as messages call it, such as ``argument 2 (`count`)``.
impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "argument {}", self.index)?;
        if let Some(name) = &self.name {
            write!(f, " (`{name}`)")?;
        }
        Ok(())
    }
}

impl Resource {
    /// A kernel's argument; or, with no binding, its module's variable in global memory.
    #[doc(hidden)]
    pub fn of_kernel(
        variable: Id,
        name: Option<String>,
        kind: ResourceKind,
        binding: Option<u32>,
        layout: &Arc<Layout>,
    ) -> Self {
        Self {
            variable,
            name,
            kind,
            set: 0,
            binding,
            count: Count::Single,
            ty: layout.ty,
            layout: Some(layout.clone()),
            image: None,
            readable: true,
            writable: kind == ResourceKind::StorageBuffer,
        }
    }
}

impl Module {
    /// Whether a parameter is a pointer to the callee's own copy of the argument.
    #[doc(hidden)]
    pub fn is_by_value(&self, parameter: Id) -> bool {
        let by_value = [FunctionParameterAttribute::ByVal.0];
        self.decorations(parameter).any(|decorated| {
            decorated.decoration == Decoration::FuncParamAttr && decorated.parameters == by_value
        })
    }

    /// The function with a kernel's code. Translators make an entry point that only calls that, and
    /// has no names or lines.
    #[doc(hidden)]
    pub fn kernel_body(&self, entry: Id) -> Id {
        self.wrapped_function(entry).unwrap_or(entry)
    }

    /// The function that `wrapper` hands its parameters to, if that is all it does.
    fn wrapped_function(&self, wrapper: Id) -> Option<Id> {
        let parameter_ids = |function| {
            self.parameters(function)
                .filter_map(|inst| self.result(inst))
        };
        let wrapper = self.def(wrapper)?;
        let mut code = self.children(self.blocks(wrapper).next()?);
        let call = self.inst(code.next()?).view::<view::FunctionCall>()?;
        let returns_at_once = self.op(code.next()?) == Op::Return;
        let passes_all = call.arguments.eq(parameter_ids(wrapper));
        let passes_alike = parameter_ids(wrapper)
            .zip(parameter_ids(self.def(call.function)?))
            .all(|(outer, inner)| self.is_by_value(outer) == self.is_by_value(inner));
        (returns_at_once && passes_all && passes_alike).then_some(call.function)
    }

    /// The name of a kernel's variable or parameter, which compilers often leave to the debug
    /// information.
    #[doc(hidden)]
    pub fn source_name(&self, id: Id) -> Option<Cow<'_, str>> {
        let debug_name = match self.function_of(self.def(id)?) {
            Some(function) => self.local_debug_name(function, id),
            None => self.global_debug_name(id),
        };
        debug_name
            .or_else(|| self.name(id))
            .filter(|name| !name.is_empty())
    }

    fn global_debug_name(&self, variable: Id) -> Option<Cow<'_, str>> {
        self.section(Section::Globals)
            .filter_map(|inst| self.ext_inst(self.inst(inst)))
            .find(|ext| ext.id("Variable") == Some(variable))?
            .string("Name")
    }

    /// The name that the debug information gives to `id`, or else to the variable that it is first
    /// stored in.
    fn local_debug_name(&self, function: InstId, id: Id) -> Option<Cow<'_, str>> {
        let code = || self.subtree(function).map(|inst| self.inst(inst));
        let declared_name = |id: Id| {
            let declaration = code()
                .filter_map(|inst| self.ext_inst(inst))
                .find(|ext| ext.id("Variable").or(ext.id("Value")) == Some(id))?;
            declaration.follow("Local Variable")?.string("Name")
        };
        declared_name(id).or_else(|| {
            let mut stores = code().filter_map(|inst| inst.view::<view::Store>());
            declared_name(stores.find(|store| store.object == id)?.pointer)
        })
    }
}
