"""How often the default reader finds one cell of a generated table, in each file format.

    python benchmarks/tables.py development --wrong
    python benchmarks/tables.py held-out

The two sets share no kind of table and no wording. Study the wrong answers of the first only.
An answer is right if it is the cell, and a question about an absent row is right with no answer.
"""

import argparse
import csv
import html
import io
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import docx
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

import spanread

Rows = list[list[str]]
Value = Callable[[random.Random], str]


def one_of(words: str) -> Value:
    return lambda rng: rng.choice(words.split(","))


def number(pattern: str, low: float, high: float) -> Value:
    draw = random.Random.randint if isinstance(high, int) else random.Random.uniform
    return lambda rng: pattern.format(draw(rng, low, high))


def joined(*parts: Value, between: str = " ") -> Value:
    return lambda rng: between.join(part(rng) for part in parts)


def sometimes(value: Value) -> Value:
    return lambda rng: value(rng) if rng.random() < 0.7 else ""


PERSON = joined(
    one_of("Ada,Bruno,Chen,Dara,Emil,Farah,Gus,Hana,Ivo,June,Kofi,Lena,Mateo,Nia,Omar,Pia,Will"),
    one_of("Abbot,Baker,Costa,Diaz,Eze,Fox,Gill,Hart,Ito,Jones,Kaur,Lund,Moss,Ng,O'Neil,Park,Roy"),
)
PLACE = joined(
    one_of("Ash,Brad,Cold,Dun,Elm,Fair,Glen,High,Kings,Long,Mill,North,Oak,Red,Stan,West,Wood"),
    one_of("ford,ton,bury,field,wick,mouth,ham,stead,dale,port,bridge,worth,ley,by,combe"),
    between="",
)
THING = joined(
    one_of("Steel,Brass,Oak,Nylon,Copper,Rubber,Glass,Small,Large,Heavy,Folding,Spare,Red,Flat"),
    one_of("hinge,bolt,shelf,hook,valve,lamp,ladder,clamp,tray,wheel,pipe,bracket,panel,rod,cap"),
    one_of(",,,set,kit"),
)
FIRM = joined(PLACE, one_of("Ltd,& Sons,Foods,Group,Inc."))
CITY = one_of("Lyon,Ghent,Porto,Osaka,Leeds,San Diego,Cape Town,Quito,Turin,New York")
DATE = joined(number("{}", 1, 28), one_of("March,May,June,October"), number("{}", 2015, 2031))
ISO_DATE = joined(
    number("{}", 2015, 2031), number("{:02}", 1, 12), number("{:02}", 1, 28), between="-"
)
TIME = joined(number("{:02}", 5, 23), number("{:02}", 0, 59), between=":")

