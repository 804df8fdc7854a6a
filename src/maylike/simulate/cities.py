"""Where people live and where they go. A city is an index into these arrays."""

import numpy as np
import polars as pl

from maylike.simulate.draws import Floats

_COLUMNS = [
    "name",
    "lat",
    "lon",
    "airport_lat",
    "airport_lon",
    "timezone",
    "utc_offset",  # hours; none of these zones has summer time
    "seaside",
    "residents",  # this and the next two are invented relative weights
    "visitors",
    "cost",
]
_ROWS = [
    ("Beijing", 39.904, 116.407, 40.080, 116.585, "Asia/Shanghai", 8, False, 10.0, 8, 1.25),
    ("Shanghai", 31.230, 121.474, 31.144, 121.808, "Asia/Shanghai", 8, False, 10.0, 8, 1.35),
    ("Guangzhou", 23.129, 113.264, 23.392, 113.299, "Asia/Shanghai", 8, False, 6.0, 4, 1.05),
    ("Shenzhen", 22.543, 114.058, 22.639, 113.811, "Asia/Shanghai", 8, True, 6.0, 3, 1.15),
    ("Chengdu", 30.657, 104.066, 30.578, 103.947, "Asia/Shanghai", 8, False, 5.0, 7, 0.85),
    ("Hangzhou", 30.274, 120.155, 30.229, 120.434, "Asia/Shanghai", 8, False, 4.0, 6, 1.05),
    ("Chongqing", 29.563, 106.551, 29.719, 106.642, "Asia/Shanghai", 8, False, 3.0, 5, 0.8),
    ("Xi'an", 34.261, 108.942, 34.447, 108.752, "Asia/Shanghai", 8, False, 2.5, 6, 0.8),
    ("Wuhan", 30.593, 114.305, 30.784, 114.208, "Asia/Shanghai", 8, False, 3.0, 2, 0.8),
    ("Nanjing", 32.060, 118.797, 31.742, 118.862, "Asia/Shanghai", 8, False, 2.5, 3, 0.95),
    ("Sanya", 18.253, 109.512, 18.303, 109.412, "Asia/Shanghai", 8, True, 0.3, 9, 1.4),
    ("Xiamen", 24.480, 118.089, 24.544, 118.128, "Asia/Shanghai", 8, True, 1.0, 6, 1.0),
    ("Qingdao", 36.067, 120.383, 36.362, 120.088, "Asia/Shanghai", 8, True, 1.5, 4, 0.9),
    ("Kunming", 25.039, 102.718, 25.102, 102.929, "Asia/Shanghai", 8, False, 1.0, 3, 0.7),
    ("Lijiang", 26.872, 100.230, 26.680, 100.246, "Asia/Shanghai", 8, False, 0.2, 4, 0.8),
    ("Guilin", 25.274, 110.290, 25.218, 110.039, "Asia/Shanghai", 8, False, 0.4, 3, 0.7),
    ("Harbin", 45.803, 126.535, 45.623, 126.250, "Asia/Shanghai", 8, False, 1.2, 2, 0.7),
    ("Hong Kong", 22.319, 114.169, 22.308, 113.918, "Asia/Hong_Kong", 8, True, 1.5, 4, 2.0),
    ("Tokyo", 35.681, 139.767, 35.549, 139.780, "Asia/Tokyo", 9, False, 0.8, 5, 2.0),
    ("Osaka", 34.694, 135.502, 34.427, 135.244, "Asia/Tokyo", 9, False, 0.4, 3, 1.6),
    ("Seoul", 37.567, 126.978, 37.460, 126.441, "Asia/Seoul", 9, False, 0.6, 3, 1.5),
    ("Bangkok", 13.756, 100.502, 13.690, 100.750, "Asia/Bangkok", 7, False, 0.5, 5, 0.8),
    ("Phuket", 7.880, 98.392, 8.113, 98.317, "Asia/Bangkok", 7, True, 0.1, 4, 1.1),
    ("Singapore", 1.290, 103.852, 1.364, 103.991, "Asia/Singapore", 8, True, 0.7, 3, 2.1),
    ("Dubai", 25.205, 55.271, 25.253, 55.366, "Asia/Dubai", 4, True, 0.2, 2, 2.0),
]
_TABLE = pl.DataFrame(_ROWS, schema=_COLUMNS, orient="row")

KILOMETRES_PER_DEGREE = 111

COUNT = len(_TABLE)
NAME = _TABLE["name"]
TIMEZONE = _TABLE["timezone"]
UTC_OFFSET = _TABLE["utc_offset"].to_numpy()
CENTRE = _TABLE.select("lat", "lon").to_numpy()
AIRPORT = _TABLE.select("airport_lat", "airport_lon").to_numpy()
SEASIDE = _TABLE["seaside"].to_numpy()
RESIDENTS = _TABLE["residents"].to_numpy()
VISITORS = _TABLE["visitors"].to_numpy()
COST = _TABLE["cost"].to_numpy()


def _great_circle_kilometres() -> Floats:
    lat, lon = np.radians(CENTRE).T
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    kilometres: Floats = 6371 * np.arccos(np.clip(points @ points.T, -1, 1))
    return kilometres


# Both are indexed [home, destination].
KILOMETRES = _great_circle_kilometres()
PULL = VISITORS / (1 + KILOMETRES / 1500) * (1 - np.eye(COUNT))
