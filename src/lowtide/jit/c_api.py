"""The functions of CPython and of the system's libraries that generated code calls.

They are called by name, and `Py_buffer` is in the stable ABI, so no Python object's layout is assumed.
"""

from typing import Any, Final

from lowtide.builder.complex_numbers import complex128
from lowtide.builder.module import Module
from lowtide.builder.types import Type, f64, i8, i32, i64, ptr, u32, u64

_SIGNATURES: Final[dict[str, tuple[Type | None, list[Any]]]] = {
    "PyBool_FromLong": (ptr, [i64]),
    "PyBuffer_IsContiguous": (i32, [ptr, i8]),
    "PyBuffer_Release": (None, [ptr]),
    "PyBytes_AsString": (ptr, [ptr]),
    "PyComplex_AsCComplex": (complex128, [ptr]),
    "PyComplex_FromDoubles": (ptr, [f64, f64]),
    "PyDict_GetItem": (ptr, [ptr, ptr]),
    "PyErr_CheckSignals": (i32, []),
    "PyErr_Clear": (None, []),
    "PyErr_Fetch": (None, [ptr, ptr, ptr]),
    "PyErr_Occurred": (ptr, []),
    "PyErr_Restore": (None, [ptr, ptr, ptr]),
    "PyErr_WriteUnraisable": (None, [ptr]),
    "PyEval_RestoreThread": (None, [ptr]),
    "PyEval_SaveThread": (ptr, []),
    "PyFloat_AsDouble": (f64, [ptr]),
    "PyFloat_FromDouble": (ptr, [f64]),
    "PyGILState_Check": (i32, []),
    "PyGILState_Ensure": (i32, []),
    "PyGILState_GetThisThreadState": (ptr, []),
    "PyGILState_Release": (None, [i32]),
    "PyLong_AsLongLong": (i64, [ptr]),
    "PyLong_AsUnsignedLongLong": (u64, [ptr]),
    "PyLong_FromLongLong": (ptr, [i64]),
    "PyLong_FromUnsignedLongLong": (ptr, [u64]),
    "PyNumber_Index": (ptr, [ptr]),
    "PyObject_CallFunction": (ptr, [ptr, ptr, ...]),
    "PyObject_CheckBuffer": (i32, [ptr]),
    "PyObject_GetAttr": (ptr, [ptr, ptr]),
    "PyObject_GetBuffer": (i32, [ptr, ptr, i32]),
    "PyObject_IsTrue": (i32, [ptr]),
    "PyObject_RichCompareBool": (i32, [ptr, ptr, i32]),
    "PyObject_Type": (ptr, [ptr]),
    "PyObject_Vectorcall": (ptr, [ptr, ptr, i64, ptr]),
    "PySequence_Contains": (i32, [ptr, ptr]),
    "PyTuple_GetItem": (ptr, [ptr, i64]),
    "PyTuple_New": (ptr, [i64]),
    "PyTuple_SetItem": (i32, [ptr, i64, ptr]),
    "PyTuple_Size": (i64, [ptr]),
    "Py_BuildValue": (ptr, [ptr, ...]),
    "Py_DecRef": (None, [ptr]),
    "Py_IsInitialized": (i32, []),
    "Py_NewRef": (ptr, [ptr]),
    "__assert_fail": (None, [ptr, ptr, u32, ptr]),
    "__cxa_current_exception_type": (ptr, []),
    "__cxa_end_catch": (None, []),
    "__cxa_rethrow": (None, []),
    "abort": (None, []),
    "dprintf": (i32, [i32, ptr, ...]),
}


def call_c(module: Module, name: str, *arguments: object) -> Any:
    """Add a call to the function that the module is building."""
    return module.declare(name, *_SIGNATURES[name])(*arguments)
