"""Runs a small convolutional network with seeded weights on ncnn's Vulkan backend, and prints its outputs.

usage: ncnn_network.py FOLDER INFERENCES
"""

import sys
from pathlib import Path

import ncnn
import numpy as np

SIDE = 96
CLASSES = 100


class Network:
    """ncnn's two files: a line of text for each layer, and the weights in the same order."""

    def __init__(self) -> None:
        self.lines = [f"Input image 0 1 image 0={SIDE} 1={SIDE} 2=3"]
        self.weights = bytearray()
        self.blobs = 1
        self.random = np.random.default_rng(1)

    def layer(
        self, kind: str, inputs: list[str], parameters: str = "", outputs: int = 1
    ) -> list[str]:
        names = [f"blob{self.blobs + n}" for n in range(outputs)]
        self.blobs += outputs
        self.lines.append(
            f"{kind} layer{len(self.lines)} {len(inputs)} {outputs} {' '.join(inputs + names)} {parameters}"
        )
        return names

    def add_weights(self, outputs: int, fan_in: int) -> int:
        matrix = self.random.normal(0, (2 / fan_in) ** 0.5, outputs * fan_in)
        biases = self.random.normal(0, 0.1, outputs)
        # Four zero bytes say that 32-bit floats follow.
        self.weights += bytes(4) + matrix.astype("<f4").tobytes() + biases.astype("<f4").tobytes()
        return outputs * fan_in

    def convolve(
        self, blob: str, inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1
    ) -> str:
        count = self.add_weights(outputs, inputs // groups * side * side)
        parameters = f"0={outputs} 1={side} 3={stride} 4={side // 2} 5=1 6={count} 9=1"
        if groups > 1:
            return self.layer("ConvolutionDepthWise", [blob], f"{parameters} 7={groups}")[0]
        return self.layer("Convolution", [blob], parameters)[0]


def write_network(folder: Path) -> str:
    """Returns the name of its output."""
    net = Network()
    blob = net.convolve(net.convolve("image", 3, 16, 3), 16, 32, 3, stride=2)
    shortcut, blob = net.layer("Split", [blob], outputs=2)
    blob = net.convolve(net.convolve(blob, 32, 32, 3), 32, 32, 3)
    [blob] = net.layer("BinaryOp", [blob, shortcut], "0=0")
    [blob] = net.layer("Pooling", [blob], "0=0 1=2 2=2")
    blob = net.convolve(net.convolve(blob, 32, 32, 3, groups=32), 32, 64, 1)
    blob = net.convolve(blob, 64, 128, 3, stride=2)
    [blob] = net.layer("Pooling", [blob], "0=1 4=1")
    [blob] = net.layer("InnerProduct", [blob], f"0={CLASSES} 1=1 2={net.add_weights(CLASSES, 128)}")
    [blob] = net.layer("Softmax", [blob], "0=0 1=1")
    (folder / "network.param").write_text(
        "\n".join(["7767517", f"{len(net.lines)} {net.blobs}", *net.lines, ""])
    )
    (folder / "network.bin").write_bytes(net.weights)
    return blob


def main(folder: Path, inferences: int) -> None:
    output = write_network(folder)
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn has found no Vulkan device")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(0)
    if net.load_param(str(folder / "network.param")) or net.load_model(str(folder / "network.bin")):
        sys.exit("ncnn cannot load the network")
    random = np.random.default_rng(2)
    for _ in range(inferences):
        image = random.uniform(-1, 1, (3, SIDE, SIDE)).astype("f4")
        with net.create_extractor() as extractor:
            extractor.input("image", ncnn.Mat(image).clone())
            status, probabilities = extractor.extract(output)
        if status:
            sys.exit(f"ncnn has failed with {status}")
        print(*np.array(probabilities).ravel())
    net.clear()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
