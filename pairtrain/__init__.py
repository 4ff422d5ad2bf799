"""What any torch model here needs: backbones, the training loop, losses and ONNX export."""
