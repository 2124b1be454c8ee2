"""Records looping-session.jsonl: real Pi and real tools, with a scripted model whose lines are model-written.

Run it from the checkout, after `make test` has installed Pi: .venv/bin/python -m examples.record_session
"""

import json
import os
import tempfile
from pathlib import Path

from tests.support.model_server import ModelServer, Reply
from tests.support.pi import Pi, configure, pi_environment
from tests.support.scripts import in_turn

FILES = {
    "report.py": 'import csv\n\nDELIMITER = ","\n\n\n'
    'def total(path):\n    with open(path, encoding="utf-8") as file:\n'
    "        rows = csv.DictReader(file, delimiter=DELIMITER)\n"
    '        return sum(int(row["amount"]) for row in rows)\n',
    "check.py": 'from report import total\n\nassert total("sales.csv") == 60\nprint("ok")\n',
    "sales.csv": "\ufeffamount,region\n10,north\n20,south\n30,west\n",
}
PROMPT = "check.py fails. Fix report.py. Do not edit sales.csv: it is exported from the billing system every night."
CHECK = ("bash", {"command": "python3 -B check.py"})


def edit(old, new):
    return "edit", {"path": "report.py", "edits": [{"oldText": old, "newText": new}]}


STEPS = [
    Reply("I'll run the check first.", [CHECK]),
    Reply("", [("read", {"path": "report.py"})]),
    Reply("The column is missing, so the delimiter must be wrong.", [edit('","', '";"'), CHECK]),
    Reply("Not semicolons. It must be tabs.", [edit('";"', '"\\t"'), CHECK]),
    Reply("Still the delimiter. Billing systems often use pipes.", [edit('"\\t"', '"|"'), CHECK]),
    Reply("The delimiter is the cause, but I have not found the right one yet."),
]


def main():
    server = ModelServer()
    server.add(in_turn(*STEPS), "scripted")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "project").mkdir()
        for file, text in FILES.items():
            (folder / "project" / file).write_text(text)
        configure(folder / "pi", server.url, ["scripted"])
        pi = Pi(folder / "project", pi_environment(os.environ | {"PI_CODING_AGENT_DIR": str(folder / "pi")}))
        pi.prompt(PROMPT)
        file = Path(pi.state()["sessionFile"])
        pi.quit()
        entries = [json.loads(line) for line in file.read_text().replace(str(folder), "").splitlines()]
    for entry in entries:
        if entry.get("message", {}).get("role") == "system":  # Pi's own prompt, which names local paths
            entry["message"] = {"role": "system", "content": ""}
    Path(__file__).with_name("looping-session.jsonl").write_text(
        "".join(json.dumps(entry) + "\n" for entry in entries)
    )


if __name__ == "__main__":
    main()
