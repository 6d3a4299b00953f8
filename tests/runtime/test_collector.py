"""What the collector frees, what it leaves alone, and what its check finds."""

import signal

import pytest

from tests.runtime.building import Program
from tests.toolchain import Toolchain

KIB, MIB = 1 << 10, 1 << 20

LEAKS_IF_CARELESS = {
    "a CAF that is streamed": """
        numbers:data = range 0 2000000;
        main () = eval n:int = length numbers in print_int n;
    """,
    "a thunk under evaluation": """
        main () =
          let xs:data = range 0 2000000 in
          let size = eval n:int = length xs in Int n in
          let both = Pair size size in use both;
        use both = eval Pair a _ = both in eval Int n = a in eval Pair _ _ = both in print_int n;
    """,
    "selectors": """
        split xs = case xs of {
          Nil -> Pair Nil Nil;
          Cons x more ->
            let halves:data = split more in
            let front = eval Pair a _ = halves in a and back = eval Pair _ b = halves in b in
            let longer = Cons x front in
            Pair longer back;
        };
        main () =
          let xs:data = range 0 2000000 in
          eval Pair front back = split xs in
          eval n:int = length front in eval m:int = length back in eval both = +# n m in print_int both;
    """,
    "large objects": """
        main () = join go i:int = case i of {
          2000000 -> print_int i;
          _ -> eval _:ref = newByteArray# 100000 in eval _:ref = newPinnedByteArray# 10 in eval j = +# i 1000 in go j;
        } in go 0;
    """,
}


@pytest.mark.parametrize("text", LEAKS_IF_CARELESS.values(), ids=LEAKS_IF_CARELESS)
def test_constant_space(host: Toolchain, text: str) -> None:
    assert Program(host, "leak.stg", text).output(max_heap=256 * KIB, max_stack=64 * KIB) == "2000000\n"


def test_minor_collections_do_not_copy_old_data(host: Toolchain) -> None:
    text = """
        main () =
          let kept:data = range 0 100000 in eval _:int = length kept in
          let passing:data = range 0 5000000 in eval _:int = length passing in
          eval n:int = length kept in print_int n;
    """
    output, statistics = Program(host, "old.stg", text).statistics()
    assert output == "100000\n" and statistics["minor collections"] > 300 > 30 > statistics["major collections"]
    assert 5100000 * 40 <= statistics["allocated"] and 4 * MIB < statistics["copied"] < 40 * MIB
    assert 0 < statistics["longest pause"] <= statistics["all pauses"] <= statistics["whole run"]


def test_a_large_array_makes_major_collections_rare(host: Toolchain) -> None:
    """Each scans all of it, so their number must follow the size of the whole heap, and not of the part that moves."""
    text = """
        main () =
          eval array = newArray# 10000000 Nil in
          join go i:int = case i of {
            3000 -> ();
            _ -> let xs:data = range i 4000 in eval _:int = length xs in do writeArray# array 0 xs in
                 eval _:ref = newByteArray# 16000 in eval _:ref = newByteArray# 16000 in eval j = +# i 1 in go j;
          } in go 0;
    """
    statistics = Program(host, "array.stg", text).statistics()[1]
    assert statistics["copied"] > 10 * MIB and statistics["major collections"] <= 4


RESIDENT = """
    resident () =
      eval file = ccall fopen("/proc/self/statm", "r"): int in
      eval buffer = newByteArray# 8 in
      do ccall fscanf(file, "%*lu %lu", buffer + 16) in
      do ccall fclose(file) in
      eval pages = readIntArray# buffer 0 in
      print_int pages;
"""


@pytest.mark.parametrize("work", ["length xs", "eval Int n = fold_right add zero xs in n"], ids=["heap", "stack"])
def test_memory_goes_back_to_the_system(host: Toolchain, work: str) -> None:
    text = f"""{RESIDENT}
        main () =
          let xs:data = range 0 1500000 and zero = Int 0 in
          eval _:int = {work} in do resident () in eval _ = head xs in
          do cmm stg_performGCzh() in resident ();
    """
    most, after = map(int, Program(host, "shrink.stg", text).output().split())
    assert after < most / 4


RECORDS = """
    #include "Lowtide.h"
    CONSTRUCTOR(Box, 1, 0, 0)
    private box(P_ content) { P_ made; NEW(made, Box_info, 1); FIELD(made, 0) = content; return (made); }
    main()
    {
        (P_ old) = call box(0); call box(0); call box(0); call box(0); call box(0); call box(0);
        (P_ young) = call box(0);
        %s
        call box(0);
        call box(old);
        return ();
    }
"""


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("FIELD(old, 0) = young;", "points into a space that has been collected"),
        ("W_ hidden; hidden = young; call box(0); old = hidden;", "is where an object was before it moved"),
        ("W_ hidden; hidden = young; call box(0); FIELD(hidden, 0) = 0;", "was used after its object moved"),
        ("W_ hidden; hidden = old; call box(0); ccall putchar(W_[hidden]);", "was used after its object moved"),
        ("W_ hidden; hidden = old; call box(0); call box(0); old = FIELD(hidden, 0);", "was used after its object"),
        ("W_ info; info = Box_info; NEW(old, info, 0);", "was given less room than its info table needs"),
        ("WRITE_FIELD(old, 0, 24);", "is no address"),
        ("INFO(young) = stg_MUT_VAR_DIRTY_info; old = young + 1;", "has a tag, but is no constructor"),
    ],
)
def test_stress_finds_mistakes(host: Toolchain, mistake: str, complaint: str) -> None:
    done = Program(host, "wrong.cmm", RECORDS % mistake).outcome(gc_stress=True)
    assert done.returncode == -signal.SIGABRT and "the heap is damaged" in done.stderr and complaint in done.stderr


