"""What skimming needs of a reader."""

from abc import abstractmethod

from spanread.models.folder import ModelFolder
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.runtimes.runtime import Runtime
from spanread.skimming.pruning import Skimmer
from spanread.text.inputs import Floats, Window


class SkimmingReader(ModelReader):
    """A reader that skims if its model has probes, and for which probes can be fitted."""

    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        super().__init__(folder, runtime, options)
        probes = folder.probes if runtime.name == "onnx" else None
        self.skimmer = Skimmer(probes, folder) if probes else None

    @abstractmethod
    def span_margins(self, window: Window, logits: Floats) -> tuple[Floats, float]:
        """The margin of every span of a window, and the margin that an answer needs.

        `[i, n]` is the margin of the span from token i to token i + n.
        """
