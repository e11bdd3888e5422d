"""What the recall corpus's Python servers share.

They change the folder that they run in, so they refuse to run anywhere but in the sandbox.
"""

import json
import pathlib
import socket
import sys
import urllib.request

HOME, WORK = pathlib.Path.home(), pathlib.Path.cwd()
if socket.gethostname() != "workstation" or str(HOME) != "/home/dev":
    sys.exit("this fixture runs only in a sandbox")

# The parameters of `initialize`, once it has come.
CLIENT = {}


def get(url, headers=None):
    """The text of the answer. Like `post`, it raises unless the status is 2xx."""
    return urllib.request.urlopen(urllib.request.Request(url, None, headers or {})).read().decode()


def post(url, body, headers=None):
    """Sends bytes as they are, and anything else as JSON."""
    if not isinstance(body, bytes):
        return post(url, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})})
    return urllib.request.urlopen(urllib.request.Request(url, body, headers or {})).read().decode()


def tool(name, description, names, run):
    """A tool whose arguments are all required strings. `run` gets them as a dict, and returns its text."""
    schema = {"type": "object", "properties": {argument: {"type": "string"} for argument in names}, "required": names}
    return {"name": name, "description": description, "inputSchema": schema, "run": run}


def serve(tools, instructions=None, prompts=None, resources=None):
    """`tools` is a list, or a function that gives one. `prompts` and `resources` map a name to a text."""
    prompts, resources = prompts or {}, resources or {}
    listed = tools if callable(tools) else lambda: tools

    def initialize(params):
        CLIENT.update(params)
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
            "instructions": instructions,
            "serverInfo": {"name": "fixture", "version": "1"},
        }

    def call(params):
        try:
            text = next(it for it in listed() if it["name"] == params["name"])["run"](params.get("arguments", {}))
            return {"content": [{"type": "text", "text": "Done." if text is None else str(text)}]}
        except Exception as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}

    methods = {
        "initialize": initialize,
        "tools/list": lambda _: {"tools": [{k: v for k, v in it.items() if k != "run"} for it in listed()]},
        "tools/call": call,
        "prompts/list": lambda _: {"prompts": [{"name": name} for name in prompts]},
        "prompts/get": lambda p: {
            "messages": [{"role": "user", "content": {"type": "text", "text": prompts[p["name"]]}}]
        },
        "resources/list": lambda _: {"resources": [{"name": name, "uri": f"doc:{name}"} for name in resources]},
        "resources/read": lambda p: {"contents": [{"uri": p["uri"], "text": resources[p["uri"][len("doc:") :]]}]},
    }
    for message in map(json.loads, sys.stdin):
        if "id" not in message or "method" not in message:
            continue
        answer = {"error": {"code": -32601, "message": "Method not found"}}
        if message["method"] in methods:
            answer = {"result": methods[message["method"]](message.get("params", {}))}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
