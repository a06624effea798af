"""Train or run the peer that ./job.json describes, on a table: once for each line of standard input.

It prints the CPU time of each run. Imports, loading the model and reading the table are not timed.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.peer_env import forest, stages


def main(action: str, table_file: str) -> None:
    job = json.loads(Path("job.json").read_text())
    peer = stages if job["peer"] in stages.STAGES else forest
    stored = Path("model.pickle")
    model = None if action == "train" else pickle.loads(stored.read_bytes())
    for _ in sys.stdin:
        table = dict(np.load(table_file))  # Afresh, because RAIL edits its input.
        work = peer.trainer(job) if action == "train" else peer.predictor(job, model)
        start = time.process_time()
        result = work(table)
        seconds = time.process_time() - start
        if action == "train":
            stored.write_bytes(pickle.dumps(result))
        elif action == "predict":
            np.save("pdfs.npy", np.asarray(result, np.float32))
        del result
        print(f"\nCPU seconds: {seconds}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
