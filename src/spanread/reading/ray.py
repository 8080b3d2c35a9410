"""A reader that spreads another reader's work over a Ray cluster."""

import logging
import os
import pickle
import socket
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, islice
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from spanread.api.reader import Reader
from spanread.errors import DataError, ModelError, SpanreadError, require
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, Record
from spanread.records import Document, Example, Prediction

log = logging.getLogger("spanread")

# A parcel is what a worker takes at once. Its work is counted in characters asked about.
_PARCEL_WORK, _MOST_QUESTIONS = 200_000, 4096
# Ray Data cannot draw on an iterator in this process, so parcels go to it in rounds of this size.
_ROUND_BYTES = 200_000_000
_RECORD_COST = 2000
_MOST_THREADS, _RETRIES, _CONNECT_SECONDS = 4, 5, 5


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Join the cluster at HOST:PORT for the length of the block; with "local", start one."""
    require("ray", "Reading on Ray", "ray", "pyarrow", "pandas")
    local = address == "local"
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_DATA_USAGE_DISABLED": "1",
        "RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal"),
    }
    if local:
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system: loopback only.
    else:
        _knock(address)
        settings["RAY_py_gcs_connect_timeout_s"] = str(_CONNECT_SECONDS)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, settings))
        import ray.data

        if local:
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With no dashboard this process serves only usage statistics, and it asks the clouds'
            # metadata addresses where it is even when they are off. Ray has no switch for that.
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
        else:
            stack.enter_context(patch("ray._private.ray_constants.NUM_REDIS_GET_RETRIES", 1))
        stack.callback(ray.shutdown)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        try:
            ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise SpanreadError(f"Ray cannot be used at {address}: {_gist(error)}") from error
        yield


def _knock(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    advice = "Give the HOST:PORT of the cluster's head, or local."
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise DataError(f"{address!r} is not a Ray address. {advice}") from None
    except OSError as error:
        raise DataError(f"Nothing answers at {address} ({error}). {advice}") from None


def _gist(error: Exception) -> str:
    lines = str(getattr(error, "cause", None) or error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


class RayReader(BaseReader):
    """Takes the arguments of `Reader.load`, and reads on the cluster that this process has joined.

    `threads` is for each worker. The model is opened here too, so that a bad one fails at once.
    """

    def __init__(self, model: str | Path | None = None, **given: Any) -> None:
        if given.get("device") not in (None, "cpu", "cuda"):
            raise DataError(f"The device is {given['device']}. On Ray, use cpu or cuda.")
        on_cpu: dict[str, Any] = given | {"device": "cpu"}
        self._here = Reader.load(model, **on_cpu)
        self.options = self._here.options
        if model is not None and Path(model).is_dir():
            model = Path(model).resolve()  # Workers have another working directory.
        self._given = given | {"model": model}

    @property
    def fingerprint(self) -> str:
        return self._here.fingerprint

    def read(self, records: Iterable[Record], options: ReadOptions) -> Iterator[Prediction]:
        records = iter(records)
        first = list(islice(records, 2))
        if len(first) < 2:  # Not worth starting workers for, as when a resumed run retries one.
            yield from self._here.read(first, options)
            return
        said = set()
        for parcels in _rounds(_parcels(chain(first, records))):
            for result, messages in self._run(parcels, options):
                for message in messages:
                    if message not in said:  # Each worker gives the same warnings.
                        said.add(message)
                        log.log(*message)
                if isinstance(result, SpanreadError):
                    raise result
                yield from result

    def _run(self, parcels: list[bytes], options: ReadOptions) -> Iterator[Any]:
        import ray.data

        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        workers, threads, gpus = _plan([n["Resources"] for n in nodes if n["Alive"]], self._given)
        workers = min(workers, len(parcels))
        rows = [{"parcel": parcel} for parcel in parcels]
        try:
            data = ray.data.from_items(rows, override_num_blocks=len(rows))
            data.context.execution_options.preserve_order = True
            data.context.enable_progress_bars = False
            data.context.raise_original_map_exception = True
            data.context.execution_no_progress_timeout_s = -1  # A parcel can take hours.
            # Ray offers nothing else to limit the retries of a parcel that kills each worker.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            # No other stage needs a CPU, so the workers may take them all.
            results = data.map(
                _Worker,
                fn_constructor_args=(self._given | {"threads": threads}, options),
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, initial_size=workers, max_size=workers
                ),
                num_cpus=threads,
                num_gpus=gpus,
                max_restarts=-1,
                max_task_retries=_RETRIES,
            )
            for row in results.iter_rows():
                yield pickle.loads(row["result"])
        except ray.exceptions.RayError as error:
            raise SpanreadError(
                f"Ray could not finish: {_gist(error)} Check that each node has this version of "
                "spanread and enough memory, then run the command again."
            ) from error


def _plan(nodes: Sequence[Mapping[str, float]], given: Mapping[str, Any]) -> tuple[int, int, int]:
    """How many workers fit on these nodes, and the threads and GPUs of each."""
    device, threads = given.get("device"), given.get("threads")
    may_use_gpu = device is None and given.get("runtime") != "onnx"
    gpus = int(device == "cuda" or (may_use_gpu and any(node.get("GPU") for node in nodes)))

    def fit(threads: int) -> int:
        return sum(
            int(min(node.get("CPU", 0) // threads, node.get("GPU", 0) if gpus else float("inf")))
            for node in nodes
        )

    # Use every GPU, or every core. After that, fewer workers hold fewer copies of the model.
    threads = threads or max(
        range(_MOST_THREADS, 0, -1), key=lambda threads: fit(threads) * (1 if gpus else threads)
    )
    if not fit(threads):
        raise DataError(
            f"No node of the Ray cluster has {threads} CPUs{' and a GPU' * gpus} for a worker. "
            "Add one, or change --threads or --device."
        )
    return fit(threads), threads, gpus


def _parcels(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Neighbours about one text stay together and share it, so that pickle stores it once."""

    def texts(record: Record) -> tuple[str, tuple[Document, ...]]:
        return (record.context, record.documents) if isinstance(record, Example) else ("", ())

    parcel: list[Record] = []
    work = 0
    for (context, documents), run in groupby(records, texts):
        cost = _RECORD_COST + len(context) + sum(len(document.text) for document in documents)
        for number, record in enumerate(run):
            if len(parcel) == _MOST_QUESTIONS or (not number and work >= _PARCEL_WORK):
                yield parcel
                parcel, work = [], 0
            if isinstance(record, Example):
                record = replace(record, context=context, documents=documents)
            parcel.append(record)
            work += cost
    if parcel:
        yield parcel


