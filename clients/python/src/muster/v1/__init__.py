"""The messages of the API, generated from proto/muster/v1."""
