//! What OpenCL calls an image's format: the order of its channels, and their type.

use spirula_binary::{Result, view};
use spirula_image::{Numeric, Texel};
use spirula_ir::scalar::Width;
use spirula_lanes::Value;
use spirula_spec::{ImageChannelDataType as DataType, ImageChannelOrder as Order, Op};

use crate::Lowering;

fn data_type(texel: &Texel) -> Option<DataType> {
    let sizes = texel.channels.map(|channel| Some(channel?.bits));
    let first = texel.first();
    Some(match (first.numeric, first.bits) {
        (Numeric::Snorm, 8) => DataType::SnormInt8,
        (Numeric::Snorm, 16) => DataType::SnormInt16,
        (Numeric::Unorm | Numeric::Srgb, 8) => DataType::UnormInt8,
        (Numeric::Unorm, 10) => DataType::UnormInt101010_2,
        (Numeric::Unorm, 16) => DataType::UnormInt16,
        (Numeric::Unorm, 24) => DataType::UnormInt24,
        (Numeric::Sint, 8) => DataType::SignedInt8,
        (Numeric::Sint, 16) => DataType::SignedInt16,
        (Numeric::Sint, 32) => DataType::SignedInt32,
        (Numeric::Uint, 8) => DataType::UnsignedInt8,
        (Numeric::Uint, 16) => DataType::UnsignedInt16,
        (Numeric::Uint, 32) => DataType::UnsignedInt32,
        (Numeric::Sfloat, 16) => DataType::HalfFloat,
        (Numeric::Sfloat, 32) => DataType::Float,
        _ if sizes == [Some(5), Some(6), Some(5), None] => DataType::UnormShort565,
        _ => return None,
    })
}

fn order(texel: &Texel) -> Option<Order> {
    let offsets = texel.channels.map(|channel| Some(channel?.offset));
    let (linear, srgb) = match offsets {
        [Some(_), None, None, None] => return Some(Order::R),
        [None, None, None, Some(_)] => return Some(Order::A),
        [Some(_), Some(_), None, None] => return Some(Order::RG),
        [Some(_), Some(_), Some(_), None] => (Order::RGB, Order::sRGB),
        [Some(0), ..] => (Order::RGBA, Order::sRGBA),
        [_, _, Some(0), _] => (Order::BGRA, Order::sBGRA),
        _ => return None,
    };
    let is_srgb = texel.numeric() == Numeric::Srgb;
    Some(if is_srgb { srgb } else { linear })
}

impl Lowering<'_> {
    /// `OpImageQueryFormat` or `OpImageQueryOrder`.
    pub(super) fn query_channels(&mut self, op: Op) -> Result<Vec<Value>> {
        let image = self.image_operand()?.image;
        let (width, _) = self.result_shape()?;
        let ty = self.type_of(self.argument(0)?)?;
        let declared = self.module.def_view::<view::TypeImage>(ty.id());
        let is_depth = declared.is_some_and(|declared| declared.depth == 1);
        let answer = self.with_texture(image, &[Width::W32], |lowering, texture| {
            let number = match op {
                Op::ImageQueryFormat => data_type(texture.texel()).map(|DataType(number)| number),
                _ if is_depth => Some(Order::Depth.0),
                _ => order(texture.texel()).map(|Order(number)| number),
            };
            let word = lowering.builder.word(number.unwrap_or(0));
            let why = "OpenCL has no such format";
            vec![lowering.undefined_if(word, why, |builder| builder.boolean(number.is_none()))]
        });
        Ok(vec![self.builder.resize(answer[0], width)])
    }
}
