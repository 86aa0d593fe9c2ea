"""The network on mosec, with the quickest JSON library. Arguments are mosec's own."""

import os

import numpy as np
import onnxruntime
import orjson
from mosec import Server, Worker

BATCH = int(os.environ["BATCH"])


class Network(Worker):
    def __init__(self):
        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(os.environ["NETWORK"], options)

    def deserialize(self, data):
        return orjson.loads(data)["signal"]

    def serialize(self, data):
        return orjson.dumps({"signal": data}, option=orjson.OPT_SERIALIZE_NUMPY)

    def forward(self, data):
        signal = np.array(data, np.float32, ndmin=2)
        prediction = self.session.run(["prediction"], {"signal": signal})[0]
        return list(prediction) if BATCH > 1 else prediction[0]


if __name__ == "__main__":
    server = Server()
    server.append_worker(Network, max_batch_size=BATCH, max_wait_time=1)
    server.run()
