// An Express server that keeps itself busy: a worker thread is its client.
"use strict";
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

if (isMainThread) {
  const app = require(process.argv[2])();
  app.get("/items/:id", function showItem(request, response) {
    response.json({ id: request.params.id, sizes: Array.from({ length: 100 }, (_, i) => i) });
  });
  const server = app.listen(0, "127.0.0.1", () => {
    new Worker(__filename, { workerData: server.address().port });
  });
} else {
  const socket = require("net").connect(workerData, "127.0.0.1");
  const ask = () => socket.write("GET /items/1 HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(2));
  let waiting = 2;
  socket.once("data", () => fs.writeSync(1, "ready\n"));
  socket.on("data", (data) => {
    waiting -= data.toString().split("HTTP/1.1 200").length - 1;
    if (!waiting) {
      waiting = 2;
      ask();
    }
  });
  ask();
}
