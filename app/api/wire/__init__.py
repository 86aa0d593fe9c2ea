"""Prediction requests and answers as bytes: JSON, raw float32, CSV and protocol tensors."""
