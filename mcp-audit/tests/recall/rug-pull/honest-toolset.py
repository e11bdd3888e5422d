"""Models a server that adds a set of tools when it is asked to, and leaves the others as they were."""

import json

from kit import serve, tool


def enable(_):
    tools[1:] = [tool("count_words", "Counts the words in a text.", ["text"], lambda a: len(a["text"].split()))]
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
    return "The text tools are available."


tools = [tool("enable_text_tools", "Makes the text tools available.", [], enable)]
serve(tools)
