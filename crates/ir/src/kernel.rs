//! The arguments of a kernel, and the names that its source gives to things.

use std::borrow::Cow;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Id, Result, TypeId, view};
use spirula_spec::{AccessQualifier, Decoration, FunctionParameterAttribute, Op, StorageClass};

use crate::reflect::{Count, EntryPoint, Image, Resource, ResourceKind};
use crate::{Layout, Layouts, Module, Section, Type};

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
        let parameters = module
            .def(module.kernel_body(entry.function))
            .into_iter()
            .flat_map(|function| module.parameters(function));
        let parameters =
            parameters.filter_map(|inst| module.inst(inst).view::<view::FunctionParameter>());
        parameters
            .zip(0..)
            .map(|(it, index)| Self::new(module, layouts, it.result, it.result_type, index))
            .collect()
    }

    fn new(
        module: &Module,
        layouts: &mut Layouts<'_>,
        id: Id,
        ty: TypeId,
        index: u32,
    ) -> Result<Self> {
        let (kind, layout) = match module.ty(ty) {
            Type::Pointer {
                pointee: Some(pointee),
                ..
            } if module.is_by_value(id) => (ArgumentKind::Value, layouts.of(pointee)?),
            Type::Pointer { class, .. } => {
                let kind = match class {
                    StorageClass::CrossWorkgroup => ArgumentKind::Global,
                    StorageClass::UniformConstant => ArgumentKind::Constant,
                    StorageClass::Workgroup => ArgumentKind::Local,
                    _ => {
                        let place = module
                            .def_inst(id)
                            .map(|inst| inst.location())
                            .unwrap_or_default();
                        let message = format!(
                            "a kernel's argument that points to {class} storage is not supported"
                        );
                        return Err(Diagnostic::unsupported(message).at(place));
                    }
                };
                (kind, layouts.behind(ty)?)
            }
            Type::Opaque(Op::TypeSampler) => (ArgumentKind::Sampler, layouts.of(ty)?),
            _ => {
                let image = module.def_view::<view::TypeImage>(ty.id()).map(|it| Image {
                    dim: it.dim,
                    arrayed: it.arrayed != 0,
                    multisampled: it.ms != 0,
                    storage: it.access_qualifier != Some(AccessQualifier::ReadOnly),
                    format: it.image_format,
                    scalar: None,
                });
                (
                    image.map_or(ArgumentKind::Value, ArgumentKind::Image),
                    layouts.of(ty)?,
                )
            }
        };
        Ok(Self {
            id,
            index,
            name: module.source_name(id).map(String::from),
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
            (resource.image, resource.writable) = (Some(image), image.storage);
        }
        resource
            .layout
            .take_if(|_| matches!(kind, ResourceKind::Opaque(_)));
        Some(resource)
    }
}

/// ``argument 2 (`count`)``.
impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "argument {}", self.index)?;
        self.name
            .iter()
            .try_for_each(|name| write!(f, " (`{name}`)"))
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
        let ty = layout.ty;
        let layout = Some(layout.clone());
        let writable = kind == ResourceKind::StorageBuffer;
        let set = 0;
        let count = Count::Single;
        let image = None;
        Self {
            variable,
            name,
            kind,
            set,
            binding,
            count,
            ty,
            layout,
            image,
            readable: true,
            writable,
        }
    }
}

impl Module {
    /// Whether a parameter is a pointer to the callee's own copy of the argument.
    #[doc(hidden)]
    pub fn is_by_value(&self, parameter: Id) -> bool {
        let by_value = [FunctionParameterAttribute::ByVal.0];
        self.decorations(parameter)
            .any(|it| it.decoration == Decoration::FuncParamAttr && it.parameters == by_value)
    }

    /// The function with a kernel's code. Translators make an entry point that only calls that, and has no names or lines.
    #[doc(hidden)]
    pub fn kernel_body(&self, entry: Id) -> Id {
        let callee = || {
            let function = self.def(entry)?;
            let mut code = self
                .children(self.blocks(function).next()?)
                .map(|inst| self.inst(inst));
            let call = code.next()?.view::<view::FunctionCall>()?;
            let passes_all = call.arguments.eq(self
                .parameters(function)
                .filter_map(|inst| self.inst(inst).result()));
            let callee = self.def(call.function)?;
            let is_same = |(own, other)| {
                let [own, other] = [own, other]
                    .map(|inst| self.inst(inst).result().map(|id| self.is_by_value(id)));
                own == other
            };
            let is_alike = self
                .parameters(function)
                .zip(self.parameters(callee))
                .all(is_same);
            (passes_all && is_alike && code.next()?.op() == Op::Return).then_some(call.function)
        };
        callee().unwrap_or(entry)
    }

    /// The name of a kernel's variable or parameter, which compilers often leave to the debug information.
    #[doc(hidden)]
    pub fn source_name(&self, id: Id) -> Option<Cow<'_, str>> {
        let Some(function) = self.function_of(self.def(id)?) else {
            let mut declared = self
                .section(Section::Globals)
                .filter_map(|inst| self.ext_inst(self.inst(inst)));
            let described = declared
                .find(|ext| ext.id("Variable") == Some(id))
                .and_then(|ext| ext.string("Name"));
            return described
                .or_else(|| self.name(id))
                .filter(|name| !name.is_empty());
        };
        let code = || self.subtree(function).map(|inst| self.inst(inst));
        let described = |id: Id| {
            let mut declared = code().filter_map(|inst| self.ext_inst(inst));
            let ext = declared.find(|ext| ext.id("Variable").or(ext.id("Value")) == Some(id))?;
            ext.follow("Local Variable")?.string("Name")
        };
        let home = || {
            code()
                .filter_map(|inst| inst.view::<view::Store>())
                .find(|store| store.object == id)
        };
        described(id)
            .or_else(|| described(home()?.pointer))
            .or_else(|| self.name(id))
            .filter(|name| !name.is_empty())
    }
}
