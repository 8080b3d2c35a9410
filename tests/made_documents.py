"""Small PDF and Word files, made in memory."""

import io
import zipfile
import zlib

import docx


def pdf(*pages, encrypted=False, packed=False):
    """A PDF with the given text on each page. An empty page stands for a scanned one."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for n, page in enumerate(pages):
        lines = " ".join(f"({line}) Tj T*" for line in page.splitlines())
        drawing = f"BT /F1 10 Tf 12 TL 40 740 Td {lines} ET"
        drawing = zlib.compress(drawing.encode(), 1).decode("latin-1") if packed else drawing
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {5 + 2 * n} 0 R"
            "/Resources<</Font<</F1 3 0 R>>>>>>",
            f"<</Length {len(drawing)}{'/Filter/FlateDecode' * packed}>>\n"
            f"stream\n{drawing}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>" * encrypted
    size = len(objects) + 1
    trailer = f"trailer<</Root 1 0 R/Size {size}{lock}>>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode("latin-1")


def word(document):
    """The bytes of a python-docx document, or of a new one with this one paragraph."""
    if isinstance(document, str):
        text, document = document, docx.Document()
        document.add_paragraph(text)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def word_xml(body, strict=False, **parts):
    """A Word file from the XML of its body and of parts such as `styles`. Ids are their names."""
    site = "purl.oclc.org/ooxml/{}" if strict else "schemas.openxmlformats.org/{}/2006"
    office = f"http://{site.format('officeDocument')}"
    spaces = {
        "w": f"http://{site.format('wordprocessingml')}/main",
        "m": f"{office}/math",
        "r": f"{office}/relationships",
        "wp": f"http://{site.format('drawingml')}/wordprocessingDrawing",
        "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
        "w14": "http://schemas.microsoft.com/office/word/2010/wordml",
    }
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in spaces.items())

    def links(targets):
        listed = "".join(
            f'<Relationship Id="{kind}" Type="{spaces["r"]}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        space = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{space}">{listed}</Relationships>'

    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", links({"officeDocument": "word/document.xml"}))
        archive.writestr("word/_rels/document.xml.rels", links({k: f"{k}.xml" for k in parts}))
        for kind, xml in (parts | {"document": f"<w:body>{body}</w:body>"}).items():
            if xml is not None:  # None leaves the relationship dangling.
                root = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
                archive.writestr(f"word/{kind}.xml", f"<w:{root} {declared}>{xml}</w:{root}>")
    return saved.getvalue()
