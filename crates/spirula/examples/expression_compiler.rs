//! Compiles a formula in `x`, written in prefix notation, to a compute shader, and runs it.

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
    let b = Builder::new(spirula::target_env("vulkan1.3")?)?;
    let numbers = b.storage_buffer(0, 0, b.ty::<[f32]>()?)?;
    b.name(numbers, "numbers")?;
    let invocation = b.built_in(BuiltIn::GlobalInvocationId, b.ty::<Vector<u32, 3>>()?)?;
    b.compute("main", [64, 1, 1], || {
        let index = b.composite_extract(b.load(invocation)?, &[0])?;
        b.if_then(b.less(index, b.array_length(numbers, 0)?)?, || {
            let number = b.access_chain(numbers, (0, index))?;
            let compiler = Compiler {
                b: &b,
                x: b.load(number)?,
                tokens: formula.split_whitespace().into(),
            };
            b.store(number, compiler.expression()?)
        })
    })?;
    Ok(b.finish()?)
}

struct Compiler<'a> {
    b: &'a Builder,
    x: Id,
    tokens: std::cell::RefCell<std::str::SplitWhitespace<'a>>,
}

impl Compiler<'_> {
    /// No type is written here: the builder infers them, and refuses `+ x < x 0` at the addition.
    fn expression(&self) -> Result<Id, Diagnostic> {
        let b = self.b;
        let next = || self.expression();
        let token = self.tokens.borrow_mut().next();
        match token.ok_or_else(|| Diagnostic::error("syntax", "the formula ends too soon"))? {
            "x" => Ok(self.x),
            "+" => b.add(next()?, next()?),
            "*" => b.mul(next()?, next()?),
            "<" => b.less(next()?, next()?),
            "neg" => b.neg(next()?),
            "sqrt" => b.glsl_sqrt(next()?),
            "if" => b.if_else(next()?, next, next),
            word => match word.parse::<f32>() {
                Ok(number) => b.literal(number),
                Err(_) => Err(Diagnostic::error(
                    "syntax",
                    format!("`{word}` is neither an operator nor a number"),
                )),
            },
        }
    }
}
