"""From examples to the rows that candidates learn from: cleaning, splitting and filling gaps."""
