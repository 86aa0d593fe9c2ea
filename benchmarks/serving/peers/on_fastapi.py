"""The network on FastAPI, written the usual way: a plain `def`, and pydantic bodies."""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["NETWORK"], options)
app = FastAPI()


class Signal(BaseModel):
    signal: list[float]


@app.post("/predict")
def predict(request: Signal) -> Signal:
    signal = np.array([request.signal], np.float32)
    return Signal(signal=session.run(["prediction"], {"signal": signal})[0][0].tolist())
