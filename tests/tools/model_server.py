#!/usr/bin/env python3
"""A scripted stand-in for the model APIs that agent CLIs talk to.

usage: model_server.py SCRIPT.json [--log FILE] -- COMMAND...

Serves Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini on
loopback while COMMAND runs, and exits as COMMAND did. It must be started in a new
network namespace (`unshare --net`), so that nothing can reach a real provider. It
points the CLIs at itself through variables and through their settings under $HOME,
so HOME must be a scratch folder.

SCRIPT.json is a list of scenes: {"when": ["text", ...], "steps": [...]}. A request
belongs to the first scene whose `when` texts all occur in its prompt; a scene
without `when` takes any request. Each request that offers tools takes its scene's
next step, and the last step repeats for ever. A request without tools (a title,
a summary) gets a fixed reply and takes no step. Keys of a step, all optional:

  "text": "..."            say this
  "shell": "..."           call the CLI's shell tool with this command line
  "tool": "NAME"           call the offered tool whose name ends in NAME,
  "input": {...}             with these arguments
  "status": 429            answer with this HTTP error instead;
  "message": "..."           its message,
  "body": {...}              or its whole body
  "headers": {...}         extra response headers, such as retry-after
  "stall": 30              wait this many seconds before answering
  "cut": true              close the stream half way through
  "times": 3               use this step for three requests

Every reply reports 1200 input tokens (200 of them cached) and 50 output tokens.

The server also plays a proxy that forwards nothing: CONNECT is logged and
refused, so a CLI's other traffic fails at once.
"""

from __future__ import annotations

import argparse
import fcntl
import itertools
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1200, 200, 50

HOME_MARK = ".model-server"

STEP_KEYS = {
    "text", "shell", "tool", "input", "status", "message", "body", "headers",
    "stall", "cut", "times",
}  # fmt: skip

# Shell tool name -> the argument that holds the command line.
SHELL_TOOLS = {
    "Bash": "command",
    "bash": "command",
    "run_shell_command": "command",
    "shell_command": "command",
    "exec_command": "cmd",
}

