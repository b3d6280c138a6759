"""The recipe of the shipped Chinese model. `make model` runs it."""
