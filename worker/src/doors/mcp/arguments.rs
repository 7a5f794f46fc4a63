//! A tool's arguments: flat schemas that every host accepts, and checks that coerce nothing.

use std::str::FromStr;

use courier_core::{Error, Harness, Result, limits, text};
use serde_json::{Map, Value, json};

pub enum Kind {
    Text,
    Texts,
    /// With the default that the schema states, if it states one.
    Flag(Option<bool>),
    /// Least, most, and the default that the schema states.
    Number(f64, f64, Option<u32>),
    Count,
    /// More than zero.
    Seconds,
    Choice(&'static [&'static str]),
    Harness,
}

pub struct Parameter {
    name: &'static str,
    kind: Kind,
    description: &'static str,
    required: bool,
}

impl Parameter {
    pub const fn required(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, kind, description, required: true }
    }

    pub const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self { name, kind, description, required: false }
    }

    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Flag(default) => json!({"type": "boolean", "default": default}),
            Kind::Number(least, most, default) => {
                json!({
                    "type": "number",
                    "minimum": least as u32,
                    "maximum": most as u32,
                    "default": default,
                })
            }
            Kind::Seconds => json!({"type": "number"}),
            Kind::Count => json!({"type": "integer", "minimum": 0}),
            Kind::Choice(_) | Kind::Harness => {
                json!({"type": "string", "enum": self.kind.choices()})
            }
        };
        schema["description"] = json!(Some(self.description).filter(|text| !text.is_empty()));
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        schema
    }
}

impl Kind {
    fn choices(&self) -> Vec<&'static str> {
        match self {
            Self::Choice(choices) => choices.to_vec(),
            _ => Harness::ALL.iter().map(|harness| harness.as_str()).collect(),
        }
    }

    /// What the value should have been, if it is not. The value itself is never repeated.
    fn wanted_instead_of(&self, value: &Value) -> Option<String> {
        let (fits, wanted) = match self {
            Self::Text => (value.is_string(), "a string".into()),
            Self::Texts => (
                value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
                "an array of strings".into(),
            ),
            Self::Flag(_) => (value.is_boolean(), "a boolean: true or false".into()),
            Self::Number(least, most, _) => (
                value.as_f64().is_some_and(|number| (*least..=*most).contains(&number)),
                format!("a number from {least} to {most}"),
            ),
            Self::Seconds => (
                value.as_f64().is_some_and(|seconds| seconds > 0.0 && seconds < 1e11),
                "a number of seconds, above 0".into(),
            ),
            Self::Count => (
                value.as_f64().is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
                "a whole number, 0 or more".into(),
            ),
            Self::Choice(_) | Self::Harness => {
                let choices = self.choices();
                (
                    value.as_str().is_some_and(|choice| choices.contains(&choice)),
                    format!("one of: {}", choices.join(", ")),
                )
            }
        };
        (!fits).then_some(wanted)
    }
}

pub fn schema(parameters: &[Parameter]) -> Value {
    let properties: Map<_, _> = parameters
        .iter()
        .map(|parameter| (parameter.name.to_owned(), parameter.schema()))
        .collect();
    let required: Vec<_> = parameters
        .iter()
        .filter(|parameter| parameter.required)
        .map(|parameter| parameter.name)
        .collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

/// Arguments that have passed their tool's checks.
pub struct Arguments(Value);

impl Arguments {
    pub fn check(parameters: &[Parameter], given: Value) -> Result<Self> {
        let names = || parameters.iter().map(|parameter| parameter.name);
        if let Some(unknown) = given
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .find(|key| names().all(|name| name != *key))
        {
            let (suggestion, known) =
                (text::suggestion(unknown, names()), names().collect::<Vec<_>>().join(", "));
            return Err(Error::invalid(format!(
                "unknown argument {:?}.{suggestion} This tool takes: [{known}].",
                text::cut(unknown, 80)
            )));
        }
        for Parameter { name, kind, required, .. } in parameters {
            match given.get(name).map(|value| kind.wanted_instead_of(value)) {
                Some(Some(wanted)) => {
                    return Err(Error::invalid(format!("the argument `{name}` must be {wanted}.")));
                }
                None if *required => return Err(missing(name)),
                _ => {}
            }
        }
        Ok(Self(given))
    }

    pub fn raw(&self) -> &Value {
        &self.0
    }

    pub fn optional<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.0[name].as_str().map(str::parse).transpose();
        parsed.map_err(|cause| malformed(name, cause))
    }

    pub fn required<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }

    pub fn list<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Vec<T>> {
        limits::check_list(self.texts(name).count(), &format!("items of `{name}`"))?;
        self.texts(name).map(|text| text.parse().map_err(|cause| malformed(name, cause))).collect()
    }

    /// The values of an argument that has a singular and a plural form, and whether the plural was used.
    pub fn one_or_many<T: FromStr<Err: std::fmt::Display>>(
        &self,
        one: &str,
        many: &str,
    ) -> Result<(Vec<T>, bool)> {
        match (self.optional(one)?, self.list(many)?) {
            (Some(_), list) if !list.is_empty() => {
                Err(Error::invalid(format!("give `{one}` or `{many}`, not both.")))
            }
            (None, list) if !list.is_empty() => Ok((list, true)),
            (single, _) => Ok((single.into_iter().collect(), false)),
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.0[name].as_bool()
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.0[name].as_f64()
    }

    /// Capped far above any real count, so that sums and SQL cannot overflow.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.number(name).map(|count| count as u32 as usize)
    }

    pub fn texts(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0[name].as_array().into_iter().flatten().filter_map(Value::as_str)
    }
}

fn missing(name: &str) -> Error {
    Error::invalid(format!("the argument `{name}` is required."))
}

fn malformed(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the argument `{name}` is malformed: {cause}"))
}
