//! What OpenCL calls an image's format: the order of its channels, and their type.

use spirula_binary::Result;
use spirula_image::{Numeric, Texel};
use spirula_ir::scalar::Width;
use spirula_spec::{ImageChannelDataType as Type, ImageChannelOrder as Order, Op};

use crate::Lowering;
use spirula_lanes::Value;

/// Each type, by its first channel's.
#[rustfmt::skip]
const TYPES: &[(Numeric, u32, Type)] = &[
    (Numeric::Snorm, 8, Type::SnormInt8), (Numeric::Snorm, 16, Type::SnormInt16),
    (Numeric::Unorm, 8, Type::UnormInt8), (Numeric::Unorm, 16, Type::UnormInt16), (Numeric::Srgb, 8, Type::UnormInt8),
    (Numeric::Unorm, 10, Type::UnormInt101010_2), (Numeric::Unorm, 24, Type::UnormInt24),
    (Numeric::Sint, 8, Type::SignedInt8), (Numeric::Sint, 16, Type::SignedInt16), (Numeric::Sint, 32, Type::SignedInt32),
    (Numeric::Uint, 8, Type::UnsignedInt8), (Numeric::Uint, 16, Type::UnsignedInt16),
    (Numeric::Uint, 32, Type::UnsignedInt32), (Numeric::Sfloat, 16, Type::HalfFloat), (Numeric::Sfloat, 32, Type::Float),
];

fn data_type(texel: &Texel) -> Option<Type> {
    let first = texel.channels.iter().flatten().next()?;
    let is_565 = texel.channels.map(|it| it.map(|it| it.bits)) == [Some(5), Some(6), Some(5), None];
    let listed = TYPES
        .iter()
        .find(|row| (row.0, row.1) == (first.numeric, first.bits));
    listed
        .map(|row| row.2)
        .or(is_565.then_some(Type::UnormShort565))
}

fn order(texel: &Texel, is_depth: bool) -> Option<Order> {
    let is_srgb = texel.channels[0].is_some_and(|it| it.numeric == Numeric::Srgb);
    Some(match texel.channels.map(|it| it.map(|it| it.offset)) {
        _ if is_depth => Order::Depth,
        [Some(_), None, None, None] => Order::R,
        [None, None, None, Some(_)] => Order::A,
        [Some(_), Some(_), None, None] => Order::RG,
        [Some(_), Some(_), Some(_), None] => [Order::RGB, Order::sRGB][usize::from(is_srgb)],
        [Some(0), ..] => [Order::RGBA, Order::sRGBA][usize::from(is_srgb)],
        [_, _, Some(0), _] => [Order::BGRA, Order::sBGRA][usize::from(is_srgb)],
        _ => return None,
    })
}

impl Lowering<'_> {
    /// `OpImageQueryFormat` or `OpImageQueryOrder`.
    pub(super) fn query_channels(&mut self, op: Op) -> Result<Vec<Value>> {
        let (_, [image, _]) = self.image_operand()?;
        let (width, _) = self.result_shape()?;
        let ty = self
            .module
            .def_view::<spirula_binary::view::TypeImage>(self.type_of(self.argument(0)?)?.id());
        let is_depth = ty.is_some_and(|ty| ty.depth == 1);
        let number = self.by_texture(image, &[Width::W32], |this, texture| {
            let number = match op {
                Op::ImageQueryFormat => data_type(texture.texel()).map(|it| it.0),
                _ => order(texture.texel(), is_depth).map(|it| it.0),
            };
            let known = this.builder.word(number.unwrap_or(0));
            vec![
                this.undefined_if(known, "OpenCL has no such format", |builder| {
                    builder.boolean(number.is_none())
                }),
            ]
        });
        Ok(vec![self.builder.resize(number[0], width)])
    }
}
