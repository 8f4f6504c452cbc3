"""Deep-learning models as terms, proved well formed for all sizes."""
