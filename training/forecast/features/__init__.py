"""From a history to the rows that candidates learn from.

The scale, the seasons and the routing are chosen first. `setup.py` fits the part that makes the
features, and `origins.py` runs it.
"""
