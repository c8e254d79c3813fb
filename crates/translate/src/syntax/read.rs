//! Reads a module's lines: globals, functions, instructions and metadata.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use spirula_binary::Result;

use super::terms::Reader;
use super::{Attributes, Block, Function, Global, Inst, Meta, Module, Symbol, Value};
use crate::tables::BINARY;
use crate::types::{I32, Types, VOID};

/// The module that LLVM has printed as `text`.
pub(crate) fn read(text: &str) -> Result<Module<'_>> {
    let globals = Vec::new();
    let functions = Vec::new();
    let (aliases, symbols, nodes, named) = Default::default();
    let mut module = Module {
        types: Types::new(),
        triple: "",
        layout: "",
        globals,
        functions,
        aliases,
        symbols,
        nodes,
        named,
    };
    let mut reader = Reader::new(text);
    let mut groups = FxHashMap::default();
    while reader.next_line() {
        if reader.eat("!") {
            let name = reader.word();
            let () = reader.expect("=")?;
            let meta = reader.meta()?;
            match name.parse() {
                Ok(number) => {
                    module
                        .nodes
                        .resize_with(module.nodes.len().max(number), || Meta::Null);
                    module.nodes.push(meta);
                }
                Err(_) => _ = module.named.insert(name, meta),
            }
        } else if reader.eat("@") {
            let global = reader.global()?;
            if global.attributes.has("alias") {
                module.aliases.push(global);
                continue;
            }
            module
                .symbols
                .insert(global.name, Symbol::Global(module.globals.len()));
            module.globals.push(global);
        } else if reader.eat("define ") || reader.eat("declare ") {
            let function = reader.function()?;
            module
                .symbols
                .insert(function.name, Symbol::Function(module.functions.len()));
            module.functions.push(function);
        } else if reader.eat("attributes #") {
            let number = reader.word();
            let mut group = Attributes::default();
            reader.expect("= {")?;
            reader.attributes(&mut group)?;
            groups.insert(number, group.words);
        } else if reader.eat("target triple =") {
            module.triple = reader.word().trim_matches('"');
        } else if reader.eat("target datalayout =") {
            module.layout = reader.word().trim_matches('"');
        } else if reader.peek() == b'%' {
            let named = reader.ty()?;
            let () = reader.expect("= type")?;
            if !reader.eat("opaque") {
                let body = reader.ty()?;
                reader.types.define(named, body);
            }
        } else if reader.eat("module asm") {
            return Err(reader.refusal("`module asm`"));
        }
        // The rest says nothing that SPIR-V keeps: the data layout, the source's name, and COMDAT groups.
        reader.skip_line();
    }
    for function in &mut module.functions {
        let group = function
            .attributes
            .get("#")
            .and_then(|number| groups.get(number));
        function
            .attributes
            .words
            .extend(group.into_iter().flatten());
    }
    for alias in &module.aliases {
        if let Some(Value::Global(name)) = alias.initialiser.as_ref().map(|it| &it.uncast().value)
            && let Some(&symbol) = module.symbols.get(name)
        {
            module.symbols.insert(alias.name, symbol);
        }
    }
    module.types = reader.types;
    Ok(module)
}

