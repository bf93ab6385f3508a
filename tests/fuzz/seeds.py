"""Writes a sound file of each kind into a folder, behind the letter that picks its reader."""

import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def npy(values, version):
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def market(kind, body):
    return f"%%MatrixMarket matrix {kind}\n% note\n{body}".encode()


numbers = np.arange(6).reshape(3, 2)
arrays = [
    npy(numbers.astype(">f4"), (1, 0)),
    npy(numbers.T * 1j, (2, 0)),
    npy(numbers.reshape(1, 3, 2) > 2, (3, 0)),
    gzip.compress(npy(numbers, (1, 0)), mtime=0),
    market("array real symmetric", "2 2\n1\n2e1\n-3\n"),
    b"1 2\n3 4.5\n",
]
sparse = [
    market("coordinate complex hermitian", "2 2 2\n1 1 1 0\n2 1 2 -3\n"),
    market("coordinate pattern general", "3 2 3\n1 1\n3 2\n1 1\n"),
    market("coordinate integer skew-symmetric", "3 3 1\n3 1 7\n"),
]
tables = [
    'y,kind,day\n1.5,"a ""b""\nc",2024-02-29\nNA,é,2024-03-01T10:00:00Z\n3,é,2024-03-02\n',
    "\ufeffTitle\r\n\r\n# note\r\ny;x\r\n1,5;2\r\n;\r\n3;4,25\r\n",
    "   y     x\n 1e3  -inf\n+.5     7\n",
    "\ta\tb\r0\t1\t2\r1\t3\t4\r",
]
jobs = {
    "version": 1,
    "defaults": {"a": "A.npy", "b": "b.npy", "replicates": 10},
    "jobs": [
        {"name": "n", "scheme": "bernoulli", "count": 30, "scores": "norm", "each": "x.npy"},
        {"levels": [[10, 10], [90, 10]], "confidence": 0.9, "distortion": True},
        {"groups": [{"count": 3, "fixed": 1}, {"a": "C.csv", "b": "d.csv", "scheme": "every"}]},
    ],
}
seeds = {
    b"a": arrays + sparse,
    b"s": sparse,
    b"b": [b"# Dimensions\n3 1 2 2 1 \n# Command\nfft\n\0" + np.arange(12, dtype="c8").tobytes()],
    b"t": [table.encode() for table in tables],
    b"u": [tables[0].encode("utf-16")],
    b"j": [json.dumps(jobs).encode()],
    b"m": [json.dumps(json.loads(path.read_text())).encode() for path in FIXTURES.glob("*.json")],
    b"c": [path.read_bytes() for path in FIXTURES.glob("accumulator*")],
}
for letter, files in seeds.items():
    assert files, letter
    for index, content in enumerate(files):
        Path(sys.argv[1], f"{letter.decode()}{index}").write_bytes(letter + content)
