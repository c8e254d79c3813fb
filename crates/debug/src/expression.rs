//! What can be printed or watched: a variable or an id, and then members and elements, as in `tile[i].x`.

use std::fmt::Write;
use std::sync::Arc;

use spirula_binary::{Id, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Constant, InstId, Layout, Member, ScalarKind, Sequence, Shape, Type};
use spirula_lanes::{Backing, Space};
use spirula_runtime::{Allocation, Memory};
use spirula_spec::{Op, StorageClass};

use super::commands::Answer;
use super::session::Session;
use crate::names::{Depth, Invocation};

/// The most elements of an array, and the most characters of a value, that are shown.
const ELEMENTS: u64 = 64;
const CHARACTERS: usize = 4000;

/// Where an object's bytes are.
#[derive(Clone)]
pub(super) enum Storage {
    /// In this allocation.
    Memory(Space, u32),
    /// Here, since it is a value.
    Bytes(Vec<u8>),
    /// In each element of the descriptor array in this region.
    Descriptors(Space, u32),
}

#[derive(Clone)]
pub(super) struct Object {
    pub storage: Storage,
    pub offset: u64,
    pub layout: Arc<Layout>,
}

fn space_of(class: StorageClass) -> Space {
    match class {
        StorageClass::Function
        | StorageClass::Private
        | StorageClass::Input
        | StorageClass::Output => Space::Private,
        StorageClass::Workgroup => Space::Workgroup,
        StorageClass::PhysicalStorageBuffer => Space::Device,
        _ => Space::Buffer,
    }
}

fn leaf_width(leaf: &Layout) -> Width {
    if let Shape::Scalar(scalar) = leaf.shape {
        scalar.width
    } else if leaf.size == 4 {
        Width::W32
    } else {
        Width::W64
    }
}

fn add_leaves(layout: &Layout, constant: Option<&Constant>, leaves: &mut Vec<u64>) {
    if matches!(layout.shape, Shape::Scalar(_) | Shape::Pointer(_)) {
        return leaves
            .extend((0..layout.leaves).map(|_| constant.and_then(Constant::bits).unwrap_or(0)));
    }
    for (n, (_, part)) in (0..).map_while(|n| Some((n, layout.part(n)?))) {
        add_leaves(part, constant.and_then(|it| it.part(n)), leaves);
    }
}

