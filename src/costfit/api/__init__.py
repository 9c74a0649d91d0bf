"""The Python interface: `fit`, `audit`, the estimators, and what they return."""
