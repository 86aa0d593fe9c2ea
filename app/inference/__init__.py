"""Running one bundle, with no knowledge of HTTP. Start with `predictor`.

forms                    The forms that readings come in
inputs                   From any of them to the network's first input, by way of:
  signals, spreads         one value for each node; arrival times and states
  windows, window_parser   series, and their `times`
  tables                   files and data frames
  screening                codes, far values and empty rows, in all of those
query                    What every task's question has, with `ancestry` and `ranking`
runtimes                 ONNX Runtime or the `torch_runtime`, on a device
evaluation               Scores, for Python callers
"""