impl Session<'_> {
    /// The memory, the allocation and the offset that a pointer's bits stand for.
    fn split_address(&self, class: StorageClass, address: u64) -> (Space, u32, u64) {
        let Some(kernel) = self.names.program.kernel() else {
            return (
                space_of(class),
                (address >> 32) as u32,
                address & 0xffff_ffff,
            );
        };
        let (allocation, offset) = kernel.locate(address);
        let space = match self.names.launch.allocations().get(allocation as usize) {
            Some(Allocation::Private { .. }) => Space::Private,
            Some(Allocation::Workgroup { .. }) => Space::Workgroup,
            _ => Space::Buffer,
        };
        (space, allocation, (offset as u32).into())
    }

    /// The id that instructions show as `text`, or else the one with that number.
    pub fn find_id(&mut self, text: &str) -> Answer<Id> {
        let module = self.names.module;
        let shown = module
            .insts()
            .filter_map(|inst| module.inst(inst).result())
            .find(|&id| self.console.id(id) == text);
        let numbered = || {
            Id::new(text.strip_prefix('%')?.parse().ok()?).filter(|&id| module.def(id).is_some())
        };
        shown
            .or_else(numbered)
            .ok_or_else(|| format!("the module has no id `{text}`"))
    }

    /// The variables and values that have names in the call that an instruction is in, from the one it used last.
    pub fn locals(&self, at: InstId) -> Vec<(String, Id)> {
        let module = self.names.module;
        let Some(function) = module.function_of(at) else {
            return Vec::new();
        };
        let insts = Vec::from_iter(module.subtree(function));
        let (before, after) = insts.split_at(
            insts
                .iter()
                .position(|&inst| inst == at)
                .map_or(0, |place| place + 1),
        );
        let mut found = Vec::new();
        for &inst in before.iter().rev().chain(after) {
            let declared = module.ext_inst(module.inst(inst)).and_then(|ext| {
                let id = ext
                    .id("Variable")
                    .or(ext.id("Value"))
                    .filter(|_| ext.position("Indexes").is_none())?;
                Some((
                    ext.follow("Local Variable")?.string("Name")?.into_owned(),
                    id,
                ))
            });
            let is_local = |&id: &Id| {
                module
                    .def(id)
                    .is_some_and(|def| def != function && module.function_of(def) == Some(function))
                    && module.type_of(id).is_some()
            };
            let ids = module
                .used_ids(inst)
                .map(|(_, id)| id)
                .chain(module.inst(inst).result())
                .filter(is_local);
            let named = ids.filter_map(|id| {
                Some((
                    module
                        .name(id)
                        .filter(|name| !name.is_empty())?
                        .into_owned(),
                    id,
                ))
            });
            for (name, id) in declared.into_iter().chain(named) {
                if found.iter().all(|(known, _)| *known != name) {
                    found.push((name, id));
                }
            }
        }
        found
    }

    /// The module's variables that the entry point uses, by name; and so the members of a block that has none.
    pub fn globals(&self) -> Vec<(String, Id, Option<usize>)> {
        let module = self.names.module;
        let mut found = Vec::new();
        for region in self.names.program.regions() {
            let Some(id) = region.variable else { continue };
            let Some(layout) = &region.layout else {
                continue;
            };
            match (
                module.name(id).filter(|name| !name.is_empty()),
                &layout.shape,
            ) {
                _ if module
                    .def(id)
                    .and_then(|def| module.function_of(def))
                    .is_some() => {}
                (Some(name), _) => found.push((name.into_owned(), id, None)),
                (None, Shape::Struct { name, members }) => {
                    found.extend(
                        members
                            .iter()
                            .enumerate()
                            .filter_map(|(n, it)| Some((it.name.clone()?, id, Some(n)))),
                    );
                    found.extend(name.clone().map(|name| (name, id, None)));
                }
                _ => {}
            }
        }
        found
    }

    fn named(&mut self, name: &str, who: Invocation) -> Answer<Object> {
        let names = self.names;
        let module = self.names.module;
        let mut frames = self
            .progress(who)
            .site
            .into_iter()
            .flat_map(|site| names.frames(site));
        if let Some((_, id)) = frames.find_map(|site| {
            self.locals(names.inst(site))
                .into_iter()
                .find(|it| it.0 == name)
        }) {
            return self.local(id, who);
        }
        if let Some((_, id, member)) = self.globals().into_iter().find(|it| it.0 == name) {
            let whole = self.object(id, who)?;
            return Ok(member.and_then(|n| whole.part(n as u32)).unwrap_or(whole));
        }
        let is_it = |&id: &Id| {
            self.target.constants.get(id).is_some() && module.name(id).is_some_and(|it| it == name)
        };
        let constant = module
            .insts()
            .filter_map(|inst| module.inst(inst).result())
            .find(is_it);
        self.object(
            constant.ok_or_else(|| format!("nothing here is called `{name}`"))?,
            who,
        )
    }

    /// What a name in a function stands for. A shader's parameter that is a pointer stands for what it points to.
    pub fn local(&mut self, id: Id, who: Invocation) -> Answer<Object> {
        let module = self.names.module;
        let object = self.object(id, who)?;
        let is_reference = matches!(object.layout.shape, Shape::Pointer(class) if space_of(class) != Space::Device);
        let is_reference =
            is_reference && (self.names.program.kernel().is_none() || module.is_by_value(id));
        let is_variable = module
            .def_inst(id)
            .is_some_and(|inst| inst.op() == Op::Variable);
        if is_reference && !is_variable {
            self.dereference(&object, who)
        } else {
            Ok(object)
        }
    }

    fn layout(&mut self, ty: TypeId) -> Answer<Arc<Layout>> {
        self.layouts.of(ty).map_err(|error| error.message.clone())
    }

    /// A variable's contents, or any other id's value.
    fn object(&mut self, id: Id, who: Invocation) -> Answer<Object> {
        let module = self.names.module;
        let regions = self.names.program.regions();
        let ty = module
            .type_of(id)
            .ok_or_else(|| format!("`{}` is not a value", self.console.id(id)))?;
        if let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = module.ty(ty)
            && let Some(Op::Variable) = module.def_inst(id).map(|inst| inst.op())
        {
            if class == StorageClass::UniformConstant && self.names.program.kernel().is_none() {
                return Err(format!(
                    "`{}` is an image or a sampler, which has no value to show",
                    self.console.id(id)
                ));
            }
            // Workgroup blocks share one region, which goes by the largest.
            let is_block = |id: Id| {
                module
                    .type_of(id)
                    .and_then(|ty| module.pointee(ty))
                    .is_some_and(|ty| {
                        module.has_decoration(ty.id(), spirula_spec::Decoration::Block)
                    })
            };
            let shares = |it: &spirula_lanes::Region| {
                matches!(it.backing, Backing::Workgroup(_)) && it.variable.is_some_and(is_block)
            };
            let own = regions
                .iter()
                .position(|region| region.variable == Some(id));
            let region = own.or_else(|| {
                regions
                    .iter()
                    .position(shares)
                    .filter(|_| class == StorageClass::Workgroup && is_block(id))
            });
            let region = region
                .ok_or_else(|| format!("the entry point does not use `{}`", self.console.id(id)))?;
            let layout = own
                .and_then(|own| regions[own].layout.clone())
                .map_or_else(|| self.layout(pointee), Ok)?;
            let is_array = self.names.launch.descriptors(region as u32).1 > 0;
            let storage = if is_array {
                Storage::Descriptors
            } else {
                Storage::Memory
            }(space_of(class), region as u32);
            return Ok(Object {
                storage,
                offset: 0,
                layout,
            });
        }
        let layout = self.layout(ty)?;
        let mut leaves = Vec::new();
        if layout.leaves > spirula_lanes::limits::SCALARS_IN_VALUE {
            return Err("it is too large to show".into());
        }
        match (
            self.target.constants.get(id),
            self.running
                .get(&who.workgroup)
                .and_then(|it| it.trail.value(id, who.local)),
        ) {
            (Some(constant), _) => add_leaves(&layout, Some(constant), &mut leaves),
            (_, Some(known)) => leaves.extend(known),
            _ => return Err(format!("`{}` has no value yet", self.console.id(id))),
        }
        let mut bytes = vec![0; layout.size as usize];
        let mut leaves = leaves.into_iter();
        let memory = Memory::new(&mut bytes);
        layout.each_scalar(0, &mut |at, width| {
            _ = memory.store(at.into(), width, leaves.next().unwrap_or(0))
        });
        Ok(Object {
            storage: Storage::Bytes(bytes),
            offset: 0,
            layout,
        })
    }

    fn dereference(&mut self, pointer: &Object, who: Invocation) -> Answer<Object> {
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.names.module.ty(pointer.layout.ty)
        else {
            return Err(format!("a {} is not a pointer", pointer.layout));
        };
        let address = self
            .read(
                &pointer.storage,
                pointer.offset,
                leaf_width(&pointer.layout),
                who,
            )
            .ok_or("the pointer cannot be read")?;
        let (space, allocation, offset) = self.split_address(class, address);
        Ok(Object {
            storage: Storage::Memory(space, allocation),
            offset,
            layout: self.layout(pointee)?,
        })
    }

    pub fn evaluate(&mut self, text: &str, who: Invocation) -> Answer<Object> {
        let text = text.trim();
        if let Some(pointer) = text
            .strip_prefix('*')
            .filter(|rest| !rest.starts_with("**"))
        {
            let pointer = self.evaluate(pointer, who)?;
            return self.dereference(&pointer, who);
        }
        let end = |text: &str| text.find(['.', '[']).unwrap_or(text.len());
        let (root, mut rest) = text.split_at(end(text));
        let mut object = match root.starts_with('%') {
            true => self.find_id(root).and_then(|id| self.object(id, who))?,
            false => self.named(root, who)?,
        };
        while !rest.is_empty() {
            object = object.unwrapped();
            let is_pointer = matches!(object.layout.shape, Shape::Pointer(_));
            if is_pointer {
                object = self.dereference(&object, who)?.unwrapped();
            }
            if let Some(tail) = rest.strip_prefix('.') {
                let name;
                (name, rest) = tail.split_at(end(tail));
                object = object
                    .member(name)
                    .ok_or_else(|| format!("a {} has no member `{name}`", object.layout))?;
                continue;
            }
            let brackets = rest
                .strip_prefix('[')
                .and_then(|tail| tail.split_once(']'))
                .filter(|it| !it.0.contains('['));
            let (index, tail) =
                brackets.ok_or_else(|| format!("expected `.member` or `[index]` at `{rest}`"))?;
            let index = index.trim().parse().or_else(|_| self.integer(index, who))?;
            // A kernel's pointer is to the first of any number of objects.
            if is_pointer && self.names.program.kernel().is_some() {
                let offset = index
                    .saturating_mul(object.layout.size.into())
                    .saturating_add(object.offset);
                (object.offset, rest) = (offset.min(u32::MAX.into()), tail);
                continue;
            }
            (object, rest) = (self.element(&object, index)?, tail);
        }
        Ok(object)
    }

    fn integer(&mut self, text: &str, who: Invocation) -> Answer<u64> {
        let object = self.evaluate(text, who)?;
        let bits = match object.layout.shape {
            Shape::Scalar(it) if it.kind != ScalarKind::Float => {
                self.read(&object.storage, object.offset, it.width, who)
            }
            _ => None,
        };
        bits.ok_or_else(|| format!("`{text}` is not an integer"))
    }

    /// The bytes of an object's storage.
    pub fn size(&self, storage: &Storage) -> u64 {
        match *storage {
            Storage::Memory(space, allocation) => self
                .names
                .launch
                .allocation(space, allocation)
                .size()
                .into(),
            Storage::Bytes(ref bytes) => bytes.len() as u64,
            Storage::Descriptors(..) => 0,
        }
    }

    fn length(&self, object: &Object) -> Option<u64> {
        Some(match (&object.storage, &object.layout.shape) {
            (&Storage::Descriptors(_, region), _) => {
                self.names.launch.descriptors(region).0.len() as u64
            }
            (
                _,
                &Shape::Sequence {
                    count: Some(count), ..
                },
            ) => count.into(),
            (
                storage,
                Shape::Sequence {
                    element, stride, ..
                },
            ) => {
                let room = self
                    .size(storage)
                    .checked_sub(object.offset + u64::from(element.size));
                room.map_or(0, |room| room / u64::from(*stride).max(1) + 1)
            }
            _ => return None,
        })
    }

    fn element(&self, object: &Object, index: u64) -> Answer<Object> {
        let length = self
            .length(object)
            .ok_or_else(|| format!("a {} has no elements", object.layout))?;
        let found = match object.storage {
            _ if index >= length => None,
            Storage::Descriptors(space, region) => {
                let allocation = self.names.launch.descriptors(region).0.start + index as u32;
                Some(Object {
                    storage: Storage::Memory(space, allocation),
                    ..object.clone()
                })
            }
            _ => object.part(index as u32),
        };
        found.ok_or_else(|| format!("index {index} is out of bounds for a length of {length}"))
    }

    pub fn read(
        &self,
        storage: &Storage,
        offset: u64,
        width: Width,
        who: Invocation,
    ) -> Option<u64> {
        match *storage {
            Storage::Memory(space, allocation) => {
                match self.names.launch.allocation(space, allocation) {
                    Allocation::Host(memory) => memory.load(offset, width),
                    _ => self
                        .running
                        .get(&who.workgroup)?
                        .group
                        .read(space, allocation, offset, width, who.local),
                }
            }
            Storage::Bytes(ref bytes) => Memory::read_only(bytes).load(offset, width),
            Storage::Descriptors(..) => None,
        }
    }

    /// What the checker knows to be wrong with a scalar in memory.
    fn flaw(&self, object: &Object, who: Invocation) -> Option<&'static str> {
        let Storage::Memory(space @ (Space::Private | Space::Workgroup), region) = object.storage
        else {
            return None;
        };
        let shadow = self.names.program.shadow(region, object.offset)?;
        let origin = self.read(
            &Storage::Memory(space, shadow.allocation),
            shadow.offset,
            Width::W32,
            who,
        )? as u32
            ^ shadow.when_defined;
        let is_result = matches!(
            self.names.program.origin(origin),
            spirula_lanes::Origin::Result(..)
        );
        (origin != 0).then_some(if is_result {
            "<undefined>"
        } else {
            "<uninitialized>"
        })
    }

    /// An object's value on one line.
    pub fn format(&self, object: &Object, who: Invocation) -> String {
        let mut text = String::new();
        self.write(&mut text, object, who);
        text
    }

    fn write(&self, text: &mut String, object: &Object, who: Invocation) {
        let object = &object.clone().unwrapped();
        let (brackets, count) = match (self.length(object), &object.layout.shape) {
            (Some(length), _) => (['[', ']'], length),
            (_, Shape::Struct { members, .. }) => (['{', '}'], members.len() as u64),
            (_, shape) => {
                let bits = self.read(
                    &object.storage,
                    object.offset,
                    leaf_width(&object.layout),
                    who,
                );
                return text.push_str(&match (self.flaw(object, who), bits, shape) {
                    (Some(flaw), ..) => flaw.into(),
                    (_, None, _) => "<unavailable>".into(),
                    (_, Some(bits), Shape::Scalar(it)) if it.kind == ScalarKind::Bool => {
                        (bits != 0).to_string()
                    }
                    (_, Some(bits), &Shape::Scalar(it)) => it.show(bits),
                    (_, Some(bits), _) => self.pointer(&object.layout, bits),
                });
            }
        };
        text.push(brackets[0]);
        for n in 0..count {
            text.push_str(if n == 0 { "" } else { ", " });
            if n == ELEMENTS || text.len() > CHARACTERS {
                _ = write!(text, "... {} more", count - n);
                break;
            }
            if let ('{', Shape::Struct { members, .. }) = (brackets[0], &object.layout.shape) {
                _ = write!(
                    text,
                    "{}: ",
                    members[n as usize]
                        .name
                        .clone()
                        .unwrap_or_else(|| n.to_string())
                );
            }
            let part = if brackets[0] == '{' {
                object.part(n as u32)
            } else {
                self.element(object, n).ok()
            };
            part.iter().for_each(|part| self.write(text, part, who));
        }
        text.push(brackets[1]);
    }

    fn pointer(&self, layout: &Layout, bits: u64) -> String {
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.names.module.ty(layout.ty)
        else {
            return format!("{bits:#x}");
        };
        match self.split_address(class, bits) {
            (space, allocation @ 1.., offset) if space != Space::Device => {
                format!(
                    "&{}",
                    self.names
                        .part(space, allocation, offset, Depth::Part(pointee))
                        .trim_matches('`')
                )
            }
            _ => format!("{bits:#x}"),
        }
    }
}

impl Object {
    fn part(&self, index: u32) -> Option<Self> {
        let (offset, layout) = self
            .layout
            .part(index)
            .filter(|_| !matches!(self.storage, Storage::Descriptors(..)))?;
        Some(Self {
            storage: self.storage.clone(),
            offset: self.offset + u64::from(offset),
            layout: layout.clone(),
        })
    }

    /// Compilers wrap a buffer's type in a struct of their own.
    fn unwrapped(self) -> Self {
        let is_wrapper = matches!(&self.layout.shape, Shape::Struct { members, .. } if matches!(members[..], [Member { name: None, .. }]));
        self.part(0).filter(|_| is_wrapper).unwrap_or(self)
    }

    fn member(&self, name: &str) -> Option<Self> {
        let index = match &self.layout.shape {
            Shape::Struct { members, .. } => members
                .iter()
                .position(|member| member.name.as_deref() == Some(name))
                .or(name.parse().ok())?,
            Shape::Sequence {
                kind: Sequence::Vector,
                ..
            } if name.len() == 1 => "xyzw".find(name).or("rgba".find(name))?,
            _ => return None,
        };
        self.part(index.try_into().ok()?)
    }
}
