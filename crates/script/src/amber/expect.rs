//! `EXPECT`.

use spirula_binary::Result;

use super::Parser;
use super::buffer::DeclaredBuffer;
use crate::lexer;
use crate::program::{Action, Comparison, Expectation, Region, Tolerance};

const COMPARISONS: &[(&str, Comparison)] = &[
    ("EQ", Comparison::Equal),
    ("NE", Comparison::NotEqual),
    ("LT", Comparison::Less),
    ("LE", Comparison::LessOrEqual),
    ("GT", Comparison::Greater),
    ("GE", Comparison::GreaterOrEqual),
];

impl Parser<'_> {
    pub(super) fn expect(&mut self) -> Result<Action> {
        let buffer = self.buffers.read(&mut self.words)?;
        let keywords = ["IDX", "EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER"];
        let expectation = match self.choose(&keywords)? {
            "IDX" => {
                // One number is an offset, and two are a column and a row.
                let first = self.words.number("an offset in bytes")?;
                if self.words.peek().and_then(lexer::number).is_some() {
                    self.color_probe(first)?
                } else {
                    self.value_probe(&buffer, first)?
                }
            }
            "EQ_BUFFER" => Expectation::SameAs(self.second_buffer(&buffer)?),
            "RMSE_BUFFER" => Expectation::MeanSquare {
                other: self.second_buffer(&buffer)?,
                limit: self.distance_limit()?,
            },
            _ => {
                if buffer
                    .element
                    .fields
                    .iter()
                    .any(|field| field.scalar.bits() != 8)
                {
                    return Err(self
                        .words
                        .error("histograms need a type with 8 bits in each channel"));
                }
                Expectation::Histogram {
                    other: self.second_buffer(&buffer)?,
                    limit: self.distance_limit()?,
                }
            }
        };
        Ok(Action::Expect {
            buffer: buffer.id,
            element: buffer.element,
            expectation,
        })
    }

    fn distance_limit(&mut self) -> Result<f64> {
        self.words.keyword("TOLERANCE")?;
        self.words.read("a tolerance", lexer::magnitude)
    }

    fn optional_tolerances(&mut self) -> Result<Vec<Tolerance>> {
        if self.words.eat("TOLERANCE") {
            self.words.tolerances()
        } else {
            Ok(Vec::new())
        }
    }

    fn value_probe(&mut self, buffer: &DeclaredBuffer, offset: u32) -> Result<Expectation> {
        let tolerances = self.optional_tolerances()?;
        let comparison = if tolerances.is_empty() {
            self.words.one_of(COMPARISONS)?
        } else {
            self.words.keyword("EQ")?;
            Comparison::Equal
        };
        Ok(Expectation::Values {
            offset: offset.into(),
            comparison,
            tolerances,
            expected: self.words.values(&buffer.element)?,
        })
    }

    fn color_probe(&mut self, column: u32) -> Result<Expectation> {
        let words = &mut self.words;
        let corner = [column, words.number("a row")?];
        words.keyword("SIZE")?;
        let size = [words.number("a width")?, words.number("a height")?];
        let channels = words.one_of(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
        let mut expected = Vec::new();
        for _ in 0..channels {
            expected.push(words.read("a channel from 0 to 255", lexer::byte)? / 255.0);
        }
        Ok(Expectation::Color {
            region: Region::Texels { corner, size },
            tolerances: self.optional_tolerances()?,
            expected,
        })
    }
}
