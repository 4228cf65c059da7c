/* CPython finds a thread's state by a key, and aborts if it is another's. */
#include <Python.h>

#include "keeps.h"

static PyObject *nap_without_gil(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    nap(NULL);
    CHECK(PyGILState_GetThisThreadState() == state);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static void evaluate(void *unused) {
    static PyMethodDef method = {"nap", nap_without_gil, METH_NOARGS, NULL};
    for (int i = 0; i < 5; i++) {
        PyGILState_STATE before = PyGILState_Ensure();
        PyObject *globals = Py_BuildValue("{sN}", "nap", PyCFunction_New(&method, NULL));
        PyObject *sum =
            PyRun_String("sum(nap() or n for n in range(4))", Py_eval_input, globals, globals);
        CHECK(sum != NULL && PyLong_AsLong(sum) == 6);
        Py_DECREF(sum);
        Py_DECREF(globals);
        PyGILState_Release(before);
        nap(unused);
    }
}

TEST_PLAIN(a_function_called_from_python_may_park) {
    Py_InitializeEx(0);
    PyEval_SaveThread();
    run_many(8, evaluate, NULL);
}
