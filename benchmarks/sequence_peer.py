"""Trains RecTools' SASRec, writes its answers after each epoch, and prints the times as JSON."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import torch
from contest import timed
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def dataset_of(events: Path, items: Path) -> Dataset:
    """Row order stands for time, and each value in the item table is a feature."""
    log = pd.read_csv(events, usecols=["user", "item"], dtype=str).add_suffix("_id")
    log = log.assign(weight=1, datetime=pd.to_datetime(log.index, unit="s"))
    if not items.exists():
        return Dataset.construct(log)
    table = pd.read_csv(items, dtype=str).rename(columns={"item": "id"})
    features = table[table["id"].isin(log["item_id"])].melt("id", var_name="feature").dropna()
    features = features.assign(value=features["value"].str.split("|")).explode("value")
    names = features["feature"].unique()
    return Dataset.construct(log, item_features_df=features, cat_item_features=names)


def main() -> None:
    task, out = Path(sys.argv[1]), Path(sys.argv[2])
    k, limit, settings = int(sys.argv[3]), float(sys.argv[4]), json.loads(sys.argv[5])
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.manual_seed(0)
    training, spent = timed(dataset_of, task / "train.csv.gz", task / "items.csv.gz")
    asked = dataset_of(task / "history.csv.gz", task / "items.csv.gz")
    filter_seen = not training.interactions.df.duplicated(["user_id", "item_id"]).any()
    model, times = SASRecModel(**settings), []
    while not times or spent < limit:
        spent += timed(model.fit_partial, training, 1, 1)[1]
        users = asked.user_id_map.external_ids
        results = model.recommend(users, asked, k, filter_seen, on_unsupported_targets="ignore")
        results = results.rename(columns={"user_id": "user", "item_id": "item"})
        results.to_csv(out / f"{len(times)}.csv", index=False)
        times.append(spent)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
