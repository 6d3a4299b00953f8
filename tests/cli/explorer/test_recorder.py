"""What is recorded of a compile."""

import re
from itertools import pairwise
from pathlib import Path

import pytest

from lowtide.cli.explorer.command import record
from lowtide.cli.explorer.listing import Column, History
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.inputs import Input
from lowtide.targets import find_target
from tests.cli.explorer import programs
from tests.toolchain import ROOT, Toolchain

SAMPLES = {
    "primes.ll": programs.PRIMES,
    "loops.ll": programs.LOOPS,
    "pressure.ll": programs.under_pressure(40),
    "interpreter.ll": programs.interpreter(20),
    "stack_machine.ll": (ROOT / "examples/stack_machine.ll").read_text(),
    "invoke.ll": (ROOT / "tests/codegen/cases/invoke_that_pops.ll").read_text(),
    "whole_program.ll": (ROOT / "tests/opt/passes/whole_program.ll").read_text(),
    "triple.cmm": programs.CMM,
    "twice.stg": programs.STG,
    "search.stg": programs.SEARCH,
    "tail.ll": "declare void @g()\ndefine void @f() {\n  tail call void @g()\n  ret void\n}\n",
    "short.ll": programs.SHORT_LOOP,
    "carried.ll": programs.carried_round_a_loop(36),
}


def history_of(file: str, function: str, target: str = "x86_64") -> History:
    [history], _ = record([Input(file, SAMPLES[file])], Options(target=find_target(target)), Monitor(), [function])
    return history


def column_of(history: History, stage: str) -> Column:
    return next(column for column in history.columns if column.stage == stage)


def definitions(history: History, name: str) -> dict[str, list[str]]:
    """The lines that define one of the input's names, in the last column of each stage."""
    names, found = {name}, {}
    for column in history.columns:
        if column is not history.columns[0]:
            names = {heir for old in names for heir in column.became.get(old, [] if column.renames else [old])}
        found[column.stage] = [line.text.strip() for line in column.lines if names.intersection(line.defines)]
    return found


@pytest.mark.parametrize("file", SAMPLES)
@pytest.mark.parametrize("level", [0, 2])
def test_watching_leaves_the_code_as_it_was(toolchain: Toolchain, file: str, level: int) -> None:
    inputs, options = [Input(file, SAMPLES[file])], Options(level, find_target(toolchain.target), "asm")
    unwatched = re.findall(r"(?m)^\t([^.].*)", compile_inputs(inputs, options)[0].decode())
    histories, _ = record(inputs, options, Monitor(verify=True))
    shown = [column for history in histories for column in history.columns if column.stage == "assembly"]
    assert sorted(line.text for column in shown for line in column.lines if line.kind != "label") == sorted(unwatched)
    for history in histories:
        for before, column in pairwise(history.columns):
            assert before.lines != column.lines or column.ranges
            assert len({line.key for line in column.lines}) == len(column.lines)


def test_a_value_is_followed_from_the_input_to_assembly() -> None:
    found = definitions(history_of("primes.ll", "main"), "%after")
    assert found["input"] == ["%after = add i64 %before, 1"]
    assert all(found.values())
    assert re.fullmatch(r"%v\d+ = add i64 %v\d+, 1", *found["rotate"])  # which builds it again on another phi
    assert re.match(r"add|inc|lea", found["assembly"][-1])


def test_a_counter_is_followed_into_the_header_of_its_rotated_loop() -> None:
    history = history_of("primes.ll", "main")
    counter, successor = (definitions(history, name)["schedule"] for name in ("%n", "%next"))
    assert len(counter) == 1 and "phi" in counter[0] and f"{counter[0].split()[0]}, 1" in successor[0]


def line_named(history: History, text: str) -> str:
    """What clicking a line of the input, beside its names, chooses."""
    return next(line.defines[0] for line in history.columns[0].lines if text in line.text)


@pytest.mark.parametrize(
    ("file", "function", "line", "code"),
    [
        ("primes.ll", "main", "@printf", "call.*printf"),
        ("primes.ll", "main", "br i1 %is_prime", r"jn?e "),
        ("primes.ll", "main", "ret i32", "ret"),
        ("tail.ll", "f", "call void", "jmp.*g"),
        ("loops.ll", "add", "store i32", r"mov.*\)$"),
        ("interpreter.ll", "run", "@step(i32 7)", "call.*step"),
        ("triple.cmm", "triple", "call elsewhere", "jmp.*elsewhere"),
        ("search.stg", "is_safe", "length more", r"jmp \*"),
        ("search.stg", "is_safe", "case ==#", r"jn?e "),
    ],
)
def test_calls_stores_and_branches_are_tied_to_their_lines(file: str, function: str, line: str, code: str) -> None:
    history = history_of(file, function)
    assert any(re.match(code, text) for text in definitions(history, line_named(history, line))["assembly"])


@pytest.mark.parametrize("name", ["x", "more", "n", "gap", "same", "r"])
def test_what_eval_and_patterns_bind_has_code(name: str) -> None:
    history = history_of("search.stg", "Main.is_safe")
    assert [line.text for line in history.columns[0].lines] == programs.SEARCH.strip().split("\n")[1:]
    assert definitions(history, name)["schedule"]


