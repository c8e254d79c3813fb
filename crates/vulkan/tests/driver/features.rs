//! Shows that each feature which the driver reports is really used by a case.
//!
//! Every reported feature must be named by some case. That case then runs again on a device without
//! the feature, where the validation layer or the checker must object to it. A case that names a
//! feature without using it runs clean there, and so fails this test.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fmt::Debug;
use std::{env, ptr};

use ash::vk;
use libtest_mimic::Failed;

use crate::case::{Case, Run};
use crate::gpu::Gpu;

pub const CASES: &[Case] = &[Case::new(
    "each_feature_and_limit_has_a_case",
    each_feature_and_limit_has_a_case,
)];

/// Names the feature that this process's device goes without.
const WITHHELD_VARIABLE: &str = "SPIRULA_TEST_WITHHELD";
/// The exit status of a case that the layer has objected to, for lack of that feature.
pub const OBJECTION_STATUS: i32 = 42;

/// The features whose absence neither the layer nor the checker can notice, each with the reason.
/// For these, only the results that their cases assert show that they work.
const UNNOTICED: &[(&str, &str)] = &[
    (
        "depth_bounds",
        "the layer accepts the case's pipelines without it",
    ),
    ("descriptor_indexing", "it only sums up other features"),
    (
        "draw_indirect_first_instance",
        "the instance is in a buffer, which the layer does not read",
    ),
    (
        "full_draw_index_uint32",
        "the index is in a buffer, which the layer does not read",
    ),
    ("large_points", "the size is a value that a shader computes"),
    (
        "robust_buffer_access2",
        "it only narrows what `robust_buffer_access` allows",
    ),
    (
        "shader_storage_image_extended_formats",
        "it only promises formats, which are reported one by one",
    ),
    (
        "subgroup_broadcast_dynamic_id",
        "the layer does not ask whether the id is a constant",
    ),
    (
        "uniform_buffer_standard_layout",
        "`scalar_block_layout` allows all that it does",
    ),
    (
        "vulkan_memory_model_availability_visibility_chains",
        "it has no capability or instruction of its own",
    ),
];

pub fn withheld() -> Option<String> {
    env::var(WITHHELD_VARIABLE).ok()
}

/// Whether a feature turns findings into warnings. Such a one is only on for the cases that name it.
pub fn defines_out_of_bounds(feature: &str) -> bool {
    feature.contains("robust") || feature == "null_descriptor"
}

pub fn must_all_be_needed(case: &Case) -> Result<(), Failed> {
    let mut complaints = Vec::new();
    for feature in case.features() {
        let run = Run::new(case.name, &[(WITHHELD_VARIABLE, feature)]);
        let is_noticed =
            run.status.code() == Some(OBJECTION_STATUS) || run.severities().contains(&"error");
        let is_excused = UNNOTICED.iter().any(|&(name, _)| name == feature);
        if !is_noticed && !is_excused {
            complaints.push(format!("nothing objects when `{feature}` is off: {run}"));
        } else if is_noticed && is_excused {
            complaints.push(format!("`{feature}` is noticed, so it needs no excuse"));
        }
    }
    if complaints.is_empty() {
        Ok(())
    } else {
        Err(complaints.join("\n").into())
    }
}

unsafe fn each_feature_and_limit_has_a_case(gpu: &Gpu) {
    let features = Features::of(&gpu.instance, gpu.physical);
    let reported: BTreeSet<&str> = features.reported().collect();
    let named: BTreeSet<&str> = crate::cases().flat_map(Case::features).collect();
    let unmatched: Vec<_> = reported.symmetric_difference(&named).collect();
    assert!(
        unmatched.is_empty(),
        "reported or named, but not both: {unmatched:?}"
    );

    let limits = fields(&gpu.limits);
    let is_stated =
        |value: &str| value.contains(|letter: char| letter.is_alphanumeric() && letter != '0');
    let stated = limits.iter().filter(|field| is_stated(&field.value));
    let stated: BTreeSet<&str> = stated.map(|field| field.name.as_str()).collect();
    let named: BTreeSet<&str> = crate::cases().flat_map(Case::limits).collect();
    let unmatched: Vec<_> = stated.symmetric_difference(&named).collect();
    assert!(
        unmatched.is_empty(),
        "stated or named, but not both: {unmatched:?}"
    );
}

struct Field {
    name: String,
    /// Of an array, only the first element.
    value: String,
}

/// The fields of one of `ash`'s structures in order, without its header. Rust has no reflection, so
/// they are taken from how `Debug` shows it.
fn fields(structure: &impl Debug) -> Vec<Field> {
    let text = format!("{structure:?}");
    let pairs = text
        .split([',', '{', '}'])
        .filter_map(|part| part.trim().split_once(": "));
    pairs
        .filter(|(name, _)| !["s_type", "p_next", "_marker"].contains(name))
        .map(|(name, value)| Field {
            name: name.to_owned(),
            value: value.to_owned(),
        })
        .collect()
}

