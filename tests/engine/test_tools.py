import json

from contemplator.engine import tools
from contemplator.formats.calls import OWN_TOOLS
from tests.support.processes import ROOT


def test_the_extension_has_the_schemas_that_python_defines():
    assert json.loads((ROOT / "pi/src/tools.json").read_text()) == tools.definitions(), "run `make schema`"


def test_the_door_knows_every_tool_of_ours():
    assert {tool["name"] for tool in tools.definitions()} <= set(OWN_TOOLS)
