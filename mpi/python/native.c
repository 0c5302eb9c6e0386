/* What ctypes cannot do for the Python package: name a communicator, and own Arrow's structs in capsules. */
#include <Python.h>

#include <errno.h>
#include <pantile.h>
#include <stdlib.h>

/* `comm` is a Fortran handle. It cannot be converted unless MPI runs, and pantile_init then refuses any but none. */
pantile_status pantile_python_init(int32_t has_comm, int32_t comm, const char *options, pantile_context **context) {
    if (!has_comm) return pantile_init(MPI_COMM_NULL, options, context);
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return pantile_init(started && !ended ? MPI_Comm_f2c(comm) : MPI_COMM_WORLD, options, context);
}

static const char STREAM[] = "arrow_array_stream";

/* A consumer may call a stream on any thread, so its calls go through a Python object that takes the context's lock. */
typedef struct {
    PyObject *source, *error;
} relay;

static void keep_error(relay *self) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    Py_XDECREF(self->error);
    self->error = text ? PyUnicode_AsEncodedString(text, "utf-8", "replace") : NULL;
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

static int ask(struct ArrowArrayStream *stream, const char *method, void *place) {
    relay *self = stream->private_data;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(self->source, method, "N", PyLong_FromVoidPtr(place));
    int code = result ? 0 : PyErr_ExceptionMatches(PyExc_MemoryError) ? ENOMEM : EIO;
    if (!result) keep_error(self);
    Py_XDECREF(result);
    PyGILState_Release(state);
    return code;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    return ask(stream, "schema", schema);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    return ask(stream, "next", batch);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const relay *self = stream->private_data;
    PyGILState_STATE state = PyGILState_Ensure();
    const char *text = self->error ? PyBytes_AsString(self->error) : NULL;
    PyGILState_Release(state);
    return text;
}

static void release(struct ArrowArrayStream *stream) {
    relay *self = stream->private_data;
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(self->source);
        Py_XDECREF(self->error);
        PyGILState_Release(state);
    }
    free(self);
    stream->release = NULL;
}

static void free_stream(struct ArrowArrayStream *stream) {
    if (stream->release) stream->release(stream);
    free(stream);
}

static void free_capsule(PyObject *capsule) {
    free_stream(PyCapsule_GetPointer(capsule, STREAM));
}

static PyObject *stream_capsule(PyObject *module, PyObject *source) {
    (void)module;
    struct ArrowArrayStream *stream = malloc(sizeof *stream);
    relay *self = stream ? malloc(sizeof *self) : NULL;
    if (!self) {
        free(stream);
        return PyErr_NoMemory();
    }
    *self = (relay){Py_NewRef(source), NULL};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    PyObject *capsule = PyCapsule_New(stream, STREAM, free_capsule);
    if (!capsule) free_stream(stream);
    return capsule;
}

static PyObject *address_in(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    const char *name;
    void *address = PyArg_ParseTuple(arguments, "Os", &capsule, &name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    return address ? PyLong_FromVoidPtr(address) : NULL;
}

static PyObject *is_for_open_mpi(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
#ifdef OPEN_MPI
    Py_RETURN_TRUE;
#else
    Py_RETURN_FALSE;
#endif
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {{"stream_capsule", stream_capsule, METH_O, NULL},
                                      {"address_in", address_in, METH_VARARGS, NULL},
                                      {"is_for_open_mpi", is_for_open_mpi, METH_NOARGS, NULL},
                                      {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "pantile._native", .m_methods = functions};
    return PyModule_Create(&module);
}
