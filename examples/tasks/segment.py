"""Cuts people, animals and things out of their background, with an 8-bit DeepLabV3."""

import argparse

import numpy as np
from PIL import Image, ImageOps

import ferrule
from downloads import from_coral

PASCAL_CLASSES = [
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("table", "dog", "horse", "motorbike", "person", "plant", "sheep", "sofa", "train", "screen"),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo")
parser.add_argument("result", help="a PNG file, whose background will be transparent")
arguments = parser.parse_args()
photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")

session = ferrule.Session(from_coral("deeplabv3_mnv2_pascal_quant.tflite"))
[name] = session.inputs
[classes] = session.run({name: np.asarray(photo.resize((513, 513)))[None]})["ArgMax"]

for index, share in enumerate(np.bincount(classes.ravel()) / classes.size):
    if share >= 0.01:
        print(f"{share:4.0%} {PASCAL_CLASSES[index]}")
photo.putalpha(Image.fromarray(classes > 0).convert("L").resize(photo.size))
photo.save(arguments.result)
