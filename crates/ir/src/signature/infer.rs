//! A result type from a signature and the operands' types: the links, read backwards.

use spirula_binary::{Encode, Result};

use super::*;

/// What the links say of a type.
#[derive(Clone, Copy, Default)]
struct Known {
    whole: Option<TypeId>,
    component: Option<TypeId>,
    element: Option<TypeId>,
    members: [Option<TypeId>; 2],
    width: Option<u64>,
    count: Option<u64>,
    rows: Option<u64>,
    /// The first operand with as many parts, whose signedness and kind of vector are taken where they are free.
    model: Option<TypeId>,
}

impl Known {
    /// Takes in that the aspect `own` of the type is the aspect `other` of `from`. What comes first stays.
    fn learn(&mut self, module: &Module, own: Aspect, other: Aspect, from: TypeId) {
        let ty = other.type_in(module, from);
        let number = other.number_in(module, from);
        match own {
            Aspect::Whole => self.whole = self.whole.or(ty),
            Aspect::Component => self.component = self.component.or(ty),
            Aspect::Element => self.element = self.element.or(ty),
            Aspect::Member(index @ 0..2) => {
                self.members[index as usize] = self.members[index as usize].or(ty)
            }
            Aspect::Width => self.width = self.width.or(number),
            Aspect::Count => {
                (self.count, self.model) = (self.count.or(number), self.model.or(Some(from)))
            }
            Aspect::Rows => self.rows = self.rows.or(number),
            _ => {}
        }
    }
}

impl Module {
    /// The result type that `signature` gives to operands of these types, which is declared if it is new; `None` if
    /// they do not decide it. `count` is the result's number of components, where something else decides that.
    ///
    /// A signedness that is left free is that of the first operand of the same size, or else 0. A free width is 32.
    pub fn infer(
        &mut self,
        signature: &Signature,
        operands: &[TypeId],
        count: Option<u32>,
    ) -> Result<Option<TypeId>> {
        let mut known = Known {
            count: count.map(u64::from),
            ..Known::default()
        };
        for link in signature.result.links.iter().flatten() {
            operands
                .get(link.slot)
                .into_iter()
                .for_each(|&from| known.learn(self, link.own, link.other, from));
        }
        for (term, &from) in operands
            .iter()
            .enumerate()
            .map_while(|(index, ty)| Some((signature.operand(index)?, ty)))
        {
            let links = term
                .links
                .iter()
                .flatten()
                .filter(|link| link.slot == RESULT);
            links.for_each(|link| known.learn(self, link.other, link.own, from));
        }
        signature
            .result
            .pattern
            .map_or(Ok(None), |pattern| self.complete(pattern, known))
    }

    /// The type that `op` declares with these operands.
    pub fn intern_type(&mut self, op: Op, operands: impl Encode) -> Result<TypeId> {
        self.intern(op, None, operands).map(Id::as_type)
    }

    /// A vector of `count` components, or for 1 the component itself.
    pub fn intern_vector(&mut self, component: TypeId, count: u32) -> Result<TypeId> {
        if count == 1 {
            Ok(component)
        } else {
            self.intern_type(Op::TypeVector, (component, count))
        }
    }

    fn complete(&mut self, pattern: Pattern<'_>, known: Known) -> Result<Option<TypeId>> {
        match pattern {
            _ if known.whole.is_some() => Ok(known.whole),
            Pattern::Numeric(numeric) => self.complete_numeric(numeric, known),
            Pattern::Declared(op) if op.info().is_some_and(|info| info.operands.len() == 1) => {
                self.intern_type(op, ()).map(Some)
            }
            Pattern::OneOf([first, ..]) => self.complete(*first, known),
            Pattern::Array(Some(length), &each) => {
                let Some(element) = self.complete(each, Known::default())? else {
                    return Ok(None);
                };
                let uint = self.intern_type(Op::TypeInt, (32, 0))?;
                let length = self.intern(Op::Constant, Some(uint), length)?;
                self.intern_type(Op::TypeArray, (element, length)).map(Some)
            }
            // A pair's second member goes with its first: it is the same, or an integer for each of its components.
            Pattern::Struct(&[_, second]) if known.members[0].is_some() => {
                let model = known.members[0];
                let mut part = Known {
                    whole: known.members[1],
                    ..Known::default()
                };
                part.whole = part.whole.or(model.filter(|&ty| second.matches(self, ty)));
                part.count = model.and_then(|ty| Aspect::Count.number_in(self, ty));
                self.complete(second, part)?
                    .map(|second| self.intern_type(Op::TypeStruct, (model, second)))
                    .transpose()
            }
            _ => Ok(None),
        }
    }

    fn complete_numeric(&mut self, numeric: Numeric, known: Known) -> Result<Option<TypeId>> {
        let alike = known
            .model
            .and_then(|ty| Aspect::Component.type_in(self, ty));
        let alike = alike.filter(|&ty| numeric.scalar().matches(self, ty));
        let component = match (
            known
                .component
                .or(known.element)
                .and_then(|ty| Aspect::Component.type_in(self, ty)),
            alike,
        ) {
            (Some(component), _) | (_, Some(component)) => component,
            _ => match numeric.sole_scalar(known.width.map(|width| width as u32)) {
                Some((op, operands)) => self.intern_type(op, operands)?,
                None => return Ok(None),
            },
        };
        let (columns, count) = numeric.sole_size();
        if let Some(columns) = columns
            .or(known.count.map(|it| it as u32))
            .filter(|_| numeric.is_matrix())
        {
            let column = match (known.element, count.or(known.rows.map(|rows| rows as u32))) {
                (Some(column), _) => column,
                (_, Some(rows)) => self.intern_vector(component, rows)?,
                _ => return Ok(None),
            };
            return self
                .intern_type(Op::TypeMatrix, (column, columns))
                .map(Some);
        }
        // A cooperative matrix or a long vector is declared as its model is, with this component.
        let is_special = |op| {
            matches!(
                op,
                Op::TypeVectorIdEXT | Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV
            )
        };
        if let Some(model) = known
            .model
            .and_then(|ty| self.def_inst(ty.id()))
            .filter(|model| is_special(model.op()))
        {
            let op = model.op();
            let size = model.arguments()[1..].to_vec();
            return self.intern_type(op, (component, size)).map(Some);
        }
        known
            .count
            .map(|count| count as u32)
            .or(count)
            .map(|count| self.intern_vector(component, count))
            .transpose()
    }
}
