"""What happens next? Training a model that forecasts the coming steps at every node."""

from upriver.training.forecast.train import train_forecast

__all__ = ["train_forecast"]
