"""`contemplator bridge`: all that a host such as Pi needs, as JSON-RPC over stdio. See docs/bridge.md."""
