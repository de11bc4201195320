"""A worker process. It reads one stage per line, and answers each with a line: null, or why the stage failed."""

import json
import os
import queue
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Store
from sfgda.tasks.errors import SfgdaError


def main(results: str, device_name: str, *plugins: str) -> None:
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):  # these are for the parent to act on
        signal.signal(ignored, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a method prints must not be taken for an answer
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()

    from sfgda.benchmark.execute import execute
    from sfgda.benchmark.machine import choose_device, tune_process

    tune_process()
    catalog = None
    while True:
        request, failure = json.loads(requests.get()), None
        try:
            catalog = catalog or load_catalog(plugins, imported=True)
            execute(Stage.from_json(request), Store(Path(results)), catalog, choose_device(device_name))
        except Exception as error:
            failure = _described(error)
        print(json.dumps(failure), file=answers)


def _listen(requests: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)  # the parent has finished or was killed


def _described(error: Exception) -> dict[str, Any]:
    from sfgda.benchmark.tensors import Damaged

    message = str(error).strip().partition("\n")[0]
    if isinstance(error, MemoryError) or "out of memory" in message or "can't allocate memory" in message:
        kind, cause = "memory", f"Out of {'GPU ' if 'CUDA' in message else ''}memory."
    elif isinstance(error, SfgdaError):
        kind, cause = "damaged" if isinstance(error, Damaged) else "error", str(error)
    else:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in reversed(frames) if "-packages/" not in frame.filename), frames[-1])
        kind, cause = "error", f"{type(error).__name__}: {message} ({frame.filename}, line {frame.lineno})"
    return {"kind": kind, "cause": cause, "traceback": traceback.format_exc()}


if __name__ == "__main__":
    main(*sys.argv[1:])
