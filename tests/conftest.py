import os
from functools import cache

import pytest
import tasks
import tiny
from hypothesis import HealthCheck, settings

from spanread import Reader, train

# No test may send usage statistics or traces. Haystack reads its setting when it is imported.
os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
os.environ["LANGSMITH_TRACING_V2"] = "false"

# Neither chance nor a busy machine is a reason for a test to fail.
settings.register_profile(
    "patient", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("patient")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a two-layer BERT span model with random weights."""
    return tiny.save_model(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def default_reader():
    """The real default model, downloaded on first use."""
    return Reader.load()


@pytest.fixture(params=tiny.KINDS)
def kind(request):
    """Each kind of tokenizer."""
    return request.param


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """The folder of a two-layer BERT encoder with random weights and no head."""
    path = tmp_path_factory.mktemp("tiny-base")
    return tiny.save_model(path, head="AutoModel", initializer_range=0.05)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_base):
    """Gives the run that learned a head's made-up task. Each is trained once."""

    @cache
    def run(head, **keys):
        path = tmp_path_factory.mktemp(head) / "run"
        keys = {"epochs": 16, "dropout": 0.0, "learning_rate": 5e-3} | keys
        return train(tasks.ROWS[head](), path, dev=tasks.ROWS[head](50, 1), base=tiny_base, **keys)

    return run
