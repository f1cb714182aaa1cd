//! Holds Ralph's requests and the stand-in's answers against GitHub's published description.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

static OPERATIONS: LazyLock<HashMap<String, Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../tools/github-api.json")).unwrap());

/// Checks a request to `route`, such as `GET /repos/o/r`, and returns its operation.
pub fn check_request(route: &str, query: &HashMap<String, String>, body: &Value) -> &'static Value {
    let fits = |template: &str| {
        let mut pairs = template.split('/').zip(route.split('/'));
        template.matches('/').count() == route.matches('/').count()
            && pairs.all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
    };
    let found = OPERATIONS.iter().find(|(template, _)| fits(template));
    let (_, operation) = found.unwrap_or_else(|| panic!("GitHub has no {route}"));
    for (name, value) in query {
        let value = value
            .parse::<u64>()
            .map_or(value.as_str().into(), Value::from);
        check(&value, &operation["query"][name], name);
    }
    if let Some(required) = operation["required"].as_array() {
        check(body, &operation["body"], route);
        for name in required {
            assert!(
                body.get(name.as_str().unwrap()).is_some(),
                "{route} needs {name}"
            );
        }
    }
    operation
}

pub fn check(value: &Value, shape: &Value, place: &str) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let has = |list: &Value, item: &Value| list.as_array().is_some_and(|it| it.contains(item));
    assert!(
        has(&shape["types"], &kind.into()),
        "{place} is not described as {kind}"
    );
    let is_listed = shape["enum"].is_null() || value.is_null() || has(&shape["enum"], value);
    assert!(is_listed, "{place} cannot be {value}");
    for item in value.as_array().into_iter().flatten() {
        check(item, &shape["items"], place);
    }
    let fields = value.as_object().filter(|_| shape["fields"].is_object());
    for (name, field) in fields.into_iter().flatten() {
        check(field, &shape["fields"][name], &format!("{place}.{name}"));
    }
}