def _rounds(parcels: Iterable[list[Record]]) -> Iterator[list[bytes]]:
    packed: list[bytes] = []
    size = 0
    for parcel in parcels:
        packed.append(pickle.dumps(parcel))
        size += len(packed[-1]) + _RECORD_COST * len(parcel)
        if size >= _ROUND_BYTES:
            yield packed
            packed, size = [], 0
    if packed:
        yield packed


class _Worker:
    """Errors and warnings travel back with the results, because Ray would wrap or hide them."""

    def __init__(self, given: dict[str, Any], options: ReadOptions) -> None:
        self._given, self._options = given, options
        self._said: SimpleQueue[logging.LogRecord] = SimpleQueue()
        log.addHandler(QueueHandler(self._said))

    @cached_property
    def _reader(self) -> BaseReader:
        return Reader.load(**self._given)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result: list[Prediction] | SpanreadError
        try:
            result = list(self._reader.read(pickle.loads(row["parcel"]), self._options))
        except SpanreadError as error:
            result = ModelError(
                f"On the Ray node {socket.gethostname()}: {error} "
                "Each node needs the same model, and a folder must be at the same path."
            )
        said = [self._said.get() for _ in range(self._said.qsize())]
        return {"result": pickle.dumps((result, [(r.levelno, r.getMessage()) for r in said]))}
