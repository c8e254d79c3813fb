//! Describes types: the `DI…Type` nodes become `DebugType…` instructions.

use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{ShaderDebugInfoOp as Debug, StorageClass};

use super::flags;
use crate::from::prelude::*;
use crate::syntax::Node;

/// A member that its composite has named, and that is yet to be written.
pub(super) struct PendingMember<'m> {
    node: &'m Node<'m>,
    id: u32,
    composite: u32,
}

fn is_typedef(node: &Node<'_>) -> bool {
    matches!(
        node.get("tag").word(),
        "DW_TAG_typedef" | "DW_TAG_template_alias"
    )
}

impl<'m> Translator<'m> {
    /// A type, or `DebugInfoNone` for `void`.
    fn type_or_none(&self, node: Option<&'m Node<'m>>) -> u32 {
        node.map_or_else(|| self.info_none(), |ty| self.entity(ty))
    }

    /// The type in a field, where the set does not allow `DebugInfoNone`.
    pub(super) fn type_in(&self, node: &'m Node<'m>, name: &str) -> u32 {
        self.entity_in(node, name).unwrap_or_else(|| self.void())
    }

    fn void(&self) -> u32 {
        let operands = (self.string("void"), self.number(0), 0);
        self.share(Debug::DebugTypeBasic, operands)
    }

    /// `first`, its base type, that one's base type, and so on.
    fn base_chain(&self, first: Option<&'m Node<'m>>) -> impl Iterator<Item = &'m Node<'m>> {
        std::iter::successors(first, |ty| self.field(ty, "baseType")).take(MAX_TYPE_DEPTH)
    }

    /// The nearest of the types that `node` is based on which is of this kind.
    fn base_of_kind(&self, node: &'m Node<'m>, kind: &str) -> Option<&'m Node<'m>> {
        self.base_chain(self.field(node, "baseType"))
            .find(|base| base.kind == kind)
    }

    pub(super) fn basic_type(&self, node: &'m Node<'m>) -> u32 {
        let name = self.text_of(node, "name");
        let size = self.constant_of(node, "size");
        let encoding = ENCODINGS.get(node.get("encoding").word()).unwrap_or(0);
        self.share(Debug::DebugTypeBasic, (name, size, encoding))
    }

    pub(super) fn function_type(&self, node: &'m Node<'m>) -> u32 {
        let items = self.source.items(Some(node.get("types")));
        let mut types = items.map(|item| self.source.node(item));
        let result = match types.next().flatten() {
            Some(ty) => self.entity(ty),
            None => self.ty(VOID),
        };
        let parameters: Vec<_> = types.map(|ty| self.type_or_none(ty)).collect();
        self.share(Debug::DebugTypeFunction, (flags(node), result, parameters))
    }

    pub(super) fn derived_type(&self, node: &'m Node<'m>) -> u32 {
        let base = || self.type_or_none(self.field(node, "baseType"));
        let pointer = |reference_flag: u32| {
            let space = node.number("dwarfAddressSpace") as usize;
            let class = SPACES.get(space).copied().unwrap_or(StorageClass::Generic);
            self.share(
                Debug::DebugTypePointer,
                (base(), class, flags(node) | reference_flag),
            )
        };
        match node.get("tag").word() {
            "DW_TAG_pointer_type" => pointer(0),
            "DW_TAG_reference_type" => pointer(DEBUG_LVALUE),
            "DW_TAG_rvalue_reference_type" => pointer(DEBUG_RVALUE),
            "DW_TAG_ptr_to_member_type" => {
                let member = self.type_in(node, "baseType");
                let class = self.type_in(node, "extraData");
                self.share(Debug::DebugTypePtrToMember, (member, class))
            }
            _ if is_typedef(node) => self.typedef(node),
            tag => match QUALIFIERS.get(tag) {
                Some(qualifier) => self.share(Debug::DebugTypeQualifier, (base(), qualifier)),
                None => self.type_in(node, "baseType"),
            },
        }
    }

    /// spirv-val allows a typedef only of a basic type. Any other typedef becomes the type itself,
    /// and lends that its name if it has none.
    fn typedef(&self, node: &'m Node<'m>) -> u32 {
        let base = match self.base_chain(Some(node)).find(|ty| !is_typedef(ty)) {
            Some(base) if base.kind != "DIBasicType" => {
                self.debug.aliases.borrow_mut().entry(base).or_insert(node);
                return self.entity(base);
            }
            Some(basic) => self.entity(basic),
            None => self.void(),
        };
        let name = self.text_of(node, "name");
        let operands = (name, base, self.place_of(node), self.parent(node));
        self.share(Debug::DebugTypedef, operands)
    }

