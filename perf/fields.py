"""The benchmark's seeded, synthetic inputs."""

import numpy as np


def reanalysis(steps: int = 11315, out: np.ndarray | None = None) -> np.ndarray:
    """Surface temperature in kelvin to 0.01 on the 94 x 192 Gaussian grid; 90520 steps is the full 6.5 GB."""
    rng = np.random.default_rng(1948)
    lat = np.linspace(88.5, -88.5, 94)[:, None] * np.pi / 180
    climate = 245 + 55 * np.cos(lat) + 6 * smooth(rng, (94, 192), 2.0)
    weather = np.stack([smooth(rng, (94, 192), 2.6) for _ in range(257)])
    out = np.empty((steps, 94, 192), np.float32) if out is None else out
    for t in range(steps):
        season = 14 * np.sin(lat) * np.sin(2 * np.pi * t / 1461)
        fronts = np.roll(weather[t // 8 % 257], t, 1) + np.roll(weather[t // 3 % 251], -2 * t, 1)
        out[t] = np.round(climate + season + 3 * fronts, 2)
    return out


def turbulence(shape: tuple[int, ...] = (400, 500, 500)) -> np.ndarray:
    """A full-precision float64 field with a Kolmogorov spectrum, as a simulation checkpoints it."""
    return smooth(np.random.default_rng(1941), shape, 11 / 3)


def smooth(rng: np.random.Generator, shape: tuple[int, ...], slope: float) -> np.ndarray:
    """Unit-variance noise whose power falls as wavenumber ** -slope."""
    axes = [np.fft.fftfreq(n) for n in shape[:-1]] + [np.fft.rfftfreq(shape[-1])]
    k2 = np.asarray(sum(k**2 for k in np.meshgrid(*axes, indexing="ij", sparse=True)))
    k2.flat[0] = np.inf
    spectrum = np.fft.rfftn(rng.standard_normal(shape)) * k2 ** (-slope / 4)
    field = np.fft.irfftn(spectrum, shape, axes=range(len(shape)))
    return np.asarray(field / field.std())
