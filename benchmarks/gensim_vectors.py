"""gensim's side of embedding_speed.py: from a CSV of numbered items to saved vectors."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from contest import timed
from gensim.models import Word2Vec

folder, items, settings = Path(sys.argv[1]), int(sys.argv[2]), json.loads(sys.argv[3])
log = pd.read_csv(folder / "events.csv", dtype=str)
endings = np.where(log["user"] == log["user"].shift(-1), " ", "\n")
corpus = folder / "corpus.txt"
corpus.write_text("".join(log["item"] + endings))

model = Word2Vec(sg=1, min_count=1, sample=0, **settings)
model.build_vocab(corpus_file=str(corpus))
size = {"total_words": model.corpus_total_words, "epochs": model.epochs}
_, seconds = timed(model.train, corpus_file=str(corpus), **size)

vectors = np.zeros((items, model.vector_size), np.float32)
vectors[np.array(model.wv.index_to_key, int)] = model.wv.vectors
np.save(folder / "gensim.npy", vectors)
print(seconds)
