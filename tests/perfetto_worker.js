// Runs the trace processor of Perfetto's web page, which expects a browser's worker around it.
// Usage: node perfetto_worker.js FOLDER < requests > replies, both as TraceProcessorRpcStream.
const fs = require("fs");
const vm = require("vm");

process.chdir(process.argv[2]);
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = Object;
globalThis.location = { href: "file:///" };
globalThis.XMLHttpRequest = class {
  open(_method, name) {
    this.response = fs.readFileSync(name);
  }
  send() {}
};
const { stdout } = process;
const requests = fs.readFileSync(0);
vm.runInThisContext(`(process => { ${fs.readFileSync("engine_bundle.js", "utf8")}\n })()`);

const port = { postMessage: (reply) => stdout.write(reply) };
self.onmessage({ data: port });
setTimeout(() => port.onmessage({ data: requests }));
