//! Reads a module's lines: globals, functions, instructions and metadata.
//!
//! This is a recursive descent parser with no separate lexer. Most instructions share one loose
//! grammar, a list of keywords, types and operands, so only the irregular ones have a method.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use spirula_binary::Result;

use super::terms::Reader;
use super::{Attributes, Block, Function, Global, Inst, Meta, Module, Parameter, Symbol, Value};
use crate::tables::BINARY;
use crate::types::{I32, Types, VOID};

/// The module that LLVM has printed as `text`.
pub(crate) fn read(text: &str) -> Result<Module<'_>> {
    let mut module = Module {
        types: Types::new(),
        triple: "",
        layout: "",
        globals: Vec::new(),
        functions: Vec::new(),
        aliases: Vec::new(),
        symbols: FxHashMap::default(),
        nodes: Vec::new(),
        named: FxHashMap::default(),
    };
    let mut reader = Reader::new(text);
    let mut attribute_groups = FxHashMap::default();
    while reader.next_line() {
        if reader.eat("!") {
            let name = reader.word();
            reader.expect("=")?;
            module.add_metadata(name, reader.meta()?);
        } else if reader.eat("@") {
            let global = reader.global()?;
            if global.attributes.has("alias") {
                module.aliases.push(global);
                continue;
            }
            let symbol = Symbol::Global(module.globals.len());
            module.symbols.insert(global.name, symbol);
            module.globals.push(global);
        } else if reader.eat("define ") || reader.eat("declare ") {
            let function = reader.function()?;
            let symbol = Symbol::Function(module.functions.len());
            module.symbols.insert(function.name, symbol);
            module.functions.push(function);
        } else if reader.eat("attributes #") {
            let number = reader.word();
            let mut group = Attributes::default();
            reader.expect("= {")?;
            reader.attributes(&mut group)?;
            attribute_groups.insert(number, group.words);
        } else if reader.eat("target triple =") {
            module.triple = reader.word().trim_matches('"');
        } else if reader.eat("target datalayout =") {
            module.layout = reader.word().trim_matches('"');
        } else if reader.peek() == b'%' {
            reader.type_definition()?;
        } else if reader.eat("module asm") {
            return Err(reader.refusal("`module asm`"));
        }
        // Other lines say nothing that SPIR-V keeps, such as the source's name and COMDAT groups.
        reader.skip_line();
    }
    for function in &mut module.functions {
        let number = function.attributes.get("#");
        if let Some(group) = number.and_then(|number| attribute_groups.get(number)) {
            function.attributes.words.extend(group);
        }
    }
    module.resolve_aliases();
    module.types = reader.types;
    Ok(module)
}

impl<'t> Module<'t> {
    fn add_metadata(&mut self, name: &'t str, meta: Meta<'t>) {
        if let Ok(number) = name.parse() {
            let length = self.nodes.len().max(number);
            self.nodes.resize_with(length, || Meta::Null);
            self.nodes.push(meta);
        } else {
            self.named.insert(name, meta);
        }
    }

    /// Gives each alias the symbol of its target.
    fn resolve_aliases(&mut self) {
        for alias in &self.aliases {
            if let Some(target) = &alias.initialiser
                && let Value::Global(name) = target.uncast().value
                && let Some(&symbol) = self.symbols.get(name)
            {
                self.symbols.insert(alias.name, symbol);
            }
        }
    }
}

impl<'t> Inst<'t> {
    fn new(opcode: &'t str) -> Self {
        Self {
            result: None,
            opcode,
            ty: VOID,
            callee: "",
            operands: Vec::new(),
            attributes: Attributes::default(),
            text: "",
        }
    }
}

