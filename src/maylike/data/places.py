"""Distances on the Earth."""

import numpy as np

from maylike.kernels.arrays import Array

EARTH_KM = 6371.0


def points_km(lat: Array, lon: Array) -> Array:
    """Points in space, in km. A straight line is within 0.1% of the surface route to 1,000 km."""
    lat, lon = np.radians(lat), np.radians(lon)
    units = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    return EARTH_KM * units
