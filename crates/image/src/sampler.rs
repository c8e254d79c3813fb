//! Samplers.

crate::choices! {
    /// How neighbouring texels, or levels, are combined.
    Filter { Nearest, Linear }
    /// What lies beyond an image's edge.
    AddressMode { Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge }
    /// How a reference is compared with a stored value.
    CompareOp { Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always }
}

/// The part of a sampler that a shader's code is specialised to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SamplerModes {
    /// The filter where the image is magnified.
    pub mag_filter: Filter,
    /// The filter where it is minified.
    pub min_filter: Filter,
    /// The filter between levels.
    pub mip_filter: Filter,
    /// The address mode along each axis.
    pub address: [AddressMode; 3],
    /// The comparison, for the instructions that have a reference.
    pub compare: CompareOp,
    /// Whether coordinates count texels.
    pub unnormalized: bool,
}

/// How an image is sampled. The default takes the nearest texel of the nearest level, and repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// Its filters and modes.
    pub modes: SamplerModes,
    /// What is added to the level of detail.
    pub lod_bias: f32,
    /// The least level of detail.
    pub min_lod: f32,
    /// The greatest.
    pub max_lod: f32,
    /// The border's colour. An image of integers gets the whole part of each component.
    pub border: [f32; 4],
}

impl Sampler {
    /// The most that a sampler's and an instruction's biases add up to.
    pub const MAX_LOD_BIAS: f32 = 16.0;
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            modes: SamplerModes::default(),
            lod_bias: 0.0,
            min_lod: 0.0,
            max_lod: 1000.0,
            border: [0.0; 4],
        }
    }
}
