"""Reading README.md and docs/*.md: their commands, links and anchors."""
import re

from harness.tools import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
INDENTED = re.compile(r"(?<=\n\n) {4}.*\n(?: {4}.*\n|\n(?= {4}))*")
# Output starts with a capital, a figure or a sign, or has a colon after its first word.
LIKE_A_COMMAND = re.compile(r"([A-Z_]+=\S* )*[a-z.][\w./-]*( |$)")
IN_A_SENTENCE = re.compile(r"`((?:sudo |make |stacktap \w+ )[^`]+)`")


def prose(page):
    return INDENTED.sub("", FENCED.sub("", page.read_text()))


def commands_in(block):
    joined = re.sub(r"(?:\\|(?<=[|&]))\n *", " ", block)
    lines = [re.sub(r"(^|\s+)# .*", "", line.strip()) for line in joined.splitlines()]
    lines = [line for line in lines if line]
    if lines and LIKE_A_COMMAND.match(lines[0]):
        return lines
    return [line[2:] for line in lines if line.startswith("$ ")]


def scripts_of(page):
    """Return the commands of each block as a tuple, and then those within sentences."""
    text = page.read_text()
    blocks = [body for language, body in FENCED.findall(text)
              if language in ("sh", "bash", "console") or body.startswith(("$ ", "sudo "))]
    blocks += INDENTED.findall(FENCED.sub("", text))
    scripts = [tuple(commands_in(block)) for block in blocks]
    scripts += [(" ".join(span.split()),) for span in IN_A_SENTENCE.findall(prose(page))]
    return [script for script in scripts if script]


def links_of(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors_of(page):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}