impl<'t> Inst<'t> {
    fn new(opcode: &'t str) -> Self {
        let (operands, attributes) = Default::default();
        Self {
            result: None,
            opcode,
            ty: VOID,
            callee: "",
            operands,
            attributes,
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

    fn function(&mut self) -> Result<Function<'t>> {
        let text = self.line();
        let mut leading = Attributes::default();
        let mut attributes = Attributes::default();
        self.attributes(&mut leading)?;
        let result = self.ty()?;
        let () = self.expect("@")?;
        let name = self.word();
        let () = self.expect("(")?;
        let mut numbered = 0;
        let parameters = self.list(")", |this| {
            if this.eat("...") {
                return Ok(None);
            }
            let ty = this.ty()?;
            let mut attributes = Attributes::default();
            // A name starts as a type does, and so ends the attributes.
            this.attributes(&mut attributes)?;
            let name = if this.eat("%") {
                this.word().into()
            } else {
                Cow::from(numbered.to_string())
            };
            numbered += usize::from(name.parse::<u32>().is_ok());
            this.local(name);
            Ok(Some((ty, attributes)))
        })?;
        self.attributes(&mut attributes)?;
        let mut blocks = Vec::new();
        if self.peek() != b'\n' {
            self.expect("{")?;
            while self.next_line() && !self.eat("}") {
                // Only a label starts in the first column.
                if self.text[..self.at].ends_with('\n') {
                    let name = self.word();
                    blocks.push(Block {
                        label: self.local(name),
                        insts: Vec::new(),
                    });
                    self.expect(":")?;
                    continue;
                } else if blocks.is_empty() {
                    blocks.push(Block {
                        label: self.local(numbered.to_string()),
                        insts: Vec::new(),
                    });
                }
                let inst = self.instruction()?;
                blocks
                    .last_mut()
                    .into_iter()
                    .zip([inst])
                    .for_each(|(block, inst)| block.insts.push(inst));
            }
        }
        blocks
            .iter_mut()
            .for_each(|block| block.insts.shrink_to_fit());
        let mut locals = vec![Cow::from(""); self.locals.len()];
        std::mem::take(&mut self.locals)
            .into_iter()
            .for_each(|(name, index)| locals[index] = name);
        let is_variadic = parameters.iter().any(Option::is_none);
        let parameters = parameters.into_iter().flatten().collect();
        Ok(Function {
            name,
            result,
            leading,
            attributes,
            parameters,
            is_variadic,
            blocks,
            locals,
            text,
        })
    }

    fn instruction(&mut self) -> Result<Inst<'t>> {
        let start = self.at;
        let name = self.eat("%").then(|| (self.word(), self.eat("=")).0);
        let result = name.map(|name| self.local(name));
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
                let () = self.expect(",")?;
                inst.operands = vec![self.value(first.ty)?, first];
                inst.operands.reverse();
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
            match b",)\n".contains(&self.peek()) {
                true => inst.ty = ty,
                false => {
                    inst.operands.reserve_exact(1);
                    inst.operands.push(self.value(ty)?);
                }
            }
            self.attributes(&mut inst.attributes)?;
        }
        Ok(())
    }

    pub fn expression(&mut self, opcode: &'t str) -> Result<Inst<'t>> {
        let mut inst = Inst::new(opcode);
        self.attributes(&mut inst.attributes)?;
        self.expect("(")?;
        self.list(")", |this| this.terms(&mut inst))?;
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

    fn record(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        inst.callee = match std::mem::replace(&mut inst.opcode, "call") {
            "dbg_declare" => "llvm.dbg.declare",
            "dbg_label" => "llvm.dbg.label",
            _ => "llvm.dbg.value",
        };
        self.expect("(")?;
        let mut parts = self.list(")", Self::meta)?;
        inst.attributes.attached = Vec::from_iter(parts.pop().map(|location| ("dbg", location)));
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
            let () = self.expect(",")?;
            let block = self.value(VOID)?;
            let () = self.expect("]")?;
            inst.operands.extend([value, block]);
        }
        Ok(())
    }

    /// The operands are the selector, the default, and then each value and its block.
    fn switch(&mut self, inst: &mut Inst<'t>) -> Result<()> {
        let selector = self.operand()?;
        let () = self.expect(",")?;
        let default = self.operand()?;
        let () = self.expect("[")?;
        inst.operands.extend([selector, default]);
        while self.next_line() && !self.eat("]") {
            let value = self.operand()?;
            let () = self.expect(",")?;
            let block = self.operand()?;
            inst.operands.extend([value, block]);
        }
        Ok(())
    }
}
