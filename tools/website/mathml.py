"""Build-time conversion of LaTeX to MathML, so that pages load no third-party script."""

import re
from importlib.resources import files
from pathlib import Path

from docutils import nodes
from fontTools.ttLib import TTFont
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

_TAG = re.compile(r"\\tag\{(.*?)\}")
# Corrections for cases where browsers render latex2mathml's output differently from TeX.
_TEX_SUBSTITUTIONS = {
    r"(\\math(?:bf|cal|bb)) (\w)": r"\1{\2}",
    r"(?s)\\begin\{(pmatrix|cases)\}.*?\\end\{\1\}": r"{\g<0>}",  # limits the brackets' height
}
_MATHML_SUBSTITUTIONS = {
    r"<mo([^>]*>&#x0(007C|2016|002F|002E|22A4);)": r'<mo lspace="0" rspace="0"\1',
    r"<m[io]>([a-z]{2,})</m[io]>": r'<mo lspace="0.1em" rspace="0.1em">\1</mo>',  # ln, max, sign
}


def write_font(directory: Path) -> None:
    """Write a math font to ``directory``: many phones have none with stretchy delimiters."""
    font = TTFont(str(files("ziamath.fonts") / "STIXTwoMath-Regular.ttf"))
    font.flavor = "woff"
    font.save(directory / "STIXTwoMath.woff")


def _convert_to_mathml(node: nodes.Element, display: str) -> str:
    markup = _TAG.sub("", node.astext())
    for pattern, replacement in _TEX_SUBSTITUTIONS.items():
        markup = re.sub(pattern, replacement, markup)
    markup = convert(markup, display=display)
    for pattern, replacement in _MATHML_SUBSTITUTIONS.items():
        markup = re.sub(pattern, replacement, markup)
    for command in re.findall(r"\\[a-zA-Z]+", markup):
        logging.getLogger(__name__).warning("%s cannot be typeset", command, location=node)
    return markup


def _visit_inline(translator: HTML5Translator, node: nodes.math) -> None:
    translator.body.append(_convert_to_mathml(node, "inline"))
    raise nodes.SkipNode


def _visit_block(translator: HTML5Translator, node: nodes.math_block) -> None:
    numbers = "".join(f"<span>({tag})</span>" for tag in _TAG.findall(node.astext()))
    translator.body.append(
        f'<span class="equation"><span>{_convert_to_mathml(node, "block")}</span>{numbers}</span>'
    )
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_visit_inline, None), (_visit_block, None))
