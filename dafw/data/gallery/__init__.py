"""The embedded demonstration data: a rendered art gallery seen by three cameras."""
