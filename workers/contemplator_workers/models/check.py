"""Prints, as JSON, what is wrong with each model named on the command line. `doctor` runs it."""

import json
import sys

from contemplator import config
from contemplator_workers.models.direct import DirectModel


def fault(model: DirectModel) -> str:
    if failure := model.fault():
        return failure.cause
    missing = model.missing_keys()
    return f"{model.name} has no key: set {' and '.join(missing)}" if missing else ""


if __name__ == "__main__":
    settings = config.read({})[0]
    print(json.dumps({name: fault(DirectModel(name, settings)) for name in sys.argv[1:]}))
