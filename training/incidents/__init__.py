"""Where did it start? Learning that from a graph and normal history, with no labels."""

from upriver.training.incidents.train import train_on_history

__all__ = ["train_on_history"]
