"""Files that go out for annotation or correction, and come back."""
