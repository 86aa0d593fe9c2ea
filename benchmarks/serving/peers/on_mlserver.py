"""The network as a custom MLServer runtime."""

import os

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Network(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(os.environ["NETWORK"], options)
        return True

    async def predict(self, payload):
        signal = NumpyCodec.decode_input(payload.inputs[0])
        prediction = self.session.run(["prediction"], {"signal": signal})[0]
        outputs = [NumpyCodec.encode_output("prediction", prediction)]
        return InferenceResponse(model_name=self.name, outputs=outputs)
