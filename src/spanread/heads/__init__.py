"""The heads. Each has a folder with its input layout, decoding, training targets and loss."""
