"""3D-FRONT houses, furnished from 3D-FUTURE."""
