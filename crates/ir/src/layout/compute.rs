//! Works out the layout of a type: first its shape, from the layouts of its parts, and then its
//! size and alignment.
//!
//! The recursion through the parts stops at [`MAX_TYPE_DEPTH`], so a type that holds itself is an
//! error.

use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Result, TypeId, view};
use spirula_spec::{Decoration, Op};

use super::{Layout, Member, Sequence, Shape};
use crate::scalar::Width;
use crate::{Constants, MAX_TYPE_DEPTH, Module, Scalar, ScalarKind, Type};

/// The subgroup size by which a cooperative matrix is shared out where no run has set one.
const DEFAULT_SUBGROUP_SIZE: u32 = 32;

/// What a member's decorations say of the matrices inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct MatrixDecorations {
    stride: Option<u32>,
    row_major: bool,
}

/// What a module states about one member of a struct.
#[derive(Clone, Default)]
struct MemberAnnotations {
    name: Option<String>,
    offset: Option<u32>,
    matrices: MatrixDecorations,
}

/// The fields of a [`Layout`] that follow from its shape, before they are checked against the
/// limits.
struct Measures {
    size: u64,
    align: u32,
    leaves: u32,
    depth: usize,
}

impl Measures {
    fn of_leaf(bytes: u32, leaves: u32) -> Self {
        Self {
            size: bytes.into(),
            align: bytes,
            leaves,
            depth: 0,
        }
    }

    fn of_struct(members: &[Member]) -> Self {
        let mut whole = Self {
            size: 0,
            align: 1,
            leaves: 0,
            depth: 0,
        };
        for Member { offset, layout, .. } in members {
            whole.size = whole.size.max(u64::from(*offset) + u64::from(layout.size));
            whole.align = whole.align.max(layout.align);
            whole.leaves = whole.leaves.saturating_add(layout.leaves);
            whole.depth = whole.depth.max(layout.depth + 1);
        }
        whole
    }
}

/// Works out layouts and remembers them.
#[derive(Debug)]
pub struct Layouts<'m> {
    module: &'m Module,
    constants: &'m Constants,
    cache: FxHashMap<(TypeId, MatrixDecorations), Arc<Layout>>,
    /// The width of an address, if this is a module of kernels.
    pointer_width: Option<Width>,
}

impl<'m> Layouts<'m> {
    /// Layouts for `module`, whose arrays have the lengths in `constants`.
    pub fn new(module: &'m Module, constants: &'m Constants) -> Self {
        Self {
            module,
            constants,
            cache: FxHashMap::default(),
            pointer_width: module.pointer_width(),
        }
    }

    /// The layout of `ty`. Fails if it holds something that has none, is nested too deeply, or
    /// reaches 2 GiB.
    pub fn of(&mut self, ty: TypeId) -> Result<Arc<Layout>> {
        self.layout(ty, MatrixDecorations::default(), 0)
    }

    /// The memory that a kernel's pointer points to, as a runtime array. Its type is the pointer's.
    pub(crate) fn of_pointed_to_array(&mut self, pointer: TypeId) -> Result<Arc<Layout>> {
        let Some(pointee) = self.module.pointee(pointer) else {
            return Err(self.invalid(pointer, "has no pointee"));
        };
        let element = self.of(pointee)?;
        self.finish(pointer, tightly_packed(Sequence::Array, element, None))
    }

    fn is_kernel(&self) -> bool {
        self.pointer_width.is_some()
    }

    fn is_packed(&self, ty: TypeId) -> bool {
        self.is_kernel() && self.module.has_decoration(ty.id(), Decoration::CPacked)
    }

    /// The layout of a type that lies inside `depth` others.
    fn layout(
        &mut self,
        ty: TypeId,
        matrices: MatrixDecorations,
        depth: usize,
    ) -> Result<Arc<Layout>> {
        if let Some(layout) = self.cache.get(&(ty, matrices)) {
            return Ok(layout.clone());
        }
        if depth > MAX_TYPE_DEPTH {
            return Err(self.too_deep(ty));
        }
        let shape = self.shape(ty, matrices, depth + 1)?;
        let layout = self.finish(ty, shape)?;
        self.cache.insert((ty, matrices), layout.clone());
        Ok(layout)
    }

