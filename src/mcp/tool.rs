//! What a tool is: a type that holds its arguments, and whose doc comment describes it.

use anyhow::{Result, anyhow};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::answer::Answer;
use super::invocation::Ralph;
use crate::process::Cancel;

pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const EFFECT: Effect;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer>;
}

/// What a client should know before it allows a call.
#[derive(PartialEq)]
pub enum Effect {
    Reads,
    /// Only adds to the project.
    Adds,
    /// Ends or undoes something.
    Alters,
    /// Runs agents or the project's own code, which may do anything and use the network.
    Executes,
}

pub struct Entry {
    pub name: &'static str,
    pub describe: fn() -> model::Tool,
    pub call: fn(JsonObject, &Ralph, &Cancel) -> Result<Answer>,
}

impl Entry {
    pub const fn of<T: Tool>() -> Entry {
        Entry {
            name: T::NAME,
            describe: describe::<T>,
            call: call::<T>,
        }
    }
}

fn describe<T: Tool>() -> model::Tool {
    let mut input = schema::<T>();
    let description = input.remove("description").unwrap_or_default();
    let description = description.as_str().unwrap_or_default().replace('\n', " ");
    input.entry("properties").or_insert(json!({}));
    let hints = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(matches!(T::EFFECT, Effect::Alters | Effect::Executes))
        .open_world(T::EFFECT == Effect::Executes);
    model::Tool::new(T::NAME, description, input)
        .with_raw_output_schema(schema::<Answer>().into())
        .with_annotations(hints)
}

/// Without references, lists of types or Rust's number formats, which some model APIs refuse.
fn schema<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let simplify = schemars::transform::RecursiveTransform(|schema: &mut Schema| {
        schema.remove("format");
        schema.remove("title");
        if let Some(Value::Array(types)) = schema.get("type") {
            schema.insert("type".into(), types[0].clone());
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    });
    let generator = settings.with_transform(simplify).into_generator();
    std::mem::take(generator.into_root_schema_for::<T>().ensure_object())
}

fn call<T: Tool>(arguments: JsonObject, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
    let tool: T = serde_json::from_value(arguments.into()).map_err(|error| {
        anyhow!(
            "bad arguments for {}: {error}\nhelp: its input schema lists what it takes",
            T::NAME
        )
    })?;
    tool.call(ralph, cancel)
}
