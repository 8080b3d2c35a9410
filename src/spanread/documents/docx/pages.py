"""Counting the page breaks that a Word file records, each of them once."""

from xml.etree.ElementTree import Element

from spanread.documents.docx.package import value


class Pages:
    """Gathers the breaks between one piece of text and the next.

    Word also records a rendered break after most breaks that the author put in, and in each cell
    of a row that meets a new page. `repeats` is how many an earlier cell of the row has given.
    """

    def __init__(self) -> None:
        self.page = 1
        self.explicit = 0
        self.rendered = 0
        self.repeats = 0

    def start_section(self, section: Element, after_break: bool) -> None:
        kind = value(section, "type", "nextPage")
        if kind not in ("continuous", "nextColumn"):
            self.explicit += not after_break
            is_odd = (self.page + self.explicit) % 2 == 1
            self.explicit += kind == ("evenPage" if is_odd else "oddPage")

    def take(self) -> int:
        """The number of new pages since the last text."""
        breaks = max(self.explicit, self.rendered)
        repeated = min(breaks, self.repeats)
        self.explicit = self.rendered = 0
        self.repeats -= repeated
        self.page += breaks - repeated
        return breaks - repeated
