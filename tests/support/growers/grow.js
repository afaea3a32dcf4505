// Takes more of one thing until it is refused: `heap`, `native` memory or `processes`.
const kept = [];
const take = {
  heap: () => kept.push(new Array(1 << 16).fill(kept.length)),
  native: () => kept.push(Buffer.alloc(8 << 20, 1)),
  processes: () => require("child_process").spawn("sleep", ["3600"], { stdio: "ignore" }),
}[process.argv[2]];
setInterval(take, 2);
