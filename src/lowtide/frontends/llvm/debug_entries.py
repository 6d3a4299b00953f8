"""Translate debug metadata to DWARF's entries, one node at a time. A node of an unknown kind counts as absent."""

from collections.abc import Callable
from typing import Final

from lowtide.debugging.steps import DEREFERENCE, step
from lowtide.frontends.llvm.debug_expressions import read_expression
from lowtide.frontends.llvm.metadata import Metadata
from lowtide.frontends.llvm.tokens import DEEPEST_NESTING, is_integer, name_of
from lowtide.objects.debug_entries import Attribute, Entry, Ref, Unit
from lowtide.objects.dwarf_names import ENCODINGS, LANGUAGES, TAGS

Fields = dict[str, str]

DEEPEST_SHARING: Final = 2  # a template's parameters, and those in a pack

_TAG_BY_KIND: Final = {
    "BasicType": "base_type",
    "CommonBlock": "common_block",
    "Enumerator": "enumerator",
    "GlobalVariable": "variable",
    "Module": "module",
    "Namespace": "namespace",
    "StringType": "string_type",
    "Subprogram": "subprogram",
    "Subrange": "subrange_type",
    "SubroutineType": "subroutine_type",
    "TemplateTypeParameter": "template_type_parameter",
    "TemplateValueParameter": "template_value_parameter",
    "LocalVariable": "variable",
}
# The fields that are one attribute each, whatever the node: a string, a number, an expression or another node.
_ATTRIBUTE_BY_FIELD: Final = {
    "name": "name",
    "linkageName": "linkage_name",
    "type": "type",
    "baseType": "type",
    "entity": "import",
    "declaration": "specification",
    "containingType": "containing_type",
    "vtableHolder": "containing_type",
    "count": "count",
    "lowerBound": "lower_bound",
    "upperBound": "upper_bound",
    "stride": "byte_stride",
    "dataLocation": "data_location",
    "stringLocationExpression": "data_location",
    "stringLength": "string_length",
    "stringLengthExpression": "string_length",
    "allocated": "allocated",
    "associated": "associated",
    "enumClass": "enum_class",
    "exportSymbols": "export_symbols",
}
_ATTRIBUTE_BY_FLAG: Final[dict[str, tuple[str, Attribute]]] = {
    "DIFlagPublic": ("accessibility", 1),
    "DIFlagProtected": ("accessibility", 2),
    "DIFlagPrivate": ("accessibility", 3),
    "DIFlagFwdDecl": ("declaration", True),
    "DIFlagArtificial": ("artificial", True),
    "DIFlagPrototyped": ("prototyped", True),
    "DIFlagVector": ("GNU_vector", True),
    "DIFlagEnumClass": ("enum_class", True),
    "DIFlagExportSymbols": ("export_symbols", True),
    "DIFlagVirtual": ("virtuality", 1),
    "DIFlagTypePassByReference": ("calling_convention", 4),
    "DIFlagTypePassByValue": ("calling_convention", 5),
    "DISPFlagVirtual": ("virtuality", 1),
    "DISPFlagPureVirtual": ("virtuality", 2),
    "DISPFlagMainSubprogram": ("main_subprogram", True),
}
_CONTAINERS: Final = frozenset(["CompositeType", "Module", "Namespace", "Subprogram"])
_SHARED: Final = frozenset(["Enumerator", "Subrange", "TemplateTypeParameter", "TemplateValueParameter"])
_BLOCKS: Final = frozenset(["CommonBlock", "LexicalBlock", "LexicalBlockFile"])


