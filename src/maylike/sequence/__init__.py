"""Networks that read a history in order. PyTorch trains them, and ONNX Runtime serves them.

Only `learning/` imports PyTorch, and it is itself imported only when training starts.
"""
