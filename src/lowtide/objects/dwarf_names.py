"""DWARF's numbers, by their names in the standard less the prefixes."""

from typing import Final


def _numbered(table: str) -> dict[str, int]:
    """Each word takes the next number, and a number in hexadecimal sets that."""
    numbers, number = {}, 0
    for word in table.split():
        if word.startswith("0x"):
            number = int(word, 16)
        else:
            numbers[word] = number
            number += 1
    return numbers


TAGS: Final = _numbered(
    """0x01 array_type class_type entry_point enumeration_type formal_parameter 0x08 imported_declaration 0x0a label
    lexical_block 0x0d member 0x0f pointer_type reference_type compile_unit string_type structure_type
    0x15 subroutine_type typedef union_type unspecified_parameters variant common_block common_inclusion inheritance
    inlined_subroutine module ptr_to_member_type set_type subrange_type 0x24 base_type 0x26 const_type 0x28 enumerator
    0x2a friend 0x2e subprogram template_type_parameter template_value_parameter 0x33 variant_part variable
    volatile_type 0x37 restrict_type interface_type namespace imported_module unspecified_type
    0x42 rvalue_reference_type template_alias 0x47 atomic_type 0x4b immutable_type
    0x4106 GNU_template_template_param GNU_template_parameter_pack"""
)
ATTRIBUTES: Final = _numbered(
    """0x02 location name 0x0b byte_size 0x0d bit_size 0x10 stmt_list low_pc high_pc language 0x15 discr discr_value
    0x18 import string_length 0x1b comp_dir const_value containing_type 0x20 inline 0x22 lower_bound 0x25 producer
    0x27 prototyped 0x2f upper_bound 0x31 abstract_origin accessibility 0x34 artificial 0x36 calling_convention count
    data_member_location 0x3a decl_file decl_line declaration 0x3e encoding external frame_base 0x47 specification
    0x49 type 0x4c virtuality vtable_elem_location allocated associated data_location byte_stride 0x55 ranges
    0x57 call_column call_file call_line 0x64 object_pointer 0x6a main_subprogram data_bit_offset 0x6d enum_class
    linkage_name 0x88 alignment export_symbols 0x2107 GNU_vector"""
)
OPERATIONS: Final = _numbered(
    """0x03 addr 0x06 deref 0x10 constu consts dup drop over 0x16 swap 0x1a and div minus mod mul neg not or plus
    plus_uconst shl shr shra xor 0x29 eq ge gt le lt ne 0x90 regx fbreg bregx piece deref_size 0x97 push_object_address
    0x9c call_frame_cfa 0x9e implicit_value stack_value"""
)
ENCODINGS: Final = _numbered(
    "0x01 address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float 0x10 UTF"
)
# Debuggers know the later editions of a language by the number of the first, and may not know their own.
LANGUAGES: Final = _numbered(
    """0x01 C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 Fortran95 PLI
    ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell 0x1b OCaml Rust C11 Swift Julia 0x22 Fortran03 Fortran08
    0x27 Zig Crystal 0x1d C17 0x23 Fortran18"""
)
