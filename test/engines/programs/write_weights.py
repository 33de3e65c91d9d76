"""write_weights.py FOLDER: writes models with the reference writers, and prints their checksums."""

import hashlib
import json
import sys

import gguf
import numpy as np
from safetensors.numpy import save_file

folder = sys.argv[1]
random = np.random.default_rng(1)


def checksums(arrays):
    return {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}


# An odd number of bytes each, so that most are unaligned.
kinds = "bool uint8 int8 int16 uint16 float16 int32 uint32 float32 int64 uint64 float64"
plain = {kind: random.integers(0, 100, (3, 7)).astype(kind) for kind in kinds.split()}
plain |= {"scalar": np.array(1.5, np.float32), "empty": np.zeros((0, 3), np.float32)}
save_file(plain, f"{folder}/plain.safetensors", {"format": "np"})
written = {"plain.safetensors": checksums(plain)}

matrix = random.standard_normal((3, 64)).astype(np.float32)
for alignment in (32, 256):
    writer = gguf.GGUFWriter(f"{folder}/aligned-{alignment}.gguf", "llama")
    writer.add_custom_alignment(alignment)
    arrays = {name: plain[name] for name in ("int8", "float16", "float64", "scalar", "empty")}
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    for name in ("Q4_0", "Q5_1", "Q8_0", "BF16"):
        kind = gguf.GGMLQuantizationType[name]
        arrays[name] = gguf.quants.quantize(matrix, kind)
        writer.add_tensor(name, arrays[name], raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    written[f"aligned-{alignment}.gguf"] = checksums(arrays)

print(json.dumps(written))
