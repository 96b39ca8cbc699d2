"""The mathematics of a fit across sites. docs/sites-method.md explains it."""
