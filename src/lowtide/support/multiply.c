/* Only for the compiled build, where setup.py puts this in the place of PyNumber_Multiply.
 *
 * CPython runs signal handlers while it multiplies big integers, so Ctrl-C can make a multiplication fail. mypyc takes
 * any such failure for a lack of memory, and aborts. Here the handler's exception is put off until Python's own loop
 * next runs, and the multiplication is done again.
 */

#undef PyNumber_Multiply
#include <Python.h>

static int raise_later(void *error) {
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_DECREF(error);
    return -1;
}

PyObject *lowtide_multiply(PyObject *x, PyObject *y) {
    for (;;) {
        PyObject *kind, *error, *traceback, *product = PyNumber_Multiply(x, y);
        if (product || !PyLong_CheckExact(x) || !PyLong_CheckExact(y) || PyErr_ExceptionMatches(PyExc_MemoryError))
            return product;
        PyErr_Fetch(&kind, &error, &traceback);
        PyErr_NormalizeException(&kind, &error, &traceback);
        Py_DECREF(kind);
        Py_XDECREF(traceback);
        if (Py_AddPendingCall(raise_later, error) < 0) /* then many are waiting already */
            Py_DECREF(error);
    }
}
