"""The parts that learn sources from simulated spreads, and the estimators that they weigh."""