    pub(super) fn composite_type(&self, node: &'m Node<'m>) -> u32 {
        let key = node as *const _;
        let alias = self.debug.aliases.borrow().get(&key).copied();
        let is_anonymous = node.get("name").text().is_empty();
        let name = self.text_of(alias.filter(|_| is_anonymous).unwrap_or(node), "name");
        match node.get("tag").word() {
            "DW_TAG_array_type" => self.array_type(node),
            "DW_TAG_enumeration_type" => self.enumeration_type(node, name),
            _ => self.record_type(node, name),
        }
    }

    /// An array or a vector. The set has no array of an unknown length, so that gets a length of 1.
    /// Its vectors have at most four components of a basic type, so any other becomes an array.
    fn array_type(&self, node: &'m Node<'m>) -> u32 {
        let counts: Vec<_> = self
            .listed_nodes(node, "elements")
            .map(|range| (range.number("count") as i64).max(1) as u64)
            .collect();
        if node.get("flags").word().contains("Vector")
            && let [count @ ..=4] = counts[..]
            && let Some(basic) = self.base_of_kind(node, "DIBasicType")
        {
            return self.share(Debug::DebugTypeVector, (self.entity(basic), count as u32));
        }
        let counts: Vec<_> = counts.iter().map(|&count| self.number(count)).collect();
        let element = self.type_in(node, "baseType");
        self.share(Debug::DebugTypeArray, (element, counts))
    }

    fn enumeration_type(&self, node: &'m Node<'m>, name: u32) -> u32 {
        let enumerators: Vec<_> = self
            .listed_nodes(node, "elements")
            .map(|item| (self.constant_of(item, "value"), self.text_of(item, "name")))
            .collect();
        let base = self.type_or_none(self.field(node, "baseType"));
        let size = self.number(node.number("size").max(8));
        let place = self.place_of(node);
        let parent = self.parent(node);
        let operands = (name, base, place, parent, size, flags(node), enumerators);
        self.describe(Debug::DebugTypeEnum, operands)
    }

    /// A struct, a class or a union. Its members only get their ids here.
    fn record_type(&self, node: &'m Node<'m>, name: u32) -> u32 {
        // A type that is local to a function may be in that function's own type. Making the
        // compile unit its parent avoids that cycle.
        let is_local = self
            .field(node, "scope")
            .is_some_and(|scope| scope.kind == "DISubprogram" || scope.kind.contains("Lexical"));
        let parent = match self.compile_units().next() {
            Some(unit) if is_local => self.entity(unit),
            _ => self.parent(node),
        };
        let members: Vec<_> = self
            .listed_nodes(node, "elements")
            .filter(|element| element.kind == "DIDerivedType")
            .filter(|element| element.get("tag").word() != "DW_TAG_friend")
            .collect();
        let member_ids: Vec<_> = members.iter().map(|_| self.id()).collect();
        let tag = COMPOSITES.get(node.get("tag").word()).unwrap_or(1);
        let place = self.place_of(node);
        let linkage_name = self.text_of(node, "identifier");
        let size = self.constant_of(node, "size");
        let start = (name, tag, place, parent, linkage_name);
        let composite = self.describe(
            Debug::DebugTypeComposite,
            (start, size, flags(node), &member_ids),
        );
        let mut pending = self.debug.members.borrow_mut();
        for (node, id) in members.into_iter().zip(member_ids) {
            pending.push(PendingMember {
                node,
                id,
                composite,
            });
        }
        composite
    }

    /// Writes the members of all composites, including those that a member's type brings in.
    pub(super) fn write_members(&self) {
        let next = || self.debug.members.borrow_mut().pop();
        while let Some(PendingMember {
            node,
            id,
            composite,
        }) = next()
        {
            let offset = self.constant_of(node, "offset");
            let size = self.constant_of(node, "size");
            let layout = (offset, size, flags(node));
            if node.get("tag").word() == "DW_TAG_inheritance" {
                let prefix = self.debug_prefix(id, Debug::DebugTypeInheritance);
                let base = self.type_or_none(self.base_of_kind(node, "DICompositeType"));
                self.push(
                    Section::DebugInfo,
                    Op::ExtInst,
                    (prefix, composite, base, layout),
                );
            } else {
                let name = self.text_of(node, "name");
                let ty = self.type_in(node, "baseType");
                let place = self.place_of(node);
                let prefix = self.debug_prefix(id, Debug::DebugTypeMember);
                let operands = (prefix, name, ty, place, composite, layout);
                self.push(Section::DebugInfo, Op::ExtInst, operands);
            }
        }
    }
}
