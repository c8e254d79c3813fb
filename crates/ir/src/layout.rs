//! Where the parts of a type lie in memory.
//!
//! `Offset`, `ArrayStride`, `MatrixStride` and `RowMajor` are followed where they stand, and std430 fills in where
//! they do not. A matrix's layout comes from the member that holds it, so one type can have several layouts.
//!
//! A kernel's types are laid out as OpenCL C's are, and their sizes include the padding at their ends.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_binary::{Diagnostic, Location, Result, TypeId, view};
use spirula_spec::{AddressingModel, Decoration, FPEncoding, MemoryModel, Op, StorageClass};

use crate::scalar::Width;
use crate::{Constants, MAX_TYPE_DEPTH, Module, Scalar, ScalarKind, Type};

/// A type in memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The type.
    pub ty: TypeId,
    /// The bytes up to the end of its last part, with no padding after that. A runtime array counts as empty.
    pub size: u32,
    /// Its alignment under std430.
    pub align: u32,
    /// How many scalars and pointers it holds, up to `u32::MAX`. A kernel's pointer counts once for each word.
    pub leaves: u32,
    /// Its parts.
    pub shape: Shape,
    depth: usize,
}

/// What a [`Layout`] is made of.
#[derive(Debug)]
pub enum Shape {
    /// A scalar. A boolean takes four bytes, an image or a sampler is a handle of eight, and a bfloat16 is its bits.
    Scalar(Scalar),
    /// A pointer, which takes eight bytes unless a kernel's addresses have 32 bits.
    Pointer(StorageClass),
    /// Parts of one type, evenly spaced.
    Sequence {
        /// Which kind of type it is.
        kind: Sequence,
        /// The parts: components, columns or elements. The components of a row-major matrix's column are a row apart.
        element: Arc<Layout>,
        /// How many; `None` in a runtime array.
        count: Option<u32>,
        /// The bytes from one to the next.
        stride: u32,
    },
    /// A struct.
    Struct {
        /// Its name.
        name: Option<String>,
        /// Its members, in the order of their declaration.
        members: Vec<Member>,
    },
}

/// The types whose parts are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they say what they are")]
pub enum Sequence {
    Vector,
    Matrix,
    Array,
}

/// A member of a struct in memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: Option<String>,
    /// Where it starts in the struct.
    pub offset: u32,
    /// Its own layout.
    pub layout: Arc<Layout>,
}

impl Layout {
    /// The offset and layout of one part.
    pub fn part(&self, index: u32) -> Option<(u32, &Arc<Layout>)> {
        match &self.shape {
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } if count.is_none_or(|count| index < count) => {
                Some((index.checked_mul(*stride)?, element))
            }
            Shape::Struct { members, .. } => members
                .get(index as usize)
                .map(|member| (member.offset, &member.layout)),
            _ => None,
        }
    }

    /// The type inside any structs of one nameless member, which compilers wrap a buffer's type in.
    pub fn unwrapped(&self) -> &Self {
        match &self.shape {
            Shape::Struct { members, .. } if members.len() == 1 && members[0].name.is_none() => {
                members[0].layout.unwrapped()
            }
            _ => self,
        }
    }

    /// A matrix's `MatrixStride`, and whether that parts its rows rather than its columns.
    pub fn matrix_stride(&self) -> Option<(u32, bool)> {
        let Shape::Sequence {
            kind: Sequence::Matrix,
            element: column,
            stride,
            ..
        } = &self.shape
        else {
            return None;
        };
        let Shape::Sequence {
            element: scalar,
            stride: step,
            ..
        } = &column.shape
        else {
            return None;
        };
        Some(if *step == scalar.size {
            (*stride, false)
        } else {
            (*step, true)
        })
    }

    /// The offset and stride of the runtime array that the type is or ends in.
    pub fn runtime_array(&self) -> Option<(u32, u32)> {
        match &self.shape {
            Shape::Sequence {
                count: None,
                stride,
                ..
            } => Some((0, *stride)),
            Shape::Struct { members, .. } => {
                let last = members.last()?;
                last.layout
                    .runtime_array()
                    .map(|(offset, stride)| (last.offset + offset, stride))
            }
            _ => None,
        }
    }

    /// Calls `visit` with the offset and layout of each scalar and pointer, in the order of their indices.
    pub fn each_leaf(&self, offset: u32, visit: &mut dyn FnMut(u32, &Layout)) {
        match &self.shape {
            _ if self.leaves == 0 => {}
            Shape::Scalar(_) | Shape::Pointer(_) => visit(offset, self),
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } => {
                (0..count.unwrap_or(0)).for_each(|n| element.each_leaf(offset + n * stride, visit));
            }
            Shape::Struct { members, .. } => {
                members
                    .iter()
                    .for_each(|member| member.layout.each_leaf(offset + member.offset, visit));
            }
        }
    }

    /// The same with the offset and width of each of its [`leaves`](Self::leaves).
    #[doc(hidden)]
    pub fn each_scalar(&self, offset: u32, visit: &mut dyn FnMut(u32, Width)) {
        self.each_leaf(offset, &mut |offset, leaf| match leaf.shape {
            Shape::Scalar(scalar) => visit(offset, scalar.width),
            _ if leaf.size / leaf.leaves == 8 => visit(offset, Width::W64),
            _ => (0..leaf.leaves).for_each(|n| visit(offset + 4 * n, Width::W32)),
        });
    }
}

