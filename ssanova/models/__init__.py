"""The smoothing spline ANOVA model and its results."""
