"""The web console: a page of plain ES modules, which uses only the HTTP API."""