    /// The shape of `ty`, whose parts lie at `depth`.
    fn shape(&mut self, ty: TypeId, matrices: MatrixDecorations, depth: usize) -> Result<Shape> {
        let raw_bits = |width| {
            Ok(Shape::Scalar(Scalar {
                kind: ScalarKind::Unsigned,
                width,
            }))
        };
        if let Some(scalar) = self.module.scalar(ty) {
            return Ok(Shape::Scalar(scalar));
        }
        if self.module.is_bfloat16(ty) {
            return raw_bits(Width::W16);
        }
        match self.module.ty(ty) {
            Type::Float {
                encoding: Some(encoding),
                ..
            } => Err(self.unsupported(ty, format!("the float encoding {encoding}"))),
            Type::Int { bits, .. } | Type::Float { bits, .. } => {
                Err(self.unsupported(ty, format!("a number of {bits} bits")))
            }
            Type::Pointer { class, .. } => Ok(Shape::Pointer(class)),
            Type::Vector { component, .. }
                if self.is_kernel() && self.module.pointee(component).is_some() =>
            {
                Err(self.unsupported(ty, "a vector of pointers"))
            }
            Type::Vector { component, count } if count > 0 && self.is_leaf(component) => {
                let component = self.layout(component, MatrixDecorations::default(), depth)?;
                Ok(tightly_packed(Sequence::Vector, component, Some(count)))
            }
            Type::Matrix { column, count } if (1..=4).contains(&count) => {
                let column = self.layout(column, MatrixDecorations::default(), depth)?;
                self.matrix(ty, column, count, matrices)
            }
            Type::Array { element, length } => {
                let count = length.map(|_| self.array_length(ty)).transpose()?;
                let element = self.layout(element, matrices, depth)?;
                let stated = self
                    .module
                    .decoration_value(ty.id(), Decoration::ArrayStride);
                let stride = stated.unwrap_or(element.padded_size());
                Ok(Shape::Sequence {
                    kind: Sequence::Array,
                    element,
                    count,
                    stride,
                })
            }
            Type::Struct(members) => self.structure(ty, members.collect(), depth),
            Type::Opaque(op) => match (op, self.pointer_width) {
                (Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage, _) => raw_bits(Width::W64),
                (Op::TypeCooperativeMatrixKHR, _) => self.cooperative_matrix(ty, depth),
                (Op::TypeEvent, Some(pointer_width)) => raw_bits(pointer_width),
                (Op::TypeOpaque, Some(_)) => self.structure(ty, Vec::new(), depth),
                _ => Err(self.unsupported(ty, op)),
            },
            _ => Err(self.invalid(ty, "is not one that a value can have")),
        }
    }

    fn is_leaf(&self, ty: TypeId) -> bool {
        matches!(
            self.module.ty(ty),
            Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer { .. }
        )
    }

    fn array_length(&self, ty: TypeId) -> Result<u32> {
        match self.constants.part_count(self.module, ty) {
            Some(length @ 1..) => Ok(length),
            _ => Err(self.invalid(
                ty,
                "is an array whose length is not a constant from 1 to 2^32 - 1",
            )),
        }
    }

    fn matrix(
        &self,
        ty: TypeId,
        column: Arc<Layout>,
        columns: u32,
        decorations: MatrixDecorations,
    ) -> Result<Shape> {
        let Some(vector) = column.as_vector() else {
            return Err(self.invalid(ty, "has columns that are not vectors"));
        };
        let matrix = |element, stride| Shape::Sequence {
            kind: Sequence::Matrix,
            element,
            count: Some(columns),
            stride,
        };
        if !decorations.row_major {
            let stride = decorations.stride.unwrap_or(column.padded_size());
            return Ok(matrix(column, stride));
        }
        // The columns start one scalar apart, and the components of each lie one row apart.
        let scalar_size = vector.stride;
        let row_stride = decorations
            .stride
            .unwrap_or(scalar_size * columns.next_power_of_two());
        let strided_column = Shape::Sequence {
            kind: Sequence::Vector,
            element: vector.component.clone(),
            count: Some(vector.count),
            stride: row_stride,
        };
        Ok(matrix(self.finish(column.ty, strided_column)?, scalar_size))
    }

    /// Each invocation holds its share of a cooperative matrix as an array.
    fn cooperative_matrix(&mut self, ty: TypeId, depth: usize) -> Result<Shape> {
        let Some(matrix) = self
            .module
            .def_view::<view::TypeCooperativeMatrixKHR>(ty.id())
        else {
            return Err(self.invalid(ty, "is cut short"));
        };
        let subgroup_size = self
            .constants
            .subgroup_size
            .unwrap_or(DEFAULT_SUBGROUP_SIZE);
        let count = self
            .constants
            .components_per_invocation(self.module, ty.id(), subgroup_size);
        if matches!(count, None | Some(0)) {
            return Err(self.invalid(ty, "has no usable size"));
        }
        let component = self.layout(matrix.component_type, MatrixDecorations::default(), depth)?;
        Ok(tightly_packed(Sequence::Array, component, count))
    }

