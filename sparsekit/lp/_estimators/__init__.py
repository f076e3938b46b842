"""Classification and dictionary learning as scikit-learn estimators."""