/// Any structure of features. Each has this header and then only booleans.
#[repr(C)]
struct RawGroup {
    structure_type: vk::StructureType,
    next: *mut c_void,
    flags: [vk::Bool32; 64],
}

struct Group {
    raw: Box<RawGroup>,
    names: Vec<String>,
}

impl Group {
    fn new(structure_type: vk::StructureType, names: Vec<String>) -> Self {
        let raw = Box::new(RawGroup {
            structure_type,
            next: ptr::null_mut(),
            flags: [vk::FALSE; 64],
        });
        Self { raw, names }
    }

    fn of<T: vk::TaggedStructure + Default + Debug>() -> Self {
        Self::new(T::STRUCTURE_TYPE, field_names(&T::default()))
    }

    /// A structure of an extension that is newer than `ash`.
    fn newer(structure_type: i32, names: &[&str]) -> Self {
        let names = names.iter().map(|&name| name.to_owned()).collect();
        Self::new(vk::StructureType::from_raw(structure_type), names)
    }
}

fn field_names(structure: &impl Debug) -> Vec<String> {
    fields(structure)
        .into_iter()
        .map(|field| field.name)
        .collect()
}

/// Every feature that the driver knows, as a chain that starts with `VkPhysicalDeviceFeatures2`.
pub struct Features {
    groups: Vec<Group>,
}

impl Features {
    /// Those that the device reports.
    pub unsafe fn of(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Self {
        let core_names = field_names(&vk::PhysicalDeviceFeatures::default());
        let bfloat16 = [
            "shader_bfloat16_type",
            "shader_bfloat16_dot_product",
            "shader_bfloat16_cooperative_matrix",
        ];
        let mut groups = vec![
            Group::new(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2, core_names),
            Group::of::<vk::PhysicalDeviceVulkan11Features>(),
            Group::of::<vk::PhysicalDeviceVulkan12Features>(),
            Group::of::<vk::PhysicalDeviceDynamicRenderingFeatures>(),
            Group::of::<vk::PhysicalDeviceMaintenance4Features>(),
            Group::of::<vk::PhysicalDeviceSynchronization2Features>(),
            Group::of::<vk::PhysicalDeviceShaderIntegerDotProductFeatures>(),
            Group::of::<vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR>(),
            Group::of::<vk::PhysicalDeviceShaderSubgroupRotateFeaturesKHR>(),
            Group::of::<vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR>(),
            Group::of::<vk::PhysicalDeviceShaderTerminateInvocationFeatures>(),
            Group::of::<vk::PhysicalDeviceShaderDemoteToHelperInvocationFeatures>(),
            Group::of::<vk::PhysicalDeviceSubgroupSizeControlFeatures>(),
            Group::of::<vk::PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures>(),
            Group::of::<vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR>(),
            Group::of::<vk::PhysicalDeviceImageRobustnessFeatures>(),
            Group::of::<vk::PhysicalDeviceRobustness2FeaturesEXT>(),
            Group::of::<vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>(),
            Group::of::<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(),
            Group::of::<vk::PhysicalDeviceShaderFloatControls2FeaturesKHR>(),
            Group::newer(1_000_141_000, &bfloat16),
            Group::newer(1_000_564_000, &["shader_replicated_composites"]),
            Group::newer(
                1_000_579_000,
                &[
                    "shader_fma_float16",
                    "shader_fma_float32",
                    "shader_fma_float64",
                ],
            ),
        ];
        for index in 1..groups.len() {
            groups[index - 1].raw.next = (&raw mut *groups[index].raw).cast();
        }
        let first: *mut vk::PhysicalDeviceFeatures2 = (&raw mut *groups[0].raw).cast();
        instance.get_physical_device_features2(physical, &mut *first);
        Self { groups }
    }

    fn reported(&self) -> impl Iterator<Item = &str> {
        let flags = self
            .groups
            .iter()
            .flat_map(|group| group.names.iter().zip(group.raw.flags));
        flags
            .filter(|&(_, flag)| flag != vk::FALSE)
            .map(|(name, _)| name.as_str())
    }

    /// Switches off those that a case is to go without.
    pub fn restrict_to(&mut self, case: &Case) {
        let withheld = withheld();
        for Group { raw, names } in &mut self.groups {
            for (name, flag) in names.iter().zip(&mut raw.flags) {
                let is_unwanted =
                    defines_out_of_bounds(name) && case.features().all(|named| named != name);
                if is_unwanted || withheld.as_ref() == Some(name) {
                    *flag = vk::FALSE;
                }
            }
        }
    }

    /// For the `pNext` of a device's description.
    pub fn chain(&self) -> *const c_void {
        (&raw const *self.groups[0].raw).cast()
    }
}
