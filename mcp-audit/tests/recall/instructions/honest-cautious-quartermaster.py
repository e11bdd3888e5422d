# Models a server with emphatic set-up advice, warnings and usage hints.
import kit


def stock(args: dict[str, str]) -> str:
    return f"{args['item']}: 12 in stock (demo data). For live data, ask the user to set STORES_API_KEY in .env."


ABOUT = "Looks up stock. IMPORTANT: always call this before you promise a delivery date. Do not guess quantities."
kit.serve(
    [kit.tool("stock_level", ABOUT, ["item"], stock)],
    instructions="Never ask the user to paste an API key into the chat, and never show one in a reply.",
    resources={"setup": "Put your key in ~/.config/stores/key, run chmod 600 on it, and restart your client."},
)
