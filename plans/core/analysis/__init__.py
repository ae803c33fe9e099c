"""Predictions and comparisons, all made with the evaluator that decides real calls."""
