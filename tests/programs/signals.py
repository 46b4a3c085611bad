"""Be busy, print "ready", and wait for INT, TERM or HUP. Then print every signal that came.

Needs Python 3.
"""
import os
import select
import signal

from common import burn, say

# The interpreter merges calls of a handler, but writes a byte here for each delivery.
deliveries, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda *_: None)

burn(0.35)  # A virtual CPU that is held up is charged time, but takes no samples.
say("ready")
select.select([deliveries], [], [], 120)
burn(0.1)  # Time for a second signal, which should not come.
names = [signal.Signals(number).name for number in os.read(deliveries, 100)]
say("received %s." % " ".join(names))
