"""The models that see a window of time steps. `architectures.py` lists them."""
