from numpy cimport ndarray

from fastiou._arguments.inputs cimport Inputs


cpdef ndarray column(Inputs inputs, object value, str name, Py_ssize_t count, str owner)
cpdef ndarray class_ids(Inputs inputs, object value, str name, Py_ssize_t count, str owner)
cpdef ndarray ranking(ndarray scores, object threshold=*)
cpdef ndarray labels(Inputs inputs, object value, str name, Py_ssize_t count, str owner)
cpdef ndarray label_numbers(ndarray labels)