def test_stress_lets_a_stale_address_be_compared(host: Toolchain) -> None:
    text = RECORDS % "W_ before; before = old; call box(0); ccall lowtide_put_int(before == old);"
    assert Program(host, "moved.cmm", text).output(gc_stress=True) == "0"


def test_another_fault_is_not_blamed_on_the_heap(host: Toolchain) -> None:
    done = Program(host, "null.cmm", RECORDS % "W_[FIELD(old, 0) + 8] = 1;").outcome(gc_stress=True)
    assert (done.returncode, done.stderr) == (-signal.SIGSEGV, "")


def test_writes_with_no_allocation_need_no_memory(host: Toolchain) -> None:
    loop = """
        W_ i; i = 0; call stg_performGCzh(); call stg_performGCzh(); (young) = call box(old);
    next:
        WRITE_FIELD(old, 0, 0); WRITE_FIELD(old, 0, young);
        i = i + 1; if (i < 20000000) goto next;
        call box(0); call box(0);
        P_ usage; (usage) = call stg_newByteArrayzh(256);
        ccall getrusage(0::CInt, BYTES(usage));
        ccall printf("%ld %ld", FIELD(FIELD(old, 0), 0) == old, W_[BYTES(usage) + 32]);
    """
    program = Program(host, "writes.cmm", RECORDS % loop)
    is_intact, peak = map(int, host.run("sh", "-c", str(program.link(gc_stress=True)) + "; true").split())
    assert is_intact and peak * KIB < 100 * MIB  # to remember each write would take 160


def test_an_allocation_larger_than_the_nursery(host: Toolchain) -> None:
    huge = """
        HP_CHK_GEN(3000000);
        young = Hp - 2999992; INFO(young) = stg_ARR_WORDS_info; ARRAY_LENGTH(young) = 2999984; W_[Hp] = 77;
        WRITE_FIELD(old, 0, young);
        call stg_performGCzh(); call stg_performGCzh();
        ccall lowtide_put_int(W_[FIELD(old, 0) + 2999992]);
    """
    program = Program(host, "huge.cmm", RECORDS % huge)
    assert program.output() == program.output(gc_stress=True) == "77"
    assert "out of heap" in program.outcome(max_heap=2 * MIB).stderr


def test_a_long_chain_of_applied_thunks_that_push_nothing_grows_the_stack(host: Toolchain) -> None:
    text = """
        again x = again;
        chain n:int f = case n of { 0 -> f Nil; _ -> let g [reentrant] = f Nil in eval m = -# n 1 in chain m g };
        main () = eval _ = chain 100000 again in print_int 1;
    """
    assert Program(host, "chain.stg", text).output() == "1\n"


@pytest.mark.parametrize("signature", ["i>n", "n", "n>", "n>nn"])
def test_a_wrong_signature_is_named(host: Toolchain, signature: str) -> None:
    text = f"""foreign "C" main() {{
        foreign "C" lowtide_destroy(0);
        (bits64 rt) = foreign "C" lowtide_create(0, 0, 0);
        foreign "C" lowtide_apply(rt, 0, "{signature}", 0);
    }}"""
    done = Program(host, "wrong.cmm", text, level=0).outcome()
    assert done.returncode == -signal.SIGABRT and "a signature is" in done.stderr


def test_arrays_that_have_been_idle_are_remembered_when_written(host: Toolchain) -> None:
    text = """
        churn () = let xs:data = range 0 6 in eval _:int = length xs in ();
        main () =
          eval large = newArray# 200 Nil in eval small = newSmallArray# 2 Nil in eval other = newSmallArray# 2 Nil in
          do churn () in let a:data = range 0 1 in do writeArray# large 150 a in
          do churn () in let b:data = range 0 2 in do writeSmallArray# small 1 b in
          do copySmallMutableArray# small 1 other 0 1 in
          do churn () in eval frozen = unsafeFreezeArray# large in eval thawed = unsafeThawArray# frozen in
          let c:data = range 0 3 in do writeArray# thawed 0 c in do churn () in
          eval x = readArray# large 150 in eval y = readSmallArray# other 0 in eval z = readArray# large 0 in
          eval i:int = length x in eval j:int = length y in eval k:int = length z in
          do print_int i in do print_int j in print_int k;
    """
    assert Program(host, "idle.stg", text).output(gc_stress=True) == "1\n2\n3\n"


def test_cmm_may_dirty_an_array_by_its_header_alone(host: Toolchain) -> None:
    write = """
        (P_ array) = call stg_newSmallArrayzh(1, 0); call box(0); call box(0); (young) = call box(old);
        P_[SMALL_ELEMENTS(array)] = young; INFO(array) = stg_SMALL_MUT_ARR_PTRS_DIRTY_info;
        call box(0); ccall lowtide_put_int(FIELD(P_[SMALL_ELEMENTS(array)], 0) == old);
    """
    assert Program(host, "header.cmm", RECORDS % write).output(gc_stress=True) == "1"
