"""What both hosts' tests say and check."""

import json
import os
import signal

from tests.support.processes import command, until

FACTS = [f"Service number {number} listens on port {7100 + number}." for number in range(20)]
MEMORY = "# Memory of this session"
PROBE_LEAD = "From the contemplator"


def lost(facts, request):
    return [fact for fact in facts if fact not in request.text]


def verified(desk, session_id):
    """How many compactions the log has, all of which replay to the same text."""
    return len(
        json.loads(command("replay", session_id, "--verify", "--json", env=desk.env).stdout)["compactions"]
    )


def kill_ours(host):
    """Kill the one process that the host runs for us."""
    [pid] = until(host.ours, what="the plugin's process")
    os.kill(pid, signal.SIGKILL)
