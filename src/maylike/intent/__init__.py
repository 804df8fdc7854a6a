"""Predicts which label, such as a car series or a destination, a visitor is heading for."""

from maylike.intent.classifier import IntentClassifier

__all__ = ["IntentClassifier"]
