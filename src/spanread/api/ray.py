"""A reader that spreads another reader's work over a Ray cluster."""

import logging
import os
import pickle
import secrets
import site
import socket
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from ipaddress import ip_address
from itertools import chain, groupby, islice
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from huggingface_hub.constants import HF_HOME

from spanread.api.reader import Reader
from spanread.errors import DataError, ModelError, SpanreadError, require
from spanread.heads.scores import AnswerOnlyReader
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.records import Document, Example, Prediction

log = logging.getLogger("spanread")

# A batch is what a worker takes at once. Its size is the characters that its questions read.
_BATCH_CHARACTERS, _MOST_QUESTIONS = 200_000, 4096
# Ray Data cannot read from an iterator in this process, so batches go to it in rounds of this size.
_ROUND_BYTES = 200_000_000
_RECORD_COST = 2000
_MOST_THREADS, _RETRIES, _CONNECT_SECONDS = 4, 5, 5
_LOCAL_TOKEN = secrets.token_hex()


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
        settings["RAY_AUTH_TOKEN"] = _LOCAL_TOKEN
    else:
        _check_reachable(address)
        settings["RAY_py_gcs_connect_timeout_s"] = str(_CONNECT_SECONDS)
        settings["RAY_NUM_REDIS_GET_RETRIES"] = "1"
    with patch.dict(os.environ, settings), TemporaryDirectory() as home, ExitStack() as stack:
        import ray.data

        if local and not ip_address(ray.util.get_node_ip_address()).is_loopback:
            raise SpanreadError(
                "Ray was imported earlier, so a local cluster would listen on every interface. "
                "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it."
            )
        stack.callback(ray.shutdown)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        try:
            with patch.dict(os.environ, _head_environment(home) if local else {}):
                ray.init(
                    address,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise SpanreadError(f"Ray cannot be used at {address}: {_first_line(error)}") from error
        yield


def _head_environment(home: str) -> dict[str, str]:
    """Give a local cluster a home folder with a cluster configuration in it.

    Even with usage statistics off, a head asks the clouds' metadata addresses which provider it
    runs on, unless it finds this file. Workers still use the user's models and packages.
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", "utf-8")
    kept = {"HF_HOME": HF_HOME, "PYTHONUSERBASE": site.getuserbase()}
    return kept | {"HOME": home, "USERPROFILE": home}


def _check_reachable(address: str) -> None:
    """Fail at once on a dead address, which Ray would try for minutes."""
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


def _first_line(error: Exception) -> str:
    lines = str(getattr(error, "cause", None) or error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


class RayReader(AnswerOnlyReader):
    """A reader that runs on the Ray cluster that this process has joined.

    It takes the arguments of `Reader.load`, with `threads` for each worker. The model is opened
    in this process too, so that a bad one fails at once.
    """

    def __init__(self, model: str | Path | None = None, **arguments: Any) -> None:
        if arguments.get("device") not in (None, "cpu", "cuda"):
            raise DataError(f"The device is {arguments['device']}. On Ray, use cpu or cuda.")
        on_cpu: dict[str, Any] = arguments | {"device": "cpu"}
        self._local = Reader.load(model, **on_cpu)
        self.options, self.settings = self._local.options, self._local.settings
        self.fields = getattr(self._local, "fields", ())  # Those that it learned from a grid.
        if model is not None and (folder := Path(model).expanduser()).is_dir():
            model = folder.resolve()  # Workers have other working and home directories.
        self._arguments = arguments | {"model": model}

    @property
    def fingerprint(self) -> str:
        return self._local.fingerprint

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        records = iter(records)
        first = list(islice(records, 2))
        if len(first) < 2:  # Not worth starting workers for, as when a resumed run retries one.
            yield from self._local.read(first, options)
            return
        logged = set()
        for batches in _rounds(_batches(chain(first, records))):
            for result, messages in self._run(batches, options):
                for message in messages:
                    if message not in logged:  # Each worker gives the same warnings.
                        logged.add(message)
                        log.log(*message)
                if isinstance(result, SpanreadError):
                    raise result
                yield from result

    def _run(self, batches: list[bytes], options: ReadOptions) -> Iterator[Any]:
        import ray.data

        nodes = ray.nodes()
        workers, threads, gpus = _plan(
            [n["Resources"] for n in nodes if n["Alive"]], self._arguments
        )
        workers = min(workers, len(batches))
        rows = [{"batch": batch} for batch in batches]
        try:
            data = ray.data.from_items(rows, override_num_blocks=len(rows))
            data.context.execution_options.preserve_order = True
            data.context.enable_progress_bars = False
            data.context.raise_original_map_exception = True
            data.context.execution_no_progress_timeout_s = -1  # A batch can take hours.
            # Ray offers nothing else to limit the retries of a batch that kills each worker.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            # No other stage needs a CPU, so the workers may take them all.
            results = data.map(
                _Worker,
                fn_constructor_args=(self._arguments | {"threads": threads}, options),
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
                f"Ray could not finish: {_first_line(error)} Check that each node has this "
                "version of spanread and enough memory, then run the command again."
            ) from error


def _plan(
    nodes: Sequence[Mapping[str, float]], arguments: Mapping[str, Any]
) -> tuple[int, int, int]:
    """How many workers fit on these nodes, and the threads and GPUs of each."""
    device, threads = arguments.get("device"), arguments.get("threads")
    may_use_gpu = device is None and arguments.get("runtime") != "onnx"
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


def _batches(records: Iterable[ExampleOrError]) -> Iterator[list[ExampleOrError]]:
    """Group records into batches. Consecutive questions on a text share one pickled copy of it."""

    def texts(record: ExampleOrError) -> tuple[str, tuple[Document, ...]]:
        return (record.context, record.documents) if isinstance(record, Example) else ("", ())

    batch: list[ExampleOrError] = []
    work = 0
    for (context, documents), run in groupby(records, texts):
        cost = _RECORD_COST + len(context) + sum(len(document.text) for document in documents)
        for number, record in enumerate(run):
            if len(batch) == _MOST_QUESTIONS or (not number and work >= _BATCH_CHARACTERS):
                yield batch
                batch, work = [], 0
            if isinstance(record, Example):
                record = replace(record, context=context, documents=documents)
            batch.append(record)
            work += cost
    if batch:
        yield batch


def _rounds(batches: Iterable[list[ExampleOrError]]) -> Iterator[list[bytes]]:
    packed: list[bytes] = []
    size = 0
    for batch in batches:
        packed.append(pickle.dumps(batch))
        size += len(packed[-1]) + _RECORD_COST * len(batch)
        if size >= _ROUND_BYTES:
            yield packed
            packed, size = [], 0
    if packed:
        yield packed


class _Worker:
    """A Ray actor. It returns errors and warnings with its results, since Ray would hide them."""

    def __init__(self, arguments: dict[str, Any], options: ReadOptions) -> None:
        self._arguments, self._options = arguments, options
        self._logs: SimpleQueue[logging.LogRecord] = SimpleQueue()
        log.addHandler(QueueHandler(self._logs))

    @cached_property
    def _reader(self) -> BaseReader:
        return Reader.load(**self._arguments)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result: list[Prediction] | SpanreadError
        try:
            result = list(self._reader.read(pickle.loads(row["batch"]), self._options))
        except SpanreadError as error:
            result = ModelError(
                f"On the Ray node {socket.gethostname()}: {error} "
                "Each node needs the same model, and a folder must be at the same path."
            )
        logs = [self._logs.get() for _ in range(self._logs.qsize())]
        return {"result": pickle.dumps((result, [(r.levelno, r.getMessage()) for r in logs]))}
