//! The fixed-function state of a draw. Each default is what Vulkan does with the feature off.

use std::ops::Range;

use spirula_image::{CompareOp, choices};

choices! {
    /// How vertices make primitives.
    Topology { PointList, LineList, LineStrip, TriangleList, TriangleStrip, TriangleFan }
    /// How a triangle is drawn.
    PolygonMode { Fill, Line, Point }
    /// Which triangles are dropped.
    CullMode { None, Front, Back, FrontAndBack }
    /// Which triangles face the front.
    FrontFace { CounterClockwise, Clockwise }
    /// What becomes of a stencil value.
    StencilOp {
        Keep, Zero, Replace, IncrementAndClamp, DecrementAndClamp, Invert, IncrementAndWrap,
        DecrementAndWrap,
    }
    /// What a colour is multiplied by before it is blended.
    BlendFactor {
        Zero, One, SrcColor, OneMinusSrcColor, DstColor, OneMinusDstColor, SrcAlpha,
        OneMinusSrcAlpha, DstAlpha, OneMinusDstAlpha, ConstantColor, OneMinusConstantColor,
        ConstantAlpha, OneMinusConstantAlpha, SrcAlphaSaturate, Src1Color, OneMinusSrc1Color,
        Src1Alpha, OneMinusSrc1Alpha,
    }
    /// How two colours are blended.
    BlendOp { Add, Subtract, ReverseSubtract, Min, Max }
    /// How the bits of two colours are combined. Its number is its truth table.
    LogicOp {
        Clear, And, AndReverse, Copy, AndInverted, NoOp, Xor, Or, Nor, Equivalent, Invert,
        OrReverse, CopyInverted, OrInverted, Nand, Set,
    }
}

/// Where the view volume lands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    /// Its upper left corner, in pixels.
    pub origin: [f32; 2],
    /// Its width and height. A negative height turns the picture over.
    pub size: [f32; 2],
    /// The depths of the near and the far plane.
    pub depths: [f32; 2],
}

/// What is added to a triangle's depths.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    /// The factor of the least difference that the depth attachment can hold.
    pub constant: f32,
    /// The factor of the triangle's slope.
    pub slope: f32,
    /// The furthest that the bias goes, or 0 for no limit.
    pub clamp: f32,
}

/// How primitives become fragments.
#[derive(Clone, Debug, PartialEq)]
pub struct Rasterization {
    /// How vertices make primitives.
    pub topology: Topology,
    /// Whether primitives are dropped once their vertices have been shaded.
    pub discard: bool,
    /// The viewport.
    pub viewport: Viewport,
    /// The columns and rows that may be drawn to. Nothing is ever drawn outside an attachment.
    pub scissor: [Range<u32>; 2],
    /// How triangles are drawn.
    pub polygon_mode: PolygonMode,
    /// Which triangles are dropped.
    pub cull_mode: CullMode,
    /// Which triangles face the front.
    pub front_face: FrontFace,
    /// Whether depths are clamped to the viewport's, in place of clipping at the near and far
    /// planes.
    pub depth_clamp: bool,
    /// The depth bias.
    pub depth_bias: DepthBias,
    /// The width of lines, in pixels.
    pub line_width: f32,
    /// The samples in a pixel, which every attachment must have: 1, 2, 4 or 8.
    pub samples: u32,
    /// A bit for each sample that may be drawn to.
    pub sample_mask: u32,
}

impl Rasterization {
    /// Lists of filled triangles, over the whole of a picture of this size.
    pub fn new([width, height]: [u32; 2]) -> Self {
        Self {
            topology: Topology::TriangleList,
            discard: false,
            viewport: Viewport {
                origin: [0.0; 2],
                size: [width as f32, height as f32],
                depths: [0.0, 1.0],
            },
            scissor: [0..width, 0..height],
            polygon_mode: PolygonMode::Fill,
            cull_mode: CullMode::None,
            front_face: FrontFace::CounterClockwise,
            depth_clamp: false,
            depth_bias: DepthBias::default(),
            line_width: 1.0,
            samples: 1,
            sample_mask: u32::MAX,
        }
    }
}

/// The depth test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthTest {
    /// How a fragment's depth is compared with the attachment's.
    pub compare: CompareOp,
    /// Whether the depth of a fragment that passes is written.
    pub write: bool,
}

/// The stencil test, for the triangles that face one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StencilTest {
    /// How the reference is compared with the attachment's value.
    pub compare: CompareOp,
    /// What is done if that fails.
    pub fail: StencilOp,
    /// What is done if it passes, but the depth test fails.
    pub depth_fail: StencilOp,
    /// What is done if both pass.
    pub pass: StencilOp,
}

/// The numbers in a stencil test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilValues {
    /// The reference.
    pub reference: u8,
    /// The bits that are compared.
    pub compare_mask: u8,
    /// The bits that are written.
    pub write_mask: u8,
}

/// How one part of a colour is blended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Equation {
    /// The factor of the fragment's colour.
    pub source: BlendFactor,
    /// The factor of the attachment's.
    pub destination: BlendFactor,
    /// How the two are combined.
    pub op: BlendOp,
}

/// How a fragment's colour gets into an attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blend {
    /// The equations for red, green and blue, and for alpha. With none, the fragment's colour
    /// replaces what is there.
    pub equations: Option<[Equation; 2]>,
    /// A bit for each component that is written, from red.
    pub write_mask: u8,
}

impl Default for Blend {
    fn default() -> Self {
        Self {
            equations: None,
            write_mask: 0xf,
        }
    }
}

/// The fragment operations that a shader's code is specialised to. A test with no attachment
/// passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operations {
    /// Whether the shader runs for each sample, even if it does not ask to.
    pub sample_shading: bool,
    /// Whether the first colour's alpha decides how many samples are kept.
    pub alpha_to_coverage: bool,
    /// Whether each alpha then becomes 1.
    pub alpha_to_one: bool,
    /// Whether the attachment's depth must lie within [`Values::depth_bounds`].
    pub depth_bounds: bool,
    /// The stencil tests for the front and for the back.
    pub stencil: Option<[StencilTest; 2]>,
    /// The depth test.
    pub depth: Option<DepthTest>,
    /// What takes the place of blending, for attachments of integers and normalised numbers.
    pub logic_op: Option<LogicOp>,
    /// Whether the samples that pass every test are counted.
    pub count_samples: bool,
}

/// The numbers in the fragment operations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values {
    /// The least and the greatest depth that the bounds test lets pass.
    pub depth_bounds: [f32; 2],
    /// For the front and for the back.
    pub stencil: [StencilValues; 2],
    /// The constant colour of blending.
    pub blend_constants: [f32; 4],
}