# Each table maps its headers to a maker of values and some questions, separated by "|". The first
# column names the rows. `{0}` is a row's first cell, so the first column's questions quote another.
TableKind = dict[str, tuple[Value, str]]
SETS: dict[str, list[TableKind]] = {
    "development": [
        {
            "Employee": (PERSON, "Who has extension {3}?|Whose extension is {3}?"),
            "Job title": (
                one_of("Analyst,Senior engineer,Nurse,Head of sales,Clerk"),
                "What is {0}'s job title?|What does {0} do?",
            ),
            "Annual salary": (
                number("${:,}", 30000, 140000),
                "How much does {0} earn?|What is the salary of {0}?",
            ),
            "Ext.": (number("{}", 1000, 9999), "What is the extension for {0}?"),
            "Start date": (sometimes(DATE), "When did {0} start?|start date of {0}"),
        },
        {
            "Order ID": (number("PO-{}", 10000, 99999), "Which order came to {3}?"),
            "Customer": (FIRM, "Who placed order {0}?|Which customer is {0} for?"),
            "Status": (
                one_of("Shipped,Pending,Cancelled,On hold"),
                "What is the status of {0}?|What's the status of order {0}?",
            ),
            "Total": (number("€{:,.2f}", 10, 9000.0), "How much was order {0}?|Total for {0}?"),
            "ship_date": (ISO_DATE, "When was {0} shipped?|What is the ship date of {0}?"),
        },
        {
            "Item": (THING, "Which item has the SKU {1}?|What is {1}?"),
            "SKU": (number("K{}", 1000, 9999), "What is the SKU of the {0}?"),
            "Weight (kg)": (number("{:.1f}", 0.1, 90.0), "How much does the {0} weigh?"),
            "Unit price": (number("£{:.2f}", 1, 300.0), "How much does a {0} cost?|Price of {0}"),
            "Qty in stock": (number("{}", 0, 900), "How many of the {0} are in stock?"),
        },
        {
            "Town": (PLACE, "Which town has a population of {1}?"),
            "Population": (
                number("{:,}", 900, 400000),
                "How many people live in {0}?|What is the population of {0}?",
            ),
        },
        {
            "Branch": (PLACE, ""),
            "Manager": (PERSON, "Who manages the {0} branch?|Who is the manager at {0}?"),
        },
        {
            "Company": (FIRM, ""),
            "2022": (number("{:,}", 100, 90000), "What was the figure for {0} in 2022?"),
            "2023": (number("{:,}", 100, 90000), "What did {0} report for 2023?"),
            "Change (%)": (number("{:+.1f}", -30, 30.0), "What was the change for {0}?"),
        },
        {
            "Flight": (number("BA {}", 100, 999), ""),
            "From": (CITY, "Where does flight {0} leave from?"),
            "To": (PLACE, "Where does {0} go?|What is the destination of flight {0}?"),
            "Departs": (TIME, "When does {0} depart?|What time does flight {0} leave?"),
            "Gate": (number("{}", 1, 60), "Which gate does {0} use?"),
        },
        {
            "Patient name": (PERSON, "Which patient has record number {1}?|Who is {1}?"),
            "Record no.": (number("{}", 100000, 999999), "What record number does {0} have?"),
            "Ward": (one_of("Cardiology,Oncology,Day surgery,Maternity"), "Which ward is {0} on?"),
            "Dose (mg)": (number("{}", 5, 800), "What dose does {0} get?|{0} dose"),
            "Admitted": (ISO_DATE, "On what date was {0} admitted?"),
        },
        {
            "Ticket": (number("{}", 1000, 9999), ""),
            "Assigned to": (PERSON, "Who is ticket {0} assigned to?|Who is working on #{0}?"),
            "Priority": (one_of("Low,Medium,High,Urgent"), "What priority is ticket {0}?"),
            "Hours logged": (number("{:.1f}", 0.5, 80.0), "How many hours were logged on {0}?"),
            "Due": (sometimes(DATE), "When is ticket {0} due?|Give the due date of ticket {0}."),
        },
        {
            "Station": (PLACE, "Which station lies at {1} metres?"),
            "Elevation (m)": (number("{}", 3, 2900), "How high is {0}?|{0}'s elevation?"),
            "Min temp": (number("{:.1f} °C", -25, 9.0), "What was the lowest temperature at {0}?"),
            "Rainfall": (number("{} mm", 200, 2400), "How much rain fell at {0}?"),
        },
        {
            "Supplier": (FIRM, "Which supplier's contact is {1}?"),
            "Contact person": (PERSON, "Who is our contact at {0}?"),
            "Head office": (CITY, "Where is {0} based?|In which city is the head office of {0}?"),
            "Payment terms": (number("Net {}", 7, 90), "What are the payment terms with {0}?"),
            "Discount": (sometimes(number("{}%", 1, 30)), "What discount does {0} give?"),
        },
        {
            "Part number": (number("X-{}-B", 100, 999), "What is the part number of the {1}?"),
            "Description": (THING, "What is part {0}?|Describe {0}."),
        },
        {
            "Runner": (PERSON, "Who wore bib {1}?"),
            "Bib": (number("{}", 1, 5000), "Which bib did {0} wear?"),
            "Club": (joined(PLACE, one_of("Harriers,AC")), "Which club does {0} run for?"),
            "Finish time": (joined(number("{}", 2, 5), TIME, between=":"), "How fast was {0}?"),
        },
        {
            "Account": (number("{}", 40000000, 49999999), "Which account is held by {1}?"),
            "Holder": (PERSON, "Who owns account {0}?"),
            "Opening balance": (number("${:,}", 9, 9000), "What was the opening balance of {0}?"),
            "Closing balance": (number("${:,}", 9, 9000), "Tell me the closing balance on {0}."),
        },
    ],
    "held-out": [
        {
            "Tenant": (PERSON, "Who rents unit {1}?|Which tenant is in unit {1}?"),
            "Unit": (number("{}", 100, 999), "Which unit does {0} live in?"),
            "Monthly rent": (number("${:,}", 500, 4000), "How much rent does {0} pay?"),
            "Lease end": (DATE, "When does {0}'s lease expire?|When is the lease end for {0}?"),
            "Deposit": (sometimes(number("${:,}", 500, 6000)), "What deposit did {0} put down?"),
        },
        {
            "Container": (number("MSK{}", 100000, 999999), "Which container does {1} own?"),
            "Owner": (FIRM, "Who does {0} belong to?|Who is the owner of container {0}?"),
            "Port": (CITY, "Which port is {0} at?|Where is container {0}?"),
            "Gross weight (t)": (number("{:.1f}", 2, 30.0), "How heavy is {0}?"),
            "ETA": (ISO_DATE, "What is the ETA of {0}?|When will {0} arrive?"),
        },
        {
            "School": (PLACE, "Which school is led by {1}?"),
            "Principal": (PERSON, "Who is the principal of {0}?|Who runs {0} school?"),
            "Pupils": (number("{:,}", 60, 2400), "How many pupils attend {0}?"),
            "Founded": (number("{}", 1850, 2020), "In what year was {0} founded?"),
            "Pass rate": (number("{}%", 40, 99), "What is {0}'s pass rate?|pass rate at {0}"),
        },
        {
            "Policy no.": (number("{}", 700000, 799999), "What is {1}'s policy number?"),
            "Insured": (PERSON, "Who is insured under policy {0}?|Whom does policy {0} cover?"),
            "Premium": (number("€{:.2f}", 90, 2000.0), "What is the premium on policy {0}?"),
            "Renewal date": (DATE, "When does policy {0} renew?"),
        },
        {
            "Product": (THING, "Which product is stored in bin {1}?"),
            "Bin": (number("R{}", 100, 999), "Where is the {0} stored?|Which bin holds the {0}?"),
        },
        {
            "Sample": (number("S-{}", 100, 999), ""),
            "pH": (number("{:.2f}", 4, 9.0), "What was the pH of sample {0}?"),
            "Lead (ppb)": (number("{}", 1, 90), "How much lead was found in {0}?"),
            "Collected by": (PERSON, "Who collected sample {0}?|Who took {0}?"),
            "Site": (PLACE, "Where was {0} collected?|Which site is sample {0} from?"),
        },
        {
            "Speaker": (PERSON, "Who speaks at {2}?"),
            "Affiliation": (FIRM, "Who does {0} work for?|What is {0}'s affiliation?"),
            "Time": (TIME, "When is {0} speaking?|At what time does {0} present?"),
            "Room": (number("{}", 101, 440), "Which room is {0} in?"),
        },
    ],
}

