"""Says at the start of a training whether its packages are installed."""

from importlib import import_module

from maylike.errors import needing


def require_training() -> None:
    with needing("sequence", "Training a sequence network"):
        for package in ("torch", "onnx", "onnxscript", "onnxruntime"):
            import_module(package)
