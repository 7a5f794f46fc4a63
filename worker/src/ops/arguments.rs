//! The numbers that tools take as arguments. Each type states its own bounds in its schema, against
//! which the MCP door checks a call before it is parsed.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// A whole number, 0 or more. JavaScript hosts may write 5 as 5.0.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "f64")]
pub struct Count(pub usize);

impl From<f64> for Count {
    /// It is capped far above any real count, so that sums and SQL cannot overflow.
    fn from(number: f64) -> Self {
        Self(number as u32 as usize)
    }
}

impl JsonSchema for Count {
    fn schema_name() -> Cow<'static, str> {
        "Count".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer"})
    }
}

/// A number from `LEAST` to `MOST`, which is `USUAL` if it is left out.
#[derive(Clone, Copy, Deserialize)]
pub struct Between<const LEAST: u32, const MOST: u32, const USUAL: u32>(pub f64);

impl<const LEAST: u32, const MOST: u32, const USUAL: u32> Default for Between<LEAST, MOST, USUAL> {
    fn default() -> Self {
        Self(USUAL.into())
    }
}

impl<const LEAST: u32, const MOST: u32, const USUAL: u32> JsonSchema
    for Between<LEAST, MOST, USUAL>
{
    fn schema_name() -> Cow<'static, str> {
        format!("Between{LEAST}And{MOST}Or{USUAL}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": LEAST, "maximum": MOST, "default": USUAL})
    }
}

/// A number of seconds above 0.
#[derive(Clone, Copy, Deserialize)]
pub struct Seconds(pub f64);

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "exclusiveMinimum": 0})
    }
}
