"""The one error that is the user's to mend."""


class InputError(Exception):
    """Something is wrong with a call, a file or the machine; the message says what."""
