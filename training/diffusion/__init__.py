"""Where will it spread? Training a model that predicts a signal at every node."""

from upriver.training.diffusion.train import train_diffusion

__all__ = ["train_diffusion"]
