//! The instructions of GLSL.std.450 that work on whole vectors and matrices.

use spirula_binary::Result;
use spirula_ir::scalar::Operation;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::GlslOp;

use crate::common::resize_float;
use crate::matrix::{Matrix, cross, dot};
use crate::{Leaves, Lowering};

fn length(builder: &mut Builder, vector: &[Value]) -> Value {
    if let [x] = *vector {
        return lane!(builder, FAbs(x));
    }
    let squared = dot(builder, vector, vector);
    lane!(builder, Sqrt(squared))
}

impl Lowering<'_> {
    /// The result, if `op` is one of these instructions. `operands` are the leaves of `words`.
    pub(super) fn geometric(
        &mut self,
        op: GlslOp,
        words: &[u32],
        operands: &[Leaves],
    ) -> Result<Option<Vec<Value>>> {
        let builder = &mut self.builder;
        Ok(Some(match (op, operands) {
            (GlslOp::Length, [x]) => vec![length(builder, x)],
            (GlslOp::Distance, [x, y]) => {
                let difference = self.apply_each(Operation::FSub, x, y);
                vec![length(&mut self.builder, &difference)]
            }
            (GlslOp::Normalize, [x]) => {
                let length = length(builder, x);
                self.apply_each(Operation::FDiv, x, &[length])
            }
            (GlslOp::Cross, [x, y]) if x.len() == 3 && y.len() == 3 => cross(builder, x, y),
            (GlslOp::FaceForward, [normal, incident, reference]) => {
                let cosine = dot(builder, reference, incident);
                let faces = lane!(builder, FLt(cosine, 0.0));
                self.build_each([normal], |builder, [n]| {
                    lane!(builder, Select(faces, n, FNeg(n)))
                })
            }
            (GlslOp::Reflect, [incident, normal]) => {
                let cosine = dot(builder, normal, incident);
                let twice = lane!(builder, FMul(2.0, cosine));
                self.build_each([incident, normal], |builder, [i, n]| {
                    lane!(builder, FSub(i, FMul(twice, n)))
                })
            }
            (GlslOp::Refract, [incident, normal, eta]) => self.refract(incident, normal, eta[0]),
            (GlslOp::Determinant | GlslOp::MatrixInverse, [leaves]) => {
                let matrix = self.matrix(self.id(words[0])?, leaves)?;
                if !matrix.is_square() {
                    return Err(self.ill_formed());
                }
                match op {
                    GlslOp::Determinant => vec![matrix.determinant(&mut self.builder)],
                    _ => self.inverse(&matrix),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], eta: Value) -> Vec<Value> {
        let builder = &mut self.builder;
        let cosine = dot(builder, normal, incident);
        let eta = resize_float(builder, eta, builder.width(incident[0]));
        let eta_squared = lane!(builder, FMul(eta, eta));
        let sine_squared = lane!(builder, FSub(1.0, FMul(cosine, cosine)));
        let k = lane!(builder, FSub(1.0, FMul(eta_squared, sine_squared)));
        let bend = lane!(builder, FAdd(FMul(eta, cosine), Sqrt(k)));
        let reflects_totally = lane!(builder, FLt(k, 0.0));
        self.build_each([incident, normal], |builder, [i, n]| {
            let refracted = lane!(builder, FSub(FMul(eta, i), FMul(bend, n)));
            lane!(builder, Select(reflects_totally, 0.0, refracted))
        })
    }

    fn inverse(&mut self, matrix: &Matrix) -> Vec<Value> {
        let determinant = matrix.determinant(&mut self.builder);
        let adjugate = matrix.adjugate(&mut self.builder);
        self.map([&adjugate], |this, [leaf]| {
            let quotient = lane!(this.builder, FDiv(leaf, determinant));
            this.undefined_if(quotient, "the matrix is singular", |builder| {
                lane!(builder, FEq(determinant, 0.0))
            })
        })
    }
}
