"""The models that compete to predict diffusion. `architectures.py` lists them."""
