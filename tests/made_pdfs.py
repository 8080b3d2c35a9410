"""PDF files and scans, made in memory."""

import io

import pypdfium2
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph

from spanread.documents.loading import read_stream

PROSE = (
    "says that the committee met on several occasions to consider whether the proposed "
    "arrangements would be of benefit to the members, and that it concluded that the evidence "
    "was not sufficient to justify any change in the present rules."
)


def read(content, name="a.pdf"):
    return read_stream(io.BytesIO(content), name)


def drawn(*pages, **options):
    """A PDF with a page for each function, which draws on a canvas."""
    canvas = Canvas(saved := io.BytesIO(), **options)
    for draw in pages:
        canvas.setFont("Helvetica", 10)
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return saved.getvalue()


def lines(*texts, x=72, y=700, pitch=12):
    def draw(canvas):
        for number, text in enumerate(texts):
            canvas.drawString(x, y - pitch * number, text)

    return draw


def paragraph(markup, **style):
    return Paragraph(markup, ParagraphStyle("", **style))


def flowed(*story, columns=1, running=False):
    """A PDF whose story flows through columns. Its header and footer are drawn first."""

    def decorate(canvas, document):
        canvas.setFont("Helvetica", 9)
        for y, left, right in (40, "Acme", f"Page {document.page}"), (800, "Report", "Draft"):
            canvas.drawString(66, y, left)
            canvas.drawRightString(530, y, right)

    width = 480 / columns
    frames = [Frame(60 + width * n, 72, width, 700) for n in range(columns)]
    page = PageTemplate(frames=frames, **({"onPage": decorate} if running else {}))
    BaseDocTemplate(saved := io.BytesIO(), pageTemplates=[page]).build(list(story))
    return saved.getvalue()


def picture(content):
    """The first page of a PDF as an image."""
    with pypdfium2.PdfDocument(content) as pdf:
        return pdf[0].render(2).to_pil().convert("L")


def scanned(image):
    """Draws an image over the whole page."""
    return lambda canvas: canvas.drawImage(ImageReader(image), 0, 0, *canvas._pagesize)


def together(*drawings):
    return lambda canvas: [draw(canvas) for draw in drawings]


def raw(content, *, page="", catalog="", font="Helvetica", filters="", objects=()):
    """A one-page PDF with this content stream and the font /F. `objects` are numbered from 6."""
    parts = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R"
        f"/Resources<</Font<</F 5 0 R>>/Properties<</Layer 6 0 R>>>>{page}>>",
        f"<</Length {len(content)}{filters}>>\nstream\n{content}\nendstream",
        f"<</Type/Font/Subtype/Type1/BaseFont/{font}>>",
        *objects,
    ]
    body, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, part in enumerate(parts, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{part}\nendobj\n"
    trailer = f"trailer<</Root 1 0 R/Size {len(parts) + 1}>>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {len(parts) + 1}\n{table}{trailer}".encode("latin-1")
