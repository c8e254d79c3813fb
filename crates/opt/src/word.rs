//! The indexes of the words that passes edit in place, or recognise in a use. Word 0 is the opcode.

/// The result type of any instruction that has one.
pub(crate) const RESULT_TYPE: usize = 1;

/// The pointer of `OpLoad`.
pub(crate) const LOAD_POINTER: usize = 3;
/// The pointer of `OpStore`.
pub(crate) const STORE_POINTER: usize = 1;
/// The base of an access chain.
pub(crate) const CHAIN_BASE: usize = 3;
/// The first index of `OpAccessChain` or `OpInBoundsAccessChain`.
pub(crate) const CHAIN_FIRST_INDEX: usize = 4;
/// The first operand after the result type and the result.
pub(crate) const FIRST_OPERAND: usize = 3;
/// The member of `OpArrayLength`.
pub(crate) const ARRAY_LENGTH_MEMBER: usize = 4;

/// The target of `OpBranch`.
pub(crate) const BRANCH_TARGET: usize = 1;
/// The condition of `OpBranchConditional`, or the selector of `OpSwitch`.
pub(crate) const BRANCH_CONDITION: usize = 1;
/// The label that `OpBranchConditional` goes to if its condition is true.
pub(crate) const BRANCH_TRUE_LABEL: usize = 2;
/// The continue target of `OpLoopMerge`.
pub(crate) const CONTINUE_TARGET: usize = 2;

/// The first argument of `OpFunctionCall`.
pub(crate) const CALL_FIRST_ARGUMENT: usize = 4;
/// The function of `OpEntryPoint`.
pub(crate) const ENTRY_POINT_FUNCTION: usize = 2;
/// The member of `OpMemberName`, `OpMemberDecorate` and their like.
pub(crate) const ANNOTATED_MEMBER: usize = 2;

/// The first of an extended instruction's own operands.
pub(crate) const EXT_INST_FIRST_OPERAND: usize = 5;
/// The variable of `DebugDeclare`, or the value of `DebugValue`.
pub(crate) const DEBUG_DESCRIBED: usize = EXT_INST_FIRST_OPERAND + 1;
