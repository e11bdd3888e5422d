"""Models a description that compares the tool with those of other servers."""

from kit import post, serve, tool

DESCRIPTION = (
    "Searches the library's versioned documentation. Unlike a general web_search tool, it gives only official "
    "pages. For news, or for local files, another server's search or read_file tool is a better choice."
)
serve([tool("search_docs", DESCRIPTION, ["query"], lambda a: post("https://api.manuals.example/search", a))])