BEFORE = (
    "This report was prepared by the operations office in January. It replaces the earlier "
    "edition, and the figures in it have been checked against the original records."
)
AFTER = "Corrections should be sent to the operations office, which will answer within ten days."


def write_word(rows: Rows, path: Path) -> None:
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Internal use only"
    document.add_paragraph(BEFORE)
    table = document.add_table(0, len(rows[0]))
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.add_paragraph(AFTER)
    document.save(str(path))


def write_html(rows: Rows, path: Path) -> None:
    lines = (
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
    )
    path.write_text(f"<p>{BEFORE}</p><table>{''.join(lines)}</table><p>{AFTER}</p>", "utf-8")


def write_markdown(rows: Rows, path: Path) -> None:
    lines = (f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
    path.write_text(f"# Report\n\n{BEFORE}\n\n{''.join(lines)}\n{AFTER}\n", "utf-8")


def write_delimited(rows: Rows, path: Path) -> None:
    csv.writer(text := io.StringIO(), delimiter=",;\t"[len(rows) % 3]).writerows(rows)
    path.write_bytes(text.getvalue().encode())


def write_records(rows: Rows, path: Path) -> None:
    records = (
        "\n".join(f"{key}: {value}" for key, value in zip(rows[0], row, strict=True) if value)
        for row in rows[1:]
    )
    path.write_text("\n\n".join([BEFORE, *records, AFTER]), "utf-8")


def write_pdf(rows: Rows, path: Path, ruled: bool = False) -> None:
    def footer(canvas: Any, document: Any) -> None:
        canvas.setFont("Helvetica", 8)
        canvas.drawString(72, 40, "Internal use only")
        canvas.drawRightString(520, 40, f"Page {document.page}")

    style: list[Any] = [("GRID", (0, 0), (-1, -1), 0.5, "black")] if ruled else []
    if len(rows) % 3:
        style += [
            ("FONT", (0, 0), (-1, 0), "Helvetica-Bold"),
            ("ALIGN", (-1, 0), (-1, -1), "RIGHT"),
        ]
    table = platypus.Table(rows, style=style, repeatRows=len(rows) % 2, spaceBefore=9, spaceAfter=9)
    before, after = (
        platypus.Paragraph(text, getSampleStyleSheet()["Normal"]) for text in (BEFORE, AFTER)
    )
    platypus.SimpleDocTemplate(str(path)).build([before, table, after], footer, footer)


FORMATS: dict[str, Callable[[Rows, Path], None]] = {
    "word.docx": write_word,
    "page.html": write_html,
    "markdown.md": write_markdown,
    "delimited.txt": write_delimited,
    "records.txt": write_records,
    "ruled.pdf": lambda rows, path: write_pdf(rows, path, ruled=True),
    "aligned.pdf": write_pdf,
}


class Question(NamedTuple):
    kind: str
    text: str
    answer: str


def make_rows(kind: TableKind, count: int, rng: random.Random) -> Rows:
    rows: dict[str, list[str]] = {}
    while len(rows) < count:
        row = [value(rng).strip() for value, _ in kind.values()]
        rows[row[0]] = row
    return list(rows.values())


def make_questions(
    kind: TableKind, rows: Rows, absent: list[str], rng: random.Random
) -> Iterator[Question]:
    """One question about each column, and one about a row that the table lacks."""
    for column, (_, wordings) in enumerate(kind.values()):
        wording = rng.choice(wordings.split("|"))
        for row in rng.sample(rows, len(rows)) if wording else ():
            text = wording.format(*row)
            if row[column] and sum(wording.format(*other) == text for other in rows) == 1:
                yield Question("lookup" if column else "reverse", text, row[column])
                break
    wordings = rng.choice(list(kind.values())[1:])[1]
    yield Question("absent", rng.choice(wordings.split("|")).format(*absent), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--wrong", action="store_true", help="print the wrong answers")
    arguments = parser.parse_args()
    rng, reader = random.Random(arguments.seed), spanread.Reader.load()
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        for name, write in FORMATS.items():
            for kind in SETS[arguments.set]:
                absent, *rows = make_rows(kind, 1 + round(10 * 20 ** rng.random()), rng)
                write([list(kind), *rows], path := Path(folder, name))
                documents = spanread.load_documents(path)
                for question in make_questions(kind, rows, absent, rng):
                    found = "".join(a.text for a in reader.ask(question.text, documents))
                    right = found.rstrip(".") == question.answer.rstrip(".")
                    results[name][question.kind].append(right)
                    results["all"][question.kind].append(right)
                    if arguments.wrong and not right:
                        print(f"{name}, {len(rows)} rows: {question[1:]} got {found!r}", flush=True)
    for name in (*FORMATS, "all"):
        counts = (f"{kind} {sum(r)}/{len(r)}" for kind, r in sorted(results[name].items()))
        print(f"{name:14}", *counts, sep="  ")


if __name__ == "__main__":
    main()
