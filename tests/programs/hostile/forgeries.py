"""Print "ready", with one thread busy and one asleep below frames that have been tampered with.

Neither thread ever returns to them, so the interpreter does not notice. For Python 3.11 to 3.13.

usage: forgeries.py cycle | wild_frame | wild_code | huge_name | huge_lines | thread_cycle
"""
import ctypes
import sys
import threading
import time

WILD = 0x00dead0000000000
FRAME_DATA = 24
FRAME_CODE, FRAME_PREVIOUS = (32, 48) if sys.version_info < (3, 12) else (0, 8)
THREAD_NEXT, OBJECT_LENGTH = 8, 16

ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def tamper(how, frame):
    data = word_at(id(frame) + FRAME_DATA).value
    thread = ctypes.pythonapi.PyThreadState_Get()
    assert word_at(data + FRAME_CODE).value == id(frame.f_code)
    address, value = {
        "cycle": (data + FRAME_PREVIOUS, data),
        "wild_frame": (data + FRAME_PREVIOUS, WILD),
        "wild_code": (data + FRAME_CODE, WILD),
        "huge_name": (id(frame.f_code.co_qualname) + OBJECT_LENGTH, 1 << 62),
        "huge_lines": (id(frame.f_code.co_linetable) + OBJECT_LENGTH, (1 << 64) - 1),
        "thread_cycle": (thread + THREAD_NEXT, thread),
    }[how]
    word_at(address).value = value


def spin():
    tamper(sys.argv[1], sys._getframe(1))
    print("ready", flush=True)
    while True:
        pass


def doze():
    tamper(sys.argv[1], sys._getframe(1))
    is_dozing.set()
    time.sleep(1000)


def tampered(then):
    then()


is_dozing = threading.Event()
threading.Thread(target=lambda: tampered(doze)).start()
is_dozing.wait()
tampered(spin)
