"""Reference pictures: reading them and matching them to instances."""
