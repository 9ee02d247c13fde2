"""The cell model. `docs/methods/cell-model.md` has its equations.

It works in long form, on all columns at once, so that its cost follows the number of values
whatever the table's shape. An array has an entry for each filled cell, in order of column and row,
and a parameter has one for each column. `column` arguments say whose parameters each value takes.
"""
