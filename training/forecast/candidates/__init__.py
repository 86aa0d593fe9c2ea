"""The models that compete to forecast. `architectures.py` lists them."""
