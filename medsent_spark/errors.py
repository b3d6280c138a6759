"""The one exception users are meant to see."""


class MedsentError(Exception):
    """A problem the user can fix. The message names the bad value and the remedy."""
