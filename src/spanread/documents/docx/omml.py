"""Word's equations, which are stored in Office Math Markup Language."""

from xml.etree.ElementTree import Element

from spanread.documents.docx.package import is_on
from spanread.documents.equations import fraction, line, root, scripts


def from_omml(equation: Element) -> str:
    return line(_omml(equation))


def _omml(node: Element) -> str:
    def part(tag: str, separator: str = "") -> str:
        return separator.join(map(_omml, node.findall(tag)))

    def setting(tag: str, default: str) -> str:
        found = node.find(f"{node.tag}Pr/{tag}")
        return default if found is None else found.get("val", "")

    match node.tag:
        case "t":
            return node.text or ""
        case "del" | "moveFrom":
            return ""
        case "r" if any(is_on(node.find(f"rPr/{tag}")) for tag in ("vanish", "strike", "dstrike")):
            return ""
        case "f":
            return fraction(part("num"), part("den"), setting("type", "bar") != "noBar")
        case "rad":
            return root(part("e"), part("deg"))
        case "sSub" | "sSup" | "sSubSup":
            return scripts(part("e"), part("sub"), part("sup"))
        case "sPre":
            return scripts("", part("sub"), part("sup")) + part("e")
        case "limLow":
            return scripts(part("e"), below=part("lim"))
        case "limUpp":
            return scripts(part("e"), above=part("lim"))
        case "nary":
            return f"{scripts(setting('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "func":
            return f" {part('fName')} {part('e')}"
        case "d":
            inside = part("e", setting("sepChr", "|"))
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "acc":
            return part("e") + setting("chr", "\u0302")
        case "bar":
            return part("e") + ("\u0304" if setting("pos", "bot") == "top" else "\u0332")
        case "m" | "eqArr":
            return part("mr" if node.tag == "m" else "e", "; ")
        case "mr":
            return part("e", ", ")
    return "".join(map(_omml, node))
