"""Stay busy in a function whose variables keep changing."""
import os


def count(label, step=2):
    total = 0
    os.write(1, b"ready\n")
    while True:
        total += step


count("busy")
