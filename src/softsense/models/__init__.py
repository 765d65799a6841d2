"""The models, on arrays. They know nothing of files, tables or faulty readings.

`protocol` says what the engine asks of a model, and `registry` finds a method by its name. Every other
module or package here is one method.

Notation, here and in the engine. Matrices are upper case and vectors lower case.

====== ================================================================== =========
n      rows, or lab results
d      inputs
w      windows of each input's past
f      filters of each input
m      regimes
t      times, in ticks                                                    (n,)
X      readings of tags and derived inputs, in engineering units          (n, c)
Z      inputs, cleaned and standardised                                   (n, d)
H      each input now, then averaged over adjoining windows of its past   (n, w, d)
F      a model's features, which are linear in H                          (n, d f)
W      the weight of each regime                                          (n, m)
y      the values of lab results                                          (n,)
u      those values on the scale on which they are modelled               (n,)
====== ================================================================== =========
"""
