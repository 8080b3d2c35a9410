"""The two ways of running a model: ONNX Runtime and PyTorch."""
