"""The flags of `clang -cc1` that need nothing of a code generator: clang carries them out, or writes them into the IR.

Each is as clang 14 to 22 spells it, up to any `=`. One that starts with `-fno-` is listed as its opposite.
"""

import re
from typing import Final

from lowtide.frontends.llvm.without_effect import words

_FAMILIES: Final = re.compile(
    r"""-[DFIMOUWi].*|--include|--imacros
    |-(?:analyzer|cl|code-completion|header-include|pch|plugin)-.*|-d[DEIM]|-verify.*
    |-f(?:apinotes|builtin|caret-diagnostics|constexpr|cx|diagnostics|dump|implicit-module|module|ms-(?!hotpatch|secure)
        |objc|pch|prebuilt|randomize-layout|rewrite|show|spell-checking|strict|template|time|trivial-auto|visibility).*""",
    re.VERBOSE,
)
_NAMES: Final = words(
    # Inputs, outputs and preprocessing.
    """-add-plugin -C -c-isystem -CC -clear-ast-before-backend -cxx-isystem -dependency-dot -dependency-file
    -disable-free -disable-llvm-passes -disable-llvm-verifier -discard-value-names -dumpdir --embed-dir -emit-llvm
    -emit-llvm-uselists -fallow-pch-with-compiler-errors -fcoverage-compilation-dir -fcoverage-prefix-map
    -fdefine-target-os-macros -fdeprecated-macro -fdirectives-only -fexec-charset -fexperimental-library
    -ffile-reproducible -fgnuc-version -finput-charset -fkeep-system-includes -fmacro-prefix-map -fminimize-whitespace
    -ftemp-file -fuse-line-directives -fvalidate-ast-input-files-content -fvalidate-pch -H -load -main-file-name
    --no-system-header-prefix -nobuiltininc -nostdinc++ -nostdsysteminc -o -P -pthread -relocatable-pch -resource-dir -S
    --show-includes -source-date-epoch -static-define -stats-file -stdlib -sys-header-deps --system-header-prefix
    -traditional-cpp -undef -v -vfsoverlay -working-directory -x""",
    # Diagnostics.
    """-fansi-escape-codes -fcolor-diagnostics -fcomment-block-commands -fcomplete-member-pointers -felide-type
    -ferror-limit -fexperimental-lifetime-safety -fmacro-backtrace-limit -fmax-tokens -fmessage-length
    -fparse-all-comments -fretain-comments-from-system-headers -fsafe-buffer-usage-suggestions -fskip-odr-check-in-gmf
    -ftabstop -pedantic -pedantic-errors -serialize-diagnostic-file -w --warning-suppression-mappings""",
    # The language.
    """-faccess-control -faligned-allocation -fallow-editor-placeholders -fallow-half-arguments-and-returns -fapple-kext
    -fapple-pragma-pack -fapplication-extension -fasm-blocks -fassumptions -fblocks -fborland-extensions -fbracket-depth
    -fc++-static-destructors -fchar8_t -fcheck-new -fconst-strings -fconstant-cfstrings -fconstant-string-class
    -fcoro-aligned-allocation -fcoroutines -fcoroutines-ts -fcxx-modules -fdeclspec -fdefer-ts
    -fdelayed-template-parsing -fdigraphs -fdisable-block-signature-string -fdollars-in-identifiers
    -fdouble-square-bracket-attributes -felide-constructors -fenable-matrix -fexperimental-late-parse-attributes
    -fexperimental-new-constant-interpreter -fexperimental-strict-floating-point -ffixed-point -fforce-enable-int128
    -ffreestanding -fgnu-inline-asm -fgnu-keywords -fgnu89-inline -fknr-functions -flax-vector-conversions
    -fmath-builtin -fmatrix-memory-layout -fnamed-loops -fnative-half-type -fnew-alignment -fnew-infallible
    -fopenmp -fopenmp-extensions -fopenmp-simd -fopenmp-version -foperator-arrow-depth -foperator-names
    -fpascal-strings -fnoopenmp-use-tls -fopenmp-enable-irbuilder
    -fraw-string-literals -frelaxed-template-template-args -frtti -frtti-data -fsigned-char -fsigned-wchar
    -fsized-deallocation -fswift-version-independent-apinotes -fthreadsafe-statics -ftrigraphs -fwchar -fwchar-type
    -fwritable-strings -fxl-pragma-pack -fzos-extensions -std""",
    # Layout, linkage and the ABI, which decide what IR is written.
    """-faapcs-bitfield-load -faapcs-bitfield-width -fapply-global-visibility-to-externs -fautolink
    -fbitfield-type-align -fc++-abi -fclang-abi-compat -fcommon -fcxx-exceptions -fdefault-calling-conv -femit-all-decls
    -fexceptions -fexperimental-omit-vtable-rtti -fexperimental-relative-c++-abi-vtables -fextend-arguments
    -ffine-grained-bitfield-accesses -fforce-emit-vtables -fhalf-no-semantic-interposition -fignore-exceptions
    -fkeep-persistent-storage-variables -fkeep-static-consts -fmax-type-align -fmerge-all-constants -fpack-struct
    -fpcc-struct-return -freg-struct-return -fregister-global-dtors-with-atexit -fsemantic-interposition -fshort-enums
    -ftype-visibility -funique-internal-linkage-names -fuse-cxa-atexit -Qn -Qy -target-abi -triple""",
    # Arithmetic, checks and promises, which become instructions and their flags.
    """-complex-range -disable-lifetime-markers -disable-O0-optnone -enable-noundef-analysis -fapprox-func
    -fassume-nothrow-exception-dtor -fassume-sane-operator-new -fassume-unique-vtables -fatomic-fine-grained-memory
    -fatomic-ignore-denormal-mode -fatomic-remote-memory -fbfloat16-excess-precision -fcomplex-arithmetic
    -fdelete-null-pointer-checks -fextend-variable-liveness -ffast-math -ffinite-loops -ffinite-math-only
    -ffloat16-excess-precision -ffp-contract -ffp-eval-method -ffp-exception-behavior -fmath-errno -fprotect-parens
    -freciprocal-math -frounding-math -fsigned-zeros -ftrapping-math -ftrapv -ftrapv-handler -funsafe-math-optimizations
    -fvirtual-function-elimination -fwhole-program-vtables -fwrapv -fwrapv-pointer -new-struct-path-tbaa
    -no-enable-noundef-analysis -no-pointer-tbaa -no-struct-path-tbaa -pointer-tbaa -relaxed-aliasing""",
    # Requests that become attributes or module flags, which the reader meets or refuses.
    """-disable-red-zone -fcf-protection -fconvergent-functions -fdenormal-fp-math -fdenormal-fp-math-f32
    -fdirect-access-external-data -fescaping-block-tail-calls -finline -finline-functions -finline-hint-functions
    -finline-max-stacksize -fjump-tables -foptimize-sibling-calls -fpatchable-function-entry
    -fpatchable-function-entry-offset -fplt -fprofile-sample-accurate -fsplit-lto-unit -fsplit-stack
    -fstack-clash-protection -ftls-model -ftrap-function -function-alignment -funified-lto
    -funique-source-file-identifier -funwind-tables -fwarn-stack-size -fzero-call-used-regs -malign-double
    -mbranch-protection-pauth-lr -mbranch-target-enforce -mcmodel -mconstructor-aliases
    -mdefault-visibility-export-mapping -mdisable-tail-calls -menable-no-infs -menable-no-nans -menable-unsafe-fp-math
    -mfentry -mfloat-abi -mframe-pointer -mfunction-return -mguarded-control-stack -mindirect-branch-cs-prefix
    -mlarge-data-threshold -mlong-double-128 -mlong-double-64 -mlong-double-80 -mms-bitfields -mms-layout-compatibility
    -mno-constructor-aliases -mno-fmv -mno-stack-arg-probe -mno-tls-direct-seg-refs -mprefer-vector-width -mreassociate
    -mrecip -mregparm -msign-return-address -msign-return-address-key -mskip-rax-setup -msoft-float -mstack-alignment
    -mstack-probe-size -mstack-protector-guard -mstack-protector-guard-offset -mstack-protector-guard-reg
    -mstack-protector-guard-symbol -mstackrealign -mthread-model -mvscale-max -mvscale-min -no-implicit-float
    -pic-is-pie -pic-level -stack-protector -stack-protector-buffer-size -target-cpu -target-feature -tune-cpu""",
    # Debugging information, which becomes metadata.
    """-debug-forward-template-params -debug-info-kind -debug-info-macro -debugger-tuning -dwarf-debug-flags
    -dwarf-explicit-import -dwarf-version -fdebug-compilation-dir -fdebug-prefix-map -feliminate-unused-debug-types
    -fuse-ctor-homing -gcodeview -gdwarf32 -gdwarf64 -gkey-instructions -gno-column-info -gno-inline-line-tables
    -gno-structor-decl-linkage-names -gomit-unreferenced-methods -gsimple-template-names -gsrc-hash -gtemplate-alias
    -object-file-name""",
)


def is_for_the_front_end(name: str) -> bool:
    name = re.sub("^-fno-", "-f", name)
    return name in _NAMES or _FAMILIES.fullmatch(name) is not None
