"""Where did it start? Training a model that ranks the nodes as sources."""

from upriver.training.sources.train import train_source

__all__ = ["train_source"]