    fn structure(&mut self, ty: TypeId, member_types: Vec<TypeId>, depth: usize) -> Result<Shape> {
        let annotations = self.member_annotations(ty, member_types.len());
        let is_packed = self.is_packed(ty);
        let mut members = Vec::new();
        let mut end = 0u32;
        for (member_type, stated) in member_types.into_iter().zip(annotations) {
            let layout = self.layout(member_type, stated.matrices, depth)?;
            let align = if is_packed { 1 } else { layout.align };
            // An offset that overflows is caught by the limit on the struct's size.
            let next_free = end.checked_next_multiple_of(align).unwrap_or(u32::MAX);
            let offset = stated.offset.unwrap_or(next_free);
            // Only a vector lets the next member into its padding.
            let occupied = if layout.as_vector().is_some() {
                layout.size
            } else {
                layout.padded_size()
            };
            end = offset.saturating_add(occupied);
            members.push(Member {
                name: stated.name,
                offset,
                layout,
            });
        }
        let name = self.module.name(ty.id()).map(String::from);
        Ok(Shape::Struct { name, members })
    }

    fn member_annotations(&self, ty: TypeId, count: usize) -> Vec<MemberAnnotations> {
        let mut members = vec![MemberAnnotations::default(); count];
        for decorated in self.module.decorations(ty.id()) {
            let Some(member) = decorated
                .member
                .and_then(|index| members.get_mut(index as usize))
            else {
                continue;
            };
            let value = decorated.parameters.first().copied();
            match decorated.decoration {
                Decoration::Offset => member.offset = value,
                Decoration::MatrixStride => member.matrices.stride = value,
                Decoration::RowMajor => member.matrices.row_major = true,
                _ => {}
            }
        }
        for (index, name) in self.module.member_names(ty) {
            if let Some(member) = members.get_mut(index as usize) {
                member.name = Some(name.into_owned());
            }
        }
        members
    }

    /// Measures a shape, and checks it against the limits.
    fn finish(&self, ty: TypeId, shape: Shape) -> Result<Arc<Layout>> {
        let Measures {
            mut size,
            mut align,
            leaves,
            depth,
        } = self.measure(&shape);
        if self.is_packed(ty) {
            align = 1;
        }
        if self.is_kernel() {
            size = size.next_multiple_of(align.into());
        }
        if size > i32::MAX as u64 {
            let message = format!("the type {ty} takes {size} bytes, over the limit of 2 GiB");
            return Err(self.at_declaration(ty, Diagnostic::error("limit", message)));
        }
        if depth > MAX_TYPE_DEPTH {
            return Err(self.too_deep(ty));
        }
        Ok(Arc::new(Layout {
            ty,
            size: size as u32,
            align,
            leaves,
            shape,
            depth,
        }))
    }

    fn measure(&self, shape: &Shape) -> Measures {
        match *shape {
            Shape::Scalar(scalar) => Measures::of_leaf(scalar.width.bytes(), 1),
            Shape::Pointer(_) => match self.pointer_width {
                Some(width) => Measures::of_leaf(width.bytes(), width.bytes() / 4),
                None => Measures::of_leaf(8, 1),
            },
            Shape::Struct { ref members, .. } => Measures::of_struct(members),
            Shape::Sequence {
                kind,
                ref element,
                count,
                stride,
            } => {
                let count = count.unwrap_or(0);
                let size = match count.checked_sub(1) {
                    Some(last) => u64::from(last) * u64::from(stride) + u64::from(element.size),
                    None => 0,
                };
                let is_row_major = element
                    .as_vector()
                    .is_some_and(|column| column.component.size == stride);
                let longest_vector = if self.is_kernel() { 16 } else { 4 };
                let align = match kind {
                    Sequence::Vector => {
                        element.align * count.min(longest_vector).next_power_of_two()
                    }
                    // A row-major matrix aligns as a row does.
                    Sequence::Matrix if is_row_major => stride * count.next_power_of_two(),
                    _ => element.align,
                };
                Measures {
                    size,
                    align,
                    leaves: element.leaves.saturating_mul(count),
                    depth: element.depth + 1,
                }
            }
        }
    }

    fn at_declaration(&self, ty: TypeId, error: Diagnostic) -> Diagnostic {
        error.at(self.module.location_of(ty.id()))
    }

    fn too_deep(&self, ty: TypeId) -> Diagnostic {
        let message = format!("types nest deeper than the limit of {MAX_TYPE_DEPTH}");
        self.at_declaration(ty, Diagnostic::error("limit", message))
    }

    fn invalid(&self, ty: TypeId, why: &str) -> Diagnostic {
        self.at_declaration(
            ty,
            Diagnostic::error("invalid-type", format!("the type {ty} {why}")),
        )
    }

    fn unsupported(&self, ty: TypeId, what: impl Display) -> Diagnostic {
        self.at_declaration(
            ty,
            Diagnostic::unsupported(format!("{what} is not supported")),
        )
    }
}

/// A sequence with no gaps between its parts.
fn tightly_packed(kind: Sequence, element: Arc<Layout>, count: Option<u32>) -> Shape {
    Shape::Sequence {
        kind,
        stride: element.size,
        element,
        count,
    }
}
