//! A tool's schema, read from the struct that holds its arguments.
//!
//! The struct's doc comment describes the tool, and each field's describes that argument. What
//! schemars derives is reduced to the few flat forms that every host accepts. A call is checked
//! against those before serde sees it, so that a refusal names the argument and coerces nothing.

use std::borrow::Cow;

use courier_core::model::Contract;
use courier_core::{Error, Result, briefing, limits, text};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value, json};

/// Far beyond any deadline, and small enough for the clock.
const MOST_SECONDS: f64 = 1e11;

pub struct Schema {
    pub description: String,
    parameters: Vec<Parameter>,
}

#[derive(Clone)]
struct Parameter {
    name: String,
    form: Form,
    description: String,
    required: bool,
}

#[derive(Clone)]
enum Form {
    Text,
    Choice(Vec<String>),
    Texts {
        /// Whether the limit on lists applies.
        is_limited: bool,
    },
    Flag {
        is_on_by_default: bool,
    },
    Count,
    Number {
        least: f64,
        most: f64,
        default: Option<u64>,
    },
    /// More than zero.
    Seconds,
    /// The seconds of a wait, whose limit depends on the contract.
    Wait,
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let derived = settings.into_generator().into_root_schema_for::<T>().to_value();
        let required = strings(&derived["required"]);
        let parameter = |(name, property): (&String, &Value)| Parameter {
            name: name.clone(),
            form: Form::of(property),
            description: description(property),
            required: required.contains(name),
        };
        let properties = derived["properties"].as_object().into_iter().flatten();
        Self { description: description(&derived), parameters: properties.map(parameter).collect() }
    }

    /// The tool's `inputSchema`.
    pub fn to_json(&self) -> Value {
        let mut schema = object_of(&self.parameters, Contract::Full);
        schema["additionalProperties"] = json!(false);
        schema
    }

    /// An `inputSchema` with only these arguments, described in these words.
    pub fn to_compact_json(&self, arguments: &[(&str, &str)]) -> Value {
        let listed: Vec<_> = arguments
            .iter()
            .filter_map(|(name, description)| {
                let parameter = self.parameters.iter().find(|it| it.name == *name)?;
                let form = match &parameter.form {
                    // A default is that of the full contract.
                    Form::Flag { .. } => Form::Flag { is_on_by_default: false },
                    form => form.clone(),
                };
                Some(Parameter { description: (*description).into(), form, ..parameter.clone() })
            })
            .collect();
        briefing::without_blanks(object_of(&listed, Contract::Compact))
    }

    pub fn check(&self, given: &Value, contract: Contract) -> Result<()> {
        let names = || self.parameters.iter().map(|parameter| parameter.name.as_str());
        let mut given_names = given.as_object().into_iter().flat_map(Map::keys);
        if let Some(unknown) = given_names.find(|given| names().all(|name| name != *given)) {
            let suggestion = text::suggestion(unknown, names());
            let known = names().collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!(
                "unknown argument {:?}.{suggestion} This tool takes: [{known}].",
                text::cut(unknown, 80)
            )));
        }
        // Some clients send `null` for each argument that they leave out.
        let value_of = |name| given.get(name).filter(|value| !value.is_null());
        self.parameters.iter().try_for_each(|it| it.check(value_of(&it.name), contract))
    }
}

