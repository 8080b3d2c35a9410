import random

import pytest
from made_pdfs import PROSE, drawn, flowed, lines, paragraph, read, together
from reportlab.platypus import Spacer, Table

ALL = (0, 0), (-1, -1)
STYLES = {
    "grid": [("GRID", *ALL, 0.5, "black")],
    "plain": [],
    "level rules": [("LINEBELOW", *ALL, 0.5, "black"), ("VALIGN", *ALL, "TOP")],
    "upright rules": [("BOX", *ALL, 0.5, "black"), ("LINEAFTER", *ALL, 0.5, "black")],
    "striped": [
        ("ROWBACKGROUNDS", *ALL, ["white", "lightgrey"]),
        ("BACKGROUND", (0, 0), (-1, 0), "navy"),
        ("TEXTCOLOR", (0, 0), (-1, 0), "white"),
        ("ALIGN", *ALL, "CENTER"),
        ("VALIGN", *ALL, "MIDDLE"),
    ],
}
WORDS = ["steel", "bolt", "with", "a", "long", "thread", "for", "Oslo", "frames", "12", "mm"]


def staff(seed, count):
    """Rows with cells of several words, numbers, empty cells and long notes."""
    pick = random.Random(seed)
    rows = [["Name", "Department", "Notes", "Salary"]]
    for _ in range(count):
        name = f"{pick.choice(['Yara', 'Li', 'Alexandra'])} {pick.choice(['Novak', 'van Berg'])}"
        notes = " ".join(pick.choices(WORDS, k=pick.randint(1, 14))).capitalize()
        row = [
            name,
            pick.choice(["Sales", "Human Resources"]),
            notes,
            f"${pick.randrange(10**5):,}",
        ]
        if pick.random() < 0.2:
            row[pick.randint(1, 3)] = ""
        rows.append(row)
    return rows


def rows_of(content):
    return [line.split("\t") for line in read(content).text.splitlines() if "\t" in line]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", STYLES)
def test_a_table_keeps_its_rows_and_cells_over_pages(style, seed):
    rows = staff(seed, [10, 60, 120][seed])
    cells = [rows[0], *([a, b, paragraph(notes), d] for a, b, notes, d in rows[1:])]
    rules = [*STYLES[style], ("ALIGN", (3, 1), (3, -1), "RIGHT")]
    table = Table(cells, [115, 100, 140, 100], style=rules, repeatRows=seed % 2)
    found = rows_of(flowed(paragraph(f"It {PROSE}"), table, paragraph("The end."), running=True))
    assert [found[0], *(row for row in found if row != rows[0])] == rows


@pytest.mark.parametrize("order", ["rows", "columns", "typewriter"])
def test_cells_that_are_only_placed_make_a_table(order):
    rows = [[name, department, salary] for name, department, _, salary in staff(0, 20)]
    cells = [(r, c) for r in range(len(rows)) for c in range(3)]

    def draw(canvas):
        if order == "typewriter":
            canvas.setFont("Courier", 9)
            lines(*(f"{a:20}{b:17}{c:>8}" for a, b, c in rows))(canvas)
            return
        for r, c in sorted(cells, key=lambda cell: cell[order == "columns"]):
            canvas.drawString(72 + 120 * c, 700 - 13 * r, rows[r][c])

    assert rows_of(drawn(draw)) == rows


@pytest.mark.parametrize("space", [645, 665])
def test_a_table_may_leave_a_single_row_on_a_page(space):
    rows = [["Part", "Price"], *([f"Bolt {n}", f"{n}.50"] for n in range(39))]
    assert rows_of(flowed(Spacer(1, space), Table(rows))) == rows


def test_a_row_that_a_page_break_cuts_is_made_whole():
    def page(*rows):
        return together(
            *(lines(*cells, x=72 + 120 * n) for n, cells in enumerate(zip(*rows, strict=True)))
        )

    first = page(["Part", "Use", "Price"], ["Nut", "Doors", "3"], ["Bolt", "Frames and", "4"])
    second = page(["", "gates", ""], ["Pin", "Hinges", "5"], ["Cap", "Posts", "6"])
    high = together(lambda canvas: canvas.translate(0, 70), second)
    assert rows_of(drawn(first, high))[2:4] == [
        ["Bolt", "Frames and gates", "4"],
        ["Pin", "Hinges", "5"],
    ]
    second = page(["kit", "", ""], ["Pin", "Hinges", "5"], ["Cap", "Posts", "6"])
    high = together(lambda canvas: canvas.translate(0, 70), second)
    assert rows_of(drawn(first, high))[2] == ["Bolt kit", "Frames and", "4"]


@pytest.mark.parametrize("style", ["grid", "plain"])
def test_header_rows_are_merged(style):
    body = [["North", "10", "20", "30", "40"], ["South", "50", "60", "70", "80"]]
    rows = [["", "2023", "", "2024", ""], ["Region", "Q1", "Q2", "Q1", "Q2"], *body]
    spans = [("SPAN", (1, 0), (2, 0)), ("SPAN", (3, 0), (4, 0)), ("ALIGN", *ALL, "CENTER")]
    found = rows_of(flowed(Table(rows, 60, style=STYLES[style] + spans)))
    assert found == [["Region", "2023 Q1", "2023 Q2", "2024 Q1", "2024 Q2"], *body]


def test_a_cell_that_spans_rows_is_repeated_and_the_table_stands_apart():
    rows = [["Region", "Town"], ["North", "Bodø"], ["", "Alta"]]
    table = Table(rows, style=[*STYLES["grid"], ("SPAN", (0, 1), (0, 2))])
    text = read(flowed(paragraph("Before."), table, paragraph("After."))).text
    assert text == "Before.\n\nRegion\tTown\nNorth\tBodø\nNorth\tAlta\n\nAfter."


@pytest.mark.parametrize("gap", [0, 12])
def test_a_table_is_found_under_labels_and_their_values(gap):
    labels = [["Invoice number:", "55275"], ["Date:", "3 May 2024"], ["Customer:", "Acme Ltd"]]
    rows = [[name, department, salary] for name, department, _, salary in staff(1, 10)]
    content = flowed(Table(labels, hAlign="LEFT"), Spacer(1, gap), Table(rows, 130, hAlign="LEFT"))
    assert rows_of(content) == rows
    assert "Invoice number: 55275\n" in read(content).text


@pytest.mark.parametrize("marker", ["{}.", "({})", "4.{}", "Section {}.1", "•"])
@pytest.mark.parametrize("text", ["Keys are held", f"It {PROSE}"], ids=["short", "long"])
def test_a_list_is_not_a_table(marker, text):
    items = [[marker.format(n), paragraph(text)] for n in range(1, 7)]
    found = read(flowed(Table(items, [70, 380], style=[("VALIGN", *ALL, "TOP")]))).text
    assert "\t" not in found
    assert found.split() == " ".join(f"{marker.format(n)} {text}" for n in range(1, 7)).split()
