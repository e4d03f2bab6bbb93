"""Where sklearn-crfsuite's pickles look for the object that holds the model."""


class FileResource:
    """Only keeps what was pickled. `CRF.__setstate__` takes the model out of it."""
