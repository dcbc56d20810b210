"""Names what a photograph shows, with an 8-bit MobileNetV2."""

import argparse

import numpy as np
from PIL import Image, ImageOps

import ferrule
from downloads import from_coral

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo")
photo = ImageOps.exif_transpose(Image.open(parser.parse_args().photo)).convert("RGB")

session = ferrule.Session(from_coral("tf2_mobilenet_v2_1.0_224_ptq.tflite"))
labels = from_coral("imagenet_labels.txt").read_text("utf-8").splitlines()

pixels = np.asarray(ImageOps.fit(photo, (224, 224)))
[stored] = session.run({"input": pixels[None]})["Identity"]

quantisation = session.outputs["Identity"].quantisation
probabilities = (stored.astype(int) - quantisation.zero_point) * quantisation.scale
for index in np.argsort(-probabilities)[:3]:
    print(f"{probabilities[index]:4.0%} {labels[index]}")
