"""What the server remembers of each visitor's grid: encoded documents and a learned model.

The browser holds the grid itself, so all of this is a cache that may be dropped at any time.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from spanread.heads.fields.learner import Learner
from spanread.models.fields import FieldsModel
from spanread.reading.reader import BaseReader
from spanread.records import Document
from spanread.server.limits import Limits

_MOST_VISITORS = 64
# The memory that a document is expected to take once encoded, for each byte of its text.
_ENCODED_BYTES = 500


def _expected_size(text: str) -> int:
    return _ENCODED_BYTES * len(text.encode(errors="replace"))


@dataclass
class Workspace:
    """`sizes` has the text of each document that the learner may hold, with its expected size.

    `labelled` are the texts that `model` was learned from.
    """

    learner: Learner
    sizes: dict[str, int] = field(default_factory=dict)
    labelled: frozenset[str] = frozenset()
    model: FieldsModel | None = None
    model_id: str | None = None

    @property
    def nbytes(self) -> int:
        return max(self.learner.nbytes, sum(self.sizes.values()))

    def forget(self, text: str) -> None:
        self.learner.forget(Document(text))
        del self.sizes[text]


class Workspaces:
    """Each is known only by the random key that its browser chose. One thread may use them."""

    def __init__(self, reader: BaseReader, limits: Limits) -> None:
        self._reader, self._room = reader, limits.grid_mb * 10**6
        self._all: OrderedDict[str, Workspace] = OrderedDict()

    def open(self, key: str) -> Workspace:
        if key not in self._all:
            self._all[key] = Workspace(Learner(self._reader))
        self._all.move_to_end(key)
        if len(self._all) > _MOST_VISITORS:
            self._all.popitem(last=False)
        return self._all[key]

    def forget(self, key: str) -> None:
        self._all.pop(key, None)

    def fits(self, documents: Sequence[Document]) -> bool:
        return sum(_expected_size(one.text) for one in documents) <= self._room

    def make_room(self, workspace: Workspace, documents: Sequence[Document]) -> None:
        """Drop other documents until these fit, starting with the visitor who was seen longest ago.

        Within a workspace, labelled documents go last, as each Learn needs them. Of the rest the
        newest goes first: a grid is filled from its top, so the oldest are the next to be needed.
        """
        wanted = {one.text: _expected_size(one.text) for one in documents}
        workspace.sizes |= wanted
        excess = sum(one.nbytes for one in self._all.values()) - self._room
        for one in self._all.values():
            newest_first = list(reversed(one.sizes))
            newest_first.sort(key=lambda text: (text in wanted, text in one.labelled))
            for text in newest_first:
                if excess > 0:
                    before = one.nbytes
                    one.forget(text)
                    excess -= before - one.nbytes
        workspace.sizes |= wanted
