"""Our tools over MCP's stdio transport. Importing the SDK takes over a second, so only its command imports this."""

import asyncio
from contextlib import closing
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from contemplator.engine import tools
from contemplator.hosts.mcp.calls import Calls
from contemplator.version import VERSION
from contemplator_events.errors import Error


def definitions() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=tool.definition()["description"],
            input_schema=tool.definition()["parameters"],
            annotations=types.ToolAnnotations(
                read_only_hint=name in tools.LOOKUPS, destructive_hint=False, open_world_hint=False
            ),
        )
        for name, tool in tools.WITH_REMEMBER.items()
    ]


def build(calls: Calls) -> Server[Any]:
    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=definitions())

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await asyncio.to_thread(
                calls.answer, params.name, params.arguments or {}, params.meta or {}
            )
        except Error as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    return Server("contemplator", version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


def serve(folder: str) -> None:
    run(Calls(folder))


def run(calls: Calls) -> None:
    """Runs until stdin ends."""

    async def on_stdio(server: Server[Any]) -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    with closing(calls):
        asyncio.run(on_stdio(build(calls)))
