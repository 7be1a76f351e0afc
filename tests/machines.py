"""Synthetic machines whose lines are known."""

import numpy as np
from scipy.io import wavfile

LINES = {"outer": 3.585, "inner": 5.415}
OTHER_LINES = {"outer": 4.31, "inner": 6.69}


def vibration(fault=None, rpm=1500, rate=12_800, seconds=1, lines=LINES, seed=0):
    """Noise, the shaft's hum and, for a fault, blows that ring at 3 kHz.

    The rolling elements slip, so the blows come up to 1% of a period early or late.
    An inner race passes through the load once in each turn, which gives its line sidebands.
    """
    turns = np.arange(round(seconds * rate)) / rate * rpm / 60
    random = np.random.default_rng(seed)
    samples = random.normal(size=len(turns)) * np.sqrt(rate / 12_800)
    samples += np.sin(2 * np.pi * turns) + 0.5 * np.sin(4 * np.pi * turns)
    if fault in lines:
        passes, share = np.divmod(turns * lines[fault], 1)
        late = random.uniform(0, 0.02, int(passes[-1]) + 1)[passes.astype(int)]
        since_blow = np.maximum(share - late, 0) / (lines[fault] * rpm / 60)
        blows = 6 * np.exp(-900 * since_blow) * np.sin(2 * np.pi * 3000 * since_blow)
        samples += blows * (1 + np.cos(2 * np.pi * turns) if fault == "inner" else 1)
    return samples


def write_site(folder, rate, takes=4, seed=0, **machine):
    """WAV files in a folder for each condition."""
    for at, label in enumerate(("good", *LINES)):
        (folder / label).mkdir(parents=True)
        for take in range(takes):
            samples = vibration(label, rate=rate, seed=[seed, at, take], **machine)
            wavfile.write(folder / label / f"{take}.wav", rate, samples.astype(np.float32))
    return folder