class Describer:
    def __init__(self, metadata: Metadata, big_endian: bool) -> None:
        self._metadata = metadata
        self._big_endian = big_endian
        self._constants: dict[str, int] = {}  # the global variables that have only a value
        self._depth = 0  # of the lists that are being described
        self.unit = Unit(self.describe)

    def describe(self, name: str) -> Entry | None:
        if not name:
            return self._compile_unit()
        kind, fields = self._metadata.kind(name), self._metadata.fields(name)
        tag = fields.get("tag", "").removeprefix("DW_TAG_") or _TAG_BY_KIND.get(kind, "")
        if tag not in TAGS:
            return None
        entry = Entry(tag, self._attributes(fields), self._refs(fields.get("templateParams", "")), self._parent(fields))
        if name in self._constants:
            entry.attributes["const_value"] = self._constants[name]
        finish = _BY_TAG.get(tag)
        if finish is not None:
            finish(self, entry, fields)
        else:
            entry.children += self._refs(fields.get("elements", ""))
        return entry

    def size_of(self, variable: str) -> int:
        """The bytes that a variable takes, or zero if they are not known."""
        type_ = self._metadata.fields(variable).get("type", "")
        for _ in range(DEEPEST_NESTING):
            fields = self._metadata.fields(type_)
            if "size" in fields or self._metadata.kind(type_) != "DerivedType":
                break
            type_ = fields.get("baseType", "")
        return max(_number(fields.get("size", "")), 0) // 8

    def _compile_unit(self) -> Entry | None:
        metadata = self._metadata
        units = [metadata.fields(name) for name in metadata.members("!llvm.dbg.cu")]
        if not units:
            return None
        first, file = units[0], metadata.fields(units[0].get("file", ""))
        texts = {"producer": first.get("producer"), "name": file.get("filename"), "comp_dir": file.get("directory")}
        entry = Entry("compile_unit", {name: name_of(text) for name, text in texts.items() if text})
        language = first.get("language") or first.get("sourceLanguageName", "")
        language = language.removeprefix("DW_LANG_").removeprefix("DW_LNAME_")
        entry.attributes["language"] = LANGUAGES.get(
            "C_plus_plus" if "C_plus" in language else language, LANGUAGES["C"]
        )
        for fields in units:
            entry.children += self._refs(fields.get("enums", "")) + self._refs(fields.get("retainedTypes", ""))
            entry.children += self._imports(fields.get("imports", ""))
            entry.children += self._globals(fields.get("globals", ""))
        return entry

    def _globals(self, listing: str) -> list[Entry | Ref]:
        found: list[Entry | Ref] = []
        for pair in map(self._metadata.fields, self._metadata.members(listing)):
            variable, words = pair.get("var", ""), self._metadata.text(pair.get("expr", "")).split(", ")
            if len(words) == 3 and words[0].endswith("DW_OP_constu") and "DW_OP_stack_value" in words[2]:
                self._constants[variable] = _number(words[1])
            if "name" in self._metadata.fields(variable):
                found.append(self.unit.ref(variable))
        return found

    def _imports(self, listing: str) -> list[Entry | Ref]:
        """The imports of whole namespaces and modules. C++'s headers import each of C's functions, which is no help."""
        metadata = self._metadata
        return [
            self.unit.ref(name)
            for name in metadata.members(listing)
            if metadata.kind(metadata.fields(name).get("entity", "")) in ("Module", "Namespace")
        ]

    def _attributes(self, fields: Fields) -> dict[str, Attribute]:
        attributes: dict[str, Attribute] = {}
        for field, text in fields.items():
            if field in _ATTRIBUTE_BY_FIELD and (value := self._value(text)) is not None:
                attributes[_ATTRIBUTE_BY_FIELD[field]] = value
        for flag in f"{fields.get('flags', '')} {fields.get('spFlags', '')}".split():
            if flag in _ATTRIBUTE_BY_FLAG:
                name, meaning = _ATTRIBUTE_BY_FLAG[flag]
                attributes[name] = meaning
        if _number(fields.get("line", "")) > 0 and (file := self._metadata.path(fields.get("file", ""))):
            attributes |= {"decl_file": file, "decl_line": _number(fields["line"])}
        if (bits := _number(fields.get("size", ""))) > 0:
            attributes["byte_size"] = (bits + 7) // 8
        if (bits := _number(fields.get("align", ""))) >= 8:
            attributes["alignment"] = bits // 8
        if (encoding := fields.get("encoding", "").removeprefix("DW_ATE_")) in ENCODINGS:
            attributes["encoding"] = ENCODINGS[encoding]
        return attributes

    def _value(self, text: str) -> Attribute | None:
        if text.startswith('"'):
            return name_of(text) or None
        if text.startswith("!DIExpression") or self._metadata.kind(text) == "Expression":
            return read_expression(self._metadata.text(text)).steps
        if text.startswith("!"):
            return self.unit.ref(text)
        if text in ("true", "false"):
            return text == "true"
        last = text.rpartition(" ")[2]  # a constant has its type before it
        return int(last) if is_integer(last) and -(1 << 63) <= int(last) < 1 << 64 else None

    def _refs(self, listing: str) -> list[Entry | Ref]:
        """The nodes of a list. One that other lists may share is described afresh, as an entry has only one parent."""
        children: list[Entry | Ref | None] = []
        self._depth += 1
        for name in self._metadata.members(listing):
            is_shared = self._metadata.kind(name) in _SHARED and self._depth <= DEEPEST_SHARING
            children.append(self.describe(name) if is_shared else self.unit.ref(name))
        self._depth -= 1
        return [child for child in children if child is not None]

    def _parent(self, fields: Fields) -> Ref | None:
        """The entry that a node lies within. What is declared in a block belongs to its function."""
        scope = fields.get("scope", "")
        for _ in range(DEEPEST_NESTING):
            if self._metadata.kind(scope) not in _BLOCKS:
                break
            scope = self._metadata.fields(scope).get("scope", "")
        return self.unit.ref(scope) if self._metadata.kind(scope) in _CONTAINERS else None

    # What each tag adds.

    def member(self, entry: Entry, fields: Fields) -> None:
        attributes, flags, offset = entry.attributes, fields.get("flags", ""), _number(fields.get("offset", ""))
        attributes.pop("byte_size", None)
        if "DIFlagStaticMember" in flags:
            entry.tag = "member"
            attributes |= {"external": True, "declaration": True}
            self._constant(entry, fields.get("extraData", ""))
        elif "DIFlagBitField" in flags:
            attributes |= {"bit_size": _number(fields.get("size", "")), "data_bit_offset": offset}
        elif "DIFlagVirtual" in flags:  # here the offset is in bytes, back from the virtual table to the base's offset
            distance = step("dup") + DEREFERENCE + step("constu", abs(offset)) + step("minus") + DEREFERENCE
            attributes["data_member_location"] = distance + step("plus")
        else:
            attributes["data_member_location"] = offset // 8

    def variable(self, entry: Entry, fields: Fields) -> None:
        if "DIFlagStaticMember" in fields.get("flags", ""):
            self.member(entry, fields)
        elif "isLocal" in fields:
            entry.attributes["external"] = fields["isLocal"] == "false"
            entry.attributes["declaration"] = fields.get("isDefinition") == "false"

    def constant(self, entry: Entry, fields: Fields) -> None:
        self._constant(entry, fields.get("value", ""))

    def _constant(self, entry: Entry, text: str) -> None:
        value = self._value(text)
        if isinstance(value, int):
            entry.attributes["const_value"] = int(value)
        elif is_integer(text) and -(1 << 127) <= int(text) < 1 << 128:
            wide = int(text) % (1 << 128)
            entry.attributes["const_value"] = wide.to_bytes(16, "big" if self._big_endian else "little")

    def parameter_pack(self, entry: Entry, fields: Fields) -> None:
        entry.children += self._refs(fields.get("value", ""))

    def pointer_to_member(self, entry: Entry, fields: Fields) -> None:
        entry.attributes["containing_type"] = self.unit.ref(fields.get("extraData", "null"))

    def subrange(self, entry: Entry, fields: Fields) -> None:
        if entry.attributes.get("count") == -1:  # which stands for an unknown one
            del entry.attributes["count"]

    def structure(self, entry: Entry, fields: Fields) -> None:
        if "declaration" not in entry.attributes:
            entry.attributes.setdefault("byte_size", 0)
        entry.children += self._refs(fields.get("elements", ""))

    def variant_part(self, entry: Entry, fields: Fields) -> None:
        """Rust's enumerations: each member goes in a variant of its own, which says when it is the one."""
        if fields.get("discriminator", "null") != "null":
            entry.attributes = {"discr": self.unit.ref(fields["discriminator"])}
            entry.children.append(self.unit.ref(fields["discriminator"]))
        for member in self._metadata.members(fields.get("elements", "")):
            variant, tagged = Entry("variant", {}, [self.unit.ref(member)]), self._metadata.fields(member)
            bits = _number(tagged.get("extraData", "").partition(" ")[0].removeprefix("i"))
            value = self._value(tagged.get("extraData", ""))
            if isinstance(value, int):
                is_signed = self._is_signed(fields.get("discriminator", ""))
                variant.attributes["discr_value"] = (
                    value if is_signed else value % (1 << (bits if 0 < bits < 64 else 64))
                )
            entry.children.append(variant)

    def _is_signed(self, member: str) -> bool:
        type_ = self._metadata.fields(self._metadata.fields(member).get("baseType", ""))
        return type_.get("encoding") == "DW_ATE_signed"

    def subroutine_type(self, entry: Entry, fields: Fields) -> None:
        result, *parameters = self._metadata.members(fields.get("types", "")) or ["null"]
        entry.attributes |= {"type": self.unit.ref(result), "prototyped": parameters != ["null"]}
        entry.children += self._parameters(parameters)

    def subprogram(self, entry: Entry, fields: Fields) -> None:
        """A definition gets its parameters from its code, and a declaration from its type."""
        attributes, flags = entry.attributes, fields.get("spFlags", "")
        result, *parameters = self._metadata.members(
            self._metadata.fields(fields.get("type", "")).get("types", "")
        ) or ["null"]
        attributes["type"] = self.unit.ref(result)
        attributes["external"] = "DISPFlagLocalToUnit" not in flags and fields.get("isLocal") != "true"
        if "virtuality" in attributes:
            attributes["vtable_elem_location"] = step("constu", abs(_number(fields.get("virtualIndex", ""))))
        if "DISPFlagDefinition" not in flags and fields.get("isDefinition") != "true":
            attributes["declaration"] = True
            entry.children += self._parameters(parameters)
            return
        entry.children += self._imports(fields.get("retainedNodes", ""))
        if "specification" in attributes:
            entry.parent = None

    def _parameters(self, types: list[str]) -> list[Entry | Ref]:
        parameters: list[Entry | Ref] = []
        for type_ in types:
            is_artificial = "DIFlagArtificial" in self._metadata.fields(type_).get("flags", "")
            described = Entry("formal_parameter", {"type": self.unit.ref(type_), "artificial": is_artificial})
            parameters.append(Entry("unspecified_parameters", {}) if type_ == "null" else described)
        return parameters


def _number(text: str) -> int:
    last = text.rpartition(" ")[2]
    return int(last) if is_integer(last) and len(last) <= 20 else 0


_BY_TAG: Final[dict[str, Callable[[Describer, Entry, Fields], None]]] = {
    "class_type": Describer.structure,
    "enumerator": Describer.constant,
    "GNU_template_parameter_pack": Describer.parameter_pack,
    "inheritance": Describer.member,
    "member": Describer.member,
    "ptr_to_member_type": Describer.pointer_to_member,
    "structure_type": Describer.structure,
    "subprogram": Describer.subprogram,
    "subrange_type": Describer.subrange,
    "subroutine_type": Describer.subroutine_type,
    "template_value_parameter": Describer.constant,
    "union_type": Describer.structure,
    "variable": Describer.variable,
    "variant_part": Describer.variant_part,
}
