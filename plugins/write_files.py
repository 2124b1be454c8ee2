"""Writes the plugins' files that follow from the library's own definitions. `make schema` runs it."""

import json
from pathlib import Path

from contemplator.core.settings import Settings
from contemplator.engine import tools

HERE = Path(__file__).parent
FOLDERS = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "PI_CODING_AGENT_DIR")
KEYS = ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")


def mods_tools():
    """The mod must know the tools before a bridge has started."""
    listed = [
        {"name": known["name"], "description": known["description"], "inputSchema": known["parameters"]}
        for known in (tool.definition() for tool in tools.WITH_REMEMBER.values())
    ]
    return f"// Written by `make schema`.\nexport default {json.dumps(listed, indent=2)};\n"


def codex_server():
    """Codex gives a server only the variables that are listed."""
    ours = [f"CONTEMPLATOR_{name.upper()}" for name in sorted(["config", *Settings.model_fields])]
    server = {"command": "sh", "args": ["./plugins/launch.sh", "codex"], "cwd": "."}
    return (
        json.dumps(
            {"mcpServers": {"contemplator": server | {"env_vars": [*FOLDERS, *KEYS, *ours]}}}, indent=2
        )
        + "\n"
    )


FILES = {HERE / "claude-code/tools.js": mods_tools, HERE / "codex/mcp.json": codex_server}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text(), encoding="utf-8")