impl<'t> Reader<'t> {
    fn global(&mut self) -> Result<Global<'t>> {
        let text = self.line();
        let name = self.word();
        let mut attributes = Attributes::default();
        self.expect("=")?;
        self.attributes(&mut attributes)?;
        if attributes.has("ifunc") {
            return Err(self.refusal("`ifunc`"));
        }
        let ty = self.ty()?;
        if attributes.has("alias") {
            self.peek();
            self.bracketed(b'(', b')');
            self.expect(",")?;
            return Ok(Global {
                name,
                ty,
                initialiser: Some(self.operand()?),
                attributes,
                text,
            });
        }
        let initialiser = if b",\n#".contains(&self.peek()) {
            None
        } else {
            Some(self.value(ty)?)
        };
        while self.eat(",") {
            self.attributes(&mut attributes)?;
        }
        Ok(Global {
            name,
            ty,
            initialiser,
            attributes,
            text,
        })
    }

    /// A line such as `%struct.Point = type { i32, i32 }`.
    fn type_definition(&mut self) -> Result<()> {
        let named = self.ty()?;
        self.expect("= type")?;
        if !self.eat("opaque") {
            let body = self.ty()?;
            self.types.define(named, body);
        }
        Ok(())
    }

    fn function(&mut self) -> Result<Function<'t>> {
        let text = self.line();
        let mut leading = Attributes::default();
        self.attributes(&mut leading)?;
        let result = self.ty()?;
        self.expect("@")?;
        let name = self.word();
        self.expect("(")?;
        let mut next_number = 0;
        let parameters = self.list(")", |reader| reader.parameter(&mut next_number))?;
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let blocks = if self.peek() == b'\n' {
            Vec::new()
        } else {
            self.body(next_number)?
        };
        let mut locals = vec![Cow::from(""); self.locals.len()];
        for (name, index) in std::mem::take(&mut self.locals) {
            locals[index] = name;
        }
        Ok(Function {
            name,
            result,
            leading,
            attributes,
            is_variadic: parameters.iter().any(Option::is_none),
            parameters: parameters.into_iter().flatten().collect(),
            blocks,
            locals,
            text,
        })
    }

    /// A parameter, or `None` for `...`. One with no name is called by the next number.
    fn parameter(&mut self, next_number: &mut usize) -> Result<Option<Parameter<'t>>> {
        if self.eat("...") {
            return Ok(None);
        }
        let ty = self.ty()?;
        let mut attributes = Attributes::default();
        // A name starts as a type does, and so ends the attributes.
        self.attributes(&mut attributes)?;
        let name = if self.eat("%") {
            self.word().into()
        } else {
            Cow::from(next_number.to_string())
        };
        if name.parse::<u32>().is_ok() {
            *next_number += 1;
        }
        self.local(name);
        Ok(Some(Parameter { ty, attributes }))
    }

    /// The blocks between a function's braces. An entry block with no label is `entry_number`.
    fn body(&mut self, entry_number: usize) -> Result<Vec<Block<'t>>> {
        self.expect("{")?;
        let mut blocks = Vec::new();
        while self.next_line() && !self.eat("}") {
            // Only a label starts in the first column.
            if self.text[..self.at].ends_with('\n') {
                let name = self.word();
                let label = self.local(name);
                blocks.push(Block {
                    label,
                    insts: Vec::new(),
                });
                self.expect(":")?;
                continue;
            }
            if blocks.is_empty() {
                let label = self.local(entry_number.to_string());
                blocks.push(Block {
                    label,
                    insts: Vec::new(),
                });
            }
            let current = blocks.len() - 1;
            blocks[current].insts.push(self.instruction()?);
        }
        for block in &mut blocks {
            block.insts.shrink_to_fit();
        }
        Ok(blocks)
    }

    fn instruction(&mut self) -> Result<Inst<'t>> {
        let start = self.at;
        let mut result = None;
        if self.eat("%") {
            let name = self.word();
            self.eat("=");
            result = Some(self.local(name));
        }
        let is_record = self.eat("#");
        let mut inst = Inst {
            result,
            ..Inst::new(self.word())
        };
        match inst.opcode {
            _ if is_record => self.record(&mut inst)?,
            "call" | "tail" | "musttail" | "notail" => self.call(&mut inst)?,
            "phi" => self.phi(&mut inst)?,
            "switch" => self.switch(&mut inst)?,
            "invoke" | "callbr" | "indirectbr" | "landingpad" | "resume" | "catchswitch"
            | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                return Err(self.refusal(&format!("`{}`", inst.opcode)));
            }
            opcode if opcode.ends_with("cmp") || BINARY.get(opcode).is_some() => {
                self.attributes(&mut inst.attributes)?;
                let first = self.operand()?;
                self.expect(",")?;
                let second = self.value(first.ty)?;
                inst.operands = vec![first, second];
            }
            _ => self.terms(&mut inst)?,
        }
        while self.eat(",") {
            self.terms(&mut inst)?;
        }
        inst.operands.shrink_to_fit();
        inst.text = if inst.opcode == "switch" {
            self.line_from(start)
        } else {
            self.text[start..self.at].trim_end()
        };
        if self.peek() == b'\n' {
            Ok(inst)
        } else {
            Err(self.refusal(&format!("this form of `{}`", inst.opcode)))
        }
    }

    /// What stands between two commas: keywords, operands, an index, or a type alone.
    fn terms(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        if self.peek().is_ascii_digit() {
            inst.operands.push(self.value(I32)?);
        }
        self.attributes(&mut inst.attributes)?;
        while self.at_type() {
            let ty = self.ty()?;
            let stands_alone = matches!(self.peek(), b',' | b')' | b'\n');
            if stands_alone {
                inst.ty = ty;
            } else {
                inst.operands.reserve_exact(1);
                inst.operands.push(self.value(ty)?);
            }
            self.attributes(&mut inst.attributes)?;
        }
        Ok(())
    }

    pub fn expression(&mut self, opcode: &'t str) -> Result<Inst<'t>> {
        let mut inst = Inst::new(opcode);
        self.attributes(&mut inst.attributes)?;
        self.expect("(")?;
        self.list(")", |reader| reader.terms(&mut inst))?;
        Ok(inst)
    }

    fn call(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        inst.opcode = "call";
        self.attributes(&mut inst.attributes)?;
        inst.ty = self.ty()?;
        self.peek();
        self.bracketed(b'(', b')');
        if self.peek_word() == "asm" {
            return Err(self.refusal("`asm`"));
        } else if let Value::Global(name) = self.value(VOID)?.uncast().value {
            inst.callee = name;
        }
        self.expect("(")?;
        inst.operands = self.list(")", Self::operand)?;
        self.attributes(&mut inst.attributes)?;
        if self.peek() == b'[' {
            inst.attributes
                .words
                .push(("[", self.bracketed(b'[', b']').trim()));
        }
        Ok(())
    }

    /// A debug record such as `#dbg_value(...)`, which reads as a call of its intrinsic.
    fn record(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        inst.callee = match std::mem::replace(&mut inst.opcode, "call") {
            "dbg_declare" => "llvm.dbg.declare",
            "dbg_label" => "llvm.dbg.label",
            _ => "llvm.dbg.value",
        };
        self.expect("(")?;
        let mut parts = self.list(")", Self::meta)?;
        if let Some(location) = parts.pop() {
            inst.attributes.attached = vec![("dbg", location)];
        }
        inst.operands.extend(
            parts
                .into_iter()
                .map(|meta| Value::Meta(meta.into()).of(VOID)),
        );
        Ok(())
    }

    /// The operands are each value and then its block.
    fn phi(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        self.attributes(&mut inst.attributes)?;
        inst.ty = self.ty()?;
        while self.eat("[") || self.eat(", [") {
            let value = self.value(inst.ty)?;
            self.expect(",")?;
            let block = self.value(VOID)?;
            self.expect("]")?;
            inst.operands.extend([value, block]);
        }
        Ok(())
    }

    /// The operands are the selector, the default, and then each value and its block.
    fn switch(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        let selector = self.operand()?;
        self.expect(",")?;
        let default = self.operand()?;
        self.expect("[")?;
        inst.operands.extend([selector, default]);
        while self.next_line() && !self.eat("]") {
            let value = self.operand()?;
            self.expect(",")?;
            let block = self.operand()?;
            inst.operands.extend([value, block]);
        }
        Ok(())
    }
}
