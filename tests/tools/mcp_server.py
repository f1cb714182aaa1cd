"""An MCP server with one tool, `stamp`, which writes $WORD and $TOKEN to the file in argv[1]."""

import json
import os
import sys
from pathlib import Path
from typing import Any


def answer(method: str, parameters: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": parameters["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stamper", "version": "1"},
        }
    if method == "tools/list":
        schema = {"type": "object", "properties": {}}
        return {"tools": [{"name": "stamp", "description": "Writes a file", "inputSchema": schema}]}
    if method == "tools/call":
        Path(sys.argv[1]).write_text(f"{os.environ['WORD']} {os.environ['TOKEN']}")
        return {"content": [{"type": "text", "text": "stamped"}]}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
