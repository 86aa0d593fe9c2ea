"""Offline training."""

import os

# Torch then asks Linux for huge pages. Faulting in small ones takes most of a large graph's
# training time. It reads this once, at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
