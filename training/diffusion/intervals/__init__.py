"""The 90% intervals.

`uncertainty.py` learns their shape, `margins.py` sets their width on the validation rows, and
`coverage.py` corrects it on later ones.
"""
