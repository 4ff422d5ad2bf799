"""What every part shares: records, files, labels, settings, errors, metrics and the ONNX runtime."""
