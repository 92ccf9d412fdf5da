"""Each space's Gram matrices from its closed form, sharing no code with the package."""

from itertools import combinations_with_replacement
from math import factorial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bernoulli, comb, eval_legendre, gamma
from sklearn.gaussian_process.kernels import RBF, Matern


def standardised(data, names, scale=True):
    points = data[list(names)].to_numpy(float)
    return (points - points.mean(axis=0)) / (points.std(axis=0) if scale else 1)


def projected(kernel, columns):
    """Take the span of the columns out of a kernel, over the rows."""
    rest = np.eye(len(kernel)) - columns @ np.linalg.pinv(columns)
    return rest @ kernel @ rest


def centred(kernel):
    return projected(kernel, np.ones((len(kernel), 1)))


def penalised(kernel):
    return [("", centred(kernel), True)]


def scaled_bernoulli(degree, u):
    numbers = bernoulli(degree)
    terms = (comb(degree, k) * numbers[k] * u ** (degree - k) for k in range(degree + 1))
    return sum(terms) / factorial(degree)


def spline(u, m, uniform=False, periodic=False):
    """Return the parts of the spline of order m on [0, 1]."""
    move = (lambda kernel: kernel) if uniform else centred
    smooth = (-1) ** (m - 1) * scaled_bernoulli(2 * m, np.abs(u[:, None] - u))
    if periodic:
        return [("", move(smooth), True)]
    *free, last = (np.outer(*[scaled_bernoulli(k, u)] * 2) for k in range(1, m + 1))
    names = "[linear]", "[polynomial]"
    parts = [(name, move(kernel), False) for name, kernel in zip(names, free, strict=False)]
    return [*parts, ("[smooth]" if free else "", move(last + smooth), True)]


def thin_plate(points, m=2):
    d, r = points.shape[1], cdist(points, points)
    if d % 2:
        green = gamma(d / 2 - m) * r ** (2 * m - d) / (4**m * np.pi ** (d / 2) * factorial(m - 1))
    else:
        size = 2 ** (2 * m - 1) * np.pi ** (d / 2) * factorial(m - 1) * factorial(m - d // 2)
        green = (-1) ** (d // 2 + m + 1) * r ** (2 * m - d) * np.log(r + (r == 0)) / size
    powers = (each for k in range(m) for each in combinations_with_replacement(range(d), k))
    monomials = np.column_stack([points[:, list(each)].prod(axis=1) for each in powers])
    free = np.linalg.qr(monomials)[0] * np.sqrt(len(points))
    pieces = {"[linear]": free[:, 1 : d + 1], "[polynomial]": free[:, d + 1 :]}
    parts = [(name, piece @ piece.T, False) for name, piece in pieces.items() if piece.size]
    return [*parts, ("[smooth]" if parts else "", projected(green, free), True)]


def sphere(lat, lon):
    """Sum the series in Legendre polynomials."""
    lat, lon = np.deg2rad(np.asarray(lat)), np.deg2rad(np.asarray(lon))
    unit = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    angles, n = np.linspace(0, np.pi, 3000), np.arange(1, 400)
    series = eval_legendre(n, np.cos(angles)[:, None]) @ ((2 * n + 1) / (n * (n + 1.0)) ** 2)
    return penalised(np.interp(np.arccos((unit @ unit.T).clip(-1, 1)), angles, series) / 4 / np.pi)


def rbf(points, length):
    return penalised(RBF(length)(points))


def matern(points, length, nu):
    return penalised(Matern(length, nu=nu)(points))
