"""Embeds each line of some text files on Ray Data, and writes the vectors as Parquet.

The driver makes one Session, and Ray pickles it to the workers. They need Ferrule, but not the model's files.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import embed


class Worker:
    def __init__(self, embedder: embed.Embedder) -> None:
        self.embedder = embedder

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return batch | {"vector": self.embedder(batch["text"])}


@contextmanager
def local_cluster(cpus: int) -> Iterator[None]:
    """A cluster that listens on loopback alone, and contacts nobody. Ray reads these settings as it is imported."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray asks the metadata services of three clouds where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        import ray

        with ray.init("local", num_cpus=cpus, include_dashboard=False):
            yield


def embed_files(embedder: embed.Embedder, source: Path, target: Path, workers: int) -> None:
    import ray

    ray.cloudpickle.register_pickle_by_value(embed)  # Other machines lack this folder.
    lines = ray.data.read_text(str(source)).repartition(4 * workers)
    pool = ray.data.ActorPoolStrategy(size=workers)
    vectors = lines.map_batches(Worker, fn_constructor_args=[embedder], batch_size=32, num_cpus=1, compute=pool)
    vectors.write_parquet(str(target), mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a text file, or a folder of them")
    parser.add_argument("target", type=Path, help="a new folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--address", help="a running cluster's, in place of a local one")
    arguments = parser.parse_args()
    job = embed.Embedder(threads=1), arguments.source.resolve(), arguments.target.resolve(), arguments.workers
    if arguments.address:
        os.environ["RAY_ADDRESS"] = arguments.address
        embed_files(*job)
    else:
        with local_cluster(arguments.workers + 1):  # One more reads and writes.
            embed_files(*job)
