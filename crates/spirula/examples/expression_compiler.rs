//! Compiles a formula in `x`, written in prefix notation, to a compute shader, and runs it.

use std::cell::RefCell;
use std::str::SplitWhitespace;

use spirula::Shader;
use spirula::build::{Builder, Vector};
use spirula::diagnostic::Diagnostic;
use spirula::spirv::{BuiltIn, Id};

fn main() -> spirula::Result<()> {
    let formula = "if < x 0 neg x sqrt + * x x 16";
    let shader = Shader::from_words(&compile(formula)?)?;
    let mut numbers = [-2.5f32, 0.0, 3.0];
    shader
        .dispatch([1, 1, 1])
        .bind("numbers", &mut numbers)
        .run()?;
    println!("{formula}: {numbers:?}");
    assert_eq!(numbers, [2.5, 4.0, 5.0]);
    Ok(())
}

/// A shader that replaces each of `numbers` by the formula's value for it.
fn compile(formula: &str) -> spirula::Result<Vec<u32>> {
    let builder = Builder::new(spirula::target_env("vulkan1.3")?)?;
    let numbers = builder.storage_buffer(0, 0, builder.ty::<[f32]>()?)?;
    builder.name(numbers, "numbers")?;
    let invocation =
        builder.built_in(BuiltIn::GlobalInvocationId, builder.ty::<Vector<u32, 3>>()?)?;
    builder.compute("main", [64, 1, 1], || {
        let index = builder.composite_extract(builder.load(invocation)?, &[0])?;
        builder.if_then(
            builder.less(index, builder.array_length(numbers, 0)?)?,
            || {
                let number = builder.access_chain(numbers, (0, index))?;
                let compiler = Compiler {
                    builder: &builder,
                    x: builder.load(number)?,
                    tokens: formula.split_whitespace().into(),
                };
                builder.store(number, compiler.expression()?)
            },
        )
    })?;
    Ok(builder.finish()?)
}

struct Compiler<'a> {
    builder: &'a Builder,
    x: Id,
    tokens: RefCell<SplitWhitespace<'a>>,
}

impl Compiler<'_> {
    /// No type is written here: the builder infers them, and refuses `+ x < x 0` at the addition.
    fn expression(&self) -> Result<Id, Diagnostic> {
        let builder = self.builder;
        let next = || self.expression();
        let token = self.tokens.borrow_mut().next();
        match token.ok_or_else(|| Diagnostic::error("syntax", "the formula ends too soon"))? {
            "x" => Ok(self.x),
            "+" => builder.add(next()?, next()?),
            "*" => builder.mul(next()?, next()?),
            "<" => builder.less(next()?, next()?),
            "neg" => builder.neg(next()?),
            "sqrt" => builder.glsl_sqrt(next()?),
            "if" => builder.if_else(next()?, next, next),
            word => match word.parse::<f32>() {
                Ok(number) => builder.literal(number),
                Err(_) => Err(Diagnostic::error(
                    "syntax",
                    format!("`{word}` is neither an operator nor a number"),
                )),
            },
        }
    }
}
