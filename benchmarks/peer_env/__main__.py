"""Train or run the peer that ./job.json describes, on a table, and write the CPU time that it took.

Imports, loading the model and reading the table are not timed.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.peer_env import forest, stages


def main(action: str, exchange: Path, repeats: int) -> None:
    job = json.loads(Path("job.json").read_text())
    peer = stages if job["peer"] in stages.STAGES else forest
    stored = Path("model.pickle")
    model = None if action == "train" else pickle.loads(stored.read_bytes())
    times = []
    for _ in range(repeats):
        table = dict(np.load(exchange / "table.npz"))  # Afresh, because RAIL edits its input.
        work = peer.trainer(job) if action == "train" else peer.predictor(job, model)
        start = time.process_time()
        result = work(table)
        times.append(time.process_time() - start)
    if action == "train":
        stored.write_bytes(pickle.dumps(result))
    elif action == "predict":
        np.save("pdfs.npy", np.asarray(result, np.float32))
    (exchange / "seconds").write_text(str(min(times)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
