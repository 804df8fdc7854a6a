"""Networks that read a history in order. PyTorch trains them, and ONNX Runtime serves them.

Only `learning/` imports PyTorch, and it is itself imported only when training starts.
"""

import os

# ONNX Runtime's wheels report to Microsoft, unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