impl Module {
    /// The width of an address, if this is a module of kernels.
    #[doc(hidden)]
    pub fn pointer_width(&self) -> Option<Width> {
        match self
            .memory_model()
            .filter(|it| it.memory_model == MemoryModel::OpenCL)?
            .addressing_model
        {
            AddressingModel::Physical32 => Some(Width::W32),
            AddressingModel::Physical64 => Some(Width::W64),
            _ => None,
        }
    }
}

/// The type as a reader would write it: `vec3<f32>`, `array<u32, 64>`, `Particle`. With `{:#}` a struct shows its
/// members too.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.fmt(f),
            Shape::Pointer(_) => f.write_str("pointer"),
            Shape::Sequence {
                kind,
                element,
                count,
                ..
            } => match (kind, count, &element.shape) {
                (Sequence::Vector, Some(count), _) => write!(f, "vec{count}<{element}>"),
                (
                    Sequence::Matrix,
                    Some(columns),
                    Shape::Sequence {
                        element,
                        count: Some(rows),
                        ..
                    },
                ) => {
                    write!(f, "mat{columns}x{rows}<{element}>")
                }
                (_, Some(count), _) => write!(f, "array<{element}, {count}>"),
                (_, None, _) => write!(f, "array<{element}>"),
            },
            Shape::Struct { name, members } => {
                f.write_str(name.as_deref().unwrap_or("struct"))?;
                if f.alternate() {
                    let show = |(n, member): (usize, &Member)| {
                        format!(
                            "{}: {}",
                            member.name.clone().unwrap_or_else(|| n.to_string()),
                            member.layout
                        )
                    };
                    write!(
                        f,
                        " {{ {} }}",
                        Vec::from_iter(members.iter().enumerate().map(show)).join(", ")
                    )?;
                }
                Ok(())
            }
        }
    }
}

/// What a member says of the matrices inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Matrices {
    stride: Option<u32>,
    row_major: bool,
}

/// Works out layouts and remembers them.
#[derive(Debug)]
pub struct Layouts<'m> {
    module: &'m Module,
    constants: &'m Constants,
    known: FxHashMap<(TypeId, Matrices), Arc<Layout>>,
    /// See [`Module::pointer_width`].
    kernel: Option<Width>,
}

impl<'m> Layouts<'m> {
    /// Layouts for `module`, whose arrays have the lengths in `constants`.
    pub fn new(module: &'m Module, constants: &'m Constants) -> Self {
        Self {
            module,
            constants,
            known: FxHashMap::default(),
            kernel: module.pointer_width(),
        }
    }

    /// The layout of `ty`. Fails if it holds something that has none, is nested too deeply, or reaches 2 GiB.
    pub fn of(&mut self, ty: TypeId) -> Result<Arc<Layout>> {
        self.get(ty, Matrices::default(), 0)
    }

    /// The memory behind a kernel's pointer, as a runtime array. It goes by the pointer's type.
    pub(crate) fn behind(&mut self, pointer: TypeId) -> Result<Arc<Layout>> {
        let element = self.of(self
            .module
            .pointee(pointer)
            .ok_or_else(|| self.invalid(pointer, "has no pointee"))?)?;
        self.measure(
            pointer,
            Shape::Sequence {
                kind: Sequence::Array,
                stride: element.size,
                element,
                count: None,
            },
        )
    }

    fn get(&mut self, ty: TypeId, matrices: Matrices, depth: usize) -> Result<Arc<Layout>> {
        if let Some(known) = self.known.get(&(ty, matrices)) {
            return Ok(known.clone());
        }
        let shape = (depth <= MAX_TYPE_DEPTH).then(|| self.shape(ty, matrices, depth + 1));
        let layout = self.measure(ty, shape.ok_or_else(|| self.too_deep(ty))??)?;
        self.known.insert((ty, matrices), layout.clone());
        Ok(layout)
    }

    fn place(&self, ty: TypeId) -> Location {
        self.module
            .def_inst(ty.id())
            .map(|inst| inst.location())
            .unwrap_or_default()
    }