def test_a_phi_whose_moves_have_gone_is_defined_by_what_flows_into_it() -> None:
    history = history_of("primes.ll", "main")
    phis = {line.key for line in column_of(history, "schedule").lines if line.kind == "phi"}
    assert phis and phis <= {name for line in column_of(history, "assembly").lines for name in line.defines}


def test_a_folded_value_belongs_to_the_instruction_that_took_it_over() -> None:
    assert re.fullmatch(
        r"cmpb \$0, ?\(%\w+,%\w+(,1)?\)", definitions(history_of("primes.ll", "main"), "%struck")["assembly"][0]
    )


def test_cmm_and_stg_come_first_and_their_names_are_followed() -> None:
    cmm = history_of("triple.cmm", "triple")
    assert [column.stage for column in cmm.columns[:2]] == ["input", "stack-layout"]
    assert [line.text for line in cmm.columns[0].lines] == programs.CMM.strip().split("\n")
    assert re.match("lea|imul", definitions(cmm, "total")["assembly"][0])
    stg = history_of("twice.stg", "Main_twice_info")
    assert (stg.columns[0].language, stg.columns[1].language) == ("stg", "cmm")
    assert stg.columns[0].lines[0].text.startswith("export twice f x")
    assert definitions(stg, "once")["assembly"]


def test_an_included_file_is_quoted_but_not_one_that_is_only_named(tmp_path: Path) -> None:
    def first_column(text: str) -> Column:
        [history], _ = record([Input(str(tmp_path / "main.cmm"), text)], Options(), Monitor())
        return history.columns[0]

    (tmp_path / "part.h").write_text(programs.CMM)
    assert first_column('#include "part.h"\n').lines[0].text == "triple(bits64 count) {"
    assert first_column(f'# 2 "{tmp_path}/part.h"\nother() {{ return (); }}\n').stage == "stack-layout"


def test_each_value_is_somewhere_across_a_call(toolchain: Toolchain) -> None:
    column = column_of(history_of("pressure.ll", "f", toolchain.target), "allocate")
    [call] = [index for index, line in enumerate(column.lines) if "@g" in line.text]
    held = [range_ for range_ in column.ranges if range_.first < call < range_.last]
    assert len({range_.name for range_ in held}) == len({range_.lane for range_ in held}) == 41
    in_slots = {range_.name for range_ in held if column.lanes[range_.lane].startswith("slot")}
    assert in_slots and in_slots == {line.defines[0] for line in column.lines if line.kind == "spill"}
    assert in_slots <= {name for line in column.lines if line.kind == "reload" for name in line.uses}


def test_values_keep_their_names_round_a_loop_and_only_memory_traffic_is_tagged(toolchain: Toolchain) -> None:
    history = history_of("carried.ll", "f", toolchain.target)
    column = column_of(history, "allocate")
    assert all(range_.name for range_ in column.ranges if column.lines[range_.first].kind)
    assert not [line for line in column_of(history, "layout").lines if line.kind == "reload" and "[" not in line.text]


def test_a_range_covers_a_whole_loop() -> None:
    history = history_of("interpreter.ll", "run")
    last_graph = history.columns[history.columns.index(column_of(history, "select")) - 1].stage
    column, code = column_of(history, "allocate"), definitions(history, "%code")[last_graph][0].split()[0]
    calls = [index for index, line in enumerate(column.lines) if "@step" in line.text]
    assert calls and all(any(x.name == code and x.first < call < x.last for x in column.ranges) for call in calls)


def test_remarks_point_at_their_calls_and_loops() -> None:
    def pointed_at(history: History) -> list[tuple[str, bool, str]]:
        return [
            (remark.stage, remark.done, line.text)
            for remark in history.remarks
            for line in history.columns[remark.column].lines
            if line.key == remark.name
        ]

    calls = {
        (done, re.findall(r"@\w+", text)[0])
        for stage, done, text in pointed_at(history_of("primes.ll", "main"))
        if stage == "inline"
    }
    assert calls == {(True, "@strike_multiples"), (False, "@printf")}
    [(stage, done, label)] = pointed_at(history_of("loops.ll", "add"))
    assert (stage, done) == ("vectorise", True) and re.fullmatch(r"b\d+:", label)


def test_every_loop_has_a_remark() -> None:
    def reasons(history: History) -> list[str]:
        return [remark.reason for remark in history.remarks if remark.stage == "vectorise"]

    nest = reasons(history_of("primes.ll", "main"))
    assert len(nest) == 2 and "it holds another loop" in nest
    assert reasons(history_of("loops.ll", "add", "sparc64")) == ["the target has no vectors"]
    [unrolled] = history_of("short.ll", "four").remarks
    assert (unrolled.stage, unrolled.done, unrolled.reason) == ("unroll", True, "it makes only 4 trips")


def test_a_function_that_is_not_to_be_optimised_says_so() -> None:
    [remark] = history_of("short.ll", "plain").remarks
    assert not remark.done and "optnone" in remark.reason
