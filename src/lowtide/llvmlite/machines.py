"""Targets, target machines and data layouts."""

from typing import Final, Literal

from lowtide.codegen import target as codegen
from lowtide.codegen.target import BASELINE, NATIVE
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.layout import DataLayout
from lowtide.ir.types import StructType, Type
from lowtide.llvmlite.base import Handle, NotOffered, as_runtime_errors
from lowtide.llvmlite.modules import ModuleRef, TypeRef, parse_assembly, parsed
from lowtide.targets import choose_target, for_cpu, is_this_machine

HIGHEST_LEVEL: Final = 2

_RELOCATION_MODELS: Final = ("default", "static", "pic", "dynamicnopic")  # position-independent code serves for all
_SMALL_CODE_MODELS: Final = ("default", "jitdefault", "small")


class FeatureMap(dict[str, bool]):
    def flatten(self, sort: bool = True) -> str:
        items = sorted(self.items()) if sort else self.items()
        return ",".join(("+" if is_on else "-") + name for name, is_on in items)


def get_process_triple() -> str:
    return choose_target("").triple


def get_host_cpu_name() -> str:
    return NATIVE


def get_host_cpu_features() -> FeatureMap:
    """The features of this processor that Lowtide uses."""
    return FeatureMap(dict.fromkeys(for_cpu(choose_target(""), NATIVE).features, True))


def get_object_format(triple: str | None = None) -> str:
    with as_runtime_errors():
        choose_target(triple or "")
    return "ELF"


class TargetData(Handle):
    __slots__ = ("_layout",)

    def __init__(self, layout: str) -> None:
        super().__init__()
        self._layout = DataLayout(layout)

    def __str__(self) -> str:
        return self._layout.text

    def get_abi_size(self, ty: object) -> int:
        return self._layout.size(_type_of(ty))

    def get_abi_alignment(self, ty: object) -> int:
        return self._layout.alignment(_type_of(ty))

    def get_element_offset(self, ty: object, position: int) -> int:
        struct = _type_of(ty)
        if not isinstance(struct, StructType) or not 0 <= position < len(struct.fields):
            raise ValueError(f"{struct} is not a struct with a field {position}")
        return self._layout.field_offsets(struct)[position]


def _type_of(reference: object) -> Type:
    """Unless the stand-in is installed, the types of `llvmlite.ir` pass one of LLVM's, which is read from its text."""
    if not isinstance(reference, TypeRef):
        text = f"@x = external global {str(reference).rpartition('= type ')[2]}"
        reference = parse_assembly(text).get_global_variable("x").global_value_type
    return reference._type


class TargetMachine(Handle):
    __slots__ = ("_is_for_jit_only", "_options", "_target")

    def __init__(self, target: codegen.Target, cpu: str, level: int, is_for_jit_only: bool) -> None:
        super().__init__()
        self._target = target
        self._options = Options(level, target, cpu=cpu)
        self._is_for_jit_only = is_for_jit_only

    @property
    def triple(self) -> str:
        return self._target.triple

    @property
    def target_data(self) -> TargetData:
        return TargetData(self._target.layout)

    def add_analysis_passes(self, pm: object) -> None:
        """The optimiser always knows its target."""

    def set_asm_verbosity(self, verbose: bool) -> None:
        """Assembly text has no comments either way."""

    def emit_object(self, module: ModuleRef) -> bytes:
        return self._emit(module, "obj")

    def emit_assembly(self, module: ModuleRef) -> str:
        return self._emit(module, "asm").decode(errors="surrogateescape")

    def _emit(self, module: ModuleRef, emit: Literal["obj", "asm"]) -> bytes:
        if self._is_for_jit_only:
            raise NotOffered("an object or assembly text in the large code model")
        with as_runtime_errors():
            return compile_inputs(parsed(module)._inputs, self._options_for([module])._replace(emit=emit))[0]

    def _options_for(self, modules: list[ModuleRef]) -> Options:
        """Lowtide has one level, which is the highest of the machine's and the pass managers'."""
        return self._options._replace(level=max(self._options.level, *(module._level for module in modules)))


class Target(Handle):
    __slots__ = ("_target", "triple")

    def __init__(self, triple: str) -> None:
        super().__init__()
        with as_runtime_errors():
            self._target = choose_target(triple)
        self.triple = triple

    @classmethod
    def from_default_triple(cls) -> "Target":
        return cls(get_process_triple())

    @classmethod
    def from_triple(cls, triple: str) -> "Target":
        return cls(triple)

    @property
    def name(self) -> str:
        return self._target.name.replace("_", "-")

    @property
    def description(self) -> str:
        return f"Lowtide for {self._target.name}"

    def create_target_machine(
        self,
        cpu: str = "",
        features: str = "",
        opt: int = 2,
        reloc: str = "default",
        codemodel: str = "jitdefault",
        printmc: bool = False,
        jit: bool = False,
        abiname: str = "",
    ) -> TargetMachine:
        is_host = bool(features) and is_this_machine(self._target) and features == get_host_cpu_features().flatten()
        for name, value, is_offered in (
            ("features", features, is_host or not features),
            ("opt", opt, opt in range(4)),
            ("reloc", reloc, reloc in _RELOCATION_MODELS),
            ("codemodel", codemodel, codemodel in (*_SMALL_CODE_MODELS, "large")),
            ("printmc", printmc, not printmc),
            ("abiname", abiname, not abiname),
        ):
            if not is_offered:
                raise NotOffered(f"a target machine with {name}={value!r}")
        cpu = NATIVE if is_host else BASELINE if cpu in ("", "generic") else cpu
        with as_runtime_errors():
            for_cpu(self._target, cpu)
        return TargetMachine(self._target, cpu, min(opt, HIGHEST_LEVEL), codemodel == "large")
