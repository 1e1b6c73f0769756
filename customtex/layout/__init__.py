"""What can be seen: camera placement and the UV atlas."""
