"""Read the metadata that Lowtide uses: alias tags, branch weights and debug nodes. Each node is read on demand."""

import posixpath
import re
from typing import Final

from lowtide.frontends.llvm.tokens import DEEPEST_NESTING, Source, Statement, Tokens, is_integer, name_of
from lowtide.ir.attributes import AccessTag, AccessType, SourceLine

_FIELD: Final = r'(\w++): *+("[^"]*+"|!DI\w++\([^()]*+\)|!\{[^}]*+\}|[^,)]*+)'
_KIND: Final = r"= *+(?:distinct +)?!DI(\w++)"
_AGAINST_VECTORISING: Final = [
    ['!"llvm.loop.isvectorized"', "1"],
    ['!"llvm.loop.vectorize.width"', "1"],
    ['!"llvm.loop.vectorize.enable"', "false"],
]


class Metadata:
    """The metadata nodes of one file.

    Metadata never changes what a program means, so a node of an unexpected shape counts as absent.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.statements: dict[str, Statement] = {}
        self._tags: dict[str, AccessTag | None] = {}
        self._types: dict[str, AccessType | None] = {}
        # A node that is not `distinct` is one with every other of the same content, whatever their numbers.
        self._tags_by_content: dict[tuple[object, ...], AccessTag] = {}
        self._types_by_content: dict[tuple[object, ...], AccessType] = {}
        self._lines: dict[str, SourceLine | None] = {}
        self._paths: dict[str, str] = {}
        self._fields: dict[str, dict[str, str]] = {}

    def items(self, name: str) -> list[str]:
        """The last token of each item of a tuple: a number, a string or another node's name."""
        tokens = self._tokens(name)
        if "{" not in tokens:
            return []
        return [tokens[index - 1] for index in range(tokens.index("{") + 2, len(tokens)) if tokens[index] in (",", "}")]

    def branch_probability(self, name: str) -> float | None:
        weights = self.branch_weights(name)
        return weights[0] / sum(weights) if len(weights) == 2 else None

    def branch_weights(self, name: str) -> list[float]:
        """The weights in a `branch_weights` node, each raised a little so that none is zero."""
        items = self.items(name)
        return [
            (int(item) & 0xFFFFFFFF) + 0.01 for item in items if is_integer(item) and items[0] == '!"branch_weights"'
        ]

    def forbids_vectorising(self, loop: str) -> bool:
        return any(self.items(hint) in _AGAINST_VECTORISING for hint in self.items(loop)[1:])

    def access_tag(self, name: str) -> AccessTag | None:
        if name not in self._tags:
            items, tag = self.items(name), None
            if len(items) >= 3 and is_integer(items[2]):
                base, scalar = self._access_type(items[0], 0), self._access_type(items[1], 0)
                if base is not None and scalar is not None:
                    offset = int(items[2])
                    tag = self._tags_by_content.setdefault((base, scalar, offset), AccessTag(base, scalar, offset))
            self._tags[name] = tag
        return self._tags[name]

    def source_line(self, name: str) -> SourceLine | None:
        """The place in the source that a `DILocation` or a `DISubprogram` points at."""
        if name not in self._lines:
            fields = self.fields(name)
            file = self.path(fields.get("file") or self.fields(fields.get("scope", "")).get("file", ""))
            line, column = (small_number(fields.get(key, "")) for key in ("line", "column"))
            self._lines[name] = SourceLine(file, line, column) if file and line else None
        return self._lines[name]

    def path(self, name: str) -> str:
        """The path that a `DIFile` gives, or an empty string."""
        if name not in self._paths:
            folder, file = (name_of(self.fields(name).get(key, '""')) for key in ("directory", "filename"))
            self._paths[name] = posixpath.join(folder, file).replace("\0", "") if file else ""
        return self._paths[name]

    def text(self, name: str) -> str:
        """The definition of a node. One that is written in place is its own."""
        statement = self.statements.get(name)
        return name if statement is None else self._source.text[statement.start : statement.end]

    def kind(self, name: str) -> str:
        """The class of a debug node, less `DI`."""
        match = re.search(_KIND, self.text(name)) if name in self.statements else None
        return "" if match is None else match[1]

    def fields(self, name: str) -> dict[str, str]:
        """The fields of a debug node, as they are written. Most instructions have a node, so this avoids tokens."""
        if name not in self._fields:
            self._fields[name] = dict(re.findall(_FIELD, self.text(name))) if name in self.statements else {}
        return self._fields[name]

    def members(self, listing: str) -> list[str]:
        """The nodes in a tuple, which may be written in place. A missing one is `null`."""
        return re.findall(r"![-\w.]++|null", self.text(listing).partition("{")[2].partition("}")[0])

    def _access_type(self, name: str, depth: int) -> AccessType | None:
        if name not in self._types:
            self._types[name] = None  # which also ends a cycle
            items = self.items(name)
            if not items or not items[0].startswith('!"') or depth > DEEPEST_NESTING:
                return None
            members = []
            for member_name, offset in zip(items[1::2], [*items[2::2], "0"], strict=False):
                member = self._access_type(member_name, depth + 1)
                if member is None or not is_integer(offset):
                    return None
                members.append((int(offset), member))
            content = (name,) if "distinct" in self._tokens(name) else (name_of(items[0]), tuple(members))
            self._types[name] = self._types_by_content.setdefault(content, AccessType(members))
        return self._types[name]

    def _tokens(self, name: str) -> list[str]:
        statement = self.statements.get(name)
        return [] if statement is None else Tokens(self._source, statement).tokens


def small_number(token: str) -> int:
    return int(token) if is_integer(token) and 0 <= int(token) < 1 << 31 else 0
