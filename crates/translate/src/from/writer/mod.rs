//! Writes the sections of a SPIR-V module. `declare` adds types and constants as they are used,
//! `code` adds instructions, and `booleans` converts `i1` to and from its form in memory.
//!
//! Nothing here returns an error, so that callers can nest expressions. The first refusal is kept,
//! and the translator asks for it after each instruction.
//!
//! SPIR-V has integers of 8, 16, 32 and 64 bits. One of any other ("odd") width, such as `i24`, is
//! kept zero-extended in the next wider one, its container.

mod booleans;
mod code;
mod declare;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Encode, Header, Result, encode};

use spirula_spec::{Capability, Decoration, Op, Version};

use crate::syntax::unquote;

use crate::types::*;

/// The address space that stands for built-in variables.
pub const INPUT: u32 = u32::MAX;

/// The parts of a module that are written side by side, in their final order.
#[derive(Clone, Copy)]
pub enum Section {
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Sources,
    Names,
    Annotations,
    Globals,
    DebugInfo,
    Declarations,
    Definitions,
    /// The variables of the function that is being written, and then its code.
    Locals,
    Code,
}

/// A value of SPIR-V.
#[derive(Clone, Copy)]
pub struct Val {
    pub id: u32,
    pub ty: Ty,
    /// The bits of a constant scalar, or of every component of a constant vector.
    pub bits: Option<u64>,
    pub constness: Constness,
}

/// How early a value is known. A composite is known as late as its latest part.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Constness {
    Fixed,
    Specialised,
    /// The address of a global variable.
    Address,
    Computed,
}

/// An instruction that computed a value.
#[derive(Clone, Copy)]
pub struct Computed {
    pub op: Op,
    pub id: u32,
}

/// How an integer is extended.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn signed_if(is_signed: bool) -> Self {
        if is_signed {
            Self::Signed
        } else {
            Self::Unsigned
        }
    }
}

impl Encode for Val {
    fn encode(&self, out: &mut Vec<u32>) {
        out.push(self.id);
    }
}

pub struct Writer<'m> {
    pub types: &'m Types,
    /// `size_t`.
    pub size: Ty,
    /// Whether instructions become `OpSpecConstantOp`.
    pub in_initialiser: Cell<bool>,
    /// The label of the block that is being written.
    pub block: Cell<u32>,
    /// The last instruction that computed a value.
    pub last: Cell<Computed>,
    /// The least version of SPIR-V that the module needs so far.
    pub floor: Cell<Version>,
    sections: [RefCell<Vec<u32>>; Section::Code as usize + 1],
    /// The ids of the local variables and the parameters.
    pub variables: RefCell<FxHashSet<u32>>,
    bound: Cell<u32>,
    /// The id of each declaration, by its words without that id.
    interned: RefCell<FxHashMap<Vec<u32>, u32>>,
    /// A buffer for the keys of `interned`, kept to avoid allocating.
    key: Cell<Vec<u32>>,
    type_ids: RefCell<FxHashMap<Ty, u32>>,
    /// How many types are being declared, one inside another.
    depth: Cell<usize>,
    capabilities: RefCell<BTreeSet<Capability>>,
    refusal: RefCell<Option<Diagnostic>>,
}

/// The width of the integer that holds one of `bits` bits.
pub fn container(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

impl<'m> Writer<'m> {
    pub fn new(types: &'m Types, size: Ty) -> Self {
        Self {
            types,
            size,
            in_initialiser: Cell::new(false),
            block: Cell::new(0),
            last: Cell::new(Computed { op: Op::Nop, id: 0 }),
            floor: Cell::new(Version::new(1, 0)),
            sections: Default::default(),
            variables: RefCell::default(),
            bound: Cell::new(1),
            interned: RefCell::default(),
            key: Cell::default(),
            type_ids: RefCell::default(),
            depth: Cell::new(0),
            capabilities: RefCell::new([Capability::Addresses, Capability::Kernel].into()),
            refusal: RefCell::default(),
        }
    }

    /// The words that a section has so far.
    pub fn section(&self, section: Section) -> RefMut<'_, Vec<u32>> {
        self.sections[section as usize].borrow_mut()
    }

    /// The module's words: the header and the capabilities, and then each section.
    pub fn finish(&self) -> Result<Vec<u32>> {
        let header = Header::new(self.floor.get(), self.bound.get());
        let mut words = header.words().to_vec();
        for capability in self.capabilities.borrow().iter() {
            encode(&mut words, Op::Capability, capability)?;
        }
        for section in &self.sections {
            words.append(&mut section.take());
        }
        self.check()?;
        Ok(words)
    }

    /// Fails if anything has been refused.
    pub fn check(&self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Refuses something, and gives a value to go on with.
    pub fn refuse(&self, what: impl std::fmt::Display) -> Val {
        self.refusal
            .borrow_mut()
            .get_or_insert_with(|| super::refusal(what));
        Val {
            id: 0,
            ty: I32,
            bits: None,
            constness: Constness::Fixed,
        }
    }

    pub fn need(&self, capability: Capability) {
        self.capabilities.borrow_mut().insert(capability);
    }

    /// The id that comes next.
    pub fn bound(&self) -> u32 {
        self.bound.get()
    }

    /// Allocates an id.
    pub fn id(&self) -> u32 {
        self.bound.replace(self.bound.get() + 1)
    }

    /// A value that is yet to be defined.
    pub fn fresh(&self, ty: Ty) -> Val {
        Val {
            id: self.id(),
            ty,
            bits: None,
            constness: Constness::Computed,
        }
    }

    /// Appends an instruction to a section.
    pub fn push(&self, section: Section, op: Op, operands: impl Encode) {
        if let Err(error) = encode(&mut self.section(section), op, &operands) {
            self.refusal
                .borrow_mut()
                .get_or_insert_with(|| Diagnostic::unsupported(&error.message));
        }
    }

    /// Declares something once. `before` and `after` are its operands on either side of its result.
    pub fn intern(
        &self,
        section: Section,
        op: Op,
        before: impl Encode + Copy,
        after: impl Encode,
    ) -> u32 {
        let mut key = self.key.take();
        key.clear();
        (op, before).encode(&mut key);
        let start = key.len();
        after.encode(&mut key);
        let known = self.interned.borrow().get(&key).copied();
        let id = known.unwrap_or_else(|| {
            let id = self.id();
            self.push(section, op, (before, id, &key[start..]));
            self.interned.borrow_mut().insert(key.clone(), id);
            id
        });
        self.key.set(key);
        id
    }

    pub fn import(&self, set: &str) -> u32 {
        self.intern(Section::Imports, Op::ExtInstImport, (), set)
    }

    pub fn string(&self, text: &str) -> u32 {
        self.intern(Section::Strings, Op::String, (), text)
    }

    pub fn decorate(&self, id: u32, decoration: Decoration, parameters: impl Encode) {
        self.push(
            Section::Annotations,
            Op::Decorate,
            (id, decoration, parameters),
        );
    }

    /// Gives an id a name of LLVM's, unless that is only a number.
    pub fn name(&self, id: u32, name: &str) {
        if !name
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'_')
        {
            self.push(Section::Names, Op::Name, (id, &*unquote(name)));
        }
    }
}
