"""The survey's cases. Each module has FEATURES, which maps "feature, interface" to a function that
draws one problem from a `trial.Trial` and times it."""
