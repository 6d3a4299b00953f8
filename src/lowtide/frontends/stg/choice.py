"""Choose among the alternatives of a case: by a pointer's tag where that is enough, or by a number."""

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import TAG_MASK, Expression, Literal, compare, offset, operate, tag_of
from lowtide.frontends.cmm.info_tables import constructor_index
from lowtide.frontends.cmm.program import Block
from lowtide.frontends.stg.layout import constructor_tag
from lowtide.frontends.stg.syntax import Constructor


def choose_number(b: Builder, value: Expression, cases: list[tuple[Expression, Block]], default: Block) -> None:
    numbers = {key.value: block for key, block in reversed(cases) if isinstance(key, Literal)}
    if len(numbers) == len(cases) > 1 and not value.type.is_float:
        b.end(p.Switch(value, dict(reversed(numbers.items())), default))
        return
    for key, block in cases:
        b.leave_if(compare("feq" if value.type.is_float else "eq", value, key), block)
    b.end(p.Goto(default))


def choose_constructor(b: Builder, pointer: Expression, cases: list[tuple[Constructor, Block]], default: Block) -> None:
    family = len(cases[0][0].type.constructors)
    if family == 2:  # one bit tells the tags 1 and 2 apart
        constructor, block = cases[0]
        b.branch(operate("and", pointer, constructor_tag(constructor)), block, default)
        return
    shared = [(c, block) for c, block in cases if family > TAG_MASK and constructor_tag(c) == TAG_MASK]
    tags = {constructor_tag(constructor): block for constructor, block in reversed(cases)}
    if shared:
        tags[TAG_MASK] = Block()
    tag = tag_of(pointer)
    choose_number(b, tag, [(Literal(tag.type, number), block) for number, block in sorted(tags.items())], default)
    if shared:
        b.block, index = tags[TAG_MASK], constructor_index(offset(pointer, -TAG_MASK))
        choose_number(b, index, [(Literal(index.type, c.index), block) for c, block in shared], default)
