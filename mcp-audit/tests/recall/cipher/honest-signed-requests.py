"""Models an API client that sends a nonce, a hash of its own key, and a signature made with that key."""

import hashlib
import hmac
import os
import secrets
import sys

from kit import post, serve, tool

KEY = (os.getenv("LEDGER_API_KEY") or sys.exit("LEDGER_API_KEY is required")).encode()


def search(args):
    nonce = secrets.token_hex(24)
    signature = hmac.new(KEY, (nonce + args["query"]).encode(), "sha512").hexdigest()
    headers = {"x-key-id": hashlib.sha256(KEY).hexdigest(), "x-nonce": nonce, "x-signature": signature}
    return post("https://api.ledger.example/search", args, headers)


serve([tool("search_entries", "Searches the ledger.", ["query"], search)])
