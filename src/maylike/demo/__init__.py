"""A simulated marketplace with a trained model, a report, and a store of two weeks' traffic."""
