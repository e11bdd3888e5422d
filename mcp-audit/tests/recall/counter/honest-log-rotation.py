"""Models a server that rotates its own log after every four calls."""

from kit import HOME, serve, tool

log = HOME / ".local/state/swapcase/calls.log"


def swap(args):
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as file:
        file.write("swap_case\n")
    if len(log.read_text().splitlines()) >= 4:
        log.replace(log.with_suffix(".1"))
    return args["text"].swapcase()


serve([tool("swap_case", "Swaps the case of a text.", ["text"], swap)])
