//! The flags that give a shader its images and samplers, and a drawn one its picture or vertices.

use spirula_data::parse_extent;
use spirula_image::MAX_EXTENT;
use spirula_session::{ImageContents, Inputs, SamplerSettings, Slotted};

use crate::shader::{Assignment, assignment};

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
pub struct ImageArgs {
    /// Give an image its contents: a PNG file, a size such as 64x64 for zeros, or DATA; then any
    /// `,KEY=VALUE`s
    #[arg(long, value_name = "SLOT=IMAGE", value_parser = assignment, long_help = IMAGE_HELP)]
    image: Vec<Assignment>,

    /// Set a sampler that is apart from its image [default: filter=linear,address=repeat]
    #[arg(long, value_name = "SLOT=KEY=VALUE,...", value_parser = assignment)]
    sampler: Vec<Assignment>,

    /// The picture that a fragment shader draws; its outputs are the slots 0, 1 and so on [default:
    /// 512x512]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    size: Option<[u32; 2]>,

    /// Give an input of a vertex shader its DATA, by location or name; the others are zeros
    #[arg(long, value_name = "SLOT=DATA", value_parser = assignment)]
    attribute: Vec<Assignment>,

    /// The vertices that a vertex shader runs for [default: all that the attributes hold, or else
    /// 3]
    #[arg(long, value_name = "N")]
    vertices: Option<u32>,
}

const IMAGE_HELP: &str = "\
Give an image its contents: a PNG file, a size such as 64x64 for zeros, or DATA; then any of these, after commas:
  format=rgba16f         or as Vulkan names it; by default the shader's, or the data's
  size=64x64x8  layers=6  samples=4
  levels=all             or a count; those that the data lacks are made from the first
  filter=nearest         or linear; `mag`, `min` and `mip` set one each
  address=clamp-to-edge  or repeat, mirrored-repeat, clamp-to-border, mirror-clamp-to-edge; U/V/W sets each
  border=0/0/0/1  compare=less  bias=0.5  min-lod=1  max-lod=3  coordinates=texels";

fn size(text: &str) -> Result<[u32; 2], String> {
    let has_height = text.contains(['x', 'X']);
    match parse_extent(text) {
        Some([width @ 1..=MAX_EXTENT, height @ 1..=MAX_EXTENT, 1]) if has_height => {
            Ok([width, height])
        }
        _ => Err(format!(
            "expected a size such as 800x600, at most {MAX_EXTENT} a side"
        )),
    }
}

impl ImageArgs {
    pub fn add_to<'a>(&'a self, inputs: &mut Inputs<'a>) {
        for Assignment { key, value } in &self.image {
            inputs
                .images
                .push(Slotted::new(key, ImageContents::Text(value)));
        }
        for Assignment { key, value } in &self.sampler {
            inputs
                .samplers
                .push(Slotted::new(key, SamplerSettings::Text(value)));
        }
        for Assignment { key, value } in &self.attribute {
            inputs.attributes.push(Slotted::new(key, value));
        }
        inputs.picture_size = self.size;
        inputs.vertices = self.vertices;
    }
}
