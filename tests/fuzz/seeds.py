"""seeds.py PROGRAM: writes small valid files of every format to ./corpus/<target>/, for the fuzzers to change."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

Tree = dict[str, Any]

ROWS = np.random.default_rng(0).integers(0, 2, (12, 3))
TABLE = "".join(f"{a},{b},{c},{'xy'[a]}\n" for a, b, c in ROWS).encode()
DATA = {"train": {"file": "rows.csv", "label": "last"}, "test_fraction": 0.25, "validation_fraction": 0.25}
SMALL = {"hidden": {"type": "bernoulli", "units": 2}}
TRAIN = {"epochs": 1, "batch": 4, "sampler": {"type": "pcd", "steps": 2}, "optimizer": {"rate": 0.1}}
WATCHED = {"monitor": {"every": 1, "on": "train test", "reconstruction": {}}, "freeze": "visible.bias"}
RUNS: list[Tree] = [
    {"seed": 3, "model": SMALL, "train": TRAIN | WATCHED, "evaluate": {"reconstruction": {"steps": 2}}},
    {"preprocess": {"standardize": {}, "zca": {}}, "model": SMALL | {"visible": {"type": "gaussian", "sigma": 0.5}}},
    {"preprocess": {"rescale": {}}, "layers": {"a": {"model": SMALL}, "b": {"model": SMALL | {"labels": "true"}}}},
    {"model": SMALL | {"visible": "auto", "columns": {"ordinal": "1 2"}, "factors": 1}, "train": TRAIN},
    {"model": SMALL | {"given": "1"}, "train": TRAIN},
    {"model": "ica"},
    {"model": {"type": "mog", "components": 2}},
]
VARIANTS = {"a": {"train": {"batch": 2}}, "b": {}}
COMPARISON = {"compare": {"seeds": 2, "variants": VARIANTS, "grid": {"model": {"hidden": {"units": "1 2"}}}}}


def as_info(tree: Tree) -> str:
    return "".join(f"{k} {{\n{as_info(v)}}}\n" if isinstance(v, dict) else f'{k} "{v}"\n' for k, v in tree.items())


def as_xml(tree: Tree) -> str:
    return "".join(f"<{k}>{as_xml(v) if isinstance(v, dict) else v}</{k}>" for k, v in tree.items())


def as_ini(tree: Tree, path: str = "") -> str:
    values = "".join(f"{k} = {v}\n" for k, v in tree.items() if not isinstance(v, dict))
    sections = (f"[{path}{k}]\n{as_ini(v, f'{path}{k}.')}" for k, v in tree.items() if isinstance(v, dict))
    return values + "".join(sections)


def configs() -> dict[str, list[bytes]]:
    trees = [{"data": DATA} | run for run in [*RUNS, COMPARISON]]
    return {
        "info": [as_info(tree).encode() for tree in trees] + ["data rows.csv ; note\n".encode("utf-16")],
        "json": [json.dumps(tree).encode() for tree in trees]
        + [b'{"data": "rows.csv", "preprocess": ["zca", {"type": "rescale"}], "train": {"freeze": ["weights"]}}'],
        "ini": [as_ini(tree).encode() for tree in trees],
        "xml": [as_xml({"harmonium": tree}).encode() for tree in trees]
        + [b'<?xml version="1.0"?><!-- note --><data train="rows&#46;csv"/><seed><![CDATA[2]]></seed>'],
    }


def models(program: str) -> list[bytes]:
    files = []
    with tempfile.TemporaryDirectory() as out:
        for run in RUNS:
            Path("seed.info").write_text(as_info({"data": DATA} | run))
            subprocess.run([program, "train", "seed.info", "--out", out, "--force"], check=True, capture_output=True)
            files.append(Path(out, "model.safetensors").read_bytes())
    return files


def arrays() -> list[bytes]:
    def saved(save: Any, *single: Any, **named: Any) -> bytes:
        save(file := io.BytesIO(), *single, **named)
        return file.getvalue()

    plain = [ROWS.astype(kind) for kind in ("?", ">i2", "<f2", "<f8")] + [np.asfortranarray(ROWS.reshape(3, 4, 3))]
    sparse = scipy.sparse.csr_matrix(ROWS[:4])
    return [
        *(saved(np.save, array) for array in plain),
        *(saved(scipy.sparse.save_npz, sparse.asformat(form), False) for form in ("csr", "csc", "coo", "bsr", "dia")),
        saved(np.savez, x=ROWS[:2].astype("u1"), y=np.array(["no", "é"])),
        saved(np.savez_compressed, x=ROWS[:2].astype("f4"), y=np.array([1, 2])),
    ]


def hdf5() -> list[bytes]:
    def saved(labels: Any, **options: Any) -> bytes:
        with h5py.File(file := io.BytesIO(), "w", libver="v108") as root:
            root.create_dataset("g/x", data=ROWS[:2].astype("u1"), **options)
            root["y"] = labels
        return file.getvalue()

    with h5py.File(cells := io.BytesIO(), "w", libver="v108") as root:
        matrix = root.create_group("g/x")
        matrix["data"], matrix["indices"], matrix["indptr"], matrix["shape"] = [2, 1], [0, 2], [0, 1, 2], [3, 2]
        matrix["barcodes"], matrix["features/name"] = np.array([b"A", b"C"]), np.array([b"a", b"b", b"a"])
        root["y/codes"], root["y/categories"] = [1, -1], np.array([b"no", b"yes"])
        root["y"].attrs["encoding-type"] = np.bytes_("categorical")
    with h5py.File(packed := io.BytesIO(), "w", libver="v108") as root:
        grid = root.create_dataset("g/x", data=np.array([[1, -9], [2, -9]], "i2"))
        grid.attrs.update(_FillValue=-9, scale_factor=0.5, valid_range=[0, 9], _Unsigned=np.bytes_("true"))
    plain = [saved(np.array([b"no", b"yes"])), saved([True, False], compression="gzip")]
    return [*plain, cells.getvalue(), packed.getvalue()]


def matlab() -> list[bytes]:
    def element(kind: int, body: bytes) -> bytes:
        return struct.pack("<2I", kind, len(body)) + body + bytes(-len(body) % 8)

    def integers(*values: int) -> bytes:
        return element(5, struct.pack(f"<{len(values)}i", *values))

    def variable(name: bytes, kind: int, shape: tuple[int, int], body: bytes) -> bytes:
        return element(14, element(6, struct.pack("<2I", kind, 3)) + integers(*shape) + element(1, name) + body)

    doubles = struct.pack("<6d", 1.5, 0, 0, 0, 3, -4)
    dense = variable(b"x", 6, (2, 3), element(9, doubles))
    sparse = variable(b"x", 5, (2, 3), integers(0, 0, 1) + integers(0, 1, 1, 3) + element(9, doubles[:24]))
    words = variable(b"", 4, (1, 2), element(4, b"n\0o\0")) + variable(b"", 4, (1, 1), element(16, b"b"))
    cells = variable(b"y", 1, (2, 1), words)
    fields = variable(b"s", 2, (1, 1), struct.pack("<2HI", 5, 4, 2) + element(1, b"a\0b\0") + words)
    packed = struct.pack("<2I", 15, len(zlib.compress(dense))) + zlib.compress(dense)
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
    version_4 = struct.pack("<5i", 0, 2, 3, 0, 2) + b"x\0" + doubles
    letters = variable(b"y", 4, (2, 2), element(16, "nbé ".encode()))
    bodies = (dense + cells, sparse + cells, fields + dense, dense + letters, packed)
    return [header + body for body in bodies] + [version_4]


def images() -> list[bytes]:
    def png(depth: int, colour: int, line: bytes, *more: bytes) -> bytes:
        head = b"IHDR" + struct.pack(">2I5B", 2, 2, depth, colour, 0, 0, 0)
        chunks = [head, *more, b"IDAT" + zlib.compress(2 * line, 0), b"IEND"]
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
        )

    def jpeg(frame: int, channels: int, last: int) -> bytes:
        """One flat block for each channel. Both Huffman tables give the code 00 to the symbol 0."""
        ids = range(1, channels + 1)
        table = bytes([0, 3, *[0] * 14, 0, 1, 2])
        segments = [
            (0xDB, bytes([0, *[1] * 64])),
            (frame, struct.pack(">B2HB", 8, 8, 8, channels) + b"".join(bytes([id, 0x11, 0]) for id in ids)),
            (0xC4, b"\0" + table + b"\x10" + table),
            (0xDA, bytes([channels]) + b"".join(bytes([id, 0]) for id in ids) + bytes([0, last, 0])),
        ]
        marked = (struct.pack(">2BH", 0xFF, marker, len(body) + 2) + body for marker, body in segments)
        return b"\xff\xd8" + b"".join(marked) + bytes(2) + b"\xff\xd9"

    return [
        png(16, 0, b"\1abcd"),
        png(8, 6, b"\4abcdefgh"),
        png(2, 3, b"\0\x10", b"PLTEabcdef", b"tRNS\1"),
        jpeg(0xC0, 1, 63),
        jpeg(0xC0, 3, 63),
        jpeg(0xC0, 4, 63),
        png(8, 0, b"\0ab", b"eXIfII*\0" + struct.pack("<I3H3I", 8, 1, 274, 3, 1, 6, 0)),
        jpeg(0xC2, 1, 0),
        b"P2\n# note\n2 2\n9\n1 2\n3 4\n",
        b"P6 2 2 255\nabcdefghijkl",
    ]


def main(program: str) -> None:
    Path("rows.csv").write_bytes(TABLE)
    data = {
        "table": [
            TABLE,
            b'# note\n"id";"a ""b""";c\r\n1;1,5;?\r\n2;-2e3;yes\r\n',
            b'400,402,y\n0.5,0.1,"1.10"\n,,\n0.4,0.2,caf\xe9\n',
            b'day,cost,share,code\n31.12.2024,"$1,200.50",8%,007\n1.1.2025,-$3,9.5%,012\n2.1.2025 ,$4,1%,013\n',
            b",a,b\n0,true,1.5\n1,false,nan\n",
            b"@relation r\n@attribute a real\n@data\n1 2 3\n4\t5 6\n",
            "a\tb\n1\t2\n".encode("utf-16"),
        ],
        "libsvm": [b"+1 qid:3 1:0.5 4:2 # note\n\n-1 2:nan 0:1\n"],
        "mtx": [
            b"%%MatrixMarket matrix coordinate real general\n% note\n2 3 2\n1 1 0.5\n2 3 nan\n",
            b"%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n2\n3\n",
        ],
        "npy": arrays(),
        "idx": [b"\0\0\x08\3" + struct.pack(">3I", 2, 2, 2) + bytes(8), b"\0\0\x0d\1" + struct.pack(">I2f", 2, 1, 2)],
        "mat": matlab(),
        "hdf5": hdf5(),
        "alignment": [
            b">>a note\r\nMKV-\r\nLX*\r\n;note\r\n>b\r\nmkv.l?\r\n",
            b"#A3M#\n>ss_pred\nCCH\n>a\nMKaaV\n\0>b\n-K.E\n",
            b"# STOCKHOLM 1.0\n#=GF ID x\na AC.\nb -Cg\n#=GC RF xx.\n\na U\nb N\n#=GC RF x\n//\n",
            b"CLUSTAL W\n\na MK- 2\nb MKV 3\n  ** \n\na E\nb D\n",
            b" 2 5 I\nname a    ACG\nb         A.G\n\nTT\nT-\n",
            b"2 4\na\nAC\nGT\nb ACGT\n",
            b"MKV-L\nMKVAL\n",
        ],
        "vcf": [
            b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"
            b"1\t10\trs1\tA\tG\t.\t.\t.\tGT:DP\t0|1:3\t1|1:4\n1\t20\t.\tC\tT,G\t.\t.\t.\tGT\t2|0\t./.\n"
        ],
        "image": images(),
    }
    inside = [data[name][0] for name in ("table", "libsvm", "npy", "idx", "alignment")]
    data["gzip"] = inside + [gzip.compress(content, mtime=0) for content in inside]
    for target, files in (data | configs() | {"model": models(program)}).items():
        Path("corpus", target).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(files):
            Path("corpus", target, f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    main(sys.argv[1])
