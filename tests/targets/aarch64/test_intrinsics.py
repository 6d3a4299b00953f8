"""The intrinsics that are one instruction with an immediate."""

import pytest

import lowtide


def module(name: str, immediate: int) -> str:
    call = f"call void @llvm.aarch64.{name}(i32 {immediate})"
    return f"declare void @llvm.aarch64.{name}(i32)\ndefine void @f() {{\n  {call}\n  ret void\n}}\n"


@pytest.mark.parametrize(("name", "immediate"), [("dmb", 11), ("dsb", 15), ("isb", 15), ("hint", 20)])
def test_they_are_printed_and_read_back(name: str, immediate: int) -> None:
    source = module(name, immediate)
    printed = lowtide.compile(source, target="aarch64", emit="llvm").decode()
    assert f"@llvm.aarch64.{name}(i32 {immediate})" in printed
    assert lowtide.compile(printed) == lowtide.compile(source, target="aarch64")


def test_an_immediate_that_does_not_fit_is_refused() -> None:
    with pytest.raises(lowtide.Error, match="must be less than 16"):
        lowtide.compile(module("dmb", 16), target="aarch64")
