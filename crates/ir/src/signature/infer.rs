//! Infers a result type from a signature and the operands' types.
//!
//! The links between the result and the operands give constraints on the type. The result's pattern
//! fills in the rest.

use spirula_binary::{Encode, Result};

use super::*;

/// What the links say of a type.
#[derive(Clone, Copy, Default)]
struct Constraints {
    whole: Option<TypeId>,
    component: Option<TypeId>,
    element: Option<TypeId>,
    members: [Option<TypeId>; 2],
    width: Option<u64>,
    count: Option<u64>,
    rows: Option<u64>,
    /// The first operand that has as many parts. Where the signedness or the kind of vector is
    /// free, it is this one's.
    prototype: Option<TypeId>,
}

impl Constraints {
    /// Records that the aspect `own` of the type is the aspect `other` of `from`. An earlier
    /// constraint stays.
    fn add(&mut self, module: &Module, own: Aspect, other: Aspect, from: TypeId) {
        let ty = other.type_in(module, from);
        let number = other.number_in(module, from);
        match own {
            Aspect::Whole => self.whole = self.whole.or(ty),
            Aspect::Component => self.component = self.component.or(ty),
            Aspect::Element => self.element = self.element.or(ty),
            Aspect::Member(index @ 0..2) => {
                let member = &mut self.members[index as usize];
                *member = member.or(ty);
            }
            Aspect::Width => self.width = self.width.or(number),
            Aspect::Count => {
                self.count = self.count.or(number);
                self.prototype.get_or_insert(from);
            }
            Aspect::Rows => self.rows = self.rows.or(number),
            _ => {}
        }
    }
}

impl Module {
    /// The result type that `signature` gives to operands of these types, which is declared if it
    /// is new; `None` if they do not decide it. `count` is the result's number of components, where
    /// something else decides that.
    ///
    /// A signedness that is left free is that of the first operand of the same size, or else 0. A
    /// free width is 32.
    pub fn infer(
        &mut self,
        signature: &Signature,
        operands: &[TypeId],
        count: Option<u32>,
    ) -> Result<Option<TypeId>> {
        let mut known = Constraints {
            count: count.map(u64::from),
            ..Constraints::default()
        };
        for link in signature.result.links.iter().flatten() {
            if let Some(&operand) = operands.get(link.other_term) {
                known.add(self, link.own, link.other, operand);
            }
        }
        for (index, &operand) in operands.iter().enumerate() {
            let Some(term) = signature.operand(index) else {
                break;
            };
            for link in term.links.iter().flatten() {
                if link.other_term == RESULT {
                    known.add(self, link.other, link.own, operand);
                }
            }
        }
        match signature.result.pattern {
            Some(pattern) => self.solve(pattern, known),
            None => Ok(None),
        }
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

    /// The type in `pattern` that meets the constraints, if they decide one.
    fn solve(&mut self, pattern: Pattern<'_>, known: Constraints) -> Result<Option<TypeId>> {
        if known.whole.is_some() {
            return Ok(known.whole);
        }
        match pattern {
            Pattern::Numeric(numeric) => self.solve_numeric(numeric, known),
            // A type whose only operand is its result, such as `OpTypeSampler`, leaves no choice.
            Pattern::Declared(op) if op.info().is_some_and(|info| info.operands.len() == 1) => {
                self.intern_type(op, ()).map(Some)
            }
            Pattern::OneOf([first, ..]) => self.solve(*first, known),
            Pattern::Array(Some(length), &each) => {
                let Some(element) = self.solve(each, Constraints::default())? else {
                    return Ok(None);
                };
                let uint = self.intern_type(Op::TypeInt, (32, 0))?;
                let length = self.intern(Op::Constant, Some(uint), length)?;
                self.intern_type(Op::TypeArray, (element, length)).map(Some)
            }
            Pattern::Struct(&[_, second]) => self.solve_pair(second, known),
            _ => Ok(None),
        }
    }

    /// A pair's second member goes with its first: it is the same, or an integer for each of its
    /// components.
    fn solve_pair(
        &mut self,
        second_pattern: Pattern<'_>,
        known: Constraints,
    ) -> Result<Option<TypeId>> {
        let [Some(first), second] = known.members else {
            return Ok(None);
        };
        let same_as_first = second_pattern.matches(self, first).then_some(first);
        let second_known = Constraints {
            whole: second.or(same_as_first),
            count: Aspect::Count.number_in(self, first),
            ..Constraints::default()
        };
        match self.solve(second_pattern, second_known)? {
            Some(second) => self.intern_type(Op::TypeStruct, (first, second)).map(Some),
            None => Ok(None),
        }
    }

    fn solve_numeric(&mut self, numeric: Numeric, known: Constraints) -> Result<Option<TypeId>> {
        let Some(component) = self.solve_component(numeric, known)? else {
            return Ok(None);
        };
        let known_count = known.count.map(|count| count as u32);
        if numeric.is_matrix()
            && let Some(columns) = numeric.sole_columns().or(known_count)
        {
            let rows = numeric.sole_count().or(known.rows.map(|rows| rows as u32));
            let column = match (known.element, rows) {
                (Some(column), _) => column,
                (None, Some(rows)) => self.intern_vector(component, rows)?,
                (None, None) => return Ok(None),
            };
            return self
                .intern_type(Op::TypeMatrix, (column, columns))
                .map(Some);
        }
        // A cooperative matrix or a long vector is declared as its prototype is, with this
        // component.
        if let Some(prototype) = known.prototype.and_then(|ty| self.def_inst(ty.id()))
            && let op @ (Op::TypeVectorIdEXT
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV) = prototype.op()
        {
            let size = prototype.arguments()[1..].to_vec();
            return self.intern_type(op, (component, size)).map(Some);
        }
        match known_count.or(numeric.sole_count()) {
            Some(count) => self.intern_vector(component, count).map(Some),
            None => Ok(None),
        }
    }

    /// The scalar type that a link gives, or else the prototype's if it fits, or else the pattern's
    /// only one.
    fn solve_component(&mut self, numeric: Numeric, known: Constraints) -> Result<Option<TypeId>> {
        let component_of = |ty| Aspect::Component.type_in(self, ty);
        let linked = known.component.or(known.element).and_then(component_of);
        let of_prototype = known.prototype.and_then(component_of);
        let fitting = of_prototype.filter(|&ty| numeric.scalar().matches(self, ty));
        if let Some(component) = linked.or(fitting) {
            return Ok(Some(component));
        }
        match numeric.sole_scalar(known.width.map(|width| width as u32)) {
            Some((op, operands)) => self.intern_type(op, operands).map(Some),
            None => Ok(None),
        }
    }
}
