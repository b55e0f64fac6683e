"""Decides without a language model. Import `decider` lazily: it loads scikit-learn."""
