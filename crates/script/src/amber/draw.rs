//! The commands that draw and clear.

use spirula_binary::Result;
use spirula_image::Aspect;

use super::Parser;
use super::graphics::Graphics;
use crate::program::{Action, Arrays, ClearColor, DrawCall, Geometry, Rectangle, Setting};
use crate::{lexer, state};

impl Parser<'_> {
    /// What follows a graphics pipeline's name in a `RUN`.
    pub(super) fn draw_call(&mut self, graphics: &Graphics) -> Result<DrawCall> {
        let geometry = match self.choose(&["DRAW_RECT", "DRAW_GRID", "DRAW_ARRAY"])? {
            "DRAW_RECT" => Geometry::Rectangle(self.rectangle()?),
            "DRAW_GRID" => Geometry::Rectangle(self.grid()?),
            _ => Geometry::Arrays(self.arrays()?),
        };
        Ok(DrawCall {
            geometry,
            state: graphics.state.clone(),
        })
    }

    fn rectangle(&mut self) -> Result<Rectangle> {
        let words = &mut self.words;
        words.keyword("POS")?;
        let corner = words.floats("a column and a row")?;
        words.keyword("SIZE")?;
        Ok(Rectangle {
            corner,
            size: words.floats("a width and a height")?,
            is_in_pixels: true,
            cells: None,
        })
    }

    fn grid(&mut self) -> Result<Rectangle> {
        let mut rectangle = self.rectangle()?;
        self.words.keyword("CELLS")?;
        let columns = self.words.number("a number of columns")?;
        let rows = self.words.number("a number of rows")?;
        rectangle.cells = Some([columns, rows]);
        Ok(rectangle)
    }

    fn arrays(&mut self) -> Result<Arrays> {
        let words = &mut self.words;
        words.keyword("AS")?;
        let mut arrays = Arrays::new(state::topology(words)?);
        let mut first_instance = 0;
        let mut instance_count = 1;
        while let Some(keyword) = words.word() {
            match keyword {
                "INDEXED" => arrays.is_indexed = true,
                "START_IDX" => arrays.first = words.number("a number")?,
                "COUNT" => arrays.count = Some(words.number("a number")?),
                "START_INSTANCE" => first_instance = words.number("a number")?,
                "INSTANCE_COUNT" => instance_count = words.number("a number")?,
                "VERTEX_OFFSET" => arrays.vertex_offset = words.signed("a number")?,
                "DRAW_INDEX" => arrays.draw_index = words.number("a number")?,
                "VIEW_INDEX" => arrays.view_index = words.number("a number")?,
                _ => {
                    let expected = "`START_IDX`, `COUNT`, `START_INSTANCE` or `INSTANCE_COUNT`";
                    return Err(words.unexpected(expected));
                }
            }
        }
        arrays.instances = first_instance..first_instance.saturating_add(instance_count);
        Ok(arrays)
    }

    /// `CLEAR`, or a command that sets one of its values.
    pub(super) fn clear(&mut self, keyword: &str) -> Result<Action> {
        let declared = self.pipelines.read(&mut self.words)?;
        if declared.graphics.is_none() {
            return Err(self
                .words
                .error(format!("`{keyword}` needs a graphics pipeline")));
        }
        let pipeline = declared.id;
        let mut byte = || self.words.read("a number from 0 to 255", lexer::byte);
        let setting = match keyword {
            "CLEAR" => return Ok(Action::Clear { pipeline }),
            "CLEAR_COLOR" => {
                let channels = [byte()?, byte()?, byte()?, byte()?];
                let color = ClearColor {
                    // A device is given single precision, which decides how a half is rounded.
                    for_fractions: channels.map(|channel| f64::from(channel as f32 / 255.0)),
                    for_integers: channels,
                };
                Setting::ClearValue(Aspect::Color, color)
            }
            "CLEAR_STENCIL" => {
                Setting::ClearValue(Aspect::Stencil, ClearColor::exactly([byte()?; 4]))
            }
            _ => {
                let depth = f64::from(self.words.float("a depth")?);
                Setting::ClearValue(Aspect::Depth, ClearColor::exactly([depth; 4]))
            }
        };
        Ok(Action::Set { pipeline, setting })
    }
}
