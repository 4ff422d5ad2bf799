"""Running graphs with ONNX Runtime, from tokens to features."""
