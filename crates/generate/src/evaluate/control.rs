//! Branches, phis, calls and returns, and the frames that record how far an invocation has come.

use spirula_binary::{Id, Inst, view};
use spirula_ir::InstId;
use spirula_spec::Op;

use super::operations::{bits, scalar_of};
use super::{Frame, Interpreter, Invocation, id};

impl Interpreter<'_> {
    /// The first instruction of a function.
    pub(super) fn start_of(&self, function: Id) -> InstId {
        let entry = self.module.blocks(self.def(function)).next();
        entry
            .and_then(|block| self.module.children(block).next())
            .expect("the function has code")
    }

    pub(super) fn branch(&self, invocation: &mut Invocation, branch: InstId) {
        let label = self.branch_target(invocation, branch);
        self.update_loop_frames(invocation, label);

        // The phis all take their values at once, since one may be the input of another.
        let predecessor = self
            .module
            .parent(branch)
            .and_then(|block| self.module.result(block))
            .expect("a branch is in a block");
        let mut phi_values = Vec::new();
        for inst in self.module.children(self.def(label)) {
            let phi = self.module.inst(inst);
            if phi.op() != Op::Phi {
                invocation.next = Some(inst);
                break;
            }
            let (value, _) = view::List::<(Id, Id)>::new(phi.arguments())
                .find(|&(_, from)| from == predecessor)
                .expect("the phi has this edge");
            let result = phi.result().expect("a phi has a result");
            phi_values.push((result, self.value(invocation, value.get())));
        }
        for (phi, value) in phi_values {
            invocation.values.insert(phi, value);
        }
    }

    fn branch_target(&self, invocation: &Invocation, branch: InstId) -> Id {
        let scalar = |word: u32| bits(&self.value(invocation, word));
        match (self.module.op(branch), self.module.inst(branch).arguments()) {
            (Op::Branch, &[label]) => id(label),
            (Op::BranchConditional, &[condition, if_true, if_false]) => {
                id(if scalar(condition) != 0 {
                    if_true
                } else {
                    if_false
                })
            }
            (Op::Switch, &[selector, default, ..]) => {
                let width = scalar_of(self.module, self.module.type_of(id(selector))).width;
                self.module
                    .switch_cases(branch)
                    .find(|&(literal, _)| width.truncate(literal) == scalar(selector))
                    .map_or(id(default), |(_, label)| label)
            }
            (op, _) => panic!("{op} is not interpreted"),
        }
    }

    /// Leaves a loop, goes round it or enters one, as a branch to `label` does.
    fn update_loop_frames(&self, invocation: &mut Invocation, label: Id) {
        let loop_merge_of = |header: InstId| {
            let merge = self.module.inst(self.module.merge_inst(header)?);
            Some(merge.view::<view::LoopMerge>()?.merge_block)
        };
        let frames = &mut invocation.frames;
        frames.pop_if(|frame| loop_merge_of(frame.inst) == Some(label));
        let block = self.def(label);
        match frames.last_mut() {
            Some(frame) if frame.inst == block => frame.iteration += 1,
            _ if loop_merge_of(block).is_some() => frames.push(Frame {
                inst: block,
                iteration: 0,
            }),
            _ => {}
        }
    }

    /// There is no recursion, so a callee's ids can share the tables of its caller.
    pub(super) fn call(&self, invocation: &mut Invocation, inst: InstId) {
        let call: view::FunctionCall<'_> = self.module.inst(inst).view().expect("it is a call");
        let parameters = self.module.parameters(self.def(call.function));
        for (parameter, argument) in parameters.zip(call.arguments) {
            let parameter = self.module.result(parameter).expect("it has a result");
            if let Some(pointer) = invocation.pointers.get(argument).cloned() {
                invocation.pointers.insert(parameter, pointer);
            } else {
                let value = self.value(invocation, argument.get());
                invocation.values.insert(parameter, value);
            }
        }
        invocation.frames.push(Frame { inst, iteration: 0 });
        invocation.next = Some(self.start_of(call.function));
    }

    pub(super) fn return_from_call(&self, invocation: &mut Invocation, inst: Inst<'_>) {
        // A return may come from inside loops, whose frames go too.
        while let Some(Frame { inst: call, .. }) = invocation.frames.pop() {
            if self.module.op(call) != Op::FunctionCall {
                continue;
            }
            if let &[returned] = inst.arguments() {
                let result = self.module.result(call).expect("a call has a result");
                let value = self.value(invocation, returned);
                invocation.values.insert(result, value);
            }
            invocation.next = self.module.next(call);
            return;
        }
        invocation.next = None;
    }
}