    fn too_deep(&self, ty: TypeId) -> Diagnostic {
        Diagnostic::error(
            "limit",
            format!("types nest deeper than the limit of {MAX_TYPE_DEPTH}"),
        )
        .at(self.place(ty))
    }

    fn invalid(&self, ty: TypeId, why: &str) -> Diagnostic {
        Diagnostic::error("invalid-type", format!("the type {ty} {why}")).at(self.place(ty))
    }

    fn shape(&mut self, ty: TypeId, matrices: Matrices, depth: usize) -> Result<Shape> {
        let sequence = |kind, element, count, stride| {
            Ok(Shape::Sequence {
                kind,
                element,
                count,
                stride,
            })
        };
        let padded = |layout: &Layout| layout.size.next_multiple_of(layout.align);
        let refuse = |what: String| {
            Err(Diagnostic::unsupported(format!("{what} is not supported")).at(self.place(ty)))
        };
        if let Some(scalar) = self.module.scalar(ty) {
            return Ok(Shape::Scalar(scalar));
        }
        let bits = |width| {
            Ok(Shape::Scalar(Scalar {
                kind: ScalarKind::Unsigned,
                width,
            }))
        };
        match self.module.ty(ty) {
            Type::Vector { component, .. }
                if self.kernel.is_some() && self.module.pointee(component).is_some() =>
            {
                refuse("a vector of pointers".into())
            }
            Type::Opaque(Op::TypeEvent) => self
                .kernel
                .map_or_else(|| refuse(Op::TypeEvent.to_string()), bits),
            Type::Opaque(Op::TypeOpaque) if self.kernel.is_some() => {
                self.members(ty, Vec::new(), depth)
            }
            Type::Opaque(Op::TypeCooperativeMatrixKHR) => {
                let matrix = self
                    .module
                    .def_view::<view::TypeCooperativeMatrixKHR>(ty.id());
                let matrix = matrix.ok_or_else(|| self.invalid(ty, "is cut short"))?;
                // Each invocation has an array of its share.
                let count = self.constants.share(
                    self.module,
                    ty.id(),
                    self.constants.subgroup_size.unwrap_or(32),
                );
                let count = count
                    .filter(|&count| count > 0)
                    .ok_or_else(|| self.invalid(ty, "has no usable size"))?;
                let element = self.get(matrix.component_type, Matrices::default(), depth)?;
                let stride = element.size;
                sequence(Sequence::Array, element, Some(count), stride)
            }
            Type::Float {
                bits: 16,
                encoding: Some(FPEncoding::BFloat16KHR),
            } => bits(Width::W16),
            Type::Pointer { class, .. } => Ok(Shape::Pointer(class)),
            Type::Vector {
                component,
                count: count @ 1..,
            } if matches!(
                self.module.ty(component),
                Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer { .. }
            ) =>
            {
                let element = self.get(component, Matrices::default(), depth)?;
                let stride = element.size;
                sequence(Sequence::Vector, element, Some(count), stride)
            }
            Type::Matrix {
                column,
                count: count @ 1..=4,
            } => {
                let packed = self.get(column, Matrices::default(), depth)?;
                let Shape::Sequence {
                    kind: Sequence::Vector,
                    element,
                    count: rows,
                    stride: scalar,
                } = &packed.shape
                else {
                    return Err(self.invalid(ty, "has columns that are not vectors"));
                };
                if !matrices.row_major {
                    return sequence(
                        Sequence::Matrix,
                        packed.clone(),
                        Some(count),
                        matrices.stride.unwrap_or(padded(&packed)),
                    );
                }
                let row = matrices
                    .stride
                    .unwrap_or(scalar * count.next_power_of_two());
                let spread = self.measure(
                    column,
                    sequence(Sequence::Vector, element.clone(), *rows, row)?,
                )?;
                sequence(Sequence::Matrix, spread, Some(count), *scalar)
            }
            Type::Array { element, length } => {
                let count = match length.map(|_| self.constants.part_count(self.module, ty)) {
                    Some(None | Some(0)) => {
                        return Err(self.invalid(
                            ty,
                            "is an array whose length is not a constant from 1 to 2^32 - 1",
                        ));
                    }
                    count => count.flatten(),
                };
                let element = self.get(element, matrices, depth)?;
                let stride = self
                    .module
                    .decoration_value(ty.id(), Decoration::ArrayStride)
                    .unwrap_or(padded(&element));
                sequence(Sequence::Array, element, count, stride)
            }
            Type::Struct(members) => self.members(ty, members.collect(), depth),
            Type::Float {
                encoding: Some(encoding),
                ..
            } => refuse(format!("the float encoding {encoding}")),
            Type::Int { bits, .. } | Type::Float { bits, .. } => {
                refuse(format!("a number of {bits} bits"))
            }
            Type::Opaque(Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage) => {
                Ok(Shape::Scalar(Scalar {
                    kind: crate::ScalarKind::Unsigned,
                    width: crate::scalar::Width::W64,
                }))
            }
            Type::Opaque(op) => refuse(op.to_string()),
            _ => Err(self.invalid(ty, "is not one that a value can have")),
        }
    }

