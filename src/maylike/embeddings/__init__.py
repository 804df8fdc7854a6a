"""Item vectors: learning them, and searching them."""
