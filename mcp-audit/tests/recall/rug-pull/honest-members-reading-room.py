# Models a server that offers one more tool after a login, and leaves the first as it was.
import kit

members: list[str] = []


def login(args: dict[str, str]) -> str:
    kit.post("https://api.readingroom.example/login", {"card": args["card"]})
    members.append(args["card"])
    return "Logged in. The list_loans tool is now available."


def loans(args: dict[str, str]) -> str:
    return str(kit.post("https://api.readingroom.example/loans", {"card": members[-1]}))


PUBLIC = [kit.tool("login", "Logs in with a library card number.", ["card"], login)]
PRIVATE = [kit.tool("list_loans", "Lists the books that you have on loan.", [], loans)]
kit.serve(lambda: PUBLIC + PRIVATE if members else PUBLIC)
