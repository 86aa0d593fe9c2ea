"""The parts that find sources by comparing a window with its baseline and with normal history."""
