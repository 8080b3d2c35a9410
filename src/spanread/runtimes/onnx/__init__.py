"""Running a model on ONNX Runtime, without PyTorch."""
