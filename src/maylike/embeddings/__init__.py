"""Item vectors: learning them, and searching them."""

from maylike.embeddings.skipgram import SkipGram

__all__ = ["SkipGram"]
