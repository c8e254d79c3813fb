//! Subgroup and group operations, and pipes.

use super::Aspect::*;
use super::*;

const VALUES: Pattern<'_> = NUMBER.or(BOOL).or_vector();
const BALLOT: Pattern<'_> = UINT.vector_of(4);
const EVENT: Pattern<'_> = Pattern::Declared(Op::TypeEvent);
const COPIED: Pattern<'_> = Pattern::Pointer(
    &[StorageClass::Workgroup, StorageClass::CrossWorkgroup],
    &NUMBERS,
);
const PIPE: Pattern<'_> = Pattern::Declared(Op::TypePipe);
const PIPE_STORAGE: Pattern<'_> = Pattern::Declared(Op::TypePipeStorage);
const RESERVATION: Pattern<'_> = Pattern::Declared(Op::TypeReserveId);
const PACKET: Pattern<'_> = Pattern::Pointer(&[StorageClass::Generic], &ANY);

signatures! { table(Op):
    GroupNonUniformElect: BOOL => [];
    GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR | GroupAll | GroupAny
        | SubgroupAllKHR | SubgroupAnyKHR: BOOL => [BOOL];
    GroupNonUniformAllEqual | SubgroupAllEqualKHR: BOOL => [VALUES];
    GroupNonUniformBroadcast | GroupNonUniformBroadcastFirst | GroupNonUniformShuffle | GroupNonUniformShuffleXor
        | GroupNonUniformShuffleUp | GroupNonUniformShuffleDown | GroupNonUniformQuadBroadcast:
        VALUES => [same(RESULT), UINT];
    GroupNonUniformQuadSwap: VALUES => [same(RESULT), UINT.constant()];
    GroupNonUniformRotateKHR: VALUES => [same(RESULT), UINT, UINT.constant()];
    GroupBroadcast: VALUES => [same(RESULT), INT.or_vector_of(2).or_vector_of(3)];
    SubgroupFirstInvocationKHR | SubgroupReadInvocationKHR: VALUES => [same(RESULT), INT];
    GroupNonUniformBallot | SubgroupBallotKHR: BALLOT => [BOOL];
    GroupNonUniformPartitionEXT: BALLOT => [VALUES];
    GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract: BOOL => [BALLOT, UINT];
    GroupNonUniformBallotBitCount | GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB: UINT => [BALLOT];

    GroupNonUniformIAdd | GroupNonUniformIMul | GroupNonUniformSMin | GroupNonUniformSMax | GroupNonUniformBitwiseAnd
        | GroupNonUniformBitwiseOr | GroupNonUniformBitwiseXor | GroupIAdd | GroupUMin | GroupSMin | GroupUMax | GroupSMax
        | GroupIMulKHR | GroupBitwiseAndKHR | GroupBitwiseOrKHR | GroupBitwiseXorKHR | GroupIAddNonUniformAMD
        | GroupSMinNonUniformAMD | GroupSMaxNonUniformAMD: INTS => [same(RESULT)];
    GroupUMinNonUniformAMD | GroupUMaxNonUniformAMD: INTS => [INTS.like(RESULT)];
    GroupNonUniformUMin | GroupNonUniformUMax: UINTS => [same(RESULT)];
    GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin | GroupNonUniformFMax | GroupFAdd | GroupFMin
        | GroupFMax | GroupFMulKHR | GroupFAddNonUniformAMD | GroupFMinNonUniformAMD | GroupFMaxNonUniformAMD:
        FLOATS => [same(RESULT)];
    GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr | GroupNonUniformLogicalXor | GroupLogicalAndKHR
        | GroupLogicalOrKHR | GroupLogicalXorKHR: BOOLS => [same(RESULT)];

    GroupAsyncCopy: EVENT => [COPIED, COPIED.with(Pointee, 0), INT, INT, EVENT];
    GroupWaitEvents: NONE => [INT32, Pattern::Pointer(&[], &EVENT)];
    ReadClockKHR: Pattern::OneOf(&[UINT.bits(64), UINT32.vector_of(2)]) => [];

    ReadPipe | WritePipe: INT32 => [PIPE, PACKET, INT32, INT32];
    ReservedReadPipe | ReservedWritePipe: INT32 => [PIPE, RESERVATION, INT32, PACKET, INT32, INT32];
    ReserveReadPipePackets | ReserveWritePipePackets | GroupReserveReadPipePackets | GroupReserveWritePipePackets:
        RESERVATION => [PIPE, INT32.repeated()];
    CommitReadPipe | CommitWritePipe | GroupCommitReadPipe | GroupCommitWritePipe:
        NONE => [PIPE, RESERVATION, INT32, INT32];
    GetNumPipePackets | GetMaxPipePackets: INT32 => [PIPE, INT32, INT32];
    IsValidReserveId: BOOL => [RESERVATION];
    ConstantPipeStorage: PIPE_STORAGE => [];
    CreatePipeFromPipeStorage: PIPE => [PIPE_STORAGE];
}