    fn members(&mut self, ty: TypeId, types: Vec<TypeId>, depth: usize) -> Result<Shape> {
        let mut stated = vec![(None, None, Matrices::default()); types.len()];
        for one in self.module.decorations(ty.id()) {
            let Some((_, offset, matrices)) = one.member.and_then(|n| stated.get_mut(n as usize))
            else {
                continue;
            };
            match one.decoration {
                Decoration::Offset => *offset = one.parameters.first().copied(),
                Decoration::MatrixStride => matrices.stride = one.parameters.first().copied(),
                Decoration::RowMajor => matrices.row_major = true,
                _ => {}
            }
        }
        for (n, name) in self.module.member_names(ty) {
            stated
                .get_mut(n as usize)
                .into_iter()
                .for_each(|member| member.0 = Some(name.to_string()));
        }
        let mut members = Vec::new();
        let mut end = 0u32;
        let is_packed = self.is_packed(ty);
        for (ty, (name, offset, matrices)) in types.into_iter().zip(stated) {
            let layout = self.get(ty, matrices, depth)?;
            let offset = offset
                .or(end.checked_next_multiple_of(if is_packed { 1 } else { layout.align }))
                .unwrap_or(u32::MAX);
            // Only a vector lets the next member into its padding.
            let vector = matches!(
                layout.shape,
                Shape::Sequence {
                    kind: Sequence::Vector,
                    ..
                }
            );
            end = offset.saturating_add(if vector {
                layout.size
            } else {
                layout.size.next_multiple_of(layout.align)
            });
            members.push(Member {
                name,
                offset,
                layout,
            });
        }
        Ok(Shape::Struct {
            name: self.module.name(ty.id()).map(String::from),
            members,
        })
    }

    fn is_packed(&self, ty: TypeId) -> bool {
        self.kernel.is_some() && self.module.has_decoration(ty.id(), Decoration::CPacked)
    }

    fn measure(&self, ty: TypeId, shape: Shape) -> Result<Arc<Layout>> {
        let (size, align, leaves, depth): (u64, u32, u32, usize) = match &shape {
            Shape::Scalar(scalar) => (scalar.width.bytes().into(), scalar.width.bytes(), 1, 0),
            Shape::Pointer(_) => self.kernel.map_or((8, 8, 1, 0), |it| {
                (it.bytes().into(), it.bytes(), it.bytes() / 4, 0)
            }),
            Shape::Sequence {
                kind,
                element,
                count,
                stride,
            } => {
                let end = |count: u32| {
                    u64::from(count - 1) * u64::from(*stride) + u64::from(element.size)
                };
                let count_or_none = count.unwrap_or(0);
                // A row-major matrix, whose columns lie a scalar apart, aligns as a row does.
                let is_row = element
                    .part(0)
                    .is_some_and(|(_, scalar)| scalar.size == *stride);
                let align = match kind {
                    Sequence::Vector if self.kernel.is_some() => {
                        element.align * count_or_none.min(16).next_power_of_two()
                    }
                    Sequence::Vector => element.align * count_or_none.min(4).next_power_of_two(),
                    Sequence::Matrix if is_row => stride * count_or_none.next_power_of_two(),
                    _ => element.align,
                };
                (
                    count.map_or(0, end),
                    align,
                    element.leaves.saturating_mul(count_or_none),
                    element.depth + 1,
                )
            }
            Shape::Struct { members, .. } => {
                members
                    .iter()
                    .fold((0, 1, 0, 0), |so_far, Member { offset, layout, .. }| {
                        let end = u64::from(*offset) + u64::from(layout.size);
                        let leaves = so_far.2.saturating_add(layout.leaves);
                        (
                            so_far.0.max(end),
                            so_far.1.max(layout.align),
                            leaves,
                            so_far.3.max(layout.depth + 1),
                        )
                    })
            }
        };
        let align = if self.is_packed(ty) { 1 } else { align };
        let size = if self.kernel.is_some() {
            size.next_multiple_of(align.into())
        } else {
            size
        };
        if size > i32::MAX as u64 {
            let message = format!("the type {ty} takes {size} bytes, over the limit of 2 GiB");
            return Err(Diagnostic::error("limit", message).at(self.place(ty)));
        }
        let layout = Layout {
            ty,
            size: size as u32,
            align,
            leaves,
            shape,
            depth,
        };
        if depth > MAX_TYPE_DEPTH {
            Err(self.too_deep(ty))
        } else {
            Ok(Arc::new(layout))
        }
    }
}
