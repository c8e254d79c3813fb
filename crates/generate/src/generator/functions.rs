//! Functions and calls. A function may call only those that were finished before it, so there is no
//! recursion.

use spirula_binary::{Id, TypeId, view};
use spirula_ir::{Place, Section};
use spirula_spec::{ExecutionMode, ExecutionModel, FunctionControl, Op, StorageClass, Version};

use super::Generator;
use super::memory::OwnPlace;
use super::statements::ControlState;
use super::targets::{CALLER, Target};

/// The most statements that a call runs in all, with the repeats of the loops around it.
const MAX_CALL_COST: u32 = 200;

/// A function that later ones may call.
#[derive(Clone)]
pub(super) struct Callee {
    id: Id,
    signature: Signature,
    /// How many statements one call may run.
    cost: u32,
    /// What its code takes to hold at its start.
    assumed: ControlState,
}

#[derive(Clone, Default)]
struct Signature {
    /// `None` is void.
    result: Option<TypeId>,
    parameters: Vec<TypeId>,
}

impl Generator<'_> {
    pub(super) fn add_callee(&mut self, statements: u32) {
        let signature = self.any_signature();
        let assumed = ControlState {
            is_converged: !self.options.divergent || (self.options.barriers && self.one_in(2)),
            has_known_tangle: self.options.subgroups && self.one_in(2),
            ..ControlState::default()
        };
        let hint = self.pick(&[
            FunctionControl::None,
            FunctionControl::Inline,
            FunctionControl::DontInline,
        ]);
        let id = self.add_function(hint, &signature, assumed, |generator| {
            generator.spend_statements(statements)
        });
        self.callees.push(Callee {
            id,
            signature,
            cost: self.cost,
            assumed,
        });
    }

    fn any_signature(&mut self) -> Signature {
        let result = if self.one_in(3) {
            None
        } else {
            Some(self.any_type())
        };
        let mut parameters = Vec::new();
        for _ in 0..self.rng.u8(..4) {
            let mut ty = self.any_type();
            if self.one_in(3) {
                ty = self.pointer_type(StorageClass::Function, ty);
            }
            parameters.push(ty);
        }
        Signature { result, parameters }
    }

    pub(super) fn add_main(&mut self, workgroup_size: [u32; 3], statements: u32) {
        let control = ControlState {
            is_converged: self.options.barriers || !self.options.divergent,
            has_known_tangle: true,
            ..ControlState::default()
        };
        let main = self.add_function(
            FunctionControl::None,
            &Signature::default(),
            control,
            |generator| generator.fill_main(statements),
        );

        let lists_all_classes = self.module.version() >= Version::new(1, 4);
        let interface: Vec<Id> = self
            .module
            .views::<view::Variable>(Section::Globals)
            .filter(|variable| lists_all_classes || variable.storage_class == StorageClass::Input)
            .map(|variable| variable.result)
            .collect();
        let operands = (ExecutionModel::GLCompute, main, "main", interface);
        self.declare(Op::EntryPoint, operands);
        let operands = (main, ExecutionMode::LocalSize, workgroup_size);
        self.declare(Op::ExecutionMode, operands);
        if self.options.subgroups {
            let operands = (main, ExecutionMode::MaximallyReconvergesKHR);
            self.declare(Op::ExecutionMode, operands);
        }
    }

    fn fill_main(&mut self, statements: u32) {
        self.initialise_globals();
        for callee in 0..self.callees.len() {
            self.call(callee);
        }
        self.spend_statements(statements / 2);
        // The second half has no barrier, so there some invocations may return before others.
        self.control.is_converged = !self.options.divergent;
        self.targets[CALLER].needs_convergence = self.control.is_converged;
        self.spend_statements(statements.div_ceil(2));
    }

    /// Adds a function whose code `fill` makes, with `control` holding at its start.
    fn add_function(
        &mut self,
        hint: FunctionControl,
        signature: &Signature,
        control: ControlState,
        fill: impl FnOnce(&mut Self),
    ) -> Id {
        let result_type = signature
            .result
            .unwrap_or_else(|| self.ty(Op::TypeVoid, ()));
        let ty = self.ty(Op::TypeFunction, (result_type, &signature.parameters[..]));
        let id = self.new_id();
        let functions = Place::Section(Section::Functions);
        let function = self.insert(functions, Op::Function, (result_type, id, hint, ty));
        self.function = Some(function);
        self.control = control;
        self.cost = 0;
        self.targets = vec![Target::caller(signature.result, control)];
        self.scoped(|generator| {
            for &ty in &signature.parameters {
                let parameter = generator.new_id();
                generator.insert(Place::End(function), Op::FunctionParameter, (ty, parameter));
                if let Some(pointee) = generator.module.pointee(ty) {
                    let place = OwnPlace::whole(parameter, StorageClass::Function, pointee);
                    generator.places.push(place);
                } else {
                    generator.values.push(parameter);
                }
            }
            let entry = generator.new_id();
            generator.begin_block(entry);
            generator.add_prologue();
            fill(generator);
            if generator.block.is_some() {
                generator.observe_memory();
                generator.leave_to(CALLER);
            }
        });
        self.insert(Place::End(function), Op::FunctionEnd, ());
        id
    }

    /// Calls one of the callees, if what it assumes holds here and it is not too costly.
    pub(super) fn call(&mut self, index: usize) {
        let callee = self.callees[index].clone();
        let cost = callee.cost * self.control.repeats;
        let can_call = (self.control.is_converged || !callee.assumed.is_converged)
            && (self.control.has_known_tangle || !callee.assumed.has_known_tangle)
            && cost <= MAX_CALL_COST;
        if !can_call {
            return;
        }
        self.cost += cost;
        let mut arguments = Vec::new();
        for ty in callee.signature.parameters {
            let argument = self.argument(ty, &arguments);
            arguments.push(argument);
        }
        if let Some(ty) = callee.signature.result {
            let result = self.emit(Op::FunctionCall, ty, (callee.id, arguments));
            self.observe(result);
        } else {
            let void = self.ty(Op::TypeVoid, ());
            let result = self.new_id();
            self.push(Op::FunctionCall, (void, result, callee.id, arguments));
        }
    }

    /// A value or a variable to pass. No two pointers that a function is given may alias, so it is
    /// none of the `earlier` arguments.
    fn argument(&mut self, ty: TypeId, earlier: &[Id]) -> Id {
        let Some(pointee) = self.module.pointee(ty) else {
            return self.value(ty, 1);
        };
        let is_usable = |place: &&OwnPlace| {
            place.class == StorageClass::Function
                && self.type_of(place.base) == ty
                && !earlier.contains(&place.base)
        };
        match self.places.iter().rfind(is_usable) {
            Some(place) => place.base,
            None => self.add_initialised_local(pointee),
        }
    }
}