fn object_of(parameters: &[Parameter], contract: Contract) -> Value {
    let all = || parameters.iter();
    let properties: Map<_, _> = all().map(|it| (it.name.clone(), it.to_json(contract))).collect();
    let required: Vec<_> = all().filter(|it| it.required).map(|it| &it.name).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Parses arguments that have passed their schema's check. Only the text of a name can still be wrong.
pub fn parse<T: DeserializeOwned>(checked: &Value) -> Result<T> {
    let given = checked.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let given = MapDeserializer::<_, serde_json::Error>::new(
        given.map(|(name, value)| (name.as_str(), value)),
    );
    serde_path_to_error::deserialize(given).map_err(|error| {
        let name = error.path().iter().next().map(ToString::to_string).unwrap_or_default();
        Error::invalid(format!("the argument `{name}` is malformed: {}", error.inner()))
    })
}

impl Parameter {
    fn to_json(&self, contract: Contract) -> Value {
        let mut schema = self.form.under(contract).to_json();
        if !self.description.is_empty() {
            schema["description"] = json!(self.description);
        }
        schema
    }

    /// A refusal never repeats the value, which may be a secret.
    fn check(&self, given: Option<&Value>, contract: Contract) -> Result<()> {
        let name = &self.name;
        match (given, &*self.form.under(contract)) {
            (None, _) if self.required => {
                Err(Error::invalid(format!("the argument `{name}` is required.")))
            }
            (Some(value), form) if !form.fits(value) => {
                Err(Error::invalid(format!("the argument `{name}` must be {}.", form.in_words())))
            }
            (Some(Value::Array(items)), Form::Texts { is_limited: true }) => {
                limits::check_list(items.len(), &format!("items of `{name}`"))
            }
            _ => Ok(()),
        }
    }
}

impl Form {
    fn of(property: &Value) -> Self {
        // schemars gives an `Option` a list of types, of which "null" is the last.
        let json_type = property["type"].as_str().or(property["type"][0].as_str());
        let bounds = property["minimum"].as_f64().zip(property["maximum"].as_f64());
        match (json_type, bounds) {
            (Some("string"), _) if property["enum"].is_array() => {
                Self::Choice(strings(&property["enum"]))
            }
            (Some("string"), _) => Self::Text,
            (Some("array"), _) => Self::Texts { is_limited: property["maxItems"].is_number() },
            (Some("boolean"), _) => Self::Flag { is_on_by_default: property["default"] == true },
            (Some("integer"), _) => Self::Count,
            (Some("number"), _) if property["format"] == "wait" => Self::Wait,
            (Some("number"), Some((least, most))) => {
                Self::Number { least, most, default: property["default"].as_u64() }
            }
            (Some("number"), None) => Self::Seconds,
            // Every listing of the tools comes here, so no test passes with such an argument.
            _ => unreachable!("a tool's argument must be flat, and this is not: {property}"),
        }
    }

    /// The full contract limits a wait. The compact one takes any length, and shortens it to its host's limit.
    fn under(&self, contract: Contract) -> Cow<'_, Self> {
        match (self, contract) {
            (Self::Wait, Contract::Full) => Cow::Owned(Self::Number {
                least: 0.0,
                most: limits::MCP_WAIT_SECONDS,
                default: None,
            }),
            _ => Cow::Borrowed(self),
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Choice(choices) => json!({"type": "string", "enum": choices}),
            Self::Texts { .. } => json!({"type": "array", "items": {"type": "string"}}),
            Self::Flag { is_on_by_default: true } => json!({"type": "boolean", "default": true}),
            Self::Flag { .. } => json!({"type": "boolean"}),
            Self::Count => json!({"type": "integer", "minimum": 0}),
            Self::Number { least, most, default } => {
                let mut schema =
                    json!({"type": "number", "minimum": *least as u32, "maximum": *most as u32});
                if let Some(default) = default {
                    schema["default"] = json!(default);
                }
                schema
            }
            Self::Seconds | Self::Wait => json!({"type": "number"}),
        }
    }

    fn fits(&self, value: &Value) -> bool {
        let number = value.as_f64();
        match self {
            Self::Text => value.is_string(),
            Self::Choice(choices) => choices.iter().any(|choice| value == choice),
            Self::Texts { .. } => {
                value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
            }
            Self::Flag { .. } => value.is_boolean(),
            Self::Count => number.is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
            Self::Number { least, most, .. } => {
                number.is_some_and(|number| (*least..=*most).contains(&number))
            }
            Self::Seconds => number.is_some_and(|seconds| seconds > 0.0 && seconds < MOST_SECONDS),
            Self::Wait => number.is_some_and(|seconds| seconds >= 0.0),
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Choice(choices) => format!("one of: {}", choices.join(", ")),
            Self::Texts { .. } => "an array of strings".into(),
            Self::Flag { .. } => "a boolean: true or false".into(),
            Self::Count => "a whole number, 0 or more".into(),
            Self::Number { least, most, .. } => format!("a number from {least} to {most}"),
            Self::Seconds => "a number of seconds, above 0".into(),
            Self::Wait => "a number of seconds, 0 or more".into(),
        }
    }
}

/// A doc comment, with its lines joined.
fn description(schema: &Value) -> String {
    let words = schema["description"].as_str().unwrap_or_default().split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
