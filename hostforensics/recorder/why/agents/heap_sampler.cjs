// Preloaded into each Node process of the job. It starts V8's sampling heap profiler, and a worker
// thread writes a table of the live bytes by function each time that the process has grown. A timer
// of the main thread's would never fire in a synchronous job.
'use strict';

const MIB = 1 << 20;
const SAMPLING_BYTES = 128 << 10;
const MOST_PLACES = 12;
const CHECK_MS = 20;
const START_MS = 2000;
// Each table costs a full collection, so they take at most this share of the time.
const TIME_SHARE = 0.2;
// The cells of the memory that both threads share.
const READY = 0, CONNECTED = 1, EXITING = 2;

function privateBytes(fs) {
  return 1024 * /RssAnon:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'latin1'))[1];
}

function start(threads) {
  const fs = require('fs');
  const [, recorder, folder] = /^(\d+):(.*)$/.exec(process.env.HOSTFORENSICS_WHY);
  process.kill(Number(recorder), 0);
  const path = `${folder}/${Date.now()}-${process.pid}.jsonl`;
  fs.writeFileSync(path, '', {flag: 'wx', mode: 0o600});
  const before = privateBytes(fs);
  const cells = new Int32Array(new SharedArrayBuffer(12));
  const workerData = {isHeapSampler: true, recorder: Number(recorder), path, cells, before};
  const options = {workerData, stdout: true, stderr: true, execArgv: [], env: {}};
  const worker = new threads.Worker(__filename, options);
  worker.on('error', () => {});
  worker.unref();
  const session = new (require('inspector').Session)();
  session.connect();
  Atomics.wait(cells, READY, 0, START_MS);
  // The profiler gives what an inlined function allocates to its caller.
  const {setFlagsFromString} = require('v8');
  setFlagsFromString('--no-turbo-inlining');
  if (parseInt(process.versions.v8) >= 11) setFlagsFromString('--no-maglev-inlining');
  session.post('HeapProfiler.startSampling', {samplingInterval: SAMPLING_BYTES});
  // Node prints that it waits for the debugger, if it exits while the worker is connected.
  process.on('exit', () => {
    Atomics.store(cells, EXITING, 1);
    if (Atomics.wait(cells, CONNECTED, 1, START_MS) === 'ok') Atomics.wait(cells, READY, 1, 20);
  });
}

// Returns the total, and the largest places: the innermost function of the program's own code, or
// else of a package. A callback of `map` or the like counts as the function that it stands in.
function table(head, fs) {
  const sums = new Map();
  let total = 0;
  const visit = (node, caller, isViaBuiltIn) => {
    const {url, functionName: name, lineNumber} = node.callFrame;
    const path = url.startsWith('file:') ? require('url').fileURLToPath(url) : url;
    const rank = path.startsWith('/') ? (path.includes('/node_modules/') ? 1 : 2) : Number(path === '[eval]');
    const isInner = isViaBuiltIn && !name && caller && caller.path === path && caller.line <= lineNumber + 1;
    const isPlace = rank && rank >= (caller ? caller.rank : 0) && !isInner;
    const place = isPlace ? {name, path, line: lineNumber + 1, rank} : caller;
    total += node.selfSize;
    if (place && node.selfSize) {
      const key = JSON.stringify([place.name, place.path, place.line]);
      sums.set(key, (sums.get(key) || 0) + node.selfSize);
    }
    for (const child of node.children) visit(child, place, !url);
  };
  visit(head, null, false);
  const places = [...sums].sort((one, other) => other[1] - one[1]).slice(0, MOST_PLACES).map(([key, bytes]) => {
    const [name, path, line] = JSON.parse(key);
    const file = fs.existsSync(path) ? require('path').basename(path) : null;
    return {function: name || '<anonymous>', file, line, bytes};
  });
  return {total_bytes: total, places};
}

function sample({recorder, path, cells, before}) {
  const fs = require('fs');
  const {Session} = require('inspector');
  const since = Date.now();
  let size = privateBytes(fs), takenAt = since, restUntil = 0, checkedAt = since;
  const added = size - before;
  Atomics.store(cells, READY, 1);
  Atomics.notify(cells, READY);

  const take = () => {
    const session = new Session();
    session.connectToMainThread();
    session.post('HeapProfiler.getSamplingProfile', (error, answer) => {
      session.disconnect();
      Atomics.store(cells, CONNECTED, 0);
      Atomics.notify(cells, CONNECTED);
      const now = Date.now();
      restUntil = now + (now - takenAt) * (1 / TIME_SHARE - 1);
      if (error) return;
      const times = {time: now / 1000, since: since / 1000, added_bytes: added};
      const line = JSON.stringify(Object.assign(times, table(answer.profile.head, fs)));
      // Without O_CREAT this throws, and so ends the worker, once the recorder has removed the file.
      const fd = fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_APPEND);
      fs.writeSync(fd, `${line}\n`);
      fs.closeSync(fd);
    });
  };

  setInterval(() => {
    const now = Date.now();
    if (now - checkedAt > 1000) {
      checkedAt = now;
      process.kill(recorder, 0);
    }
    if (now < restUntil || Atomics.load(cells, CONNECTED)) return;
    // The same steps as those of growth_steps.py.
    const grown = privateBytes(fs) - size;
    const hasWaited = now - takenAt >= Math.max((now - since) / 8, 1000);
    if (grown < (hasWaited ? 4 * MIB : Math.max(0.2 * size, 8 * MIB))) return;
    size += grown;
    takenAt = now;
    Atomics.store(cells, CONNECTED, 1);
    if (!Atomics.load(cells, EXITING)) return take();
    Atomics.store(cells, CONNECTED, 0);
    Atomics.notify(cells, CONNECTED);
  }, CHECK_MS);
}

try {
  const threads = require('worker_threads');
  if (threads.isMainThread) start(threads);
  else if (threads.workerData && threads.workerData.isHeapSampler) sample(threads.workerData);
} catch (error) {
  // A profiler's fault is not the job's.
}
