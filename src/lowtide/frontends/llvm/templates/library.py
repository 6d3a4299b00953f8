"""Keep the templates of one module, and find the one for each line."""

import re
from typing import Final

from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.templates.kinds import Label, Parsed
from lowtide.frontends.llvm.templates.lines import Lines, count_holes
from lowtide.frontends.llvm.templates.outline import Outline, Template
from lowtide.frontends.llvm.templates.tracing import Tracer
from lowtide.frontends.llvm.tokens import Tokens, name_of
from lowtide.frontends.llvm.value_parser import OPERATIONS
from lowtide.ir.module import Function

_BLANK_OR_LABEL: Final = re.compile(r'(_:|"_":|)[ \t]*+(?:;.*+)?')
_KEYWORD: Final = re.compile(r'[ \t]*+(?:%(?:"[^"]*+"|[^ \t=]++)[ \t]*+=[ \t]*+)?(\w*+)', re.ASCII)
_TERMINATORS: Final = frozenset("br switch indirectbr ret unreachable invoke callbr resume".split())
# These may each have a constant of their own, and tracing costs several parses. So it waits for a second such line.
_OFTEN_UNIQUE: Final = frozenset(OPERATIONS) - {"getelementptr"}


class _Family(Template):
    """Stands for the lines of a shape whose templates depend on the names in the `fixed` holes."""

    def __init__(self, fixed: list[int]) -> None:
        super().__init__()
        self.varies = True
        self.fixed = fixed
        self.members: dict[str, Template] = {}

    def key(self, names: list[str], at: int) -> str:
        if len(self.fixed) == 1:
            return names[at + self.fixed[0]]
        return " ".join([names[at + hole] for hole in self.fixed])


class _Untraced(Template):
    """Stands for the lines of a shape that has no template."""

    def __init__(self) -> None:
        super().__init__()
        self.varies = True


class Library:
    """The templates for the functions that have the same decisive attributes."""

    def __init__(self, scope: Scope, attributes: frozenset[str]) -> None:
        self._source = scope.source
        self._tracer = Tracer(scope, attributes)
        self._templates: dict[str, Template] = {}  # by shape
        self._met_once: set[str] = set()

    def survey(self, lines: Lines, function: Function, outline: Outline) -> None:
        """Give each line its template, and its place in the outline."""
        templates, at, index = self._templates, 0, 0
        for shape in lines.shapes:
            template = templates.get(shape)
            if template is None:
                template = self._learn(shape, lines.names, at, function)
            if template.varies:
                template = self._variant(template, lines, index, at, function)
            template.survey(outline, at)
            outline.stretch.templates.append(template)
            at += template.hole_count
            index += 1
        outline.finish()

    def _learn(self, shape: str, names: list[str], at: int, function: Function) -> Template:
        count = count_holes(shape)
        if match := _BLANK_OR_LABEL.fullmatch(shape):
            template = self._templates[shape] = Label() if match[1] else Template()
        elif shape not in self._met_once and _keyword(shape) in _OFTEN_UNIQUE:
            self._met_once.add(shape)
            template = _Untraced()
        else:
            template = self._trace(shape, names[at : at + count], function)
            if self._tracer.fixed and not template.varies:
                family = _Family(self._tracer.fixed)
                family.members[family.key(names, at)], template = template, family
            self._templates[shape] = template
        template.hole_count = count
        return template

    def _trace(self, shape: str, names: list[str], function: Function) -> Template:
        template = self._tracer.trace(shape, names, function) or _Untraced()
        template.hole_count = len(names)
        return template

    def _variant(self, template: Template, lines: Lines, index: int, at: int, function: Function) -> Template:
        """The template for one line, of a shape that has no single one."""
        if isinstance(template, _Family):
            family, key = template, template.key(lines.names, at)
            if key not in family.members:
                family.members[key] = self._trace(
                    lines.shapes[index], lines.names[at : at + family.hole_count], function
                )
            template = family.members[key]
        if not isinstance(template, _Untraced):
            return template
        statement, word = lines.statement(index), _keyword(lines.shapes[index])
        parsed = Parsed(statement, _labels(Tokens(self._source, statement).tokens) if word in _TERMINATORS else None)
        parsed.hole_count, parsed.heads_block = template.hole_count, word in ("phi", "landingpad")
        return parsed


def _keyword(shape: str) -> str:
    match = _KEYWORD.match(shape)
    return "" if match is None else match[1]


def _labels(tokens: list[str]) -> list[str]:
    """The names of the blocks that a terminator may jump to."""
    return [name_of(tokens[index + 1]) for index, token in enumerate(tokens) if token == "label"]
