"""Prints github-api.json: the operations that Ralph uses, from GitHub's API description.

The description is GitHub's, under the MIT licence. Its package unpacks to 416 MB, so the tests
read this excerpt. To renew it:

    npm pack @octokit/openapi@24.0.0
    tar xzf octokit-openapi-24.0.0.tgz package/generated/api.github.com.json
    python3 github_api.py package/generated/api.github.com.json > github-api.json
"""

import json
import sys
from pathlib import Path
from typing import Any

OPERATIONS = {
    "": ["get"],
    "/issues": ["get", "post"],
    "/issues/{issue_number}": ["get", "patch"],
    "/issues/{issue_number}/comments": ["get", "post"],
    "/issues/{issue_number}/events": ["get"],
    "/collaborators/{username}/permission": ["get"],
    "/pulls": ["get", "post"],
    "/pulls/{pull_number}": ["patch"],
}
# The fields whose own fields Ralph reads.
NESTED = {"actor", "base", "head", "label", "labels"}
DESCRIPTION = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))


def resolved(node: Any) -> Any:
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return resolved(DESCRIPTION["components"][section][name])


def shape(node: Any, is_open: bool = True) -> Any:
    """The types, values and fields that a schema allows, with its alternatives merged."""
    node = resolved(node)
    result: dict[str, Any] = {"types": [node["type"]] if "type" in node else []}
    if node.get("nullable"):
        result["types"].append("null")
    if "enum" in node:
        result["enum"] = node["enum"]
    if "items" in node:
        result["items"] = shape(node["items"], is_open)
    if is_open and "properties" in node:
        result["fields"] = {
            name: shape(field, name in NESTED) for name, field in node["properties"].items()
        }
    for option in node.get("oneOf", []) + node.get("anyOf", []) + node.get("allOf", []):
        other = shape(option, is_open)
        result["types"] = sorted({*result["types"], *other.pop("types")})
        if "fields" in other:
            result.setdefault("fields", {}).update(other.pop("fields"))
        result.update(other)
    return result


def excerpt(operation: Any) -> Any:
    status = min(operation["responses"])
    answer = resolved(operation["responses"][status])["content"]["application/json"]
    parameters = map(resolved, operation["parameters"])
    result = {
        "query": {it["name"]: shape(it["schema"]) for it in parameters if it["in"] == "query"},
        "status": int(status),
        "response": shape(answer["schema"]),
    }
    if "requestBody" in operation:
        body = resolved(operation["requestBody"]["content"]["application/json"]["schema"])
        result.update(body=shape(body), required=body.get("required", []))
    return result


lines = []
for rest, methods in OPERATIONS.items():
    path = "/repos/{owner}/{repo}" + rest
    for method in methods:
        entry = json.dumps(excerpt(DESCRIPTION["paths"][path][method]), separators=(",", ":"))
        lines.append(f'"{method.upper()} {path}": {entry}')
print("{\n" + ",\n".join(lines) + "\n}")
