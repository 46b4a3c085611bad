"""Runs cells in a Jupyter kernel, and prints its pid and IPython's traceback of the last but one.

The last cell spins until a file named `stop` exists.
"""
import json
import os
import re

from jupyter_client.manager import KernelManager

CELLS = ("import asyncio, os",
         "%config ZMQInteractiveShell.colors = 'NoColor'",
         "# größer\ndef spin(fail):\n    while not os.path.exists('stop'): 1 / (not fail)\n"
         "async def nap():\n    await asyncio.sleep(1000)",
         "task = asyncio.ensure_future(nap())\nawait asyncio.sleep(0)",
         "spin(True)")
LAST = "print(flush=True)\nspin(False)"

os.environ.update(IPYTHONDIR=os.getcwd(), JUPYTER_RUNTIME_DIR=os.getcwd())
manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel(start_new_session=False)
client = manager.client()
client.start_channels()
client.wait_for_ready()
for cell in CELLS:
    # By default a kernel drops the cells that arrive just after one has failed.
    reply = client.execute_interactive(cell, stop_on_error=False,
                                       output_hook=lambda message: None)["content"]
facts = {"pid": manager.provisioner.pid,
         "traceback": re.sub("\x1b\\[[0-9;]*m", "", "\n".join(reply["traceback"]))}
client.execute_interactive(LAST, output_hook=lambda message: message["msg_type"] == "stream"
                           and print(json.dumps(facts), flush=True))
manager.shutdown_kernel(now=True)