# Status -> message, Anthropic error type, OpenAI error code, Gemini status.
ERRORS = {
    400: ("Bad request", "invalid_request_error", "invalid_request", "INVALID_ARGUMENT"),
    401: ("Invalid API key", "authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
    429: ("Rate limit reached", "rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
    500: ("Internal server error", "api_error", "server_error", "INTERNAL"),
    529: ("Overloaded", "overloaded_error", "server_is_overloaded", "UNAVAILABLE"),
}


@dataclass(frozen=True)
class Call:
    """A tool call. `source` is set for Codex's JavaScript tool, which takes plain text."""

    name: str
    arguments: Json
    namespace: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Reply:
    """One model turn, independent of the wire format."""

    serial: int
    model: str
    text: str | None
    call: Call | None


class Scene:
    """Hands out steps in order; safe to share between threads."""

    def __init__(self, steps: list[Json], when: list[str] | None = None) -> None:
        if not steps:
            raise ValueError("a scene needs a step")
        if unknown := {key for step in steps for key in step} - STEP_KEYS:
            raise ValueError(f"unknown step keys: {sorted(unknown)}")
        expanded = [step for step in steps for _ in range(step.get("times", 1))]
        self.when = when or []
        self._steps = itertools.chain(expanded, itertools.repeat(steps[-1]))
        self._lock = threading.Lock()

    def next(self) -> Json:
        with self._lock:
            return next(self._steps)


def next_step(scenes: list[Scene], prompt: str) -> Json:
    for scene in scenes:
        if all(text in prompt for text in scene.when):
            return scene.next()
    return {"status": 400, "message": "no scene of the script matches this prompt"}


def prompt_of(request: Json) -> str:
    """The user's last text before the model first speaks.

    What the CLI puts in front of it, such as the git log and AGENTS.md, is left out,
    because that names other tasks.
    """
    texts = [""]
    for item in request.get("messages") or request.get("input") or request.get("contents") or []:
        if item.get("role") in ("assistant", "model") or item.get("type", "").endswith("_call"):
            break
        if item.get("role") == "user":
            content = item.get("content") or item.get("parts") or []
            texts += [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]
    return texts[-1]


def offered_tools(request: Json) -> dict[str, str | None]:
    """Maps each tool name in a request to its namespace, if it has one."""
    found: dict[str, str | None] = {}

    def visit(tools: list[Json], namespace: str | None) -> None:
        for tool in tools:
            if tool.get("type") == "namespace":
                visit(tool["tools"], tool["name"])
            elif "functionDeclarations" in tool:
                visit(tool["functionDeclarations"], None)
            elif name := tool.get("function", tool).get("name"):
                found[name] = namespace

    visit(request.get("tools") or [], None)
    # For some models Codex lists its tools in an input item instead.
    for item in request.get("input") or []:
        if isinstance(item, dict) and item.get("type") == "additional_tools":
            visit(item["tools"], None)
    return found


def plan_call(step: Json, tools: dict[str, str | None]) -> Call | None:
    """Turns a step into a call that suits the tools on offer."""

    def javascript(tool: str, arguments: Json) -> Call:
        source = f"text(await tools.{tool}({json.dumps(arguments)}));"
        return Call("exec", {}, tools["exec"], source)

    if "shell" in step:
        name = next((name for name in SHELL_TOOLS if name in tools), None)
        if name is None and "exec" in tools:
            return javascript("exec_command", {"cmd": step["shell"]})
        name = name or "Bash"  # None on offer: call one anyway, so that the refusal shows.
        arguments = {SHELL_TOOLS[name]: step["shell"]}
        if SHELL_TOOLS[name] == "command":
            arguments["description"] = "Scripted command"
        return Call(name, arguments, tools.get(name))
    if "tool" in step:
        name = next((name for name in tools if name.endswith(step["tool"])), None)
        if name is None and "exec" in tools:
            return javascript(step["tool"], step.get("input", {}))
        name = name or step["tool"]
        return Call(name, step.get("input", {}), tools.get(name))
    return None


def sse(data: Json) -> str:
    """Frames one server-sent event, named after its "type" if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def anthropic_message(reply: Reply) -> Json:
    content: list[Json] = []
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    if call := reply.call:
        content.append({"type": "tool_use", "id": f"toolu_{reply.serial}", "name": call.name, "input": call.arguments})
    return {
        "type": "message",
        "id": f"msg_{reply.serial}",
        "role": "assistant",
        "model": reply.model,
        "content": content,
        "stop_reason": "tool_use" if reply.call else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def anthropic_stream(reply: Reply) -> Iterator[str]:
    message = anthropic_message(reply)
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield sse({"type": "message_start", "message": message | opening})
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield sse({"type": "content_block_start", "index": index, "content_block": empty})
        yield sse({"type": "content_block_delta", "index": index, "delta": delta})
        yield sse({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield sse({"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}})
    yield sse({"type": "message_stop"})


def responses_response(reply: Reply) -> Json:
    output: list[Json] = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{reply.serial}", "role": "assistant", "content": content})
    if call := reply.call:
        item: Json = {"id": f"fc_{reply.serial}", "call_id": f"call_{reply.serial}", "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        if call.source is None:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        else:
            item |= {"type": "custom_tool_call", "input": call.source}
        output.append(item)
    return {
        "object": "response",
        "id": f"resp_{reply.serial}",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "completed",
        "output": [item | {"status": "completed"} for item in output],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def responses_stream(reply: Reply) -> Iterator[str]:
    response = responses_response(reply)
    opening: Json = {"status": "in_progress", "output": [], "usage": None}
    yield sse({"type": "response.created", "response": response | opening})
    for index, item in enumerate(response["output"]):
        is_text = item["type"] == "message"
        empty = item | {"content": []} if is_text else item
        yield sse({"type": "response.output_item.added", "output_index": index, "item": empty})
        if is_text:
            where = {"item_id": item["id"], "output_index": index, "content_index": 0}
            yield sse({"type": "response.output_text.delta", "delta": reply.text} | where)
        yield sse({"type": "response.output_item.done", "output_index": index, "item": item})
    yield sse({"type": "response.completed", "response": response})


def chat_completion(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if call := reply.call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": f"call_{reply.serial}", "type": "function", "function": function}]
    return {
        "object": "chat.completion",
        "id": f"chatcmpl-{reply.serial}",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.call else "stop"}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def chat_stream(reply: Reply) -> Iterator[str]:
    whole = chat_completion(reply)
    whole["object"] = "chat.completion.chunk"
    [choice] = whole["choices"]
    for delta, reason in ((choice["message"], None), ({}, choice["finish_reason"])):
        yield sse(whole | {"usage": None, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    yield sse(whole | {"choices": []})
    yield "data: [DONE]\n\n"


def gemini_response(reply: Reply) -> Json:
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    if call := reply.call:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    return {
        "responseId": f"resp_{reply.serial}",
        "modelVersion": reply.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def gemini_stream(reply: Reply) -> Iterator[str]:
    """The text comes in two pieces, since the CLI passes each piece on by itself."""
    if text := reply.text:
        half = len(text) // 2
        yield sse({"candidates": [{"index": 0, "content": {"role": "model", "parts": [{"text": text[:half]}]}}]})
        reply = replace(reply, text=text[half:])
    yield sse(gemini_response(reply))


@dataclass(frozen=True)
class Api:
    name: str
    whole: Callable[[Reply], Json]
    stream: Callable[[Reply], Iterator[str]]

    def error(self, status: int, message: str | None) -> Json:
        default, anthropic, openai, gemini = ERRORS.get(status, ERRORS[500 if status >= 500 else 400])
        message = message or default
        if self.name == "anthropic":
            return {"type": "error", "error": {"type": anthropic, "message": message}}
        if self.name == "gemini":
            return {"error": {"code": status, "message": message, "status": gemini}}
        return {"error": {"message": message, "type": openai, "param": None, "code": openai}}


# Path suffix -> API.
APIS = {
    "/messages": Api("anthropic", anthropic_message, anthropic_stream),
    "/responses": Api("responses", responses_response, responses_stream),
    "/chat/completions": Api("chat", chat_completion, chat_stream),
    ":generateContent": Api("gemini", gemini_response, gemini_stream),
    ":streamGenerateContent": Api("gemini", gemini_response, gemini_stream),
}


class Server(ThreadingHTTPServer):
    def __init__(self, scenes: list[Scene], log: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.scenes = scenes
        self.serials = itertools.count(1)
        self._log = log
        self._log_lock = threading.Lock()
        self._started = time.monotonic()

    def record(self, entry: Json) -> None:
        if self._log:
            line = json.dumps({"at": round(time.monotonic() - self._started, 2)} | entry)
            with self._log_lock, self._log.open("a") as file:
                print(line, file=file)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # The CLI gave up or was killed, which scripts often intend.

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps stderr quiet; requests go to --log."""

    def do_CONNECT(self) -> None:
        self.record()
        self.answer(403, b"")

    def do_GET(self) -> None:
        self.record()
        # 426 tells Codex to use plain HTTP instead of a WebSocket.
        self.answer(426 if self.headers.get("upgrade") else 404, b"")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        try:
            request = json.loads(self.read_body())
        except ValueError:
            self.record()
            return self.answer_json(400, {"error": {"message": "the body is not plain JSON"}})
        api = next((api for suffix, api in APIS.items() if path.endswith(suffix)), None)
        if api is None:
            self.record(request=request)
            if path.endswith(("/count_tokens", ":countTokens")):
                return self.answer_json(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
            return self.answer(404, b"")

        tools, prompt = offered_tools(request), prompt_of(request)
        step: Json = next_step(self.server.scenes, prompt) if tools else {"text": "Scripted side reply"}
        self.record(step=step if tools else None, prompt=prompt, tools=list(tools), request=request)
        time.sleep(step.get("stall", 0))
        headers = step.get("headers", {})
        if status := step.get("status"):
            return self.answer_json(status, step.get("body") or api.error(status, step.get("message")), headers)

        model = request.get("model") or path.rpartition("/")[2].partition(":")[0]
        reply = Reply(next(self.server.serials), model, step.get("text"), plan_call(step, tools))
        if not request.get("stream") and ":stream" not in path:
            return self.answer_json(200, api.whole(reply), headers)
        body = "".join(api.stream(reply)).encode()
        self.answer(200, body, {"content-type": "text/event-stream"} | headers, cut=step.get("cut", False))

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def record(self, **details: Any) -> None:
        # Only the names of credential headers are logged, in case a real key is ever sent.
        auth = [name for name in ("authorization", "x-api-key", "x-goog-api-key") if name in self.headers]
        self.server.record({"method": self.command, "path": self.path, "auth": auth} | details)

    def answer_json(self, status: int, body: Json, headers: Json | None = None) -> None:
        self.answer(status, json.dumps(body).encode(), {"content-type": "application/json"} | (headers or {}))

    def answer(self, status: int, body: bytes, headers: Json | None = None, cut: bool = False) -> None:
        self.send_response(status)
        for name, value in ({"content-length": len(body), "connection": "close"} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)


def raise_loopback() -> None:
    """Brings loopback up. In a new network namespace, nothing is up before that."""
    get_flags, set_flags, up = 0x8913, 0x8914, 0x1
    request = struct.Struct("16sH22x")
    with socket.socket() as handle:
        for _, name in socket.if_nameindex():
            if request.unpack(fcntl.ioctl(handle, get_flags, request.pack(name.encode(), 0)))[1] & up:
                sys.exit(f"model_server.py: {name} is up already; start this under `unshare --net`")
        fcntl.ioctl(handle, set_flags, request.pack(b"lo", up))


def point_clis_at(url: str) -> dict[str, str]:
    """Writes the CLIs' settings and returns the environment for the command."""
    codex = f'openai_base_url = "{url}/v1"\nanalytics.enabled = false\nfeatures.plugins = false\n'
    opencode = {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
    gemini = {"model": {"name": "gemini-2.5-pro"}, "privacy": {"usageStatisticsEnabled": False}}
    gemini |= {"general": {"maxAttempts": 2}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings = {
        ".codex/config.toml": codex,
        ".config/opencode/opencode.json": json.dumps(opencode),
        ".gemini/settings.json": json.dumps(gemini),
    }
    home = Path.home()
    if not (home / HOME_MARK).exists() and any((home / name).exists() for name in settings):
        sys.exit(f"model_server.py: {home} holds someone's settings; set HOME to a scratch folder")
    (home / HOME_MARK).touch()
    for name, text in settings.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return os.environ | {
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "QWEN_MODEL": "qwen3-coder-plus",
        "QWEN_USAGE_STATISTICS_ENABLED": "0",
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
        # Cloud SDKs inside the CLIs must not go looking for instance credentials.
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("script", type=Path)
    parser.add_argument("--log", type=Path, help="append one JSON line per request")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    try:
        scenes = [Scene(**scene) for scene in json.loads(args.script.read_text())]
    except (OSError, TypeError, ValueError) as error:
        parser.error(f"{args.script}: {error}")
    raise_loopback()
    with Server(scenes, args.log) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = subprocess.call(args.command, env=point_clis_at(f"http://127.0.0.1:{server.server_port}"))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
