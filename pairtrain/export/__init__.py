"""Writing ONNX graphs, quantising them and checking them."""
