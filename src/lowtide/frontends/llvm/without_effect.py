"""Every request that Lowtide accepts and does nothing about, grouped by the reason that this is safe.

An attribute or a module flag that is neither met nor listed here is refused. So is a flag under
`lowtide-cc`, unless clang's front end carries it out. Each entry is as LangRef, or `clang -cc1`, spells it.
"""

from typing import Final


def words(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


PARAMETER_ATTRIBUTES: Final = words(
    # Promises, which an optimiser is free not to use.
    """allocalign allocptr dead_on_return dead_on_unwind dereferenceable_or_null immarg
    initializes nofpclass nofree noundef readnone returned writable writeonly""",
    # These describe an argument that is passed as it would be without them.
    "addrspace byref noext",
)

FUNCTION_ATTRIBUTES: Final = words(
    # Promises and permissions, which an optimiser is free not to use.
    """argmemonly builtin inaccessiblemem_or_argmemonly inaccessiblememonly nocallback nocreateundeforpoison
    nofree norecurse nosync speculatable vscale_range writeonly""",
    # Advice on speed and on debugging.
    "jumptable nomerge optdebug optforfuzzing",
    # These matter only where threads run in lockstep.
    "convergent nodivergencesource noduplicate",
    # These turn off instrumentation, and Lowtide has none.
    "disable_sanitizer_instrumentation noprofile nosanitize_bounds nosanitize_coverage skipprofile",
    # These permit a coroutine's frame to be on its caller's stack, and its destruction to be simpler.
    "coro_elide_safe coro_only_destroy_when_complete",
    # Every function has unwind tables.
    "uwtable",
)

# The keys of `"key"="value"` attributes, with any value.
STRING_ATTRIBUTES: Final = words(
    # Permissions to compute floats less exactly, and promises about the floating-point environment.
    """approx-func-fp-math correctly-rounded-divide-sqrt-fp-math denormal-fp-math denormal-fp-math-f32
    less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math no-trapping-math reciprocal-estimates
    unsafe-fp-math""",
    # Other promises and permissions.
    """alloc-family alloc-variant-zeroed fmv-features llvm.assume modular-format no-stack-arg-probe thunk
    vector-function-abi-variant""",
    # Advice on speed.
    "inline-max-stacksize profile-sample-accurate sample-profile-suffix-elision-policy tune-cpu use-sample-profile",
    # These change only debugging information, or ask for a warning about the size of LLVM's frames.
    "no-inline-line-tables warn-stack-size",
    # Thread-local variables are always reached from the thread pointer's value.
    "indirect-tls-seg-refs",
)

MODULE_FLAGS: Final = words(
    # All code is position-independent, and reaches other modules' symbols through the linker's tables.
    "PIC_Level RtLibUseGOT direct-access-external-data",
    # Defaults for the functions that LLVM's passes add. Each function that is read has its own attributes.
    "frame-pointer probe-stack stack-probe-size uwtable",
    # The format of debugging information, which is always DWARF 4.
    "CodeView DWARF64 Debug_Info_Version Dwarf_Version debug-info-assignment-tracking",
    # Facts and permissions for optimisers, LLVM's link-time ones among them.
    """CG_Profile EnableSplitLTOUnit LTOPostLink MaxTLSAlign ProfileSummary SkipRaxSetup StrictVTablePointers
    StrictVTablePointersRequirement ThinLTO UnifiedLTO Unique_Source_File_Identifier Virtual_Function_Elim""",
    # Records of what the front end has already done.
    """NumRegisterParameters Objective-C_Garbage_Collection Objective-C_Version SDK_Version openmp openmp-device
    wchar_size""",
)  # an underscore may stand for a space

# The flags that clang's driver passes to `clang -cc1`, up to any `=`, and the options that follow `-mllvm`.
CLANG_FLAGS: Final = words(
    # Advice on speed and size, to LLVM's own passes and code generator.
    """-aarch64-enable-global-merge -enable-machine-outliner -enable-matrix -enable-tlsdesc -falign-loops
    -fdevirtualize-speculatively -fexperimental-loop-fusion -floop-interchange -fmemory-profile-use -fmerge-functions
    -fno-loop-interchange -fno-unroll-loops -fpartition-static-data-sections -fprofile-instrument-use
    -fprofile-instrument-use-path -fprofile-sample-use -freroll-loops -fsplit-machine-functions -funroll-loops -fveclib
    -global-isel -global-isel-abort -mglobal-merge -mno-global-merge -mrelax-all -treat-scalable-fixed-error-as-warning
    -vectorize-loops -vectorize-slp -x86-align-branch -x86-align-branch-boundary -x86-branches-within-32B-boundaries
    -x86-pad-max-prefix-size""",
    # These choose how LLVM runs its passes, or ask for their remarks.
    """-Rpass -Rpass-analysis -Rpass-missed -crash-diagnostics-dir -fdebug-pass-manager -flegacy-pass-manager
    -fno-legacy-pass-manager -sample-profile-use-profi""",
    # Lowtide's code meets these unasked: it is position-independent, reaches thread-local variables at any offset,
    # computes with SSE, and needs no executable stack.
    "-fno-emulated-tls -mfpmath -mnoexecstack -mrelocation-model -mtls-size",
    # The encoding of an object, and of its debugging information, where every linker and debugger takes Lowtide's.
    """--compress-debug-sections --crel -faddrsig -fbinutils-version -fdebug-ranges-base-address -fforce-dwarf-frame
    -fno-unique-section-names -fsplit-dwarf-inlining -generate-arange-section -generate-type-units
    -mincremental-linker-compatible -mmapsyms -record-command-line -funique-basic-block-section-names""",
    # This says how to count for a profile, and every way of asking for one is refused.
    "-fprofile-update",
    # Indexes and extras for debuggers and profilers.
    """-fdebug-info-for-profiling -gcall-site-info -gembed-source -ggnu-pubnames -gno-call-site-info -gpubnames
    -gstrict-dwarf""",
    # These choose an assembler or the look of its input. Inline assembly has its own dialect in the IR.
    """-fdwarf2-cfi-asm -fno-dwarf-directory-asm -fno-preserve-as-comments -fno-verbose-asm -fverbose-asm
    -inline-asm -x86-asm-syntax -massembler-fatal-warnings -massembler-no-warn -msave-temp-labels -no-integrated-as""",
)

# The driver's own flags, which clang is not given. Objects hold machine code and all their DWARF regardless.
DRIVER_FLAGS: Final = words("-flto -ffat-lto-objects -fno-fat-lto-objects -fuse-linker-plugin -gsplit-dwarf")
