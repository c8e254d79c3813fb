//! Subgroup and group operations, pipes and clocks: what their signatures cannot say.

use super::prelude::*;

pub(super) fn instruction(cx: &Cx<'_>) -> Result<()> {
    match cx.op {
        Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast if !cx.since(V1_5) => {
            let lane = cx
                .ids()
                .last()
                .map_or(Ok(()), |lane| cx.must_be_constant(lane));
            lane.amend(|error| error.note("it may vary from SPIR-V 1.5"))
        }
        Op::GroupNonUniformBallotBitCount if cx.is_vulkan() => {
            let operation = cx.view::<view::GroupNonUniformBallotBitCount>().operation;
            let plain = is!(operation, GroupOperation: Reduce | InclusiveScan | ExclusiveScan);
            ensure!(
                plain,
                "group-operation" / "OpGroupNonUniformBallotBitCount-04685",
                "bits cannot be counted by {operation}"
            );
            Ok(())
        }
        Op::GroupNonUniformRotateKHR => {
            match cx.view::<view::GroupNonUniformRotateKHR>().cluster_size {
                Some(size)
                    if cx
                        .constant_bits(size)
                        .is_some_and(|size| !size.is_power_of_two()) =>
                {
                    bail!(
                        "group-operation",
                        "{} must be a power of two",
                        cx.describe_operand(size)
                    )
                }
                _ => Ok(()),
            }
        }
        op if (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&op) => {
            reduction(cx)
        }
        Op::GroupAsyncCopy => async_copy(cx, cx.view()),
        Op::ReadClockKHR => clock(cx, cx.view()),
        Op::ReadPipe | Op::ReservedReadPipe | Op::ReserveReadPipePackets | Op::CommitReadPipe => {
            pipe(cx, READ)
        }
        Op::GroupReserveReadPipePackets | Op::GroupCommitReadPipe => pipe(cx, READ),
        Op::WritePipe
        | Op::ReservedWritePipe
        | Op::ReserveWritePipePackets
        | Op::CommitWritePipe => pipe(cx, WRITE),
        Op::GroupReserveWritePipePackets | Op::GroupCommitWritePipe => pipe(cx, WRITE),
        Op::GetNumPipePackets | Op::GetMaxPipePackets => pipe(cx, READ_OR_WRITE),
        _ => cx.no_rule(),
    }
}

/// The last operand of a reduction or a scan is a cluster's size, or a partition's ballot.
fn reduction(cx: &Cx<'_>) -> Result<()> {
    let operation = GroupOperation(cx.inst.arguments()[1]);
    let extra = cx.ids().nth(2);
    let partitioned = is!(operation, GroupOperation: PartitionedReduceEXT | PartitionedInclusiveScanEXT | PartitionedExclusiveScanEXT);
    match extra {
        Some(ballot) if partitioned => cx.type_of(ballot).must_be(INT.vector_of(4)).map(drop),
        Some(size) => cx
            .type_of(size)
            .must_be(UINT)
            .and_then(|_| cx.must_be_constant(size)),
        None if partitioned => bail!("group-operation", "{operation} needs a ballot"),
        None if operation == GroupOperation::ClusteredReduce => {
            bail!("group-operation", "{operation} needs a cluster size")
        }
        None => Ok(()),
    }
}

/// Fails unless `id` is an integer as wide as an address.
pub(super) fn must_be_size(cx: &Cx<'_>, id: Id) -> Result<()> {
    let bits = match cx.addressing {
        AddressingModel::Physical32 => 32,
        AddressingModel::Physical64 | AddressingModel::PhysicalStorageBuffer64 => 64,
        other => bail!(
            "memory-model",
            "{} needs physical addressing, not {other}",
            cx.op_name()
        ),
    };
    cx.type_of(id).must_be(INT.bits(bits)).map(drop)
}

fn async_copy(cx: &Cx<'_>, inst: view::GroupAsyncCopy) -> Result<()> {
    let crosses = cx.type_of(inst.destination).class() != cx.type_of(inst.source).class();
    ensure!(
        crosses,
        "group-operation",
        "{} copies between Workgroup and CrossWorkgroup storage",
        cx.op
    );
    must_be_size(cx, inst.num_elements).and_then(|()| must_be_size(cx, inst.stride))
}

fn clock(cx: &Cx<'_>, inst: view::ReadClockKHR) -> Result<()> {
    let Some(scope) = cx.constant_u32(inst.scope).map(Scope) else {
        return Ok(());
    };
    let clocks = if cx.is_vulkan() {
        list!(Scope: Subgroup Device)
    } else {
        list!(Scope: Subgroup Device Workgroup)
    };
    let known = clocks.contains(&scope) || !(cx.is_vulkan() || cx.is_opencl());
    ensure!(
        known,
        "scope" / "OpReadClockKHR-04652",
        "a clock's scope is {}, not {scope}",
        either(clocks)
    );
    Ok(())
}

const READ: &[AccessQualifier] = &[AccessQualifier::ReadOnly];
const WRITE: &[AccessQualifier] = &[AccessQualifier::WriteOnly];
const READ_OR_WRITE: &[AccessQualifier] = &[AccessQualifier::ReadOnly, AccessQualifier::WriteOnly];

fn pipe(cx: &Cx<'_>, allowed: &[AccessQualifier]) -> Result<()> {
    let Some(pipe) = cx.operand("Pipe") else {
        return Ok(());
    };
    let qualifier = cx.type_of(pipe).must_view::<view::TypePipe>()?.qualifier;
    ensure!(
        allowed.contains(&qualifier),
        "pipe",
        "{} needs a {} pipe, but {pipe} is {qualifier}",
        cx.op,
        either(allowed)
    );
    Ok(())
}
